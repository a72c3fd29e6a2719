"""Keep finished trials on disk, one self-checking file each."""

import hashlib
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from .packing import Packed
from .sharing import Job
from .trials import Trial

_CHECKSUM_SIZE = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Store:
    """A folder of trials, named by a digest of their split and one of their candidate."""

    folder: Path
    split_digests: dict[int, str]

    def _path(self, job: Job, split: int) -> Path:
        return self.folder / self.split_digests[split] / f"{job.digest or job.candidate}.trial"

    def save(self, job: Job, trial: Trial, *, with_model: bool) -> None:
        """Write a trial whole or not at all, even if another search writes it too."""
        # A model is never refitted, since an unseeded one would come out differently.
        model = trial.finish if with_model else None
        if callable(model):
            model = Packed.of(model(), job.recipe)
        content = pickle.dumps(replace(trial, finish=model))
        path = self._path(job, trial.split)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{uuid4().hex}.partial")
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)

    def load(self, job: Job, split: int) -> Trial | None:
        """Read a trial; None if it is missing or damaged."""
        try:
            stored = self._path(job, split).read_bytes()
        except FileNotFoundError:
            return None
        content = memoryview(stored)[_CHECKSUM_SIZE:]
        if hashlib.sha256(content).digest() != stored[:_CHECKSUM_SIZE]:
            return None
        trial: Trial = pickle.loads(content)
        return replace(trial, index=job.candidate, split=split)
