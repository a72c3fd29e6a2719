"""Run the search and name the winner, by the rule that was fixed beforehand."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._search.dispatch import Dispatcher
from .._search.failures import raise_if_all_failed
from .._search.search import Search
from .._search.trials import Examiner, Trial
from .._search.worker import Orders
from .evidence import HoldoutObserver
from .finalists import weigh_finalists
from .parameters import memory_folder
from .problem import Problem
from .scoreboard import Scoreboard, deciding_score

Weights = NDArray[np.float64]


@dataclass(frozen=True)
class Outcome:
    """How a search ended."""

    board: Scoreboard
    best_index: int | None
    best_estimator: Any
    prior: Weights | None


def hold_contest(selector: Any, problem: Problem) -> Outcome:
    """Fit and score the candidates."""
    dispatcher = Dispatcher(
        problem.data,
        n_jobs=selector.n_jobs,
        pre_dispatch=selector.pre_dispatch,
        timeout=selector.timeout,
        finely=bool(selector.verbose),
    )
    examiner = Examiner(
        problem.scoring,
        problem.deciding_metric,
        observer=None,
        train_scores=selector.return_train_score,
        raise_errors=selector.error_score == "raise",
    )
    with TemporaryDirectory() as scratch:
        search = Search(
            problem.candidates,
            dispatcher,
            memory=memory_folder(selector.memory),
            scratch=Path(scratch),
            verbose=selector.verbose,
        )
        board = Scoreboard(selector, problem, search.trials)
        entrants, prior = list(range(len(problem.candidates))), problem.prior
        if problem.layout.folds:
            weights = weigh_finalists(search, board, examiner)
            entrants = np.flatnonzero(weights).tolist()
            prior = weights if problem.rule == "prior" else None
            # Finalists keep the scores of their folds; the held-out rows might lack a class.
            no_scores = replace(problem.scoring, scorers={})
            examiner = replace(examiner, scoring=no_scores, train_scores=False)
        best = _hold_out(search, board, examiner, entrants, prior) if entrants else None
        model = search.model(best) if best is not None and selector.refit else None
    return Outcome(board, best, model, prior)


def _hold_out(
    search: Search,
    board: Scoreboard,
    examiner: Examiner,
    entrants: list[int],
    prior: Weights | None,
) -> int | None:
    selector, problem = board.selector, board.problem
    if problem.target:
        required = problem.rule in ("least-loss", "prior") or selector.loss is not None
        examiner = replace(examiner, observer=HoldoutObserver(problem.target, required))
    asks_refit = callable(selector.refit) and problem.rule == "other"
    if asks_refit:
        orders = Orders(examiner, keep_all=True)
    else:
        rank = _ranking(problem, prior, selector.delta)
        orders = Orders(examiner, rank, keep_best=bool(selector.refit))
    with search.stage("Fitting", len(entrants)):
        search.run(entrants, [search.holdout], orders, board.held_out_risk)
    raise_if_all_failed(search.trials[-1:], entrants)
    if not board.has_winner():
        return None
    return board.ask_refit() if asks_refit else search.leader[1]


def _ranking(problem: Problem, prior: Weights | None, delta: float) -> Callable[[Trial], float]:
    """Give the function whose least value wins. It runs in the workers too."""
    if prior is not None:
        return partial(_by_limit, delta * prior)
    return _by_loss if problem.rule == "least-loss" else partial(_by_score, problem.deciding_metric)


def _by_limit(levels: Weights, trial: Trial) -> float:
    return float(trial.evidence.upper_limit(levels[trial.index])) if levels[trial.index] else inf


def _by_loss(trial: Trial) -> float:
    return float(trial.evidence.risk)


def _by_score(metric: str | None, trial: Trial) -> float:
    return -deciding_score(metric, trial)
