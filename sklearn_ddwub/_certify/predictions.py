"""Certificates without an estimator, from the predictions of trained candidates."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._findings import Findings
from .._guarantee import (
    Predictions,
    RequirementRule,
    RequirementTests,
    check_comparable,
    choose_rule,
    measure_claims,
    read_requirements,
    read_subgroups,
)
from .._scores import (
    Array,
    Loss,
    Measurement,
    Objective,
    PositiveLabelError,
    as_scorer,
    as_values,
    choose_objective,
    refusal,
    sorted_classes,
)
from .._tables import check_row_order, read_groups
from ..certificate import (
    Certificate,
    HoldoutSample,
    Request,
    Selection,
    explain_shortfall,
    in_tie_order,
    issue,
)
from ..exceptions import NotCertifiedError
from .inputs import candidate_names, find_baseline, read_predictions


def certify_predictions(
    y_true: Any,
    predictions: Any,
    *,
    scoring: Any = None,
    loss: Loss | None = None,
    classes: Any = None,
    groups: Any = None,
    subgroups: Any = None,
    baseline: Any = None,
    require: Mapping[Any, float] | None = None,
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
    scoring : str, scorer, list or dict, optional
        A score that can be certified, by name or from :func:`~sklearn.metrics.make_scorer`: one of
        scikit-learn's, "sensitivity", "specificity" or "npv". By default accuracy. Of several,
        which must all suit the same predictions, the first decides and each gets a claim.
    loss : Loss, optional
        A loss from :mod:`sklearn_ddwub.losses`, in place of `scoring` or of its first entry.
    classes : array-like of shape (n_classes,), optional
        Every class, sorted. By default those in `y_true`. An average over classes is about these,
        and about any other that turns up. To `require` such an average, you must give them. So
        you must for any score that depends on the classes, if `y_true` holds one label only.
    require : dict, optional
        Scores and the least value allowed, such as ``{"precision": 0.9}``. The best of the
        candidates that are certified to meet all of them wins. A score that is certified with a
        cap must also reach its value without the cap, on these rows.
    groups, subgroups, baseline, delta, bound, prior, random_state
        As for :func:`certify`.

    Returns
    -------
    Certificate
        The selected candidate and its bounds.

    Raises
    ------
    NotCertifiedError
        If no candidate is certified to meet `require`. The message says how close one came.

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
    check_row_order("groups", groups, y_true, "y_true")
    check_row_order("subgroups", subgroups, y_true, "y_true")
    keys, responses = read_predictions(predictions)
    position, keys = find_baseline(baseline, keys)
    scores = _scores_of(y_true, scoring, loss, classes, groups)
    objective_for = partial(_required_objective, y_true, classes, groups)
    deciding = scores[0]
    objective, truth, classes = deciding.objective, deciding.truth, deciding.classes
    columns = read_subgroups(subgroups, len(truth), "y_true")
    versus = None
    if position is not None:
        check_comparable(objective)
        versus = candidate_names([baseline])[0], _given(deciding, baseline, responses.pop(position))
    required = read_requirements(
        require,
        objective_for,
        y_true,
        loss=loss,
        scorers=scoring if isinstance(scoring, Mapping) else {},
        deciding=objective,
    )
    rule = choose_rule(
        by_loss=True, prior=prior, n_candidates=len(keys), keys=keys, requirements=required
    )
    request = Request.checked(objective, rule, delta=delta, bound=bound, random_state=random_state)
    request = replace(
        request, required=(*required.values(),), has_others=bool(scores[1:] or columns or versus)
    )
    measure = partial(_measure, deciding)
    sample = HoldoutSample(truth, deciding.groups, fingerprint=_fingerprint(truth))
    measured = list(map(objective.for_ranking, map(measure, keys, responses)))
    if isinstance(rule, RequirementRule):
        tests = _tests(rule, request, deciding, y_true, keys, responses)
        selection = _select_among_passed(rule, request, sample, keys, measured, tests)
    else:
        selection = select(request, keys, measured)
    best, findings, claims = selection.best_index, Findings(), []
    in_full = {**selection.measurements, best: measure(keys[best], responses[best])}
    if request.has_others:
        winner = [_given(score, keys[best], responses[best]) for score in scores]
        claims = measure_claims(winner, columns, versus, findings)
    certificate = issue(request, sample, replace(selection, measurements=in_full), findings, claims)
    question = "Do the predictions use y_true's labels, and its order of rows?"
    doubts = [_mostly_wrong(certificate, question)]
    if objective.criterion.compares_labels:
        labels = (as_values(response, "the prediction") for response in responses)
        doubts.append(_stray_label(zip(keys, labels, strict=True), classes))
        doubts.append(versus and _stray_label([(baseline, versus[1].response)], classes))
    return with_doubts(certificate, *doubts)


def select(
    request: Request,
    keys: Sequence[Any],
    measured: Sequence[Measurement],
    bits: bytes | None = None,
) -> Selection:
    """Pick the winner among trained candidates, by the request's rule."""
    winner = request.rule.winner(measured, request.levels.deciding)
    selection = Selection(candidate_names(keys), dict(enumerate(measured)), winner, bits=bits)
    return in_tie_order(request, selection)


