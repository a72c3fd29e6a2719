"""Which bound applies to which evidence, and its value there.

What applies is decided by the declared kind of loss and selection rule, never by the held-out
results. A rival whose losses turn out to be unknown widens a bound; it does not switch it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import bounds
from ..losses._base import Kind
from ..losses._measurements import MeanLoss
from ._evidence import Evidence, SelectionRule

BOUNDS = ("ddwub", "ddwub-counts", "ddwub-gibbs", "ub", "bonferroni", "csdb", "csdb-ddwub")

_FROM_TOTALS: dict[str, Callable[..., bounds.SelectionBound]] = {
    "ddwub-counts": bounds.ddwub_counts,
    "ddwub-gibbs": bounds.ddwub_gibbs,
    "csdb": bounds.csdb,
    "csdb-ddwub": bounds.csdb_ddwub,
}
_DESCRIPTIONS = {
    "replay": "each candidate weighted by its chance of winning, estimated from replays",
    "single": "the limit for one model, which the held-out rows did not choose",
    "weighted": "the union bound, weighted by the prior",
    "finalists": "the union bound over the candidates that met the held-out rows",
    "ddwub-counts": "a union bound that spends delta on the candidates that can win",
    "ddwub-gibbs": "the union bound with Oneto and Ridella's weights",
    "ub": "the simple union bound, with half of delta kept for lower limits",
    "bonferroni": "delta split evenly among the candidates",
    "csdb": "the computable shell decomposition bound",
    "csdb-ddwub": "the shell decomposition bound with weighted shells",
}


@dataclass(frozen=True)
class UpperBound:
    """A bound in the loss's own units, and the number of candidates that it pays for."""

    value: float
    effective_candidates: float


def obstacle(bound: str, kind: Kind, rule: SelectionRule) -> str | None:
    """Return why `bound` does not apply, or None if it does."""
    if bound in _FROM_TOTALS and kind == "scores":
        return "it needs a mean of per-row losses, which this score is not"
    if bound in ("ddwub-counts", "ddwub-gibbs") and rule != "least-loss":
        return "it needs the winner to be the candidate with the least held-out loss"
    return None


def applicable(kind: Kind, rule: SelectionRule) -> list[str]:
    """Return the names of the bounds that apply."""
    return [bound for bound in BOUNDS if obstacle(bound, kind, rule) is None]


def construction(bound: str, evidence: Evidence) -> str:
    """Return the construction behind a bound's name; only "ddwub" has several."""
    if bound != "ddwub":
        return bound
    if evidence.rule == "preselected" or evidence.n_finalists == 1:
        return "single"
    if evidence.rule == "prior":
        return "weighted"
    if evidence.kind == "rows":
        return "replay"
    return "finalists" if obstacle("ddwub-counts", evidence.kind, evidence.rule) else "ddwub-counts"


def describe(bound: str, evidence: Evidence) -> str:
    """Return how a bound is computed, in a phrase."""
    return _DESCRIPTIONS[construction(bound, evidence)]


def upper_bounds(evidence: Evidence, delta: float) -> dict[str, UpperBound]:
    """Return every bound that applies."""
    used = {name: construction(name, evidence) for name in applicable(evidence.kind, evidence.rule)}
    values = {way: _compute(way, evidence, delta) for way in set(used.values())}
    return {name: values[way] for name, way in used.items()}


def upper_bound(bound: str, evidence: Evidence, delta: float) -> float:
    """Return one bound."""
    return _compute(construction(bound, evidence), evidence, delta).value


def lower_bound(evidence: Evidence, delta: float) -> float:
    """Return the lower bound on the selected candidate's risk."""
    if evidence.rule == "least-loss" and evidence.kind != "scores":
        return least_risk_bound(evidence, delta)
    return evidence.selected.lower_limit(delta * evidence.share)


def least_risk_bound(evidence: Evidence, delta: float) -> float:
    """Return a lower bound on the risk of every candidate that met the held-out rows."""
    if evidence.n_unknown:
        # The truly best may be the missing one, and no part of delta is left to pay for another.
        return evidence.selected.in_units(0.0)
    if evidence.kind == "scores":
        return min(measurement.lower_limit(delta) for measurement in set(evidence.measurements))
    return evidence.least.lower_limit(delta)


def simultaneous_intervals(evidence: Evidence, delta: float) -> list[tuple[float, float]]:
    """Return an interval for each scored candidate's risk; all hold at once at level `delta`."""
    level = delta / (2 * evidence.n_finalists)
    # The winner too is taken as a rival, since the limit must not depend on who won.
    measurements = [measurement.as_rival() for measurement in evidence.measurements]
    ends = {each: (each.lower_limit(level), each.upper_limit(level)) for each in set(measurements)}
    return [ends[measurement] for measurement in measurements]


def _compute(way: str, evidence: Evidence, delta: float) -> UpperBound:
    if way == "replay":
        return _replay(evidence, delta)
    if way in _FROM_TOTALS:
        return _from_totals(way, evidence, delta)
    if way in ("ub", "bonferroni"):
        return _at_one_of(evidence, delta, evidence.n_candidates * (2 if way == "ub" else 1))
    return _at_share(evidence, delta, evidence.share)


def _at_one_of(evidence: Evidence, delta: float, parts: int) -> UpperBound:
    # Divided as the replay divides it, which is then not above `ub` even in the last digit.
    return UpperBound(evidence.selected.upper_limit(delta / parts), float(parts))


def _at_share(evidence: Evidence, delta: float, share: float) -> UpperBound:
    return UpperBound(evidence.selected.upper_limit(delta * share), 1 / max(share, 1e-300))


def _replay(evidence: Evidence, delta: float) -> UpperBound:
    if evidence.n_unknown or not evidence.rows:
        # Without every rival's rows no replay can be won, which leaves the bound's floor.
        return _at_one_of(evidence, delta, 2 * evidence.n_finalists)
    result = bounds.ddwub_replay(
        evidence.wrong(),
        evidence.winner,
        delta=delta,
        random_state=evidence.random_state,
        design=evidence.design,
    )
    return UpperBound(result.upper_bound, result.effective_candidates)


def _from_totals(way: str, evidence: Evidence, delta: float) -> UpperBound:
    measurements: Any = evidence.measurements
    selected = measurements[evidence.winner]
    if not selected.n_samples:
        return _at_share(evidence, delta, 1 / evidence.n_finalists)
    totals = np.array([measurement.total for measurement in measurements], dtype=float)
    if evidence.rule == "least-loss":
        # Totals that differ in their last digit can give equal risks: that is a tie.
        totals = np.maximum(totals, selected.total)

    options: dict[str, Any] = {}
    if isinstance(selected, MeanLoss) and way == "ddwub-gibbs":
        options["limit"] = "hoeffding"
    elif isinstance(selected, MeanLoss) and way == "ddwub-counts":
        options["limit"] = selected.unit_upper_limit
    result = _FROM_TOTALS[way](
        totals,
        selected.n_samples,
        delta=delta,
        index=evidence.winner,
        n_unknown=evidence.n_unknown,
        **options,
    )
    return UpperBound(selected.in_units(result.upper_bound), result.effective_candidates)
