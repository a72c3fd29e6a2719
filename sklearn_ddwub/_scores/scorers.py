"""Match a scikit-learn scorer to the criterion that it measures.

Each reader accepts only the options that it knows. With any other the score still selects, but it
is not what is certified.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._internals import ScorerCall
from .arrays import KnownTargets
from .base import Criterion
from .classification import BrierLoss, LogLoss, TopKLoss, ZeroOneLoss
from .confusion import MOST_CLASSES, AgreementScore, ClassAverage, Correlation
from .diagnostic import SCORE_FUNCTIONS
from .metrics import Metric
from .multiclass_auc import FEWEST_MATCHED_CLASSES, MatchedAuc, OneVsOneAuc, WeightedAuc
from .ranking import AveragePrecision, RocAuc
from .ratios import LARGEST_BETA, SMALLEST_BETA, BinaryRecall, LabelRatio, ReplayedRatio
from .regression import AbsoluteError, PercentageError, SquaredError
from .regression_scores import CappedR2, MedianError
from .skewed import Deviance, PinballLoss, SquaredLogError

_PREDICT, _PROBA = ("predict",), ("predict_proba",)
# Each function's key, and its ratio as stored measurements name it.
_RATIOS = {
    "precision_score": ("precision", "precision"),
    "recall_score": ("recall", "recall"),
    "f1_score": ("f1", "F1"),
    "fbeta_score": ("f1", "F1"),
    "jaccard_score": ("jaccard", "Jaccard index"),
}
MULTILABEL_SCORES = (
    "With several labels per row, these can be certified: accuracy, f1_macro, precision_macro, "
    "recall_macro and jaccard_macro."
)


class Match(NamedTuple):
    """A scorer's name and criterion. It gives ``best - risk``, or would but for a cap."""

    name: str
    criterion: Criterion
    best: float = 1.0


Read = Callable[[ScorerCall, KnownTargets], Match | None]


