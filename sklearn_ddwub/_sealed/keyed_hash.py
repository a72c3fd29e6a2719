"""Hash ids under a key, so that equal ids hash alike in any dtype, release and machine.

Stores depend on every bit of this. docs/file-format.md specifies the messages.
"""

import datetime
import hashlib
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

from .._tables import Hashes

# Each message is a Python object, so only so many are in memory at a time.
_AT_ONCE = 2**16


def hash_values(values: Any, seed: str) -> Hashes:
    """Hash a column, or the rows of a ``MultiIndex``. None of the values may be missing."""
    sliceable = values.iloc if isinstance(values, pd.Series) else values
    parts = (sliceable[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))
    return np.concatenate([np.empty(0, np.uint64), *(_hash_part(part, seed) for part in parts)])


def _hash_part(values: Any, seed: str) -> Hashes:
    if isinstance(values, pd.MultiIndex):
        levels = [values.get_level_values(level) for level in range(values.nlevels)]
        parts = [hash_values(level, seed) for level in levels]
        return parts[0] if len(parts) == 1 else hash_words(parts, seed, "tuple")
    if isinstance(getattr(values, "dtype", None), pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    if isinstance(getattr(values, "dtype", None), pd.DatetimeTZDtype):
        values = pd.DatetimeIndex(values).tz_convert(None)
    array = np.asarray(values)
    if array.dtype.kind in "biu":
        return hash_words([array], seed, "integer")
    if array.dtype.kind == "f":
        return _hash_floats(array.astype(float), seed)
    if array.dtype.kind in "Mm":
        seconds = array.astype(f"{array.dtype.kind}8[s]")
        parts = [seconds.view(np.int64), (array - seconds).astype("m8[ns]").view(np.int64)]
        return hash_words(parts, seed, "time")
    return _hash_objects(array.astype(object, copy=False), seed)


def hash_words(columns: list[Any], seed: str, kind: str) -> Hashes:
    """Hash messages that consist of one 64-bit integer from each column."""
    words = np.column_stack([column.astype("<u8") for column in columns])
    # As bytes, because pandas ignores the key when it hashes numbers.
    return _hash_bytes(words.view(f"V{8 * len(columns)}").ravel().astype(object), seed, kind)


def _hash_bytes(messages: NDArray[Any], seed: str, kind: str) -> Hashes:
    key = hashlib.sha256(f"{seed}:{kind}".encode()).hexdigest()[:16]
    return hash_array(messages, hash_key=key, categorize=False)


def _hash_floats(numbers: NDArray[np.float64], seed: str) -> Hashes:
    whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
    hashes = np.empty(len(numbers), np.uint64)
    hashes[whole] = hash_words([numbers[whole].astype(np.int64)], seed, "integer")
    hashes[~whole] = hash_words([numbers[~whole].view(np.uint64)], seed, "float")
    return hashes


def _hash_objects(cells: NDArray[Any], seed: str) -> Hashes:
    if (inferred := pd.api.types.infer_dtype(cells)) == "integer":
        with suppress(OverflowError):
            return hash_values(cells.astype(np.int64), seed)
    if inferred == "string":
        messages = [text.encode("utf-8", "surrogatepass") for text in cells]
        return _hash_bytes(np.array(messages, object), seed, "text")
    hashes = np.empty(len(cells), np.uint64)
    plain = np.fromiter(map(_plain, cells), object, len(cells))
    codes, types = pd.factorize(np.fromiter(map(type, plain), object, len(plain)))
    for code, kind in enumerate(types):
        alike = plain[codes == code]
        if kind is tuple:
            typed: Any = pd.MultiIndex.from_tuples(alike)
        elif kind is pd.Timestamp:
            typed = pd.to_datetime(alike, utc=True)
        elif kind is pd.Timedelta:
            typed = pd.to_timedelta(alike)
        else:
            typed = alike.astype({int: np.uint64, float: float, str: object}[kind])
        hashes[codes == code] = hash_values(typed, seed)
    return hashes


def _plain(cell: Any) -> Any:
    """Give the int, float, str, tuple, Timestamp or Timedelta that stands for a value."""
    if isinstance(cell, str | UUID):
        return str(cell)
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(cell)
    if isinstance(cell, Real | Decimal | np.bool_):
        number: Any = cell
        if not (abs(float(number)) < np.inf and number == int(number)):
            return float(number)
        return int(number) % 2**64 if -(2**63) <= int(number) < 2**64 else str(int(number))
    if isinstance(cell, datetime.date | np.datetime64):
        return pd.Timestamp(cell)
    if isinstance(cell, pd.Period):
        return cell.to_timestamp()
    if isinstance(cell, bytes):
        return cell.decode("utf-8", "surrogateescape")
    if isinstance(cell, tuple):
        return tuple(cell)
    raise ValueError(
        f"A sealed hold-out cannot recognise a value of type {type(cell).__name__} in a later run. "
        "Use numbers, text or dates as ids and as targets."
    )
