"""The row-by-row comparison of two models."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import numpy as np

from .. import bounds
from .arrays import Array
from .measurements import Count, Measurement, as_histogram, from_histogram


class Comparison(NamedTuple):
    """What a gain over a baseline rests on, and the name of the construction that bounds it."""

    construction: str
    measurements: tuple[Measurement, ...]


class Difference(Measurement):
    """A model's risk less a baseline's, from both models' results on each row."""

    is_two_sided: ClassVar[bool] = False

    def in_units(self, value: float) -> float:
        return 2 * value - 1

    def as_comparison(self) -> Comparison:
        """Return the comparison that rests on this measurement's own limit."""
        return Comparison("limit/1", (self,))


@dataclass(frozen=True)
class LossDifferences(Difference, tag="loss-differences", version=1):
    """A model's loss less a baseline's, where a loss has a range of length `span`.

    `total` and `histogram` are on the scale from -1 to 1, and as in `MeanLoss`.
    """

    total: float
    n_samples: Count
    span: float
    histogram: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, differences: Array, span: float) -> Self:
        unit = np.clip(differences / span, -1.0, 1.0)
        return cls(float(unit.sum()), unit.size, float(span), as_histogram(unit))

    @property
    def risk(self) -> float:
        return self.span * self.total / max(1, self.n_samples)

    @property
    def is_defined(self) -> bool:
        return self.n_samples > 0

    @property
    def support(self) -> int:
        return self.n_samples

    def upper_limit(self, alpha: float) -> float:
        differences, counts = from_histogram(self.histogram)
        return -self.span * bounds.improvement_lower(-differences, alpha, counts=counts)

    def in_units(self, value: float) -> float:
        return self.span * (2 * value - 1)

    @property
    def working_bytes(self) -> int:
        return 40 * self.n_samples

    def resized(self, factor: float) -> Self:
        differences, counts = from_histogram(self.histogram)
        counts = np.diff((counts.cumsum() * factor).round(), prepend=0).astype(int)
        return self.of(self.span * differences.repeat(counts), self.span)

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.n_samples <= n_samples

    def is_consistent(self) -> bool:
        differences, counts = from_histogram(self.histogram)
        return bool(
            0 < self.span < math.inf
            and counts.sum() == self.n_samples
            and (abs(differences) <= 1).all()
            and abs(differences @ counts - self.total) <= 1e-3 * (1 + abs(differences) @ counts)
        )
