"""Find out whether rows have an order in time, and resemble their neighbours in it."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom, norm, rankdata

from .tables import Indices, Table, spread

_RUNS, _RUN_LENGTH = 20, 1_000
_LEAST_CORRELATION = 0.1
_FALSE_ALARM = 1e-4
_MOST_CLASSES = 20
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")


def orders_in_time(table: Table, *indexed: Any) -> list[Indices]:
    """List the orders that put rows next to their neighbours in time; none if there are no dates.

    A column must be sorted to count, as it may be a mere feature, such as a date of birth. An index
    of dates says that the rows are a series, also after they were shuffled.
    """
    rows = _runs(len(table))
    for dated, dates in _dates(table, indexed, rows):
        if _is_sorted(dates):
            return [rows, *_by_place_in_date(dated, dates)]
    for data in indexed:
        index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            return _by_date(Table(index).column(0), rows)
    return []


def neighbours_correlate(y: Table, rows: Indices, *, are_classes: bool) -> bool:
    """Tell whether a target's correlation with the next row's is above 0.1, and significant."""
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


def _by_place_in_date(rows: Indices, dates: NDArray[Any]) -> list[Indices]:
    """Where each day lists the same shops, give the first shop's days, then the second one's."""
    starts = np.r_[True, dates[1:] != dates[:-1]]
    place = np.arange(len(rows)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
    return [rows[np.argsort(place, kind="stable")]] if place.any() else []


def _by_date(dates: NDArray[Any], sample: Indices) -> list[Indices]:
    """Sort shuffled rows, or of many the earliest. Rows of one date come in a random order."""
    known = np.sort(dates[sample][~np.isnat(dates[sample])])
    if len(known) < 10 or known[0] == known[-1]:
        return []
    rows = np.flatnonzero(dates <= known[(len(known) - 1) * len(sample) // len(dates)])
    rows = np.random.default_rng(0).permutation(rows[spread(len(rows), 2 * len(sample))])
    return [rows[np.argsort(dates[rows], kind="stable")]]


def _dates(
    table: Table, indexed: tuple[Any, ...], rows: Indices
) -> Iterator[tuple[Indices, NDArray[Any]]]:
    """Yield, for each column or level of dates, the rows that have one and their dates."""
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
                if values.dtype.kind == "M":
                    known = ~np.isnat(values)
                    yield rows[known], values[known]
                else:  # dates written from the year down sort as text does
                    known = np.array([isinstance(value, str) for value in values])
                    yield rows[known], values[known].astype("U32")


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
