"""The lower limit on average precision, against the game played out in full."""

import itertools
import math
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.metrics import average_precision_score

from sklearn_ddwub.bounds import _average_precision as module
from sklearn_ddwub.bounds import average_precision_lower, sample_seed


@cache
def exact_terms(positives, negatives, q):
    """Return the mean of W over every run, split by the number of probes."""

    @cache
    def mean_product(probes, free):
        if not probes:
            return 1.0
        above = tuple(score for score in free if score >= probes[0])
        rivals = (1 - q) * sum(score >= probes[0] for score in negatives)
        rests = (mean_product(probes[1:], above[:i] + above[i + 1 :]) for i in range(len(above)))
        return sum(rest / (len(above) + rivals) for rest in rests)

    m, terms = len(positives), np.zeros(len(positives) + 1)
    for marks in itertools.product([True, False], repeat=m):
        probes = tuple(sorted(itertools.compress(positives, marks)))
        free = tuple(sorted(itertools.compress(positives, np.logical_not(marks))))
        terms[len(probes)] += q ** len(probes) * (1 - q) ** len(free) * mean_product(probes, free)
    return terms


def exact_evidence(positives, negatives, q, a):
    return np.polyval(exact_terms(tuple(positives), tuple(negatives), q)[::-1], 1 / a)


def exact_limit(positives, negatives, alpha):
    """The least value that some plausible rate does not reject, as the docs define it."""
    m, n, eta = len(positives), len(positives) + len(negatives), alpha / 50
    shares = np.linspace(
        stats.beta.ppf(eta / 2, m, n - m + 1), stats.beta.isf(eta / 2, m + 1, n - m)
    )
    z = n * shares / -math.log(alpha - eta)

    def least_excess(rates, a):
        return min(exact_evidence(positives, negatives, q, a) for q in rates) - 1 / (alpha - eta)

    for low, high in itertools.pairwise(np.sin(np.linspace(0, np.pi / 2, 33)) ** 2):
        c = (low + high) / 2
        rates = ((2 + 0.7 * np.log(1 + z)) ** 2 + 0.35 * z * (1 - c) / (c + 0.05)) ** -0.5
        excess = partial(least_excess, set(0.8 ** np.round(np.log(rates) / np.log(0.8))))
        if excess(high) < 0:
            return low if excess(low + 1e-12) < 0 else optimize.brentq(excess, low + 1e-12, high)
    return 1.0


def population_precision(masses):
    """`masses` has a row for each score, from the highest down: the positives', the negatives'."""
    above = masses.cumsum(axis=-2)
    precisions = above[..., 0] / above.sum(axis=-1)
    return (masses[..., 0] * precisions).sum(axis=-1) / masses[..., 0].sum(axis=-1)


def every_sample(n, cells):
    """Yield the counts in `cells`, each a score's place and a class, and each class's scores."""
    for rows in itertools.combinations_with_replacement(cells, n):
        scores = ([-place for place, kind in rows if kind == wanted] for wanted in (0, 1))
        yield [rows.count(cell) for cell in cells], *scores


def test_the_population_value_is_scikit_learn_s():
    masses = np.random.RandomState(0).rand(4, 2)
    y, scores = np.tile([1, 0], 4), np.repeat([3, 2, 1, 0], 2)
    expected = average_precision_score(y, scores, sample_weight=masses.ravel())
    assert population_precision(masses) == pytest.approx(expected)


@pytest.mark.parametrize("q", [0.2, 0.5])
def test_the_evidence_against_the_truth_has_a_mean_of_at_most_one(q):
    n, cells = 5, list(itertools.product(range(3), range(2)))
    masses = np.random.RandomState(0).dirichlet(np.full(6, 0.5), 300)
    truth = population_precision(masses.reshape(-1, 3, 2))
    mean = sum(
        stats.multinomial.pmf(counts, n, masses) * exact_evidence(positives, negatives, q, truth)
        for counts, positives, negatives in every_sample(n, cells)
    )
    assert 0.9 < mean.max() <= 1


@pytest.mark.parametrize("exponent", [3, 6])
@pytest.mark.parametrize(
    ("positives", "negatives"),
    [(range(8), [0.5, 3.5, 5.5, 6.5]), ([0, 0, 1, 1, 1, 2, 2, 2], [0, 0, 0, 1, 1, 2])],
)
def test_the_simulated_evidence_is_unbiased(positives, negatives, exponent):
    x = np.array(positives)
    false_alarms = (np.array(negatives) >= x[:, None]).sum(axis=1)
    game = module._Game(x.searchsorted(x), false_alarms, exponent, 1.0, seed=0)
    log_weights, n_probes = game.play(100_000)
    terms = exact_terms(tuple(positives), tuple(negatives), 0.8**exponent)
    for k, expected in enumerate(terms):
        draws = np.exp(log_weights) * (n_probes == k)
        assert abs(draws.mean() - expected) <= 4 * stats.sem(draws)


