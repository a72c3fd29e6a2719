"""Confidence limits for the ROC AUC that use the order of all the scores.

Let f(y) be the chance that a fresh positive scores below y, ties counting one half. The risk
1 - AUC is the mean of f over the negatives. If f were known, a bet on the negatives would bound
that mean. The bet's logarithm is convex in the positives' distribution, so Gaffke's random weights
on the positives give a p-value for it. The bet and the p-value then share one level, where a union
bound would pay for each. The proof is in docs/theory/auc.md.
"""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize

from ._checks import Floats, check_level, require
from ._limits import clopper_pearson_lower, clopper_pearson_upper
from ._peak import LOG_MARGIN, Peak

# Stored certificates are recomputed with these values.
_BRACKET_SHARE = 1 / 50
_MAX_BRACKETS = 2**12
_MAX_BLOCKS = 2**14


def auc_lower_from_scores(positives: ArrayLike, negatives: ArrayLike, alpha: float) -> float:
    """Compute a lower limit on the true ROC AUC of one model, from its scores.

    Unlike :func:`auc_lower`, it adapts to how the scores overlap. Only their order matters, so
    ranks give the same result. Ties count one half, and an empty class gives 0.

    Parameters
    ----------
    positives, negatives : array-like of shape (n_positive,) and (n_negative,)
        The scores of i.i.d. rows of each class. The class sizes may be fixed or random.
    alpha : float
        The chance that the limit is wrong.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import auc_lower_from_scores
    >>> round(auc_lower_from_scores(range(15, 35), range(20), 0.05), 4)
    0.7997
    """
    x, y = _check_scores(positives, "positives"), _check_scores(negatives, "negatives")
    alpha = float(check_level(alpha))
    if x.size > y.size:
        x, y = -y, -x
    if x.size == 0 or alpha == 0:
        return 0.0
    return 1 - _risk_upper(np.sort(x), np.sort(y), alpha)


def auc_upper_from_scores(positives: ArrayLike, negatives: ArrayLike, alpha: float) -> float:
    """Compute an upper limit on the true ROC AUC of one model, from its scores.

    It mirrors the lower limit, which is tuned for good models. So for an AUC above about 0.8,
    :func:`auc_upper` is usually the narrower one. Choose between them before seeing the scores.

    Parameters
    ----------
    positives, negatives, alpha
        As for :func:`auc_lower_from_scores`.

    Returns
    -------
    float
        The limit, which is 1 if a class is empty.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import auc_upper_from_scores
    >>> round(auc_upper_from_scores(range(50, 250), range(200), 0.05), 4)
    0.7744
    """
    x, y = _check_scores(positives, "positives"), _check_scores(negatives, "negatives")
    return 1 - auc_lower_from_scores(-x, -y, alpha)


def _check_scores(scores: ArrayLike, name: str) -> Floats:
    scores = np.asarray(scores, dtype=float)
    if scores.ndim != 1:
        raise ValueError(f"{name} must hold one score per row; got shape {scores.shape}.")
    require(~np.isnan(scores), scores, f"{name} must have no missing score")
    return scores


def _risk_upper(x: Floats, y: Floats, alpha: float) -> float:
    """Return the upper limit on 1 - AUC, from sorted scores; `x` is the smaller class."""
    m, n, eta = x.size, y.size, alpha * _BRACKET_SHARE
    log_cost = functools.cache(_LogCost(x, y, eta))

    def excess(risk: float) -> float:
        """Return a number that is at most 0 where `risk`, and so any larger one, is rejected."""
        stake = _stake(risk, m, n, alpha)
        budget = log_cost(stake) - math.log(alpha) - math.log1p(-_BRACKET_SHARE)
        return -math.expm1(-budget / n) / stake - risk

    if excess(1.0) >= 0:
        return 1.0
    risk = optimize.brentq(excess, 0.0, 1.0, xtol=1e-11) + 1e-10
    while risk < 1 and excess(risk) > 0:
        risk += 1e-10 + 2 * excess(risk)
    return min(1.0, risk)


def _stake(risk: float, m: int, n: int, alpha: float) -> float:
    """Return γ(risk). The proof needs only that it is in (0, 1), falls, and risk × γ rises."""
    rate = -math.log(alpha) / m
    factor = min(1 + rate, 1 / math.sqrt(0.45 + 0.2 * risk * (1 + m / n) / rate))
    return min(0.95, factor * m / n)


class _LogCost:
    """For each stake, an upper bound on what not knowing f costs the bet (R in the proof)."""

    def __init__(self, x: Floats, y: Floats, eta: float) -> None:
        # Rows of one class that no row of the other separates are alike: each run counts once.
        ranks, self.y_counts = _runs(y, x)
        places, counts = _runs(x, y)
        self.low, self.high = _brackets(ranks, x.size, eta)
        if counts.size > _MAX_BLOCKS:
            # Giving a block of positives its lowest score is safe, and bounds the time.
            blocks = np.floor(np.sqrt(1 - places.mean(axis=0) / y.size) * _MAX_BLOCKS)
            starts = np.flatnonzero(np.diff(blocks, prepend=np.inf))
            places, counts = places[:, starts], np.add.reduceat(counts, starts)
        self.places = np.append(0, self.y_counts.cumsum()).searchsorted(places)
        # Gaffke's extra point is a positive below every negative.
        self.peak = Peak(np.append(counts, 1.0))

    def __call__(self, stake: float) -> float:
        widths = self.high - self.low
        rises = self.y_counts * np.log1p(stake * widths / (1 - stake * self.high))
        slopes = np.divide(rises, widths, out=np.zeros_like(rises), where=widths > 0)
        # The sum of the chords where f = 1; each negative that a positive beats takes off a slope.
        most = -self.y_counts @ np.log1p(-stake * self.high) + slopes @ (1 - self.high)
        savings = np.append(np.append(0.0, slopes.cumsum())[self.places].mean(axis=0), 0.0)
        return float(most * (1 + 1e-12) + self.peak(savings) + LOG_MARGIN)


def _runs(scores: Floats, others: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Return how many of the others are below, and at most, each run of scores; and its length."""
    ranks = np.array([others.searchsorted(scores, "left"), others.searchsorted(scores, "right")])
    starts = np.flatnonzero(np.diff(ranks.sum(axis=0), prepend=-1))
    return ranks[:, starts], np.diff(starts, append=scores.size).astype(float)


def _brackets(ranks: NDArray[np.intp], m: int, eta: float) -> tuple[Floats, Floats]:
    """Bracket f at each run of negatives, all at once but for a share `eta` of the weights.

    The extra point and the r lowest positives weigh Beta(r + 1, m - r), whose quantiles are
    Clopper-Pearson limits. That weight rises with r, so many ranks can share few brackets.
    """
    inner = ranks < m
    n_used = np.unique(ranks[inner]).size
    step = 1 if n_used <= _MAX_BRACKETS else -(-m // _MAX_BRACKETS)
    below, places = np.unique(ranks[inner] // step * step, return_inverse=True)
    tail = eta / (2 * max(1, below.size))
    low, high = np.ones(ranks.shape), np.ones(ranks.shape)
    low[inner] = clopper_pearson_lower(below + 1, m, tail)[places]
    high[inner] = clopper_pearson_upper(np.minimum(below + step - 1, m - 1), m, tail)[places]
    return low.mean(axis=0), high.mean(axis=0)
