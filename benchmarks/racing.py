"""What each way of searching costs, and how good a model it picks.

    export OMP_NUM_THREADS=1
    python -m benchmarks.racing [words in the names of the grids to run]

Speed is the CPU time of ``GridSearchCV(cv=5)`` with its refit, on all rows of the small sample,
over that of the search. The *regret* of a choice is how far its candidate's score on rows outside
the sample is below the best candidate's, with all of them fitted on the selector's training rows.
The peers choose on those training rows too.
"""

import sys
import warnings
from time import process_time
from typing import Any

import numpy as np
import optuna
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    ParameterGrid,
    cross_val_score,
)

from benchmarks.speed_grids import GRIDS, Grid
from sklearn_ddwub import DDWUBSelector

MOST_OTHER_ROWS = 2500


def timed(search: Any, X: Any, y: Any) -> tuple[float, Any]:
    start = process_time()
    search.fit(X, y)
    return process_time() - start, search


def tune_with_optuna(grid: Grid, X: Any, y: Any, seconds: float) -> dict[str, Any]:
    """Run Optuna's default sampler for so long, and let it finish the trial under way."""
    axes = grid.param_grid
    if isinstance(axes, list):  # drawn candidates have no axes
        axes = {None: list(ParameterGrid(axes))}

    def params_of(trial: Any) -> dict[str, Any]:
        chosen = {
            name: values[trial.suggest_categorical(str(name), range(len(values)))]
            for name, values in axes.items()
        }
        return chosen.get(None, chosen)

    def score(trial: Any) -> float:
        model = clone(grid.estimator).set_params(**params_of(trial))
        return float(cross_val_score(model, X, y).mean())

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    end = process_time() + seconds
    while process_time() < end or not study.best_trials:
        study.optimize(score, n_trials=1, catch=ValueError)
    return params_of(study.best_trial)


def true_scores(grid: Grid, X: Any, y: Any) -> Any:
    """Score every candidate on rows that are not in the small sample."""
    X_more, y_more = grid.sample(large=True, as_frame=False)
    other = np.arange(grid.source.small, len(y_more))[:MOST_OTHER_ROWS]
    sides = np.arange(len(y)), len(y) + np.arange(len(other))
    search = DDWUBSelector(grid.estimator, grid.param_grid, cv=[sides], holdout=None, refit=False)
    search.fit(np.concatenate([X, X_more[other]]), np.concatenate([y, y_more[other]]))
    return search.cv_results_["mean_test_score"]


def compare(grid: Grid) -> pd.DataFrame:
    X, y = grid.sample(large=False, as_frame=False)
    arguments = grid.estimator, grid.param_grid
    peer_seconds, _ = timed(GridSearchCV(*arguments), X, y)
    modes = {"race": {"cv": 5, "race": True}, "cv=5": {"cv": 5}, "default": {}}
    runs = {name: timed(DDWUBSelector(*arguments, **mode), X, y) for name, mode in modes.items()}
    rows = runs["race"][1].train_indices_
    runs["halving"] = timed(HalvingGridSearchCV(*arguments, random_state=0), X[rows], y[rows])

    results = runs["cv=5"][1].cv_results_  # its ranks are GridSearchCV's on the training rows
    choices = {name: search.best_params_ for name, (_, search) in runs.items()} | {
        "GridSearchCV": results["params"][results["rank_test_score"].argmin()],
        "Optuna": tune_with_optuna(grid, X[rows], y[rows], runs["race"][0]),
    }
    scores = true_scores(grid, X[rows], y[rows])
    return pd.DataFrame(
        {
            "speed": {name: peer_seconds / seconds for name, (seconds, _) in runs.items()},
            "regret": {
                name: 100 * (np.nanmax(scores) - scores[results["params"].index(params)])
                for name, params in choices.items()
            },
        }
    )


def main() -> None:
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tables = {}
    for name, grid in GRIDS.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            tables[name] = compare(grid)
            print(name, tables[name].round(2).to_dict(), flush=True)
    table = pd.concat(tables)
    speed, regret = table["speed"].dropna().unstack(), table["regret"].unstack()
    print("Speed, as a geometric mean:", speed.agg(gmean).round(2).to_dict())
    print("Mean regret, in points:", regret.mean().round(2).to_dict())
    gaps = regret.sub(regret["GridSearchCV"], axis=0)
    print("Standard error of the gap to GridSearchCV:", gaps.sem().round(2).to_dict())


if __name__ == "__main__":
    main()
