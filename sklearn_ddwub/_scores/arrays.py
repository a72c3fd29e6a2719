"""Turn targets and predictions, as users have them, into plain arrays of matching shapes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]

_NUMBERS = {"boolean", "integer", "floating", "mixed-integer-float"}


def dense(data: Any) -> Array:
    """Return any array-like or sparse matrix as an array, with NaN in any masked cell."""
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        return np.where(data.mask, np.nan, data.data.astype(object))
    is_sparse: bool = sparse.issparse(data)
    return data.toarray() if is_sparse else np.asarray(data)


class Response(NamedTuple):
    """What a model gave for some rows, and the classes that any columns of it are for."""

    values: Any
    classes: Any = None

    def take(self, rows: Array) -> "Response":
        """Keep some of the rows."""
        if isinstance(self.values, list) and np.ndim(self.values[0]) == 2:  # a table per output
            return Response([dense(table)[rows] for table in self.values], self.classes)
        return Response(dense(self.values)[rows], self.classes)


def is_storable(value: Any) -> bool:
    """Return whether JSON gives a value, or a tuple of values, back as it was."""
    if isinstance(value, tuple):
        return all(map(is_storable, value))
    if isinstance(value, float | np.floating):
        return bool(np.isfinite(value)) and not isinstance(value, np.longdouble)
    return value is None or isinstance(value, str | int | np.integer | np.bool_)


def as_values(data: Any, name: str, *, fix: str = "") -> Array:
    """Return `data` as an array without missing values; a single column becomes a vector."""
    if data is None:
        raise ValueError(f"A loss needs {name}, but it is None.")
    values = dense(data)
    if values.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions; got shape {values.shape}.")
    if values.dtype.kind in "fO" and (missing := pd.isna(values)).any():
        raise ValueError(
            f"{name} has missing values (NaN, None or masked), the first in row "
            f"{np.nonzero(missing)[0][0]}. {fix or 'A loss cannot be computed for such rows.'}"
        )
    if values.dtype == object and pd.api.types.infer_dtype(values.ravel()) in _NUMBERS:
        values = np.array(values.tolist())
    return values[:, 0] if values.shape[1:] == (1,) else values


def as_numbers(data: Any, name: str) -> Array:
    """Return `data` as floats."""
    values = as_values(data, name)
    try:
        return values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"This loss needs numbers, but {name} holds others: {error}.") from error


def has_fractions(values: Array) -> bool:
    """Return whether any value is a number but not a whole one, and so no label."""
    return values.dtype.kind == "f" and bool((values != np.floor(values)).any())


def sorted_classes(labels: Any, name: str) -> Array:
    """Return the distinct labels, ascending."""
    values = np.asarray(labels)
    try:
        return np.unique(values)
    except TypeError as error:
        types = " and ".join(sorted({type(label).__name__ for label in values}))
        raise ValueError(
            f"{name} mixes labels of the types {types}. Encode all in one way, such as text."
        ) from error


def predicted_labels(response: Any, truth: Array) -> Array:
    """Return the predictions as labels that can be compared with `truth`."""
    labels = same_shape(as_values(response, "the prediction"), truth)
    if labels.size and isinstance(labels.flat[0], str) != isinstance(truth.flat[0], str):
        raise ValueError(
            f"Text labels never equal numeric ones: y holds {truth.ravel()[:1].tolist()[0]!r} "
            f"and the prediction {labels.ravel()[:1].tolist()[0]!r}. Encode both in the same way."
        )
    return labels


def same_shape(predictions: Array, truth: Array) -> Array:
    """Return `predictions`, unless broadcasting them against `truth` would mix rows."""
    if predictions.shape != truth.shape:
        raise ValueError(
            f"The prediction has shape {predictions.shape}, but y has shape {truth.shape}."
        )
    return predictions


def one_per_row(labels: Array) -> Array:
    """Return `labels`, unless a row has several."""
    if labels.ndim != 1:
        raise ValueError(f"This loss or score needs one label per row; y has shape {labels.shape}.")
    return labels


def positions(labels: Array, classes: Any) -> Array:
    """Return each label's position in `classes`, or -1 where it is none of them."""
    codes, distinct = pd.factorize(one_per_row(labels))
    known = {label: position for position, label in enumerate(np.asarray(classes).tolist())}
    return np.array([known.get(label, -1) for label in distinct.tolist()], dtype=int)[codes]


def class_scores(response: Any, truth: Array, classes: Any) -> Array:
    """Return a column of scores per class; a single column is the second class's probability."""
    if classes is None:
        raise ValueError("This loss needs classes: the label that each column of scores is for.")
    scores = as_numbers(response, "the prediction")
    if scores.ndim == 1:
        scores = np.column_stack([1 - scores, scores] if len(classes) == 2 else [scores])
    if scores.shape != (len(truth), len(classes)):
        raise ValueError(
            f"Expected scores for {len(truth)} rows and {len(classes)} classes; got shape "
            f"{scores.shape}."
        )
    return scores


@dataclass(frozen=True)
class KnownTargets:
    """What is known of the targets without the held-out rows."""

    y_train: Any
    model_classes: Any

    @cached_property
    def _values(self) -> Array:
        return as_values(self.y_train, "y")

    @property
    def n_outputs(self) -> int:
        if self.y_train is None:
            per_output = isinstance(self.model_classes, list) and np.ndim(self.model_classes[0])
            return len(self.model_classes) if per_output else 1
        return self._values.shape[1] if self._values.ndim == 2 else 1

    @property
    def are_indicators(self) -> bool:
        """Whether several outputs each say if a row has a label: by 0, and by one other code."""
        values = np.hstack(self.model_classes) if self.y_train is None else self._values
        return values.dtype.kind in "biuf" and len(pd.unique(values[values != 0])) <= 1

    @cached_property
    def classes(self) -> tuple[Any, ...]:
        """The sorted labels of a single output; empty if they are unknown."""
        labels = self.model_classes if self.y_train is None else self._values
        if labels is None or self.n_outputs > 1:
            return ()
        return tuple(sorted_classes(pd.unique(np.asarray(labels)), "y").tolist())
