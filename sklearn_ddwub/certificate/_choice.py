"""Choose the winner where there is no selector to do it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..bounds._checks import Floats
from ..losses._base import Kind
from ..losses._measurements import Measurement
from ._evidence import Rule
from ._request import check_bound, checked_delta, checked_prior


def rule_and_weights(
    kind: Kind, keys: Sequence[Any], delta: Any, bound: Any, prior: Any
) -> tuple[Rule, Floats | None]:
    """Check a request, and return the rule that it implies with the normalised prior."""
    rule: Rule = "least-loss" if prior is None else "prior"
    checked_delta(delta)
    check_bound(bound, kind, rule)
    return rule, None if prior is None else checked_prior(prior, len(keys), keys)


def select(measurements: Sequence[Measurement], weights: Floats | None, delta: float) -> int:
    """Return the first candidate with the least risk or, under a prior, the smallest limit."""
    if weights is None:
        return int(np.argmin([measurement.risk for measurement in measurements]))
    return min(
        np.flatnonzero(weights).tolist(),
        key=lambda j: measurements[j].upper_limit(delta * float(weights[j])),
    )
