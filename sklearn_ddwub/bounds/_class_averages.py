"""Confidence limits for a mean of rates over classes, such as balanced accuracy or macro F1.

Given which rows fall in each class, the classes' error counts are independent binomials. The
smallest class gives an exact p-value, and the others place a bet that scales its level. The rates
that survive this one test form a convex set, and Lagrange's method bounds their mean. The best
stakes depend on the unknown mean, so each cell of a fixed grid of means has its own. The proof is
in docs/theory/averages.md.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ._checks import Floats, check_level, check_size, check_totals, require
from ._confusion import confusion_cells, recall_weight
from ._draws import binomials, open_stream
from ._limits import bernoulli_kl

# Stored certificates are recomputed with these values.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 65)) ** 2
_BISECTIONS = 36
_MARGIN = 1e-10


def mean_rate_upper(counts: ArrayLike, n_samples: ArrayLike, alpha: float) -> float:
    """Compute an upper limit on the mean of several classes' rates.

    The classes must share no rows, and their list must be complete and fixed beforehand. A class
    without rows is given the rate 1. With one class, this is :func:`clopper_pearson_upper`.

    Parameters
    ----------
    counts : array-like of int, of shape (n_classes,)
        The number of events, such as errors, in each class.
    n_samples : array-like of int, of shape (n_classes,)
        The number of i.i.d. rows in each class.
    alpha : float
        The chance that the limit is wrong.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import mean_rate_upper
    >>> round(mean_rate_upper([1, 2, 6], [10, 20, 30], 0.05), 4)
    0.2598
    """
    k, n = _check_classes(counts, n_samples)
    alpha = float(check_level(alpha))
    order = np.argsort(n, kind="stable")
    seen = order[n[order] > 0]
    if seen.size == 0 or alpha == 0:
        return 1.0
    means = _largest_sums(k[seen], n[seen], alpha) / seen.size + _MARGIN
    mean = np.minimum(means, _EDGES[1:])[means >= _EDGES[:-1]].max()
    return float((mean * seen.size + (n.size - seen.size)) / n.size)


def mean_rate_lower(counts: ArrayLike, n_samples: ArrayLike, alpha: float) -> float:
    """Compute a lower limit on the mean of several classes' rates.

    With the diagonal of a confusion table as `counts`, its row sums give a limit on balanced
    accuracy and its column sums one on macro precision. A class without rows is given the rate 0.

    Parameters
    ----------
    counts, n_samples, alpha
        As for :func:`mean_rate_upper`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import mean_rate_lower
    >>> table = np.array([[50, 5], [10, 35]])
    >>> round(mean_rate_lower(table.diagonal(), table.sum(axis=1), 0.05), 4)  # balanced accuracy
    0.7665
    """
    k, n = _check_classes(counts, n_samples)
    return 1 - mean_rate_upper(n - k, n, alpha)


def macro_fbeta_lower(
    table: ArrayLike, alpha: float, *, seed: int, beta: float = 1.0, n_averaged: int | None = None
) -> float:
    """Compute a randomised lower limit on the macro average of F-beta.

    A class without rows counts as 0.

    Parameters
    ----------
    table : array-like or sparse matrix of int, of shape (n_classes, n_classes)
        The confusion table of at most 1e8 i.i.d. rows, with true classes in rows and predicted
        ones in columns. It must list every possible class.
    alpha : float
        The chance, over the rows and the seed, that the limit is wrong.
    seed : int
        A seed drawn afresh for this sample. A constant one gives no guarantee.
    beta : float, default=1.0
        How many times more recall matters than precision, from 0.001 to 1000.
    n_averaged : int, default=None
        Average over this many of the first classes only. By default over all.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import macro_fbeta_lower
    >>> round(macro_fbeta_lower([[50, 5], [10, 35]], 0.05, seed=8128), 4)
    0.7657
    """
    return mean_rate_lower(*_toss_errors(table, seed, beta, n_averaged), alpha)


def macro_fbeta_upper(
    table: ArrayLike, alpha: float, *, seed: int, beta: float = 1.0, n_averaged: int | None = None
) -> float:
    """Compute a randomised upper limit on the macro average of F-beta.

    Parameters
    ----------
    table, alpha, seed, beta, n_averaged
        As for :func:`macro_fbeta_lower`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import macro_fbeta_upper
    >>> round(macro_fbeta_upper([[50, 5], [10, 35]], 0.05, seed=8128), 4)
    0.9042
    """
    return mean_rate_upper(*_toss_errors(table, seed, beta, n_averaged), alpha)


def _check_classes(counts: ArrayLike, n_samples: ArrayLike) -> tuple[Floats, Floats]:
    n = check_size(n_samples, minimum=0)
    if n.ndim != 1 or not n.size or np.shape(counts) != n.shape:
        raise ValueError(
            "counts and n_samples must hold one number per class; "
            f"got shapes {np.shape(counts)} and {n.shape}."
        )
    return check_totals(counts, n, whole=True), n


def _toss_errors(
    table: ArrayLike, seed: int, beta: float, n_averaged: int | None
) -> tuple[Floats, Floats]:
    """Give each error to its true or its predicted class, and return the classes' hits and rows."""
    cells = confusion_cells(table)
    hits, wrong = cells.diagonal(), cells.row != cells.col
    true, predicted, errors = cells.row[wrong], cells.col[wrong], cells.data[wrong]
    size = hits.size if n_averaged is None else n_averaged
    require(1 <= size <= hits.size, size, "n_averaged must be from 1 to the number of classes")
    heads = binomials(open_stream(seed), errors, recall_weight(beta))
    joined = np.bincount(np.append(true, predicted), np.append(heads, errors - heads), hits.size)
    return hits[:size], (hits + joined)[:size]


