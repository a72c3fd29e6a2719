"""Scorers that scikit-learn has no name for: sensitivity, specificity and NPV.

Of two classes the larger label is the positive one, as for ``roc_auc``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, make_scorer, precision_score, recall_score

from .arrays import as_values, sorted_classes


def sensitivity(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the share of the positive rows that are predicted to be positive.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted labels, of two classes. The larger label is the positive one.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row.

    Returns
    -------
    float
        The share; NaN if a single label occurs and it could be either class.

    Examples
    --------
    >>> from sklearn_ddwub.metrics import sensitivity
    >>> sensitivity([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    0.5
    """
    return _of_class(recall_score, 1, y_true, y_pred, sample_weight)


def specificity(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the share of the negative rows that are predicted to be negative.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for :func:`sensitivity`.

    Returns
    -------
    float
        The share; NaN if a single label occurs and it could be either class.

    Examples
    --------
    >>> from sklearn_ddwub.metrics import specificity
    >>> specificity([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    0.75
    """
    return _of_class(recall_score, 0, y_true, y_pred, sample_weight)


def npv(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the share of the rows predicted to be negative that are negative.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for :func:`sensitivity`.

    Returns
    -------
    float
        The share; NaN if a single label occurs and it could be either class.

    Examples
    --------
    >>> from sklearn_ddwub.metrics import npv
    >>> npv([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    0.75
    """
    return _of_class(precision_score, 0, y_true, y_pred, sample_weight)


def _of_class(
    metric: Callable[..., Any], position: int, y_true: Any, y_pred: Any, weights: Any
) -> float:
    truth, predicted = as_values(y_true, "y"), as_values(y_pred, "the prediction")
    classes = sorted_classes(np.concatenate([truth, predicted]), "y").tolist()
    if len(classes) == 1:
        # A scorer is not told the classes. A lone 1 may be the larger of (0, 1) or the smaller of
        # (1, 2). No certificate rests on this value.
        if classes[0] != 0 and truth.dtype != bool:
            return np.nan
        classes = [0, 1]
    return float(metric(truth, predicted, pos_label=classes[position], sample_weight=weights))


SCORE_FUNCTIONS = {function.__name__: function for function in (sensitivity, specificity, npv)}


def is_own_name(scoring: Any) -> bool:
    """Tell whether `scoring` names a score that scikit-learn does not know."""
    return isinstance(scoring, str) and scoring in SCORE_FUNCTIONS


def as_scorer(scoring: Any) -> Any:
    """Return the scorer that a name stands for. A scorer, or None, is returned as it is."""
    return make_scorer(SCORE_FUNCTIONS[scoring]) if is_own_name(scoring) else get_scorer(scoring)


def for_sklearn(scoring: Any) -> Any:
    """Return a ``scoring`` parameter of any form, with scorers for the names that are ours."""
    if isinstance(scoring, list | tuple | set) and any(map(is_own_name, scoring)):
        if not all(isinstance(name, str) for name in scoring) or len({*scoring}) < len(scoring):
            raise ValueError(
                f"A list for `scoring` must hold distinct names; got {scoring!r}. For scorers, "
                "pass a dict that gives each a name."
            )
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {key: as_scorer(s) if is_own_name(s) else s for key, s in scoring.items()}
    return as_scorer(scoring) if is_own_name(scoring) else scoring
