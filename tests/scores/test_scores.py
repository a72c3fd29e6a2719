"""Every certified classification score, through the public functions."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import Certificate, DDWUBSelector, _selector, bounds, certify_predictions
from sklearn_ddwub._fit import run_search
from sklearn_ddwub._scores import as_scorer, choose_objective

F2, KAPPA = make_scorer(metrics.fbeta_score, beta=2), make_scorer(metrics.cohen_kappa_score)
MACRO_F2 = make_scorer(metrics.fbeta_score, beta=2, average="macro")
LISTED_F1 = make_scorer(metrics.f1_score, average="macro", labels=[2, 0], zero_division=1)
MACROS = [f"{ratio}_macro" for ratio in ("precision", "recall", "f1", "jaccard")]
AGREEMENTS = ["matthews_corrcoef", KAPPA, "f1_weighted"]
ACCURACIES = ["f1_micro", "precision_micro", "recall_micro", "recall_weighted"]
CLASS_AUCS = ["roc_auc_ovr", "roc_auc_ovr_weighted", "roc_auc_ovo"]
RANKINGS = ["roc_auc", "average_precision", *CLASS_AUCS]
BINARY = ["precision", "f1", "jaccard", "npv", "specificity", F2, "roc_auc", "average_precision"]
MULTICLASS = [*MACROS, MACRO_F2, LISTED_F1, "balanced_accuracy", *AGREEMENTS, *CLASS_AUCS]
CASES = [*((2, scoring) for scoring in BINARY), *((3, scoring) for scoring in MULTICLASS)]
CASES += [(6, "roc_auc_ovr")]
each_score = pytest.mark.parametrize(("n_classes", "scoring"), CASES, ids=str)


class Recorded(ClassifierMixin, BaseEstimator):
    """Takes each row of X as its probabilities, so that a scorer can be called on them."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return self.classes_[X.argmax(axis=1)]


def response(scoring, probabilities):
    if scoring not in RANKINGS:
        return probabilities.argmax(axis=1)
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities


def candidates(n_classes, scoring, n_rows=200, n_models=4, seed=0):
    """Return targets, and the responses of models that get worse."""
    rng = np.random.RandomState(seed)
    y = rng.randint(n_classes, size=n_rows)
    noise = rng.normal(size=(n_models, n_rows, n_classes))
    logits = np.linspace(2, 1, n_models)[:, None, None] * np.eye(n_classes)[y] + noise
    return y, {j: response(scoring, p) for j, p in enumerate(special.softmax(logits, axis=2))}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [*CASES, *((2, scoring) for scoring in AGREEMENTS), *((3, name) for name in ACCURACIES)],
    ids=str,
)
@settings(max_examples=15)
@given(data=st.data())
def test_the_held_out_score_equals_scikit_learn_s(n_classes, scoring, data):
    row = st.tuples(st.integers(0, n_classes - 1), *[st.integers(1, 4)] * n_classes)
    rows = np.array(data.draw(st.lists(row, min_size=1, max_size=25)))
    y, probabilities = rows[:, 0], rows[:, 1:] / rows[:, 1:].sum(axis=1, keepdims=True)
    classes, scorer = np.arange(n_classes), as_scorer(scoring)
    objective = choose_objective(loss=None, scorer=scorer, task="classifier", y_train=classes)
    measured = objective.measure(y, response(scoring, probabilities), classes=classes)
    assert measured.is_consistent()
    assert measured.is_two_sided == objective.criterion.has_gain
    if scoring in CLASS_AUCS and len(set(y)) < n_classes:
        return  # scikit-learn refuses
    expected = scorer(Recorded().fit(None, classes), probabilities, y)
    if np.isnan(expected):
        assert not measured.is_defined
    else:
        assert objective.best - measured.risk == pytest.approx(expected, abs=1e-12)


@each_score
def test_a_certificate_is_stored_verified_and_resized(n_classes, scoring):
    found = certify_predictions(*candidates(n_classes, scoring), scoring=scoring)
    assert found.risk_lower_bound < found.empirical_risk < found.risk_upper_bound < 1
    assert found.risk_upper_bound <= found.bounds["ub"]
    assert Certificate.from_json(found.to_json()).verify() == found
    selected = found.evidence.selected
    assert (found.risk_lower_bound > 0) == selected.is_two_sided
    larger = selected.resized(9)
    assert larger.risk == pytest.approx(selected.risk, abs=0.01)
    assert larger.upper_limit(0.05) < selected.upper_limit(0.05)
    assert selected.resized(0.01).upper_limit(0.05) > selected.upper_limit(0.05)


