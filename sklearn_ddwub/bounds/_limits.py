"""One model, one level: confidence limits for a risk, from the total loss on i.i.d. rows.

A limit at level `alpha` is on the wrong side of the true risk with probability at most `alpha`.
Every function broadcasts its arguments and errs outwards. No rows, or a level of 0, give the
trivial limit.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from ._checks import Floats, Limit, check_level, check_size, check_totals

# Relative step to the safe side, well above the rounding error of the special functions.
_OUTWARDS = 1e-13
_BRACKET_WIDTH = 1e-11
# Below this level the incomplete beta function loses digits to underflow.
SMALLEST_BINOMIAL_LEVEL = 1e-200


def binomial_cdf(k: ArrayLike, n: int, risk: float) -> Limit:
    """Return P(Binomial(n, risk) <= k), for any whole k."""
    k = np.asarray(k)
    return np.where((k >= 0) & (k < n), special.betaincc(k + 1, n - k, risk), k >= n)[()]


def clopper_pearson_upper(errors: ArrayLike, n_samples: ArrayLike, alpha: ArrayLike) -> Limit:
    """Compute the exact binomial upper limit on an error rate.

    It is the risk at which `errors` or fewer errors have probability `alpha`. Below a level of
    1e-200 the slightly wider :func:`kl_upper` is returned.

    Parameters
    ----------
    errors : int or array-like of int
        Number of errors.
    n_samples : int or array-like of int
        Number of i.i.d. rows.
    alpha : float or array-like of float
        The chance that the limit is wrong.

    Returns
    -------
    float or ndarray
        The limit, in the broadcast shape of the arguments.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import clopper_pearson_upper
    >>> print(clopper_pearson_upper([0, 10], 100, 0.05).round(4))
    [0.0295 0.1637]
    """
    k, n, alpha = _broadcast(errors, n_samples, alpha, whole=True)
    limit = np.ones(k.shape)
    exact = (k < n) & (alpha >= SMALLEST_BINOMIAL_LEVEL)
    a, b, level = k[exact] + 1, (n - k)[exact], _shaved(alpha, n)[exact]
    limit[exact] = _safe_root(
        lambda r, i: special.betaincc(a[i], b[i], r) <= level[i],
        special.betainccinv(a, b, level),
        trivial=1.0,
    )
    if (tiny := alpha < SMALLEST_BINOMIAL_LEVEL).any():
        limit[tiny] = kl_upper(k[tiny], n[tiny], alpha[tiny])
    return _unwrap(limit)


def clopper_pearson_lower(errors: ArrayLike, n_samples: ArrayLike, alpha: ArrayLike) -> Limit:
    """Compute the exact binomial lower limit on an error rate.

    It is the risk at which `errors` or more errors have probability `alpha`. Below a level of
    1e-200 the slightly wider :func:`kl_lower` is returned.

    Parameters
    ----------
    errors, n_samples, alpha : array-like
        As for :func:`clopper_pearson_upper`.

    Returns
    -------
    float or ndarray
        The limit, in the broadcast shape of the arguments.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import clopper_pearson_lower
    >>> print(clopper_pearson_lower([0, 10], 100, 0.05).round(4))
    [0.     0.0553]
    """
    k, n, alpha = _broadcast(errors, n_samples, alpha, whole=True)
    limit = np.zeros(k.shape)
    exact = (k > 0) & (alpha >= SMALLEST_BINOMIAL_LEVEL)
    a, b, level = k[exact], (n - k)[exact] + 1, _shaved(alpha, n)[exact]
    limit[exact] = _safe_root(
        lambda r, i: special.betainc(a[i], b[i], r) <= level[i],
        special.betaincinv(a, b, level),
        trivial=0.0,
    )
    if (tiny := alpha < SMALLEST_BINOMIAL_LEVEL).any():
        limit[tiny] = kl_lower(k[tiny], n[tiny], alpha[tiny])
    return _unwrap(limit)


def kl_upper(total: ArrayLike, n_samples: ArrayLike, alpha: ArrayLike) -> Limit:
    """Compute Chernoff's upper limit on the mean of a loss in [0, 1].

    It is the largest `r` with ``n_samples * kl(total / n_samples, r) <= log(1 / alpha)``, where
    `kl` is the divergence between two Bernoulli distributions.

    Parameters
    ----------
    total : float or array-like of float
        Sum of the losses.
    n_samples : int or array-like of int
        Number of i.i.d. rows.
    alpha : float or array-like of float
        The chance that the limit is wrong.

    Returns
    -------
    float or ndarray
        The limit, in the broadcast shape of the arguments.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import kl_upper
    >>> round(kl_upper(10, 100, 0.05), 4)
    0.1888
    """
    mean, rest, budget = _mean_and_budget(total, n_samples, alpha)
    return _unwrap(invert_kl(mean, budget, rest=rest))


def kl_lower(total: ArrayLike, n_samples: ArrayLike, alpha: ArrayLike) -> Limit:
    """Compute Chernoff's lower limit on the mean of a loss in [0, 1].

    Parameters
    ----------
    total, n_samples, alpha : array-like
        As for :func:`kl_upper`.

    Returns
    -------
    float or ndarray
        The limit, in the broadcast shape of the arguments.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import kl_lower
    >>> round(kl_lower(10, 100, 0.05), 4)
    0.0424
    """
    mean, rest, budget = _mean_and_budget(total, n_samples, alpha)
    return _unwrap(np.exp(-_kl_root(rest, mean, budget)) * (1 - _OUTWARDS))


def hoeffding_upper(total: ArrayLike, n_samples: ArrayLike, alpha: ArrayLike) -> Limit:
    """Compute Hoeffding's upper limit: the mean plus ``sqrt(log(1 / alpha) / (2 * n_samples))``.

    Parameters
    ----------
    total, n_samples, alpha : array-like
        As for :func:`kl_upper`.

    Returns
    -------
    float or ndarray
        The limit, at most 1, in the broadcast shape of the arguments.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import hoeffding_upper
    >>> round(hoeffding_upper(10, 100, 0.05), 4)
    0.2224
    """
    mean, _, budget = _mean_and_budget(total, n_samples, alpha)
    return _unwrap(np.minimum(1.0, (mean + np.sqrt(budget / 2)) * (1 + _OUTWARDS)))


def hoeffding_lower(total: ArrayLike, n_samples: ArrayLike, alpha: ArrayLike) -> Limit:
    """Compute Hoeffding's lower limit: the mean less ``sqrt(log(1 / alpha) / (2 * n_samples))``.

    Parameters
    ----------
    total, n_samples, alpha : array-like
        As for :func:`kl_upper`.

    Returns
    -------
    float or ndarray
        The limit, at least 0, in the broadcast shape of the arguments.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import hoeffding_lower
    >>> round(hoeffding_lower(30, 100, 0.05), 4)
    0.1776
    """
    mean, _, budget = _mean_and_budget(total, n_samples, alpha)
    return _unwrap(np.maximum(0.0, mean * (1 - _OUTWARDS) - np.sqrt(budget / 2)))


def bernoulli_kl(q: ArrayLike, r: ArrayLike) -> Floats:
    """Return the Kullback-Leibler divergence of Bernoulli(q) from Bernoulli(r)."""
    q, r = np.asarray(q, dtype=float), np.asarray(r, dtype=float)
    return special.rel_entr(q, r) + special.rel_entr(1 - q, 1 - r)


def invert_kl(mean: ArrayLike, budget: ArrayLike, *, rest: Floats | None = None) -> Floats:
    """Return the largest r with kl(mean, r) <= budget; `rest` is 1 - mean, if known exactly."""
    mean = np.asarray(mean, dtype=float)
    root = _kl_root(mean, 1 - mean if rest is None else rest, np.asarray(budget, dtype=float))
    return np.minimum(1.0, -np.expm1(-root) * (1 + _OUTWARDS))


def _kl_root(q: Floats, p: Floats, budget: Floats) -> Floats:
    """Solve kl(q, r) = budget for u = -log(1 - r), with r > q and p = 1 - q.

    The divergence is convex in u, so Newton's steps from above never cross the root.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        smaller = np.minimum(q, p)
        entropy = special.entr(smaller) - (1 - smaller) * np.log1p(-smaller)
        target = (budget + entropy) * (1 + 2e-15)
        # Both starts are above the root: kl >= p u - entropy, and kl >= (r - q)² / 2r.
        quadratic = np.minimum(1.0, q + budget + np.sqrt(budget * (budget + 2 * q)))
        u = np.fmin(target / p, -np.log1p(-quadratic))
        for _ in range(60):
            log_r = np.where(u > 1, np.log1p(-np.exp(-u)), np.log(-np.expm1(-u)))
            step = (p * u - q * log_r - target) / (p - q / np.expm1(u))
            step = np.where(np.isfinite(step) & (step > 0), step, 0.0)
            u = u - step
            if not (step > 1e-9 * u).any():
                break
    return u


