"""Seed the split so that the order of the rows cannot bias it.

A constant seed holds out the same positions of every table of one length, and in sorted rows those
are no random sample. So the seed moves with a digest of the data. The digest reads no more than it
needs to differ from one sample to the next: the targets; the features, if the targets are in order;
and the values themselves, if the features are in order too. docs/theory/seeds.md has the argument.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .._search import Rows
from .tables import Indices, Table, UnreadableError, spread

_N_SEEDS = 2**32
_MOST_ROWS = 10_000
_MOST_COLUMNS = 16
_MOST_CELLS = 1_000_000
# Ranks are cut into bands, so that two values that nearly tie seldom matter.
_N_BANDS = 16
_SORTED_CORRELATION = 0.5


def split_seed(random_state: int, rows: Rows, *, are_classes: bool) -> int:
    """Derive the seed of the split, which is the same for the same data in any container."""
    digest = hashlib.sha256(b"%d;" % len(rows))
    # The checks of the rows remark on a container that cannot be read.
    with suppress(UnreadableError):
        for part in _parts_to_digest(rows, are_classes):
            digest.update(part.astype("<u8").tobytes())
    # A sum is uniform if `random_state` is, whatever the digest does.
    return (random_state + int.from_bytes(digest.digest(), "big")) % _N_SEEDS


def _parts_to_digest(rows: Rows, are_classes: bool) -> Iterator[np.ndarray]:
    if rows.y is None:  # nothing can be certified
        return
    y, sample = Table(rows.y), spread(len(rows), _MOST_ROWS)
    targets = _target_codes(y, sample, are_classes)
    if len(sample) < len(rows) and not np.ptp(targets, axis=1).any():  # a rare class was missed
        targets = _target_codes(y, np.arange(len(rows)), are_classes)
    yield targets
    if not _are_in_order(targets):
        return
    if rows.groups is not None:
        # Like targets stand together in a group, also where the groups are in no order.
        firsts = _first_rows(rows.groups)
        targets = _target_codes(y, firsts[spread(len(firsts), _MOST_ROWS)], are_classes)
        if not _are_in_order(targets):
            yield targets
            return

    X = Table(rows.X)
    X.single_precision = True
    yield (features := _feature_codes(X, sample))
    if _are_in_order(features):
        n_rows = min(_MOST_ROWS, max(100, _MOST_CELLS // X.shape[1]))
        yield X.row_hashes(spread(len(rows), n_rows))


def _target_codes(y: Table, rows: Indices, are_classes: bool) -> Indices:
    """Give a row of codes for each column that is read."""
    columns = spread(y.shape[1], _MOST_COLUMNS)
    if are_classes:
        return np.array([_in_order_of_appearance(each) for each in y.cell_hashes(rows, columns).T])
    return _codes(y, rows, columns, y.numbers(rows, columns))


def _feature_codes(X: Table, rows: Indices) -> Indices:
    """Give a row of codes for each column that is read, blind to the last digits of a float."""
    columns = spread(X.shape[1], _MOST_COLUMNS)
    with np.errstate(over="ignore"):
        return _codes(X, rows, columns, X.numbers(rows, columns).astype(np.float32))


def _codes(table: Table, rows: Indices, columns: Indices, numbers: np.ndarray) -> Indices:
    """Code each column by the bands of its ranks, or as classes if it holds no numbers."""
    codes = np.empty((len(columns), len(rows)), np.intp)
    for place, values in enumerate(numbers.T):
        if (missing := np.isnan(values)).all():
            codes[place] = _in_order_of_appearance(table.cell_hashes(rows, columns[[place]])[:, 0])
        else:
            ranks = rankdata(np.where(missing, np.inf, values))
            codes[place] = (ranks - 1) * _N_BANDS // len(rows)
    return codes


def _in_order_of_appearance(hashes: np.ndarray) -> Indices:
    """Code the classes so that their names do not matter."""
    return pd.factorize(hashes)[0]


def _first_rows(groups: Indices) -> Indices:
    """Find where each group first appears, given that they are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def _are_in_order(columns: Indices) -> bool:
    return all(map(_is_in_order, columns))


def _is_in_order(codes: Indices) -> bool:
    """Tell whether a column is constant or sorted, either way, wholly or nearly."""
    n_rows, sizes = len(codes), np.bincount(codes)
    n_runs = 1 + np.count_nonzero(np.diff(codes))
    n_runs_if_shuffled = 1 + n_rows - sizes @ sizes / n_rows
    if n_runs <= 2 or n_runs < n_runs_if_shuffled / 2:
        return True
    ranks = (sizes.cumsum() - sizes / 2)[codes]
    return bool(abs(np.corrcoef(ranks, np.arange(n_rows))[0, 1]) > _SORTED_CORRELATION)
