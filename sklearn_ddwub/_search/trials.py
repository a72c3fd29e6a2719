"""Turn a fitted candidate into a trial: its scores and evidence on one split, or its failure."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple, Protocol

from .fitted import Fitted
from .packing import Packed
from .rows import Fold, Rows
from .scoring import SINGLE, Scoring, checked_scores

Standing = tuple[float, int]
"""A trial's place in the contest: the least wins, and the candidate's index breaks ties."""


class Failure(NamedTuple):
    """Why a candidate failed, and whether that is known to have come before any test row."""

    reason: str
    before_test_rows: bool


@dataclass(slots=True)
class Trial:
    """What one candidate did on one split."""

    index: int
    split: int
    fit_time: float = 0.0
    score_time: float = 0.0
    test_scores: dict[str, float] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    evidence: Any = None
    failure: Failure | None = None
    # Trouble that leaves the candidate in the contest, keyed by the metric that it concerns.
    mishaps: dict[str, str] = field(default_factory=dict)
    finish: Callable[[], Any] | Packed | None = None


class Observer(Protocol):
    """Collects the evidence for a guarantee, which the search carries without looking at it."""

    @property
    def required(self) -> bool:
        """Whether a candidate that yields no evidence has failed."""

    def watch(self, rows: Rows) -> Callable[[Fitted], Any]:
        """Get ready for these test rows."""


EVIDENCE = "the certified loss"
"""The key of a mishap in collecting evidence."""


def describe(error: BaseException) -> str:
    """Say what went wrong, alike for every candidate that it happened to."""
    return f"{type(error).__name__}: {error}"


@dataclass(frozen=True)
class Examiner:
    """How every fitted candidate is scored."""

    scoring: Scoring
    deciding_metric: str | None
    observer: Observer | None
    train_scores: bool
    raise_errors: bool

    def examine(
        self, trial: Trial, fitted: Fitted, fold: Fold, observe: Callable[[Fitted], Any] | None
    ) -> None:
        """Fill in a trial."""
        start = perf_counter()
        trial.fit_time = fitted.fit_time
        for name in self.scoring.scorers:
            vital = name in (SINGLE, self.deciding_metric)
            trial.test_scores |= self._score(trial, name, fitted, fold.test, vital=vital)
        if observe and self.observer and not trial.failure:
            try:
                trial.evidence = observe(fitted)
            except Exception as error:
                if self.observer.required:
                    self.fail(trial, error, before_test_rows=False)
                else:
                    trial.mishaps[EVIDENCE] = describe(error)
        if self.scoring.scorers and not trial.test_scores and not trial.failure:
            trial.failure = Failure(next(iter(trial.mishaps.values()), "No score."), False)
        trial.score_time = perf_counter() - start
        if self.train_scores:
            on_train = fitted.tested_on(fold.train)
            for name in self.scoring.scorers:
                trial.train_scores |= self._score(trial, name, on_train, fold.train, vital=False)

    def fail(self, trial: Trial, error: Exception, *, before_test_rows: bool) -> None:
        """Record a failure, or raise it under ``error_score="raise"``."""
        if self.raise_errors:
            raise error
        trial.failure = Failure(describe(error), before_test_rows)

    def _score(
        self, trial: Trial, name: str, fitted: Fitted, rows: Rows, *, vital: bool
    ) -> dict[str, float]:
        try:
            return checked_scores(name, self.scoring.compute(name, fitted, rows))
        except Exception as error:
            if vital or self.raise_errors:
                self.fail(trial, error, before_test_rows=False)
            else:
                trial.mishaps[name] = describe(error)
            return {}
