"""Compute a certificate's numbers anew from its evidence, at another delta or to check them."""

import math
from dataclasses import replace
from typing import TypeVar

from .._guarantee import compute_numbers, levels_of, requirements_in
from ._statement import Statement

Recomputed = TypeVar("Recomputed", bound=Statement)

_TOLERANCE = 1e-9


def recomputed(certificate: Recomputed, delta: float) -> Recomputed:
    """Return the certificate at `delta`, unless the winner then fails its requirements."""
    evidence, claims = certificate.evidence, certificate.other_claims
    alpha = levels_of(claims, delta).requirements
    evidence.check_requirements(requirements_in(claims), certificate.best_index, alpha)
    numbers = compute_numbers(evidence, certificate._methods, delta, certificate.bound, claims)
    return replace(certificate, delta=delta, stored_bounds=None, **numbers)


def check_numbers(certificate: Statement, max_memory: float) -> None:
    """Raise ValueError unless every number follows from the evidence."""
    evidence, claims = certificate.evidence, certificate.other_claims
    others = (each.working_bytes for claim in claims for each in claim.measurements)
    if (needed := max([evidence.working_bytes, *others])) > max_memory:
        raise ValueError(
            f"Verifying this certificate takes about {needed / 2**30:.3g} GiB of memory. If "
            f"you trust its source and have that much, call verify(max_memory={needed:_})."
        )
    evidence.check_bits()
    fresh = recomputed(certificate, certificate.delta)
    scale = certificate._claims[0].scale
    old_risks, new_risks = _risks(certificate), _risks(fresh)
    for name in old_risks | new_risks:
        old, new = old_risks.get(name, math.nan), new_risks.get(name, math.nan)
        if old != new and not abs(old - new) <= _TOLERANCE * scale:
            raise ValueError(f"{name} is {old!r}, but the evidence gives {new!r}.")
    for row, pair in enumerate(zip(claims, fresh.other_claims, strict=True), 1):
        old, new = (claim.bound for claim in pair)
        if not math.isclose(old, new, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE * pair[0].scale):
            raise ValueError(f"Claim {row}'s bound is {old!r}, but its evidence gives {new!r}.")
    if not math.isclose(certificate.effective_candidates, fresh.effective_candidates, rel_tol=1e-4):
        raise ValueError("effective_candidates does not follow from the evidence.")


def _risks(certificate: Statement) -> dict[str, float]:
    names = ("risk_upper_bound", "risk_lower_bound", "empirical_risk")
    compared = {f"bounds[{name!r}]": value for name, value in certificate.bounds.items()}
    return {name: getattr(certificate, name) for name in names} | compared
