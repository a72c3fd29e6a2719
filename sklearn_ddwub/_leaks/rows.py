"""Judge whether the held-out rows are independent of all that the candidates are fitted on."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import ceil, log
from typing import Any

import numpy as np
import pandas as pd

from .._findings import Findings
from .._search import Data, Rows, Split, SplitPlanner, Splits
from ..exceptions import warn
from .columns import Column, columns_of, levels_of, names_of
from .copies import (
    Repeats,
    Sign,
    are_few,
    count_repeats,
    first_copies,
    is_oversampled,
    may_be_popular,
    were_seen,
)
from .dates import neighbours_correlate, orders_in_time
from .fit_params import check_fit_params
from .interpolation import class_codes, has_interpolated_rows
from .pipelines import Callers
from .subjects import find_subjects, without_strata
from .tables import Indices, Mask, Stacked, Table, UnreadableError, spread, with_targets

_ROWS_IN_FINGERPRINT = 10_000
_USEFUL_BOUND = 0.1
_USELESS_BOUND = 0.25
_UNREADABLE = (
    "The rows could not be read out of their container, so it was not checked that they are "
    "neither copied, nor interpolated, nor from the same subjects, nor in the order of time."
)
_VOUCHED_FOR = (
    "The user vouched that the rows are independent draws (assume_iid=True), so they were not "
    "checked for copies, interpolation, subjects or time."
)


def split_and_check(
    findings: Findings, planner: SplitPlanner, data: Data, *, assume_iid: bool, subgroups: Any
) -> tuple[Data, Splits]:
    """Split the rows so that copies stay together, and find what stands against a guarantee.

    The data that is returned has only those rows of ``X_holdout`` that count.
    """
    callers, rows = Callers(), _RowCheck(findings, data, assume_iid=assume_iid)
    if assume_iid:
        findings.assumptions.append(_VOUCHED_FOR)
    # A bagging ensemble that passes its draws as weights leaves the rows as they are.
    resampled = callers.resample and "sample_weight" not in data.rows.fit_params
    splits = rows.split(planner, resampled=resampled)
    callers.check(findings, data.rows, splits.holdout.train, holdout_given=planner.holdout_given)
    _check_splits(findings, splits, data.rows.groups)
    if not findings.objections:
        rows.check(splits, subgroups, are_classes=planner.classifier)
        check_fit_params(findings, data, splits.holdout)
    given, kept = data.given_holdout, splits.given_rows
    if given is not None and kept is not None and len(kept) < len(given):
        data = replace(data, given_holdout=given.take(kept))
    return data, splits


class _RowCheck:
    """Looks for copies before the rows are split, and for everything else afterwards.

    Positions count the rows of ``X``, and then go on with those of ``X_holdout``.
    """

    def __init__(self, findings: Findings, data: Data, *, assume_iid: bool) -> None:
        self._findings, self._data, self._assume_iid = findings, data, assume_iid
        self._parts: list[tuple[Rows, Table, Table]] = []
        self._repeats: Repeats | None = None
        self._distinct: Indices | None = None
        self._is_estimated = self._may_be_popular = False
        if data.rows.y is None:
            return
        with self._reading():
            given = [data.rows] if data.given_holdout is None else [data.rows, data.given_holdout]
            self._parts = [
                (rows, Table(_in_order_of(data.rows.X, rows.X)), Table(rows.y)) for rows in given
            ]
            _, features, targets = zip(*self._parts, strict=True)
            self._X, self._y = (Stacked(*t) if len(t) > 1 else t[0] for t in (features, targets))
            self._repeats = Repeats.find(self._X, self._y, [rows.X for rows in given])

    def split(self, planner: SplitPlanner, *, resampled: bool) -> Splits:
        """Plan the splits, with copies kept together if they could cross one."""
        given = Split(np.arange(0), None) if planner.holdout_given else None
        self._distinct = self._number_copies(given, resampled)
        splits = replace(planner, distinct=self._distinct).plan()
        if self._distinct is None or given or planner.cv is None or not splits.users_split:
            return splits
        # `cv` has turned out to be one split, whose training rows alone may have been copied.
        if self._number_copies(given := splits.users_split, resampled) is not None:
            return splits
        self._distinct = None
        as_given = replace(planner, cv=[(given.train, given.test)]).plan()
        return replace(as_given, stratified=splits.stratified)

    def _number_copies(self, given: Split | None, resampled: bool) -> Indices | None:
        if self._repeats is None or (self._assume_iid and not resampled):
            return None
        suspects = None if given is None else self._marked(self._held_out(given))
        with self._reading():
            sign = self._repeats.sign_of_copying(self._X, self._y, suspects, resampled=resampled)
            if sign is Sign.NONE:
                return None
            distinct, self._is_estimated = self._repeats.number_rows(self._X, self._y)
            if sign is Sign.TOO_PARTICULAR and are_few(distinct, suspects):
                return None
            self._may_be_popular = sign is Sign.TOO_PARTICULAR and may_be_popular(distinct)
            groups = self._data.rows.groups
            if groups is None or _cross_groups(distinct, groups):
                return distinct
        return None

    def check(self, splits: Splits, subgroups: Any, *, are_classes: bool) -> None:
        """Judge the rows as they were split."""
        with self._reading():
            if not self._parts:
                return
            self._check_repeats(splits, are_classes)
            if not self._assume_iid:
                self._check_subjects(subgroups, are_classes)
                self._check_dates(are_classes)
                if are_classes:
                    self._check_interpolation(splits)
            self._findings.fingerprint = self._fingerprint(splits)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError:
            self._parts, self._repeats = [], None
            self._findings.remarks.append(_UNREADABLE)

    def _held_out(self, split: Split) -> Indices:
        return np.arange(len(self._data.rows), len(self._X)) if split.test is None else split.test

    def _marked(self, positions: Indices) -> Mask:
        marks = np.zeros(len(self._X), bool)
        marks[positions] = True
        return marks

    def _check_repeats(self, splits: Splits, are_classes: bool) -> None:
        if (repeats := self._repeats) is None:
            return
        split = splits.users_split or splits.holdout
        held_out, seen = (
            repeats.hashes[self._marked(side)[repeats.rows]]
            for side in (self._held_out(split), split.train)
        )
        n_repeats = count_repeats(held_out, seen)
        share = f"{100 * n_repeats / max(1, len(held_out)):.3g}%"
        share = share if len(repeats.rows) == len(self._X) else f"At least {share}"
        if splits.users_split and (splits.inseparable or were_seen(held_out, seen)):
            self._findings.objections.append(
                f"{share} of the held-out rows are also training rows, far more than those repeat "
                "each other. Hold out rows that are not trained on."
            )
        elif self._distinct is not None and self._may_be_popular:
            self._findings.objections.append(
                f"Some rows occur many times, one of them {np.bincount(self._distinct).max():,} "
                "times. Copies must count once and popular records as often as they occur, and "
                "the rows do not show which these are. If they are copies, drop them. If the rows "
                "are independent draws, pass assume_iid=True."
            )
        elif self._distinct is not None:
            copies = np.bincount(self._distinct)
            if (
                splits.users_split is None
                or copies[self._distinct[self._held_out(split)]].max() > 1
            ):
                self._findings.scope.append("per distinct row")
                if self._is_estimated:
                    self._findings.approximate.append(
                        "it had to be estimated which repeated rows are copies"
                    )
                elif are_classes and is_oversampled(class_codes(self._y), copies[self._distinct]):
                    self._findings.approximate.append(
                        "oversampling has counted the classes of the held-out rows too"
                    )
                self._findings.remarks.append(
                    f"{len(self._X) - len(copies):,} of the {len(self._X):,} rows repeat an "
                    "earlier row. A row and its copies were kept on one side of the split, and "
                    "count once in the held-out result."
                )
        elif n_repeats and not self._assume_iid:
            self._findings.remarks.append(
                f"{share} of the held-out rows repeat a training row. That looks natural, but if "
                "rows were oversampled or duplicated before the split, the bound is false."
            )

    def _check_subjects(self, subgroups: Any, are_classes: bool) -> None:
        if self._data.rows.groups is not None:
            return
        given = [rows for rows, _, _ in self._parts]
        columns = [*_levels(given), *columns_of(self._X, given[0].X)]
        if subgroups is not None:
            columns = self._without_subgroups(columns, subgroups)
        # Copies share their subject and their target, but have been dealt with.
        among = None if self._distinct is None else first_copies(self._distinct)
        subjects = find_subjects(columns, self._y, are_classes=are_classes, among=among)
        if subjects is not None:
            self._findings.objections.append(
                f"The values of {subjects} look like subjects, such as patients or firms, and "
                "rows that share one have similar targets, so they are not independent draws. For "
                "a claim about new subjects, pass all rows as X, and those values as `groups`. If "
                "the rows are independent draws, pass assume_iid=True."
            )

    def _without_subgroups(self, columns: list[Column], subgroups: Any) -> list[Column]:
        """Subgroups describe the rows of ``X_holdout`` if there is one, or else those of ``X``."""
        strata, described = Table(subgroups), len(self._parts[-1][0])
        if len(strata) != described:  # refused later, with its own message
            return columns
        return without_strata(columns, strata, first_row=len(self._X) - described)

    def _check_dates(self, are_classes: bool) -> None:
        dated = [
            (y, order)
            for rows, X, y in self._parts
            for order in orders_in_time([*columns_of(X, self._data.rows.X), *_levels([rows])])
        ]
        if not dated:
            return
        if self._data.rows.groups is None and any(
            neighbours_correlate(y, order, are_classes=are_classes) for y, order in dated
        ):
            self._findings.objections.append(
                "With the rows sorted by date, the targets of neighbouring rows correlate, so "
                "they are not independent draws. Pass all rows as X, with `groups` that name "
                "periods, such as weeks, that are long enough to be independent. If the rows are "
                "independent draws that were sorted afterwards, pass assume_iid=True."
            )
        self._findings.scope.append("for the period which the rows cover")

    def _check_interpolation(self, splits: Splits) -> None:
        # Resampling the training rows alone is sound, but only the user's split can have done so.
        given = splits.users_split
        suspects = None if given is None else self._marked(self._held_out(given))
        if has_interpolated_rows(self._X, class_codes(self._y), suspects):
            self._findings.objections.append(
                "Rows lie on the line between two others of their class, as SMOTE and its "
                "relatives make them, so held-out rows are mixtures of training rows. Fit on the "
                "original rows, and put the sampler inside the selector, as "
                "DDWUBSelector(imblearn.pipeline.make_pipeline(SMOTE(), model), grid). If no row "
                "was made from others, pass assume_iid=True."
            )

    def _fingerprint(self, splits: Splits) -> str:
        rows, X, y = self._parts[-1]
        if X.single_precision or y.single_precision:
            X, y = Table(_in_order_of(self._data.rows.X, rows.X)), Table(rows.y)
        test = np.arange(len(X)) if splits.holdout.test is None else splits.holdout.test
        chosen = test[spread(len(test), _ROWS_IN_FINGERPRINT)]
        hashes = with_targets(X.row_hashes(chosen), y.row_hashes(chosen))
        return hashlib.sha256(b"%d:" % len(test) + hashes.astype("<u8").tobytes()).hexdigest()


def _levels(parts: list[Rows]) -> list[Column]:
    """List the levels of the features' index, or if it says nothing, those of the targets'."""
    return levels_of(*(rows.X for rows in parts)) or levels_of(*(rows.y for rows in parts))


def _in_order_of(X: Any, other: Any) -> Any:
    """Line up two frames' columns, which a model that takes them by name does not need."""
    if other is X or not all(hasattr(frame, "columns") for frame in (X, other)):
        return other
    names, own = names_of(X), names_of(other)
    if names == own or set(names) != set(own) or not len(names) == len(own) == len(set(own)):
        return other
    return other[names] if isinstance(other, pd.DataFrame) else other.select(names)


