"""Judge a certificate's claims by the conditions of a release."""

import difflib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from sklearn.metrics import get_scorer_names

from .._guarantee import Claim, checked_delta
from .._scores import SCORE_FUNCTIONS, Criterion, Score, as_scorer, best_if_measured
from ..exceptions import NotCertifiedError
from ._printing import DOWN, as_plain, confidence, number
from ._statement import Statement

_GAIN, _DECIDING = "gain", "score"
# The keys of scores for which scikit-learn has a function, but no scorer's name.
_OTHER_KEYS = re.compile(r"cohen_kappa|f[\d.]+(_[a-z]+)?|neg_mean_(pinball_loss|tweedie_deviance)")
_ALLOW = "Pass allow_qualified=True to accept that."


@dataclass(frozen=True)
class Condition:
    """The `least` value of a score, and the best value in its units of each score that is it."""

    key: Any
    least: float
    bests: Mapping[Score, float]
    is_gain: bool = False

    @property
    def name(self) -> str:
        return as_plain(repr(self.key))

    def is_about(self, claim: Claim) -> bool:
        return claim.score in self.bests and self.is_gain == (claim.versus is not None)

    def certified(self, claim: Claim) -> float:
        """Return a claim's bound in the condition's units, in which more is better."""
        score = claim.score
        if self.is_gain:
            return claim.bound
        best = self.bests[score]
        return best - claim.bound if score.is_loss else claim.bound + (best - score.best)

    def is_met_by(self, claim: Claim) -> bool:
        if self.is_gain:
            return claim.bound > self.least
        # As the selector converts a requirement, so that rounding cannot fail one that it has met.
        if claim.score.is_loss:
            return claim.bound <= self.bests[claim.score] - self.least
        return self.certified(claim) >= self.least


def read_conditions(conditions: Any, certificate: Statement) -> list[Condition]:
    """Find the scores that each condition is about. Refuse one that no certificate could meet."""
    if not isinstance(conditions, Mapping) or not conditions:
        raise ValueError(
            "`conditions` must be a dict from scores to the least value allowed, such as "
            f"{{'accuracy': 0.9}}; got {conditions!r}."
        )
    return [_condition(key, least, certificate) for key, least in conditions.items()]


def _condition(key: Any, least: Any, certificate: Statement) -> Condition:
    if isinstance(least, bool) or not (isinstance(least, Real) and math.isfinite(least)):
        name = as_plain(repr(key))
        raise ValueError(f"The condition on {name} needs a finite number; got {least!r}.")
    scores = {claim.score for claim in certificate._claims}
    if key == _GAIN:
        return Condition(key, float(least), dict.fromkeys(scores, 0.0), is_gain=True)
    called = [score for score in scores if key is not None and score.alias == key]
    if not called and key == _DECIDING:
        called = [certificate.deciding]
    if called:
        return Condition(key, float(least), {score: _own_best(score) for score in called})
    measure = _scorer_or_loss(key, scores)
    bests = {score: best_if_measured(measure, score) for score in scores}
    return Condition(key, float(least), {s: b for s, b in bests.items() if b is not None})


def _own_best(score: Score) -> float:
    """Return the best value of the user's own scorer, which for a negated error rate is 0."""
    return score.exact_best if score.exact_name else score.best


def _scorer_or_loss(key: Any, scores: set[Score]) -> Any:
    if isinstance(key, Criterion):
        return key
    names = [*get_scorer_names(), *SCORE_FUNCTIONS]
    if callable(key) or key in names:
        return as_scorer(key)
    if isinstance(key, str) and (_OTHER_KEYS.fullmatch(key) or key in {s.key for s in scores}):
        return key
    names += [_GAIN, _DECIDING, *(score.alias for score in scores if score.alias)]
    close = difflib.get_close_matches(str(key), names, n=1)
    raise ValueError(
        f"{key!r} is neither a score's name, nor one that this certificate's scores were given, "
        f"nor a scorer.{f' Did you mean {close[0]!r}?' if close else ''} {_listed(scores)}"
    )


def _listed(scores: set[Score]) -> str:
    names = sorted({as_plain(s.name + (f" ({s.alias!r})" if s.alias else "")) for s in scores})
    return f"The claims are about: {'; '.join(names)}."


