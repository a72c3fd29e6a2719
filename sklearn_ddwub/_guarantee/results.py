"""The one record of held-out results, which the selector and the ``certify`` functions all build.

It names the winner, and gives the evidence that every number of a certificate is computed from.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._scores import Array, Measurement, Objective, Response
from ..bounds import check_delta, check_seed, seed_may_repeat, tie_order
from .claims import Levels, share_delta
from .evidence import Evidence, Situation, pack_table, unpack_bits, unpack_table
from .methods import check_bound
from .requirements import RequiredScores, RequirementTests
from .rules import RULES, Prior, RequirementRule, Rule
from .subgroups import SubgroupColumn

Origin = Literal["one split", "folds", "trained", "partly trained"]
"""How a selector trained and compared the candidates, or that all or some came trained."""

Respond = Callable[[int, Objective], Response | None]
"""Gives the held-out response of the candidate at an index, or None if it has none to measure."""


def checked_delta(delta: Any) -> float:
    """Return `delta` as a float strictly between 0 and 1."""
    if not isinstance(delta, Real):
        raise TypeError(f"delta must be a number between 0 and 1 (0.05 for 95%); got {delta!r}.")
    return check_delta(float(delta))


@dataclass(frozen=True)
class Request:
    """What is to be certified and how, all fixed before the held-out rows are seen."""

    objective: Objective | None
    rule: Rule
    delta: float
    bound: str
    seed: int
    # How each of the rule's requirements is measured.
    required: tuple[Objective, ...] = ()
    # What else is to be claimed of the winner.
    other_scores: tuple[Objective, ...] = ()
    has_subgroups: bool = False
    baseline_name: str | None = None

    @property
    def has_others(self) -> bool:
        """Whether there will be claims beside the requirements and the deciding one."""
        return bool(self.other_scores) or self.has_subgroups or self.baseline_name is not None

    @property
    def levels(self) -> Levels:
        """The parts of delta. A rule ranks at the deciding claim's."""
        return share_delta(
            self.delta, has_requirements=bool(self.required), has_others=self.has_others
        )

    def seeded(self, fingerprint: str | None = None) -> Self:
        """Give all scores one draw of rows from the groups, where they need one."""
        return replace(
            self,
            objective=self.objective and self.objective.seeded(self.seed, fingerprint),
            required=tuple(each.seeded(self.seed, fingerprint) for each in self.required),
            other_scores=tuple(each.seeded(self.seed, fingerprint) for each in self.other_scores),
        )

    @classmethod
    def checked(
        cls,
        objective: Objective | None,
        rule: Rule,
        *,
        delta: Any,
        bound: Any,
        random_state: Any,
        **claims: Any,
    ) -> Self:
        """Refuse a certificate that could not be issued."""
        delta = checked_delta(delta)
        check_bound(bound, Situation(objective.kind, rule) if objective else None)
        return cls(objective, rule, delta, str(bound), check_seed(random_state), **claims)


@dataclass(frozen=True)
class HoldoutSample:
    """The held-out rows. Results that the user has measured come without the targets `y`.

    `groups` are codes from 0 up. `weighted` says that the selecting score was weighted, which the
    certified risk is not. `baseline` is what the baseline gave for these rows.
    """

    n_rows: int
    y: Any = None
    groups: Array | None = None
    weighted: bool = False
    subgroups: tuple[SubgroupColumn, ...] = ()
    baseline: Response | None = None

    @property
    def n_samples(self) -> int:
        """The number of rows, or of groups."""
        return self.n_rows if self.groups is None else int(self.groups.max()) + 1

    @property
    def units(self) -> str:
        """What `n_samples` counts."""
        return "rows" if self.groups is None else "groups"


class Choice(NamedTuple):
    """The winner. Under requirements there may be none, and the `eligible` ones passed `tests`."""

    winner: int | None
    tests: RequirementTests | None = None
    eligible: Sequence[int] = ()


class Order(NamedTuple):
    """The order in which measured candidates are taken, which breaks ties.

    `bits` is their packed table in that order, if it had to be rearranged. `may_repeat` says that
    the order was drawn from rows too orderly to give a fresh seed.
    """

    indices: list[int]
    bits: bytes | None = None
    may_repeat: bool = False


