"""Work out, before anything is fitted, which candidates have which work in common."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..candidates import Recipe, blank_of
from ..rows import Rows
from . import ensembles, ignored, neighbors
from .rule import Rule

Key = tuple[Any, ...]

RULES: dict[type, Rule] = {**ensembles.RULES, **ignored.RULES, **neighbors.RULES}


class Job(NamedTuple):
    """A candidate, as the stages that it is fitted in, each with a key that equal stages share."""

    candidate: int
    recipe: Recipe
    pairwise: bool
    stages: tuple[Recipe, ...]
    keys: tuple[int, ...]
    digest: str | None = None


def separately(job: Job) -> Job:
    """Give the job that fits the same candidate in one piece, sharing nothing."""
    return job._replace(stages=(job.recipe,), keys=(-1 - job.candidate,))


def group_by_key(jobs: Iterable[Job], depth: int) -> list[list[Job]]:
    """Gather the jobs whose first ``depth + 1`` keys agree."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.keys[: depth + 1]].append(job)
    return list(groups.values())


def plan_jobs(recipes: list[Recipe], rows: Rows) -> list[Job]:
    """Make a job of each recipe."""
    square = rows.is_square
    numbers: dict[Key, int] = {}
    identity = _Identity()
    blanks: dict[int, Any] = {}

    def with_blank(recipe: Recipe) -> Recipe:
        if id(recipe.template) not in blanks:
            blanks[id(recipe.template)] = blank_of(recipe.template)
        return replace(recipe, blank=blanks[id(recipe.template)])

    jobs = []
    for candidate, recipe in enumerate(map(with_blank, recipes)):
        pairwise = square and not recipe.is_frozen and get_tags(recipe.build()).input_tags.pairwise
        stages = (recipe,) if rows.fit_params else _pipeline_steps(recipe)
        stages = (*stages[:-1], with_blank(stages[-1]))
        keys = [("step", pairwise, identity.of_recipe(step)) for step in stages[:-1]]
        varied = _varied(stages[-1], rows.fit_params)
        final = identity.of_recipe(stages[-1], varied) if varied else (candidate,)
        keys.append(("final", pairwise, final))
        path = tuple(numbers.setdefault(key, len(numbers)) for key in keys)
        jobs.append(Job(candidate, recipe, pairwise, stages, path))
    return jobs


def _varied(recipe: Recipe, fit_params: Collection[str]) -> Collection[str]:
    rule = RULES.get(type(recipe.template))
    return rule.varies(recipe.settings) if rule and set(fit_params) <= {"sample_weight"} else ()


def _pipeline_steps(recipe: Recipe) -> tuple[Recipe, ...]:
    """Take apart a pipeline that does nothing but chain its steps; leave anything else whole."""
    pipeline = recipe.template
    if type(pipeline) is not Pipeline or pipeline.memory is not None or pipeline.verbose:
        return (recipe,)
    steps = dict(pipeline.steps)
    has_extras = any(name.startswith("_") or name in steps for name in vars(pipeline))
    if has_extras or len(steps) < len(pipeline.steps) or any("__" in name for name in steps):
        return (recipe,)
    overrides: dict[str, dict[str, Any]] = {name: {} for name in steps}
    for key, value in recipe.overrides.items():
        name, _, parameter = key.partition("__")
        if name not in steps:
            return (recipe,)
        if parameter:
            overrides[name][parameter] = value
        else:
            steps[name] = value
    stages = tuple(Recipe(step, overrides[name]) for name, step in steps.items())
    return stages if len(stages) > 1 and hasattr(stages[-1].template, "fit") else (recipe,)


class _Identity:
    """Keys that are equal only for objects that are sure to behave alike."""

    def __init__(self) -> None:
        self._of_estimator: dict[int, int] = {}
        self._numbers: dict[Key, int] = {}

    def of_recipe(self, recipe: Recipe, without: Collection[str] = ()) -> Key:
        if not without:
            return self.of(recipe.template), self.of(dict(recipe.overrides))
        kept = {name: value for name, value in recipe.settings.items() if name not in without}
        return type(recipe.template), self.of(kept)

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
