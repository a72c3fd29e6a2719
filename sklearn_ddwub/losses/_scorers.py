"""Match a scikit-learn scorer to the criterion that it measures.

Each reader accepts only the options that it knows. With any other the score still selects, but it
is not what is certified.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._internals import ScorerCall
from ._arrays import KnownTargets
from ._base import Criterion
from ._classification import BrierLoss, LogLoss, TopKLoss, ZeroOneLoss
from ._diagnostic import SCORE_FUNCTIONS
from ._metrics import BinaryRecall, MeanRatio, RocAuc
from ._regression import AbsoluteError, PercentageError, SquaredError
from ._regression_scores import CappedR2, MedianError

_PREDICT, _PROBA = ("predict",), ("predict_proba",)
_ERRORS: dict[str, Criterion] = {
    "mean_absolute_error": AbsoluteError(),
    "mean_squared_error": SquaredError(),
    "root_mean_squared_error": SquaredError(root=True),
    "mean_absolute_percentage_error": PercentageError(),
    "median_absolute_error": MedianError(),
}
_RATIOS = {
    "precision_score": "precision",
    "recall_score": "recall",
    "f1_score": "F1",
    "jaccard_score": "Jaccard index",
}


@dataclass(frozen=True)
class Score:
    """A score that equals ``offset - risk`` for its criterion, or would but for a cap.

    One that `needs_loss` has no natural cap, and is certified only when `loss` gives one.
    """

    name: str
    criterion: Criterion
    offset: float = 1.0
    needs_loss: bool = False


def recognise(scorer: Any, known: KnownTargets) -> Score | None:
    """Return the score that `scorer` computes, or None if it cannot be certified."""
    call = ScorerCall.of(scorer)
    if call and call.function in SCORE_FUNCTIONS.values():
        return _diagnostic(call, known)
    if call is None or call.metric not in _READERS:
        return None
    sign, read = _READERS[call.metric]
    return read(call, known) if call.sign == sign else None


def scorer_name(scorer: Any) -> str:
    """Return a short name for any scorer."""
    call = ScorerCall.of(scorer)
    name = getattr(call.function if call else scorer, "__name__", "<lambda>")
    if name == "<lambda>":
        return "the scorer"
    average = call.options.get("average", "binary") if call else "binary"
    return name if average == "binary" else f"{average} {name}"


def _accuracy(call: ScorerCall, known: KnownTargets) -> Score | None:
    if call.methods != _PREDICT or not call.has_only(normalize=True):
        return None
    if call.metric == "zero_one_loss":
        return Score("negated error rate", ZeroOneLoss(), offset=0.0)
    return Score("accuracy", ZeroOneLoss())


def _top_k(call: ScorerCall, known: KnownTargets) -> Score | None:
    # With two classes scikit-learn's threshold depends on all the rows' scores at once.
    covered = len(known.classes) > 2 and "predict" not in call.methods
    if not covered or not call.has_only("k", "labels", normalize=True):
        return None
    k = call.options.get("k", 2)
    return Score(f"top-{k} accuracy", TopKLoss(k, methods=call.methods))


def _balanced_accuracy(call: ScorerCall, known: KnownTargets) -> Score | None:
    if call.methods != _PREDICT or not known.classes or not call.has_only(adjusted=False):
        return None
    name = "balanced accuracy"
    return Score(name, MeanRatio(name, known.classes, "recall", known.classes, "not true"))


def _ratio(call: ScorerCall, known: KnownTargets) -> Score | None:
    average = call.options.get("average", "binary")
    empty_score = {"warn": 0.0, 0: 0.0, 1: 1.0}.get(call.options.get("zero_division", 0))
    plain = call.methods == _PREDICT and call.has_only(
        "average", "pos_label", "labels", "zero_division"
    )
    if not plain or empty_score is None or not (known.classes or known.n_outputs > 1):
        return None
    ratio = _RATIOS[call.function.__name__]
    if average == "binary":
        positive = _positive_label(call, known)
        if ratio == "recall":
            return Score(ratio, BinaryRecall(ratio, (*known.classes, positive), positive))
        labels = (*known.classes, positive)
        return Score(ratio, MeanRatio(ratio, labels, ratio, (positive,), "none", empty_score))
    if average != "macro":
        return None

    name, absent = f"macro {ratio}", "none"
    if call.options.get("labels") is not None:
        labels = tuple(np.asarray(call.options["labels"]).tolist())
        if len(set(labels)) < len(labels):
            return None
    elif known.n_outputs > 1:
        labels = tuple(range(known.n_outputs))
    else:
        labels, absent = known.classes, "not seen"
    expected, multilabel = (*known.classes, *labels), known.n_outputs > 1
    return Score(name, MeanRatio(name, expected, ratio, labels, absent, empty_score, multilabel))


def _diagnostic(call: ScorerCall, known: KnownTargets) -> Score | None:
    name, classes = call.function.__name__, known.classes
    if call.sign != 1 or call.methods != _PREDICT or call.options:
        return None
    if len(classes) != 2:
        found = f"{known.n_outputs} outputs" if known.n_outputs > 1 else f"{len(classes)}"
        raise ValueError(
            f"scoring={name!r} needs one output with two classes, but y has {found}. For more "
            "classes use a macro average, such as scoring='recall_macro'."
        )
    if name == "npv":
        return Score("NPV", MeanRatio("NPV", classes, "precision", classes[:1]))
    return Score(name, BinaryRecall(name, classes, classes[name == "sensitivity"]))


def _positive_label(call: ScorerCall, known: KnownTargets) -> Any:
    positive, classes = np.asarray(call.options.get("pos_label", 1)).item(), known.classes
    if not 1 <= len(classes) <= 2:
        raise ValueError(
            f"{call.metric} with average='binary' needs one output with two classes, which y does "
            "not have. Use a macro average, such as scoring='f1_macro'."
        )
    same_type = isinstance(positive, str) == isinstance(classes[0], str)
    if positive not in classes and (len(classes) == 2 or not same_type):
        raise ValueError(
            f"pos_label={positive!r} is not among the classes {list(classes)}. Name the positive "
            f"one: scoring=make_scorer({call.metric}, pos_label={classes[-1]!r})."
        )
    return positive


def _roc_auc(call: ScorerCall, known: KnownTargets) -> Score | None:
    # With two classes, scikit-learn ignores `average` and `multi_class`.
    covered = len(known.classes) == 2 and "predict" not in call.methods
    if not covered or not call.has_only("average", "multi_class", max_fpr=None, labels=None):
        return None
    return Score("ROC AUC", RocAuc("ROC AUC", known.classes, call.methods))


def _brier(call: ScorerCall, known: KnownTargets) -> Score | None:
    plain = call.methods == _PROBA and call.has_only("pos_label", "labels", "scale_by_half")
    if not plain or not known.classes:
        return None
    halved = call.options.get("scale_by_half", "auto")
    halved = len(known.classes) < 3 if halved == "auto" else bool(halved)
    return Score("negated Brier score", BrierLoss(halved=halved), offset=0.0)


def _log_loss(call: ScorerCall, known: KnownTargets) -> Score | None:
    if call.methods != _PROBA or not call.has_only("labels", normalize=True):
        return None
    return Score("negated log loss", LogLoss(), offset=0.0, needs_loss=True)


def _error(call: ScorerCall, known: KnownTargets) -> Score | None:
    name = str(call.metric)
    # With several outputs scikit-learn averages their roots or medians, which is neither.
    covered = call.methods == _PREDICT and (name.startswith("mean") or known.n_outputs == 1)
    if not covered or not call.has_only(multioutput="uniform_average"):
        return None
    return Score(f"negated {name}", _ERRORS[name], offset=0.0)


def _r2(call: ScorerCall, known: KnownTargets) -> Score | None:
    covered = call.methods == _PREDICT and known.n_outputs == 1
    if not covered or not call.has_only("force_finite", multioutput="uniform_average"):
        return None
    return Score("R²", CappedR2())


# Each metric's sign when it is used the right way up, and its reader.
_READERS: dict[str, tuple[int, Callable[[ScorerCall, KnownTargets], Score | None]]] = {
    "accuracy_score": (1, _accuracy),
    "zero_one_loss": (-1, _accuracy),
    "top_k_accuracy_score": (1, _top_k),
    "balanced_accuracy_score": (1, _balanced_accuracy),
    **dict.fromkeys(_RATIOS, (1, _ratio)),
    "roc_auc_score": (1, _roc_auc),
    "brier_score_loss": (-1, _brier),
    "log_loss": (-1, _log_loss),
    **dict.fromkeys(_ERRORS, (-1, _error)),
    "r2_score": (1, _r2),
}


def refusal(scoring: Any, scorer: Any, loss: Any, classes: Any) -> str:
    """Say why predictions cannot be certified for `scoring`, and what to pass instead."""
    if inspect.isfunction(scorer):
        name = scorer.__name__
        if scorer.__module__.startswith("sklearn.metrics"):
            return f"{name} is a metric, not a scorer. Pass scoring=make_scorer({name})."
        return (
            f"The function {name} cannot be certified. If it is a mean over the rows, pass "
            "loss=CustomLoss(function, (low, high)), from sklearn_ddwub.losses."
        )
    if loss is not None:
        return f"scoring={scoring!r} is not what `loss` measures. Pass only one of them."
    if scorer_name(scorer) == "log_loss":
        return (
            "The log loss has no upper end, so it cannot be certified without a cap. Pass "
            "loss=LogLoss(cap=...), from sklearn_ddwub.losses, in place of scoring."
        )
    problem = f"scoring={scoring!r} cannot be certified"
    known = KnownTargets(None, classes)
    fits_two, fits_more = (recognise(scorer, KnownTargets(None, range(n))) for n in (2, 3))
    if not (fits_two or fits_more):
        return (
            f"{problem}. Pass one of: a loss from sklearn_ddwub.losses; accuracy, top-k or "
            "balanced accuracy; precision, recall, F1 or Jaccard (binary or macro); binary ROC "
            "AUC; the Brier score."
        )
    if known.n_outputs > 1:
        return f"{problem} with several outputs, and y_true has {known.n_outputs}."
    needed, found = "exactly 2" if fits_two else "at least 3", len(known.classes)
    advice = " If y_true lacks a class, pass classes." if fits_more or found < 2 else ""
    return f"{problem} here: it needs {needed} classes, and got {found}.{advice}"
