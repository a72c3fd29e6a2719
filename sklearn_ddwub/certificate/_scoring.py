"""Say why predictions cannot be certified for a score, and what to pass instead."""

import inspect
from typing import Any

from ..losses._probe import scorer_name
from ..losses._scorers import KnownTargets, recognise


def refusal(scoring: Any, scorer: Any, loss: Any, classes: Any) -> str:
    """Return the message for a `scoring` that does not measure what would be certified."""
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
