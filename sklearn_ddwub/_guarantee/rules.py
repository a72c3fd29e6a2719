"""The rules that pick a winner.

A bound is valid only for the rule that was fixed before the held-out rows were seen. So one object
both ranks the candidates and says what share of delta its winner gets, for the selector and for
the ``certify`` functions alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._scores import Measurement
from ..bounds import Floats
from .requirements import Measured, Requirement, RequirementTests, Uncapped, least_margin, passes


class Rule(ABC):
    """How the winner is picked: the least rank wins, and the lower index breaks a tie."""

    # What a stored certificate calls the rule.
    name: ClassVar[str]
    # Whether the certified loss is what selects, so that a candidate needs it for a rank.
    by_loss: bool = False
    # Whether the held-out rows take part in the choice.
    uses_holdout: ClassVar[bool] = True
    # What the guarantee needs to be fixed beforehand, beside the candidates and the method.
    rests_on: ClassVar[str] = "their order"

    def rank(
        self, index: int, measurement: Measurement | None, score: float, delta: float
    ) -> float:
        """Rank one candidate. `score` is the score that selects, of which more is better."""
        return float(self._ranks([index], [measurement], np.array([score]), delta)[0])

    def ranks(self, measurements: Mapping[int, Measurement], delta: float) -> dict[int, float]:
        """Rank all candidates, where no score but the measured one selects."""
        indices, measured = list(measurements), list(measurements.values())
        scores = -np.array([measurement.risk for measurement in measured])
        return dict(zip(indices, self._ranks(indices, measured, scores, delta), strict=True))

    def with_finalists(self, weights: ArrayLike) -> "Rule":
        """Return the rule for the finalists that cross-validation gave these weights."""
        return self

    def weight(self, winner: int, finalists: Sequence[int]) -> float:
        """Return the winner's prior weight among the candidates that met the held-out rows."""
        return 1.0

    def share(self, weight: float, n_finalists: int) -> float:
        """Return the winner's share of delta in the tightest union bound that the rule allows."""
        return 1 / n_finalists

    @abstractmethod
    def wording(self, best: str) -> str:
        """Return the end of a sentence that starts "It was selected".

        `best` is a phrase such as "highest held-out F1".
        """

    def _ranks(
        self, indices: Sequence[int], measurements: Sequence[Any], scores: Floats, delta: float
    ) -> Floats:
        return np.where(np.isnan(scores), np.inf, -scores)


@dataclass(frozen=True)
class LeastLoss(Rule):
    """The candidate with the least certified loss on the held-out rows wins."""

    name: ClassVar[str] = "least-loss"
    by_loss = True

    def wording(self, best: str) -> str:
        return f"for the {best}"

    def _ranks(
        self, indices: Sequence[int], measurements: Sequence[Any], scores: Floats, delta: float
    ) -> Floats:
        return np.array([measurement.risk for measurement in measurements])


@dataclass(frozen=True)
class BestScore(Rule):
    """Another score picks the winner on the held-out rows, or a callable does."""

    name: ClassVar[str] = "other"

    def wording(self, best: str) -> str:
        return "by the search's own scoring or refit"


@dataclass(frozen=True)
class Prior(Rule):
    """The candidate with the smallest upper limit at its weight's share of delta wins.

    `weights` is None until cross-validation has set them, and again in a certificate, which keeps
    only the winner's.
    """

    weights: tuple[float, ...] | None = None

    name: ClassVar[str] = "prior"
    rests_on: ClassVar[str] = "any preference among them"
    by_loss = True

    def with_finalists(self, weights: ArrayLike) -> "Prior":
        return Prior(tuple(np.asarray(weights, dtype=float).tolist()))

    def weight(self, winner: int, finalists: Sequence[int]) -> float:
        # Which candidates remain does not depend on the held-out rows, so they share all of delta.
        mass = self._weights_of(finalists).sum()
        return min(1.0, float(self._weights_of([winner])[0] / mass)) if mass else 0.0

    def share(self, weight: float, n_finalists: int) -> float:
        return weight

    def wording(self, best: str) -> str:
        return "for the best bound, given the weights that were set beforehand"

    def _ranks(
        self, indices: Sequence[int], measurements: Sequence[Any], scores: Floats, delta: float
    ) -> Floats:
        levels = delta * self._weights_of(indices)
        limits = type(measurements[0]).ranking_limits(measurements, levels)
        return np.where(levels > 0, limits, np.inf)

    def _weights_of(self, indices: Sequence[int]) -> Floats:
        if self.weights is None:
            raise RuntimeError("The prior has no weights yet: call with_finalists first.")
        return np.array([self.weights[index] for index in indices])


