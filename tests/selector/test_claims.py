from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import TimeSeriesSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import Certificate, DDWUBSelector, NotCertifiedWarning, certify_predictions
from sklearn_ddwub.losses import ZeroOneLoss

X, Y = make_classification(300, n_features=6, n_informative=4, flip_y=0.1, random_state=0)
SUBGROUPS = pd.DataFrame({"sex": np.where(X[:, 0] > 0, "f", "m")}, index=np.arange(300)[::-1])
METRICS = ["accuracy", "recall", "specificity"]
TREE, DEPTHS = DecisionTreeClassifier(random_state=0), {"max_depth": [2, 3, 5]}
STUMP = DecisionTreeClassifier(max_depth=1, random_state=0)


class Counted(LogisticRegression):
    calls = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        self.calls.append(("fit", self.C, len(X), sample_weight is not None))
        return super().fit(X, y, sample_weight)

    def predict(self, X):
        self.calls.append(("predict", self.C))
        return super().predict(X)


@pytest.fixture
def calls():
    Counted.calls.clear()
    return Counted.calls


def selector(estimator=TREE, grid=DEPTHS, **options):
    options = {"scoring": METRICS, "refit": "accuracy", "baseline": STUMP} | options
    return DDWUBSelector(estimator, grid, **options)


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"n_jobs": 2}])
def test_the_claims_are_about_the_kept_model_on_the_held_out_rows(options):
    search = selector(**options).fit(X, Y, subgroups=SUBGROUPS)
    train, test, found = search.train_indices_, search.holdout_indices_, search.certificate_
    baseline = clone(STUMP).fit(X[train], Y[train])
    said = {"winner": search.predict(X[test]), repr(STUMP): baseline.predict(X[test])}
    # One model that pays the winner's share of delta has the same other claims.
    alone = certify_predictions(
        Y[test],
        said,
        scoring=METRICS,
        subgroups=SUBGROUPS.iloc[test],
        baseline=repr(STUMP),
        delta=0.05 * found.evidence.share,
    )
    ours, theirs = (each.claims.drop(columns="level")[1:] for each in (found, alone))
    pd.testing.assert_frame_equal(ours, theirs)
    assert found.claims["bound"][0] == search.score_lower_bound_
    assert found.n_candidates == 3
    assert not hasattr(STUMP, "tree_")
    assert Certificate.from_json(found.to_json()).verify() == found


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("refit", [True, False])
def test_other_claims_cost_the_baseline_s_fit_and_the_winner_s_predictions(cv, refit, calls):
    search = DDWUBSelector(Counted(), {"C": [0.001, 1]}, cv=cv, refit=refit).fit(X, Y)
    before = calls.copy()
    calls.clear()
    search.set_params(baseline=Counted(C=7)).fit(X, Y, subgroups=SUBGROUPS)
    winner = ("predict", search.best_params_["C"])
    assert calls == [("fit", 7, 225, False), ("predict", 7), *before, winner]
    assert len(search.certificate_.claims) == 4
    assert hasattr(search, "best_estimator_") == refit


def test_one_metric_in_a_list_is_one_claim():
    plain = DDWUBSelector(TREE, DEPTHS, scoring="recall").fit(X, Y)
    listed = selector(scoring=["recall"], refit="recall", baseline=None).fit(X, Y)
    # Only the name under which `require` finds the score is added.
    named = replace(plain.certificate_.deciding, alias="recall")
    assert listed.certificate_ == replace(plain.certificate_, deciding=named)


def test_metrics_that_cannot_be_certified_are_named_and_take_no_level():
    scoring = {
        "sens": "recall",
        "again": "recall",
        "spec": make_scorer(recall_score, pos_label=0),
        "own": lambda model, X, y: 1.0,
    }
    found = selector(scoring=scoring, refit="sens", baseline=None).fit(X, Y).certificate_
    assert found.claims["measure"].tolist() == ["recall", "recall (positive class 0)"]
    assert found.claims["level"].tolist() == [0.025, 0.025]
    assert "'own' is in cv_results_, but is not certified" in str(found)


