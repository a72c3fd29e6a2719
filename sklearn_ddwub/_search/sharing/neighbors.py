"""Nearest neighbours: one query answers for every ``n_neighbors``, weighting and leaf size."""

from collections.abc import Sequence
from copy import copy
from functools import cache, lru_cache
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from ..data import TrainTest, take_rows
from .rule import Predictions, SharingRule, Values, is_among, is_count, is_within, with_values

_BEYOND = 4  # neighbours to fetch past the last one needed, to see where a tie ends
_MOST_FEATURES_FOR_A_TREE = 15
_MINKOWSKI = {1: "manhattan", 2: "euclidean", inf: "chebyshev"}

# Other metrics can put NaN into the heap of a search, which then depends on its size. A precomputed
# graph has nothing left to search, and may hold no neighbour beyond the last one needed.
_METRICS = (
    *("minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "hamming"),
    *("cosine", "nan_euclidean"),
)


def _is_brute(values: Values, n_features: int | None) -> bool:
    many = (n_features or 0) > _MOST_FEATURES_FOR_A_TREE
    return is_among(values["algorithm"], "brute") or (
        is_among(values["algorithm"], "auto") and many
    )


class Neighbors(SharingRule):
    """k-nearest neighbours."""

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        canonical: Values = {}
        metric, p = values["metric"], values["p"]
        valid_p = (is_within(p, 0) and p > 0) or (isinstance(p, float) and p == inf)
        if valid_p and values["metric_params"] is None:
            if is_among(metric, "minkowski") and p in _MINKOWSKI:
                canonical["metric"] = metric = _MINKOWSKI[p]
            if is_among(metric, *_MINKOWSKI.values()):
                canonical["p"] = ("unused",)
        if is_count(values["leaf_size"]) and _is_brute(values, n_features):
            canonical["leaf_size"] = ("unused",)
        return canonical

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        plain = (
            is_among(values["weights"], "uniform", "distance")
            and is_among(values["metric"], *_METRICS)
            and is_count(values["n_neighbors"])
            and is_count(values["leaf_size"])
        )
        return ["n_neighbors", "weights", "leaf_size"] if plain else []

    def order(self, values: Values) -> Any:
        # The leaf size nearest to the default comes first, since tiny leaves are slow.
        leaf_size = values["leaf_size"]
        return -values["n_neighbors"], values["weights"], abs(leaf_size - 30), leaf_size

    def _can_share(self, model: Any) -> bool:
        # From half of the rows upwards, `algorithm="auto"` searches in another way.
        train = self.sides.train
        return model.n_neighbors < len(train) // 2 and np.ndim(train.y) == 1

    def covers(self, model: Any, values: Values) -> bool:
        return self._can_share(model)

    def cut(self, model: Any, values: Values) -> Any:
        if values["leaf_size"] == model.leaf_size or _is_brute(values, model.n_features_in_):
            return with_values(model, values)
        return self.refit(with_values(clone(model), values))

    def predictions(self, model: Any) -> Predictions:
        is_alone = len(self.group) == 1 or not self.nested(self.group[0])
        if is_alone or not self._can_share(model):
            return super().predictions(model)
        X, train = self.sides.test.X, self.sides.train
        by_row = cache(lambda: _answers_row_by_row(model, self.sides))

        @cache
        def query() -> tuple[Any, Any, Any]:
            distances, neighbors = model.kneighbors(X, min(model.n_neighbors + _BEYOND, len(train)))
            return distances, neighbors, pd.factorize(np.asarray(train.y))[0][neighbors]

        @lru_cache(maxsize=2)
        def vote(k: int, weights: str, method: str) -> tuple[Any, Any]:
            """Give the response from the known neighbours, and the rows where it may be wrong."""
            voter = with_values(model, {"n_neighbors": k, "weights": weights})
            unsure = _unsure_rows(voter, *query()[::2])
            if unsure.size and not by_row():
                return None, unsure
            return _vote(voter, *query()[:2], method, X), unsure

        def respond(values: Values, method: str) -> Any:
            response, unsure = vote(values["n_neighbors"], values["weights"], method)
            if response is not None and unsure.size:
                response = response.copy()
                response[unsure] = getattr(self.cut(model, values), method)(take_rows(X, unsure))
            return response

        return respond


def _answers_row_by_row(model: Any, sides: TrainTest) -> bool:
    """Tell whether a tie falls the same way whichever other rows are queried along with it."""
    if hasattr(sides.train.X, "tocsr") or model.metric_params:
        return False
    if not _is_brute(vars(model), model.n_features_in_):
        is_tree = model.effective_metric_ != "minkowski" or model.p >= 1
        return is_tree and model.effective_metric_ not in ("cosine", "nan_euclidean")
    # Brute force divides a large query among threads in another way, and rounds Euclidean
    # distances by the batch unless they are exact.
    if len(sides.test) > min(len(sides.train), 2048):
        return False
    tables = (np.asarray(rows.X, dtype=float) for rows in sides)
    return model.effective_metric_ == "manhattan" or (
        model.effective_metric_ == "euclidean"
        and all(np.array_equal(X, X.round()) and np.abs(X).max() < 2**16 for X in tables)
    )


def _counts_votes(model: Any) -> bool:
    return is_classifier(model) and model.weights == "uniform"


def _unsure_rows(model: Any, distances: Any, targets: Any) -> Any:
    """Find the rows whose response depends on how a tie falls, which differs between searches.

    A tie matters between neighbours with different targets: at the k-th place for a count, and at
    any place for a sum, whose rounding depends on the order.
    """
    k = model.n_neighbors
    last, tie = distances[:, [k - 1]], distances[:, 1:] == distances[:, :-1]
    if _counts_votes(model):
        in_play = (distances[:, 1:] == last) & tie[:, [k - 1]]
    else:
        in_play = distances[:, 1:] <= last
    mixed = tie & in_play & (targets[:, 1:] != targets[:, :-1])
    return np.flatnonzero(mixed.any(axis=1) | ~(distances[:, -1] > last[:, 0]))  # or NaN


def _vote(model: Any, distances: Any, neighbors: Any, method: str, X: Any) -> Any:
    """Let scikit-learn count the votes of neighbours that are already known."""
    k = model.n_neighbors

    def known_neighbors(X: Any, return_distance: bool = True) -> Any:
        return (distances[:, :k].copy(), neighbors[:, :k]) if return_distance else neighbors[:, :k]

    voter = copy(model)
    voter.kneighbors = known_neighbors
    if _counts_votes(model):
        voter.weights = np.ones_like  # or it may bypass `kneighbors`
    return getattr(voter, method)(X)
