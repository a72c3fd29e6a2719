"""Fit jobs, doing the work that they have in common once."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from sklearn.frozen import FrozenEstimator

from ..candidates import Recipe
from ..fitted import Fitted, Ready, fit_alone
from ..rows import Fold, copy_rows
from .jobs import RULES, Job, group_by_key

Outcomes = Iterator[tuple[Job, Fitted | Exception]]


def fit_jobs(jobs: list[Job], fold: Fold) -> Outcomes:
    """Yield each job once, fitted or with the error that stopped it."""
    for group in group_by_key(jobs, 0):
        waiting = {job.candidate: job for job in group}
        if len(group) > 1:
            for job, outcome in fit_after_steps(group, fold, (), 0.0):
                del waiting[job.candidate]
                yield job, outcome
                del outcome
        for job in waiting.values():
            yield job, _attempt(job.recipe, fold)


def _attempt(recipe: Recipe, fold: Fold) -> Fitted | Exception:
    try:
        estimator = recipe.build()
        if isinstance(estimator, FrozenEstimator):
            return Fitted(estimator.fit(None, None), fold, 0.0, Ready(estimator))
        return fit_alone(estimator, fold)
    except Exception as error:
        return error


def fit_after_steps(
    jobs: list[Job], fold: Fold, earlier_steps: tuple[Any, ...], seconds: float
) -> Outcomes:
    """Fit jobs that share their next stage, skipping those whose shared work fails."""
    depth, first = len(earlier_steps), jobs[0]
    if depth == len(first.stages) - 1:
        for job, outcome in _fit_finals(jobs, fold):
            if earlier_steps and isinstance(outcome, Fitted):
                finish = partial(_assemble, job.recipe.template, earlier_steps, outcome.finish)
                outcome = replace(outcome, fit_time=seconds + outcome.fit_time, finish=finish)
            yield job, outcome
            del outcome  # or the model would stay in memory during the next fit
        return
    start = perf_counter()
    try:
        step, transformed = _fit_step(first.stages[depth], fold)
    except Exception:
        return
    seconds += perf_counter() - start
    for group in group_by_key(jobs, depth + 1):
        yield from fit_after_steps(group, transformed, (*earlier_steps, step), seconds)


def _fit_step(recipe: Recipe, fold: Fold) -> tuple[Any, Fold]:
    """Fit a transformer as ``Pipeline`` does: ``fit_transform`` is not always fit, transform."""
    if recipe.template is None or recipe.template == "passthrough":
        return recipe.template, fold
    step, train = recipe.build(), fold.train.copy()
    if hasattr(step, "fit_transform"):
        X_train = step.fit_transform(train.X, train.y)
    else:
        X_train = step.fit(train.X, train.y).transform(train.X)
    return step, fold.with_features(X_train, step.transform(copy_rows(fold.test.X)))


def _fit_finals(jobs: list[Job], fold: Fold) -> Outcomes:
    waiting = dict(enumerate(jobs))
    recipes = [job.stages[-1] for job in jobs]
    if len(jobs) > 1:
        with suppress(Exception):
            for position, fitted in RULES[type(recipes[0].template)].fit(recipes, fold):
                yield waiting.pop(position), fitted
    for position, job in waiting.items():
        yield job, _attempt(recipes[position], fold)


def _assemble(template: Any, earlier_steps: tuple[Any, ...], finish: Callable[[], Any]) -> Any:
    pipeline = copy(template)
    pipeline.steps = list(zip(dict(template.steps), (*earlier_steps, finish()), strict=True))
    return pipeline
