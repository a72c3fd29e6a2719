import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sklearn_ddwub import bounds
from sklearn_ddwub.bounds import _gaffke

from . import oracles

SAMPLES = {
    "uniform": lambda rng, n: rng.random(n),
    "tiny against the cap": lambda rng, n: 1e-5 * rng.random(n) ** 3,
    "heavy-tailed": lambda rng, n: np.minimum(1, rng.lognormal(-8, 3, n)),
    "near both ends": lambda rng, n: rng.beta(0.05, 0.05, n),
    "nearly constant": lambda rng, n: 0.3 + 1e-15 * rng.integers(100, size=n),
    "one outlier": lambda rng, n: np.append(1e-9 * rng.random(n - 1), 1),
    "every magnitude": lambda rng, n: 10 ** rng.uniform(-100, 0, n),
}


@pytest.mark.parametrize("alpha", [0.9, 0.05, 1e-12])
@pytest.mark.parametrize("n", [1, 2, 10, 1000, 100_000])
def test_equals_clopper_pearson_on_zeros_and_ones(n, alpha):
    for k in {0, 1, n // 10, n // 2, n - 1, n}:
        losses = np.arange(n) < k
        limits = bounds.gaffke_lower(losses, alpha), bounds.gaffke_upper(losses, alpha)
        exact = oracles.lower(k, n, alpha), oracles.upper(k, n, alpha)
        assert limits == pytest.approx(exact, abs=1e-8, rel=0)


@pytest.mark.parametrize("n", [1, 3, 5000])
def test_constant_sample_matches_its_closed_form(n):
    assert bounds.gaffke_upper([0.3] * n, 0.05) == pytest.approx(1 - 0.7 * 0.05 ** (1 / n))
    assert bounds.gaffke_lower([0.3] * n, 0.05) == pytest.approx(0.3 * 0.05 ** (1 / n))


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("n", [1, 2, 5, 40, 300])
def test_exact_recursion_puts_the_level_just_under_alpha(kind, n):
    sample = SAMPLES[kind](np.random.default_rng(n), n)
    for alpha, values in itertools.product([0.5, 0.01, 1e-12], [sample, 1 - sample]):
        if values.any():
            level = oracles.simplex_cdf([0.0, *values.tolist()], bounds.gaffke_lower(values, alpha))
            assert 1 - 2e-5 < level / alpha <= 1


@pytest.mark.parametrize("kind", ["uniform", "tiny against the cap", "heavy-tailed"])
def test_agrees_with_monte_carlo(kind):
    rng = np.random.default_rng(0)
    losses = SAMPLES[kind](rng, 100)
    averages = rng.dirichlet(np.ones(101), 40_000) @ np.append(losses, 1)
    above = int((averages > bounds.gaffke_upper(losses, 0.1)).sum())
    assert stats.binomtest(above, averages.size, 0.1).pvalue > 1e-3


@pytest.mark.parametrize("kind", ["uniform", "tiny against the cap", "heavy-tailed"])
def test_pooling_a_large_sample_costs_a_sliver_of_the_margin(kind, monkeypatch):
    losses = SAMPLES[kind](np.random.default_rng(0), 20_000)
    pooled = bounds.gaffke_upper(losses, 1e-3) - losses.mean()
    monkeypatch.setattr(_gaffke, "_MAX_UNPOOLED", losses.size)
    assert 1 <= pooled / (bounds.gaffke_upper(losses, 1e-3) - losses.mean()) < 1 + 1e-5


def test_exact_miss_rate_on_three_point_losses_and_a_higher_level_exceeds_it():
    n, values = 12, np.array([0.05, 0.4, 1.0])
    samples = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    laws = np.random.default_rng(0).dirichlet([0.5] * 3, 400)
    masses = np.array([stats.multinomial.pmf(samples, n, law) for law in laws])

    def worst_rate(alpha):
        limits = [bounds.gaffke_upper(values.repeat(sample), alpha) for sample in samples]
        return (masses * ((laws @ values)[:, None] > limits)).sum(axis=1).max()

    assert worst_rate(0.1) <= 0.1 < worst_rate(0.15)


def test_no_rows_or_level_zero_give_the_trivial_limit():
    for losses, alpha in [([], 0.05), ([0.2, 0.4], 0)]:
        assert (bounds.gaffke_lower(losses, alpha), bounds.gaffke_upper(losses, alpha)) == (0, 1)


@pytest.mark.parametrize(
    ("losses", "message"),
    [([0.5, 1.5], "got 1.5"), ([np.nan], "got nan"), ([[0.1], [0.2]], "one number per row")],
)
def test_bad_losses_are_refused_by_name(losses, message):
    with pytest.raises(ValueError, match=message):
        bounds.gaffke_upper(losses, 0.05)


@settings(max_examples=200)
@given(
    shapes=st.tuples(st.floats(-3, 3), st.floats(-3, 3)),
    n=st.integers(1, 3000),
    scale=st.sampled_from([1, 1e-6, 1e-320]),
    alpha=st.sampled_from([0.999999, 0.5, 1e-3, 1e-150, 1e-300]),
)
def test_any_sample_gives_limits_in_range_that_widen_with_confidence(shapes, n, scale, alpha):
    losses = scale * np.random.default_rng(n).beta(*10.0 ** np.array(shapes), n)
    assert 0 <= bounds.gaffke_lower(losses, alpha / 10) <= bounds.gaffke_lower(losses, alpha) <= 1
    assert 0 <= bounds.gaffke_upper(losses, alpha) <= bounds.gaffke_upper(losses, alpha / 10) <= 1
