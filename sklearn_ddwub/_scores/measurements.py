"""What one model's held-out predictions come to, and the confidence limits that follow.

A measurement is small and holds plain values only, so that it is cheap to send from a worker and
can be stored in a certificate. Its limits are for a model chosen without the held-out rows.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from msgspec import Meta

from .. import bounds
from .arrays import Array
from .errors import are_errors_of

# What is known of a loss, which decides the bounds that apply: a 0/1 loss known row by row or by
# its count alone, a mean of bounded losses, a ratio whose binary predictions are known row by row,
# or anything else.
Kind = Literal["rows", "counts", "means", "predictions", "scores"]
# A stored value outside these ranges is refused. Floats hold every whole number up to 2**53.
Count = Annotated[int, Meta(ge=0, le=2**53)]
Share = Annotated[float, Meta(ge=0, le=1)]
# A risk as a file can hold it. `float` reads either form.
RiskOrInfinity = Annotated[float, Meta(ge=0)] | Literal["inf"]

LIMITS = {"gaffke": "Gaffke's limit", "kl": "the kl limit", "hoeffding": "Hoeffding's limit"}
# Gaffke's limit needs the losses, not just their sum. Rounded up to this many binary digits they
# take bounded room, and grow by at most 1 part in 4,096.
_DIGITS = 13
_SMALLEST_LOSS = 2.0**-40
_PAIR = np.dtype([("loss", "<f4"), ("count", "<u4")])


class Measurement(ABC):
    """One model's result on the held-out rows.

    A subclass is a frozen dataclass, declared with ``tag=`` and ``version=``. A certificate stores
    its fields under those two and is verified by the class that has them. So a class never changes
    its limits once released: better limits are a new class, with the next version.
    """

    types: ClassVar[dict[tuple[str, int], type["Measurement"]]] = {}
    stored_as: ClassVar[tuple[str, int]]
    kinds: ClassVar[tuple[Kind, ...]] = ("scores",)
    # Whether `lower_limit` is more than the trivial one.
    is_two_sided: ClassVar[bool] = True
    # Whether the risk is the square root of a mean.
    root: bool = False
    # Whether it is a mean of squared errors, whose root is in the target's units.
    squared: bool = False
    # A regressor's uncapped absolute errors, from `pack_errors`.
    errors: bytes = b""
    # The empirical risk without the cap, where a row reached one. No limit reads it.
    uncapped: RiskOrInfinity | None = None

    def __init_subclass__(cls, *, tag: str = "", version: int = 0) -> None:
        if not tag:  # a base for other measurements
            return
        cls.stored_as = (tag, version)
        if cls.types.setdefault(cls.stored_as, cls).__qualname__ != cls.__qualname__:
            raise TypeError(f"Another measurement is stored as {tag!r}, version {version}.")

    @property
    @abstractmethod
    def risk(self) -> float:
        """The empirical risk, in the loss's own units."""

    @abstractmethod
    def upper_limit(self, alpha: float) -> float:
        """Return a value that the true risk exceeds with probability at most `alpha`."""

    @abstractmethod
    def resized(self, factor: float) -> Self:
        """Return a measurement of the same make-up on `factor` times as many rows."""

    @classmethod
    def upper_limits(cls, measurements: Sequence[Self], levels: Array) -> Array:
        """Return each measurement's upper limit at its own level."""
        pairs = zip(measurements, levels.tolist(), strict=True)
        return np.array([each.upper_limit(level) for each, level in pairs])

    @classmethod
    def ranking_limits(cls, measurements: Sequence[Self], levels: Array) -> Array:
        """Return what a prior ranks by: the upper limits, or estimates that certify nothing."""
        return cls.upper_limits(measurements, levels)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Return about what the rows of several folds would give together. No bound rests on it."""
        defined = sorted((each for each in parts if each.is_defined), key=lambda each: each.risk)
        return defined[len(defined) // 2].resized(len(defined)) if defined else parts[0]

    @property
    def is_monotone(self) -> bool:
        """Whether the upper limit is known never to rise when `alpha` does."""
        return False

    def lower_limit(self, alpha: float) -> float:
        """Return a value that the true risk falls below with probability at most `alpha`."""
        return self.in_units(0.0)

    def in_units(self, value: float) -> float:
        """Map a risk on the scale from 0 to 1 to the loss's own units."""
        return value

    @property
    def is_defined(self) -> bool:
        """Whether `risk` was measured, and is not a stand-in for a ratio of 0 to 0."""
        return True

    @property
    def support(self) -> int | None:
        """The number of rows that decide the limit's width, if those are not all of them."""
        return None

    @property
    def limit_name(self) -> str | None:
        """What a report calls the upper limit, where there is a choice."""
        return None

    @property
    def working_bytes(self) -> int:
        """About how much memory a limit takes, where that grows with a stored number."""
        return 0

    def seeded(self, random_state: int) -> Self:
        """Mix the user's seed into that of a randomised limit, which comes from the rows."""
        return self

    def as_winner(self) -> Self:
        """Return what a certificate keeps of the selected candidate."""
        return self

    def as_rival(self) -> Self:
        """Return what it keeps of any other: perhaps less, with limits that are cheaper."""
        return self

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        """Return whether this can have come from `n_samples` rows."""
        return True

    def is_consistent(self) -> bool:
        """Return whether the fields agree with each other, as they may not in a damaged file."""
        return True


