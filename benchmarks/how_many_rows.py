"""Measure the bound's width for a given number of rows, and the cost of holding rows out.

Run ``python -m benchmarks.how_many_rows``. Each search is given a few rows of a public data set.
The other rows stand in for the truth.
"""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import load
from sklearn_ddwub import DDWUBSelector, required_holdout_size

# The class codes that count as positive: hadron showers, vowels, and the digits 1 and 7.
POSITIVE = {"magic": [1], "letter": [0, 4, 8, 14, 20], "penbased": [1, 7]}
SCORES = ["accuracy", "roc_auc", "f1", "recall"]
# Searches on few rows vary more and cost less, so there are more of them.
RUNS = {500: 18, 2000: 12, 8000: 6}
MODEL = DecisionTreeClassifier(max_features=0.4, random_state=0)
GRID = {"max_depth": [4, 8, 16], "min_samples_leaf": [1, 3, 10, 30]}
MODES = {"default": None, "cv=5": 5}


def binary_task(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    X, y = load(name)
    _, distinct = np.unique(X, axis=0, return_index=True)
    return X[distinct], np.isin(y[distinct], POSITIVE[name]).astype(int)


def compare(X: NDArray[Any], y: NDArray[Any], n_rows: int, seed: int) -> Iterator[dict[str, Any]]:
    """Run every search on one draw of rows. Scores are in percentage points."""
    given, rest = np.split(np.random.RandomState([seed, n_rows]).permutation(len(y)), [n_rows])
    X_given, y_given, X_rest, y_rest = X[given], y[given], X[rest], y[rest]
    # One cross-validation serves all scores, and each score's winner is refitted on all rows.
    peer = GridSearchCV(MODEL, GRID, scoring=SCORES, refit=False).fit(X_given, y_given).cv_results_
    for score in SCORES:
        scorer = get_scorer(score)
        best = peer["params"][peer[f"rank_test_{score}"].argmin()]
        peer_score = scorer(clone(MODEL).set_params(**best).fit(X_given, y_given), X_rest, y_rest)
        for mode, cv in MODES.items():
            search = DDWUBSelector(MODEL, GRID, scoring=score, cv=cv).fit(X_given, y_given)
            true_score = scorer(search.best_estimator_, X_rest, y_rest)
            # The held-out rows are a random sample of these, so this is what the bound is about.
            untrained = np.r_[given[search.holdout_indices_], rest]
            bounded_score = scorer(search.best_estimator_, X[untrained], y[untrained])
            yield {
                "score": score,
                "mode": mode,
                "held out": 100 * (1 - search.empirical_risk_),
                "width": 100 * (search.risk_upper_bound_ - search.empirical_risk_),
                "loss": 100 * (peer_score - true_score),
                "above the rest": 100 * (search.score_lower_bound_ > true_score),
                "above all untrained": 100 * (search.score_lower_bound_ > bounded_score),
                "positive share": y.mean(),
            }


def planned_rows(results: pd.DataFrame) -> pd.Series:
    """Ask the planner for the mean width that was reached, and divide by the rows held out."""
    columns = ["held out", "width", "positive share"]
    means = results[results["mode"] == "default"].groupby(["score", "rows", "data"])[columns].mean()
    n_candidates = np.prod([len(values) for values in GRID.values()])
    ratios = [
        required_holdout_size(
            width / 100, n_candidates, 1 - held_out / 100, scoring=score, positive_share=share
        )
        / (n_rows / 4)
        for (score, n_rows, _), (held_out, width, share) in means.iterrows()
    ]
    return pd.Series(ratios, means.index).groupby("score").agg(["min", "median", "max"])


def main() -> None:
    tasks = {name: binary_task(name) for name in POSITIVE}
    results = pd.DataFrame(
        {"data": name, "rows": n_rows, **result}
        for name, (X, y) in tasks.items()
        for n_rows, n_runs in RUNS.items()
        for seed in range(n_runs)
        for result in compare(X, y, n_rows, seed)
    )
    for name, (_, y) in tasks.items():
        print(f"{name}: {len(y):,} distinct rows, {y.mean():.0%} positive")

    def show(title: str, column: str, statistic: str = "mean") -> None:
        table = results.pivot_table(column, "score", ["mode", "rows"], aggfunc=statistic)
        print(f"\n{title}\n{table.loc[SCORES].round(1).to_string()}")

    show("Held-out score", "held out")
    show("Width: the held-out score less its bound", "width")
    show("True score lost against GridSearchCV", "loss")
    show("Its standard error", "loss", "sem")
    overall = results.pivot_table("loss", "score", "mode")
    print(f"\nLost, over all sizes\n{overall.round(2).to_string()}")
    print(f"GridSearchCV's model was the better in {(results['loss'] > 0).mean():.0%} of searches.")
    by_data = results[results["rows"] == 2000].pivot_table(
        ["held out", "width"], "score", ["mode", "data"]
    )
    print(f"\nBy data set, at 2,000 rows\n{by_data.round(1).to_string()}")
    print(f"\nRows planned over rows held out\n{planned_rows(results).round(2).to_string()}")
    false = results.pivot_table(["above the rest", "above all untrained"], "rows", margins=True)
    print(f"\nOf {len(results)} bounds, % that were too high\n{false.round(1).to_string()}")
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
