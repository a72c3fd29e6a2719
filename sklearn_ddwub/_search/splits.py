"""Decide which rows are held out, and how the others are cross-validated."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold, PredefinedSplit, check_cv
from sklearn.utils import check_random_state

from .data import Indices, Rows, Split, count_rows, take_rows

_Sides = tuple[Indices, Indices]


@dataclass(frozen=True)
class Splits:
    """The hold-out, the folds inside its training rows, and how they came about."""

    holdout: Split
    folds: list[Split] = field(default_factory=list)
    chosen_by_user: bool = False
    stratified: bool = False
    time_ordered: bool = False
    # The user listed the folds' rows, perhaps to keep groups together that we know nothing of.
    cuts_across_folds: bool = False


@dataclass(frozen=True)
class SplitPlanner:
    """Lays out the splits of a search as positions in ``rows``."""

    rows: Rows
    split_params: dict[str, Any]
    holdout: float
    holdout_given: bool
    seed: int

    def plan(self, cv: Any, *, only_frozen: bool, classifier: bool) -> Splits:
        """Read the ``cv`` parameter."""
        if cv is None:
            if only_frozen and not self.holdout_given:
                return Splits(Split(np.arange(0), np.arange(len(self.rows))), chosen_by_user=True)
            return Splits(self._holdout(), chosen_by_user=self.holdout_given)
        splitter = check_cv(cv, self.rows.y, classifier=classifier)
        n_splits = splitter.get_n_splits(self.rows.X, self.rows.y, **self.split_params)
        if n_splits == 0:
            raise ValueError("`cv` gives no split. If it is a generator, it has been used up.")
        if n_splits == 1:
            return self._one_split(splitter)
        return self._several_splits(splitter, n_splits, isinstance(cv, PredefinedSplit | Iterable))

    def _one_split(self, splitter: Any) -> Splits:
        if self.holdout_given:
            raise ValueError(
                "A `cv` with one split and `X_holdout` both name the held-out rows. Give one."
            )
        ((train, test),) = _checked(self._on_all_rows(splitter), 1)
        if self.rows.is_square:  # a kernel's columns are to follow `train_indices_`
            train = np.sort(train)
        return Splits(Split(train, test), chosen_by_user=True, stratified=_is_stratified(splitter))

    def _several_splits(self, splitter: Any, n_splits: int, lists_rows: bool) -> Splits:
        # scikit-learn's splitters can be asked again; one of the user's may answer only once.
        is_stock = not lists_rows and type(splitter).__module__ == KFold.__module__
        listed = None if is_stock else _checked(self._on_all_rows(splitter), n_splits)
        direction = _time_direction(listed or self._on_all_rows(deepcopy(splitter)))
        # Rows marked -1, such as synthetic ones, are not for testing.
        testable = splitter.test_fold != -1 if isinstance(splitter, PredefinedSplit) else None
        holdout = self._holdout(direction, testable)
        splits = Splits(holdout, chosen_by_user=self.holdout_given, time_ordered=bool(direction))
        if not lists_rows:
            # It may be tied to the full data, or need more groups or class members than are left.
            with suppress(IndexError, ValueError):
                folds = _split_training_rows(splitter, self.rows, self.split_params, holdout)
                return replace(splits, folds=folds)
        return replace(
            splits,
            folds=_without_held_out(listed or self._on_all_rows(splitter), holdout),
            stratified=_is_stratified(splitter),
            cuts_across_folds=not (is_stock or self.holdout_given or self.rows.groups is not None),
        )

    def _on_all_rows(self, splitter: Any) -> Iterator[_Sides]:
        return _splits(splitter, self.rows, self.split_params)

    def _holdout(self, time_direction: int = 0, testable: NDArray[np.bool_] | None = None) -> Split:
        """Hold out the latest rows, or else a plain shuffle's: a stratified one is not i.i.d."""
        positions, groups = np.arange(len(self.rows)), self.rows.groups
        if self.holdout_given:
            return Split(positions, None)
        shuffled = check_random_state(self.seed).permutation
        unit, unit_of_row = "rows", positions
        if time_direction:
            order = positions[::-time_direction]
        elif groups is not None:
            unit, unit_of_row, order = "groups", groups, shuffled(int(groups.max()) + 1)
        else:
            order = shuffled(positions if testable is None else positions[testable])
        held_out = np.isin(unit_of_row, order[: _holdout_size(self.holdout, len(order), unit)])
        return Split(positions[~held_out], positions[held_out])


def _is_stratified(splitter: Any) -> bool:
    return "Stratified" in type(splitter).__name__


def _holdout_size(holdout: float, available: int, unit: str) -> int:
    size = int(holdout) if holdout >= 1 else max(1, ceil(round(holdout * available, 6)))
    if size >= available:
        raise ValueError(
            f"holdout={holdout} would hold out {size} of {available} {unit}, leaving none to "
            f"train on (n_samples={available}). Lower `holdout`, or give more {unit}."
        )
    return size


def _splits(splitter: Any, rows: Rows, params: dict[str, Any]) -> Iterator[_Sides]:
    """Yield positions, whether the splitter gives positions, negative ones or masks."""
    positions = np.arange(len(rows))
    for sides in splitter.split(rows.X, rows.y, **params):
        if not all(len(side) for side in sides):
            raise ValueError("A split of `cv` has an empty side. Each needs rows on both.")
        train, test = (positions[np.asarray(side)] for side in sides)
        yield train, test


def _checked(splits: Iterable[_Sides], expected: int) -> list[_Sides]:
    found = list(splits)
    if len(found) != expected:
        raise ValueError(
            "cv.split and cv.get_n_splits return inconsistent results. "
            f"Expected {expected} splits, got {len(found)}"
        )
    return found


def _numbered(folds: Iterable[_Sides]) -> list[Split]:
    return [Split(train, test, fold) for fold, (train, test) in enumerate(folds)]


def _time_direction(splits: Iterable[_Sides]) -> int:
    """Give 1 if every split tests after its training rows, -1 if before, else 0."""
    directions = set()
    with warnings.catch_warnings(action="ignore"):  # the real splitting repeats any warning
        for train, test in splits:
            directions.add(int(train.max() < test.min()) - int(test.max() < train.min()))
            if 0 in directions or len(directions) > 1:
                return 0
    return directions.pop() if directions else 0


def _split_training_rows(
    splitter: Any, rows: Rows, params: dict[str, Any], holdout: Split
) -> list[Split]:
    training = rows.take(holdout.train)
    params = {
        name: take_rows(value, holdout.train) if count_rows(value) == len(rows) else value
        for name, value in params.items()
    }
    n_splits = splitter.get_n_splits(training.X, training.y, **params)
    folds = _checked(_splits(splitter, training, params), n_splits)
    return _numbered((holdout.train[train], holdout.train[test]) for train, test in folds)


def _without_held_out(folds: Iterable[_Sides], holdout: Split) -> list[Split]:
    trimmed = ([side[np.isin(side, holdout.train)] for side in s] for s in folds)
    kept = _numbered((train, test) for train, test in trimmed if len(train) and len(test))
    if not kept:
        raise ValueError(
            "No split of `cv` has rows on both sides once the held-out rows are taken away. "
            "Lower `holdout`, use more groups or folds, or leave `cv` out."
        )
    return kept
