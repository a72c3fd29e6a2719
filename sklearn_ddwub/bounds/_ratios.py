"""Confidence limits for ratios and differences of means, and for quantiles.

The ratio E a / E b is the k at which a - k b has mean 0, so a k at which Gaffke's upper limit on
that mean is negative lies above the ratio. A paired difference is itself a mean. A quantile lies
below an order statistic unless a binomial count is unusually large. The proofs are in
docs/theory/ratios.md.
"""

import bisect
import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from ._checks import Floats, check_level, check_size, require
from ._confusion import check_counts, recall_weight
from ._gaffke import _LARGEST_LEVEL, _QUADRATURE_MARGIN, _log_chance_below, gaffke_lower
from ._limits import SMALLEST_BINOMIAL_LEVEL

_LARGEST_RATIO = 1e12
_LARGEST_LOG_ODDS = 40.0


def fbeta_lower(tp: int, fp: int, fn: int, alpha: float, *, beta: float = 1.0) -> float:
    """Compute a lower limit on the F-beta score of one class.

    For ``beta=1`` it equals the Clopper-Pearson limit on the Jaccard index, converted to F1.

    Parameters
    ----------
    tp, fp, fn : int
        The numbers of true positives, false positives and false negatives among i.i.d. rows.
    alpha : float
        The chance that the limit is wrong.
    beta : float, default=1.0
        How many times more recall matters than precision, from 0.001 to 1000.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import fbeta_lower
    >>> round(fbeta_lower(35, 5, 10, 0.05, beta=2), 4)
    0.6839
    """
    counts, weights = _fbeta_cells(tp, fp, fn, beta)
    # The extra point is an error of the costlier kind.
    counts[1 + weights[1:].argmax()] += 1
    return float(special.expit(-_log_odds_upper(np.array([0, 1, 1]), weights, counts, alpha)))


def fbeta_upper(tp: int, fp: int, fn: int, alpha: float, *, beta: float = 1.0) -> float:
    """Compute an upper limit on the F-beta score of one class.

    Parameters
    ----------
    tp, fp, fn, alpha, beta
        As for :func:`fbeta_lower`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import fbeta_upper
    >>> round(fbeta_upper(35, 5, 10, 0.05, beta=2), 4)
    0.8783
    """
    counts, weights = _fbeta_cells(tp, fp, fn, beta)
    counts[0] += 1
    return float(special.expit(_log_odds_upper(np.array([1, 0, 0]), weights, counts, alpha)))


def ratio_upper(
    numerators: ArrayLike, denominators: ArrayLike, alpha: float, *, counts: ArrayLike | None = None
) -> float:
    """Compute an upper limit on the ratio of two mean losses on the same rows.

    If the losses are the capped squared errors of a model and of a constant, divided by the cap,
    one minus this is a lower limit on the capped R². Fix the cap and the constant beforehand.

    Parameters
    ----------
    numerators, denominators : array-like of shape (n_values,)
        The two losses of i.i.d. rows, in [0, 1].
    alpha : float
        The chance that the limit is wrong.
    counts : array-like of int, of shape (n_values,), default=None
        How many rows have each pair of losses, at most 1e8 in all. By default one.

    Returns
    -------
    float
        The limit. It is infinite if every denominator is 0, and in place of a value above 1e12.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import ratio_upper
    >>> round(1 - ratio_upper([0.25], [1.0], 0.05, counts=[40]), 4)
    0.6722
    """
    a, counts = _check_values(numerators, counts, "numerators")
    if np.shape(denominators) != a.shape:
        raise ValueError(
            "numerators and denominators must come from the same rows; "
            f"got shapes {a.shape} and {np.shape(denominators)}."
        )
    b, alpha = np.asarray(denominators, dtype=float), float(check_level(alpha))
    for losses in (a, b):
        require((losses >= 0) & (losses <= 1), losses, "losses must lie in [0, 1]: rescale them")
    if counts @ b == 0:
        return math.inf
    return first_negative(
        lambda k: mean_upper(a - k * b, counts, 1.0, alpha),
        guess=float(counts @ a + 1) / max(float(counts @ b), 1 / _LARGEST_RATIO),
        largest=_LARGEST_RATIO,
    )


def improvement_lower(
    gains: ArrayLike, alpha: float, *, counts: ArrayLike | None = None, span: float = 1.0
) -> float:
    """Compute a lower limit on how much smaller a model's risk is than a baseline's.

    For a 0/1 loss it is positive when the one-sided exact McNemar test rejects at `alpha`. The
    upper limit is ``-improvement_lower(-gains, ...)``.

    Parameters
    ----------
    gains : array-like of shape (n_values,)
        The baseline's loss less the model's, on i.i.d. rows.
    alpha : float
        The chance that the limit is wrong.
    counts : array-like of int, of shape (n_values,), default=None
        How many rows have each gain, at most 1e8 in all. By default one.
    span : float, default=1.0
        The largest possible loss less the smallest, known beforehand.

    Returns
    -------
    float
        The limit, at least ``-span``.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import improvement_lower
    >>> round(improvement_lower([1, -1, 0], 0.05, counts=[12, 3, 35]), 4)
    0.0354
    """
    gains, counts = _check_values(gains, counts, "gains")
    require(0 < span < math.inf, span, "span must be positive and finite")
    require(abs(gains) <= span, gains, f"gains must lie within span={span:g} of 0")
    return -float(span) * mean_upper(-gains / span, counts, 1.0, alpha)


