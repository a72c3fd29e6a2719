"""A missing prediction counts as the worst one, and a baseline's as the best."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from sklearn_ddwub import Certificate, certify_predictions, losses

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=200)
PROBABILITY = np.clip(0.3 + 0.4 * Y + RNG.normal(size=200) / 5, 0.01, 0.99)
SAID = (PROBABILITY > 0.5).astype(int)
GAPS = np.arange(200) % 20 == 0


def risk(y, values, **options):
    found = certify_predictions(y, {"a": np.where(GAPS, None, values)}, missing="worst", **options)
    assert "has 10 missing predictions" in str(found)
    return Certificate.from_json(found.to_json()).verify().empirical_risk


@pytest.mark.parametrize("name", ["accuracy", "f1", "precision", "recall", "balanced_accuracy"])
def test_a_missing_label_is_a_wrong_one(name):
    expected = getattr(metrics, f"{name}_score")(Y, np.where(GAPS, 1 - Y, SAID))
    assert 1 - risk(Y, SAID, scoring=name) == pytest.approx(expected)


def test_text_labels_and_a_lone_label():
    words = np.array(["no", "yes"])
    assert risk(words[Y], words[Y]) == risk(["yes"] * 200, "yes") == risk([1] * 200, 1) == 0.05


def test_a_missing_score_is_the_furthest_from_the_truth():
    worst = np.where(GAPS, 1 - Y, PROBABILITY)
    auc, brier = metrics.roc_auc_score(Y, worst), metrics.brier_score_loss(Y, worst)
    assert risk(Y, PROBABILITY, scoring="roc_auc") == pytest.approx(1 - auc)
    assert risk(Y, PROBABILITY, scoring="neg_brier_score") == pytest.approx(brier)


def test_a_missing_number_reaches_the_cap_and_a_missing_decision_costs_most():
    assert risk(PROBABILITY, PROBABILITY, loss=losses.AbsoluteError(2)) == pytest.approx(0.1)
    expected = np.where(Y[GAPS], 5, 1).sum() / 200
    assert risk(Y, Y, loss=losses.CostMatrix([[0, 1], [5, 0]])) == pytest.approx(expected)


def test_the_baselines_gaps_do_not_flatter_a_gain():
    table = pd.DataFrame({"new": Y, "old": pd.Series(Y, dtype="Int64").mask(GAPS)})
    claims = certify_predictions(Y, table, baseline="old", missing="worst").claims
    assert claims["observed"].tolist() == [1, 0]


def test_gaps_are_refused_by_default_and_for_a_loss_of_ones_own():
    gappy = np.where(GAPS, np.nan, SAID)
    with pytest.raises(ValueError, match="missing='worst'"):
        certify_predictions(Y, gappy)
    with pytest.raises(ValueError, match=r"certify\(losses"):
        certify_predictions(Y, gappy, loss=losses.CustomLoss(np.equal, (0, 1)), missing="worst")


def test_a_nan_in_a_list_of_text_is_missing():
    said = {"new": ["a", "b"] * 50, "old": ["a", np.nan] * 50}
    claims = certify_predictions(said["new"], said, baseline="old", missing="worst").claims
    assert claims["observed"].tolist() == [1, 0]


def test_missing_probabilities_are_never_among_the_top_k():
    scorer = metrics.make_scorer(metrics.top_k_accuracy_score, response_method="predict_proba")
    y, empty = np.arange(30) % 3, {"a": np.full((30, 3), np.nan)}
    assert certify_predictions(y, empty, scoring=scorer, missing="worst").empirical_risk == 1


@pytest.mark.parametrize("name", ["precision", "recall", "f1"])
def test_a_missing_label_counts_against_the_one_class_that_is_scored(name):
    y, score = np.arange(200) % 3, getattr(metrics, f"{name}_score")
    worst, options = np.where(GAPS, y == 0, y), {"labels": [0], "average": "macro"}
    found = risk(y, y, scoring=metrics.make_scorer(score, **options))
    assert 1 - found == pytest.approx(score(y, worst, **options))
