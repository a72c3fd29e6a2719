import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

from sklearn_ddwub import prior_from_losses
from sklearn_ddwub.bounds._prior import _may_catch_up, _means_and_noise, still_racing

TABLES = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.floats(-9, 9))


def close_rivals(n=600, m=6, seed=0):
    noise = np.random.RandomState(seed).standard_normal((n, m))
    return noise - noise.mean(axis=0) + np.linspace(0, 1, m) / np.sqrt(n)


@settings(max_examples=60)
@given(TABLES)
def test_weights_are_a_prior_that_stays_under_ub(losses):
    weights = prior_from_losses(losses)
    assert weights.sum() == pytest.approx(1)
    assert ((weights == 0) | (weights >= 1 / (2 * losses.shape[1]))).all()


@pytest.mark.parametrize("n", [3, 400, 50_000])
def test_two_finalists_share_by_the_normal_approximation(n):
    losses = close_rivals(n, 2) - [0, 0.5 / np.sqrt(n)]
    gap = losses[:, 1] - losses[:, 0]
    expected = stats.norm.cdf(gap.mean() / (gap.std() / np.sqrt(n)))
    assert 0.55 < expected < 0.75
    assert prior_from_losses(losses)[0] == pytest.approx(expected, abs=0.05)


def test_a_small_but_steady_lead_takes_all_the_weight():
    shared = np.random.RandomState(0).standard_normal((300, 1))
    assert prior_from_losses(shared + np.array([0.002, 0, 0.001])).tolist() == [0, 1, 0]


def test_copies_change_nothing():
    losses = close_rivals(m=30)
    weights = prior_from_losses(np.hstack([losses, losses[:, ::-1]]))
    assert not weights[30:].any()
    assert np.count_nonzero(weights) > 1
    np.testing.assert_allclose(weights[:30], prior_from_losses(losses), atol=2e-3)


def test_near_copies_send_one_finalist():
    jitter = 1e-3 * close_rivals(m=40, seed=1)
    weights = prior_from_losses(np.repeat(close_rivals(m=2), 20, axis=1) + jitter)
    assert [np.count_nonzero(half) for half in np.split(weights, 2)] == [1, 1]


def test_units_and_containers_change_nothing():
    losses = close_rivals() > 1
    expected = prior_from_losses(losses)
    for variant in (1000.0 * losses - 7, losses.tolist(), pd.DataFrame(losses, dtype="Int64")):
        np.testing.assert_allclose(prior_from_losses(variant), expected)


def test_one_row_picks_its_first_minimiser():
    assert prior_from_losses([[3, 1, 1]]).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("losses", "message"),
    [
        ([0.1, 0.2], "rows by candidates"),
        ([[0.1, np.nan]], "leave out candidates that failed"),
        ([[0.1, np.inf]], "leave out candidates that failed"),
        (pd.DataFrame([[1, None]], dtype="Int64"), "missing|finite"),
    ],
)
def test_bad_losses_are_refused_by_name(losses, message):
    with pytest.raises(ValueError, match=message):
        prior_from_losses(losses)


@settings(max_examples=60)
@given(TABLES, st.floats(0, 1))
def test_the_leader_races_on_with_none_but_those_that_may_catch_up(losses, remaining):
    racing = still_racing(losses, remaining=remaining)
    assert losses.mean(axis=0)[racing].min() == pytest.approx(losses.mean(axis=0).min())
    assert (racing <= _may_catch_up(*_means_and_noise(losses), 1)).all()


def test_racing_drops_by_a_paired_z_test():
    losses = 5 * close_rivals(m=1, seed=1) + close_rivals(m=30) + np.linspace(0, 0.3, 30)
    gaps = losses[:, 1:] - losses[:, :1]
    z = gaps.mean(axis=0) / stats.sem(gaps, ddof=0)
    racing = _may_catch_up(*_means_and_noise(losses), 0.64)
    assert racing.tolist() == [True, *(z <= 2.25 * 0.8)]
    assert 3 < racing.sum() < 20


def test_racing_keeps_different_rivals_and_drops_their_near_duplicates():
    row = np.arange(400)
    first, second = row < 40, row >= 359
    variants = first[:, None] | (np.random.RandomState(0).rand(400, 200) < 0.002)
    losses = np.column_stack([first, second, variants])
    racing = still_racing(losses, remaining=0.8)
    assert racing[:2].all()
    assert racing.sum() < _may_catch_up(*_means_and_noise(losses), 0.8).sum() / 4
