import numpy as np
import pytest
from scipy import stats

from sklearn_ddwub import bounds

from . import oracles


@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-12])
@pytest.mark.parametrize(("auc", "n"), [(0.9, 200), (0.513, 37), (1.0, 20), (0.999, 50), (0.7, 1)])
def test_matches_a_search_over_every_hinge(auc, n, alpha):
    shortfall, counts = n * (1 - auc), np.arange(n + 1)
    corners = counts[counts > shortfall]
    hinges = np.maximum(0, corners[:, None] - counts) / (corners - shortfall)[:, None]
    risk = oracles.bisect(lambda r: (hinges @ stats.binom.pmf(counts, n, r)).min() > alpha, 0, 1)
    assert bounds.auc_lower(auc, n, 3 * n, alpha) == pytest.approx(1 - risk, abs=1e-9)
    assert bounds.auc_upper(1 - auc, 3 * n, n, alpha) == pytest.approx(risk, abs=1e-9)
    assert risk <= bounds.kl_upper(shortfall, n, alpha) + 1e-9


def overlapping_normals(rng):
    return rng.normal(1, 1, 30), rng.normal(0, 1, 60), stats.norm.cdf(0.5**0.5)


def all_or_nothing(rng):
    """The worst case: each positive is above or below every negative."""
    return np.where(rng.random(30) < 0.7, 9, -9), rng.random(60), 0.7


def many_ties(rng):
    return rng.binomial(1, 0.8, 30), rng.binomial(1, 0.3, 60), 0.75


@pytest.mark.parametrize("draw", [overlapping_normals, all_or_nothing, many_ties])
def test_binomial_test_accepts_both_limits_and_rejects_a_quarter_of_the_margin(draw):
    rng, runs = np.random.default_rng(0), []
    for _ in range(400):
        positives, negatives, truth = draw(rng)
        auc = (1 + np.sign(positives[:, None] - negatives).mean()) / 2
        runs.append([auc, bounds.auc_lower(auc, 30, 60, 0.1), bounds.auc_upper(auc, 30, 60, 0.1)])
    auc, lower, upper = np.transpose(runs)
    assert not oracles.too_often(lower > truth, 0.1)
    assert not oracles.too_often(upper < truth, 0.1)
    assert oracles.too_often(auc + (lower - auc) / 4 > truth, 0.1)
    assert oracles.too_often(auc + (upper - auc) / 4 < truth, 0.1)


def test_an_empty_class_gives_the_trivial_limits_and_nan_is_refused():
    assert (bounds.auc_lower(0.5, 0, 9, 0.05), bounds.auc_upper(0.5, 9, 0, 0.05)) == (0, 1)
    with pytest.raises(ValueError, match="auc must lie"):
        bounds.auc_lower(np.nan, 5, 5, 0.05)
