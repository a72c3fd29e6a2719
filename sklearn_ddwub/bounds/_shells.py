"""Computable shell decomposition bounds (CSDB).

Shell k holds the candidates whose true risk lies between (k - 1)/n and k/n. A candidate pays for
the choice of a shell and for the size of its own shell only, and that size is estimated from the
number of empirical risks nearby.
"""

import bisect
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Floats, check_delta
from ._limits import bernoulli_kl, invert_kl
from ._totals import SelectionBound, Totals, effective_candidates

_SHELLS_PER_STEP = 2048


def csdb(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    index: int | None = None,
    n_unknown: int = 0,
) -> SelectionBound:
    """Compute Langford and McAllester's computable shell decomposition bound.

    It follows Theorem 6 of Oneto and Ridella (2021), and holds for any loss in [0, 1] under any
    selection rule. A rival whose total is unknown counts in every shell.

    Parameters
    ----------
    totals, n_samples, delta, index, n_unknown
        As for :func:`ub`.

    Returns
    -------
    SelectionBound
        The bound on the selected candidate's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import csdb
    >>> round(csdb([100] * 50, 1000).upper_bound, 4)
    0.1618
    """
    tally = Totals.checked(totals, n_samples, index, n_unknown, "kl")
    return _shell_bound(tally, check_delta(delta), lambda k: np.full_like(k, math.log(n_samples)))


def csdb_ddwub(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    index: int | None = None,
    n_unknown: int = 0,
) -> SelectionBound:
    """Compute the shell bound with weights that favour the shells of low risk.

    This is Lemma 12 of Oneto and Ridella (2021): shell `k` has a weight proportional to
    ``exp(-k / log(n_samples))``. It is tighter than :func:`csdb` only near zero error. With one
    row there is one shell, and the two agree.

    Parameters
    ----------
    totals, n_samples, delta, index, n_unknown
        As for :func:`ub`.

    Returns
    -------
    SelectionBound
        The bound on the selected candidate's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import csdb_ddwub
    >>> round(csdb_ddwub([100] * 50, 1000).upper_bound, 4)
    0.2065
    """
    tally = Totals.checked(totals, n_samples, index, n_unknown, "kl")
    rate = 1 / math.log(max(2, n_samples))
    log_sum = math.log(math.expm1(-rate * n_samples) / math.expm1(-rate))
    return _shell_bound(tally, check_delta(delta), lambda k: rate * (k - 1) + log_sum)


def _shell_bound(
    tally: Totals, delta: float, shell_cost: Callable[[Floats], Floats]
) -> SelectionBound:
    """Find the largest risk that its own shell admits; `shell_cost` is -log of a shell's weight."""
    n, mean = tally.n_samples, tally.mean
    totals = np.sort(tally.totals)

    def budget(shells: Floats, size: Floats | int) -> Floats:
        return np.log(np.maximum(1, 2 * size)) + shell_cost(shells) + math.log(4) - math.log(delta)

    def needed(shells: Floats) -> Floats:
        return n * bernoulli_kl(mean, np.maximum(mean, (shells - 1) / n))

    def out_of_reach(shell: int) -> bool:
        shells = np.array(shell, dtype=float)
        return bool(needed(shells) > budget(shells, tally.n_candidates))

    # With every candidate in every shell, the admitted shells form an interval. With the real
    # sizes they need not, so the search goes down from that interval's top.
    top = bisect.bisect_left(range(1, n + 1), True, key=out_of_reach)
    while True:
        shells = np.arange(top, max(0, top - _SHELLS_PER_STEP), -1, dtype=float)
        log_odds = math.log(16 * n) - math.log(delta) + shell_cost(shells)
        reach = 1 + n * np.sqrt(log_odds / (2 * n - 1))
        nearby = totals.searchsorted(shells + reach, "right") - totals.searchsorted(shells - reach)
        budgets = budget(shells, nearby + tally.n_unknown)
        admitted = needed(shells) <= budgets
        if admitted.any():
            highest = admitted.argmax()
            bound = min(shells[highest] / n, float(invert_kl(mean, budgets[highest] / n)))
            price = effective_candidates(delta, math.exp(-budgets[highest]))
            return SelectionBound(float(bound), tally.index, price)
        top -= _SHELLS_PER_STEP