@dataclass(frozen=True)
class ErrorCount(Measurement, tag="error-count", version=1):
    """The errors under a 0/1 loss; `bits` says which rows were wrong, as packed bits."""

    total: Count
    n_samples: Count
    bits: bytes = field(default=b"", repr=False)
    errors: bytes = field(default=b"", repr=False)

    kinds: ClassVar[tuple[Kind, ...]] = ("rows", "counts")
    # The limit that depends on the total alone.
    total_limit: ClassVar[str] = "clopper-pearson"

    @classmethod
    def of(cls, wrong: Array) -> Self:
        return cls(int(np.count_nonzero(wrong)), wrong.size, np.packbits(wrong).tobytes())

    @property
    def risk(self) -> float:
        return self.total / self.n_samples if self.n_samples else 1.0

    @property
    def is_defined(self) -> bool:
        return self.n_samples > 0

    @property
    def support(self) -> int:
        return self.n_samples

    def upper_limit(self, alpha: float) -> float:
        return bounds.clopper_pearson_upper(self.total, self.n_samples, alpha)

    @classmethod
    def upper_limits(cls, measurements: Sequence[Self], levels: Array) -> Array:
        # One call, since counts come by the hundred thousand.
        totals = [each.total for each in measurements]
        return bounds.clopper_pearson_upper(totals, measurements[0].n_samples, levels)

    def lower_limit(self, alpha: float) -> float:
        return bounds.clopper_pearson_lower(self.total, self.n_samples, alpha)

    def resized(self, factor: float) -> Self:
        return type(self)(*scaled(factor, self.total, self.n_samples))

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        return cls(sum(each.total for each in parts), sum(each.n_samples for each in parts))

    @property
    def is_monotone(self) -> bool:
        return True

    def as_winner(self) -> Self:
        # A certificate keeps all the candidates' rows in one table.
        return replace(self, bits=b"") if self.bits else self

    def as_rival(self) -> Self:
        return replace(self, bits=b"", errors=b"") if self.bits or self.errors else self

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        # A recall is measured on the positive rows alone.
        return self.n_samples == n_samples if is_row_mean else self.n_samples <= n_samples

    def is_consistent(self) -> bool:
        return self.total <= self.n_samples and are_errors_of(self.errors, self.n_samples)


