"""Slow, literal transcriptions of the limits for scores, sharing no code with the package."""

import itertools
import math

import numpy as np
from scipy import optimize, stats

from . import oracles


def auc(x, y):
    return (1 + np.sign(np.subtract.outer(x, y)).mean()) / 2


def kappa(table):
    table = table / table.sum()
    chance = table.sum(axis=0) @ table.sum(axis=1)
    return (np.trace(table) - chance) / (1 - chance) if chance < 1 - 1e-12 else 0.0


def class_fbeta(table, beta=1.0):
    sizes = beta**2 * table.sum(axis=1) + table.sum(axis=0)
    return (1 + beta**2) * table.diagonal() / np.maximum(sizes, 1e-300)


def weighted_f1(table):
    return class_fbeta(table) @ table.sum(axis=1) / table.sum()


def mcc(table):
    table = table / table.sum()
    true, predicted = table.sum(axis=1), table.sum(axis=0)
    scale = (1 - true @ true) * (1 - predicted @ predicted)
    return (np.trace(table) - true @ predicted) / math.sqrt(scale) if scale > 1e-12 else 0.0


def chance_positive(values):
    """Return the chance that a uniformly weighted average of the values is positive."""
    return oracles.simplex_cdf([-value for value in values], 0.0)


def auc_lower(x, y, alpha):
    x, y = (-y, -x) if len(x) > len(y) else (x, y)
    m, n, eta = len(x), len(y), alpha / 50
    ranks = [(np.sum(x < score), np.sum(x <= score)) for score in y]
    tail = eta / (2 * max(1, len({r for pair in ranks for r in pair if r < m})))
    low, high = (
        np.array([[stats.beta.ppf(p, r + 1, m - r) if r < m else 1 for r in rs] for rs in ranks])
        for p in (tail, 1 - tail)
    )
    low, high = low.mean(axis=1), high.mean(axis=1)
    beaten = (x[:, None] < y) + (x[:, None] == y) / 2

    def excess(risk):
        rho = -math.log(alpha) / m
        gamma = min(0.95, (1 + rho) * m / n, m / n / (0.45 + 0.2 * risk * (1 + m / n) / rho) ** 0.5)
        at_low, at_high = -np.log(1 - gamma * low), -np.log(1 - gamma * high)
        slopes = (at_high - at_low) / np.maximum(high - low, 1e-300)
        values = np.append(beaten @ slopes, slopes.sum())
        peak = optimize.minimize_scalar(
            lambda t: -t - math.log(chance_positive((values - t).tolist())),
            bounds=(values.min(), values.max()),
            options={"xatol": 1e-9},
        )
        cost = (at_low - slopes * low).sum() - peak.fun
        return cost - math.log(alpha - eta) + n * math.log(1 - gamma * risk)

    return 1 - optimize.brentq(excess, 0, 1, xtol=1e-9) if excess(1) < 0 else 0.0


def mean_rate_upper(k, n, alpha, points):
    """Search a grid over every rate but the last, which is then solved for. n must rise."""
    k, n = np.array(k), np.array(n)
    rates = np.array(np.meshgrid(*[np.linspace(0, 1, points)] * (len(n) - 1)))
    rates = rates.reshape(len(n) - 1, -1).T
    log_p, best = stats.binom.logcdf(k[0], n[0], rates[:, 0]), 0.0
    for low, high in itertools.pairwise(np.sin(np.radians(np.arange(65) * 90 / 64)) ** 2):
        middle = (low + high) / 2
        bet = math.sqrt(2 * math.log(1 / alpha) / (middle * (1 - middle) * np.sum(1 / n)))
        gamma = np.minimum(0.9, bet / (n + bet * middle))
        slack = log_p - math.log(alpha) - k[1:] @ np.log(1 - gamma[1:])
        slack += np.log(1 - gamma[1:-1] * rates[:, 1:]) @ n[1:-1]
        last = np.minimum(1, (1 - np.exp(-slack[slack >= 0] / n[-1])) / gamma[-1])
        mean = (rates[slack >= 0].sum(axis=1) + last).max() / len(n)
        best = min(mean, high) if mean >= low else best
    return best


def parts(tables):
    tp = np.diagonal(tables, axis1=-2, axis2=-1)
    fn, fp = tables.sum(axis=-1) - tp, tables.sum(axis=-2) - tp
    return tp, fn, fp, tp + (fn + fp) / 2