@pytest.mark.parametrize("alpha", [0.3, 0.05, 1e-4])
@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_the_game_played_out_in_full(alpha, seed):
    rng = np.random.RandomState(seed)
    positives, negatives = rng.randint(2, 8, 9).tolist(), rng.randint(0, 5, 12).tolist()
    found = average_precision_lower(positives, negatives, alpha, seed=seed)
    assert found == pytest.approx(exact_limit(positives, negatives, alpha), rel=0.04)


@pytest.mark.parametrize(
    ("positives", "negatives", "exact"),
    [
        (range(15, 45), range(20), 0.58144),
        ([1] * 20, [0] * 80, 0.61046),
        ([1] * 30 + [0] * 10, [1] * 10 + [0] * 150, 0.38496),
    ],
)
def test_reference_values_without_simulation_error(positives, negatives, exact):
    found = [average_precision_lower(positives, negatives, 0.05, seed=seed) for seed in range(8)]
    assert np.mean(found) == pytest.approx(exact, abs=0.002)
    assert len(set(found)) == 8


@pytest.mark.parametrize("alpha", [0.3, 0.05])
@pytest.mark.parametrize(
    ("n", "cells", "inflation"),
    [(20, [(0, 0), (0, 1), (1, 0)], 1.5), (11, [(0, 0), (0, 1), (1, 0), (1, 1)], 2.0)],
)
def test_failure_rate_by_enumerating_every_sample(n, cells, inflation, alpha, monkeypatch):
    monkeypatch.setattr(module, "_MOST_RUNS", 64)
    monkeypatch.setattr(module, "_MAX_ROUNDS", 16)
    masses = np.random.RandomState(0).dirichlet(np.full(len(cells), 0.5), 1000)
    table = np.zeros((len(masses), 2, 2))
    table[:, *np.transpose(cells)] = masses
    truth, failures = population_precision(table), np.zeros((2, len(masses)))
    for counts, x, y in every_sample(n, cells):
        found = average_precision_lower(x, y, alpha, seed=sample_seed(0, counts))
        too_large = inflation * found
        failures += stats.multinomial.pmf(counts, n, masses) * (np.c_[[found, too_large]] > truth)
    worst, worst_if_too_large = failures.max(axis=1)
    assert 0 < worst <= alpha < worst_if_too_large


@settings(max_examples=25)
@given(
    positives=st.lists(st.integers(0, 9), max_size=40),
    negatives=st.lists(st.integers(-5, 5), max_size=40),
    alpha=st.sampled_from([0.99, 0.05, 1e-10, 1e-300]),
)
def test_only_the_ranks_count(positives, negatives, alpha):
    limit = partial(average_precision_lower, alpha=alpha, seed=0)
    found = limit(positives, negatives)
    assert type(found) is float
    assert 0 <= found <= 1
    assert limit(np.exp(positives)[::-1], np.exp(negatives)[::-1]) == found


def test_it_closes_in_on_the_truth_even_at_tiny_levels():
    masses = np.array([[0.15, 0.03], [0.1, 0.2], [0.05, 0.47]])
    truth, gaps = population_precision(masses), []
    for n, alpha in itertools.product([2000, 200_000], [1e-10, 0.05]):
        x, y = (np.repeat([2, 1, 0], np.round(n * each).astype(int)) for each in masses.T)
        gaps.append(truth - average_precision_lower(x, y, alpha, seed=0))
    assert 0.25 > gaps[0] > gaps[1] > gaps[2] > gaps[3] > 0
    assert gaps[3] < 0.01


def test_nothing_to_go_on_gives_zero():
    limit = partial(average_precision_lower, seed=0)
    assert limit([], [1, 2], 0.05) == limit([3], [1, 2], 0.05) == limit([3] * 50, [1], 0) == 0


def test_results_are_frozen_for_stored_certificates():
    found = [
        average_precision_lower(np.arange(m) + m // 2, np.arange(m) // 2 * 2, 0.05, seed=7)
        for m in (100, 5000)
    ]
    assert found == pytest.approx([0.71656179124, 0.8774343706], abs=1e-9)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"positives": [1, np.nan]}, "positives must be scores"),
        ({"negatives": np.ma.array([1, 0], mask=[1, 0])}, "negatives must be scores"),
        ({"negatives": [[0, 1]]}, "one score per row"),
        ({"alpha": 95}, "alpha"),
        ({"seed": None}, "seed must be"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises(ValueError, match=message):
        average_precision_lower(
            **{"positives": [1], "negatives": [0], "alpha": 0.05, "seed": 0} | changes
        )
