"""Tell copied rows from the repeats that independent draws have by nature.

Independent draws repeat when there are few values to draw, or when some records are popular. Copies
come from oversampling, a join or a repeated export. Any one of these signs gives them away:

- the counts are too regular for independent draws from any distribution;
- rows repeat that are far too particular to be drawn twice, and always with the same target;
- two classes have exactly the same size, and only one of them is full of repeats;
- rows that share a label of a pandas index are equal.

A record is a value of the features, whatever its target. A table can have both copies and natural
repeats, and the latter must keep their weight when the former are merged.

The second sign is the weakest, since a popular record can be particular too. Where it stands alone,
a few repeats are left as they are, and records that repeat often cannot be judged.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom

from .._tables import (
    Floats,
    Hashes,
    Indices,
    Mask,
    Table,
    column_weights,
    hash_cells,
    spread,
    with_targets,
)

_ALL_ROWS_UP_TO = 20_000
_ROWS_TO_COMPARE = 2_000
_ROWS_TO_ISOLATE = 15
_REPEATS_TO_JUDGE = 200
_MOST_COLUMNS = 256
_SCREENED_COLUMNS = 3
_COLUMNS_TO_TRY_AS_IDS = 32
_FEWEST_LABELS = 10
_POPULAR = 3
_MOST_COPIES = 5
_USUAL_VALUE = 0.8
_NOTABLE_SHARE = 0.05
_FALSE_ALARM = 1e-6


class Sign(Enum):
    """What says that repeated rows are copies."""

    NONE = auto()
    TOO_PARTICULAR = auto()
    # Their counts or their index, or the knowledge that the rows were resampled.
    CONCLUSIVE = auto()


@dataclass(frozen=True)
class Repeats:
    """Which rows are equal, among all rows or a random sample of many."""

    rows: Indices
    features: Hashes
    # The same with the targets.
    hashes: Hashes
    # The columns that number the rows, and so are not compared.
    id_columns: Indices
    # The pandas index of each part of the table, if all have one.
    indexes: Sequence[pd.Index] = ()

    @classmethod
    def find(cls, X: Table, y: Table, parts: Sequence[Any] = ()) -> "Repeats | None":
        """Give None if no rows have the same features. ``parts`` are the containers of ``X``."""
        rows = _sample(len(X))
        id_columns = _id_columns(X, rows)
        if rows is not None and _few_columns_tell_apart(X, rows, id_columns):
            return None
        if not _has_repeats(features := _features(X, rows, id_columns)):
            return None
        hashes = with_targets(features, y.row_hashes(rows))
        indexes = [part.index for part in parts if isinstance(part, pd.DataFrame | pd.Series)]
        if len(indexes) < len(parts) or all(isinstance(each, pd.RangeIndex) for each in indexes):
            indexes = []
        rows = np.arange(len(X)) if rows is None else rows
        return cls(rows, features, hashes, id_columns, indexes)

    def sign_of_copying(
        self, X: Table, y: Table, suspects: Mask | None = None, *, resampled: bool = False
    ) -> Sign:
        """Tell whether rows, among the suspects if there are any, repeat other than by chance.

        Rows that are known to have been ``resampled`` need no further sign.
        """
        ids = pd.factorize(self.hashes)[0]
        counts, example = np.bincount(ids), _examples(ids)
        if len(counts) ** 2 <= len(ids):
            return Sign.NONE
        suspected = np.ones(len(ids), bool) if suspects is None else suspects[self.rows]
        involved = np.bincount(ids, suspected) > 0
        rows, records = self.rows[example], pd.factorize(self.features[example])[0]
        # If the other rows alone were repeated, a suspect that equals one by chance looks regular.
        others_only = np.gcd.reduce(np.bincount(ids[~suspected], minlength=1)) > np.gcd.reduce(
            counts
        )
        if not others_only and _are_replicates(counts, records, involved):
            return Sign.CONCLUSIVE
        if counts[involved].max(initial=1) == 1:
            return Sign.NONE
        if (labelled := self._by_label()) is not None and (
            np.bincount(labelled)[labelled[suspected]].max() > 1
        ):
            return Sign.CONCLUSIVE
        if (
            resampled
            or (not others_only and _too_regular(counts) and _too_regular(counts[involved]))
            or _fills_up_a_class(counts, y.row_hashes(rows))
        ):
            return Sign.CONCLUSIVE
        not_blank = involved & ~self._is_blank(X)[example]
        if _too_particular(X, rows, counts, records, not_blank, self.id_columns):
            return Sign.TOO_PARTICULAR
        return Sign.NONE

    def number_rows(self, X: Table, y: Table) -> tuple[Indices, bool]:
        """Give each row the number of the row that it copies, and say if that is estimated."""
        if len(self.rows) < len(X):
            features = _features(X, None, self.id_columns)
            hashes = with_targets(features, y.row_hashes())
            whole = replace(self, rows=np.arange(len(X)), features=features, hashes=hashes)
            return whole.number_rows(X, y)
        ids = pd.factorize(self.hashes)[0]
        counts, example = np.bincount(ids), _examples(ids)
        # The index, or a factor that all counts share, can undo the copying exactly.
        factor = np.gcd.reduce(counts)
        for undone in (self._by_label(), _divide(ids, counts // factor) if factor > 1 else None):
            if undone is None:
                continue
            if self._only(_examples(undone)).sign_of_copying(X, y) is Sign.NONE:
                return undone, False
        records, blank = pd.factorize(self.features[example])[0], self._is_blank(X)[example]
        if _are_replicates(counts, records, np.ones(len(counts), bool)):
            ids = records[ids]
            counts = np.bincount(ids)
            natural, classes = counts > _POPULAR * np.median(counts), np.zeros_like(counts)
        else:
            natural = blank | (np.bincount(records) > 1)[records]
            classes = pd.factorize(y.row_hashes(example))[0] if natural.any() else records
        n_originals = _count_originals(counts, natural, classes)
        return _divide(ids, n_originals), bool(n_originals.max() > 1)

    def _only(self, rows: Indices) -> "Repeats":
        return Repeats(self.rows[rows], self.features[rows], self.hashes[rows], self.id_columns)

    def _is_blank(self, X: Table) -> Mask:
        """Mark the rows that are all zero, all missing or all empty text."""
        weight = column_weights(np.delete(np.arange(X.shape[1]), self.id_columns)).sum()
        return np.isin(self.features, hash_cells(np.array([0, None, ""], object)) * weight)

    def _by_label(self) -> Indices | None:
        """Tell the rows apart by their index too, if rows that share a label are equal."""
        if not self.indexes:
            return None
        labels = pd.factorize(self.indexes[0].append(list(self.indexes[1:]))[self.rows])[0]
        ids = pd.factorize(with_targets(self.hashes, hash_cells(labels)))[0]
        counts, n_labels = np.bincount(ids), len(pd.unique(labels))
        n_repeated = len(pd.unique(self.hashes[counts[ids] > 1]))
        agree = len(counts) - n_labels <= _NOTABLE_SHARE * (len(ids) - n_labels)
        return ids if agree and n_repeated >= _FEWEST_LABELS else None


def are_few(distinct: Indices, suspects: Mask | None) -> bool:
    """Tell whether at most √n / 10 rows repeat, too few to move a bound from n rows.

    ``distinct`` numbers the rows so that copies agree. Any suspects are the n rows.
    """
    n_rows = len(distinct) if suspects is None else np.count_nonzero(suspects)
    return bool(len(distinct) - (distinct.max() + 1) <= np.sqrt(n_rows) / 10)


def may_be_popular(distinct: Indices) -> bool:
    """Tell whether records that occur more than five times hold 1% of the rows or more."""
    counts = np.bincount(distinct)
    frequent = counts[counts > _MOST_COPIES]
    # A bootstrap of a small table draws a row or two six times, which is 1% already.
    beyond_chance = (frequent - _MOST_COPIES).sum() >= _MOST_COPIES
    return bool(beyond_chance and frequent.sum() >= 0.01 * len(distinct))


def first_copies(distinct: Indices) -> Indices:
    """Give the positions of the rows that copy no earlier one."""
    return np.flatnonzero(~pd.Series(distinct).duplicated())


def count_repeats(held_out: Hashes, seen: Hashes) -> int:
    """Count the held-out rows that equal a seen one."""
    return int(pd.Series(held_out).isin(seen).sum())


def were_seen(held_out: Hashes, seen: Hashes) -> bool:
    """Tell whether held-out rows repeat seen ones far more often than those repeat each other.

    The two rates are about equal if the held-out rows are new draws. Fisher's test compares them.
    """
    if not (repeats := count_repeats(held_out, seen)):
        return False
    twins = int(pd.Series(seen).duplicated(keep=False).sum())
    chance = hypergeom.sf(repeats - 1, len(held_out) + len(seen), repeats + twins, len(held_out))
    return bool(chance < _FALSE_ALARM) or np.array_equal(np.sort(held_out), np.sort(seen))


def meet_too_often(held_out: Hashes, seen: Hashes, table: Hashes) -> bool:
    """Tell whether held-out rows repeat seen ones, although no rows of their table repeat.

    Among new draws, every pair of rows is as likely to be equal as any other.
    """
    across, within = len(held_out) * len(seen), len(table) * (len(table) - 1) / 2
    chance = (across / (across + within)) ** count_repeats(held_out, seen)
    return chance < _FALSE_ALARM and pd.Index(table).is_unique


def is_oversampled(classes: Indices, n_copies: Indices) -> bool:
    """Tell whether one class is full of copies and another has next to none."""
    sizes, originals = np.bincount(classes), np.bincount(classes, 1 / n_copies)
    rates = sizes[sizes > 0] / originals[sizes > 0]
    return bool(rates.min() < 1.05 and rates.max() > 1.2)


def _sample(n_rows: int) -> Indices | None:
    """Draw enough rows to meet both halves of a pair, 19 times in 20, if there are √n / 3 pairs.

    With a quarter held out, so few move an error rate of up to a half by at most a quarter of its
    standard error.
    """
    share = max(_ALL_ROWS_UP_TO / n_rows, 3 * n_rows**-0.25)
    if share >= 1:
        return None
    gaps = np.random.default_rng(0).standard_exponential(int(share * n_rows * 1.05))
    rows = np.cumsum((gaps / -np.log1p(-share)).astype(np.intp) + 1) - 1
    return rows[: np.searchsorted(rows, n_rows)]


def _id_columns(X: Table, rows: Indices | None) -> Indices:
    """Find columns that give each row a whole number of its own, with few numbers left out."""

    def number_the_rows(rows: Indices, columns: Indices) -> Indices:
        values = np.sort(X.numbers(rows, columns), axis=0)
        with np.errstate(invalid="ignore", over="ignore"):
            fits = (values == np.rint(values)).all(axis=0) & (values[-1] - values[0] < 2 * len(X))
        return columns[fits & (values[1:] > values[:-1]).all(axis=0)]

    few = spread(len(X), 100)
    columns = number_the_rows(few, X.fullest_columns(few, _COLUMNS_TO_TRY_AS_IDS))
    if len(columns):
        columns = number_the_rows(np.arange(len(X)) if rows is None else rows, columns)
    return columns if len(columns) < X.shape[1] and len(X) >= 30 else columns[:0]


def _features(X: Table, rows: Indices | None, id_columns: Indices) -> Hashes:
    hashes = X.row_hashes(rows)
    if len(id_columns):
        rows = np.arange(len(X)) if rows is None else rows
        hashes -= X.cell_hashes(rows, id_columns) @ column_weights(id_columns)
    return hashes


def _examples(ids: Indices) -> Indices:
    """Give a position for each number."""
    example = np.empty(ids.max() + 1, np.intp)
    example[ids] = np.arange(len(ids))
    return example


def _count_originals(counts: Indices, natural: Mask, classes: Indices) -> Indices:
    """Estimate how many rows each distinct one stands for: one, unless it is popular by nature.

    Such a row is taken to have been copied as often as the other rows of its class.
    """
    if natural.all() or not natural.any():
        return np.ones_like(counts)
    others = np.bincount(classes, ~natural)
    in_class = np.bincount(classes, counts * ~natural) / np.maximum(others, 1)
    originals = counts / np.where(others > 0, in_class, counts[~natural].mean())[classes]
    return np.where(natural & (originals >= _POPULAR), np.rint(originals), 1).astype(np.intp)


def _divide(ids: Indices, n_parts: Indices) -> Indices:
    """Deal the rows that have one number into so many parts, each with a number of its own."""
    if n_parts.max() == 1:
        return ids
    turn = pd.Series(ids).groupby(ids).cumcount().to_numpy()
    return (np.cumsum(n_parts) - n_parts)[ids] + turn % n_parts[ids]


def _few_columns_tell_apart(X: Table, rows: Indices, id_columns: Indices) -> bool:
    """Try a few columns of a wide table first, and those on a few rows."""
    if X.shape[1] <= 2 * _SCREENED_COLUMNS:
        return False
    columns = np.setdiff1d(X.fullest_columns(rows[:1000], _SCREENED_COLUMNS), id_columns)
    if not len(columns):
        return False
    first, weights = X.cell_hashes(rows[:1000], columns), column_weights(columns)
    # Columns that each have few values would repeat together among many rows.
    if all(map(_has_repeats, first.T)) or _has_repeats(first @ weights):
        return False
    return not _has_repeats(X.cell_hashes(rows, columns) @ weights)


def _has_repeats(hashes: Hashes) -> bool:
    ordered = np.sort(hashes)
    return bool((ordered[1:] == ordered[:-1]).any())


def _too_particular(
    X: Table, rows: Indices, counts: Indices, record: Indices, involved: Mask, id_columns: Indices
) -> bool:
    """Tell whether rows repeat whose chance is below 1 / n³, and keep their target when they do.

    The distinct rows that share their features make one record.
    """
    noisy = np.bincount(record) > 1
    surplus = np.bincount(record, weights=counts) - 1
    surplus[np.bincount(record, weights=involved) == 0] = 0
    if not surplus.any():
        return False
    row_of_record = rows[_examples(record)]
    # A record is judged as often as it repeats, so that the popular ones are not missed.
    running = np.cumsum(surplus)
    judged, weights = np.unique(
        np.searchsorted(running, spread(int(running[-1]), _REPEATS_TO_JUDGE), side="right"),
        return_counts=True,
    )
    others = np.setdiff1d(spread(len(surplus), _ROWS_TO_COMPARE), judged, assume_unique=True)
    cells, surprise = _surprise(X, row_of_record[np.r_[judged, others]], len(judged), id_columns)
    unlikely = np.flatnonzero(surprise.sum(axis=0) > 3 * np.log(len(X)))
    if len(unlikely) < _NOTABLE_SHARE * len(judged):
        return False
    if weights[unlikely] @ noisy[judged[unlikely]] >= _NOTABLE_SHARE * weights[unlikely].sum():
        return False
    # Columns that depend on each other make a row look unlikely, but then others nearly equal it.
    distances = [
        np.delete(surprise[:, row] @ (cells != cells[:, [row]]), row).min(initial=np.inf)
        for row in unlikely[spread(len(unlikely), _ROWS_TO_ISOLATE)]
    ]
    return bool(np.median(distances) > np.log(len(X)))


def _too_regular(counts: Indices) -> bool:
    """Tell whether too many rows occur exactly k times, for some k above 1.

    In independent draws each row's count is about Poisson. If f(k) rows are expected to occur k
    times, the Cauchy-Schwarz inequality gives k f(k)² ≤ (k + 1) f(k - 1) f(k + 1).
    """
    root = np.sqrt(np.bincount(counts, minlength=counts.max() + 2))
    low, high = np.maximum(root - 2, 0) ** 2, (root + 2) ** 2  # four standard errors
    k = np.arange(2, len(root) - 1)
    return bool((k * low[k] ** 2 > (k + 1) * high[k - 1] * high[k + 1]).any())


def _are_replicates(counts: Indices, record: Indices, involved: Mask) -> bool:
    """Tell whether records occur a set number of times, with targets that differ.

    So it is when each item is measured three times, or labelled by three people.
    """
    sizes = np.bincount(record, counts).astype(np.intp)
    suspected = np.bincount(record, involved) > 0
    if len(sizes) ** 2 <= counts.sum() or not (
        _too_regular(sizes) and _too_regular(sizes[suspected])
    ):
        return False
    usual = np.bincount(sizes[sizes > 1]).argmax()
    return bool((np.bincount(record)[sizes == usual] > 1).mean() >= _NOTABLE_SHARE)


def _fills_up_a_class(counts: Indices, targets: Hashes) -> bool:
    """Tell whether repeats bring a class to exactly the size of one that has few of them."""
    classes = pd.factorize(targets)[0]
    sizes = np.bincount(classes, weights=counts)
    distinct = np.bincount(classes)[sizes == sizes.max()]
    size, most, fewest = sizes.max(), distinct.max(), distinct.min()
    return bool(most > size / 2 and np.sqrt(size - fewest) - np.sqrt(size - most) > 3)


def _surprise(X: Table, rows: Indices, n_judged: int, id_columns: Indices) -> tuple[Hashes, Floats]:
    """Give the rows' cells by column, and minus the logarithm of the first ones' chance."""
    columns = np.setdiff1d(X.fullest_columns(rows[:n_judged], _MOST_COLUMNS), id_columns)
    cells = np.ascontiguousarray(X.cell_hashes(rows, columns).T)
    shares = _shares(cells, n_judged)
    # A column's usual value, such as zero, tends to go with that of the other columns.
    surprise = -np.log(np.where(shares > _USUAL_VALUE, 1, shares))
    for place in np.flatnonzero(np.isin(columns, X.columns_of_objects())):
        bits = np.array([_bits(cell) for cell in X.column(columns[place], rows[:n_judged])])
        unique = shares[place] <= 1 / len(rows)
        surprise[place, unique] = np.maximum(surprise[place], np.log(2) * bits)[unique]
    return cells, surprise


def _shares(columns: Hashes, n_judged: int) -> Floats:
    """Estimate how often each column takes its first values."""
    n_rows = columns.shape[1]
    shares = np.empty((len(columns), n_judged))
    for place, column in enumerate(columns):
        codes = pd.factorize(column)[0]
        counts = np.bincount(codes)
        # Good and Turing's estimate: where values never recur, each is much rarer than 1 / n.
        once = min(1, 2 * ((counts == 2).sum() + 1) / max(1, (counts == 1).sum()))
        seen: NDArray[np.intp] = counts[codes[:n_judged]]
        shares[place] = np.where(seen == 1, once, seen) / n_rows
    return shares


def _bits(cell: object) -> int:
    """Guess how much a cell says: a bit for each letter of a text, a byte for each item."""
    if isinstance(cell, str | bytes):
        return len(cell)
    return 8 * len(cell) if isinstance(cell, list | tuple | dict | set | np.ndarray) else 0
