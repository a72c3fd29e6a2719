"""One model's limit for each score: its width over the percentile bootstrap's, and its cost.

This is the first and the last part of ``python -m benchmarks.metrics``.
"""

import time
import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special, stats
from sklearn import ensemble, linear_model, metrics
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets
from sklearn_ddwub._scores import Measurement, Objective, as_scorer, choose_objective
from sklearn_ddwub._scores.ratios import ClassRatios

Array = NDArray[Any]

ALPHA, N_TRAIN, SIZES, N_RUNS, N_RESAMPLES = 0.05, 1000, (500, 2000), 10, 1000
MANY_POSITIVES = 150

# Each set with the class to detect, and the sets that keep all their classes.
DETECTION_SETS = {"magic": 1, "phoneme": 1, "marketing": 0, "satimage": 3, "letter": 7}
MULTICLASS_SETS = ("satimage", "marketing", "optdigits", "texture", "letter")

SCORERS = {
    "f2": metrics.make_scorer(metrics.fbeta_score, beta=2),
    "f2_macro": metrics.make_scorer(metrics.fbeta_score, beta=2, average="macro"),
    "kappa": metrics.make_scorer(metrics.cohen_kappa_score),
}
EITHER = ["accuracy", "balanced_accuracy", "matthews_corrcoef", "kappa", "f1_weighted"]
EITHER += ["neg_brier_score", "neg_log_loss"]
BINARY = ["sensitivity", "specificity", "precision", "npv", "f1", "jaccard", "f2"]
BINARY += ["roc_auc", "average_precision"]
MULTICLASS = ["top_k_accuracy", "precision_macro", "f1_macro", "f2_macro", "jaccard_macro"]
# The name of a group of results, and the query that picks them.
GROUPS = {
    "ROC AUC, 150 or more positives": "score == 'roc_auc' and many",
    "macro F1 and macro precision": "score in ('f1_macro', 'precision_macro')",
    "balanced accuracy": "score == 'balanced_accuracy'",
    "average precision, 150 or more positives": "score == 'average_precision' and many",
    "Matthews, kappa, weighted F1 and F-beta": (
        "score in ('matthews_corrcoef', 'kappa', 'f1_weighted', 'f2', 'f2_macro')"
    ),
}


def objective_for(score: str, n_classes: int) -> Objective:
    scorer, classes = as_scorer(SCORERS.get(score, score)), np.arange(n_classes)
    objective = choose_objective(loss=None, scorer=scorer, task="classifier", y_train=classes)
    assert objective is not None
    assert objective.is_the_score
    return objective


def response_for(objective: Objective, probabilities: Array) -> Array:
    wants_labels = objective.response_methods == ("predict",)
    return probabilities.argmax(axis=1) if wants_labels else probabilities


def populations(
    detection: dict[str, int] = DETECTION_SETS, multiclass: tuple[str, ...] = MULTICLASS_SETS
) -> Iterator[tuple[str, Array, Array]]:
    """Yield each problem's name, and the targets and a model's probabilities on its other rows."""
    for name, positive in [*detection.items(), *((name, None) for name in multiclass)]:
        X, y = datasets.load(name)
        y = y if positive is None else (y == positive).astype(int)
        train, rest = np.split(np.random.default_rng(0).permutation(len(y)), [N_TRAIN])
        X = StandardScaler().fit(X[train]).transform(X)
        for kind, model in {
            "linear": linear_model.LogisticRegression(max_iter=1000),
            "forest": ensemble.RandomForestClassifier(random_state=0),
        }.items():
            yield f"{name}, {kind}", y[rest], model.fit(X[train], y[train]).predict_proba(X[rest])


