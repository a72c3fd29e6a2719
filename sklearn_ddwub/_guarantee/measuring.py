"""Measure the winner for the claims beside the deciding one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._findings import Findings
from .._scores import Array, Objective, Response, Score
from .claims import Claim
from .results import HeldOutResults, Respond
from .rules import RequirementRule
from .subgroups import SubgroupColumn


@dataclass(frozen=True)
class _Predictions:
    """The winner's response on some rows. Without one, its claim there is the trivial one."""

    score: Score
    objective: Objective
    n_rows: int
    truth: Any
    groups: Array | None
    response: Response | None

    def claim(self, **fields: Any) -> Claim:
        n_samples = self.n_rows if self.groups is None else len(np.unique(self.groups))
        if self.response is None:
            return Claim(self.score, (), n_samples, **fields)
        values, classes = self.response
        measured = self.objective.measure(self.truth, values, classes=classes, groups=self.groups)
        return Claim(self.score, (measured.as_winner(),), n_samples, **fields)

    def gain(self, baseline: Response, name: str | None) -> Claim:
        assert self.response
        alone = replace(self, response=baseline).claim(versus=name)
        construction, measured = self.objective.compare(
            self.truth, self.response, baseline, self.groups
        )
        risk = alone.measurements[0].risk if math.isfinite(alone.observed) else None
        return replace(alone, construction=construction, measurements=measured, baseline_risk=risk)

    def take(self, rows: Array) -> Self:
        groups = self.groups
        return replace(
            self,
            n_rows=len(rows),
            truth=None if self.truth is None else self.truth[rows],
            groups=None if groups is None else np.unique(groups[rows], return_inverse=True)[1],
            response=self.response.take(rows) if self.response and len(rows) else None,
        )


def required_claims(results: HeldOutResults, winner: int, findings: Findings) -> list[Claim]:
    """Return the requirements that the winner was tested for, and add to `findings`."""
    request, tests, claims = results.request, results.choice.tests, []
    assert isinstance(request.rule, RequirementRule)
    assert tests
    groups = results.sample.groups
    for requirement, objective, measurement in zip(
        request.rule.requirements, request.required, tests.of(winner), strict=True
    ):
        n_samples, value = results.sample.n_samples, requirement.value
        claims.append(Claim(requirement.score, (measurement,), n_samples, required=value))
        findings.assumptions += objective.assumptions(results.truth, groups)
        findings.remarks += objective.remarks_on(results.truth, measurement, groups)
    return claims


def further_claims(
    results: HeldOutResults, winner: int, respond: Respond, findings: Findings
) -> list[Claim]:
    """Return the claims on other scores, in subgroups and on a gain, and add to `findings`."""
    sample = results.sample
    deciding, *others = _predictions(results, winner, respond)
    claims = list(_in_subgroups(deciding, deciding.claim(), sample.subgroups))
    for each in others:
        claims.append(overall := each.claim())
        claims += _in_subgroups(each, overall, sample.subgroups)
        findings.assumptions += each.objective.assumptions(each.truth, each.groups)
        # What is said of a cap would seem to be about the deciding loss.
        if overall.measurements and not each.score.is_capped:
            measurement = overall.measurements[0]
            findings.remarks += each.objective.remarks_on(each.truth, measurement, each.groups)
    if sample.baseline:
        claims.append(deciding.gain(sample.baseline, results.request.baseline_name))
        findings.assumptions.append("The baseline too was fixed without the held-out data.")
    if sample.groups is not None and any(column.is_known is None for column in sample.subgroups):
        findings.assumptions.append("The subgroup columns have no values but those listed.")
    return claims


def _predictions(results: HeldOutResults, winner: int, respond: Respond) -> Iterator[_Predictions]:
    """Yield the winner's response for the deciding score, and then for each other."""
    sample, names = results.sample, set()
    for objective in (results.objective, *results.request.other_scores):
        response = respond(winner, objective)
        truth = objective.prepare(sample.y) if response else results.truth
        score = objective.score(truth)
        if score.name in names:  # such as a precision with another option
            score = score.marked(objective.alias)
        names.add(score.name)
        without_errors = replace(objective, keeps_errors=False)
        yield _Predictions(score, without_errors, sample.n_rows, truth, sample.groups, response)


def _in_subgroups(
    predictions: _Predictions, overall: Claim, columns: tuple[SubgroupColumn, ...]
) -> Iterator[Claim]:
    worst = overall.measurements[0].upper_limit(0.0) if overall.measurements else math.inf
    objective = predictions.objective.for_subgroups(predictions.truth, predictions.groups)
    predictions = replace(predictions, objective=objective)
    for column in columns:
        with_level = column.with_level(grouped=predictions.groups is not None).tolist()
        for value, rows, has_level in zip(
            column.values, column.rows_of_each(), with_level, strict=True
        ):
            subgroup = predictions.take(rows)
            yield subgroup.claim(column=column.name, value=value, has_level=has_level, worst=worst)
