"""Losses for skewed targets, such as costs and counts. Only `scoring` and `require` name them."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special

from .arrays import Array, as_numbers, same_shape
from .measurements import Measurement
from .regression import CappedError, SquaredError, rounded_up, weighted_quantile


class SkewedError(CappedError):
    """An error that is no plain distance. Where it is undefined, a prediction's is infinite.

    A subclass declares `plain_name`, `key` and `_errors`, and `_floor` if targets have one.
    """

    takes_cap: ClassVar[bool] = False
    _what_is_capped: ClassVar[str] = "losses"

    @abstractmethod
    def _errors(self, y: Array, predicted: Array) -> Array:
        """Return each error, or NaN for a prediction outside the domain."""

    @property
    def _floor(self) -> tuple[float, bool]:
        """The lower end of the targets' domain, and whether a target may equal it."""
        return -math.inf, False

    def _centre(self, truth: Array, weights: Array | None = None) -> Array:
        """Return the constant prediction whose largest training error is the default cap."""
        return np.average(truth, axis=0, weights=weights)

    @property
    def name(self) -> str:
        return f"mean capped {self.plain_name} ({self._cap_text})"

    @property
    def _missing_cap(self) -> str:
        return (
            f"The {self.plain_name} is certified up to a cap, and there are no training rows to "
            "take one from. Leave it out of `scoring` and `require`, and pass "
            "loss=CustomLoss(function, (0, cap)), from sklearn_ddwub.losses. There function(y_true,"
            " y_pred) returns np.minimum(each row's loss, cap), with a cap chosen without the "
            "held-out rows."
        )

    def _prepare(self, y_true: Any) -> Array:
        truth, (floor, is_allowed) = super()._prepare(y_true), self._floor
        if (outside := truth < floor if is_allowed else truth <= floor).any():
            raise ValueError(
                f"The {self.plain_name} needs targets {'of at least' if is_allowed else 'above'} "
                f"{floor:g}, but y holds {truth[outside][0]:g}. Correct such rows, or choose "
                "another score: the Poisson deviance allows 0, and the pinball loss any number."
            )
        return truth

    def _default_cap(self, targets: Array) -> tuple[float, tuple[str, ...]]:
        constant = np.broadcast_to(self._centre(targets), targets.shape)
        largest = self._largest_error(targets, constant)
        if not (np.ptp(targets, axis=0).any() and 0 < largest < math.inf):
            return 1.0, ("The training targets suggest no cap, so it is 1.",)
        return rounded_up(largest), ()

    def _distances(self, truth: Array, response: Any) -> Array:
        predicted = same_shape(as_numbers(response, "the prediction"), truth)
        with np.errstate(all="ignore"):
            errors = self._errors(truth, predicted)
        # Rounding can take a deviance below 0, and a Poisson deviance of 0 from 0 is a limit.
        errors = np.where(np.isnan(errors) | np.isinf(predicted), np.inf, np.maximum(errors, 0))
        return np.where(predicted == truth, 0.0, errors)

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return self._centre(truth, weights), None


class SquaredLogError(SkewedError, SquaredError, tag="squared-log-error"):
    """The squared error of log(1 + y), or the root of its mean."""

    _what_is_capped: ClassVar[str] = "log errors"
    _floor = (-1.0, False)

    @property
    def name(self) -> str:
        return f"{'root ' * self.root}mean capped squared log error ({self._cap_text})"

    @property
    def plain_name(self) -> str:
        return "RMSLE" if self.root else "MSLE"

    @property
    def key(self) -> str:
        return f"neg_{'root_' * self.root}mean_squared_log_error"

    def _errors(self, y: Array, predicted: Array) -> Array:
        return abs(np.log1p(predicted) - np.log1p(y))

    def _centre(self, truth: Array, weights: Array | None = None) -> Array:
        return np.expm1(super()._centre(np.log1p(truth), weights))

    def _measure(
        self, truth: Array, response: Any, classes: Any, groups: Array | None = None
    ) -> Measurement:
        measurement: Any = super()._measure(truth, response, classes, groups)
        return replace(measurement, squared=False)  # its root is not in the target's units


@dataclass(frozen=True)
class PinballLoss(SkewedError, tag="pinball"):
    """The loss of a predicted `alpha`-quantile."""

    _: KW_ONLY
    alpha: float = 0.5

    key = "neg_mean_pinball_loss"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.alpha <= 1:
            raise ValueError(f"The pinball loss needs an alpha from 0 to 1; got {self.alpha!r}.")

    @property
    def plain_name(self) -> str:
        return f"pinball loss at {self.alpha:.7g}"

    def _errors(self, y: Array, predicted: Array) -> Array:
        return (y - predicted) * np.where(y >= predicted, self.alpha, self.alpha - 1)

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return weighted_quantile(truth, weights, self.alpha), None


@dataclass(frozen=True)
class Deviance(SkewedError, tag="deviance"):
    """The Tweedie deviance, which is Poisson's at the `power` 1 and the Gamma deviance at 2."""

    _: KW_ONLY
    power: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.power < 1 or not math.isfinite(self.power):
            raise ValueError(
                f"The Tweedie deviance needs a power of at most 0 or at least 1; got {self.power}."
            )

    @property
    def _family(self) -> str:
        return {1.0: "Poisson", 2.0: "Gamma"}.get(self.power, "Tweedie")

    @property
    def plain_name(self) -> str:
        return f"{self._family} deviance" + f" of power {self.power:.7g}" * (
            self.power not in (1, 2)
        )

    @property
    def key(self) -> str:
        return f"neg_mean_{self._family.lower()}_deviance"

    @property
    def _floor(self) -> tuple[float, bool]:
        return (0.0 if self.power >= 1 else -math.inf), self.power < 2

    def _errors(self, y: Array, predicted: Array) -> Array:
        if (p := self.power) == 0:
            return (y - predicted) ** 2
        mean = np.where(predicted < 0, np.nan, predicted)
        if p == 1:
            return 2 * (special.xlogy(y, y / mean) + mean - y)
        if p == 2:
            return 2 * (y / mean - np.log(y / mean) - 1)
        saturated = np.maximum(y, 0) ** (2 - p) / ((1 - p) * (2 - p))
        return 2 * (saturated + mean ** (2 - p) / (2 - p) - y * mean ** (1 - p) / (1 - p))

    def _centre(self, truth: Array, weights: Array | None = None) -> Array:
        mean = super()._centre(truth, weights)
        return np.maximum(mean, 0) if self.power else mean
