"""Data whose rows are not independent, each with fresh rows on which to measure the true risk."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
from numpy.random import Generator
from scipy.signal import lfilter
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import DDWUBSelector

N_FRESH = 5_000
CONTAINERS: dict[str, Callable[[Any], Any]] = {
    "array": lambda X: X,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
}


@dataclass
class Trial:
    """Rows to search on, and fresh rows from the distribution that a claim would be about."""

    X: Any
    y: Any
    X_fresh: Any
    y_fresh: Any
    search: dict[str, Any] = field(default_factory=dict)
    fit: dict[str, Any] = field(default_factory=dict)
    # Dates are one more column, which the model leaves out.
    hourly: bool = False
    wrapper: str | None = None


def without_dates(X: Any) -> Any:
    return np.asarray(X[:, :5] if isinstance(X, np.ndarray | pl.DataFrame) else X, float)


def blobs(rng: Generator, n_rows: int, positive: float = 0.5) -> tuple[Any, Any]:
    y = rng.binomial(1, positive, n_rows)
    return rng.normal(0.6 * y[:, None], size=(n_rows, 5)), y


def resampled(sampler: type) -> Callable[[Generator], Trial]:
    return lambda rng: Trial(
        *sampler(random_state=0).fit_resample(*blobs(rng, 500, 0.2)), *blobs(rng, N_FRESH, 0.2)
    )


def repeated(choose: Callable[[Generator], Any]) -> Callable[[Generator], Trial]:
    def draw(rng: Generator) -> Trial:
        (X, y), rows = blobs(rng, 600), choose(rng)
        return Trial(X[rows], y[rows], *blobs(rng, N_FRESH))

    return draw


def bagged(rng: Generator) -> Trial:
    return Trial(*blobs(rng, 600), *blobs(rng, N_FRESH), wrapper="bagging")


def popular_records(rng: Generator) -> Trial:
    """Draw independently from 3,000 records, by Zipf's law, and flip a tenth of the labels."""
    (X, y), popularity = blobs(rng, 3_000), 1 / np.arange(1, 3_001)
    rows = rng.choice(3_000, 800 + N_FRESH, p=popularity / popularity.sum())
    X, y = X[rows], y[rows] ^ rng.binomial(1, 0.1, len(rows))
    return Trial(X[:800], y[:800], X[800:], y[800:])


def drifting(rng: Generator) -> Trial:
    """Let features and a hidden cause wander slowly. The fresh rows are the hours that follow."""
    series = lfilter([1], [1, -0.97], rng.normal(size=(1_400 + N_FRESH, 6)), axis=0)[200:]
    X, y = series[:, :5], (series[:, 0] > series[:, 5]).astype(int)
    return Trial(X[:1_200], y[:1_200], X[1_200:], y[1_200:], hourly=True)


def drifting_by_period(rng: Generator) -> Trial:
    trial = drifting(rng)
    trial.fit["groups"] = np.arange(len(trial.y)) // 24
    return trial


def dated(rng: Generator) -> Trial:
    return Trial(*blobs(rng, 600), *blobs(rng, N_FRESH), hourly=True)


def listed_group_folds(rng: Generator) -> Trial:
    (centres, y), (fresh, y_fresh) = blobs(rng, 150), blobs(rng, N_FRESH)
    groups = np.arange(600) % 150
    X = rng.normal(centres[groups], 0.1)
    folds = list(GroupKFold(3).split(X, groups=groups))
    return Trial(X, y[groups], rng.normal(fresh, 0.1), y_fresh, search={"cv": folds})


def rare_categories(rng: Generator) -> Trial:
    y = rng.binomial(1, 0.4, 1_200 + N_FRESH)
    X = np.c_[rng.normal(2 * y) > 1, rng.integers(6_000, size=(len(y), 3))]
    return Trial(X[:1_200], y[:1_200], X[1_200:], y[1_200:], wrapper="encoder")


CASES: dict[str, Callable[[Generator], Trial]] = {
    "oversampled": resampled(RandomOverSampler),
    "a third duplicated": repeated(lambda rng: np.r_[:600, :200]),
    "joined": repeated(lambda rng: np.repeat(np.arange(600), rng.integers(1, 5, 600))),
    "bootstrapped": repeated(lambda rng: rng.integers(600, size=600)),
    "inside BaggingClassifier": bagged,
    "SMOTE": resampled(SMOTE),
    "ADASYN": resampled(ADASYN),
    "drifting, with dates": drifting,
    "drifting, grouped by day": drifting_by_period,
    "group folds as indices": listed_group_folds,
    "rare categories encoded first": rare_categories,
    "popular records, noisy labels": popular_records,
    "independent, with dates": dated,
}


def with_dates(X: Any) -> Any:
    hours = np.datetime64("2024-01-01", "us") + np.arange(len(X)) * np.timedelta64(1, "h")
    if isinstance(X, pd.DataFrame):
        return X.set_index(hours)
    if isinstance(X, pl.DataFrame):
        return X.with_columns(time=hours)
    return np.c_[X.astype(object), hours.astype(object)]


def run(case: str, seed: int, container: str = "array", cv: int | None = None) -> tuple[Any, float]:
    """Give the fitted selector, and its model's error rate on fresh rows."""
    trial, hold = CASES[case](np.random.default_rng(seed)), CONTAINERS[container]
    X, X_fresh = with_dates(hold(trial.X)) if trial.hourly else hold(trial.X), hold(trial.X_fresh)
    settings = {"cv": cv, "random_state": seed, **trial.search}
    if trial.wrapper == "encoder":
        encoder = OneHotEncoder(handle_unknown="ignore")
        pipeline = make_pipeline(encoder, DDWUBSelector(BernoulliNB(), **settings)).fit(X, trial.y)
        return pipeline[-1], 1 - pipeline.score(X_fresh, trial.y_fresh)
    tree = make_pipeline(FunctionTransformer(without_dates), DecisionTreeClassifier(random_state=0))
    search = DDWUBSelector(tree, {"decisiontreeclassifier__max_depth": [3, None]}, **settings)
    if trial.wrapper == "bagging":
        (search,) = BaggingClassifier(search, 1, random_state=seed).fit(X, trial.y).estimators_
    else:
        search.fit(X, trial.y, **trial.fit)
    return search, float(np.mean(search.best_estimator_.predict(X_fresh) != trial.y_fresh))
