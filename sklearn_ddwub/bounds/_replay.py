"""The replay bound: weight each candidate by its chance of winning.

The candidates' chances of winning on fresh rows sum to 1, so they can share out delta, and
near-duplicates and hopeless rivals then cost little. The chances are unknown. But which rows a
candidate gets wrong is independent of how many it gets wrong, so the first can estimate its
chance and the second can be tested at the level that results.

To test a risk r, the selection is replayed on rows from two pools, the candidate's first wrong rows
and its first right rows, mixed as r would mix them. Half of delta is shared by the wins, and half
equally, which keeps the bound under the plain union bound. Precision and the Jaccard index are
error rates among some of the rows, and are bounded in the same way. docs/theory/replay.md has the
proofs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import check_delta, check_index, check_seed, check_table, require
from ._limits import binomial_cdf, clopper_pearson_lower, clopper_pearson_upper
from ._replay_rounds import (
    Cell,
    ReplayDesign,
    Replays,
    ScoreReplays,
    cell_edges,
    plan_cell,
    replay_sizes,
)
from ._seeds import order_and_seed

_DEFAULT_DESIGN = ReplayDesign()

# A lower bound on the estimated chance of winning, over the risks from a low to a high one.
Chance = Callable[[float, float], float]


@dataclass(frozen=True)
class ReplayResult:
    """An upper bound on one candidate's risk, and what its selection cost.

    Attributes
    ----------
    upper_bound : float
        The bound on the true error rate, or on one minus the true score.
    effective_candidates : float
        The number of candidates for which Bonferroni's correction gives the same bound. It is
        at most twice the real number.
    index : int
        The column of the candidate that the bound is about.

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
    index: int