@dataclass(frozen=True)
class Preselected(Rule):
    """The winner is picked without the held-out rows, and so gets all of delta."""

    name: ClassVar[str] = "preselected"
    uses_holdout: ClassVar[bool] = False

    def share(self, weight: float, n_finalists: int) -> float:
        return 1.0

    def wording(self, best: str) -> str:
        return "by cross-validation, without the held-out rows"


class Contenders(Protocol):
    """Follows results under requirements, which may come in any order."""

    def add(
        self, index: int, measured: Measured | None, uncapped: Uncapped, rank: float
    ) -> set[int]:
        """Take in one more candidate, and return those so far that may still win."""


@dataclass(frozen=True)
class RequirementRule(Rule):
    """Of the candidates that are `eligible` under the `requirements`, the least rank wins.

    With probability at least 1 - `alpha`, all that pass truly meet them. A certificate keeps the
    rule without its fields, since its claims and its `RequirementTests` say the same.
    """

    requirements: tuple[Requirement, ...] = ()
    by_loss: bool = True

    rests_on: ClassVar[str] = "the requirements"
    # What an error says of the `closest` candidate.
    was_closest: ClassVar[str] = "came closest"

    @abstractmethod
    def tests(
        self, measured: Mapping[int, Measured | None], uncapped: Mapping[int, Uncapped]
    ) -> RequirementTests:
        """Put in order the candidates that met the held-out rows; None stands for a failure."""

    @abstractmethod
    def passed(self, tests: RequirementTests, alpha: float) -> list[int]:
        """Return the candidates that are certified to meet the requirements."""

    @abstractmethod
    def closest(self, tests: RequirementTests, alpha: float) -> tuple[int, float]:
        """Return the candidate that came closest when none passed, and the level that it had."""

    @abstractmethod
    def contenders(self, alpha: float) -> Contenders:
        """Start to follow results, so that few models are kept."""

    def eligible(self, tests: RequirementTests, alpha: float) -> list[int]:
        """Return those that passed, and whose held-out results need no cap to be good enough."""
        passed = self.passed(tests, alpha)
        return [index for index in passed if self.meets_uncapped(tests.uncapped[index])]

    def meets_uncapped(self, uncapped: Uncapped) -> bool:
        """Return whether a candidate's results reach every required value without the caps."""
        return all(map(Requirement.is_met_uncapped, self.requirements, uncapped))

    def margin(self, measured: Measured, alpha: float) -> float:
        """Return a number that grows with a candidate's chance of passing."""
        return least_margin(self.requirements, measured, alpha)


@dataclass(frozen=True)
class Holm(RequirementRule):
    """Holm's procedure tests all `n_candidates`, and the best of those that pass wins."""

    n_candidates: int = 0

    name: ClassVar[str] = "holm"

    def wording(self, best: str) -> str:
        return "as the best of those that are certified to meet the requirements"

    def tests(
        self, measured: Mapping[int, Measured | None], uncapped: Mapping[int, Uncapped]
    ) -> RequirementTests:
        everyone = range(self.n_candidates)
        return RequirementTests((*everyone,), (*map(measured.get, everyone),), uncapped)

    def passed(self, tests: RequirementTests, alpha: float) -> list[int]:
        waiting = dict(zip(tests.candidates, tests.results, strict=True))
        # Every step after the first needs a test passed at one level to be passed at any larger.
        steps_down = all(measurement.is_monotone for measurement in tests.measurements)
        while waiting:
            level = alpha / len(waiting)
            verdicts = {m: passes(self.requirements, m, level) for m in {*waiting.values()}}
            waiting = {index: each for index, each in waiting.items() if not verdicts[each]}
            if not (steps_down and any(verdicts.values())):
                break
        return [index for index in tests.candidates if index not in waiting]

    def closest(self, tests: RequirementTests, alpha: float) -> tuple[int, float]:
        level = alpha / len(tests.candidates)
        margins = {
            index: least_margin(self.requirements, measured, level)
            for index, measured in zip(tests.candidates, tests.results, strict=True)
            if measured
        }
        return max(margins, key=margins.__getitem__), level

    def contenders(self, alpha: float) -> Contenders:
        return _HolmContenders(self, alpha)

    def _ranks(
        self, indices: Sequence[int], measurements: Sequence[Any], scores: Floats, delta: float
    ) -> Floats:
        ranking = LeastLoss() if self.by_loss else BestScore()
        return ranking._ranks(indices, measurements, scores, delta)


