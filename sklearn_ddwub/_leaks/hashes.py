"""A 64-bit hash of each cell, which depends on its value and not on how it is stored."""

import datetime
import hashlib
from contextlib import suppress
from decimal import Decimal
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_NUMBER = (float, Decimal, np.bool_, np.integer, np.floating)


class UnreadableError(Exception):
    """The values in a container cannot be read or compared."""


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
