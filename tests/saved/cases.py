"""Small searches and certificates, written so that every release since 0.1.0 can run its share.

The saved files name `shortfall` in this module, so it must keep its name and its place.
"""

import inspect
import warnings
from pathlib import Path

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer

import sklearn_ddwub
from sklearn_ddwub import Certificate, DDWUBSelector, NotCertifiedWarning, losses

FORMAT_1 = Path(__file__).parents[1] / "certificate" / "format_1" / "auc.json"
N = 160
_draws = np.random.RandomState(0)  # its stream is the same in every release of NumPy
X = _draws.normal(size=(N, 3))
_signal = X[:, 0] + X[:, 1] / 2 + _draws.normal(size=N) / 3
TARGETS = {"binary": (_signal > 0) * 1, "classes": np.digitize(_signal, [-0.5, 0.5])}
TARGETS["numbers"] = _signal + 10
WRONG = _draws.uniform(size=(N, 3)) < [0.1, 0.2, 0.3]
# The pickles of these two models work in every supported release of scikit-learn.
CLASSIFIERS = GaussianNB(), {"var_smoothing": [10.0, 0.01]}
REGRESSORS = Ridge(), {"alpha": [1, 99]}


def shortfall(y_true, y_pred):
    return np.clip(y_true - y_pred, 0, 1)


def search(target="binary", *, features=X, fit=None, **options):
    """Describe a search: the selector, and the arguments of its `fit`."""
    if "estimator" not in options:
        options["estimator"], options["param_grid"] = (
            REGRESSORS if target == "numbers" else CLASSIFIERS
        )
    return DDWUBSelector(**options), features, TARGETS[target], fit or {}


def searches():
    """Describe the searches that the imported release can run, by name."""
    pipeline = make_pipeline(Normalizer(), search()[0])
    found = {
        "plain": search(),
        "zero_one": search(loss=losses.ZeroOneLoss(), bound="bonferroni", delta=0.1),
        "costs": search(loss=losses.CostMatrix([[0, 1], [5, 0]], labels=[0, 1])),
        "top_k": search("classes", loss=losses.TopKLoss(2)),
        "brier": search(loss=losses.BrierLoss(limit="kl")),
        "log_loss": search(loss=losses.LogLoss(4.0)),
        "absolute": search("numbers", loss=losses.AbsoluteError(2.0)),
        "squared": search("numbers", loss=losses.SquaredError(4.0, root=True)),
        "tolerance": search("numbers", loss=losses.ToleranceLoss(0.5)),
        "custom": search("numbers", loss=losses.CustomLoss(shortfall, (0, 1), label="shortfall")),
        "regression": search("numbers"),
        "recall": search(scoring="recall"),
        "precision": search(scoring="precision"),
        "roc_auc": search(scoring="roc_auc"),
        "balanced_accuracy": search("classes", scoring="balanced_accuracy"),
        "f1_macro": search("classes", scoring="f1_macro"),
        "several_scores": search(scoring=["accuracy", "f1"], refit="f1"),
        "folds": search(cv=2),
        "folds_choose": search(cv=2, scoring="roc_auc", loss=losses.ZeroOneLoss()),
        "groups": search(fit={"groups": np.arange(N) // 2}),
        "prior": search(prior=[0.2, 0.8]),
        "other_score": search(scoring="roc_auc", loss=losses.ZeroOneLoss()),
        "no_refit": search(refit=False),
        "no_certificate": search(cv=TimeSeriesSplit(2)),
        "kernel": search(
            "numbers", estimator=KernelRidge(kernel="precomputed"), features=X @ X.T + 1
        ),
        "pipeline": (pipeline, X, TARGETS["binary"], {}),
    }
    if "require" not in inspect.signature(DDWUBSelector).parameters:
        return found
    return found | {
        "percentage": search("numbers", loss=losses.PercentageError(0.5)),
        "r2": search("numbers", loss=losses.CappedR2()),
        "median": search("numbers", scoring="neg_median_absolute_error"),
        "infinite_bound": search("numbers", scoring="neg_median_absolute_error", holdout=0.02),
        "sensitivity": search(scoring="sensitivity"),
        "diagnostic": search(scoring=["specificity", "npv"], refit="npv"),
        "f_beta": search(scoring=make_scorer(fbeta_score, beta=2)),
        "matthews": search(scoring="matthews_corrcoef"),
        "average_precision": search(scoring="average_precision"),
        "require": search(require={"recall": 0.3}),
        "require_folds": search(require={"recall": 0.3}, cv=2),
        "require_unmet": search(require={"recall": 0.999}),
        "baseline": search(baseline=DummyClassifier()),
        "baseline_loss": search("numbers", loss=losses.AbsoluteError(2.0), baseline=Ridge(1e4)),
        "subgroups": search(fit={"subgroups": np.where(X[:, 2] > 0, "north", "south")}),
        "no_holdout": search(holdout=None, cv=2),
    }


def fitted(model, features, y, arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotCertifiedWarning)
        return model.fit(features, y, **arguments)


def certificates():
    """Make certificates without a selector, in each state that one can be in."""
    y, printed = TARGETS["binary"], sklearn_ddwub.certify(WRONG[:30])
    repr(printed)  # which may cache the bounds for comparison, and advice
    return {
        "certify": sklearn_ddwub.certify(WRONG, names=["a", "b", "é"]).with_note("Approved."),
        "certify_means": sklearn_ddwub.certify(np.abs(np.tanh(X)), loss_range=(0, 1)),
        "certify_counts": sklearn_ddwub.certify_counts({"a": 10, "b": 30}, 200).with_delta(0.01),
        "certify_predictions": sklearn_ddwub.certify_predictions(y, X > 0, scoring="f1"),
        "multilabel": sklearn_ddwub.certify_predictions(
            X > 0, {"a": X > 0.2}, scoring="recall_macro"
        ),
        "printed": printed,
        "from_json": Certificate.from_json(sklearn_ddwub.certify(WRONG).to_json()),
        "from_format_1": Certificate.from_json(FORMAT_1.read_bytes()),
    }


def selector_in(model):
    return model[-1] if isinstance(model, Pipeline) else model


def certificate_in(saved):
    if isinstance(saved, Certificate):
        return saved
    return getattr(selector_in(saved), "certificate_", None)


def results_of(saved, name):
    """List what a user can read from a model or a certificate, as plain numbers and text."""
    results = {}
    if (certificate := certificate_in(saved)) is not None:
        numbers = ("risk_upper_bound", "risk_lower_bound", "empirical_risk", "score_lower_bound")
        results |= {number: getattr(certificate, number) for number in numbers}
        results |= {"bounds": certificate.bounds, "interval": list(certificate.interval())}
    if hasattr(selector_in(saved), "best_estimator_"):
        _, features, y, _ = searches()[name]
        results["predictions"] = saved.predict(features[:8]).tolist()
        results["score"] = float(saved.score(features, y))
    return results