def _cross_groups(distinct: Indices, groups: Indices) -> bool:
    group_of = np.empty(distinct.max() + 1, groups.dtype)
    group_of[distinct] = groups
    return bool((group_of[distinct] != groups).any())


def _check_splits(findings: Findings, splits: Splits, groups: Indices | None) -> None:
    """Judge the positions of the held-out rows."""
    if splits.time_ordered:
        findings.objections.append(
            "The splits of `cv` are in time order, so the rows are not independent draws from one "
            "distribution, which every bound here needs. If their order does not matter, use a "
            "shuffled `cv`."
        )
    elif splits.cuts_across_folds:
        findings.objections.append(
            "The folds of `cv` are your own, so they may keep related rows together, which rows "
            "held out at random would not. Pass `groups` or `X_holdout` to fit. If the rows are "
            "independent, use a number of folds or one of scikit-learn's splitters."
        )
    if splits.stratified:
        findings.approximate.append("the stratified `cv` looked at the labels of the held-out rows")
    if (given := splits.users_split) is None:
        return
    findings.assumptions.append(
        "The held-out rows were chosen by the user, and are taken to be a random sample."
    )
    train, test = given.train, given.test
    if test is None:
        return
    if np.isin(test, train).any() or np.bincount(test).max() > 1:
        findings.objections.append(
            "The split in `cv` holds out rows that it also trains on, or holds one out twice. "
            "Give training and test indices that do not overlap."
        )
    elif groups is not None and np.isin(groups[test], groups[train]).any():
        findings.objections.append(
            "The split in `cv` divides a group between the training and the held-out rows. Leave "
            "`cv` out, or use GroupShuffleSplit(n_splits=1)."
        )


def warn_of_few_groups(
    findings: Findings, splits: Splits, groups: Indices | None, delta: float
) -> None:
    """Warn if so few groups are held out that not even a faultless model gets a useful bound."""
    if groups is None:
        return
    held_out, total = np.count_nonzero(np.bincount(groups[splits.holdout.test])), groups.max() + 1
    if (best := 1 - delta ** (1 / held_out)) <= _USELESS_BOUND:
        return
    needed = ceil(log(delta) / log(1 - _USEFUL_BOUND))
    lost = f" Without them, `cv` runs {len(splits.folds)} folds." if splits.lost_folds else ""
    message = (
        f"There are too few groups for a useful bound: with {held_out} of {total} held out, even a "
        f"model that makes no mistake is certified only to {best:.0%} of the worst loss.{lost} A "
        f"bound of {_USEFUL_BOUND:.0%} needs at least {needed} held-out groups. holdout=None uses "
        "all groups for the search, and gives no bound."
    )
    findings.remarks.append(message)
    warn(message)
