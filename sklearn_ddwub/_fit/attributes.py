"""The attributes that ``fit`` sets."""

from typing import Any

import numpy as np
from sklearn.utils import get_tags

from .._search import (
    SINGLE,
)
from .holdout import Outcome
from .plan import Plan
from .results import (
    cv_results,
    deciding_column,
    is_multimetric,
)


def fitted_attributes(plan: Plan, outcome: Outcome) -> dict[str, Any]:
    """List the attributes that ``GridSearchCV`` would have, and those of the hold-out."""
    train, test, refit = plan.splits.holdout.train, plan.splits.holdout.test, plan.settings.refit
    scorers = plan.scoring.public(plan.candidates[0].configuration.build())
    scored = outcome.folds or [outcome.holdout]
    attributes = {
        "cv_results_": (columns := cv_results(plan, outcome.folds, outcome.holdout)),
        "n_splits_": len(outcome.folds) or 1,
        "multimetric_": is_multimetric(plan, scored),
        "scorer_": scorers if plan.scoring.several else scorers[SINGLE],
        "train_indices_": np.sort(train),
        "holdout_indices_": train[:0] if test is None else np.sort(test),
        "_kernel_columns": None,
    }
    if outcome.results and (choice := outcome.results.choice).tests:
        columns["passed"] = np.isin(np.arange(len(plan.candidates)), choice.eligible)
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
