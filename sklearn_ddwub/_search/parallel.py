"""Run tasks through joblib, and go on when a worker dies or a fit takes too long."""

import faulthandler
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .data import Data
from .evaluation import Evaluator
from .keeper import Contest, Keeper
from .models import WorkerModel
from .results import Failure, Result
from .sharing import group_by_key, unshared
from .tasks import Task, balance

_SECONDS_TO_RESTART = 300
_TEST_ROWS = "reached the test rows"


def check_can_time_out() -> None:
    """Refuse ``timeout`` where a running fit cannot be stopped."""
    backend = get_active_backend()[0]
    if not isinstance(backend, LokyBackend) or effective_n_jobs(2) == 1:
        raise ValueError(
            "`timeout` needs worker processes that can be stopped, which joblib's "
            f"{type(backend).__name__} does not give here. Use the default back end (loky), "
            "outside any other parallel loop, or leave `timeout` out."
        )


class Workers:
    """Runs tasks on one data set, wherever joblib is set up to run them."""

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
        self.shipped = self.ship()

    def ship(self) -> Any:
        """Put the data on a Dask cluster once; joblib would send it again for every stage."""
        if not self.dask_client:
            return self.data
        # While a cluster is down to one thread, joblib would run its tasks in this process.
        while sum(threads := self.dask_client.nthreads().values()) < 2:
            self.dask_client.wait_for_workers(len(threads) + 1, timeout=_SECONDS_TO_RESTART)
        return self.dask_client.scatter(self.data, broadcast=True, hash=False)

    def run(
        self, tasks: list[Task], evaluator: Evaluator, keeper: Keeper
    ) -> Generator[Result, None, None]:
        """Yield one result for each candidate of each task, in the order in which they end."""
        queue = deque(self._divided(tasks, keeper))
        with TemporaryDirectory() as folder:
            watchdog = _Watchdog(Path(folder), self.timeout)
            yield from self._run_all(queue, evaluator, keeper, watchdog)

    def _divided(self, tasks: list[Task], keeper: Keeper) -> list[Task]:
        if self.timeout:
            return _one_by_one(tasks)
        if keeper.for_worker().has_many_contenders:  # a task's models come back all at once
            return [
                Task(split, group)
                for split, candidates in tasks
                for group in group_by_key(candidates, max(len(c.keys) for c in candidates))
            ]
        return balance(tasks, self.n_workers, finely=self.finely)

    def _run_all(
        self,
        queue: deque[Task],
        evaluator: Evaluator,
        keeper: Keeper,
        watchdog: "_Watchdog",
    ) -> Iterator[Result]:
        """Narrow a death down: to single candidates first, then to one that dies on its own."""
        suspects: deque[Task] = deque()
        while queue or suspects:
            alone = bool(suspects)
            batch = deque([suspects.popleft()]) if alone else queue
            watching = watchdog if alone or self.timeout else None
            unfinished = yield from self._run_until_death(batch, evaluator, keeper, watching)
            failures = [watchdog.failure_of(task, was_alone=alone) for task in unfinished]
            for task, failure in zip(unfinished, failures, strict=True):
                if failure:
                    yield _failed(task, failure, evaluator)
                elif len(task.candidates) > 1 or any(failures):
                    queue.extend(_one_by_one([task]))
                else:
                    suspects.extend(_one_by_one([task]))

    def _run_until_death(
        self,
        queue: deque[Task],
        evaluator: Evaluator,
        keeper: Keeper,
        watchdog: "_Watchdog | None",
    ) -> Generator[Result, None, list[Task]]:
        """Take tasks from the queue, and return those that were under way if a worker died."""
        started: dict[tuple[int | None, int], Task] = {}

        def calls() -> Iterator[Any]:
            while queue:  # lazily, so that each task knows the best result so far
                task = queue.popleft()
                started[task.split.fold, min(each.index for each in task.candidates)] = task
                yield delayed(_run_in_worker)(
                    task, self.shipped, evaluator, keeper.for_worker(), watchdog
                )

        finished = Parallel(
            n_jobs=max(2, self.n_workers),  # with one, joblib would run it in this process
            pre_dispatch=self.pre_dispatch if self.n_workers > 1 else 1,
            batch_size=1,
            return_as="generator_unordered",
        )(calls())
        try:
            for results in finished:
                del started[results[0].fold, min(result.index for result in results)]
                yield from results
        except Exception as error:
            if not (started and _is_death(error)):
                raise
            self.shipped = self.ship()  # it may have died with the workers
        finally:
            # This ends the running tasks as `close` would, but without joblib's warning.
            with suppress(InterruptedError):
                finished.throw(InterruptedError())
        return list(started.values())


