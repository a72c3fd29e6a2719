"""Read what a search came to: for the guarantee, for ``cv_results_``, and as fitted attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from .._guarantee import HeldOutResults, Origin, Request
from .._scores import Objective, Response
from .._search import SINGLE, Fitted, Result, Results, failure_reasons, metric_names, tabulate
from .plan import Plan


@dataclass(frozen=True)
class Outcome:
    """How a search ended. ``request`` is the plan's, with the weights and cap that folds set."""

    folds: list[Results]
    holdout: Results
    request: Request
    best_index: int | None
    best_estimator: Any = None
    fit_time: float = 0.0
    # What the guarantee is made from, once the held-out rows were to name a winner.
    results: HeldOutResults | None = None
    # Why the way in which the search went makes a guarantee approximate.
    approximate: Sequence[str] = ()
    # Under `ensemble`, each member's weight, and what the certificate is to say of them.
    weights: Mapping[int, float] = field(default_factory=dict)
    remarks: Sequence[str] = ()


def response_of(fitted: Fitted, objective: Objective) -> Response:
    """Give the predictions on the test rows that the objective needs, with the model's classes."""
    model = fitted.predictor
    method = next((name for name in objective.response_methods if hasattr(model, name)), None)
    if method is None:
        raise TypeError(
            f"The certified loss needs {' or '.join(objective.response_methods)}, which "
            f"{type(model).__name__} does not have."
        )
    return Response(fitted.respond(method), getattr(model, "classes_", None))


def held_out_results(
    plan: Plan, request: Request, folds: list[Results], holdout: Results, ranks: dict[int, float]
) -> HeldOutResults:
    """Gather what the guarantee needs. Every candidate that was shown the held-out rows counts."""
    shown = {
        index: result
        for index, result in sorted(holdout.items())
        if not (result.failure and result.failure.before_test_rows)
    }
    sound = {index: result for index, result in shown.items() if not result.failure}
    measurements = {index: each.measurement for index, each in sound.items() if each.measurement}
    finalists_or_failed = holdout.keys() | failure_reasons(folds).keys()
    return HeldOutResults(
        request,
        plan.sample,
        [candidate.name for candidate in plan.candidates],
        measurements,
        origin=_origin(plan),
        ranks=ranks,
        required={index: sound[index].requirements if index in sound else None for index in shown},
        unknown=[index for index in shown if index not in measurements],
        set_aside=[i for i in range(len(plan.candidates)) if i not in finalists_or_failed],
    )


def _origin(plan: Plan) -> Origin:
    frozen = [candidate.configuration.is_frozen for candidate in plan.candidates]
    if any(frozen):
        return "trained" if all(frozen) else "partly trained"
    return "folds" if plan.splits.folds else "one split"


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
        n_splits=len(plan.splits.folds) or 1,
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


def fitted_attributes(plan: Plan, outcome: Outcome) -> dict[str, Any]:
    """List the attributes that ``GridSearchCV`` would have, and those of the hold-out."""
    train, test, refit = plan.splits.holdout.train, plan.splits.holdout.test, plan.settings.refit
    scorers = plan.scoring.public(plan.candidates[0].configuration.build())
    scored = outcome.folds or [outcome.holdout]
    attributes = {
        "cv_results_": (columns := cv_results(plan, outcome.folds, outcome.holdout)),
        "n_splits_": len(plan.splits.folds) or 1,
        "multimetric_": is_multimetric(plan, scored),
        "scorer_": scorers if plan.scoring.several else scorers[SINGLE],
        "train_indices_": np.sort(train),
        "holdout_indices_": train[:0] if test is None else np.sort(test),
        "_kernel_columns": None,
    }
    if outcome.results and (choice := outcome.results.choice).tests:
        columns["passed"] = np.isin(np.arange(len(plan.candidates)), choice.eligible)
    if plan.settings.ensemble:
        indices = range(len(plan.candidates))
        weights = [outcome.weights.get(i, i == outcome.best_index) for i in indices]
        columns["weight"] = np.array(weights, dtype=float)
    if (best := outcome.best_index) is None:
        return attributes
    attributes |= {"best_index_": best, "best_params_": plan.candidates[best].params}
    if (result := outcome.holdout.get(best)) and result.measurement:
        attributes["empirical_risk_"] = result.measurement.risk
    if not callable(refit):
        attributes["best_score_"] = columns[f"mean_test_{deciding_column(plan, scored)}"][best]
    if not refit:
        return attributes
    model, rows = outcome.best_estimator, plan.data.rows
    attributes |= {"best_estimator_": model, "refit_time_": outcome.fit_time}
    if rows.is_square and 0 < len(train) < len(rows) and get_tags(model).input_tags.pairwise:
        return attributes | {"_kernel_columns": train, "n_features_in_": len(rows)}
    inputs = ("n_features_in_", "feature_names_in_")
    attributes |= {name: getattr(model, name) for name in inputs if hasattr(model, name)}
    if attributes.get("n_features_in_") == 0:  # CatBoost forgets it when it is pickled
        attributes["n_features_in_"] = np.shape(rows.X)[1]
    return attributes
