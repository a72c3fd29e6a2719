"""The bounds that a certificate can hold: when each applies, and its value on the evidence.

What applies is decided by the `Situation`, never by the held-out results. A rival whose losses turn
out to be unknown widens a bound; it does not switch it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import bounds
from .._scores import Array, error_quantile_upper
from ..exceptions import warn
from .claims import Claim, levels_of, with_bounds
from .evidence import Evidence, Situation
from .rules import LeastLoss, Prior, RequirementRule

# The name under which a certificate lists its lower bound's construction.
LOWER = "lower"


class Bound(NamedTuple):
    """A bound in the loss's own units, and the number of candidates that it pays for."""

    value: float
    effective_candidates: float = 1.0


class Need(NamedTuple):
    """A condition for a method, and the words that follow "it needs" when it is not met."""

    is_met: Callable[[Situation], bool]
    text: str


@dataclass(frozen=True)
class Method:
    """One construction of a bound.

    A certificate stores `key` and is verified by that entry, so a released entry never changes its
    numbers. `serves` lists the values of ``bound=`` that it can stand for. `has_own_limit` says
    that it ignores the loss's choice of limit, and `if_unknown` follows its description when a
    rival's losses are unknown.
    """

    name: str
    version: int
    serves: tuple[str, ...]
    needs: tuple[Need, ...]
    compute: Callable[[Evidence, float], Bound]
    description: str
    has_own_limit: bool = False
    if_unknown: str = ""

    @property
    def key(self) -> str:
        return f"{self.name}/{self.version}"

    def unmet(self, situation: Situation) -> str | None:
        """Return the first need that `situation` does not meet."""
        return next((need.text for need in self.needs if not need.is_met(situation)), None)


def _at_share(evidence: Evidence, delta: float, share: float | None = None) -> Bound:
    share = evidence.share if share is None else share
    # Given the winner's own limit, a union bound reads no totals.
    limit = evidence.selected.upper_limit
    result = bounds.weighted_union_bound([0], 1, [share], delta=delta, index=0, limit=limit)
    return Bound(result.upper_bound, 1 / max(share, 1e-300))


def _even(union: Callable[..., bounds.SelectionBound], evidence: Evidence, delta: float) -> Bound:
    limit = evidence.selected.upper_limit
    result = union([0], 1, delta=delta, n_unknown=evidence.n_candidates - 1, limit=limit)
    return Bound(result.upper_bound, round(result.effective_candidates))


def _replay(
    function: Callable[..., bounds.ReplayResult], evidence: Evidence, delta: float
) -> Bound:
    if evidence.n_unknown or not evidence.bits:
        # Without every rival's rows no replay can be won, which leaves the bound's floor.
        return _even(bounds.ub, replace(evidence, n_set_aside=0), delta)
    result = function(
        evidence.wrong(),
        evidence.position,
        delta=delta,
        random_state=evidence.random_state,
        design=evidence.design,
    )
    return Bound(result.upper_bound, result.effective_candidates)


def _replay_ratio(evidence: Evidence, delta: float) -> Bound:
    if evidence.n_unknown:
        return _even(bounds.ub, replace(evidence, n_set_aside=0), delta)
    selected: Any = evidence.selected
    result = bounds.ddwub_replay_score(
        *evidence.predictions(),
        evidence.position,
        score=_REPLAYED_SCORES[selected.ratio],
        delta=delta,
        fixed_order=True,
        random_state=evidence.random_state,
        design=evidence.design,
    )
    return Bound(result.upper_bound, result.effective_candidates)


def _steady(usual: Callable[[Evidence, float], Bound], evidence: Evidence, delta: float) -> Bound:
    """Widen a replay's bound so that it does not lean on the luck of its tie order."""
    unseeded = _at_share(evidence, delta, 1 / evidence.n_finalists)
    halved = usual(evidence, delta / 2)
    halved = Bound(halved.value, 2 * halved.effective_candidates)
    return max(usual(evidence, delta), min(unseeded, halved))


def _totals(evidence: Evidence) -> bounds.Floats:
    measurements: Any = evidence.measurements
    totals = np.array([measurement.total for measurement in measurements], dtype=float)
    # Totals that differ in their last digit can give equal risks: that is a tie.
    return np.maximum(totals, totals[evidence.position]) if evidence.rule == LeastLoss() else totals


def _from_totals(
    function: Callable[..., bounds.SelectionBound], evidence: Evidence, delta: float, **options: Any
) -> Bound:
    selected: Any = evidence.selected
    if not selected.is_defined:
        return _at_share(evidence, delta, 1 / evidence.n_finalists)
    options |= {"delta": delta, "index": evidence.position, "n_unknown": evidence.n_unknown}
    result = function(_totals(evidence), selected.n_samples, **options)
    return Bound(selected.in_units(result.upper_bound), result.effective_candidates)


