"""Expand the estimators and grids that a user gives into a list of candidates."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, ParameterSampler

from .names import name_all

MAX_CANDIDATES = 1_000_000
DEFAULT_N_ITER = 10


@dataclass(frozen=True, slots=True, eq=False)
class Configuration:
    """An estimator that is yet to be made: a template, and parameters to set on its clone.

    ``blank`` is a quicker start than the template, once the parameters' names have been checked.
    """

    template: Any
    overrides: Mapping[str, Any]
    blank: Any = None

    def build(self) -> Any:
        """Make an estimator that shares no state with the user's objects."""
        if self.blank is not None and all(map(is_scalar, self.overrides.values())):
            estimator = copy(self.blank)
            vars(estimator).update(self.overrides)
            return estimator
        estimator = clone(self.template)
        if self.overrides:
            estimator = estimator.set_params(**clone(dict(self.overrides), safe=False))
        return estimator

    @property
    def values(self) -> dict[str, Any]:
        """The template's attributes, with the overrides on top."""
        return {**vars(self.template), **self.overrides}

    @property
    def is_frozen(self) -> bool:
        """Whether the model is already trained."""
        return isinstance(self.template, FrozenEstimator)


def is_scalar(value: Any) -> bool:
    """Tell whether a value is a number, a string or None, and so holds no state or code."""
    return isinstance(value, int | float | str | np.number | None)


def blank_of(template: Any) -> Any:
    """Give a clone that can simply be copied, if any: cloning can cost a tenth of a small fit."""
    kind = type(template)
    if (
        not kind.__module__.startswith("sklearn.")
        or kind.set_params is not BaseEstimator.set_params
    ):
        return None
    blank = clone(template)
    return blank if all(map(is_scalar, vars(blank).values())) else None


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A configuration at its position in the search, with what it is reported under.

    `plan_sharing` fills in the rest. ``stages`` are the parts in which the candidate is fitted,
    such as a pipeline's steps, and candidates have equal ``keys`` as far as they share them. Those
    with the same keys take one fit, or if they are ``divisible`` probably several.
    """

    index: int
    configuration: Configuration
    params: dict[str, Any]
    name: str
    pairwise: bool = False
    stages: tuple[Configuration, ...] = ()
    keys: tuple[int, ...] = ()
    divisible: bool = False


class Family(NamedTuple):
    """One estimator and the grid to search for it."""

    name: str | None
    estimator: Any
    grid: Any


def is_single(estimator: Any) -> bool:
    """Tell one estimator from a list or mapping of them."""
    return hasattr(estimator, "fit")


def list_families(estimator: Any, param_grid: Any) -> list[Family]:
    """Bring every accepted form of ``estimator`` and ``param_grid`` to one."""
    if is_single(estimator):
        entries: list[tuple[Any, Any]] = [(None, estimator)]
    elif isinstance(estimator, Mapping):
        entries = [(str(name), entry) for name, entry in estimator.items()]
    elif isinstance(estimator, list | tuple):
        entries = [
            entry if _is_pair(entry) and isinstance(entry[0], str) else (None, entry)
            for entry in estimator
        ]
    else:
        entries = [(None, estimator)]
    if not entries:
        raise ValueError("`estimator` is empty. Give at least one estimator.")
    return [_family(name, entry, param_grid) for name, entry in entries]


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) == 2


def _family(name: str | None, entry: Any, param_grid: Any) -> Family:
    estimator, grid = entry if _is_pair(entry) else (entry, param_grid)
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(
            "`estimator` must be an estimator instance with a `fit` method, or a list or mapping "
            f"of estimators or of (estimator, grid) pairs. Got {estimator!r}."
        )
    if _is_pair(entry) and param_grid is not None:
        raise ValueError(
            "Grids were given both in `estimator`, as (estimator, grid) pairs, and as "
            "`param_grid`. Leave `param_grid` out."
        )
    return Family(name, estimator, {} if grid is None else grid)


def list_candidates(
    estimator: Any, param_grid: Any, n_iter: int | None = None, random_state: Any = None
) -> list[Candidate]:
    """List the candidates, in the order that breaks ties. `n_iter` draws so many of each grid."""
    families = list_families(estimator, param_grid)
    grids = [_settings_in(family.grid, n_iter, random_state) for family in families]
    sizes = [grid.__len__() for grid in grids]  # len() overflows on the grids we must refuse
    if not all(sizes):
        raise ValueError("A grid is empty, so there is nothing to search. Give it a setting.")
    if sum(sizes) > MAX_CANDIDATES:
        raise ValueError(
            f"The search has {sum(sizes):,} candidates; the limit is {MAX_CANDIDATES:,}. "
            "Shrink the grid, or draw from it with a smaller `n_iter`."
        )
    entries = [
        (family.name, family.estimator, params)
        for family, grid in zip(families, grids, strict=True)
        for params in grid
    ]
    single, names = is_single(estimator), name_all(entries)
    return [
        _candidate(index, template, params, names[index], single=single)
        for index, (_, template, params) in enumerate(entries)
    ]


def _settings_in(grid: Any, n_iter: int | None, random_state: Any) -> Any:
    if isinstance(grid, ParameterGrid | ParameterSampler):
        if n_iter:
            kind = type(grid).__name__
            raise ValueError(f"A {kind} already lists its settings. Leave `n_iter` out.")
        return grid
    parts = grid if isinstance(grid, list | tuple) else [grid]
    axes = (axis for part in parts if isinstance(part, Mapping) for axis in part.values())
    if (n_iter and grid) or any(hasattr(axis, "rvs") for axis in axes):
        return ParameterSampler(grid, n_iter or DEFAULT_N_ITER, random_state=random_state)
    return ParameterGrid(grid)


def _candidate(
    index: int, template: Any, params: dict[str, Any], name: str, *, single: bool
) -> Candidate:
    configuration = Configuration(template, params)
    if not single:
        # A meta-estimator's own `estimator` parameter must not hide which family this is.
        own = {("estimator__estimator" if k == "estimator" else k): v for k, v in params.items()}
        params = {"estimator": template, **own}
    return Candidate(index, configuration, params, name)


def one_of_each_structure(candidates: list[Candidate]) -> list[Any]:
    """Build an estimator for each distinct set of parts, which refuses unknown parameter names."""
    first: dict[Any, Configuration] = {}
    for candidate in candidates:
        template, overrides = candidate.configuration.template, candidate.configuration.overrides
        parts = ((name, id(v) if hasattr(v, "fit") else None) for name, v in overrides.items())
        first.setdefault((id(template), *parts), candidate.configuration)
    return [configuration.build() for configuration in first.values()]
