"""Find out whether rows have an order in time, and resemble their neighbours in it."""

import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom, norm, rankdata

from .columns import Column, Level
from .tables import Indices, Table, spread, stretches

_FEWEST_TIMES = 10
_LEAST_CORRELATION = 0.1
_FALSE_ALARM = 1e-4
_MOST_CLASSES = 20
_NAME_OF_A_CLOCK = re.compile(
    r"\b(year|yr|quarter|qtr|month|week|day|date|datetime|time|timestamp|period)\b|^(t|ts)$"
)
_YEAR = r"(1[5-9]|2[01])\d\d"
_YEAR_FIRST = re.compile(rf"\d{{4}}[-/]\d\d[-/]\d\d|{_YEAR}[-/. ]?[QMW]?\d\d?$")
# A year beside something else, three parts, or the name of a month and a number.
_MAY_BE_A_DATE = re.compile(
    rf"\b{_YEAR}\D|\D{_YEAR}\b|^\d\d?[-/. ]\w+[-/. ]\d\d|^[A-Za-z]{{3}}[- ]\d\d\b"
)


def orders_in_time(columns: Sequence[Column]) -> list[Indices]:
    """List the orders that put rows next to their neighbours in time; none if there is no clock.

    A column must be sorted to count, as it may be a mere feature, such as a date of birth. An index
    of dates says that the rows are a series, also after they were shuffled.
    """
    if not columns:
        return []
    rows = stretches(len(columns[0]))
    for column in columns:
        if _may_be_clock(column, rows):
            times = column.values(rows)
            known = _are_text(times) if times.dtype.kind == "O" else ~pd.isna(times)
            if _runs_like_a_clock(times[known]):
                return [rows, *_by_place_in_date(rows[known], times[known])]
    for column in columns:
        is_whole_index = isinstance(column, Level) and column.source.nlevels == 1
        if is_whole_index and column.values(rows[:1]).dtype.kind == "M":
            return _by_date(column.values(), rows)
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


def _may_be_clock(column: Column, rows: Indices) -> bool:
    """Judge dates by their type, numbers by the column's name, and text by its look."""
    values = column.values(rows[:: 1 + len(rows) // 8])
    if values.dtype.kind == "O":
        texts = values[_are_text(values)]
        if any(_MAY_BE_A_DATE.search(text) for text in texts if len(text) < 50):
            return True
    return values.dtype.kind == "M" or bool(_NAME_OF_A_CLOCK.search(" ".join(column.words)))


def _are_text(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.array([isinstance(value, str) for value in values], bool)


def _runs_like_a_clock(times: NDArray[Any]) -> bool:
    if len(times) < _FEWEST_TIMES:
        return False
    if times.dtype.kind == "M":
        return _is_sorted(times)
    ticks = times[np.r_[True, times[1:] != times[:-1]]]
    if times.dtype.kind == "O":
        # Parsing is slow, so only some of the steps are judged.
        return any(map(_is_sorted, _readings(ticks[stretches(len(ticks), 2, 60)])))
    return _is_sorted(ticks) and len(pd.unique(ticks)) >= _FEWEST_TIMES


def _readings(texts: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield the times that the texts may stand for: 01/02/2024 is in January or in February."""
    if _YEAR_FIRST.match(texts[0]):
        yield texts  # written from the year down, they sort as text does
    for dayfirst in (False, True):
        with warnings.catch_warnings(action="ignore"):  # of spellings that pandas has to guess
            dates = pd.to_datetime(
                texts, errors="coerce", format="mixed", dayfirst=dayfirst, utc=True
            )
        if np.mean(dates.isna()) > 0.5:
            return
        yield dates.dropna().tz_convert(None).to_numpy()


def _is_sorted(times: NDArray[Any]) -> bool:
    """Allow a few steps back, as where one shop's days end and the next one's begin."""
    steps = int((times[1:] > times[:-1]).sum()), int((times[1:] < times[:-1]).sum())
    return max(steps) >= max(2, 9 * min(steps))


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
