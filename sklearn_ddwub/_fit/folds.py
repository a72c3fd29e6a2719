"""Cross-validate on the training rows, and pick the few finalists that meet the held-out rows.

Nothing here is given a held-out result.
"""

from contextlib import closing
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from .._guarantee import FixedSequence, Rule
from .._scores import Array, Objective
from .._search import (
    Evaluator,
    Fitted,
    Keeper,
    Measure,
    NoContest,
    Progress,
    Result,
    Results,
    Rows,
    Search,
    Sharing,
    failure_reasons,
    informative_splits,
    raise_if_all_failed,
)
from ..bounds import Floats, prior_from_losses, still_racing
from .plan import Plan
from .requirements import order_tests, required_scores_on
from .results import ask_refit, cv_results, deciding_column, has_winner, response_of

_BLOCKS_PER_FOLD = 256
_FEWEST_TO_RACE_ON = 3


class _FoldLosses(NamedTuple):
    """A candidate's losses on one fold, summed in blocks, and its largest uncapped error."""

    blocks: Array
    largest_error: float


def cross_validate(plan: Plan, search: Search) -> list[Results]:
    """Give the results on each fold. Under ``race``, later folds have fewer candidates."""
    settings, splits = plan.settings, plan.splits.folds
    evaluator, keeper = _fold_evaluator(plan), Keeper(NoContest())
    folds: list[Results] = [{} for _ in splits]
    running, n_left = list(range(len(plan.candidates))), len(splits)
    with Progress("Cross-validating", len(running) * n_left, settings.verbose) as progress:
        while n_left:
            # A lone survivor has no race to run, so its other folds can go to the workers at once.
            batch = splits[-n_left:][: 1 if settings.race and len(running) > 1 else None]
            with closing(search.evaluate(running, batch, evaluator, keeper)) as results:
                for result in results:
                    assert result.fold is not None
                    folds[result.fold][result.index] = result
                    if settings.verbose:
                        risk = cross_validated_risk(plan, folds, result.index)
                        progress.report(result, plan.candidates[result.index].name, risk)
            n_left -= len(batch)
            if n_left and not informative_splits(folds):
                continue
            # As in GridSearchCV, without a hold-out a candidate that fails on a fold may still win.
            if plan.splits.holds_out or settings.race or not informative_splits(folds):
                raise_if_all_failed(folds, running)
            if n_left:
                n_before, running = len(running), _race(plan, folds, running, n_left / len(splits))
                progress.skip(n_left * (n_before - len(running)))
    return folds


def _fold_evaluator(plan: Plan) -> Evaluator:
    """Compute the scores, and what the choice of finalists needs of the certified ones."""
    settings, objective, required = plan.settings, plan.request.objective, plan.request.required
    row_mean = objective and objective.as_row_mean()
    return Evaluator(
        replace(plan.scoring, any_classes=plan.splits.holds_out),
        settings.deciding_metric,
        train_scores=settings.return_train_score,
        raise_errors=settings.error_score == "raise",
        needs_score=plan.splits.holds_out,
        measure_on=partial(_block_losses_on, row_mean) if row_mean else None,
        needs_measurement=plan.request.rule.by_loss,
        requirements_on=partial(required_scores_on, required, roughly=True) if required else None,
        sharing=Sharing.ANY_SEED if settings.race else Sharing.EXACT,
    )


def pick_finalists(plan: Plan, search: Search, folds: list[Results]) -> tuple[list[int], Rule]:
    """Give the candidates that are to meet the held-out rows, and the rule that decides there."""
    if isinstance(rule := plan.request.rule, FixedSequence):
        survivors = _survivors(folds)
        losses = dict(
            zip(survivors, _fold_losses(plan, folds, survivors).mean(axis=0), strict=True)
        )
        order = order_tests(rule, plan.request.levels.requirements, search, folds, losses)
        return order, replace(rule, order=tuple(order))
    weights = _weigh_finalists(plan, folds)
    return np.flatnonzero(weights).tolist(), rule.with_finalists(weights)


def _weigh_finalists(plan: Plan, folds: list[Results]) -> Floats:
    """Give each candidate a weight, which is zero unless it is a finalist."""
    weights = np.zeros(len(plan.candidates))
    if not has_winner(plan, folds):
        return weights
    if callable(plan.settings.refit):
        weights[ask_refit(plan, folds, {})] = 1
        return weights
    survivors = _survivors(folds)
    losses = _fold_losses(plan, folds, survivors)
    if plan.request.rule.by_loss:
        weights[survivors] = prior_from_losses(losses, random_state=plan.request.seed)
    else:  # The certified loss does not select, so the held-out rows have nothing to add.
        weights[survivors[losses.mean(axis=0).argmin()]] = 1
    return weights


