import json
import pickle
import warnings
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import DDWUBSelector, NotCertifiedError, NotCertifiedWarning

pytestmark = pytest.mark.filterwarnings("error::sklearn_ddwub.NotCertifiedWarning")
GRID = {"var_smoothing": [1e-9, 10.0]}


class Spy(GaussianNB):
    """Notes the rows that it meets, and calls `on_predict` before it predicts any."""

    met: ClassVar[set] = set()
    on_predict = staticmethod(lambda X: None)

    def fit(self, X, y):
        self.met.update(X.index)
        return super().fit(X, y)

    def predict(self, X):
        self.on_predict(X)
        self.met.update(X.index)
        return super().predict(X)


def selector(sealed, grid=GRID, **settings):
    return DDWUBSelector(Spy(), grid, holdout=sealed, **settings)


def attempts(sealed):
    return json.loads(sealed.path.read_text())["attempts"]


def refused(search, X, y, match, **params):
    with pytest.warns(NotCertifiedWarning, match=match) as caught:
        search.fit(X, y, **params)
    assert len(caught) == 1
    with pytest.raises(NotCertifiedError, match=match):
        _ = search.certificate_
    return search


def interrupt(search, X, y, monkeypatch):
    def stop(X):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Spy, "on_predict", staticmethod(stop))
        with pytest.raises(KeyboardInterrupt):
            search.fit(X, y)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cv": 3, "race": True},
        {"cv": 3, "ensemble": True, "scoring": "neg_brier_score"},
        {"baseline": GaussianNB(), "scoring": ["accuracy", "f1"], "refit": "f1"},
        {"require": {"accuracy": 0.6}},
        {"refit": False, "random_state": None},
        pytest.param({"n_jobs": 2, "cv": 2}, marks=pytest.mark.processes),
    ],
    ids=lambda settings: "-".join(settings),
)
def test_search_trains_on_open_rows_is_certified_on_the_others_and_can_be_repeated(
    sealed, first, settings
):
    opened = sealed.open_rows(*first)[0].index.tolist()
    search = DDWUBSelector(GaussianNB(), GRID, holdout=sealed, **settings).fit(*first)
    assert search.train_indices_.tolist() == opened
    assert search.holdout_indices_.tolist() == sorted({*range(400)} - {*opened})
    assert "attempt 1 " in str(search.certificate_.verify())

    stored = sealed.path.read_bytes()
    again = clone(pickle.loads(pickle.dumps(search))).set_params(n_jobs=None).fit(*first)
    assert again.certificate_ == search.certificate_
    assert sealed.open_rows(*first)[0].index.tolist() == opened
    assert sealed.path.read_bytes() == stored


def test_repeat_may_come_in_another_container(sealed, first):
    X, y = (each.to_numpy() for each in first)
    search = DDWUBSelector(DecisionTreeClassifier(random_state=0), holdout=sealed)
    labels = np.array(["no", "yes"])[y]
    given = [(X, labels), (pl.DataFrame(X), pl.Series(labels)), (sparse.csr_array(X), list(labels))]
    assert len({search.fit(*each).risk_upper_bound_ for each in given}) == 1


def test_repeat_of_a_regression_may_differ_by_rounding_and_order(sealed, first):
    X, y = first[0][["a", "b"]], first[0]["c"]
    search = DDWUBSelector(Ridge(), holdout=sealed)
    bound = search.fit(X, y).risk_upper_bound_
    assert search.fit(X[::-1] * (1 + 1e-12), y[::-1]).risk_upper_bound_ == pytest.approx(bound)


@pytest.mark.parametrize("unit", [1, 1e-5])
def test_other_subgroups_get_no_certificate_whatever_the_unit_of_y(sealed, first, unit):
    X, y = first[0][["a", "b"]], first[0]["c"] * unit
    search = DDWUBSelector(Ridge(), holdout=sealed, scoring="neg_mean_squared_error")
    certificate = search.fit(X, y, subgroups=X["a"] > 0).certificate_
    refused(search, X, y, "other results", subgroups=X["b"] > 0)
    refused(search, X, y, "other results", subgroups=X["a"] <= 0)  # the same bounds, swapped
    assert search.fit(X, y, subgroups=X["a"] > 0).certificate_ == certificate


@pytest.mark.parametrize("size", [1, 2])
def test_groups_are_the_ids(sealed, first, size):
    groups = np.random.default_rng(0).permutation(400) // size
    opened = sealed.open_rows(*first, groups)[2]
    search = selector(sealed, cv=3).fit(*first, groups=groups)
    assert groups[search.train_indices_].tolist() == opened.tolist()
    assert search.certificate_.n_samples == (400 - len(opened)) / size


