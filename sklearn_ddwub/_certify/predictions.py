"""Certificates without an estimator, from the predictions of trained candidates."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._findings import Findings
from .._guarantee import (
    HeldOutResults,
    HoldoutSample,
    Request,
    RequiredScores,
    choose_rule,
    read_requirements,
    read_subgroups,
)
from .._leaks import check_index
from .._scores import (
    RANDOM_SEED,
    Array,
    Loss,
    Measurement,
    Objective,
    PositiveLabelError,
    Response,
    as_scorer,
    as_values,
    choose_objective,
    dense,
    digest_predictions,
    has_fractions,
    refusal,
    sorted_classes,
)
from .._tables import check_row_order, read_groups
from ..certificate import Certificate, issue
from .inputs import candidate_names, find_baseline, read_predictions
from .missing import check_missing, filled, remark_on_gaps


def certify_predictions(
    y_true: Any,
    predictions: Any,
    *,
    scoring: Any = None,
    loss: Loss | None = None,
    classes: Any = None,
    missing: str = "raise",
    groups: Any = None,
    subgroups: Any = None,
    baseline: Any = None,
    assume_iid: bool = False,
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
    missing : {"raise", "worst"}, default="raise"
        "worst" counts a missing prediction as the worst possible one, such as a wrong label, and
        one of the baseline's as the best.
    require : dict, optional
        Scores and the least value allowed, such as ``{"precision": 0.9}``. The best of the
        candidates that are certified to meet all of them wins. A score that is certified with a
        cap must also reach its value without the cap, on these rows.
    groups : array-like of shape (n_samples,), optional
        Labels of related rows. The claims are then about a random row of a new group. A score that
        is no mean over the rows, such as F1, is measured on one row drawn from each group.
    subgroups, baseline, assume_iid, delta, bound, prior, random_state
        As for :func:`certify`.

    Returns
    -------
    Certificate
        The selected candidate and its bounds.

    Raises
    ------
    NotCertifiedError
        If no candidate is certified to meet `require`. The message says how close one came. Also
        if rows that share a label of the index, or are neighbours in time, have similar targets.
        The index is that of `y_true`, or else that of the predictions.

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
    keys, columns = read_predictions(predictions)
    position, keys = find_baseline(baseline, keys)
    labels = as_values(y_true, "y_true")
    codes = read_groups(groups, len(labels))
    (objective, *others), known = _objectives_of(y_true, scoring, loss, classes, codes)
    sample = HoldoutSample(
        len(labels), labels, codes, subgroups=read_subgroups(subgroups, len(labels), "y_true")
    )
    scorer = _Scorer(sample, known, check_missing(missing))
    versus = None
    if position is not None:
        objective.check_has_gain()
        column = columns.pop(position)
        if scorer.fills_gaps:
            column = filled(column, labels, objective.criterion, known, best=True)
        versus = scorer.checked_response(objective, baseline, column)

    required = read_requirements(
        require,
        partial(_required_objective, y_true, classes, codes),
        y_true,
        loss=loss,
        scorers=scoring if isinstance(scoring, Mapping) else {},
        deciding=objective,
    )
    rule = choose_rule(
        by_loss=True, prior=prior, n_candidates=len(keys), keys=keys, requirements=required
    )
    request = Request.checked(
        objective,
        rule,
        delta=delta,
        bound=bound,
        random_state=random_state,
        required=tuple(required.values()),
        other_scores=tuple(others),
        has_subgroups=bool(sample.subgroups),
        baseline_name=None if position is None else candidate_names([baseline])[0],
    )
    findings = Findings()
    check_index(
        findings,
        [y_true, *columns],
        lambda: labels,
        called="targets",
        are_classes=not objective.criterion.compares_numbers,
        groups=groups,
        subgroups=subgroups,
        assume_iid=assume_iid,
    )
    candidates = list(zip(keys, columns, strict=True))
    request = request.seeded(scorer.fingerprint_for_draw(request, candidates, findings))
    assert request.objective
    results = HeldOutResults(
        request,
        replace(sample, baseline=versus),
        candidate_names(keys),
        scorer.measurements(request.objective, candidates),
        are_abridged=True,
        required=scorer.required_scores(request.required, candidates),
    )

    findings.fingerprint = _fingerprint(results.truth)
    if scorer.fills_gaps and (winner := results.choice.winner) is not None:
        findings.remarks.append(remark_on_gaps(columns[winner], has_baseline=bool(versus)))
    findings.doubts += _mostly_wrong(results)
    if objective.criterion.compares_labels:
        findings.doubts += _stray_label(candidates, known)
        findings.doubts += _stray_label([(baseline, versus.values)] if versus else [], known)
    return issue(
        results, lambda winner, each: scorer.checked_response(each, *candidates[winner]), findings
    )


@dataclass(frozen=True)
class _Scorer:
    """Measures candidates, each given as its key and its predictions, and names one that fails."""

    sample: HoldoutSample
    classes: Any
    fills_gaps: bool

    def measurements(
        self, objective: Objective, candidates: Sequence[tuple[Any, Any]]
    ) -> dict[int, Measurement]:
        """Return what each candidate's rank needs."""
        truth = objective.prepare(self.sample.y)
        return {
            index: objective.for_ranking(self._measure(objective, truth, key, column))
            for index, (key, column) in enumerate(candidates)
        }

    def required_scores(
        self, objectives: Sequence[Objective], candidates: Sequence[tuple[Any, Any]]
    ) -> dict[int, RequiredScores]:
        """Return each candidate's results for the requirements, if there are any."""
        truths, scores = [each.prepare(self.sample.y) for each in objectives], {}
        for index, (key, column) in enumerate(candidates if objectives else ()):
            with _naming(key):
                respond = partial(self._response, column=column)
                scores[index] = RequiredScores.of(objectives, truths, self.sample.groups, respond)
        return scores

    def fingerprint_for_draw(
        self, request: Request, candidates: Sequence[tuple[Any, Any]], findings: Findings
    ) -> str | None:
        """Digest the predictions, if the targets are too regular to seed a draw from the groups."""
        deciding, y, groups = request.objective, self.sample.y, self.sample.groups
        assert deciding
        objectives = (deciding, *request.required, *request.other_scores)
        if groups is None or not any(o.draw_may_repeat(o.prepare(y), groups) for o in objectives):
            return None
        fingerprint, may_repeat = digest_predictions(
            (self.checked_response(deciding, *each).values for each in candidates),
            groups,
            are_numbers=not deciding.criterion.compares_labels,
        )
        findings.assumptions += [RANDOM_SEED] if may_repeat else []
        return fingerprint

    def checked_response(self, objective: Objective, key: Any, column: Any) -> Response:
        """Return predictions as a response, unless the objective cannot be measured on them."""
        self._measure(objective, objective.prepare(self.sample.y), key, column)
        return self._response(objective, column)

    def _measure(self, objective: Objective, truth: Array, key: Any, column: Any) -> Measurement:
        with _naming(key):
            values, classes = self._response(objective, column)
            return objective.measure(truth, values, classes=classes, groups=self.sample.groups)

    def _response(self, objective: Objective, column: Any) -> Response:
        criterion = objective.criterion
        if self.fills_gaps:
            column = filled(column, self.sample.y, criterion, self.classes, best=False)
        values = as_values(
            column, "the prediction", fix="To count them as wrong, pass missing='worst'."
        )
        if len(values) != self.sample.n_rows:
            raise ValueError(
                f"there are {len(values)} predictions for {self.sample.n_rows} rows. Each "
                "candidate must be a column."
            )
        if criterion.compares_labels and (has_fractions(values) or has_fractions(self.sample.y)):
            raise ValueError(
                f"the {criterion.name} compares labels, but there are fractions. For "
                "probabilities pass scoring='roc_auc' or 'neg_brier_score'; for regression pass "
                "a loss, such as SquaredError(cap=...)."
            )
        return Response(values, self.classes)


