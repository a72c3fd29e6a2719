"""Judge whether the models come with held-out rows: trained on them, or in their parameters.

Of the models that were trained beforehand, only a selector says on which rows.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import binom
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._findings import Findings
from .._search import Data, Rows, Split, copy_rows
from .._tables import Hashes, Indices, Table, UnreadableError
from .fit_params import reach_held_out_rows

FROZEN_REMARK = (
    "Any frozen model must have been trained and tuned without the held-out rows; that is not "
    "checked."
)
_SEEN = (
    "A frozen DDWUBSelector was trained on some of the held-out rows, or chose its model on them, "
    "so they would flatter it. Pass only rows that its `fit` never saw, as X if all models are "
    "frozen and otherwise as X_holdout."
)
# Saved selectors hold their digest under this name, as hashes of this type.
_DIGEST = "_rows_digest"
_STORED = "<u8"
_ROWS_IN_DIGEST = 10_000
_FALSE_ALARM = 1e-4
_TILTS = 2.0 ** np.arange(-4, 8)

# A fitted selector, and the pipeline steps that rows pass through on their way to it.
_Placed = tuple[Any, tuple[Any, ...]]


def digest_rows(data: Data, split: Split, *, chooses: bool) -> bytes:
    """Hash a sample of the rows that shape a search's model; none if they cannot be read.

    If the search ``chooses`` among candidates, its held-out rows flatter the winner too.
    """
    own = np.r_[split.train, split.test] if chooses and split.test is not None else split.train
    parts = [(data.rows.X, own)]
    if chooses and data.given_holdout is not None:
        parts.append((data.given_holdout.X, np.arange(len(data.given_holdout))))
    total = max(_ROWS_IN_DIGEST, sum(len(rows) for _, rows in parts))
    rng, digest = np.random.default_rng(0), b""
    for X, rows in parts:
        # At random, since evenly spaced rows of a sorted table are unlike independent draws.
        if len(sample := rng.choice(rows, len(rows) * _ROWS_IN_DIGEST // total, replace=False)):
            with suppress(UnreadableError):
                digest += _hashes(X, np.sort(sample)).astype(_STORED).tobytes()
    return digest


def check_frozen_parts(findings: Findings, models: list[Any], held_out: Rows) -> None:
    """Remark on models with a frozen part, and object if a selector in one has seen the rows."""
    parts = (part for each in models for part in (each, *each.get_params().values()))
    if FROZEN_REMARK not in findings.remarks and any(isinstance(p, FrozenEstimator) for p in parts):
        findings.remarks.append(FROZEN_REMARK)
    for selector, steps in _frozen_selectors(models, (), set(), is_frozen=False):
        seen = np.frombuffer(vars(selector)[_DIGEST], _STORED)
        with suppress(UnreadableError):  # the remark stands
            if _overlap(seen, _hashes(_as_received(held_out.X, steps, selector))):
                findings.objections.append(_SEEN)
                return


def check_parameters(findings: Findings, estimators: list[Any], data: Data, holdout: Split) -> None:
    """Look in partial functions, which is how skorch's ``predefined_split`` keeps its rows."""
    for estimator in estimators:
        for name, value in estimator.get_params(deep=True).items():
            if not isinstance(value, partial):
                continue
            bound = {name: {"arguments": [*value.args, *value.keywords.values()]}}
            if reach_held_out_rows(bound, data, holdout):
                findings.objections.append(
                    f"The parameter `{name}` contains held-out rows, so the candidates have seen "
                    "them. Take its rows from data that is in neither X nor X_holdout."
                )
                return


def _hashes(X: Any, rows: Indices | None = None) -> Hashes:
    # The rows may since have been stored or computed otherwise.
    return Table(X, single_precision=True).row_hashes(rows)


def _frozen_selectors(
    part: Any, steps: tuple[Any, ...], visited: set[int], *, is_frozen: bool
) -> Iterator[_Placed]:
    """Search a model's parameters and fitted parts. Outside a frozen one they are trained anew."""
    is_model = hasattr(type(part), "fit") or hasattr(type(part), "predict_proba")
    if not (is_model or isinstance(part, list | tuple | dict)) or id(part) in visited:
        return
    visited = visited | {id(part)}
    is_frozen = is_frozen or isinstance(part, FrozenEstimator)
    if isinstance(part, Pipeline):
        for _, step in part.steps:
            yield from _frozen_selectors(step, steps, visited, is_frozen=is_frozen)
            steps = (*steps, step)
        return
    contents = getattr(part, "__dict__", {}) if is_model else part
    if is_model and is_frozen and contents.get(_DIGEST):
        yield part, steps
    for inner in contents.values() if isinstance(contents, dict) else contents:
        yield from _frozen_selectors(inner, steps, visited, is_frozen=is_frozen)


def _as_received(X: Any, steps: tuple[Any, ...], selector: Any) -> Any:
    """Give rows the form in which a selector behind these steps would get them."""
    for step in steps:
        if hasattr(step, "transform") and not hasattr(step, "fit_resample"):
            try:
                X = step.transform(copy_rows(X))
            except NotFittedError:  # it is yet to be trained, and may leave the rows as they are
                continue
            except Exception as error:  # the step's own code; the search reports a real failure
                raise UnreadableError from error
    names = list(getattr(selector, "feature_names_in_", ()))
    by_name = names and isinstance(X, pd.DataFrame) and set(names) <= set(X.columns)
    return X[names] if by_name else X


def _overlap(first: Hashes, second: Hashes) -> bool:
    """Tell whether two samples share rows, beyond the repeats that independent draws have.

    Independent draws deal the occurrences of each distinct row to the samples as by coin tosses.
    Shared rows are in both, so the deal is too even. Chernoff's inequality bounds its chance.
    """
    codes = pd.factorize(np.concatenate([first, second]))[0]
    totals = np.bincount(codes)
    in_first = np.bincount(codes[: len(first)], minlength=len(totals))
    share = len(first) / len(codes)
    log_chances = -_TILTS * _evenness(in_first, totals).sum()
    for total, n_rows in zip(*np.unique(totals, return_counts=True), strict=True):
        deals = np.arange(total + 1)
        tilted = binom.logpmf(deals, total, share) + np.outer(_TILTS, _evenness(deals, total))
        log_chances += n_rows * logsumexp(tilted, axis=1)
    # The tosses are known to have given the samples their sizes.
    log_chance = log_chances.min() - binom.logpmf(len(first), len(codes), share)
    return bool(log_chance < np.log(_FALSE_ALARM))


def _evenness(in_first: Any, total: Any) -> Any:
    return in_first * (total - in_first) / total