def quantile_upper(
    values: ArrayLike, q: float, alpha: float, *, counts: ArrayLike | None = None
) -> float:
    """Compute an upper limit on a quantile, such as the median absolute error.

    Unless the limit is wrong, a fresh value is at most the limit with probability at least `q`.

    Parameters
    ----------
    values : array-like of shape (n_values,)
        The values of i.i.d. rows. They need no bound, and may be tied.
    q : float
        The quantile's level, strictly between 0 and 1.
    alpha : float
        The chance that the limit is wrong.
    counts : array-like of int, of shape (n_values,), default=None
        How many rows have each value, at most 1e8 in all. By default one.

    Returns
    -------
    float
        One of the values, or infinity if there are too few rows.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import quantile_upper
    >>> quantile_upper(range(1, 21), 0.5, 0.05), quantile_upper(range(1, 21), 0.9, 0.05)
    (15.0, inf)
    """
    values, counts = _check_values(values, counts, "values")
    require(0 < q < 1, q, "q must lie strictly between 0 and 1 (0.5 for the median)")
    # The cut settles a tail that equals the level in the same way on every platform.
    n, level = int(counts.sum()), float(check_level(alpha)) * (1 - 1e-9)
    skipped = bisect.bisect_left(
        range(n), True, key=lambda k: float(special.betainc(k + 1, n - k, q)) <= level
    )
    if skipped == n or level < SMALLEST_BINOMIAL_LEVEL:
        return math.inf
    order = np.argsort(values)
    return float(values[order[counts[order].cumsum().searchsorted(skipped + 1)]])


def quantile_lower(
    values: ArrayLike, q: float, alpha: float, *, counts: ArrayLike | None = None
) -> float:
    """Compute a lower limit on a quantile.

    Parameters
    ----------
    values, q, alpha, counts
        As for :func:`quantile_upper`.

    Returns
    -------
    float
        One of the values, or minus infinity if there are too few rows.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import quantile_lower
    >>> quantile_lower(range(1, 21), 0.5, 0.05)
    6.0
    """
    require(0 < q < 1, q, "q must lie strictly between 0 and 1 (0.5 for the median)")
    return -quantile_upper(-np.asarray(values, dtype=float), 1 - q, alpha, counts=counts)


def mean_upper(values: Floats, counts: Floats, top: float, alpha: float) -> float:
    """Return Gaffke's upper limit on the mean of a quantity that is never above `top`."""
    room = np.repeat(np.maximum(top - values, 0.0), counts.astype(np.intp))
    # The limit commutes with rescaling, so the bottom of the range may come from the data.
    scale = float(room.max(initial=0.0)) or 1.0
    return float(top) - scale * gaffke_lower(room / scale, alpha)


def first_negative(excess: Callable[[float], float], *, guess: float, largest: float) -> float:
    """Return a k just past the root of `excess`, checked to make it negative, or else infinity."""
    excess = functools.cache(excess)
    low, high = 0.0, min(guess, largest)
    while excess(high) >= 0:
        if high == largest:
            return math.inf
        low, high = high, min(2 * high, largest)
    root = optimize.brentq(excess, low, high, xtol=1e-12, rtol=1e-12)
    step = 1e-11 * (1 + root)
    while excess(min(high, root + step)) >= 0:
        step *= 2
    return float(min(high, root + step))


def _check_values(values: ArrayLike, counts: ArrayLike | None, name: str) -> tuple[Floats, Floats]:
    values = np.asarray(values, dtype=float)
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one number per row; got shape {values.shape}.")
    require(~np.isnan(values), values, f"{name} must have no missing value")
    counts = check_counts(np.ones(values.size) if counts is None else counts, "counts")
    if counts.shape != values.shape:
        raise ValueError(
            f"counts must have the shape of {name}, {values.shape}; got {counts.shape}."
        )
    return values, counts


def _fbeta_cells(tp: int, fp: int, fn: int, beta: float) -> tuple[Floats, Floats]:
    """Return the counts of hits, false alarms and misses, and their weights in F-beta."""
    counts, weight = check_size([tp, fp, fn], "Each of tp, fp and fn", 0), recall_weight(beta)
    return counts, np.array([1, 1 - weight, weight])


def _log_odds_upper(inside: Floats, weights: Floats, counts: Floats, alpha: float) -> float:
    """Return the upper quantile of the log odds of the cells `inside`, under Gaffke's weights."""
    level = min(float(check_level(alpha)), _LARGEST_LEVEL) * (1 - _QUADRATURE_MARGIN)
    inside, weights, counts = inside[counts > 0] == 1, weights[counts > 0], counts[counts > 0]
    if inside.all() or level < SMALLEST_BINOMIAL_LEVEL:
        return math.inf

    @functools.cache
    def excess(log_odds: float) -> float:
        values = weights * np.where(inside, 1.0, -math.exp(log_odds))
        return _log_chance_below(1.0, 1 - values / values.max(), counts)[0] - math.log(level)

    # Walk outwards from the observed odds, in standard errors.
    masses = counts * weights
    low = high = math.log(masses[inside].sum() / masses[~inside].sum())
    variance = 1 / counts[inside].sum() + 1 / counts[~inside].sum()
    step = math.sqrt(2 * variance * (1 - math.log(level)))
    while excess(low) < 0:
        low, high = low - step, low
    while excess(high) > 0:
        if high > _LARGEST_LOG_ODDS:
            return math.inf
        low, high = high, high + step
    return float(optimize.brentq(excess, low, high, xtol=1e-12)) + 1e-11
