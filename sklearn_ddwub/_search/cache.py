"""Keep finished results on disk, so that a later search need not fit them again."""

import hashlib
import pickle
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from sklearn import get_config

from ..exceptions import warn
from .candidates import Candidate
from .data import Data, Split
from .digests import Digester, versions
from .models import PickledModel, describe
from .results import Result

_CHECKSUM_SIZE = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Cache:
    """The results on one split, as a self-checking file for each candidate that has a key.

    Without ``reads``, results are saved but none is taken from the folder.
    """

    folder: Path
    keys: dict[int, str]
    reads: bool = True

    def save(self, candidate: Candidate, result: Result) -> None:
        """Write a result whole or not at all, even if another search writes it too."""
        if candidate.index not in self.keys:
            return
        # The held-out model is never refitted, since an unseeded one would come out differently.
        model = result.model if result.fold is None else None
        if callable(model):
            model = PickledModel.of(model(), candidate.configuration)
        content = pickle.dumps(replace(result, model=model))
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{uuid4().hex}.partial"
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(self._path(candidate))
        finally:
            draft.unlink(missing_ok=True)

    def load(self, candidate: Candidate, fold: int | None) -> Result | None:
        """Read a result; None if it is missing, unreadable or damaged."""
        if not self.reads or candidate.index not in self.keys:
            return None
        try:
            stored = self._path(candidate).read_bytes()
        except OSError:
            return None
        content = memoryview(stored)[_CHECKSUM_SIZE:]
        if hashlib.sha256(content).digest() != stored[:_CHECKSUM_SIZE]:
            return None
        result: Result = pickle.loads(content)
        return replace(result, index=candidate.index, fold=fold, cached=True, stale=False)

    def discard(self, candidate: Candidate) -> None:
        """Delete a result. If that cannot be done, the next run finds it stale again."""
        with suppress(OSError):
            self._path(candidate).unlink()

    def _path(self, candidate: Candidate) -> Path:
        return self.folder / f"{self.keys[candidate.index]}.result"


class Memory:
    """The folder given as ``memory``. Trouble with it warns, and the search goes on."""

    def __init__(self, folder: Path, data: Data, candidates: list[Candidate]) -> None:
        self.folder, self.reads_folds = folder, True
        self._digest, self._warned = Digester(), set[str]()
        rows = [each and replace(each) for each in (data.rows, data.given_holdout)]
        self._context = self._key("The data", (rows, versions(), get_config()))
        self._keys: dict[int, str] = {}
        repeats: Counter[str] = Counter()
        for candidate in candidates:
            if candidate.configuration.is_frozen:  # there is no fit to save
                continue
            if key := self._key(candidate.name, candidate.configuration.build()):
                # Unseeded, the repeats of a candidate are different models.
                repeats[key] += 1
                self._keys[candidate.index] = f"{key}-{repeats[key]}"

    def caches(self, splits: list[Split], scoring: Any) -> dict[int | None, Cache]:
        """Give the cache of each split, by its fold, for results that `scoring` describes."""
        context = self._context, self._key("The scoring or the loss", scoring)
        return {
            split.fold: Cache(
                self.folder / self._digest((context, split.train, split.test)),
                self._keys,
                reads=self.reads_folds or split.fold is None,
            )
            for split in (splits if all(context) else ())
        }

    def report(self, result: Result) -> None:
        """Warn of the first result that could not be saved."""
        if result.cache_error:
            self._warn_once(
                "written",
                f"A result could not be written to {self.folder} ({result.cache_error}). The "
                "search goes on, but such fits will be repeated in the next run.",
            )

    def _key(self, name: str, value: Any) -> str | None:
        try:
            return self._digest(value)
        except Exception as error:
            self._warn_once(
                "keyed",
                f"{name} is not cached, because it holds or reads something that cannot be "
                f"pickled, so a change would go unnoticed ({describe(error)}).",
            )
            return None

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warn(f"`memory`: {message}")
