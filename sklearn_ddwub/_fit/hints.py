"""Say when it is the holding out of rows that has made the candidates fail."""

from collections.abc import Iterator

import pandas as pd
from sklearn.base import is_classifier

from .._search import NoCandidateError
from .plan import Plan

_ALL_ROWS = "or pass holdout=None to train on all rows, without a certificate."
_OPEN_ROWS = "or search `open_rows` with holdout=None, without a certificate."


def with_hints(plan: Plan, error: NoCandidateError) -> ValueError:
    """Give the error for a search whose candidates all failed, naming the split if to blame."""
    return ValueError("\n".join([str(error), *_hints(plan, str(error).lower())]))


def add_hints(plan: Plan, error: Exception) -> None:
    """Note on a candidate's own error that the split is its likely cause, if so."""
    for hint in _hints(plan, str(error).lower()):
        error.add_note(hint)


def _hints(plan: Plan, message: str) -> Iterator[str]:
    if not plan.splits.holds_out:
        return
    no_holdout = _OPEN_ROWS if plan.attempt else _ALL_ROWS
    if "unknown categor" in message:
        yield (
            "The rows were split, and a category is in the held-out rows or a test fold but not in "
            "the training rows. Let the encoder accept new categories (see its `handle_unknown`), "
            f"list them all in its `categories`, {no_holdout}"
        )
    speaks_of_classes = "class" in message.replace("classifier", "") or "label" in message
    if not (speaks_of_classes and is_classifier(plan.candidates[0].configuration.template)):
        return
    trained, held_out = (
        set() if rows.labels is None else set(pd.unique(rows.labels).tolist())
        for rows in plan.data.cut(plan.splits.holdout)
    )
    if trained and (unseen := sorted(held_out - trained)):
        yield (
            f"Only the held-out rows have the class {unseen[0]!r}, so the training rows lack it. "
            f"Merge rare classes, collect more rows of them, {no_holdout}"
        )
    elif (lacking := sorted(trained - held_out)) and not plan.splits.folds:
        yield (
            f"The held-out rows lack a class, {lacking[0]!r}, that the score may need. Use cv=5, "
            f"which computes the score on folds of the training rows, {no_holdout}"
        )
