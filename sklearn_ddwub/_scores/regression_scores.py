"""Regression scores that are not means over the rows: the capped R², and the median error."""

import math
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from .. import bounds
from .arrays import Array, KnownTargets
from .base import Criterion, Loss, check_cap, reached_the_cap
from .errors import (
    absolute_errors,
    are_errors_of,
    coarsened,
    error_quantile_lower,
    error_quantile_upper,
    finite_targets,
    pack_errors,
    resized_errors,
)
from .measurements import Count, Kind, Measurement, RiskOrInfinity, Share
from .regression import SquaredError, default_cap, lowered_cap
from .score import Score

# Losses from 0 to 1 are multiplied by this, to use all of float16's range.
_FLOAT16_SCALE = 2.0**15
_RECORD = np.dtype([("losses", "<f2", 2), ("count", "<u4")])
# Coarser rounding keeps a large sample, and the candidates that lost, small.
_MOST_ROWS_IN_FULL = 100_000
_LARGE_SAMPLE_STEP = 8
_RIVAL_STEP = 64


class _RegressionScore(Criterion):
    kind: ClassVar[Kind] = "scores"
    compares_numbers: ClassVar[bool] = True

    def _prepare(self, y_true: Any) -> Array:
        truth = finite_targets(y_true)
        if truth.ndim != 1:
            raise ValueError(
                f"R² and the median error are certified for one output; y has shape {truth.shape}. "
                "Pass loss=SquaredError() or AbsoluteError(), which average over the outputs."
            )
        return truth


@dataclass(frozen=True)
class LossRatio(Measurement, tag="loss-ratio", version=1):
    """`scale` times the ratio of a model's mean loss to a constant's, both from 0 to 1.

    `histogram` holds little-endian records of the two losses, times 2**15 (float16), and how many
    rows had them (uint32). The model's loss is rounded up and the constant's down.
    """

    total: float
    constant_total: float
    n_samples: Count
    scale: float
    share_at_high: Share = 0.0
    histogram: bytes = field(default=b"", repr=False)
    errors: bytes = field(default=b"", repr=False)
    uncapped: RiskOrInfinity | None = None

    is_two_sided: ClassVar[bool] = False

    @classmethod
    def of(cls, losses: Array, constant_losses: Array, scale: float) -> Self:
        n = len(losses)
        step = 1 if n <= _MOST_ROWS_IN_FULL else _LARGE_SAMPLE_STEP
        histogram = _histogram(losses, constant_losses, np.ones(n), step)
        totals = float(losses.sum()), float(constant_losses.sum())
        return cls(*totals, n, scale, float((losses >= 1).mean()), histogram)

    @property
    def risk(self) -> float:
        return self.scale * self.total / self.constant_total if self.is_defined else 1.0

    @property
    def is_defined(self) -> bool:
        return self.constant_total > 0

    def upper_limit(self, alpha: float) -> float:
        losses, constant_losses, counts = self._rounded()
        return self.scale * bounds.ratio_upper(losses, constant_losses, alpha, counts=counts)

    @property
    def working_bytes(self) -> int:
        return 100 * self.n_samples

    def resized(self, factor: float) -> Self:
        losses, constant_losses, counts = self._rounded()
        counts = np.diff((counts.cumsum() * factor).round(), prepend=0).astype(int)
        return self.of(losses.repeat(counts), constant_losses.repeat(counts), self.scale)

    def as_rival(self) -> Self:
        histogram = _histogram(*self._rounded(), _RIVAL_STEP)
        return replace(self, histogram=histogram, errors=b"", uncapped=None)

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.n_samples == n_samples

    def is_consistent(self) -> bool:
        losses, constant_losses, counts = self._rounded()
        totals = counts @ losses, counts @ constant_losses
        return bool(
            self.scale > 0
            and counts.sum() == self.n_samples
            # A rival's losses are rounded by up to 1 part in 16.
            and np.allclose(totals, [self.total, self.constant_total], rtol=0.07, atol=0.01)
            and are_errors_of(self.errors, self.n_samples)
        )

    def _rounded(self) -> tuple[Array, Array, Array]:
        records = np.frombuffer(self.histogram, dtype=_RECORD)
        losses, constant_losses = records["losses"].T.astype(float) / _FLOAT16_SCALE
        return losses, constant_losses, records["count"]


