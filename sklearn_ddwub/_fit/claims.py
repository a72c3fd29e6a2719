"""The claims beside the deciding one: other metrics, subgroups, and the gain over a baseline.

They are planned before any fit, and measured on the winner alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._findings import Findings
from .._guarantee import (
    Claim,
    Predictions,
    Quantity,
    SubgroupColumn,
    check_comparable,
    measure_claims,
    read_subgroups,
)
from .._scores import Objective
from .._search import Data, Fitted, Rows, Split, TrainTest, brief_name, describe, fit_on
from ..exceptions import warn
from .results import response_of
from .splits import Splits

_LONGEST_NAME = 60


@dataclass(frozen=True)
class OtherClaims:
    """What is to be claimed of the winner. ``subgroups`` describe the held-out rows."""

    objectives: dict[str, Objective] = field(default_factory=dict)
    subgroups: tuple[SubgroupColumn, ...] = ()
    baseline: Any = None
    baseline_params: dict[str, Any] = field(default_factory=dict)
    baseline_name: str | None = None

    @property
    def are_asked_for(self) -> bool:
        """Whether there are any."""
        return bool(self.objectives or self.subgroups) or self.baseline is not None


def other_objectives(
    deciding: Objective,
    scorers: dict[str, Any],
    choose: Callable[[Any], Objective | None],
    remarks: list[str],
) -> dict[str, Objective]:
    """Give each further metric that can be certified, once, and remark on the rest."""
    found: dict[str, Objective] = {}
    for name, scorer in scorers.items():
        try:
            objective, reason = choose(scorer), ""
        except ValueError as error:
            objective, reason = None, f" {error}"
        if objective is None or not objective.is_the_score:
            remarks.append(f"The metric {name!r} is in cv_results_, but is not certified.{reason}")
        elif all(objective.criterion != each.criterion for each in (deciding, *found.values())):
            found[name] = objective
    return found


def held_out_subgroups(subgroups: Any, data: Data, splits: Splits) -> tuple[SubgroupColumn, ...]:
    """Read ``subgroups``, which describe the rows of ``X_holdout`` if given, else those of X."""
    if data.given_holdout is None:
        train, test = splits.holdout.train, splits.holdout.test
        assert test is not None
        columns = read_subgroups(subgroups, len(data.rows), "X")
        return tuple(column.held_out(test, train) for column in columns)
    columns = read_subgroups(subgroups, len(data.given_holdout), "X_holdout")
    kept = splits.given_rows
    return columns if kept is None else tuple(column.held_out(kept) for column in columns)


def check_baseline(baseline: Any, task: str | None, objective: Objective, splits: Splits) -> None:
    """Refuse a baseline that cannot be trained, or compared on the deciding metric."""
    check_comparable(objective)
    if {task, (kind := get_tags(baseline).estimator_type)} == {"classifier", "regressor"}:
        raise ValueError(
            f"The candidates are {task}s, but the `baseline` is a {kind}. Pass a {task}."
        )
    if not (isinstance(baseline, FrozenEstimator) or len(splits.holdout.train)):
        raise ValueError(
            "The candidates are frozen, so every row is held out and none is left to train the "
            "baseline on. Pass a trained one: baseline=FrozenEstimator(model)."
        )


def baseline_response(
    claims: OtherClaims, objective: Objective | None, data: Data, split: Split
) -> dict[str, Any] | None:
    """Train the baseline unless it is frozen, and give its response on the held-out rows."""
    if claims.baseline is None or objective is None:
        return None
    model = clone(claims.baseline)
    try:
        if not isinstance(model, FrozenEstimator):
            rows = replace(data.rows, fit_params=claims.baseline_params)
            fit_on(model, _sides(model, replace(data, rows=rows), split).train)
        sides = _sides(model, data, split)
        response = response_of(Fitted.of(model, sides, 0.0), objective)
        _predictions(objective, sides.test, response).measure()
    except Exception as error:
        error.add_note("This happened to the `baseline`, before any candidate was fitted.")
        raise
    return response


def measure_winner(
    claims: OtherClaims,
    deciding: Objective,
    model: Any,
    baseline: dict[str, Any] | None,
    *,
    data: Data,
    split: Split,
    findings: Findings,
) -> list[Claim]:
    """Ask the winner for its held-out predictions, and measure every claim on them."""
    if not claims.are_asked_for:
        return []
    fitted = Fitted.of(model, _sides(model, data, split), 0.0)
    rows = fitted.sides.test
    scores = [_predictions(deciding, rows, response_of(fitted, deciding))]
    for key, objective in claims.objectives.items():
        try:
            score = _predictions(objective, rows, response_of(fitted, objective))
            score.measure()
        except Exception as error:  # its level was set aside, and the search is worth keeping
            quantity = Quantity.of(objective, scores[0].truth)
            score = replace(scores[0], quantity=quantity, response=None)
            message = (
                f"The selected model's {score.quantity.name} could not be measured, so its bound "
                f"is the trivial one ({describe(error)})."
            )
            findings.remarks.append(message)
            warn(message)
        scores.append(replace(score, key=key))
    versus = None
    if baseline is not None:
        versus = claims.baseline_name or _name_of(claims.baseline), replace(scores[0], **baseline)
        if not isinstance(claims.baseline, FrozenEstimator):
            findings.remarks.append("The baseline was trained afresh, on the same training rows.")
        if stray := _labels(baseline["classes"]) - _labels(scores[0].classes):
            findings.remarks.append(
                f"Check the baseline: it has the class {min(stray, key=str)!r}, which the "
                "selected model lacks. Are its labels encoded like y?"
            )
    return measure_claims(scores, claims.subgroups, versus, findings)


def _labels(classes: Any) -> set[Any]:
    # Several outputs have a list of classes each.
    return set() if classes is None else set(np.hstack(list(classes)).tolist())


def _predictions(objective: Objective, rows: Rows, response: dict[str, Any]) -> Predictions:
    return Predictions.of(objective, rows.y, groups=rows.group_codes, **response)


def _sides(model: Any, data: Data, split: Split) -> TrainTest:
    sides = data.cut(split)
    is_kernel = get_tags(model).input_tags.pairwise and not isinstance(model, FrozenEstimator)
    return sides.kernel(split.train) if is_kernel else sides


def _name_of(baseline: Any) -> str:
    name = brief_name(baseline)
    return name if len(name) <= _LONGEST_NAME else name.rpartition(" + ")[2].partition("(")[0]