@dataclass(frozen=True)
class MeanLoss(Measurement, tag="mean-loss", version=1):
    """The mean of losses between `low` and `high`, or its square root.

    `total` and `histogram` are on the scale from 0 to 1. The histogram holds little-endian pairs
    of a rounded-up loss (float32) and how often it occurred (uint32).
    """

    total: float
    n_samples: Count
    low: float
    high: float
    limit: str
    root: bool = False
    share_at_high: Share = 0.0
    histogram: bytes = field(default=b"", repr=False)
    squared: bool = False
    errors: bytes = field(default=b"", repr=False)
    uncapped: RiskOrInfinity | None = None

    kinds: ClassVar[tuple[Kind, ...]] = ("means",)

    @classmethod
    def of(cls, losses: Array, low: float, high: float, limit: str) -> Self:
        # The losses were checked against the range; only rounding in a mean can have left it.
        unit = np.clip((losses - low) / (high - low), 0.0, 1.0)
        histogram = as_histogram(unit) if limit == "gaffke" else b""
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

    @property
    def total_limit(self) -> str:
        """The limit that depends on the total alone, as the minimiser's lower bound needs."""
        return "hoeffding" if self.limit == "hoeffding" else "kl"

    def lower_limit(self, alpha: float) -> float:
        lower = bounds.hoeffding_lower if self.limit == "hoeffding" else bounds.kl_lower
        return self.in_units(lower(self.total, self.n_samples, alpha))

    def in_units(self, value: float) -> float:
        mean = self.low + (self.high - self.low) * value
        return math.sqrt(mean) if self.root else mean

    @property
    def limit_name(self) -> str:
        return LIMITS[self.limit]

    @property
    def working_bytes(self) -> int:
        return 40 * self.n_samples if self.histogram else 0

    def resized(self, factor: float) -> Self:
        size = round(self.n_samples * factor)
        if self.limit != "gaffke":
            return replace(self, total=min(size, self.total * factor), n_samples=size)
        quantiles = self.rounded_losses()[((np.arange(size) + 0.5) / factor).astype(int)]
        unit = self.of(quantiles, 0.0, 1.0, "gaffke")
        return replace(unit, low=self.low, high=self.high, root=self.root)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        total, size = sum(each.total for each in parts), sum(each.n_samples for each in parts)
        return replace(parts[0].as_rival(), total=total, n_samples=size)

    @property
    def is_monotone(self) -> bool:
        return True

    def as_rival(self) -> Self:
        return replace(self, limit=self.total_limit, histogram=b"", errors=b"", uncapped=None)

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.n_samples == n_samples

    def is_consistent(self) -> bool:
        pairs = np.frombuffer(self.histogram, dtype=_PAIR)
        total = float(np.einsum("i,i", pairs["loss"], pairs["count"], dtype=float))
        has_losses = pairs["count"].sum() == self.n_samples and math.isclose(
            total, self.total, rel_tol=1e-3, abs_tol=1e-3
        )
        return (
            self.limit in LIMITS
            and 0 <= self.total <= self.n_samples
            and 0 < self.high - self.low < math.inf
            and (self.low >= 0 or not (self.root or self.squared))
            and are_errors_of(self.errors, self.n_samples)
            and (has_losses or self.limit != "gaffke")
        )

    def rounded_losses(self) -> Array:
        """Return the losses that the histogram stands for."""
        return np.repeat(*from_histogram(self.histogram))


def scaled(factor: float, *counts: int) -> tuple[Any, ...]:
    """Return whole numbers that are `factor` times the `counts`."""
    return tuple(round(count * factor) for count in counts)


def from_histogram(histogram: bytes) -> tuple[Array, Array]:
    """Return a histogram's distinct values, and how often each occurred."""
    pairs = np.frombuffer(histogram, dtype=_PAIR)
    return pairs["loss"].astype(float), pairs["count"]


def as_histogram(losses: Array) -> bytes:
    """Round values of either sign up, and count them."""
    is_tiny = abs(losses) < _SMALLEST_LOSS
    mantissa, exponent = np.frexp(np.where(is_tiny, _SMALLEST_LOSS * (losses > 0), losses))
    rounded = np.ldexp(np.ceil(mantissa * 2**_DIGITS), exponent - _DIGITS)
    distinct, counts = np.unique(rounded.astype(np.float32), return_counts=True)
    pairs = np.empty(distinct.size, dtype=_PAIR)
    pairs["loss"], pairs["count"] = distinct, counts
    return pairs.tobytes()