@contextmanager
def _naming(key: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Candidate {key!r}: {error}") from error


def _required_objective(
    y_true: Any, classes: Any, groups: Array | None, scorer: Any, loss: Any
) -> Objective:
    [objective], _ = _objectives_of(y_true, scorer, loss, classes, groups)
    if classes is None and objective.with_fixed_classes() != objective:
        raise ValueError(
            "a required average needs a list of classes that does not come from y_true. Pass "
            "`classes`, such as classes=[0, 1]."
        )
    return objective


def _objectives_of(
    y_true: Any, scoring: Any, loss: Any, classes: Any, groups: Array | None
) -> tuple[list[Objective], Any]:
    """Return each score to certify, of which the first decides, and the classes."""
    if isinstance(scoring, set | frozenset):
        raise TypeError("The first of several scores decides, so pass a list and not a set.")
    if not isinstance(scoring, Mapping):
        listed = scoring if isinstance(scoring, list | tuple) else [scoring]
        scoring = {each if isinstance(each, str) else i: each for i, each in enumerate(listed, 1)}
    if not scoring:
        raise ValueError("scoring is empty. Name a score, or leave it out for the accuracy.")
    objectives: list[Objective] = []
    for key, each in scoring.items():
        objective, known = _objective_of(y_true, each, None if objectives else loss, classes)
        objective.prepare(y_true)  # refuses targets that it cannot read
        objectives.append(replace(objective, grouped=groups is not None, alias=str(key)))
    return objectives, known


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


def _fingerprint(truth: Array) -> str:
    """Return a digest of the targets that is the same for 1, 1.0 and True."""
    kind = truth.dtype.kind
    if kind == "b" or (
        kind == "f" and not has_fractions(truth) and float(abs(truth).max()) < 2**63
    ):
        truth = truth.astype(np.int64)
    elif kind in "mM":  # pandas 2 and 3 differ in their default unit of time
        truth = truth.astype(f"{kind}8[ns]")
    elif kind == "O":
        truth = truth.astype(str)
    return hashlib.sha256(str(truth.tolist()).encode()).hexdigest()


def _mostly_wrong(results: HeldOutResults) -> list[str]:
    """Doubt candidates whose losses are in the range's upper half, and above a constant's."""
    measured = [each for each in results.measurements.values() if each.is_defined]
    if not measured:
        return []
    # With many classes, a good model is often wrong.
    tolerable = max(measured[0].in_units(0.5), results.constant_risk or -np.inf)
    if np.median([each.risk for each in measured]) <= tolerable:
        return []
    return [
        "most candidates do badly on most rows. Do the predictions use y_true's labels, and its "
        "order of rows?"
    ]


def _stray_label(candidates: Iterable[tuple[Any, Any]], classes: Any) -> list[str]:
    """Doubt the first predicted label that is no class."""
    known = np.hstack(list(classes))  # Several outputs have a list of classes each.
    for key, column in candidates:
        labels = dense(column)
        labels = labels[~pd.isna(labels)]
        if (stray := labels[~np.isin(labels, known)]).size:
            return [
                f"candidate {key!r} predicts {stray[:1].tolist()[0]!r}, which is not among the "
                "classes. Is it encoded like y_true? If y_true lacks a class, pass classes."
            ]
    return []