def _histogram(losses: Array, constant_losses: Array, counts: Array, step: int) -> bytes:
    """Round to every `step`-th float16, in the direction that raises the ratio, and count."""
    exact = np.column_stack([losses, constant_losses]) * _FLOAT16_SCALE
    rounded = exact.astype("<f2")
    bits = rounded.view("<u2")  # The next float has the next bits.
    bits[:, 0] += rounded[:, 0] < exact[:, 0]
    bits[:, 1] -= rounded[:, 1] > exact[:, 1]
    bits[:, 0] += step - 1
    bits -= bits % step
    distinct, positions = np.unique(bits.view("<u4").ravel(), return_inverse=True)
    records = np.empty(distinct.size, dtype=_RECORD)
    records["losses"] = distinct.view("<f2").reshape(-1, 2)
    records["count"] = np.bincount(positions, weights=counts)
    return records.tobytes()


@dataclass(frozen=True)
class CappedR2(_RegressionScore, tag="capped-r2"):
    """One minus R², with capped errors and against a constant that is fixed beforehand.

    The risk is the model's mean capped squared error over that of predicting `constant`.
    Scikit-learn's ``r2_score`` has no cap, and its constant is the mean of the scored targets.
    ``scoring="r2"`` gives this loss with its defaults. It takes one output.

    Parameters
    ----------
    cap : float, optional
        The largest absolute error of a row, in the target's units. The default is that of
        :class:`AbsoluteError`.
    constant : float, optional
        The prediction to compare with. By default the mean of the training targets.
    constant_cap : float, optional
        The cap on the constant's errors. By default `cap`, before cross-validation lowers that.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub import certify_predictions
    >>> from sklearn_ddwub.losses import CappedR2
    >>> y = np.tile([-1.0, 1.0], 20)
    >>> certificate = certify_predictions(y, y / 2, loss=CappedR2(cap=1, constant=0))
    >>> 1 - certificate.empirical_risk, round(1 - certificate.risk_upper_bound, 3)
    (0.75, 0.672)
    """

    cap: float | None = None
    constant: float | None = None
    constant_cap: float | None = None

    has_gain: ClassVar[bool] = False
    is_capped: ClassVar[bool] = True
    best: ClassVar[float] = 1.0
    key = "r2"
    plain_name = "R²"

    def __post_init__(self) -> None:
        check_cap(self.cap)
        check_cap(self.constant_cap)
        constant = self.constant
        if constant is not None and not (isinstance(constant, Real) and math.isfinite(constant)):
            raise ValueError(f"constant must be a finite number; got {constant!r}.")

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"1 - {self._score_name}"

    @property
    def _score_name(self) -> str:
        if self.cap is None or self.constant is None:
            return "capped R²"
        text = f"against always predicting {self.constant:.7g}; errors capped at {self.cap:.7g}"
        if self.constant_cap not in (None, self.cap):
            text += f", and the constant's at {self.constant_cap:.7g}"
        return f"capped R² ({text})"

    def _score(self, truth: Array, measurement: Any) -> Score:
        score = super()._score(truth, measurement)
        return replace(score, name=self._score_name, is_loss=False, is_metric=True)

    def _completed(self, known: KnownTargets) -> tuple[Self, tuple[str, ...]]:
        cap, constant, remarks = self.cap, self.constant, tuple[str, ...]()
        if cap is None or constant is None:
            if known.y_train is None:
                raise ValueError(
                    "R² needs a cap on the errors and a constant to compare with, and there are no "
                    "training rows to take them from. Pass loss=CappedR2(cap=..., constant=...), "
                    "from sklearn_ddwub.losses, with both chosen without the held-out rows."
                )
            targets = self._prepare(known.y_train)
            constant = float(targets.mean()) if constant is None else constant
            if cap is None:
                cap, remarks = default_cap(targets, "CappedR2")
        constant_cap = self.constant_cap or cap
        return replace(self, cap=cap, constant=constant, constant_cap=constant_cap), remarks

    def _is_like(self, other: Criterion) -> bool:
        return type(self) is type(other)

    def _row_loss(self) -> Loss:
        # All candidates share the denominator.
        assert self.cap is not None
        return SquaredError(self.cap**2)

    def _lowered(self, largest_error: float) -> Self:
        assert self.cap is not None
        return replace(self, cap=lowered_cap(self.cap, largest_error))

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        assert self.cap is not None
        assert self.constant_cap is not None
        measurement = LossRatio.of(
            (np.minimum(absolute_errors(truth, response), self.cap) / self.cap) ** 2,
            (np.minimum(abs(truth - self.constant), self.constant_cap) / self.constant_cap) ** 2,
            float(self.cap / self.constant_cap) ** 2,
        )
        return self._with_uncapped(measurement, truth, response, classes, None)

    def _uncapped_risk(
        self, truth: Array, response: Any, classes: Any, groups: Array | None
    ) -> float:
        # As in r2_score, the constant is the mean of these rows.
        with np.errstate(over="ignore"):
            error = float(np.square(absolute_errors(truth, response)).mean())
        variance = float(truth.var())
        return error / variance if variance else float(error > 0)

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any] | None:
        # R² is itself the comparison with a constant; a lower cap would flatter this one.
        return (truth.mean(), None) if self.cap == self.constant_cap else None

    def _remarks(self, truth: Array, measurement: LossRatio) -> tuple[str, ...]:
        return (reached_the_cap(measurement.share_at_high, len(truth)),)