@pytest.mark.parametrize("others", [[], [GaussianNB()]])
def test_frozen_candidates_are_scored_on_the_sealed_rows_alone(sealed, first, others):
    X_open, y_open = sealed.open_rows(*first)
    frozen = FrozenEstimator(GaussianNB().fit(X_open, y_open))
    search = DDWUBSelector([frozen, *others], holdout=sealed, baseline=GaussianNB()).fit(*first)
    assert search.certificate_.n_samples == 400 - len(X_open)


@pytest.mark.parametrize("settings", [{"cv": 2}, {"baseline": Spy()}, {"cv": 2, "ensemble": True}])
def test_rows_are_spent_before_the_first_is_scored(sealed, first, monkeypatch, settings):
    opened, recorded = sealed.open_rows(*first)[0].index, []

    def look(X):
        if not X.index.isin(opened).all():
            recorded.append(len(attempts(sealed)))

    monkeypatch.setattr(Spy, "on_predict", staticmethod(look))
    selector(sealed, **settings).fit(*first)
    assert set(recorded) == {1}


def test_other_search_keeps_the_split_and_is_told_when_and_on_what_it_was_spent(sealed, first):
    before = selector(sealed).fit(*first)
    message = r"spent on 20\d\d-\d\d-\d\d .*attempt 1, on a search of 2 candidates \(Spy\)"
    other = refused(selector(sealed, {"var_smoothing": [1e-9, 20.0]}), *first, message)
    assert other.holdout_indices_.tolist() == before.holdout_indices_.tolist()
    assert other.score(*first) > 0.7
    assert selector(sealed).fit(*first).certificate_ == before.certificate_


@pytest.mark.parametrize(
    "change",
    [{"delta": 0.1}, {"random_state": 1}, {"scoring": "f1"}, {"cv": 2}, {"baseline": GaussianNB()}],
)
def test_other_settings_get_no_certificate(sealed, first, change):
    selector(sealed).fit(*first)
    refused(selector(sealed, **change), *first, "other candidates or settings")


def test_other_predictions_get_no_certificate_even_with_as_many_errors(sealed, first):
    X, y = first
    search = selector(sealed, {}).fit(X, y)
    test, risk = search.holdout_indices_, search.empirical_risk_
    is_right = search.predict(X.iloc[test]) == y[test]
    pair = [test[(y[test] == 1) & (is_right == each)][0] for each in (True, False)]
    swapped = X.copy()
    swapped.iloc[pair] = X.iloc[pair[::-1]].to_numpy()
    assert refused(search, swapped, y, "other results").empirical_risk_ == risk


@pytest.mark.parametrize("cv", [None, 2])
def test_search_that_fails_its_requirement_spends_the_rows(sealed, first, cv):
    for _ in range(2):
        refused(selector(sealed, cv=cv, require={"accuracy": 0.99}), *first, "has spent")
    with pytest.raises(ValueError, match=r"`require` needs a certificate.*were spent"):
        selector(sealed, cv=cv, require={"accuracy": 0.5}).fit(*first)


def test_failure_is_recorded_even_if_its_warning_is_an_error(sealed, first):
    with warnings.catch_warnings(action="error"), pytest.raises(NotCertifiedWarning):
        selector(sealed, require={"accuracy": 0.99}).fit(*first)
    assert attempts(sealed)[0]["results"] == []


def test_requirement_is_not_met_by_changing_the_features(sealed, first):
    X, y = first
    search = refused(selector(sealed, require={"accuracy": 0.7}), X[["b"]], y, "has spent")
    with pytest.raises(ValueError, match="other results"):
        search.fit(X, y)


def test_interrupted_search_may_be_finished_only_as_it_was(sealed, first, monkeypatch):
    X, y = first
    interrupt(selector(sealed), X, y, monkeypatch)
    refused(selector(sealed, {}), X, y, "other candidates.*Finish that search")
    refused(selector(sealed), X[["a"]], y, "other data")
    assert "attempt 1 " in str(selector(sealed).fit(X, y).certificate_)
    assert len(attempts(sealed)) == 1


@pytest.mark.parametrize("settings", [{}, {"cv": 2}, {"cv": 2, "baseline": GaussianNB()}])
def test_search_in_which_no_candidate_can_be_fitted_spends_nothing(sealed, first, settings):
    with pytest.raises(ValueError, match="failed"):
        selector(sealed, {"var_smoothing": [-1]}, **settings).fit(*first)
    assert not attempts(sealed)


def test_search_that_fails_on_a_sealed_row_spends_them(sealed, first):
    X, y = first
    X = X.where(pd.Series(X.index.isin(sealed.open_rows(X, y)[0].index)), axis=0)
    with pytest.raises(ValueError, match="NaN"):
        selector(sealed).fit(X, y)
    assert len(attempts(sealed)) == 1


