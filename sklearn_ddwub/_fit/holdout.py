"""Run a planned search, name its winner by the planned rule, and certify it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .._guarantee import RequirementRule, RequirementTests
from .._scores import Objective
from .._search import (
    Evaluator,
    Measure,
    Progress,
    Result,
    Results,
    Rows,
    Search,
    Workers,
    failure_reasons,
    raise_if_all_failed,
)
from ..certificate import (
    Request,
    Selection,
    in_tie_order,
)
from .claims import baseline_response
from .folds import best_on_folds, cross_validate, objective_after, pick_finalists
from .hints import naming_the_split
from .plan import Plan
from .requirements import testing_requirements, tests_of
from .results import (
    ask_refit,
    has_winner,
    holdout_risk,
    response_of,
)

_SECOND_LOOK = (
    "the held-out rows were used twice, after a shared fit did not match the selected model"
)


@dataclass(frozen=True)
class Outcome:
    """How a search ended. ``request`` is the plan's, with the weights and cap that folds set."""

    folds: list[Results]
    holdout: Results
    request: Request
    best_index: int | None
    best_estimator: Any = None
    fit_time: float = 0.0
    # Under ``require``: what was tested, and the candidates that passed.
    tests: RequirementTests | None = None
    passed: Sequence[int] = ()
    baseline_response: dict[str, Any] | None = None
    # Why the way in which the search went makes a guarantee approximate.
    approximate: Sequence[str] = ()


def run_search(plan: Plan) -> Outcome:
    """Fit and score the candidates, and name the winner."""
    settings = plan.settings
    baseline = baseline_response(
        plan.claims, plan.request.objective, plan.data, plan.splits.holdout
    )
    workers = Workers(
        plan.data,
        n_jobs=settings.n_jobs,
        pre_dispatch=settings.pre_dispatch,
        timeout=settings.timeout,
        finely=bool(settings.verbose),
    )
    with TemporaryDirectory() as folder, naming_the_split(plan):
        cache, scratch = plan.callbacks.usable(settings.cache_folder()), Path(folder)
        plan.callbacks.begin(plan.data.rows, plan.splits.holdout.train)
        search = Search(
            plan.candidates, workers, memory=cache, scratch=scratch, callbacks=plan.callbacks
        )
        outcome = _select(plan, search)
        if search.memory and outcome.folds and any(r.stale for r in outcome.holdout.values()):
            # What changed a stored finalist may have changed any candidate's scores on the folds.
            search.memory.reads_folds = False
            outcome = _select(plan, search)
    return replace(outcome, baseline_response=baseline)


def _select(plan: Plan, search: Search) -> Outcome:
    """Cross-validate if there are folds, then let the held-out rows choose among the finalists."""
    settings, request = plan.settings, plan.request
    evaluator = Evaluator(
        replace(plan.scoring, any_classes=plan.splits.holds_out),
        settings.deciding_metric,
        train_scores=settings.return_train_score,
        raise_errors=settings.error_score == "raise",
        needs_score=plan.splits.holds_out,
    )
    folds: list[Results] = []
    finalists = list(range(len(plan.candidates)))
    if plan.splits.folds:
        folds = cross_validate(plan, search, evaluator)
        if not plan.splits.holds_out:
            return _refit_on_all_rows(plan, folds)
        finalists, rule = pick_finalists(plan, search, folds)
        objective = objective_after(plan, folds, finalists)
        request = replace(request, objective=objective, rule=rule)
        # Finalists keep the scores of their folds; the held-out rows might lack a class.
        no_scores = replace(plan.scoring, scorers={})
        evaluator = replace(evaluator, scoring=no_scores, train_scores=False)
    if not finalists:
        return Outcome(folds, {}, request, None)

    evaluator = _for_holdout(evaluator, plan, request)
    choose = partial(_choose_finalist, plan, search, request, folds, finalists)
    outcome = choose(evaluator)
    best, model = outcome.best_index, outcome.best_estimator
    if best is None or model is None or search.answers_as_scored(best, model, plan.splits.holdout):
        return outcome
    return replace(choose(replace(evaluator, shares=False)), approximate=[_SECOND_LOOK])


def _choose_finalist(
    plan: Plan,
    search: Search,
    request: Request,
    folds: list[Results],
    finalists: list[int],
    evaluator: Evaluator,
) -> Outcome:
    """Evaluate the finalists on the held-out rows, and fetch the winner's model if it is needed."""
    holdout = _evaluate_finalists(plan, search, evaluator, finalists)
    if not has_winner(plan, folds or [holdout]):
        return Outcome(folds, holdout, request, None)
    outcome = _name_winner(plan, search, evaluator, Outcome(folds, holdout, request, None))
    if (best := outcome.best_index) is None:
        return outcome
    model = search.model(best) if _needs_model(plan) else None
    return replace(outcome, best_estimator=model, fit_time=holdout[best].fit_time)


