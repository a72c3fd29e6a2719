"""Groups of 1 to 20 rows, and candidates whose true scores on them are known in closed form.

A row's score is normal with variance 1, of which half is shared by its group. Its mean is 0 for a
negative row. For a positive one it is higher in a large group, and early in the group. All the
candidates are equally good, so the winner is the luckiest.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from sklearn_ddwub import certify_predictions

SIZES, N_CANDIDATES, THRESHOLD = np.arange(1, 21), 5, 0.5
PREVALENCES = np.array([0.1, 0.7])
SCORINGS = ("roc_auc", "sensitivity", "f1")
WAYS = ("one drawn from each group", "all, as if independent", "the first of each group")


class Sample(NamedTuple):
    y: np.ndarray
    scores: np.ndarray
    groups: np.ndarray
    places: np.ndarray

    def predictions(self, scoring):
        return self.scores if scoring == "roc_auc" else (self.scores > THRESHOLD).astype(int)


def separation(size, place):
    return 0.3 + 0.14 * size - 0.12 * place


def draw(seed, n_groups=200):
    rng = np.random.default_rng(seed)
    sizes = rng.choice(SIZES, n_groups)
    groups = np.arange(n_groups).repeat(sizes)
    places = np.concatenate([np.arange(size) for size in sizes])
    y = (rng.random(len(groups)) < rng.choice(PREVALENCES, n_groups)[groups]).astype(int)
    shared = rng.normal(size=(n_groups, N_CANDIDATES))[groups]
    noise = (shared + rng.normal(size=shared.shape)) / np.sqrt(2)
    return Sample(y, (y * separation(sizes[groups], places))[:, None] + noise, groups, places)


def certified(sample, scoring, way=WAYS[0]):
    """Select among the candidates, and certify the winner in one of the `WAYS`."""
    rows = sample.places == 0 if way == WAYS[2] else slice(None)
    groups = sample.groups if way == WAYS[0] else None
    predictions = sample.predictions(scoring)[rows]
    return certify_predictions(sample.y[rows], predictions, scoring=scoring, groups=groups)


def true_score(scoring):
    """Give the score for a random row of a new group, by a sum over the sizes and the places."""

    def on_average(function):
        return np.mean([function(separation(size, np.arange(size))).mean() for size in SIZES])

    if scoring == "roc_auc":
        return on_average(lambda mean: norm.cdf(mean / np.sqrt(2)))
    sensitivity = on_average(lambda mean: norm.cdf(mean - THRESHOLD))
    if scoring == "sensitivity":
        return sensitivity
    positive = PREVALENCES.mean()
    hits, false_alarms = positive * sensitivity, (1 - positive) * norm.sf(THRESHOLD)
    return 2 * hits / (positive + hits + false_alarms)
