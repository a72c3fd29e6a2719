"""Put a certificate's claims to the test of new rows.

The certificate alone decides which claims get a part of delta, and their terms depend on no later
row. So a longer log never changes an earlier verdict. docs/theory/alarm.md has the proof.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from .._guarantee import Claim
from .._scores import Array, ErrorCount, MeanLoss, Objective, Response, Score, Terms
from ..bounds import first_alarm
from ._log import Log, check_known
from ._objectives import objective_of
from ._old.files import is_top_k_error
from ._statement import Statement

# The keys of one class's ratios, for a file that only names its scores.
_WITH_TERMS = re.compile(r"precision|recall|sensitivity|specificity|npv|f[\d.]+|jaccard")
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Watch:
    """What the log says of one claim. `ends` has the log's length at each of the `terms`."""

    claim: Claim
    is_monitored: bool
    n_samples: int = 0
    observed: float = math.nan
    first_row: int | None = None
    terms: Terms = field(default_factory=lambda: Terms(np.empty(0), np.empty(0)))
    ends: Array = field(default_factory=lambda: np.arange(0))

    @property
    def status(self) -> str:
        if not self.is_monitored:
            return "not monitored"
        return "not contradicted" if self.first_row is None else "contradicted"

    def values_between(self, starts: Array, stops: Array) -> Array:
        """Return the score of the terms from each start up to its stop; NaN where there is none."""
        losses, sizes = (np.append(0, each.cumsum()) for each in self.terms[:2])
        totals = zip(losses[stops] - losses[starts], sizes[stops] - sizes[starts], strict=True)
        return np.array([_value(self.claim, *each) for each in totals])


class _Measurable(NamedTuple):
    """The log as one score reads it."""

    objective: Objective
    truth: Any
    response: Response

    def take(self, rows: Array) -> "_Measurable":
        truth = None if self.truth is None else self.truth[rows]
        return _Measurable(self.objective, truth, self.response.take(rows))


def watch(certificate: Statement, log: Log, loss: Any) -> list[Watch]:
    """Run the alarm for each claim that has one, with equal parts of delta."""
    claims = certificate._claims
    has_part = [_can_be_contradicted(claim, certificate.grouped) for claim in claims]
    scores = [claim.score for claim, part in zip(claims, has_part, strict=True) if part]
    alpha = certificate.delta / max(1, len(scores))
    measurable = _read_for(scores if log.n_rows else [], log, loss, certificate.grouped)

    watches = []
    for claim, part in zip(claims, has_part, strict=True):
        is_monitored = part and (claim.column is None or bool(log.subgroups))
        if is_monitored and log.rows_in(claim.column, claim.value).size:
            watches.append(_run(claim, measurable[claim.score], log, alpha))
        else:
            watches.append(Watch(claim, is_monitored))
    return watches


def _can_be_contradicted(claim: Claim, grouped: bool) -> bool:
    if claim.versus is not None or not claim.measurements:
        return False
    score, certified = claim.score, claim.measurements[0]
    if score.criterion is not None:
        has_terms = objective_of(score, grouped=grouped).has_terms
    else:
        key = score.key if score.covers_labels else None
        is_listed = not grouped if key == "roc_auc" else bool(_WITH_TERMS.fullmatch(key or ""))
        has_terms = is_listed or isinstance(certified, ErrorCount | MeanLoss)
    least, worst = certified.in_units(0.0), certified.in_units(1.0)
    return has_terms and least < _certified_risk(claim) < worst - _ROUNDING * claim.scale


def _read_for(scores: list[Score], log: Log, loss: Any, grouped: bool) -> dict[Score, _Measurable]:
    """Read the log once for each score."""
    found = {s: _objective_and_classes(s, log, loss, grouped) for s in dict.fromkeys(scores)}
    log.check_serves([objective for objective, _ in found.values()])
    for score in found:
        # Otherwise the held-out rows had other labels too, and the claim allows for them.
        if score.classes and score.covers_labels:
            check_known(log.y, score.classes, "y_true")
    return {
        score: _Measurable(objective, objective.prepare(log.y), log.response(objective, classes))
        for score, (objective, classes) in found.items()
    }


def _objective_and_classes(
    score: Score, log: Log, loss: Any, grouped: bool
) -> tuple[Objective, Any]:
    classes: Any = score.classes or None
    is_about_classes = score.is_metric or is_top_k_error(score.risk_name)
    if classes is None and score.criterion is None and is_about_classes:
        classes = log.classes(score.name)
    objective = objective_of(score, loss, grouped=grouped, classes=classes)
    is_described = objective.criterion.stored_as is not None  # a custom loss is told no classes
    if classes is None and is_described and "predict" not in objective.response_methods:
        classes = log.classes(score.name)
    return objective, classes


def _run(claim: Claim, whole: _Measurable, log: Log, alpha: float) -> Watch:
    rows = log.rows_in(claim.column, claim.value)
    objective, truth, response = whole.take(rows)
    terms = objective.terms(truth, response, claim.measurements[0])
    n_samples, ends = len(rows), rows[terms.block - 1 :: terms.block] + 1
    if log.groups is not None:
        present, codes = np.unique(log.groups[rows], return_inverse=True)
        terms, n_samples = terms.per_group(codes), len(present)
        ends = log.groups.searchsorted(present, side="right")

    if terms.block == 1:
        observed = _value(claim, terms.losses.sum(), terms.sizes.sum())
    else:  # the blocks leave out most pairs of rows
        measured = objective.measure(truth, response.values, classes=response.classes)
        observed = claim.score.value(measured.risk) if measured.is_defined else math.nan
    first = first_alarm(terms.losses, _scaled_risk(claim), alpha, sizes=terms.sizes)
    first_row = None if first is None else int(ends[first - 1])
    return Watch(claim, True, n_samples, observed, first_row, terms, ends)


def _certified_risk(claim: Claim) -> float:
    return claim.bound if claim.score.is_loss else claim.score.best - claim.bound


def _scaled_risk(claim: Claim) -> float:
    """Return the claim's bound on the terms' scale, which undoes any range and any root."""
    in_units, risk = claim.measurements[0].in_units, _certified_risk(claim)
    return float(brentq(lambda share: in_units(share) - risk, 0, 1, xtol=1e-300, maxiter=2000))


def _value(claim: Claim, loss: float, size: float) -> float:
    """Return the score that these totals of terms stand for, in the claim's units."""
    if size <= 0:
        return math.nan
    return float(claim.score.value(claim.measurements[0].in_units(loss / size)))
