"""Lower limits on a model's gain over a baseline, in scores of predicted labels.

Both models are judged on the same rows, so the rows on which they agree cost little. The proofs are
in docs/theory/gains.md.
"""

import bisect
import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from ._checks import Floats, check_level, require
from ._class_averages import _check_classes
from ._confusion import check_counts, recall_weight
from ._limits import SMALLEST_BINOMIAL_LEVEL, clopper_pearson_lower, clopper_pearson_upper
from ._peak import LOG_MARGIN, Peak
from ._ratios import fbeta_lower, fbeta_upper, mean_upper

# Stored certificates are recomputed with these values.
STAKE_SHARE = 1 / 40
# Nearer to 1 the stakes vanish and the limit widens again; a lower level is safe.
LARGEST_LEVEL = 0.5
_STAKE_RATIO = 0.8
_LARGEST_STAKE = 0.85
_ANCHOR_SHARE = 1 / 10
_N_CELLS = 8
_STEPS_PER_UNIT = 10**6


def balanced_accuracy_gain_lower(
    won: ArrayLike, lost: ArrayLike, n_samples: ArrayLike, alpha: float
) -> float:
    """Compute a lower limit on a model's balanced accuracy less a baseline's.

    List every class that the score averages over. One without rows is given the gain -1.

    Parameters
    ----------
    won, lost : array-like of int, of shape (n_classes,)
        In each class, the number of rows that only the model gets right, and that only the
        baseline does.
    n_samples : array-like of int, of shape (n_classes,)
        The number of i.i.d. rows in each class, at most 1e8 in all. They may be fixed or random.
    alpha : float
        The chance that the limit is wrong. Below 1e-200 the limit is -1; above 0.5 it is the limit
        at 0.5.

    Returns
    -------
    float
        The limit, at least -1.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import balanced_accuracy_gain_lower
    >>> round(balanced_accuracy_gain_lower([10, 12], [4, 2], [150, 50], 0.05), 4)
    0.0346
    """
    (won, sizes), (lost, _) = _check_classes(won, n_samples), _check_classes(lost, n_samples)
    require(won + lost <= sizes, won + lost, "won + lost must be at most n_samples in each class")
    seen, alpha = check_counts(sizes, "n_samples") > 0, float(check_level(alpha))
    if not seen.any() or alpha < SMALLEST_BINOMIAL_LEVEL:
        return -1.0
    counts = np.column_stack([won, sizes - won - lost, lost])[seen]
    total = min(float(len(counts)), _class_total_upper(counts, min(alpha, LARGEST_LEVEL)))
    return -float(total + (~seen).sum()) / sizes.size


def fbeta_gain_lower(table: ArrayLike, alpha: float, *, beta: float = 1.0) -> float:
    """Compute a lower limit on a model's F-beta score or precision of one class, less a baseline's.

    For the NPV, take the precision of the negative class. The limit holds whichever value from 0
    to 1 is given to a score of 0 out of 0.

    Parameters
    ----------
    table : array-like of int, of shape (2, 2, 2)
        ``table[i, j, k]`` counts the rows with the truth `i`, for which the model predicts `j` and
        the baseline `k`. The index 1 stands for the class. There are at most 1e8 i.i.d. rows.
    alpha : float
        The chance that the limit is wrong. Below 1e-200 the limit is -1.
    beta : float, default=1.0
        How many times more recall matters than precision, from 0.001 to 1000; or 0 for precision.

    Returns
    -------
    float
        The limit, at least -1, rounded down to six decimals.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import fbeta_gain_lower
    >>> table = [[[130, 10], [4, 6]], [[6, 2], [12, 30]]]
    >>> round(fbeta_gain_lower(table, 0.05), 4), round(fbeta_gain_lower(table, 0.05, beta=0), 4)
    (0.0615, -0.0008)
    """
    table, alpha = check_counts(table, "table"), float(check_level(alpha))
    if table.shape != (2, 2, 2):
        raise ValueError(
            f"table must have the shape (2, 2, 2): truth, model, baseline; got {table.shape}."
        )
    weight = recall_weight(beta) if beta else 0.0
    if alpha < SMALLEST_BINOMIAL_LEVEL:
        return -1.0
    true, *predicted = np.indices(table.shape).reshape(3, -1)
    (hit, base_hit), (size, base_size) = true * predicted, weight * (true - predicted) + predicted

    def is_too_low(step: int, anchors: Floats) -> bool:
        """Test a gain, given that the baseline's true score lies between the two `anchors`."""
        gain, ends = step / _STEPS_PER_UNIT, anchors[:, None]
        if gain <= -anchors[1]:
            return True
        values = (base_hit - ends * base_size - hit + (ends + gain) * size).max(axis=0)
        return mean_upper(values, table.ravel(), values.max(), alpha * (1 - _ANCHOR_SHARE)) < 0

    edges = np.linspace(*_score_interval(table.sum(axis=1), beta, alpha), _N_CELLS + 1)
    step = _STEPS_PER_UNIT
    # An outer cell usually decides, and then each of the others takes a single test.
    for cell in (_N_CELLS - 1, *range(_N_CELLS - 1)):
        test = functools.partial(is_too_low, anchors=edges[cell : cell + 2])
        steps = range(step, -_STEPS_PER_UNIT - 1, -1)
        step = step if test(step) else steps[bisect.bisect_left(steps, True, key=test)]
    return step / _STEPS_PER_UNIT