def _counts(evidence: Evidence, delta: float) -> Bound:
    selected: Any = evidence.selected
    limit = selected.total_limit if selected.total_limit == _EXACT else selected.unit_upper_limit
    return _from_totals(bounds.ddwub_counts, evidence, delta, limit=limit)


def _gibbs(evidence: Evidence, delta: float) -> Bound:
    selected: Any = evidence.selected
    limit = _EXACT if selected.total_limit == _EXACT else "hoeffding"
    return _from_totals(bounds.ddwub_gibbs, evidence, delta, limit=limit)


def _least_total(evidence: Evidence, delta: float) -> Bound:
    selected: Any = evidence.selected
    options = {"delta": delta, "n_unknown": evidence.n_unknown, "limit": selected.total_limit}
    lower = bounds.lower_bound(_totals(evidence), max(1, selected.n_samples), **options)
    return Bound(selected.in_units(lower))


def _own_total(evidence: Evidence, delta: float) -> Bound:
    selected: Any = evidence.selected
    options = {"delta": delta, "index": 0, "prior": [evidence.share], "limit": selected.total_limit}
    lower = bounds.union_lower_bound([selected.total], max(1, selected.n_samples), **options)
    return Bound(selected.in_units(lower))


def _least_limit(evidence: Evidence, delta: float) -> Bound:
    """Bound from below the risk of every candidate that met the held-out rows."""
    if evidence.n_unknown:
        # The truly best may be the missing one, and no part of delta is left to pay for another.
        return Bound(evidence.selected.in_units(0.0))
    lowest = [evidence.least] if evidence.situation.has_totals else set(evidence.measurements)
    return Bound(min(measurement.lower_limit(delta) for measurement in lowest))


def _own_limit(evidence: Evidence, delta: float) -> Bound:
    return Bound(evidence.selected.lower_limit(delta * evidence.share))


_EXACT = "clopper-pearson"
_REPLAYED_SCORES: dict[str, Any] = {
    "precision": "precision",
    "Jaccard index": "jaccard",
    "F1": "f1",
}
_LUCK = "the winner may have been lucky, so the bound"
_REPLAYS = (
    f"{_LUCK} allows for each candidate by its chance of winning, which is estimated by replaying "
    "the selection"
)
# The evidence is in an order that ignores the results: a grid's own, or `in_tie_order`'s.
_REPLAY_IN_ORDER = partial(bounds.ddwub_replay, fixed_order=True)
_replay_rows = partial(_replay, _REPLAY_IN_ORDER)
_STEADY_REPLAYS = (
    f"{_REPLAYS}. The rows are few or sorted, so it also allows for luck in breaking ties"
)
_ROWS = Need(lambda s: s.has_row_losses, "a 0/1 loss that is known row by row")
_PREDICTIONS = Need(lambda s: s.has_predictions, "binary predictions that are known row by row")
_TOTALS = Need(lambda s: s.has_totals, "a mean of per-row losses, which this score is not")
_PRIOR = Need(lambda s: isinstance(s.rule, Prior), "a prior")
_TESTED = Need(lambda s: isinstance(s.rule, RequirementRule), "requirements")
_NO_CHOICE = Need(lambda s: not (s.has_rivals and s.rule.uses_holdout), "a winner fixed beforehand")
_LEAST = Need(
    lambda s: s.rule == LeastLoss(), "the winner to be the candidate with the least held-out loss"
)

