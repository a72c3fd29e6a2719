"""Bounds for the candidate with the smallest total loss, from the totals alone.

Pick a cut c. The winner's limit at level α can only fail if the truly best candidate's total is
above c, or if some candidate has both a total of at most c and a failing limit. A poor candidate
rarely gets below c, so it costs far less than α. The largest α whose costs fit in the budget
depends on the true risks; confidence limits on them give an α that is no larger.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._checks import check_delta
from ._limits import clopper_pearson_lower, kl_lower, kl_upper
from ._totals import LimitChoice, SelectionBound, Totals, effective_candidates, group_totals

# The share of delta for the candidates' lower limits, and again for their fallback upper limits.
_RESERVE = 1 / 40
# Any set of cuts is valid. These constants trade a sliver of the level for speed.
_CUTS_PER_DEVIATION = 6
_MAX_CUTS = 256
_NEGLIGIBLE = 1e-4


def ddwub_counts(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    index: int | None = None,
    n_unknown: int = 0,
    limit: LimitChoice = "clopper-pearson",
) -> SelectionBound:
    """Bound the empirical minimiser's risk, spending `delta` on the candidates that can win.

    For a minimiser it is never above :func:`ub`. A candidate that is not one, or that has rivals
    with unknown totals, gets the level ``delta / (40 * m)`` within the same guarantee. If the
    rule is known beforehand not to pick the minimiser, use :func:`bonferroni`.

    Parameters
    ----------
    totals, n_samples, delta, index, n_unknown, limit
        As for :func:`ub`.

    Returns
    -------
    SelectionBound
        The bound on the selected candidate's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import ddwub_counts
    >>> bound = ddwub_counts([200] * 5 + [260] * 15 + [700] * 80, 2000)
    >>> round(bound.upper_bound, 4), round(bound.effective_candidates)
    (0.1203, 21)
    """
    tally = Totals.checked(totals, n_samples, index, n_unknown, limit)
    delta, m = check_delta(delta), tally.n_candidates
    if m == 1:
        return tally.bound_at(delta, delta)
    reserve = delta * _RESERVE
    if not tally.is_minimiser:
        return tally.bound_at(reserve / m, delta)

    budget = delta - 2 * reserve
    level = budget / m
    bound = tally.upper(level)
    affordable_level = _level_solver(tally, bound, budget, floor_level=reserve / m)
    for _ in range(50):  # every bound on the way is valid
        raised = affordable_level(bound)
        if raised <= level * (1 + 1e-5):
            break
        level, bound = raised, tally.upper(raised)
    return SelectionBound(bound, tally.index, effective_candidates(delta, level))


def lower_bound(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    n_unknown: int = 0,
    limit: LimitChoice = "clopper-pearson",
) -> float:
    """Bound from below the risk of every candidate, the empirical minimiser's included.

    It pays nothing for selection: the smallest total is at most the truly best candidate's, whose
    own lower limit holds at level `delta`. If a total is unknown the truly best may be among the
    missing, and the bound is 0.

    Parameters
    ----------
    totals, n_samples, delta, n_unknown, limit
        As for :func:`ub`. With a callable `limit`, the lower limit is kl's, since it must depend
        on the total alone.

    Returns
    -------
    float
        With probability at least ``1 - delta``, no candidate's risk is below this.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import lower_bound
    >>> round(lower_bound([100] * 50, 1000), 4)
    0.0848
    """
    tally = Totals.checked(totals, n_samples, None, n_unknown, limit)
    delta = check_delta(delta)
    return tally.lower(delta) if tally.is_minimiser else 0.0


def two_sided_interval(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    n_unknown: int = 0,
    limit: LimitChoice = "clopper-pearson",
) -> tuple[float, float]:
    """Compute an interval that holds the risks of the empirical minimiser and the truly best.

    Its ends are :func:`lower_bound` and :func:`ddwub_counts`, each at ``delta / 2``. Its width
    therefore bounds how much worse than the truly best the minimiser is.

    Parameters
    ----------
    totals, n_samples, delta, n_unknown, limit
        As for :func:`ub`.

    Returns
    -------
    lower, upper : float
        With probability at least ``1 - delta``, both risks lie between them.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import two_sided_interval
    >>> [round(end, 4) for end in two_sided_interval([100] * 50, 1000)]
    [0.0821, 0.1349]
    """
    half = check_delta(delta) / 2
    return (
        lower_bound(totals, n_samples, delta=half, n_unknown=n_unknown, limit=limit),
        ddwub_counts(totals, n_samples, delta=half, n_unknown=n_unknown, limit=limit).upper_bound,
    )


def _level_solver(
    tally: Totals, first_bound: float, budget: float, *, floor_level: float
) -> Callable[[float], float]:
    """Return the map from a bound on the best risk to the largest level that `budget` allows.

    The cut at `n_samples` allows ``budget / m``, where the caller starts, and is not tried again.
    """
    n = tally.n_samples
    lowest = min(n - 1, tally.rarely_exceeded(tally.mean, budget))
    highest = min(n - 1, tally.rarely_exceeded(first_bound, budget * _NEGLIGIBLE))
    # Cuts on a lattice that does not move with delta keep the bound monotone in delta.
    deviation = math.sqrt(tally.total * (1 - tally.mean))
    stride = max(1, round(deviation / _CUTS_PER_DEVIATION))
    while highest - lowest > stride * _MAX_CUTS:
        stride *= 2
    cuts = np.minimum(n - 1, np.arange(lowest - lowest % stride, highest + stride, stride))

    hopeless_risk = kl_upper(cuts[-1], n, budget * _NEGLIGIBLE / tally.n_candidates)
    ceiling = tally.rarely_exceeded(hopeless_risk, floor_level) + 1
    distinct, sizes = group_totals(tally.totals, ceiling)
    floors = (clopper_pearson_lower if tally.binomial else kl_lower)(distinct, n, floor_level)

    # Sorted by total, the leading candidates pay the level and the rest their chance of reaching
    # the cut. The best of these splits attains the sum of minima; the contenders always lead.
    contenders = max(1, int((tally.chance_at_most(cuts[0], floors) >= budget).sum()))
    n_paying = np.cumsum(sizes)[contenders - 1 :]
    chances = sizes[contenders:] * tally.chance_at_most(cuts[:, None], floors[contenders:])
    cost_of_rest = np.zeros((cuts.size, n_paying.size))
    cost_of_rest[:, :-1] = np.cumsum(chances[:, ::-1], axis=1)[:, ::-1]

    def affordable_level(best_risk: float) -> float:
        left = budget - tally.chance_above(cuts, best_risk)
        return float(((left[:, None] - cost_of_rest) / n_paying).max())

    return affordable_level
