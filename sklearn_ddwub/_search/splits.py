"""Decide which rows are held out, and how the others are cross-validated."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    check_cv,
)
from sklearn.utils import check_random_state

from .data import Data, Indices, Rows, Split, count_rows, take_rows

_Sides = tuple[Indices, Indices]
_ALWAYS_TRAINS = -1
# StratifiedGroupKFold places one group at a time, and with more, chance balances the classes.
_MOST_GROUPS_TO_STRATIFY = 2000
_NO_FOLDS = (
    "No split of `cv` has rows on both sides once the held-out rows are taken away. "
    "Lower `holdout`, use more groups or folds, leave `cv` out, or pass holdout=None."
)


@dataclass(frozen=True)
class Splits:
    """The hold-out, the folds inside its training rows, and how they came about.

    Copies of held-out rows are on neither side.
    """

    holdout: Split
    folds: list[Split] = field(default_factory=list)
    # The hold-out as the user chose it, if they did.
    users_split: Split | None = None
    # The rows of `X_holdout` that count, if not all do.
    given_rows: Indices | None = None
    # Keeping copies together would leave a side of the user's split empty.
    inseparable: bool = False
    lost_folds: bool = False
    unlabelled: NDArray[np.bool_] | None = None
    stratified: bool = False
    time_ordered: bool = False
    # The user listed the folds' rows, perhaps to keep groups together that we know nothing of.
    cuts_across_folds: bool = False
    # The folds of all rows, where they came from a `cv` that may not give them twice.
    listed: list[_Sides] | None = None

    @property
    def labelled_train(self) -> Indices:
        """The training rows that have a target."""
        train = self.holdout.train
        return train if self.unlabelled is None else train[~self.unlabelled[train]]

    @property
    def holds_out(self) -> bool:
        """Whether there are any held-out rows."""
        return self.holdout.test is None or len(self.holdout.test) > 0


@dataclass(frozen=True)
class SplitPlanner:
    """Lays out the splits of a search as positions in ``rows``.

    ``distinct`` numbers the distinct rows, in ``rows`` and then in ``X_holdout``, if there are
    copies. ``unlabelled`` marks, in the same order, the rows that have no target.
    """

    rows: Rows
    split_params: dict[str, Any]
    cv: Any
    holdout: float
    holdout_given: bool
    seed: int
    only_frozen: bool
    classifier: bool
    distinct: Indices | None = None
    unlabelled: NDArray[np.bool_] | None = None
    # Even groups of one row each, which `rows` lacks, say which rows are related.
    groups_given: bool = False

    def plan(self) -> Splits:
        """Read the ``cv`` parameter."""
        splits = self._plan()
        return splits if self._leaders is None else self._with_followers(splits, self._leaders)

    @cached_property
    def _leaders(self) -> Indices | None:
        """For each row, the one among its copies that is split, and takes the others with it.

        It is chosen at random, so that having many copies does not make a row more likely to be
        held out.
        """
        if self.distinct is not None:
            order = np.random.default_rng(self.seed).permutation(len(self.distinct))
            chosen = np.empty(self.distinct.max() + 1, np.intp)
            chosen[self.distinct[order]] = order
            leaders = chosen[self.distinct]
        elif self.unlabelled is not None:
            leaders = np.arange(len(self.unlabelled))
        else:
            return None
        if self.unlabelled is not None:
            leaders[self.unlabelled] = _ALWAYS_TRAINS
        return leaders

    def _with_followers(self, splits: Splits, leaders: Indices) -> Splits:
        """Test on leaders only, and train on the rows that follow a training row or none."""
        n_rows, groups = len(self.rows), self.rows.groups
        leads = leaders == np.arange(len(leaders))

        def follow(split: Split, allowed: Indices) -> Split:
            trains = np.zeros(len(leaders) + 1, bool)
            trains[split.train] = trains[_ALWAYS_TRAINS] = True
            train = allowed[trains[leaders[allowed]]]
            test = None if split.test is None else split.test[leads[split.test]]
            if groups is not None:
                train = train[leads[train] | ~np.isin(groups[train], groups[test])]
            return Split(train, test)

        holdout = follow(splits.holdout, np.arange(n_rows))
        given_rows = np.flatnonzero(leads[n_rows:]) if self.holdout_given else None
        tested = holdout.test if given_rows is None else given_rows
        assert tested is not None
        if not len(tested) or (len(splits.holdout.train) and not len(holdout.train)):
            return replace(splits, inseparable=True)
        folds = [follow(fold, holdout.train) for fold in splits.folds]
        folds = folds and _usable((fold.train, fold.test) for fold in folds)
        return replace(
            splits, holdout=holdout, folds=folds, given_rows=given_rows, unlabelled=self.unlabelled
        )

    def _plan(self) -> Splits:
        if (cv := self.cv) is None:
            if self.only_frozen and not self.holdout_given:
                everything = Split(np.arange(0), np.arange(len(self.rows)))
                return Splits(everything, users_split=everything)
            return Splits(self._holdout(), users_split=self._given_split())
        splitter = check_cv(cv, self.rows.y, classifier=self.classifier)
        if isinstance(cv, Integral) and self.rows.groups is not None:
            return self._folds_of_groups(self.rows.groups, int(cv), _is_stratified(splitter))
        n_splits = _count_splits(splitter, self.rows, self.split_params)
        if n_splits == 1:
            return self._one_split(splitter)
        return self._several_splits(splitter, n_splits, isinstance(cv, PredefinedSplit | Iterable))

    def _folds_of_groups(self, groups: Indices, n_folds: int, by_class: bool) -> Splits:
        """Read a number as folds that keep groups together, with one group in each at least."""
        holdout = self._holdout()
        if (n_groups := len(np.unique(groups[holdout.train]))) < 2:
            raise ValueError(_NO_FOLDS)
        by_class = by_class and n_groups <= _MOST_GROUPS_TO_STRATIFY
        splitter = (StratifiedGroupKFold if by_class else GroupKFold)(min(n_folds, n_groups))
        folds = _split_training_rows(splitter, self.rows, {"groups": groups}, holdout)
        return Splits(holdout, folds, lost_folds=len(folds) < n_folds)

    def _one_split(self, splitter: Any) -> Splits:
        if self.holdout_given:
            raise ValueError(
                "A `cv` with one split and `X_holdout` both name the held-out rows. Give one."
            )
        ((train, test),) = _checked(self._on_all_rows(splitter), 1)
        if self.rows.is_square:  # a kernel's columns are to follow `train_indices_`
            train = np.sort(train)
        split = Split(train, test)
        return Splits(split, users_split=split, stratified=_is_stratified(splitter))

    def _several_splits(self, splitter: Any, n_splits: int, lists_rows: bool) -> Splits:
        # scikit-learn's splitters can be asked again; one of the user's may answer only once.
        is_stock = not lists_rows and type(splitter).__module__ == KFold.__module__
        listed = None if is_stock else _checked(self._on_all_rows(splitter), n_splits)
        direction = _time_direction(listed or self._on_all_rows(deepcopy(splitter)))
        # Rows marked -1, such as synthetic ones, are not for testing.
        testable = splitter.test_fold != -1 if isinstance(splitter, PredefinedSplit) else None
        holdout = self._holdout(direction, testable)
        is_vouched_for = is_stock or self.holdout_given or self.groups_given
        splits = Splits(
            holdout,
            users_split=self._given_split(),
            time_ordered=bool(direction),
            cuts_across_folds=not is_vouched_for,
            listed=listed,
        )
        if not lists_rows:
            # It may be tied to the full data, or need more groups or class members than are left.
            with suppress(IndexError, ValueError):
                folds = _split_training_rows(splitter, self.rows, self.split_params, holdout)
                return replace(splits, folds=folds, lost_folds=len(folds) < n_splits)
        sides = listed or self._on_all_rows(splitter)
        folds = _usable([side[np.isin(side, holdout.train)] for side in fold] for fold in sides)
        return replace(
            splits,
            folds=folds,
            lost_folds=len(folds) < n_splits,
            stratified=_is_stratified(splitter),
        )

    def _given_split(self) -> Split | None:
        return Split(np.arange(len(self.rows)), None) if self.holdout_given else None

    def _on_all_rows(self, splitter: Any) -> Iterator[_Sides]:
        return _splits(splitter, self.rows, self.split_params)

    def _holdout(self, time_direction: int = 0, testable: NDArray[np.bool_] | None = None) -> Split:
        """Hold out the latest rows, or else a plain shuffle's: a stratified one is not i.i.d."""
        positions, groups = np.arange(len(self.rows)), self.rows.groups
        if self._leaders is not None:
            positions = positions[self._leaders[: len(positions)] == positions]
        if self.holdout_given:
            return Split(positions if len(positions) else np.arange(len(self.rows)), None)
        shuffled = check_random_state(self.seed).permutation
        unit, unit_of_row = "rows", positions
        if time_direction:
            order = positions[::-time_direction]
        elif groups is not None:
            unit, unit_of_row = "groups", groups[positions]
            sizes = np.bincount(unit_of_row, None if testable is None else testable[positions])
            order = shuffled(np.flatnonzero(sizes))
        else:
            order = shuffled(positions if testable is None else positions[testable[positions]])
        held_out = np.isin(unit_of_row, order[: _holdout_size(self.holdout, len(order), unit)])
        return Split(positions[~held_out], positions[held_out])


