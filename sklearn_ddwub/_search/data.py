"""Slice users' data by position, leaving each container the type that it came as."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.multiclass import type_of_target

from .._tables import Indices as Indices


def count_rows(data: Any) -> int | None:
    """Give the length of an array-like, and None for anything else."""
    if hasattr(type(data), "get_features"):  # CatBoost's Pool has a shape, but cannot be indexed
        return None
    if shape := getattr(data, "shape", None):
        return int(shape[0])
    if hasattr(data, "shape") or isinstance(data, str | bytes | Mapping | set):
        return None
    return len(data) if hasattr(data, "__len__") and hasattr(data, "__getitem__") else None


def take_rows(data: Any, indices: Indices) -> Any:
    """Select rows by position."""
    return _safe_indexing(data.tocsr() if hasattr(data, "tocsr") else data, indices)


def take_columns(kernel: Any, indices: Indices) -> Any:
    """Select the columns of a precomputed kernel by position."""
    if isinstance(kernel, np.ndarray):
        return kernel.take(indices, axis=1)  # indexing gives Fortran order, which SVMs must copy
    return _safe_indexing(kernel.tocsr() if hasattr(kernel, "tocsr") else kernel, indices, axis=1)


def copy_rows(data: Any) -> Any:
    """Copy data before handing it to code that may write into it.

    The order in memory is kept, since sums over it round differently in their last digit.
    """
    if isinstance(data, np.ndarray):
        return np.array(data, order="K", subok=not isinstance(data, np.memmap))
    if isinstance(data, pd.DataFrame):
        # `copy` makes a frame column-major, and `take` may copy nothing if given 0, 1, 2, ...
        return data.take(np.arange(-len(data), 0))
    return data.copy() if hasattr(data, "copy") else data


@dataclass(frozen=True)
class Rows:
    """Features and targets, with everything else that has a value per row."""

    X: Any
    y: Any
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, dict[str, Any]] = field(default_factory=dict)
    groups: Indices | None = None

    @classmethod
    def checked(cls, X: Any, y: Any, names: tuple[str, str] = ("X", "y")) -> "Rows":
        """Refuse features and targets that do not line up."""
        X, y = (data if count_rows(data) is not None else indexable(data)[0] for data in (X, y))
        n_samples = count_rows(X)
        if not n_samples:
            raise ValueError(f"`{names[0]}` has 0 sample(s), but must hold at least one row.")
        if y is not None and count_rows(y) != n_samples:
            raise ValueError(
                f"Found inconsistent numbers of samples: `{names[0]}` has {n_samples} rows and "
                f"`{names[1]}` has {count_rows(y)}. Give one target for each row."
            )
        return cls(*indexable(X, y))

    def __len__(self) -> int:
        return count_rows(self.X) or 0

    def take(self, indices: Indices) -> "Rows":
        """Select rows by position."""
        return self._map(lambda data: take_rows(data, indices))

    def copy(self) -> "Rows":
        """Copy the rows, so that an estimator with ``copy=False`` harms no other."""
        return self._map(copy_rows)

    def _map(self, change: Callable[[Any], Any]) -> "Rows":
        n_samples = len(self)

        def per_row(value: Any) -> Any:
            return change(value) if count_rows(value) == n_samples else value

        def each(params: dict[str, Any]) -> dict[str, Any]:
            return {name: per_row(value) for name, value in params.items()}

        score_params = {name: each(params) for name, params in self.score_params.items()}
        return Rows(
            change(self.X),
            per_row(self.y),
            each(self.fit_params),
            score_params,
            per_row(self.groups),
        )

    @property
    def is_square(self) -> bool:
        """Whether the features could be a precomputed kernel."""
        return getattr(self.X, "shape", None) == (len(self), len(self))

    @property
    def group_codes(self) -> Indices | None:
        """The groups, numbered from 0 without gaps."""
        return None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def labels(self) -> NDArray[Any] | None:
        """The targets as a flat array, if they are one class label per row."""
        if self.y is None or type_of_target(self.y) not in ("binary", "multiclass"):
            return None
        return np.asarray(self.y).ravel()


class TrainTest(NamedTuple):
    """Rows to fit on and rows to score on."""

    train: Rows
    test: Rows

    def with_features(self, X_train: Any, X_test: Any) -> "TrainTest":
        """Describe the same rows by other features."""
        return TrainTest(replace(self.train, X=X_train), replace(self.test, X=X_test))

    def kernel(self, columns: Indices) -> "TrainTest":
        """Keep the columns of a precomputed kernel that stand for the training rows."""
        return self.with_features(*(take_columns(rows.X, columns) for rows in self))


@dataclass(frozen=True, eq=False)
class Split:
    """Positions of the training and the test rows.

    ``test`` is None where the test rows are ``X_holdout``. ``fold`` counts the splits of a
    cross-validation from 0, and is None for the hold-out.
    """

    train: Indices
    test: Indices | None
    fold: int | None = None


@dataclass(frozen=True)
class Data:
    """The rows that were given as ``X``, and any that were given as ``X_holdout``."""

    rows: Rows
    given_holdout: Rows | None

    def test_rows(self, split: Split) -> Rows:
        """Cut the rows that a split is scored on."""
        if split.test is not None:
            return self.rows.take(split.test)
        assert self.given_holdout is not None
        return self.given_holdout

    def cut(self, split: Split) -> TrainTest:
        """Cut both sides of a split."""
        return TrainTest(self.rows.take(split.train), self.test_rows(split))
