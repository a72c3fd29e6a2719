"""Send tasks through joblib, and go on when a worker dies."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import effective_n_jobs
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .rows import Data
from .sharing import Job, group_by_key, separately
from .tasks import Task, plan_tasks
from .trials import Failure, Standing, Trial
from .watchdog import Watchdog
from .worker import Orders, run_remotely, run_task

_SECONDS_TO_RESTART = 300


def check_can_time_out() -> None:
    """Refuse ``timeout`` where a running fit cannot be stopped."""
    backend = get_active_backend()[0]
    if not isinstance(backend, LokyBackend) or effective_n_jobs(2) == 1:
        raise ValueError(
            "`timeout` needs worker processes that can be stopped, which joblib's "
            f"{type(backend).__name__} does not give here. Use the default back end (loky), "
            "outside any other parallel loop, or leave `timeout` out."
        )


class Dispatcher:
    """Runs jobs on one data set, wherever joblib is set up to run them."""

    def __init__(
        self,
        data: Data,
        *,
        n_jobs: int | None,
        pre_dispatch: int | str,
        timeout: float | None,
        finely: bool,
    ) -> None:
        self.data = data
        self.n_workers = effective_n_jobs(n_jobs)
        self.pre_dispatch = pre_dispatch
        self.timeout = timeout
        self.finely = finely
        backend = get_active_backend()[0]
        self.dask_client = getattr(backend, "client", None) if self.n_workers > 1 else None
        self.shipped = self._ship()

    def _ship(self) -> Any:
        """Put the data on a Dask cluster once; joblib would send it again for every stage."""
        if not self.dask_client:
            return self.data
        # While a cluster is down to one thread, joblib would run its tasks in this process.
        while sum(threads := self.dask_client.nthreads().values()) < 2:
            self.dask_client.wait_for_workers(len(threads) + 1, timeout=_SECONDS_TO_RESTART)
        return self.dask_client.scatter(self.data, broadcast=True, hash=False)

    def run(
        self, jobs_of_split: dict[int, list[Job]], orders: Orders, to_beat: Callable[[], Standing]
    ) -> Generator[Trial, None, None]:
        """Yield one trial for each job and split, in the order in which they end."""
        tasks = self._plan(jobs_of_split, orders)
        if self.n_workers == 1 and not self.timeout:
            for task in tasks:
                yield from run_task(task, self.data, orders)
        elif tasks:
            with TemporaryDirectory() as folder:
                watchdog = Watchdog(Path(folder), self.timeout)
                yield from self._survive(deque(tasks), orders, to_beat, watchdog)

    def _plan(self, jobs_of_split: dict[int, list[Job]], orders: Orders) -> list[Task]:
        whole = [Task(split, jobs) for split, jobs in jobs_of_split.items()]
        if self.timeout:
            return _one_by_one(whole)
        if orders.keep_all and self.n_workers > 1:  # a task's models come back all at once
            return [
                Task(split, group)
                for split, jobs in whole
                for group in group_by_key(jobs, max((len(job.keys) for job in jobs), default=0))
            ]
        return plan_tasks(jobs_of_split, self.n_workers, finely=self.finely)

    def _survive(
        self,
        queue: deque[Task],
        orders: Orders,
        to_beat: Callable[[], Standing],
        watchdog: Watchdog,
    ) -> Iterator[Trial]:
        """Narrow a death down: to single jobs first, then to one that dies with no company."""
        suspects: deque[Task] = deque()
        while queue or suspects:
            alone = bool(suspects)
            batch = deque([suspects.popleft()]) if alone else queue
            guard = watchdog if alone or self.timeout else None
            unfinished = yield from self._attempt(batch, orders, to_beat, guard)
            verdicts = [watchdog.autopsy(task, was_alone=alone) for task in unfinished]
            for task, failure in zip(unfinished, verdicts, strict=True):
                if failure:
                    yield _failed(task, failure, orders)
                elif len(task.jobs) > 1 or any(verdicts):
                    queue.extend(_one_by_one([task]))
                else:
                    suspects.extend(_one_by_one([task]))

    def _attempt(
        self,
        queue: deque[Task],
        orders: Orders,
        to_beat: Callable[[], Standing],
        watchdog: Watchdog | None,
    ) -> Generator[Trial, None, list[Task]]:
        """Work through the queue until a worker dies, and return the tasks that were under way."""
        started: dict[tuple[int, int], Task] = {}

        def calls() -> Iterator[Any]:
            while queue:  # lazily, so that each task knows the best result so far
                task = queue.popleft()
                started[task.split, min(job.candidate for job in task.jobs)] = task
                yield delayed(run_remotely)(task, self.shipped, orders, to_beat(), watchdog)

        parallel = Parallel(
            n_jobs=max(2, self.n_workers),  # with one, joblib would run it in this process
            pre_dispatch=self.pre_dispatch if self.n_workers > 1 else 1,
            batch_size=1,
            return_as="generator_unordered",
        )
        try:
            with closing(parallel(calls())) as results:
                for trials in results:
                    del started[trials[0].split, min(trial.index for trial in trials)]
                    yield from trials
        except Exception as error:
            if not (started and _is_death(error)):
                raise
            self.shipped = self._ship()  # it may have died with the workers
        return list(started.values())


def _is_death(error: Exception) -> bool:
    # Dask is optional, so its errors go by name. It cancels tasks whose data went with a worker.
    by_dask = type(error).__name__ in ("KilledWorker", "FutureCancelledError")
    return by_dask or isinstance(error, TerminatedWorkerError)


def _one_by_one(tasks: Iterable[Task]) -> list[Task]:
    return [Task(split, [separately(job)]) for split, jobs in tasks for job in jobs]


def _failed(task: Task, failure: Failure, orders: Orders) -> Trial:
    (job,) = task.jobs
    if orders.examiner.raise_errors:
        raise RuntimeError(f"Candidate {job.candidate}, {job.recipe.build()!r}: {failure.reason}")
    return Trial(job.candidate, task.split, failure=failure)
