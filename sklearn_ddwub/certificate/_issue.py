"""Issue a certificate for a finished selection."""

import platform
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from .._findings import Findings
from .._guarantee import (
    RULES,
    Claim,
    Evidence,
    Levels,
    Measured,
    Prior,
    RequirementRule,
    RequirementTests,
    Rule,
    Situation,
    check_bound,
    choose_methods,
    compute_numbers,
    pack_table,
    share_delta,
    steadied,
    unpack_bits,
    unpack_table,
)
from .._scores import Array, Kind, Measurement, Objective
from ..bounds import check_seed, sample_seed, seed_may_repeat, tie_order
from ._certificate import Certificate, checked_delta
from ._schemas import Search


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
    # Whether there will be claims beside those and the deciding one.
    has_others: bool = False

    @property
    def levels(self) -> Levels:
        """The parts of delta. A rule ranks at the deciding claim's."""
        return share_delta(
            self.delta, has_requirements=bool(self.required), has_others=self.has_others
        )

    @classmethod
    def checked(
        cls, objective: Objective | None, rule: Rule, *, delta: Any, bound: Any, random_state: Any
    ) -> Self:
        """Refuse a certificate that could not be issued."""
        delta = checked_delta(delta)
        check_bound(bound, Situation(objective.kind, rule) if objective else None)
        return cls(objective, rule, delta, str(bound), check_seed(random_state))


@dataclass(frozen=True)
class HoldoutSample:
    """The held-out targets, from `Objective.prepare`, and each row's group code if there are any.

    `weighted` says that the selecting score was weighted, which the certified risk is not.
    """

    truth: Array
    groups: Array | None = None
    weighted: bool = False
    fingerprint: str | None = None

    @property
    def n_samples(self) -> int:
        """The number of rows, or of groups."""
        return len(self.truth) if self.groups is None else int(self.groups.max()) + 1


@dataclass(frozen=True)
class Selection:
    """The candidates that were measured on the held-out rows, by index, and which of them won.

    The `unknown` candidates met those rows but have no losses, and the `set_aside` ones were
    dropped without them. Any other of the `names` failed before them and does not count.

    The candidates are taken in `order`, by default that of their indices. `bits` holds their 0/1
    losses in that order, packed, where the measurements do not. `order_may_repeat` says that the
    order was drawn from rows too orderly to give a fresh seed.
    """

    names: Sequence[str]
    measurements: Mapping[int, Measurement]
    best_index: int
    unknown: Collection[int] = ()
    set_aside: Collection[int] = ()
    order: Sequence[int] | None = None
    bits: bytes | None = None
    tests: RequirementTests | None = None
    search: Search | None = None
    order_may_repeat: bool = False

    def ordered(self) -> dict[int, Measurement]:
        """Return the measurements in order."""
        return {int(j): self.measurements[j] for j in self.order or sorted(self.measurements)}

    def packed_table(self) -> bytes:
        """Return which candidates got each row wrong, or which predicted it to be positive."""
        if self.bits is not None:
            return self.bits
        errors: list[Any] = list(self.ordered().values())
        packed = np.array([np.frombuffer(each.bits, dtype=np.uint8) for each in errors])
        return pack_table(np.unpackbits(packed.T, axis=0, count=errors[0].n_samples))

    def targets(self) -> Array:
        """Return which rows are positive, given measurements of the kind "predictions"."""
        winner: Any = self.measurements[self.best_index]
        return unpack_bits(winner.targets, winner.n_samples)


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a certificate's numbers are about. Each field is the `Certificate`'s of that name."""

    loss: str
    is_rate: bool
    n_samples: int
    metric: str | None = None
    grouped: bool = False
    weighted: bool = False
    capped: bool = False
    score: str | None = None
    score_offset: float = 1.0
    other_score: str | None = None
    greater_is_better: bool | None = None
    constant_risk: float | None = None
    fingerprint: str | None = None


def in_tie_order(request: Request, selection: Selection) -> Selection:
    """Order candidates that came already trained, and let that order break a tie for the win.

    The replay bound needs an order that ignores the results, and a table of trained models may
    have been sorted by them. No other bound depends on the order.
    """
    rule, given = request.rule, list(selection.ordered())
    situation = Situation(request.objective.kind if request.objective else "counts", rule)
    bits = selection.packed_table() if situation.has_table else selection.bits
    if not bits or isinstance(rule, Prior | RequirementRule):
        return selection
    # Only their names can tell identical columns apart, whatever order they came in.
    by_name = np.array(sorted(range(len(given)), key=lambda j: selection.names[given[j]]))
    table = unpack_table(bits, len(given)).take(by_name, axis=1)
    targets = [selection.targets()] if situation.has_predictions else []
    shuffle = tie_order(table, *targets, random_state=request.seed)
    order = [given[j] for j in by_name[shuffle]]
    best = selection.best_index
    if rule.by_loss:
        measurements = [selection.measurements[j] for j in order]
        best = order[rule.winner(measurements, request.levels.deciding)]
    bits = pack_table(table.take(shuffle, 1))
    may_repeat = _are_too_orderly(np.column_stack([np.packbits(table, axis=1), *targets]))
    return replace(selection, best_index=best, order=order, bits=bits, order_may_repeat=may_repeat)


def _are_too_orderly(rows: Array) -> bool:
    starts = np.append(0, 1 + np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)))
    # That many stretches are plenty, whatever their kinds.
    n_kinds = len(np.unique(rows[starts[:1000]], axis=0))
    return seed_may_repeat(len(rows), n_runs=len(starts), n_kinds=n_kinds)


def issue(
    request: Request,
    sample: HoldoutSample,
    selection: Selection,
    findings: Findings | None = None,
    other_claims: Sequence[Claim] = (),
) -> Certificate:
    """Certify the candidate that the request's rule selected."""
    objective, truth, groups = request.objective, sample.truth, sample.groups
    if objective is None:
        raise ValueError("There is no bounded loss to certify.")
    findings = findings or Findings()
    selected = selection.measurements[selection.best_index]
    score = None if sample.weighted else objective.certified_score(truth)
    # A constant need not meet the requirements, so under them it is no rival.
    has_constant = selected.is_defined and not selection.tests
    if selection.tests:
        met = selection.tests.of(selection.best_index)
        other_claims = (*_required_claims(request, met, sample), *other_claims)
        findings = _with_required(findings, request, met, sample, selected)
    description = Description(
        loss=objective.criterion.name,
        metric=objective.metric(truth, selected),
        is_rate=objective.criterion.is_rate,
        n_samples=sample.n_samples,
        grouped=objective.grouped,
        weighted=bool(sample.weighted),
        capped=objective.criterion.is_capped and truth.ndim == 1 and not objective.grouped,
        score=score.name if score else None,
        score_offset=score.offset if score else 1.0,
        other_score=objective.other_score,
        constant_risk=objective.constant_risk(truth, groups) if has_constant else None,
        fingerprint=sample.fingerprint,
    )
    findings = replace(
        findings,
        assumptions=[*objective.assumptions(truth), *findings.assumptions],
        remarks=[*objective.remarks_on(truth, selected), *findings.remarks],
    )
    return issue_described(request, objective.kind, selection, description, findings, other_claims)


