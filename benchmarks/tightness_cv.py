"""Cross-validation, then a hold-out. Run ``python -m benchmarks.tightness_cv``.

The selector's ``cv=5``, with and without racing, beside ``GridSearchCV(cv=5)`` followed by a
Clopper-Pearson limit. All are worked out from cached losses, which allows many hold-outs for one
round of fits; a few searches are then run for real, to check that the results are the same.
"""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import stats
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from benchmarks.tightness_grids import (
    DELTA,
    FAMILIES,
    N_FOLDS,
    SUBSETS,
    FittedGrid,
    fitted_grid,
    print_table,
    searches,
    split,
)
from sklearn_ddwub import DDWUBSelector, prior_from_losses
from sklearn_ddwub.bounds import clopper_pearson_upper
from sklearn_ddwub.bounds._prior import still_racing

# A search's result hangs on one cross-validation, so this needs more of them than of hold-outs.
SEARCHES = searches(n_seeds=6)
SIZES = (500, 1500)
DRAWS = 300
RUN_FOR_REAL = ("svm-phoneme", "tree-satimage", "knn-penbased", "boosting-ring")

Weights = NDArray[np.float64]


def priors(grid: FittedGrid) -> dict[str, tuple[Weights, float]]:
    """Return each method's weights, and the share of the cross-validation fits that it needs."""
    splits = StratifiedKFold(N_FOLDS).split(grid.train_labels, grid.train_labels)
    folds = [grid.cross_validation[test] for _, test in splits]
    losses, m = np.vstack(folds), len(grid.risks)
    accuracies = np.column_stack([(~fold).mean(axis=0) for fold in folds]).mean(axis=1)
    racing, fits = np.arange(m), m
    for done in range(1, N_FOLDS):
        seen = np.vstack(folds[:done])[:, racing]
        racing = racing[still_racing(seen, remaining=(N_FOLDS - done) / N_FOLDS)]
        fits += len(racing)
    raced = np.zeros(m)
    raced[racing] = prior_from_losses(losses[:, racing])
    return {
        "GridSearchCV": (np.eye(m)[accuracies.argmax()], 1.0),
        "cv=5": (prior_from_losses(losses), 1.0),
        "cv=5, race": (raced, fits / (N_FOLDS * m)),
    }


def select(grid: FittedGrid, weights: Weights, rows: NDArray[np.intp]) -> tuple[Any, Any]:
    """Return the winner and its bound for each hold-out, a row of `rows`."""
    finalists = np.flatnonzero(weights)
    errors = grid.population[:, finalists][rows].sum(axis=1)
    limits = clopper_pearson_upper(errors, rows.shape[1], DELTA * weights[finalists])
    return finalists[limits.argmin(axis=1)], limits.min(axis=1)


def measure(name: str, seed: int) -> list[dict[str, Any]]:
    grid = fitted_grid(name, seed)
    risks, methods, records = grid.risks, priors(grid), []
    for n in SIZES:
        rows = grid.holdout_rows(n, DRAWS)
        unit = select(grid, np.eye(len(risks))[risks.argmin()], rows)[1].mean() - risks.min()
        for method, (weights, fits) in methods.items():
            chosen, limits = select(grid, weights, rows)
            records.append(
                {
                    "grid": name,
                    "n": n,
                    "method": method,
                    "margin": (limits.mean() - risks.min()) / unit,
                    "excess": (risks[chosen].mean() - risks.min()) / unit,
                    "missed, %": 100 * (risks[chosen] > limits).mean(),
                    "finalists": np.count_nonzero(weights),
                    "fits": fits,
                }
            )
    return records


def check_against_real_searches(name: str) -> None:
    grid, family = fitted_grid(name), FAMILIES[name.split("-")[0]]
    X, y, X_population, y_population = split(name, 0)
    rows = grid.holdout_rows(SIZES[0], 1)
    # The selector would count a row that was drawn twice only once.
    rows = rows[:, ~pd.DataFrame(np.r_[X, X_population[rows[0]]]).duplicated().to_numpy()[len(X) :]]
    holdout = {"X_holdout": X_population[rows[0]], "y_holdout": y_population[rows[0]]}
    methods = priors(grid)
    peer = GridSearchCV(*family, cv=N_FOLDS).fit(X, y)
    np.testing.assert_equal(peer.best_index_, methods["GridSearchCV"][0].argmax())
    for method, race in {"cv=5": False, "cv=5, race": True}.items():
        if race and name.startswith(("svm", "tree")):
            continue  # a race scores equivalent models there, and not the cached ones
        selector = DDWUBSelector(*family, cv=N_FOLDS, race=race).fit(X, y, **holdout)
        np.testing.assert_allclose(
            [selector.best_index_, selector.risk_upper_bound_],
            np.ravel(select(grid, methods[method][0], rows)),
        )


def main() -> None:
    with Parallel(n_jobs=-1) as parallel:
        records = parallel(delayed(measure)(*search) for search in SEARCHES)
        parallel(delayed(check_against_real_searches)(name) for name in RUN_FOR_REAL)
    results = pd.DataFrame([record for search in records for record in search])
    summary = dict.fromkeys(results.columns[3:], "mean") | {"margin": stats.gmean}
    for label, grids in SUBSETS.items():
        methods = results[results.grid.isin(grids)].groupby(["n", "method"], sort=False)
        print_table(f"Grids: {label}", methods.agg(summary))
    print(f"\nReal searches gave the same winners and bounds on {', '.join(RUN_FOR_REAL)}.")


if __name__ == "__main__":
    main()
