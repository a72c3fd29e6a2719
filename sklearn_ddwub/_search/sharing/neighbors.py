"""Nearest neighbours: one query answers for every ``n_neighbors`` and ``weights``."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from ..candidates import Recipe
from ..fitted import Fitted, Ready, fit_alone
from ..rows import Fold, take_rows
from .rule import Rule, Settings, Shared, ascending, is_count, variant

_VARIED = ["n_neighbors", "weights"]
_BEYOND = 4  # neighbours to fetch past the last one needed, to see where a tie ends


def _votes(settings: Settings) -> list[str]:
    weights = settings["weights"]
    plain = isinstance(weights, str) and weights in ("uniform", "distance")
    return _VARIED if plain and is_count(settings["n_neighbors"]) else []


def _fit_index(recipes: Sequence[Recipe], fold: Fold) -> Shared:
    # From half of the rows upwards, `algorithm="auto"` searches in another way.
    few = [pair for pair in ascending(recipes, "n_neighbors") if pair[0] < len(fold.train) // 2]
    if not few or np.ndim(fold.train.y) != 1:
        return
    most, position = few[-1]
    index = fit_alone(recipes[position].build(), fold)
    by_row = _answers_row_by_row(index.predictor, fold)
    n_found = min(most + _BEYOND, len(fold.train))

    @cache
    def query() -> tuple[Any, Any, Any]:
        distances, neighbors = index.predictor.kneighbors(fold.test.X, n_found)
        return distances, neighbors, pd.factorize(np.asarray(fold.train.y))[0][neighbors]

    for _, position in few:
        model = variant(index.predictor, recipes[position], _VARIED)
        shortcut = partial(_respond, model, query, fold.test.X, by_row)
        yield position, Fitted(model, fold, index.fit_time, Ready(model), shortcut)


def _answers_row_by_row(model: Any, fold: Fold) -> bool:
    """Tell whether a tie falls the same way whichever other rows are queried along with it."""
    if hasattr(fold.train.X, "tocsr") or model.metric_params:
        return False
    if model.effective_metric_ not in ("euclidean", "manhattan"):
        return False
    if model.algorithm != "brute" and (model.algorithm != "auto" or model.n_features_in_ <= 15):
        return True  # a tree
    # Brute force divides a large query among threads in another way, and rounds Euclidean
    # distances by the batch unless they are exact.
    tables = (np.asarray(rows.X, dtype=float) for rows in fold)
    return len(fold.test) <= min(len(fold.train), 2048) and (
        model.effective_metric_ == "manhattan"
        or all(np.array_equal(X, X.round()) and np.abs(X).max() < 2**16 for X in tables)
    )


def _respond(model: Any, query: Callable[[], Any], X: Any, by_row: bool, method: str) -> Any:
    """Let scikit-learn count the votes of neighbours that are already known."""
    distances, neighbors, targets = query()
    k, classifies = model.n_neighbors, isinstance(model, KNeighborsClassifier)

    # How a tie falls depends on k. It matters between rows with different targets: at the k-th
    # place for a vote, and at any place for a mean, whose rounding depends on the order.
    last, tie = distances[:, [k - 1]], distances[:, 1:] == distances[:, :-1]
    in_play = (
        (distances[:, 1:] == last) & tie[:, [k - 1]] if classifies else distances[:, 1:] <= last
    )
    mixed = tie & in_play & (targets[:, 1:] != targets[:, :-1])
    unsure = np.flatnonzero(mixed.any(axis=1) | (distances[:, -1] == last[:, 0]))
    if unsure.size and not by_row:
        return getattr(model, method)(X)

    def known_neighbors(X: Any, return_distance: bool = True) -> Any:
        return (distances[:, :k].copy(), neighbors[:, :k]) if return_distance else neighbors[:, :k]

    voter = copy(model)
    voter.kneighbors = known_neighbors
    if classifies and model.weights == "uniform":
        voter.weights = np.ones_like  # or it may bypass `kneighbors`
    response = getattr(voter, method)(X)
    if unsure.size:
        response[unsure] = getattr(model, method)(take_rows(X, unsure))
    return response


RULES: dict[type, Rule] = dict.fromkeys(
    [KNeighborsClassifier, KNeighborsRegressor], Rule(_votes, _fit_index)
)