# Each name gets the first entry that serves it and applies. So a new version goes above the one
# that it replaces, which stays for the certificates that were stored with it.
# fmt: off
METHODS = [
    Method("single", 1, ("ddwub",), (_NO_CHOICE,), _at_share,
           "the held-out rows only measured the model and did not choose it, so the bound needs "
           "no allowance for a lucky winner"),
    Method("weighted", 1, ("ddwub",), (_PRIOR,), _at_share,
           f"{_LUCK} allows for each candidate by a weight that was set without the held-out rows"),
    Method("tested", 1, ("ddwub",), (_TESTED,), _at_share,
           f"{_LUCK} allows for every candidate that could be tested against the requirements"),
    Method("replay", 2, ("ddwub",), (_ROWS,), _replay_rows, _REPLAYS),
    Method("replay", 1, ("ddwub",), (_ROWS,), partial(_replay, bounds.ddwub_replay_v1), _REPLAYS),
    Method("ratio-replay", 1, ("ddwub",), (_PREDICTIONS,), _replay_ratio, _REPLAYS),
    # Only `steadied` picks these two.
    Method("steady-replay", 1, ("ddwub",), (_ROWS,), partial(_steady, _replay_rows),
           _STEADY_REPLAYS),
    Method("steady-ratio-replay", 1, ("ddwub",), (_PREDICTIONS,), partial(_steady, _replay_ratio),
           _STEADY_REPLAYS),
    Method("ddwub-counts", 1, ("ddwub", "ddwub-counts"), (_TOTALS, _LEAST), _counts,
           f"{_LUCK} allows for the candidates that were good enough to win",
           if_unknown="Some candidates gave no result, which can make it wider even than "
           'bound="ub"'),
    Method("finalists", 1, ("ddwub",), (), _at_share,
           f"{_LUCK} allows for every candidate that was scored on the held-out rows"),
    Method("ddwub-gibbs", 1, ("ddwub-gibbs",), (_TOTALS, _LEAST), _gibbs,
           f"{_LUCK} allows for each candidate by Oneto and "
           "Ridella's weights, which favour good held-out results", has_own_limit=True),
    Method("ub", 1, ("ub",), (), partial(_even, bounds.ub),
           f"{_LUCK} allows equally for every candidate, and for luck in both directions"),
    Method("bonferroni", 1, ("bonferroni",), (), partial(_even, bounds.bonferroni),
           f"{_LUCK} allows equally for every candidate"),
    Method("csdb", 1, ("csdb",), (_TOTALS,), partial(_from_totals, bounds.csdb),
           f"{_LUCK} sorts the candidates into bands of "
           "similar risk, and allows for the number in each", has_own_limit=True),
    Method("csdb-ddwub", 1, ("csdb-ddwub",), (_TOTALS,), partial(_from_totals, bounds.csdb_ddwub),
           f"{_LUCK} sorts the candidates into bands of "
           "similar risk, and allows for the number in each, favouring the best bands",
           has_own_limit=True),
    # Version 2 never exceeds the held-out risk, as version 1 can at a delta above one half.
    Method("least-lower", 2, (LOWER,), (_TOTALS, _LEAST), _least_total, "the least total's limit"),
    Method("least-lower", 1, (LOWER,), (_TOTALS, _LEAST), _least_limit, "the least total's limit"),
    Method("union-lower", 2, (LOWER,), (_TOTALS,), _own_total, "the winner's limit at its share"),
    Method("union-lower", 1, (LOWER,), (), _own_limit, "the winner's limit at its share"),
]
# fmt: on


def bound_names() -> list[str]:
    """Return the values that ``bound=`` takes."""
    names = dict.fromkeys(name for method in METHODS for name in method.serves)
    return [name for name in names if name != LOWER]


def choose_methods(situation: Situation) -> dict[str, Method]:
    """Return the construction of each bound that applies, the lower one included."""
    usable = [method for method in METHODS if not method.unmet(situation)]
    first = {name: method for method in reversed(usable) for name in method.serves}
    return {name: first[name] for name in (*bound_names(), LOWER) if name in first}


def steadied(method: Method) -> Method:
    """Return the method's form for a seed that may repeat, which is never narrower."""
    return next((each for each in METHODS if each.name == f"steady-{method.name}"), method)


def stored_methods(keys: Iterable[tuple[str, str]], situation: Situation) -> dict[str, Method]:
    """Return the constructions that a certificate names."""
    table, methods = {method.key: method for method in METHODS}, {}
    for name, key in keys:
        if key not in table:
            raise ValueError(f"{key!r} is not a known construction; a newer release may have it")
        if name not in table[key].serves or table[key].unmet(situation):
            raise ValueError(f"the construction {key!r} does not apply to its bound {name!r}")
        methods[name] = table[key]
    return methods


def check_bound(bound: Any, situation: Situation | None) -> None:
    """Refuse a bound that is unknown or does not apply."""
    if not isinstance(bound, str) or bound not in bound_names():
        raise ValueError(f"bound must be one of {bound_names()}; got {bound!r}.")
    if situation and bound not in (usable := choose_methods(situation)):
        need = next(method for method in METHODS if bound in method.serves).unmet(situation)
        others = [name for name in usable if name != LOWER]
        raise ValueError(
            f"bound={bound!r} does not apply here: it needs {need}. Use one of {others}."
        )


def compute_numbers(
    evidence: Evidence,
    methods: dict[str, Method],
    delta: float,
    bound: str,
    other_claims: Sequence[Claim],
) -> dict[str, Any]:
    """Return the fields of a certificate that follow from its evidence."""
    upper = methods[bound].compute(evidence, levels_of(other_claims, delta).deciding)
    return {
        "risk_upper_bound": float(upper.value),
        # The lower bound is no claim, but a statement of its own.
        "risk_lower_bound": float(methods[LOWER].compute(evidence, delta).value),
        "empirical_risk": float(evidence.selected.risk),
        "effective_candidates": float(upper.effective_candidates),
        "other_claims": with_bounds(other_claims, delta, evidence.share),
    }


