"""Lower limits for Cohen's kappa, weighted F1 and Matthews' correlation.

Gaffke's random weights give a valid limit for any score whose shortfall is convex in the
distribution. Kappa and weighted F1 each have one square with the wrong sign. A tangent replaces
it, at an *anchor* that a confidence interval confines, and the limit is a low quantile of the worst
score that this allows. The quantile is found from random tables where that is cheap. Elsewhere
chords replace the remaining squares, which leaves a mean and needs no draws. The proofs are in
docs/theory/agreement.md.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ._checks import Floats, check_level
from ._class_averages import mean_rate_lower
from ._confusion import check_confusion, class_counts
from ._draws import gammas, open_stream
from ._limits import clopper_pearson_lower, clopper_pearson_upper
from ._ratios import first_negative, mean_upper

# Stored certificates are recomputed with these values.
_ANCHOR_SHARE = 1 / 20
_USUAL_DRAWS = 4000
_MIN_TAIL_DRAWS = 25
_MAX_WORK = 2 * 10**7
_BATCH_WORK = 2**17
_ROWS_FOR_OWN_ANCHOR = 200
_MARGIN = 1e-12

# The lower ends and the upper ends, with a row for each class.
Interval = tuple[Floats, Floats]
# A function of tp, fn and fp, with a row for each class and a column for each random table.
Term = Callable[[Floats, Floats, Floats], Floats]


def kappa_lower(table: ArrayLike, alpha: float, *, seed: int) -> float:
    """Compute a randomised lower limit on Cohen's kappa.

    Parameters
    ----------
    table : array-like of int, of shape (n_classes, n_classes)
        The confusion table of at most 1e8 i.i.d. rows, with true classes in rows and predicted
        ones in columns. It must list every possible class, and the rows must not be stratified.
    alpha : float
        The chance, over the rows and the seed, that the limit is wrong.
    seed : int
        A seed drawn afresh for this sample. A constant one gives no guarantee.

    Returns
    -------
    float
        The limit, at least -1.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import kappa_lower
    >>> round(kappa_lower([[50, 5], [10, 35]], 0.05, seed=8128), 4)
    0.5131
    """
    table, alpha, stream = _check_arguments(table, alpha, seed)
    if alpha == 0 or not table.any():
        return -1.0
    if n_draws := _affordable_draws(table, alpha):
        limit = _kappa_by_draws(table, alpha, n_draws, stream)
    else:
        limit = _kappa_by_chords(table, alpha)
    return max(-1.0, limit - _MARGIN)


def weighted_f1_lower(table: ArrayLike, alpha: float, *, seed: int) -> float:
    """Compute a randomised lower limit on F1, averaged with the classes' true shares as weights.

    Parameters
    ----------
    table, alpha, seed
        As for :func:`kappa_lower`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import weighted_f1_lower
    >>> round(weighted_f1_lower([[50, 5], [10, 35]], 0.05, seed=8128), 4)
    0.7642
    """
    table, alpha, stream = _check_arguments(table, alpha, seed)
    if alpha == 0 or not table.any():
        return 0.0
    if n_draws := _affordable_draws(table, alpha):
        limit = _weighted_f1_by_draws(table, alpha, n_draws, stream)
    else:
        limit = _weighted_f1_by_chords(table, alpha)
    return max(0.0, limit - _MARGIN)


def mcc_lower(table: ArrayLike, alpha: float, *, seed: int) -> float:
    """Compute a lower limit on Matthews' correlation coefficient.

    Parameters
    ----------
    table, alpha, seed
        As for :func:`kappa_lower`. With two classes the limit does not depend on the seed.

    Returns
    -------
    float
        The limit. With more than two classes it is -1 unless the correlation is shown to be
        positive.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import mcc_lower
    >>> round(mcc_lower([[50, 5], [10, 35]], 0.05, seed=8128), 4)
    0.5127
    """
    table, alpha, _ = _check_arguments(table, alpha, seed)
    if len(table) > 2:
        limit = kappa_lower(table, alpha, seed=seed)
        return limit if limit > 0 else -1.0
    informedness, markedness = (
        2 * mean_rate_lower(table.diagonal(), table.sum(axis), alpha / 2) - 1 for axis in (1, 0)
    )
    # The three share a sign, so if only one limit is positive the correlation is at least 0.
    return math.copysign(math.sqrt(max(0.0, informedness * markedness)), informedness) + 0.0


def _check_arguments(
    table: ArrayLike, alpha: float, seed: int
) -> tuple[Floats, float, np.random.PCG64]:
    table = check_confusion(table)
    if len(table) == 1:
        # An error needs a second class; listing one that never occurs changes no score.
        table = np.pad(table, (0, 1))
    return table, float(check_level(alpha)), open_stream(seed)


# Anchors


def _interval(counts: Floats, n_samples: ArrayLike, tail: float) -> Interval:
    """Bound shares: the true ones, or those of a random table wherever the spare weight goes."""
    return (
        clopper_pearson_lower(counts, n_samples, tail)[:, None],
        clopper_pearson_upper(counts, n_samples, tail)[:, None],
    )


def _half_sum(first: Floats, second: Floats, n: float, sign: int, eta: float) -> Interval:
    """Bound (first ± second) / 2n for all classes at once, but for a chance `eta`."""
    # With two classes, the second one's counts follow from the first one's.
    tail = eta / (4 if first.size == 2 else 4 * first.size)
    (low, high), ends = _interval(first, n, tail), _interval(second, n, tail)
    other_low, other_high = ends[::sign]
    return (low + sign * other_low) / 2, (high + sign * other_high) / 2


def _error_ratio(errors: Floats, table: Floats, eta: float) -> Interval:
    """Bound fn / u or fp / u for all classes at once, but for a chance `eta`."""
    tp, fn, fp = class_counts(table)
    tail = eta / (4 * len(table))
    (low, high), (hit_low, hit_high) = (_interval(k, tp + fn + fp, tail) for k in (errors, tp))
    return 2 * low / (1 + hit_high), 2 * high / (1 + hit_low)


def _kappa_anchors(table: Floats, eta: float) -> Interval:
    _, fn, fp = class_counts(table)
    return _half_sum(fn, fp, table.sum(), -1, eta)


def _shares_one_anchor(table: Floats) -> bool:
    return bool(table.sum() < _ROWS_FOR_OWN_ANCHOR * len(table))


def _weighted_f1_anchors(table: Floats, eta: float) -> Interval:
    fp = class_counts(table)[2]
    if _shares_one_anchor(table):
        return _interval(fp.sum(keepdims=True), table.sum(), eta / 2)
    return _error_ratio(fp, table, eta)


# Random tables


def _affordable_draws(table: Floats, alpha: float) -> int:
    """Return the number of random tables, or 0. Only the table's size and total may decide."""
    needed = _MIN_TAIL_DRAWS / (alpha * (1 - _ANCHOR_SHARE))
    affordable = _MAX_WORK // (min(table.size, int(table.sum())) + 16 * len(table))
    return math.ceil(max(needed, min(_USUAL_DRAWS, affordable))) if needed <= affordable else 0


