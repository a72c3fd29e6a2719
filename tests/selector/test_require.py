"""``require=``: who wins, which model is kept, and what happens when none passes."""

import gc
import json
import re
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, precision_score, recall_score
from sklearn.model_selection import FixedThresholdClassifier, TimeSeriesSplit

from sklearn_ddwub import (
    Certificate,
    DDWUBSelector,
    NotCertifiedError,
    NotCertifiedWarning,
    certify_predictions,
)
from sklearn_ddwub._fit.requirements import MAX_FITS, sequence_of
from sklearn_ddwub._search.cache import Cache
from sklearn_ddwub.certificate._storage import checksum
from sklearn_ddwub.losses import AbsoluteError

from .models import Column, Troubled, logged_fits, noisy_copies

THRESHOLDS = {"threshold": np.linspace(0.05, 0.95, 19)}
X, y = make_classification(2400, 6, n_informative=3, class_sep=1.2, weights=[0.7], random_state=1)
ALIVE = weakref.WeakSet()
SPLITS = pytest.mark.parametrize("cv", [None, 3])


def thresholds(require, model=None, **options):
    model = FixedThresholdClassifier(LogisticRegression() if model is None else model)
    return DDWUBSelector(model, THRESHOLDS, **{"scoring": "recall", "require": require} | options)


def required_claims(certificate):
    return [claim for claim in certificate.other_claims if claim.required is not None]


class Counted(LogisticRegression):
    n_fits = 0

    def fit(self, X, y):
        Counted.n_fits += 1
        return super().fit(X, y)


class Unseeded(Column):
    """Each fit errs on other rows. Its precision falls and its recall rises with `column`."""

    most_alive = 0

    def fit(self, X, y):
        gc.collect(1)
        ALIVE.add(self)
        Unseeded.most_alive = max(Unseeded.most_alive, len(ALIVE))
        self.classes_, self.phase_ = np.array([0, 1]), np.random.default_rng().uniform(1e3, 1e4)
        return self

    def predict(self, X):
        return (X[:, 0] + 0.05 * np.sin(self.phase_ * X[:, 0]) > 0.8 - 0.01 * self.column) * 1


def ramp(n_samples):
    rng = np.random.default_rng(0)
    x = rng.random((n_samples, 1))
    return x, (rng.random(n_samples) < x[:, 0]) * 1


@SPLITS
def test_the_winner_is_the_best_that_passed_and_the_claim_is_the_required_value(cv):
    search = thresholds({"precision": 0.8}, cv=cv).fit(X, y)
    results, certificate = search.cv_results_, search.certificate_
    assert results["passed"][search.best_index_]
    assert search.best_score_ == results["mean_test_score"][results["passed"]].max()
    assert search.best_score_ < results["mean_test_score"].max()
    (claim,) = required_claims(certificate)
    held_out = search.holdout_indices_
    assert claim.observed == pytest.approx(
        precision_score(y[held_out], search.predict(X[held_out]))
    )
    assert claim.bound == 0.8 < claim.bound_at(0.04)
    # The deciding claim gets a fifth of delta, shared by every candidate that could be tested.
    n_tested = np.isfinite(results["holdout_risk"]).sum()
    assert n_tested == 19 if cv is None else 1 < n_tested < 19
    limit = certificate.evidence.selected.upper_limit(0.01 / n_tested)
    assert search.risk_upper_bound_ == pytest.approx(limit)


@SPLITS
def test_thresholds_cost_no_fits(cv):
    Counted.n_fits = 0
    thresholds({"precision": 0.8}, Counted(), cv=cv).fit(X, y)
    assert Counted.n_fits == 1 + (cv or 0)


@SPLITS
def test_several_requirements_hold_together(cv):
    require = {"sensitivity": 0.7, "specificity": 0.85}
    search = thresholds(require, cv=cv, scoring="precision").fit(X, y)
    claims = required_claims(search.certificate_)
    assert {claim.score.name: claim.bound for claim in claims} == require
    assert all(claim.bound_at(0.04) >= claim.bound for claim in claims)
    alone = thresholds({"specificity": 0.85}, cv=cv, scoring="precision").fit(X, y)
    assert search.best_params_["threshold"] < alone.best_params_["threshold"]


@SPLITS
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_kept_model_is_the_very_one_that_was_measured(cv, n_jobs):
    x, labels = ramp(4000)
    options = {"scoring": "recall", "require": {"precision": 0.78}, "cv": cv, "n_jobs": n_jobs}
    search = DDWUBSelector(Unseeded(), {"column": range(0, 40, 3)}, **options).fit(x, labels)
    truth, predicted = labels[search.holdout_indices_], search.predict(x[search.holdout_indices_])
    assert 1 - search.empirical_risk_ == pytest.approx(recall_score(truth, predicted))
    (claim,) = required_claims(search.certificate_)
    assert claim.observed == pytest.approx(precision_score(truth, predicted))


