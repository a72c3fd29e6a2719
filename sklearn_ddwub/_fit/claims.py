"""Plan the claims beside the deciding one: other metrics, subgroups, and a gain over a baseline."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._guarantee import SubgroupColumn, read_subgroups
from .._scores import Objective
from .._search import Data, brief_name, class_name
from .splits import Splits

_LONGEST_NAME = 60


class Baseline(NamedTuple):
    """The model to compare with, and the keywords of its ``fit``."""

    estimator: Any
    fit_params: dict[str, Any]


def other_objectives(
    deciding: Objective,
    scorers: dict[str, Any],
    choose: Callable[[Any], Objective | None],
    remarks: list[str],
) -> tuple[Objective, ...]:
    """Give each further metric that can be certified, once, and remark on the rest."""
    found: list[Objective] = []
    for name, scorer in scorers.items():
        try:
            objective, reason = choose(scorer), ""
        except ValueError as error:
            objective, reason = None, f" {error}"
        if objective is None or not objective.is_the_score:
            remarks.append(f"The metric {name!r} is in cv_results_, but is not certified.{reason}")
        elif all(objective.criterion != each.criterion for each in (deciding, *found)):
            found.append(replace(objective, alias=name))
    return tuple(found)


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
    objective.check_has_gain()
    if {task, (kind := get_tags(baseline).estimator_type)} == {"classifier", "regressor"}:
        raise ValueError(
            f"The candidates are {task}s, but the `baseline` is a {kind}. Pass a {task}."
        )
    if not (isinstance(baseline, FrozenEstimator) or len(splits.holdout.train)):
        raise ValueError(
            "The candidates are frozen, so every row is held out and none is left to train the "
            "baseline on. Pass a trained one: baseline=FrozenEstimator(model)."
        )


def name_of(baseline: Any) -> str:
    """Name a baseline by its settings, or if that is long by the class of its last step."""
    name = brief_name(baseline)
    return name if len(name) <= _LONGEST_NAME else class_name(baseline)
