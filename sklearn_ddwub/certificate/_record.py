"""A certificate's contents, apart from the ways to show and store them."""

from dataclasses import dataclass
from typing import Any

from ..losses._measurements import ClassRatios, MisrankedPairs
from ._evidence import Evidence
from ._methods import describe, lower_bound, upper_bounds


@dataclass(frozen=True, kw_only=True, repr=False)
class Record:
    """The fields of a certificate. All are immutable, down to the evidence."""

    # Computed from the evidence.
    risk_upper_bound: float
    risk_lower_bound: float
    empirical_risk: float
    effective_candidates: float
    compared: tuple[tuple[str, float], ...]

    # What was asked for.
    evidence: Evidence
    delta: float
    bound: str

    # What the numbers are about.
    loss: str
    is_rate: bool
    n_samples: int
    names: tuple[str, ...]
    scored: tuple[int, ...]
    metric: str | None = None
    grouped: bool = False
    weighted: bool = False
    score: str | None = None
    score_offset: float = 1.0
    other_score: str | None = None
    constant_risk: float | None = None

    # What a reader needs in order to trust them.
    assumptions: tuple[str, ...] = ()
    approximate: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    fingerprint: str | None = None
    versions: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        measurements = self.evidence.measurements
        if len(self.scored) != len(measurements) or not set(self.scored) <= set(
            range(len(self.names))
        ):
            raise ValueError("The names do not match the scored candidates.")
        if not all(self._has_rows_for(measurement) for measurement in measurements):
            raise ValueError("n_samples does not agree with the evidence.")
        is_negated_loss = self.score is not None and self.score.startswith("negated ")
        if self.score_offset != (0 if is_negated_loss else 1):
            raise ValueError("score_offset does not agree with the score.")

    def _has_rows_for(self, measurement: Any) -> bool:
        """Return whether `measurement` can have come from `n_samples` rows."""
        if isinstance(measurement, MisrankedPairs):
            return self.n_samples == measurement.n_positive + measurement.n_negative
        if not isinstance(measurement, ClassRatios):
            # A recall is measured on the positive rows alone.
            measured = measurement.n_samples
            return self.n_samples >= measured if self.metric else self.n_samples == measured
        if self.metric == "balanced accuracy":
            return self.n_samples == sum(measurement.trials)
        # Other ratios can leave rows out, and can count a row for several classes.
        return self.n_samples >= max(measurement.trials)

    @property
    def bounds(self) -> dict[str, float]:
        """Every upper bound that applies, by name; only `bound` is the guarantee."""
        return dict(self.compared)

    @property
    def best_index(self) -> int:
        """The selected candidate's position in `names`."""
        return self.scored[self.evidence.winner]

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
        """How the upper bound was computed, in a phrase."""
        return describe(self.bound, self.evidence)


def compute_numbers(evidence: Evidence, delta: float, bound: str) -> dict[str, Any]:
    """Return the fields of a record that follow from its evidence."""
    uppers = upper_bounds(evidence, delta)
    return {
        "risk_upper_bound": float(uppers[bound].value),
        "risk_lower_bound": float(lower_bound(evidence, delta)),
        "empirical_risk": float(evidence.selected.risk),
        "effective_candidates": float(uppers[bound].effective_candidates),
        "compared": tuple((name, float(upper.value)) for name, upper in uppers.items()),
    }
