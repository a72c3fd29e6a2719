"""The weights of Oneto and Ridella (2021): f_j proportional to exp(-γ max(θ, R_j)).

Half of `delta` buys a lower limit on every risk; candidate j's upper limit gets δ f_j / 2. The
weights depend on the true risks R, so the bound is the largest risk that the selected candidate
has in any vector of risks that satisfies all those limits.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from ._checks import Floats, check_delta, check_size, require
from ._limits import clopper_pearson_upper
from ._totals import SelectionBound, Totals, group_totals, named_limits

GibbsLimit = Literal["clopper-pearson", "hoeffding"]


def ddwub_gibbs(
    totals: ArrayLike,
    n_samples: int,
    *,
    delta: float = 0.05,
    index: int | None = None,
    n_unknown: int = 0,
    limit: GibbsLimit = "clopper-pearson",
) -> SelectionBound:
    """Compute the paper's distribution-dependent weighted union bound.

    This is the maximum in Lemma 5 of Oneto and Ridella (2021), which can exceed what their
    algorithm returns (:func:`ddwub_as_published`). It holds under any selection rule. For a
    minimiser it is never above :func:`ub` with the same limit; for another candidate, or with
    unknown rivals, it can be far above.

    Parameters
    ----------
    totals, n_samples, delta, index, n_unknown
        As for :func:`ub`.
    limit : {"clopper-pearson", "hoeffding"}, default="clopper-pearson"
        The one-model limit: the first for a 0/1 loss, the second for any loss in [0, 1].

    Returns
    -------
    SelectionBound
        The bound on the selected candidate's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import ddwub_gibbs
    >>> round(ddwub_gibbs([200] * 5 + [260] * 15 + [700] * 80, 2000).upper_bound, 4)
    0.1218
    """
    tally = Totals.checked(totals, n_samples, index, n_unknown, limit)
    weights = GibbsWeights.of(tally, check_delta(delta))

    # Where the selected candidate's risk is at most θ, its weight is least when θ is largest,
    # that is, when no rival is truly better.
    level = weights.uniform_level
    for _ in range(50):  # every level on the way is valid
        theta = weights.threshold(tally.upper(level))
        raised = weights.level(theta, theta)
        if raised <= level * (1 + 1e-9):
            break
        level = raised

    if not tally.is_minimiser:
        # Its risk may be above θ, and there its weight is least when θ is smallest.
        least_total = 0.0 if n_unknown else tally.totals.min()
        theta = named_limits(limit)[1](least_total, n_samples, weights.uniform_level)
        level = min(level, weights.level(weights.fixed_point(theta), theta))
    return tally.bound_at(level, delta)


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


def gamma_limit(n_samples: int, delta: float = 0.05) -> float:
    """Compute the largest slope γ that the paper's weights may have with Clopper-Pearson limits.

    This is the minimum in Lemma 11 of Oneto and Ridella (2021), found numerically and lowered by
    0.01%, since γ must stay strictly below it.

    Parameters
    ----------
    n_samples : int
        Number of held-out rows.
    delta : float, default=0.05
        The chance that the bound is wrong.

    Returns
    -------
    float
        The slope.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import gamma_limit
    >>> round(gamma_limit(100), 1)
    68.3
    """
    # The limit only grows as delta falls, so a floor that keeps the quantiles accurate is safe.
    return _gamma_limit(int(check_size(n_samples)), max(check_delta(delta), 1e-30))


@lru_cache(maxsize=256)
def _gamma_limit(n: int, delta: float) -> float:
    """Minimise over the error count k and the weight p, on a grid that zooms in."""
    counts, log_weights = np.array([0.0, n - 1.0]), np.log([1e-3, 0.9])
    for _ in range(6):
        counts = np.unique(np.linspace(counts[0], counts[-1], 7).round())
        log_weights = np.linspace(log_weights[0], log_weights[-1], 7)
        k, p = counts[:, None], np.exp(log_weights)
        # The limit's distance from 1 keeps its digits where the limit itself would round to 1.
        gap = special.betaincinv(n - k, k + 1, delta * p / 2)
        log_density = k * np.log1p(-gap) + (n - k - 1) * np.log(gap) - special.betaln(k + 1, n - k)
        log_slopes = log_density - np.log(delta / 2 * p * (1 - p))
        row, column = divmod(int(log_slopes.argmin()), p.size)
        counts = counts[max(0, row - 1) : row + 2]
        log_weights = log_weights[max(0, column - 1) : column + 2]
    return math.exp(log_slopes.min()) * (1 - 1e-4)


@dataclass(frozen=True)
class GibbsWeights:
    """The selected candidate's level, with each rival at the lower limit of its risk."""

    tally: Totals
    delta: float
    gamma: float
    floors: Floats
    sizes: Floats

    @classmethod
    def of(cls, tally: Totals, delta: float) -> Self:
        """Compute the rivals' lower limits, and the steepest γ that the limit allows."""
        if tally.limit not in ("clopper-pearson", "hoeffding"):
            raise ValueError(
                "The paper's weights need limit='clopper-pearson' for a 0/1 loss, or "
                f"limit='hoeffding' for other losses in [0, 1]; got {tally.limit!r}."
            )
        n = tally.n_samples
        gamma = gamma_limit(n, delta) if tally.binomial else 2 * math.sqrt(n)
        distinct, sizes = group_totals(np.delete(tally.totals, tally.index), ceiling=n)
        floors = named_limits(str(tally.limit))[0](distinct, n, delta / (2 * tally.n_candidates))
        return cls(tally, delta, gamma, np.append(floors, 0.0), np.append(sizes, tally.n_unknown))

    @property
    def uniform_level(self) -> float:
        return self.delta / (2 * self.tally.n_candidates)

    def threshold(self, least_risk: float) -> float:
        """Return the θ of Lemma 8 (Lemma 4 for Hoeffding's limit), given the smallest risk."""
        n, level = self.tally.n_samples, self.uniform_level
        if not self.tally.binomial:
            return min(1.0, least_risk + 2 * math.sqrt(-math.log(level) / (2 * n)))
        errors = min(n, self.tally.rarely_exceeded(least_risk, level) + 1) if least_risk else 0
        return clopper_pearson_upper(errors, n, level)

    def level(self, risk: float, theta: float) -> float:
        """Return δ f / 2 for the selected candidate, if its risk is `risk`."""
        exponents = self.gamma * (max(theta, risk) - np.maximum(theta, self.floors))
        with np.errstate(over="ignore"):  # an infinite sum gives level 0 and the trivial limit
            rivals = (self.sizes * np.exp(exponents, where=self.sizes > 0, out=exponents)).sum()
        return self.delta / 2 / (1 + float(rivals))

    def fixed_point(self, theta: float) -> float:
        """Return the risk that equals its own upper limit at this θ (the paper's Algorithm 1)."""

        def slack(risk: float) -> float:
            return self.tally.upper(self.level(risk, theta)) - risk

        # The slack falls with the risk. Far above the root the level underflows, so the bracket
        # is grown from below.
        low, step = 0.0, 1 / self.tally.n_samples
        while slack(high := min(1.0, low + step)) > 0:
            low, step = high, 2 * step
        return min(1.0, optimize.brentq(slack, low, high, xtol=1e-14) + 2e-14)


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
