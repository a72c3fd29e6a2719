"""What ``require=`` asks of a candidate, and the test of one candidate against it.

A candidate passes at a level if, for every requirement, its one-model limit at that level reaches
the required value. One that truly misses a requirement passes only if that one limit is wrong, so
several requirements need no split of the level. `_rules` says which level each candidate gets.

The test of a capped score is about the capped score. So a winner must also reach the required value
without the cap, on the held-out rows. That narrows the choice, and is no part of the guarantee.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

from .._scores import (
    MULTILABEL_SCORES,
    Array,
    Loss,
    Measurement,
    Objective,
    PositiveLabelError,
    Response,
    Score,
    as_scorer,
    dense,
    in_units_of,
)
from .claims import Claim

Measured = tuple[Measurement, ...]
"""One candidate's measurement for each requirement."""

Uncapped = tuple[float | None, ...]
"""One candidate's empirical risk without the cap for each requirement; None where there is none."""

ObjectiveFor = Callable[[Any, Any], Objective | None]
"""Says what would be certified for a scorer and a ``loss``."""


class RequiredScores(NamedTuple):
    """One candidate's results on some rows, for each requirement."""

    measured: Measured
    uncapped: Uncapped

    @classmethod
    def of(
        cls,
        objectives: Sequence[Objective],
        truths: Sequence[Array],
        groups: Array | None,
        respond: Callable[[Objective], Response],
    ) -> "RequiredScores":
        """Measure the responses that a candidate gives for the objectives."""
        measured, uncapped = [], []
        for objective, truth in zip(objectives, truths, strict=True):
            values, classes = respond(objective)
            measurement = objective.measure(truth, values, classes=classes, groups=groups)
            measured.append(measurement.as_winner())
            uncapped.append(objective.uncapped_risk(truth, values, classes=classes, groups=groups))
        return cls(tuple(measured), tuple(uncapped))


@dataclass(frozen=True)
class Requirement:
    """A score must be at least `value`, or a loss at most `value`."""

    score: Score
    value: float

    def reads_like(self, other: "Requirement") -> bool:
        """Return whether a report could not tell the two apart."""
        return (self.score.name, self.value) == (other.score.name, other.value)

    def slack(self, risk: float) -> float:
        """Return by how much a risk is better than required."""
        excess = self.score.value(risk) - self.value
        return -excess if self.score.is_loss else excess

    def is_met(self, measurement: Measurement, alpha: float) -> bool:
        """Return whether the limit at `alpha` reaches the required value."""
        return self.slack(measurement.upper_limit(alpha)) >= 0

    def is_met_uncapped(self, risk: float | None) -> bool:
        """Return whether an empirical risk without the cap, if any, reaches the required value."""
        return risk is None or self.slack(risk) >= 0

    def margin(self, measurement: Measurement, alpha: float) -> float:
        """Return the observed slack over the width of the limit: from 1 up, the test is passed."""
        width = measurement.upper_limit(alpha) - measurement.risk
        if not (measurement.is_defined and width < math.inf):
            return -math.inf
        return self.slack(measurement.risk) / max(width, 1e-12)


def passes(requirements: Sequence[Requirement], measured: Measured | None, alpha: float) -> bool:
    """Test one candidate. One that has no measurements does not pass."""
    return measured is not None and all(
        requirement.is_met(measurement, alpha)
        for requirement, measurement in zip(requirements, measured, strict=True)
    )


def least_margin(requirements: Sequence[Requirement], measured: Measured, alpha: float) -> float:
    """Return the margin of the requirement that a candidate is likeliest to fail."""
    pairs = zip(requirements, measured, strict=True)
    return min(requirement.margin(measurement, alpha) for requirement, measurement in pairs)


@dataclass(frozen=True)
class RequirementTests:
    """What the tests are repeated from.

    `results` has the measurements of each of the `candidates`, which are positions among all the
    names, in the order of testing. It has None for a candidate that failed.

    `uncapped` is by candidate. Only the choice among those that pass reads it, so a file does not
    keep it.
    """

    candidates: tuple[int, ...]
    results: tuple[Measured | None, ...] = field(repr=False)
    uncapped: Mapping[int, Uncapped] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        sizes = {len(measured) for measured in self.results if measured is not None}
        is_whole = len(self.results) == len(self.candidates) == len(set(self.candidates))
        if not is_whole or len(sizes) > 1:
            raise ValueError("The tests of the requirements do not match the candidates.")

    @property
    def measurements(self) -> list[Measurement]:
        """Every measurement of every candidate."""
        return [each for measured in self.results for each in measured or ()]

    def of(self, candidate: int) -> Measured:
        """Return a candidate's measurements; none if it failed."""
        return self.results[self.candidates.index(candidate)] or ()


