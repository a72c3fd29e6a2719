"""Losses of predicted numbers."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from ._arrays import Array, KnownTargets, as_numbers, same_shape
from ._base import CappedLoss, Loss
from ._measurements import Kind, Measurement


class _ResidualLoss(Loss):
    def _prepare(self, y_true: Any) -> Array:
        truth = as_numbers(y_true, "y")
        if np.isinf(truth).any():
            raise ValueError("y has infinite values. An error cannot be computed for such rows.")
        return truth

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        predictions = same_shape(as_numbers(response, "the prediction"), truth)
        with np.errstate(over="ignore"):
            return self._of_distances(abs(predictions - truth))

    @abstractmethod
    def _of_distances(self, distances: Array) -> Array: ...


@dataclass(frozen=True)
class CappedError(_ResidualLoss, CappedLoss):
    """A power of the distance to the target, capped for each output."""

    cap: float | None = None
    _: KW_ONLY
    limit: str = "gaffke"

    _power: ClassVar[int]

    def _completed(self, known: KnownTargets) -> tuple[Self, tuple[str, ...]]:
        if self.cap is not None:
            return self, ()
        if known.y_train is None:
            raise ValueError(self._missing_cap)
        if cap := float(np.ptp(self._prepare(known.y_train), axis=0).max() ** self._power):
            return replace(self, cap=cap), ()
        note = (
            "The training targets are constant and suggest no cap, so it is 1. Choose your own "
            f"with loss={type(self).__name__}(cap=...)."
        )
        return replace(self, cap=1.0), (note,)

    def _of_distances(self, distances: Array) -> Array:
        return np.minimum(distances**self._power, self.loss_range[1])


@dataclass(frozen=True)
class AbsoluteError(CappedError):
    """The absolute error, capped. Several outputs are capped one by one, then averaged.

    Parameters
    ----------
    cap : float, optional
        The largest loss of a row. By default the selector takes the range of the training targets
        (the widest, for several outputs).
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit.

    Examples
    --------
    >>> from sklearn_ddwub.losses import AbsoluteError
    >>> print(AbsoluteError(cap=5).per_row([0, 0], [2, 9]))
    [2. 5.]
    """

    _power: ClassVar[int] = 1

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"mean capped absolute error ({self._cap_text})"

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        order = truth.argsort(axis=0)
        middle = (weights[order].cumsum(axis=0) < weights.sum() / 2).sum(axis=0, keepdims=True)
        return np.take_along_axis(truth, np.take_along_axis(order, middle, axis=0), axis=0)[0], None


@dataclass(frozen=True)
class SquaredError(CappedError):
    """The squared error, capped. Several outputs are capped one by one, then averaged.

    Parameters
    ----------
    cap : float, optional
        The largest squared error of a row. By default the selector takes the square of the
        training targets' range (the widest, for several outputs).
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

    def _measure(
        self, truth: Array, response: Any, classes: Any, groups: Array | None = None
    ) -> Measurement:
        measurement: Any = super()._measure(truth, response, classes, groups)
        return replace(measurement, root=self.root)

    def _risk_of_mean(self, mean: float) -> float:
        return math.sqrt(mean) if self.root else mean

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return np.average(truth, axis=0, weights=weights), None


@dataclass(frozen=True)
class ToleranceLoss(_ResidualLoss):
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
