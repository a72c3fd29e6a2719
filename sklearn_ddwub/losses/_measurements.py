"""What one model's held-out predictions come to, and the confidence limits that follow.

A measurement is small and holds plain values only, so that it is cheap to send from a worker and
can be stored in a certificate. Its limits are for a model chosen without the held-out rows.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .. import bounds
from ._arrays import Array

LIMITS = ("gaffke", "kl", "hoeffding")

# Gaffke's limit needs the losses, not just their sum. Rounded up to this many binary digits they
# take bounded room, and grow by at most 1 part in 4,096.
_DIGITS = 13
_SMALLEST_LOSS = 2.0**-40


class Measurement(ABC):
    """One model's result on the held-out rows."""

    @property
    @abstractmethod
    def risk(self) -> float:
        """The empirical risk, in the loss's own units."""

    @abstractmethod
    def upper_limit(self, alpha: float) -> float:
        """Return a value that the true risk exceeds with probability at most `alpha`."""

    @classmethod
    def upper_limits(cls, measurements: Sequence[Self], levels: Array) -> Array:
        """Return each measurement's upper limit at its own level."""
        pairs = zip(measurements, levels.tolist(), strict=True)
        return np.array([each.upper_limit(level) for each, level in pairs])

    @abstractmethod
    def lower_limit(self, alpha: float) -> float:
        """Return a value that the true risk falls below with probability at most `alpha`."""

    @property
    def is_defined(self) -> bool:
        """Whether `risk` was measured, and is not a stand-in for a ratio of 0 to 0."""
        return True

    def in_units(self, value: float) -> float:
        """Map a risk on the scale from 0 to 1 to the loss's own units."""
        return value

    def as_rival(self) -> Self:
        """Return what is worth keeping of a candidate that was not selected."""
        return self


@dataclass(frozen=True)
class ErrorCount(Measurement):
    """The errors under a 0/1 loss; `rows` says which rows were wrong, as packed bits."""

    total: int
    n_samples: int
    rows: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, wrong: Array) -> Self:
        return cls(int(np.count_nonzero(wrong)), wrong.size, np.packbits(wrong).tobytes())

    @property
    def risk(self) -> float:
        return self.total / self.n_samples if self.n_samples else 1.0

    @property
    def is_defined(self) -> bool:
        return self.n_samples > 0

    def upper_limit(self, alpha: float) -> float:
        return bounds.clopper_pearson_upper(self.total, self.n_samples, alpha)

    @classmethod
    def upper_limits(cls, measurements: Sequence[Self], levels: Array) -> Array:
        # One call, since counts come by the hundred thousand.
        totals = [each.total for each in measurements]
        return bounds.clopper_pearson_upper(totals, measurements[0].n_samples, levels)

    def lower_limit(self, alpha: float) -> float:
        return bounds.clopper_pearson_lower(self.total, self.n_samples, alpha)

    def as_rival(self) -> Self:
        return replace(self, rows=b"") if self.rows else self


@dataclass(frozen=True)
class MeanLoss(Measurement):
    """The mean of losses between `low` and `high`, or its square root.

    `total` and `histogram` are on the scale from 0 to 1. The histogram holds little-endian pairs
    of a rounded-up loss (float32) and how often it occurred (uint32).
    """

    total: float
    n_samples: int
    low: float
    high: float
    limit: str
    root: bool = False
    share_at_high: float = 0.0
    histogram: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, losses: Array, low: float, high: float, limit: str) -> Self:
        # The losses were checked against the range; only rounding in a mean can have left it.
        unit = np.clip((losses - low) / (high - low), 0.0, 1.0)
        histogram = _histogram(unit) if limit == "gaffke" else b""
        return cls(float(unit.sum()), unit.size, low, high, limit, histogram=histogram)

    @property
    def risk(self) -> float:
        return self.in_units(self.total / self.n_samples)

    def unit_upper_limit(self, alpha: float) -> float:
        """Return the upper limit on the scale from 0 to 1."""
        if self.limit == "gaffke":
            return float(bounds.gaffke_upper(self.rounded_losses(), alpha))
        upper = bounds.hoeffding_upper if self.limit == "hoeffding" else bounds.kl_upper
        return upper(self.total, self.n_samples, alpha)

    def upper_limit(self, alpha: float) -> float:
        return self.in_units(self.unit_upper_limit(alpha))

    def lower_limit(self, alpha: float) -> float:
        # Never Gaffke's: the minimiser's lower bound needs a limit that depends on the sum alone.
        lower = bounds.hoeffding_lower if self.limit == "hoeffding" else bounds.kl_lower
        return self.in_units(lower(self.total, self.n_samples, alpha))

    def in_units(self, value: float) -> float:
        mean = self.low + (self.high - self.low) * value
        return math.sqrt(mean) if self.root else mean

    def as_rival(self) -> Self:
        return replace(self, limit="kl", histogram=b"") if self.histogram else self

    def rounded_losses(self) -> Array:
        """Return the losses that the histogram stands for."""
        pairs = np.frombuffer(self.histogram, dtype=_PAIR)
        if pairs["count"].sum() != self.n_samples:
            raise ValueError(f"The histogram of losses does not hold {self.n_samples} of them.")
        return np.repeat(pairs["loss"].astype(float), pairs["count"])


