"""Run a planned search, and fetch the model that wins."""

from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import effective_n_jobs
from sklearn.frozen import FrozenEstimator

from .._guarantee import Request, RequirementRule
from .._scores import Measurement, Objective
from .._search import (
    Candidate,
    Configuration,
    Contest,
    Evaluator,
    Fitted,
    Keeper,
    Measure,
    ModelKeeper,
    NoCandidateError,
    OpenContest,
    Progress,
    RankedContest,
    Result,
    Results,
    Rows,
    Search,
    Sharing,
    Split,
    Task,
    Workers,
    failure_reasons,
    raise_if_all_failed,
)
from .certifying import baseline_response, sides_for
from .ensemble import Blender, Weights, combine, describe_members
from .folds import CrossValidation, best_on_folds, blender_of, objective_after, pick_finalists
from .hints import add_hints, with_hints
from .plan import Plan
from .race import race
from .requirements import RequirementContest, required_scores_on
from .results import (
    Outcome,
    ask_refit,
    has_winner,
    held_out_results,
    holdout_risk,
    response_of,
)

_SECOND_LOOK = (
    "the held-out rows were used twice, after a shared fit did not match the selected model"
)


def run_search(plan: Plan) -> Outcome:
    """Fit and score the candidates, and name the winner."""
    with plan.attempt.running() if plan.attempt else nullcontext():
        return _run(plan)


def _run(plan: Plan) -> Outcome:
    if plan.baseline:  # first, so that a baseline which fails wastes no search
        if plan.attempt:
            plan.attempt.spend()
        plan = replace(plan, sample=replace(plan.sample, baseline=baseline_response(plan)))
    try:
        search = _start_search(plan)
        outcome = _select(plan, search)
        if search.memory and outcome.folds and any(r.stale for r in outcome.holdout.values()):
            # What changed a stored finalist may have changed any candidate's scores on the folds.
            search.memory.reads_folds = False
            outcome = _select(plan, search)
    except NoCandidateError as error:
        raise with_hints(plan, error) from None
    except Exception as error:  # a candidate's own, under error_score="raise"
        add_hints(plan, error)
        raise
    return outcome


def _start_search(plan: Plan) -> Search:
    settings, workers = plan.settings, None
    if effective_n_jobs(settings.n_jobs) > 1 or settings.timeout:
        workers = Workers(
            plan.data,
            n_jobs=settings.n_jobs,
            pre_dispatch=settings.pre_dispatch,
            timeout=settings.timeout,
            finely=bool(settings.verbose),
        )
    cache = plan.callbacks.usable(settings.cache_folder())
    plan.callbacks.begin(plan.data.rows, plan.splits.holdout.train)
    return Search(
        plan.candidates, plan.data, workers=workers, memory=cache, observer=plan.callbacks
    )


def _select(plan: Plan, search: Search) -> Outcome:
    """Cross-validate if there are folds, then let the held-out rows choose among the finalists."""
    request = plan.request
    folds: list[Results] = []
    finalists = list(range(len(plan.candidates)))
    if plan.splits.folds:
        validation = CrossValidation(plan, search)
        if plan.settings.race:
            race(validation)
        else:
            validation.run_all()
        folds = validation.folds
        blender = blender_of(plan, search, folds)
        if not plan.splits.holds_out:
            return _refit_on_all_rows(plan, folds, blender)
        if blender:
            return _evaluate_blend(plan, search, folds, blender)
        finalists, rule = pick_finalists(plan, search, folds)
        objective = objective_after(plan, folds, finalists)
        request = replace(request, objective=objective, rule=rule)
    if not finalists:
        return Outcome(folds, {}, request, None)

    choose = partial(_choose_finalist, plan, search, request, folds, finalists)
    with TemporaryDirectory() as folder:
        keeper = _keeper(plan, search, request, Path(folder))
        outcome = choose(Sharing.EXACT, keeper)
        if _is_as_scored(plan, keeper, outcome):
            return outcome
        # Shared work scored another model than the kept one, so fit each on its own.
        outcome = choose(Sharing.NONE, _keeper(plan, search, request, Path(folder)))
    return replace(outcome, approximate=[_SECOND_LOOK])


