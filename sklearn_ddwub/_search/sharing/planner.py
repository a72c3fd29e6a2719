"""Fit candidates with as little work as their rules allow.

If shared work fails, the candidates that it would have served fall back to separate fits, so that
each gets its own result or its own error.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from time import perf_counter
from typing import Any, NamedTuple

from ..candidates import Candidate, Configuration
from ..data import TrainTest, copy_rows
from ..models import Fitted, describe, fit_alone
from .keys import KEYS_PER_STEP, Identity, Key, count_features, group_by_key, params_of_step
from .rule import Predictions, Prepared, SharingRule, StepRule, Values
from .table import rule_for, step_rule_for

Fits = Iterator[tuple[Candidate, Fitted | Exception]]

_logger = logging.getLogger(__name__)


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
    for related in group_by_key(longer, KEYS_PER_STEP * depth):
        groups = group_by_key(related, KEYS_PER_STEP * depth + 1)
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
    fit_params = params_of_step(sides.train.fit_params, name)
    return TrainTest(replace(sides.train, fit_params=fit_params), sides.test)


def _step_fitter(
    first: Configuration, sides: TrainTest, *, shared: bool
) -> Callable[[Configuration], tuple[Any, TrainTest, float]]:
    """Give a function that fits the steps which differ from the first in nested parameters."""
    rule = step_rule_for(first.template) if shared else None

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
    identity, n_features = Identity(), count_features(sides.train)
    for candidate in candidates:
        final = candidate.stages[-1]
        rule = rule_for(final.template, sides.train.fit_params) if len(candidates) > 1 else None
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
    identity = Identity()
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
