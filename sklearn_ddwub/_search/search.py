"""Evaluate candidates on splits, from the cache or in workers, and show the progress."""

import logging
import sys
from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, Self

from .cache import Cache, Memory
from .callbacks import Callbacks
from .candidates import Candidate
from .data import Split, copy_rows, take_columns
from .evaluation import LAST, Evaluator, Rank, agree
from .models import PickledModel, describe
from .parallel import Workers, threads_of_a_worker
from .results import Result
from .sharing import plan_sharing
from .tasks import Task

_SECONDS_BETWEEN_LINES = 30

_logger = logging.getLogger(__name__)


class Search:
    """Evaluates whichever candidates it is asked to, and keeps the models that may be wanted.

    ``best_rank`` is the least rank in the latest evaluation. With ``keep="all"`` the models wait in
    ``scratch``, so that memory does not grow with their number; of contenders, all but the latest.
    """

    def __init__(
        self,
        candidates: list[Candidate],
        workers: Workers,
        *,
        memory: Path | None,
        scratch: Path,
        callbacks: Callbacks,
    ) -> None:
        data = workers.data
        self._planned = cache(partial(plan_sharing, candidates, data.rows))
        self.candidates, self.workers = self._planned(exact=True), workers
        self.memory = Memory(memory, data, candidates) if memory else None
        self.callbacks = callbacks
        self.best_rank: Rank = LAST
        # Of the candidates evaluated so far, those that may yet win.
        self.contending: Collection[int] = ()
        self._best: Result | None = None
        self._scratch = scratch

    def evaluate(
        self, indices: Sequence[int], splits: list[Split], evaluator: Evaluator
    ) -> Generator[Result, None, None]:
        """Yield the result of each of these candidates on each split, without its model."""
        planned = self._planned(exact=evaluator.exact)
        tasks = [Task(split, [planned[index] for index in indices]) for split in splits]
        self.best_rank, self._best, self.contending = LAST, None, ()
        if self.memory:
            # Which models are kept, and in what order they rank, changes no result.
            scoring = replace(evaluator, rank=None, keep="none", contenders=None)
            evaluator = replace(evaluator, caches=self.memory.caches(splits, scoring))
        contenders = evaluator.contenders and evaluator.contenders()
        with (
            self.callbacks.stage(tasks[0].candidates, splits) as stage,
            closing(
                self.workers.run(tasks, replace(evaluator, stage=stage), lambda: self.best_rank)
            ) as results,
        ):
            for result in results:
                if result.fallback and not result.failure:
                    name = self.candidates[result.index].name
                    _logger.info("A shared fit failed for %s: %s", name, result.fallback)
                if self.memory:
                    self.memory.report(result)
                if contenders:
                    self.contending = contenders(result)
                    yield self._keep_contender(result, self.contending)
                else:
                    yield self._keep_model(result, evaluator)

    def model(self, index: int) -> Any:
        """Give the very model that was scored on the held-out rows."""
        candidate = self.candidates[index]
        if candidate.configuration.is_frozen:
            return candidate.configuration.build()
        kept = self._kept(index)
        assert kept.model is not None
        if isinstance(kept.model, PickledModel):
            return kept.model.load(candidate.configuration)
        return kept.model()

    def answers_as_scored(self, index: int, model: Any, holdout: Split) -> bool:
        """Tell whether a kept model repeats the responses that shared work gave in its name."""
        candidate = self.candidates[index]
        if candidate.configuration.is_frozen or not (scored := self._kept(index).responses):
            return True
        X = self.workers.data.test_rows(holdout).X
        X = take_columns(X, holdout.train) if candidate.pairwise else X

        def respond() -> dict[str, Any]:
            return {method: getattr(model, method)(copy_rows(X)) for method in scored}

        try:
            if agree(scored, responses := respond()):
                return True
            # Sharing is not to blame if the model answers at random, or by its number of threads.
            with threads_of_a_worker(self.workers.n_workers):
                if not agree(responses, respond()):
                    return True
            reason = "the kept model does not predict what was scored"
        except Exception as error:
            reason = describe(error)
        _logger.info("A shared fit failed for %s: %s", candidate.name, reason)
        return False

    def _kept(self, index: int) -> Result:
        is_at_hand = self._best and self._best.index == index
        kept = self._best if is_at_hand else self._waiting(index).load(self.candidates[index], None)
        assert kept is not None
        return kept

    def _keep_model(self, result: Result, evaluator: Evaluator) -> Result:
        if (rank := evaluator.rank_of(result)) < self.best_rank:
            self.best_rank, self.contending = rank, (result.index,)
            self._best = replace(result) if evaluator.keep == "best" else None
        if evaluator.keep == "all" and result.model:
            self._waiting(result.index).save(self.candidates[result.index], result)
        result.drop_model()
        return result

    def _keep_contender(self, result: Result, contenders: Collection[int]) -> Result:
        if result.model and result.index in contenders:
            if (previous := self._best) and previous.index in contenders:
                self._waiting(previous.index).save(self.candidates[previous.index], previous)
            self._best = replace(result)
        result.drop_model()
        return result

    def _waiting(self, index: int) -> Cache:
        return Cache(self._scratch, {index: str(index)})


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
