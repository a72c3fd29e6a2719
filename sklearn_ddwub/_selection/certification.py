"""Decide whether a guarantee holds for a search, and state it if so."""

from dataclasses import replace
from math import inf
from typing import Any

from .._leaks import (
    FROZEN,
    Findings,
    audit_enclosing_pipelines,
    audit_layout,
    audit_rows,
    holds_frozen,
)
from .._search.failures import failure_reasons
from .._search.trials import EVIDENCE
from ..certificate import Caveats, Certificate, HoldoutSample, Selection, issue
from .contest import Outcome
from .problem import Problem

_FOLDS_MAY_BE_WORSE_BY = 0.25
_NO_WINNER = (
    "With several metrics and refit=False no candidate is selected, so there is none to certify. "
    "Set `refit` to the metric that decides."
)


def audit(problem: Problem) -> Findings:
    """Find what stands against a guarantee before anything is fitted."""
    findings, data = Findings(), problem.data
    audit_enclosing_pipelines(findings, holdout_given=data.given_holdout is not None)
    audit_layout(findings, problem.layout, data.rows.groups)
    if not problem.has_winner:
        findings.objections.append(_NO_WINNER)
    if problem.target is None:
        findings.objections.append(
            "There is no bounded loss to certify: the candidates are not classifiers or "
            "regressors, or y is missing or is not labels or numbers. If they predict y, pass "
            "one as `loss`."
        )
    if not findings.objections:
        audit_rows(findings, data, chosen_by_user=problem.layout.chosen_by_user)
    if FROZEN not in findings.remarks and any(map(holds_frozen, problem.specimens)):
        findings.remarks.append(FROZEN)
    if not problem.weighted and any(k.endswith("sample_weight") for k in data.rows.fit_params):
        findings.remarks.append("The fits were weighted, but the certified risk is unweighted.")
    return findings


def objections_to(problem: Problem, outcome: Outcome) -> list[str]:
    """Find what stands against a guarantee and only showed during the search."""
    if outcome.best_index is None:
        return [_NO_WINNER]
    winner = outcome.board.trials[-1][outcome.best_index]
    if reason := winner.mishaps.get(EVIDENCE):
        return [
            f"The selected model's loss could not be measured ({reason}). Pass a `loss` that suits "
            "its predictions."
        ]
    if problem.layout.cuts_across_folds:
        # Folds train on fewer rows, so they may be somewhat worse, but not by this much.
        limit = winner.evidence.upper_limit(0.01)
        on_folds = outcome.board.cross_validated_risk(outcome.best_index)
        if limit + _FOLDS_MAY_BE_WORSE_BY * abs(limit) < on_folds < inf:
            return [
                f"The selected model's loss is {on_folds:.3g} on the given "
                f"folds but {winner.evidence.risk:.3g} on rows held out at random, so the folds "
                "seem to keep related rows together. Pass `groups` to fit, or `X_holdout`."
            ]
    return []


def certify_outcome(
    selector: Any, problem: Problem, outcome: Outcome, findings: Findings
) -> Certificate:
    """Bound the winner's risk."""
    assert problem.target is not None
    assert outcome.best_index is not None
    measurements, unknown = {}, []
    for index, trial in sorted(outcome.board.trials[-1].items()):
        if trial.evidence and not trial.failure:
            measurements[index] = trial.evidence
        elif not (trial.failure and trial.failure.before_test_rows):
            unknown.append(index)
    ran_or_failed = outcome.board.trials[-1].keys() | failure_reasons(outcome.board.trials).keys()
    names = [candidate.name for candidate in problem.candidates]
    set_aside = [i for i in range(len(names)) if i not in ran_or_failed]
    return issue(
        replace(problem.request, rule=outcome.rule),
        HoldoutSample(
            problem.truth, problem.holdout_groups, problem.weighted, findings.fingerprint
        ),
        Selection(names, measurements, outcome.best_index, unknown, set_aside),
        Caveats(findings.assumptions, findings.approximate, findings.remarks),
    )
