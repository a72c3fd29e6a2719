"""Certify the winner of a finished search, and get the responses that its claims need."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._findings import Findings
from .._scores import Objective, Response, as_values
from .._sealed import sketch
from .._search import CERTIFIED_LOSS, Data, Fitted, Split, TrainTest, describe, fit_on
from ..certificate import Certificate, explain_shortfall, issue
from ..exceptions import warn
from .plan import NO_WINNER, Plan, check_can_require
from .results import Outcome, holdout_risk, response_of

_SPENT = "This attempt has spent the sealed rows, so another needs new rows."


def conclude(plan: Plan, outcome: Outcome) -> tuple[Certificate | None, list[str]]:
    """Give the certificate of a search that was planned to have one, or the objections to it."""
    if objections := _objections_to(plan, outcome):
        if plan.attempt:  # it has no results, so no repeat of it can be certified either
            objections.append(plan.attempt.finish([]) or _SPENT)
        return None, objections
    certificate = _certify_winner(plan, outcome)
    if plan.attempt and (
        refusal := plan.attempt.finish(_sealed_results(plan, outcome, certificate))
    ):
        check_can_require(plan.settings, [refusal])
        return None, [refusal]
    return certificate, []


def _objections_to(plan: Plan, outcome: Outcome) -> list[str]:
    """Find what stands against a guarantee and only showed during the search."""
    if outcome.best_index is None:
        return [explain_shortfall(outcome.results) if outcome.results else NO_WINNER]
    winner = outcome.holdout[outcome.best_index]
    if reason := winner.scoring_errors.get(CERTIFIED_LOSS):
        return [
            f"The selected model's loss could not be measured ({reason}). Pass a `loss` that suits "
            "its predictions."
        ]
    return []


def _certify_winner(plan: Plan, outcome: Outcome) -> Certificate:
    """Bound the risk of the model that was kept."""
    assert outcome.results
    findings = deepcopy(plan.findings)
    findings.approximate += outcome.approximate
    findings.remarks[:0] = outcome.remarks
    winner = _KeptWinner(plan, outcome.best_estimator, findings)
    if outcome.results.sample.baseline:
        winner.remark_on_baseline(outcome.results.sample.baseline)
    certificate = issue(outcome.results, winner.respond, findings)
    versions = dict(certificate.versions) | dict(sorted(_libraries(outcome.best_estimator)))
    return replace(certificate, versions=tuple(versions.items()), scored_rows=_scored_rows(plan))


def _libraries(model: Any) -> Iterator[tuple[str, str]]:
    """Yield the versions of the other libraries that a model and its parts come from."""
    if isinstance(model, list | tuple):
        for part in model:
            yield from _libraries(part)
    elif hasattr(type(model), "get_params"):
        for name in {base.__module__.partition(".")[0] for base in type(model).__mro__}:
            version = getattr(sys.modules.get(name), "__version__", None)
            if isinstance(version, str) and name not in ("sklearn", "sklearn_ddwub"):
                yield name, version
        with suppress(AttributeError):  # a frozen model need not have kept its parameters
            yield from _libraries(list(model.get_params(deep=False).values()))


def _scored_rows(plan: Plan) -> bytes:
    """Place the scored rows among those that the user has, unless they are all, in order."""
    test, kept = plan.splits.holdout.test, plan.splits.given_rows
    if test is not None and (np.diff(test) < 0).any():
        kept = np.searchsorted(np.sort(test), test)
    return b"" if kept is None else kept.astype("<u4").tobytes()


def _sealed_results(plan: Plan, outcome: Outcome, certificate: Certificate) -> list[float]:
    """Sum up the held-out results in a few numbers, which a repeat of the attempt must give."""
    assert plan.attempt
    assert plan.request.objective
    risks = np.array([holdout_risk(result) for result in outcome.holdout.values()])
    winner, seal = _KeptWinner(plan, outcome.best_estimator, Findings()), plan.attempt.seal
    predictions, _ = response_of(winner.fitted, plan.request.objective)
    return [
        certificate.best_index,
        certificate.risk_upper_bound,
        risks[np.isfinite(risks)].sum(),
        *certificate.claims["bound"],
        sketch(predictions, seal.ids[plan.splits.holdout.test], seal.store.seed),
    ]


def baseline_response(plan: Plan) -> Response:
    """Train the baseline unless it is frozen, and give its response on the held-out rows."""
    assert plan.baseline
    objective = plan.request.objective
    assert objective
    model, data, split = clone(plan.baseline.estimator), plan.data, plan.splits.holdout
    try:
        if not isinstance(model, FrozenEstimator):
            rows = replace(data.rows, fit_params=plan.baseline.fit_params)
            fit_on(model, sides_for(model, replace(data, rows=rows), split).train)
        fitted = Fitted.of(model, sides_for(model, data, split), 0.0)
        response = _checked_response(fitted, objective)
        _check_encoding(_labels(response.classes), set(objective.classes))
        return _for_the_larger_class(response, objective)
    except Exception as error:
        error.add_note("This happened to the `baseline`, before any candidate was fitted.")
        raise


@dataclass
class _KeptWinner:
    """The selected model, facing the held-out rows. What goes wrong is added to `findings`."""

    plan: Plan
    model: Any
    findings: Findings

    def respond(self, winner: int, objective: Objective) -> Response | None:
        """Give the response for an objective, or None if a further score cannot be measured."""
        if objective not in self.plan.request.other_scores:
            return response_of(self.fitted, objective)
        try:
            return _checked_response(self.fitted, objective)
        except Exception as error:  # its level was set aside, and the search is worth keeping
            name = objective.score(as_values(self.plan.sample.y, "y")).name
            message = (
                f"The selected model's {name} could not be measured, so its bound is the trivial "
                f"one ({describe(error)})."
            )
            self.findings.remarks.append(message)
            warn(message)
            return None

    def remark_on_baseline(self, response: Response) -> None:
        """Say that the baseline was trained, and doubt one with classes of its own."""
        assert self.plan.baseline
        if not isinstance(self.plan.baseline.estimator, FrozenEstimator):
            self.findings.remarks.append(
                "The baseline was trained afresh, on the same training rows."
            )
        if stray := _labels(response.classes) - _labels(getattr(self.model, "classes_", None)):
            self.findings.remarks.append(
                f"Check the baseline: it has the class {min(stray, key=str)!r}, which the "
                "selected model lacks. Are its labels encoded like y?"
            )

    @cached_property
    def fitted(self) -> Fitted:
        """The model with the rows."""
        sides = sides_for(self.model, self.plan.data, self.plan.splits.holdout)
        return Fitted.of(self.model, sides, 0.0)


def _checked_response(fitted: Fitted, objective: Objective) -> Response:
    rows = fitted.sides.test
    values, classes = response = response_of(fitted, objective)
    objective.measure(objective.prepare(rows.y), values, classes=classes, groups=rows.group_codes)
    return response


def _check_encoding(own: set[Any], known: set[Any]) -> None:
    """Refuse a baseline with other codes for the classes, which any model would seem to beat."""
    if own - known and len(own & known) < 2 <= len(known):
        raise ValueError(
            f"The baseline has the class {min(own - known, key=str)!r}, and lacks the class "
            f"{min(known - own, key=str)!r} of y. Encode y as it was for training the baseline."
        )


def _for_the_larger_class(response: Response, objective: Objective) -> Response:
    """Turn round a single column of scores that is for the smaller label, as the AUC needs."""
    values, classes = response
    is_ranked = not (objective.is_row_mean or objective.criterion.compares_labels)
    if is_ranked and np.ndim(values) == np.ndim(classes) == 1 and classes[0] > classes[-1]:
        return Response(-np.asarray(values, dtype=float), classes[::-1])
    return response


def _labels(classes: Any) -> set[Any]:
    # Several outputs have a list of classes each.
    return set() if classes is None else set(np.hstack(list(classes)).tolist())


def sides_for(model: Any, data: Data, split: Split) -> TrainTest:
    """Cut both sides of a split as a model takes them."""
    sides = data.cut(split)
    is_kernel = get_tags(model).input_tags.pairwise and not isinstance(model, FrozenEstimator)
    return sides.kernel(split.train) if is_kernel else sides