@dataclass(frozen=True)
class HeldOutResults:
    """What the candidates did on the held-out rows. A candidate is its index in `names`.

    Attributes
    ----------
    request, sample, names, origin
        What was asked for, on which rows, and of which candidates.
    measurements : mapping
        Of the certified loss, in the order of the indices.
    are_abridged : bool
        Whether those hold only what a rank needs, so that the winner is to be measured again.
    bits : bytes, optional
        The candidates' 0/1 losses as one packed table, where the measurements lack them.
    ranks : mapping, optional
        Those that the rule gave the candidates that may win. By default from the measurements.
    required : mapping
        The required scores of each candidate that met the rows, or None if it failed there.
    unknown, set_aside : collection
        The candidates that met the rows but have no measurement, and those that were dropped
        without the rows. Any other failed before it met them, and does not count.
    """

    request: Request
    sample: HoldoutSample
    names: Sequence[str]
    measurements: Mapping[int, Measurement]
    origin: Origin = "trained"
    are_abridged: bool = False
    bits: bytes | None = None
    ranks: Mapping[int, float] | None = None
    required: Mapping[int, RequiredScores | None] = field(default_factory=dict)
    unknown: Collection[int] = ()
    set_aside: Collection[int] = ()

    @cached_property
    def objective(self) -> Objective:
        """The deciding objective. It is not exactly the score that selects, if that is weighted."""
        if (objective := self.request.objective) is None:
            raise ValueError("There is no bounded loss to certify.")
        return replace(objective, exact_score=None) if self.sample.weighted else objective

    @cached_property
    def truth(self) -> Array:
        """The targets, as the deciding objective reads them."""
        return self.objective.prepare(self.sample.y)

    @cached_property
    def choice(self) -> Choice:
        """Test any requirements, and name the winner: the first with the least rank."""
        rule, levels = self.request.rule, self.request.levels
        ranks = rule.ranks(self.measurements, levels.deciding) if self.ranks is None else self.ranks

        def best_of(indices: Iterable[int]) -> int | None:
            return min(indices, key=ranks.__getitem__, default=None)

        if isinstance(rule, RequirementRule):
            tests = self._tests(rule)
            eligible = rule.eligible(tests, levels.requirements)
            return Choice(best_of(sorted(eligible)), tests, eligible)
        if rule.by_loss and self.origin == "trained":
            # Ties fall by the drawn order. No model can have been dropped, as none was fitted.
            return Choice(best_of(self.order.indices))
        return Choice(best_of(sorted(ranks)))

    @cached_property
    def order(self) -> Order:
        """Keep a grid's own order, and draw one for candidates that came trained.

        The replay bound needs an order that ignores the results, and trained models may have been
        sorted by them. No other bound depends on the order.
        """
        indices, situation = list(self.measurements), self._situation
        may_be_sorted = self.origin in ("trained", "partly trained")
        has_replay = situation.has_table and not isinstance(situation.rule, Prior | RequirementRule)
        if not (may_be_sorted and has_replay and (bits := self._table())):
            return Order(indices)
        # Only their names can tell identical columns apart, whatever order they came in.
        by_name = np.array(sorted(range(len(indices)), key=lambda j: self.names[indices[j]]))
        table = unpack_table(bits, len(indices)).take(by_name, axis=1)
        targets = [self._positives()] if situation.has_predictions else []
        shuffle = tie_order(table, *targets, random_state=self.request.seed)
        return Order(
            [indices[j] for j in by_name[shuffle]],
            pack_table(table.take(shuffle, axis=1)),
            _are_too_orderly(np.column_stack([np.packbits(table, axis=1), *targets])),
        )

    @cached_property
    def constant_risk(self) -> float | None:
        """The risk of the best constant prediction, where that is a rival to the winner."""
        winner = self.choice.winner
        # A constant need not meet the requirements.
        if winner is None or self.choice.tests or not self.measurements[winner].is_defined:
            return None
        return self.objective.constant_risk(self.truth, self.sample.groups)

    def evidence(self, winner: int, respond: Respond) -> Evidence:
        """Gather what the deciding bound is computed from."""
        rule, seed, scored = self.request.rule, self.request.seed, self.order.indices
        selected = self.measurements[winner]
        if self.are_abridged and (response := respond(winner, self.objective)):
            selected = self.objective.measure(
                self.truth, response.values, classes=response.classes, groups=self.sample.groups
            )
        kept = (
            selected.as_winner() if index == winner else self.measurements[index].as_rival()
            for index in scored
        )
        evidence = Evidence(
            self.objective.kind,
            tuple(each.seeded(seed) for each in kept),
            scored.index(winner),
            RULES[rule.name],
            rule.weight(winner, [*scored, *self.unknown]),
            n_unknown=len(self.unknown),
            n_set_aside=len(self.set_aside),
            random_state=seed,
            tests=self.choice.tests,
        )
        if not evidence.situation.has_table:
            return evidence
        table = self.order.bits or self._table()
        if evidence.situation.has_row_losses:
            return replace(evidence, bits=table)
        return _with_predictions(evidence, table, self._positives())

    @property
    def _situation(self) -> Situation:
        return Situation(self.objective.kind, self.request.rule)

    def _tests(self, rule: RequirementRule) -> RequirementTests:
        seed, scored = self.request.seed, self.required.items()
        return rule.tests(
            {
                index: None if scores is None else tuple(m.seeded(seed) for m in scores.measured)
                for index, scores in scored
            },
            {index: () if scores is None else scores.uncapped for index, scores in scored},
        )

    def _table(self) -> bytes:
        """Return which candidates got each row wrong, or which predicted it to be positive."""
        if self.bits is not None:
            return self.bits
        measured: list[Any] = list(self.measurements.values())
        packed = np.array([np.frombuffer(each.bits, dtype=np.uint8) for each in measured])
        return pack_table(np.unpackbits(packed.T, axis=0, count=measured[0].n_samples))

    def _positives(self) -> Array:
        """Return which rows are positive, given measurements of the kind "predictions"."""
        first: Any = next(iter(self.measurements.values()))
        return unpack_bits(first.targets, first.n_samples)


def _are_too_orderly(rows: Array) -> bool:
    starts = np.append(0, 1 + np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)))
    # That many stretches are plenty, whatever their kinds.
    n_kinds = len(np.unique(rows[starts[:1000]], axis=0))
    return seed_may_repeat(len(rows), n_runs=len(starts), n_kinds=n_kinds)


def _with_predictions(evidence: Evidence, table: bytes, positives: Array) -> Evidence:
    """Add the targets and the predictions, shuffled so that they cannot be matched to the rows."""
    order = evidence.shuffle(positives)
    rows = np.frombuffer(table, dtype=np.uint8).reshape(len(positives), -1)
    return replace(
        evidence, bits=rows[order].tobytes(), targets=np.packbits(positives[order]).tobytes()
    )