def scores_of_labels(
    y: Array, predicted: Array, n_classes: int, weights: Array
) -> dict[str, Array]:
    """Return each score of predicted labels under each row of weights; 0/0 is 0."""
    true, said = (np.eye(n_classes)[labels] for labels in (y, predicted))
    hits, true, said = weights @ (true * said), weights @ true, weights @ said

    def ratio(top: Array, bottom: Array) -> Array:
        return top / np.maximum(bottom, 1e-9)

    recall, precision = ratio(hits, true), ratio(hits, said)
    f1, f2 = ratio(2 * hits, true + said), ratio(5 * hits, 4 * true + said)
    per_class = {"precision": precision, "f1": f1, "f2": f2, "jaccard": f1 / (2 - f1)}
    n, chance = len(y), (true * said).sum(axis=1)
    spreads = (n * n - (true**2).sum(axis=1)) * (n * n - (said**2).sum(axis=1))
    return {
        **{name: values[:, 1] for name, values in per_class.items()},
        **{f"{name}_macro": values.mean(axis=1) for name, values in per_class.items()},
        "sensitivity": recall[:, 1],
        "specificity": recall[:, 0],
        "npv": precision[:, 0],
        "balanced_accuracy": recall.sum(axis=1) / (true > 0).sum(axis=1),
        "f1_weighted": (f1 * true).sum(axis=1) / n,
        "kappa": ratio(n * hits.sum(axis=1) - chance, n * n - chance),
        "matthews_corrcoef": ratio(n * hits.sum(axis=1) - chance, np.sqrt(spreads)),
    }


