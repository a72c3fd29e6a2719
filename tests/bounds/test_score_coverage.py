"""Miss rates of the limits for scores, summed over every sample of small distributions.

Each case lists all samples, with a lower limit and an estimate for each, and many populations, with
their true score and the chance of each sample. Random tables get a new seed for each sample.
"""

import itertools
from functools import partial
from unittest import mock

import numpy as np
import pytest
from scipy import special, stats

from sklearn_ddwub import bounds
from sklearn_ddwub.bounds import _agreement, _class_averages

from . import score_oracles


def compositions(n, size):
    choices = itertools.combinations_with_replacement(range(size), n)
    return np.array([np.bincount(choice, minlength=size) for choice in choices])


def chances_of(samples, populations):
    logs = np.log(populations) @ samples.T - special.gammaln(samples + 1).sum(axis=1)
    return np.exp(logs + special.gammaln(samples[0].sum() + 1))


def multinomials(n, size):
    """Return all samples of n rows on `size` points, 600 populations, and the samples' chances."""
    samples, rng = compositions(n, size), np.random.default_rng([n, size])
    populations = np.vstack([rng.dirichlet([c] * size, 300) for c in (0.3, 1.5)])
    return samples, populations, chances_of(samples, populations)


def one_sample(n, support, limit, score, alpha):
    """List the samples of n rows in the cells that `support` marks with a 1."""
    support = np.array(support, dtype=bool)
    *points, chances = multinomials(n, support.sum())
    samples, populations = (np.zeros((len(array), *support.shape)) for array in points)
    samples[:, support], populations[:, support] = points
    limits = [limit(sample, alpha, seed=seed) for seed, sample in enumerate(samples)]
    return limits, [score(s / n) for s in samples], [score(p) for p in populations], chances


def auc(m, n, size, alpha):
    (xs, ps, x_chances), (ys, qs, y_chances) = multinomials(m, size), multinomials(n, size)
    levels, samples = np.arange(size), list(itertools.product(xs, ys))
    wins = (1 + np.sign(levels[:, None] - levels)) / 2
    return (
        [bounds.auc_lower_from_scores(*(levels.repeat(c) for c in s), alpha) for s in samples],
        [x @ wins @ y / (m * n) for x, y in samples],
        ((ps @ wins) * qs).sum(axis=1),
        (x_chances[:, :, None] * y_chances[:, None]).reshape(len(ps), -1),
    )


def mean_rate(sizes, alpha):
    samples = np.array(list(np.ndindex(*np.add(sizes, 1))))
    rates = np.random.default_rng(0).beta(0.5, 0.5, (600, len(sizes)))
    return (
        [bounds.mean_rate_lower(sample, sizes, alpha) for sample in samples],
        (samples / sizes).mean(axis=1),
        rates.mean(axis=1),
        stats.binom.pmf(samples, sizes, rates[:, None]).prod(axis=2),
    )


def f2(shares):
    return 5 * shares[0] / max(shares[:3] @ [5, 1, 4], 1e-300)


def fbeta(sign, limit):
    def signed(counts, alpha, seed):
        return sign * limit(*counts, alpha, beta=2)

    return partial(one_sample, 14, [1, 1, 1], signed, lambda shares: sign * f2(shares))


def macro_f2(sign, limit, alpha):
    """List the coins too: a row is a hit, or an error with heads or with tails, of either class."""
    samples, tables = compositions(5, 6), multinomials(5, 4)[1]
    cells, coins = np.array([0, 1, 1, 2, 2, 3]), [1, 0.8, 0.2, 0.8, 0.2, 1]
    limits, estimates = [], []
    for sample in samples:
        table, heads = np.bincount(cells, sample).reshape(2, 2), sample[[1, 3]]
        with mock.patch.object(_class_averages, "binomials") as toss:
            toss.return_value = heads[table.flat[1:3] > 0]
            limits.append(sign * limit(table, alpha, seed=0, beta=2))
        estimates.append(sign * score_oracles.class_fbeta(table, 2).mean())
    truths = [sign * score_oracles.class_fbeta(t.reshape(2, 2), 2).mean() for t in tables]
    return limits, estimates, truths, chances_of(samples, tables[:, cells] * coins)


