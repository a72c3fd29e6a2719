"""Fix everything about a search before any candidate is fitted.

The guarantee needs the loss, the candidates and the rule that picks the winner to be settled
without the held-out rows. This is where they are settled, in these steps:

1. read and check the settings and the arguments;
2. propose held-out rows, and gather what stands against a certificate on them;
3. choose whether to hold them out, or to search on all rows as ``GridSearchCV`` does;
4. lay out the folds, and fix the rule that picks the winner.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags

from .._findings import Findings
from .._guarantee import HoldoutSample, Request, Requirement, Rule, choose_rule, read_requirements
from .._integrations import Callbacks
from .._leaks import (
    Callers,
    RowCheck,
    check_callbacks,
    check_fit_params,
    check_frozen_parts,
    check_parameters,
    check_users_split,
)
from .._scores import Objective, choose_objective, dense, sorted_classes
from .._sealed import Attempt, Seal, SealedHoldout
from .._search import (
    SINGLE,
    Candidate,
    Data,
    Rows,
    Scoring,
    Split,
    take_rows,
    usual_metric,
)
from .claims import Baseline, check_baseline, held_out_subgroups, name_of, other_objectives
from .cv import read_cv, split_all_rows
from .inputs import FitArguments, Inputs, read_inputs, without_trivial_groups
from .sealing import LEFT_SEALED, judge_seal, plan_attempt, read_seal, seed_of
from .settings import Settings
from .splits import (
    Folding,
    Holdout,
    HoldoutChooser,
    Splits,
    find_unlabelled,
    split_seed,
    warn_of_few_groups,
)

NO_WINNER = (
    "With several metrics and refit=False no candidate is selected, so there is none to certify. "
    "Set `refit` to the metric that decides."
)
_USUAL_FOLDS = 5
_NO_LOSS = (
    "There is no bounded loss to certify: the candidates are not classifiers or regressors, or y "
    "is missing or is not labels or numbers. If they predict y, pass one as `loss`."
)


@dataclass(frozen=True)
class Plan:
    """A search that is ready to run.

    ``request`` says what is to be certified and by which rule the winner is picked. ``sample``
    holds the held-out targets for the certificate, and ``findings`` what stands against one.
    """

    settings: Settings
    candidates: list[Candidate]
    scoring: Scoring
    data: Data
    splits: Splits
    request: Request
    sample: HoldoutSample
    findings: Findings
    callbacks: Callbacks
    baseline: Baseline | None = None
    # The claim to a sealed hold-out's rows, if they are to give a certificate.
    attempt: Attempt | None = None


@dataclass(frozen=True)
class _Proposal:
    """Rows that could be held out, with the risk to certify on them and what stands against it.

    ``data`` has only those rows of ``X_holdout`` that count.
    """

    cv: Folding
    holdout: Holdout
    data: Data
    held_out: Rows
    objective: Objective | None
    findings: Findings


def plan_search(settings: Settings, arguments: FitArguments) -> Plan:
    """Check the settings and the data, and settle the search."""
    inputs = read_inputs(settings, arguments)
    if settings.holdout is None:
        return _on_all_rows(inputs, settings.cv, Findings())
    inputs = without_trivial_groups(inputs)
    cv = _folding(inputs, settings.cv)
    if isinstance(settings.holdout, SealedHoldout):
        return _on_sealed_rows(inputs, cv, settings.holdout)
    proposal = _propose_holdout(inputs, cv)
    check_can_require(settings, objections := proposal.findings.objections)
    if objections and not proposal.holdout.choice.users_split:  # holding out would buy nothing
        return _on_all_rows(inputs, proposal.cv.listed or settings.cv, proposal.findings)
    return _with_claims(inputs, proposal)


def check_can_require(settings: Settings, objections: list[str]) -> None:
    """Refuse to name a winner under `require` without a certificate."""
    if objections and settings.require:
        reasons = " ".join(objections)
        raise ValueError(f"`require` needs a certificate, and none is possible. {reasons}")


def _folding(inputs: Inputs, cv: Any) -> Folding:
    if cv is None:
        return Folding()
    return read_cv(cv, inputs.data, inputs.split_params, classifier=inputs.are_classes)


def _on_sealed_rows(inputs: Inputs, cv: Folding, holdout: SealedHoldout) -> Plan:
    """Plan an attempt. A search that cannot be certified touches no sealed row that is unspent."""
    settings, rows = inputs.settings, inputs.data.rows
    seal = read_seal(holdout, inputs.data, inputs.groups, is_one_split=cv.holdout is not None)
    if settings.random_state is None:
        inputs = replace(inputs, seed=seed_of(seal))
    proposal = _propose_holdout(inputs, cv, seal)
    objections = proposal.findings.objections
    given = [rows.X, rows.y, rows.groups, rows.fit_params, inputs.arguments.subgroups]
    attempt = plan_attempt(seal, settings, inputs.candidates, rows, inputs.seed, given)
    if not objections and (objection := attempt.objection()):
        objections.append(objection)
    check_can_require(settings, objections)
    if objections and not (seal.is_spent and proposal.holdout.splits.holds_out):
        return _on_open_rows(inputs, proposal, seal)
    plan = _with_claims(inputs, proposal)
    return plan if objections else replace(plan, attempt=attempt)


def _on_open_rows(inputs: Inputs, proposal: _Proposal, seal: Seal) -> Plan:
    cv, findings = proposal.cv, proposal.findings
    if not seal.is_spent:
        findings.objections.append(LEFT_SEALED)
    if not cv.n_splits:
        cv = _folding(inputs, _USUAL_FOLDS)
    open_rows = Split(np.flatnonzero(~seal.closed), np.arange(0))
    return _without_holdout(inputs, Splits(open_rows, cv.folds(open_rows, findings)), findings)


def _with_claims(inputs: Inputs, proposal: _Proposal) -> Plan:
    plan = _with_holdout(inputs, proposal)
    asks_for_more = inputs.scoring.several or inputs.settings.baseline is not None
    if asks_for_more or inputs.arguments.subgroups is not None:
        plan = _with_other_claims(plan, inputs)
    return replace(plan, request=plan.request.seeded(plan.findings.fingerprint))


def _propose_holdout(inputs: Inputs, cv: Folding, seal: Seal | None = None) -> _Proposal:
    settings, findings = inputs.settings, Findings([] if inputs.has_winner else [NO_WINNER])
    holdout = _choose_rows(inputs, cv, seal, findings)
    data, splits = inputs.data, holdout.splits
    given, kept = data.given_holdout, splits.given_rows
    if given is not None and kept is not None and len(kept) < len(given):
        data = replace(data, given_holdout=given.take(kept))
    held_out = data.test_rows(splits.holdout)

    objective = _objective(inputs, splits)
    if splits.holds_out:  # a seal may have no row to offer
        objective = _if_readable(objective, held_out.y, is_asked_for=settings.loss is not None)
    if objective is None:
        if settings.prior is not None:
            raise ValueError("`prior` cannot be used without a loss to certify. Leave `prior` out.")
        findings.objections.append(_why_no_loss(inputs.estimators[0]))

    estimators, baseline = inputs.estimators, settings.named_baseline[1]
    models = estimators if baseline is None else [*estimators, baseline]
    check_frozen_parts(findings, models, held_out)
    check_parameters(findings, estimators, data, splits.holdout)
    if (callbacks := inputs.arguments.callbacks).intervening:
        check_callbacks(findings, callbacks, data, splits.holdout)
    return _Proposal(cv, holdout, data, held_out, objective, findings)


def _choose_rows(inputs: Inputs, cv: Folding, seal: Seal | None, findings: Findings) -> Holdout:
    """Choose the held-out rows, and judge whether they are independent of the others."""
    settings, data, are_classes = inputs.settings, inputs.data, inputs.are_classes
    rows, holdout_given = data.rows, data.given_holdout is not None
    is_named = holdout_given or seal is not None
    only_frozen = _are_all_frozen(inputs.candidates, cv=settings.cv, holdout_given=is_named)
    unlabelled, callers = find_unlabelled(inputs.estimators, data), Callers()
    # A bagging ensemble that passes its draws as weights leaves the rows as they are.
    resampled = callers.resample and "sample_weight" not in rows.fit_params
    checks = RowCheck(findings, data, assume_iid=settings.assume_iid, resampled=resampled)

    seed = split_seed(inputs.seed, rows, are_classes=are_classes)
    chooser = HoldoutChooser(data, checks, seed, unlabelled, seal.closed if seal else None)
    holdout = chooser.choose(cv, settings.holdout, only_frozen=only_frozen)
    split, users_split = holdout.splits.holdout, holdout.choice.users_split

    callers.check(findings, rows, split.train, holdout_given=holdout_given)
    cv.judge(findings, knows_related_rows=holdout_given or inputs.groups is not None)
    if seal:
        judge_seal(findings, seal, holdout)
    if users_split is not None:
        check_users_split(findings, users_split, rows.groups)
    if not findings.objections:
        checks.check(
            split,
            users_split,
            inputs.arguments.subgroups,
            are_classes=are_classes,
            inseparable=holdout.inseparable,
        )
        if rows.fit_params:
            check_fit_params(findings, data, split)
    return holdout


def _with_holdout(inputs: Inputs, proposal: _Proposal) -> Plan:
    settings, candidates, findings = inputs.settings, inputs.candidates, proposal.findings
    data, held_out, objective = proposal.data, proposal.held_out, proposal.objective
    splits = proposal.holdout.with_folds(proposal.cv, data.rows.groups, findings)
    weighted = inputs.is_weighted(held_out)
    required = {}
    if objective and settings.require is not None:
        required = read_requirements(
            settings.require,
            partial(_objective_for, inputs, splits),
            held_out.y,
            loss=settings.loss,
            scorers=inputs.scoring.scorers if inputs.scoring.several else {},
            deciding=objective,
        )
    rule = _rule(
        settings, objective, candidates, required, weighted=weighted, folds=bool(splits.folds)
    )
    request = Request.checked(
        objective,
        rule,
        delta=settings.delta,
        bound=settings.bound,
        random_state=inputs.seed,
        required=tuple(required.values()),
    )

    if not findings.objections:
        warn_of_few_groups(findings, splits, data.rows.groups, request.delta, proposal.cv.n_splits)
    if settings.prior is not None and callable(settings.refit):
        findings.remarks.append("With `prior` the weights pick the winner, so `refit` had no say.")
    if not weighted and any(name.endswith("sample_weight") for name in data.rows.fit_params):
        findings.remarks.append("The fits were weighted, but the claims ignore the sample weights.")
    sample = HoldoutSample(len(held_out), held_out.y, held_out.group_codes, weighted)
    return _plan(replace(inputs, data=data), splits, request, sample, findings)


def _with_other_claims(plan: Plan, inputs: Inputs) -> Plan:
    settings, splits, deciding = plan.settings, plan.splits, plan.request.objective
    if deciding is None or plan.findings.objections:
        return plan
    name, baseline = settings.named_baseline
    if baseline is not None:
        check_baseline(baseline, inputs.task, deciding, splits)
    scorers = dict(plan.scoring.scorers) if plan.scoring.several and settings.loss is None else {}
    scorers.pop(plan.scoring.key_of(settings.deciding_metric), None)
    choose = partial(_objective_for, inputs, splits, loss=None)
    subgroups = held_out_subgroups(inputs.arguments.subgroups, inputs.data, splits)
    request = replace(
        plan.request,
        other_scores=other_objectives(deciding, scorers, choose, plan.findings.remarks),
        has_subgroups=bool(subgroups),
        baseline_name=None if baseline is None else name or name_of(baseline),
    )
    plan = replace(plan, request=request, sample=replace(plan.sample, subgroups=subgroups))
    if baseline is None:
        return plan
    fit_params = inputs.arguments.route_to_baseline(baseline)
    return replace(plan, baseline=Baseline(baseline, fit_params))


def _on_all_rows(inputs: Inputs, cv: Any, findings: Findings) -> Plan:
    splits = split_all_rows(
        inputs.data.rows, cv, inputs.split_params, classifier=inputs.are_classes
    )
    return _without_holdout(inputs, splits, findings)


def _without_holdout(inputs: Inputs, splits: Splits, findings: Findings) -> Plan:
    """Plan ``GridSearchCV``'s search. A loss is measured only if it is to select or to race on."""
    inputs = replace(inputs, settings=replace(inputs.settings, prior=None))
    settings, data, candidates = inputs.settings, inputs.data, inputs.candidates
    objective = _objective(inputs, splits) if settings.loss is not None or settings.race else None
    rule = _rule(
        settings, objective, candidates, weighted=inputs.is_weighted(data.rows), folds=True
    )
    if settings.holdout is not None:  # a wrong `delta` or `bound` is refused with any data
        Request.checked(
            None, rule, delta=settings.delta, bound=settings.bound, random_state=inputs.seed
        )
    request = Request(objective, rule, settings.delta, settings.bound, inputs.seed)
    return _plan(inputs, splits, request, HoldoutSample(0), findings)


