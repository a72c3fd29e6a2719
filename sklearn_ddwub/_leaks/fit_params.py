"""Judge whether validation data among the fit parameters, such as ``eval_set``, is held out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._search.rows import Data, count_rows, take_rows
from .findings import Findings
from .hashes import Hashes, hash_rows
from .repeats import are_copies

_FEWEST_TO_RECOGNISE = 30


def audit_fit_params(
    findings: Findings, data: Data, held_features: Hashes, *, single_precision: bool
) -> None:
    """Look for the held-out features, and for their targets, which no transformer has changed."""
    if not data.rows.fit_params:
        return
    (train, test), y = data.splits[-1], data.rows.y
    held_targets = [y, take_rows(y, test)] if test is not None else [data.test_rows(-1).y]
    for name, value in data.rows.fit_params.items():
        if count_rows(value) == len(data.rows):  # it is cut down to the training rows
            value = take_rows(value, train)
        if any(
            are_copies(held_features, hash_rows(table, single_precision=single_precision))
            for table in _tables(value, data.rows.X, name)
        ) or any(_same(found, held) for found in _targets(value, name) for held in held_targets):
            findings.objections.append(
                f"The fit parameter `{name}` contains held-out rows, so the candidates have seen "
                "them. Take its rows from data that is in neither X nor X_holdout."
            )


def _tables(value: Any, X: Any, name: str = "") -> Iterator[Any]:
    """Find what looks like rows of X."""
    shape = getattr(value, "shape", ())
    if count_rows(value) and (
        name.endswith("X_val")
        or (len(shape) > 1 and shape[1:] == np.shape(take_rows(X, np.arange(1)))[1:])
    ):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tables(item, X)


def _targets(value: Any, name: str) -> list[Any]:
    """Find what looks like targets: ``y_val``, or the second of a pair ``(X, y)``."""
    if name.endswith(("y_val", "eval_y")):
        return [value]
    pairs = (value, *value) if isinstance(value, list | tuple) else ()
    return [pair[1] for pair in pairs if isinstance(pair, list | tuple) and len(pair) in (2, 3)]


def _same(found: Any, targets: Any) -> bool:
    n_rows = count_rows(targets) or 0
    return (
        count_rows(found) == n_rows >= _FEWEST_TO_RECOGNISE
        and len(np.unique(hashes := hash_rows(targets))) > 1
        and np.array_equal(hash_rows(found), hashes)
    )
