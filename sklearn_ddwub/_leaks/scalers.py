"""Judge whether the held-out rows set the scale by which an earlier scaler divided them.

A rare large value that a scaler has seen is shrunk to the size of the others. The like of it in a
new row is not, so the model meets values there that it was never scored on.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from .._tables import Floats, Indices, Mask, Table, spread

_MUCH_WIDER = 2
_FEW_ROWS = 3
_ROWS_TO_SCREEN = 5_000
_CELLS_AT_ONCE = 2**24


def follows_extremes(step: Any) -> bool:
    """Tell whether a step divides by a scale that one row can set, as it cannot set a quartile."""
    kind = type(step)
    return kind in (MaxAbsScaler, MinMaxScaler) or (kind is StandardScaler and step.with_std)


def held_out_rows_set_scale(scaler: str, X: Any, columns: Indices, train: Indices) -> bool:
    """Tell whether more than a few rows lie beyond the training rows, and widened the scale much.

    ``X`` is already scaled, which changes no ratio of two scales of a column.
    """
    n_rows = len(Table(X))
    if not len(train):  # the candidates are frozen, so most rows stand in for training rows
        train = np.flatnonzero(np.arange(n_rows) % 4 < 3)
    others = np.delete(np.arange(n_rows), train)
    # Fewer training rows only make a range look more widened, so a sample clears most columns.
    if len(sample := train[spread(len(train), _ROWS_TO_SCREEN)]) < len(train):
        blocks = _blocks(X, sample, others, columns)
        columns = columns[np.concatenate([_widen_range(scaler, *block) for block in blocks])]
    far_out = np.zeros(len(train) + len(others), bool)
    for training, whole in _blocks(X, train, others, columns):
        widened = np.flatnonzero(_widen_range(scaler, training, whole))
        if scaler == StandardScaler.__name__ and len(widened):
            own, overall = (_deviations(rows[:, widened]) for rows in (training, whole))
            widened = widened[overall > _MUCH_WIDER * own]
        if len(widened):
            far_out |= _lie_outside(whole[:, widened], *_extremes(training[:, widened]))
    # Of n rows, √n / 10 move an error rate of 4% by at most half of its standard error.
    return bool(far_out.sum() > max(_FEW_ROWS, np.sqrt(len(others)) / 10))


def _blocks(X: Any, train: Indices, others: Indices, columns: Indices) -> Iterator[tuple[Any, Any]]:
    """Give the training rows without and with the others, in few enough columns at a time."""
    rows = np.r_[train, others]
    if hasattr(X, "tocsr"):
        if len(columns):
            whole = sparse.csr_array(X, dtype=float)[rows][:, columns]
            yield whole[: len(train)], whole
        return
    table, step = Table(X), max(1, _CELLS_AT_ONCE // len(rows))
    for start in range(0, len(columns), step):
        whole = table.numbers(rows, columns[start : start + step])
        yield whole[: len(train)], whole


def _widen_range(scaler: str, training: Any, whole: Any) -> Mask:
    return _span(scaler, *_extremes(whole)) > _MUCH_WIDER * _span(scaler, *_extremes(training))


def _extremes(block: Any) -> tuple[Floats, Floats]:
    if sparse.issparse(block):
        low, high = min_max_axis(block, axis=0, ignore_nan=True)
        return low, high
    return np.fmin.reduce(block), np.fmax.reduce(block)


def _span(scaler: str, low: Floats, high: Floats) -> Floats:
    return np.maximum(-low, high) if scaler == MaxAbsScaler.__name__ else high - low


def _deviations(block: Any) -> Any:
    if sparse.issparse(block):
        return np.sqrt(mean_variance_axis(block, axis=0)[1])
    return np.nanstd(block, axis=0)


def _lie_outside(block: Any, low: Floats, high: Floats) -> Mask:
    if isinstance(block, np.ndarray):
        return np.asarray(((block < low) | (block > high)).any(axis=1))
    cells = block.tocoo()
    outside = (cells.data < low[cells.col]) | (cells.data > high[cells.col])
    return np.bincount(cells.row[outside], minlength=block.shape[0]) > 0
