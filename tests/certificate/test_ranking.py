"""The ranking and the interval in a score's own units, and who may be best."""

import numpy as np
import pytest
from scipy.stats import binomtest

from sklearn_ddwub import certify, certify_counts, certify_predictions
from sklearn_ddwub.losses import AbsoluteError


def test_scores_are_given_in_their_own_units_beside_the_risks():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    scores = y[:, None] + rng.normal(size=(400, 3)) * [0.7, 0.75, 9]
    found = certify_predictions(y, scores, scoring="roc_auc")
    table, (low, high) = found.ranking(), found.interval()
    assert found.score_interval() == (1 - high, 1 - low)
    expected = 1 - table[["empirical_risk", "upper", "lower"]].to_numpy()
    assert (table[["score", "score_lower", "score_upper"]].to_numpy() == expected).all()
    assert table["may_be_best"].tolist() == [True, True, False]

    errors = certify_predictions(y, scores, loss=AbsoluteError(3))
    assert errors.score_interval() == errors.interval()
    assert errors.ranking()["score_upper"].equals(errors.ranking()["upper"])
    assert certify_counts([3], 10).ranking()["may_be_best"].all()


def test_known_rows_are_compared_by_the_sign_test():
    rng = np.random.default_rng(1)
    wrong = rng.random((300, 1)) + rng.normal(size=(300, 12)) / 9 < np.linspace(0.2, 0.32, 12)
    table, leader = certify(wrong).ranking().sort_index(), wrong[:, [wrong.sum(axis=0).argmin()]]
    pairs = zip((wrong & ~leader).sum(axis=0), (wrong != leader).sum(axis=0), strict=True)
    expected = [
        not n or binomtest(k, n, alternative="greater").pvalue > 0.05 / 11 for k, n in pairs
    ]
    assert table["may_be_best"].tolist() == expected
    assert 1 < sum(expected) < 12


@pytest.mark.simulation
def test_the_truly_best_is_marked_and_a_test_that_ignores_the_rivals_loses_it():
    rng, lost, lost_if_careless = np.random.default_rng(0), 0, 0
    for _ in range(150):
        wrong = rng.random((100, 10)) < 0.3  # all are best, and the first is followed
        leader = wrong[:, wrong.sum(axis=0).argmin()]
        lost += not certify(wrong, delta=0.2, bound="ub").ranking().loc[0, "may_be_best"]
        pair = certify(np.column_stack([wrong[:, 0], leader]), delta=0.2, bound="ub")
        lost_if_careless += not pair.ranking().loc[0, "may_be_best"]
    assert lost <= 0.2 * 150 < lost_if_careless
