"""Slow, literal transcriptions of the definitions, sharing no code with the package."""

import math

import numpy as np
from scipy import optimize, special, stats


def upper(k, n, alpha):
    return 1.0 if k == n else special.betainccinv(k + 1, n - k, alpha)


def lower(k, n, alpha):
    return 0.0 if k == 0 else special.betaincinv(k, n - k + 1, alpha)


def kl(q, r):
    return special.rel_entr(q, r) + special.rel_entr(1 - q, 1 - r)


def bisect(holds, low, high):
    """Return the last point of [low, high] at which a condition that ends still holds."""
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def kl_upper(total, n, alpha):
    return bisect(lambda r: n * kl(total / n, r) <= -math.log(alpha), total / n, 1.0)


def counts_bound(totals, n, delta, *, binomial):
    m, reserve, cuts = len(totals), delta / 40, np.arange(n + 1)
    if binomial:
        limit = upper
        floors = [lower(k, n, reserve / m) for k in totals]
        at_most = stats.binom.cdf(cuts[:, None], n, floors)
    else:
        limit = kl_upper
        floors = np.array([1 - kl_upper(n - k, n, reserve / m) for k in totals])
        means = cuts[:, None] / n
        at_most = np.where(means < floors, np.exp(-n * kl(means, floors)), 1)

    def largest_level(best):
        above = stats.binom.sf(cuts, n, best)
        if not binomial:
            above = np.where(cuts / n > best, np.exp(-n * kl(cuts / n, best)), 1) * (cuts < n)
        return bisect(
            lambda level: (above + np.minimum(level, at_most).sum(1)).min() <= 0.95 * delta, 0, 1
        )

    bound = limit(min(totals), n, 0.95 * delta / m)
    for _ in range(15):
        bound = limit(min(totals), n, largest_level(bound))
    return bound


def shell_bound(totals, n, delta, index, *, weighted):
    means, shells = np.asarray(totals) / n, np.arange(1, n + 1)
    weights = special.softmax(-shells / math.log(n)) if weighted else np.full(n, 1 / n)
    best = 0.0
    for k, weight in zip(shells, weights, strict=True):
        reach = 1 / n + math.sqrt(math.log(16 * n**2 / (n * weight * delta)) / (2 * n - 1))
        size = max(1, 2 * np.sum(abs(means - k / n) <= reach))
        top = kl_upper(totals[index], n, delta * weight / (4 * size))
        if top >= (k - 1) / n:
            best = min(top, k / n)
    return best


def meets_lemma_5(risks, errors, n, delta, gamma):
    """Say, for each row of risks, whether it meets every constraint of the paper's Lemma 5."""
    level = delta / (2 * len(errors))
    floors = np.array([lower(k, n, level) for k in range(n + 1)])
    ceilings = np.array([upper(k, n, level) for k in range(n + 1)])
    theta = ceilings[np.minimum(n, floors.searchsorted(risks.min(axis=1)))]
    weights = special.softmax(-gamma * np.maximum(theta[:, None], risks), axis=1)
    below_upper = stats.binom.cdf(errors, n, risks) >= delta * weights / 2
    return (below_upper & (risks >= floors[errors])).all(axis=1)


def simplex_cdf(values, point):
    """Return P(sum of D_i * values_i < point) for uniform simplex weights, by Varsi's recursion."""
    above = [value - point for value in values if value >= point]
    chances = [1.0] + [0.0] * len(above)
    for below in (point - value for value in values if value < point):
        for j, excess in enumerate(above, 1):
            chances[j] = (excess * chances[j] + below * chances[j - 1]) / (excess + below)
    return chances[-1]


def worst_coupling(outcomes, fails, risks, n):
    """Return the largest chance of failure over all joint laws with binomial marginals."""
    marginals = np.vstack([column == np.arange(n + 1)[:, None] for column in outcomes[fails].T])
    if not marginals.size:
        return 0.0
    # Mass that is left over after the failing outcomes can always be coupled somehow.
    masses = np.concatenate([stats.binom.pmf(np.arange(n + 1), n, risk) for risk in risks])
    return -optimize.linprog(-np.ones(fails.sum()), A_ub=marginals, b_ub=masses).fun


def too_often(misses, delta):
    """Say whether a binomial test rejects a miss rate of at most delta."""
    test = stats.binomtest(int(np.sum(misses)), len(misses), delta, alternative="greater")
    return test.pvalue < 1e-3
