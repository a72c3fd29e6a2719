"""Certificates without an estimator: from predictions."""

import hashlib
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from ..losses import Loss
from ..losses._arrays import Array, as_values, sorted_classes
from ..losses._measurements import Measurement
from ..losses._objective import Objective, choose_objective
from ._certificate import Certificate
from ._inputs import candidate_names, read_predictions
from ._issue import HoldoutSample, Request, Selection, issue
from ._mistakes import mostly_wrong, stray_label, with_doubts
from ._rules import choose_rule
from ._scoring import refusal


def certify_predictions(
    y_true: Any,
    predictions: Any,
    *,
    scoring: Any = None,
    loss: Loss | None = None,
    classes: Any = None,
    delta: float = 0.05,
    bound: str = "ddwub",
    prior: Any = None,
    random_state: int = 0,
) -> Certificate:
    """Select the candidate whose predictions score best, and bound its true score or risk.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The held-out targets. Rows are matched to the predictions by position, never by index.
    predictions : array-like, DataFrame or mapping of shape (n_samples, n_candidates)
        A column per candidate: labels, numbers, or the last class's probability or score. Where a
        candidate needs several columns, map each name to its array. A mapping's Series and
        DataFrames must all have the same index.
    scoring : str or scorer, optional
        A scikit-learn score that can be certified, by name or from
        :func:`~sklearn.metrics.make_scorer`. By default accuracy.
    loss : Loss, optional
        A loss from :mod:`sklearn_ddwub.losses`, in place of `scoring`.
    classes : array-like of shape (n_classes,), optional
        Every class, sorted. By default those in `y_true`, and the certificate assumes that there
        are no others where that matters.
    delta, bound, prior, random_state
        As for :func:`certify`.

    Returns
    -------
    Certificate
        The selected candidate and its bounds.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub import certify_predictions
    >>> x = np.linspace(0, 1, 1000)
    >>> predictions = {"eager": x > 0.6, "careful": x > 0.72}
    >>> certificate = certify_predictions(x > 0.7, predictions, scoring="f1")
    >>> certificate.best_name, round(certificate.score_lower_bound, 3)
    ('careful', 0.947)
    """
    keys, responses = read_predictions(predictions)
    target, classes = _target_of(y_true, scoring, loss, classes)
    rule = choose_rule(by_loss=True, prior=prior, n_candidates=len(keys), keys=keys)
    request = Request.checked(target, rule, delta=delta, bound=bound, random_state=random_state)
    truth = target.prepare(y_true)
    measurements = [
        _measure(target, truth, key, response, classes)
        for key, response in zip(keys, responses, strict=True)
    ]
    winner = rule.winner(measurements, request.delta)
    certificate = issue(
        request,
        HoldoutSample(truth, fingerprint=_fingerprint(truth)),
        Selection(candidate_names(keys), dict(enumerate(measurements)), winner),
    )
    question = "Do the predictions use y_true's labels, and its order of rows?"
    doubts = [mostly_wrong(certificate, question)]
    if target.criterion.compares_labels:
        labels = (as_values(response, "the prediction") for response in responses)
        doubts.append(stray_label(zip(keys, labels, strict=True), classes))
    return with_doubts(certificate, *doubts)


def _target_of(y_true: Any, scoring: Any, loss: Any, classes: Any) -> tuple[Objective, Any]:
    """Return what to certify, and the classes that columns of scores are for."""
    labels, guessed = as_values(y_true, "y_true"), False
    if classes is None and labels.ndim == 2:
        classes = [sorted_classes(column, "y_true") for column in labels.T]
    elif classes is None:
        classes = sorted_classes(labels, "y_true")
        if len(classes) == 1 and classes[0] in (0, 1):
            # Labels of 1 alone may be the lower class of (1, 2), which would turn scores around.
            guessed, classes = labels.dtype != bool, np.array([0, 1])
    elif list(classes) != sorted_classes(np.array(list(classes), object), "classes").tolist():
        raise ValueError(f"classes must be sorted and distinct; got {classes!r}.")
    scorer = get_scorer(scoring)
    target = choose_objective(
        loss=loss, scorer=scorer, task="classifier", y_train=None, classes=classes
    )
    if target is None or not target.is_the_score:
        raise ValueError(refusal(scoring, scorer, loss, classes))
    if guessed and target.is_row_mean and "predict" not in target.response_methods:
        raise ValueError(
            "y_true holds one class only, so it is unclear which class the predicted scores are "
            "for. Pass classes, such as classes=[0, 1]."
        )
    return target, classes


def _measure(target: Objective, truth: Array, key: Any, response: Any, classes: Any) -> Measurement:
    try:
        values = as_values(response, "the prediction")
        if len(values) != len(truth):
            raise ValueError(
                f"there are {len(values)} predictions for {len(truth)} rows. Each candidate must "
                "be a column."
            )
        if target.criterion.compares_labels and (_has_fractions(values) or _has_fractions(truth)):
            raise ValueError(
                f"the {target.criterion.name} compares labels, but there are fractions. For "
                "probabilities pass scoring='roc_auc' or 'neg_brier_score'; for regression pass "
                "a loss, such as SquaredError(cap=...)."
            )
        return target.measure(truth, values, classes=classes)
    except ValueError as error:
        raise ValueError(f"Candidate {key!r}: {error}") from error


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values != np.floor(values)).any())


def _fingerprint(truth: Array) -> str:
    """Return a digest of the targets that is the same for 1, 1.0 and True."""
    kind = truth.dtype.kind
    if kind == "b" or (
        kind == "f" and not _has_fractions(truth) and float(abs(truth).max()) < 2**63
    ):
        truth = truth.astype(np.int64)
    elif kind == "O":
        truth = truth.astype(str)
    return hashlib.sha256(str(truth.tolist()).encode()).hexdigest()
