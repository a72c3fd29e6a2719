"""The selector's bound against true risks that have a closed form."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.frozen import FrozenEstimator

from sklearn_ddwub import DDWUBSelector, certify
from sklearn_ddwub.bounds import clopper_pearson_upper

from .models import Column, Guesser, Troubled, noisy_copies

DELTA = 0.2
RISKS = np.linspace(0.3, 0.32, 12)
GRID = {"column": range(len(RISKS))}


def too_often(misses):
    return binomtest(sum(misses), len(misses), DELTA, alternative="greater").pvalue < 1e-3


@pytest.mark.parametrize("mode", ["shuffled", "sorted by class", "frozen and sorted"])
@pytest.mark.simulation
def test_bound_is_false_no_more_often_than_delta_and_the_uncorrected_one_is(mode):
    rng, misses, uncorrected = np.random.default_rng(1), [], []
    frozen = {str(j): FrozenEstimator(Column(j).fit(None, None)) for j in GRID["column"]}
    for seed in range(150):
        X, y = noisy_copies(rng, 200, RISKS)
        order = np.arange(len(y)) if mode == "shuffled" else np.argsort(y, kind="stable")
        candidates = (frozen,) if mode.startswith("frozen") else (Column(), GRID)
        search = DDWUBSelector(*candidates, holdout=0.5, delta=DELTA, random_state=seed)
        search.fit(X[order], y[order])
        n, risk = len(search.holdout_indices_), RISKS[search.best_index_]
        misses.append(search.risk_upper_bound_ < risk)
        errors = round(search.empirical_risk_ * n)
        uncorrected.append(clopper_pearson_upper(errors, n, DELTA) < risk)
    assert not too_often(misses)
    assert too_often(uncorrected)


@pytest.mark.simulation
def test_bound_after_cross_validation_holds_and_the_cross_validated_score_does_not():
    rng, misses, naive = np.random.default_rng(2), [], []
    for seed in range(100):
        X, y = noisy_copies(rng, 200, RISKS)
        search = DDWUBSelector(Column(), GRID, cv=2, race=seed % 2 == 1, delta=DELTA).fit(X, y)
        risk, n = RISKS[search.best_index_], len(search.train_indices_)
        misses.append(search.risk_upper_bound_ < risk)
        naive.append(clopper_pearson_upper(round((1 - search.best_score_) * n), n, DELTA) < risk)
    assert not too_often(misses)
    assert too_often(naive)


@pytest.mark.simulation
def test_bound_on_a_new_group_holds_and_one_that_ignores_groups_does_not():
    rng, misses, by_rows = np.random.default_rng(3), [], []
    for _ in range(60):
        X, y = noisy_copies(rng, 40, RISKS[:4])
        groups = np.repeat(np.arange(40), 20)  # the rows of a group are right or wrong together
        X, y = X[groups] * np.linspace(1, 2, 800)[:, None], y[groups]  # alike, but not copies
        search = DDWUBSelector(Column(), {"column": range(4)})
        search.set_params(delta=DELTA).fit(X, y, groups=groups)
        misses.append(search.risk_upper_bound_ < RISKS[search.best_index_])
        held_out = search.holdout_indices_
        search.set_params(cv=[(search.train_indices_, held_out)]).fit(X, y)
        by_rows.append(search.risk_upper_bound_ < RISKS[search.best_index_])
    assert not too_often(misses)
    assert too_often(by_rows)


@pytest.mark.parametrize("cv", [None, 3])
def test_selected_model_never_saw_a_held_out_row(columns, cv):
    X, y = columns
    search = DDWUBSelector(Column(), {"column": range(6)}, cv=cv).fit(X, y)
    np.testing.assert_array_equal(search.best_estimator_.X_, X[search.train_indices_])
    assert sorted([*search.train_indices_, *search.holdout_indices_]) == list(range(len(y)))
    assert len(search.holdout_indices_) == 100


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    "options", [{}, {"cv": 2}, {"refit": lambda results: 7}, {"prior": np.arange(1, 21)}]
)
def test_unseeded_model_reproduces_the_empirical_risk(classification, n_jobs, options):
    X, y = classification
    search = DDWUBSelector(Guesser(), {"tag": range(20)}, n_jobs=n_jobs, random_state=None)
    held_out = search.set_params(**options).fit(X, y).holdout_indices_
    risk = np.mean(search.predict(X[held_out]) != y[held_out])
    assert risk == search.empirical_risk_ == search.certificate_.empirical_risk
    assert risk == search.cv_results_["holdout_risk"][search.best_index_]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_first_empirical_minimiser_wins_and_is_certified_as_by_certify(columns, n_jobs):
    X, y = columns
    order = [3, 1, 0, 2, 0, 5]
    search = DDWUBSelector(Column(), {"column": order}, n_jobs=n_jobs).fit(X, y)
    losses = ((X > 0) != y[:, None])[search.holdout_indices_][:, order]
    np.testing.assert_array_equal(search.cv_results_["holdout_risk"], losses.mean(axis=0))
    assert search.best_index_ == search.certificate_.best_index == 2
    assert search.bounds_ == certify(losses).bounds
    assert search.risk_lower_bound_ < search.empirical_risk_ < search.risk_upper_bound_


def test_prior_picks_the_smallest_limit(columns):
    prior = np.array([1e-30, 1, 1, 1, 1, 1]) / 5
    search = DDWUBSelector(Column(), {"column": range(6)}, prior=prior).fit(*columns)
    errors = np.round(search.cv_results_["holdout_risk"] * 100)
    limits = clopper_pearson_upper(errors, 100, 0.05 * prior)
    assert search.best_index_ == limits.argmin() != errors.argmin()
    assert search.risk_upper_bound_ == pytest.approx(limits.min())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_only_a_rival_that_failed_on_the_held_out_rows_still_counts(columns):
    sound = [Troubled(column) for column in range(3)]
    alone, in_fit, in_predict = (
        DDWUBSelector(sound + rivals).fit(*columns)
        for rivals in (
            [],
            [Troubled(trouble="raise in fit")],
            [Troubled(trouble="raise in predict")],
        )
    )
    assert in_fit.bounds_ == alone.bounds_
    errors = round(alone.empirical_risk_ * 100)
    assert in_predict.risk_upper_bound_ == pytest.approx(
        clopper_pearson_upper(errors, 100, 0.05 / 8)
    )


def test_finalists_tighten_the_bound_and_ub_still_counts_the_grid(columns):
    plain, with_cv = (
        DDWUBSelector(Column(), {"column": range(6)}, cv=cv).fit(*columns) for cv in (None, 5)
    )
    assert np.isfinite(with_cv.cv_results_["holdout_risk"]).tolist() == [True] + [False] * 5
    assert with_cv.bounds_["ub"] == plain.bounds_["ub"]
    errors = round(plain.empirical_risk_ * 100)
    assert with_cv.risk_upper_bound_ == pytest.approx(clopper_pearson_upper(errors, 100, 0.05))