def _run_in_worker(
    task: Task, data: Data, evaluator: Evaluator, contest: Contest, watchdog: "_Watchdog | None"
) -> list[Result]:
    """Run a whole task. Sending a model back can cost as much as its fit, so few are sent."""
    # A new process hands every freed array back to the system, and then spends half of a small fit
    # on page faults. Once it has freed one large block, glibc's allocator keeps them for reuse.
    np.empty(30 * 2**20, dtype=np.uint8)
    results: dict[int, Result] = {}
    # On another machine the watchdog's folder does not exist.
    watched = watchdog.watch(task) if watchdog and watchdog.folder.is_dir() else nullcontext()
    with watched as before_scoring:
        for result in evaluator.run(task, data, before_scoring):
            results[result.index] = result
            for beaten in results.keys() & contest.add(result):  # others are another task's
                results[beaten].drop_model()
    configurations = {candidate.index: candidate.configuration for candidate in task.candidates}
    for result in results.values():
        if callable(result.model):
            result.model = WorkerModel(result.model(), configurations[result.index])
    return list(results.values())


@dataclass(frozen=True)
class _Watchdog:
    """Watches tasks of one candidate each, through a file per task that outlives its worker."""

    folder: Path
    timeout: float | None

    def _log(self, task: Task) -> Path:
        return self.folder / f"{task.split.fold}-{task.candidates[0].index}"

    @contextmanager
    def watch(self, task: Task) -> Iterator[Callable[[], None]]:
        """End this process at the time-out. Call what is yielded before any test row is used."""
        with self._log(task).open("w") as log:
            if self.timeout:
                # Its timer needs no GIL, so it also ends a fit that is stuck in compiled code.
                faulthandler.dump_traceback_later(self.timeout, file=log, exit=True)
            try:
                yield lambda: print(_TEST_ROWS, file=log, flush=True)
            finally:
                faulthandler.cancel_dump_traceback_later()

    def failure_of(self, task: Task, *, was_alone: bool) -> Failure | None:
        """Say why a task is to blame for its worker's end; None if it may be innocent."""
        log = _TEST_ROWS
        with suppress(FileNotFoundError):
            log = self._log(task).read_text(errors="replace")
        if "Timeout (" in log:
            reason = f"TimeoutError: stopped after {self.timeout:g} seconds (`timeout`)."
        elif was_alone:
            reason = "The worker died: the candidate crashed it, exited or ran out of memory."
        else:
            return None
        return Failure(reason, before_test_rows=_TEST_ROWS not in log)


def _is_death(error: Exception) -> bool:
    # Dask is optional, so its errors go by name. It cancels tasks whose data went with a worker.
    by_dask = type(error).__name__ in ("KilledWorker", "FutureCancelledError")
    return by_dask or isinstance(error, TerminatedWorkerError)


def _one_by_one(tasks: Iterable[Task]) -> list[Task]:
    return [Task(split, [unshared(each)]) for split, candidates in tasks for each in candidates]


def _failed(task: Task, failure: Failure, evaluator: Evaluator) -> Result:
    (candidate,) = task.candidates
    if evaluator.raise_errors:
        estimator = candidate.configuration.build()
        raise RuntimeError(f"Candidate {candidate.index}, {estimator!r}: {failure.reason}")
    return Result(candidate.index, task.split.fold, failure=failure)
