"""Before any data: the margin that a hold-out will give, and the rows that a margin needs.

How much the distribution-dependent bounds gain is not known until the candidates have been
scored. So these functions plan for the worst case, the level that those bounds never fall below.
"""

import bisect
import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Limit, check_delta, check_size, require
from ._totals import LimitName, named_limits

PlannedBound = Literal["ddwub", "ub", "bonferroni"]

_MAX_ROWS = 10**12


def planned_level(n_candidates: float, delta: float, bound: PlannedBound) -> float:
    """Return the level that the winner's limit never falls below."""
    require(1 <= n_candidates < math.inf, n_candidates, "n_candidates must be at least 1")
    sides = {"ddwub": 1 if n_candidates == 1 else 2, "ub": 2, "bonferroni": 1}
    if bound not in sides:
        raise ValueError(f"bound must be one of {list(sides)}; got {bound!r}.")
    return check_delta(delta) / (sides[bound] * n_candidates)


def planned_margin(
    n_samples: ArrayLike,
    n_candidates: float = 1,
    expected_risk: float = 0.5,
    *,
    delta: float = 0.05,
    bound: PlannedBound = "ddwub",
    limit: LimitName = "clopper-pearson",
) -> Limit:
    """Compute how far above the winner's held-out risk its upper bound will be, at most.

    Parameters
    ----------
    n_samples : int or array-like of int
        Number of held-out rows.
    n_candidates : float, default=1
        Number of candidates.
    expected_risk : float, default=0.5
        The held-out risk that you expect of the winner, for a loss in [0, 1]. An error count is
        rounded up. The default is about the worst case.
    delta : float, default=0.05
        The chance that the bound is wrong.
    bound : {"ddwub", "ub", "bonferroni"}, default="ddwub"
        The bound to plan for. "ddwub" is planned at its widest, which is "ub" unless there is only
        one candidate. If an earlier, similar search gave an effective number of candidates, pass
        that as `n_candidates` with "bonferroni" for a typical figure instead.
    limit : {"clopper-pearson", "kl", "hoeffding"}, default="clopper-pearson"
        The one-model limit. The default is for a 0/1 loss; use "kl" for other losses in [0, 1].

    Returns
    -------
    float or ndarray
        The upper bound less `expected_risk`, in the shape of `n_samples`.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import planned_margin
    >>> print(planned_margin([1000, 10_000], n_candidates=50, expected_risk=0.1).round(4))
    [0.0348 0.0102]
    """
    level = planned_level(n_candidates, delta, bound)
    require(0 <= expected_risk <= 1, expected_risk, "expected_risk must lie in [0, 1]")
    n = check_size(n_samples)
    total = expected_risk * n
    if limit == "clopper-pearson":
        total = np.ceil(total * (1 - 1e-15))  # 0.07 * 100 is a hair above 7
    return named_limits(limit)[1](total, n, level) - expected_risk


def required_holdout_size(
    margin: float,
    n_candidates: float = 1,
    expected_risk: float = 0.5,
    *,
    delta: float = 0.05,
    bound: PlannedBound = "ddwub",
    limit: LimitName = "clopper-pearson",
) -> int:
    """Compute how many held-out rows bring the upper bound within `margin` of the winner's risk.

    With this many rows or more, a winner whose held-out risk is at most `expected_risk` gets a
    bound of at most ``expected_risk + margin``. The held-out risk is itself random: to pass a fixed
    limit reliably, leave room for that in `expected_risk`. This is for a mean loss;
    :func:`sklearn_ddwub.required_holdout_size` also plans for scores such as recall.

    Parameters
    ----------
    margin : float
        The wanted distance from the held-out risk to its bound: 0.02 for two percentage points.
    n_candidates, expected_risk, delta, bound, limit
        As for :func:`~sklearn_ddwub.bounds.planned_margin`.

    Returns
    -------
    int
        The number of rows. A margin that needs more than 1e12 is refused.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import required_holdout_size
    >>> required_holdout_size(0.02, n_candidates=50, expected_risk=0.1)
    2835
    """
    require(0 < margin < 1, margin, "margin must lie strictly between 0 and 1 (0.02 for 2 points)")

    def suffices(n: int) -> bool:
        planned = planned_margin(
            n, n_candidates, expected_risk, delta=delta, bound=bound, limit=limit
        )
        return planned <= margin

    require(suffices(_MAX_ROWS), margin, "margin must be wide enough for 1e12 rows to reach it")
    return bisect.bisect_left(range(_MAX_ROWS), True, lo=1, key=suffices)
