"""The closed forms in Oneto and Ridella (2021), and the places where we depart from them."""

import math

import numpy as np
import pytest

from sklearn_ddwub import bounds

from . import oracles

DELTA = 0.05


def two_perfect(m, rival_errors):
    return [0, 0] + [rival_errors] * (m - 2)


@pytest.mark.parametrize(("n", "nu"), [(100, 0.5), (400, 0.5), (400, 0.4), (10_000, 0.2)])
def test_example_1_with_hoeffding(n, nu):
    m = 1000
    margin = math.sqrt(math.log(2 * m / DELTA) / (2 * n))
    weight_sum = 2 + (m - 2) * math.exp(-2 * math.sqrt(n) * max(0, nu - 3 * margin))
    output = bounds.ddwub_as_published(two_perfect(m, nu * n), n, limit="hoeffding")
    assert output == pytest.approx(math.sqrt(math.log(2 * weight_sum / DELTA) / (2 * n)))


def test_example_1_tends_to_the_price_of_two_candidates():
    bound = bounds.ddwub_gibbs(two_perfect(1000, 2000), 10_000, limit="hoeffding")
    assert bound.upper_bound == pytest.approx(math.sqrt(math.log(4 / DELTA) / 20_000), rel=1e-4)


@pytest.mark.parametrize(("n", "m"), [(40, 100), (100, 1000), (1000, 1000)])
def test_section_4_with_clopper_pearson(n, m):
    errors, gamma, root = two_perfect(m, n), math.sqrt(n) / 4, (DELTA / (2 * m)) ** (1 / n)
    weight = 1 / (2 + (m - 2) * math.exp(gamma * (1 - 2 * root)))
    assert bounds.ub(errors, n).upper_bound == pytest.approx(1 - root)
    output = bounds.ddwub_as_published(errors, n, gamma=gamma)
    assert output == pytest.approx(1 - (DELTA * weight / 2) ** (1 / n))


def test_section_4_gains_until_m_reaches_delta_times_two_to_the_n_minus_one():
    n = 12
    last = math.floor(DELTA * 2 ** (n - 1))
    gains = [
        bounds.ub(errors, n).upper_bound - bounds.ddwub_as_published(errors, n)
        for errors in (two_perfect(last, n), two_perfect(last + 1, n))
    ]
    assert gains[0] > 1e-4
    assert gains[1] == pytest.approx(0, abs=1e-10)


def test_gamma_limit_reference_values():
    assert round(bounds.gamma_limit(100, 0.05) / 10, 2) == 6.83
    assert round(bounds.gamma_limit(100, 0.5) / 10, 1) == 5.1


def test_theta_one_and_gamma_zero_are_the_union_bound_and_theta_zero_can_be_worse():
    errors = [10, 10] + [100] * 998
    union = bounds.ub(errors, 100).upper_bound
    assert bounds.ddwub_as_published(errors, 100, theta=1) == pytest.approx(union)
    assert bounds.ddwub_as_published(errors, 100, gamma=0) == pytest.approx(union)
    assert bounds.ddwub_as_published(errors, 100, theta=0) > union
    assert bounds.ddwub_as_published(errors, 100, theta="theorem-5") < union


def test_lemma_5_admits_a_risk_far_above_the_published_output():
    errors, risks = two_perfect(1000, 50), np.array([[0.1, 0.1] + [0.31] * 998])
    for gamma, published in [(bounds.gamma_limit(100), 0.0429), (2.5, 0.0960)]:
        assert oracles.meets_lemma_5(risks, errors, 100, DELTA, gamma).all()
        assert round(bounds.ddwub_as_published(errors, 100, gamma=gamma), 4) == published
    assert bounds.ddwub_gibbs(errors, 100).upper_bound >= 0.1


def test_lemma_12_is_looser_than_theorem_6_away_from_zero_error():
    errors = [1000] * 2 + [5000] * 98
    assert round(bounds.csdb(errors, 10_000).upper_bound, 3) == 0.117
    assert round(bounds.csdb_ddwub(errors, 10_000).upper_bound, 3) == 0.169
