"""The replay bound: weight each candidate by its chance of winning."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr

from ._limits import clopper_pearson_upper


@dataclass(frozen=True)
class ReplayDesign:
    """The constants of the replay bound, fixed before the rows are seen."""

    n_replays: int = 200
    replay_share: float = 1 / 3
    cells_per_deviation: int = 4


@dataclass(frozen=True)
class ReplayResult:
    """An upper bound on one candidate's risk, and what its selection cost."""

    upper_bound: float
    effective_candidates: float


def _permutations(key: list[int], count: int, size: int) -> NDArray[np.intp]:
    draws = np.random.PCG64(key).random_raw((count, size))
    return np.argsort(draws, axis=1, kind="stable")


def ddwub_replay(
    losses: ArrayLike,
    index: int | None = None,
    *,
    delta: float = 0.05,
    random_state: int = 0,
    design: ReplayDesign = ReplayDesign(),
) -> ReplayResult:
    """Bound the risk of a candidate from every candidate's 0/1 losses."""
    wrong = np.asarray(losses, dtype=bool)
    n, m = wrong.shape
    counts = wrong.sum(axis=0)
    j = int(counts.argmin()) if index is None else index
    errors = int(counts[j])
    if m == 1:
        return ReplayResult(float(clopper_pearson_upper(errors, n, delta)), 1.0)
    floor = delta / (2 * m)
    bound = float(clopper_pearson_upper(errors, n, floor))
    if errors == n:
        return ReplayResult(1.0, 2.0 * m)
    wrong = wrong[_permutations([random_state, 1], 1, n)[0]]
    lead = wrong.astype(np.float32) - wrong[:, [j]]
    bad, good = lead[wrong[:, j]], lead[~wrong[:, j]]
    needed = np.arange(m) < j
    s = math.ceil(n * design.replay_share)
    scale = 2 * design.cells_per_deviation * math.sqrt(n)
    edges = np.append(np.sin(np.arange(math.ceil(scale * math.pi / 2)) / scale) ** 2, 1.0)
    cell = int(np.searchsorted(edges, bound)) - 1
    every = np.arange(n + 1)
    while cell >= 0:
        low, high = edges[cell], edges[cell + 1]
        a = int((bdtr(every, n, low) <= floor).sum())
        c = min(n, n + 1 - int((bdtr(every, n, high) <= delta).sum()))
        ks = np.arange(max(0, s - c), min(a, s) + 1)
        if errors < a or n - errors < c or not ks.size:
            break
        sigma = _permutations([random_state, 2, cell], design.n_replays, a)
        tau = _permutations([random_state, 3, cell], design.n_replays, c)
        kappa = np.full(design.n_replays, -1)
        for b in range(design.n_replays):
            start = bad[sigma[b, : ks[0]]].sum(0) + good[tau[b, : s - ks[0]]].sum(0)
            swaps = bad[sigma[b, ks[:-1]]] - good[tau[b, s - ks[1:]]]
            wins = (np.vstack([start, swaps]).cumsum(0) >= needed).all(1)
            kappa[b] = ks[wins].max(initial=-1)
        for _ in range(8):
            share = bdtr(kappa[kappa >= 0], s, bound).sum() / design.n_replays
            limit = float(clopper_pearson_upper(errors, n, floor + delta / 2 * share))
            bound = max(low, min(bound, limit))
            if bound == low:
                break
        else:
            break
        cell -= 1
    return ReplayResult(float(bound), min(2.0 * m, delta / float(bdtr(errors, n, bound))))
