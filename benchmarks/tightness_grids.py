"""The searches of the tightness benchmark, fitted once and cached.

Each search trains on a few rows of a data set and treats the others as the population. A
hold-out drawn from them with replacement is i.i.d., and every candidate's true risk is known.
"""

import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import ParameterGrid, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import load

CACHE = Path(__file__).parent / ".cache" / "tightness"
N_TRAIN = 800
MAX_POPULATION = 6000
N_FOLDS = 5

FAMILIES: dict[str, tuple[Any, dict[str, Any]]] = {
    "svm": (SVC(), {"C": np.logspace(-1, 3, 8), "gamma": np.logspace(-3.5, 0, 8)}),
    "tree": (
        DecisionTreeClassifier(random_state=0),
        {
            "criterion": ["gini", "entropy"],
            "max_depth": [2, 3, 4, 5, 6, 8, 10, 12, 16, None],
            "max_features": [0.5, None],
            "min_samples_leaf": [1, 2, 5, 10, 20],
        },
    ),
    "boosting": (
        HistGradientBoostingClassifier(max_bins=63, random_state=0),
        {
            "learning_rate": [0.03, 0.1, 0.3],
            "max_iter": [15, 30, 60],
            "max_leaf_nodes": [4, 8, 16],
            "min_samples_leaf": [5, 20],
        },
    ),
    "knn": (
        KNeighborsClassifier(algorithm="brute"),
        {"n_neighbors": range(1, 26), "p": [1, 2], "weights": ["uniform", "distance"]},
    ),
    "linear": (
        SGDClassifier(random_state=0),
        {
            "alpha": np.logspace(-5, 0, 11),
            "loss": ["hinge", "log_loss", "modified_huber"],
            "penalty": ["l2", "l1", "elasticnet"],
        },
    ),
}

# The library's constants were chosen on the first list, and on the first list only.
TUNING = [
    *("svm-optdigits", "svm-magic", "tree-satimage", "tree-mushroom", "boosting-ring"),
    *("boosting-phoneme", "knn-penbased", "knn-banana", "linear-twonorm", "linear-spambase"),
]
TESTING = [
    *("svm-texture", "svm-phoneme", "tree-letter", "tree-spambase", "boosting-magic"),
    *("boosting-twonorm", "knn-optdigits", "knn-satimage", "linear-mushroom", "linear-ring"),
]
SUBSETS = {"all": TUNING + TESTING, "tuning": TUNING, "testing": TESTING}
DELTA = 0.05


@dataclass(frozen=True)
class FittedGrid:
    """Every candidate's 0/1 losses, rows by candidates."""

    population: NDArray[np.bool_]
    cross_validation: NDArray[np.bool_]
    train_labels: NDArray[np.intp]

    @property
    def risks(self) -> NDArray[np.float64]:
        return self.population.mean(axis=0)

    def holdout_rows(self, n: int, count: int) -> NDArray[np.intp]:
        """Draw the rows of `count` hold-outs, seeded differently for every search and size."""
        rng = np.random.RandomState([zlib.crc32(self.population.tobytes()), n])
        return rng.randint(len(self.population), size=(count, n))


def searches(n_seeds: int) -> list[tuple[str, int]]:
    """Pair every grid with `n_seeds` draws of its training rows."""
    return [(name, seed) for name in SUBSETS["all"] for seed in range(n_seeds)]


def split(name: str, seed: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the features and labels of the training rows, then those of the population."""
    X, y = load(name.split("-")[1])
    order = np.random.RandomState(seed).permutation(len(y))
    train, population = order[:N_TRAIN], order[N_TRAIN : N_TRAIN + MAX_POPULATION]
    X = StandardScaler().fit(X[train]).transform(X)
    return X[train], y[train], X[population], y[population]


def fitted_grid(name: str, seed: int = 0) -> FittedGrid:
    """Fit the search called "family-dataset" on one draw of training rows, or load it."""
    path = CACHE / f"{name}-{seed}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, **vars(_fit(name, seed)))
    return FittedGrid(**np.load(path))


def _fit(name: str, seed: int) -> FittedGrid:
    estimator, grid = FAMILIES[name.split("-")[0]]
    X, y, X_population, y_population = split(name, seed)
    population, cross_validation = [], []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for params in ParameterGrid(grid):
            model = clone(estimator).set_params(**params)
            cross_validation.append(cross_val_predict(model, X, y, cv=N_FOLDS) != y)
            population.append(model.fit(X, y).predict(X_population) != y_population)
    return FittedGrid(np.column_stack(population), np.column_stack(cross_validation), y)


def print_table(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")
