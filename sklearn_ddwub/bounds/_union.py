"""Union bounds: share `delta` among the candidates before any row is seen.

If each candidate's limit fails with probability at most its share, they all hold at once with
probability at least ``1 - delta``, and so for the selected one, however it was selected.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Floats, check_delta, require
from ._totals import LimitChoice, SelectionBound, Totals, named_limits


def ub(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    index: int | None = None,
    n_unknown: int = 0,
    limit: LimitChoice = "clopper-pearson",
) -> SelectionBound:
    """Compute the simple union bound, which gives each of `m` candidates ``delta / (2 * m)``.

    This is Theorem 1 of Oneto and Ridella (2021), where the other half of `delta` pays for lower
    limits. It holds under any selection rule.

    Parameters
    ----------
    totals : array-like of shape (n_candidates,)
        Each candidate's number of errors, or its sum of losses in [0, 1].
    n_samples : int
        Number of i.i.d. held-out rows.
    delta : float, default=0.05
        The chance that the bound is wrong.
    index : int, optional
        The selected candidate. By default the first with the smallest total.
    n_unknown : int, default=0
        Number of further candidates whose totals are unknown, such as those that failed on the
        held-out rows.
    limit : {"clopper-pearson", "kl", "hoeffding"} or callable, default="clopper-pearson"
        The one-model limit, chosen before the rows are seen. The default declares a 0/1 loss;
        the others allow any loss in [0, 1]. A callable maps a level to the selected candidate's
        upper limit, for example ``functools.partial(gaffke_upper, its_losses)``.

    Returns
    -------
    SelectionBound
        The bound on the selected candidate's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import ub
    >>> round(ub([100] * 50, 1000).upper_bound, 4)
    0.1348
    """
    tally = Totals.checked(totals, n_samples, index, n_unknown, limit)
    return tally.bound_at(check_delta(delta) / (2 * tally.n_candidates), delta)


def bonferroni(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    index: int | None = None,
    n_unknown: int = 0,
    limit: LimitChoice = "clopper-pearson",
) -> SelectionBound:
    """Compute Bonferroni's bound, which gives each of `m` candidates ``delta / m``.

    It holds under any selection rule.

    Parameters
    ----------
    totals, n_samples, delta, index, n_unknown, limit
        As for :func:`ub`.

    Returns
    -------
    SelectionBound
        The bound on the selected candidate's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import bonferroni
    >>> round(bonferroni([100] * 50, 1000).upper_bound, 4)
    0.1325
    """
    tally = Totals.checked(totals, n_samples, index, n_unknown, limit)
    return tally.bound_at(check_delta(delta) / tally.n_candidates, delta)


def weighted_union_bound(
    totals: ArrayLike,
    n_samples: int,
    prior: ArrayLike,
    *,
    delta: float = 0.05,
    index: int | None = None,
    limit: LimitChoice = "clopper-pearson",
) -> SelectionBound:
    """Compute the weighted union bound, which gives candidate `j` ``delta * prior[j]``.

    This is Theorem 2 of Oneto and Ridella (2021), with all the weight on upper limits. It holds
    under any selection rule.

    Parameters
    ----------
    totals, n_samples
        As for :func:`ub`.
    prior : array-like of shape (n_candidates,)
        Weights fixed without the held-out rows, with a sum of at most 1. Leave out a candidate
        whose total is unknown, and its weight with it.
    delta : float, default=0.05
        The chance that the bound is wrong.
    index : int, optional
        The selected candidate. By default the first with the smallest bound.
    limit : {"clopper-pearson", "kl", "hoeffding"} or callable, default="clopper-pearson"
        As for :func:`ub`. A callable needs `index`.

    Returns
    -------
    SelectionBound
        The bound on the selected candidate's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import weighted_union_bound
    >>> bound = weighted_union_bound([100, 98], 1000, prior=[0.9, 0.1])
    >>> bound.index, round(bound.upper_bound, 4)
    (0, 0.1175)
    """
    tally = Totals.checked(totals, n_samples, index, 0, limit)
    levels = check_delta(delta) * _check_prior(prior, tally)
    if index is None:
        if callable(limit):
            raise ValueError("A callable limit describes one candidate: pass its index too.")
        limits = named_limits(limit)[1](tally.totals, n_samples, levels)
        tally = replace(tally, index=int(np.where(levels > 0, limits, np.inf).argmin()))
    return tally.bound_at(float(levels[tally.index]), delta)


def union_lower_bound(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    index: int | None = None,
    n_unknown: int = 0,
    limit: LimitChoice = "clopper-pearson",
    prior: ArrayLike | None = None,
) -> float:
    """Bound from below the risk of a candidate selected by any rule.

    Its level is ``delta / m``, or ``delta * prior[index]``. For the candidate with the smallest
    total, :func:`lower_bound` is tighter.

    Parameters
    ----------
    totals, n_samples, delta, index, n_unknown, limit
        As for :func:`ub`. With a callable `limit`, the lower limit is kl's.
    prior : array-like of shape (n_candidates,), optional
        As for :func:`weighted_union_bound`. It needs `index`.

    Returns
    -------
    float
        With probability at least ``1 - delta``, the candidate's risk is at least this.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import union_lower_bound
    >>> round(union_lower_bound([100, 98], 1000, index=0), 4)
    0.0821
    """
    if prior is not None and index is None:
        raise ValueError("With a prior, pass index: the least total need not be the one selected.")
    tally = Totals.checked(totals, n_samples, index, n_unknown, limit)
    share = 1 / tally.n_candidates if prior is None else _check_prior(prior, tally)[tally.index]
    return tally.lower(check_delta(delta) * share)


def _check_prior(prior: ArrayLike, tally: Totals) -> Floats:
    prior = np.asarray(prior, dtype=float)
    if prior.shape != tally.totals.shape:
        raise ValueError(
            f"prior must hold one weight for each of the {tally.totals.size} candidates; "
            f"got shape {prior.shape}."
        )
    require(prior >= 0, prior, "The weights in prior must be at least 0")
    mass = prior.sum()
    require(mass <= 1 + 1e-9, mass, "The weights in prior must sum to at most 1")
    return prior / max(1.0, mass)
