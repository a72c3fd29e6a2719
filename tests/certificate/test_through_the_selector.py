import numpy as np
import pytest
from sklearn.datasets import load_diabetes, make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer, mean_squared_error
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import Certificate, DDWUBSelector

X, CODES = make_classification(400, 6, weights=[0.7], random_state=0)
Y = np.array(["ham", "spam"])[CODES]
TREE, GRID = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 4]}


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(
    "scoring",
    [make_scorer(f1_score, pos_label="ham"), "recall_macro", "roc_auc", "balanced_accuracy"],
    ids=str,
)
def test_the_certified_score_is_the_scorer_s_on_the_held_out_rows(scoring, cv):
    search = DDWUBSelector(TREE, GRID, scoring=scoring, cv=cv).fit(X, Y)
    rows = search.holdout_indices_
    score = get_scorer(scoring)(search.best_estimator_, X[rows], Y[rows])
    assert 1 - search.empirical_risk_ == pytest.approx(score)
    assert search.score_lower_bound_ == 1 - search.risk_upper_bound_ < score
    assert Certificate.from_json(search.certificate_.to_json()).verify() == search.certificate_


def test_the_refit_metric_of_several_is_certified():
    search = DDWUBSelector(TREE, GRID, scoring=["accuracy", "f1"], refit="f1").fit(X, CODES)
    assert "true F1 is at least" in search.certificate_.claim


def test_a_regression_is_capped_by_its_training_rows_alone():
    features, y = load_diabetes(return_X_y=True)
    search = DDWUBSelector(Ridge(), {"alpha": [0.1, 1]}, scoring="neg_mean_squared_error")
    search.fit(features[:40], y[:40], X_holdout=features[40:], y_holdout=y[40:])
    assert np.ptp(y[:40]) < np.ptp(y)
    cap = np.ceil(abs(y[:40] - y[:40].mean()).max())  # its three digits end at the point
    assert f"(errors capped at {cap:g})" in search.certificate_.claim
    expected = mean_squared_error(y[40:], search.predict(features[40:]))
    assert search.empirical_risk_ == pytest.approx(expected)
    assert not hasattr(search, "score_lower_bound_")


def test_a_constant_target_gets_a_message_and_frozen_regressors_ask_for_a_cap():
    search = DDWUBSelector(Ridge(), {"alpha": [1, 2]}).fit(X, np.full(400, 7.0))
    assert "training targets are constant" in str(search.certificate_)
    assert 0 < search.risk_upper_bound_ < 1
    with pytest.raises(ValueError, match=r"SquaredError\(cap=...\)"):
        DDWUBSelector([FrozenEstimator(search.best_estimator_)]).fit(X, CODES)
