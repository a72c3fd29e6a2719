"""Expand the estimators and grids that a user gives into a list of named candidates."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

MAX_CANDIDATES = 1_000_000
DEFAULT_N_ITER = 10

_DIGITS = 4
_LONGEST_SETTINGS = 700
# A float as short as this is shown whole, so that 12345.0 does not become 12340.0.
_LONGEST_WHOLE = 8
_LONG_FLOAT = re.compile(r"(?<![\w.])\d+\.\d{5,}(?:e[+-]\d+)?")
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int)\d+\(([^()]*)\)")

# The user's label if there is one, an estimator, and the parameters to set on it.
_Entry = tuple[str | None, Any, Mapping[str, Any]]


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
    such as a pipeline's steps, and candidates have equal ``keys`` as far as they share them.
    """

    index: int
    configuration: Configuration
    params: dict[str, Any]
    name: str
    pairwise: bool = False
    stages: tuple[Configuration, ...] = ()
    keys: tuple[int, ...] = ()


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
    single, names = is_single(estimator), _name_all(entries)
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


def _name_all(entries: Sequence[_Entry]) -> list[str]:
    """Name each entry. Those whose brief names are the same get more digits, then everything."""
    brief = _Namer(_DIGITS)
    names = [brief.name(*entry) for entry in entries]
    for longer in (_Namer(2 * _DIGITS).name, _in_full):
        counts = Counter(names)
        if len(counts) == len(names):
            break
        redone = {i: longer(*entries[i]) for i, name in enumerate(names) if counts[name] > 1}
        variants = Counter(name for name, _ in {(names[i], new) for i, new in redone.items()})
        # Repeats of one candidate gain nothing from a longer name, unless a still longer one helps.
        names = [redone[i] if variants[name] > 1 else name for i, name in enumerate(names)]
    return names


def brief_name(estimator: Any) -> str:
    """Name one estimator."""
    return _Namer(_DIGITS).name(None, estimator, {})


def class_name(estimator: Any) -> str:
    """Name the class of an estimator, or of a pipeline's last step, without its settings."""
    model = _thawed(estimator)
    return type(model.steps[-1][1] if isinstance(model, Pipeline) else model).__name__


class _Slot(int):
    """Stands for the value at this position among the parameters."""


