"""Issue a certificate for a finished selection."""

import platform
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from ..bounds._checks import check_seed
from ..losses._arrays import Array
from ..losses._measurements import Measurement
from ..losses._target import Target
from ._certificate import Certificate
from ._evidence import Evidence, SelectionRule, pack_rows
from ._methods import construction
from ._record import compute_numbers
from ._request import check_bound, checked_delta


def issue_from_measurements(
    target: Target,
    truth: Array,
    measurements: Mapping[int, Measurement],
    *,
    best_index: int,
    names: Sequence[str],
    rule: SelectionRule,
    unknown: Collection[int] = (),
    not_finalists: Collection[int] = (),
    prior: Any = None,
    delta: float,
    bound: str,
    random_state: int,
    groups: Array | None = None,
    weighted: bool = False,
    assumptions: Sequence[str] = (),
    approximate: Sequence[str] = (),
    remarks: Sequence[str] = (),
    fingerprint: str | None = None,
) -> Certificate:
    """Certify the candidate `best_index`, which `rule` chose from those in `measurements`.

    The `unknown` candidates met the held-out rows but have no losses, and `not_finalists` were put
    aside without those rows. Any other of the `names` failed before them and does not count.
    """
    scored = sorted(map(int, measurements))
    weight = 1.0
    if rule == "prior":
        # Which candidates remain does not depend on the held-out rows, so they share all of delta.
        mass = np.asarray(prior, dtype=float)[[*scored, *unknown]].sum()
        weight = min(1.0, float(prior[best_index] / mass)) if mass else 0.0
    evidence = Evidence(
        target.kind,
        keep_winner([measurements[i] for i in scored], scored.index(best_index), target.kind),
        scored.index(best_index),
        rule,
        weight,
        n_unknown=len(unknown),
        n_set_aside=len(not_finalists),
        rows=_stack_rows([measurements[i] for i in scored]) if target.kind == "rows" else b"",
        random_state=check_seed(random_state),
    )
    score = None if weighted else target.certified_score(truth)
    return issue_from_evidence(
        evidence,
        delta=delta,
        bound=bound,
        loss=target.criterion.name,
        metric=target.metric(truth),
        is_rate=target.criterion.is_rate,
        n_samples=len(truth) if groups is None else int(groups.max()) + 1,
        names=tuple(map(str, names)),
        scored=tuple(scored),
        grouped=target.grouped,
        weighted=bool(weighted),
        score=score.name if score else None,
        score_offset=score.offset if score else 1.0,
        other_score=target.other_score,
        constant_risk=target.constant_risk(truth, groups) if evidence.selected.is_defined else None,
        assumptions=(*target.assumptions(truth), *assumptions),
        approximate=tuple(approximate),
        remarks=(
            *target.remarks(truth, measurements[best_index]),
            *_unknown_remark(evidence, bound),
            *remarks,
        ),
        fingerprint=fingerprint,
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
