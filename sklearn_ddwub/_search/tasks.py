"""Cut the work into tasks that keep every worker busy and lose little of the sharing."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from random import Random
from typing import NamedTuple, TypeVar

from .candidates import Candidate
from .data import Split
from .sharing import group_by_key

T = TypeVar("T")


class Task(NamedTuple):
    """Candidates for one worker to evaluate on one split."""

    split: Split
    candidates: list[Candidate]


def balance(tasks: list[Task], n_workers: int, *, finely: bool) -> list[Task]:
    """Recut whole splits into tasks for several workers.

    ``finely`` asks for short tasks, so that results come in steadily.
    """
    groups = [
        Task(split, group)
        for split, candidates in tasks
        for group in _shuffled(group_by_key(candidates, 0))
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
    divided = sorted(groups, key=lambda group: -len(group.candidates))
    share, extra = divmod(max(wanted, len(groups)), len(groups))
    pieces = []
    for rank, (split, candidates) in enumerate(divided):
        n_pieces = share + (rank < extra)
        needed = n_workers // len(groups) + (rank < n_workers % len(groups))
        pieces += [Task(split, piece) for piece in _pieces(candidates, n_pieces, needed)]
    return pieces


def _pieces(candidates: list[Candidate], n_pieces: int, needed: int) -> list[list[Candidate]]:
    """Cut near the start of the paths; through a shared fit only to reach ``needed`` pieces."""
    parts: Sequence[list[Candidate]] = [candidates]
    for depth in range(max(len(candidate.keys) for candidate in candidates)):
        if len(parts) < n_pieces:
            parts = _shuffled(group_by_key(candidates, depth))
    if len(parts) < needed:
        # Neighbours on an axis stay together, so the small ones do not wait for a large fit.
        ordered = [candidate for part in parts for candidate in part]
        cuts = sorted({len(candidates) * piece // needed for piece in range(needed + 1)})
        return [ordered[start:stop] for start, stop in pairwise(cuts)]
    return [
        [candidate for part in parts[first::n_pieces] for candidate in part]
        for first in range(min(n_pieces, len(parts)))
    ]


def _batch(groups: list[Task], n_slots: int) -> list[Task]:
    """Merge groups into ever smaller tasks: few messages, yet the workers end together."""
    tasks: list[Task] = []
    room = 0
    for done, (split, candidates) in enumerate(groups):
        if not room or tasks[-1].split is not split:
            tasks.append(Task(split, []))
            room = ceil((len(groups) - done) / (3 * n_slots))
        tasks[-1].candidates.extend(candidates)
        room -= 1
    return tasks
