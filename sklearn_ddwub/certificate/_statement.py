"""What a certificate holds. Its reports and its file are made from this, and from nothing else."""

from dataclasses import dataclass, field
from functools import cached_property

from .._guarantee import LOWER, Claim, Evidence, Method, checked_delta, levels_of, stored_methods
from .._scores import Score
from ._schema import Search


@dataclass(frozen=True, kw_only=True, repr=False)
class Statement:
    """The fields of `Certificate`, which documents them, and what follows directly from them."""

    # Computed from the evidence.
    risk_upper_bound: float
    risk_lower_bound: float
    empirical_risk: float
    effective_candidates: float
    # What a file gave as `bounds`. Otherwise they are computed when they are first read.
    stored_bounds: tuple[tuple[str, float], ...] | None = field(default=None, compare=False)
    other_claims: tuple[Claim, ...] = ()

    # What was asked for.
    evidence: Evidence
    delta: float
    bound: str
    constructions: tuple[tuple[str, str], ...]

    # What the numbers are about.
    deciding: Score
    n_samples: int
    names: tuple[str, ...]
    scored: tuple[int, ...]
    grouped: bool = False
    weighted: bool = False
    # Narrower than the score's `is_capped`: only then can a report forecast a lower cap.
    capped: bool = False
    search: Search | None = None
    other_score: str | None = None
    greater_is_better: bool | None = None
    constant_risk: float | None = None
    scope: tuple[str, ...] = ()

    # What a reader needs in order to trust them.
    assumptions: tuple[str, ...] = ()
    approximate: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    fingerprint: str | None = None
    scored_rows: bytes = b""
    versions: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        measurements, is_row_mean = self.evidence.measurements, not self.deciding.is_metric
        if len(self.scored) != len(measurements) or not set(self.scored) <= {
            *range(len(self.names))
        }:
            raise ValueError("The names do not match the scored candidates.")
        if not all(each.fits(self.n_samples, is_row_mean=is_row_mean) for each in measurements):
            raise ValueError("n_samples does not agree with the evidence.")
        if self.bound == LOWER or not {self.bound, LOWER} <= self._methods.keys():
            raise ValueError(f"bound must be one whose construction is named; got {self.bound!r}.")
        if any(claim.n_samples > self.n_samples for claim in self.other_claims):
            raise ValueError("A claim rests on more rows than were held out.")
        checked_delta(self.delta)

    @property
    def bounds(self) -> dict[str, float]:
        """Every upper bound at the deciding claim's level; only `bound` is the guarantee."""
        return dict(self._bounds)

    @cached_property
    def _bounds(self) -> tuple[tuple[str, float], ...]:
        if self.stored_bounds is not None:
            return self.stored_bounds
        methods, level = self._methods, levels_of(self.other_claims, self.delta).deciding
        del methods[LOWER]
        values = {methods[self.bound]: self.risk_upper_bound}
        for method in set(methods.values()) - values.keys():
            values[method] = float(method.compute(self.evidence, level).value)
        return tuple((name, values[method]) for name, method in methods.items())

    @property
    def best_index(self) -> int:
        """The selected candidate's position in `names`."""
        return self.scored[self.evidence.position]

    @property
    def best_name(self) -> str:
        """The selected candidate's name."""
        return self.names[self.best_index]

    @property
    def n_candidates(self) -> int:
        """The number of candidates, without those that failed before the held-out rows."""
        return self.evidence.n_candidates

    @property
    def score_lower_bound(self) -> float | None:
        """The guarantee in the score's units, or None unless exactly that score is certified."""
        return None if self.score is None else self.score_offset - self.risk_upper_bound

    @property
    def method(self) -> str:
        """How the upper bound was computed, in plain words."""
        return self._methods[self.bound].description

    @property
    def loss(self) -> str:
        """What the risk is."""
        return self.deciding.risk_name

    @property
    def is_rate(self) -> bool:
        """Whether the risk and the score are shown as percentages."""
        return self.deciding.is_rate

    @property
    def metric(self) -> str | None:
        """The score that the risk is one minus, if that is no mean over the rows, such as F1.

        It names the positive class, unless that is 1 of the labels 0 and 1.
        """
        return self.deciding.name if self.deciding.is_metric else None

    @property
    def score(self) -> str | None:
        """The name of the score that selected, if exactly that score is certified."""
        return self.deciding.exact_name

    @property
    def score_offset(self) -> float:
        """That score is this number less the risk."""
        return self.deciding.exact_best

    @property
    def _claims(self) -> tuple[Claim, ...]:
        """Every claim, the deciding one first."""
        bound = self.deciding.value(self.risk_upper_bound)
        deciding = Claim(self.deciding, (self.evidence.selected,), self.n_samples, bound=bound)
        return (deciding, *self.other_claims)

    @property
    def _methods(self) -> dict[str, Method]:
        return stored_methods(self.constructions, self.evidence.situation)
