"""Run one task: fit its jobs, examine them, and keep only a model that can still win."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf

import numpy as np

from .fitted import Fitted
from .packing import Outgoing
from .rows import Data, Fold
from .sharing import Job, fit_jobs
from .store import Store
from .tasks import Task
from .trials import Examiner, Standing, Trial
from .watchdog import Watchdog

LAST: Standing = (inf, 2**63)


@dataclass(frozen=True)
class Orders:
    """What is to be done with each fit."""

    examiner: Examiner
    rank: Callable[[Trial], float] | None = None
    keep_best: bool = False
    keep_all: bool = False
    store: Store | None = None

    def standing(self, trial: Trial) -> Standing:
        """Place a trial in the contest, which a failed one never wins."""
        return LAST if trial.failure or not self.rank else (self.rank(trial), trial.index)


def run_task(
    task: Task, data: Data, orders: Orders, watchdog: Watchdog | None = None
) -> Iterator[Trial]:
    """Yield a trial for each job as soon as it is over."""
    fold = data.fold(task.split)
    for pairwise in (False, True):
        if jobs := [job for job in task.jobs if job.pairwise == pairwise]:
            seen = fold.kernel(data.splits[task.split].train) if pairwise else fold
            for job, trial in _examine(Task(task.split, jobs), seen, orders.examiner, watchdog):
                if orders.store and not trial.failure:
                    orders.store.save(job, trial, with_model=task.split == len(data.splits) - 1)
                yield trial


def _examine(
    task: Task, fold: Fold, examiner: Examiner, watchdog: Watchdog | None
) -> Iterator[tuple[Job, Trial]]:
    observe = examiner.observer.watch(fold.test) if examiner.observer else None
    for job, outcome in fit_jobs(task.jobs, fold):
        trial = Trial(job.candidate, task.split)
        if watchdog:
            watchdog.note_test_rows(task)
        if isinstance(outcome, Fitted):
            examiner.examine(trial, outcome, fold, observe)
            if not job.recipe.is_frozen and not trial.failure:  # the caller has a frozen model
                trial.finish = outcome.finish
        else:
            examiner.fail(trial, outcome, before_test_rows=True)
        del outcome  # or the model would stay in memory during the next fit
        yield job, trial


def run_remotely(
    task: Task, data: Data, orders: Orders, to_beat: Standing, watchdog: Watchdog | None
) -> list[Trial]:
    """Run a whole task. Sending a model back can cost as much as its fit, so few are sent."""
    # A new process hands every freed array back to the system, and then spends half of a small fit
    # on page faults. Once it has freed one large block, glibc's allocator keeps them for reuse.
    np.empty(30 * 2**20, dtype=np.uint8)
    trials: list[Trial] = []
    leader = None
    with Watchdog.guard(watchdog, task):
        for trial in run_task(task, data, orders, watchdog):
            trials.append(trial)
            if orders.keep_all:
                continue
            loser: Trial | None = trial
            if orders.keep_best and (standing := orders.standing(trial)) < to_beat:
                to_beat, leader, loser = standing, trial, leader
            if loser:
                loser.finish = None
    recipes = {job.candidate: job.recipe for job in task.jobs}
    for trial in trials:
        if callable(trial.finish):
            trial.finish = Outgoing(trial.finish(), recipes[trial.index])
    return trials
