"""``require=`` on a capped score: it keeps its own units, and a cap hides no visible failure."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import (
    log_loss,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import (
    Certificate,
    DDWUBSelector,
    NotCertifiedError,
    NotCertifiedWarning,
    certify_predictions,
)
from sklearn_ddwub._guarantee import RequirementRule
from sklearn_ddwub._scores import Objective
from sklearn_ddwub.losses import AbsoluteError, CappedR2, LogLoss, PercentageError, SquaredError

SPLITS = pytest.mark.parametrize("cv", [None, 3])
MSE, RMSE = "neg_mean_squared_error", "neg_root_mean_squared_error"
MAE = "neg_mean_absolute_error"


class Given(RegressorMixin, BaseEstimator):
    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return X[:, self.column]


def steady_and_spiky(n=2000, seed=0):
    """The first column is always a little off. The second is closer, but for rare huge errors."""
    rng = np.random.default_rng(seed)
    y, noise = rng.normal(10, 2, n), rng.normal(size=(n, 2)) * [0.3, 0.02]
    noise[::50, 1] = 1000
    return y[:, None] + noise, y


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize(
    ("score", "name", "too_little", "enough"), [(MSE, "mean", 4, 14), (RMSE, "root", 2, 4)]
)
def test_a_requirement_keeps_its_units_whatever_the_loss(root, score, name, too_little, enough):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1))
    y, loss = X[:, 0] + rng.normal(0, 3, 3000), SquaredError(cap=225, root=root)
    search = DDWUBSelector(Ridge(), loss=loss, require={score: -enough}).fit(X, y)
    given = certify_predictions(y, X, loss=loss, require={score: -enough})
    for claim in (search.certificate_.claims.iloc[1], given.claims.iloc[1]):
        assert claim.measure.startswith(name)
        assert claim.measure.endswith("(errors capped at 15)")
        assert claim.observed == pytest.approx(9 if score == MSE else 3, rel=0.15)
    with pytest.warns(NotCertifiedWarning):
        search.set_params(require={score: -too_little}).fit(X, y)
    assert not search.cv_results_["passed"].any()
    with pytest.raises(NotCertifiedError):
        certify_predictions(y, X, loss=loss, require={score: -too_little})


@pytest.mark.parametrize(
    ("loss", "oracle"),
    [
        (AbsoluteError(1), mean_absolute_error),
        (SquaredError(1), mean_squared_error),
        (SquaredError(1, root=True), root_mean_squared_error),
        (PercentageError(1), mean_absolute_percentage_error),
        (CappedR2(1, 0, 1), lambda *given: 1 - r2_score(*given)),
    ],
)
def test_an_uncapped_error_is_scikit_learns(loss, oracle):
    X, y = steady_and_spiky(200)
    found = Objective(loss).uncapped_risk(y, X[:, 1], classes=None)
    assert found == pytest.approx(oracle(y, X[:, 1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_uncapped_log_loss_is_scikit_learns(dtype):
    y, p = np.array([1, 1, 0, 1]), np.array([0, 0.5, 0.25, 1], dtype)
    found = Objective(LogLoss()).uncapped_risk(y, p, classes=[0, 1])
    assert found == pytest.approx(log_loss(y, p), rel=1e-5)


def test_with_groups_an_uncapped_error_is_a_mean_over_the_groups():
    objective, errors = Objective(AbsoluteError(1), grouped=True), np.array([9.0, 1, 1, 1])
    groups = np.array([0, 1, 1, 1])
    assert objective.uncapped_risk(np.zeros(4), errors, classes=None, groups=groups) == 5


@SPLITS
@pytest.mark.parametrize(
    ("loss", "require"),
    [
        (AbsoluteError(2), {MAE: -0.4}),
        (SquaredError(1), {MSE: -0.2, RMSE: -0.5}),
        (PercentageError(0.5), {"neg_mean_absolute_percentage_error": -0.05}),
        (CappedR2(1, 10, 6), {"r2": 0.9}),
    ],
)
def test_the_best_that_needs_no_cap_wins(cv, loss, require):
    X, y = steady_and_spiky()
    X_new, y_new = steady_and_spiky(seed=1)
    assert certify_predictions(y_new, X_new, loss=loss).best_index == 1
    search = DDWUBSelector(Given(), {"column": [0, 1]}, loss=loss, require=require, cv=cv)
    search.fit(X, y, X_holdout=X_new, y_holdout=y_new)
    assert search.cv_results_["passed"].tolist() == [True, False]
    assert search.best_estimator_.column == 0
    given = certify_predictions(y_new, X_new, loss=loss, require=require)
    for certificate in (search.certificate_, given):
        assert certificate.best_index == 0
        assert Certificate.from_json(certificate.to_json()).verify() == certificate
    # The one that was passed over still counts in the other claims.
    assert given.risk_upper_bound == pytest.approx(given.evidence.selected.upper_limit(0.01 / 2))


@pytest.mark.parametrize(("spiky", "winner"), [([1], 2), ([2], 1), ([1, 2], 0)])
def test_the_sequence_goes_on_past_a_candidate_that_needs_the_cap(spiky, winner):
    # Later columns have a smaller median error and a larger mean error, so all three are tested.
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000)
    X = y[:, None] + np.where(rng.random((3000, 1)) < 0.2, [0.1, 0.5, 0.9], [0.1, 0.08, 0.06])
    X[-1, spiky] = 1e6
    options = {"scoring": "neg_median_absolute_error", "require": {MAE: -0.5}, "cv": 3}
    search = DDWUBSelector(Given(), {"column": range(3)}, **options)
    search.fit(X[:2000], y[:2000], X_holdout=X[2000:], y_holdout=y[2000:])
    assert search.cv_results_["passed"].tolist() == [j not in spiky for j in range(3)]
    assert search.best_index_ == search.best_estimator_.column == winner
    assert search.certificate_.verify().evidence.share == 1 / 3


@SPLITS
def test_when_only_the_cap_would_pass_a_model_the_error_says_so(cv):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    X = rng.normal(size=(4000, 2)) + 3 * y[:, None]
    tree = DecisionTreeClassifier(random_state=0)
    search = DDWUBSelector(tree, require={"neg_log_loss": -0.4}, cv=cv)
    with pytest.warns(NotCertifiedWarning, match="passed the tests.*without the cap, its log loss"):
        search.fit(X, y)
    assert not search.cv_results_["passed"].any()
    assert not hasattr(search, "best_estimator_")


def test_more_rows_are_not_advised_where_they_would_not_help():
    X, y = steady_and_spiky(100)
    with pytest.raises(NotCertifiedError, match=r"came closest.*without the cap, its MAE"):
        certify_predictions(y, X[:, 1], loss=AbsoluteError(2), require={MAE: -0.07})


def test_a_stored_winner_that_needed_the_cap_still_verifies(monkeypatch):
    X, y = steady_and_spiky()
    with monkeypatch.context() as patched:
        patched.setattr(RequirementRule, "meets_uncapped", lambda *_: True)
        certificate = certify_predictions(y, X, loss=AbsoluteError(2), require={MAE: -0.4})
    assert Certificate.from_json(certificate.to_json()).verify().best_index == 1