def _plan(
    inputs: Inputs, splits: Splits, request: Request, sample: HoldoutSample, findings: Findings
) -> Plan:
    return Plan(
        settings=inputs.settings,
        candidates=inputs.candidates,
        scoring=inputs.scoring,
        data=inputs.data,
        splits=splits,
        request=request,
        sample=sample,
        findings=findings,
        callbacks=inputs.arguments.callbacks,
    )


def _why_no_loss(estimator: Any) -> str:
    for mixin in (ClassifierMixin, RegressorMixin):
        if isinstance(estimator, mixin) and get_tags(estimator).estimator_type is None:
            return (
                f"scikit-learn does not see the {mixin.__name__} of {type(estimator).__name__}, "
                "so there is no loss to certify. Put it before BaseEstimator among the bases: "
                f"class {type(estimator).__name__}({mixin.__name__}, BaseEstimator)."
            )
    return _NO_LOSS


def _are_all_frozen(candidates: list[Candidate], *, cv: Any, holdout_given: bool) -> bool:
    """Tell whether no candidate is to be trained; refuse if it is unclear which rows are new."""
    frozen = {candidate.configuration.is_frozen for candidate in candidates}
    if frozen == {True} and cv is not None:
        raise ValueError("Frozen candidates are not trained, so `cv` has no use. Leave it out.")
    if len(frozen) > 1 and not holdout_given:
        raise ValueError(
            "Frozen and trainable candidates are mixed, so it is unclear which rows are new to all "
            "of them. Pass those rows as `X_holdout` and `y_holdout`."
        )
    return frozen == {True}