class _HolmContenders:
    """The best that is sure to pass, and any better one that passes if enough others do."""

    def __init__(self, rule: Holm, alpha: float) -> None:
        self._rule, self._alpha = rule, alpha
        self._places: dict[int, tuple[float, int]] = {}
        self._to_beat = (inf, rule.n_candidates)

    def add(
        self, index: int, measured: Measured | None, uncapped: Uncapped, rank: float
    ) -> set[int]:
        rule, place = self._rule, (rank, index)
        if measured and rule.meets_uncapped(uncapped) and place < self._to_beat:
            if passes(rule.requirements, measured, self._alpha / rule.n_candidates):
                self._to_beat = place  # it passes whatever the others do
                self._places = {j: each for j, each in self._places.items() if each < place}
                self._places[index] = place
            elif passes(rule.requirements, measured, self._alpha):
                self._places[index] = place
        return set(self._places)


@dataclass(frozen=True)
class FixedSequence(RequirementRule):
    """Candidates are tested in an `order` set on the training rows, until one does not pass.

    The last that is eligible wins. Each test has the requirements' whole share of delta.
    """

    order: tuple[int, ...] = ()

    name: ClassVar[str] = "sequence"
    rests_on: ClassVar[str] = "the requirements, the order of the tests"
    was_closest: ClassVar[str] = "was tested first, as the likeliest to pass"

    def wording(self, best: str) -> str:
        return "as the best in cross-validation of those certified to meet the requirements"

    def tests(
        self, measured: Mapping[int, Measured | None], uncapped: Mapping[int, Uncapped]
    ) -> RequirementTests:
        # One that failed without the held-out rows is skipped, which those rows cannot have caused.
        order = tuple(index for index in self.order if index in measured)
        return RequirementTests(order, tuple(measured[j] for j in order), uncapped)

    def passed(self, tests: RequirementTests, alpha: float) -> list[int]:
        for position, measured in enumerate(tests.results):
            if not passes(self.requirements, measured, alpha):
                return list(tests.candidates[:position])
        return list(tests.candidates)

    def closest(self, tests: RequirementTests, alpha: float) -> tuple[int, float]:
        return tests.candidates[0], alpha

    def contenders(self, alpha: float) -> Contenders:
        return _SequenceContenders(self, alpha)

    def _ranks(
        self, indices: Sequence[int], measurements: Sequence[Any], scores: Floats, delta: float
    ) -> Floats:
        return -np.array([self.order.index(index) for index in indices], dtype=float)


class _SequenceContenders:
    """Those that are eligible, unless the tests are sure to go on to another that is."""

    def __init__(self, rule: FixedSequence, alpha: float) -> None:
        self._rule, self._alpha = rule, alpha
        self._following = dict(zip(rule.order, (*rule.order[1:], None), strict=True))
        self._eligible: set[int] = set()
        # These cannot win, but the tests go on past them.
        self._only_capped: set[int] = set()

    def add(
        self, index: int, measured: Measured | None, uncapped: Uncapped, rank: float
    ) -> set[int]:
        if passes(self._rule.requirements, measured, self._alpha):
            if self._rule.meets_uncapped(uncapped):
                self._eligible.add(index)
            else:
                self._only_capped.add(index)
        return {j for j in self._eligible if not self._is_overtaken(j)}

    def _is_overtaken(self, index: int) -> bool:
        later = self._following[index]
        while later is not None and later in self._only_capped:
            later = self._following[later]
        return later in self._eligible


RULES = {
    rule.name: rule
    for rule in (LeastLoss(), BestScore(), Prior(), Preselected(), Holm(), FixedSequence())
}


def choose_rule(
    *,
    by_loss: bool,
    cross_validated: bool = False,
    prior: Any = None,
    n_candidates: int,
    keys: Sequence[Any] | None = None,
    requirements: Collection[Requirement] = (),
) -> Rule:
    """Return the rule for a search. `by_loss` says that the certified loss is what selects.

    A `prior` that is a mapping or a Series is matched to the candidates' `keys`.
    """
    if requirements:
        if prior is not None:
            raise ValueError(
                "`require` cannot be used with `prior`: each has its own way to pick the winner. "
                "Leave `prior` out."
            )
        asked = tuple(requirements), by_loss
        return FixedSequence(*asked) if cross_validated else Holm(*asked, n_candidates)
    if prior is not None and cross_validated:
        raise ValueError(
            "`prior` cannot be used with several splits, which set the prior themselves. Leave "
            "`prior` out."
        )
    if cross_validated:
        return Prior() if by_loss else Preselected()
    if prior is not None:
        return Prior().with_finalists(_normalised(prior, n_candidates, keys))
    return LeastLoss() if by_loss else BestScore()


def _normalised(prior: Any, n_candidates: int, keys: Sequence[Any] | None) -> Floats:
    """Return `prior` as weights that sum to 1."""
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
