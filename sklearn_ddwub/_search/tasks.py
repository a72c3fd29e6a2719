"""Cut jobs into tasks that keep every worker busy and lose little of the sharing."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from random import Random
from typing import NamedTuple, TypeVar

from .sharing import Job, group_by_key

T = TypeVar("T")


class Task(NamedTuple):
    """Jobs for one worker to run on one split."""

    split: int
    jobs: list[Job]


def plan_tasks(jobs_of_split: dict[int, list[Job]], n_workers: int, *, finely: bool) -> list[Task]:
    """Plan the tasks; ``finely`` asks for short ones, so that results come in steadily."""
    if n_workers == 1:
        return [Task(split, jobs) for split, jobs in jobs_of_split.items() if jobs]
    groups = [
        Task(split, group)
        for split, jobs in jobs_of_split.items()
        for group in _shuffled(group_by_key(jobs, 0))
    ]
    per_worker = 16 if finely else 1
    if 0 < len(groups) < 2 * n_workers * per_worker:
        groups = _divide(groups, n_workers, per_worker)
    return _batch(groups, n_workers * per_worker)


def _shuffled(items: list[T]) -> list[T]:
    """Mix slow and quick fits, which a grid lists in runs."""
    return Random(0).sample(items, len(items))


def _divide(groups: list[Task], n_workers: int, per_worker: int) -> list[Task]:
    """Repeat some shared work on several workers, rather than leave them idle."""
    wanted = n_workers * max(per_worker, ceil(len(groups) / n_workers))
    divided = sorted(groups, key=lambda group: -len(group.jobs))
    share, extra = divmod(max(wanted, len(groups)), len(groups))
    pieces = []
    for rank, (split, jobs) in enumerate(divided):
        n_pieces = share + (rank < extra)
        needed = n_workers // len(groups) + (rank < n_workers % len(groups))
        pieces += [Task(split, piece) for piece in _pieces(jobs, n_pieces, needed)]
    return pieces


def _pieces(jobs: list[Job], n_pieces: int, needed: int) -> list[list[Job]]:
    """Cut near the start of the paths; through a shared fit only to reach ``needed`` pieces."""
    parts: Sequence[list[Job]] = [jobs]
    for depth in range(max(len(job.keys) for job in jobs)):
        if len(parts) < n_pieces:
            parts = _shuffled(group_by_key(jobs, depth))
    if len(parts) < needed:
        # Neighbours on an axis stay together, so the small ones do not wait for a large fit.
        ordered = [job for part in parts for job in part]
        cuts = sorted({len(jobs) * piece // needed for piece in range(needed + 1)})
        return [ordered[start:stop] for start, stop in pairwise(cuts)]
    return [
        [job for part in parts[first::n_pieces] for job in part]
        for first in range(min(n_pieces, len(parts)))
    ]


def _batch(groups: list[Task], n_slots: int) -> list[Task]:
    """Merge groups into ever smaller tasks: few messages, yet the workers end together."""
    tasks: list[Task] = []
    room = 0
    for done, (split, jobs) in enumerate(groups):
        if not room or tasks[-1].split != split:
            tasks.append(Task(split, []))
            room = ceil((len(groups) - done) / (3 * n_slots))
        tasks[-1].jobs.extend(jobs)
        room -= 1
    return tasks
