"""The selection bounds against reference values and literal transcriptions."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from sklearn_ddwub import bounds
from sklearn_ddwub.bounds import _shells, _totals

from . import oracles

NAMES = ["ub", "bonferroni", "ddwub_counts", "ddwub_gibbs", "csdb", "csdb_ddwub"]
# Rows, errors, the bounds in the order of NAMES, and the output of the published algorithm.
REFERENCE = [
    (100, [0] * 2 + [100] * 998, [0.1005, 0.0943, 0.0367, 0.0429, 0.0985, 0.0873], 0.0429),
    (100, [0] * 2 + [50] * 998, [0.1005, 0.0943, 0.0948, 0.1005, 0.0985, 0.0873], 0.0429),
    (400, [0] * 2 + [200] * 998, [0.0261, 0.0245, 0.0093, 0.0109, 0.0290, 0.0226], 0.0109),
    (1000, range(1001), [0.0105, 0.0099, 0.0072, 0.0081, 0.0166, 0.0135], 0.0073),
    (1000, [100] * 50, [0.1348, 0.1325, 0.1327, 0.1348, 0.1618, 0.2065], 0.1348),
    (
        2000,
        [200] * 5 + [260] * 15 + [700] * 80,
        [0.1253, 0.1238, 0.1203, 0.1218, 0.1417, 0.1887],
        0.1218,
    ),
]


def random_errors(seed, largest_n):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, largest_n))
    return rng.binomial(n, rng.uniform(rng.uniform(0, 0.3), 1, rng.integers(2, 30))), n


@pytest.mark.parametrize(("n", "errors", "expected", "published"), REFERENCE)
def test_reference_values(n, errors, expected, published):
    assert [round(getattr(bounds, name)(errors, n).upper_bound, 4) for name in NAMES] == expected
    assert round(bounds.ddwub_as_published(errors, n), 4) == published


@pytest.mark.parametrize("limit", ["clopper-pearson", "kl"])
@pytest.mark.parametrize("seed", range(10))
def test_counts_bound_is_just_above_a_search_over_every_cut(seed, limit):
    totals, n = random_errors(seed, 300 if seed < 8 else 5000)
    totals = totals * 0.97 if limit == "kl" else totals
    exact = oracles.counts_bound(totals, n, 0.05, binomial=limit != "kl")
    bound = bounds.ddwub_counts(totals, n, limit=limit).upper_bound
    assert exact - 1e-12 <= bound <= exact + 1e-5


def test_counts_bound_stays_safe_when_it_rounds_very_many_distinct_totals(monkeypatch):
    totals = np.append(100, np.linspace(320, 400, 20_000))
    rounded = bounds.ddwub_counts(totals, 1000, limit="kl").upper_bound
    monkeypatch.setattr(_totals, "_MAX_DISTINCT_TOTALS", totals.size)
    assert 0 < rounded - bounds.ddwub_counts(totals, 1000, limit="kl").upper_bound < 1e-5


@pytest.mark.parametrize("options", [{"index": 1}, {"n_unknown": 2}])
def test_counts_bound_falls_back_on_its_reserve_unless_the_candidate_provably_won(options):
    m = 3 + options.get("n_unknown", 0)
    errors = [10, 12, 90][options.get("index", 0)]
    bound = bounds.ddwub_counts([10, 12, 90], 100, **options)
    assert bound.upper_bound == pytest.approx(oracles.upper(errors, 100, 0.05 / 40 / m))
    assert bound.effective_candidates == pytest.approx(40 * m)


@pytest.mark.parametrize("seed", range(6))
def test_shell_bounds_match_a_search_over_every_shell(seed, monkeypatch):
    monkeypatch.setattr(_shells, "_SHELLS_PER_STEP", 1 + seed)
    totals, n = random_errors(seed, 200)
    for index in (int(totals.argmin()), 0):
        for bound, weighted in [(bounds.csdb, False), (bounds.csdb_ddwub, True)]:
            exact = oracles.shell_bound(totals, n, 0.05, index, weighted=weighted)
            assert bound(totals, n, index=index).upper_bound == pytest.approx(exact)


def test_shell_bound_takes_the_highest_of_two_separate_solutions():
    totals = [0] + [47] * 100_000
    bound = bounds.csdb(totals, 100).upper_bound
    assert bound == pytest.approx(oracles.shell_bound(totals, 100, 0.05, 0, weighted=False))
    assert bound > 1.5 * bounds.csdb([0], 100).upper_bound


@pytest.mark.parametrize(
    ("errors", "index"), [([2, 30, 45], 0), ([0, 0, 60], 0), ([2, 12, 50], 1), ([5, 40, 41], 2)]
)
def test_gibbs_bound_is_the_largest_risk_on_a_grid_of_lemma_5(errors, index):
    n, delta = 60, 0.2
    floors = [oracles.lower(k, n, delta / 6) for k in errors]
    axes = [
        np.linspace(floor, 1, 1000) if j == index else floor + np.linspace(0, 0.6, 13) ** 2
        for j, floor in enumerate(floors)
    ]
    risks = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3).clip(0, 1)
    feasible = oracles.meets_lemma_5(risks, errors, n, delta, bounds.gamma_limit(n, delta))
    bound = bounds.ddwub_gibbs(errors, n, delta=delta, index=index).upper_bound
    assert 0 <= bound - risks[feasible, index].max() < 0.005


@pytest.mark.parametrize("delta", [0.9, 0.05, 1e-12])
@pytest.mark.parametrize("n", [1, 2, 7, 100, 333])
def test_gamma_limit_is_just_under_an_exhaustive_minimum(n, delta):
    k, p = np.arange(n)[:, None], np.geomspace(0.005, 0.8, 300)
    mirrored = stats.beta(n - k, k + 1)
    exact = (mirrored.pdf(mirrored.ppf(delta * p / 2)) / (delta / 2 * p * (1 - p))).min()
    assert 0.9995 < bounds.gamma_limit(n, delta) / exact < 1


def test_weighted_union_bound_selects_the_smallest_limit_at_its_own_level():
    errors, prior = [9, 10, 12, 0], [0.01, 0.7, 0.2, 0]
    limits = [oracles.upper(k, 100, 0.05 * weight) for k, weight in zip(errors, prior, strict=True)]
    bound = bounds.weighted_union_bound(errors, 100, prior)
    assert (bound.index, bound.upper_bound) == (1, pytest.approx(min(limits)))
    for index, limit in enumerate(limits):
        chosen = bounds.weighted_union_bound(errors, 100, prior, index=index)
        assert chosen.upper_bound == pytest.approx(limit)


def test_lower_bounds_are_beta_quantiles_at_their_levels():
    errors = [30, 20, 50]
    assert bounds.lower_bound(errors, 100) == pytest.approx(oracles.lower(20, 100, 0.05))
    assert bounds.lower_bound(errors, 100, n_unknown=1) == 0
    uniform = bounds.union_lower_bound(errors, 100, index=0, n_unknown=1)
    assert uniform == pytest.approx(oracles.lower(30, 100, 0.05 / 4))
    weighted = bounds.union_lower_bound(errors, 100, index=2, prior=[0.5, 0.4, 0.1])
    assert weighted == pytest.approx(oracles.lower(50, 100, 0.005))
    assert bounds.two_sided_interval([20], 100) == pytest.approx(
        stats.binomtest(20, 100).proportion_ci(0.95)
    )


def test_a_callable_limit_serves_the_winner_and_kl_serves_the_lower_bound():
    losses = np.linspace(0, 0.2, 300)
    totals, gaffke = [losses.sum(), 60.5, 200.5], partial(bounds.gaffke_upper, losses)
    bound = bounds.ddwub_counts(totals, 300, limit=gaffke)
    assert bound.upper_bound == pytest.approx(gaffke(0.05 / bound.effective_candidates))
    assert bound.upper_bound < bounds.ddwub_counts(totals, 300, limit="kl").upper_bound
    assert bounds.lower_bound(totals, 300, limit=gaffke) == bounds.kl_lower(totals[0], 300, 0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.weighted_union_bound([1, 2], 9, [0.6, 0.6]), "sum to at most 1"),
        (lambda: bounds.weighted_union_bound([1, 2], 9, [1.2, -0.2]), "at least 0"),
        (lambda: bounds.weighted_union_bound([1, 2], 9, [1]), "each of the 2 candidates"),
        (lambda: bounds.weighted_union_bound([1], 9, [1], limit=abs), "pass its index"),
        (lambda: bounds.ub([0.1, 0.2], 9), "not rates"),
        (lambda: bounds.ub([1, 2], 9, limit="wald"), "limit must be one of"),
        (lambda: bounds.ddwub_gibbs([1, 2], 9, limit="kl"), "limit='hoeffding'"),
        (lambda: bounds.ddwub_as_published([1, 2], 9, gamma=1e3), "gamma must lie"),
        (lambda: bounds.ddwub_as_published([1, 2], 9, theta="best"), "theta must be"),
    ],
)
def test_bad_options_are_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
