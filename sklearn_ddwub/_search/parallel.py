"""Run tasks here or through joblib, and go on when a worker dies or a fit takes too long."""

import faulthandler
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any, Self

import numpy as np
from joblib import cpu_count, effective_n_jobs
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import LokyBackend, get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from .candidates import is_from_sklearn
from .data import Data
from .evaluation import Evaluator, Rank
from .models import WorkerModel
from .results import Failure, Result
from .sharing import group_by_key, unshared
from .tasks import Task, balance

# How long this process works alone before it calls in workers that are yet to start, or running.
_HEAD_START_IF_COLD, _HEAD_START_IF_WARM = 1.0, 0.02
# Workers are not started for less work than their start takes, unless that forecast keeps failing.
_SECONDS_TO_START, _LONGEST_HEAD_START = 2.0, 4.0
# Beyond the first size no search is short, and beyond the second no grid of seeded forests.
_MOST_ROWS_FOR_HEAD_START, _MOST_ROWS_UNDIVIDED = 20_000, 2_000
_SECONDS_WORKERS_STAY = 300  # joblib's default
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

    last_used = -inf  # by any search, since joblib keeps its processes for the next one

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
        self._in_processes = isinstance(backend, LokyBackend)
        self._created = monotonic()

    def ship(self) -> Any:
        """Put the data on a Dask cluster once; joblib would send it again for every stage."""
        if not self.dask_client:
            return self.data
        # While a cluster is down to one thread, joblib would run its tasks in this process.
        while sum(threads := self.dask_client.nthreads().values()) < 2:
            self.dask_client.wait_for_workers(len(threads) + 1, timeout=_SECONDS_TO_RESTART)
        return self.dask_client.scatter(self.data, broadcast=True, hash=False)

    def run(
        self, tasks: list[Task], evaluator: Evaluator, to_beat: Callable[[], Rank]
    ) -> Generator[Result, None, None]:
        """Yield one result for each candidate of each task, in the order in which they end."""
        if self.n_workers == 1 and not self.timeout:
            for task in tasks:
                yield from evaluator.run(task, self.data)
            return
        if self._may_start_here(tasks, evaluator):
            queue = yield from self._start_here(tasks, evaluator, to_beat)
        else:
            queue = deque(self._divided(tasks, evaluator))
        if queue:
            with TemporaryDirectory() as folder:
                watchdog = _Watchdog(Path(folder), self.timeout)
                yield from self._run_all(queue, evaluator, to_beat, watchdog)

    @property
    def _are_running(self) -> bool:
        return monotonic() - Workers.last_used < _SECONDS_WORKERS_STAY

    def _may_start_here(self, tasks: list[Task], evaluator: Evaluator) -> bool:
        """Tell whether the work could be short, and is sure not to crash the user's process."""
        if (
            self.timeout
            or not self._in_processes
            or len(self.data.rows) > _MOST_ROWS_FOR_HEAD_START
        ):
            return False
        candidates = tasks[0].candidates
        n_groups = len(tasks) * len({candidate.keys for candidate in candidates})
        divisible = len(candidates) > 1 and any(candidate.divisible for candidate in candidates)
        is_quick = not self._are_running and len(self.data.rows) <= _MOST_ROWS_UNDIVIDED
        if divisible and n_groups < self.n_workers and not is_quick:
            return False  # a group that has started here stays here, and only workers divide one
        templates = {id(c.configuration.template): c.configuration.template for c in candidates}
        overrides = [candidate.configuration.overrides for candidate in candidates]
        return evaluator.scoring.is_from_sklearn and is_from_sklearn([templates, overrides])

    def _start_here(
        self, tasks: list[Task], evaluator: Evaluator, to_beat: Callable[[], Rank]
    ) -> Generator[Result, None, deque[Task]]:
        """Work in this process, so that a short search need not wait for workers to start.

        A fit cannot be interrupted, so a timer hands the workers all but the fit that is under
        way. Return the tasks that are still to do, as after a worker's death.
        """
        tasks = [Task(split, sorted(some, key=lambda c: c.keys)) for split, some in tasks]
        own = {(split.fold, each.index): each.keys for split, some in tasks for each in some}
        loop, lock, config = (
            _Loop(self, deque(), evaluator, to_beat),
            threading.Lock(),
            get_config(),
        )

        def give_up(kept: Any = None) -> list[Task]:
            given = {key for key, keys in own.items() if (key[0], keys) != kept}
            for key in given:
                del own[key]
            parts = (Task(s, [c for c in some if (s.fold, c.index) in given]) for s, some in tasks)
            return self._divided([part for part in parts if part.candidates], evaluator)

        def is_worth_starting() -> bool:
            spent, n_left = monotonic() - start, len(own)
            is_long = monotonic() - self._created > _LONGEST_HEAD_START
            return is_long or spent * n_left > _SECONDS_TO_START * (n_fits - n_left)

        def hand_over() -> None:
            while not (self._are_running or is_worth_starting()):
                if timer.finished.wait(0.1):
                    return
            with config_context(**config):  # which each thread has its own of
                if not self._are_running:
                    loop.start_workers()
                with lock:
                    if own:
                        (fold, _), keys = next(iter(own.items()))
                        loop.queue.extend(give_up(kept=(fold, keys)))
                        loop.start()

        start, n_fits = monotonic(), len(own)
        cold_wait = 0 if self._are_running else self._created + _HEAD_START_IF_COLD - start
        timer = threading.Timer(max(cold_wait, _HEAD_START_IF_WARM), hand_over)
        timer.start()
        try:
            with threads_of_a_worker(self.n_workers):
                for result in (each for task in tasks for each in evaluator.run(task, self.data)):
                    with lock:
                        is_own = own.pop((result.fold, result.index), None) is not None
                    if is_own:
                        yield result
                    if not (is_own and own):
                        break
        except BaseException:
            with lock:
                own.clear()
            loop.stop()
            raise
        finally:
            timer.cancel()
        with lock:
            left = give_up()
        unfinished = yield from loop.results()
        return deque([*left, *unfinished, *loop.queue])

    def _divided(self, tasks: list[Task], evaluator: Evaluator) -> list[Task]:
        if self.timeout:
            return _one_by_one(tasks)
        if evaluator.keep == "all":  # a task's models come back all at once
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
        to_beat: Callable[[], Rank],
        watchdog: "_Watchdog",
    ) -> Iterator[Result]:
        """Narrow a death down: to single candidates first, then to one that dies on its own."""
        suspects: deque[Task] = deque()
        while queue or suspects:
            alone = bool(suspects)
            batch = deque([suspects.popleft()]) if alone else queue
            watching = watchdog if alone or self.timeout else None
            unfinished = (
                yield from _Loop(self, batch, evaluator, to_beat, watching).start().results()
            )
            failures = [watchdog.failure_of(task, was_alone=alone) for task in unfinished]
            for task, failure in zip(unfinished, failures, strict=True):
                if failure:
                    yield _failed(task, failure, evaluator)
                elif len(task.candidates) > 1 or any(failures):
                    queue.extend(_one_by_one([task]))
                else:
                    suspects.extend(_one_by_one([task]))


