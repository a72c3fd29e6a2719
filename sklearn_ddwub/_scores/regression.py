"""Losses of predicted numbers."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from decimal import ROUND_CEILING, Context
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from .arrays import Array, KnownTargets, Response
from .base import CappedLoss, Loss, unit_means
from .differences import Comparison
from .errors import absolute_errors, finite_targets
from .measurements import Kind, Measurement

# The cap's headroom over the largest out-of-fold error.
_HEADROOM = 1.5
# Errors below this share of the cap are rounding, and say nothing of the size of a real one.
_ROUNDING = 1e-6


def default_cap(targets: Array, loss_name: str) -> tuple[float, tuple[str, ...]]:
    """Return the largest distance of a target from their mean, rounded up, and any remark on it."""
    if np.ptp(targets, axis=0).any():
        return rounded_up(abs(targets - targets.mean(axis=0)).max()), ()
    remark = (
        "The training targets are constant and suggest no cap, so it is 1. Choose your own "
        f"with loss={loss_name}(cap=...)."
    )
    return 1.0, (remark,)


def lowered_cap(cap: float, largest_error: float) -> float:
    """Return a default cap, given the leading candidate's largest out-of-fold error."""
    lowered = rounded_up(_HEADROOM * largest_error)
    return min(cap, lowered) if largest_error > _ROUNDING * cap else cap


def rounded_up(cap: float) -> float:
    """Keep three digits, so that a claim states its cap briefly and exactly."""
    # The last bits are noise, which must not turn 0.3 into 0.301.
    return float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(f"{cap:.12g}"))


def weighted_quantile(truth: Array, weights: Array, q: float) -> Array:
    """Return each output's least target that has the share `q` of the weight at or below it."""
    order = truth.argsort(axis=0)
    place = (weights[order].cumsum(axis=0)[:-1] < q * weights.sum()).sum(axis=0, keepdims=True)
    return np.take_along_axis(truth, np.take_along_axis(order, place, axis=0), axis=0)[0]


class _ResidualLoss(Loss):
    compares_numbers: ClassVar[bool] = True

    def _prepare(self, y_true: Any) -> Array:
        return finite_targets(y_true)

    def _distances(self, truth: Array, response: Any) -> Array:
        return absolute_errors(truth, response)

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        with np.errstate(over="ignore"):
            return self._of_distances(self._distances(truth, response))

    @abstractmethod
    def _of_distances(self, distances: Array) -> Array: ...


@dataclass(frozen=True)
class CappedError(_ResidualLoss, CappedLoss):
    """A power of the distance to the target, capped for each output."""

    cap: float | None = None
    _: KW_ONLY
    limit: str = "gaffke"

    _power: ClassVar[int] = 1
    _what_is_capped: ClassVar[str] = "errors"

    @property
    def _cap_text(self) -> str:
        if self.cap is None:
            return super()._cap_text
        return f"{self._what_is_capped} capped at {self._error_cap:.7g}"

    @property
    def _error_cap(self) -> float:
        """The cap as a distance, which for a squared error is its root."""
        return self.loss_range[1] ** (1 / self._power)

    def _completed(self, known: KnownTargets) -> tuple[Self, tuple[str, ...]]:
        if self.cap is not None:
            return self, ()
        if known.y_train is None:
            raise ValueError(self._missing_cap)
        cap, remarks = self._default_cap(self._prepare(known.y_train))
        return replace(self, cap=cap**self._power), remarks

    def _default_cap(self, targets: Array) -> tuple[float, tuple[str, ...]]:
        return default_cap(targets, type(self).__name__)

    def _largest_error(self, truth: Array, response: Any) -> float:
        return float(self._distances(truth, response).max())

    def _lowered(self, largest_error: float) -> Self:
        cap = lowered_cap(self._error_cap, largest_error)
        return replace(self, cap=cap**self._power) if cap < self._error_cap else self

    def _of_distances(self, distances: Array) -> Array:
        return np.minimum(distances**self._power, self.loss_range[1])

    def _uncapped_risk(
        self, truth: Array, response: Any, classes: Any, groups: Array | None
    ) -> float:
        with np.errstate(over="ignore"):
            losses = unit_means(self._distances(truth, response) ** self._power, groups)
            return self._risk_of_mean(float(losses.mean()))


@dataclass(frozen=True)
class AbsoluteError(CappedError, tag="absolute-error"):
    """The absolute error, capped. Several outputs are capped one by one, then averaged.

    Parameters
    ----------
    cap : float, optional
        The largest loss of a row. By default the selector takes the largest distance of a training
        target from their mean. With several splits it lowers that to 1.5 times the leading
        candidate's largest out-of-fold error, if that is less. Either is rounded up slightly.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit.

    Examples
    --------
    >>> from sklearn_ddwub.losses import AbsoluteError
    >>> print(AbsoluteError(cap=5).per_row([0, 0], [2, 9]))
    [2. 5.]
    """

    key = "neg_mean_absolute_error"
    plain_name = "MAE"

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"mean capped absolute error ({self._cap_text})"

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return weighted_quantile(truth, weights, 0.5), None


