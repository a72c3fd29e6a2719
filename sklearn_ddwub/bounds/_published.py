"""The algorithm of Oneto and Ridella (2021) as published, for redrawing their figures."""

from dataclasses import replace
from typing import Literal

from numpy.typing import ArrayLike

from ._checks import check_delta, require
from ._gibbs import GibbsLimit, GibbsWeights
from ._totals import Totals


def ddwub_as_published(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    gamma: float | None = None,
    theta: float | Literal["lemma-8", "theorem-5"] = "lemma-8",
    limit: GibbsLimit = "clopper-pearson",
) -> float:
    """Run the paper's algorithm on the empirical minimiser. The result is not a certificate.

    The algorithm puts every rival at its lower limit, also where that lowers the threshold θ, and
    so can return less than the paper's theorem supports. :func:`ddwub_gibbs` is the valid form.

    Parameters
    ----------
    totals, n_samples, delta
        As for :func:`ub`.
    gamma : float, optional
        The slope of the weights, from 0 up to the default: :func:`gamma_limit` for
        Clopper-Pearson, ``2 * sqrt(n_samples)`` for Hoeffding.
    theta : {"lemma-8", "theorem-5"} or float, default="lemma-8"
        The risk below which all weights are equal. "lemma-8" derives it from the smallest risk
        (Algorithm 2). "theorem-5" takes the winner's union bound, which depends on the data. A
        number in [0, 1] fixes it (Algorithm 1).
    limit : {"clopper-pearson", "hoeffding"}, default="clopper-pearson"
        The one-model limit.

    Returns
    -------
    float
        The algorithm's output.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import ddwub_as_published, ddwub_gibbs
    >>> errors = [0, 0] + [50] * 998
    >>> round(ddwub_as_published(errors, 100), 4), round(ddwub_gibbs(errors, 100).upper_bound, 4)
    (0.0429, 0.1005)
    """
    tally = Totals.checked(totals, n_samples, None, 0, limit)
    weights = GibbsWeights.of(tally, check_delta(delta))
    if gamma is not None:
        expectation = f"gamma must lie in [0, {weights.gamma:.6g}], where the fixed point is unique"
        require(0 <= gamma <= weights.gamma, gamma, expectation)
        weights = replace(weights, gamma=gamma)

    if theta == "lemma-8":
        return _largest_consistent_point(weights)
    if theta == "theorem-5":
        return weights.fixed_point(tally.upper(weights.uniform_level))
    if isinstance(theta, str) or not 0 <= theta <= 1:
        raise ValueError(f"theta must be 'lemma-8', 'theorem-5' or in [0, 1]; got {theta!r}.")
    return weights.fixed_point(theta)


def _largest_consistent_point(weights: GibbsWeights) -> float:
    """Lower θ until it is the threshold of the risks that it leads to (Algorithm 2)."""
    best_rival = float(weights.floors[weights.sizes > 0].min(initial=1.0))
    theta = weights.threshold(best_rival)
    while True:
        risk = weights.fixed_point(theta)
        lowered = weights.threshold(min(risk, best_rival))
        if lowered >= theta - 1e-12:
            return risk
        theta = lowered
