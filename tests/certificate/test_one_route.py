"""Every entrance issues by one function, and a stored certificate says what it is about."""

import ast
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import cohen_kappa_score, fbeta_score, make_scorer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sklearn_ddwub
from sklearn_ddwub import (
    Certificate,
    DDWUBSelector,
    NotCertifiedError,
    certify,
    certify_predictions,
    losses,
)
from sklearn_ddwub._scores import Objective

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
NUMBERS = X[:, 0] + RNG.normal(size=200) / 2
LABELS = (NUMBERS > 0).astype(int)
TEXTS = np.array(["no", "yes"])[LABELS]
THREE = np.digitize(NUMBERS, [-0.5, 0.5])
PROBABILITY = 1 / (1 + np.exp(-X[:, 0]))
SAID = (X[:, 0] > 0).astype(int)
COLUMNS = np.eye(3)[np.digitize(X[:, 0], [-0.5, 0.5])] * 0.7 + 0.1

MEASURED = {
    "accuracy": (LABELS, SAID, {}),
    "recall": (LABELS, SAID, {"scoring": "recall"}),
    "npv": (TEXTS, np.array(["no", "yes"])[SAID], {"scoring": "npv"}),
    "f2": (LABELS, SAID, {"scoring": make_scorer(fbeta_score, beta=2)}),
    "f1_macro": (LABELS, SAID, {"scoring": "f1_macro"}),
    "f1_weighted": (LABELS, SAID, {"scoring": "f1_weighted"}),
    "cohen_kappa": (LABELS, SAID, {"scoring": make_scorer(cohen_kappa_score)}),
    "roc_auc": (TEXTS, PROBABILITY, {"scoring": "roc_auc"}),
    "average_precision": (LABELS, PROBABILITY, {"scoring": "average_precision"}),
    "top_k_accuracy": (THREE, COLUMNS, {"scoring": "top_k_accuracy"}),
    "neg_brier_score": (THREE, COLUMNS, {"scoring": "neg_brier_score"}),
    "neg_log_loss": (LABELS, PROBABILITY, {"loss": losses.LogLoss(np.float32(2))}),
    "neg_mean_absolute_error": (NUMBERS, X[:, 0], {"loss": losses.AbsoluteError(np.int64(1))}),
    "neg_root_mean_squared_error": (NUMBERS, X[:, 0], {"loss": losses.SquaredError(1, root=True)}),
    "neg_mean_absolute_percentage_error": (NUMBERS, X[:, 0], {"loss": losses.PercentageError()}),
    "neg_median_absolute_error": (NUMBERS, X[:, 0], {"scoring": "neg_median_absolute_error"}),
    "r2": (NUMBERS, X[:, 0], {"loss": losses.CappedR2(2, 0)}),
    "tolerance": (NUMBERS, X[:, 0], {"loss": losses.ToleranceLoss(0.5)}),
    "costs": (LABELS, SAID, {"loss": losses.CostMatrix([[0, 1], [5, 0]])}),
}


def test_one_function_makes_every_new_certificate():
    makers = [
        f"{file.name}:{function.name}"
        for file in Path(sklearn_ddwub.__file__).parent.rglob("*.py")
        for function in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(function, ast.FunctionDef)
        for call in ast.walk(function)
        if isinstance(call, ast.Call)
        and ast.unparse(call.func).endswith(("Certificate", "Statement", "choose_methods"))
    ]
    assert set(makers) == {"_issue.py:issue", "methods.py:check_bound"}


@pytest.mark.parametrize("key", MEASURED)
def test_a_loaded_certificate_can_measure_predictions(key):
    y, predicted, options = MEASURED[key]
    issued = certify_predictions(y, {"model": predicted}, **options)
    loaded = Certificate.from_json(issued.to_json())
    score, objective = loaded.deciding, Objective(loaded.deciding.criterion)
    assert loaded == issued
    assert score.key == (None if key in ("tolerance", "costs") else key)
    measured = objective.measure(objective.prepare(y), predicted, classes=score.classes)
    assert measured.risk == issued.empirical_risk


def test_a_loaded_certificate_of_a_table_can_measure_new_results():
    issued = certify(5 * PROBABILITY, loss_range=(0, 5), greater_is_better=True)
    objective = Objective(Certificate.from_json(issued.to_json()).deciding.criterion)
    assert objective.measure(None, [4, 5], classes=None).risk == pytest.approx(0.5)
    with pytest.raises(ValueError, match="outside"):
        objective.measure(None, [4, 6], classes=None)


def test_a_file_holds_neither_code_nor_the_targets_of_a_regression():
    loss = losses.CustomLoss(lambda y, said: abs(y - said) > 1, (0, 1))
    [custom] = json.loads(certify_predictions(NUMBERS, X[:, 0], loss=loss).to_json())["scores"]
    assert (custom["criterion"], custom["classes"]) == (None, [])
    assert certify_predictions(NUMBERS, X, loss=losses.AbsoluteError(1)).deciding.classes == ()


def test_with_a_prior_the_scorer_is_not_said_to_have_selected():
    search = DDWUBSelector(DecisionTreeClassifier(), {"max_depth": [1, 2]})
    search.set_params(scoring="precision_weighted")
    assert "only selected it" in search.fit(X, LABELS).certificate_.claim
    certificate = search.set_params(prior=[1, 1]).fit(X, LABELS).certificate_
    assert "only selected it" not in certificate.claim
    assert "weighted precision_score had no say" in str(certificate)
    search.set_params(refit=lambda results: 1)
    assert "`refit` had no say" in str(search.fit(X, LABELS).certificate_)


def test_numbers_that_json_cannot_hold_do_not_stop_a_certificate_from_being_stored():
    issued = certify_predictions(NUMBERS, X, loss=losses.AbsoluteError(np.longdouble(3)))
    assert Certificate.from_json(issued.to_json()).verify() == issued


def test_a_name_does_not_make_a_loss_capped():
    loss = losses.CustomLoss(lambda y, said: abs(y - said) > 1, (0, 1), label="uncapped misses")
    search = DDWUBSelector(DecisionTreeRegressor(), loss=loss).fit(X, NUMBERS)
    with pytest.raises(NotCertifiedError) as raised:
        _ = search.score_lower_bound_
    assert "is capped" not in str(raised.value)


def test_a_refused_multilabel_requirement_names_scores_that_work():
    Y, works = np.column_stack([LABELS, THREE == 1]), ["f1_macro", "recall_macro", "accuracy"]
    with pytest.raises(ValueError, match="several labels per row") as raised:
        DDWUBSelector(DummyClassifier(), require={"f1_micro": 0.1}).fit(X, Y)
    assert all(name in str(raised.value) for name in works)
    search = DDWUBSelector(DecisionTreeClassifier(max_depth=2), require=dict.fromkeys(works, 0.05))
    assert len(search.fit(X, Y).certificate_.claims) == 4
