"""Find out whether rows are in the order of their dates, and resemble their neighbours."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom, norm, rankdata

from .tables import Indices, Table

_RUNS, _RUN_LENGTH = 20, 1_000
_LEAST_CORRELATION = 0.1
_FALSE_ALARM = 1e-4
_MOST_CLASSES = 20
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")


def is_sorted_by_date(table: Table, *indexed: Any) -> bool:
    """Look for sorted dates in a table's columns, and in the index of any pandas object."""
    rows = _runs(len(table))
    return any(_is_sorted(dates) for dates in _dates(table, indexed, rows))


def neighbours_correlate(y: Table, *, are_classes: bool) -> bool:
    """Tell whether a target's correlation with the next row's is above 0.1, and significant."""
    rows = _runs(len(y))
    n_columns = min(y.shape[1], _MOST_CLASSES)
    level = _FALSE_ALARM / n_columns
    for column in range(n_columns):
        values = y.column(column, rows)
        codes = pd.factorize(y.cell_hashes(rows, np.array([column]))[:, 0])[0]
        sizes = np.bincount(codes)
        # Ranks are far from normal where most values are equal.
        if not are_classes and values.dtype.kind in "iuf" and sizes.max() < 0.8 * len(rows):
            correlation = _correlation(rankdata(np.nan_to_num(values)))
            if correlation > max(_LEAST_CORRELATION, norm.isf(level) / np.sqrt(len(rows))):
                return True
            continue
        largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
        if any(_comes_in_runs(codes == code, level / len(largest)) for code in largest):
            return True
    return False


def _runs(n_rows: int) -> Indices:
    """Give all positions, or of many rows some stretches of neighbours."""
    if n_rows <= _RUNS * _RUN_LENGTH:
        return np.arange(n_rows)
    starts = np.linspace(0, n_rows - _RUN_LENGTH, _RUNS).astype(np.intp)
    return (starts[:, None] + np.arange(_RUN_LENGTH)).ravel()


def _dates(table: Table, indexed: tuple[Any, ...], rows: Indices) -> Iterator[NDArray[Any]]:
    sources = [table]
    for data in indexed:
        if isinstance(data, pd.DataFrame | pd.Series) and data.index.dtype.kind not in "iuf":
            sources += [
                Table(data.index.get_level_values(level)) for level in range(data.index.nlevels)
            ]
    for source in sources:
        for column in source.columns_of_objects():
            if _holds_dates(source.column(column, rows[:8])):
                values = source.column(column, rows)
                values = values[~pd.isna(values)]
                # Dates written from the year down sort as text does.
                yield values if values.dtype.kind == "M" else values.astype("U32")


def _holds_dates(values: NDArray[Any]) -> bool:
    return values.dtype.kind == "M" or any(
        isinstance(value, str) and _ISO_DATE.match(value) for value in values
    )


def _is_sorted(dates: NDArray[Any]) -> bool:
    """Allow a few steps back, as where one shop's days end and the next one's begin."""
    steps = int((dates[1:] > dates[:-1]).sum()), int((dates[1:] < dates[:-1]).sum())
    return len(dates) >= 10 and max(steps) >= max(2, 9 * min(steps))


def _correlation(values: NDArray[Any]) -> float:
    centred = values - values.mean()
    return float(centred[1:] @ centred[:-1] / (centred @ centred or 1))


def _comes_in_runs(is_member: NDArray[np.bool_], level: float) -> bool:
    """Apply Wald and Wolfowitz's exact test: in a random order, runs are hypergeometric."""
    if _correlation(is_member) <= _LEAST_CORRELATION:
        return False
    n_rows, size = len(is_member), int(is_member.sum())
    runs = size - int((is_member[1:] & is_member[:-1]).sum())
    return bool(hypergeom.cdf(runs, n_rows, n_rows - size + 1, size) < level)
