"""Read users' containers as tables, in which equal values compare and hash alike.

pandas is read directly, since it has an index and allows any labels for its columns. Other data
frames, such as those of polars and Arrow, are read through narwhals.
"""

import datetime
import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import cloudpickle
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array
from scipy import sparse

Floats = NDArray[np.float64]
Hashes = NDArray[np.uint64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_CELLS_AT_ONCE = 2**15
_FEW_ROWS = 20_000
_ROWS_IN_FINGERPRINT = 10_000
_NUMBERS = "biuf"
_ODD = np.uint64(0x9E3779B97F4A7C15)
_NUMBER = (float, Decimal, np.bool_, np.integer, np.floating)


class UnreadableError(Exception):
    """The values in a container cannot be read or compared."""


class Table:
    """Rows and columns of an array, a sparse matrix, a data frame, a dict of columns or a list.

    Nothing is converted until it is asked for, so looking at a few rows of many is cheap. With
    ``single_precision``, numbers hash alike if they are equal in 32 bits.
    """

    def __init__(self, data: Any, *, single_precision: bool = False) -> None:
        self.single_precision = single_precision
        self._matrix: Any = None
        self._columns: list[Any] = []
        self._converted: dict[int, NDArray[Any]] = {}
        self.is_sparse = bool(sparse.issparse(data))
        if self.is_sparse:
            self._matrix = data.reshape(data.shape[0], -1).tocsr()
        elif isinstance(data, pd.DataFrame):
            if _is_small_and_plain(data):
                self._matrix = data.to_numpy()
            else:
                self._columns = [_values_of(column) for _, column in data.items()]
        elif isinstance(data, Mapping):
            parts = map(Table, data.values())
            self._columns = [part.column(j) for part in parts for j in range(part.shape[1])]
        elif (frame := _other_frame(data)) is not None:
            self._columns = list(frame.iter_columns())
        else:
            array = _as_array(data)
            self._matrix = array.reshape(len(array), array.size // max(1, len(array)))
        if self._matrix is not None:
            self.shape: tuple[int, int] = self._matrix.shape
        elif len(lengths := set(map(len, self._columns))) == 1:
            self.shape = lengths.pop(), len(self._columns)
        else:
            raise UnreadableError
        if not self.shape[1]:
            raise UnreadableError
        self._is_numeric = not self._columns and self._matrix.dtype.kind in _NUMBERS

    def __len__(self) -> int:
        return self.shape[0]

    def has_single_precision(self) -> bool:
        """Tell whether some numbers are stored with 32 bits."""
        return any(map(_is_single_precision, self._columns or [self._matrix]))

    def columns_of_objects(self) -> list[int]:
        """List the columns that may hold something other than numbers."""
        if self._columns:
            return [j for j, values in enumerate(self._columns) if not _holds_numbers(values)]
        return [] if self._is_numeric else list(range(self.shape[1]))

    def fullest_columns(self, rows: Indices, most: int) -> Indices:
        """Choose at most so many columns: in a sparse matrix those with the fewest zeros."""
        if self.shape[1] <= most or not self.is_sparse:
            return spread(self.shape[1], most)
        present, counts = np.unique(self._matrix[rows].indices, return_counts=True)
        return np.sort(present[np.argsort(-counts, kind="stable")[:most]])

    def column(self, column: int, rows: Indices | None = None) -> NDArray[Any]:
        """Give a column as numbers, as dates, or else as objects."""
        chosen = slice(None) if rows is None else rows
        if self.is_sparse:
            return self._matrix[:, [column]].toarray()[chosen, 0]
        values = self._columns[column] if self._columns else self._matrix[:, column]
        if len(self) > _FEW_ROWS and rows is not None and column not in self._converted:
            return plain_column(values[rows])
        if column not in self._converted:
            self._converted[column] = plain_column(values)
        return self._converted[column][chosen]

    def numbers(self, rows: Indices, columns: Indices) -> Floats:
        """Give a block of cells, with NaN in the columns that are not numbers."""
        if self._is_numeric:
            return self._block(rows, columns).astype(float, copy=False)
        block = np.full((len(columns), len(rows)), np.nan)
        for place, column in enumerate(columns.tolist()):
            if (values := self.column(column, rows)).dtype.kind in _NUMBERS:
                block[place] = values
        return block.T

    def cell_hashes(self, rows: Indices, columns: Indices) -> Hashes:
        """Hash each cell of a block."""
        if self._is_numeric:
            return self._hash(self._block(rows, columns))
        return np.array([self._hash(self.column(column, rows)) for column in columns.tolist()]).T

    def row_hashes(self, rows: Indices | None = None) -> Hashes:
        """Sum the hashes of a row's cells, each weighted by its column; a zero adds nothing."""
        if self.is_sparse:
            matrix = self._matrix if rows is None else self._matrix[rows]
            terms = self._hash(matrix.data) * column_weights(matrix.indices)
            running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms, dtype=np.uint64)])
            return np.diff(running[matrix.indptr])
        weights = column_weights(np.arange(self.shape[1]))
        hashes = np.zeros(len(self) if rows is None else len(rows), np.uint64)
        if self._is_numeric:
            step = max(1, _CELLS_AT_ONCE // self.shape[1])
            for part in (slice(start, start + step) for start in range(0, len(hashes), step)):
                block = self._matrix[part] if rows is None else self._whole_rows(rows[part])
                hashes[part] = self._hash(block) @ weights
        else:
            for column, weight in enumerate(weights):
                hashes += self._hash(self.column(column, rows)) * weight
        return hashes

    def columns_that_vary(self, rows: Indices) -> Mask:
        """Mark the columns with several values in these rows, or if sparse with any but zero."""
        varies = np.zeros(self.shape[1], bool)
        if self.is_sparse:
            matrix = self._matrix[rows]
            varies[matrix.indices[matrix.data != 0]] = True
            return varies
        start = 1
        while start < len(rows) and len(columns := np.flatnonzero(~varies)):
            stop = start + max(256, _CELLS_AT_ONCE // len(columns))
            cells = self.cell_hashes(rows[start - 1 : stop], columns)
            varies[columns], start = (cells != cells[0]).any(axis=0), stop
        return varies

    def _hash(self, cells: NDArray[Any]) -> Hashes:
        return hash_cells(cells, single_precision=self.single_precision)

    def _whole_rows(self, rows: Indices) -> NDArray[Any]:
        # `take` is faster, but first copies a matrix whose rows are not contiguous.
        matrix = self._matrix
        return matrix.take(rows, axis=0) if matrix.flags.c_contiguous else matrix[rows]

    def _block(self, rows: Indices, columns: Indices) -> NDArray[Any]:
        if self.is_sparse:
            return self._matrix[rows][:, columns].toarray()
        if len(columns) == self.shape[1]:
            return self._whole_rows(rows)
        return self._matrix[np.ix_(rows, columns)]


class Stacked(Table):
    """The rows of one table, and after them those of another that is as wide."""

    def __init__(self, top: Table, bottom: Table) -> None:
        if top.shape[1] != bottom.shape[1]:
            raise UnreadableError
        # A copy of a row may have been stored with less precision.
        single = top.has_single_precision() != bottom.has_single_precision()
        self.single_precision = top.single_precision = bottom.single_precision = single
        self._top, self._bottom = top, bottom
        self.shape = len(top) + len(bottom), top.shape[1]
        self.is_sparse = top.is_sparse or bottom.is_sparse

    def has_single_precision(self) -> bool:
        """Tell whether some numbers are stored with 32 bits."""
        return self._top.has_single_precision() or self._bottom.has_single_precision()

    def columns_of_objects(self) -> list[int]:
        """List the columns that may hold something other than numbers."""
        return self._top.columns_of_objects()

    def fullest_columns(self, rows: Indices, most: int) -> Indices:
        """Choose at most so many columns, by the table that has more of the rows."""
        on_top = rows < len(self._top)
        if 2 * on_top.sum() >= len(rows):
            return self._top.fullest_columns(rows[on_top], most)
        return self._bottom.fullest_columns(rows[~on_top] - len(self._top), most)

    def column(self, column: int, rows: Indices | None = None) -> NDArray[Any]:
        """Give a column as numbers, as dates, or else as objects."""
        return self._gather(rows, lambda table, own: table.column(column, own))

    def numbers(self, rows: Indices, columns: Indices) -> Floats:
        """Give a block of cells, with NaN in the columns that are not numbers."""
        return self._gather(rows, lambda table, own: table.numbers(own, columns))

    def cell_hashes(self, rows: Indices, columns: Indices) -> Hashes:
        """Hash each cell of a block."""
        return self._gather(rows, lambda table, own: table.cell_hashes(own, columns))

    def row_hashes(self, rows: Indices | None = None) -> Hashes:
        """Hash each row."""
        return self._gather(rows, Table.row_hashes)

    def _gather(self, rows: Indices | None, read: Callable[[Table, Any], Any]) -> NDArray[Any]:
        if rows is None:
            return _join(read(self._top, None), read(self._bottom, None))
        below = rows >= len(self._top)
        both = _join(
            read(self._top, rows[~below]), read(self._bottom, rows[below] - len(self._top))
        )
        gathered = np.empty_like(both)
        gathered[np.argsort(below, kind="stable")] = both
        return gathered


def named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    """List the columns of a data frame or a mapping with their names; None for anything else."""
    if isinstance(data, Mapping | pd.DataFrame):
        return list(data.items())
    if (frame := _other_frame(data)) is not None:
        return [(column.name, column.to_native()) for column in frame.iter_columns()]
    return None


def names_of(data: Any) -> list[Any]:
    """List the names of a data frame's columns; none for anything else."""
    frame = data if isinstance(data, pd.DataFrame) else _other_frame(data)
    return [] if frame is None else list(frame.columns)


def in_order_of(X: Any, other: Any) -> Any:
    """Line up two frames' columns, which a model that takes them by name does not need."""
    names, own = names_of(X), names_of(other)
    if names == own or set(names) != set(own) or not len(names) == len(own) == len(set(own)):
        return other
    frame = _other_frame(other)
    return other[names] if frame is None else frame.select(names).to_native()


def _other_frame(data: Any) -> nw.DataFrame[Any] | None:
    """Wrap a data frame that is not pandas'."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return None
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def read_groups(groups: Any, n_rows: int) -> Indices | None:
    """Give each row's group as a number, in the order in which the groups appear."""
    if groups is None:
        return None
    # A list is read as objects, or NumPy would turn a NaN among text into text.
    labels = np.asarray(groups, dtype=None if hasattr(groups, "__array__") else object)
    codes: Indices = pd.factorize(labels.ravel())[0]
    if len(codes) != n_rows or codes.min() < 0:
        raise ValueError(
            f"`groups` must hold one label for each of the {n_rows:,} rows, with none missing; "
            f"it has {np.count_nonzero(codes >= 0):,}."
        )
    return codes


def check_row_order(name: str, columns: Any, rows: Any, rows_of: str) -> None:
    """Refuse columns that have the pandas index of `rows` in another order."""
    if not isinstance(rows, pd.Series | pd.DataFrame):
        return
    for column in columns.values() if isinstance(columns, Mapping) else [columns]:
        if isinstance(column, pd.Series | pd.DataFrame) and _is_reordered(column.index, rows.index):
            raise ValueError(
                f"`{name}` has the index of {rows_of} in another order, but rows are matched by "
                f"position. Put it in that order, as with .loc[{rows_of}.index], or if the "
                "positions are right, drop its index with .to_numpy()."
            )


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    if len(index) != len(other) or index.equals(other):
        return False
    labels = np.concatenate([each.to_numpy(dtype=object) for each in (index, other)])
    own, others = np.split(pd.factorize(labels)[0], 2)
    return not np.array_equal(own, others) and np.array_equal(np.sort(own), np.sort(others))


def spread(n_rows: int, most: int) -> Indices:
    """Give at most so many positions, evenly spaced."""
    return np.arange(n_rows) if n_rows <= most else np.arange(most) * n_rows // most


def _join(top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[Any]:
    if not len(top) or not len(bottom):
        return top if len(top) else bottom
    mixes_dates = (top.dtype.kind in "Mm") != (bottom.dtype.kind in "Mm")
    return np.concatenate([top, bottom], dtype=object if mixes_dates else None)


def _values_of(column: pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _is_small_and_plain(frame: pd.DataFrame) -> bool:
    """Tell whether a frame has few rows and one kind of number, so is best read whole."""
    if len(frame) > _FEW_ROWS or len(dtypes := set(frame.dtypes)) != 1:
        return False
    dtype = dtypes.pop()
    return isinstance(dtype, np.dtype) and dtype.kind in _NUMBERS


def _as_array(data: Any) -> NDArray[Any]:
    if isinstance(data, pd.Series | pd.Index):
        return plain_column(data.array)
    if isinstance(data, list | tuple):
        return _list_as_array(data)
    try:
        if hasattr(data, "detach"):  # a tensor, which may track gradients or sit on a device
            data = data.detach().cpu()
        # Without `__array__`, NumPy would load a lazy data set one row at a time.
        array = np.asarray(data) if hasattr(data, "__array__") else None
    except Exception as error:  # the container's own code runs here
        raise UnreadableError from error
    if array is None or array.ndim == 0:
        raise UnreadableError
    return array


def _list_as_array(rows: list[Any] | tuple[Any, ...]) -> NDArray[Any]:
    first = rows[0] if len(rows) else None
    cells = first if isinstance(first, list | tuple) else [first]
    if not any(isinstance(cell, str | bytes) for cell in cells):
        with suppress(TypeError, ValueError, RuntimeError):
            if (array := np.array(rows)).dtype.kind in _NUMBERS:
                return array
    if isinstance(first, list | tuple | np.ndarray):
        with suppress(TypeError, ValueError):  # rows of unequal shapes stay whole
            return np.array(rows, dtype=object)
    return np.fromiter(rows, dtype=object, count=len(rows))


def _holds_numbers(values: Any) -> bool:
    if isinstance(values, nw.Series):
        return values.dtype.is_numeric()
    return values.dtype.kind in _NUMBERS


def _is_single_precision(values: Any) -> bool:
    if isinstance(values, nw.Series):
        return values.dtype == nw.Float32
    # pandas' nullable and Arrow-backed types name the NumPy type that they stand for.
    return bool(getattr(values.dtype, "numpy_dtype", values.dtype) == np.float32)


def plain_column(values: Any) -> NDArray[Any]:
    """Give a column as numbers, as dates, or else as objects."""
    if isinstance(values, pd.arrays.PeriodArray):
        values = values.to_timestamp()
    if isinstance(values, pd.arrays.DatetimeArray) and values.tz is not None:
        values = values.tz_convert(None)
    try:
        array = np.asarray(values)
    except Exception as error:  # such as polars' integers of 128 bits
        raise UnreadableError from error
    if array.ndim > 1:  # a column of lists
        return np.fromiter(array, dtype=object, count=len(array))
    if array.dtype.kind in _NUMBERS + "Mm":
        return array
    array = array.astype(object, copy=False)
    kind = pd.api.types.infer_dtype(array)
    with suppress(TypeError, ValueError, OverflowError):  # beyond what floats or pandas can hold
        if kind in ("integer", "floating", "mixed-integer-float", "boolean", "decimal"):
            return np.where(pd.isna(array), np.nan, array).astype(float)
        if kind in ("date", "datetime", "datetime64"):
            return pd.to_datetime(array, utc=True).tz_convert(None).to_numpy()
    return array


def hash_cells(cells: NDArray[Any], *, single_precision: bool = False) -> Hashes:
    """Hash numbers in any shape, or a column of anything else. Zero hashes to zero.

    No hash depends on a unit of time, or on how a missing value is written: those change between
    releases of pandas.
    """
    if cells.dtype.kind in "biuf":
        return _hash_numbers(cells, single_precision)
    missing = pd.isna(cells)
    if cells.dtype.kind in "Mm":
        ticks = cells.astype(f"{cells.dtype.kind}8[us]").view(np.int64)
        return _hash_numbers(np.where(missing, np.nan, ticks))
    hashes, present = _hash_numbers(np.full(len(cells), np.nan)), cells[~missing]
    if pd.api.types.infer_dtype(present) == "string":
        with suppress(UnicodeEncodeError):  # such as half of an emoji
            hashes[~missing] = hash_array(present, categorize=False)
            return hashes
    numeric = np.array([_is_number(cell) for cell in cells], bool) & ~missing
    hashes[numeric] = _hash_numbers(cells[numeric].astype(float), single_precision)
    others = ~numeric & ~missing
    as_bytes = np.array([_as_bytes(cell) for cell in cells[others]], dtype=object)
    hashes[others] = hash_array(as_bytes, categorize=False)
    return hashes


def column_weights(columns: NDArray[Any]) -> Hashes:
    """Give each column an odd number, by which the hashes of its cells are multiplied."""
    return _mix(_mix((columns.astype(np.uint64) + np.uint64(1)) * _ODD)) | np.uint64(1)


def with_targets(features: Hashes, targets: Hashes) -> Hashes:
    """Join the hashes of the rows' features and of their targets."""
    return features + targets * _ODD


def fingerprint(X: Table, y: Table, rows: Indices) -> str:
    """Digest some rows in their order. Certificates store this, so it must never change."""
    chosen = rows[spread(len(rows), _ROWS_IN_FINGERPRINT)]
    hashes = with_targets(X.row_hashes(chosen), y.row_hashes(chosen))
    return hashlib.sha256(b"%d:" % len(rows) + hashes.astype("<u8").tobytes()).hexdigest()


def _mix(bits: Hashes) -> Hashes:
    """Scramble in place, one to one."""
    bits ^= bits >> np.uint64(31)
    bits *= _ODD
    bits ^= bits >> np.uint64(29)
    return bits


def _hash_numbers(cells: NDArray[Any], single_precision: bool = False) -> Hashes:
    if single_precision:
        with np.errstate(over="ignore"):
            cells = cells.astype(np.float32)
    numbers = np.add(cells, 0.0, dtype=float)  # adding turns -0.0 into 0.0
    if cells.dtype.kind == "f" and (missing := np.isnan(numbers)).any():
        numbers[missing] = np.nan  # NaNs differ in their bits
    return _mix(numbers.view(np.uint64))


def _is_number(cell: Any) -> bool:
    return isinstance(cell, _NUMBER) or (isinstance(cell, int) and cell.bit_length() <= 64)


def _as_bytes(cell: Any) -> bytes:
    if isinstance(cell, str | pd.Interval | pd.Period | datetime.date | datetime.time):
        return str(cell).encode(errors="surrogatepass")
    try:
        return hashlib.sha256(cloudpickle.dumps(cell)).hexdigest().encode()
    except Exception as error:  # the cell's own code runs here
        raise UnreadableError from error
