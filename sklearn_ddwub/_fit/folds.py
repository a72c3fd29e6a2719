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
    Split,
    failure_reasons,
    informative_splits,
    raise_if_all_failed,
)
from ..bounds import FINALIST_COST, Floats, finalist_weights
from .ensemble import Blender, PredictionKeeper, Recorder
from .plan import Plan
from .requirements import order_tests, required_scores_on
from .results import ask_refit, cv_results, deciding_column, has_winner, response_of

_BLOCKS_PER_FOLD = 256
_FINALISTS_OF_ONE_FOLD = 2
# In standard errors, from the finalists benchmark. The limits for these widen more as δ is shared.
_FINALIST_COST_FOR_MEANS, _FINALIST_COST_FOR_SCORES = 0.32, 0.16


class _FoldLosses(NamedTuple):
    """A candidate's losses on one fold, summed in blocks, and its largest uncapped error."""

    blocks: Array
    largest_error: float


class CrossValidation:
    """Evaluates candidates on the folds, and gathers the results on each in ``folds``."""

    def __init__(self, plan: Plan, search: Search) -> None:
        self.plan, self.search = plan, search
        self.evaluator = _fold_evaluator(plan)
        self.start(plan.splits.folds)

    def start(self, splits: list[Split]) -> None:
        """Forget any results, and expect these splits, which are the first of the plan's."""
        self.folds: list[Results] = [{} for _ in splits]
        self.keeper = Keeper(NoContest())
        if self.plan.settings.ensemble:
            self.keeper = PredictionKeeper(self.plan.settings.deciding_metric)

    def progress(self, n_candidates: int) -> Progress:
        """Count the fits of so many candidates on every fold."""
        n_fits = n_candidates * len(self.folds)
        return Progress("Cross-validating", n_fits, self.plan.settings.verbose)

    def run(
        self, indices: list[int], splits: list[Split], progress: Progress, evaluator: Evaluator
    ) -> None:
        """Evaluate these candidates on these folds."""
        with closing(self.search.evaluate(indices, splits, evaluator, self.keeper)) as results:
            for result in results:
                assert result.fold is not None
                self.folds[result.fold][result.index] = result
                if self.plan.settings.verbose:
                    risk = cross_validated_risk(self.plan, self.folds, result.index)
                    progress.report(result, self.plan.candidates[result.index].name, risk)

    def run_all(self) -> None:
        """Evaluate every candidate on every fold."""
        splits, everyone = self.plan.splits, list(range(len(self.plan.candidates)))
        with self.progress(len(everyone)) as progress:
            self.run(everyone, splits.folds, progress, self.evaluator)
        # As in GridSearchCV, without a hold-out a candidate that fails on a fold may still win.
        if splits.holds_out or not informative_splits(self.folds):
            raise_if_all_failed(self.folds, everyone)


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
        predictions_on=Recorder.of(plan) if settings.ensemble else None,
        sharing=Sharing.ANY_SEED if settings.race else Sharing.EXACT,
    )


def pick_finalists(plan: Plan, search: Search, folds: list[Results]) -> tuple[list[int], Rule]:
    """Give the candidates that are to meet the held-out rows, and the rule that decides there."""
    if isinstance(rule := plan.request.rule, FixedSequence):
        survivors = _survivors(folds)
        losses = dict(zip(survivors, fold_losses(plan, folds, survivors).mean(axis=0), strict=True))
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
    losses = fold_losses(plan, folds, survivors)
    if on_one_fold := len(folds) < len(plan.splits.folds):  # a race on large data
        best = np.sort(losses.mean(axis=0).argsort(kind="stable")[:_FINALISTS_OF_ONE_FOLD])
        survivors, losses = [survivors[place] for place in best], losses[:, best]
    if plan.request.rule.by_loss:
        # Where the held-out rows outnumber those of the folds, a second finalist is worth more.
        cost = FINALIST_COST if on_one_fold else _finalist_cost(plan)
        weights[survivors] = finalist_weights(losses, cost=cost, seed=plan.request.seed)
    else:  # The certified loss does not select, so the held-out rows have nothing to add.
        weights[survivors[losses.mean(axis=0).argmin()]] = 1
    return weights


def _finalist_cost(plan: Plan) -> float:
    """Give what a further finalist must be expected to gain, to pay for the wider bound."""
    assert plan.request.objective
    if plan.request.objective.kind in ("rows", "predictions"):
        return FINALIST_COST
    return _FINALIST_COST_FOR_MEANS if has_row_losses(plan) else _FINALIST_COST_FOR_SCORES


def blender_of(plan: Plan, search: Search, folds: list[Results]) -> Blender | None:
    """Give what weighs the candidates for a blend, if one is wanted and any could be in it."""
    if not (plan.settings.ensemble and has_winner(plan, folds) and (left := _survivors(folds))):
        return None
    return Blender(plan, search, _fold_evaluator(plan), folds, left)


def best_on_folds(plan: Plan, folds: list[Results]) -> int | None:
    """Name the winner where there are no held-out rows to do it."""
    if not has_winner(plan, folds):
        return None
    if callable(plan.settings.refit):
        return ask_refit(plan, folds, {})
    by_given_loss = plan.settings.loss is not None and plan.request.rule.by_loss
    if (by_given_loss or plan.settings.race) and (survivors := _survivors(folds)):
        return survivors[fold_losses(plan, folds, survivors).mean(axis=0).argmin()]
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


def has_row_losses(plan: Plan) -> bool:
    """Tell whether what selects is a mean of losses that single rows have."""
    objective = plan.request.objective
    return bool(plan.request.rule.by_loss and objective and objective.as_row_mean())


def fold_losses(plan: Plan, folds: list[Results], indices: list[int]) -> Floats:
    """Stack the losses on blocks of rows, or where they are not all known, on whole folds."""
    metric = plan.settings.deciding_metric
    results = [[fold[index] for index in indices] for fold in informative_splits(folds)]
    n_blocks = {len(result.block_scores) for fold in results for result in fold}

    def losses_of(result: Result) -> Floats:
        if result.measurement is not None and plan.request.rule.by_loss:
            return result.measurement.blocks
        if 0 in n_blocks:
            return np.array([-result.score(metric)])
        return -_around(result.score(metric), np.array(result.block_scores[: min(n_blocks)]))

    losses = np.vstack([np.column_stack([losses_of(each) for each in fold]) for fold in results])
    losses = losses[np.isfinite(losses).any(axis=1)]  # a score can be undefined on a fold
    if not losses.size:
        return np.zeros((1, len(indices)))
    # Like a NaN mean, one undefined score puts a candidate behind all the others.
    finite = np.isfinite(losses)
    return np.where(finite.all(axis=0), losses, losses[finite].max() + 1)


def _around(score: float, block_scores: Floats) -> Floats:
    """Centre the blocks' scores on the whole fold's, since they serve only to show its error."""
    n_blocks = len(block_scores)
    if np.isclose(block_scores.sum(), score, atol=0):  # a total, such as a profit, and not a mean
        block_scores = block_scores * n_blocks
    # Bessel's correction, which matters with so few blocks.
    return score + (block_scores - block_scores.mean()) * np.sqrt(n_blocks / (n_blocks - 1))
