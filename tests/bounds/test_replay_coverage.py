"""How often the replay bound is false, where the true risks are known."""

import itertools
from functools import partial

import numpy as np
import pytest
from scipy import stats

from sklearn_ddwub.bounds import ReplayDesign, clopper_pearson_upper, ddwub_replay


def test_failure_rate_by_enumerating_every_sample():
    n, delta = 5, 0.5
    design = ReplayDesign(n_replays=3, first_threshold=2, threshold_ratio=2, share_step=0.2)
    patterns = np.array(list(itertools.product([False, True], repeat=2)))
    samples = np.array(list(itertools.product(range(4), repeat=n)))
    errors = patterns[samples].sum(axis=1)
    bound = partial(ddwub_replay, delta=delta, design=design)
    replay = np.array([[bound(rows, j).upper_bound for j in (0, 1)] for rows in patterns[samples]])
    assert (replay < clopper_pearson_upper(errors, n, delta / 4) - 1e-3).mean() > 0.3

    masses = np.random.RandomState(0).dirichlet(np.full(4, 0.5), 3000)
    chances, risks = masses[:, samples].prod(axis=2), (masses @ patterns)[:, None]
    either_fails = (chances * (risks > replay).any(axis=2)).sum(axis=1)
    assert 0.7 * delta < either_fails.max() <= delta

    is_winner = errors.argmin(axis=1)[:, None] == [0, 1]
    uncorrected_fails = (risks > clopper_pearson_upper(errors, n, delta)) & is_winner
    assert (chances * uncorrected_fails.any(axis=2)).sum(axis=1).max() > 1.3 * delta


N, M, DELTA, RUNS = 150, 8, 0.2, 500
CLUSTERS = np.repeat([0.2, 0.22, 0.4], [4, 2, 2])


def independent(rng):
    return rng.rand(N, M) < 0.2, np.full(M, 0.2)


def few_errors(rng):
    return rng.rand(N, M) < 0.02, np.full(M, 0.02)


def identical(rng):
    return np.tile(rng.rand(N, 1) < 0.2, M), np.full(M, 0.2)


def mutually_exclusive(rng):
    return rng.randint(M, size=(N, 1)) == np.arange(M), np.full(M, 1 / M)


def clusters(rng):
    return np.where(rng.rand(N, M) < 0.6, rng.rand(N, 1), rng.rand(N, M)) < CLUSTERS, CLUSTERS


def sorted_rows(rng):
    losses, risks = clusters(rng)
    return losses[np.lexsort(losses.T)], risks


@pytest.mark.parametrize(
    "problem", [independent, few_errors, identical, mutually_exclusive, clusters, sorted_rows]
)
def test_miss_rate_by_a_binomial_test(problem):
    rng, design = np.random.RandomState(0), ReplayDesign(n_replays=50)
    # Copies of one model need no correction, so only a doubled level is too small for them.
    too_high = 2 * DELTA if problem is identical else DELTA
    misses = too_small_misses = 0
    for seed in range(RUNS):
        losses, risks = problem(rng)
        errors = losses.sum(axis=0)
        found = ddwub_replay(losses, delta=DELTA, random_state=seed, design=design)
        risk = risks[found.index]
        misses += risk > found.upper_bound
        too_small_misses += risk > clopper_pearson_upper(errors.min(), N, too_high)
    assert stats.binomtest(int(misses), RUNS, DELTA, alternative="greater").pvalue > 0.01
    assert stats.binomtest(int(too_small_misses), RUNS, DELTA, alternative="greater").pvalue < 0.01
