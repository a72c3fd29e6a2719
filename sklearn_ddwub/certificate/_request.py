"""Checks of what a certificate is asked to be, made before any work."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..bounds._checks import Floats, check_delta
from ..losses._base import Kind
from ._evidence import SelectionRule
from ._methods import BOUNDS, applicable, obstacle


def check_request(
    kind: Kind | None,
    *,
    delta: Any,
    bound: Any,
    rule: SelectionRule,
    n_candidates: int,
    prior: Any,
    keys: Sequence[Any] | None = None,
) -> Floats | None:
    """Refuse a certificate that could not be issued, and return the prior, normalised."""
    checked_delta(delta)
    check_bound(bound, kind, rule)
    return None if prior is None else _checked_prior(prior, n_candidates, keys)


def checked_delta(delta: Any) -> float:
    """Return `delta` as a float strictly between 0 and 1."""
    if not isinstance(delta, Real):
        raise TypeError(f"delta must be a number between 0 and 1 (0.05 for 95%); got {delta!r}.")
    return check_delta(float(delta))


def check_bound(bound: Any, kind: Kind | None, rule: SelectionRule) -> None:
    """Refuse a bound that is unknown or does not apply."""
    if not isinstance(bound, str) or bound not in BOUNDS:
        raise ValueError(f"bound must be one of {list(BOUNDS)}; got {bound!r}.")
    if kind and (reason := obstacle(bound, kind, rule)):
        raise ValueError(
            f"bound={bound!r} does not apply here: {reason}. Use one of {applicable(kind, rule)}."
        )


def _checked_prior(prior: Any, n_candidates: int, keys: Sequence[Any] | None) -> Floats:
    """Return `prior` as weights that sum to 1; a mapping or Series is matched to `keys`."""
    if keys is not None and isinstance(prior, Mapping | pd.Series):
        if len(prior) != len(keys) or set(prior.keys()) != set(keys):
            odd = sorted(map(str, set(prior.keys()) ^ set(keys)))
            raise ValueError(f"prior must name each candidate once; it differs in {odd[:5]}.")
        prior = [prior[key] for key in keys]
    try:
        weights = np.asarray(prior, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "prior must be a sequence of weights, in the candidates' order."
        ) from error
    if weights.shape != (n_candidates,):
        raise ValueError(
            f"prior must hold one weight for each of the {n_candidates} candidates; got shape "
            f"{weights.shape}."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("The weights in prior must be finite, at least 0, and not all 0.")
    weights = weights / weights.max()
    return weights / weights.sum()
