"""The price of selecting by F1 or precision. Run ``python -m benchmarks.tightness_scores``.

The searches and the measures are those of ``benchmarks.tightness``, on the grids whose data have
two classes. The rarer class is the positive one, and a risk is one minus the score.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import stats

from benchmarks.tightness import SEARCHES
from benchmarks.tightness_grids import DELTA, SUBSETS, fitted_grid, print_table, split
from sklearn_ddwub import bounds

Score = Literal["f1", "precision"]
SCORES: tuple[Score, ...] = ("f1", "precision")
N_SAMPLES, DRAWS = 1000, 40


def tally(y: NDArray[np.bool_], predictions: NDArray[np.bool_], score: Score) -> tuple[Any, Any]:
    """Return each candidate's errors, and the number of rows that count for it."""
    counted = (predictions | y[:, None] if score == "f1" else predictions).sum(axis=0)
    return counted - predictions[y].sum(axis=0), counted


def as_risk(error_rate: Any, score: Score) -> Any:
    return error_rate / (2 - error_rate) if score == "f1" else error_rate


def every_method(
    y: NDArray[np.bool_], predictions: NDArray[np.bool_], score: Score, best: int, seed: int
) -> dict[str, tuple[int, float]]:
    """Return the candidate that each method certifies, and its bound."""
    replay = bounds.ddwub_replay_score(y, predictions, score=score, delta=DELTA, random_state=seed)
    (errors, counted), winner, m = tally(y, predictions, score), replay.index, predictions.shape[1]

    def limit(j: int, level: float) -> tuple[int, float]:
        return j, as_risk(bounds.clopper_pearson_upper(errors[j], counted[j], level), score)

    return {
        "floor": limit(best, DELTA),
        "ddwub": (winner, replay.upper_bound),
        "bonferroni": limit(winner, DELTA / m),
        "ub": limit(winner, DELTA / (2 * m)),
        "uncorrected": limit(winner, DELTA),
    }


def measure(name: str, seed: int) -> list[dict[str, Any]]:
    """Return one record per score and method for one search, or none if it is not binary."""
    labels, grid = split(name, seed)[3], fitted_grid(name, seed)
    if labels.max() > 1:
        return []
    y = labels == np.bincount(labels).argmin()
    predictions, records = grid.population ^ y[:, None], []
    for score in SCORES:
        errors, counted = tally(y, predictions, score)
        risks = as_risk(1 - (counted - errors) / np.maximum(counted, 1), score)
        draws = [
            every_method(y[rows], predictions[rows], score, int(risks.argmin()), draw)
            for draw, rows in enumerate(grid.holdout_rows(N_SAMPLES, DRAWS))
        ]
        limits = {method: np.array([draw[method][1] for draw in draws]) for method in draws[0]}
        for method, found in limits.items():
            chosen = [draw[method][0] for draw in draws]
            records.append(
                {
                    "grid": name,
                    "score": score,
                    "method": method,
                    "margin": (found.mean() - risks.min()) / (limits["floor"].mean() - risks.min()),
                    "missed, %": 100 * (risks[chosen] > found).mean(),
                    "above ub": int((found > limits["ub"]).sum()),
                }
            )
    return records


def main() -> None:
    records = Parallel(n_jobs=-1)(delayed(measure)(*search) for search in SEARCHES)
    results = pd.DataFrame([record for search in records for record in search])
    summary = {"margin": stats.gmean, "missed, %": "mean", "above ub": "sum"}
    table = results.groupby(["score", "method"], sort=False).agg(summary)
    print_table(f"{results.grid.nunique()} grids, n = {N_SAMPLES}", table)
    prices = {}
    for label, grids in SUBSETS.items():
        subset = results[results.grid.isin(grids)]
        price = subset.pivot_table("margin", "score", "method", stats.gmean) - 1
        prices[label] = price["ddwub"] / price["bonferroni"]
    print_table("The price of ddwub over Bonferroni's", pd.DataFrame(prices))
    rivals = results[results.method.isin(["ddwub", "bonferroni"])]
    table = rivals.pivot_table("margin", "grid", ["score", "method"], stats.gmean, sort=False)
    print_table("Margins by grid", table)


if __name__ == "__main__":
    main()
