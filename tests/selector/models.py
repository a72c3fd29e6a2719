"""Small estimators whose behaviour is known exactly."""

import ctypes
import os
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Column(ClassifierMixin, BaseEstimator):
    """Predicts whether one feature is positive, and remembers what it was trained on."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y, **params):
        self.classes_, self.X_, self.params_ = np.array([0, 1]), X, params
        return self

    def predict(self, X):
        return (np.asarray(X)[:, self.column] > 0).astype(int)


def noisy_copies(rng, n_samples, risks):
    """Draw data on which `Column(j)` has a true risk of exactly `risks[j]`."""
    y = rng.integers(2, size=n_samples)
    wrong = rng.random((n_samples, len(risks))) < risks
    return np.where(y[:, None] ^ wrong, 1, -1) * rng.uniform(0.5, 1, wrong.shape), y


class Troubled(Column):
    """Misbehaves as `trouble` says, and notes each fit that it starts in the file `log`."""

    def __init__(self, column=0, trouble="", log=None, seconds=0):
        self.column = column
        self.trouble = trouble
        self.log = log
        self.seconds = seconds

    def fit(self, X, y, **params):
        if self.log:
            with open(self.log, "a") as log:
                print(self.column, os.getpid(), file=log)
        time.sleep(self.seconds)
        self._misbehave("fit")
        return super().fit(X, y)

    def predict(self, X):
        self._misbehave("predict")
        return super().predict(X)

    def _misbehave(self, stage):
        if self.trouble == f"raise in {stage}":
            raise RuntimeError(f"trouble in {stage}")
        if self.trouble == f"exit in {stage}":
            os._exit(1)
        if self.trouble == f"segfault in {stage}":
            ctypes.string_at(0)
        if self.trouble == f"hang in {stage}":
            ctypes.PyDLL(None).sleep(600)  # holds the GIL, as compiled code may


def logged_fits(log):
    """List the (column, process) of each fit that `Troubled` has started."""
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [tuple(map(int, line.split())) for line in lines]


class Guesser(ClassifierMixin, BaseEstimator):
    """An unseeded model: no two fits predict alike."""

    def __init__(self, tag=0):
        self.tag = tag

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.coef_ = np.random.default_rng().normal(size=X.shape[1])
        return self

    def predict(self, X):
        return (X @ self.coef_ > 0).astype(int)


def assert_same_results(ours, theirs):
    """Compare every column of `theirs` but the times."""
    for key, expected in theirs.items():
        if key.endswith("_time"):
            assert ours[key].dtype == expected.dtype
        elif key == "params":
            assert ours[key] == expected
        else:
            assert ours[key].dtype == expected.dtype, key
            np.testing.assert_array_equal(np.ma.getmask(ours[key]), np.ma.getmask(expected))
            np.testing.assert_equal(ours[key].tolist(), expected.tolist(), err_msg=key)
