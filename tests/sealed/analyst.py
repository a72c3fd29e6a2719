"""An analyst who tries 30 features in turn, and keeps each one that raises the bound.

Given the class, the features are independent normals, so a model's true error is known exactly.
"""

import random
from unittest.mock import patch

import numpy as np
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin

from sklearn_ddwub import DDWUBSelector, SealedHoldout

N_ROUNDS = 30
# How far each feature's mean lies from 0 in a class. The first is there from the start.
SHIFTS = np.r_[0.3, np.tile([0, 0, 0.1], N_ROUNDS // 3)]


def seeded_seals(seed):
    """Stand in for the operating system as the source of the stores' seeds."""
    rng = random.Random(seed)
    return patch("secrets.token_hex", lambda n_bytes: rng.randbytes(n_bytes).hex())


class Centroids(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.coef_ = np.array([0, 1]), (2 * y - 1) @ X
        return self

    def predict(self, X):
        return (X @ self.coef_ > 0).astype(int)


def certify(X, y, columns, holdout=0.25):
    return DDWUBSelector(Centroids(), holdout=holdout, assume_iid=True).fit(X[:, columns], y)


def explore(X, y):
    """Choose the columns. The split stays the same, so fewer errors on it mean a higher bound."""
    search = certify(X, y, [0])
    train, test = search.train_indices_, search.holdout_indices_

    def errors(columns):
        model = Centroids().fit(X[np.ix_(train, columns)], y[train])
        return np.count_nonzero(model.predict(X[np.ix_(test, columns)]) != y[test])

    kept = [0]
    for column in range(1, N_ROUNDS + 1):
        kept = min(kept, [*kept, column], key=errors)
    return kept


def bound_and_truth(X, y, columns, holdout):
    search = certify(X, y, columns, holdout)
    weights = search.best_estimator_.coef_
    return search.score_lower_bound_, norm.cdf(weights @ SHIFTS[columns] / np.linalg.norm(weights))


def tables(n_runs, n_rows=400):
    rng = np.random.default_rng(0)
    for _ in range(n_runs):
        y = rng.integers(2, size=n_rows)
        yield rng.normal(size=(n_rows, len(SHIFTS))) + np.outer(2 * y - 1, SHIFTS), y


def with_plain_holdout(n_runs):
    """Give the runs' final bounds, and the true accuracies."""
    return np.array([bound_and_truth(X, y, explore(X, y), 0.25) for X, y in tables(n_runs)]).T


def with_sealed_holdout(n_runs, folder):
    """Do the same on the open rows, and certify once on the sealed ones."""
    runs = []
    with seeded_seals(0):
        for run, (X, y) in enumerate(tables(n_runs)):
            sealed = SealedHoldout(folder / f"{run}.holdout")
            runs.append(bound_and_truth(X, y, explore(*sealed.open_rows(X, y)), sealed))
    return np.array(runs).T
