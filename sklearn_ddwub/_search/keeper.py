"""Know which candidates may still win, and keep their models and no others.

A `Contest` follows results as they come, in any order, and says which candidates each one puts out
of the running. The `Keeper` lets go of what those hold, so memory does not grow with the number of
candidates. A worker follows its own results in the same way, to send few models back.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any, ClassVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from .cache import Cache
from .candidates import Candidate
from .data import Data, Split, copy_rows, take_columns
from .evaluation import agree
from .models import PickledModel, describe
from .results import Result

_NOBODY = 2**63  # after every candidate's index

_logger = logging.getLogger(__name__)


class Contest(ABC):
    """Follows which candidates may still win."""

    # Whether many can be in the running at once, so that their models may not fit in memory.
    has_many_contenders: ClassVar[bool] = False

    @abstractmethod
    def add(self, result: Result) -> Collection[int]:
        """Take in a result, and name the candidates that it puts out, which may include its own."""

    def for_worker(self) -> "Contest":
        """Give a contest for a part of the results, which puts out nobody who could win this."""
        return self


class NoContest(Contest):
    """Nobody wins here, as on the folds."""

    def add(self, result: Result) -> Collection[int]:
        return [result.index]


class OpenContest(Contest):
    """Anybody may win, since the choice is made afterwards, as by a callable ``refit``."""

    has_many_contenders = True

    def add(self, result: Result) -> Collection[int]:
        return []


@dataclass
class RankedContest(Contest):
    """The least `rank` wins, and the lower index breaks a tie. A failed candidate never wins."""

    rank: Callable[[Result], float]
    _to_beat: tuple[float, int] = (inf, _NOBODY)

    @property
    def leader(self) -> int:
        """The candidate that wins so far."""
        return self._to_beat[1]

    def add(self, result: Result) -> Collection[int]:
        if not result.failure and (place := (self.rank(result), result.index)) < self._to_beat:
            overtaken, self._to_beat = self.leader, place
            return [] if overtaken == _NOBODY else [overtaken]
        return [result.index]

    def for_worker(self) -> Contest:
        return replace(self)


class Keeper:
    """Follows a contest in which no model is wanted.

    `shrink` cuts a beaten candidate's measurement down to what is still needed of it.
    """

    def __init__(self, contest: Contest, shrink: Callable[[Any], Any] | None = None) -> None:
        self.contest, self._shrink = contest, shrink
        self._contenders: dict[int, Result] = {}

    def add(self, result: Result) -> None:
        """Take in a result, which is left without its model."""
        result.drop_model()
        self._contenders[result.index] = result
        for index in self.contest.add(result):
            beaten = self._contenders.pop(index)
            if self._shrink:
                beaten.measurement = self._shrink(beaten.measurement)

    def for_worker(self) -> Contest:
        """Give the contest whose contenders' models a worker is to send back."""
        return NoContest()


class ModelKeeper(Keeper):
    """Also keeps the contenders' models: the latest in memory, and any others in `folder`."""

    def __init__(
        self,
        contest: Contest,
        shrink: Callable[[Any], Any] | None,
        candidates: list[Candidate],
        folder: Path,
    ) -> None:
        super().__init__(contest, shrink)
        self._candidates, self._folder = candidates, folder
        self._latest: Result | None = None

    def add(self, result: Result) -> None:
        with_model = replace(result)
        super().add(result)
        if self._latest and self._latest.index not in self._contenders:
            self._latest = None
        if with_model.model and result.index in self._contenders:
            if previous := self._latest:
                self._file_of(previous.index).save(self._candidates[previous.index], previous)
            self._latest = with_model

    def for_worker(self) -> Contest:
        return self.contest.for_worker()

    def model(self, index: int) -> Any:
        """Give the very model that was scored on the held-out rows."""
        configuration = self._candidates[index].configuration
        if configuration.is_frozen:
            return configuration.build()
        model = self._kept(index).model
        assert model is not None
        return model.load(configuration) if isinstance(model, PickledModel) else model()

    def answers_as_scored(
        self, index: int, model: Any, data: Data, holdout: Split, n_workers: int
    ) -> bool:
        """Tell whether a kept model repeats the responses that shared work gave in its name."""
        candidate = self._candidates[index]
        if candidate.configuration.is_frozen or not (scored := self._kept(index).responses):
            return True
        X = data.test_rows(holdout).X
        X = take_columns(X, holdout.train) if candidate.pairwise else X

        def respond() -> dict[str, Any]:
            return {method: getattr(model, method)(copy_rows(X)) for method in scored}

        try:
            if agree(scored, responses := respond()):
                return True
            # Sharing is not to blame if the model answers at random, or by its number of threads.
            with _threads_of_a_worker(n_workers):
                if not agree(responses, respond()):
                    return True
            reason = "the kept model does not predict what was scored"
        except Exception as error:
            reason = describe(error)
        _logger.info("A shared fit failed for %s: %s", candidate.name, reason)
        return False

    def _kept(self, index: int) -> Result:
        if self._latest and self._latest.index == index:
            return self._latest
        kept = self._file_of(index).load(self._candidates[index], None)
        assert kept is not None
        return kept

    def _file_of(self, index: int) -> Cache:
        return Cache(self._folder, {index: str(index)})


def _threads_of_a_worker(n_workers: int) -> AbstractContextManager[Any]:
    """Use no more threads than joblib gives a worker."""
    limit = max(1, cpu_count() // n_workers)
    pools = ThreadpoolController()
    above = [pool["num_threads"] for pool in pools.info() if pool["num_threads"] > limit]
    return pools.select(num_threads=above).limit(limits=limit)