@each_score
@pytest.mark.parametrize("cv", [None, 3])
def test_the_selector_certifies_the_score_of_the_model_that_it_keeps(n_classes, scoring, cv):
    X, y = make_classification(300, n_informative=4, n_classes=n_classes, random_state=0)
    tree = DecisionTreeClassifier(random_state=0)
    search = DDWUBSelector(tree, {"max_depth": [1, 4, 2]}, scoring=scoring, cv=cv, random_state=0)
    rows = search.fit(X, y).holdout_indices_
    assert 1 - search.empirical_risk_ == pytest.approx(search.score(X[rows], y[rows]))
    assert search.score_lower_bound_ == 1 - search.certificate_.verify().risk_upper_bound
    assert search.certificate_.evidence.selected.upper_limit(0.3) < 1


def test_each_score_gets_the_limit_that_is_made_for_it():
    y, predicted = (
        np.repeat([0, 0, 1, 1], [50, 5, 10, 35]),
        np.repeat([0, 1, 0, 1], [50, 5, 10, 35]),
    )
    ranked = np.arange(40) < 20, np.r_[15:35, 0:20]
    for arguments, scoring, reference in [
        ((y, predicted), "matthews_corrcoef", 0.51268),
        ((y, predicted), F2, 0.68389),
        ((y, predicted), "balanced_accuracy", bounds.mean_rate_lower([50, 35], [55, 45], 0.0475)),
        ((y, predicted), "precision_macro", bounds.mean_rate_lower([50, 35], [60, 40], 0.0475)),
        ((y, 0 * y), "balanced_accuracy", (0.05 / 40) ** (1 / 55) / 2),
        (ranked, "roc_auc", 0.79971),
    ]:
        found = certify_predictions(*arguments, scoring=scoring)
        assert found.score_lower_bound == pytest.approx(reference, abs=2e-5)


@pytest.mark.parametrize(
    "scoring", ["f1_macro", KAPPA, "f1_weighted", "average_precision"], ids=str
)
def test_a_randomised_limit_is_seeded_by_the_rows_and_by_random_state(scoring):
    y, predictions = candidates(2, scoring, n_models=1)

    def seed(rows=slice(None), labels=(0, 1), **options):
        predicted = predictions[0] * 3 if scoring in RANKINGS else np.take(labels, predictions[0])
        found = certify_predictions(
            np.take(labels, y)[rows], predicted[rows], scoring=scoring, **options
        )
        return found.evidence.selected.seed

    assert seed() == seed(labels=(-1, 1))
    assert len({seed(), seed(random_state=1), seed(slice(None, None, -1))}) == 3


def test_average_precision_is_that_of_the_class_that_pos_label_names():
    y, predictions = candidates(2, "average_precision", n_models=1)
    found = certify_predictions(y + 1, predictions, scoring="average_precision")
    expected = metrics.average_precision_score(y == 0, -predictions[0])
    assert 1 - found.empirical_risk == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"pos_label='b', response_method="):
        certify_predictions(np.take(["a", "b"], y), predictions, scoring="average_precision")


# Many candidates


@pytest.mark.parametrize("prior", [None, np.linspace(1, 2, 30)])
@pytest.mark.parametrize(
    ("scoring", "limit"),
    [("roc_auc", "auc_lower_from_scores"), ("average_precision", "average_precision_lower")],
)
def test_rivals_cost_no_limit_and_keep_no_ranking(scoring, limit, prior, monkeypatch):
    calls = []
    monkeypatch.setattr(bounds, limit, lambda *args, **kwargs: calls.append(args) or 0.5)
    found = certify_predictions(*candidates(2, scoring, n_models=30), scoring=scoring, prior=prior)
    found.ranking()
    assert 0 < len(calls) <= 3
    stored = json.loads(found.to_json())["evidence"]["measurements"]
    assert [bool(each.get("rankings") or each.get("ranking")) for each in stored].count(True) == 1


def test_a_search_keeps_only_its_leader_s_ranking(monkeypatch):
    outcomes = []
    monkeypatch.setattr(
        _selector, "run_search", lambda plan: outcomes.append(run_search(plan)) or outcomes[0]
    )
    X, y = make_classification(400, random_state=0)
    tree = DecisionTreeClassifier(random_state=0)
    search = DDWUBSelector(
        tree, {"min_samples_leaf": [1, 5, 20, 200]}, scoring="roc_auc", random_state=0
    ).fit(X, y)
    kept = [index for index, result in outcomes[0].holdout.items() if result.measurement.rankings]
    assert kept == [search.best_index_] != [0]


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"refit": False}], ids=str)
def test_a_winner_that_requirements_picked_keeps_its_ranking(options):
    X, y = make_classification(1500, random_state=0)
    grid = {"min_samples_leaf": [5, 60, 20], "class_weight": [None, {0: 8, 1: 1}]}
    search = DDWUBSelector(
        DecisionTreeClassifier(random_state=0),
        grid,
        scoring="average_precision",
        require={"precision": 0.85},
        random_state=0,
        **options,
    )
    assert search.fit(X, y).score_lower_bound_ > 0.7


# The replay