def _largest_sums(k: Floats, n: Floats, alpha: float) -> Floats:
    """Bound, for each cell, the sum of rates that pass its test. The smallest class is first."""
    middles = (_EDGES[:-1, None] + _EDGES[1:, None]) / 2
    bet = np.sqrt(-2 * math.log(alpha) / (middles * (1 - middles) * (1 / n).sum()))
    # Classes of one size have the same stake and the same maximiser.
    sizes, size_of, repeats = np.unique(n[1:], return_inverse=True, return_counts=True)
    stakes = np.minimum(0.9, bet / (sizes + bet * middles))
    budget = -math.log(alpha) - np.log1p(-stakes) @ np.bincount(size_of, k[1:])

    low, high = np.zeros(middles.size), np.ones(middles.size)
    best = np.full(middles.size, np.inf)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        for _ in range(_BISECTIONS):
            position = (low + high) / 2
            rate, log_p, multiplier = _tangent(k[0], n[0], position)
            rates = np.clip(1 / stakes - sizes / multiplier[:, None], 0, 1)
            slack = budget + log_p + np.log1p(-stakes * rates) @ (sizes * repeats)
            # Every multiplier gives a bound; the one that leaves no slack gives the least.
            best = np.fmin(best, rate + rates @ repeats + slack / multiplier)
            low, high = np.where(slack > 0, position, low), np.where(slack > 0, high, position)
    return best


def _tangent(k: float, n: float, position: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a rate, the log of its p-value, and minus the slope of a tangent to that log there.

    As `position` goes from 0 to 1, the slope passes through every value that is needed.
    """
    if k == n:
        return np.ones_like(position), np.zeros_like(position), n * position / (1 - position)
    if k == 0:
        # At the rate 0, every slope up to n is a tangent's.
        rate = np.maximum(0, 2 * position - 1)
        return rate, n * np.log1p(-rate), n * np.minimum(1, 2 * position) / (1 - rate)
    rate = position
    log_p = np.log(special.betainc(n - k, k + 1, 1 - rate))
    log_density = k * np.log(rate) + (n - k - 1) * np.log1p(-rate) - special.betaln(k + 1, n - k)
    slope = np.exp(log_density - log_p)
    if (far := log_p < -500).any():
        # Before the p-value underflows, use Chernoff's bound: it is larger, and concave too.
        log_p = np.where(far, -n * bernoulli_kl(k / n, rate), log_p)
        slope = np.where(far, (n * rate - k) / (rate * (1 - rate)), slope)
    return rate, log_p, slope
