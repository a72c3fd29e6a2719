"""The selector's parameters as one typed object, and the checks that each can take on its own."""

import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory

from .._scores import Loss, for_sklearn
from .._sealed import SealedHoldout
from .._search import DEFAULT_N_ITER, Candidate, check_can_time_out, list_candidates

_MAX_SEED = 2**32


@dataclass(frozen=True)
class Settings:
    """The parameters of ``DDWUBSelector``, which documents them."""

    estimator: Any
    param_grid: Any
    param_distributions: Any
    n_iter: int | None
    scoring: Any
    n_jobs: int | None
    refit: bool | str | Callable[[dict[str, Any]], int]
    cv: Any
    verbose: int
    pre_dispatch: int | str
    error_score: float | str
    return_train_score: bool
    holdout: float | SealedHoldout | None
    delta: float
    bound: str
    loss: Loss | None
    require: Any
    baseline: Any
    assume_iid: bool
    prior: Any
    race: bool
    ensemble: bool
    memory: str | os.PathLike[str] | Memory | None
    timeout: float | None
    random_state: int | np.random.RandomState | None

    def check(self) -> None:
        """Refuse a setting that is wrong whatever the others and the data are."""
        for name, (expected, is_valid) in _EXPECTED.items():
            if not is_valid(value := getattr(self, name)):
                raise ValueError(f"`{name}` must be {expected}; got {value!r}.")
        clashes = {
            "holdout=None, which gives no certificate": self.holdout is None,
            "race=True, which drops candidates by the deciding score alone": self.race,
            "a callable `refit`, which could pick a candidate that fails": callable(self.refit),
        }
        if self.require and (clash := next(filter(clashes.get, clashes), None)):
            raise ValueError(f"`require` cannot be used with {clash}. Leave one of them out.")
        if self.ensemble and (self.require or self.prior is not None or callable(self.refit)):
            raise ValueError(
                "ensemble=True cannot be used with `require`, `prior` or a callable `refit`, each "
                "of which picks one candidate in its own way. Leave one of them out."
            )
        if self.timeout:
            check_can_time_out()

    @property
    def sklearn_scoring(self) -> Any:
        """`scoring` as scikit-learn reads it, which has no name for scores such as specificity."""
        return None if self.scoring is None else for_sklearn(self.scoring)

    @property
    def grid(self) -> Any:
        """The settings to try or to draw from, under whichever name they were given."""
        if self.param_grid is not None and self.param_distributions is not None:
            raise ValueError("Give `param_grid` or `param_distributions`, not both.")
        return self.param_distributions if self.param_grid is None else self.param_grid

    def candidates(self) -> list[Candidate]:
        """List the candidates, drawing them as ``RandomizedSearchCV`` does if that is asked."""
        n_iter = self.n_iter or (None if self.param_distributions is None else DEFAULT_N_ITER)
        return list_candidates(self.estimator, self.grid, n_iter, self.random_state)

    @property
    def deciding_metric(self) -> str | None:
        """The metric that `refit` names, if it names one."""
        return self.refit if isinstance(self.refit, str) else None

    @property
    def named_baseline(self) -> tuple[str | None, Any]:
        """The baseline's name if it was given one, and its estimator."""
        return _with_name(self.baseline)

    def selects_among(self, metrics: list[str]) -> bool:
        """Tell whether a winner is wanted under several metrics; refuse if none is to decide."""
        if self.refit and not callable(self.refit) and self.refit not in metrics:
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a "
                f"callable to refit, or to False. The keys are {metrics}; got {self.refit!r}."
            )
        return bool(self.refit)

    def draw_seed(self) -> int:
        """Turn `random_state` into an integer, which a certificate can record."""
        if self.random_state is None:  # NumPy's global generator is often seeded with a constant
            return secrets.randbelow(_MAX_SEED)
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(_MAX_SEED, dtype=np.int64))
        return int(self.random_state)

    def cache_folder(self) -> Path | None:
        """Give the folder for finished work, if there is to be one."""
        location = self.memory.location if isinstance(self.memory, Memory) else self.memory
        return None if location is None else Path(location).expanduser().resolve() / "sklearn_ddwub"


def _with_name(value: Any) -> tuple[str | None, Any]:
    is_pair = isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str)
    return value if is_pair else (None, value)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not _is_flag(value)


def _is_count(value: Any) -> bool:
    return _is_number(value, Integral) and value >= 1


_EXPECTED: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "holdout": (
        "a share between 0 and 1, a whole number of rows, a SealedHoldout, or None",
        lambda v: (
            isinstance(v, SealedHoldout | None) or _is_count(v) or (_is_number(v) and 0 < v < 1)
        ),
    ),
    "n_iter": ("None or a positive integer", lambda v: v is None or _is_count(v)),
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
    "require": (
        "None or a dict such as {'precision': 0.9}",
        lambda v: v is None or isinstance(v, Mapping),
    ),
    "baseline": (
        "None, an estimator to train, or a trained one in FrozenEstimator; to name it, a "
        "(name, estimator) pair",
        lambda v: v is None or _is_estimator(_with_name(v)[1]),
    ),
    "assume_iid": ("True or False", _is_flag),
    "ensemble": ("True or False", _is_flag),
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