def scores_of_ranks(is_positive: Array, scores: Array, weights: Array) -> tuple[Array, Array]:
    """Return the AUC and average precision under each row of weights; NaN without positives."""
    own, ends = weights[:, is_positive], scores[is_positive]

    def weight_from(rows: Array, side: Any) -> Array:
        """Weigh the `rows` that score above each positive, or with "right" at least as high."""
        order = np.flatnonzero(rows)[np.argsort(-scores[rows])]
        totals = np.pad(weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
        return totals[:, (-scores[order]).searchsorted(-ends, side)]

    above, alarms = (weight_from(~is_positive, side) for side in ("left", "right"))
    hits, size = weight_from(is_positive, "right"), own.sum(axis=1)
    with np.errstate(invalid="ignore"):
        auc = 1 - (own * (above + alarms)).sum(axis=1) / (2 * size * (len(scores) - size))
        return auc, (own * hits / np.maximum(1, hits + alarms)).sum(axis=1) / size


def resampled_scores(y: Array, probabilities: Array, weights: Array) -> dict[str, Array]:
    """Return the scores that are not means over the rows, under each row of weights."""
    n_classes = probabilities.shape[1]
    scores = scores_of_labels(y, probabilities.argmax(axis=1), n_classes, weights)
    if n_classes == 2:
        auc, precision = scores_of_ranks(y == 1, probabilities[:, 1], weights)
        return scores | {"roc_auc": auc, "average_precision": precision}
    return scores


def earlier_limit(score: str, measured: Any) -> float:
    """Return the limit of release 0.1.0, where that was another one."""
    if score == "roc_auc":
        return measured.as_rival().upper_limit(ALPHA)
    ratio = {"balanced_accuracy": "recall", "precision_macro": "precision", "f1_macro": "F1"}
    if score not in ratio:
        return np.nan
    hits, true, said = (counts[:-1] for counts in measured.counts())
    trials = {"recall": true, "precision": said, "F1": true + said - hits}[ratio[score]]
    return ClassRatios(ratio[score], tuple(trials - hits), tuple(trials)).upper_limit(ALPHA)


def measure_widths() -> pd.DataFrame:
    """Return the mean widths for each problem, size and score."""
    rng, runs = np.random.default_rng(1), []
    # The first row of weights is the sample itself.
    weights = {
        n: np.vstack([np.ones(n), rng.multinomial(n, [1 / n] * n, N_RESAMPLES)]) for n in SIZES
    }
    for problem, y, probabilities in populations():
        classes = np.arange(n_classes := probabilities.shape[1])
        names = EITHER + (BINARY if n_classes == 2 else MULTICLASS)
        objectives = {score: objective_for(score, n_classes) for score in names}
        for n, rows in ((n, rng.integers(len(y), size=n)) for n in SIZES for _ in range(N_RUNS)):
            resampled = resampled_scores(y[rows], probabilities[rows], weights[n])
            about = {"problem": problem, "n": n, "classes": n_classes}
            about["many"] = n_classes == 2 and n * y.mean() >= MANY_POSITIVES
            for score, objective in objectives.items():
                sample = y[rows], response_for(objective, probabilities[rows])
                measured = objective.measure(*sample, classes=classes)
                if objective.is_row_mean:
                    risks = weights[n] @ objective.row_losses(*sample, classes=classes) / n
                else:
                    risks = 1 - resampled[score]
                assert np.isclose(risks[0], measured.risk), (problem, score)
                limits = {
                    "ours": measured.upper_limit(ALPHA),
                    "earlier": earlier_limit(score, measured),
                    "bootstrap": np.nanquantile(risks[1:], 1 - ALPHA),
                }
                widths = {name: limit - measured.risk for name, limit in limits.items()}
                runs.append({**about, "score": score, **widths})
    keys = ["score", "problem", "n", "classes", "many"]
    return pd.DataFrame(runs).groupby(keys, sort=False).mean().reset_index()


def compare_widths() -> None:
    found = measure_widths()
    # Where a model never predicts the rare class, the bootstrap has no width to compare with.
    left_out = found[found["bootstrap"] < 1e-9]
    found = found.drop(left_out.index).eval("ratio = ours / bootstrap")

    def summary(part: pd.DataFrame) -> str:
        ratios = part["ratio"]
        if part.empty:
            return ""
        return f"{stats.gmean(ratios):.2f} ({ratios.min():.1f} to {ratios.max():.1f})"

    print("| scores | cases | width | earlier limit | earlier was narrower |")
    print("|---|---|---|---|---|")
    for name, query in GROUPS.items():
        part = found.query(query)
        earlier = summary(part.dropna().eval("ratio = earlier / bootstrap"))
        narrower = f"{(part['earlier'] < part['ours']).sum()}" if earlier else ""
        print(f"| {name} | {len(part)} | {summary(part)} | {earlier} | {narrower} |")

    print("\n| score | 150 or more positives | fewer positives | 6 to 26 classes |")
    print("|---|---|---|---|")
    for score, part in found.groupby("score", sort=False):
        kinds = ("many", "classes == 2 and not many", "classes > 2")
        print(f"| `{score}` | {' | '.join(summary(part.query(kind)) for kind in kinds)} |")

    columns = ["score", "problem", "n", "ours", "earlier", "bootstrap"]
    for title, part in {
        "The earlier limit was narrower": found.query("earlier < ours"),
        "The widest": found.nlargest(12, "ratio"),
        "Left out": left_out,
    }.items():
        print(f"\n{title}:\n{part[columns].round(4).to_string(index=False)}")


def time_limits() -> None:
    """Time one limit on simulated rows, at the level of a winner among 50."""
    print("| score | classes | 2,000 rows | a million rows | memory |")
    print("|---|---|---|---|---|")
    for score, n_classes in [
        *((score, 2) for score in ("roc_auc", "average_precision", "f2", "kappa")),
        *((score, 10) for score in ("f1_macro", "f1_weighted", "kappa")),
    ]:
        objective, seconds = objective_for(score, n_classes), []
        for n in (2000, 10**6):
            measured = simulated(objective, n, n_classes)
            start = time.process_time()
            measured.upper_limit(ALPHA / 50)
            seconds.append(f"{time.process_time() - start:.3f} s")
        tracemalloc.start()
        measured.upper_limit(ALPHA / 50)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| `{score}` | {n_classes} | {' | '.join(seconds)} | {peak / 1e6:.0f} MB |")


def simulated(objective: Objective, n: int, n_classes: int) -> Measurement:
    rng = np.random.default_rng(2)
    y = rng.integers(n_classes, size=n)
    logits = rng.normal(size=(n, n_classes)) + 1.5 * np.eye(n_classes)[y]
    response = response_for(objective, special.softmax(logits, axis=1))
    return objective.measure(y, response, classes=np.arange(n_classes))
