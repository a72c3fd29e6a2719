"""Nearest neighbours: one query answers for every ``n_neighbors`` and ``weights``."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from ..candidates import Recipe
from ..fitted import Fitted, Ready, fit_alone
from ..rows import Fold, take_rows
from .rule import Rule, Settings, Shared, ascending, is_count, variant

_VARIED = ["n_neighbors", "weights"]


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
    query = cache(partial(index.predictor.kneighbors, fold.test.X, most + 1))
    for _, position in few:
        model = variant(index.predictor, recipes[position], _VARIED)
        shortcut = partial(_respond, model, query, fold.test.X)
        yield position, Fitted(model, fold, index.fit_time, Ready(model), shortcut)


def _respond(model: Any, query: Callable[[], Any], X: Any, method: str) -> Any:
    """Let scikit-learn count the votes of neighbours that are already known."""
    distances, neighbors = query()
    k, classifies = model.n_neighbors, isinstance(model, KNeighborsClassifier)

    def known_neighbors(X: Any, return_distance: bool = True) -> Any:
        return (distances[:, :k].copy(), neighbors[:, :k]) if return_distance else neighbors[:, :k]

    voter = copy(model)
    voter.kneighbors = known_neighbors
    if classifies and model.weights == "uniform":
        voter.weights = np.ones_like  # or it may bypass `kneighbors`
    response = getattr(voter, method)(X)

    # Which of two equally distant rows counts depends on k, and a mean depends on their order.
    gaps = np.diff(distances[:, k - 1 if classifies else 0 : k + 1], axis=1)
    tied = np.flatnonzero((gaps == 0).any(axis=1))
    if tied.size:
        response[tied] = getattr(model, method)(take_rows(X, tied))
    return response


RULES: dict[type, Rule] = dict.fromkeys(
    [KNeighborsClassifier, KNeighborsRegressor], Rule(_votes, _fit_index)
)
