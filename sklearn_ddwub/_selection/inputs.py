"""Refuse data and candidates that do not go together, before any work is done."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._search.rows import Rows, count_rows
from .routing import Routed


def task_of(specimens: list[Any]) -> str | None:
    """Tell whether the candidates are classifiers, regressors or neither."""
    tasks = {get_tags(specimen).estimator_type for specimen in specimens}
    if {"classifier", "regressor"} <= tasks:
        raise ValueError(
            "The candidates mix classifiers and regressors. Search one kind at a time."
        )
    return next(iter(tasks & {"classifier", "regressor"}), None)


def checked_rows(X: Any, y: Any, routed: Routed) -> Rows:
    """Gather X and y with the parameters that have a value per row."""
    rows, groups = Rows.checked(X, y), None
    for name, value in {"groups": routed.groups, **routed.fit}.items():
        per_row = name == "groups" or name.endswith("sample_weight")
        if per_row and count_rows(value) not in (None, len(rows)):
            raise ValueError(
                f"`{name}` has {count_rows(value)} values and X has {len(rows)} rows. "
                "Give one for each row."
            )
    if routed.groups is not None:
        groups, _ = pd.factorize(np.asarray(routed.groups).ravel())
        if len(groups) != len(rows) or groups.min() < 0:
            raise ValueError("`groups` must hold one label for each row, with none missing.")
    return replace(rows, fit_params=routed.fit, score_params=routed.score, groups=groups)


def checked_holdout(X_holdout: Any, y_holdout: Any, y: Any) -> Rows | None:
    """Gather the held-out rows, if the user gave any."""
    if X_holdout is None and y_holdout is None:
        return None
    if X_holdout is None or (y_holdout is None) != (y is None):
        raise ValueError("Give `X_holdout` and `y_holdout` together, just as `X` and `y`.")
    return Rows.checked(X_holdout, y_holdout, ("X_holdout", "y_holdout"))


def with_shared_params(given: Rows, rows: Rows) -> Rows:
    """Score the user's held-out rows with the parameters that do not belong to rows of X."""
    score_params = {
        metric: {name: value for name, value in params.items() if count_rows(value) != len(rows)}
        for metric, params in rows.score_params.items()
    }
    return replace(given, score_params=score_params)


def check_rows_suit(rows: Rows, given: Rows | None, specimens: list[Any], task: str | None) -> None:
    """Refuse data that the candidates, or the hold-out, cannot work with."""
    tags = [get_tags(specimen) for specimen in specimens]
    if rows.y is None and task and all(tag.target_tags.required for tag in tags):
        raise ValueError(f"This {task} requires y to be passed, but the target y is None.")
    shape = getattr(rows.X, "shape", None)
    trainable = not isinstance(specimens[0], FrozenEstimator)
    if trainable and not rows.is_square and all(tag.input_tags.pairwise for tag in tags):
        raise ValueError("X should be a square kernel matrix, as an array or a sparse matrix.")
    if given is None:
        return
    if rows.groups is not None:
        raise ValueError(
            "`groups` cannot be used with `X_holdout`, whose groups are unknown. Pass all rows as "
            "X, and whole groups will be held out."
        )
    if shape and (held_shape := getattr(given.X, "shape", shape))[1:] != shape[1:]:
        raise ValueError(
            f"X has shape {shape} and X_holdout {held_shape}. Give the same columns. In a "
            "Pipeline, X_holdout has not been through earlier steps unless in `transform_input`."
        )


def check_frozen(n_frozen: int, n_candidates: int, *, cv: Any, holdout_given: bool) -> None:
    """Refuse frozen candidates where it is unclear which rows are new to them."""
    if n_frozen == n_candidates and cv is not None:
        raise ValueError("Frozen candidates are not trained, so `cv` has no use. Leave it out.")
    if 0 < n_frozen < n_candidates and not holdout_given:
        raise ValueError(
            "Frozen and trainable candidates are mixed, so it is unclear which rows are new to all "
            "of them. Pass those rows as `X_holdout` and `y_holdout`."
        )
