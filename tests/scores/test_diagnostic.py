import pickle

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import confusion_matrix
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import DDWUBSelector, certify_predictions

X, Y = make_classification(400, weights=[0.7], flip_y=0.1, random_state=0)
NAMES = {"sensitivity": "sensitivity", "specificity": "specificity", "npv": "NPV"}
LABELS = [(0, 1), (1, 2), (-1, 1), (False, True), ("healthy", "ill")]


def expected(name, truth, predicted):
    tn, fp, fn, tp = confusion_matrix(truth, predicted).ravel()
    scores = {"sensitivity": tp / (tp + fn), "specificity": tn / (tn + fp), "npv": tn / (tn + fn)}
    return scores[name]


def select(y, **options):
    tree = DecisionTreeClassifier(random_state=0)
    return DDWUBSelector(tree, {"max_depth": [1, 3]}, random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_the_larger_label_is_the_positive_one(name, labels):
    y = np.array(labels)[Y]
    search = pickle.loads(pickle.dumps(select(y, scoring=name)))
    rows = search.holdout_indices_
    predicted = search.predict(X[rows])
    score = pytest.approx(expected(name, y[rows], predicted))
    assert search.best_score_ == score
    assert search.score(X[rows], y[rows]) == score
    for certificate in search.certificate_, certify_predictions(y[rows], predicted, scoring=name):
        assert 1 - certificate.empirical_risk == score
        positive = "" if labels == (0, 1) else f" (positive class {labels[1]!r})"
        assert f"true {NAMES[name]}{positive} is at least" in certificate.claim


@pytest.mark.parametrize(
    "scoring", [["accuracy", "specificity"], {"accuracy": "accuracy", "specificity": "specificity"}]
)
def test_the_names_work_among_several_metrics(scoring):
    several = select(Y, scoring=scoring, refit="specificity", cv=3)
    assert several.best_score_ == select(Y, scoring="specificity", cv=3).best_score_
    assert several.certificate_.claims["measure"].tolist() == ["specificity", "accuracy"]
    assert "mean_test_accuracy" in several.cv_results_


def test_bad_input_names_the_fix():
    with pytest.raises(ValueError, match=r"two classes, but y has 3.*recall_macro"):
        select(np.arange(400) % 3, scoring="sensitivity")
    with pytest.raises(ValueError, match="distinct names"):
        select(Y, scoring=["npv", "npv"], refit="npv")
