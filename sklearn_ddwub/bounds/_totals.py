"""What a selection bound is given, and what it returns."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from . import _limits
from ._checks import Floats, Limit, check_index, check_size, check_totals

LimitName = Literal["clopper-pearson", "kl", "hoeffding"]
LimitChoice = LimitName | Callable[[float], float]

_LIMITS = {
    "clopper-pearson": (_limits.clopper_pearson_lower, _limits.clopper_pearson_upper),
    "kl": (_limits.kl_lower, _limits.kl_upper),
    "hoeffding": (_limits.hoeffding_lower, _limits.hoeffding_upper),
}
_MAX_DISTINCT_TOTALS = 8192


@dataclass(frozen=True)
class SelectionBound:
    """An upper bound on the risk of one candidate, corrected for its having been selected.

    Attributes
    ----------
    upper_bound : float
        With probability at least ``1 - delta``, the candidate's true risk is at most this.
    index : int
        The candidate's position in `totals`.
    effective_candidates : float
        `delta` over the level that the candidate got: Bonferroni's correction for this many
        candidates would cost the same. Reported up to 1e300.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import bonferroni
    >>> bound = bonferroni([30, 10, 20], 1000)
    >>> round(bound.upper_bound, 4), bound.index, round(bound.effective_candidates)
    (0.0191, 1, 3)
    """

    upper_bound: float
    index: int
    effective_candidates: float


def named_limits(name: str) -> tuple[Callable[..., Limit], Callable[..., Limit]]:
    """Return the lower and the upper limit that go by `name`."""
    if name not in _LIMITS:
        raise ValueError(f"limit must be one of {list(_LIMITS)}; got {name!r}.")
    return _LIMITS[name]


def effective_candidates(delta: float, level: float) -> float:
    """Return the number of candidates among which `delta` splits into shares of `level`."""
    return delta / level if level > delta * 1e-300 else 1e300


@dataclass(frozen=True)
class Totals:
    """The candidates' total losses, checked, with the selected one and the limit in use."""

    totals: Floats
    n_samples: int
    index: int
    n_unknown: int
    limit: LimitChoice

    @classmethod
    def checked(
        cls,
        totals: ArrayLike,
        n_samples: int,
        index: int | None,
        n_unknown: int,
        limit: LimitChoice,
    ) -> Self:
        """Validate the arguments that the selection bounds share."""
        if not callable(limit):
            named_limits(limit)
        n_samples = int(check_size(n_samples))
        totals = check_totals(totals, n_samples, whole=limit == "clopper-pearson")
        if totals.ndim != 1 or not totals.size:
            raise ValueError(
                f"totals must hold one number per candidate, and at least one; got shape "
                f"{totals.shape}. Sum a matrix of losses over its rows first."
            )
        index = int(totals.argmin()) if index is None else check_index(index, totals.size)
        n_unknown = int(check_size(n_unknown, "n_unknown", minimum=0))
        return cls(totals, n_samples, index, n_unknown, limit)

    @property
    def n_candidates(self) -> int:
        return self.totals.size + self.n_unknown

    @property
    def total(self) -> float:
        return float(self.totals[self.index])

    @property
    def mean(self) -> float:
        return self.total / self.n_samples

    @property
    def binomial(self) -> bool:
        return self.limit == "clopper-pearson"

    @property
    def is_minimiser(self) -> bool:
        """Whether no rival can have a smaller total than the selected candidate."""
        return not self.n_unknown and self.total == self.totals.min()

    def upper(self, level: float) -> float:
        """Return the selected candidate's own upper limit."""
        if callable(self.limit):
            return float(self.limit(level))
        # At a level above one half, an exact limit can fall on the wrong side of the mean.
        return max(self.mean, named_limits(self.limit)[1](self.total, self.n_samples, level))

    def lower(self, level: float) -> float:
        """Return the selected candidate's lower limit, from its total alone."""
        lower, _ = named_limits("kl" if callable(self.limit) else self.limit)
        return min(self.mean, lower(self.total, self.n_samples, level))

    def bound_at(self, level: float, delta: float) -> SelectionBound:
        """Return the bound that gives the selected candidate `level`."""
        return SelectionBound(self.upper(level), self.index, effective_candidates(delta, level))

    def chance_at_most(self, total: ArrayLike, risk: ArrayLike) -> Floats:
        """Bound from above the chance of at most `total`, a whole number below `n_samples`."""
        total, risk, n = np.asarray(total, dtype=float), np.asarray(risk), self.n_samples
        if self.binomial:
            return special.betainc(n - total, total + 1, 1 - risk)
        return np.exp(-n * _limits.bernoulli_kl(np.minimum(total / n, risk), risk))

    def chance_above(self, total: ArrayLike, risk: float) -> Floats:
        """Bound from above the chance of more than `total`, a whole number below `n_samples`."""
        total, n = np.asarray(total, dtype=float), self.n_samples
        if self.binomial:
            return special.betainc(total + 1, n - total, risk)
        return np.exp(-n * _limits.bernoulli_kl(np.maximum(total / n, risk), risk))

    def rarely_exceeded(self, risk: float, level: float) -> int:
        """Return the least whole total that is exceeded with a chance of at most `level`."""
        return bisect.bisect_left(
            range(self.n_samples), True, key=lambda c: bool(self.chance_above(c, risk) <= level)
        )


def group_totals(totals: Floats, ceiling: float) -> tuple[Floats, Floats]:
    """Return the distinct totals, ascending, and how many candidates have each.

    To limit the work, totals above `ceiling` are lowered to it, and very many distinct ones are
    rounded down. A rival that looks better than it is can only widen a bound.
    """
    distinct, sizes = np.unique(np.minimum(totals, ceiling), return_counts=True)
    if distinct.size > _MAX_DISTINCT_TOTALS:
        marks = np.linspace(distinct[0], distinct[-1], _MAX_DISTINCT_TOTALS)
        starts = np.unique(np.searchsorted(distinct, marks))
        distinct, sizes = distinct[starts], np.add.reduceat(sizes, starts)
    return distinct, sizes.astype(float)
