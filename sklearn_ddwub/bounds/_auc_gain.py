"""A lower limit on a model's gain in ROC AUC over a baseline, from their scores on the same rows.

It is the construction of `_auc_scores` for another loss of a pair of rows: the model's less the
baseline's. Sums over the pairs come from ranks, so time and memory grow about as the rows do. The
proof is in docs/theory/gains.md.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from ._auc_scores import _check_scores
from ._checks import Floats, check_level, require
from ._gains import LARGEST_LEVEL, STAKE_SHARE, plausible_stakes
from ._limits import SMALLEST_BINOMIAL_LEVEL
from ._peak import LOG_MARGIN, Peak

Ranks = NDArray[np.intp]

# Stored certificates are recomputed with these values.
_BRACKET_SHARE = 1 / 40
_BRACKET_STAKES = special.expit(np.arange(-16, 9) / 2)
_MAX_SAVINGS = 2**14
_DIFFERENCES = np.linspace(-1, 1, 5)


def auc_gain_lower(
    y_true: ArrayLike, scores: ArrayLike, baseline_scores: ArrayLike, alpha: float
) -> float:
    """Compute a lower limit on a model's ROC AUC less a baseline's.

    Only the order of each model's scores matters. They may be infinite, and ties count one half.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        1 for a positive row and 0 for a negative one. The rows of each class are i.i.d., and the
        class sizes may be fixed or random.
    scores, baseline_scores : array-like of shape (n_samples,)
        The two models' scores for those rows; higher means more likely positive.
    alpha : float
        The chance that the limit is wrong. Below 1e-200 the limit is -1; above 0.5 it is the limit
        at 0.5.

    Returns
    -------
    float
        The limit, which is -1 if a class is empty.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import auc_gain_lower
    >>> i = np.arange(100)
    >>> round(auc_gain_lower(i >= 60, i, 37 * i % 100, 0.05), 4)
    0.3143
    """
    labels, alpha = np.asarray(y_true, dtype=float), float(check_level(alpha))
    require((labels == 0) | (labels == 1), labels, "y_true must hold only 0 and 1")
    own, other = _check_scores(scores, "scores"), _check_scores(baseline_scores, "baseline_scores")
    if not labels.shape == own.shape == other.shape:
        raise ValueError(
            "y_true, scores and baseline_scores must come from the same rows; "
            f"got shapes {labels.shape}, {own.shape} and {other.shape}."
        )
    x, y = (np.array([own[labels == label], other[labels == label]]) for label in (1, 0))
    if x.size > y.size:
        x, y = -y, -x
    if x.size == 0 or alpha < SMALLEST_BINOMIAL_LEVEL:
        return -1.0
    # A fixed order makes the rounding, too, independent of the order of the rows.
    x, y = (each[:, np.lexsort(each[::-1])] for each in (x, y))
    return -min(1.0, _difference_upper(x, y, min(alpha, LARGEST_LEVEL)))


def _difference_upper(x: Floats, y: Floats, alpha: float) -> float:
    """Bound the mean difference of a pair's losses. `x` and `y` have a row for each model."""
    m, n = x.shape[1], y.shape[1]
    counts = _difference_counts(x, y)
    squares = float(_DIFFERENCES**2 @ counts.sum(axis=1)) / n
    counts[-1] += 1  # the extra point
    tail = alpha * _BRACKET_SHARE / (2 * n)
    low, high = -_bracket_top(counts[::-1], m + 1, tail), _bracket_top(counts, m + 1, tail)
    orders = y.argsort(axis=1, kind="stable")
    own, other = _ranks(x, y)

    def limit(stake: float) -> float:
        slopes = np.log1p(stake * (high - low) / (1 - stake * high)) / (high - low)
        # The sum of the chords at the extra point, where every difference is 1.
        most = slopes @ (1 - high) - np.log1p(-stake * high).sum()
        # A row saves a slope where the model wins the pair, and again where the baseline loses it.
        below, base_below = (np.append(0.0, slopes[order].cumsum()) for order in orders)
        savings = below[own].mean(axis=0) + (base_below[-1] - base_below[other]).mean(axis=0)
        # The last term outweighs the rounding in those sums.
        cost = most + _peak(savings) + LOG_MARGIN + 1e-15 * n * below[-1]
        cost -= math.log(alpha * (1 - _BRACKET_SHARE - STAKE_SHARE))
        return -math.expm1(-cost / n) / stake

    def stake_for(mean: float) -> float:
        return m / n / math.sqrt(0.7 - mean * (1 + m / n) / (9 * math.log(alpha)))

    return max(map(limit, plausible_stakes(squares, alpha, stake_for, min(0.9, 0.95 * m / n))))


def _ranks(scores: Floats, others: Floats) -> list[Ranks]:
    """For each model, count the `others` that are below each score, and that are at most it."""
    return [
        np.array([ordered.searchsorted(own, "left"), ordered.searchsorted(own, "right")])
        for own, ordered in zip(scores, np.sort(others), strict=True)
    ]


def _difference_counts(x: Floats, y: Floats) -> Floats:
    """For each y, count the x that give each of `_DIFFERENCES`. The model's x are ascending."""
    m, n = x.shape[1], y.shape[1]
    own, other = _ranks(y, x)
    places = x[1].argsort().argsort()
    # corners[i, j]: the x below (1), at most (2) or anywhere (3), for the model and the baseline.
    corners = np.zeros((4, 4, n), dtype=np.int32)
    corners[1:3, 3], corners[3, 1:3], corners[3, 3] = own, other, m
    for i, j in np.ndindex(2, 2):
        corners[1 + i, 1 + j] = _count_below(places, own[i], other[j])
    cells, counts = np.diff(np.diff(corners, axis=0), axis=1), np.zeros((5, n))
    for i, j in np.ndindex(3, 3):  # the losses are 1 - i/2 and 1 - j/2
        counts[2 + j - i] += cells[i, j]
    return counts


def _count_below(places: Ranks, lengths: Ranks, limits: Ranks) -> Ranks:
    """Return ``(places[:length] < limit).sum()`` for each length and limit.

    This is a wavelet matrix. From the highest bit down, the places with a 0 move to the front, and
    each query follows the stretch of places that have agreed with its limit so far.
    """
    found, starts, stops = np.zeros_like(limits), np.zeros_like(limits), lengths
    for bit in reversed(range(places.size.bit_length())):
        is_zero, goes_right = (places >> bit) & 1 == 0, (limits >> bit) & 1 == 1
        zeros = np.append(0, is_zero.cumsum())
        first, last = zeros[starts], zeros[stops]
        found += goes_right * (last - first)
        starts = np.where(goes_right, zeros[-1] + starts - first, first)
        stops = np.where(goes_right, zeros[-1] + stops - last, last)
        places = np.append(places[is_zero], places[~is_zero])
    return found


def _bracket_top(counts: Floats, size: int, tail: float) -> Floats:
    """For each column of counts, return what the random average exceeds with at most `tail`."""
    top = np.ones(counts.shape[1])
    for stake in _BRACKET_STAKES:
        log_product = np.log1p(-stake * _DIFFERENCES) @ counts
        top = np.minimum(top, -np.expm1((math.log(tail) + log_product) / size) / stake)
    return top


def _peak(savings: Floats) -> float:
    if savings.size > _MAX_SAVINGS and (step := np.ptp(savings) / _MAX_SAVINGS):
        # Rounding a saving down is safe, and bounds the time.
        savings = savings.min() + step * np.floor((savings - savings.min()) / step)
    values, counts = np.unique(np.append(savings, 0.0), return_counts=True)
    return Peak(counts.astype(float))(values)
