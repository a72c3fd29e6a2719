"""Confidence limits for the area under the ROC curve.

With N the size of the smaller class, the estimate is an average of means of N independent
comparisons. So N times the estimate is below a binomial count B in convex order, and Markov's
inequality for the hinge (t - x)₊ bounds its tail by E(t - B)₊ / (t - s), for any t > s.
"""

import bisect
import math

from scipy import optimize

from ._checks import check_level, check_size, require
from ._limits import SMALLEST_BINOMIAL_LEVEL, binomial_cdf, kl_upper


def auc_lower(auc: float, n_positive: int, n_negative: int, alpha: float) -> float:
    """Compute a lower limit on the true ROC AUC of one model.

    One minus this is the upper limit on the loss ``1 - AUC``. An empty class gives 0.

    Parameters
    ----------
    auc : float
        The share of (positive, negative) pairs ranked correctly, with ties counting one half.
    n_positive, n_negative : int
        Number of i.i.d. rows of each class.
    alpha : float
        The chance that the limit is wrong.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import auc_lower
    >>> round(auc_lower(0.9, 200, 800, 0.05), 4)
    0.8502
    """
    return 1 - auc_upper(1 - _check_auc(auc), n_positive, n_negative, alpha)


def auc_upper(auc: float, n_positive: int, n_negative: int, alpha: float) -> float:
    """Compute an upper limit on the true ROC AUC of one model.

    An empty class gives 1. By symmetry, ``auc_upper(1 - auc, ...)`` is the upper limit on the
    loss ``1 - AUC``.

    Parameters
    ----------
    auc, n_positive, n_negative, alpha
        As for :func:`auc_lower`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import auc_upper
    >>> round(auc_upper(0.9, 200, 800, 0.05), 4)
    0.9376
    """
    n = int(min(check_size(n_positive, "n_positive", 0), check_size(n_negative, "n_negative", 0)))
    total, alpha = n * _check_auc(auc), float(check_level(alpha))
    if total == n or alpha < SMALLEST_BINOMIAL_LEVEL:
        return kl_upper(total, n, alpha)

    def rejection(rate: float) -> float:
        """Return a number that is positive where the best hinge rejects `rate`."""
        # The hinge that maximises t - E(t - B)₊ / alpha is at the alpha quantile of B.
        t = bisect.bisect_left(
            range(n),
            True,
            lo=math.floor(total) + 1,
            key=lambda k: binomial_cdf(k, n, rate) >= alpha,
        )
        hinge = t * binomial_cdf(t - 1, n, rate) - n * rate * binomial_cdf(t - 2, n - 1, rate)
        return t - total - hinge / alpha

    root = optimize.brentq(rejection, total / n, 1.0, xtol=1e-14, maxiter=500)
    return min(1.0, root + 1e-11)


def _check_auc(auc: float) -> float:
    require(0 <= auc <= 1, auc, "auc must lie in [0, 1]")
    return float(auc)
