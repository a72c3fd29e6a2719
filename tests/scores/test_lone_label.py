"""When only one label was drawn, the other classes are asked for and not guessed."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from sklearn_ddwub import DDWUBSelector, certify_predictions
from sklearn_ddwub._scores.diagnostic import sensitivity

SCORES = ["sensitivity", "specificity", "npv", "precision", "recall", "f1", "jaccard"]


@pytest.mark.parametrize("label", [0, 1, 1.0, 2, "healthy"])
@pytest.mark.parametrize("score", [*SCORES, "balanced_accuracy", "roc_auc", "average_precision"])
def test_a_score_that_depends_on_the_classes_asks_for_them(label, score):
    y = np.full(100, label)
    for options in (
        {"scoring": score},
        {"scoring": ["accuracy", score]},
        {"require": {score: 0.5}},
    ):
        with pytest.raises(ValueError, match=r"[Pp]ass classes|`classes`"):
            certify_predictions(y, y, **options)


def test_the_declared_classes_say_which_is_positive():
    y = np.ones(100, int)
    assert certify_predictions(y, y, scoring="sensitivity", classes=[1, 2]).score_lower_bound == 0
    found = certify_predictions(y, y, scoring="sensitivity", classes=[0, 1])
    assert found.score_lower_bound == pytest.approx(0.05 ** (1 / 100))


def test_booleans_and_the_accuracy_need_no_classes():
    y, expected = np.ones(100, int), pytest.approx(0.05 ** (1 / 100))
    assert certify_predictions(y, y).score_lower_bound == expected
    assert certify_predictions(y > 0, y > 0, scoring="sensitivity").score_lower_bound == expected


def test_the_selector_takes_the_classes_from_the_training_rows():
    X, healthy = np.random.default_rng(0).normal(size=(200, 2)), np.ones(100, int)
    search = DDWUBSelector(DummyClassifier(), scoring="sensitivity")
    with pytest.raises(ValueError, match="training rows of both"):
        search.fit(X[:100], healthy, X_holdout=X[100:], y_holdout=healthy)
    assert np.isnan(sensitivity(healthy, healthy))
