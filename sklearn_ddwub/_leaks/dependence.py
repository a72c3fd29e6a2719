"""Find rows that resemble each other because they share a subject, or are neighbours in time.

Rows that share a value have similar targets in any useful feature. So a column of subjects, such as
patients or firms, must also look like a key: by its name, or because its values are arranged as
independent draws would not be. Likewise, neighbours are compared only where there is a clock, since
many tables of independent rows are stored in some order.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import fdtrc
from scipy.stats import hypergeom, norm, rankdata

from .._findings import Findings
from .._tables import Floats, Indices, Table, names_of, plain_column, spread

_FEWEST_SUBJECTS = 10
_FEWEST_ROWS_EACH = 1.5
_LARGEST_SHARE = 0.2
_LEAST_CORRELATION = 0.1
_FALSE_ALARM = 1e-4
_SCREENED_ROWS = 101
_MOST_TARGETS = 10
_COLUMNS_AT_EACH_END = 50
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SUBJECT = (
    "subject|subj|patient|participant|person|individual|respondent|customer|client|user|account|"
    "household|firm|company|country|county|device|session"
)
_NAME_OF_A_KEY = re.compile(rf"^id\b|\b(id|uu?id|({_SUBJECT}) ?(id|no|nr|number|key|code|name)?)$")
_FEWEST_TIMES = 10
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


@dataclass(frozen=True)
class Column:
    """A column of a table, whose values are read when they are asked for."""

    source: Any
    position: int
    name: Any = None

    def __len__(self) -> int:
        return len(self.source)

    def __str__(self) -> str:
        return f"column {self.position if self.name is None else self.name!r}"

    @property
    def words(self) -> list[str]:
        """Split a name such as ``customerID`` or ``order_date`` into its words, in lower case."""
        return [word.lower() for word in _WORD.findall(str(self.name or ""))]

    def values(self, rows: Indices | None = None) -> NDArray[Any]:
        """Give the values as numbers, as dates, or else as objects."""
        return np.asarray(self.source.column(self.position, rows))


class Level(Column):
    """A level of a pandas index."""

    def __str__(self) -> str:
        return "the index" if self.name is None else f"the index level {self.name!r}"

    def values(self, rows: Indices | None = None) -> NDArray[Any]:
        """Give the values as numbers, as dates, or else as objects."""
        index, chosen = self.source, slice(None) if rows is None else rows
        if not isinstance(index, pd.MultiIndex):
            return plain_column(index.array[chosen])
        codes = index.codes[self.position][chosen]
        return plain_column(index.levels[self.position].array.take(codes, allow_fill=True))


def columns_of(table: Table, container: Any) -> list[Column]:
    """List the columns of the table that was read from a container.

    Of a wide table's numbers only the outer columns are listed, where keys and clocks are kept.
    """
    if table.is_sparse:
        return []
    everything, names = np.arange(table.shape[1]), names_of(container)
    outer = np.r_[everything[:_COLUMNS_AT_EACH_END], everything[-_COLUMNS_AT_EACH_END:]]
    return [
        Column(table, position, names[position] if len(names) == len(everything) else None)
        for position in sorted({*outer.tolist(), *table.columns_of_objects()})
    ]


def levels_of(*parts: Any) -> list[Column]:
    """List the levels of the pandas index that the parts have, one below the other."""
    indexes = [part.index for part in parts if isinstance(part, pd.DataFrame | pd.Series)]
    if len(indexes) < len(parts) or all(isinstance(each, pd.RangeIndex) for each in indexes):
        return []
    index = indexes[0].append(indexes[1:]) if len(indexes) > 1 else indexes[0]
    return [Level(index, position, name) for position, name in enumerate(index.names)]


class Labelled(NamedTuple):
    """The columns in which a subject or a time may stand, and the outcomes of the same rows."""

    columns: list[Column]
    y: Table


class Wording(NamedTuple):
    """What an entrance calls the outcomes, and how its user passes subjects or periods."""

    outcomes: str
    pass_subjects: str
    pass_periods: str


def check_dependence(
    findings: Findings,
    rows: Labelled,
    series: Sequence[Labelled],
    wording: Wording,
    *,
    are_classes: bool,
    grouped: bool = False,
    among: Indices | None = None,
) -> None:
    """Look for subjects in all ``rows``, and for a clock in each of the ``series`` that they form.

    Only the rows ``among`` count towards subjects, if they are given. Groups account for both kinds
    of dependence, so with them a clock only narrows the scope.
    """
    subjects = None if grouped else find_subjects(*rows, are_classes=are_classes, among=among)
    if subjects is not None:
        findings.objections.append(
            f"The values of {subjects} look like subjects, such as patients or firms, and rows "
            f"that share one have similar {wording.outcomes}, so they are not independent draws. "
            f"For a claim about new subjects, {wording.pass_subjects}. If the rows are independent "
            "draws, pass assume_iid=True."
        )
    dated = [(y, order) for columns, y in series for order in orders_in_time(columns)]
    if not grouped and any(neighbours_correlate(*each, are_classes=are_classes) for each in dated):
        findings.objections.append(
            f"With the rows sorted by date, the {wording.outcomes} of neighbouring rows correlate, "
            "so they are not independent draws. No certificate covers the future of a series. To "
            "judge a forecast, backtest it on later periods, as with cv=TimeSeriesSplit() and "
            "holdout=None. For a claim about these dates alone, which Certificate.monitor can then "
            f"check against later ones, {wording.pass_periods} that name long periods. If the rows "
            "are independent draws that were sorted afterwards, pass assume_iid=True."
        )
    if dated:
        findings.scope.append("for the period which the rows cover")


def find_subjects(
    columns: Sequence[Column], y: Table, *, are_classes: bool, among: Indices | None = None
) -> Column | None:
    """Give a column that looks like a key of subjects, and within which the targets correlate.

    Only the rows ``among`` count, if they are given.
    """
    sample = _stretches(len(y)) if among is None else among[_stretches(len(among))]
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


def orders_in_time(columns: Sequence[Column]) -> list[Indices]:
    """List the orders that put rows next to their neighbours in time; none if there is no clock.

    A column must be sorted to count, as it may be a mere feature, such as a date of birth. An index
    of dates says that the rows are a series, also after they were shuffled.
    """
    if not columns:
        return []
    rows = _stretches(len(columns[0]))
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
        return any(map(_is_sorted, _readings(ticks[_stretches(len(ticks), 2, 60)])))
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


def _stretches(n_rows: int, n_stretches: int = 20, length: int = 1_000) -> Indices:
    """Give all positions, or of many rows some stretches of neighbours."""
    if n_rows <= n_stretches * length:
        return np.arange(n_rows)
    starts = np.linspace(0, n_rows - length, n_stretches).astype(np.intp)
    return (starts[:, None] + np.arange(length)).ravel()