class Forest(ExtraTreesClassifier):
    """Not scikit-learn's own class, so that even a short search goes to the workers."""


@SPLITS
def test_the_kept_threshold_is_of_the_very_fit_that_a_worker_measured(cv):
    forest = Forest(10, min_samples_leaf=3)
    search = thresholds({"specificity": 0.8}, forest, cv=cv, n_jobs=2).fit(X, y)
    truth, predicted = y[search.holdout_indices_], search.predict(X[search.holdout_indices_])
    assert 1 - search.empirical_risk_ == pytest.approx(recall_score(truth, predicted))
    (claim,) = required_claims(search.certificate_)
    assert claim.observed == pytest.approx(recall_score(truth, predicted, pos_label=0))


@SPLITS
def test_few_models_are_in_memory_and_few_are_fitted_for_the_sequence(cv):
    gc.collect()
    Unseeded.most_alive = 0
    options = {"scoring": "recall", "require": {"precision": 0.78}, "cv": cv}
    search = DDWUBSelector(Unseeded(), {"column": range(40)}, **options).fit(*ramp(4000))
    assert Unseeded.most_alive <= 4
    assert cv is None or 1 < np.isfinite(search.cv_results_["holdout_risk"]).sum() <= MAX_FITS


def test_a_winner_that_waited_on_disk_comes_back(monkeypatch):
    # The second has the better score and passes at the whole level, but not at its Holm step.
    rng, saved, save = np.random.default_rng(0), [], Cache.save
    monkeypatch.setattr(Cache, "save", lambda *args: saved.append(args[1].index) or save(*args))
    labels = np.arange(400) % 2
    wrong = np.zeros((400, 12), bool)
    wrong[1:41:2, 0] = wrong[0:24:2, 1] = wrong[:, 2:] = True
    x = np.where(labels[:, None] ^ wrong, 1, -1) * rng.uniform(0.5, 1, wrong.shape)
    search = DDWUBSelector(Column(), {"column": range(12)}, require={"specificity": 0.9})
    search.fit(*noisy_copies(rng, 50, [0.1] * 12), X_holdout=x, y_holdout=labels)
    assert (saved, search.best_index_, search.best_estimator_.column) == ([0], 0, 0)


@SPLITS
def test_workers_and_the_cache_change_nothing(cv, tmp_path):
    plain = thresholds({"precision": 0.8}, cv=cv).fit(X, y)
    for options in ({"n_jobs": 2}, {"memory": tmp_path}, {"memory": tmp_path}, {"refit": False}):
        other = thresholds({"precision": 0.8}, cv=cv, **options).fit(X, y)
        assert other.certificate_ == plain.certificate_
    stricter = thresholds({"specificity": 0.95}, cv=cv, memory=tmp_path).fit(X, y)
    assert stricter.certificate_ == thresholds({"specificity": 0.95}, cv=cv).fit(X, y).certificate_


@SPLITS
def test_with_delta_and_verify_repeat_the_tests(cv):
    certificate = thresholds({"precision": 0.8}, cv=cv).fit(X, y).certificate_
    loaded = Certificate.from_json(certificate.to_json())
    assert loaded.verify() == certificate
    assert required_claims(loaded.with_delta(0.2))[0].bound == 0.8
    with pytest.raises(ValueError, match="not certified to meet"):
        loaded.with_delta(1e-9)

    document = json.loads(certificate.to_json())
    document["other_claims"][0] |= {"required": 0.95, "bound": 0.95}
    document["checksum"] = checksum(document)
    with pytest.raises(ValueError, match="not certified to meet"):
        Certificate.from_json(json.dumps(document)).verify()
    with pytest.raises(ValueError, match="do not agree"):
        replace(certificate, other_claims=()).verify()


