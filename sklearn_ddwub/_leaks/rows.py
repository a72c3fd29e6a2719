"""Judge whether the held-out rows are independent of all that the candidates are fitted on."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from .._search import Data, Rows, Split, SplitPlanner, Splits
from .copies import Repeats, count_repeats, were_seen
from .dates import is_sorted_by_date, neighbours_correlate
from .findings import Findings
from .fit_params import check_fit_params
from .hashes import UnreadableError, with_targets
from .interpolation import class_codes, has_interpolated_rows
from .pipelines import Callers
from .splits import check_splits
from .tables import Indices, Mask, Stacked, Table, spread

_ROWS_IN_FINGERPRINT = 10_000
_UNREADABLE = (
    "The rows could not be read out of their container, so it was not checked that they are "
    "neither copied, nor interpolated, nor in the order of time."
)


def split_and_check(findings: Findings, planner: SplitPlanner, data: Data) -> tuple[Data, Splits]:
    """Split the rows so that copies stay together, and find what stands against a guarantee.

    The data that is returned has only those rows of ``X_holdout`` that count.
    """
    callers, rows = Callers(), _RowCheck(findings, data)
    # A bagging ensemble that passes its draws as weights leaves the rows as they are.
    resampled = callers.resample and "sample_weight" not in data.rows.fit_params
    splits = replace(planner, distinct=rows.number_copies(resampled=resampled)).plan()
    callers.check(findings, data.rows, splits.holdout.train, holdout_given=planner.holdout_given)
    check_splits(findings, splits, data.rows.groups)
    if not findings.objections:
        rows.check(splits, are_classes=planner.classifier)
        check_fit_params(findings, data, splits.holdout)
    given, kept = data.given_holdout, splits.given_rows
    if given is not None and kept is not None and len(kept) < len(given):
        data = replace(data, given_holdout=given.take(kept))
    return data, splits


class _RowCheck:
    """Looks for copies before the rows are split, and for everything else afterwards.

    Positions count the rows of ``X``, and then go on with those of ``X_holdout``.
    """

    def __init__(self, findings: Findings, data: Data) -> None:
        self._findings, self._data = findings, data
        self._parts: list[tuple[Rows, Table, Table]] = []
        self._repeats: Repeats | None = None
        self._distinct: Indices | None = None
        if data.rows.y is None:
            return
        with self._reading():
            given = [data.rows] if data.given_holdout is None else [data.rows, data.given_holdout]
            self._parts = [(rows, Table(rows.X), Table(rows.y)) for rows in given]
            _, features, targets = zip(*self._parts, strict=True)
            self._X, self._y = (Stacked(*t) if len(t) > 1 else t[0] for t in (features, targets))
            self._repeats = Repeats.find(self._X, self._y)

    def number_copies(self, *, resampled: bool) -> Indices | None:
        """Give each row the number of its distinct row, if copies could cross the split."""
        if self._repeats is None:
            return None
        n_rows, groups = len(self._data.rows), self._data.rows.groups
        suspects = None if self._data.given_holdout is None else np.arange(len(self._X)) >= n_rows
        with self._reading():
            if self._repeats.are_copies(self._X, self._y, suspects, resampled=resampled):
                distinct = self._repeats.number_rows(self._X, self._y)
                if groups is None or _cross_groups(distinct, groups):
                    self._distinct = distinct
        return self._distinct

    def check(self, splits: Splits, *, are_classes: bool) -> None:
        """Judge the rows as they were split."""
        with self._reading():
            if self._parts:
                self._check_repeats(splits)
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

    def _check_repeats(self, splits: Splits) -> None:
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
        elif self._distinct is not None:
            copies = np.bincount(self._distinct)
            if (
                splits.users_split is None
                or copies[self._distinct[self._held_out(split)]].max() > 1
            ):
                self._findings.scope.append("per distinct row")
                self._findings.remarks.append(
                    f"The {len(self._X):,} rows are copies of {len(copies):,} distinct ones. "
                    "Copies were kept on one side of the split, and each held-out row counts once."
                )
        elif n_repeats:
            self._findings.remarks.append(
                f"{share} of the held-out rows repeat a training row. That looks natural, but if "
                "rows were oversampled or duplicated before the split, the bound is false."
            )

    def _check_dates(self, are_classes: bool) -> None:
        dated = [y for rows, X, y in self._parts if is_sorted_by_date(X, rows.X, rows.y)]
        if not dated:
            return
        if self._data.rows.groups is None and any(
            neighbours_correlate(y, are_classes=are_classes) for y in dated
        ):
            self._findings.objections.append(
                "The rows are sorted by date and the targets of neighbouring rows correlate, so "
                "they are not independent draws. Pass all rows as X, with `groups` that name "
                "periods, such as weeks, that are long enough to be independent."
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
                "DDWUBSelector(imblearn.pipeline.make_pipeline(SMOTE(), model), grid)."
            )

    def _fingerprint(self, splits: Splits) -> str:
        rows, X, y = self._parts[-1]
        if X.single_precision or y.single_precision:
            X, y = Table(rows.X), Table(rows.y)
        test = np.arange(len(X)) if splits.holdout.test is None else splits.holdout.test
        chosen = test[spread(len(test), _ROWS_IN_FINGERPRINT)]
        hashes = with_targets(X.row_hashes(chosen), y.row_hashes(chosen))
        return hashlib.sha256(b"%d:" % len(test) + hashes.astype("<u8").tobytes()).hexdigest()


def _cross_groups(distinct: Indices, groups: Indices) -> bool:
    group_of = np.empty(distinct.max() + 1, groups.dtype)
    group_of[distinct] = groups
    return bool((group_of[distinct] != groups).any())
