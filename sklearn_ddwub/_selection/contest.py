"""Run the search and name the winner, by the rule that was fixed beforehand."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .._search.dispatch import Dispatcher
from .._search.failures import raise_if_all_failed
from .._search.search import Search
from .._search.trials import Examiner, Trial
from .._search.worker import Orders
from ..certificate import BestScore, Rule
from .evidence import HoldoutObserver
from .finalists import weigh_finalists
from .parameters import memory_folder
from .problem import Problem
from .scoreboard import Scoreboard, deciding_score


@dataclass(frozen=True)
class Outcome:
    """How a search ended."""

    board: Scoreboard
    best_index: int | None
    best_estimator: Any
    rule: Rule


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
        entrants, rule = list(range(len(problem.candidates))), problem.request.rule
        if problem.layout.folds:
            weights = weigh_finalists(search, board, examiner)
            entrants = np.flatnonzero(weights).tolist()
            rule = rule.with_finalists(weights)
            # Finalists keep the scores of their folds; the held-out rows might lack a class.
            no_scores = replace(problem.scoring, scorers={})
            examiner = replace(examiner, scoring=no_scores, train_scores=False)
        best = _hold_out(search, board, examiner, entrants, rule) if entrants else None
        model = search.model(best) if best is not None and selector.refit else None
    return Outcome(board, best, model, rule)


def _hold_out(
    search: Search,
    board: Scoreboard,
    examiner: Examiner,
    entrants: list[int],
    rule: Rule,
) -> int | None:
    selector, problem = board.selector, board.problem
    if problem.target:
        required = rule.needs_measurement or selector.loss is not None
        examiner = replace(examiner, observer=HoldoutObserver(problem.target, required))
    asks_refit = callable(selector.refit) and rule == BestScore()
    if asks_refit:
        orders = Orders(examiner, keep_all=True)
    else:
        rank = partial(_rank, rule, problem.deciding_metric, problem.request.delta)
        orders = Orders(examiner, rank, keep_best=bool(selector.refit))
    with search.stage("Fitting", len(entrants)):
        search.run(entrants, [search.holdout], orders, board.held_out_risk)
    raise_if_all_failed(search.trials[-1:], entrants)
    if not board.has_winner():
        return None
    return board.ask_refit() if asks_refit else search.leader[1]


def _rank(rule: Rule, metric: str | None, delta: float, trial: Trial) -> float:
    return rule.rank(trial.index, trial.evidence, deciding_score(metric, trial), delta)
