"""Tell copied rows from the repeats that independent draws have by nature.

Independent draws repeat when there are few values to draw, or when some records are popular. Copies
come from oversampling, a join or a repeated export. Any one of three signs gives them away:

- the counts are too regular for independent draws from any distribution;
- rows repeat that are far too particular to be drawn twice, and always with the same target;
- two classes have exactly the same size, and only one of them is full of repeats.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom

from .hashes import Hashes, column_weights, with_targets
from .tables import Floats, Indices, Mask, Table, spread

_ALL_ROWS_UP_TO = 20_000
_ROWS_TO_COMPARE = 2_000
_ROWS_TO_ISOLATE = 15
_REPEATS_TO_JUDGE = 200
_MOST_COLUMNS = 256
_SCREENED_COLUMNS = 3
_USUAL_VALUE = 0.8
_NOTABLE_SHARE = 0.05
_FALSE_ALARM = 1e-6


@dataclass(frozen=True)
class Repeats:
    """Which rows are equal, among all rows or a random sample of many."""

    rows: Indices
    features: Hashes
    # The same with the targets.
    hashes: Hashes

    @classmethod
    def find(cls, X: Table, y: Table) -> "Repeats | None":
        """Give None if no rows have the same features."""
        rows = _sample(len(X))
        if rows is not None and _few_columns_tell_apart(X, rows):
            return None
        if not _has_repeats(features := X.row_hashes(rows)):
            return None
        hashes = with_targets(features, y.row_hashes(rows))
        return cls(np.arange(len(X)) if rows is None else rows, features, hashes)

    def are_copies(
        self, X: Table, y: Table, suspects: Mask | None = None, *, resampled: bool = False
    ) -> bool:
        """Tell whether rows, among the suspects if there are any, repeat other than by chance.

        Rows that are known to have been ``resampled`` need no further sign.
        """
        ids = pd.factorize(self.hashes)[0]
        counts = np.bincount(ids)
        involved = np.full(len(counts), suspects is None)
        if suspects is not None:
            involved[ids[suspects[self.rows]]] = True
        if counts[involved].max(initial=1) == 1 or len(counts) ** 2 <= len(ids):
            return False
        example = np.empty(len(counts), np.intp)
        example[ids] = np.arange(len(ids))
        rows, records = self.rows[example], pd.factorize(self.features[example])[0]
        return (
            resampled
            or (_too_regular(counts) and _too_regular(counts[involved]))
            or _fills_up_a_class(counts, y.row_hashes(rows))
            or _too_particular(X, rows, counts, records, involved)
        )

    def number_rows(self, X: Table, y: Table) -> Indices:
        """Give every row of the table the number of its distinct row."""
        if len(self.rows) == len(X):
            return pd.factorize(self.hashes)[0]
        return pd.factorize(with_targets(X.row_hashes(), y.row_hashes()))[0]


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


def _few_columns_tell_apart(X: Table, rows: Indices) -> bool:
    """Try a few columns of a wide table first, and those on a few rows."""
    if X.shape[1] <= 2 * _SCREENED_COLUMNS:
        return False
    columns = X.fullest_columns(rows[:1000], _SCREENED_COLUMNS)
    parts = (X.cell_hashes(part, columns) for part in (rows[:1000], rows))
    return not any(_has_repeats(cells @ column_weights(columns)) for cells in parts)


def _has_repeats(hashes: Hashes) -> bool:
    ordered = np.sort(hashes)
    return bool((ordered[1:] == ordered[:-1]).any())


def _too_particular(
    X: Table, rows: Indices, counts: Indices, record: Indices, involved: Mask
) -> bool:
    """Tell whether rows repeat whose chance is below 1 / n³, and keep their target when they do.

    The distinct rows that share their features make one record.
    """
    noisy = np.bincount(record) > 1
    surplus = np.bincount(record, weights=counts) - 1
    surplus[np.bincount(record, weights=involved) == 0] = 0
    row_of_record = np.empty(len(surplus), np.intp)
    row_of_record[record] = rows
    # A record is judged as often as it repeats, so that the popular ones are not missed.
    running = np.cumsum(surplus)
    judged, weights = np.unique(
        np.searchsorted(running, spread(int(running[-1]), _REPEATS_TO_JUDGE), side="right"),
        return_counts=True,
    )
    others = np.setdiff1d(spread(len(surplus), _ROWS_TO_COMPARE), judged, assume_unique=True)
    cells, surprise = _surprise(X, row_of_record[np.r_[judged, others]], len(judged))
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


def _fills_up_a_class(counts: Indices, targets: Hashes) -> bool:
    """Tell whether repeats bring a class to exactly the size of one that has few of them."""
    classes = pd.factorize(targets)[0]
    sizes = np.bincount(classes, weights=counts)
    distinct = np.bincount(classes)[sizes == sizes.max()]
    size, most, fewest = sizes.max(), distinct.max(), distinct.min()
    return bool(most > size / 2 and np.sqrt(size - fewest) - np.sqrt(size - most) > 3)


def _surprise(X: Table, rows: Indices, n_judged: int) -> tuple[Hashes, Floats]:
    """Give the rows' cells by column, and minus the logarithm of the first ones' chance."""
    columns = X.fullest_columns(rows[:n_judged], _MOST_COLUMNS)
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