def _required_claims(request: Request, met: Measured, sample: HoldoutSample) -> list[Claim]:
    assert isinstance(request.rule, RequirementRule)
    return [
        Claim(requirement.quantity, (measurement,), sample.n_samples, required=requirement.value)
        for requirement, measurement in zip(request.rule.requirements, met, strict=True)
    ]


def _with_required(
    findings: Findings,
    request: Request,
    met: Measured,
    sample: HoldoutSample,
    selected: Measurement,
) -> Findings:
    """Add what the required scores assume and remark on, where the deciding one does not."""
    assert request.objective
    truth, deciding = sample.truth, request.objective
    said = {*deciding.assumptions(truth), *deciding.remarks_on(truth, selected)}
    assumptions, remarks = list(findings.assumptions), list(findings.remarks)
    for objective, measurement in zip(request.required, met, strict=True):
        assumptions += [each for each in objective.assumptions(truth) if each not in said]
        remarks += [each for each in objective.remarks_on(truth, measurement) if each not in said]
        said.update(assumptions, remarks)
    return replace(findings, assumptions=assumptions, remarks=remarks)


def issue_described(
    request: Request,
    kind: Kind,
    selection: Selection,
    description: Description,
    findings: Findings,
    other_claims: Sequence[Claim] = (),
) -> Certificate:
    """Compute the numbers, and put them together with what is said of them."""
    rule, best, scored = request.rule, selection.best_index, selection.ordered()
    kept = (each.as_winner() if j == best else each.as_rival() for j, each in scored.items())
    evidence = Evidence(
        kind,
        tuple(each.seeded(request.seed) for each in kept),
        list(scored).index(best),
        RULES[rule.name],
        rule.weight(best, [*scored, *selection.unknown]),
        n_unknown=len(selection.unknown),
        n_set_aside=len(selection.set_aside),
        bits=selection.packed_table() if Situation(kind, rule).has_row_losses else b"",
        random_state=request.seed,
        tests=selection.tests,
    )
    if evidence.situation.has_predictions:
        evidence = _with_predictions(evidence, selection)
    methods = choose_methods(evidence.situation)
    if selection.order_may_repeat:
        methods = {name: steadied(method) for name, method in methods.items()}
    other_claims = [claim.seeded(request.seed) for claim in other_claims]
    remarks = tuple(dict.fromkeys(findings.remarks))
    if evidence.n_unknown:
        remarks += (
            f"{evidence.n_unknown:,} of the candidates gave no held-out result but still count, "
            "which widens the bounds.",
        )
    units = "groups" if description.grouped else "rows"
    return Certificate(
        **compute_numbers(evidence, methods, request.delta, request.bound, other_claims),
        evidence=evidence,
        delta=request.delta,
        bound=request.bound,
        constructions=tuple((name, method.key) for name, method in methods.items()),
        names=tuple(map(str, selection.names)),
        scored=tuple(scored),
        search=selection.search,
        assumptions=(
            f"The held-out {units} and future ones are independent draws from one distribution.",
            f"The candidates, {rule.rests_on} and all settings were fixed without looking at the "
            f"held-out {units}.",
            *dict.fromkeys(findings.assumptions),
        ),
        approximate=tuple(findings.approximate),
        scope=tuple(findings.scope),
        remarks=remarks,
        versions=_versions(),
        **asdict(description),
    )


def _with_predictions(evidence: Evidence, selection: Selection) -> Evidence:
    """Add the targets and the predictions, shuffled so that they cannot be matched to the rows."""
    targets = selection.targets()
    stream = np.random.PCG64(sample_seed(evidence.random_state, targets))
    order = np.argsort(stream.random_raw(len(targets)), kind="stable")
    rows = np.frombuffer(selection.packed_table(), dtype=np.uint8).reshape(len(targets), -1)
    return replace(
        evidence, bits=rows[order].tobytes(), targets=np.packbits(targets[order]).tobytes()
    )


@cache
def _versions() -> tuple[tuple[str, str], ...]:
    packages = ("sklearn-ddwub", "scikit-learn", "numpy", "scipy")
    return (*((name, version(name)) for name in packages), ("python", platform.python_version()))