def _objective(inputs: Inputs, splits: Splits) -> Objective | None:
    """Choose the risk to certify, from the training targets alone."""
    settings, scoring, estimators = inputs.settings, inputs.scoring, inputs.estimators
    if inputs.data.rows.y is None:
        return None
    scorer = scoring.scorers.get(scoring.key_of(settings.deciding_metric))
    if scorer is None and not all(map(usual_metric, estimators)):  # a `score` of its own
        scorer = scoring.public(estimators[0]).get(SINGLE)
    objective = _objective_for(inputs, splits, scorer, settings.loss)
    if objective and objective.is_the_score and scoring.several:
        return replace(objective, alias=settings.deciding_metric)
    return objective


def _objective_for(inputs: Inputs, splits: Splits, scorer: Any, loss: Any) -> Objective | None:
    rows, estimators, train = inputs.data.rows, inputs.estimators, splits.labelled_train
    return choose_objective(
        loss=loss,
        scorer=scorer,
        task=inputs.task,
        y_train=take_rows(rows.y, train) if len(train) else None,
        classes=None if len(train) else _frozen_classes(estimators[0], rows.y),
        grouped=rows.groups is not None,
    )


def _frozen_classes(model: Any, y: Any) -> Any:
    """Give a trained model's classes, or with several outputs a list of each one's."""
    classes, targets = getattr(model, "classes_", None), dense(y)
    if classes is None or isinstance(classes, list) or targets.size == len(targets):
        return classes
    # Some multilabel models list their columns as classes, so only y shows how labels are coded.
    return [sorted_classes(column, "y") for column in targets.T]


