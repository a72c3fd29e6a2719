"""Fit candidates with as little work as their rules allow.

Before any fit, `plan_sharing` gives each candidate a path of keys. A leading pipeline step has two:
one without its nested parameters, and one with them. The final estimator has one, without its
nested parameters. `fit_candidates` then shares the work of paths that start alike, up to where they
part.

If shared work fails, the candidates that it would have served fall back to separate fits, so that
each gets its own result or its own error.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..candidates import Candidate, Configuration, blank_of
from ..data import Rows, TrainTest, copy_rows
from ..models import Fitted, describe, fit_alone
from .rule import Predictions, Prepared, SharingRule, StepRule, Values
from .table import RULES, STEP_RULES

Key = tuple[Any, ...]
Fits = Iterator[tuple[Candidate, Fitted | Exception]]

_KEYS_PER_STEP = 2

_logger = logging.getLogger(__name__)


def plan_sharing(candidates: list[Candidate], rows: Rows) -> list[Candidate]:
    """Give each candidate its stages and their keys."""
    square = rows.is_square
    routed = bool(rows.fit_params) and get_config()["enable_metadata_routing"]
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
        stages = {"": whole} if routed else _pipeline_steps(whole, rows.fit_params)
        *steps, (final_name, final) = stages.items()
        keys: list[Key] = []
        for name, step in steps:
            own = _params_of_step(rows.fit_params, name)
            keys += [(name if own else None, key) for key in _step_keys(step, own, identity)]
        own = _params_of_step(rows.fit_params, final_name) if steps else rows.fit_params
        shared: Key = (candidate.index,)
        if rule := _rule_for(final.template, own):
            values = rule.values(final)
            canonical = values | rule.canonical(values, None if steps else _count_features(rows))
            shared = identity.of_values(final, canonical, rule.nested(values))
        keys.append(("final", shared))
        return replace(
            candidate,
            configuration=whole,
            pairwise=pairwise,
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


def _params_of_step(fit_params: dict[str, Any], step: str) -> dict[str, Any]:
    """Pick the fit parameters that a pipeline passes to one of its steps."""
    parts = ((*name.split("__", 1), value) for name, value in fit_params.items())
    return {name: value for owner, name, value in parts if owner == step}


def _count_features(rows: Rows) -> int | None:
    """Give the number of columns, if the features are a table."""
    shape: Any = getattr(rows.X, "shape", ())
    return shape[1] if len(shape) == 2 else None


def _step_keys(
    step: Configuration, fit_params: Collection[str], identity: "_Identity"
) -> list[Key]:
    whole = identity.of(step.template), identity.of(dict(step.overrides))
    rule = None if fit_params else _step_rule_for(step.template)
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


def _rule_for(estimator: Any, fit_params: Collection[str]) -> type[SharingRule] | None:
    """Find the rule for a final estimator that is fitted with these parameters."""
    rule = RULES.get(_class_name(estimator))
    holds = rule and (rule.takes_any_fit_params or set(fit_params) <= {"sample_weight"})
    return rule if holds else None


def _step_rule_for(step: Any) -> type[StepRule] | None:
    """Find the rule for a leading step of a pipeline."""
    return STEP_RULES.get(_class_name(step))


def _class_name(estimator: Any) -> str:
    kind = type(estimator)
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def fit_candidates(candidates: list[Candidate], sides: TrainTest, *, exact: bool = True) -> Fits:
    """Yield each candidate once, fitted or with the error that stopped it.

    Unless ``exact``, a model need only be equivalent to the one that a separate fit gives.
    """
    rest = []
    for group in group_by_key(candidates, 0):
        if len(group) == 1 and len(group[0].stages) > 1:
            yield group[0], _attempt(group[0].configuration, sides)
        else:
            rest += group
    yield from fit_after_steps(rest, sides, sides, (), 0.0, exact)


def fit_separately(candidates: list[Candidate], sides: TrainTest) -> Fits:
    """Yield what `fit_candidates` does, with no work shared."""
    for candidate in candidates:
        yield candidate, _attempt(candidate.configuration, sides)


def fit_after_steps(
    candidates: list[Candidate],
    original: TrainTest,
    sides: TrainTest,
    earlier_steps: tuple[Any, ...],
    seconds: float,
    exact: bool,
) -> Fits:
    """Fit candidates that have their earlier steps in common, on `sides` as those left them."""
    depth = len(earlier_steps)
    finals = defaultdict(list)  # by name, which decides what fit parameters they get
    for candidate in candidates:
        if len(candidate.stages) == depth + 1:
            finals[_name_of_step(candidate, depth) if depth else None].append(candidate)
    for name, named in finals.items():
        for candidate, fitted in _fit_finals(named, _for_step(sides, name), exact):
            if earlier_steps and isinstance(fitted, Fitted):
                template = candidate.configuration.template
                fitted.get_model = partial(_assemble, template, earlier_steps, fitted.get_model)
                fitted.fit_time += seconds
                fitted.shared = True
            yield candidate, fitted
            del fitted  # or the model would stay in memory during the next fit

    longer = (candidate for candidate in candidates if len(candidate.stages) > depth + 1)
    for related in group_by_key(longer, _KEYS_PER_STEP * depth):
        groups = group_by_key(related, _KEYS_PER_STEP * depth + 1)
        step_sides = _for_step(sides, _name_of_step(related[0], depth))
        fit_step = _step_fitter(related[0].stages[depth], step_sides, shared=len(groups) > 1)
        for group in groups:
            try:
                step, transformed, spent = fit_step(group[0].stages[depth])
            except Exception as error:
                for candidate in group:
                    yield candidate, _attempt(candidate.configuration, original, describe(error))
                continue
            later_sides = sides.with_features(transformed.train.X, transformed.test.X)
            steps = (*earlier_steps, step)
            yield from fit_after_steps(group, original, later_sides, steps, seconds + spent, exact)
            del step, steps, transformed, later_sides


def _name_of_step(candidate: Candidate, depth: int) -> str:
    return candidate.configuration.template.steps[depth][0]


def _for_step(sides: TrainTest, name: str | None) -> TrainTest:
    """Keep only the fit parameters of one step of a pipeline."""
    if name is None or not sides.train.fit_params:
        return sides
    fit_params = _params_of_step(sides.train.fit_params, name)
    return TrainTest(replace(sides.train, fit_params=fit_params), sides.test)


def _step_fitter(
    first: Configuration, sides: TrainTest, *, shared: bool
) -> Callable[[Configuration], tuple[Any, TrainTest, float]]:
    """Give a function that fits the steps which differ from the first in nested parameters."""
    rule = _step_rule_for(first.template) if shared else None

    @cache
    def prepared() -> tuple[StepRule | None, float]:
        start = perf_counter()
        return rule(first.build(), sides) if rule else None, perf_counter() - start

    def fit(configuration: Configuration) -> tuple[Any, TrainTest, float]:
        work, seconds = prepared()
        start = perf_counter()
        fitted = work.cut(configuration.build()) if work else _fit_step(configuration, sides)
        return *fitted, seconds + perf_counter() - start

    return fit


def _fit_step(configuration: Configuration, sides: TrainTest) -> tuple[Any, TrainTest]:
    """Fit a transformer as ``Pipeline`` does: ``fit_transform`` is not always fit, transform."""
    if configuration.template is None or configuration.template == "passthrough":
        return configuration.template, sides
    step, train = configuration.build(), sides.train.copy()
    if hasattr(step, "fit_transform"):
        X_train = step.fit_transform(train.X, train.y, **train.fit_params)
    else:
        X_train = step.fit(train.X, train.y, **train.fit_params).transform(train.X)
    return step, sides.with_features(X_train, step.transform(copy_rows(sides.test.X)))


def _assemble(template: Any, earlier_steps: tuple[Any, ...], get_model: Callable[[], Any]) -> Any:
    pipeline = copy(template)
    pipeline.steps = list(zip(dict(template.steps), (*earlier_steps, get_model()), strict=True))
    return pipeline


class _Member(NamedTuple):
    """A candidate in a group. Members with equal ``nested`` values have the same model."""

    candidate: Candidate
    values: Values
    nested: Key


def _fit_finals(candidates: list[Candidate], sides: TrainTest, exact: bool) -> Fits:
    """Fit the last stages, grouped anew now that the features which they get are known."""
    groups: dict[tuple[type[SharingRule], Key], list[_Member]] = defaultdict(list)
    identity, n_features = _Identity(), _count_features(sides.train)
    for candidate in candidates:
        final = candidate.stages[-1]
        rule = _rule_for(final.template, sides.train.fit_params) if len(candidates) > 1 else None
        if rule is None:
            yield candidate, _attempt(final, sides)
            continue
        values = rule.values(final)
        canonical, nested = values | rule.canonical(values, n_features), rule.nested(values)
        member = _Member(candidate, values, tuple(canonical[name] for name in nested))
        groups[rule, identity.of_values(final, canonical, nested)].append(member)
    prepare = Prepared()
    for (rule, _), members in groups.items():
        yield from _fit_group(rule(sides, [m.values for m in members], exact, prepare), members)


def _fit_group(rule: SharingRule, members: list[_Member]) -> Fits:
    """Fit the candidate that covers most, serve all that it covers, and repeat."""
    waiting = members
    if members[0].nested:
        waiting = sorted(members, key=lambda member: rule.order(member.values))
    while waiting:
        first, served, left = waiting[0], list[_Member](), list[_Member]()
        try:
            model, seconds = rule.fit(first.candidate.stages[-1].build(), first.values)
            for member in waiting:
                covered = member.nested == first.nested or rule.covers(model, member.values)
                (served if covered else left).append(member)
            predictions = rule.predictions(model)
        except Exception as error:
            for candidate, *_ in waiting:
                yield candidate, _attempt(candidate.stages[-1], rule.sides, describe(error))
            return
        yield from _serve(rule, model, predictions, seconds, served)
        del model, predictions
        waiting = left


def _serve(
    rule: SharingRule,
    model: Any,
    predictions: Predictions,
    seconds: float,
    members: Sequence[_Member],
) -> Fits:
    """Give each member its responses, and a model of its own if that is ever asked for."""
    responses: dict[str, Any] = {}
    previous = None
    for member in reversed(members):
        candidate, values, nested = member
        if nested != previous:
            responses, previous = {}, nested
        share = 1.0
        if rule.size and nested:
            share = values[rule.size] / max(members[0].values[rule.size], values[rule.size])
        own = _OwnModel(_maker(rule, model, members[0], member), candidate, rule.sides)
        fitted = Fitted(model, rule.sides, seconds * share, own, own, responses=responses)
        fitted.shortcut, fitted.shared = partial(predictions, values), True
        yield candidate, fitted


def _maker(rule: SharingRule, model: Any, first: _Member, member: _Member) -> Callable[[], Any]:
    """Say how a member gets a model of its own, given the one that was fitted for the first."""
    if rule.can_cut:
        return partial(rule.cut, model, member.values)
    identity = _Identity()
    if identity.of(member.values) == identity.of(first.values):
        return lambda: model
    return lambda: rule.fit(member.candidate.stages[-1].build(), member.values)[0]


class _OwnModel:
    """Makes a candidate's own model when it is first asked for."""

    def __init__(self, make: Callable[[], Any], candidate: Candidate, sides: TrainTest) -> None:
        self._make: Callable[[], Any] | None = make
        self._candidate, self._sides = candidate, sides

    def __call__(self) -> Any:
        if self._make:
            try:
                self._model = self._make()
            except Exception as error:
                # This may not be the model that was scored, which shows when a winner is checked.
                self._model = fit_alone(self._candidate.stages[-1].build(), self._sides).predictor
                name = self._candidate.name
                _logger.info("A shared fit failed for %s: %s", name, describe(error))
            self._make = None
        return self._model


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


class _Identity:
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