def ddwub_replay(
    losses: ArrayLike,
    index: int | None = None,
    *,
    delta: float = 0.05,
    fixed_order: bool = False,
    random_state: int = 0,
    design: ReplayDesign = _DEFAULT_DESIGN,
) -> ReplayResult:
    """Bound a candidate's error rate, given every candidate's 0/1 loss on every row.

    With probability at least ``1 - delta`` the bounds of all candidates hold at once, so
    `index` may be chosen by any rule. The bound is never above the Clopper-Pearson limit at
    ``delta / (2 * n_candidates)``, and by default it does not depend on the order of the columns.

    Parameters
    ----------
    losses : array-like of shape (n_samples, n_candidates)
        True or 1 where a candidate is wrong. The rows are i.i.d. The columns are all the
        candidates: never drop any.
    index : int, default=None
        The candidate to bound. By default it is the first in :func:`tie_order` of those with the
        fewest errors, and the result names it. A candidate that you pick yourself loses ties to
        every column that is identical to its own, so with such a twin it gets the bound `ub`.
    delta : float, default=0.05
        The chance that the bound is wrong.
    fixed_order : bool, default=False
        Whether the order of the columns was fixed before the rows were seen, as a grid's is.
        Every tie then goes to the lower index. For a table that was sorted by any result, this
        makes the bound false.
    random_state : int, default=0
        With a digest of the table, it seeds the tie order, the shuffle and the replays. The best
        of several seeds is not a bound.
    design : ReplayDesign, default=ReplayDesign()
        The constants of the construction.

    Returns
    -------
    ReplayResult
        The bound, the effective number of candidates, and the candidate.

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
    wrong, delta = _check_binary(losses, "losses"), check_delta(delta)
    counts = wrong.sum(axis=0)
    order, seed = order_and_seed(wrong, (), random_state)
    index, ahead = _candidate(wrong, counts, index, None if fixed_order else order)
    return _error_rate_bound(wrong, counts, index, ahead, delta, seed, design)


def ddwub_replay_score(
    targets: ArrayLike,
    predictions: ArrayLike,
    index: int | None = None,
    *,
    score: Literal["precision", "jaccard", "f1"],
    delta: float = 0.05,
    fixed_order: bool = False,
    random_state: int = 0,
    design: ReplayDesign = _DEFAULT_DESIGN,
) -> ReplayResult:
    """Bound one minus a candidate's precision, Jaccard index or F1, given all predictions.

    The guarantee is that of :func:`ddwub_replay`. The bound is never above the Clopper-Pearson
    limit at ``delta / (2 * n_candidates)`` on the rows that count for the score.

    Parameters
    ----------
    targets : array-like of shape (n_samples,)
        True or 1 where a row is positive. The rows are i.i.d., not stratified by class.
    predictions : array-like of shape (n_samples, n_candidates)
        True or 1 where a candidate predicts a positive. The columns are all the candidates.
    index : int, default=None
        The candidate to bound, as for :func:`ddwub_replay`. By default it is the first in
        ``tie_order(predictions, targets)`` of those with the best score. A score of 0/0 is 0.
    score : {"precision", "jaccard", "f1"}
        The score.
    delta, fixed_order, random_state, design
        As for :func:`ddwub_replay`. A replay has 40% of the rows, whatever the design's sizes.

    Returns
    -------
    ReplayResult
        The upper bound on one minus the score, the effective number of candidates, and the
        candidate.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import ddwub_replay_score
    >>> rng = np.random.RandomState(0)
    >>> y = rng.rand(1000) < 0.3
    >>> predictions = rng.normal(2 * y)[:, None] > np.linspace(-1, 3, 100)
    >>> result = ddwub_replay_score(y, predictions, score="f1")
    >>> round(1 - result.upper_bound, 2)
    0.75
    """
    if score not in ("precision", "jaccard", "f1"):
        raise ValueError(f"score must be 'precision', 'jaccard' or 'f1'; got {score!r}.")
    said, delta = _check_binary(predictions, "predictions"), check_delta(delta)
    n, m = said.shape
    if np.shape(targets) not in ((n,), (n, 1)):
        raise ValueError(
            f"targets must have one value for each of {n} rows; got {np.shape(targets)}."
        )
    truth = _check_binary(np.asanyarray(targets).reshape(n, 1), "targets")[:, 0]

    always_counted = truth & (score != "precision")
    hits = said[truth].sum(axis=0)
    counted = said[~always_counted].sum(axis=0) + always_counted.sum()
    order, seed = order_and_seed(said, (truth,), random_state)
    risks = 1 - hits / np.maximum(counted, 1)
    index, ahead = _candidate(said, risks, index, None if fixed_order else order)
    replays = ScoreReplays(truth, said, always_counted, index, ahead, seed, design)

    def play(cell: Cell) -> Chance:
        return replays.play(cell).least_chance

    errors = int(counted[index] - hits[index])
    bound, effective = _descend(play, errors, int(counted[index]), m, delta, delta / 2, design)
    return ReplayResult(bound / (2 - bound) if score == "f1" else bound, effective, index)


def ddwub_replay_v1(
    losses: ArrayLike,
    index: int,
    *,
    delta: float = 0.05,
    random_state: int = 0,
    design: ReplayDesign = _DEFAULT_DESIGN,
) -> ReplayResult:
    """Recompute the replay bound of a certificate that was stored in format 1.

    Use :func:`ddwub_replay` for anything else. This version takes `random_state` as its seed and
    gives a tie to the lower index, except that the first column of a table that is sorted by its
    errors loses ties to those with more. Other orders that depend on the results make it false.

    Parameters
    ----------
    losses, index, delta, random_state, design
        As the certificate stores them.

    Returns
    -------
    ReplayResult
        The bound, the effective number of candidates, and the candidate.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import ddwub_replay_v1
    >>> round(ddwub_replay_v1(np.arange(1000)[:, None] < [100, 200], 0).upper_bound, 3)
    0.118
    """
    wrong, delta = _check_binary(losses, "losses"), check_delta(delta)
    counts = wrong.sum(axis=0)
    index, ahead = _candidate(wrong, counts, index, None)
    if index == 0 and (np.diff(counts) >= 0).all():
        ahead = counts > counts[0]
    return _error_rate_bound(wrong, counts, index, ahead, delta, check_seed(random_state), design)


def _candidate(
    table: NDArray[np.bool_], risks: NDArray[Any], index: int | None, order: NDArray[np.intp] | None
) -> tuple[int, NDArray[np.bool_]]:
    """Return the candidate to bound, and the rivals that it loses a tie to.

    An `order` of None is the order of the columns.
    """
    m = len(risks)
    places = np.arange(m) if order is None else np.argsort(order)
    chosen = int(np.lexsort((places, risks))[0]) if index is None else check_index(index, m)
    ahead = places < places[chosen]
    if index is not None and order is not None:
        # Twins can differ in true risk, and only their positions tell them apart.
        for rival in np.flatnonzero(risks == risks[chosen]):
            ahead[rival] |= rival != chosen and np.array_equal(table[:, rival], table[:, chosen])
    return chosen, ahead


def _error_rate_bound(
    wrong: NDArray[np.bool_],
    counts: NDArray[Any],
    index: int,
    ahead: NDArray[np.bool_],
    delta: float,
    seed: int,
    design: ReplayDesign,
) -> ReplayResult:
    n, m = wrong.shape
    replays, sizing = Replays(wrong, index, ahead, seed, design), delta * design.sizing_share
    least_risk = clopper_pearson_lower(counts.min(), n, sizing)

    def play(cell: Cell) -> Chance:
        # The size that counts is set by the best true risk, so every plausible one must agree.
        outcomes = replays.play(cell, replay_sizes(least_risk, cell.high, n, design))
        # With a 0/1 loss the chance only falls as the risk rises.
        at = cache(lambda risk: min(outcome.chance_of_winning(risk) for outcome in outcomes))
        return lambda low, high: at(high)

    bound, effective = _descend(play, int(counts[index]), n, m, delta, delta / 2 - sizing, design)
    return ReplayResult(bound, effective, index)


def _descend(
    play: Callable[[Cell], Chance],
    errors: int,
    n: int,
    m: int,
    delta: float,
    shared: float,
    design: ReplayDesign,
) -> tuple[float, float]:
    """Return the bound for `errors` in `n` rows, and the effective number of candidates.

    The chances of winning share out the level `shared`, on top of each candidate's floor.
    """
    if m == 1:
        return clopper_pearson_upper(errors, n, delta), 1.0
    if errors == n:
        return 1.0, 2.0 * m
    floor, edges = delta / (2 * m), cell_edges(n, design)
    limit = cache(lambda chance: clopper_pearson_upper(errors, n, floor + shared * chance))

    # Every risk above `bound` has been rejected, so it is valid wherever the descent stops.
    bound = limit(0.0)
    for top in range(np.searchsorted(edges, bound), 0, -1):
        cell = plan_cell(edges[top - 1], edges[top], n=n, floor=floor, delta=delta, design=design)
        if errors < cell.wrong.size or n - errors < cell.right.size:
            break  # only rounding could lead here: the pools are sized so that they fill
        least_chance = play(cell)
        for _ in range(design.n_steps):
            # The chance at `bound` sets the aim; the least chance on the way there sets the step.
            aim = max(cell.low, min(bound, limit(least_chance(bound, bound))))
            bound, previous = max(aim, min(bound, limit(least_chance(aim, bound)))), bound
            if bound in (cell.low, previous):
                break
        if bound > cell.low:
            break
    level = float(binomial_cdf(errors, n, bound))
    return float(bound), delta / level if level > floor else 2.0 * m


def _check_binary(table: ArrayLike, name: str) -> NDArray[np.bool_]:
    values = check_table(table, name)
    bits = values.astype(bool, copy=False)
    if bits is not values:
        require(bits == values, values, f"The replay bound needs {name} of 0 or 1")
    return bits
