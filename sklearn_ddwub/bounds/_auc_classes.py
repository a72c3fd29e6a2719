"""Confidence limits for the ROC AUC of several classes.

Rows that are matched in disjoint pairs give independent losses, so one bet can cover all classes,
where a union bound would pay for each. The log of a bet is then averaged over many matchings.
The proofs are in docs/theory/multiclass-auc.md.

Each public function reduces the scores to a few counts, and a kernel bounds the risk 1 - AUC from
those. A certificate stores the counts, so the kernels and the draws must never change.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import Floats, check_level, check_seed, require
from ._limits import clopper_pearson_lower, clopper_pearson_upper, kl_lower, kl_upper
from ._seeds import permutation

Integers = NDArray[Any]

_CELL_EDGES = np.sin(np.arange(33) * np.pi / 64) ** 2
# The part of the level that pays for not knowing the classes' shares.
_SHARES_LEVEL = 0.1
# More rounds only steady the limit, so a large sample gets as many as shuffle this many rows.
_MOST_ROUNDS, _FEWEST_ROUNDS, _SHUFFLED_ROWS = 100, 20, 5_000_000


def auc_ovr_lower(y: ArrayLike, scores: ArrayLike, alpha: float, *, seed: int) -> float:
    """Compute a lower limit on one model's true macro one-vs-rest ROC AUC.

    Ties count one half, and a class without rows counts as 0. With five classes or fewer, the mean
    of each one's :func:`auc_lower_from_scores`, at an equal part of `alpha`, is usually narrower.

    Parameters
    ----------
    y : array-like of int of shape (n_samples,)
        The class of each i.i.d. row, as the number of its column in `scores`.
    scores : array-like of shape (n_samples, n_classes)
        Only the order within a column matters. Infinite scores are allowed.
    alpha : float
        The chance that the limit is wrong.
    seed : int
        Decides how the rows are matched. Draw it afresh, or take it from :func:`sample_seed`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import auc_ovr_lower
    >>> y = np.arange(600) % 6
    >>> round(auc_ovr_lower(y, np.eye(6)[y], 0.05, seed=0), 3)
    0.983
    """
    y, scores = _check_sample(y, scores)
    alpha, seed = float(check_level(alpha)), check_seed(seed, "seed")
    return 1 - ovr_risk_upper(matched_rounds(y, class_places(y, scores), seed), alpha)


def auc_ovr_weighted_lower(y: ArrayLike, scores: ArrayLike, alpha: float) -> float:
    """Compute a lower limit on one model's true weighted one-vs-rest ROC AUC.

    Each class's AUC is weighted by its true share of the rows, so the class sizes must be random.

    Parameters
    ----------
    y, scores, alpha
        As for :func:`auc_ovr_lower`.

    Returns
    -------
    float
        The limit, which is 0 unless two classes have rows.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import auc_ovr_weighted_lower
    >>> y = np.arange(600) % 6
    >>> round(auc_ovr_weighted_lower(y, np.eye(6)[y], 0.05), 3)
    0.987
    """
    y, scores = _check_sample(y, scores)
    misranked, sizes = misranked_pairs(y, class_places(y, scores))
    return 1 - weighted_risk_upper(ovr_shares(misranked, sizes), sizes, float(check_level(alpha)))


def auc_ovo_lower(y: ArrayLike, scores: ArrayLike, alpha: float) -> float:
    """Compute a lower limit on one model's true one-vs-one ROC AUC.

    That is the mean, over the ordered pairs of classes, of the first one's AUC against the second.
    A pair in which a class has no rows counts as 0. The class sizes may be fixed or random.

    Parameters
    ----------
    y, scores, alpha
        As for :func:`auc_ovr_lower`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import auc_ovo_lower
    >>> y = np.arange(600) % 6
    >>> round(auc_ovo_lower(y, np.eye(6)[y], 0.05), 3)
    0.987
    """
    y, scores = _check_sample(y, scores)
    shares, sizes = ovo_shares(*misranked_pairs(y, class_places(y, scores)))
    return 1 - ovo_risk_upper(shares, sizes, float(check_level(alpha)))


def _check_sample(y: ArrayLike, scores: ArrayLike) -> tuple[Integers, NDArray[Any]]:
    y, scores = np.asarray(y, dtype=float), np.asarray(scores)
    if scores.ndim != 2 or y.shape != scores.shape[:1] or scores.shape[1] < 2:
        raise ValueError(
            "scores must have a row for each entry of y, and a column for each of two classes or "
            f"more; got the shapes {scores.shape} and {y.shape}."
        )
    require(np.isin(y, range(scores.shape[1])), y, "y must hold numbers of columns of scores")
    # Large integers would tie as floats.
    scores = scores if scores.dtype.kind in "iuf" else scores.astype(float)
    require(~np.isnan(scores), scores, "scores must have no missing score")
    return y.astype(int), scores


def class_places(y: Integers, scores: NDArray[Any]) -> Integers:
    """Count, for each class and row, twice the class's rows that score lower, and once its ties.

    On a class's column, a row of that class compares with any row as their places do. Here and
    below, a `y` that equals the number of classes marks a row of none of them.
    """
    places = np.empty(scores.shape[::-1], dtype="<u4")
    for code, column in enumerate(scores.T):
        order = np.ascontiguousarray(column).argsort()
        ranked = column[order]
        own = ranked[(y == code)[order]]
        # A row of the class adds 1 to the places from its first tie on, and 1 beyond its last.
        steps = np.append(ranked.searchsorted(own, "left"), ranked.searchsorted(own, "right"))
        places[code, order] = np.bincount(steps, minlength=len(y) + 1)[:-1].cumsum()
    return places


def misranked_pairs(y: Integers, places: Integers) -> tuple[Floats, Integers]:
    """Count the pairs in which a row of one class (rows) scores below one of another (columns).

    Also return the size of each class.
    """
    n_classes = len(places)
    misranked = np.array([np.bincount(y, each, n_classes)[:n_classes] / 2 for each in places])
    np.fill_diagonal(misranked, 0)
    return misranked, np.bincount(y, minlength=n_classes)[:n_classes]


def ovr_shares(misranked: Floats, sizes: Integers) -> Floats:
    """Return each class's share of misranked pairs against the rest, or 1 if it has no pairs."""
    return _share(misranked.sum(axis=1), sizes * (sizes.sum() - sizes))