def _kappa_by_draws(table: Floats, alpha: float, n_draws: int, stream: np.random.PCG64) -> float:
    low, high = _kappa_anchors(table, alpha * _ANCHOR_SHARE)

    def chance_agreement(tp: Floats, fn: Floats, fp: Floats) -> Floats:
        gap = fn - fp
        return (tp + (fn + fp) / 2) ** 2 - np.minimum(low * (gap - low), high * (gap - high))

    def worst(tp: Floats, fn: Floats, fp: Floats, spare: Floats) -> Floats:
        room = 1 - _largest_sums(chance_agreement, tp, fn, fp, spare)
        errors = fn.sum(axis=0) + np.array([0 * spare, spare])
        return 1 - np.divide(errors, room, out=np.full(room.shape, np.inf), where=room > 0).max(0)

    return _drawn_quantile(worst, table, alpha, n_draws, stream)


def _weighted_f1_by_draws(
    table: Floats, alpha: float, n_draws: int, stream: np.random.PCG64
) -> float:
    low, high = _weighted_f1_anchors(table, alpha * _ANCHOR_SHARE)

    def shortfall(*anchors: Floats) -> Term:
        def term(tp: Floats, fn: Floats, fp: Floats) -> Floats:
            u = tp + (fn + fp) / 2
            tangent = np.minimum.reduce([a * (2 * fp - a * u) for a in anchors])
            return fn + (fn * fn / np.maximum(u, 1e-300) - tangent) / 4

        return term

    shared = _shares_one_anchor(table)
    terms = [shortfall(low), shortfall(high)] if shared else [shortfall(low, high)]

    def worst(*shares: Floats) -> Floats:
        return 1 - np.max([_largest_sums(term, *shares) for term in terms], axis=(0, 1))

    return _drawn_quantile(worst, table, alpha, n_draws, stream)


