"""The limits on a gain over a baseline, against DeLong's test and the paired bootstrap.

Run ``python -m benchmarks.gains``. docs/benchmarks/gains.md has the method and the results.
"""

import time
import tracemalloc
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import ensemble, linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets
from benchmarks.metrics_one_model import DETECTION_SETS, MULTICLASS_SETS, Array, objective_for
from sklearn_ddwub._scores import Response

ALPHA, N_TRAIN, SIZES, N_RUNS, N_RESAMPLES = 0.05, 1000, (500, 2000), 20, 1000
MANY_POSITIVES = 150
MODELS = {
    "linear": make_pipeline(StandardScaler(), linear_model.LogisticRegression(max_iter=1000)),
    "forest": ensemble.RandomForestClassifier(100, random_state=0),
    "small forest": ensemble.RandomForestClassifier(10, random_state=1),
    "extra trees": ensemble.ExtraTreesClassifier(100, random_state=2),
}
PAIRS = (("forest", "linear"), ("forest", "small forest"), ("extra trees", "forest"))


def delong_lower(y: Array, own: Array, other: Array) -> float:
    """Return the normal limit on a difference of AUCs, with DeLong's variance."""
    everywhere = stats.rankdata(own) - stats.rankdata(other)
    negative, positive = (
        (everywhere[rows] - stats.rankdata(own[rows]) + stats.rankdata(other[rows])) / (~rows).sum()
        for rows in (y == 0, y == 1)
    )
    variance = sum(each.var(ddof=1) / each.size for each in (negative, positive))
    return float(positive.mean() - stats.norm.isf(ALPHA) * np.sqrt(variance))


def bootstrap_lower(score: str, y: Array, own: Array, other: Array, rng: Any) -> float:
    """Return the percentile limit from resampling the rows, with both models' predictions."""
    kinds, counts = np.unique(4 * y + 2 * (own == y) + (other == y), return_counts=True)
    drawn, true = rng.multinomial(len(y), counts / len(y), N_RESAMPLES), kinds // 4
    members = true[:, None] == np.unique(true)
    sizes = drawn @ members

    def resampled(is_right: Array) -> Array:
        hits = (drawn * is_right) @ members
        if score == "balanced_accuracy":
            return (hits / np.maximum(sizes, 1)).sum(axis=1) / (sizes > 0).sum(axis=1)
        return 2 * hits[:, 1] / np.maximum(2 * hits[:, 1] + (sizes - hits).sum(axis=1), 1)

    return float(np.quantile(resampled(kinds // 2 % 2) - resampled(kinds % 2), ALPHA))


def compare(score: str, y: Array, own: Array, other: Array) -> Iterator[dict[str, Any]]:
    """Treat the rows as the population, and bound the better model's gain on samples of it."""
    objective, rng = objective_for(score, y.max() + 1), np.random.default_rng(0)

    def paired(rows: Any) -> Any:
        return objective.compare(y[rows], Response(own[rows]), Response(other[rows]))[1][0]

    if paired(slice(None)).risk > 0:
        own, other = other, own
    truth = -paired(slice(None)).risk
    for size in SIZES:
        for rows in rng.integers(len(y), size=(N_RUNS, size)):
            measured, sample = paired(rows), (y[rows], own[rows], other[rows])
            first, second = (objective.measure(y[rows], each, classes=None) for each in sample[1:])
            is_auc = score == "roc_auc"
            yield {
                "rows": size,
                "many": size * np.mean(y == 1) >= MANY_POSITIVES,
                "truth": truth,
                "observed": -measured.risk,
                "paired": -measured.upper_limit(ALPHA),
                "unpaired": second.lower_limit(ALPHA / 2) - first.upper_limit(ALPHA / 2),
                "peer": delong_lower(*sample) if is_auc else bootstrap_lower(score, *sample, rng),
            }


def runs() -> Iterator[dict[str, Any]]:
    for name, positive in [*DETECTION_SETS.items(), *((name, None) for name in MULTICLASS_SETS)]:
        X, y = datasets.load(name)
        y = y if positive is None else 1 * (y == positive)
        train, rest = np.split(np.random.default_rng(0).permutation(len(y)), [N_TRAIN])
        for model in MODELS.values():
            model.fit(X[train], y[train])
        labels = {key: model.predict(X[rest]) for key, model in MODELS.items()}
        tasks = {"balanced accuracy, many classes": ("balanced_accuracy", labels)}
        if positive is not None:
            scores = {key: model.predict_proba(X[rest])[:, 1] for key, model in MODELS.items()}
            tasks = {
                "ROC AUC": ("roc_auc", scores),
                "F1": ("f1", labels),
                "balanced accuracy": ("balanced_accuracy", labels),
            }
        for task, (score, said) in tasks.items():
            for pair in PAIRS:
                for run in compare(score, y[rest], *map(said.get, pair)):
                    yield {"task": task, "set": name, "pair": " and ".join(pair), **run}


def report(table: pd.DataFrame) -> None:
    methods, case = ["paired", "unpaired", "peer"], ["task", "set", "pair", "rows", "many"]
    limits = table.set_index(case)
    widths = limits[methods].rsub(limits["observed"], axis=0).groupby(case).mean()
    logs = np.log(widths[methods[:2]].div(widths["peer"], axis=0))
    shown = limits[methods] > 0
    for by in (["task"], ["task", "rows"], ["task", "many"], ["task", "pair"]):
        parts = {
            "width over the peer's": np.exp(logs.groupby(by).mean()),
            "% shown": 100 * shown.groupby(by).mean(),
            "% false": 100 * limits[methods].gt(limits["truth"], axis=0).groupby(by).mean(),
        }
        print(pd.concat(parts, axis=1).round(2).to_string(), end="\n\n")
    print("median true gain", limits["truth"].groupby("task").median().round(4).to_dict())
    print("least true gain", limits["truth"].min())


def costs() -> None:
    """Time the measurement and its limit, on balanced classes and distinct scores."""
    for size in (2000, 10**6):
        rng = np.random.default_rng(0)
        y = rng.integers(2, size=size)
        own = 1.5 * y + rng.normal(size=size)
        scores = own, own + rng.normal(size=size)
        for score in ("roc_auc", "f1", "balanced_accuracy"):
            objective = objective_for(score, 2)
            both = [Response(each if score == "roc_auc" else 1 * (each > 0.75)) for each in scores]
            start = time.process_time()
            objective.compare(y, *both).measurements[0].upper_limit(ALPHA)
            seconds = time.process_time() - start
            tracemalloc.start()
            [measured] = objective.compare(y, *both).measurements
            measured.upper_limit(ALPHA)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            stored = 4 / 3 * len(zlib.compress(measured.cells)) if score == "roc_auc" else 0
            print(f"{score}, {size} rows: {seconds:.3f} s, {peak / 1e6:.1f} MB", end="")
            print(f", {stored / 1e3:,.1f} kB stored" if stored else "")


if __name__ == "__main__":
    report(pd.DataFrame(runs()))
    costs()