def read_requirements(
    require: Any,
    objective_for: ObjectiveFor,
    y: Any,
    *,
    loss: Any,
    scorers: Mapping[str, Any],
    deciding: Objective | None,
) -> dict[Requirement, Objective]:
    """Read the ``require`` parameter, and say how each requirement is measured.

    `y` holds the held-out targets. A key is looked up in `scorers` first. `loss` gives its cap to
    a requirement on the same errors, which keeps its own units. `deciding` gives its positive class
    to an error's advice.
    """
    if require is None:
        return {}
    if not isinstance(require, Mapping) or not all(map(_is_finite, require.values())):
        raise ValueError(
            "`require` must be a dict from scores to the least value allowed, such as "
            f"{{'precision': 0.9}}; got {require!r}."
        )
    found: dict[Requirement, Objective] = {}
    for key, least in require.items():
        try:
            objective = _objective(objective_for, scorers.get(key) or key, loss)
            if objective is None:
                raise ValueError(f"this score cannot be certified here. {_what_can(deciding, y)}")
            alias = key if isinstance(key, str) else None
            objective = replace(objective.with_fixed_classes(), alias=alias)
            requirement = _requirement(objective, objective.prepare(y), float(least))
        except ValueError as error:
            why = str(error)
            if isinstance(error, PositiveLabelError):
                positive = deciding.criterion.positive_class if deciding else None
                why = error.advice(f"require={{{{}}: {least:g}}}", positive)
            raise ValueError(f"Cannot require {key!r} to be at least {least:g}: {why}") from error
        criteria = [found[other].criterion for other in found if other.value == requirement.value]
        if objective.criterion in criteria:
            continue
        # Two scores can read alike, as averages over different classes do.
        if any(other.reads_like(requirement) for other in found):
            requirement = replace(requirement, score=requirement.score.marked(len(found) + 1))
        found[requirement] = replace(objective, keeps_errors=False)
    return found


def _objective(objective_for: ObjectiveFor, scoring: Any, loss: Any) -> Objective | None:
    scorer = as_scorer(scoring)
    if scorer is not None:
        with suppress(ValueError):  # `loss` may have nothing to do with this score
            capped = objective_for(scorer, in_units_of(scorer, loss))
            if capped and capped.is_the_score:
                return capped
        if (objective := objective_for(scorer, None)) and objective.is_the_score:
            return objective
    return None


def _what_can(deciding: Objective | None, y: Any) -> str:
    has_several_outputs = dense(y)[:1].size > 1
    if has_several_outputs and deciding and not deciding.criterion.compares_numbers:
        return MULTILABEL_SCORES
    return "The log loss needs loss=LogLoss(cap=...). The manual's page on losses lists the scores."


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _requirement(objective: Objective, truth: Array, least: float) -> Requirement:
    criterion, best = objective.criterion, objective.best
    if least >= best:
        fix = (
            "Give a value below that, such as 0.9 for 90%."
            if best
            else "It is a negated error, so an error of at most 3 is written -3."
        )
        raise ValueError(f"its best value is {best:g}, which no sample can prove. {fix}")
    if isinstance(criterion, Loss) and criterion.is_capped:
        worst = objective.risk_of_mean(criterion.loss_range[1])
        if best - least >= worst:
            raise ValueError(
                f"the {criterion.name} is never above {worst:.7g}, so every model would pass. "
                f"Require a smaller error{', or raise the cap with `loss`' * criterion.takes_cap}."
            )
    score = objective.score(truth)
    return Requirement(score, best - least if score.is_loss else least)


def requirements_in(claims: Sequence[Claim]) -> tuple[Requirement, ...]:
    """Return the requirements that a certificate's claims state."""
    return tuple(Requirement(c.score, c.required) for c in claims if c.required is not None)
