"""Evaluate candidates on splits, from the cache or in workers, and show the progress."""

import logging
import sys
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from math import inf
from pathlib import Path
from time import monotonic
from typing import Protocol, Self

from .cache import Memory
from .candidates import Candidate
from .data import Data, Split
from .evaluation import Evaluator, Stage
from .keeper import Keeper
from .parallel import Workers
from .results import Result
from .sharing import plan_sharing
from .tasks import Task

_SECONDS_BETWEEN_LINES = 30

_logger = logging.getLogger(__name__)


class Observer(Protocol):
    """Something that follows a search, as scikit-learn's callbacks do."""

    def stage(
        self, candidates: list[Candidate], splits: list[Split]
    ) -> AbstractContextManager[Stage | None]:
        """Surround one evaluation, and give what is to do its fitting, if anything."""


class Search:
    """Evaluates whichever candidates it is asked to; without `workers`, in this process."""

    def __init__(
        self,
        candidates: list[Candidate],
        data: Data,
        *,
        workers: Workers | None,
        memory: Path | None,
        observer: Observer,
    ) -> None:
        self.candidates = plan_sharing(candidates, data.rows)
        self.memory = Memory(memory, data, candidates) if memory else None
        self._data, self._workers, self._observer = data, workers, observer

    def evaluate(
        self, indices: Sequence[int], splits: list[Split], evaluator: Evaluator, keeper: Keeper
    ) -> Generator[Result, None, None]:
        """Yield the result of each of these candidates on each split. `keeper` gets the models."""
        candidates = [self.candidates[index] for index in indices]
        tasks = [Task(split, candidates) for split in splits]
        caches = self.memory.caches(splits, evaluator) if self.memory else {}
        with self._observer.stage(candidates, splits) as stage:
            evaluator = replace(evaluator, caches=caches, stage=stage)
            with closing(self._run(tasks, evaluator, keeper)) as results:
                for result in results:
                    self._report_trouble(result)
                    keeper.add(result)
                    yield result

    def _run(
        self, tasks: list[Task], evaluator: Evaluator, keeper: Keeper
    ) -> Generator[Result, None, None]:
        if self._workers:
            return self._workers.run(tasks, evaluator, keeper)
        return (result for task in tasks for result in evaluator.run(task, self._data))

    def _report_trouble(self, result: Result) -> None:
        if result.fallback and not result.failure:
            name = self.candidates[result.index].name
            _logger.info("A shared fit failed for %s: %s", name, result.fallback)
        if self.memory:
            self.memory.report(result)


def _scores(result: Result, metric: str) -> str:
    test, train = result.test_scores[metric], result.train_scores.get(metric)
    return f"{test:.4g}" if train is None else f"(train={train:.4g}, test={test:.4g})"


class Progress:
    """Reports results as they end. Silent at ``verbose=0``."""

    def __init__(self, title: str, total: int, verbose: int) -> None:
        self.title, self.total, self.verbose = title, total, verbose
        self.done = 0
        self.best = inf
        self.start = self.last_line = monotonic()
        if verbose:
            from tqdm.auto import tqdm  # late: in a notebook it may warn, and we default to silence

            # `disable=None` switches the bar off where the output is not a screen.
            self.bar = tqdm(total=total, desc=title, unit="fit", file=sys.stdout, disable=None)

    def report(self, result: Result, name: str, risk: float) -> None:
        """Count a result. ``risk`` is its candidate's, and infinite until that is known."""
        self.best = min(self.best, risk)
        if result.cached:
            self.skip(1)
            return
        if self.verbose > 1:
            figures = [f"{key}={_scores(result, key)}" for key in result.test_scores]
            figures += [f"risk={risk:.4g}"] if risk < inf else []
            outcome = f"failed: {result.failure.reason}" if result.failure else ", ".join(figures)
            seconds = result.fit_time + result.score_time
            fold = "" if result.fold is None else f", fold {result.fold + 1}"
            self.bar.write(f"{name}{fold}: {outcome} ({seconds:.2f} s)", file=sys.stdout)
        self._advance()

    def skip(self, n_fits: int) -> None:
        """Take fits that will not be run off the count, to keep the time left honest."""
        self.total -= n_fits
        if self.verbose and n_fits:
            self.bar.total = self.total

    def _advance(self) -> None:
        self.done += 1
        best = f"best risk {self.best:.4g}" if self.best < inf else ""
        if not self.bar.disable:
            self.bar.set_postfix_str(best, refresh=False)
            self.bar.update()
            return
        now = monotonic()
        new_tenth = 10 * self.done // self.total > 10 * (self.done - 1) // self.total
        if new_tenth or now - self.last_line > _SECONDS_BETWEEN_LINES:
            self.last_line = now
            layout = "{desc}: {n}/{total} fits, {elapsed} gone, {remaining} left{postfix}"
            line = self.bar.format_meter(
                self.done,
                self.total,
                now - self.start,
                prefix=self.title,
                bar_format=layout,
                postfix=best,
            )
            print(line, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.verbose:
            self.bar.close()