A, B, GAINS = np.array([0, 0.3, 1]), np.array([0.8, 1, 0.2]), np.array([-1, 0, 0.6])


def ratio(counts, alpha, seed):
    return -bounds.ratio_upper(A, B, alpha, counts=counts)


def improvement(counts, alpha, seed):
    return bounds.improvement_lower(GAINS, alpha, counts=counts)


def quantile(sign, limit):
    def signed(counts, alpha, seed):
        return sign * limit(GAINS, 0.7, alpha, counts=counts)

    return partial(
        one_sample, 14, [1, 1, 1], signed, lambda p: sign * GAINS[np.argmax(p.cumsum() >= 0.7)]
    )


FULL, ONE_ERROR = [[1, 1], [1, 1]], [[1, 1], [0, 1]]
THREE_CLASSES = [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
KAPPA = bounds.kappa_lower, score_oracles.kappa
WEIGHTED_F1 = bounds.weighted_f1_lower, score_oracles.weighted_f1
CASES = {
    "auc, two scores": partial(auc, 7, 12, 2),
    "auc, three scores": partial(auc, 4, 3, 3),
    "mean rate, two classes": partial(mean_rate, [6, 14]),
    "mean rate, three classes": partial(mean_rate, [5, 3, 5]),
    "macro F2, lower": partial(macro_f2, 1, bounds.macro_fbeta_lower),
    "macro F2, upper": partial(macro_f2, -1, bounds.macro_fbeta_upper),
    "F2, lower": fbeta(1, bounds.fbeta_lower),
    "F2, upper": fbeta(-1, bounds.fbeta_upper),
    "ratio": partial(one_sample, 10, [1, 1, 1], ratio, lambda shares: -(shares @ A) / (shares @ B)),
    "improvement": partial(one_sample, 14, [1, 1, 1], improvement, lambda shares: shares @ GAINS),
    "quantile, lower": quantile(1, bounds.quantile_lower),
    "quantile, upper": quantile(-1, bounds.quantile_upper),
    "mcc": partial(one_sample, 8, FULL, bounds.mcc_lower, score_oracles.mcc),
    "kappa": partial(one_sample, 12, FULL, *KAPPA),
    "kappa, one kind of error": partial(one_sample, 20, ONE_ERROR, *KAPPA),
    "kappa, chords": partial(one_sample, 24, ONE_ERROR, *KAPPA),
    "kappa, three classes": partial(one_sample, 18, THREE_CLASSES, *KAPPA),
    "weighted F1": partial(one_sample, 7, FULL, *WEIGHTED_F1),
    "weighted F1, chords": partial(one_sample, 7, FULL, *WEIGHTED_F1),
    "weighted F1, own anchors": partial(one_sample, 16, ONE_ERROR, *WEIGHTED_F1),
    "weighted F1, three classes": partial(one_sample, 16, THREE_CLASSES, *WEIGHTED_F1),
}


@pytest.mark.parametrize("alpha", [0.3, 0.05])
@pytest.mark.parametrize("case", CASES)
def test_the_limit_holds_and_a_narrower_one_does_not(case, alpha, monkeypatch):
    # The proofs hold for any of these settings, which small samples would not reach.
    monkeypatch.setattr(_agreement, "_USUAL_DRAWS", 500)
    if "chords" in case:
        monkeypatch.setattr(_agreement, "_MAX_WORK", 0)
    if "own anchors" in case:
        monkeypatch.setattr(_agreement, "_ROWS_FOR_OWN_ANCHOR", 0)
    limits, estimates, truths, chances = map(np.array, CASES[case](alpha))
    assert chances.sum(axis=1) == pytest.approx(1)

    def worst_miss_rate(limits):
        return (chances * (limits > truths[:, None])).sum(axis=1).max()

    assert worst_miss_rate(limits) <= alpha
    # The loosest limits stay put, so that the failure does not come from a trivial value.
    informative, narrower = limits > limits.min(), limits.copy()
    # On so few rows, anchors and the split of the level cost over half of the margin.
    cut = 0.75 if case.startswith(("kappa", "mcc")) or "own anchors" in case else 0.5
    narrower[informative] += cut * (estimates - limits)[informative]
    assert worst_miss_rate(narrower) > alpha
