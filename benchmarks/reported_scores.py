"""Draw the README's picture: how far each search's reported accuracy is from the truth.

Run ``python -m benchmarks.reported_scores``. Each run draws rows from the MAGIC telescope data and
gives them to both searches. A winner's true accuracy is measured on all the other rows.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import load
from sklearn_ddwub import DDWUBSelector

PICTURE = Path(__file__).parents[1] / "docs" / "_static" / "reported-scores.png"
GRID = {"max_depth": [3, 5, 8], "min_samples_leaf": [1, 5, 20]}
N_RUNS, N_ROWS = 300, 1000
ESTIMATE, BOUND = "GridSearchCV\nbest_score_", "DDWUBSelector\nscore_lower_bound_"


def run(X: NDArray[np.float64], y: NDArray[np.intp], seed: int) -> list[tuple[str, float, float]]:
    """Return each search's name, the accuracy that it reports, and its winner's true accuracy."""
    X, X_rest, y, y_rest = train_test_split(X, y, train_size=N_ROWS, random_state=seed)
    tree = DecisionTreeClassifier(random_state=0)
    theirs = GridSearchCV(tree, GRID, cv=5).fit(X, y)
    ours = DDWUBSelector(tree, GRID, cv=5).fit(X, y)
    return [
        (ESTIMATE, theirs.best_score_, theirs.score(X_rest, y_rest)),
        (BOUND, ours.score_lower_bound_, ours.score(X_rest, y_rest)),
    ]


def draw(results: pd.DataFrame) -> None:
    figure, axes = plt.subplots(figsize=(7.5, 2.5), layout="constrained")
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, N_RUNS)
    for height, name in enumerate([BOUND, ESTIMATE]):
        gaps = results.gap[results.search == name]
        axes.scatter(gaps, height + jitter, s=7, c=np.where(gaps > 0, "#d55e00", "#0072b2"))
        count = f"too high in\n{(gaps > 0).sum()} of {N_RUNS} runs"
        axes.text(1.02, height, count, transform=axes.get_yaxis_transform(), va="center")
    axes.axvline(0, color="black", linewidth=1)
    axes.set_yticks([0, 1], [BOUND, ESTIMATE])
    axes.set_ylim(-0.5, 1.5)
    axes.set_xlabel("reported accuracy minus true accuracy, in percentage points")
    axes.set_title("An estimate is often too high. A 95% bound seldom is.")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURE, dpi=100)


def main() -> None:
    X, y = load("magic")
    records = [record for seed in range(N_RUNS) for record in run(X, y, seed)]
    results = pd.DataFrame(records, columns=["search", "reported", "true"])
    results[["reported", "true"]] *= 100
    results["gap"] = results.reported - results.true
    print("Means, in percent", results.groupby("search").mean().round(2), sep="\n")
    draw(results)


if __name__ == "__main__":
    main()