def _is_as_scored(plan: Plan, keeper: Keeper, outcome: Outcome) -> bool:
    """Tell whether the kept winner predicts the held-out rows as it was scored on them."""
    best, model = outcome.best_index, outcome.best_estimator
    if best is None or not isinstance(keeper, ModelKeeper):
        return True
    n_workers = effective_n_jobs(plan.settings.n_jobs)
    return keeper.answers_as_scored(best, model, plan.data, plan.splits.holdout, n_workers)


def _choose_finalist(
    plan: Plan,
    search: Search,
    request: Request,
    folds: list[Results],
    finalists: list[int],
    sharing: Sharing,
    keeper: Keeper,
) -> Outcome:
    """Evaluate the finalists on the held-out rows, and fetch the winner's model if it is needed."""
    evaluator = _holdout_evaluator(plan, request, sharing)
    holdout = _evaluate_finalists(plan, search, evaluator, keeper, finalists)
    raise_if_all_failed([holdout], finalists)
    if not has_winner(plan, folds or [holdout]):
        return Outcome(folds, holdout, request, None)
    if isinstance(keeper.contest, OpenContest):
        ranks = {ask_refit(plan, folds, holdout): 0.0}  # only its choice may win
    else:
        rank = partial(_rank, request, plan.settings.deciding_metric)
        ranks = {index: rank(result) for index, result in holdout.items() if not result.failure}
    results = held_out_results(plan, request, folds, holdout, ranks)
    if (best := results.choice.winner) is None:
        return Outcome(folds, holdout, request, None, results=results)
    model = keeper.model(best) if isinstance(keeper, ModelKeeper) else None
    return Outcome(folds, holdout, request, best, model, holdout[best].fit_time, results)


def _evaluate_blend(plan: Plan, search: Search, folds: list[Results], blender: Blender) -> Outcome:
    """Fit the members as finalists are fitted, and measure their blend as the only finalist.

    The blend takes the place of its heaviest member. If a member cannot be fitted, it is chosen
    again without that one, which is fair only as long as no held-out result has had a say.
    """
    failed: Results = {}
    while weights := blender.weights(without=failed):
        best, members = next(iter(weights)), list(weights)
        rule = plan.request.rule.with_finalists([i == best for i in range(len(plan.candidates))])
        request = replace(plan.request, objective=objective_after(plan, folds, members), rule=rule)
        evaluator = _holdout_evaluator(plan, request, Sharing.NONE)
        with TemporaryDirectory() as folder:
            keeper = ModelKeeper(OpenContest(), None, search.candidates, Path(folder))
            fits = _evaluate_finalists(plan, search, evaluator, keeper, members)
            failures = {index: result.failure for index, result in fits.items() if result.failure}
            models = [keeper.model(index) for index in members if not failures]
        failed |= {index: fits[index] for index in failures}
        if models:
            model = combine(plan, weights, models)
            result = fits[best] if len(models) == 1 else _measured(plan, evaluator, model, fits)
            return _blend_outcome(plan, request, folds, failed, weights, model, result)
        if not all(failure.before_test_rows for failure in failures.values()):
            break
    reasons = (f"{plan.candidates[i].name}: {why}" for i, why in failure_reasons([failed]).items())
    raise NoCandidateError("\n- ".join(["The blend failed, because these members did:", *reasons]))


def _measured(plan: Plan, evaluator: Evaluator, blend: Any, members: Results) -> Result:
    """Evaluate a blend of fitted members on the held-out rows, through its public methods."""
    trained = Candidate(0, Configuration(FrozenEstimator(blend), {}), {}, "the blend")
    (result,) = evaluator.run(Task(plan.splits.holdout, [trained]), plan.data)
    raise_if_all_failed([{0: result}], [0])
    fit_time = sum(member.fit_time for member in members.values())
    return replace(result, fit_time=fit_time, stale=any(each.stale for each in members.values()))


