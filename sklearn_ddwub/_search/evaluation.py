"""Fit the candidates of one task and turn each into a result. This is what a worker runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import inf
from time import perf_counter
from typing import Any, Literal, NamedTuple

from .cache import Cache
from .candidates import Candidate
from .data import Data, Rows, Split, TrainTest
from .models import Fitted, describe
from .results import CERTIFIED_LOSS, Failure, Result
from .scoring import SINGLE, Scoring, checked_scores
from .sharing import fit_candidates

Measure = Callable[[Fitted], Any]
"""Gives what the guarantee needs of a fitted candidate's predictions on the test rows."""

Rank = tuple[float, int]
"""A result's place: the least wins, and the candidate's index breaks ties."""

LAST: Rank = (inf, 2**63)


class Task(NamedTuple):
    """Candidates for one worker to evaluate on one split."""

    split: Split
    candidates: list[Candidate]


@dataclass(frozen=True)
class Evaluator:
    """What is done with every fitted candidate.

    Attributes
    ----------
    scoring, deciding_metric
        The scores to compute. An error in the deciding one fails the candidate.
    train_scores, raise_errors : bool
        Whether to score on the training rows too, and whether a failure ends the search.
    measure_on : callable, optional
        Given the test rows, returns the function that takes a candidate's measurement.
    needs_measurement : bool
        Whether an error in the measurement fails the candidate.
    rank : callable, optional
        Gives the number, for a result, whose least value wins.
    keep : {"none", "best", "all"}
        Which fitted models may be asked for afterwards.
    caches : dict
        Where to save the results on each split, by ``Split.fold``.
    """

    scoring: Scoring
    deciding_metric: str | None
    train_scores: bool
    raise_errors: bool
    measure_on: Callable[[Rows], Measure] | None = None
    needs_measurement: bool = False
    rank: Callable[[Result], float] | None = None
    keep: Literal["none", "best", "all"] = "none"
    caches: dict[int | None, Cache] = field(default_factory=dict)

    def rank_of(self, result: Result) -> Rank:
        """Place a result among the others. A failed candidate never wins."""
        return LAST if result.failure or not self.rank else (self.rank(result), result.index)

    def run(
        self, task: Task, data: Data, before_scoring: Callable[[], None] | None = None
    ) -> Iterator[Result]:
        """Yield a result for each candidate as soon as it is there."""
        split, all_columns = task.split, data.cut(task.split)
        measure = self.measure_on(all_columns.test) if self.measure_on else None
        for pairwise in sorted({candidate.pairwise for candidate in task.candidates}):
            sides = all_columns.kernel(split.train) if pairwise else all_columns
            candidates = [each for each in task.candidates if each.pairwise == pairwise]
            for candidate, fitted in fit_candidates(candidates, sides):
                result = Result(candidate.index, split.fold)
                if before_scoring:
                    before_scoring()
                if isinstance(fitted, Fitted):
                    self._fill_in(result, fitted, sides, measure)
                    # The caller has a frozen model already.
                    if not (result.failure or candidate.configuration.is_frozen):
                        result.model = fitted.get_model
                else:
                    self._fail(result, fitted, before_test_rows=True)
                del fitted  # or the model would stay in memory during the next fit
                if self.caches and not result.failure:
                    self.caches[split.fold].save(candidate, result)
                yield result

    def _fill_in(
        self, result: Result, fitted: Fitted, sides: TrainTest, measure: Measure | None
    ) -> None:
        start = perf_counter()
        result.fit_time, result.fallback = fitted.fit_time, fitted.fallback
        for name in self.scoring.scorers:
            decides = name in (SINGLE, self.deciding_metric)
            result.test_scores |= self._score(result, name, fitted, sides.test, decides=decides)
        if measure and not result.failure:
            try:
                result.measurement = measure(fitted)
            except Exception as error:
                if self.needs_measurement:
                    self._fail(result, error, before_test_rows=False)
                else:
                    result.scoring_errors[CERTIFIED_LOSS] = describe(error)
        if self.scoring.scorers and not result.test_scores and not result.failure:
            reason = next(iter(result.scoring_errors.values()), "No score.")
            result.failure = Failure(reason, before_test_rows=False)
        result.score_time = perf_counter() - start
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

    def _fail(self, result: Result, error: Exception, *, before_test_rows: bool) -> None:
        if self.raise_errors:
            raise error
        result.failure = Failure(describe(error), before_test_rows)
