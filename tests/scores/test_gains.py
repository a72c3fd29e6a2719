"""Gains in a certificate: which limit each score gets, what is stored, and what is reported."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from sklearn_ddwub import Certificate, DDWUBSelector, bounds, certify, certify_predictions
from sklearn_ddwub._scores.confusion import PairedRecalls
from sklearn_ddwub._scores.ranking import PairedRanks
from sklearn_ddwub._scores.ratios import PairedPredictions
from sklearn_ddwub.certificate._storage import checksum
from sklearn_ddwub.losses import SquaredError
from sklearn_ddwub.metrics import npv

rng = np.random.default_rng(0)
Y = (rng.random(300) < 0.35).astype(int)
SCORES = (np.outer(Y, [2.0, 1.0]) + rng.normal(size=(300, 2))).round(1)
SAID = (SCORES > 0.8).astype(int)
WORDS = np.array(["no", "yes"])
# Half of delta goes to the gain, and there is one candidate.
LEVEL = 0.025


def certified(y, predictions, scoring, **options):
    found = certify_predictions(y, predictions, scoring=scoring, baseline=1, **options)
    assert Certificate.from_json(found.to_json()).verify() == found
    return found, found.other_claims[-1]


def check_observed(gain, score, y, predictions):
    own, other = (score(y, column) for column in predictions.T)
    assert gain.observed == pytest.approx(own - other)
    assert gain.baseline_risk == pytest.approx(1 - other)


@pytest.mark.parametrize("y", [Y, WORDS[Y]], ids=["numbers", "text"])
def test_the_auc_gain_is_paired(y):
    found, gain = certified(y, SCORES, "roc_auc")
    check_observed(gain, metrics.roc_auc_score, y, SCORES)
    assert 0 < gain.bound == pytest.approx(bounds.auc_gain_lower(Y, *SCORES.T, LEVEL))
    assert f"own held-out ROC AUC was {metrics.roc_auc_score(Y, SCORES[:, 1]):.2%}." in str(found)


@pytest.mark.parametrize(
    ("metric", "options", "positive", "beta"),
    [
        (metrics.f1_score, {"pos_label": "yes"}, 1, 1),
        (metrics.f1_score, {"pos_label": "no"}, 0, 1),
        (metrics.fbeta_score, {"pos_label": "yes", "beta": 2}, 1, 2),
        (metrics.precision_score, {"pos_label": "yes", "zero_division": 1}, 1, 0),
        (npv, {}, 0, 0),
    ],
)
def test_a_gain_in_a_score_of_one_class_is_paired(metric, options, positive, beta):
    _, gain = certified(WORDS[Y], WORDS[SAID], metrics.make_scorer(metric, **options))
    check_observed(gain, lambda *both: metric(*both, **options), WORDS[Y], WORDS[SAID])
    table = np.zeros((2, 2, 2))
    np.add.at(table, tuple(1 * (each == positive) for each in (Y, *SAID.T)), 1)
    assert gain.bound == bounds.fbeta_gain_lower(table, LEVEL, beta=beta)


@pytest.mark.parametrize("zero_division", [0, 1])
def test_no_gain_in_precision_is_shown_over_a_baseline_that_never_predicts_the_class(zero_division):
    scorer = metrics.make_scorer(metrics.precision_score, zero_division=zero_division)
    found, gain = certified(Y, SAID * [1, 0], scorer)
    assert gain.bound < 0
    assert np.isnan(gain.observed)
    assert "baseline's own" not in str(found)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_balanced_accuracy_counts_a_class_without_rows_as_lost_and_a_stray_label_as_wrong():
    said = SAID.copy()
    said[:9, 1] = 2
    _, gain = certified(Y, said, "balanced_accuracy", classes=[0, 1, 2])
    check_observed(gain, metrics.balanced_accuracy_score, Y, said)
    own, other = said.T == Y
    won, lost = (np.bincount(Y[rows]) for rows in (own & ~other, other & ~own))
    of_two = bounds.balanced_accuracy_gain_lower(won, lost, np.bincount(Y), LEVEL)
    assert gain.bound == pytest.approx((2 * of_two - 1) / 3)


def test_without_positive_rows_the_auc_gain_is_the_trivial_one():
    _, gain = certified(0 * Y, SCORES, "roc_auc", classes=[0, 1])
    assert (gain.bound, gain.baseline_risk) == (-1, None)


@pytest.mark.parametrize("scoring", ["jaccard", "f1_macro", "recall_macro"])
def test_other_scores_compare_two_limits(scoring):
    _, gain = certified(Y, SAID, scoring)
    assert gain.construction == "unpaired/1"
    assert gain.baseline_risk == pytest.approx(gain.measurements[1].risk)


def test_the_baseline_s_own_result_is_reported_for_a_mean_and_its_root():
    assert "own held-out accuracy was 75.00%." in str(
        certify([[1, 1], [1, 1], [1, 1], [1, 0]], greater_is_better=True, baseline=1)
    )
    _, gain = certified(np.zeros(4), [[1.0, 3.0]] * 4, None, loss=SquaredError(cap=25, root=True))
    assert gain.baseline_risk == pytest.approx(3)


class Column(ClassifierMixin, BaseEstimator):
    """Gives its only feature as the score of the class 1, in a layout of its own."""

    def __init__(self, classes, as_table):
        self.classes, self.as_table = classes, as_table

    def fit(self, X, y):
        self.classes_ = np.array(self.classes)
        return self

    def decision_function(self, X):
        table = np.where(self.classes_ == 1, X[:, 1:], -X[:, 1:])
        return table if self.as_table else table[:, -1]


def searched(baseline, scoring, y=Y):
    selector = DDWUBSelector(LogisticRegression(), {}, scoring=scoring, baseline=baseline)
    rows = SCORES + np.arange(300)[:, None] * 1e-6
    return selector.fit(rows[:99], Y[:99], X_holdout=rows[99:], y_holdout=y[99:]).certificate_


@pytest.mark.parametrize(
    ("classes", "as_table"), [([0, 1], False), ([1, 0], False), ([1, 0], True), ([0, 1, 2], True)]
)
def test_the_baseline_s_columns_are_read_by_its_own_classes(classes, as_table):
    baseline = FrozenEstimator(Column(classes, as_table).fit(SCORES, Y))
    gain = searched(baseline, "roc_auc").other_claims[-1]
    expected = metrics.roc_auc_score(Y[99:], SCORES[99:, 1] + np.arange(201) * 1e-6)
    assert 1 - gain.baseline_risk == pytest.approx(expected)


@pytest.mark.parametrize(
    ("classes", "scoring"), [(["no", "yes"], "roc_auc"), ([-1, 1], "roc_auc"), ([1, 2], "accuracy")]
)
def test_a_baseline_with_other_codes_for_the_classes_is_refused(classes, scoring):
    baseline = FrozenEstimator(GaussianNB().fit(SCORES, np.array(classes)[Y]))
    with pytest.raises(ValueError, match="lacks the class 0 of y"):
        searched(baseline, scoring)


def test_an_unexpected_label_is_a_class_of_balanced_accuracy():
    y = np.where(np.arange(300) >= 290, 7, Y)
    found = searched(LogisticRegression(C=1e-3), "balanced_accuracy", y)
    gain = found.other_claims[-1]
    assert gain.measurements[0].trials == (*np.bincount(Y[99:290]), 10)
    assert gain.observed == pytest.approx(gain.baseline_risk - found.empirical_risk)


ROWS = st.tuples(st.booleans(), *[st.sampled_from([-np.inf, 0, 1, 2, 3, 4, np.inf])] * 2)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(ROWS, min_size=1, max_size=40))
def test_stored_ranks_keep_the_limit_and_forget_the_order_of_the_rows(rows):
    columns = list(map(np.array, zip(*rows, strict=True)))
    stored = PairedRanks.of(*columns)
    assert stored.is_consistent()
    assert stored == PairedRanks.of(*map(np.array, zip(*sorted(rows), strict=True)))
    assert -stored.upper_limit(0.3) == pytest.approx(bounds.auc_gain_lower(*columns, 0.3))


def test_stored_ranks_of_perfect_models_take_two_lines():
    i = np.arange(1000)
    assert len(PairedRanks.of(i >= 600, i, i**2).cells) == 2 * 16


@pytest.mark.parametrize(
    "measured",
    [
        PairedRanks.of(Y == 1, *SCORES.T),
        PairedRecalls((10, 12), (4, 2), (250, 50)),
        PairedPredictions(1.0, (230, 10, 4, 6, 6, 2, 12, 30)),
    ],
    ids=type,
)
def test_more_rows_of_the_same_kinds_narrow_the_limit(measured):
    larger = measured.resized(3)
    assert larger.fits(900, is_row_mean=False)
    assert larger.risk == pytest.approx(measured.risk)
    assert larger.risk < larger.upper_limit(0.05) < measured.upper_limit(0.05)


@pytest.mark.parametrize(
    ("scoring", "damage"),
    [
        ("roc_auc", {"cells": ""}),
        ("balanced_accuracy", {"won": [300, 300]}),
        ("balanced_accuracy", {"lost": [1]}),
        ("f1", {"counts": [300]}),
        ("f1", {"counts": [1] * 8}),
        ("f1", {"beta": -1}),
    ],
)
def test_damaged_evidence_is_refused(scoring, damage):
    document = json.loads(certify_predictions(Y, SAID, scoring=scoring, baseline=1).to_json())
    document["other_claims"][0]["measurements"][0] |= damage
    document["checksum"] = checksum(document)
    with pytest.raises(ValueError, match="damaged"):
        Certificate.from_json(json.dumps(document))


@pytest.mark.parametrize("scoring", ["roc_auc", "f1", "balanced_accuracy"])
def test_with_groups_both_models_are_measured_on_the_same_drawn_rows(scoring):
    groups = np.random.default_rng(1).integers(120, size=300)
    found, gain = certified(Y, SAID, scoring, groups=groups)
    assert (gain.construction, gain.n_samples) == ("limit/1", len(set(groups)))
    assert gain.observed == pytest.approx(gain.baseline_risk - found.empirical_risk)