class PositiveLabelError(ValueError):
    """A scorer's ``pos_label`` is not a class. `scorer` is a call with ``{}`` for that label."""

    def __init__(self, label: Any, classes: tuple[Any, ...], scorer: str) -> None:
        super().__init__(label, classes, scorer)

    def __str__(self) -> str:
        return self.advice("scoring={}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def advice(self, argument: str, positive: Any = None) -> str:
        """Show the mended scorer at ``{}`` in `argument`, for the `positive` class if known."""
        label, classes, scorer = self.args
        *others, shown = [positive] if positive in classes else classes
        mended = argument.replace("{}", scorer.replace("{}", repr(shown)))
        return (
            f"pos_label={label!r} is not among the classes {list(classes)}. Name the positive "
            f"one: {mended}{''.join(f', or pos_label={other!r}' for other in others)}."
        )


def recognise(scorer: Any, known: KnownTargets) -> Match | None:
    """Return the score that `scorer` computes, or None if it cannot be certified."""
    call = ScorerCall.of(scorer)
    if call and call.function in SCORE_FUNCTIONS.values():
        return _diagnostic(call, known)
    if call is None or call.metric not in _READERS:
        return None
    sign, read, _ = _READERS[call.metric]
    return read(call, known) if call.sign == sign else None


def in_units_of(scorer: Any, loss: Any) -> Any:
    """Return a squared error with or without its root, as `scorer` has it; any other as it is."""
    call = ScorerCall.of(scorer)
    is_squared = call and call.metric in ("mean_squared_error", "root_mean_squared_error")
    if call and is_squared and isinstance(loss, SquaredError):
        return replace(loss, root=call.metric == "root_mean_squared_error")
    return loss


def scorer_name(scorer: Any) -> str:
    """Return a short name for any scorer."""
    call = ScorerCall.of(scorer)
    name = getattr(call.function if call else scorer, "__name__", "<lambda>")
    if name == "<lambda>":
        return "the scorer"
    average = call.options.get("average", "binary") if call else "binary"
    return name if average == "binary" else f"{average} {name}"


def _accuracy(call: ScorerCall, known: KnownTargets) -> Match | None:
    if call.methods != _PREDICT or not call.has_only(normalize=True):
        return None
    if call.metric == "zero_one_loss":
        return Match("negated error rate", ZeroOneLoss(), best=0.0)
    return Match("accuracy", ZeroOneLoss())


def _top_k(call: ScorerCall, known: KnownTargets) -> Match | None:
    # With two classes scikit-learn's threshold depends on all the rows' scores at once.
    covered = len(known.classes) > 2 and "predict" not in call.methods
    if not covered or not call.has_only("k", "labels", normalize=True):
        return None
    k = call.options.get("k", 2)
    return Match(f"top-{k} accuracy", TopKLoss(k, methods=call.methods))


def _balanced_accuracy(call: ScorerCall, known: KnownTargets) -> Match | None:
    if call.methods != _PREDICT or not known.classes or not call.has_only(adjusted=False):
        return None
    mean_recall = ClassAverage("balanced accuracy", known.classes, "recall", "not true")
    return _match("balanced_accuracy", mean_recall)


def _ratio(call: ScorerCall, known: KnownTargets) -> Match | None:
    average, beta = call.options.get("average", "binary"), call.options.get("beta", 1.0)
    empty_score = {"warn": 0.0, 0: 0.0, 1: 1.0}.get(call.options.get("zero_division", 0))
    plain = call.methods == _PREDICT and call.has_only(
        "average", "pos_label", "labels", "zero_division", "beta"
    )
    has_beta = isinstance(beta, Real) and SMALLEST_BETA <= float(beta) <= LARGEST_BETA
    if not (plain and has_beta and (known.classes or known.n_outputs > 1)) or empty_score is None:
        return None
    key, ratio = _RATIOS[call.function.__name__]
    name = ratio
    if beta != 1:
        key, name, ratio = f"f{beta:g}", f"F{beta:g}", "F-beta"
    options: dict[str, Any] = {"empty_score": empty_score, "beta": float(beta)}

    if average == "binary":
        positive = _positive_label(call, known)
        expected = (*known.classes, positive)
        if ratio == "recall":
            return _match(key, BinaryRecall(name, expected, positive))
        binary = LabelRatio if ratio == "F-beta" else ReplayedRatio
        return _match(key, binary(name, expected, ratio, (positive,), **options))

    key, name, labels = f"{key}_{average}", f"{average} {name}", call.options.get("labels")
    if average == "macro":
        return _macro_average(key, name, ratio, labels, known, options)
    if labels is not None or not known.classes:
        return None
    # With one label per row, each error is one miss and one false alarm.
    if (average == "micro" and key != "jaccard_micro") or key == "recall_weighted":
        return Match(name, ZeroOneLoss())
    return _of_table(AgreementScore, key, name, known) if key == "f1_weighted" else None


def _macro_average(
    key: str, name: str, ratio: str, labels: Any, known: KnownTargets, options: dict[str, Any]
) -> Match | None:
    if labels is not None:
        labels = tuple(np.asarray(labels).tolist())
        if not 0 < len(set(labels)) == len(labels):
            return None
    if known.n_outputs == 1:
        ratio = "F-beta" if key == "f1_macro" else ratio  # the table's limit takes any beta
        absent = "none" if labels else "not seen"
        return _match(key, ClassAverage(name, known.classes, ratio, absent, labels, **options))
    columns = range(known.n_outputs)
    if not (known.are_indicators and set(labels or ()) <= set(columns)):
        return None
    labels = tuple(map(int, labels or columns))
    return _match(key, LabelRatio(name, tuple(columns), ratio, labels, multilabel=True, **options))


def _correlation(call: ScorerCall, known: KnownTargets) -> Match | None:
    if call.methods != _PREDICT or not call.has_only(labels=None, weights=None):
        return None
    if call.metric == "cohen_kappa_score":
        return _of_table(Correlation, "cohen_kappa", "Cohen's kappa", known)
    return _of_table(Correlation, "matthews_corrcoef", "Matthews correlation", known)


def _of_table(
    metric: type[AgreementScore], key: str, name: str, known: KnownTargets
) -> Match | None:
    covered = 0 < len(known.classes) <= MOST_CLASSES
    return _match(key, metric(name, known.classes)) if covered else None


def _match(key: str, metric: Metric) -> Match:
    return Match(metric.score_name, replace(metric, key=key))


def _diagnostic(call: ScorerCall, known: KnownTargets) -> Match | None:
    name, classes = call.function.__name__, known.classes
    if call.sign != 1 or call.methods != _PREDICT or call.options:
        return None
    if len(classes) == 1:
        raise ValueError(
            f"scoring={name!r} needs two classes, but the only known label is {classes[0]!r}, and "
            "nothing says whether that is the positive one. Give certify_predictions both labels "
            "as `classes`, or give the selector training rows of both."
        )
    if len(classes) != 2:
        found = f"{known.n_outputs} outputs" if known.n_outputs > 1 else f"{len(classes)}"
        raise ValueError(
            f"scoring={name!r} needs one output with two classes, but y has {found}. For more "
            "classes use a macro average, such as scoring='recall_macro'."
        )
    if name == "npv":
        return _match(name, ReplayedRatio("NPV", classes, "precision", classes[:1]))
    return _match(name, BinaryRecall(name, classes, classes[name == "sensitivity"]))


def _positive_label(call: ScorerCall, known: KnownTargets) -> Any:
    positive, classes = np.asarray(call.options.get("pos_label", 1)).item(), known.classes
    if not 1 <= len(classes) <= 2:
        raise ValueError(
            f"{call.metric} with average='binary' needs one output with two classes, which y does "
            "not have. Use a macro average, such as scoring='f1_macro'."
        )
    same_type = isinstance(positive, str) == isinstance(classes[0], str)
    if positive not in classes and (len(classes) == 2 or not same_type):
        options = "" if call.methods == _PREDICT else f", response_method={call.methods!r}"
        options += f", beta={call.options['beta']!r}" if "beta" in call.options else ""
        scorer = f"make_scorer({call.metric}, pos_label={{}}{options})"
        raise PositiveLabelError(positive, classes, scorer)
    return positive


def _roc_auc(call: ScorerCall, known: KnownTargets) -> Match | None:
    classes = known.classes
    is_plain = call.has_only("average", "multi_class", max_fpr=None, labels=None)
    if "predict" in call.methods or len(classes) < 2 or not is_plain:
        return None
    if len(classes) == 2:  # scikit-learn then ignores `average` and `multi_class`
        return _match("roc_auc", RocAuc("ROC AUC", classes, classes[1:], call.methods))
    macro = MatchedAuc if len(classes) >= FEWEST_MATCHED_CLASSES else RocAuc
    averages: dict[Any, tuple[str, str, type[RocAuc]]] = {
        ("ovr", "macro"): ("roc_auc_ovr", "one-vs-rest ROC AUC", macro),
        ("ovr", "weighted"): ("roc_auc_ovr_weighted", "weighted one-vs-rest ROC AUC", WeightedAuc),
        ("ovo", "macro"): ("roc_auc_ovo", "one-vs-one ROC AUC", OneVsOneAuc),
    }
    asked = call.options.get("multi_class"), call.options.get("average", "macro")
    if asked not in averages:
        return None
    key, name, metric = averages[asked]
    return _match(key, metric(name, classes, classes, call.methods))


def _average_precision(call: ScorerCall, known: KnownTargets) -> Match | None:
    covered = len(known.classes) == 2 and "predict" not in call.methods
    if not covered or not call.has_only("average", "pos_label"):
        return None
    labels = (_positive_label(call, known),)
    metric = AveragePrecision("average precision", known.classes, labels, call.methods)
    return _match("average_precision", metric)


def _brier(call: ScorerCall, known: KnownTargets) -> Match | None:
    plain = call.methods == _PROBA and call.has_only("pos_label", "labels", "scale_by_half")
    if not plain or not known.classes:
        return None
    halved = call.options.get("scale_by_half", "auto")
    halved = len(known.classes) < 3 if halved == "auto" else bool(halved)
    return Match("negated Brier score", BrierLoss(halved=halved), best=0.0)


def _log_loss(call: ScorerCall, known: KnownTargets) -> Match | None:
    if call.methods != _PROBA or not known.classes or not call.has_only("labels", normalize=True):
        return None
    # The cap must stay well above the loss of guessing evenly, which is the log of the classes.
    cap = max(LogLoss.cap, math.ceil(3 + math.log(len(known.classes))))
    return Match("negated log loss", LogLoss(float(cap)), best=0.0)


def _error(loss: Any, *settings: str, several_outputs: bool = False) -> Read:
    """Make the reader of a regression error, which takes these `settings` from the scorer.

    With `several_outputs`, scikit-learn's mean over the outputs is a mean of per-row losses too.
    A mean of their roots or medians is not.
    """

    def read(call: ScorerCall, known: KnownTargets) -> Match | None:
        covered = call.methods == _PREDICT and (several_outputs or known.n_outputs == 1)
        given = {name: call.options[name] for name in settings if name in call.options}
        are_numbers = all(isinstance(value, Real) for value in given.values())
        if not (covered and are_numbers and call.has_only(*given, multioutput="uniform_average")):
            return None
        criterion = replace(loss, **{name: float(value) for name, value in given.items()})
        return Match(f"negated {call.metric}", criterion, best=0.0)

    return read


def _r2(call: ScorerCall, known: KnownTargets) -> Match | None:
    covered = call.methods == _PREDICT and known.n_outputs == 1
    if not covered or not call.has_only("force_finite", multioutput="uniform_average"):
        return None
    return Match("R²", CappedR2())


_mean_error = partial(_error, several_outputs=True)
_RATIO_NAMES = "precision, recall, F1, F-beta or Jaccard (binary or macro); micro or weighted F1"
_LOG_ERRORS = "the squared log error or its root"
_DEVIANCES = "the Poisson, Gamma or Tweedie deviance"
_ERRORS = "the mean absolute, squared or percentage error, or the RMSE"
# Each metric's sign when it is used the right way up, its reader, and how a refusal lists it.
_READERS: dict[str, tuple[int, Read, str]] = {
    "accuracy_score": (1, _accuracy, "accuracy"),
    "zero_one_loss": (-1, _accuracy, "accuracy"),
    "top_k_accuracy_score": (1, _top_k, "top-k accuracy"),
    "balanced_accuracy_score": (1, _balanced_accuracy, "balanced accuracy"),
    **dict.fromkeys(_RATIOS, (1, _ratio, _RATIO_NAMES)),
    "cohen_kappa_score": (1, _correlation, "Cohen's kappa"),
    "matthews_corrcoef": (1, _correlation, "Matthews correlation"),
    "roc_auc_score": (1, _roc_auc, "ROC AUC (binary, macro or weighted one-vs-rest, one-vs-one)"),
    "average_precision_score": (1, _average_precision, "average precision"),
    "brier_score_loss": (-1, _brier, "the Brier score"),
    "log_loss": (-1, _log_loss, "the log loss"),
    "r2_score": (1, _r2, "R²"),
    "median_absolute_error": (-1, _error(MedianError()), "the median error"),
    "mean_absolute_error": (-1, _mean_error(AbsoluteError()), _ERRORS),
    "mean_absolute_percentage_error": (-1, _mean_error(PercentageError()), _ERRORS),
    "mean_squared_error": (-1, _mean_error(SquaredError()), _ERRORS),
    "root_mean_squared_error": (-1, _error(SquaredError(root=True)), _ERRORS),
    "mean_squared_log_error": (-1, _mean_error(SquaredLogError()), _LOG_ERRORS),
    "root_mean_squared_log_error": (-1, _error(SquaredLogError(root=True)), _LOG_ERRORS),
    "mean_pinball_loss": (-1, _mean_error(PinballLoss(), "alpha"), "the pinball loss"),
    "mean_poisson_deviance": (-1, _error(Deviance(power=1.0)), _DEVIANCES),
    "mean_gamma_deviance": (-1, _error(Deviance(power=2.0)), _DEVIANCES),
    "mean_tweedie_deviance": (-1, _error(Deviance(), "power"), _DEVIANCES),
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
    problem = f"scoring={scoring!r} cannot be certified"
    known = KnownTargets(None, classes)
    fits_two, fits_more = (recognise(scorer, KnownTargets(None, range(n))) for n in (2, 3))
    if not (fits_two or fits_more):
        listed = "; ".join(dict.fromkeys(name for *_, name in _READERS.values()))
        return (
            f"{problem}. Pass one of: a loss from sklearn_ddwub.losses; sensitivity, specificity "
            f"or NPV; {listed}. A regression score with a cap needs training rows, or a `loss`."
        )
    if fits_two and fits_two.criterion.compares_numbers:
        return (
            f"{problem} with several outputs. Certify one output, or pass loss=SquaredError(cap)."
        )
    if known.n_outputs > 1 and not known.are_indicators:
        return f"{problem}: with several outputs, y_true must mark each label with 0 or 1."
    if len(known.classes) > MOST_CLASSES and fits_two and fits_more:
        return f"{problem} with more than {MOST_CLASSES:,} classes. Use a macro average."
    if known.n_outputs > 1:
        found = f"with several outputs, and y_true has {known.n_outputs}"
        return f"{problem} {found}. {MULTILABEL_SCORES}"
    needed, n_classes = "exactly 2" if fits_two else "at least 3", len(known.classes)
    advice = " If y_true lacks a class, pass classes." if fits_more or n_classes < 2 else ""
    return f"{problem} here: it needs {needed} classes, and got {n_classes}.{advice}"
