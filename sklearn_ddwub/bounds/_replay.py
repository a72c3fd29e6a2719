"""The replay bound: weight each candidate by its chance of winning.

The candidates' chances of winning on fresh rows sum to 1, so they can share out delta, and
near-duplicates and hopeless rivals then cost little. The chances are unknown. But which rows a
candidate gets wrong is independent of how many it gets wrong, so the first can estimate its
chance and the second can be tested at the level that results.

To test a risk r, contests are replayed on rows from two pools, the candidate's first wrong rows
and its first right rows, mixed as r would mix them. Half of delta is shared by the wins, and half
equally, which keeps the bound under the plain union bound. docs/theory/replay.md has the proof.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import check_delta, check_index, check_seed, check_table, require
from ._limits import binomial_cdf, clopper_pearson_lower, clopper_pearson_upper
from ._replay_contests import Replays
from ._replay_plan import ReplayDesign, cell_edges, plan_cell, replay_sizes

_DEFAULT_DESIGN = ReplayDesign()


@dataclass(frozen=True)
class ReplayResult:
    """An upper bound on one candidate's risk, and what its selection cost.

    Attributes
    ----------
    upper_bound : float
        The bound on the true error rate.
    effective_candidates : float
        The number of candidates for which Bonferroni's correction gives the same bound. It is
        at most twice the real number.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import ddwub_replay
    >>> result = ddwub_replay(np.arange(1000)[:, None] < 100)
    >>> round(result.upper_bound, 3), result.effective_candidates
    (0.117, 1.0)
    """

    upper_bound: float
    effective_candidates: float


def ddwub_replay(
    losses: ArrayLike,
    index: int | None = None,
    *,
    delta: float = 0.05,
    random_state: int = 0,
    design: ReplayDesign = _DEFAULT_DESIGN,
) -> ReplayResult:
    """Bound a candidate's error rate, given every candidate's 0/1 loss on every row.

    With probability at least ``1 - delta`` the bounds of all candidates hold at once, so
    `index` may be chosen by any rule. The bound is never above the Clopper-Pearson limit at
    ``delta / (2 * n_candidates)``.

    Parameters
    ----------
    losses : array-like of shape (n_samples, n_candidates)
        True or 1 where a candidate is wrong. The rows are i.i.d. The columns are all the
        candidates, in an order fixed before the rows were seen: never sort or drop them.
    index : int, default=None
        The candidate to bound. By default, the first with the fewest errors.
    delta : float, default=0.05
        The chance that the bound is wrong.
    random_state : int, default=0
        Seed of the shuffle and the replays. The best of several seeds is not a bound.
    design : ReplayDesign, default=ReplayDesign()
        The constants of the construction.

    Returns
    -------
    ReplayResult
        The bound, and the effective number of candidates.

    Examples
    --------
    Fifty copies of one model cost as much as two different models.

    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import clopper_pearson_upper, ddwub_replay
    >>> losses = np.tile(np.arange(1000)[:, None] < 100, 50)
    >>> result = ddwub_replay(losses)
    >>> round(result.upper_bound, 3), round(result.effective_candidates, 1)
    (0.12, 2.0)
    >>> round(clopper_pearson_upper(100, 1000, 0.05 / 50), 3)
    0.133
    """
    wrong, delta = _check_losses(losses), check_delta(delta)
    n, m = wrong.shape
    counts = wrong.sum(axis=0)
    index = int(counts.argmin()) if index is None else check_index(index, m)
    seed = check_seed(random_state)
    errors = int(counts[index])
    if m == 1:
        return ReplayResult(clopper_pearson_upper(errors, n, delta), 1.0)
    if errors == n:
        return ReplayResult(1.0, 2.0 * m)

    if index == 0 and (np.diff(counts) >= 0).all():
        # It may stand first because the table was sorted, so it loses ties to all that did worse.
        is_level = counts == errors
        wrong = wrong.take(np.argsort(is_level, kind="stable"), axis=1)
        index = int(np.count_nonzero(~is_level))
    replays = Replays(wrong, index, seed, design)
    floor, sizing = delta / (2 * m), delta * design.sizing_share
    least_risk = clopper_pearson_lower(counts.min(), n, sizing)
    edges = cell_edges(n, design)

    # Every risk above `bound` has been rejected, so it is valid wherever the descent stops.
    bound = clopper_pearson_upper(errors, n, floor)
    for top in range(np.searchsorted(edges, bound), 0, -1):
        cell = plan_cell(edges[top - 1], edges[top], n=n, floor=floor, delta=delta, design=design)
        if errors < cell.wrong.size or n - errors < cell.right.size:
            break  # only rounding could lead here: the pools are sized so that they fill
        # The size that counts is set by the best true risk, so every plausible one must agree.
        outcomes = replays.play(cell, replay_sizes(least_risk, cell.high, n, design))
        for _ in range(design.n_steps):
            chance = min(outcome.chance_of_winning(bound) for outcome in outcomes)
            limit = clopper_pearson_upper(errors, n, floor + (delta / 2 - sizing) * chance)
            bound, previous = max(cell.low, min(bound, limit)), bound
            if bound in (cell.low, previous):
                break
        if bound > cell.low:
            break
    level = float(binomial_cdf(errors, n, bound))
    return ReplayResult(float(bound), delta / level if level > floor else 2.0 * m)


def _check_losses(losses: ArrayLike) -> NDArray[np.bool_]:
    values = check_table(losses)
    wrong = values.astype(bool, copy=False)
    if wrong is not values:
        require(wrong == values, values, "The replay bound needs losses of 0 or 1")
    return wrong
