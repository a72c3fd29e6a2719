"""Certificates without an estimator: from error counts, losses or predictions."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..losses import (
    Array,
    ErrorCount,
    Kind,
    Loss,
    MeanLoss,
    Measurement,
    Objective,
    as_scorer,
    as_values,
    check_limit,
    check_range,
    choose_objective,
    refusal,
    sorted_classes,
)
from ._certificate import Certificate
from ._evidence import Setting
from ._inputs import LossTable, candidate_names, read_counts, read_predictions
from ._issue import HoldoutSample, Request, Selection, in_tie_order, issue, issue_described
from ._methods import check_bound
from ._rules import choose_rule

_ERROR_RATE: dict[str, Any] = {"loss": "error rate", "is_rate": True, "score": "accuracy"}
_TRANSPOSED = (
    "there are more candidates than rows. Is the matrix transposed? Each candidate must be a "
    "column."
)


def certify_counts(
    errors: Any, n_samples: int, *, delta: float = 0.05, bound: str = "ddwub", prior: Any = None
) -> Certificate:
    """Select the candidate with the fewest errors, and bound its true error rate.

    If you know which rows each candidate got wrong, :func:`certify` is usually tighter.

    Parameters
    ----------
    errors : sequence, mapping, Series or one-column DataFrame of int
        How many of the same held-out rows each candidate got wrong. Keys become names. List every
        candidate that was tried on those rows.
    n_samples : int
        Number of held-out rows.
    delta : float, default=0.05
        The chance that the bound is wrong.
    bound : str, default="ddwub"
        The bound that is the guarantee: "ddwub", "ddwub-counts", "ddwub-gibbs", "ub",
        "bonferroni", "csdb" or "csdb-ddwub". Choose it before you see the results.
    prior : sequence, mapping or Series of float, optional
        A weight per candidate, fixed without the held-out rows. The candidate with the smallest
        limit at its share of `delta` is then selected.

    Returns
    -------
    Certificate
        The selected candidate and its bounds.

    Examples
    --------
    >>> from sklearn_ddwub import certify_counts
    >>> certificate = certify_counts({"small": 130, "large": 100, "huge": 104}, n_samples=2000)
    >>> certificate.best_name, round(certificate.risk_upper_bound, 3)
    ('large', 0.062)
    """
    keys, counts, n_samples = read_counts(errors, n_samples)
    request = _request("counts", keys, prior, delta=delta, bound=bound, random_state=0)
    measurements = [ErrorCount(count, n_samples) for count in counts.tolist()]
    selection = _select(request, keys, measurements)
    return _issue_for_losses(request, "counts", selection, n_samples=n_samples, **_ERROR_RATE)


def certify(
    losses: Any,
    *,
    names: Sequence[Any] | None = None,
    loss_range: tuple[float, float] | None = None,
    limit: str = "gaffke",
    delta: float = 0.05,
    bound: str = "ddwub",
    prior: Any = None,
    random_state: int = 0,
) -> Certificate:
    """Select the candidate with the least mean loss, and bound its true risk.

    Parameters
    ----------
    losses : array-like, DataFrame or mapping of shape (n_samples, n_candidates)
        A row per held-out example and a column per candidate: 1 where it was wrong, 0 where it
        was right. The columns may come in any order. Rows are matched by position, so a
        mapping's Series must all have the same index.
    names : sequence of str, optional
        The candidates' names. By default the columns' labels.
    loss_range : tuple of (float, float), optional
        Declares real-valued losses, and the least and the largest that any row can have.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit for real-valued losses.
    delta, bound, prior
        As for :func:`certify_counts`.
    random_state : int, default=0
        The seed of the replays, and of the draw among candidates that tie for the fewest errors.
        Trying several and keeping the best voids the guarantee.

    Returns
    -------
    Certificate
        The selected candidate and its bounds.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub import certify
    >>> difficulty = np.linspace(0, 1, 1000)[:, None]
    >>> certificate = certify(difficulty > [0.8, 0.9, 0.85], names=["a", "b", "c"])
    >>> certificate.best_name, certificate.empirical_risk, round(certificate.risk_upper_bound, 2)
    ('b', 0.1, 0.12)
    """
    table = LossTable.read(losses, names)
    check_limit(limit)
    kind: Kind = "rows" if loss_range is None else "means"
    request = _request(kind, table.keys, prior, delta=delta, bound=bound, random_state=random_state)
    about: dict[str, Any]
    if loss_range is None:
        if limit != "gaffke":
            raise ValueError(f"limit={limit!r} is for real-valued losses: pass loss_range too.")
        rows, counts = table.zero_one()
        errors = [ErrorCount(count, table.n_samples) for count in counts.tolist()]
        selection = _select(request, table.keys, errors, rows)
        about = {"fingerprint": hashlib.sha256(rows).hexdigest(), **_ERROR_RATE}
    else:
        low, high = check_range(loss_range)
        loss = f"mean loss (from {low:g} to {high:g})"
        about = {"fingerprint": table.checked_digest(low, high), "loss": loss, "is_rate": False}
        # Without a prior the sums decide, and only the winner needs Gaffke's histogram.
        cheapest = "kl" if limit == "gaffke" and prior is None else limit
        means = [MeanLoss.of(table.column(j), low, high, cheapest) for j in range(len(table.keys))]
        selection = _select(request, table.keys, means)
        best = {(j := selection.best_index): MeanLoss.of(table.column(j), low, high, limit)}
        selection = replace(selection, measurements={**selection.measurements, **best})
    certificate = _issue_for_losses(request, kind, selection, n_samples=table.n_samples, **about)
    return _with_doubts(certificate, _TRANSPOSED if len(table.keys) > table.n_samples else None)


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
        A score that can be certified, by name or from :func:`~sklearn.metrics.make_scorer`: one of
        scikit-learn's, "sensitivity", "specificity" or "npv". By default accuracy.
    loss : Loss, optional
        A loss from :mod:`sklearn_ddwub.losses`, in place of `scoring`.
    classes : array-like of shape (n_classes,), optional
        Every class, sorted. By default those in `y_true`. An average over classes is about these,
        and about any other that turns up.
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
    ('careful', 0.948)
    """
    keys, responses = read_predictions(predictions)
    objective, classes = _objective_of(y_true, scoring, loss, classes)
    rule = choose_rule(by_loss=True, prior=prior, n_candidates=len(keys), keys=keys)
    request = Request.checked(objective, rule, delta=delta, bound=bound, random_state=random_state)
    truth = objective.prepare(y_true)
    measure = partial(_measure, objective, truth, classes=classes)
    selection = _select(
        request, keys, list(map(objective.for_ranking, map(measure, keys, responses)))
    )
    best = selection.best_index
    in_full = {**selection.measurements, best: measure(keys[best], responses[best])}
    sample = HoldoutSample(truth, fingerprint=_fingerprint(truth))
    certificate = issue(request, sample, replace(selection, measurements=in_full))
    question = "Do the predictions use y_true's labels, and its order of rows?"
    doubts = [_mostly_wrong(certificate, question)]
    if objective.criterion.compares_labels:
        labels = (as_values(response, "the prediction") for response in responses)
        doubts.append(_stray_label(zip(keys, labels, strict=True), classes))
    return _with_doubts(certificate, *doubts)