def best_on_folds(plan: Plan, folds: list[Results]) -> int | None:
    """Name the winner where there are no held-out rows to do it."""
    if not has_winner(plan, folds):
        return None
    if callable(plan.settings.refit):
        return ask_refit(plan, folds, {})
    by_given_loss = plan.settings.loss is not None and plan.request.rule.by_loss
    if (by_given_loss or plan.settings.race) and (survivors := _survivors(folds)):
        return survivors[_fold_losses(plan, folds, survivors).mean(axis=0).argmin()]
    ranks = cv_results(plan, folds, {})[f"rank_test_{deciding_column(plan, folds)}"]
    return int(ranks.argmin())


def objective_after(plan: Plan, folds: list[Results], finalists: list[int]) -> Objective | None:
    """Lower a default cap to suit the leading finalist's out-of-fold errors."""
    objective = plan.request.objective
    if not (objective and objective.has_default_cap and finalists):
        return objective
    leader = min(finalists, key=partial(cross_validated_risk, plan, folds))
    measured = [fold[leader].measurement for fold in folds if leader in fold]
    errors = [each.largest_error for each in measured if each is not None]
    return objective.with_lowered_cap(max(errors, default=inf))


def cross_validated_risk(plan: Plan, folds: list[Results], index: int) -> float:
    """Give a candidate's certified loss on the folds; infinite until it has met them all."""
    objective, results = plan.request.objective, [fold.get(index) for fold in folds]
    sound = [result for result in results if result and not result.failure]
    if not (objective and sound and all(results)):
        return inf
    if not objective.is_row_mean:  # a score such as F1, whose loss is its distance from the best
        scores = [each.score(plan.settings.deciding_metric) for each in sound]
        return objective.best - float(np.mean(scores)) if objective.is_the_score else inf
    losses = [result.measurement.blocks for result in sound if result.measurement is not None]
    return objective.risk_of_mean(float(np.concatenate(losses).mean())) if losses else inf


def _block_losses_on(objective: Objective, rows: Rows) -> Measure:
    """Measure a fold's losses summed in blocks of rows, so that memory does not grow with the data.

    Every candidate gets the same blocks, which keeps comparisons paired. The sums are scaled so
    that their mean is the fold's risk.
    """
    truth, groups = objective.prepare(rows.y), rows.group_codes

    def block_losses(fitted: Fitted) -> Any:
        values, classes = response_of(fitted, objective)
        losses = objective.row_losses(truth, values, classes=classes, groups=groups)
        sums = np.bincount(np.arange(len(losses)) % _BLOCKS_PER_FOLD, weights=losses)
        largest_error = objective.largest_error(truth, values)
        return _FoldLosses(sums * (len(sums) / len(losses)), largest_error)

    return block_losses


def _survivors(folds: list[Results]) -> list[int]:
    return sorted(set(folds[0]).intersection(*folds) - failure_reasons(folds).keys())


def _race(plan: Plan, folds: list[Results], running: list[int], remaining: float) -> list[int]:
    """Give the candidates that go on, with a share `remaining` of the folds to come."""
    failed = failure_reasons(folds)
    survivors = [index for index in running if index not in failed]
    losses = _fold_losses(plan, folds, survivors)
    if not has_winner(plan, folds) or len(losses) < _FEWEST_TO_RACE_ON:
        return survivors
    return np.compress(still_racing(losses, remaining=remaining), survivors).tolist()


def _fold_losses(plan: Plan, folds: list[Results], indices: list[int]) -> Floats:
    """Stack blocks of losses; a score that is no mean over rows gives one row per fold."""

    def losses_of(result: Result) -> Floats:
        if result.measurement is None or not plan.request.rule.by_loss:
            return np.array([-result.score(plan.settings.deciding_metric)])
        return result.measurement.blocks

    informative = informative_splits(folds)
    losses = np.vstack([np.column_stack([losses_of(f[i]) for i in indices]) for f in informative])
    losses = losses[np.isfinite(losses).any(axis=1)]  # a score can be undefined on a fold
    if not losses.size:
        return np.zeros((1, len(indices)))
    # Like a NaN mean, one undefined score puts a candidate behind all the others.
    finite = np.isfinite(losses)
    return np.where(finite.all(axis=0), losses, losses[finite].max() + 1)
