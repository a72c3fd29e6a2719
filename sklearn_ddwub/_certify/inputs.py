"""Read error counts, tables of losses and predictions in the forms that users have them."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from .._guarantee import pack_table
from .._scores import Array, check_range, dense
from .._tables import named_columns
from .missing import check_missing

_CELLS_PER_BLOCK = 2**20


def candidate_names(keys: Sequence[Any]) -> tuple[str, ...]:
    """Return the names that a certificate prints."""
    return tuple(f"candidate {key}" if isinstance(key, int) else str(key) for key in keys)


def read_counts(errors: Any, n_samples: Any) -> tuple[Sequence[Any], NDArray[np.int64], int]:
    """Return the candidates' keys, their error counts and the number of rows."""
    if not (
        isinstance(n_samples, Real) and float(n_samples) >= 1 and float(n_samples).is_integer()
    ):
        raise ValueError(
            "n_samples must be the number of held-out rows, one whole number for all candidates; "
            f"got {n_samples!r}."
        )
    n_rows = int(float(n_samples))
    if isinstance(errors, pd.DataFrame) and errors.shape[1] == 1:
        errors = errors.iloc[:, 0]
    named = isinstance(errors, Mapping | pd.Series)
    counts = _as_floats(list(errors.values()) if isinstance(errors, Mapping) else errors, "errors")
    if counts.ndim > 1 or not counts.size:
        raise ValueError(
            f"errors must hold one count per candidate, and at least one; got shape {counts.shape}."
            " For a matrix of losses, use certify."
        )
    counts = counts.reshape(-1)
    if counts.size == n_rows > 2 and set(np.unique(counts)) == {0, 1}:
        raise ValueError(
            "errors has a 0 or a 1 for each of the n_samples rows, so it seems to be one model's "
            "losses and not a count per candidate. Pass their sum, or use certify."
        )
    keys = list(errors.keys()) if named else range(counts.size)
    problems = {
        "is missing (NaN). Leave no candidate out; count a failed row as an error": np.isnan(
            counts
        ),
        "is negative": counts < 0,
        f"is above n_samples={n_rows}": counts > n_rows,
        "is not a whole number. Pass counts of errors, not rates": counts != np.floor(counts),
    }
    for problem, found in problems.items():
        if found.any():
            j = int(found.argmax())
            raise ValueError(
                f"The error count of candidate {keys[j]!r}, {counts[j]:.15g}, {problem}."
            )
    return keys, counts.astype(np.int64), n_rows


def read_predictions(predictions: Any) -> tuple[Sequence[Any], list[Any]]:
    """Return the candidates' keys, and each one's predictions."""
    if (pairs := named_columns(predictions)) is not None:
        _check_aligned(pairs, "predictions")
    else:
        table = dense(_as_table(predictions, "predictions"))
        if not table.ndim:
            raise ValueError(f"predictions must have a column per candidate; got {predictions!r}.")
        pairs = list(enumerate([table] if table.ndim == 1 else np.moveaxis(table, 1, 0)))
    if not pairs:
        raise ValueError("predictions must have a column per candidate, and at least one.")
    return [key for key, _ in pairs], [values for _, values in pairs]


def find_baseline(baseline: Any, keys: Sequence[Any]) -> tuple[int | None, Sequence[Any]]:
    """Return the position of the column that `baseline` names, and the keys of the others."""
    if baseline is None:
        return None, keys
    found = [j for j, key in enumerate(keys) if isinstance(baseline, Hashable) and key == baseline]
    if len(found) != 1:
        raise ValueError(
            f"`baseline` must name exactly one column, of {list(keys[:10])}"
            f"{' and more' if len(keys) > 10 else ''}; got {baseline!r:.60}."
        )
    if len(keys) == 1:
        raise ValueError("The baseline is the only column, so no candidate is left. Add one.")
    return found[0], [*keys[: found[0]], *keys[found[0] + 1 :]]