def simultaneous_intervals(evidence: Evidence, delta: float) -> list[tuple[float, float]]:
    """Return an interval for each scored candidate's risk; all hold at once at level `delta`."""
    level = delta / (2 * evidence.n_finalists)
    # The winner too is taken as a rival, since the limit must not depend on who won.
    measurements = [measurement.as_rival() for measurement in evidence.measurements]
    ends = {each: (each.lower_limit(level), each.upper_limit(level)) for each in set(measurements)}
    return [ends[measurement] for measurement in measurements]


def may_be_best(evidence: Evidence, delta: float) -> list[bool]:
    """Mark the scored candidates that are not shown to be worse than the leading one.

    A truly best candidate is marked with probability at least 1 - `delta`.
    docs/theory/who-wins.md has the proof.
    """
    if not evidence.situation.has_row_losses:
        lower, upper = np.array(simultaneous_intervals(evidence, delta)).T
        return list(lower <= upper.min())
    wrong = evidence.wrong()
    won, lost = _disagreements(wrong, int(wrong.sum(axis=0).argmin()))
    level = delta / max(1, evidence.n_finalists - 1)
    # The sign test: on the rows where the two differ, is this one wrong more than half the time?
    return list(bounds.clopper_pearson_lower(lost, lost + won, level) <= 0.5)


def _disagreements(wrong: Array, position: int) -> tuple[Array, Array]:
    """Count the errors that `position` makes and each rival does not, and the reverse."""
    shared = wrong[wrong[:, position]].sum(axis=0)
    return shared[position] - shared, wrong.sum(axis=0) - shared


def error_quantile(evidence: Evidence, coverage: Any, delta: float, *, grouped: bool) -> float:
    """Bound a quantile of the selected regressor's error, at the winner's share of `delta`."""
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise ValueError(
            f"coverage must lie strictly between 0 and 1 (0.9 for 90%); got {coverage!r}."
        )
    if grouped and not evidence.selected.errors:
        raise ValueError(
            "A quantile of the error needs independent rows. With `groups` it is there only if "
            "R² or the median error decides, as these are measured on one row of each group. "
            "Or certify the share of large errors: loss=ToleranceLoss(tolerance)."
        )
    if not evidence.selected.errors:
        raise ValueError(
            "This certificate holds no regression errors. A classifier or a table of losses has "
            "none, and format 1 did not store them: for such a file, certify the model again."
        )
    coverage, level = float(coverage), delta * evidence.share
    limit = error_quantile_upper(evidence.selected.errors, coverage, level)
    if math.isinf(limit):
        needed = math.ceil(math.log(max(level, 1e-300)) / math.log(coverage))
        warn(
            f"The bound is infinite. A coverage of {coverage} needs at least {needed:,} held-out "
            "rows here, and finite predictions. Hold out more rows, or ask for less coverage.",
        )
    return limit


def excess_risk_bound(
    evidence: Evidence, upper: Method, delta: float, finalists_only: bool
) -> float:
    """Bound the selected candidate's risk less the smallest of all, at level `delta`."""
    n_unseen = evidence.n_unknown + (0 if finalists_only else evidence.n_set_aside)
    if len(evidence.measurements) + n_unseen == 1:
        return 0.0
    if evidence.situation.has_row_losses:
        return _paired_bound(evidence, delta * evidence.share, has_unseen=n_unseen > 0)
    floor = _least_limit(replace(evidence, n_unknown=n_unseen), delta / 2).value
    return max(0.0, upper.compute(evidence, delta / 2).value - floor)


def _paired_bound(evidence: Evidence, level: float, *, has_unseen: bool) -> float:
    """Bound the mean difference of 0/1 losses against each rival, and return the largest.

    Only the comparison with the truly best rival has to hold, so the rivals cost nothing.
    """
    wrong = evidence.wrong()
    n, errors = len(wrong), int(wrong[:, evidence.position].sum())
    lost, won = _disagreements(wrong, evidence.position)
    pairs = set(zip(*(np.delete(rows, evidence.position) for rows in (lost, won)), strict=True))
    if has_unseen:
        pairs.add((errors, 0))

    # The limit grows with the rows lost and falls with the rows won, so few pairs can be largest.
    largest, fewest_won = 0.0, n + 1
    for n_lost, n_won in sorted(pairs, key=lambda pair: (-pair[0], pair[1])):
        if n_won < fewest_won:
            fewest_won = n_won
            differences = np.repeat([0.0, 0.5, 1.0], [n_won, n - n_won - n_lost, n_lost])
            largest = max(largest, 2 * bounds.gaffke_upper(differences, level) - 1)
    return largest
