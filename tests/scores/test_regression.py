"""Default caps, regression scores and error quantiles, through the public interface."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict

from sklearn_ddwub import Certificate, DDWUBSelector, certify_predictions
from sklearn_ddwub._scores.regression_scores import LossRatio
from sklearn_ddwub.bounds import ratio_upper
from sklearn_ddwub.certificate._storage import checksum
from sklearn_ddwub.losses import (
    AbsoluteError,
    CappedR2,
    CustomLoss,
    PercentageError,
    SquaredError,
    ToleranceLoss,
)
from sklearn_ddwub.plots import BoundComparisonDisplay, CandidateRankingDisplay, HoldoutSizeDisplay

X, Y = load_diabetes(return_X_y=True)
ALPHAS = {"alpha": [0.01, 0.1, 1]}
MEDIAN, MAPE = "neg_median_absolute_error", "neg_mean_absolute_percentage_error"
# A target that a line predicts well, so that cross-validation lowers the cap.
EASY = 100 + 400 * X[:, 0] + np.random.default_rng(0).normal(size=len(X))


def fit(y=Y, grid=ALPHAS, **options):
    return DDWUBSelector(Ridge(), grid, **options).fit(X, y)


def held_out_errors(search, y=Y):
    rows = search.holdout_indices_
    return abs(search.predict(X[rows]) - y[rows])


def largest_distance(y):
    return rounded_up(abs(y - y.mean(axis=0)).max())


def rounded_up(cap):
    unit = 10.0 ** (math.floor(math.log10(cap)) - 2)
    return math.ceil(cap / unit) * unit


def shortfall(y_true, y_pred):
    return np.clip(y_true - y_pred, 0, 50)


@pytest.mark.parametrize(
    "scoring", [None, "r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]
)
def test_the_default_cap_is_in_the_headline_in_the_target_s_units(scoring):
    search = fit(scoring=scoring)
    cap = largest_distance(Y[search.train_indices_])
    assert f"errors capped at {cap:.7g})" in search.certificate_.claim
    assert "cap was reached on 0 of the 111 held-out rows (0%)" in str(search.certificate_)
    assert not hasattr(search, "score_lower_bound_")


@pytest.mark.parametrize(
    ("distance", "cap"),
    [(194.0785, "195"), (0.1 + 0.2, "0.3"), (0.0012341, "0.00124"), (999.5, "1000")],
)
def test_a_default_cap_is_brief_and_is_the_one_that_was_used(distance, cap):
    search = DDWUBSelector(DummyRegressor(), scoring="neg_mean_absolute_error")
    search.fit(X[:2], [-distance, distance], X_holdout=X[2:9], y_holdout=np.full(7, 1e6))
    assert f"(errors capped at {cap})" in search.certificate_.claim
    assert search.empirical_risk_ == pytest.approx(float(cap), rel=1e-12)


def test_the_default_bound_is_on_the_squared_error_and_its_root_is_shown():
    search = fit()
    assert search.empirical_risk_ == pytest.approx(np.mean(held_out_errors(search) ** 2))
    root = math.ceil(100 * search.risk_upper_bound_**0.5) / 100
    assert f"capped RMSE at most {root:.2f})" in search.certificate_.claim


@pytest.mark.parametrize("scoring", [None, "r2", "neg_mean_absolute_error", MAPE])
def test_folds_lower_the_cap_by_the_leader_s_errors_and_held_out_rows_never_move_it(scoring):
    train, folds = slice(300), KFold(3)
    guesses = cross_val_predict(Ridge(1e-3), X[train], EASY[train], cv=folds)
    errors = abs(guesses - EASY[train]) * (100 / EASY[train] if scoring == MAPE else 1)
    for shift in (0, 1e4):
        search = DDWUBSelector(Ridge(), {"alpha": [10, 1e-3, 1]}, scoring=scoring, cv=folds)
        search.fit(X[train], EASY[train], X_holdout=X[300:], y_holdout=EASY[300:] + shift)
        assert f"errors capped at {rounded_up(1.5 * errors.max()):.7g}" in search.certificate_.claim
    assert "cap was reached on 142 of the 142 held-out rows (100%)" in str(search.certificate_)


def test_folds_never_raise_a_cap_or_lower_a_given_one_or_lower_it_to_rounding():
    poor = fit(grid={"alpha": [1e3]}, cv=3)
    assert f"at {largest_distance(Y[poor.train_indices_]):.7g})" in poor.certificate_.claim
    assert "capped at 500)" in fit(EASY, cv=3, loss=AbsoluteError(500)).certificate_.claim
    exact = DDWUBSelector(LinearRegression(), cv=3).fit(X, X[:, 0])
    assert f"at {largest_distance(X[exact.train_indices_, 0]):.7g})" in exact.certificate_.claim


@pytest.mark.parametrize("cv", [None, 3])
def test_held_out_scores_equal_their_definitions(cv):
    median = fit(scoring=MEDIAN, cv=cv)
    rows = median.holdout_indices_
    assert -median.empirical_risk_ == metrics.get_scorer(MEDIAN)(median, X[rows], Y[rows])
    assert median.score_lower_bound_ == -median.risk_upper_bound_

    mape = fit(scoring=MAPE, loss=PercentageError(50), cv=cv)
    assert -mape.empirical_risk_ == pytest.approx(metrics.get_scorer(MAPE)(mape, X[rows], Y[rows]))

    r2 = fit(scoring="r2", cv=cv)
    constant_errors = Y[rows] - Y[r2.train_indices_].mean()
    ratio = np.sum(held_out_errors(r2) ** 2) / np.sum(constant_errors**2)
    assert r2.empirical_risk_ == pytest.approx(ratio)


def test_r2_with_the_held_out_mean_and_a_high_cap_is_scikit_learn_s():
    guesses = Ridge(0.1).fit(X, Y).predict(X)
    found = certify_predictions(Y, guesses, scoring="r2", loss=CappedR2(1000, Y.mean()))
    assert 1 - found.empirical_risk == pytest.approx(metrics.r2_score(Y, guesses))


def test_a_lowered_cap_leaves_the_constant_s_errors_as_they_were():
    search = fit(EASY, {"alpha": [1e-3]}, scoring="r2", cv=3)
    rows = search.holdout_indices_
    assert 1 - search.empirical_risk_ == pytest.approx(search.score(X[rows], EASY[rows]), abs=1e-3)
    assert 1 - search.risk_upper_bound_ > 0.99
    assert "and the constant's at" in search.certificate_.claim


def test_a_target_of_zero_reaches_the_cap_of_the_percentage_error():
    found = certify_predictions([0, 0, 10, -10], [0, 1e-3, 11, -8], scoring=MAPE)
    assert found.empirical_risk == pytest.approx(1.3 / 4)
    assert "errors capped at 100%" in found.claim
    assert "1 of the 4 held-out rows" in str(found)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": 3},
        {"prior": [1, 2, 5]},
        {"scoring": "r2"},
        {"scoring": MEDIAN},
        {"scoring": MAPE},
        {"scoring": "explained_variance"},
        {"loss": SquaredError(1, limit="kl")},
        {"loss": ToleranceLoss(50)},
        {"loss": CustomLoss(shortfall, (0, 50))},
    ],
)
def test_an_interval_is_an_order_statistic_of_the_uncapped_errors_and_survives_json(options):
    search = fit(**options)
    certificate, errors = search.certificate_, np.sort(held_out_errors(search))
    share = certificate.evidence.weight if "cv" in options else 1 / 3
    share = options["prior"][search.best_index_] / 8 if "prior" in options else share
    expected = errors[int(stats.binom.ppf(1 - 0.05 * share, len(errors), 0.8))]
    margin = certificate.error_quantile(0.8)
    assert expected <= margin <= expected * (1 + 2**-12)

    loaded = Certificate.from_json(certificate.to_json()).verify()
    assert (loaded, loaded.error_quantile(0.8)) == (certificate, margin)
    assert loaded.with_delta(1e-4).error_quantile(0.8) == loaded.error_quantile(0.8, 1e-4) > margin
    predictions = search.predict(X)
    expected_ends = predictions - margin, predictions + margin
    np.testing.assert_array_equal(search.predict_interval(X, coverage=0.8), expected_ends)


def test_an_interval_of_several_outputs_covers_all_of_them():
    y = np.column_stack([Y, 300 - Y[::-1]])
    search = DDWUBSelector(Ridge(), ALPHAS, scoring="r2").fit(X, pd.DataFrame(y))
    low, high = search.predict_interval(X[search.holdout_indices_], 0.5)
    inside = (low <= y[search.holdout_indices_]) & (y[search.holdout_indices_] <= high)
    assert inside.all(axis=1).sum() == stats.binom.ppf(1 - 0.05 / 3, 111, 0.5) + 1
    assert "r2_score only selected it" in search.certificate_.claim


@settings(max_examples=50, deadline=None)
@given(st.floats(0, 1e300))
def test_an_error_of_any_size_is_rounded_against_us(error):
    found = certify_predictions(np.zeros(10), np.full(10, error), scoring=MEDIAN)
    assert error * (1 - 2**-12) - 1e-310 <= found.risk_lower_bound <= error
    assert error <= found.risk_upper_bound <= error * (1 + 2**-12) + 1e-310


@settings(max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 1)), min_size=3, max_size=20))
def test_the_losses_of_r2_are_rounded_against_us(pairs):
    losses, constant_losses = np.transpose(pairs)
    exact, measured = (
        ratio_upper(losses, constant_losses, 0.1),
        LossRatio.of(*np.transpose(pairs), 1),
    )
    assert exact * (1 - 1e-6) <= measured.upper_limit(0.1) <= exact * 1.003
    assert exact * (1 - 1e-6) <= measured.as_rival().upper_limit(0.1) <= exact * 1.14
    assert measured.as_rival().is_consistent()


def test_a_large_sample_of_r2_is_kept_small_and_nearly_as_tight():
    losses, constant_losses = np.random.default_rng(0).random((2, 150_000)) * [[0.1], [1]]
    measured = LossRatio.of(losses, constant_losses, 1)
    assert len(measured.histogram) < 8 * 140_000
    assert measured.risk < measured.upper_limit(0.05) < 1.02 * measured.risk


@pytest.mark.parametrize("options", [{"scoring": MEDIAN}, {"loss": CappedR2(1, 2)}], ids=str)
def test_too_few_rows_give_an_infinite_bound_that_prints_plots_and_is_stored(options):
    found = certify_predictions([2, 2, 2], {"a": [2, 2.5, 3], "b": [0, 0, 0]}, **options)
    assert found.risk_upper_bound == math.inf
    assert "infinity" in found.claim
    assert json.loads(found.to_json())["risk_upper_bound"] is None
    assert Certificate.from_json(found.to_json()).verify() == found
    for display in (BoundComparisonDisplay, CandidateRankingDisplay, HoldoutSizeDisplay):
        display.from_certificate(found).figure_.canvas.draw()
    with pytest.warns(UserWarning, match="at least 36 held-out rows"):
        assert found.error_quantile(0.9) == math.inf


def test_the_rows_that_the_warning_asks_for_are_enough():
    found = certify_predictions(np.zeros(36), np.ones((36, 2)), scoring=MEDIAN)
    assert found.error_quantile(0.9) == 1


def test_errors_of_other_rows_are_refused_in_a_file():
    document, other = (json.loads(fit(holdout=n).certificate_.to_json()) for n in (100, 101))
    winners = [each["evidence"]["measurements"][each["best_index"]] for each in (document, other)]
    winners[0]["errors"] = winners[1]["errors"]
    with pytest.raises(ValueError, match="contradict themselves"):
        Certificate.from_json(json.dumps(document | {"checksum": checksum(document)}))


def test_format_1_has_no_errors_and_says_so():
    files = (Path(__file__).parents[1] / "certificate" / "format_1").glob("*.json")
    texts = [text for path in files if "capped" in (text := path.read_text(encoding="utf-8"))]
    assert texts
    for certificate in map(Certificate.from_json, texts):
        with pytest.raises(ValueError, match=r"format 1 did not store|groups"):
            certificate.error_quantile()


GROUPS = np.arange(len(X)) // 2
FROZEN = [FrozenEstimator(DummyRegressor().fit(X, Y))]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DDWUBSelector(Ridge()).fit(X, Y, groups=GROUPS).predict_interval(X), "groups"),
        (
            lambda: DDWUBSelector(LogisticRegression()).fit(X, Y > 140).predict_interval(X),
            "A classifier",
        ),
        (lambda: fit().predict_interval(X, coverage=90), "0.9 for 90%"),
        (lambda: fit(np.column_stack([Y, Y]), loss=CappedR2()), "one output"),
        (lambda: DDWUBSelector(FROZEN, scoring="r2").fit(X, Y), r"CappedR2\(cap="),
        (lambda: certify_predictions(Y, Y, loss=CappedR2(cap=5)), r"constant=\.\.\."),
        (lambda: certify_predictions([1, 2], [np.inf] * 2, scoring=MEDIAN), "infinite"),
        (lambda: CappedR2(0), "cap must be"),
        (lambda: CappedR2(1, np.nan), "constant must be"),
    ],
)
def test_what_cannot_be_certified_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
