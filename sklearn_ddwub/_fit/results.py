"""Read a search's results by its plan: the certified losses, ``cv_results_``, and who decides."""

from __future__ import annotations

from math import inf
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._scores import Objective
from .._search import SINGLE, Fitted, Result, Results, failure_reasons, metric_names, tabulate

if TYPE_CHECKING:
    from .plan import Plan


def response_of(fitted: Fitted, objective: Objective) -> dict[str, Any]:
    """Give the predictions on the test rows that the objective needs, with the model's classes."""
    model = fitted.predictor
    method = next((name for name in objective.response_methods if hasattr(model, name)), None)
    if method is None:
        raise TypeError(
            f"The certified loss needs {' or '.join(objective.response_methods)}, which "
            f"{type(model).__name__} does not have."
        )
    return {"response": fitted.respond(method), "classes": getattr(model, "classes_", None)}


def holdout_risk(result: Result | None) -> float:
    """Give a candidate's certified loss on the held-out rows; infinite if it is not known."""
    return result.measurement.risk if result and result.measurement and not result.failure else inf


def metrics_of(plan: Plan, by_split: list[Results]) -> list[str]:
    """Name the metrics. Only running a callable scorer shows that it gives several."""
    return list(plan.scoring.scorers) if plan.scoring.several else metric_names(by_split)


def is_multimetric(plan: Plan, by_split: list[Results]) -> bool:
    """Tell whether the scores have names of their own."""
    return plan.scoring.several or metrics_of(plan, by_split) != [SINGLE]


def deciding_column(plan: Plan, by_split: list[Results]) -> str:
    """Give the name under which ``cv_results_`` has the score that decides."""
    return str(plan.settings.refit) if is_multimetric(plan, by_split) else SINGLE


def has_winner(plan: Plan, by_split: list[Results]) -> bool:
    """Tell whether anything decides among the candidates."""
    metrics = metrics_of(plan, by_split)
    return not is_multimetric(plan, by_split) or plan.settings.selects_among(metrics)


def cv_results(plan: Plan, folds: list[Results], holdout: Results) -> dict[str, Any]:
    """Build ``cv_results_``, whose scores are the hold-out's only where there are no folds."""
    settings, scored = plan.settings, folds or [holdout]
    columns = tabulate(
        plan.candidates,
        scored,
        metrics=metrics_of(plan, scored),
        error_score=np.nan if isinstance(settings.error_score, str) else settings.error_score,
        train_scores=settings.return_train_score,
        failed=failure_reasons(scored) if plan.splits.holds_out else (),
    )
    if not plan.splits.holds_out:
        return columns
    indices, reasons = range(len(plan.candidates)), failure_reasons([*folds, holdout])
    risks = np.array([holdout_risk(holdout.get(index)) for index in indices])
    return columns | {
        "holdout_risk": np.where(risks < inf, risks, np.nan),
        "failed": np.array([index in reasons for index in indices]),
        "failure": np.array([reasons.get(index) for index in indices], dtype=object),
    }


def ask_refit(plan: Plan, folds: list[Results], holdout: Results) -> int:
    """Let a callable ``refit`` choose the winner."""
    assert callable(plan.settings.refit)
    columns = cv_results(plan, folds, holdout)
    choice = plan.settings.refit(columns)
    if not isinstance(choice, Integral):
        raise TypeError(f"best_index_ returned is not an integer: `refit` gave {choice!r}.")
    if not 0 <= int(choice) < len(plan.candidates):
        raise IndexError(f"best_index_ index out of range: `refit` gave {choice}.")
    if plan.splits.holds_out and columns["failed"][choice]:
        raise ValueError(
            f"`refit` chose candidate {choice}, which failed ({columns['failure'][choice]}). "
            "Make it skip the candidates in cv_results_['failed']."
        )
    return int(choice)