@dataclass(frozen=True)
class SquaredError(CappedError, tag="squared-error"):
    """The squared error, capped. Several outputs are capped one by one, then averaged.

    Parameters
    ----------
    cap : float, optional
        The largest squared error of a row, so 25 caps the errors at 5. By default the square of
        :class:`AbsoluteError`'s cap.
    root : bool, default=False
        Certify the square root of the mean, which is in the targets' units.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit.

    Examples
    --------
    >>> from sklearn_ddwub.losses import SquaredError
    >>> print(SquaredError(cap=25).per_row([0, 0], [2, 9]))
    [ 4. 25.]
    """

    _: KW_ONLY
    root: bool = False

    _power: ClassVar[int] = 2

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"{'root ' if self.root else ''}mean capped squared error ({self._cap_text})"

    @property
    def plain_name(self) -> str:
        """The name without its particulars, and without a word of any cap."""
        return "RMSE" if self.root else "MSE"

    @property
    def key(self) -> str:
        """The name of the scorer that measures this."""
        return "neg_root_mean_squared_error" if self.root else "neg_mean_squared_error"

    def _measure(
        self, truth: Array, response: Any, classes: Any, groups: Array | None = None
    ) -> Measurement:
        measurement: Any = super()._measure(truth, response, classes, groups)
        return replace(measurement, root=self.root, squared=not self.root)

    def _compare(
        self, truth: Array, winner: Response, baseline: Response, groups: Array | None = None
    ) -> Comparison:
        of_squares = super()._compare(truth, winner, baseline, groups)
        if not self.root:
            return of_squares
        own = self._measure(truth, *baseline, groups)
        return Comparison("paired-root/1", (*of_squares.measurements, own))

    def _risk_of_mean(self, mean: float) -> float:
        return math.sqrt(mean) if self.root else mean

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return np.average(truth, axis=0, weights=weights), None


@dataclass(frozen=True)
class PercentageError(CappedError, tag="percentage-error"):
    """The absolute error as a share of the target's size, capped. Its mean is the capped MAPE.

    Several outputs are capped one by one, then averaged. At a target of 0, any error beyond
    rounding reaches the cap.

    Parameters
    ----------
    cap : float, optional
        The largest loss of a row. By default 1, an error of 100%. With several splits the selector
        lowers that default as for :class:`AbsoluteError`.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit.

    Examples
    --------
    >>> from sklearn_ddwub.losses import PercentageError
    >>> print(PercentageError(cap=0.5).per_row([10, 10], [12, 30]))
    [0.2 0.5]
    """

    is_rate: ClassVar[bool] = True
    key = "neg_mean_absolute_percentage_error"
    plain_name = "MAPE"

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"mean capped absolute percentage error (errors capped at {100 * self._cap:.7g}%)"

    @property
    def loss_range(self) -> tuple[float, float]:
        """The least and the largest loss of a row."""
        return (0.0, self._cap)

    @property
    def _cap(self) -> float:
        return float(self.cap or 1)

    def _completed(self, known: KnownTargets) -> tuple[Self, tuple[str, ...]]:
        return replace(self, cap=self._cap), ()

    def _distances(self, truth: Array, response: Any) -> Array:
        # The least denominator is scikit-learn's.
        with np.errstate(over="ignore"):
            return absolute_errors(truth, response) / np.maximum(abs(truth), np.finfo(float).eps)


@dataclass(frozen=True)
class ToleranceLoss(_ResidualLoss, tag="tolerance"):
    """The loss that is 1 when the error, in any output, is larger than a tolerance.

    It needs no cap, and as a 0/1 loss it gets the tightest bound.

    Parameters
    ----------
    tolerance : float
        The largest absolute error that is acceptable.

    Examples
    --------
    >>> from sklearn_ddwub.losses import ToleranceLoss
    >>> print(ToleranceLoss(2).per_row([0, 0], [2, 9]))
    [0. 1.]
    """

    tolerance: float

    kind: ClassVar[Kind] = "rows"
    is_rate: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < math.inf):
            raise ValueError(f"tolerance must be finite and at least 0; got {self.tolerance!r}.")

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"rate of errors larger than {self.tolerance:.15g}"

    def _of_distances(self, distances: Array) -> Array:
        return distances.reshape(len(distances), -1).max(axis=1) > self.tolerance

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any] | None:
        if truth.ndim > 1:
            return None
        order = truth.argsort()
        values, mass = truth[order], np.append(0, weights[order].cumsum())
        ends = values.searchsorted(values + 2 * self.tolerance, side="right")
        start = (mass[ends] - mass[:-1]).argmax()
        return (values[start] + values[ends[start] - 1]) / 2, None
