"""Let candidates share a fit, where the result is exactly that of fitting them separately.

Each candidate gets a path of keys: one for every leading pipeline step, then one for the final
estimator, which leaves out the parameters that a rule can vary after fitting. Candidates whose
paths start alike share the work up to where they part. If shared work fails, the candidates that it
would have served fall back to separate fits, so that each gets its own result or its own error.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .candidates import Candidate, Configuration, blank_of
from .data import Rows, TrainTest, copy_rows
from .models import Fitted, describe, fit_alone
from .sharing_rules import SHARING_RULES

Key = tuple[Any, ...]
Fits = Iterator[tuple[Candidate, Fitted | Exception]]


def plan_sharing(candidates: list[Candidate], rows: Rows) -> list[Candidate]:
    """Give each candidate its stages and their keys."""
    square = rows.is_square
    numbers: dict[Key, int] = {}
    identity = _Identity()
    blanks: dict[int, Any] = {}

    def with_blank(configuration: Configuration) -> Configuration:
        template = configuration.template
        if id(template) not in blanks:
            blanks[id(template)] = blank_of(template)
        return Configuration(template, configuration.overrides, blanks[id(template)])

    def planned(candidate: Candidate) -> Candidate:
        whole = with_blank(candidate.configuration)
        pairwise = square and not whole.is_frozen and get_tags(whole.build()).input_tags.pairwise
        *steps, final = (whole,) if rows.fit_params else _pipeline_steps(whole)
        varied = _varied(final, rows.fit_params)
        keys = [("step", pairwise, identity.of_configuration(step)) for step in steps]
        shared = identity.of_configuration(final, varied) if varied else (candidate.index,)
        keys.append(("final", pairwise, shared))
        return replace(
            candidate,
            configuration=whole,
            pairwise=pairwise,
            stages=(*steps, with_blank(final)),
            keys=tuple(numbers.setdefault(key, len(numbers)) for key in keys),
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


def fit_candidates(candidates: list[Candidate], sides: TrainTest) -> Fits:
    """Yield each candidate once, fitted or with the error that stopped it."""
    for group in group_by_key(candidates, 0):
        if len(group) == 1:
            yield group[0], _attempt(group[0].configuration, sides)
        else:
            yield from fit_after_steps(group, sides, sides, (), 0.0)


def fit_after_steps(
    candidates: list[Candidate],
    original: TrainTest,
    sides: TrainTest,
    earlier_steps: tuple[Any, ...],
    seconds: float,
) -> Fits:
    """Fit candidates that share their next stage, on `sides` as the earlier steps left them."""
    depth, first = len(earlier_steps), candidates[0]
    if depth == len(first.stages) - 1:
        for candidate, fitted in _fit_finals(candidates, sides):
            if earlier_steps and isinstance(fitted, Fitted):
                template = candidate.configuration.template
                fitted.get_model = partial(_assemble, template, earlier_steps, fitted.get_model)
                fitted.fit_time += seconds
            yield candidate, fitted
            del fitted  # or the model would stay in memory during the next fit
        return
    start = perf_counter()
    try:
        step, transformed = _fit_step(first.stages[depth], sides)
    except Exception as error:
        for candidate in candidates:
            yield candidate, _attempt(candidate.configuration, original, describe(error))
        return
    seconds += perf_counter() - start
    for group in group_by_key(candidates, depth + 1):
        yield from fit_after_steps(group, original, transformed, (*earlier_steps, step), seconds)


def _fit_finals(candidates: list[Candidate], sides: TrainTest) -> Fits:
    waiting, fallback = dict(enumerate(candidates)), None
    finals = [candidate.stages[-1] for candidate in candidates]
    if len(candidates) > 1:
        try:
            for position, fitted in SHARING_RULES[type(finals[0].template)].fit(finals, sides):
                yield waiting.pop(position), fitted
        except Exception as error:
            fallback = describe(error)
    for position, candidate in waiting.items():
        yield candidate, _attempt(finals[position], sides, fallback)


def _attempt(
    configuration: Configuration, sides: TrainTest, fallback: str | None = None
) -> Fitted | Exception:
    try:
        estimator = configuration.build()
        if configuration.is_frozen:
            return Fitted.of(estimator.fit(None, None), sides, 0.0)
        fitted = fit_alone(estimator, sides)
    except Exception as error:
        return error
    fitted.fallback = fallback
    return fitted


def _fit_step(configuration: Configuration, sides: TrainTest) -> tuple[Any, TrainTest]:
    """Fit a transformer as ``Pipeline`` does: ``fit_transform`` is not always fit, transform."""
    if configuration.template is None or configuration.template == "passthrough":
        return configuration.template, sides
    step, train = configuration.build(), sides.train.copy()
    if hasattr(step, "fit_transform"):
        X_train = step.fit_transform(train.X, train.y)
    else:
        X_train = step.fit(train.X, train.y).transform(train.X)
    return step, sides.with_features(X_train, step.transform(copy_rows(sides.test.X)))


def _assemble(template: Any, earlier_steps: tuple[Any, ...], get_model: Callable[[], Any]) -> Any:
    pipeline = copy(template)
    pipeline.steps = list(zip(dict(template.steps), (*earlier_steps, get_model()), strict=True))
    return pipeline


def _varied(configuration: Configuration, fit_params: Collection[str]) -> Collection[str]:
    rule = SHARING_RULES.get(type(configuration.template))
    return (
        rule.varies(configuration.values) if rule and set(fit_params) <= {"sample_weight"} else ()
    )


def _pipeline_steps(configuration: Configuration) -> tuple[Configuration, ...]:
    """Take apart a pipeline that does nothing but chain its steps; leave anything else whole."""
    pipeline = configuration.template
    if type(pipeline) is not Pipeline or pipeline.memory is not None or pipeline.verbose:
        return (configuration,)
    steps = dict(pipeline.steps)
    has_extras = any(name.startswith("_") or name in steps for name in vars(pipeline))
    if has_extras or len(steps) < len(pipeline.steps) or any("__" in name for name in steps):
        return (configuration,)
    overrides: dict[str, dict[str, Any]] = {name: {} for name in steps}
    for key, value in configuration.overrides.items():
        name, _, parameter = key.partition("__")
        if name not in steps:
            return (configuration,)
        if parameter:
            overrides[name][parameter] = value
        else:
            steps[name] = value
    stages = tuple(Configuration(step, overrides[name]) for name, step in steps.items())
    return stages if len(stages) > 1 and hasattr(stages[-1].template, "fit") else (configuration,)


class _Identity:
    """Keys that are equal only for objects that are sure to behave alike."""

    def __init__(self) -> None:
        self._of_estimator: dict[int, int] = {}
        self._numbers: dict[Key, int] = {}

    def of_configuration(self, configuration: Configuration, without: Collection[str] = ()) -> Key:
        if not without:
            return self.of(configuration.template), self.of(dict(configuration.overrides))
        kept = {name: value for name, value in configuration.values.items() if name not in without}
        return type(configuration.template), self.of(kept)

    def of(self, value: Any) -> Key:
        kind = type(value)
        if value is None or kind in (bool, int, float, str) or isinstance(value, np.number):
            return kind, value  # the type matters: max_features=1 is not max_features=1.0
        if kind in (list, tuple):
            return kind, *map(self.of, value)
        if kind is dict:
            return kind, *((name, self.of(item)) for name, item in value.items())
        if isinstance(value, BaseEstimator) and not isinstance(value, FrozenEstimator):
            if id(value) not in self._of_estimator:
                self._of_estimator[id(value)] = -id(value)  # in case it refers to itself
                state = kind, self.of(vars(value))
                self._of_estimator[id(value)] = self._numbers.setdefault(state, len(self._numbers))
            return "estimator", self._of_estimator[id(value)]
        return "object", id(value)
