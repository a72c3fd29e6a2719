"""Count how often the published algorithm, whose proof has a gap, fails on i.i.d. rows.

Run ``python -m benchmarks.published_algorithm``. The candidates err independently of each other,
so their error counts on i.i.d. rows are independent binomials.
"""

from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_ddwub import bounds

DELTA = 0.05
N_RUNS = 200
SIZES, CANDIDATES = (40, 100, 1000), (10, 1000)


def true_risks(m: int) -> dict[str, NDArray[np.float64]]:
    return {
        "two at 0.1, the rest at 0.31": np.r_[0.1, 0.1, np.full(m - 2, 0.31)],
        "two at 0.1, the rest at 0.5": np.r_[0.1, 0.1, np.full(m - 2, 0.5)],
        "evenly from 0.1 to 0.9": np.linspace(0.1, 0.9, m),
        "all at 0.3": np.full(m, 0.3),
    }


def failure_rates(risks: NDArray[np.float64], n: int) -> dict[str, float]:
    """Give the percentage of runs in which each bound is below the winner's true risk."""
    counts = np.random.RandomState([n, len(risks)]).binomial(n, risks, (N_RUNS, len(risks)))
    # A tie goes to the candidate that is truly worst, which makes failure likeliest.
    worst = np.where(counts == counts.min(axis=1, keepdims=True), risks, 0).max(axis=1)
    limits = {
        "published": [bounds.ddwub_as_published(each, n, delta=DELTA) for each in counts],
        "uncorrected": bounds.clopper_pearson_upper(counts.min(axis=1), n, DELTA),
    }
    return {name: 100 * float(np.mean(worst > limit)) for name, limit in limits.items()}


def main() -> None:
    results = pd.DataFrame(
        {"risks": name, **failure_rates(risks, n)}
        for n, m in product(SIZES, CANDIDATES)
        for name, risks in true_risks(m).items()
    )
    print(f"Failures in % of {N_RUNS} runs, over {len(SIZES) * len(CANDIDATES)} settings")
    print(results.groupby("risks", sort=False).agg(["mean", "max"]).round(1).to_string())


if __name__ == "__main__":
    main()
