"""Time and memory of certify_counts and certify. Run ``python -m benchmarks.certify_speed``.

The candidates are close in risk and share their hard rows, as on a real grid, so that no bound
can dismiss them cheaply.
"""

import functools
import statistics
import timeit
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_ddwub import certify, certify_counts


def risks(n_samples: int, n_candidates: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Return risks from 10% up, spread over a few standard errors."""
    return 0.1 + rng.exponential(1 / np.sqrt(n_samples), n_candidates)


def losses(n_samples: int, n_candidates: int, dtype: type) -> NDArray[Any]:
    rng = np.random.default_rng(0)
    difficulty = rng.random(n_samples)
    table = np.empty((n_candidates, n_samples), dtype=bool)
    for row, risk in zip(table, risks(n_samples, n_candidates, rng), strict=True):
        row[:] = np.where(rng.random(n_samples) < 0.7, difficulty, rng.random(n_samples)) < risk
    return np.ascontiguousarray(table.T, dtype=dtype)


def cases() -> Iterator[tuple[str, int, int, Callable[[], Any]]]:
    rng = np.random.default_rng(0)
    for n, m in ((10_000, 1000), (1_000_000, 100_000)):
        counts = rng.binomial(n, risks(n, m, rng))
        yield "`certify_counts`", n, m, functools.partial(certify_counts, counts, n)
    for n, m in ((1000, 100), (1_000_000, 100), (100_000, 1000)):
        yield "`certify`", n, m, functools.partial(certify, losses(n, m, np.uint8))
    table = rng.random((1_000_000, 100), dtype=np.float32)
    yield (
        "`certify`, real-valued",
        *table.shape,
        functools.partial(certify, table, loss_range=(0, 1)),
    )


def peak_megabytes(call: Callable[[], Any]) -> float:
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    print("| call | rows | candidates | first call | median of later calls | peak memory |")
    print("|---|---|---|---|---|---|")
    for name, n, m, call in cases():
        first = timeit.timeit(call, number=1)
        later = statistics.median(timeit.repeat(call, number=1, repeat=20 if first < 0.2 else 2))
        times = f"{1000 * first:,.0f} ms | {1000 * later:,.0f} ms"
        print(f"| {name} | {n:,} | {m:,} | {times} | {peak_megabytes(call):,.0f} MB |", flush=True)
