"""Tell which case the ``cv`` parameter is, and ask its splitter for folds."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    check_cv,
)

from .._findings import Findings
from .._search import Data, Rows, Split, count_rows, take_rows
from .splits import NO_FOLDS, Folding, Sides, Splits, numbered, usable_folds

# StratifiedGroupKFold places one group at a time, and with more, chance balances the classes.
_MOST_GROUPS_TO_STRATIFY = 2000
_STRATIFIED = "the stratified `cv` looked at the labels of the held-out rows"


class OneSplit(Folding):
    """``cv`` has one split, which is the hold-out."""

    def __init__(self, splitter: Any, rows: Rows, params: dict[str, Any]) -> None:
        ((train, test),) = _checked(_splits(splitter, rows, params), 1)
        # A kernel's columns are to follow `train_indices_`.
        self.holdout = Split(np.sort(train) if rows.is_square else train, test)
        self._is_stratified = _is_stratified(splitter)

    def judge(self, findings: Findings, *, knows_related_rows: bool) -> None:
        """Note a split that looked at the labels."""
        if self._is_stratified:
            findings.approximate.append(_STRATIFIED)


class GroupFolds(Folding):
    """``cv`` is a number, and there are groups for the folds to keep together."""

    def __init__(self, n_splits: int, rows: Rows, *, by_class: bool) -> None:
        self.n_splits, self._rows, self._by_class = n_splits, rows, by_class

    def folds(self, holdout: Split, findings: Findings) -> list[Split]:
        """Divide the training groups, with one in each fold at least."""
        groups = self._rows.groups
        assert groups is not None
        if (n_groups := len(np.unique(groups[holdout.train]))) < 2:
            raise ValueError(NO_FOLDS)
        by_class = self._by_class and n_groups <= _MOST_GROUPS_TO_STRATIFY
        splitter = (StratifiedGroupKFold if by_class else GroupKFold)(min(self.n_splits, n_groups))
        return _split_training_rows(splitter, self._rows, {"groups": groups}, holdout)


class SeveralSplits(Folding):
    """``cv`` is a splitter with several splits, or ``lists_rows`` for each."""

    def __init__(
        self, splitter: Any, n_splits: int, rows: Rows, params: dict[str, Any], *, lists_rows: bool
    ) -> None:
        self._splitter, self._rows, self._params = splitter, rows, params
        self.n_splits, self._lists_rows = n_splits, lists_rows
        # scikit-learn's splitters can be asked again; one of the user's may answer only once.
        self._is_stock = not lists_rows and type(splitter).__module__ == KFold.__module__
        if not self._is_stock:
            self.listed = _checked(_splits(splitter, rows, params), n_splits)
        sides = self.listed or _splits(deepcopy(splitter), rows, params)
        self.time_direction = _time_direction(sides)
        if isinstance(splitter, PredefinedSplit):
            self.testable = splitter.test_fold != -1  # which marks synthetic rows, for example

    def judge(self, findings: Findings, *, knows_related_rows: bool) -> None:
        """Object to folds that show, or may hide, a dependence between the rows."""
        if self.time_direction:
            findings.objections.append(
                "The splits of `cv` are in time order, so the rows are not independent draws from "
                "one distribution. No certificate covers the future of a series, and shuffling "
                "its rows would only hide that. To keep this search as a backtest, pass "
                "holdout=None."
            )
        elif not (self._is_stock or knows_related_rows):
            findings.objections.append(
                "The folds of `cv` are your own, so they may keep related rows together, which "
                "rows held out at random would not. Pass `groups` or `X_holdout` to fit. If the "
                "rows are independent, use a number of folds or one of scikit-learn's splitters."
            )

    def folds(self, holdout: Split, findings: Findings) -> list[Split]:
        """Split the training rows, or else take the held-out rows out of the folds of all rows."""
        if not self._lists_rows:
            # It may be tied to the full data, or need more groups or class members than are left.
            with suppress(IndexError, ValueError):
                return _split_training_rows(self._splitter, self._rows, self._params, holdout)
        if _is_stratified(self._splitter):
            findings.approximate.append(_STRATIFIED)
        sides = self.listed or _splits(self._splitter, self._rows, self._params)
        return usable_folds([side[np.isin(side, holdout.train)] for side in fold] for fold in sides)


def read_cv(cv: Any, data: Data, params: dict[str, Any], *, classifier: bool) -> Folding:
    """Tell which case a given ``cv`` is, for a search that may hold out rows."""
    rows = data.rows
    splitter = check_cv(cv, rows.y, classifier=classifier)
    if isinstance(cv, Integral) and rows.groups is not None:
        return GroupFolds(int(cv), rows, by_class=_is_stratified(splitter))
    if (n_splits := _count_splits(splitter, rows, params)) > 1:
        lists_rows = isinstance(cv, PredefinedSplit | Iterable)
        return SeveralSplits(splitter, n_splits, rows, params, lists_rows=lists_rows)
    if data.given_holdout is not None:
        raise ValueError(
            "A `cv` with one split and `X_holdout` both name the held-out rows. Give one."
        )
    return OneSplit(splitter, rows, params)


def split_all_rows(rows: Rows, cv: Any, params: dict[str, Any], *, classifier: bool) -> Splits:
    """Hold out nothing, and give the folds that ``GridSearchCV`` would use."""
    splitter = check_cv(cv, rows.y, classifier=classifier)
    n_splits = _count_splits(splitter, rows, params)
    folds = numbered(_checked(_splits(splitter, rows, params), n_splits))
    return Splits(Split(np.arange(len(rows)), np.arange(0)), folds)


def _count_splits(splitter: Any, rows: Rows, params: dict[str, Any]) -> int:
    if not (n_splits := splitter.get_n_splits(rows.X, rows.y, **params)):
        raise ValueError(
            "No fits were performed, as `cv` gives no split. If it is a generator, it is used up."
        )
    return int(n_splits)


def _is_stratified(splitter: Any) -> bool:
    return "Stratified" in type(splitter).__name__


def _splits(splitter: Any, rows: Rows, params: dict[str, Any]) -> Iterator[Sides]:
    """Yield positions, whether the splitter gives positions, negative ones or masks."""
    positions = np.arange(len(rows))
    for sides in splitter.split(rows.X, rows.y, **params):
        if not all(len(side) for side in sides):
            raise ValueError("A split of `cv` has an empty side. Each needs rows on both.")
        train, test = (positions[np.asarray(side)] for side in sides)
        yield train, test


def _checked(splits: Iterable[Sides], expected: int) -> list[Sides]:
    found = list(splits)
    if len(found) != expected:
        raise ValueError(
            "cv.split and cv.get_n_splits return inconsistent results. "
            f"Expected {expected} splits, got {len(found)}"
        )
    return found


def _time_direction(splits: Iterable[Sides]) -> int:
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
    return numbered((holdout.train[train], holdout.train[test]) for train, test in folds)
