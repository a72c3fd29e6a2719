"""Read the results of a search so far."""

from dataclasses import dataclass
from math import inf, isnan
from numbers import Integral
from typing import Any

import numpy as np

from .._search.failures import failure_reasons
from .._search.results import metric_names, tabulate
from .._search.scoring import SINGLE
from .._search.trials import Trial
from .problem import Problem, check_refit_names_a_metric


def deciding_score(metric: str | None, trial: Trial) -> float:
    """Give the score that selects, with the worst possible one for NaN."""
    score = trial.test_scores.get(metric or SINGLE, trial.test_scores.get(SINGLE, -inf))
    return -inf if isnan(score) else score


@dataclass(frozen=True)
class Scoreboard:
    """A live view of ``trials[split][candidate]``, in which the last split is the hold-out."""

    selector: Any
    problem: Problem
    trials: list[dict[int, Trial]]

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics."""
        scoring = self.problem.scoring
        return list(scoring.scorers) if scoring.several else metric_names(self.trials)

    def has_winner(self) -> bool:
        """Tell whether a metric decides; only running a callable shows that it gives several."""
        if self.metrics == [SINGLE] and not self.problem.scoring.several:
            return True
        check_refit_names_a_metric(self.selector.refit, self.metrics)
        return bool(self.selector.refit)

    def held_out_risk(self, index: int) -> float:
        """Give a candidate's certified loss on the held-out rows; infinite if it is not known."""
        trial = self.trials[-1].get(index)
        return trial.evidence.risk if trial and trial.evidence and not trial.failure else inf

    def cross_validated_risk(self, index: int) -> float:
        """Give the same on the folds, once the candidate has been through them all."""
        target, trials = self.problem.target, [fold.get(index) for fold in self.trials[:-1]]
        sound = [trial for trial in trials if trial and not trial.failure]
        if not (target and sound and all(trials)):
            return inf
        if not target.is_row_mean:  # a score such as F1, whose loss is its distance from 1
            metric = self.problem.deciding_metric
            return 1 - float(np.mean([deciding_score(metric, trial) for trial in sound]))
        losses = [trial.evidence for trial in sound if trial.evidence is not None]
        mean = float(np.concatenate(losses).mean()) if losses else inf
        return target.risk_of_mean(mean)

    def table(self) -> dict[str, Any]:
        """Build ``cv_results_``."""
        error_score = self.selector.error_score
        results = tabulate(
            self.problem.candidates,
            self.trials[:-1] or self.trials,
            metrics=self.metrics,
            error_score=np.nan if error_score == "raise" else error_score,
            train_scores=self.selector.return_train_score,
        )
        indices, reasons = range(len(self.problem.candidates)), failure_reasons(self.trials)
        risks = np.array([self.held_out_risk(index) for index in indices])
        return results | {
            "holdout_risk": np.where(risks < inf, risks, np.nan),
            "failed": np.array([index in reasons for index in indices]),
            "failure": np.array([reasons.get(index) for index in indices], dtype=object),
        }

    def ask_refit(self) -> int:
        """Let a callable ``refit`` choose."""
        results = self.table()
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
