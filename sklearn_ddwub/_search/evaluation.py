"""Fit the candidates of one task and turn each into a result. This is what a worker runs."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from .cache import Cache
from .candidates import Candidate
from .data import Data, Indices, Rows, Split, TrainTest
from .models import Fitted, PickledModel, describe
from .results import CERTIFIED_LOSS, Failure, Result
from .scoring import SINGLE, Scoring, checked_scores
from .sharing import Fits, fit_candidates, fit_separately
from .tasks import Task

Measure = Callable[[Fitted], Any]
"""Gives what the guarantee needs of a fitted candidate's predictions on the test rows."""


class Sharing(Enum):
    """How much work the candidates may share."""

    NONE = "none"
    # Each model is the one that a separate fit gives.
    EXACT = "exact"
    # A model may be one that another seed would give, which is enough for the folds of a race.
    ANY_SEED = "any seed"


class Stage(Protocol):
    """Does the fitting in the evaluator's place, for something that must see each fit."""

    def fit_candidates(self, candidates: list[Candidate], sides: TrainTest, split: Split) -> Fits:
        """Yield each candidate, fitted or with the error that stopped it."""


@dataclass(frozen=True)
class Evaluator:
    """What is done with every fitted candidate.

    Attributes
    ----------
    scoring, deciding_metric
        The scores to compute, and the one that selects.
    train_scores, raise_errors : bool
        Whether to score on the training rows too, and whether a failure ends the search.
    needs_score : bool
        Whether an error in the deciding score fails the candidate. ``GridSearchCV`` only warns.
    measure_on : callable, optional
        Given the test rows, returns the function that takes a candidate's measurement.
    needs_measurement : bool
        Whether an error in the measurement fails the candidate.
    requirements_on, predictions_on : callable, optional
        Like `measure_on`, for the required scores and for a blend. An error in either always fails
        the candidate.
    blocks_of : callable, optional
        Given the test rows, returns blocks of their positions, each to get the deciding score too.
    block_score : callable, optional
        Scores a candidate on a block's rows, in place of the deciding scorer.
    sharing : Sharing
        How much work the candidates may share.
    caches : dict
        Where to find and save the results on each split, by ``Split.fold``.
    stage : Stage, optional
        Does the fitting where there are callbacks, which must see each fit.
    """

    scoring: Scoring
    deciding_metric: str | None
    train_scores: bool
    raise_errors: bool
    needs_score: bool = True
    measure_on: Callable[[Rows], Measure] | None = None
    needs_measurement: bool = False
    requirements_on: Callable[[Rows], Measure] | None = None
    blocks_of: Callable[[Rows], list[Indices]] | None = None
    predictions_on: Callable[[Rows], Measure] | None = None
    block_score: Callable[[Fitted, Rows], float] | None = None
    sharing: Sharing = Sharing.EXACT
    caches: dict[int | None, Cache] = field(default_factory=dict)
    stage: Stage | None = None

    def run(
        self, task: Task, data: Data, before_scoring: Callable[[], None] | None = None
    ) -> Iterator[Result]:
        """Yield a result for each candidate as soon as it is there."""
        split = task.split
        cache, all_columns = self.caches.get(split.fold), data.cut(split)
        makers = self.measure_on, self.requirements_on, self.predictions_on
        measures = [make(all_columns.test) if make else None for make in makers]
        before_scoring = before_scoring or (lambda: None)
        for pairwise in sorted({candidate.pairwise for candidate in task.candidates}):
            sides = all_columns.kernel(split.train) if pairwise else all_columns
            positions = self.blocks_of(sides.test) if self.blocks_of else []
            blocks = [(each, sides.test.take(each)) for each in positions]
            to_fit, stale = [], set()
            for candidate in (each for each in task.candidates if each.pairwise == pairwise):
                stored = cache and cache.load(candidate, split.fold)
                if cache and stored and stored.model:
                    before_scoring()
                    if not (stored := self._measure_again(candidate, stored, sides, measures)):
                        cache.discard(candidate)
                        stale.add(candidate.index)
                if stored:
                    yield stored
                else:
                    to_fit.append(candidate)
            for candidate, fitted in self._fit(to_fit, sides, split):
                result = Result(candidate.index, split.fold, stale=candidate.index in stale)
                before_scoring()
                if isinstance(fitted, Fitted):
                    self._fill_in(result, fitted, sides, measures)
                    if blocks and not result.failure:
                        result.block_scores = self._block_scores(fitted, blocks)
                    # The caller has a frozen model already.
                    if not (result.failure or candidate.configuration.is_frozen):
                        result.model = fitted.get_model
                        result.responses = fitted.responses if fitted.shared else None
                    if cache and not result.failure:
                        result.cache_error = _save(cache, candidate, result, fitted.responses)
                else:
                    self._fail(result, fitted, before_test_rows=not result.stale)
                del fitted  # or the model would stay in memory during the next fit
                yield result

    def _fit(self, candidates: list[Candidate], sides: TrainTest, split: Split) -> Fits:
        if self.stage:
            return self.stage.fit_candidates(candidates, sides, split)
        if self.sharing is Sharing.NONE:
            return fit_separately(candidates, sides)
        return fit_candidates(candidates, sides, exact=self.sharing is Sharing.EXACT)

    def _measure_again(
        self, candidate: Candidate, stored: Result, sides: TrainTest, measures: list[Measure | None]
    ) -> Result | None:
        """Evaluate a stored model afresh; None if it no longer does what it did when stored."""
        assert isinstance(stored.model, PickledModel)
        result = Result(stored.index, stored.fold, cached=True)
        try:
            fitted = Fitted.of(stored.model.load(candidate.configuration), sides, stored.fit_time)
            self._fill_in(result, fitted, sides, measures)
            before = stored.test_scores, stored.responses
            unchanged = agree(before, (result.test_scores, fitted.responses))
        except Exception:  # the code may have changed in any way
            return None
        result.model = fitted.get_model
        return result if unchanged and not result.failure else None

    def _fill_in(
        self, result: Result, fitted: Fitted, sides: TrainTest, measures: list[Measure | None]
    ) -> None:
        start = perf_counter()
        result.fit_time = fitted.fit_time
        for name in self.scoring.scorers:
            decides = self.needs_score and name in (SINGLE, self.deciding_metric)
            result.test_scores |= self._score(result, name, fitted, sides.test, decides=decides)
        measure, measure_requirements, record = measures
        if not result.failure:
            try:
                result.requirements = measure_requirements and measure_requirements(fitted)
                result.predictions = record and record(fitted)
            except Exception as error:
                self._fail(result, error, before_test_rows=False)
        if measure and not result.failure:
            try:
                result.measurement = measure(fitted)
            except Exception as error:
                if self.needs_measurement:
                    self._fail(result, error, before_test_rows=False)
                else:
                    result.scoring_errors[CERTIFIED_LOSS] = describe(error)
        is_scored = result.test_scores or not (self.needs_score and self.scoring.scorers)
        if not (is_scored or result.failure):
            reason = next(iter(result.scoring_errors.values()), "No score.")
            result.failure = Failure(reason, before_test_rows=False)
        result.score_time = perf_counter() - start
        result.fallback = fitted.fallback  # shared predictions are made late, and can fail late
        if self.train_scores:
            on_train = fitted.tested_on(sides.train)
            for name in self.scoring.scorers:
                result.train_scores |= self._score(result, name, on_train, sides.train)

    def _score(
        self, result: Result, name: str, fitted: Fitted, rows: Rows, *, decides: bool = False
    ) -> dict[str, float]:
        try:
            return checked_scores(name, self.scoring.compute(name, fitted, rows))
        except Exception as error:
            if decides or self.raise_errors:
                self._fail(result, error, before_test_rows=False)
            else:
                result.scoring_errors[name] = describe(error)
            return {}

    def _block_scores(
        self, fitted: Fitted, blocks: list[tuple[Indices, Rows]]
    ) -> tuple[float, ...]:
        """Score each block, or none: a score of all rows may well be undefined on a few."""
        score = self.block_score or self._deciding_score
        try:
            with warnings.catch_warnings(action="ignore"):  # the whole fold has given its own
                scores = [score(fitted.on_block(positions), rows) for positions, rows in blocks]
        except Exception:
            return ()
        return tuple(scores) if np.isfinite(scores).all() else ()

    def _deciding_score(self, fitted: Fitted, rows: Rows) -> float:
        name = self.scoring.key_of(self.deciding_metric)
        scores = checked_scores(name, self.scoring.compute(name, fitted, rows))
        return scores[SINGLE if SINGLE in scores else str(self.deciding_metric)]

    def _fail(self, result: Result, error: Exception, *, before_test_rows: bool) -> None:
        if self.raise_errors:
            raise error
        result.failure = Failure(describe(error), before_test_rows)


def _save(cache: Cache, candidate: Candidate, result: Result, responses: Any) -> str | None:
    """Store a result, and give the error if that fails."""
    try:
        cache.save(candidate, replace(result, responses=responses if result.fold is None else None))
    except Exception as error:
        return describe(error)
    return None


def agree(old: Any, new: Any) -> bool:
    """Compare predictions or scores, whose last digits can depend on the order of threads."""
    if isinstance(old, dict):
        return old.keys() == new.keys() and all(agree(old[key], new[key]) for key in old)
    if isinstance(old, list | tuple):
        return len(old) == len(new) and all(map(agree, old, new))
    old, new = (np.asarray(v.toarray() if hasattr(v, "toarray") else v) for v in (old, new))
    if old.dtype.kind != "f" or old.shape != new.shape:
        return np.array_equal(old, new)
    tolerance = 1000 * np.finfo(old.dtype).eps
    scale = np.abs(old).max(initial=0, where=np.isfinite(old))
    return np.allclose(old, new, rtol=0, atol=tolerance * scale, equal_nan=True)