def interval(counts, sizes, tail):
    pairs = np.broadcast(counts, sizes)
    return np.array([[oracles.lower(k, n, tail), oracles.upper(k, n, tail)] for k, n in pairs])


def gap_intervals(table, eta):
    _, fn, fp, _ = parts(table)
    tail = eta / 4 / (len(table) if len(table) > 2 else 1)
    return (interval(fn, table.sum(), tail) - interval(fp, table.sum(), tail)[:, ::-1]) / 2


def ratio_intervals(errors, table, eta):
    tp, fn, fp, _ = parts(table)
    x, y = (interval(k, tp + fn + fp, eta / 4 / len(table)) for k in (errors, tp))
    return 2 * x / (1 + y[:, ::-1])


def f1_intervals(table, eta):
    fp = parts(table)[2]
    if table.sum() < 200 * len(table):
        return interval([fp.sum()], table.sum(), eta / 2)
    return ratio_intervals(fp, table, eta)


def anchored_kappa(tables, a):
    _, fn, fp, u = parts(tables)
    room = 1 - (u**2 - a * (fn - fp) + a**2).sum(axis=-1)
    return np.where(room > 0, 1 - fn.sum(axis=-1) / room, -np.inf)


def anchored_f1(tables, a):
    _, fn, fp, u = parts(tables)
    return 1 - (fn + (fn**2 / np.maximum(u, 1e-300) - 2 * a * fp + a**2 * u) / 4).sum(axis=-1)


def worst_scores(score, intervals, cells, spare):
    """Try the spare weight in every cell, and the anchors at every corner."""
    size = cells.shape[-1]
    totals = (cells.sum(axis=(1, 2)) + spare)[:, None, None]
    placed = (cells + spare[:, None, None] * np.eye(size**2).reshape(-1, 1, size, size)) / totals
    return np.min([score(placed, np.array(a)) for a in itertools.product(*intervals)], axis=(0, 1))


def chord(function, ends, x):
    """Evaluate at x each class's chord of a function between the ends of its interval."""
    low, high = ends.T
    return function(low) + (function(high) - function(low)) * (x - low) / (high - low)


def worst_tangent(ends):
    return lambda x: np.maximum(*(a**2 - 2 * a * x for a in ends.T))


def by_chords(name, table, alpha):
    size, eta = len(table), alpha / 20
    _, fn, fp, u = parts(np.eye(size**2).reshape(-1, size, size))
    if name == "kappa":
        tail, gaps = eta / 4 / (size if size > 2 else 1), gap_intervals(table, eta)
        shares = sum(interval(table.sum(axis), table.sum(), tail) for axis in (0, 1)) / 2
        agree = chord(np.square, shares, u) + chord(worst_tangent(gaps), gaps, (fn - fp) / 2)
        a, b = fn.sum(axis=1), 1 - agree.sum(axis=1)
    else:
        misses, anchors = ratio_intervals(parts(table)[1], table, eta), f1_intervals(table, eta)
        sizes = np.maximum(u, 1e-300)
        lines = chord(np.square, misses, fn / sizes)
        lines += chord(worst_tangent(anchors), anchors, fp / sizes)
        a, b = (fn + u * lines / 4).sum(axis=1), 1

    def excess(ratio):
        values = a - ratio * b
        sample = [*values.repeat(table.ravel()).tolist(), values.max()]
        return chance_positive(sample) - (alpha - 3 * eta)

    return 1 - optimize.brentq(excess, 0, 2, xtol=1e-11) if excess(2) < 0 else -1.0


def class_auc(y, scores, average):
    """Average the AUCs of the classes that have rows: "ovo", "weighted" or "macro"."""
    classes, sizes = np.unique(y, return_counts=True)
    scores = np.nan_to_num(scores.astype(float), posinf=1e300, neginf=-1e300)
    rows = [scores[y == c] for c in classes]
    if average == "ovo":
        wins = np.zeros((len(classes), len(classes)))
        for k, c in enumerate(classes):
            own, others = rows[k][:, c, None], scores[:, c]
            beaten = ((own > others) + (own == others) / 2).mean(axis=0)
            wins[k] = np.bincount(classes.searchsorted(y), beaten) / sizes
        return wins[~np.eye(len(classes), dtype=bool)].mean()
    aucs = [auc(rows[k][:, c], scores[y != c, c]) for k, c in enumerate(classes)]
    return np.average(aucs, weights=sizes if average == "weighted" else None)
