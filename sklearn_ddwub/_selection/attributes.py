"""Turn an outcome into the fitted attributes of a search."""

from typing import Any

import numpy as np
from sklearn.utils import get_tags

from .._search.scoring import SINGLE
from .contest import Outcome
from .problem import Problem


def fitted_attributes(problem: Problem, outcome: Outcome, refit: Any) -> dict[str, Any]:
    """List the attributes that ``GridSearchCV`` would have, and those of the hold-out."""
    (train, test), scoring = problem.layout.holdout, problem.scoring
    scorers = scoring.public(problem.specimens[0])
    multimetric = scoring.several or outcome.board.metrics != [SINGLE]
    attributes = {
        "cv_results_": (results := outcome.board.table()),
        "n_splits_": len(problem.layout.folds) or 1,
        "multimetric_": multimetric,
        "scorer_": scorers if scoring.several else scorers[SINGLE],
        "train_indices_": np.sort(train),
        "holdout_indices_": train[:0] if test is None else np.sort(test),
        "_kernel_columns": None,
    }
    if (best := outcome.best_index) is None:
        return attributes
    trial = outcome.board.trials[-1][best]
    attributes |= {"best_index_": best, "best_params_": problem.candidates[best].params}
    if trial.evidence:
        attributes["empirical_risk_"] = trial.evidence.risk
    if not callable(refit):
        metric = refit if multimetric else SINGLE
        attributes["best_score_"] = results[f"mean_test_{metric}"][best]
    if not refit:
        return attributes
    model = outcome.best_estimator
    attributes |= {"best_estimator_": model, "refit_time_": trial.fit_time}
    if problem.data.rows.is_square and len(train) and get_tags(model).input_tags.pairwise:
        return attributes | {"_kernel_columns": train, "n_features_in_": len(problem.data.rows)}
    inputs = ("n_features_in_", "feature_names_in_")
    return attributes | {name: getattr(model, name) for name in inputs if hasattr(model, name)}
