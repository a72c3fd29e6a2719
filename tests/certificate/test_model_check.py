"""`verify(model=, X=, y=)` accepts the certified model on the held-out rows, and nothing else."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import (
    Certificate,
    DDWUBSelector,
    SealedHoldout,
    certify,
    certify_counts,
    certify_predictions,
)
from sklearn_ddwub.losses import CustomLoss

X, y = make_classification(400, 5, flip_y=0.2, random_state=0)
NUMBERS = make_regression(400, 5, noise=30, random_state=0)
GRID = {"C": [0.01, 1]}


def searched(y=y, X=X, model=None, grid=GRID, fit=None, **options):
    search = DDWUBSelector(model or LogisticRegression(), grid, **options).fit(X, y, **(fit or {}))
    rows = search.holdout_indices_
    held_out = {"model": search.best_estimator_, "X": X[rows], "y": y[rows]}
    return search, Certificate.from_json(search.certificate_.to_json()), held_out


class Altered(BaseEstimator):
    """A model whose output from one method is changed."""

    def __init__(self, model, method, change):
        self.model, self.method, self.change = model, method, change

    def __getattr__(self, name):
        found = getattr(self.model, name)
        return (lambda X: self.change(found(X))) if name == self.method else found


@pytest.fixture(scope="module")
def plain():
    return searched()


@pytest.mark.parametrize(
    "scoring",
    [
        *("accuracy", "recall", "f1", "f1_macro", "roc_auc", "average_precision", "neg_log_loss"),
        *("neg_root_mean_squared_error", "r2", "neg_median_absolute_error"),
    ],
)
def test_certified_model_passes_and_one_of_shuffled_labels_fails(scoring):
    is_regression = scoring == "r2" or scoring.endswith("error")
    features, target = NUMBERS if is_regression else (X, y)
    model, grid = (Ridge(), {"alpha": [1, 100]}) if is_regression else (None, GRID)
    search, certificate, held_out = searched(target, features, model, grid, scoring=scoring)
    assert certificate.verify(**held_out) is certificate
    assert certificate.verify(**held_out | {"model": search}) is certificate
    shuffled = clone(held_out["model"]).fit(features, np.random.default_rng(0).permutation(target))
    with pytest.raises(ValueError, match=r"does not give the stored results.*scikit-learn"):
        certificate.verify(**held_out | {"model": shuffled})


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist]
)
def test_rows_may_come_in_any_container(plain, container):
    _, certificate, held_out = plain
    for labels in (pd.Series(held_out["y"], dtype="Int64"), held_out["y"][:, None]):
        assert certificate.verify(**held_out | {"X": container(held_out["X"]), "y": labels})


@settings(max_examples=15)
@given(st.permutations(range(100)).filter(lambda order: order != sorted(order)))
def test_rows_in_another_order_are_named_as_such(plain, order):
    _, certificate, held_out = plain
    with pytest.raises(ValueError, match="another order"):
        certificate.verify(**held_out | {"X": held_out["X"][order], "y": held_out["y"][order]})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda given: {"X": X[:100], "y": y[:100]}, "other rows"),
        (lambda given: {"X": X, "y": y}, "rests on 100 rows, and these are 400"),
        (lambda given: {"y": given["y"][1:]}, "X has 100 rows, but y has 99"),
        (lambda given: {"y": given["y"] + 1}, "the label 2"),
        (lambda given: {"y": np.r_[np.nan, given["y"][1:]]}, "y has missing values"),
        (lambda given: {"X": np.where(given["X"] > 2, np.nan, given["X"])}, "not the held.*NaN"),
        (lambda given: {"model": Ridge().fit(X, y)}, "is a regressor"),
        (lambda given: {"model": StandardScaler().fit(X)}, "has no predict"),
        (lambda given: {"model": LogisticRegression()}, "NotFittedError"),
        (lambda given: {"model": SVC().fit(X, y.astype(str))}, "Text labels"),
        (lambda given: {"model": None}, "got no model"),
        (lambda given: {"groups": np.arange(100)}, "omit `groups`"),
    ],
)
def test_bad_input_names_its_cause(plain, change, cause):
    _, certificate, held_out = plain
    with pytest.raises(ValueError, match=cause):
        certificate.verify(**held_out | change(held_out))


@pytest.mark.parametrize("scoring", ["accuracy", "recall", "f1"])
def test_same_totals_on_other_rows_fail(scoring):
    _, certificate, held_out = searched(scoring=scoring)
    said, positive = held_out["model"].predict(held_out["X"]), held_out["y"] == 1
    pair = [np.flatnonzero(positive & (said == label))[0] for label in (0, 1)]
    said[pair] = 1, 0
    with pytest.raises(ValueError, match="wrong on other rows"):
        certificate.verify(
            **held_out | {"model": Altered(held_out["model"], "predict", lambda _: said)}
        )


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "neg_brier_score"])
def test_noise_in_the_last_digit_passes_even_where_it_breaks_ties(scoring):
    tree = DecisionTreeClassifier(random_state=0)
    _, certificate, held_out = searched(model=tree, grid={"max_depth": [1, 2]}, scoring=scoring)
    noise = 1 + np.random.default_rng(0).integers(-2, 3, (100, 2)) * np.finfo(float).eps
    noisy = Altered(held_out["model"], "predict_proba", lambda values: values * noise)
    assert certificate.verify(**held_out | {"model": noisy})


def test_single_precision_passes_but_a_small_shift_fails():
    _, certificate, held_out = searched(*NUMBERS[::-1], Ridge(), {"alpha": [1, 100]})
    rounded = Altered(held_out["model"], "predict", np.float32)
    assert certificate.verify(**held_out | {"model": rounded})
    with pytest.raises(ValueError, match="stored results"):
        certificate.verify(**held_out | {"model": Altered(rounded, "predict", lambda v: v + 0.5)})


def test_same_median_of_other_errors_fails():
    options = {"scoring": "neg_median_absolute_error"}
    _, certificate, held_out = searched(*NUMBERS[::-1], Ridge(), {"alpha": [1]}, **options)
    model = held_out["model"]
    assert certificate.verify(**held_out | {"model": Altered(model, "predict", np.float32)})
    said = model.predict(held_out["X"])
    said[abs(said - held_out["y"]).argmax()] = 1e6
    with pytest.raises(ValueError, match="errors have other sizes"):
        certificate.verify(**held_out | {"model": Altered(model, "predict", lambda _: said)})


def test_same_total_with_a_worse_bound_fails():
    _, certificate, held_out = searched(scoring="neg_brier_score")
    truth = held_out["y"]
    total = ((held_out["model"].predict_proba(held_out["X"])[:, 1] - truth) ** 2).sum()
    positive = abs(truth - np.sqrt(np.clip(total - np.arange(100), 0, 1)))  # all on a few rows
    said = np.column_stack([1 - positive, positive])
    with pytest.raises(ValueError, match="worse bound"):
        certificate.verify(
            **held_out | {"model": Altered(held_out["model"], "predict_proba", lambda _: said)}
        )


def test_every_overall_claim_is_repeated():
    _, certificate, held_out = searched(
        scoring=["accuracy", "roc_auc"],
        refit="accuracy",
        require={"neg_brier_score": -0.4},
        baseline=DecisionTreeClassifier(random_state=0),
        fit={"subgroups": X[:, 0] > 0},
    )
    assert certificate.verify(**held_out)
    for method, name in (("decision_function", "ROC AUC"), ("predict_proba", "Brier")):
        reversed_ = Altered(held_out["model"], method, lambda values: values[::-1])
        with pytest.raises(ValueError, match=name):
            certificate.verify(**held_out | {"model": reversed_})


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "f1"])
def test_groups_are_needed_and_checked(scoring):
    groups = np.random.default_rng(0).integers(0, 150, 400)
    search, certificate, held_out = searched(
        scoring=scoring, random_state=3, fit={"groups": groups}
    )
    own = groups[search.holdout_indices_]
    assert certificate.verify(**held_out, groups=[f"group {each}" for each in own])
    with pytest.raises(ValueError, match="about groups"):
        certificate.verify(**held_out)
    with pytest.raises(ValueError, match="groups, and these are"):
        certificate.verify(**held_out, groups=own // 2)


@pytest.mark.parametrize("copies", [1, 3])
def test_given_holdout_is_passed_whole(copies):
    given = {"X": X[200:].repeat(copies, axis=0), "y": y[200:].repeat(copies)}
    search = DDWUBSelector(LogisticRegression(), GRID)
    search.fit(X[:200], y[:200], X_holdout=given["X"], y_holdout=given["y"])
    certificate = Certificate.from_json(search.certificate_.to_json())
    assert certificate.n_samples == 200
    assert certificate.verify(model=search, **given)


def test_copies_in_x_are_not_among_the_held_out_rows():
    _, certificate, held_out = searched(np.tile(y, 2), np.tile(X, (2, 1)))
    assert certificate.scope
    assert certificate.verify(**held_out)


def test_users_shuffled_split_passes_in_either_order():
    cv = ShuffleSplit(1, test_size=100, random_state=0)
    _, certificate, held_out = searched(cv=cv)
    test = next(cv.split(X))[1]
    assert certificate.verify(**held_out)
    assert certificate.verify(**held_out | {"X": X[test], "y": y[test]})


def test_columns_that_are_taken_by_name_may_be_reordered():
    frame = pd.DataFrame(X, columns=list("abcde"))
    by_name = make_column_transformer((StandardScaler(), list("abcde")))
    search = DDWUBSelector([make_pipeline(by_name, LogisticRegression())]).fit(frame, y)
    rows = search.holdout_indices_
    assert search.certificate_.verify(model=search, X=frame.iloc[rows, ::-1], y=y[rows])


def test_model_cannot_write_into_the_rows():
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    _, certificate, held_out = searched(model=model, grid={})
    assert certificate.verify(**held_out).verify(**held_out)


def test_precomputed_kernel_needs_the_selector():
    search, certificate, held_out = searched(X=X @ X.T, model=SVC(kernel="precomputed"))
    assert certificate.verify(**held_out | {"model": search})
    with pytest.raises(ValueError, match="kernel needs the selector"):
        certificate.verify(**held_out)


def test_ensemble_passes_and_a_member_does_not():
    models = [LogisticRegression(), DecisionTreeClassifier(max_depth=4, random_state=0)]
    options = {"scoring": "neg_brier_score", "cv": 3, "ensemble": True}
    search, certificate, held_out = searched(model=models, grid=None, **options)
    assert certificate.verify(**held_out)
    with pytest.raises(ValueError, match="stored results"):
        certificate.verify(**held_out | {"model": search.best_estimator_.estimators_[0]})


@pytest.mark.usefixtures("seeded_seal")
def test_sealed_rows_pass_on_a_later_attempt_too(tmp_path):
    sealed = SealedHoldout(tmp_path / "holdout")
    for n_rows in (200, 400):
        _, certificate, held_out = searched(y[:n_rows], X[:n_rows], holdout=sealed)
        assert certificate.verify(**held_out)


def test_custom_loss_must_be_passed():
    def missed(y_true, y_pred):
        return 3.0 * (y_true > y_pred)

    loss = CustomLoss(missed, (0, 3))
    _, certificate, held_out = searched(loss=loss)
    assert certificate.verify(**held_out, loss=loss)
    with pytest.raises(ValueError, match=r"holds too little.*CustomLoss"):
        certificate.verify(**held_out)
    with pytest.raises(ValueError, match="`loss` measures mean other"):
        certificate.verify(**held_out, loss=replace(loss, label="other"))


def test_score_without_a_criterion_takes_a_scorer():
    scorer = make_scorer(f1_score, pos_label="yes")
    _, certificate, held_out = searched(np.array(["no", "yes"])[y], scoring=scorer)
    bare = replace(certificate, deciding=replace(certificate.deciding, criterion=None, classes=()))
    assert bare.verify(**held_out, loss=["accuracy", scorer])
    for other in (None, make_scorer(f1_score, pos_label="no")):
        with pytest.raises(ValueError, match=r"holds too little.*make_scorer"):
            bare.verify(**held_out, loss=other)


def test_certificates_of_the_functions_are_refused(plain):
    held_out = plain[2]
    said = held_out["model"].predict(held_out["X"])
    wrong = said != held_out["y"]
    for certificate in (certify_counts([5], 100), certify({"model": wrong})):
        with pytest.raises(ValueError, match="FrozenEstimator"):
            certificate.verify(**held_out)
    with pytest.raises(ValueError, match="certify_predictions"):
        certify_predictions(held_out["y"], said).verify(**held_out)


def test_file_has_the_versions_of_the_winners_libraries(plain):
    lightgbm = pytest.importorskip("lightgbm")
    booster = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    vote = VotingClassifier([("a", make_pipeline(booster)), ("b", LogisticRegression())])
    frozen = FrozenEstimator(vote.fit(X[:200], y[:200]))
    certificate = DDWUBSelector([frozen]).fit(X[200:], y[200:]).certificate_
    versions = json.loads(certificate.to_json())["versions"]
    assert versions == dict(plain[1].versions) | {"lightgbm": lightgbm.__version__}
    assert certificate.verify(model=vote, X=X[200:], y=y[200:])
