"""Decide which rows are held out, and how the others are cross-validated."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, PredefinedSplit, check_cv
from sklearn.utils import check_random_state

from .rows import Indices, Rows, Split, count_rows, take_rows


@dataclass(frozen=True)
class Layout:
    """The hold-out, the folds inside its training rows, and how they came about."""

    holdout: Split
    folds: list[Split] = field(default_factory=list)
    chosen_by_user: bool = False
    stratified: bool = False
    time_ordered: bool = False
    # The user listed the folds' rows, perhaps to keep groups together that we know nothing of.
    cuts_across_folds: bool = False


def plan_splits(
    rows: Rows,
    *,
    cv: Any,
    split_params: dict[str, Any],
    holdout: float,
    holdout_given: bool,
    only_frozen: bool,
    classifier: bool,
    seed: int,
) -> Layout:
    """Lay out the splits as positions in ``rows``."""
    everything = np.arange(len(rows))
    given = Split(everything, None) if holdout_given else None
    if cv is None:
        if given:
            return Layout(given, chosen_by_user=True)
        if only_frozen:
            return Layout(Split(everything[:0], everything), chosen_by_user=True)
        return Layout(_random_split(rows, holdout, seed))

    splitter = check_cv(cv, rows.y, classifier=classifier)
    n_splits = splitter.get_n_splits(rows.X, rows.y, **split_params)
    stratified = "Stratified" in type(splitter).__name__
    if n_splits == 0:
        raise ValueError("`cv` gives no split. If it is a generator, it has been used up.")
    if n_splits == 1:
        if given:
            raise ValueError(
                "A `cv` with one split and `X_holdout` both name the held-out rows. Give one."
            )
        (only,) = _checked(_splits(splitter, rows, split_params), n_splits)
        if rows.is_square:  # a kernel's columns are to follow `train_indices_`
            only = only._replace(train=np.sort(only.train))
        return Layout(only, chosen_by_user=True, stratified=stratified)

    # scikit-learn's splitters can be asked twice; one of the user's may answer only once.
    names_rows = isinstance(cv, PredefinedSplit | Iterable)
    repeatable = not names_rows and type(splitter).__module__ == KFold.__module__
    on_all_rows: Iterable[Split] = _splits(
        deepcopy(splitter) if repeatable else splitter, rows, split_params
    )
    if not repeatable:
        on_all_rows = _checked(on_all_rows, n_splits)
    direction = _time_direction(on_all_rows)
    if given:
        outer = given
    elif direction:
        outer = _cut(everything[::-direction], _holdout_size(holdout, len(rows), "rows"))
    elif isinstance(cv, PredefinedSplit) and rows.groups is None:
        # Rows marked -1, such as synthetic ones, are not for testing.
        outer = _random_split(rows, holdout, seed, np.flatnonzero(cv.test_fold != -1))
    else:
        outer = _random_split(rows, holdout, seed)
    layout = Layout(outer, chosen_by_user=holdout_given, time_ordered=bool(direction))
    if not names_rows:
        # It may be tied to the full data, or need more groups or class members than are left.
        with suppress(IndexError, ValueError):
            return replace(layout, folds=_split_training_rows(splitter, rows, split_params, outer))
    if repeatable:
        on_all_rows = _splits(splitter, rows, split_params)
    return replace(
        layout,
        folds=_without_held_out(on_all_rows, outer),
        stratified=stratified,
        cuts_across_folds=not (repeatable or given or rows.groups is not None),
    )


def _holdout_size(holdout: float, available: int, unit: str) -> int:
    size = int(holdout) if holdout >= 1 else max(1, ceil(round(holdout * available, 6)))
    if size >= available:
        raise ValueError(
            f"holdout={holdout} would hold out {size} of {available} {unit}, leaving none to "
            f"train on (n_samples={available}). Lower `holdout`, or give more {unit}."
        )
    return size


def _cut(order: Indices, size: int) -> Split:
    return Split(np.sort(order[size:]), np.sort(order[:size]))


def _random_split(rows: Rows, holdout: float, seed: int, eligible: Indices | None = None) -> Split:
    """Shuffle plainly: a stratified sample would not be i.i.d."""
    shuffled = check_random_state(seed).permutation
    if rows.groups is None:
        unit, unit_of_row = "rows", np.arange(len(rows))
    else:
        unit, unit_of_row = "groups", rows.groups
    units = shuffled(int(unit_of_row.max()) + 1 if eligible is None else eligible)
    held_out = np.isin(unit_of_row, units[: _holdout_size(holdout, len(units), unit)])
    return Split(np.flatnonzero(~held_out), np.flatnonzero(held_out))


def _splits(splitter: Any, rows: Rows, params: dict[str, Any]) -> Iterator[Split]:
    """Yield positions, whether the splitter gives positions, negative ones or masks."""
    positions = np.arange(len(rows))
    for sides in splitter.split(rows.X, rows.y, **params):
        if not all(len(side) for side in sides):
            raise ValueError("A split of `cv` has an empty side. Each needs rows on both.")
        yield Split(*(positions[np.asarray(side)] for side in sides))


def _checked(splits: Iterable[Split], expected: int) -> list[Split]:
    found = list(splits)
    if len(found) != expected:
        raise ValueError(
            "cv.split and cv.get_n_splits return inconsistent results. "
            f"Expected {expected} splits, got {len(found)}"
        )
    return found


def _time_direction(splits: Iterable[Split]) -> int:
    """Give 1 if every split tests after its training rows, -1 if before, else 0."""
    directions = set()
    with warnings.catch_warnings(action="ignore"):  # the real splitting repeats any warning
        for train, test in splits:
            assert test is not None
            directions.add(int(train.max() < test.min()) - int(test.max() < train.min()))
            if 0 in directions or len(directions) > 1:
                return 0
    return directions.pop() if directions else 0


def _split_training_rows(
    splitter: Any, rows: Rows, params: dict[str, Any], outer: Split
) -> list[Split]:
    training = rows.take(outer.train)
    params = {
        name: take_rows(value, outer.train) if count_rows(value) == len(rows) else value
        for name, value in params.items()
    }
    n_splits = splitter.get_n_splits(training.X, training.y, **params)
    folds = _checked(_splits(splitter, training, params), n_splits)
    return [Split(outer.train[train], outer.train[test]) for train, test in folds]


def _without_held_out(splits: Iterable[Split], outer: Split) -> list[Split]:
    trimmed = ([side[np.isin(side, outer.train)] for side in map(np.asarray, s)] for s in splits)
    folds = [Split(train, test) for train, test in trimmed if len(train) and len(test)]
    if not folds:
        raise ValueError(
            "No split of `cv` has rows on both sides once the held-out rows are taken away. "
            "Lower `holdout`, use more groups or folds, or leave `cv` out."
        )
    return folds
