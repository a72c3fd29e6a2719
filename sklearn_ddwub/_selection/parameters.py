"""Refuse bad settings before any work is done."""

import os
from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory
from sklearn.utils import check_random_state

from .._search.dispatch import check_can_time_out

_MAX_SEED = 2**32


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not _is_flag(value)


_EXPECTED: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "holdout": (
        "a share between 0 and 1, or a whole number of rows",
        lambda v: v >= 1 if _is_number(v, Integral) else _is_number(v) and 0 < v < 1,
    ),
    "n_jobs": (
        "None or a non-zero integer",
        lambda v: v is None or (_is_number(v, Integral) and v),
    ),
    "refit": (
        "True, False, a metric's name or a callable",
        lambda v: _is_flag(v) or isinstance(v, str) or callable(v),
    ),
    "verbose": (
        "an integer from 0 up",
        lambda v: isinstance(v, Integral | np.bool_) and int(v) >= 0,
    ),
    "pre_dispatch": ("an integer or a string", lambda v: isinstance(v, Integral | str)),
    "error_score": ("a number or 'raise'", lambda v: _is_number(v) or v == "raise"),
    "return_train_score": ("True or False", _is_flag),
    "race": ("True or False", _is_flag),
    "memory": (
        "None, a folder or a joblib.Memory",
        lambda v: isinstance(v, str | os.PathLike | Memory | None),
    ),
    "timeout": (
        "None or a positive number of seconds",
        lambda v: v is None or (_is_number(v) and 0 < v < inf),
    ),
    "random_state": (
        "an integer from 0 to 2**32 - 1, a RandomState or None",
        lambda v: (
            isinstance(v, np.random.RandomState | None)
            or (_is_number(v, Integral) and 0 <= v < _MAX_SEED)
        ),
    ),
}


def check_parameters(selector: Any) -> None:
    """Check each setting that can be judged on its own."""
    for name, (expected, is_valid) in _EXPECTED.items():
        if not is_valid(value := getattr(selector, name)):
            raise ValueError(f"`{name}` must be {expected}; got {value!r}.")
    if selector.timeout:
        check_can_time_out()


def draw_seed(random_state: Any) -> int:
    """Give an integer, which a certificate can record."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(_MAX_SEED, dtype=np.int64))


def memory_folder(memory: Any) -> Path | None:
    """Create the folder for finished work, so that a bad path shows at once."""
    location = memory.location if isinstance(memory, Memory) else memory
    if location is None:
        return None
    folder = Path(location).expanduser().resolve() / "sklearn_ddwub"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