_PAIR = np.dtype([("loss", "<f4"), ("count", "<u4")])


def _histogram(losses: Array) -> bytes:
    mantissa, exponent = np.frexp(np.where(losses > 0, np.maximum(losses, _SMALLEST_LOSS), 0.0))
    rounded = np.ldexp(np.ceil(mantissa * 2**_DIGITS), exponent - _DIGITS)
    distinct, counts = np.unique(rounded.astype(np.float32), return_counts=True)
    pairs = np.empty(distinct.size, dtype=_PAIR)
    pairs["loss"], pairs["count"] = distinct, counts
    return pairs.tobytes()


@dataclass(frozen=True)
class ClassRatios(Measurement):
    """One minus precision, recall, Jaccard or F1, averaged over classes.

    Each class has `misses` among its `trials`, the ratio's denominator (Jaccard's, for F1). In the
    empirical value a class without trials scores `empty_score`, and those at the positions
    `absent` are left out, as in scikit-learn. In a limit both count, with a trivial value.
    """

    ratio: str
    misses: tuple[int, ...]
    trials: tuple[int, ...]
    absent: tuple[int, ...] = ()
    empty_score: float = 0.0
    multilabel: bool = False

    @property
    def risk(self) -> float:
        trials = np.array(self.trials)
        rates = np.where(trials, self.misses / np.maximum(trials, 1), 1 - self.empty_score)
        present = np.delete(rates, list(self.absent))
        return self._average(present) if present.size else 1.0

    @property
    def is_defined(self) -> bool:
        return any(self.trials)

    def upper_limit(self, alpha: float) -> float:
        if size := self._pooled_size(alpha):
            return bounds.auc_upper(self.risk, size, size, alpha)
        level = alpha / len(self.trials)
        return self._average(bounds.clopper_pearson_upper(self.misses, self.trials, level))

    def lower_limit(self, alpha: float) -> float:
        if size := self._pooled_size(alpha):
            return bounds.auc_lower(self.risk, size, size, alpha)
        level = alpha / len(self.trials)
        return self._average(bounds.clopper_pearson_lower(self.misses, self.trials, level))

    def _pooled_size(self, alpha: float) -> int:
        """Return how many independent rows a mean recall is worth, or 0 to bound class by class.

        Like the AUC, a mean recall is below a binomial share in convex order, so the same limit
        holds, unless classes share rows. The choice looks at the class sizes, never at the misses.
        """
        n_classes, smallest = len(self.trials), min(self.trials)
        if self.ratio != "recall" or self.multilabel or not smallest or not alpha:
            return 0
        pooled_width = math.sqrt((1 - math.log(alpha)) / (n_classes * smallest))
        class_widths = np.sqrt((math.log(n_classes) - math.log(alpha)) / np.array(self.trials))
        return n_classes * smallest if pooled_width < class_widths.mean() else 0

    def _average(self, rates: Array) -> float:
        # With Jaccard's index J = 1 - rate, F1 = 2J / (1 + J).
        return float(np.mean(rates / (2 - rates) if self.ratio == "F1" else rates))


@dataclass(frozen=True)
class MisrankedPairs(Measurement):
    """One minus the ROC AUC: the share of (positive, negative) pairs in the wrong order."""

    share: float
    n_positive: int
    n_negative: int

    @property
    def risk(self) -> float:
        return self.share

    @property
    def is_defined(self) -> bool:
        return self.n_positive > 0 and self.n_negative > 0

    def upper_limit(self, alpha: float) -> float:
        return bounds.auc_upper(self.share, self.n_positive, self.n_negative, alpha)

    def lower_limit(self, alpha: float) -> float:
        return bounds.auc_lower(self.share, self.n_positive, self.n_negative, alpha)