def _request(kind: Kind, keys: Sequence[Any], prior: Any, **options: Any) -> Request:
    """Check the request for a loss that the user has measured."""
    rule = choose_rule(by_loss=True, prior=prior, n_candidates=len(keys), keys=keys)
    request = Request.checked(None, rule, **options)
    check_bound(request.bound, Setting(kind, rule))
    return request


def _select(
    request: Request,
    keys: Sequence[Any],
    measured: Sequence[Measurement],
    rows: bytes | None = None,
) -> Selection:
    winner = request.rule.winner(measured, request.levels.deciding)
    selection = Selection(candidate_names(keys), dict(enumerate(measured)), winner, rows=rows)
    return in_tie_order(request, selection)


def _issue_for_losses(
    request: Request, kind: Kind, selection: Selection, **about: Any
) -> Certificate:
    certificate = issue_described(request, kind, selection, **about)
    question = "Were correct answers or scores passed in place of errors?"
    return _with_doubts(certificate, _mostly_wrong(certificate, question))


def _objective_of(y_true: Any, scoring: Any, loss: Any, classes: Any) -> tuple[Objective, Any]:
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
    scorer = as_scorer(scoring)
    objective = choose_objective(
        loss=loss, scorer=scorer, task="classifier", y_train=None, classes=classes
    )
    if objective is None or not objective.is_the_score:
        raise ValueError(refusal(scoring, scorer, loss, classes))
    if guessed and objective.is_row_mean and "predict" not in objective.response_methods:
        raise ValueError(
            "y_true holds one class only, so it is unclear which class the predicted scores are "
            "for. Pass classes, such as classes=[0, 1]."
        )
    return objective, classes


def _measure(
    objective: Objective, truth: Array, key: Any, response: Any, classes: Any
) -> Measurement:
    try:
        values = as_values(response, "the prediction")
        if len(values) != len(truth):
            raise ValueError(
                f"there are {len(values)} predictions for {len(truth)} rows. Each candidate must "
                "be a column."
            )
        if objective.criterion.compares_labels and (
            _has_fractions(values) or _has_fractions(truth)
        ):
            raise ValueError(
                f"the {objective.criterion.name} compares labels, but there are fractions. For "
                "probabilities pass scoring='roc_auc' or 'neg_brier_score'; for regression pass "
                "a loss, such as SquaredError(cap=...)."
            )
        return objective.measure(truth, values, classes=classes)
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
    elif kind in "mM":  # pandas 2 and 3 differ in their default unit of time
        truth = truth.astype(f"{kind}8[ns]")
    elif kind == "O":
        truth = truth.astype(str)
    return hashlib.sha256(str(truth.tolist()).encode()).hexdigest()


def _with_doubts(certificate: Certificate, *doubts: str | None) -> Certificate:
    """Remark on input that is valid but probably not what was meant; None is no doubt."""
    remarks = (f"Check the input: {doubt}" for doubt in doubts if doubt)
    return replace(certificate, remarks=(*certificate.remarks, *remarks))


def _mostly_wrong(certificate: Certificate, question: str) -> str | None:
    """Doubt candidates whose losses are in the range's upper half, and above a constant's."""
    evidence = certificate.evidence
    risks = [measurement.risk for measurement in evidence.measurements if measurement.is_defined]
    tolerable = evidence.selected.in_units(0.5)
    if certificate.constant_risk is not None:  # With many classes, a good model is often wrong.
        tolerable = max(tolerable, certificate.constant_risk)
    if risks and np.median(risks) > tolerable:
        return f"most candidates do badly on most rows. {question}"
    return None


def _stray_label(predictions: Iterable[tuple[Any, Array]], classes: Any) -> str | None:
    """Doubt the first predicted label that is no class, given each candidate's key and labels."""
    known = np.hstack(list(classes))  # Several outputs have a list of classes each.
    for key, labels in predictions:
        if (stray := labels[~np.isin(labels, known)]).size:
            return (
                f"candidate {key!r} predicts {stray[:1].tolist()[0]!r}, which is not among the "
                "classes. Is it encoded like y_true? If y_true lacks a class, pass classes."
            )
    return None
