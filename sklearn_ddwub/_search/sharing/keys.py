"""Say which candidates can share work, before any is fitted.

Each candidate gets a path of keys. A leading pipeline step has two: one without its nested
parameters, and one with them. The final estimator has one, without its nested parameters.
Candidates whose paths start alike share the work up to where they part.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..candidates import Candidate, Configuration, blank_of
from ..data import Rows
from .rule import Values
from .table import rule_for, step_rule_for

Key = tuple[Any, ...]

KEYS_PER_STEP = 2


def plan_sharing(candidates: list[Candidate], rows: Rows, *, exact: bool = True) -> list[Candidate]:
    """Give each candidate its stages and their keys."""
    square = rows.is_square
    routed = bool(rows.fit_params) and get_config()["enable_metadata_routing"]
    numbers: dict[Key, int] = {}
    identity = Identity()
    blanks: dict[int, Any] = {}

    def with_blank(configuration: Configuration) -> Configuration:
        template = configuration.template
        if id(template) not in blanks:
            blanks[id(template)] = blank_of(template)
        return Configuration(template, configuration.overrides, blanks[id(template)])

    def planned(candidate: Candidate) -> Candidate:
        whole = with_blank(candidate.configuration)
        pairwise = square and not whole.is_frozen and get_tags(whole.build()).input_tags.pairwise
        stages = {"": whole} if routed else _pipeline_steps(whole, rows.fit_params)
        *steps, (final_name, final) = stages.items()
        keys: list[Key] = []
        for name, step in steps:
            own = params_of_step(rows.fit_params, name)
            keys += [(name if own else None, key) for key in _step_keys(step, own, identity)]
        own = params_of_step(rows.fit_params, final_name) if steps else rows.fit_params
        shared: Key = (candidate.index,)
        divisible = False
        if rule := rule_for(final.template, own):
            values = rule.values(final)
            canonical = values | rule.canonical(values, None if steps else count_features(rows))
            shared = identity.of_values(final, canonical, rule.nested(values))
            divisible = rule.needs_several_fits(values, exact)
        keys.append(("final", shared))
        return replace(
            candidate,
            configuration=whole,
            pairwise=pairwise,
            divisible=divisible,
            stages=(*(step for _, step in steps), with_blank(final)),
            keys=tuple(numbers.setdefault((pairwise, key), len(numbers)) for key in keys),
        )

    return [planned(candidate) for candidate in candidates]


def unshared(candidate: Candidate) -> Candidate:
    """Give the same candidate, to be fitted in one piece and on its own."""
    return replace(candidate, stages=(candidate.configuration,), keys=(-1 - candidate.index,))


def group_by_key(candidates: Iterable[Candidate], depth: int) -> list[list[Candidate]]:
    """Gather the candidates whose first ``depth + 1`` keys agree."""
    groups = defaultdict(list)
    for candidate in candidates:
        groups[candidate.keys[: depth + 1]].append(candidate)
    return list(groups.values())


def params_of_step(fit_params: dict[str, Any], step: str) -> dict[str, Any]:
    """Pick the fit parameters that a pipeline passes to one of its steps."""
    parts = ((*name.split("__", 1), value) for name, value in fit_params.items())
    return {name: value for owner, name, value in parts if owner == step}


def count_features(rows: Rows) -> int | None:
    """Give the number of columns, if the features are a table."""
    shape: Any = getattr(rows.X, "shape", ())
    return shape[1] if len(shape) == 2 else None


def _step_keys(step: Configuration, fit_params: Collection[str], identity: "Identity") -> list[Key]:
    whole = identity.of(step.template), identity.of(dict(step.overrides))
    rule = None if fit_params else step_rule_for(step.template)
    nested = rule.nested(step.values) if rule else ()
    return [identity.of_values(step, step.values, nested) if nested else whole, whole]


def _pipeline_steps(
    configuration: Configuration, fit_params: Collection[str]
) -> dict[str, Configuration]:
    """Take apart a pipeline that does nothing but chain its steps; leave anything else whole."""
    pipeline, whole = configuration.template, {"": configuration}
    if type(pipeline) is not Pipeline or pipeline.memory is not None or pipeline.verbose:
        return whole
    steps = dict(pipeline.steps)
    has_extras = any(name.startswith("_") or name in steps for name in vars(pipeline))
    if has_extras or len(steps) < len(pipeline.steps) or any("__" in name for name in steps):
        return whole
    prefixes = tuple(f"{name}__" for name in steps)
    # Without routing, `transform_input` does nothing at its default and is refused otherwise.
    is_default = pipeline.transform_input in (None, Pipeline([]).transform_input)
    if fit_params and not (is_default and all(name.startswith(prefixes) for name in fit_params)):
        return whole
    overrides: dict[str, dict[str, Any]] = {name: {} for name in steps}
    for key, value in configuration.overrides.items():
        name, _, parameter = key.partition("__")
        if name not in steps:
            return whole
        if parameter:
            overrides[name][parameter] = value
        else:
            steps[name] = value
    stages = {name: Configuration(step, overrides[name]) for name, step in steps.items()}
    return stages if len(stages) > 1 and hasattr(steps[pipeline.steps[-1][0]], "fit") else whole


class Identity:
    """Keys that are equal only for objects that are sure to behave alike."""

    def __init__(self) -> None:
        self._of_estimator: dict[int, int] = {}
        self._numbers: dict[Key, int] = {}
        self._alive: dict[int, Any] = {}  # or another object could be given the same id

    def of_values(self, stage: Configuration, values: Values, nested: Collection[str]) -> Key:
        """Key a stage's parameters, apart from the nested ones."""
        kept = ((name, self.of(value)) for name, value in values.items() if name not in nested)
        return type(stage.template), tuple(nested), *kept

    def of(self, value: Any) -> Key:
        """Key any value."""
        kind = type(value)
        if value is None or kind in (bool, int, float, str) or isinstance(value, np.number):
            return kind, value  # the type matters: max_features=1 is not max_features=1.0
        if kind in (list, tuple):
            return kind, *map(self.of, value)
        if kind is dict:
            return kind, *((name, self.of(item)) for name, item in value.items())
        self._alive[id(value)] = value
        if isinstance(value, BaseEstimator) and not isinstance(value, FrozenEstimator):
            if id(value) not in self._of_estimator:
                self._of_estimator[id(value)] = -id(value)  # in case it refers to itself
                state = kind, self.of(vars(value))
                self._of_estimator[id(value)] = self._numbers.setdefault(state, len(self._numbers))
            return "estimator", self._of_estimator[id(value)]
        return "object", id(value)