def _name_winner(plan: Plan, search: Search, evaluator: Evaluator, outcome: Outcome) -> Outcome:
    holdout, rule = outcome.holdout, outcome.request.rule
    if isinstance(rule, RequirementRule):
        tests = tests_of(rule, outcome.request, holdout)
        passed = rule.eligible(tests, outcome.request.levels.requirements)
        winner = rule.best(passed, lambda index: evaluator.rank_of(holdout[index])[0])
        return replace(outcome, best_index=winner, tests=tests, passed=passed)
    best = search.best_rank[1] if evaluator.rank else ask_refit(plan, outcome.folds, holdout)
    if rule.by_loss and all(_are_frozen(plan)):  # ties fall by a seeded order
        best = _selection(plan, replace(outcome, best_index=best)).best_index
    return replace(outcome, best_index=best)


def _needs_model(plan: Plan) -> bool:
    return bool(plan.settings.refit) or plan.claims.are_asked_for


def _refit_on_all_rows(plan: Plan, folds: list[Results]) -> Outcome:
    best = best_on_folds(plan, folds)
    if best is None or not plan.settings.refit:
        return Outcome(folds, {}, plan.request, best)
    model = plan.candidates[best].configuration.build()
    return Outcome(
        folds, {}, plan.request, best, model, plan.callbacks.refit(model, plan.data.rows)
    )


def _for_holdout(evaluator: Evaluator, plan: Plan, request: Request) -> Evaluator:
    """Add the measuring of the certified loss and the ranking, which both run in the workers."""
    settings, by_loss = plan.settings, request.rule.by_loss
    if request.objective:
        evaluator = replace(
            evaluator,
            measure_on=partial(_measure_on, request.objective),
            needs_measurement=by_loss or settings.loss is not None or bool(request.required),
        )
    if callable(settings.refit) and not (by_loss or plan.splits.folds):
        return replace(evaluator, keep="all")  # it chooses afterwards, and may choose any
    rank = partial(_rank, request, settings.deciding_metric)
    evaluator = replace(evaluator, rank=rank, keep="best" if _needs_model(plan) else "none")
    return testing_requirements(evaluator, request)


def _measure_on(objective: Objective, rows: Rows) -> Measure:
    truth, groups = objective.prepare(rows.y), rows.group_codes
    return lambda fitted: objective.measure(truth, groups=groups, **response_of(fitted, objective))


def _rank(request: Request, metric: str | None, result: Result) -> float:
    level = request.levels.deciding
    return request.rule.rank(result.index, result.measurement, result.score(metric), level)


def _evaluate_finalists(
    plan: Plan, search: Search, evaluator: Evaluator, finalists: list[int]
) -> Results:
    holdout: Results = {}
    objective, in_full = plan.request.objective, set()
    knows_contenders = evaluator.contenders or (evaluator.rank and not plan.request.required)
    with (
        Progress("Fitting", len(finalists), plan.settings.verbose) as progress,
        closing(search.evaluate(finalists, [plan.splits.holdout], evaluator)) as results,
    ):
        for result in results:
            holdout[result.index] = result
            if objective and knows_contenders:  # or memory grows as rows times candidates
                in_full.add(result.index)
                for beaten in in_full.difference(search.contending):
                    in_full.remove(beaten)
                    holdout[beaten].measurement = objective.for_ranking(holdout[beaten].measurement)
            if plan.settings.verbose:
                progress.report(result, plan.candidates[result.index].name, holdout_risk(result))
    raise_if_all_failed([holdout], finalists)
    return holdout


def _are_frozen(plan: Plan) -> list[bool]:
    return [candidate.configuration.is_frozen for candidate in plan.candidates]


def _selection(plan: Plan, outcome: Outcome) -> Selection:
    """Gather the measurements. Every candidate that was shown the held-out rows counts."""
    assert outcome.best_index is not None
    measurements, unknown = {}, []
    for index, result in sorted(outcome.holdout.items()):
        if result.measurement and not result.failure:
            measurements[index] = result.measurement
        elif not (result.failure and result.failure.before_test_rows):
            unknown.append(index)
    finalists_or_failed = outcome.holdout.keys() | failure_reasons(outcome.folds).keys()
    selection = Selection(
        names=[candidate.name for candidate in plan.candidates],
        measurements=measurements,
        best_index=outcome.best_index,
        unknown=unknown,
        set_aside=[i for i in range(len(plan.candidates)) if i not in finalists_or_failed],
        tests=outcome.tests,
        search=None if any(_are_frozen(plan)) else "folds" if outcome.folds else "one split",
    )
    # Models that came already trained may have been sorted by their results.
    return in_tie_order(outcome.request, selection) if any(_are_frozen(plan)) else selection
