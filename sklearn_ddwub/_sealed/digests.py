"""Recognise a search and its predictions when they come again, in any process.

The cache's keys would not do: they change with the last bit of a trained model, and with any edit
to a library. Here a model is its class and its parameters, and a function is its name. What that
leaves out shows in the predictions.
"""

import hashlib
from collections.abc import Mapping, Set
from contextlib import suppress
from functools import cached_property, partial
from inspect import isroutine
from typing import Any

import numpy as np

from .._scores import dense
from .._tables import Hashes, Table, UnreadableError
from .keyed_hash import hash_values

# These say where and how fast a search runs.
_IGNORED = {"holdout", "memory", "n_jobs", "pre_dispatch", "verbose"}


def digest(value: Any, seed: str) -> str:
    """Digest estimators, settings or data under a store's seed."""
    return hashlib.sha256(f"{seed}:{_outline(value)!a}".encode()).hexdigest()[:32]


def _outline(value: Any, in_object: bool = False) -> Any:
    """Reduce a value to plain ones, with no address, and no order that varies between runs."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | bytes | int | None):
        return value
    if isinstance(value, float):
        return f"{value:.12g}"  # np.logspace differs between machines in the last digit
    outline = partial(_outline, in_object=in_object)
    if isinstance(value, partial):
        return outline([value.func, value.args, value.keywords])
    if isinstance(value, type | np.ufunc) or isroutine(value):
        return getattr(value, "__name__", None)
    if isinstance(value, Mapping):
        kept = (item for item in value.items() if item[0] not in _IGNORED)
        return sorted(map(outline, kept), key=repr)
    if isinstance(value, Set):
        return sorted(map(outline, value), key=repr)
    if isinstance(value, list | tuple | range):
        return [*map(outline, value)]
    if hasattr(value, "get_params"):
        return [type(value).__name__, outline(value.get_params(deep=False))]
    if hasattr(value, "shape"):
        with suppress(UnreadableError):
            table = Table(value, single_precision=True)
            return hashlib.sha256(table.row_hashes().astype("<u8").tobytes()).hexdigest()
    # An object inside another, such as a logger, may lead anywhere, so its class must do.
    attributes = {} if in_object else getattr(value, "__dict__", {})
    settings = {
        name: each
        for name, each in attributes.items()
        if not (name.endswith("_") or isinstance(getattr(type(value), name, None), cached_property))
    }
    return [type(value).__name__, _outline(settings, in_object=True)]


def sketch(predictions: Any, ids: Hashes, seed: str) -> float:
    """Give the predictions' component in a random direction, which the rows' ids fix.

    Other predictions move it, while rounding and the order of the rows do not.
    """
    values = dense(predictions).reshape(len(ids), -1)
    if values.dtype.kind not in "biuf":
        values = _uniform(hash_values(values.ravel().astype(str), seed)).reshape(values.shape)
    values = np.nan_to_num(values.astype(float), posinf=1.0, neginf=-1.0)
    rows = values @ np.sqrt(np.arange(1, values.shape[1] + 1))
    return float(_uniform(ids) @ rows / (np.linalg.norm(rows) or 1.0))


def _uniform(hashes: Hashes) -> Any:
    return (hashes % np.uint64(2**32)) / 2**31 - 1