def test_a_weighted_search_claims_unweighted_values_under_one_name():
    search = selector(scoring=None, refit=True)
    found = search.fit(X, Y, subgroups=SUBGROUPS, sample_weight=1 + Y).certificate_
    assert set(found.claims["measure"]) == {"error rate"}
    assert "hold at once with 95% confidence, ignoring sample weights" in str(found)
    assert "baseline was trained afresh" in str(found)


def test_a_loss_is_certified_alone():
    found = selector(loss=ZeroOneLoss()).fit(X, Y, subgroups=SUBGROUPS).certificate_
    assert set(found.claims["measure"]) == {"accuracy"}


@pytest.mark.filterwarnings("ignore:.*[Ss]cor")
def test_a_metric_that_the_winner_cannot_give_keeps_its_level_and_a_trivial_bound():
    search = selector(SVC(), {"C": [1]}, scoring=["accuracy", "neg_brier_score"], baseline=None)
    with pytest.warns(UserWarning, match="could not be measured"):
        found = search.fit(X, Y, subgroups=SUBGROUPS).certificate_
    assert found.claims["bound"][3:].tolist() == [np.inf] * 3
    assert found.claims["level"].sum() == pytest.approx(0.05)
    assert Certificate.from_json(found.to_json()).verify() == found


@pytest.mark.parametrize("cv", [None, 3])
def test_a_callable_refit_s_choice_is_what_is_measured(cv):
    search = selector(refit=lambda results: 0, cv=cv).fit(X, Y)
    test, claims = search.holdout_indices_, search.certificate_.claims
    assert claims["measure"].tolist() == [*METRICS, "accuracy"]
    assert search.best_estimator_.max_depth == 2
    assert claims["observed"][1] == pytest.approx(recall_score(Y[test], search.predict(X[test])))


def test_a_value_without_held_out_rows_gets_the_trivial_bound():
    site = np.full(300, "common", dtype=object)
    site[selector().fit(X, Y).train_indices_[0]] = "rare"
    claims = selector().fit(X, Y, subgroups={"site": site}).certificate_.claims
    rare = claims[claims["subgroup"] == "site=rare"]
    assert rare[["bound", "n_samples", "level"]].to_numpy().tolist() == [[0, 0, 0]] * 3


def test_subgroups_follow_the_rows_of_a_given_holdout_that_count():
    rows = np.r_[200:300, 200:260]
    search = selector().fit(
        X[:200], Y[:200], X_holdout=X[rows], y_holdout=Y[rows], subgroups=SUBGROUPS.iloc[rows]
    )
    women = 200 + np.flatnonzero(SUBGROUPS["sex"].iloc[200:] == "f")
    claim = search.certificate_.claims.iloc[1]
    assert claim["n_samples"] == len(women)
    assert claim["observed"] == pytest.approx(search.score(X[women], Y[women]))
    with pytest.raises(ValueError, match="100 rows of X_holdout"):
        search.fit(X[:200], Y[:200], X_holdout=X[200:], y_holdout=Y[200:], subgroups=Y[:200])


def test_with_groups_the_training_rows_list_the_values():
    groups, site = np.arange(300) // 3, np.where(X[:, 0] > 0, "a", "b")
    search = selector().fit(X, Y, groups=groups)
    site[search.holdout_indices_[0]] = "c"
    found = search.fit(X, Y, groups=groups, subgroups={"site": site}).certificate_
    assert set(found.claims["measure"]) == {"accuracy", "recall", "specificity"}
    unknown = found.claims["subgroup"] == "site=c"
    assert found.claims.loc[unknown, ["n_samples", "bound"]].to_numpy().tolist() == [[1, 0]] * 3
    assert (found.claims["level"] == 0).equals(unknown)
    assert found.claims["level"].sum() == pytest.approx(0.05)
    assert "no values but those listed" not in str(found)


def test_the_baseline_gets_the_fit_parameters_that_it_names(calls):
    weights = np.ones(300)
    selector(baseline=Counted()).fit(X, Y, sample_weight=weights)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    selector(pipeline, {}, baseline=Counted()).fit(X, Y, logisticregression__sample_weight=weights)
    assert [call[3] for call in calls if call[0] == "fit"] == [True, False]