@pytest.mark.parametrize(("cv", "needed"), [(None, 1400), (3, 1100)])
def test_when_none_passes_the_error_gives_the_bound_and_the_rows_needed(cv, needed):
    x, labels = noisy_copies(np.random.default_rng(0), 6000, [0.08, 0.3])
    search = DDWUBSelector(Column(), {"column": [0, 1]}, cv=cv, require={"precision": 0.7})
    search.fit(x, labels).set_params(require={"precision": 0.9})
    rows = slice(-300, None)
    with pytest.warns(NotCertifiedWarning, match="No candidate is certified") as caught:
        search.fit(x[:-300], labels[:-300], X_holdout=x[rows], y_holdout=labels[rows])
    assert len(caught) == 1
    assert not search.cv_results_["passed"].any()
    assert not hasattr(search, "best_estimator_")
    for name in ("best_estimator_", "best_params_", "certificate_", "classes_"):
        with pytest.raises(NotCertifiedError, match=r"column=0.*bound reached 8\d\.\d\d%"):
            getattr(search, name)
    for method in (lambda: search.predict(x), lambda: search.score(x, labels)):
        with pytest.raises(NotCertifiedError, match=f"about {needed:,} held-out rows would be"):
            method()
    assert "No candidate" in search._repr_html_()

    # The same held-out results, repeated, pass from about that size on.
    rng = np.random.default_rng(1)
    for times, enough in ((int(1.2 * needed / 300) + 1, True), (int(0.8 * needed / 300), False)):
        repeated = np.tile(x[rows], (times, 1))
        held_out = repeated * rng.uniform(0.5, 1, repeated.shape), np.tile(labels[rows], times)
        with pytest.warns() if not enough else np.errstate():
            search.fit(x[:500], labels[:500], X_holdout=held_out[0], y_holdout=held_out[1])
        assert hasattr(search, "best_estimator_") == enough


class FailsOnNewRows(Column):
    def predict(self, X):
        if self.column == 1 and len(X) == 1001:
            raise RuntimeError("trouble")
        return super().predict(X)


class FailsOnAllTrainingRows(Column):
    def fit(self, X, y):
        if self.column == 1 and len(X) == 2999:
            raise RuntimeError("trouble")
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("model", "cv", "winner", "n_counted"),
    [
        (FailsOnNewRows, 3, 0, 3),  # it ends the sequence
        (FailsOnAllTrainingRows, 3, 2, 2),  # it is skipped
        (FailsOnNewRows, None, 2, 3),
    ],
)
def test_a_candidate_that_fails_does_not_pass(model, cv, winner, n_counted):
    x, labels = ramp(4000)
    search = DDWUBSelector(
        model(), {"column": range(3)}, scoring="recall", require={"specificity": 0.7}, cv=cv
    )
    with pytest.warns(FitFailedWarning):
        search.set_params(holdout=1001).fit(x - [0.8, 0.7, 0.6], labels)
    assert search.best_index_ == winner
    certificate = Certificate.from_json(search.certificate_.to_json()).verify()
    assert certificate.evidence.share == 1 / n_counted


@SPLITS
@pytest.mark.parametrize(
    ("require", "loss", "name", "value"),
    [
        ({"neg_mean_absolute_error": -30}, None, "mean capped absolute error", 30),
        ({"neg_mean_absolute_error": -30}, AbsoluteError(cap=80), "capped at 80", 30),
        ({"neg_root_mean_squared_error": -70}, None, "root mean capped squared error", 70),
        ({"neg_median_absolute_error": -25}, None, "median absolute error", 25),
        ({"r2": 0.5}, None, "capped R²", 0.5),
    ],
)
def test_regression_scores_can_be_required(cv, require, loss, name, value):
    features, targets = make_regression(1200, 4, noise=20, random_state=0)
    search = DDWUBSelector(Ridge(), {"alpha": [1e4, 1]}, cv=cv, require=require, loss=loss)
    search.fit(features, targets)
    assert search.cv_results_["passed"].tolist() == [False, True]
    (claim,) = required_claims(Certificate.from_json(search.certificate_.to_json()).verify())
    assert re.search(name, claim.score.name)
    assert (claim.bound, claim.is_floor) == (value, "r2" in require)


@SPLITS
@pytest.mark.parametrize(
    ("score", "least"),
    [
        *{
            **dict.fromkeys(["accuracy", "npv"], 0.75),
            **dict.fromkeys(["roc_auc", "f1", "balanced_accuracy", "f1_macro"], 0.6),
            **dict.fromkeys(["jaccard", "matthews_corrcoef", "average_precision"], 0.4),
            "neg_brier_score": -0.18,
        }.items()
    ],
)
def test_other_scores_can_be_required(cv, score, least):
    search = DDWUBSelector(LogisticRegression(), {"C": [1e-9, 1]}, cv=cv, require={score: least})
    certificate = search.fit(X, y).certificate_
    assert search.cv_results_["passed"][1]
    assert Certificate.from_json(certificate.to_json()).verify() == certificate


