"""Run the search and name the winner, by the rule that was fixed beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, isnan
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._search.dispatch import Dispatcher
from .._search.failures import failure_reasons, raise_if_all_failed, telling_splits
from .._search.results import metric_names, tabulate
from .._search.scoring import SINGLE
from .._search.search import Search
from .._search.trials import Examiner, Observer, Trial
from .._search.worker import Orders
from ..bounds._prior import prior_from_losses, still_racing
from .evidence import FoldObserver, HoldoutObserver
from .parameters import memory_folder
from .problem import Problem, check_refit_names_a_metric

_FEWEST_TO_RACE_ON = 3


@dataclass(frozen=True)
class Outcome:
    """How a search ended. The last of ``trials`` is the hold-out's."""

    trials: list[dict[int, Trial]]
    cv_results: dict[str, Any]
    metrics: list[str]
    best_index: int | None
    best_estimator: Any
    prior: NDArray[np.float64] | None


def hold_contest(selector: Any, problem: Problem) -> Outcome:
    """Fit and score the candidates."""
    dispatcher = Dispatcher(
        problem.data,
        n_jobs=selector.n_jobs,
        pre_dispatch=selector.pre_dispatch,
        timeout=selector.timeout,
        finely=bool(selector.verbose),
    )
    with TemporaryDirectory() as scratch:
        search = Search(
            problem.candidates,
            dispatcher,
            memory=memory_folder(selector.memory),
            scratch=Path(scratch),
            verbose=selector.verbose,
        )
        return _Contest(selector, problem, search).run()


def _score(metric: str | None, trial: Trial) -> float:
    """Give the deciding score, with the worst possible one for NaN."""
    score = trial.test_scores.get(metric or SINGLE, trial.test_scores.get(SINGLE, -inf))
    return -inf if isnan(score) else score


def _by_score(metric: str | None, trial: Trial) -> float:
    return -_score(metric, trial)


def _by_loss(trial: Trial) -> float:
    return float(trial.evidence.risk)


def _by_limit(levels: NDArray[np.float64], trial: Trial) -> float:
    return float(trial.evidence.upper_limit(levels[trial.index])) if levels[trial.index] else inf


