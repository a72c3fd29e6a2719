"""Spend sealed rows on one search, and tell whether a later search repeats it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .holdout import Seal, are_spent
from .sample import take_sample
from .store import Spending, Store, check_writable, locked, pack, read, write

# Results that agree this closely differ by rounding.
_TOLERANCE = 1e-6


@dataclass
class Attempt:
    """A search that is to be scored on the closed rows of a seal.

    ``search`` is a digest of its candidates and settings, and ``data`` of what ``fit`` was given.
    """

    seal: Seal
    y: Any
    description: str
    search: str
    data: str
    # How many candidates may have met the sealed rows.
    n_shown: int = 0
    # The record that this run wrote, as opposed to one that it found.
    _recorded: Spending | None = None

    def objection(self) -> str | None:
        """Say why the search can get no certificate, if that is known before it has run."""
        last = self.seal.store.attempts[-1] if self.seal.is_spent else None
        if last and (difference := self._difference_from(last)):
            return self._refusal(last, difference)
        if last is None or last.results is None:
            check_writable(self.seal.file)
        return None

    def spend(self) -> None:
        """Record the closed rows as spent, but for any that another process has just spent."""
        seal = self.seal
        if seal.is_spent:
            return
        with locked(seal.file):
            store, ids = self._read_again(), np.unique(seal.ids[seal.closed])
            if len(ids := ids[~are_spent(ids, store)]):
                time = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
                spending = Spending(time, self.description, self.search, self.data, None, pack(ids))
                store.attempts.append(spending)
                # The oldest rows may be dropped one day, so the sample moves on with the table.
                take_sample(store, seal.ids, self.y, np.flatnonzero(~seal.closed))
                write(seal.file, store)
                self._recorded = spending

    @contextmanager
    def running(self) -> Iterator[None]:
        """Undo `spend` if the search raises an error before any candidate has met a sealed row."""
        try:
            yield
        except Exception:
            if self._recorded and not self.n_shown:
                self._take_back()
            raise

    def _take_back(self) -> None:
        with locked(self.seal.file):
            store = self._read_again()
            if store.attempts[-1:] == [self._recorded]:
                store.attempts.pop()
                write(self.seal.file, store)

    def finish(self, results: list[float]) -> str | None:
        """Record the results, or compare them with the record. Give any objection."""
        self.spend()  # also where `require` left no finalist
        seal, results = self.seal, np.nan_to_num(results).tolist()
        record = seal.store.attempts[-1] if seal.is_spent else None
        if record is None or record.results is None:
            with locked(seal.file):
                store = self._read_again()
                record = store.attempts[seal.attempt - 1]
                if not seal.is_spent and record.ids != pack(np.unique(seal.ids[seal.closed])):
                    return self._refusal(record, "was given other rows")
                if difference := self._difference_from(record):
                    return self._refusal(record, difference)
                if record.results is None:
                    record.results = results
                    write(seal.file, store)
        if _agree(results, record.results):
            return None
        return self._refusal(
            record, "has other results on them, as after a change of features or without a seed"
        )

    def _difference_from(self, record: Spending) -> str | None:
        if record.search != self.search:
            return "has other candidates or settings"
        if record.results is None and record.data != self.data:
            return "was given other data"
        return None

    def _refusal(self, record: Spending, difference: str) -> str:
        again = "Finish" if record.results is None else "Repeat"
        return (
            f"The sealed rows were spent on {record.time}, by attempt {self.seal.attempt}, on "
            f"{record.description}. This search {difference}. {again} that search as it was, or "
            "add new rows to the table; until then, explore `open_rows`."
        )

    def _read_again(self) -> Store:
        store, before = read(self.seal.file), self.seal.store
        if store.seed != before.seed or len(store.attempts) < len(before.attempts):
            raise ValueError(f"{self.seal.file} was replaced during the search. Restore it.")
        return store


def _agree(results: list[float], recorded: list[float]) -> bool:
    """Compare results, of which the last is a sketch. The others may be in any unit."""
    return (
        len(results) == len(recorded)
        and np.allclose(results[:-1], recorded[:-1], rtol=_TOLERANCE, atol=0)
        and np.allclose(results[-1:], recorded[-1:], rtol=0, atol=_TOLERANCE)
    )