def plausible_stakes(
    total: float, alpha: float, stake_for: Callable[[float], float], largest: float
) -> list[float]:
    """Return the rounded `stake_for` each mean that `total` may have. That function must fall.

    The true mean's stake is among them, but for a chance of `alpha` times `STAKE_SHARE`.
    """
    budget = -math.log(alpha * STAKE_SHARE / 2)

    def excess(mean: float) -> float:
        return float(special.kl_div(total, mean)) - budget

    least = optimize.brentq(excess, 1e-9, total) if total > 1e-9 and excess(1e-9) > 0 else 0.0
    most = optimize.brentq(excess, total, 4 * (total + budget))
    first, last = (
        max(0, round(math.log(stake_for(mean) / largest, _STAKE_RATIO)))
        for mean in (max(0.0, least - 1e-9), most + 1e-9)
    )
    return [largest * _STAKE_RATIO**power for power in range(first, last + 1)]


def _class_total_upper(counts: Floats, alpha: float) -> float:
    """Bound the sum of the classes' means, given how often each has the values -1, 0 and 1."""
    values, sizes = np.array([-1.0, 0.0, 1.0]), counts.sum(axis=1)
    if len(counts) == 1:
        return mean_upper(values, counts[0], 1.0, alpha)
    first = sizes.argmin()
    m, others = sizes[first], np.arange(len(sizes)) != first
    scaled = np.outer(m / sizes, values)
    # The extra point is one more row that only the baseline gets right.
    with_extra = counts[first] + (values == 1)
    peak, savings = Peak(with_extra[with_extra > 0]), 1 - values[with_extra > 0]

    def limit(stake: float) -> float:
        log_bet = (counts * np.log1p(-stake * scaled))[others].sum()
        cost = peak(stake * m * savings) + LOG_MARGIN - log_bet
        return float(1 + (cost - math.log(alpha * (1 - STAKE_SHARE))) / (stake * m))

    def stake_for(mean: float) -> float:
        return 1 / math.sqrt(1.2 - mean / (2 * math.log(alpha)))

    squares = float((counts * scaled**2).sum())
    return max(map(limit, plausible_stakes(squares, alpha, stake_for, _LARGEST_STAKE)))


def _score_interval(confusion: Floats, beta: float, alpha: float) -> tuple[float, float]:
    """Confine one model's true score, but for a chance of `alpha` times `_ANCHOR_SHARE`."""
    (_, fp), (fn, tp) = confusion
    tail = alpha * _ANCHOR_SHARE / 2
    if beta == 0:
        return clopper_pearson_lower(tp, tp + fp, tail), clopper_pearson_upper(tp, tp + fp, tail)
    return fbeta_lower(tp, fp, fn, tail, beta=beta), fbeta_upper(tp, fp, fn, tail, beta=beta)
