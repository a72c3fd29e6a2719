"""The paired limits on a gain: their values. The contract and the coverage have their own files."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_ddwub import bounds
from sklearn_ddwub.bounds import _auc_gain

from . import gain_oracles

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SCORES = st.sampled_from([-np.inf, -1.0, -0.0, 0.0, 0.5, 2.0, 3.0, np.inf])
LEVELS = st.sampled_from([0.3, 0.05, 1e-3])


def test_reference_values():
    i, table = np.arange(100), [[[130, 10], [4, 6]], [[6, 2], [12, 30]]]
    found = [
        *(bounds.auc_gain_lower(i >= 60, i, other, 0.05) for other in (37 * i % 100, i)),
        bounds.balanced_accuracy_gain_lower([10, 12], [4, 2], [150, 50], 0.05),
        *(bounds.fbeta_gain_lower(table, 0.05, beta=beta) for beta in (1, 2, 0)),
    ]
    expected = [0.31427, -0.10132, 0.03465, 0.06145, 0.06109, -0.00076]
    assert found == pytest.approx(expected, abs=1e-5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.booleans(), SCORES, SCORES), max_size=40), LEVELS)
def test_the_auc_gain_equals_the_oracle_on_tied_and_infinite_scores(rows, alpha):
    labels, own, other = map(np.array, zip(*rows, (True, 1.0, 0.0), (False, 0.0, 0.0), strict=True))
    found = bounds.auc_gain_lower(labels, own, other, alpha)
    assert found == pytest.approx(gain_oracles.auc_gain(labels, own, other, alpha), abs=1e-6)
    assert found == bounds.auc_gain_lower(labels[::-1], own[::-1], other[::-1], alpha)


def two_models(n_rows, share):
    rng = np.random.default_rng(n_rows)
    labels = rng.random(n_rows) < share
    own = rng.normal(size=n_rows) + 1.5 * labels
    return labels, own, own + rng.normal(size=n_rows)


@pytest.mark.parametrize(("n_rows", "share"), [(130, 0.5), (200, 0.15), (150, 0.8)])
def test_the_auc_gain_equals_the_oracle_on_distinct_scores(n_rows, share):
    labels, own, other = two_models(n_rows, share)
    found = bounds.auc_gain_lower(labels, own, other, 0.05)
    assert found == pytest.approx(gain_oracles.auc_gain(labels, own, other, 0.05), abs=1e-6)
    unsigned = (each.argsort().argsort().astype(np.uint8) for each in (own, other))
    assert found == bounds.auc_gain_lower(labels, *unsigned, 0.05)


def test_rounding_the_savings_of_a_large_sample_only_lowers_the_limit(monkeypatch):
    sample = two_models(2000, 0.5)
    exact = bounds.auc_gain_lower(*sample, 0.05)
    monkeypatch.setattr(_auc_gain, "_MAX_SAVINGS", 256)
    assert exact - 2 / 256 < bounds.auc_gain_lower(*sample, 0.05) < exact


def test_the_auc_gain_makes_no_matrix_of_pairs():
    sample = two_models(40_000, 0.5)
    tracemalloc.start()
    bounds.auc_gain_lower(*sample, 0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 4


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, 15)] * 3), min_size=2, max_size=5), LEVELS)
def test_the_gain_in_balanced_accuracy_equals_the_oracle(counts, alpha):
    counts = np.array(counts)
    counts[:2, 0] += 1
    classes = [np.repeat([-1.0, 0.0, 1.0], each) for each in counts]
    found = bounds.balanced_accuracy_gain_lower(*counts.T[::2], counts.sum(axis=1), alpha)
    assert found == pytest.approx(gain_oracles.balanced_accuracy_gain(classes, alpha), abs=1e-6)


def test_a_class_without_rows_counts_as_lost():
    alone = bounds.improvement_lower([1, -1, 0], 0.05, counts=[12, 3, 35])
    found = bounds.balanced_accuracy_gain_lower([0, 12], [0, 3], [0, 50], 0.05)
    assert found == pytest.approx((alone - 1) / 2)


@pytest.mark.parametrize("beta", [0, 0.5, 1, 3])
@pytest.mark.parametrize(
    ("counts", "alpha"),
    [
        ([9, 4, 1, 1, 1, 1, 7, 6], 0.05),
        ([3, 0, 5, 1, 0, 6, 1, 2], 0.3),
        ([6, 0, 0, 0, 0, 0, 0, 14], 0.05),  # the same perfect model twice
        ([8, 0, 1, 0, 2, 0, 9, 0], 0.3),  # a baseline that never predicts the class
    ],
)
def test_the_gain_in_fbeta_equals_the_oracle(counts, alpha, beta):
    rows = np.repeat(list(np.ndindex(2, 2, 2)), counts, axis=0)
    found = bounds.fbeta_gain_lower(np.reshape(counts, (2, 2, 2)), alpha, beta=beta)
    assert found == pytest.approx(gain_oracles.fbeta_gain(rows, alpha, beta), abs=2e-6)
