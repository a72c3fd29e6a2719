"""A 64-bit hash of each row, the same whichever container holds equal values."""

from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

Hashes = NDArray[np.uint64]

_CELLS_AT_ONCE = 2**16


def hash_rows(data: Any, *, single_precision: bool = False) -> Hashes:
    """Sum the hashes of a row's cells, each weighted by its column; a zero adds nothing."""
    if single_precision and hasattr(data, "astype"):
        with suppress(TypeError, ValueError):  # text stays as it is
            data = data.astype(np.float32)
    if hasattr(data, "tocsr"):
        matrix = data.tocsr()
        terms = _hash_cells(matrix.data) * _weights(matrix.indices)
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms, dtype=np.uint64)])
        return np.diff(running[matrix.indptr])
    if hasattr(data, "columns"):
        return _hash_frame(data)
    try:
        table = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    except (TypeError, ValueError):  # arrays of unequal shapes, or a tensor on a device
        table = np.fromiter(data, dtype=object, count=len(data))
    table = table.reshape(len(table), -1)
    return _hash_table(table, np.arange(table.shape[1]))


def _hash_frame(frame: Any) -> Hashes:
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({i: np.asarray(frame[name]) for i, name in enumerate(_names(frame))})
    numeric = np.array([getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes], bool)
    numbers = frame if numeric.all() else frame.iloc[:, numeric]
    hashes = _hash_table(numbers.to_numpy(dtype=float, na_value=np.nan), np.flatnonzero(numeric))
    for column in np.flatnonzero(~numeric):
        hashes += _hash_table(frame.iloc[:, column].to_numpy(object)[:, None], np.array([column]))
    return hashes


def _names(frame: Any) -> list[str]:
    return list(getattr(frame, "column_names", frame.columns))


def _hash_table(table: NDArray[Any], columns: NDArray[np.intp]) -> Hashes:
    weights, step = _weights(columns), max(1, _CELLS_AT_ONCE // max(1, len(columns)))
    blocks = (table[start : start + step] for start in range(0, len(table), step))
    return np.concatenate([_hash_cells(b.ravel()).reshape(b.shape) @ weights for b in blocks])


def _weights(columns: NDArray[Any]) -> Hashes:
    return hash_array(columns.astype(np.uint64) + np.uint64(1)) | np.uint64(1)


def _hash_cells(cells: NDArray[Any]) -> Hashes:
    if cells.dtype.kind in "biuf":
        return hash_array(np.add(cells, 0.0, dtype=float))  # adding turns -0.0 into 0.0
    cells = cells.astype(object, copy=False)
    if pd.api.types.infer_dtype(cells, skipna=False) == "string":
        with suppress(UnicodeEncodeError):  # such as half of an emoji
            return hash_array(cells, categorize=False)
    hashes = np.empty(len(cells), np.uint64)
    numeric = np.array([isinstance(cell, int | float | np.integer | np.floating) for cell in cells])
    hashes[numeric] = _hash_cells(cells[numeric].astype(float))
    others = [
        cell.encode(errors="surrogatepass") if isinstance(cell, str) else cloudpickle.dumps(cell)
        for cell in cells[~numeric]
    ]
    hashes[~numeric] = hash_array(np.array(others, dtype=object), categorize=False)
    return hashes
