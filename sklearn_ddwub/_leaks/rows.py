"""Judge whether the held-out rows are independent of all that the candidates are fitted on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._findings import Findings
from .._search import Data, Rows, Split
from .._tables import Indices, Mask, Stacked, Table, UnreadableError, fingerprint, in_order_of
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
from .dependence import (
    Column,
    Labelled,
    Wording,
    check_dependence,
    columns_of,
    levels_of,
    without_strata,
)
from .interpolation import class_codes, has_interpolated_rows

_WORDING = Wording(
    "targets",
    "pass all rows as X, and those values as `groups`",
    "pass all rows as X, with `groups`",
)
_UNREADABLE = (
    "The rows could not be read out of their container, so it was not checked that they are "
    "neither copied, nor interpolated, nor from the same subjects, nor in the order of time."
)
_VOUCHED_FOR = (
    "The user vouched that the rows are independent draws (assume_iid=True), so they were not "
    "checked for copies, interpolation, subjects or time."
)


class RowCheck:
    """Looks for copies before the rows are split, and for everything else afterwards.

    Positions count the rows of ``X``, and then go on with those of ``X_holdout``.
    ``resampled`` says that a bagging ensemble has drawn the rows with replacement.
    """

    def __init__(
        self, findings: Findings, data: Data, *, assume_iid: bool, resampled: bool
    ) -> None:
        self._findings, self._data = findings, data
        self._assume_iid, self._resampled = assume_iid, resampled
        self._parts: list[tuple[Rows, Table, Table]] = []
        self._repeats: Repeats | None = None
        self._distinct: Indices | None = None
        self._is_estimated = self._may_be_popular = False
        if assume_iid:
            findings.assumptions.append(_VOUCHED_FOR)
        if data.rows.y is None:
            return
        with self._reading():
            given = [data.rows] if data.given_holdout is None else [data.rows, data.given_holdout]
            self._parts = [
                (rows, Table(in_order_of(data.rows.X, rows.X)), Table(rows.y)) for rows in given
            ]
            _, features, targets = zip(*self._parts, strict=True)
            self._X, self._y = (Stacked(*t) if len(t) > 1 else t[0] for t in (features, targets))
            self._repeats = Repeats.find(self._X, self._y, [rows.X for rows in given])

    def find_copies(self, tested: Split | None = None) -> Indices | None:
        """Give each distinct row a number, if there are copies that could cross a split.

        If the user has chosen the rows to be ``tested``, only copies among those count.
        """
        self._distinct = self._number_copies(tested)
        return self._distinct

    def _number_copies(self, tested: Split | None) -> Indices | None:
        resampled = self._resampled
        if self._repeats is None or (self._assume_iid and not resampled):
            return None
        suspects = self._suspects(tested)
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

    def check(
        self,
        holdout: Split,
        users_split: Split | None,
        subgroups: Any,
        *,
        are_classes: bool,
        inseparable: bool,
    ) -> None:
        """Judge the rows as they were split. ``inseparable`` copies could not be kept together."""
        with self._reading():
            if not self._parts:
                return
            self._check_repeats(holdout, users_split, are_classes, inseparable)
            if not self._assume_iid:
                self._check_dependence(subgroups, are_classes)
                if are_classes:
                    self._check_interpolation(users_split)
            self._findings.fingerprint = self._fingerprint(holdout)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError:
            self._parts, self._repeats = [], None
            self._findings.remarks.append(_UNREADABLE)

    def _held_out(self, split: Split) -> Indices:
        return np.arange(len(self._data.rows), len(self._X)) if split.test is None else split.test

    def _suspects(self, split: Split | None) -> Mask | None:
        return None if split is None else self._marked(self._held_out(split))

    def _marked(self, positions: Indices) -> Mask:
        marks = np.zeros(len(self._X), bool)
        marks[positions] = True
        return marks

    def _check_repeats(
        self, holdout: Split, users_split: Split | None, are_classes: bool, inseparable: bool
    ) -> None:
        if (repeats := self._repeats) is None:
            return
        split = users_split or holdout
        held_out, seen = (
            repeats.hashes[self._marked(side)[repeats.rows]]
            for side in (self._held_out(split), split.train)
        )
        n_repeats = count_repeats(held_out, seen)
        share = f"{100 * n_repeats / max(1, len(held_out)):.3g}%"
        share = share if len(repeats.rows) == len(self._X) else f"At least {share}"
        if users_split and (inseparable or were_seen(held_out, seen)):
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
            if users_split is None or copies[self._distinct[self._held_out(split)]].max() > 1:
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
            remark = f"{share} of the held-out rows repeat a training row, which looks natural."
            if n_repeats**2 > len(held_out):  # fewer move a rate by less than its usual margin
                remark += " But if they were oversampled or duplicated, the bound is too good."
            self._findings.remarks.append(remark)

    def _check_dependence(self, subgroups: Any, are_classes: bool) -> None:
        given, names = [rows for rows, _, _ in self._parts], self._data.rows.X
        grouped = self._data.rows.groups is not None
        keys = [*_levels(given), *columns_of(self._X, names)]
        if subgroups is not None and not grouped:
            keys = self._without_subgroups(keys, subgroups)
        check_dependence(
            self._findings,
            Labelled(keys, self._y),
            [Labelled([*columns_of(X, names), *_levels([rows])], y) for rows, X, y in self._parts],
            _WORDING,
            are_classes=are_classes,
            grouped=grouped,
            # Copies share their subject and their target, but have been dealt with.
            among=None if self._distinct is None else first_copies(self._distinct),
        )

    def _without_subgroups(self, columns: list[Column], subgroups: Any) -> list[Column]:
        """Subgroups describe the rows of ``X_holdout`` if there is one, or else those of ``X``."""
        strata, described = Table(subgroups), len(self._parts[-1][0])
        if len(strata) != described:  # refused later, with its own message
            return columns
        return without_strata(columns, strata, first_row=len(self._X) - described)

    def _check_interpolation(self, users_split: Split | None) -> None:
        # Resampling the training rows alone is sound, but only the user's split can have done so.
        if has_interpolated_rows(self._X, class_codes(self._y), self._suspects(users_split)):
            self._findings.objections.append(
                "Rows lie on the line between two others of their class, as SMOTE and its "
                "relatives make them, so held-out rows are mixtures of training rows. Fit on the "
                "original rows, and put the sampler inside the selector, as "
                "DDWUBSelector(imblearn.pipeline.make_pipeline(SMOTE(), model), grid). If no row "
                "was made from others, pass assume_iid=True."
            )

    def _fingerprint(self, holdout: Split) -> str:
        rows, X, y = self._parts[-1]
        if X.single_precision or y.single_precision:
            X, y = Table(in_order_of(self._data.rows.X, rows.X)), Table(rows.y)
        test = np.arange(len(X)) if holdout.test is None else holdout.test
        return fingerprint(X, y, test)


def _levels(parts: list[Rows]) -> list[Column]:
    """List the levels of the features' index, or if it says nothing, those of the targets'."""
    return levels_of(*(rows.X for rows in parts)) or levels_of(*(rows.y for rows in parts))


def _cross_groups(distinct: Indices, groups: Indices) -> bool:
    group_of = np.empty(distinct.max() + 1, groups.dtype)
    group_of[distinct] = groups
    return bool((group_of[distinct] != groups).any())


def check_users_split(findings: Findings, given: Split, groups: Indices | None) -> None:
    """Judge the positions of the rows that the user has chosen to hold out."""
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
