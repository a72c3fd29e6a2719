"""Judge whether held-out rows are copies of rows that the candidates get to see.

Discrete data repeats itself honestly. But if the held-out rows are new draws, one of them has a
twin among the seen rows about as often as a seen row has one among the others.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from .._search.rows import Data, count_rows, take_rows
from .findings import Findings
from .hashes import Hashes, hash_rows

_FALSE_ALARM = 1e-6
_FIRST = np.arange(1)


def audit_rows(findings: Findings, data: Data) -> None:
    """Compare the held-out rows with the training rows and with rows among the fit parameters."""
    (train, test), given = data.splits[-1], data.given_holdout
    features = hash_rows(data.rows.X)
    rows = _with_targets(features, data.rows.y)
    if given:
        held_features = hash_rows(given.X)
        held_out = _with_targets(held_features, given.y)
    else:
        held_features, held_out = features[test], rows[test]
    findings.fingerprint = hashlib.sha256(held_out.astype("<u8").tobytes()).hexdigest()

    repeats = _count_in(held_out, rows[train])
    share = f"{100 * repeats / len(held_out):.3g}%"
    if given and _are_copies(held_out, rows[train]):
        findings.objections.append(
            f"{share} of the rows of X_holdout are also in X, far more than rows of X repeat each "
            "other. Hold out rows that are not trained on."
        )
    elif repeats:
        findings.remarks.append(
            f"{share} of the held-out rows repeat a training row. That is natural in discrete "
            "data, but if rows were oversampled or duplicated before the split, the bound is false."
        )

    for name, value in data.rows.fit_params.items():
        if count_rows(value) == len(data.rows):  # it is cut down to the training rows
            value = take_rows(value, train)
        for table in _tables(value, data.rows.X, is_table=name.endswith("X_val")):
            seen = hash_rows(table)
            if _are_copies(held_features, seen) or (not given and _same(seen, features)):
                findings.objections.append(
                    f"The fit parameter `{name}` contains held-out rows, so the candidates have "
                    "seen them. Take its rows from data that is in neither X nor X_holdout."
                )
                break


def _with_targets(features: Hashes, y: Any) -> Hashes:
    return features if y is None else features + pd.util.hash_array(hash_rows(y))


def _count_in(rows: Hashes, others: Hashes) -> int:
    return int(pd.Series(rows).isin(others).sum())


def _same(rows: Hashes, others: Hashes) -> bool:
    return len(rows) == len(others) and np.array_equal(np.sort(rows), np.sort(others))


def _are_copies(held_out: Hashes, seen: Hashes) -> bool:
    """Compare the two rates of repeats by Fisher's exact test."""
    repeats, twins = _count_in(held_out, seen), int(pd.Series(seen).duplicated(keep=False).sum())
    chance = hypergeom.sf(repeats - 1, len(held_out) + len(seen), repeats + twins, len(held_out))
    return bool(chance < _FALSE_ALARM) or _same(held_out, seen)


def _tables(value: Any, X: Any, *, is_table: bool = False) -> Iterator[Any]:
    """Find what looks like rows of X in a fit parameter, such as ``eval_set=[(X, y)]``."""
    shape = getattr(value, "shape", ())
    if len(shape) > 1 or (is_table and count_rows(value)):
        if count_rows(value) and (is_table or shape[1:] == np.shape(take_rows(X, _FIRST))[1:]):
            yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tables(item, X)
