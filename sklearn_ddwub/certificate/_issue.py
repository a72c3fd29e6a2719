"""Issue a certificate for a finished selection."""

import platform
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from ..bounds._checks import check_seed
from ..losses._arrays import Array
from ..losses._measurements import Measurement
from ..losses._objective import Objective
from ._certificate import Certificate
from ._evidence import Evidence, pack_rows
from ._methods import construction
from ._record import compute_numbers
from ._request import check_bound, checked_delta
from ._rules import Rule


@dataclass(frozen=True)
class Request:
    """What is to be certified and how, all fixed before the held-out rows are seen."""

    objective: Objective | None
    rule: Rule
    delta: float
    bound: str
    seed: int

    @classmethod
    def checked(
        cls, objective: Objective | None, rule: Rule, *, delta: Any, bound: Any, random_state: Any
    ) -> Self:
        """Refuse a certificate that could not be issued."""
        delta = checked_delta(delta)
        check_bound(bound, objective.kind if objective else None, rule.name)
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


@dataclass(frozen=True)
class Selection:
    """The candidates that were measured on the held-out rows, by index, and which of them won.

    The `unknown` candidates met those rows but have no losses, and the `set_aside` ones were
    dropped without them. Any other of the `names` failed before them and does not count.
    """

    names: Sequence[str]
    measurements: Mapping[int, Measurement]
    best_index: int
    unknown: Collection[int] = ()
    set_aside: Collection[int] = ()


@dataclass
class Caveats:
    """What a certificate must say of how its rows were obtained."""

    assumptions: list[str] = field(default_factory=list)
    approximate: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def issue(
    request: Request, sample: HoldoutSample, selection: Selection, caveats: Caveats | None = None
) -> Certificate:
    """Certify the candidate that the request's rule selected."""
    objective, truth, groups = request.objective, sample.truth, sample.groups
    if objective is None:
        raise ValueError("There is no bounded loss to certify.")
    caveats = caveats or Caveats()
    scored = sorted(map(int, selection.measurements))
    measurements = [selection.measurements[index] for index in scored]
    winner = scored.index(selection.best_index)
    evidence = Evidence(
        objective.kind,
        keep_winner(measurements, winner, objective.kind),
        winner,
        request.rule.name,
        request.rule.weight(selection.best_index, [*scored, *selection.unknown]),
        n_unknown=len(selection.unknown),
        n_set_aside=len(selection.set_aside),
        rows=_stack_rows(measurements) if objective.kind == "rows" else b"",
        random_state=request.seed,
    )
    score = None if sample.weighted else objective.certified_score(truth)
    is_defined = evidence.selected.is_defined
    return issue_from_evidence(
        evidence,
        delta=request.delta,
        bound=request.bound,
        loss=objective.criterion.name,
        metric=objective.metric(truth),
        is_rate=objective.criterion.is_rate,
        n_samples=len(truth) if groups is None else int(groups.max()) + 1,
        names=tuple(map(str, selection.names)),
        scored=tuple(scored),
        grouped=objective.grouped,
        weighted=bool(sample.weighted),
        score=score.name if score else None,
        score_offset=score.offset if score else 1.0,
        other_score=objective.other_score,
        constant_risk=objective.constant_risk(truth, groups) if is_defined else None,
        assumptions=(*objective.assumptions(truth), *caveats.assumptions),
        approximate=tuple(caveats.approximate),
        remarks=(
            *objective.remarks(truth, measurements[winner]),
            *_unknown_remark(evidence, request.bound),
            *caveats.remarks,
        ),
        fingerprint=sample.fingerprint,
    )


def issue_from_evidence(
    evidence: Evidence,
    *,
    delta: float,
    bound: str,
    grouped: bool = False,
    assumptions: tuple[str, ...] = (),
    **description: Any,
) -> Certificate:
    """Compute the numbers, and add what every certificate says."""
    delta = checked_delta(delta)
    check_bound(bound, evidence.kind, evidence.rule)
    units = "groups" if grouped else "rows"
    fixed = (
        "The candidates, the prior" if evidence.rule == "prior" else "The candidates, their order"
    )
    return Certificate(
        **compute_numbers(evidence, delta, bound),
        evidence=evidence,
        delta=delta,
        bound=str(bound),
        grouped=grouped,
        assumptions=(
            f"The held-out {units} and future ones are independent draws from one distribution.",
            f"{fixed} and the method were fixed without looking at the held-out {units}.",
            *assumptions,
        ),
        versions=_versions(),
        **description,
    )


def keep_winner(measurements: Sequence[Measurement], winner: int, kind: str) -> tuple[Any, ...]:
    """Return the measurements without the bulk that only the winner's limit, or no limit, needs."""
    return tuple(
        measurement if position == winner and kind == "means" else measurement.as_rival()
        for position, measurement in enumerate(measurements)
    )


def _stack_rows(measurements: Sequence[Any]) -> bytes:
    packed = np.array([np.frombuffer(each.rows, dtype=np.uint8) for each in measurements])
    return pack_rows(np.unpackbits(packed.T, axis=0, count=measurements[0].n_samples))


def _unknown_remark(evidence: Evidence, bound: str) -> tuple[str, ...]:
    if not evidence.n_unknown:
        return ()
    remark = (
        f"{evidence.n_unknown:,} of the candidates gave no held-out result but still count, which "
        "widens the bounds."
    )
    if construction(bound, evidence) == "ddwub-counts":
        remark += (
            " This method is then left with a fortieth of Bonferroni's level, so its bound can be "
            "above even the simple union bound, ub."
        )
    return (remark,)


@cache
def _versions() -> tuple[tuple[str, str], ...]:
    packages = ("sklearn-ddwub", "scikit-learn", "numpy", "scipy")
    return (*((name, version(name)) for name in packages), ("python", platform.python_version()))
