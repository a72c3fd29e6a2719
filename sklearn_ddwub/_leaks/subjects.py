"""Find a column that names subjects, such as patients or firms, each of which has several rows.

Rows that share a value have similar targets in any useful feature. So a column must also look like
a key: by its name, or because its values are arranged as independent draws would not be.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import fdtrc
from scipy.stats import rankdata

from .columns import Column, Level
from .tables import Floats, Indices, Table, spread, stretches

_FEWEST_SUBJECTS = 10
_FEWEST_ROWS_EACH = 1.5
_LARGEST_SHARE = 0.2
_LEAST_CORRELATION = 0.1
_FALSE_ALARM = 1e-4
_SCREENED_ROWS = 101
_MOST_TARGETS = 10
_SUBJECT = (
    "subject|subj|patient|participant|person|individual|respondent|customer|client|user|account|"
    "household|firm|company|country|county|device|session"
)
_NAME_OF_A_KEY = re.compile(rf"^id\b|\b(id|uu?id|({_SUBJECT}) ?(id|no|nr|number|key|code|name)?)$")


def find_subjects(
    columns: Sequence[Column], y: Table, *, are_classes: bool, among: Indices | None = None
) -> Column | None:
    """Give a column that looks like a key of subjects, and within which the targets correlate.

    Only the rows ``among`` count, if they are given.
    """
    sample = stretches(len(y)) if among is None else among[stretches(len(among))]
    is_whole = len(sample) == len(y if among is None else among)
    few, targets = sample[spread(len(sample), _SCREENED_ROWS)], _Targets(y, sample, are_classes)
    for column in sorted(columns, key=_is_declared_a_key, reverse=True):
        if not _are_labels(column.values(few)):
            continue
        is_declared, codes = _is_declared_a_key(column), _codes(column, sample)
        if is_whole:
            if _is_key(codes, is_declared) and targets.correlate_within(codes):
                return column
        elif (
            _may_be_key(codes, is_declared)
            and targets.correlate_within(codes)
            and _is_key(_codes(column, among), is_declared)
        ):
            return column
    return None


def without_strata(columns: Sequence[Column], strata: Table, first_row: int = 0) -> list[Column]:
    """Leave out the columns that divide the rows from ``first_row`` on just as a stratum does."""
    rows = spread(len(strata), 1_000)
    divisions = [_codes(Column(strata, position), rows) for position in range(strata.shape[1])]

    def is_stratum(column: Column) -> bool:
        codes = _codes(column, first_row + rows)
        return any(np.array_equal(codes, division) for division in divisions)

    return [column for column in columns if not is_stratum(column)]


def _is_declared_a_key(column: Column) -> bool:
    return isinstance(column, Level) or bool(_NAME_OF_A_KEY.search(" ".join(column.words)))


def _are_labels(values: NDArray[Any]) -> bool:
    """Tell whether a few values are text or whole numbers, and more than a flag's."""
    if values.dtype.kind == "O":
        return pd.api.types.infer_dtype(values) in ("string", "bytes", "mixed", "mixed-integer")
    if values.dtype.kind not in "iuf" or (np.floor(values) < values).any():
        return False
    return len(set(values.tolist())) > 3


def _codes(column: Column, rows: Indices | None) -> Indices:
    """Give the values numbers in the order of their appearance, and a missing one -1."""
    values = column.values(rows)
    if values.dtype.kind == "O" and pd.api.types.infer_dtype(values) != "string":
        # Cells such as lists cannot be factorized, but their text can.
        values = pd.Series(values).map(str, na_action="ignore").to_numpy()
    return np.asarray(pd.factorize(values)[0])