def test_subgroups_and_the_baseline_s_weights_are_routed(calls):
    with config_context(enable_metadata_routing=True):
        search = DDWUBSelector(
            clone(TREE).set_fit_request(sample_weight=False).set_score_request(sample_weight=False),
            DEPTHS,
            baseline=Counted().set_fit_request(sample_weight=True),
        )
        params = {"subgroups": SUBGROUPS, "sample_weight": np.ones(300)}
        results = cross_validate(search, X, Y, cv=2, params=params, return_estimator=True)
    assert [len(each.certificate_.claims) for each in results["estimator"]] == [4, 4]
    assert [call[3] for call in calls if call[0] == "fit"] == [True, True]


def test_a_precomputed_kernel_is_cut_for_the_winner_and_the_baseline():
    found = {
        kernel: selector(SVC(kernel=kernel), {"C": [0.1]}, baseline=SVC(kernel=kernel, C=1e-4))
        .fit(features, Y, subgroups=SUBGROUPS)
        .certificate_.claims["bound"]
        .tolist()
        for kernel, features in {"linear": X, "precomputed": X @ X.T}.items()
    }
    assert found["precomputed"] == pytest.approx(found["linear"])


def test_frozen_candidates_take_a_frozen_baseline_only():
    models = [FrozenEstimator(clone(TREE).fit(X[:100], Y[:100]))]
    baseline = FrozenEstimator(DummyClassifier().fit(X[:100], Y[:100]))
    found = selector(models, None, baseline=baseline).fit(X[100:], Y[100:]).certificate_
    assert "A gain over the baseline, DummyClassifier(), is shown" in str(found)
    with pytest.raises(ValueError, match="none is left to train"):
        selector(models, None).fit(X[100:], Y[100:])


def test_a_baseline_with_a_further_label_is_remarked_on():
    baseline = FrozenEstimator(clone(STUMP).fit(X, np.append(Y[:-1], 2)))
    assert "it has the class 2" in str(selector(baseline=baseline).fit(X, Y).certificate_)
    assert "Check the" not in str(selector().fit(X, Y).certificate_)
    found = certify_predictions(Y, {"new": Y, "old": Y + 1}, baseline="old")
    assert "'old' predicts 2" in str(found)


def test_without_a_certificate_the_options_cost_nothing(calls):
    search = selector(baseline=Counted(), holdout=None).fit(X, Y, subgroups=SUBGROUPS)
    assert search.best_estimator_.tree_.n_node_samples[0] == 300
    with pytest.warns(NotCertifiedWarning):
        selector(baseline=Counted(), cv=TimeSeriesSplit(2)).fit(X, Y, subgroups=SUBGROUPS)
    assert not calls


@pytest.mark.parametrize(
    ("options", "subgroups", "message"),
    [
        ({"scoring": "average_precision", "refit": True}, None, "a lower limit only"),
        ({"baseline": "production"}, None, "`baseline` must be"),
        ({}, SUBGROUPS[:10], "300 rows of X"),
        ({}, X[:, 0], "300 distinct values"),
        ({"baseline": SVC(), "scoring": "neg_brier_score", "refit": True}, None, "`baseline`"),
        ({"baseline": Ridge(), "scoring": "accuracy", "refit": True}, None, "is a regressor"),
    ],
)
def test_mistakes_are_refused_before_any_candidate_is_fitted(options, subgroups, message, calls):
    search = selector(Counted(), {"C": [1]}, **{"baseline": Counted()} | options)
    with pytest.raises((ValueError, TypeError), match=message):
        search.fit(X, Y, subgroups=subgroups)
    assert not calls


@pytest.mark.parametrize("routing", [False, True])
def test_a_pair_names_the_baseline(routing):
    with config_context(enable_metadata_routing=routing):
        plain = selector(baseline=STUMP).fit(X, Y).certificate_.claims
        named = clone(selector(baseline=("in use", STUMP))).fit(X, Y).certificate_.claims
    assert named["versus"].dropna().tolist() == ["in use"]
    assert named["bound"].equals(plain["bound"])
    with pytest.raises(ValueError, match=r"\(name, estimator\) pair"):
        selector(baseline=(STUMP, "in use")).fit(X, Y)
