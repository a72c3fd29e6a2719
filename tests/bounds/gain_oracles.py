"""Slow, literal transcriptions of docs/theory/gains.md, sharing no code with the package."""

import math

import numpy as np
from scipy import optimize, special

from . import oracles
from .score_oracles import chance_positive


def pair_losses(x, y):
    return np.array([[1.0 if a < b else 0.5 if a == b else 0.0 for b in y] for a in x])


def fbeta(true, said, weights, beta):
    size = weights @ (beta**2 * true + said)
    return (1 + beta**2) * (weights @ (true * said)) / size if size else 0.0


def peak(values):
    if min(values) == max(values):
        return max(values)
    return -optimize.minimize_scalar(
        lambda t: -t - math.log(chance_positive([value - t for value in values])),
        bounds=(min(values), max(values)),
        options={"xatol": 1e-9},
    ).fun


def stakes(total, alpha, stake_for, cap):
    means = np.linspace(1e-12, 4 * total + 60, 20_000)
    plausible = means[means - total + special.xlogy(total, total / means) <= math.log(80 / alpha)]
    powers = np.round(np.log(stake_for(plausible) / cap) / math.log(0.8)).clip(0)
    return cap * 0.8 ** np.unique(powers)


def auc_gain(labels, own, other, alpha):
    d = pair_losses(own[labels], own[~labels]) - pair_losses(other[labels], other[~labels])
    d = d.T if d.shape[0] > d.shape[1] else d
    (m, n), eta = d.shape, alpha / 40

    def top(v):
        grid = special.expit(np.linspace(-8, 4, 25))
        return min(1, *((1 - (eta / 2 / n * np.prod(1 - g * v)) ** (1 / v.size)) / g for g in grid))

    d = np.vstack([d, np.ones(n)])
    high, low = np.array([(top(v), -top(-v)) for v in d.T]).T

    def upper(gamma):
        at_low, at_high = -np.log(1 - gamma * low), -np.log(1 - gamma * high)
        slopes = (at_high - at_low) / (high - low)
        cost = (at_low - slopes * low).sum() + peak((d @ slopes).tolist())
        return (1 - math.exp(-(cost - math.log(alpha - 2 * eta)) / n)) / gamma

    def stake_for(mean):
        return m / n / np.sqrt(0.7 + mean * (1 + m / n) / (9 * math.log(1 / alpha)))

    total = (d[:-1] ** 2).sum() / n
    return -min(1, max(map(upper, stakes(total, alpha, stake_for, min(0.9, 0.95 * m / n)))))


def balanced_accuracy_gain(classes, alpha):
    """Each of at least two classes with rows is an array of the model's error less the other's."""
    first, *others = seen = sorted((x for x in classes if len(x)), key=len)
    m = len(first)

    def upper(gamma):
        bet = sum(np.log(1 - gamma * m * x / len(x)).sum() for x in others)
        cost = peak((gamma * m * np.append(first, 1)).tolist()) - bet - math.log(alpha * 39 / 40)
        return cost / (gamma * m)

    def stake_for(mean):
        return 1 / np.sqrt(1.2 + mean / (2 * math.log(1 / alpha)))

    total = sum(((m * x / len(x)) ** 2).sum() for x in seen)
    largest = min(len(seen), max(map(upper, stakes(total, alpha, stake_for, 0.85))))
    return -(largest + len(classes) - len(seen)) / len(classes)


def fbeta_gain(rows, alpha, beta):
    """Each row is (truth, model, baseline)."""
    t = beta**2 / (1 + beta**2)

    def term(true, said, score):
        return true * said - score * (t * true + (1 - t) * said)

    def is_negative(value_of, level):
        extra = max(value_of(*kind) for kind in np.ndindex(2, 2, 2))
        return extra > 0 and chance_positive([*(value_of(*row) for row in rows), extra]) < level

    def last(holds, low, high):
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (middle, high) if holds(middle) else (low, middle)
        return low

    def cell_limit(ends):
        def rejects(gain):
            def value_of(y, own, other):
                return max(term(y, other, end) - term(y, own, end + gain) for end in ends)

            return is_negative(value_of, 0.9 * alpha)

        return last(rejects, -ends[1], 1)

    if beta == 0:
        hits, size = rows[:, 0] @ rows[:, 2], rows[:, 2].sum()
        low, high = oracles.lower(hits, size, alpha / 20), oracles.upper(hits, size, alpha / 20)
    else:
        low = last(lambda f: is_negative(lambda y, _, said: -term(y, said, f), alpha / 20), 0, 1)
        high = -last(lambda f: is_negative(lambda y, _, said: term(y, said, -f), alpha / 20), -1, 0)
    edges = np.linspace(low, high, 9)
    return min(cell_limit(edges[k : k + 2]) for k in range(8))