def _is_key(codes: Indices, is_declared: bool) -> bool:
    """Judge the values of all rows."""
    codes = codes[codes >= 0]
    counts = np.bincount(codes)
    if not _FEWEST_SUBJECTS <= len(counts) <= len(codes) / _FEWEST_ROWS_EACH:
        return False
    if counts.max() > _LARGEST_SHARE * len(codes):
        return False
    # In independent draws from equally likely values, this variance is about the mean less 1.
    equally_often = counts.var() < (counts.mean() - 1) / 4
    return bool(is_declared or equally_often or _come_in_blocks(codes, len(counts)))


def _may_be_key(codes: Indices, is_declared: bool) -> bool:
    """Judge a sample of the rows, in which equal counts vary as much as random ones do."""
    codes = codes[codes >= 0]
    counts = np.bincount(codes)
    if not _FEWEST_SUBJECTS <= len(counts) < len(codes):
        return False
    return bool(
        is_declared or counts.var() < 2 * counts.mean() or _come_in_blocks(codes, len(counts))
    )


def _come_in_blocks(codes: Indices, n_values: int) -> bool:
    """Tell whether most of the rows that repeat a value follow a row which has it."""
    return bool(np.count_nonzero(codes[1:] == codes[:-1]) > 0.8 * (len(codes) - n_values))


class _Targets:
    """The targets of some rows, as ranks or as marks of the largest classes."""

    def __init__(self, y: Table, rows: Indices, are_classes: bool) -> None:
        self._y, self._rows, self._are_classes = y, rows, are_classes

    @cached_property
    def _scores(self) -> list[Floats]:
        scores = []
        for position in range(min(self._y.shape[1], _MOST_TARGETS)):
            values = self._y.column(position, self._rows)
            if not self._are_classes and values.dtype.kind in "iuf":
                scores.append(rankdata(np.nan_to_num(values)))
                continue
            codes = _codes(Column(self._y, position), self._rows) + 1
            sizes = np.bincount(codes)
            largest = np.argsort(-sizes, kind="stable")[:_MOST_TARGETS]
            if np.count_nonzero(sizes) == 2:  # either class says all
                largest = largest[:1]
            scores += [(codes == code).astype(float) for code in largest if sizes[code]]
        return scores

    def correlate_within(self, codes: Indices) -> bool:
        """Tell whether an intraclass correlation is above 0.1, and significant."""
        known = codes >= 0
        for scores in self._scores:
            correlation, p_value = intraclass_correlation(codes[known], scores[known])
            if (
                correlation > _LEAST_CORRELATION
                and p_value < _FALSE_ALARM / len(self._scores)
                and _several_subjects_show_it(codes[known], scores[known])
            ):
                return True
        return False


def _several_subjects_show_it(codes: Indices, values: Floats) -> bool:
    """Tell whether the correlation rests on more than four subjects.

    The F-test takes it for a pattern if rows of a rare class meet in a subject or two by chance.
    """
    centred = values - values.mean()
    products = np.bincount(codes, centred) ** 2 - np.bincount(codes, centred**2)
    # For k subjects with equal sums of products, the ratio of the two sides is √k / 2.
    return bool(products.sum() > 2 * np.sqrt((products**2).sum()))


def intraclass_correlation(codes: Indices, values: Floats) -> tuple[float, float]:
    """Give the estimate from a one-way analysis of variance, and the p-value of its F-test."""
    counts, centred = np.bincount(codes), values - values.mean()
    n_rows, n_subjects, total = len(codes), len(counts), float((centred**2).sum())
    if total == 0 or n_rows - n_subjects < _FEWEST_SUBJECTS:
        return 0.0, 1.0
    explained = float((np.bincount(codes, centred) ** 2 / counts).sum())
    between = explained / (n_subjects - 1)
    within = max(total - explained, 1e-12 * total) / (n_rows - n_subjects)
    usual_count = (n_rows - (counts**2).sum() / n_rows) / (n_subjects - 1)
    correlation = (between - within) / (between + (usual_count - 1) * within)
    return float(correlation), float(fdtrc(n_subjects - 1, n_rows - n_subjects, between / within))