def _shaved(alpha: Floats, n: Floats) -> Floats:
    """Lower the level by the relative error of a binomial tail, which grows with `n`."""
    return alpha * (1 - 2e-16 * np.minimum(n, 1e10))


def _safe_root(
    is_safe: Callable[[Floats, slice | NDArray[np.bool_]], NDArray[np.bool_]],
    guess: NDArray[np.floating],
    *,
    trivial: float,
) -> Floats:
    """Move `guess` towards `trivial` until `is_safe(risks, positions)` confirms it.

    SciPy's inverses can be a few digits short, or NaN far in the tail; the forward function has
    the last word.
    """
    outwards = 1 if trivial else -1
    root = np.clip(guess.astype(float) * (1 + outwards * _OUTWARDS), 0.0, 1.0)
    doubtful = ~is_safe(root, slice(None))
    if doubtful.any():
        # Non-negative floats are ordered like their bit patterns, so this bisects in 62 steps.
        unsafe = np.nan_to_num(root[doubtful], nan=1 - trivial)
        near = np.clip(unsafe * (1 + outwards * _BRACKET_WIDTH), 0.0, 1.0)
        safe = np.where(is_safe(near, doubtful), near, trivial)
        while (abs(safe - unsafe) > 2 * _BRACKET_WIDTH * np.maximum(safe, unsafe) + 1e-300).any():
            middle = ((safe.view(np.int64) + unsafe.view(np.int64)) // 2).view(np.float64)
            confirmed = is_safe(middle, doubtful)
            safe, unsafe = np.where(confirmed, middle, safe), np.where(confirmed, unsafe, middle)
        root[doubtful] = safe
    return root


def _broadcast(
    total: ArrayLike, n_samples: ArrayLike, alpha: ArrayLike, *, whole: bool
) -> tuple[Floats, ...]:
    n = check_size(n_samples, minimum=0)
    return tuple(np.broadcast_arrays(check_totals(total, n, whole=whole), n, check_level(alpha)))


def _mean_and_budget(
    total: ArrayLike, n_samples: ArrayLike, alpha: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    """Return the mean loss, its complement, and log(1 / alpha) per row."""
    total, n, alpha = _broadcast(total, n_samples, alpha, whole=False)
    rows = np.maximum(n, 1)
    with np.errstate(divide="ignore"):
        return total / rows, (rows - total) / rows, -np.log(alpha) / n


def _unwrap(limit: Floats) -> Limit:
    return limit if np.ndim(limit) else float(limit)
