"""The limits for the AUC of several classes. Run ``python -m benchmarks.multiclass_auc``.

The problems and the models are those of ``benchmarks.metrics``.
"""

import argparse
import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.metrics_one_model import (
    ALPHA,
    MULTICLASS_SETS,
    N_RUNS,
    SIZES,
    objective_for,
    populations,
    scores_of_ranks,
)
from sklearn_ddwub import certify_predictions
from sklearn_ddwub._scores.ranking import RocAuc

SCORES = ("roc_auc_ovr", "roc_auc_ovr_weighted", "roc_auc_ovo")
N_RESAMPLES = 250


def compare_widths() -> None:
    """Print each limit's mean distance from the held-out value, and how often it was false."""
    rng, runs = np.random.default_rng(1), []
    weights = {n: rng.multinomial(n, [1 / n] * n, N_RESAMPLES) for n in SIZES}
    for problem, y, probabilities in populations({}, MULTICLASS_SETS):
        classes = np.arange(probabilities.shape[1])
        objectives = {score: objective_for(score, len(classes)) for score in SCORES}
        by_class = RocAuc("AUC", tuple(classes), tuple(classes), ("predict_proba",))
        objectives["class by class"] = replace(objectives["roc_auc_ovr"], criterion=by_class)
        truths = {
            name: objective.measure(y, probabilities, classes=classes).risk
            for name, objective in objectives.items()
        }
        for n, rows in ((n, rng.integers(len(y), size=n)) for n in SIZES for _ in range(N_RUNS)):
            run = {"problem": problem, "classes": len(classes), "rows": n, "false": 0}
            for name, objective in objectives.items():
                measured = objective.measure(y[rows], probabilities[rows], classes=classes)
                limit = measured.upper_limit(ALPHA)
                run[name] = limit - measured.risk
                run["false"] += name in SCORES and limit < truths[name]
            each = (
                scores_of_ranks(y[rows] == c, probabilities[rows, c], weights[n])[0]
                for c in classes
            )
            aucs = np.nanmean(list(each), axis=0)
            runs.append(run | {"bootstrap": 1 - measured.risk - np.quantile(aucs, ALPHA)})
    table = pd.DataFrame(runs)
    print(f"False limits: {table.pop('false').sum()} of {len(table) * len(SCORES)}")
    widths = table.groupby(["problem", "classes", "rows"]).mean()
    widths["narrower"] = widths["class by class"] / widths["roc_auc_ovr"]
    widths["over bootstrap"] = widths["roc_auc_ovr"] / widths["bootstrap"]
    print(widths.round(4).to_string())
    print(widths.groupby("rows").agg(stats.gmean).round(4).to_string())
    print(widths.agg([stats.gmean, "min", "max"]).round(4).to_string())


def show_costs() -> None:
    """Print the cost of a whole certificate for one model, on simulated rows of ten classes."""
    rng = np.random.default_rng(2)
    for n in (2000, 10**6):
        y = rng.integers(10, size=n)
        scores = special.softmax(rng.normal(size=(n, 10)) + 1.5 * np.eye(10)[y], axis=1)
        for score in SCORES:
            if n > max(SIZES):  # tracing would slow a small sample down
                tracemalloc.start()
            start = time.process_time()
            text = certify_predictions(y, {"model": scores}, scoring=score).to_json()
            seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            sizes = f"{peak / 1e6:.0f} MB of memory, a file of {len(text) / 1e3:.0f} kB"
            print(f"{score}, {n:,} rows: {seconds:.2f} s, {sizes}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--costs", action="store_true", help="measure time and memory instead")
    show_costs() if parser.parse_args().costs else compare_widths()