def ovo_shares(misranked: Floats, sizes: Integers) -> tuple[Floats, Integers]:
    """Sort the classes by size, and average each one's shares against the later ones, both ways.

    Those pairs of classes get the same stake, so the limit needs no more. The last class has no
    later one, and so no share.
    """
    order = np.argsort(sizes, kind="stable")
    shares = _share(misranked, np.outer(sizes, sizes))[np.ix_(order, order)]
    totals = np.triu(shares + shares.T, 1).sum(axis=1)[:-1]
    return totals / later_pairs(len(sizes)), sizes[order]


def later_pairs(n_classes: int) -> Integers:
    """Return how many ordered pairs of classes each of `ovo_shares` stands for."""
    return 2 * np.arange(n_classes - 1, 0, -1)


def _share(count: Floats, total: Integers) -> Floats:
    return np.divide(count, total, out=np.ones(count.shape), where=total > 0)


def matched_rounds(y: Integers, places: Integers, seed: int) -> Integers:
    """Match the rows at random in each round, and count for each class: twice its losses; pairs."""
    n_classes, n = places.shape
    n_rounds = min(_MOST_ROUNDS, max(_FEWEST_ROUNDS, _SHUFFLED_ROWS // max(1, n)))
    rounds = np.empty((n_rounds, 2, n_classes), dtype="<u4")
    for number in range(n_rounds):
        first, second = permutation(n, seed, number)[: n - n % 2].reshape(2, n // 2)
        codes = y[first]
        kept = (codes != y[second]) & (codes < n_classes)
        codes = codes[kept]
        own, other = places[codes, first[kept]], places[codes, second[kept]]
        rounds[number, 0] = np.bincount(codes, 2 * (own < other) + (own == other), n_classes)
        rounds[number, 1] = np.bincount(codes, minlength=n_classes)
    return rounds


def ovr_risk_upper(rounds: Integers, alpha: float) -> float:
    """Return the upper limit on the macro one-vs-rest risk, from `matched_rounds`."""
    pairs = rounds[:, 1].astype(float)
    return _mean_risk_upper(rounds[:, 0] / 2, pairs, np.ones(pairs.shape[1]), alpha)


def ovo_risk_upper(shares: Floats, sizes: Integers, alpha: float) -> float:
    """Return the upper limit on the one-vs-one risk, from `ovo_shares`."""
    n_classes = len(sizes)
    n_rounds = 2 * n_classes if n_classes % 2 else 2 * (n_classes - 1)
    pairs = sizes[None, :-1] / n_rounds
    return _mean_risk_upper(shares * pairs, pairs, later_pairs(n_classes), alpha)


def weighted_risk_upper(shares: Floats, sizes: Integers, alpha: float) -> float:
    """Return the upper limit on the weighted one-vs-rest risk, from `ovr_shares`."""
    n, eta = int(sizes.sum()), alpha * _SHARES_LEVEL
    if sizes.max() == n:
        return 1.0
    others = 1 - clopper_pearson_upper(sizes, n, eta / len(sizes))
    if (fewest := others.min()) <= 0:
        return 1.0
    # A pair's loss, divided by the largest that it can be.
    mean = (shares * fewest / others) @ (sizes / n * (n - sizes) / (n - 1))
    return min(1.0, float(kl_upper(min(1.0, mean) * (n // 2), n // 2, alpha - eta) / fewest))


def weighted_risk_lower(shares: Floats, sizes: Integers, alpha: float) -> float:
    """Return the lower limit, for which the classes' shares are bounded on both sides."""
    n, eta = int(sizes.sum()), alpha * _SHARES_LEVEL
    if sizes.max() == n:
        return 0.0
    level = eta / (2 * len(sizes))
    if (fewest := 1 - clopper_pearson_upper(sizes.max(), n, level)) <= 0:
        return 0.0
    others = 1 - clopper_pearson_lower(sizes, n, level)
    mean = (shares * fewest / others) @ (sizes / n * (n - sizes) / (n - 1))
    return min(1.0, float(kl_lower(mean * (n // 2), n // 2, alpha - eta) / fewest))


def _mean_risk_upper(losses: Floats, pairs: Floats, repeats: NDArray[Any], alpha: float) -> float:
    """Bound the mean risk of groups, from their total losses and pairs in each round (rows).

    A column stands for as many groups as `repeats` says.
    """
    has_pairs, n_groups = pairs > 0, repeats.sum()
    if alpha == 0 or not has_pairs.any():
        return 1.0
    budget, is_played = -math.log(alpha), has_pairs.any(axis=1)
    units = np.divide(1 / n_groups, pairs, out=np.zeros(pairs.shape), where=has_pairs)
    spread, largest = units @ repeats / (2 * n_groups * budget), units.max(axis=1)
    empty_share = ~has_pairs @ repeats / n_groups
    for high, low in itertools.pairwise(_CELL_EDGES[::-1]):
        r, scales = (low + high) / 2, np.zeros(len(pairs))
        scales[is_played] = (r * (1 - r) * spread + ((1 - r) * largest) ** 2)[is_played] ** -0.5
        stakes = scales[:, None] * units
        chords = losses * np.log1p(-stakes * (1 - r)) + (pairs - losses) * np.log1p(stakes * r)
        logs = chords @ repeats - scales * (1 - r) * empty_share
        if not (limit := r + (budget - logs.mean()) / scales.mean()) < low:
            return float(min(high, limit))
    return 0.0
