"""Show how the memory and the overhead of a search grow."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from benchmarks.datasets import load
from sklearn_ddwub import DDWUBSelector


class Threshold(ClassifierMixin, BaseEstimator):
    """Costs next to nothing, so that the time measured is the search's own."""

    def __init__(self, at: float = 0.0) -> None:
        self.at = at

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X: Any) -> Any:
        return (X[:, 0] > self.at).astype(int)


def searches(estimator: Any, grid: dict[str, Any]) -> list[Any]:
    split = ShuffleSplit(1, test_size=0.25, random_state=0)
    return [kind(estimator, grid, cv=split) for kind in (DDWUBSelector, GridSearchCV)]


def peak_and_model_size(search: Any) -> tuple[float, float]:
    search.fit(*load("letter"))
    # Linux only. The portable ru_maxrss starts from the parent process's peak.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return peak, len(pickle.dumps(search.best_estimator_)) / 2**20


def report_memory() -> None:
    peaks = []
    for search in searches(RandomForestClassifier(20), {"random_state": range(100)}):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            peaks.append(fresh.submit(peak_and_model_size, search).result())
    (ours, model), (theirs, _) = peaks
    print(f"100 forests of {model:.0f} MB: peak {ours:.0f} MB, GridSearchCV {theirs:.0f} MB")
    print(f"difference: {(ours - theirs) / model:.2f} models")


def report_overhead(n_candidates: int, n_samples: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, 5))
    y = (X[:, 0] + rng.normal(size=n_samples) > 0).astype(int)
    seconds = []
    for search in searches(Threshold(), {"at": np.linspace(-1, 1, n_candidates)}):
        start = perf_counter()
        search.fit(X, y)
        seconds.append(perf_counter() - start)
    print(
        f"{n_candidates:>6,} candidates, {n_samples:>9,} rows: "
        f"{1000 * seconds[0] / n_candidates:6.2f} ms each, "
        f"{seconds[1] / seconds[0]:.1f}× as fast as GridSearchCV"
    )


if __name__ == "__main__":
    DDWUBSelector(Threshold(), {"at": [0, 1]}).fit(np.eye(8, 5), [0, 1] * 4)  # warm up
    for n_candidates in (100, 1_000, 10_000):
        report_overhead(n_candidates, 1_000)
    for n_samples in (10_000, 100_000, 1_000_000):
        report_overhead(100, n_samples)
    report_memory()
