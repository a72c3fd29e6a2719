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

from .tables import Floats, Indices, Mask, Table

_MUCH_WIDER = 2
_FEW_ROWS = 3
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
    far_out = np.zeros(n_rows, bool)
    for block in _blocks(X, columns):
        low, high = _extremes(training := block[train])
        widened = np.flatnonzero(
            _span(scaler, *_extremes(block)) > _MUCH_WIDER * _span(scaler, low, high)
        )
        if scaler == StandardScaler.__name__ and len(widened):
            overall, own = (_deviations(rows[:, widened]) for rows in (block, training))
            widened = widened[overall > _MUCH_WIDER * own]
        far_out |= _lie_outside(block[:, widened], low[widened], high[widened])
    # Of n rows, √n / 10 move an error rate of 4% by at most half of its standard error.
    return bool(far_out.sum() > max(_FEW_ROWS, np.sqrt(n_rows - len(train)) / 10))


def _blocks(X: Any, columns: Indices) -> Iterator[Any]:
    """Give all rows of some columns at a time, so that memory stays bounded."""
    if sparse.issparse(X):
        yield sparse.csr_array(X, dtype=float)[:, columns]
        return
    table = Table(X)
    step = max(1, _CELLS_AT_ONCE // len(table))
    for start in range(0, len(columns), step):
        yield table.numbers(np.arange(len(table)), columns[start : start + step])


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
    if not sparse.issparse(block):
        return np.asarray(((block < low) | (block > high)).any(axis=1))
    cells = block.tocoo()
    outside = (cells.data < low[cells.col]) | (cells.data > high[cells.col])
    return np.bincount(cells.row[outside], minlength=block.shape[0]) > 0