def test_new_sealed_rows_open_the_spent_ones_for_the_next_attempt(sealed, first, table):
    selector(sealed).fit(*first)
    opened = sealed.open_rows(*table)[0].index
    assert opened[:400].tolist() == [*range(400)]
    second = selector(sealed, {}).fit(*table)
    assert second.train_indices_.tolist() == opened.tolist()
    assert second.certificate_.n_samples == 600 - len(opened)
    assert "attempt 2 " in str(second.certificate_)
    assert sealed.open_rows(*table)[0].index.equals(opened)
    refused(selector(sealed), *first, "No sealed row is left")


@pytest.mark.parametrize("n_rows", [400, 600])
def test_search_that_is_overtaken_by_another_gets_no_certificate(sealed, table, n_rows):
    X, y = table
    other = DDWUBSelector(GaussianNB(), holdout=sealed)
    search = selector(sealed, cv=2, refit=lambda _: other.fit(X[:400], y[:400]).best_index_)
    refused(search, X[:n_rows], y[:n_rows], r"were spent.*\(GaussianNB\)")
    assert "attempt 1 " in str(other.certificate_)
    assert len(attempts(sealed)) == 1 + (n_rows > 400)  # what it scored is spent all the same


def test_sealed_copy_of_an_open_row_is_never_scored(sealed, first):
    original = np.r_[np.arange(400), np.arange(300)]
    X, y = (each.iloc[original].reset_index(drop=True) for each in first)
    opened = sealed.open_rows(X, y)[0].index
    search = selector(sealed, cv=2).fit(X, y)
    assert search.train_indices_.tolist() == opened.tolist()
    assert sorted(original[search.holdout_indices_]) == sorted({*original} - {*original[opened]})
    assert "among rows that have no open copy" in search.certificate_.claim


@pytest.mark.parametrize("cause", ["time", "own folds", "labels", "several metrics"])
def test_search_without_a_certificate_leaves_the_sealed_rows_alone(sealed, first, cause):
    X, y = (each.set_axis(np.arange(400) // (1 + (cause == "labels"))) for each in first)
    settings = {
        "time": {"cv": TimeSeriesSplit(2)},
        "own folds": {"cv": list(ShuffleSplit(2, random_state=0).split(X))},
        "several metrics": {"scoring": ["accuracy", "f1"], "refit": False},
    }.get(cause, {})
    Spy.met.clear()
    search = refused(selector(sealed, **settings), X, y, "open rows alone")
    with warnings.catch_warnings(action="ignore"):
        opened = sealed.open_rows(X, y)[0].index
    assert Spy.met == set(opened)
    assert X.index[search.train_indices_].equals(opened)
    assert not attempts(sealed)


def test_kernel_works_with_and_without_a_certificate(sealed, first):
    kernel, y = first[0].to_numpy() @ first[0].to_numpy().T, first[1].to_numpy()
    search = DDWUBSelector(SVC(kernel="precomputed"), holdout=sealed, cv=TimeSeriesSplit(2))
    assert refused(search, kernel, y, "open rows alone").score(kernel, y) > 0.7
    assert search.set_params(cv=None).fit(kernel, y).score_lower_bound_ > 0.7


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_rows_that_the_folds_never_test_are_not_scored(sealed, first):
    folds = np.arange(400) % 3 - 1
    search = selector(sealed, cv=PredefinedSplit(folds)).fit(*first, groups=np.arange(400))
    assert set(folds[search.holdout_indices_]) == {0, 1}


def test_open_rows_are_not_mistaken_for_the_whole_table(sealed, first):
    refused(selector(sealed), *sealed.open_rows(*first), "Pass all rows")


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda search, X, y: search.fit(X, y, X_holdout=X, y_holdout=y), "both name"),
        (lambda search, X, y: search.set_params(cv=ShuffleSplit(1)).fit(X, y), "both name"),
        (lambda search, X, y: cross_val_score(search, X, y, error_score="raise"), "parts of"),
        (lambda search, X, y: BaggingClassifier(search).fit(X, y), "parts of"),
        (lambda search, X, y: DDWUBSelector(search).fit(X, y), "parts of"),
    ],
)
def test_call_that_contradicts_the_seal_is_refused_before_it_is_used(sealed, first, run, message):
    with pytest.raises(ValueError, match=message):
        run(selector(sealed), *first)
    assert not sealed.path.exists()


def test_pipeline_step_that_drops_the_index_is_refused(sealed, first):
    sealed.open_rows(*first)
    with pytest.raises(ValueError, match="drops the index"):
        make_pipeline(Normalizer(), selector(sealed)).fit(*first)
