"""Miss rates of the limits on a gain, summed over every sample of small distributions."""

import itertools
from functools import partial

import numpy as np
import pytest

from sklearn_ddwub import bounds

from . import gain_oracles
from .test_score_coverage import multinomials


def by_class(sizes, n_kinds, limit, gain, alpha):
    """List the samples of classes of fixed sizes, each with a few kinds of row."""
    samples, populations, chances = zip(*map(multinomials, sizes, n_kinds), strict=True)
    samples, joint = list(itertools.product(*samples)), np.ones((len(chances[0]), 1))
    for each in chances:
        joint = (joint[:, :, None] * each[:, None]).reshape(len(joint), -1)
    estimates = [gain(*(counts / counts.sum() for counts in sample)) for sample in samples]
    truths = list(map(gain, *populations))
    return [limit(*sample, alpha=alpha) for sample in samples], estimates, truths, joint


def auc(sizes, positives, negatives):
    """A kind of row is the model's score and the baseline's."""
    x, y = np.array(positives), np.array(negatives)
    own, other = map(gain_oracles.pair_losses, x.T, y.T)

    def limit(*counts, alpha):
        scores = np.repeat(np.vstack([x, y]), np.hstack(counts), axis=0)
        return bounds.auc_gain_lower(np.repeat([1, 0], sizes), *scores.T, alpha)

    return partial(by_class, sizes, (len(x), len(y)), limit, lambda p, q: p @ (other - own) @ q)


def balanced_accuracy(sizes, *gains):
    """A kind of row is its gain."""

    def limit(*counts, alpha):
        won, lost = (
            [each @ np.equal(kinds, sign) for each, kinds in zip(counts, gains, strict=True)]
            for sign in (1, -1)
        )
        return bounds.balanced_accuracy_gain_lower(won, lost, sizes, alpha)

    def gain(*shares):
        return np.mean(list(map(np.dot, shares, gains)))

    return partial(by_class, sizes, list(map(len, gains)), limit, gain)


def fbeta(size, beta, *kinds):
    """A kind of row is its truth, the model's prediction and the baseline's."""
    true, own, other = np.transpose(kinds)

    def limit(counts, alpha):
        table = np.zeros((2, 2, 2))
        table[true, own, other] = counts
        return bounds.fbeta_gain_lower(table, alpha, beta=beta)

    def gain(shares):
        return np.subtract(*(gain_oracles.fbeta(true, said, shares, beta) for said in (own, other)))

    return partial(by_class, [size], [len(kinds)], limit, gain)


INF = np.inf
CASES = {
    "auc, infinite scores": auc((11, 7), [(0, 0), (INF, 0)], [(-INF, INF), (INF, -INF)]),
    "auc, tied scores": auc((8, 11), [(2, 0), (0, 2)], [(1, 1), (0, 0)]),
    "balanced accuracy": balanced_accuracy((9, 16), (1, -1), (0, -1)),
    "balanced accuracy, three classes": balanced_accuracy((4, 4, 5), (1, -1), (1, -1), (1, 0)),
    "F1": fbeta(7, 1, (1, 1, 0), (1, 0, 1), (0, 0, 1)),
    "F2": fbeta(20, 2, (1, 1, 1), (1, 0, 1)),
    "precision": fbeta(20, 0, (1, 1, 1), (0, 1, 0)),
}


@pytest.mark.parametrize("alpha", [0.3, 0.05])
@pytest.mark.parametrize("case", CASES)
def test_the_limit_holds_and_a_narrower_one_does_not(case, alpha):
    limits, estimates, truths, chances = map(np.array, CASES[case](alpha))
    assert chances.sum(axis=1) == pytest.approx(1)

    def worst_miss_rate(limits):
        return (chances * (limits > truths[:, None])).sum(axis=1).max()

    assert worst_miss_rate(limits) <= alpha
    # A trivial limit stays put, so that the failure does not come from it.
    assert worst_miss_rate(np.where(limits > -1, (limits + estimates) / 2, -1)) > alpha
