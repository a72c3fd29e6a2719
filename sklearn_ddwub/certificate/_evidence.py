"""Everything that a certificate's numbers are computed from."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..bounds import ReplayDesign
from ..losses._base import Kind
from ..losses._measurements import ClassRatios, ErrorCount, MeanLoss, Measurement, MisrankedPairs
from ._rules import RULES

SelectionRule = str

_MEASUREMENTS = {
    "rows": ErrorCount,
    "counts": ErrorCount,
    "means": MeanLoss,
    "scores": (ClassRatios, MisrankedPairs),
}


@dataclass(frozen=True)
class Evidence:
    """The scored candidates' results, and how one of them was selected.

    Attributes
    ----------
    kind : {"rows", "counts", "means", "scores"}
        The declared kind of loss.
    measurements : tuple of Measurement
        Of the candidates scored on the held-out rows, in the order fixed beforehand.
    winner : int
        The selected candidate's position in `measurements`.
    rule : {"least-loss", "other", "prior", "preselected"}
        The selection rule.
    weight : float
        The winner's share of the prior, under that rule.
    n_unknown : int
        Number of rivals whose held-out losses are unknown.
    n_set_aside : int
        Number of candidates put aside without the held-out rows.
    rows : bytes
        For the kind "rows": which candidates got each row wrong, as packed bits.
    random_state, design
        The replay bound's seed and constants.
    """

    kind: Kind
    measurements: tuple[Measurement, ...] = field(repr=False)
    winner: int
    rule: SelectionRule = "least-loss"
    weight: float = 1.0
    n_unknown: int = 0
    n_set_aside: int = 0
    rows: bytes = field(default=b"", repr=False)
    random_state: int = 0
    design: ReplayDesign = field(default_factory=ReplayDesign)

    def __post_init__(self) -> None:
        if self.rule not in tuple(RULES):
            raise ValueError(f"rule must be one of {tuple(RULES)}; got {self.rule!r}.")
        if not 0 <= self.winner < len(self.measurements):
            raise ValueError("The selected candidate is not among the scored ones.")
        if not isinstance(self.selected, _MEASUREMENTS.get(self.kind, ())):  # type: ignore[arg-type]
            raise ValueError(f"The measurements are not of the kind {self.kind!r}.")
        if not 0 <= self.weight <= 1 or min(self.n_unknown, self.n_set_aside) < 0:
            raise ValueError("The prior weight or a number of candidates is out of range.")
        if self.rule == "least-loss" and self.selected.risk > self.least.risk:
            raise ValueError("The rule is the least loss, but the selected candidate has more.")

    @property
    def selected(self) -> Measurement:
        return self.measurements[self.winner]

    @property
    def least(self) -> Measurement:
        """The measurement with the least empirical risk."""
        return min(self.measurements, key=lambda measurement: measurement.risk)

    @property
    def n_finalists(self) -> int:
        """How many candidates met the held-out rows."""
        return len(self.measurements) + self.n_unknown

    @property
    def n_candidates(self) -> int:
        return self.n_finalists + self.n_set_aside

    @property
    def share(self) -> float:
        """The winner's share of delta in the tightest union bound that the rule allows."""
        return RULES[self.rule].share(self.weight, self.n_finalists)

    def check_totals(self) -> None:
        """Refuse totals that the losses kept beside them contradict."""
        measurements: Any = self.measurements
        selected = measurements[self.winner]
        if self.kind == "scores":
            return
        if any(measurement.n_samples != selected.n_samples for measurement in measurements):
            raise ValueError("The candidates were scored on different numbers of rows.")
        if self.kind == "rows":
            wrong, totals = self.wrong(), [measurement.total for measurement in measurements]
            if len(wrong) != selected.n_samples or wrong.sum(axis=0).tolist() != totals:
                raise ValueError("The error counts do not agree with the stored losses.")
        if self.kind == "means" and selected.limit == "gaffke":
            rounded = selected.rounded_losses().sum()
            if not math.isclose(rounded, selected.total, rel_tol=1e-3, abs_tol=1e-3):
                raise ValueError("The total loss does not agree with the stored losses.")

    def wrong(self) -> NDArray[np.bool_]:
        """Return the 0/1 losses, rows by scored candidates."""
        width = len(self.measurements)
        packed = np.frombuffer(self.rows, dtype=np.uint8).reshape(-1, -(-width // 8))
        return np.unpackbits(packed, axis=1, count=width).view(bool)


def pack_rows(wrong: NDArray[Any]) -> bytes:
    """Return a matrix of 0/1 losses as `Evidence.rows` holds it."""
    return np.packbits(wrong, axis=1).tobytes()
