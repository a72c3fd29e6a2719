"""What further finalists do to the bound and to the model, for each kind of score.

    python -m benchmarks.finalists tuning    the sets on which the costs were chosen
    python -m benchmarks.finalists testing   other sets

A finalist joins if it is expected to gain more than its *cost*, in standard errors. Each search is
cross-validated once. Its finalists at each cost then meet several hold-outs, drawn from other rows,
all of which give the true score. Figures are gains over the cost for accuracy, in points, or for
the RMSE in percent of the target's deviation.
"""

import sys
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks import datasets, regression
from sklearn_ddwub._scores import choose_objective
from sklearn_ddwub.bounds._prior import FINALIST_COST, finalist_weights

COSTS = [FINALIST_COST, 0.16, 0.32, np.inf]
SIZES, N_HOLDOUTS, MOST_OTHER_ROWS, DELTA = [500, 500, 2000], 6, 2500, 0.05
CLASSIFICATION = [
    "magic",
    "phoneme",
    "spambase",
    "ring",
    "satimage",
    "banana",
    "marketing",
    "letter",
]
REGRESSION = [
    "Chicago",
    "deliveries",
    "hotel_rates",
    "diamonds",
    "Computers",
    "flights",
    "ames",
    "Wage",
]
SCORES = {
    "classifier": ["accuracy", "f1", "balanced_accuracy", "roc_auc", "neg_brier_score"],
    "regressor": ["neg_root_mean_squared_error"],
}


def families(task: str) -> list[list[Any]]:
    if task == "classifier":
        tree, neighbors, forest = DecisionTreeClassifier, KNeighborsClassifier, ExtraTreesClassifier
        linear = [LogisticRegression(C=c) for c in (0.01, 0.1, 1)]
    else:
        tree, neighbors, forest = DecisionTreeRegressor, KNeighborsRegressor, ExtraTreesRegressor
        linear = [Ridge(alpha) for alpha in (1, 10, 100)]
    trees = [
        tree(max_depth=depth, min_samples_leaf=leaf, random_state=0)
        for depth, leaf in product([3, 5, 8, None], [2, 5, 15])
    ]
    nearest = [
        neighbors(k, weights=w) for k, w in product([5, 10, 20, 40], ["uniform", "distance"])
    ]
    forests = [forest(15, min_samples_leaf=leaf, random_state=0) for leaf in (1, 4)]
    return [trees, nearest, [*linear, trees[5], nearest[3], *forests]]


def sets(half: slice) -> Iterator[tuple[str, str, Any, Any]]:
    for name in CLASSIFICATION[half]:
        X, y = datasets.load(name)
        yield name, "classifier", scale(X), (y > y.max() / 2).astype(int)
    for name in REGRESSION[half]:
        X, y = regression.load(*next(each for each in regression.SETS if each[1] == name))
        yield name, "regressor", scale(X), scale(y)


def responses(model: Any, X: Any) -> dict[str, Any]:
    if not hasattr(model, "predict_proba"):
        return {"predict": model.predict(X)}
    probabilities = model.predict_proba(X)
    return {"predict": probabilities.argmax(axis=1), "predict_proba": probabilities}


def search(models: list[Any], task: str, X: Any, y: Any, n: int, seed: int) -> Iterator[dict]:
    rng, classes = np.random.RandomState(seed), np.arange(2) if task == "classifier" else None
    train, other = np.split(rng.permutation(len(y))[: 3 * n // 4 + MOST_OTHER_ROWS], [3 * n // 4])
    cv = check_cv(5, y[train], classifier=task == "classifier")
    splits = [(train[a], train[b]) for a, b in cv.split(train, y[train])] + [(train, other)]
    said = [[responses(clone(m).fit(X[a], y[a]), X[b]) for m in models] for a, b in splits]
    holdouts = [rng.randint(len(other), size=n // 4) for _ in range(N_HOLDOUTS)]
    for score in SCORES[task]:
        objective = choose_objective(
            loss=None, scorer=get_scorer(score), task=task, y_train=y[train]
        )
        method = next(name for name in objective.response_methods if name in said[0][0])
        values = [[each[method] for each in split] for split in said]
        truths = [objective.prepare(y[test]) for _, test in splits]

        def losses_on(truth: Any, response: Any, objective: Any = objective) -> Any:
            if row_mean := objective.as_row_mean():
                return row_mean.row_losses(truth, response, classes=classes)
            return [objective.measure(truth, response, classes=classes).risk]

        losses = np.vstack(
            [np.transpose([losses_on(truths[f], each) for each in values[f]]) for f in range(5)]
        )
        outcomes: dict[bytes, dict] = {}
        for cost in COSTS:
            weights = finalist_weights(losses, cost=cost, seed=0)
            if (key := weights.tobytes()) not in outcomes:
                outcomes[key] = final(objective, classes, truths[-1], values[-1], weights, holdouts)
            yield {"score": score, "cost": cost} | outcomes[key]


def final(
    objective: Any, classes: Any, truth: Any, values: list[Any], weights: Any, holdouts: list[Any]
) -> dict[str, float]:
    """Let each hold-out choose among the finalists, as the selector does."""
    finalists, bounds, winners = np.flatnonzero(weights), [], []
    levels = DELTA * weights[finalists]
    for rows in holdouts:
        measured = [
            objective.measure(truth[rows], values[index][rows], classes=classes)
            for index in finalists
        ]
        winners.append(best := type(measured[0]).ranking_limits(measured, levels).argmin())
        bounds.append(measured[best].upper_limit(levels[best]))
    risks = [objective.measure(truth, values[index], classes=classes).risk for index in finalists]
    return {
        "finalists": len(finalists),
        "bound": -100 * np.mean(bounds),
        "true": -100 * np.take(risks, winners).mean(),
    }


def main(which: str) -> None:
    warnings.simplefilter("ignore")
    rows = [
        {"set": name, "n": n, "search": (seed, family)} | row
        for name, task, X, y in sets(slice(which == "testing", None, 2))
        for family, models in enumerate(families(task))
        for seed, n in enumerate(SIZES)
        for row in search(models, task, X, y, n, seed)
    ]
    table = pd.DataFrame(rows).set_index(["score", "n", "set", "search", "cost"])
    gains = table[["bound", "true"]] - table[["bound", "true"]].xs(FINALIST_COST, level="cost")
    summary = gains.groupby(["score", "n", "cost"]).agg(["mean", "sem"])
    summary["finalists"] = table["finalists"].groupby(["score", "n", "cost"]).mean()
    print(summary.round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