def _tests(
    rule: RequirementRule,
    request: Request,
    deciding: Predictions,
    y_true: Any,
    keys: Sequence[Any],
    responses: Sequence[Any],
) -> RequirementTests:
    shared = {"classes": deciding.classes, "groups": deciding.groups}
    scores = [Predictions.of(objective, y_true, **shared) for objective in request.required]
    measured, uncapped = {}, {}
    for index, (key, response) in enumerate(zip(keys, responses, strict=True)):
        measured[index] = tuple(
            _measure(each, key, response).as_winner().seeded(request.seed) for each in scores
        )
        uncapped[index] = tuple(
            each.objective.uncapped_risk(each.truth, response, **shared) for each in scores
        )
    return rule.tests(measured, uncapped)


def _select_among_passed(
    rule: RequirementRule,
    request: Request,
    sample: HoldoutSample,
    keys: Sequence[Any],
    measured: Sequence[Measurement],
    tests: RequirementTests,
) -> Selection:
    names, eligible = candidate_names(keys), rule.eligible(tests, request.levels.requirements)
    if (winner := rule.best(eligible, lambda index: measured[index].risk)) is None:
        raise NotCertifiedError(explain_shortfall(request, sample, tests, names))
    return Selection(names, dict(enumerate(measured)), winner, tests=tests)


def _required_objective(
    y_true: Any, classes: Any, groups: Any, scorer: Any, loss: Any
) -> Objective:
    objective = _scores_of(y_true, scorer, loss, classes, groups)[0].objective
    if classes is None and objective.with_fixed_classes() != objective:
        raise ValueError(
            "a required average needs a list of classes that does not come from y_true. Pass "
            "`classes`, such as classes=[0, 1]."
        )
    return objective


def _scores_of(
    y_true: Any, scoring: Any, loss: Any, classes: Any, groups: Any
) -> list[Predictions]:
    """Return each score to certify, still without a response; the first decides."""
    if isinstance(scoring, set | frozenset):
        raise TypeError("The first of several scores decides, so pass a list and not a set.")
    if not isinstance(scoring, Mapping):
        listed = scoring if isinstance(scoring, list | tuple) else [scoring]
        scoring = {each if isinstance(each, str) else i: each for i, each in enumerate(listed, 1)}
    if not scoring:
        raise ValueError("scoring is empty. Name a score, or leave it out for the accuracy.")
    codes = read_groups(groups, len(as_values(y_true, "y_true")))
    scores: list[Predictions] = []
    for key, each in scoring.items():
        objective, known = _objective_of(y_true, each, None if scores else loss, classes)
        if codes is not None:
            if not objective.is_row_mean:
                raise ValueError(
                    f"With `groups` only a mean over the rows is certified, which {each or loss!r} "
                    "is not. Use accuracy, the Brier score, or a loss from sklearn_ddwub.losses."
                )
            objective = replace(objective, grouped=True, score=None)
        scores.append(Predictions.of(objective, y_true, classes=known, groups=codes, key=str(key)))
    return scores


def _objective_of(y_true: Any, scoring: Any, loss: Any, classes: Any) -> tuple[Objective, Any]:
    """Return what to certify, and the classes that columns of scores are for."""
    labels, has_lone_label = as_values(y_true, "y_true"), False
    if classes is None and labels.ndim == 2:
        classes = [sorted_classes(column, "y_true") for column in labels.T]
    elif classes is None and labels.dtype == bool:
        classes = np.array([False, True])
    elif classes is None:
        classes = sorted_classes(labels, "y_true")
        has_lone_label = len(classes) == 1
    elif list(classes) != sorted_classes(np.array(list(classes), object), "classes").tolist():
        raise ValueError(f"classes must be sorted and distinct; got {classes!r}.")
    scorer = as_scorer(scoring)
    try:
        objective = choose_objective(
            loss=loss, scorer=scorer, task="classifier", y_train=None, classes=classes
        )
    except PositiveLabelError:
        if has_lone_label:  # its advice would be to call that label positive
            raise ValueError(_lone_label(classes)) from None
        raise
    if objective is None or not objective.is_the_score:
        raise ValueError(refusal(scoring, scorer, loss, classes))
    if has_lone_label and _depends_on_classes(objective):
        raise ValueError(_lone_label(classes))
    return objective, classes


def _depends_on_classes(objective: Objective) -> bool:
    if objective.criterion.compares_numbers:
        return False
    return not (objective.is_row_mean and "predict" in objective.response_methods)


def _lone_label(classes: Array) -> str:
    return (
        f"y_true holds the label {classes.tolist()[0]!r} only, and this score depends on what the "
        "other classes are. Pass classes, with every label in sorted order, such as classes=[0, 1]."
    )


def _given(score: Predictions, key: Any, response: Any) -> Predictions:
    """Add a response to a score, unless the score cannot be measured on it."""
    _measure(score, key, response)
    return replace(score, response=as_values(response, "the prediction"))


def _measure(score: Predictions, key: Any, response: Any) -> Measurement:
    objective, truth = score.objective, score.truth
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
        return objective.measure(truth, values, classes=score.classes, groups=score.groups)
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


def with_doubts(certificate: Certificate, *doubts: str | None) -> Certificate:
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
