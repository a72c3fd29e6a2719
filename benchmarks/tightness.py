"""How tight each bound is on real grids. Run ``python -m benchmarks.tightness``.

A method's margin is its mean bound less the best true risk, over the same for the Clopper-Pearson
limit on the truly best candidate alone. Its price of selection is its margin less 1.
"""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import stats

from benchmarks.tightness_grids import DELTA, SUBSETS, fitted_grid, print_table, searches
from sklearn_ddwub import bounds

SEARCHES = searches(n_seeds=3)
DRAWS = {150: 100, 1000: 100, 5000: 40}  # hold-outs per search, by their size
FROM_COUNTS = {
    "ddwub-counts": bounds.ddwub_counts,
    "bonferroni": bounds.bonferroni,
    "ddwub-gibbs": bounds.ddwub_gibbs,
    "ub": bounds.ub,
    "csdb": bounds.csdb,
    "csdb-ddwub": bounds.csdb_ddwub,
}


def every_method(losses: NDArray[np.bool_], best: int, seed: int) -> dict[str, tuple[int, float]]:
    """Return the candidate that each method certifies, and its bound."""
    n, counts = len(losses), losses.sum(axis=0)
    winner = int(counts.argmin())
    early = int(losses[: n // 4].sum(axis=0).argmin())
    rest = losses[n // 4 :, early]
    replay = bounds.ddwub_replay(losses, delta=DELTA, random_state=seed)
    return {
        "floor": (best, bounds.clopper_pearson_upper(counts[best], n, DELTA)),
        "ddwub": (replay.index, replay.upper_bound),
        **{
            name: (winner, method(counts, n, delta=DELTA).upper_bound)
            for name, method in FROM_COUNTS.items()
        },
        "quarter split": (early, bounds.clopper_pearson_upper(rest.sum(), len(rest), DELTA)),
        "uncorrected": (winner, bounds.clopper_pearson_upper(counts[winner], n, DELTA)),
    }


def measure(name: str, seed: int, n: int) -> list[dict[str, Any]]:
    """Return one record per method for one search and one size of hold-out."""
    grid = fitted_grid(name, seed)
    risks = grid.risks
    draws = [
        every_method(grid.population[rows], int(risks.argmin()), draw)
        for draw, rows in enumerate(grid.holdout_rows(n, DRAWS[n]))
    ]
    unit = np.mean([draw["floor"][1] for draw in draws]) - risks.min()
    records = []
    for method in draws[0]:
        chosen, limits = map(np.array, zip(*(draw[method] for draw in draws), strict=True))
        records.append(
            {
                "grid": name,
                "n": n,
                "method": method,
                "best risk": risks.min(),
                "margin": (limits.mean() - risks.min()) / unit,
                "excess": (risks[chosen].mean() - risks.min()) / unit,
                "misses": int((risks[chosen] > limits).sum()),
            }
        )
    return records


def margins(results: pd.DataFrame, by: str) -> pd.DataFrame:
    return results.pivot_table("margin", by, "method", stats.gmean, sort=False)


def summarise(results: pd.DataFrame, n: int) -> pd.DataFrame:
    methods = results[results.n == n].groupby("method", sort=False)
    table = methods.agg(margin=("margin", stats.gmean), excess=("excess", "mean"))
    table["missed, %"] = 100 * methods.misses.mean() / DRAWS[n]
    table["worst search, %"] = 100 * methods.misses.max() / DRAWS[n]
    # The chance of so many misses if the rate were delta: overall, or in any one search.
    overall = stats.binom.sf(methods.misses.sum() - 1, len(SEARCHES) * DRAWS[n], DELTA)
    worst = len(SEARCHES) * stats.binom.sf(methods.misses.max() - 1, DRAWS[n], DELTA)
    table["p-value"] = np.minimum(1, 2 * np.minimum(overall, worst))
    return table


def main() -> None:
    with Parallel(n_jobs=-1) as parallel:
        parallel(delayed(fitted_grid)(*search) for search in SEARCHES)
        records = parallel(delayed(measure)(*search, n) for n in DRAWS for search in SEARCHES)
    results = pd.DataFrame([record for search in records for record in search])
    for n in DRAWS:
        print_table(f"n = {n}", summarise(results, n))
    prices = {}
    for label, grids in SUBSETS.items():
        price = margins(results[results.grid.isin(grids)], "n") - 1
        prices[label] = price["ddwub"] / price["bonferroni"]
    print_table("The price of ddwub over Bonferroni's", pd.DataFrame(prices))
    middle = results[results.n == 1000]
    table = margins(middle, "grid")[["ddwub", "ddwub-counts", "bonferroni", "quarter split"]]
    table.insert(0, "best risk", middle.groupby("grid")["best risk"].mean())
    print_table("Margins by grid, n = 1000", table)


if __name__ == "__main__":
    main()
