"""Tell when a bound is too wide to be useful, and forecast what would narrow it.

A forecast supposes that the selected model's results stay as they are. It guarantees nothing.
"""

import math
from typing import NamedTuple

from .._guarantee import BestScore, LeastLoss, levels_of
from .._scores import MeanLoss, error_quantile_upper
from ._statement import Statement

COVERAGE = 0.9
# Without a constant to compare with, a margin is wide beyond this share of the loss's range.
_WIDE = 0.1
# A change is worth naming if it takes this share off the margin.
_LEAST_GAIN = 0.15
_FACTORS = (4, 10, 30)
# Printing must stay quick, and some limits take time and memory in proportion to the rows.
_MOST_ROWS = 10**6
_MOST_BYTES = 2**24


class Forecast(NamedTuple):
    """The upper bound on the risk that a setting of this `value` would give."""

    value: float
    bound: float


class Advice(NamedTuple):
    """What would narrow a bound. Each part is None where it does not apply or gains little.

    `rows` has a number of held-out rows or groups, and `cap` a cap in the errors' units. `folds` is
    the best bound that cross-validation could give. `error` is no forecast, but the bound on the
    error that `COVERAGE` of future rows stay within.
    """

    rows: Forecast | None = None
    folds: float | None = None
    cap: Forecast | None = None
    error: float | None = None


def advise(certificate: Statement) -> Advice:
    """Return what would help, which is nothing unless the deciding bound is wide."""
    selected = certificate.evidence.selected
    # A method with a limit of its own does not follow the measurement's.
    can_forecast = not certificate._methods[certificate.bound].has_own_limit
    if not (can_forecast and selected.working_bytes <= _MOST_BYTES and _is_wide(certificate)):
        return Advice()
    level = levels_of(certificate.other_claims, certificate.delta).deciding
    paid = level / max(1.0, certificate.effective_candidates)
    return Advice(
        _more_rows(certificate, paid),
        _with_folds(certificate, level),
        _lower_cap(certificate, paid),
        _error_bound(certificate),
    )


def _is_wide(certificate: Statement) -> bool:
    """Return whether the margin takes half of the lead over a constant, or else is large."""
    selected, risk = certificate.evidence.selected, certificate.empirical_risk
    margin = certificate.risk_upper_bound - risk
    if not selected.is_defined:
        return False
    if constant := _to_beat(certificate):
        # A model without a lead needs more than a narrower bound.
        return 0 < constant - risk < 2 * margin
    if certificate.deciding.is_metric:
        return margin > _WIDE
    if certificate.evidence.situation.has_totals:
        return margin > _WIDE * (selected.in_units(1.0) - selected.in_units(0.0))
    return margin > risk / 2  # a median error has no range


def _to_beat(certificate: Statement) -> float | None:
    """Return the best constant's risk, unless it is perfect, as it is for a recall."""
    return certificate.constant_risk or None


def _helps(certificate: Statement, bound: float) -> bool:
    margin = certificate.risk_upper_bound - certificate.empirical_risk
    # A score such as R² or kappa says nothing until its bound is above 0.
    says_something = bound < 1 or not certificate.deciding.is_metric
    return says_something and bound - certificate.empirical_risk < (1 - _LEAST_GAIN) * margin


def _more_rows(certificate: Statement, level: float) -> Forecast | None:
    """Try a few sizes, and name the first whose bound is of use."""
    selected = certificate.evidence.selected
    for factor in _FACTORS:
        size = factor * certificate.n_samples
        if size > _MOST_ROWS or factor * selected.working_bytes > _MOST_BYTES:
            break
        bound = selected.resized(factor).upper_limit(level)
        if _helps(certificate, bound) and bound < (_to_beat(certificate) or math.inf):
            return Forecast(size, bound)
    return None


def _with_folds(certificate: Statement, level: float) -> float | None:
    """Return the bound if the folds left one finalist, for a search that can have folds."""
    evidence = certificate.evidence
    if certificate.search != "one split" or not isinstance(evidence.rule, LeastLoss | BestScore):
        return None
    bound = evidence.selected.upper_limit(level)
    return bound if _helps(certificate, bound) else None


def _lower_cap(certificate: Statement, level: float) -> Forecast | None:
    """Try a round cap just above the largest held-out loss, which changes none of them."""
    selected = certificate.evidence.selected
    if not (certificate.capped and isinstance(selected, MeanLoss) and selected.histogram):
        return None
    if (criterion := certificate.deciding.criterion) and not criterion.takes_cap:
        return None
    losses, power = selected.high * selected.rounded_losses(), 1 + is_squared(certificate)
    if not (largest := float(losses.max()) ** (1 / power)) > 0:
        return None
    step = 10.0 ** (math.floor(math.log10(largest)) - 1)
    cap = float(f"{(math.floor(largest / step) + 1) * step:.2g}")
    mean = MeanLoss.of(losses, 0.0, cap**power, selected.limit).upper_limit(level)
    bound = math.sqrt(mean) if selected.root else mean
    is_lower = cap**power < selected.high
    return Forecast(cap, bound) if is_lower and _helps(certificate, bound) else None


def is_squared(certificate: Statement) -> bool:
    """Return whether a row's loss is the square of its error."""
    selected = certificate.evidence.selected
    return selected.root or selected.squared


def _error_bound(certificate: Statement) -> float | None:
    evidence = certificate.evidence
    if certificate.is_rate or not evidence.selected.errors:
        return None
    level = certificate.delta * evidence.share
    bound = error_quantile_upper(evidence.selected.errors, COVERAGE, level)
    return bound if math.isfinite(bound) else None
