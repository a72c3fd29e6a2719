"""Checks of what a certificate is asked to be, made before any work."""

from numbers import Real
from typing import Any

from ..bounds._checks import check_delta
from ..losses._base import Kind
from ._evidence import SelectionRule
from ._methods import BOUNDS, applicable, obstacle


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