@pytest.mark.parametrize("score", ["precision", "jaccard", "f1", "npv"])
def test_copies_of_a_model_cost_little_and_their_order_changes_nothing(score):
    y, predictions = candidates(2, score, n_rows=500)
    copies = {f"{j} {copy}": predictions[j] for copy in range(10) for j in predictions}
    found = certify_predictions(y, copies, scoring=score)
    assert found.effective_candidates < len(copies) / 2
    assert found.risk_upper_bound < found.bounds["bonferroni"] < found.bounds["ub"]
    moved = certify_predictions(y, dict(reversed(copies.items())), scoring=score)
    assert (moved.best_name, moved.bounds) == (found.best_name, found.bounds)


def test_the_stored_targets_are_shuffled_and_kept_only_for_a_replay():
    y, predictions = candidates(2, "f1")
    found = certify_predictions(y, predictions, scoring="f1")
    targets, table = found.evidence.predictions()
    assert 0.3 < (targets != y).mean() < 0.7
    assert metrics.f1_score(targets, table[:, found.evidence.position]) == pytest.approx(
        1 - found.empirical_risk
    )
    with pytest.raises(ValueError, match="do not agree with the stored predictions"):
        replace(found, evidence=replace(found.evidence, targets=bytes(25))).verify()
    for arguments, options in [((predictions[0],), {}), ((predictions,), {"prior": [1] * 4})]:
        evidence = certify_predictions(y, *arguments, scoring="f1", **options).evidence
        assert evidence.targets == evidence.bits == b""


# Classes


@pytest.mark.parametrize("scoring", ["f1_macro", "balanced_accuracy", "precision_macro"])
def test_an_average_counts_the_classes_that_are_declared_or_seen(scoring):
    y, predictions = candidates(3, scoring, n_models=1)
    seen = certify_predictions(y, predictions, scoring=scoring)
    declared = certify_predictions(y, predictions, scoring=scoring, classes=range(4))
    assert "over the 3 known classes is at least" in seen.claim
    assert "over the 4 known classes is at least" in declared.claim
    assert declared.empirical_risk == seen.empirical_risk
    assert declared.score_lower_bound == pytest.approx(seen.score_lower_bound * 3 / 4, abs=0.03)
    undeclared = certify_predictions(y, predictions, scoring=scoring, classes=range(2))
    assert (undeclared.claim, undeclared.bounds) == (seen.claim, seen.bounds)


@pytest.mark.filterwarnings("ignore")
def test_a_label_that_is_only_predicted_is_a_class_too():
    y, predicted = [0, 1] * 50, [0, 1] * 49 + [0, 7]
    found = certify_predictions(y, predicted, scoring="f1_macro")
    assert 1 - found.empirical_risk == pytest.approx(
        metrics.f1_score(y, predicted, average="macro")
    )
    assert "over the 3 known classes" in found.claim
    assert "predicts 7" in str(found)


def test_macro_f1_needs_no_table_of_classes_by_classes():
    y = np.arange(100_000) // 2
    assert certify_predictions(y, y, scoring="f1_macro").score_lower_bound > 0.8
    with pytest.raises(ValueError, match="more than 2,000 classes"):
        certify_predictions(y, y, scoring="matthews_corrcoef")


@pytest.mark.parametrize(
    "codes", [(0, 1), (0, 2), (False, True), (0.0, 1.0), (-1, 1), (1, 2)], ids=str
)
@pytest.mark.parametrize("scoring", [None, "f1_macro", MACRO_F2, "f1_micro", "roc_auc"], ids=str)
def test_multilabel_targets_work_in_any_two_codes(codes, scoring):
    X, marks = make_multilabel_classification(160, n_classes=3, random_state=0)
    y, tree, grid = (
        np.array(codes)[marks],
        DecisionTreeClassifier(random_state=0),
        {"max_depth": [3]},
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if np.isnan(GridSearchCV(tree, grid, scoring=scoring, cv=2).fit(X, y).best_score_):
            return  # scikit-learn cannot score these codes
    search = DDWUBSelector(tree, grid, scoring=scoring, random_state=0).fit(X, y)
    is_certified = scoring is None or (scoring in ("f1_macro", MACRO_F2) and codes[0] == 0)
    assert (search.certificate_.score is not None) == is_certified
    if is_certified:
        assert 1 - search.empirical_risk_ == pytest.approx(search.best_score_)
    else:
        assert "true error rate" in search.certificate_.claim


def test_a_frozen_multilabel_model_may_list_its_columns_as_classes():
    X, y = make_multilabel_classification(300, n_classes=3, random_state=0)
    model = FrozenEstimator(OneVsRestClassifier(GaussianNB()).fit(X[:150], y[:150]))
    search = DDWUBSelector(model, scoring="f1_macro").fit(X[150:], y[150:])
    assert 1 - search.empirical_risk_ == pytest.approx(search.score(X[150:], y[150:]))
