"""Count a missing prediction as the worst possible one, or a baseline's as the best.

The stand-in depends on its own row alone, so rows that were independent still are.
"""

from typing import Any

import numpy as np
import pandas as pd

from .._scores import Array, BrierLoss, CostMatrix, Criterion, CustomLoss, LogLoss, dense, positions


def check_missing(missing: Any) -> bool:
    """Return whether the parameter ``missing`` asks for gaps to be filled."""
    if not isinstance(missing, str) or missing not in ("raise", "worst"):
        raise ValueError(f"missing must be 'raise' or 'worst'; got {missing!r}.")
    return missing == "worst"


def _with_gaps(predictions: Any) -> Array:
    # As objects, or NumPy would turn a NaN among text into text.
    is_plain = isinstance(predictions, list | tuple)
    return np.array(predictions, dtype=object) if is_plain else dense(predictions)


def _gaps_in(predictions: Any) -> Array:
    is_missing = np.atleast_1d(pd.isna(_with_gaps(predictions)))
    return np.asarray(is_missing.reshape(len(is_missing), -1).any(axis=1))


def remark_on_gaps(predictions: Any, *, has_baseline: bool) -> str:
    """Say how many of the winner's predictions were missing, and what became of them."""
    n_gaps = int(_gaps_in(predictions).sum())
    others = ", and a baseline's as right" if has_baseline else ""
    return (
        f"The selected model has {n_gaps:,} missing prediction{'s' * (n_gaps != 1)}. Such a "
        f"prediction counts as wholly wrong{others}."
    )


def filled(predictions: Any, y: Array, criterion: Criterion, classes: Any, *, best: bool) -> Any:
    """Replace each row that lacks a prediction."""
    values, gaps = _with_gaps(predictions), _gaps_in(predictions)
    if not gaps.any() or len(values) != len(y):  # a wrong length has its own message
        return predictions
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if isinstance(criterion, CustomLoss):
        raise ValueError(
            "the worst prediction for a CustomLoss is not known. Compute each row's loss, and pass "
            "those to certify(losses, loss_range=..., missing='worst')."
        )
    if isinstance(criterion, CostMatrix):
        costs = np.array(criterion.costs)[positions(y[gaps], criterion.labels)]
        stand_ins = np.array(criterion.labels)[costs.argmin(1) if best else costs.argmax(1)]
    elif criterion.compares_numbers:
        stand_ins = y[gaps] if best else np.full(y[gaps].shape, np.inf)
    elif criterion.compares_labels:
        stand_ins = y[gaps] if best else _worst_labels(y[gaps], criterion, classes)
    else:
        columns = _extreme_scores(y[gaps], criterion, classes, best=best)
        stand_ins = columns if values.ndim == 2 else columns[:, -1]
    values = values.astype(object)
    values[gaps] = stand_ins
    return values


def _worst_labels(y: Array, criterion: Criterion, classes: Any) -> Array:
    """Give a wrong label, and where only some classes are scored, one of those if possible."""
    wrong, listed = _wrong_labels(y, classes), getattr(criterion, "labels", None)
    if y.ndim == 2 or not listed:
        return wrong
    scored = np.array(listed, dtype=object)[(positions(y, listed) + 1) % len(listed)]
    return np.where(scored == y, wrong, scored)


def _wrong_labels(y: Array, classes: Any) -> Array:
    """Give the next class after each true one, which is both a miss and a false alarm."""
    if y.ndim == 2:
        return np.column_stack(list(map(_wrong_labels, y.T, classes)))
    if len(classes) == 1:
        lone = classes[0]
        classes = [lone, f"not {lone}" if isinstance(lone, str) else int(lone == 0)]
    return np.asarray(classes)[(positions(y, classes) + 1) % len(classes)]


def _extreme_scores(y: Array, criterion: Criterion, classes: Any, *, best: bool) -> Array:
    """Give a column for each class, with the true one scored highest or lowest."""
    is_true = positions(y, classes)[:, None] == np.arange(len(classes))
    if isinstance(criterion, BrierLoss | LogLoss):
        certain = y if best else _wrong_labels(y, classes)
        return np.eye(len(classes))[positions(certain, classes)]
    return np.where(is_true == best, np.inf, -np.inf)