class _Loop:
    """One parallel loop, which takes tasks from a queue until it is empty or a worker dies."""

    def __init__(
        self,
        workers: Workers,
        queue: deque[Task],
        evaluator: Evaluator,
        to_beat: Callable[[], Rank],
        watchdog: "_Watchdog | None" = None,
    ) -> None:
        self.queue, self._workers = queue, workers
        self._evaluator, self._to_beat, self._watchdog = evaluator, to_beat, watchdog
        self._started: dict[tuple[int | None, int], Task] = {}
        self._finished: Generator[list[Result], None, None] | None = None
        self._parallel = Parallel(
            n_jobs=max(2, workers.n_workers),  # with one, joblib would run it in this process
            pre_dispatch=workers.pre_dispatch if workers.n_workers > 1 else 1,
            batch_size=1,
            return_as="generator_unordered",
        )

    def start_workers(self) -> None:
        """Wait until the workers have started and imported this package."""
        list(self._parallel(delayed(_one_by_one)([]) for _ in range(self._workers.n_workers)))
        Workers.last_used = monotonic()

    def start(self) -> Self:
        """Send the first tasks. joblib sends the others as workers come free."""
        if self.queue:
            self._finished = self._parallel(self._calls())
        return self

    def _calls(self) -> Iterator[Any]:
        while self.queue:  # lazily, so that each task knows the best result so far
            task = self.queue.popleft()
            self._started[task.split.fold, min(each.index for each in task.candidates)] = task
            arguments = self._workers.shipped, self._evaluator, self._to_beat(), self._watchdog
            yield delayed(_run_in_worker)(task, *arguments)

    def results(self) -> Generator[Result, None, list[Task]]:
        """Yield the results, and return the tasks that were under way if a worker died."""
        try:
            for results in self._finished or ():
                del self._started[results[0].fold, min(result.index for result in results)]
                Workers.last_used = monotonic()
                yield from results
        except Exception as error:
            if not (self._started and _is_death(error)):
                raise
            self._workers.shipped = self._workers.ship()  # it may have died with the workers
        finally:
            self.stop()
        return list(self._started.values())

    def stop(self) -> None:
        """End any tasks that are running."""
        if self._finished:
            # Only the thread that started the loop may close it, but any may throw into it.
            with suppress(InterruptedError):
                self._finished.throw(InterruptedError())


def threads_of_a_worker(n_workers: int) -> AbstractContextManager[Any]:
    """Use no more threads than joblib gives a worker, since those may soon run alongside."""
    limit = max(1, cpu_count() // n_workers)
    pools = _thread_pools()
    above = [pool["num_threads"] for pool in pools.info() if pool["num_threads"] > limit]
    return pools.select(num_threads=above).limit(limits=limit)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes milliseconds


def _run_in_worker(
    task: Task, data: Data, evaluator: Evaluator, to_beat: Rank, watchdog: "_Watchdog | None"
) -> list[Result]:
    """Run a whole task. Sending a model back can cost as much as its fit, so few are sent."""
    # A new process hands every freed array back to the system, and then spends half of a small fit
    # on page faults. Once it has freed one large block, glibc's allocator keeps them for reuse.
    np.empty(30 * 2**20, dtype=np.uint8)
    results: list[Result] = []
    leader = None
    contenders = evaluator.contenders and evaluator.contenders()
    # On another machine the watchdog's folder does not exist.
    watched = watchdog.watch(task) if watchdog and watchdog.folder.is_dir() else nullcontext()
    with watched as before_scoring:
        for result in evaluator.run(task, data, before_scoring):
            results.append(result)
            if contenders:
                wanted = contenders(result)
                for each in results:
                    if each.index not in wanted:
                        each.drop_model()
            if evaluator.keep == "all":
                continue
            loser: Result | None = result
            if evaluator.keep == "best" and (rank := evaluator.rank_of(result)) < to_beat:
                to_beat, leader, loser = rank, result, leader
            if loser:
                loser.drop_model()
    configurations = {candidate.index: candidate.configuration for candidate in task.candidates}
    for result in results:
        if callable(result.model):
            result.model = WorkerModel(result.model(), configurations[result.index])
    return results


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