def _if_readable(objective: Objective | None, y: Any, *, is_asked_for: bool) -> Objective | None:
    """Read the held-out targets; if only the user's own score can, there is nothing to certify."""
    try:
        if objective:
            objective.prepare(y)
    except ValueError:
        if is_asked_for or (objective and objective.is_the_score):
            raise
        return None
    return objective


def _rule(
    settings: Settings,
    objective: Objective | None,
    candidates: list[Candidate],
    requirements: Collection[Requirement] = (),
    *,
    weighted: bool,
    folds: bool,
) -> Rule:
    if settings.race and (not folds or callable(settings.refit)):
        raise ValueError(
            "race=True drops candidates between folds, so it needs a `cv` with several splits and "
            "a `refit` that is not a callable."
        )
    if settings.ensemble and not folds:
        raise ValueError(
            "ensemble=True chooses its blend by cross-validation, so it needs a `cv` with several "
            "splits, such as cv=5."
        )
    by_score = not (objective and objective.selects) or weighted or callable(settings.refit)
    # A prior's labels are the candidates' names, or else their positions.
    labels = settings.prior.keys() if isinstance(settings.prior, Mapping | pd.Series) else ()
    by_name = any(isinstance(label, str) for label in labels)
    return choose_rule(
        by_loss=not by_score,
        cross_validated=folds,
        prior=settings.prior,
        n_candidates=len(candidates),
        keys=[each.name for each in candidates] if by_name else range(len(candidates)),
        requirements=requirements,
    )
