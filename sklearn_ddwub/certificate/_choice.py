"""Choose the winner where there is no selector to do it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..bounds import clopper_pearson_upper
from ..bounds._checks import Floats
from ..losses._base import Kind
from ..losses._measurements import ErrorCount, Measurement
from ._evidence import SelectionRule
from ._request import check_request


def rule_and_weights(
    kind: Kind, keys: Sequence[Any], delta: Any, bound: Any, prior: Any
) -> tuple[SelectionRule, Floats | None]:
    """Check a request, and return the rule that it implies with the normalised prior."""
    rule: SelectionRule = "least-loss" if prior is None else "prior"
    return rule, check_request(
        kind, delta=delta, bound=bound, rule=rule, n_candidates=len(keys), prior=prior, keys=keys
    )


def select(measurements: Sequence[Measurement], weights: Floats | None, delta: float) -> int:
    """Return the first candidate with the least risk or, under a prior, the smallest limit."""
    if weights is None:
        return int(np.argmin([measurement.risk for measurement in measurements]))
    eligible = np.flatnonzero(weights)
    limits = _upper_limits([measurements[j] for j in eligible.tolist()], delta * weights[eligible])
    return int(eligible[np.argmin(limits)])


def _upper_limits(measurements: Sequence[Any], levels: Floats) -> Floats:
    first = measurements[0]
    if isinstance(first, ErrorCount):  # One call, since counts come by the hundred thousand.
        return clopper_pearson_upper([each.total for each in measurements], first.n_samples, levels)
    pairs = zip(measurements, levels.tolist(), strict=True)
    return np.array([each.upper_limit(level) for each, level in pairs])