def _blend_outcome(
    plan: Plan,
    request: Request,
    folds: list[Results],
    failed: Results,
    weights: Weights,
    model: Any,
    result: Result,
) -> Outcome:
    best = next(iter(weights))
    holdout = failed | {best: replace(result, index=best)}
    results, remarks = held_out_results(plan, request, folds, holdout, {best: 0.0}), []
    if len(weights) > 1:
        names = list(results.names)
        names[best] = f"a blend of {len(weights)} models"
        results, remarks = replace(results, names=names), [describe_members(plan, weights)]
    return Outcome(
        folds, holdout, request, best, model, result.fit_time, results, (), weights, remarks
    )


def _refit_on_all_rows(plan: Plan, folds: list[Results], blender: Blender | None) -> Outcome:
    weights = blender.weights() if blender else {}
    best = next(iter(weights)) if weights else best_on_folds(plan, folds)
    if best is None or not plan.settings.refit:
        return Outcome(folds, {}, plan.request, best, weights=weights)
    models = [plan.candidates[index].configuration.build() for index in weights or [best]]
    rows, train = plan.data.rows, plan.splits.holdout.train
    if len(train) < len(rows):  # the others are sealed
        rows = sides_for(models[0], plan.data, Split(train, train)).train
    seconds = sum(plan.callbacks.refit(model, rows, train) for model in models)
    model = combine(plan, weights, models) if weights else models[0]
    return Outcome(folds, {}, plan.request, best, model, seconds, weights=weights)


def _holdout_evaluator(plan: Plan, request: Request, sharing: Sharing) -> Evaluator:
    """Measure the certified loss and the required scores, and without folds compute the scores."""
    settings, objective, required = plan.settings, request.objective, request.required
    # Finalists keep the scores of their folds; the held-out rows might lack a class.
    scorers = {} if plan.splits.folds else plan.scoring.scorers
    return Evaluator(
        replace(plan.scoring, scorers=scorers, any_classes=True),
        settings.deciding_metric,
        train_scores=settings.return_train_score and not plan.splits.folds,
        raise_errors=settings.error_score == "raise",
        measure_on=partial(_measure_on, objective) if objective else None,
        needs_measurement=request.rule.by_loss or settings.loss is not None or bool(required),
        requirements_on=partial(required_scores_on, required, roughly=False) if required else None,
        sharing=sharing,
    )


def _keeper(plan: Plan, search: Search, request: Request, folder: Path) -> Keeper:
    """Keep the contenders' measurements in full, and their models if the winner's is needed."""
    contest, objective = _contest(plan, request), plan.request.objective
    shrink = objective.for_ranking if objective else None
    if plan.settings.refit or request.has_others or plan.attempt:
        return ModelKeeper(contest, shrink, search.candidates, folder)
    return Keeper(contest, shrink)


def _contest(plan: Plan, request: Request) -> Contest:
    rank = partial(_rank, request, plan.settings.deciding_metric)
    if isinstance(request.rule, RequirementRule):
        return RequirementContest(request.rule, request, rank)
    if callable(plan.settings.refit) and not (request.rule.by_loss or plan.splits.folds):
        return OpenContest()
    return RankedContest(rank)


def _measure_on(objective: Objective, rows: Rows) -> Measure:
    truth, groups = objective.prepare(rows.y), rows.group_codes

    def measure(fitted: Fitted) -> Measurement:
        values, classes = response_of(fitted, objective)
        return objective.measure(truth, values, classes=classes, groups=groups)

    return measure


def _rank(request: Request, metric: str | None, result: Result) -> float:
    if result.failure:
        return inf
    level = request.levels.deciding
    return request.rule.rank(result.index, result.measurement, result.score(metric), level)


def _evaluate_finalists(
    plan: Plan, search: Search, evaluator: Evaluator, keeper: Keeper, finalists: list[int]
) -> Results:
    holdout: Results = {}
    if plan.attempt:
        plan.attempt.spend()
        plan.attempt.n_shown += len(finalists)
    with (
        Progress("Fitting", len(finalists), plan.settings.verbose) as progress,
        closing(search.evaluate(finalists, [plan.splits.holdout], evaluator, keeper)) as results,
    ):
        for result in results:
            holdout[result.index] = result
            if plan.attempt and result.failure and result.failure.before_test_rows:
                plan.attempt.n_shown -= 1
            if plan.settings.verbose:
                progress.report(result, plan.candidates[result.index].name, holdout_risk(result))
    return holdout