class _Contest:
    def __init__(self, selector: Any, problem: Problem, search: Search) -> None:
        self.selector, self.problem, self.search = selector, problem, search
        self.folds = range(search.holdout)
        self.prior = problem.prior

    def run(self) -> Outcome:
        entrants = list(range(len(self.problem.candidates)))
        if self.folds:
            entrants = self._finalists(self._cross_validate(entrants))
        best = self._hold_out(entrants) if entrants else None
        model = self.search.model(best) if best is not None and self.selector.refit else None
        return Outcome(self.search.trials, self._table(), self._metrics(), best, model, self.prior)

    def _cross_validate(self, entrants: list[int]) -> list[int]:
        """Return the candidates that got through every fold."""
        target = self.problem.target
        uses_losses = self.problem.rule == "prior" and target and target.is_row_mean
        orders = Orders(
            self._examiner(FoldObserver(target, True) if target and uses_losses else None)
        )
        rounds = [[fold] for fold in self.folds] if self.selector.race else [list(self.folds)]
        with self.search.stage("Cross-validating", len(entrants) * len(self.folds)):
            for folds in rounds:
                self.search.run(entrants, folds, orders, self._cross_validated_risk)
                n_left = len(self.folds) - 1 - folds[-1]
                if n_left and not telling_splits(self.search.trials):
                    continue
                raise_if_all_failed(self.search.trials, entrants)
                failed = failure_reasons(self.search.trials)
                survivors = [index for index in entrants if index not in failed]
                if n_left:
                    survivors = self._race(survivors, n_left)
                    self.search.progress.skip(n_left * (len(entrants) - len(survivors)))
                entrants = survivors
        return entrants

    def _race(self, entrants: list[int], n_left: int) -> list[int]:
        losses = self._fold_losses(entrants)
        if not self._has_winner() or len(losses) < _FEWEST_TO_RACE_ON:
            return entrants
        racing = still_racing(losses, remaining=n_left / len(self.folds))
        return np.compress(racing, entrants).tolist()

    def _finalists(self, entrants: list[int]) -> list[int]:
        if not self._has_winner():
            return []
        if callable(self.selector.refit):
            return [self._ask_refit()]
        if self.problem.rule == "preselected":
            return [entrants[int(self._fold_losses(entrants).mean(axis=0).argmin())]]
        self.prior = np.zeros(len(self.problem.candidates))
        losses = self._fold_losses(entrants)
        self.prior[entrants] = prior_from_losses(losses, random_state=self.problem.seed)
        return np.flatnonzero(self.prior).tolist()

    def _fold_losses(self, entrants: Sequence[int]) -> NDArray[np.float64]:
        """Stack blocks of losses; a score that is no mean over rows gives one row per fold."""
        rows = [
            np.column_stack([self._losses(trials[index]) for index in entrants])
            for trials in telling_splits(self.search.trials[:-1])
        ]
        losses = np.vstack(rows)
        losses = losses[np.isfinite(losses).any(axis=1)]  # a score can be undefined on a fold
        if not losses.size:
            return np.zeros((1, len(entrants)))
        # Like a NaN mean, one undefined score puts a candidate behind all the others.
        sound = np.isfinite(losses).all(axis=0)
        return np.where(sound, losses, losses[np.isfinite(losses)].max() + 1)

    def _losses(self, trial: Trial) -> Any:
        if trial.evidence is None:
            return [_by_score(self.problem.deciding_metric, trial)]
        return trial.evidence

    def _cross_validated_risk(self, index: int) -> float:
        trials = [self.search.trials[fold].get(index) for fold in self.folds]
        losses = [trial.evidence for trial in trials if trial and trial.evidence is not None]
        return float(np.mean(np.concatenate(losses))) if len(losses) == len(trials) else inf

    def _hold_out(self, entrants: list[int]) -> int | None:
        problem, refit = self.problem, self.selector.refit
        by_loss = problem.rule in ("least-loss", "prior")
        required = by_loss or self.selector.loss is not None
        observer = HoldoutObserver(problem.target, required) if problem.target else None
        examiner = self._examiner(observer)
        asks_refit = callable(refit) and problem.rule == "other"
        if asks_refit:
            orders = Orders(examiner, keep_all=True)
        else:
            orders = Orders(examiner, self._rank(), keep_best=bool(refit))
        with self.search.stage("Fitting", len(entrants)):
            self.search.run(entrants, [self.search.holdout], orders, self._held_out_risk)
        raise_if_all_failed(self.search.trials[-1:], entrants)
        if not self._has_winner():
            return None
        return self._ask_refit() if asks_refit else self.search.leader[1]

    def _rank(self) -> Any:
        if self.prior is not None:
            return partial(_by_limit, self.selector.delta * self.prior)
        if self.problem.rule == "least-loss":
            return _by_loss
        return partial(_by_score, self.problem.deciding_metric)

    def _held_out_risk(self, index: int) -> float:
        trial = self.search.trials[-1].get(index)
        return _by_loss(trial) if trial and trial.evidence and not trial.failure else inf

    def _examiner(self, observer: Observer | None) -> Examiner:
        return Examiner(
            self.problem.scoring,
            self.problem.deciding_metric,
            observer,
            train_scores=self.selector.return_train_score,
            raise_errors=self.selector.error_score == "raise",
        )

    def _metrics(self) -> list[str]:
        scoring = self.problem.scoring
        return list(scoring.scorers) if scoring.several else metric_names(self.search.trials)

    def _has_winner(self) -> bool:
        """Tell whether a metric decides; only running a callable shows that it gives several."""
        if self._metrics() == [SINGLE] and not self.problem.scoring.several:
            return True
        check_refit_names_a_metric(self.selector.refit, self._metrics())
        return bool(self.selector.refit)

    def _ask_refit(self) -> int:
        results = self._table()
        choice = self.selector.refit(results)
        if not isinstance(choice, Integral):
            raise TypeError(f"best_index_ returned is not an integer: `refit` gave {choice!r}.")
        if not 0 <= int(choice) < len(self.problem.candidates):
            raise IndexError(f"best_index_ index out of range: `refit` gave {choice}.")
        if results["failed"][choice]:
            raise ValueError(
                f"`refit` chose candidate {choice}, which failed ({results['failure'][choice]}). "
                "Make it skip the candidates in cv_results_['failed']."
            )
        return int(choice)

    def _table(self) -> dict[str, Any]:
        trials, error_score = self.search.trials, self.selector.error_score
        results = tabulate(
            self.problem.candidates,
            trials[:-1] or trials,
            metrics=self._metrics(),
            error_score=np.nan if error_score == "raise" else error_score,
            train_scores=self.selector.return_train_score,
        )
        indices, reasons = range(len(self.problem.candidates)), failure_reasons(trials)
        risks = np.array([self._held_out_risk(index) for index in indices])
        return results | {
            "holdout_risk": np.where(risks < inf, risks, np.nan),
            "failed": np.array([index in reasons for index in indices]),
            "failure": np.array([reasons.get(index) for index in indices], dtype=object),
        }