@dataclass(frozen=True)
class Reading:
    """What the cells of a table mean. They lie from `low` to `high`, or are 0 or 1."""

    low: float = 0.0
    high: float = 1.0
    is_zero_one: bool = True
    greater_is_better: bool = False
    fills_missing: bool = False

    @classmethod
    def checked(cls, loss_range: Any, greater_is_better: Any, missing: Any) -> Self:
        if not isinstance(greater_is_better, bool | np.bool_):
            raise TypeError(f"greater_is_better must be True or False; got {greater_is_better!r}.")
        low, high = (0.0, 1.0) if loss_range is None else check_range(loss_range)
        return cls(low, high, loss_range is None, bool(greater_is_better), check_missing(missing))

    def filled(self, cells: Array, *, with_best: bool = False) -> Array:
        """Fill in the empty cells, if that was asked for."""
        if not self.fills_missing or cells.dtype.kind != "f":
            return cells
        value = self.high if with_best == self.greater_is_better else self.low
        return np.where(np.isnan(cells), value, cells.astype(float, copy=False))


@dataclass(frozen=True)
class LossTable:
    """Results, rows by columns, read a block at a time so that no full copy is made.

    `labels` name every column, and `keys` those of the candidates: all but the one at `baseline`.
    """

    cells: Any
    labels: Sequence[Any]
    n_samples: int
    reading: Reading
    baseline: int | None
    keys: Sequence[Any]

    @classmethod
    def read(
        cls, losses: Any, names: Sequence[Any] | None, reading: Reading, baseline: Any
    ) -> Self:
        if isinstance(names, set | frozenset) or not (names is None or is_list_like(names)):
            raise TypeError(
                "names must be a list with a name per column, in the columns' order; got a "
                f"{type(names).__name__}."
            )
        if not isinstance(losses, pd.DataFrame) and (pairs := named_columns(losses)) is not None:
            _check_aligned(pairs, "losses")
            losses = pd.DataFrame({key: dense(column) for key, column in pairs})
        elif isinstance(losses, pd.Series):
            losses = losses.to_frame()
        labels = getattr(losses, "columns", None) if names is None else names
        if hasattr(losses, "tocsr"):
            losses = losses.tocsr()
        elif not isinstance(losses, pd.DataFrame):
            losses = _as_table(losses, "losses")
            losses = losses[:, None] if losses.ndim == 1 else losses
        if losses.ndim != 2 or not all(losses.shape):
            raise ValueError(
                "losses must have a row per held-out example and a column per candidate, and at "
                f"least one of each; got shape {losses.shape}."
            )
        n_samples, width = losses.shape
        keys = range(width) if labels is None else pd.Index(labels).tolist()
        if len(keys) != width:
            hint = " It seems to be transposed." if len(keys) == n_samples else ""
            raise ValueError(f"There are {len(keys)} names, but losses has {width} columns.{hint}")
        cells = losses.iloc if isinstance(losses, pd.DataFrame) else losses
        return cls(cells, keys, n_samples, reading, *find_baseline(baseline, keys))

    def zero_one(self) -> tuple[bytes, NDArray[np.int64]]:
        """Return the losses as packed bits, and each candidate's number of errors."""
        packed, counts = [], np.zeros(len(self.keys), dtype=np.int64)
        advice = "not 0 or 1. For other losses, declare their range: loss_range=(low, high)"
        for start, block in self._blocks():
            ones = block == 1
            self._require(ones | (block == 0), block, start, advice)
            wrong = ~ones if self.reading.greater_is_better else ones
            if self.baseline is not None:
                wrong = np.delete(wrong, self.baseline, axis=1)
            packed.append(pack_table(wrong))
            counts += wrong.sum(axis=0)
        return b"".join(packed), counts

    def checked_digest(self) -> str:
        """Refuse losses outside the range, and return a digest of them."""
        digest, low, high = hashlib.sha256(), self.reading.low, self.reading.high
        advice = f"outside loss_range=({low:g}, {high:g}). Cap the losses or widen the range"
        for start, stored in self._blocks():
            block = stored.astype("<f8")
            self._require((block >= low) & (block <= high), block, start, advice)
            digest.update(block.tobytes())
        return digest.hexdigest()

    def column(self, j: int) -> Array:
        """Return a candidate's results."""
        return self.reading.filled(self._cells_of(j))

    def baseline_column(self) -> Array:
        """Return the baseline's results, with the best in an empty cell, not to flatter a gain."""
        assert self.baseline is not None
        return self.reading.filled(self._whole_column(self.baseline), with_best=True)

    def row_means(self) -> Array:
        """Return each row's mean over all columns."""
        return np.concatenate([block.mean(axis=1) for _, block in self._blocks()])

    def n_missing(self, j: int) -> int:
        """Count a candidate's empty cells."""
        return int(np.isnan(self._cells_of(j)).sum())

    def n_missing_in_baseline(self) -> int:
        """Count the baseline's empty cells."""
        assert self.baseline is not None
        return int(np.isnan(self._whole_column(self.baseline)).sum())

    def _cells_of(self, j: int) -> Array:
        return self._whole_column(j + (self.baseline is not None and j >= self.baseline))

    def _whole_column(self, position: int) -> Array:
        return self._part(slice(None), slice(position, position + 1))[:, 0].astype(float)

    def _blocks(self) -> Iterator[tuple[int, Array]]:
        step = max(1, _CELLS_PER_BLOCK // len(self.labels))
        for start in range(0, self.n_samples, step):
            yield start, self.reading.filled(self._part(slice(start, start + step), slice(None)))

    def _part(self, rows: slice, columns: slice) -> Array:
        values = dense(self.cells[rows, columns])
        if values.dtype.kind in "biuf":
            return values
        return np.column_stack(
            [
                _as_floats(column, f"The losses of candidate {key!r}")
                for key, column in zip(self.labels[columns], values.T, strict=True)
            ]
        )

    def _require(self, valid: Array, block: Array, start: int, advice: str) -> None:
        if not valid.all():
            row, j = np.argwhere(~valid)[0]
            value = block[row, j]
            problem = "missing (NaN or masked). Give a failed row the worst loss: missing='worst'"
            problem = problem if np.isnan(value) else f"{value}, {advice}"
            raise ValueError(
                f"The loss of candidate {self.labels[j]!r} in row {start + row} is {problem}."
            )


def _check_aligned(columns: Sequence[tuple[Any, Any]], name: str) -> None:
    """Refuse candidates' columns, each given with its key, whose rows do not line up."""
    for key, column in columns:
        if not is_list_like(column):
            raise ValueError(f"{name} needs a value per row for candidate {key!r}; got {column!r}.")
    for (before, previous), (key, column) in pairwise(columns):
        if _length(column) != _length(previous):
            raise ValueError(
                f"Candidate {key!r} has {_length(column)} rows of {name}, but candidate "
                f"{before!r} has {_length(previous)}. Score all on the same rows."
            )
    indexed = [pair for pair in columns if isinstance(pair[1], pd.Series | pd.DataFrame)]
    for (before, previous), (key, column) in pairwise(indexed):
        if not column.index.equals(previous.index):
            raise ValueError(
                f"The {name} of candidates {before!r} and {key!r} have different indexes, but rows "
                "are matched by position. Reindex them alike, or pass arrays if they are in order."
            )


def _as_table(data: Any, name: str) -> Array:
    """Return `data` as an array that keeps its mask, unless its rows differ in length."""
    try:
        return np.asanyarray(data)
    except ValueError as error:
        lengths = [_length(row) if is_list_like(row) else 1 for row in data]
        odd = next((i for i, length in enumerate(lengths) if length != lengths[0]), None)
        if odd is None:
            raise
        raise ValueError(
            f"Item {odd} of {name} has length {lengths[odd]}, but item 0 has {lengths[0]}. Pass a "
            "row per example and a column per candidate, or map each name to its column."
        ) from error


def _length(column: Any) -> int:
    # A sparse matrix has no len.
    return column.shape[0] if hasattr(column, "shape") else len(column)


def _as_floats(data: Any, name: str) -> NDArray[np.float64]:
    values = dense(data)
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    try:
        return values.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers only: {error}.") from error
