"""Call scikit-learn's callbacks, which came with release 1.9, at each task of a search.

Hooks are given training rows only. A callback that is not one of scikit-learn's may keep an
estimator and change it later, so it never gets hold of a model that is scored on held-out rows.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

from sklearn.utils.metadata_routing import MetadataRouter, process_routing

from .._internals import callbacks_on
from .._search import (
    Candidate,
    Fitted,
    Indices,
    Rows,
    Split,
    TrainTest,
    copy_rows,
    count_rows,
    fit_on,
    take_rows,
)
from ..exceptions import warn

try:
    from sklearn.callback import CallbackSupportMixin, ProgressBar, ScoringMonitor, with_callbacks

    _OBSERVERS: tuple[type, ...] = (ProgressBar, ScoringMonitor)
except ImportError:
    _OBSERVERS = ()

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Adds nothing on a release without callbacks."""

    def with_callbacks(method: Any) -> Any:
        """Wrap the method as later releases do, so that warnings point to the same line."""
        return wraps(method)(lambda *args, **kwargs: method(*args, **kwargs))


_HOOKS = ("on_fit_task_begin", "on_fit_task_end")


class Callbacks:
    """The callbacks of one call to ``fit``, on the selector, its candidates and its baseline.

    It is false if there are none. ``metadata`` has each hook's share of the keyword arguments.
    """

    def __init__(self, owner: Any, params: dict[str, Any], router: MetadataRouter | None) -> None:
        self.owner = owner
        self.found = callbacks_on(owner)
        self.metadata = _route(params, router) if self.found else {hook: {} for hook in _HOOKS}
        self._n_rows = 0
        self._root: Any = None

    def __bool__(self) -> bool:
        return bool(self.found)

    def look_in(self, estimators: list[Any]) -> None:
        """Add the callbacks that are set on these estimators or on their parts."""
        for estimator in estimators if _OBSERVERS else ():
            parts = [estimator, *estimator.get_params(deep=True).values()]
            self.found += [callback for part in parts for callback in callbacks_on(part)]

    @property
    def intervening(self) -> list[Any]:
        """The callbacks that may change a fit. scikit-learn's own only watch."""
        return list({id(c): c for c in self.found if type(c) not in _OBSERVERS}.values())

    def usable(self, cache_folder: Path | None) -> Path | None:
        """Give up the cache if a callback may make a fit differ from the stored one."""
        if cache_folder and self.intervening:
            name = type(self.intervening[0]).__name__
            warn(f"`memory` is not used, because {name} may change a fit.")
            return None
        return cache_folder

    def begin(self, rows: Rows, train: Indices) -> None:
        """Set the callbacks up, and begin the task that is the whole of ``fit``."""
        if self:
            self._n_rows = len(rows)
            # How many stages there will be can depend on their results.
            self._root = self.owner._init_callback_context(max_subtasks=None)
            self._root.call_on_fit_task_begin(**self.arguments(0, rows.take(train), train))

    def end(self, rows: Rows, train: Indices, *, certified: bool) -> None:
        """End that task and tear the callbacks down, undoing what they do to certified results."""
        if not self:
            return
        arguments, attributes = self.arguments(1, rows.take(train), train), vars(self.owner)
        protected = certified and self.intervening
        results = {k: v for k, v in attributes.items() if k.endswith("_") or k == "_certificate"}
        if protected and "best_estimator_" in results:
            attributes["best_estimator_"] = self.copy_of(results["best_estimator_"])
        try:
            with_callbacks(lambda _: self._root.call_on_fit_task_end(**arguments))(self.owner)
        finally:
            if protected:
                attributes.update(results)

    @contextmanager
    def stage(self, candidates: list[Candidate], splits: list[Split]) -> Iterator["Stage | None"]:
        """Run the task of evaluating these candidates on these splits."""
        if not self:
            yield None
            return
        context = self._root.subcontext(
            task_name="holdout-search" if splits[0].fold is None else "search",
            max_subtasks=len(candidates) * len(splits),
            sequential_subtasks=False,
        )
        context.call_on_fit_task_begin(estimator=self.owner)
        places = {candidate.index: place for place, candidate in enumerate(candidates)}
        yield Stage(self, context, places, [split.fold for split in splits])
        context.call_on_fit_task_end(estimator=self.owner)

    def refit(self, model: Any, rows: Rows, positions: Indices) -> float:
        """Fit the winner on the rows at these positions in X, and give the seconds that it took."""
        if not self:
            return fit_on(model, rows)
        context = self._root.subcontext(task_name="refit-with-best-params")
        with context.propagate_callback_context(model):
            context.call_on_fit_task_begin(**self.arguments(0, rows, positions))
            seconds = fit_on(model, rows)
        context.call_on_fit_task_end(**self.arguments(1, rows, positions))
        return seconds

    def arguments(self, hook: int, rows: Rows, positions: Indices) -> dict[str, Any]:
        """Give a hook its arguments, for the `rows` that stand at these positions in X."""
        metadata = {
            name: take_rows(value, positions) if count_rows(value) == self._n_rows else value
            for name, value in self.metadata[_HOOKS[hook]].items()
        }
        # scikit-learn calls these only if a hook asks for the rows.
        X, y = (lambda: copy_rows(rows.X)), (lambda: copy_rows(rows.y))
        return {"estimator": self.owner, "X": X, "y": y, "metadata": metadata or None}

    def copy_of(self, model: Any) -> Any:
        """Copy a model, but not the callbacks that are set on it."""
        return deepcopy(model, {id(callback): callback for callback in self.found})