def check_conditions(
    certificate: Statement, conditions: Sequence[Condition], **options: Any
) -> None:
    """Raise NotCertifiedError with all of `_reasons_against`, if there are any."""
    reasons = _reasons_against(certificate, conditions, **options)
    if listed := "".join(f"\n- {reason}" for reason in reasons):
        raise NotCertifiedError(f"The certificate does not meet the conditions:{listed}")


def _reasons_against(
    certificate: Statement,
    conditions: Sequence[Condition],
    *,
    delta: float,
    subgroups: bool,
    allow_qualified: bool,
) -> Iterator[str]:
    """Yield every reason why the certificate does not show that the conditions are met."""
    if certificate.delta > checked_delta(delta):
        yield f"The confidence is {confidence(certificate.delta)}, not {confidence(delta)}."
    if not allow_qualified:
        for cause in certificate.approximate:
            yield f"The guarantee is approximate: {as_plain(cause)}. {_ALLOW}"
        for scope in certificate.scope:
            yield f"The claims hold only {as_plain(scope)}. {_ALLOW}"
    if subgroups and all(condition.is_gain for condition in conditions):
        yield "A gain has no claims for subgroups. Add a condition on a score."
    for condition in conditions:
        # A requirement and another claim can be about the same score and rows. Either will do.
        by_rows: dict[tuple[str | None, str | None], list[Claim]] = {(None, None): []}
        for claim in filter(condition.is_about, certificate._claims):
            if subgroups or claim.column is None:
                by_rows.setdefault((claim.column, claim.value), []).append(claim)
        if not by_rows[None, None]:
            yield _why_no_claim(condition, certificate)
            continue
        if subgroups and len(by_rows) == 1 and not condition.is_gain:
            yield f"{condition.name} has no claims for subgroups. Pass `subgroups` when certifying."
        for claims in by_rows.values():
            claims.sort(key=condition.certified, reverse=True)
            faults = [list(_faults(condition, c, certificate, allow_qualified)) for c in claims]
            yield from min(faults, key=len)


def _faults(
    condition: Condition, claim: Claim, certificate: Statement, allow_qualified: bool
) -> Iterator[str]:
    score = claim.score
    name = condition.name + (f" for {as_plain(claim.subgroup)}" if claim.subgroup else "")
    if not condition.is_met_by(claim):
        bound = number(condition.certified(claim), DOWN, percent=False)
        yield (
            f"{name} must be {'above' if condition.is_gain else 'at least'} {condition.least}, "
            f"but is only certified to be at least {bound}.{_hint_on_units(condition, score)}"
        )
    if allow_qualified:
        return
    if not score.covers_labels:
        yield f"{name} leaves out held-out labels that were not expected. {_ALLOW}"
    # A gain's measurements are differences, which do not say who reached the cap.
    measured = (certificate.evidence.selected,) if condition.is_gain else claim.measurements
    if score.is_capped and any(getattr(each, "share_at_high", 0) for each in measured):
        yield f"{name} is about the {score.name}, and held-out rows reached the cap. {_ALLOW}"


def _hint_on_units(condition: Condition, score: Score) -> str:
    if not (condition.is_gain or condition.bests[score]) and condition.least > 0:
        return " Errors are negated: an error of at most 3 is written -3."
    if score.is_rate and condition.least > 1:
        return " Write a rate as a share, such as 0.9 for 90%."
    return ""


def _why_no_claim(condition: Condition, certificate: Statement) -> str:
    if condition.is_gain:
        return "There is no claim on a gain. Pass a `baseline` when certifying."
    scores = {claim.score for claim in certificate._claims}
    reason = f"There is no claim on {condition.name}. {_listed(scores)}"
    if any(condition.key == s.key and not s.is_metric for s in scores):
        return (
            f"{reason} That name leaves a setting open, so use its key of `scoring`, or a scorer."
        )
    if any(s.is_metric and s.criterion is None and s.chosen_classes is None for s in scores):
        return (
            f"{reason} The file holds too little to tell which classes they are about. If you "
            f"know that of the deciding score, call it {_DECIDING!r}."
        )
    if any(score.criterion and score.criterion.positive_class is not None for score in scores):
        return f"{reason} For a positive class other than 1, use its key of `scoring`, or a scorer."
    return reason
