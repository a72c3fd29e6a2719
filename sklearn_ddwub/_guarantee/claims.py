"""What a claim is, and how the claims of one certificate share delta.

Every claim gets a level, and the levels add up to delta, so that all hold at once. The deciding
claim pays for the selection through its own bound. Any other is computed at its level times the
winner's share, which makes it a union bound over the candidates. docs/theory/claims.md has the
proof.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from .._scores import Measurement, Score

_REQUIREMENTS_SHARE = 0.8


class Levels(NamedTuple):
    """The parts of delta: for all requirements together, the deciding claim, and all others."""

    requirements: float
    deciding: float
    others: float


def share_delta(delta: float, *, has_requirements: bool, has_others: bool) -> Levels:
    """Divide `delta` by what was asked for, which is known before any result."""
    requirements = _REQUIREMENTS_SHARE * delta if has_requirements else 0.0
    rest = delta - requirements
    others = rest / 2 if has_others else 0.0
    return Levels(requirements, rest - others, others)


@dataclass(frozen=True)
class Claim:
    """A statement about the winner, with what it is computed from.

    Attributes
    ----------
    score : Score
        The score or loss.
    measurements : tuple of Measurement
        What `construction` reads. Without any, the bound is the trivial one.
    n_samples : int
        The held-out rows, or groups, that it was measured on.
    construction : str
        A key of `CONSTRUCTIONS`.
    column, value : str or None
        The subgroup. A column without a value stands for the rows where it is missing.
    versus : str or None
        The baseline's name, if the claim is about a gain.
    baseline_risk : float or None
        The baseline's own held-out risk, where it is known.
    required : float or None
        For a requirement, the required value in the score's units. That value is the claim.
    has_level : bool
        Whether it is among the values that share their column's level.
    worst : float
        The largest risk that there can be.
    bound : float
        In the score's units. `with_bounds` computes it.
    """

    score: Score
    measurements: tuple[Measurement, ...]
    n_samples: int
    construction: str = "limit/1"
    column: str | None = None
    value: str | None = None
    versus: str | None = None
    required: float | None = None
    has_level: bool = True
    worst: float = math.inf
    bound: float = math.nan
    baseline_risk: float | None = None

    def __post_init__(self) -> None:
        if self.construction not in CONSTRUCTIONS:
            raise ValueError(
                f"{self.construction!r:.60} is not a known construction; a newer release may "
                "have it"
            )
        if len(self.measurements) not in (0, CONSTRUCTIONS[self.construction].n_measurements):
            raise ValueError(f"A claim has the wrong measurements for {self.construction!r}.")
        if not all(each.fits(self.n_samples, is_row_mean=False) for each in self.measurements):
            raise ValueError("A claim's n_samples does not agree with its measurements.")

    @property
    def subgroup(self) -> str | None:
        if self.column is None:
            return None
        return f"{self.column} missing" if self.value is None else f"{self.column}={self.value}"

    @property
    def is_floor(self) -> bool:
        """Whether the true value is claimed to be at least `bound`, and not at most."""
        return self.versus is not None or not self.score.is_loss

    @property
    def observed(self) -> float:
        """The value on the held-out rows; NaN where they do not define it."""
        if not (self.measurements and all(each.is_defined for each in self.measurements)):
            return math.nan
        return self._in_units(CONSTRUCTIONS[self.construction].risk(*self.measurements))

    @property
    def support(self) -> int:
        """How many of the rows it rests on: for a recall, say, only the positive ones."""
        counts = (each.support for each in self.measurements)
        return min((count for count in counts if count is not None), default=self.n_samples)

    @property
    def scale(self) -> float:
        """The length of the loss's range, where it has one."""
        return max(
            (each.in_units(1.0) - each.in_units(0.0) for each in self.measurements), default=1.0
        )

    def seeded(self, random_state: int) -> Self:
        """Mix the user's seed into those of any randomised limits."""
        return replace(self, measurements=tuple(m.seeded(random_state) for m in self.measurements))

    def bound_at(self, alpha: float) -> float:
        """Return a bound that is wrong with probability at most `alpha`, for a fixed model."""
        if not (self.measurements and alpha):
            return self._in_units(self.worst)
        return self._in_units(CONSTRUCTIONS[self.construction].limit(alpha, *self.measurements))

    def _in_units(self, risk: float) -> float:
        # The risk of a comparison is the winner's less the baseline's.
        return float(self.score.value(risk) if self.versus is None else 0.0 - risk)


class Construction(NamedTuple):
    """How measurements give a risk and its upper limit. A released one never changes."""

    n_measurements: int
    risk: Callable[..., float]
    limit: Callable[..., float]


def _unpaired_limit(alpha: float, winner: Measurement, baseline: Measurement) -> float:
    return winner.upper_limit(alpha / 2) - baseline.lower_limit(alpha / 2)


def _root_risk(differences: Any, baseline: Measurement) -> float:
    return _root_difference(differences.risk, baseline.risk)


def _root_limit(alpha: float, differences: Any, baseline: Measurement) -> float:
    """Bound a difference of roots, given the differences of the squares.

    It is nearest to 0 where the baseline's risk is largest. Only the limit on the baseline that
    goes with the true sign has to hold, so the two limits cost one half of `alpha` together.
    """
    difference = differences.upper_limit(alpha / 2)
    limit = baseline.upper_limit if difference < 0 else baseline.lower_limit
    return _root_difference(difference, limit(alpha / 2))


def _root_difference(difference: float, root: float) -> float:
    return math.sqrt(max(0.0, root**2 + difference)) - root


CONSTRUCTIONS = {
    "limit/1": Construction(1, lambda own: own.risk, lambda alpha, own: own.upper_limit(alpha)),
    "unpaired/1": Construction(2, lambda own, other: own.risk - other.risk, _unpaired_limit),
    "paired-root/1": Construction(2, _root_risk, _root_limit),
}


def levels_of(claims: Sequence[Claim], delta: float) -> Levels:
    """Divide `delta` for a certificate that has these claims beside the deciding one."""
    required = {claim.required is not None for claim in claims}
    return share_delta(delta, has_requirements=True in required, has_others=False in required)


def level_of_each(claims: Sequence[Claim], delta: float) -> list[float]:
    """Return each claim's level. The requirements all have the one that they spend together."""
    levels = levels_of(claims, delta)
    # One part goes to each other score, to the gain, and to each score in each subgroup column.
    parts = [(claim.score, claim.column, claim.versus) for claim in claims]
    sizes: Counter[Any] = Counter()
    for part, claim in zip(parts, claims, strict=True):
        if claim.required is None:
            sizes[part] += claim.has_level
    return [
        levels.requirements
        if claim.required is not None
        else claim.has_level * levels.others / len(sizes) / max(1, sizes[part])
        for part, claim in zip(parts, claims, strict=True)
    ]


def with_bounds(claims: Sequence[Claim], delta: float, share: float) -> tuple[Claim, ...]:
    """Compute the bounds, given the winner's `share` of a level under the rule that picked it."""
    return tuple(
        replace(
            claim, bound=claim.bound_at(level * share) if claim.required is None else claim.required
        )
        for claim, level in zip(claims, level_of_each(claims, delta), strict=True)
    )