@dataclass(frozen=True)
class MedianOfErrors(Measurement, tag="median-error", version=1):
    """The median absolute error, and the errors with codes that are multiples of `step`."""

    median: float
    n_samples: Count
    step: Count = 1
    errors: bytes = field(default=b"", repr=False)

    @property
    def risk(self) -> float:
        return self.median

    def upper_limit(self, alpha: float) -> float:
        return error_quantile_upper(self.errors, 0.5, alpha)

    def lower_limit(self, alpha: float) -> float:
        return error_quantile_lower(self.errors, 0.5, alpha, self.step)

    def resized(self, factor: float) -> Self:
        size = round(self.n_samples * factor)
        return replace(self, n_samples=size, errors=resized_errors(self.errors, factor))

    def as_rival(self) -> Self:
        return replace(self, step=_RIVAL_STEP, errors=coarsened(self.errors, _RIVAL_STEP))

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.n_samples == n_samples

    def is_consistent(self) -> bool:
        return (
            self.step in (1, _RIVAL_STEP)
            and bool(self.errors)
            and are_errors_of(self.errors, self.n_samples)
            and self.lower_limit(0.49) <= self.median <= self.upper_limit(0.49)
        )


@dataclass(frozen=True)
class MedianError(_RegressionScore, tag="median-error"):
    """The median absolute error, which needs no cap."""

    key = "neg_median_absolute_error"

    @property
    def name(self) -> str:
        return "median absolute error"

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        errors = absolute_errors(truth, response)
        if math.isinf(median := float(np.median(errors))):
            raise ValueError("Half of the predictions or more are infinite.")
        return MedianOfErrors(median, len(errors), errors=pack_errors(errors))

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        # The middle of the shortest interval that holds more than half of the targets.
        values, half = np.sort(truth), len(truth) // 2
        start = (values[half:] - values[: len(values) - half]).argmin()
        return (values[start] + values[start + half]) / 2, None
