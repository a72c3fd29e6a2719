"""Cross-validate on the training rows, to pick the few candidates that meet the held-out ones."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._search.failures import failure_reasons, raise_if_all_failed, telling_splits
from .._search.search import Search
from .._search.trials import Examiner, Trial
from .._search.worker import Orders
from ..bounds._prior import prior_from_losses, still_racing
from ..certificate import Preselected
from .evidence import FoldObserver
from .scoreboard import Scoreboard, deciding_score

_FEWEST_TO_RACE_ON = 3


def weigh_finalists(search: Search, board: Scoreboard, examiner: Examiner) -> NDArray[np.float64]:
    """Give each candidate a weight, which is zero unless it is a finalist."""
    problem, weights = board.problem, np.zeros(len(search.candidates))
    if problem.target and problem.target.is_row_mean:
        observer = FoldObserver(problem.target, required=problem.request.rule.needs_measurement)
        examiner = replace(examiner, observer=observer)
    survivors = _cross_validate(search, board, Orders(examiner))
    if not board.has_winner():
        return weights
    if callable(board.selector.refit):
        weights[board.ask_refit()] = 1
    elif problem.request.rule == Preselected():
        weights[survivors[_fold_losses(board, survivors).mean(axis=0).argmin()]] = 1
    else:
        losses = _fold_losses(board, survivors)
        weights[survivors] = prior_from_losses(losses, random_state=problem.seed)
    return weights


def _cross_validate(search: Search, board: Scoreboard, orders: Orders) -> list[int]:
    """Return the candidates that got through every fold."""
    entrants, folds = list(range(len(search.candidates))), list(range(search.holdout))
    rounds = [[fold] for fold in folds] if board.selector.race else [folds]
    with search.stage("Cross-validating", len(entrants) * len(folds)):
        for now in rounds:
            search.run(entrants, now, orders, board.cross_validated_risk)
            n_left = folds[-1] - now[-1]
            if n_left and not telling_splits(search.trials):
                continue
            raise_if_all_failed(search.trials, entrants)
            failed = failure_reasons(search.trials)
            survivors = [index for index in entrants if index not in failed]
            if n_left:
                survivors = _race(board, survivors, remaining=n_left / len(folds))
                search.progress.skip(n_left * (len(entrants) - len(survivors)))
            entrants = survivors
    return entrants


def _race(board: Scoreboard, entrants: list[int], *, remaining: float) -> list[int]:
    losses = _fold_losses(board, entrants)
    if not board.has_winner() or len(losses) < _FEWEST_TO_RACE_ON:
        return entrants
    return np.compress(still_racing(losses, remaining=remaining), entrants).tolist()


def _fold_losses(board: Scoreboard, entrants: list[int]) -> NDArray[np.float64]:
    """Stack blocks of losses; a score that is no mean over rows gives one row per fold."""

    def losses_of(trial: Trial) -> NDArray[np.float64]:
        if trial.evidence is None or board.problem.request.rule == Preselected():
            return np.array([-deciding_score(board.problem.deciding_metric, trial)])
        return trial.evidence

    folds = telling_splits(board.trials[:-1])
    losses = np.vstack([np.column_stack([losses_of(fold[i]) for i in entrants]) for fold in folds])
    losses = losses[np.isfinite(losses).any(axis=1)]  # a score can be undefined on a fold
    if not losses.size:
        return np.zeros((1, len(entrants)))
    # Like a NaN mean, one undefined score puts a candidate behind all the others.
    finite = np.isfinite(losses)
    return np.where(finite.all(axis=0), losses, losses[finite].max() + 1)