def test_text_labels_groups_and_frozen_models():
    expected = thresholds({"precision": 0.8}).fit(X, y)
    words = pd.Series(np.array(["no", "yes"])[y], index=np.arange(len(y))[::-1])
    precision, recall = (make_scorer(f, pos_label="yes") for f in (precision_score, recall_score))
    for search in (
        thresholds({precision: 0.8}, scoring=recall),
        thresholds({"ppv": 0.8}, scoring={"ppv": precision, "tpr": recall}, refit="tpr"),
    ):
        assert search.fit(X, words).best_params_ == expected.best_params_

    grouped = thresholds({"accuracy": 0.7}, scoring=None).fit(X, y, groups=np.arange(len(y)) // 4)
    (claim,) = required_claims(grouped.certificate_)
    assert (claim.n_samples, claim.bound) == (150, 0.7)

    x, labels = ramp(2000)
    frozen = [FrozenEstimator(Column(j).fit(x, labels)) for j in range(3)]
    search = DDWUBSelector(frozen, scoring="recall", require={"precision": 0.75})
    assert search.fit(x - [0.8, 0.6, 0.2], labels).best_estimator_ is frozen[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": None}, "holdout=None"),
        ({"prior": [1, 1]}, "with `prior`"),
        ({"race": True, "cv": 3}, "race=True"),
        ({"refit": lambda results: 0}, "callable `refit`"),
        ({"cv": TimeSeriesSplit(3)}, "none is possible"),
        ({"scoring": ["recall", "f1"], "refit": False}, "none is possible"),
        ({"require": ["precision"]}, "must be None or a dict"),
        ({"require": {"precision": "high"}}, "least value allowed"),
        ({"require": {"precision": np.nan}}, "least value allowed"),
        ({"require": {"precision": 90}}, "0.9 for 90%"),
        ({"require": {"precision": 1}}, "no sample can prove"),
        ({"require": {"precison": 0.9}}, "Cannot require 'precison'"),
        ({"require": {"neg_brier_score": 0.1}}, "written -3"),
        ({"require": {lambda model, X, y: 1: 0.5}}, "cannot be certified"),
        ({"require": {"neg_mean_absolute_error": -5}}, "every model would pass"),
    ],
)
def test_refusals_come_before_any_fit(options, message, columns, tmp_path):
    options = {"require": {"precision": 0.8}} | options
    search = DDWUBSelector(Troubled(log=tmp_path / "log"), {"column": [0, 1]}, **options)
    with pytest.raises(ValueError, match=message):
        search.fit(*columns)
    assert not logged_fits(tmp_path / "log")


def test_the_sequence_starts_safe_and_skips_what_cannot_help():
    margins = dict(enumerate([0.5, 3.0, 2.0, 1.0, -0.5, -4.0, -np.inf]))
    losses = dict(enumerate([0.2, 0.6, 0.4, 0.5, 0.1, 0.05, 0.0]))
    assert sequence_of(margins, losses, dict.fromkeys(margins)) == [1, 2, 0, 4]

    margins, losses = ({j: 3 - j / 50 for j in range(100)}, {j: -j for j in range(100)})
    assert sequence_of(margins, losses, dict.fromkeys(margins)) == list(range(100))
    thinned = sequence_of(margins, losses, {j: j // 5 for j in margins})
    assert (thinned[0], thinned[-1], len(thinned)) == (0, 99, 5 * MAX_FITS)


@SPLITS
@pytest.mark.parametrize(
    ("name", "score"), [("f1_macro", f1_score), ("balanced_accuracy", recall_score)]
)
def test_held_out_rows_add_no_class_to_a_required_average(name, score, cv):
    labels = np.r_[2, y[601:]]
    search = DDWUBSelector(LogisticRegression(), {"C": [0.1, 1]}, cv=cv, require={name: 0.7})
    search.fit(X[:600], y[:600], X_holdout=X[600:], y_holdout=labels)
    claim = Certificate.from_json(search.certificate_.to_json()).verify().claims.iloc[1]
    assert claim.measure.endswith(" over the 2 classes known beforehand")
    expected = score(labels, search.predict(X[600:]), labels=[0, 1], average="macro")
    assert claim.observed == pytest.approx(expected)


def test_a_required_average_of_predictions_needs_declared_classes():
    require = {"balanced_accuracy": 0.9}
    with pytest.raises(ValueError, match=r"Cannot require 'balanced_accuracy'.*Pass `classes`"):
        certify_predictions(y, y, require=require)
    found = certify_predictions(y, y, require=require, classes=[0, 1])
    assert found.claims.measure[1] == "balanced accuracy over the 2 classes known beforehand"
    listed = make_scorer(recall_score, average="macro", labels=[0, 1])
    assert certify_predictions(y, y, require={listed: 0.9}).claims.bound[1] == 0.9