@dataclass(frozen=True)
class Stage:
    """Fits candidates one by one, each as a task of its own. It travels to the workers."""

    callbacks: Callbacks
    context: Any
    places: dict[int, int]
    folds: list[int | None]

    def fit_candidates(
        self, candidates: list[Candidate], sides: TrainTest, split: Split
    ) -> Iterator[tuple[Candidate, Fitted | Exception]]:
        """Yield each candidate, fitted or with the error that stopped it."""
        for candidate in candidates:
            number = self.places[candidate.index] * len(self.folds) + self.folds.index(split.fold)
            context = self.context.subcontext("candidate-split-evaluation", task_id=number)
            yield candidate, self._fit(candidate, sides, split, context)

    def _fit(
        self, candidate: Candidate, sides: TrainTest, split: Split, context: Any
    ) -> Fitted | Exception:
        callbacks, configuration = self.callbacks, candidate.configuration
        begin, end = (callbacks.arguments(hook, sides.train, split.train) for hook in (0, 1))
        try:
            model = configuration.build()
            if configuration.is_frozen:
                context.call_on_fit_task_begin(**begin)
                return Fitted.of(model.fit(None, None), sides, 0.0)
            with context.propagate_callback_context(model):
                context.call_on_fit_task_begin(**begin)
                seconds = fit_on(model, sides.train.copy())
            if split.fold is None and callbacks.intervening:
                model = callbacks.copy_of(model)
            return Fitted.of(model, sides, seconds)
        except Exception as error:
            return error
        finally:
            context.call_on_fit_task_end(**end)


def add_callback_routes(owner: Any, router: MetadataRouter) -> MetadataRouter:
    """Let callbacks request metadata, as they can from release 1.10."""
    add: Callable[..., MetadataRouter] | None = getattr(owner, "_add_callback_routing", None)
    return add(router) if add and callbacks_on(owner) else router


def _route(params: dict[str, Any], router: MetadataRouter | None) -> dict[str, dict[str, Any]]:
    if router is not None and "callback" in dict(iter(router)):
        routed = process_routing(router, "fit", **params)["callback"]
        return {hook: dict(routed[hook]) for hook in _HOOKS}
    weights = params.get("sample_weight")
    return {hook: {} if weights is None else {"sample_weight": weights} for hook in _HOOKS}