def _drawn_quantile(
    score: Callable[[Floats, Floats, Floats, Floats], Floats],
    table: Floats,
    alpha: float,
    n_draws: int,
    stream: np.random.PCG64,
) -> float:
    """Return the safe order statistic of score(tp, fn, fp, spare) over random tables."""
    n_classes, (true, predicted) = len(table), np.nonzero(table)
    shapes, cells = np.append(table[true, predicted], 1.0), np.arange(true.size)
    # One product adds up the cells into every class's tp, then fn, then fp.
    wrong = true != predicted
    rows = np.append(true + n_classes * wrong, predicted[wrong] + 2 * n_classes)
    columns = np.append(cells, cells[wrong])
    adder = sparse.csr_array((np.ones(rows.size), (rows, columns)), (3 * n_classes, shapes.size))

    batch, scores = _BATCH_WORK // (shapes.size + 4 * n_classes) + 1, []
    for done in range(0, n_draws, batch):
        weights = gammas(stream, shapes, min(batch, n_draws - done))
        weights /= weights.sum(axis=0)
        tp, fn, fp = np.asarray(adder @ weights).reshape(3, n_classes, -1)
        scores.append(score(tp, fn, fp, weights[-1]))
    rank = math.floor(alpha * (1 - _ANCHOR_SHARE) * (n_draws + 1))
    return float(np.partition(np.concatenate(scores), rank - 1)[rank - 1])


def _largest_sums(term: Term, tp: Floats, fn: Floats, fp: Floats, spare: Floats) -> Floats:
    """Return the largest sum of the terms if the spare weight is a hit, and if it is an error."""
    base = term(tp, fn, fp)
    as_hit = (term(tp + spare, fn, fp) - base).max(axis=0)
    missed, claimed = term(tp, fn + spare, fp) - base, term(tp, fn, fp + spare) - base
    # An error is missed by one class and claimed by another: pair each with the best before it.
    as_error, best_missed, best_claimed = np.full(spare.size, -np.inf), missed[0], claimed[0]
    for miss, claim in zip(missed[1:], claimed[1:], strict=True):
        as_error = np.maximum(as_error, np.maximum(miss + best_claimed, claim + best_missed))
        best_missed, best_claimed = np.maximum(best_missed, miss), np.maximum(best_claimed, claim)
    return base.sum(axis=0) + np.array([as_hit, as_error])


# Chords. Entry (i, j) of each array below is a linear function's value on the table's cell (i, j).


def _chord_of_square(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the intercept and slope of a line above x², for x in the interval."""
    return -low * high, low + high


def _chord_of_tangents(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the intercept and slope of a line above a² - 2ax, for a and x in the interval."""
    return low * low + high * high - low * high, -(low + high)


def _kappa_by_chords(table: Floats, alpha: float) -> float:
    eta = alpha * _ANCHOR_SHARE
    shares = _half_sum(table.sum(axis=1), table.sum(axis=0), table.sum(), 1, eta)
    u_base, u_slope = _chord_of_square(*shares)
    d_base, d_slope = _chord_of_tangents(*_kappa_anchors(table, eta))
    room = 1 - (u_base + d_base).sum() - (u_slope + d_slope) / 2 - (u_slope - d_slope).T / 2
    wrong, seen = ~np.eye(len(table), dtype=bool), table > 0
    least_right, least_wrong = room.diagonal().min(), room[wrong].min()
    errors, room, counts = wrong[seen], room[seen], table[seen]

    def excess(ratio: float) -> float:
        top = max(-ratio * least_right, 1 - ratio * least_wrong)
        return mean_upper(errors - ratio * room, counts, top, alpha - 3 * eta)

    return 1 - first_negative(excess, guess=2.0, largest=2.0)


def _weighted_f1_by_chords(table: Floats, alpha: float) -> float:
    eta = alpha * _ANCHOR_SHARE
    fn_base, fn_slope = _chord_of_square(*_error_ratio(class_counts(table)[1], table, eta))
    fp_base, fp_slope = _chord_of_tangents(*_weighted_f1_anchors(table, eta))
    # A class's term is u times a line in fn / u and one in fp / u, so it is linear in the table.
    per_u, wrong = (fn_base + fp_base) / 4, ~np.eye(len(table), dtype=bool)
    shortfall = (per_u + per_u.T) / 2 + wrong * (1 + (fn_slope + fp_slope.T) / 4)
    seen = table > 0
    return 1 - mean_upper(shortfall[seen], table[seen], shortfall.max(), alpha - 3 * eta)
