"""A planned size gives about the planned margin, for the score that is certified."""

import numpy as np
import pytest
from scipy.special import ndtri

from sklearn_ddwub import bounds, certify_predictions, required_holdout_size

RISK, SHARE, MARGIN = 0.15, 0.1, 0.04


def predictions_of(rng, y, scoring, n_candidates):
    """Draw independent candidates whose true risk is `RISK`."""
    shape, positive = (len(y), n_candidates), y[:, None] == 1
    if scoring == "roc_auc":
        return rng.normal(size=shape) + positive * np.sqrt(2) * ndtri(1 - RISK)
    # Otherwise as many false alarms as misses, which makes recall, precision and F1 equal.
    false_alarms = RISK if scoring == "specificity" else RISK * SHARE / (1 - SHARE)
    return positive ^ (rng.random(shape) < np.where(positive, RISK, false_alarms))


def mean_margin(scoring, n_samples, n_candidates=1, n_runs=25, **options):
    rng, margins = np.random.default_rng(0), []
    for _ in range(n_runs):
        y = (rng.random(n_samples) < SHARE) * 1
        predictions = predictions_of(rng, y, scoring, n_candidates) * 1
        certificate = certify_predictions(y, predictions, scoring=scoring, **options)
        margins.append(certificate.risk_upper_bound - certificate.empirical_risk)
    return np.mean(margins)


@pytest.mark.parametrize("scoring", ["recall", "specificity", "precision", "f1", "roc_auc"])
def test_the_planned_size_gives_about_the_planned_margin(scoring):
    plan = {"expected_risk": RISK, "scoring": scoring, "positive_share": SHARE}
    size = required_holdout_size(MARGIN, **plan)
    assert mean_margin(scoring, size) == pytest.approx(MARGIN, rel=0.1)
    # A selection is planned at its widest.
    size = required_holdout_size(MARGIN, 8, **plan)
    assert 0.75 * MARGIN < mean_margin(scoring, size, 8, n_runs=8) < 1.05 * MARGIN


@pytest.mark.parametrize("recall", [0.25, 1.0])
def test_a_plan_for_precision_allows_for_the_recall(recall):
    plan = {"scoring": "precision", "positive_share": SHARE, "expected_recall": recall}
    size, rng, margins = required_holdout_size(0.1, 1, RISK, **plan), np.random.default_rng(0), []
    false_alarms = recall * SHARE / (1 - SHARE) * RISK / (1 - RISK)
    for _ in range(40):
        y = rng.random(size) < SHARE
        predicted = rng.random(size) < np.where(y, recall, false_alarms)
        certificate = certify_predictions(y, predicted, scoring="precision")
        margins.append(certificate.risk_upper_bound - certificate.empirical_risk)
    assert np.mean(margins) == pytest.approx(0.1, rel=0.1)


def test_a_plan_for_the_error_rate_is_far_too_small_for_recall():
    assert mean_margin("recall", required_holdout_size(MARGIN, expected_risk=RISK)) > 3 * MARGIN


@pytest.mark.parametrize("risk", [0, 0.1, 0.5])
def test_recall_needs_the_error_rates_rows_among_the_positives(risk):
    plain = bounds.required_holdout_size(0.02, 50, risk)
    assert required_holdout_size(0.02, 50, risk) == plain
    assert required_holdout_size(0.02, 50, risk, scoring="accuracy") == plain
    for scoring, share in (("sensitivity", 0.2), ("specificity", 0.8)):
        size = required_holdout_size(0.02, 50, risk, scoring=scoring, positive_share=0.2)
        assert size * share == pytest.approx(plain, rel=0.04)


@pytest.mark.parametrize(
    "scoring", ["npv", "balanced_accuracy", "f1_macro", "matthews_corrcoef", "average_precision"]
)
def test_a_narrower_margin_needs_more_rows(scoring):
    wide, narrow = (
        required_holdout_size(margin, 1, 0.05, scoring=scoring, positive_share=0.4)
        for margin in (0.2, 0.1)
    )
    assert 1.5 * wide < narrow < 5 * wide


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "recall"}, "needs positive_share"),
        ({"scoring": "recall", "positive_share": 10}, "needs positive_share"),
        ({"positive_share": 0.1}, "only for a score"),
        ({"scoring": "neg_brier_score"}, "limit='kl'"),
        ({"scoring": "r2"}, "no plan"),
        ({"scoring": "neg_mean_absolute_error", "margin": 50}, "no plan.* by the cap"),
        ({"margin": 50, "expected_risk": 350}, "between 0 and 1.* by the cap"),
        ({"scoring": "f1", "positive_share": 0.1, "expected_recall": 0.5}, "'precision' only"),
        ({"scoring": "precision", "positive_share": 0.1, "expected_recall": 50}, "at most 1"),
        ({"scoring": "average_precision", "positive_share": 0.9}, "the worst model"),
        ({"scoring": "f1", "positive_share": 0.1, "limit": "kl"}, "its own limit"),
        ({"scoring": "npv", "positive_share": 0.1, "expected_risk": 2}, "expected_risk"),
        ({"scoring": "recall", "positive_share": 0.001, "margin": 0.001}, "over 10,000,000 rows"),
    ],
)
def test_bad_plans_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        required_holdout_size(**{"margin": 0.02} | options)
