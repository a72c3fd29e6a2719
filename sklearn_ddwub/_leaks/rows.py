"""Judge whether held-out rows are among those that the candidates are fitted on.

They can get there through the split, as copies of training rows, or in a fit parameter such as
``eval_set``.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.stats import hypergeom

from .._search import Data, Indices, Rows, Split, Splits, count_rows, take_rows
from .findings import Findings
from .hashes import Hashes, hash_rows

_FALSE_ALARM = 1e-6
_FEWEST_TO_RECOGNISE = 30


def check_splits(findings: Findings, splits: Splits, groups: Indices | None) -> None:
    """Judge the positions of the held-out rows."""
    train, test = splits.holdout.train, splits.holdout.test
    if splits.time_ordered:
        findings.objections.append(
            "The splits of `cv` are in time order, so the rows are not independent draws from one "
            "distribution, which every bound here needs. If their order does not matter, use a "
            "shuffled `cv`."
        )
    if splits.stratified:
        findings.approximate.append("the stratified `cv` looked at the labels of the held-out rows")
    if splits.cuts_across_folds:
        findings.remarks.append(
            "The held-out rows were drawn across the given folds. If those keep groups together, "
            "this is no bound for new groups: pass `groups` to fit."
        )
    if not splits.chosen_by_user:
        return
    findings.assumptions.append(
        "The held-out rows were chosen by the user, and are taken to be an i.i.d. sample."
    )
    if test is None:
        return
    if np.isin(test, train).any() or len(np.unique(test)) < len(test):
        findings.objections.append(
            "The split in `cv` holds out rows that it also trains on, or holds one out twice. "
            "Give training and test indices that do not overlap."
        )
    elif groups is not None and np.isin(groups[test], groups[train]).any():
        findings.objections.append(
            "The split in `cv` divides a group between the training and the held-out rows. Leave "
            "`cv` out, or use GroupShuffleSplit(n_splits=1)."
        )


def check_rows(findings: Findings, data: Data, splits: Splits) -> None:
    """Compare the held-out rows with all that the candidates are fitted on."""
    train, test, given = splits.holdout.train, splits.holdout.test, data.given_holdout
    # A copy of a row may have been stored with less precision.
    single = bool(given) and any(
        getattr(rows.X, "dtype", None) == np.float32 for rows in (data.rows, given) if rows
    )
    features, whole = _hashes(data.rows, single)
    held_features, held_out = _hashes(given, single) if given else (features[test], whole[test])
    findings.fingerprint = hashlib.sha256(held_out.astype("<u8").tobytes()).hexdigest()

    repeats = _count_repeats(held_out, whole[train])
    share = f"{100 * repeats / len(held_out):.3g}%"
    if repeats and splits.chosen_by_user and _are_copies(held_out, whole[train]):
        findings.objections.append(
            f"{share} of the held-out rows are also training rows, far more than those repeat each "
            "other. Hold out rows that are not trained on."
        )
    elif repeats:
        findings.remarks.append(
            f"{share} of the held-out rows repeat a training row. That is natural in discrete "
            "data, but if rows were oversampled or duplicated before the split, the bound is false."
        )
    _check_fit_params(findings, data, splits.holdout, held_features, single_precision=single)


def _hashes(rows: Rows, single_precision: bool) -> tuple[Hashes, Hashes]:
    """Hash each row's features, and the same with its target."""
    features = hash_rows(rows.X, single_precision=single_precision)
    return features, features + hash_array(hash_rows(rows.y))


def _count_repeats(held_out: Hashes, seen: Hashes) -> int:
    """Count the held-out rows that equal a seen one."""
    return int(pd.Series(held_out).isin(seen).sum())


def _are_copies(held_out: Hashes, seen: Hashes) -> bool:
    """Tell copied rows from the repeats that discrete data has by nature.

    If the held-out rows are new draws, one of them has a twin among the seen rows about as often as
    a seen row has one among the others. Fisher's exact test compares the two rates.
    """
    repeats = _count_repeats(held_out, seen)
    twins = int(pd.Series(seen).duplicated(keep=False).sum())
    chance = hypergeom.sf(repeats - 1, len(held_out) + len(seen), repeats + twins, len(held_out))
    return bool(chance < _FALSE_ALARM) or np.array_equal(np.sort(held_out), np.sort(seen))


def _check_fit_params(
    findings: Findings, data: Data, holdout: Split, held_features: Hashes, *, single_precision: bool
) -> None:
    """Look for the held-out features, and for their targets, which no transformer has changed."""
    if not data.rows.fit_params:
        return
    held_targets = [data.test_rows(holdout).y, *([] if holdout.test is None else [data.rows.y])]
    for name, value in data.rows.fit_params.items():
        if count_rows(value) == len(data.rows):  # it is cut down to the training rows
            value = take_rows(value, holdout.train)
        if any(
            _are_copies(held_features, hash_rows(table, single_precision=single_precision))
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