class _Namer:
    """Writes names with floats of so many `digits`. What candidates share is worked out once."""

    def __init__(self, digits: int) -> None:
        self._digits = digits
        self._texts: dict[int, str] = {}
        self._forms: dict[tuple[Any, ...], str] = {}

    def name(self, label: str | None, estimator: Any, params: Mapping[str, Any]) -> str:
        if (form := self._forms.get(key := (label, id(estimator), *params))) is None:
            form = self._forms[key] = self._form(label, estimator, list(params))
        if form:
            return form.format(*map(self._value, params.values()))
        return self._written(label, estimator, params)

    def _form(self, label: str | None, estimator: Any, keys: list[str]) -> str:
        """Return a format string for the values, or "" if they replace steps of a pipeline."""
        if isinstance(estimator, Pipeline) and any(step in keys for step, _ in estimator.steps):
            return ""
        text = self._written(label, estimator, {key: _Slot(i) for i, key in enumerate(keys)})
        return re.sub("\0(\\d+)\0", r"{\1}", text.replace("{", "{{").replace("}", "}}"))

    def _written(self, label: str | None, estimator: Any, params: Mapping[str, Any]) -> str:
        if not params:
            return label or self._value(estimator)
        if not label and isinstance(estimator, Pipeline):
            return self._pipeline(estimator, params)
        settings = self._settings(estimator, params)
        if not label and isinstance(estimator, FixedThresholdClassifier):
            settings = self._thresholded(estimator.estimator, params) + settings
        return f"{label or type(estimator).__name__}({settings})"

    def _thresholded(self, model: Any, params: Mapping[str, Any]) -> str:
        """Name the model behind a threshold, without settings that `params` may replace."""
        if "estimator" in params:
            return ""
        if any(key.startswith("estimator__") for key in params):
            return f"{type(_thawed(model)).__name__}, "
        return f"{self._value(model)}, "

    def _pipeline(self, pipeline: Pipeline, params: Mapping[str, Any]) -> str:
        """Join the steps, each with its own parameters: "PCA(n_components=5) + SVC(C=10)"."""
        nested: dict[str, dict[str, Any]] = {step: {} for step, _ in pipeline.steps}
        for key, value in params.items():
            step, _, rest = key.partition("__")
            if step not in nested:
                return f"{type(pipeline).__name__}({self._settings(pipeline, params)})"
            if rest:
                nested[step][rest] = value
        parts = []
        for step, default in pipeline.steps:
            part, own = params.get(step, default), nested[step]
            if part is None or isinstance(part, str):  # "passthrough"
                continue
            if step in params and own:
                given = self._value(part).removesuffix(")")
                comma = "" if given.endswith("(") else ", "
                parts.append(f"{given}{comma}{self._settings(part, own)})")
            elif own or step in params or step == pipeline.steps[-1][0]:
                parts.append(self._written(None, part, own))
            else:
                parts.append(type(_thawed(part)).__name__)
        return " + ".join(parts) or type(pipeline).__name__

    def _settings(self, estimator: Any, params: Mapping[str, Any]) -> str:
        values = (f"\0{v}\0" if isinstance(v, _Slot) else self._value(v) for v in params.values())
        return ", ".join(map("{}={}".format, _without_prefixes(estimator, list(params)), values))

    def _value(self, value: Any) -> str:
        # The entries keep every value alive, so no id is used twice.
        if (text := self._texts.get(id(value))) is None:
            text = self._texts[id(value)] = self._describe(_thawed(value))
        return text

    def _describe(self, value: Any) -> str:
        if isinstance(value, float | np.floating):
            return self._rounded(str(value))
        if isinstance(value, Pipeline):
            return self._pipeline(value, {})
        if isinstance(value, str | int):
            return _whole(value)
        if type(value).__repr__ is BaseEstimator.__repr__:
            settings = ", ".join(
                f"{name}={self._describe(_thawed(setting))}"
                for name, setting in _changed_settings(value).items()
            )
            if len(settings) > _LONGEST_SETTINGS:
                settings = f"{settings[:_LONGEST_SETTINGS]}..."
            return f"{type(value).__name__}({settings})"
        if isinstance(value, list | tuple) and any(map(_holds_estimator, value)):
            parts = ", ".join(self._describe(_thawed(part)) for part in value)
            return f"[{parts}]" if isinstance(value, list) else f"({parts})"
        text = _NUMPY_SCALAR.sub(r"\1", _whole(value))
        return _LONG_FLOAT.sub(lambda found: self._rounded(found[0]), text)

    def _rounded(self, text: str) -> str:
        if len(text) <= _LONGEST_WHOLE:
            return text
        return repr(float(f"{float(text):.{self._digits}g}"))


def _changed_settings(estimator: Any) -> dict[str, Any]:
    """List the parameters that are not at their default."""
    kind: type = type(estimator)
    defaults, settings = _defaults_of(kind), sorted(estimator.get_params(deep=False).items())
    return {name: value for name, value in settings if not _is_same(value, defaults.get(name))}


@lru_cache
def _defaults_of(kind: type) -> dict[str, Any]:
    """Read the defaults of a class's parameters, some of which a base class may declare."""
    return {
        name: parameter.default
        for base in reversed(kind.__mro__)
        if "__init__" in vars(base)
        for name, parameter in signature(vars(base)["__init__"]).parameters.items()
    }


def _is_same(value: Any, default: Any) -> bool:
    # Arrays and NaN defeat `==`. The types come first, so that a large value is not written out.
    return type(value) is type(default) and repr(value) == repr(default)


def _holds_estimator(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else [value]
    return any(isinstance(part, BaseEstimator) for part in parts)


def _without_prefixes(estimator: Any, keys: list[str]) -> list[str]:
    """Keep the last part of each nested key, unless that could be taken for another parameter."""
    lasts = [str(key).rpartition("__")[2] for key in keys]
    taken = getattr(estimator, "__dict__", ())
    return [
        last if lasts.count(last) == 1 and last not in taken else key
        for key, last in zip(keys, lasts, strict=True)
    ]


def _in_full(label: str | None, estimator: Any, params: Mapping[str, Any]) -> str:
    if not params:
        return label or _whole(estimator)
    settings = ", ".join(f"{key}={_whole(value)}" for key, value in params.items())
    return f"{label or type(estimator).__name__}({settings})"


def _whole(value: Any) -> str:
    return repr(str(value)) if isinstance(value, str) else " ".join(str(_thawed(value)).split())


def _thawed(value: Any) -> Any:
    return value.estimator if isinstance(value, FrozenEstimator) else value