def find_unlabelled(estimators: list[Any], data: Data) -> NDArray[np.bool_] | None:
    """Mark the rows whose target is -1, if there is a semi-supervised estimator to read it so."""
    parts = (part for each in estimators for part in (each, *each.get_params().values()))
    modules = {base.__module__ for part in parts for base in type(part).__mro__}
    if data.rows.y is None or not any(m.startswith("sklearn.semi_supervised") for m in modules):
        return None
    targets = [np.ravel(rows.y) for rows in (data.rows, data.given_holdout) if rows is not None]
    unlabelled = np.concatenate([y.astype(object) == -1 for y in targets])
    if unlabelled[-len(targets[-1]) :].all():
        raise ValueError("All rows are marked -1, as unlabelled, so none can be scored.")
    return unlabelled if unlabelled.any() and len(targets[0]) == len(data.rows) else None


def split_all_rows(rows: Rows, cv: Any, params: dict[str, Any], *, classifier: bool) -> Splits:
    """Hold out nothing, and give the folds that ``GridSearchCV`` would use."""
    splitter = check_cv(cv, rows.y, classifier=classifier)
    n_splits = _count_splits(splitter, rows, params)
    folds = _numbered(_checked(_splits(splitter, rows, params), n_splits))
    return Splits(Split(np.arange(len(rows)), np.arange(0)), folds)


def _count_splits(splitter: Any, rows: Rows, params: dict[str, Any]) -> int:
    if not (n_splits := splitter.get_n_splits(rows.X, rows.y, **params)):
        raise ValueError(
            "No fits were performed, as `cv` gives no split. If it is a generator, it is used up."
        )
    return int(n_splits)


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


def _usable(folds: Iterable[Any]) -> list[Split]:
    kept = _numbered((train, test) for train, test in folds if len(train) and len(test))
    if not kept:
        raise ValueError(_NO_FOLDS)
    return kept
