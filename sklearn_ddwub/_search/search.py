"""The search itself: run candidates on splits and hold on to the results and the best model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn import get_config

from .candidates import Candidate
from .digest import digest, environment
from .dispatch import Dispatcher
from .packing import Packed
from .progress import Progress
from .sharing import Job, plan_jobs
from .store import Store
from .trials import Standing, Trial
from .worker import LAST, Orders


class Search:
    """Runs stages of a search. ``trials[split][candidate]`` has all that has been run."""

    def __init__(
        self,
        candidates: list[Candidate],
        dispatcher: Dispatcher,
        *,
        memory: Path | None,
        scratch: Path,
        verbose: int,
    ) -> None:
        self.candidates, self.dispatcher, self.data = candidates, dispatcher, dispatcher.data
        self.memory, self.verbose = memory, verbose
        self.holdout = len(self.data.splits) - 1
        self.trials: list[dict[int, Trial]] = [{} for _ in self.data.splits]
        self.leader: Standing = LAST
        self._finish_leader: Callable[[], Any] | Packed | None = None
        self._spilled = Store(scratch, {self.holdout: "models"})
        self._jobs = plan_jobs([candidate.recipe for candidate in candidates], self.data.rows)
        if memory:
            self._jobs = list(_with_digests(self._jobs))
            self._context = digest(
                (self.data.rows, self.data.given_holdout, environment(), get_config())
            )

    @contextmanager
    def stage(self, title: str, n_fits: int) -> Iterator[None]:
        """Report the runs inside under one heading."""
        with closing(Progress(title, n_fits, self.verbose)) as self.progress:
            yield

    def run(
        self,
        indices: Sequence[int],
        splits: Iterable[int],
        orders: Orders,
        risk_of: Callable[[int], float],
    ) -> None:
        """Run candidates on splits. ``risk_of`` a candidate is for the progress report."""
        jobs_of_split = {split: [self._jobs[index] for index in indices] for split in splits}
        if self.memory:
            store = self._store(self.memory, jobs_of_split, orders)
            orders = replace(orders, store=store)
            for split, jobs in jobs_of_split.items():
                for job in jobs:
                    if trial := store.load(job, split):
                        self._record(trial, orders)
                        self.progress.recall(risk_of(trial.index))
                jobs[:] = [job for job in jobs if job.candidate not in self.trials[split]]
        with closing(self.dispatcher.run(jobs_of_split, orders, lambda: self.leader)) as trials:
            for trial in trials:
                self._record(trial, orders)
                if self.verbose:
                    name = self.candidates[trial.index].name
                    fold = "" if trial.split == self.holdout else f", fold {trial.split + 1}"
                    self.progress.report(trial, name + fold, risk_of(trial.index))

    def model(self, index: int) -> Any:
        """Give the very model that was scored on the held-out rows."""
        job = self._jobs[index]
        if job.recipe.is_frozen:
            return job.recipe.build()
        finish = self._finish_leader
        if index != self.leader[1]:
            spilled = self._spilled.load(job, self.holdout)
            finish = spilled.finish if spilled else None
        assert finish is not None
        return finish.open(job.recipe) if isinstance(finish, Packed) else finish()

    def _record(self, trial: Trial, orders: Orders) -> None:
        if (standing := orders.standing(trial)) < self.leader:
            self.leader, self._finish_leader = standing, trial.finish if orders.keep_best else None
        if orders.keep_all and trial.finish:  # on disk, so that memory does not grow
            self._spilled.save(self._jobs[trial.index], trial, with_model=True)
        trial.finish = None
        self.trials[trial.split][trial.index] = trial

    def _store(self, folder: Path, splits: Iterable[int], orders: Orders) -> Store:
        context = (self._context, digest(orders.examiner))
        return Store(
            folder, {split: digest((context, self.data.splits[split])) for split in splits}
        )


def _with_digests(jobs: list[Job]) -> Iterator[Job]:
    """Tell repeats of a candidate apart: unseeded, they are different models."""
    repeats: Counter[str] = Counter()
    for job in jobs:
        key = digest(job.recipe.build())
        repeats[key] += 1
        yield job._replace(digest=f"{key}-{repeats[key]}")
