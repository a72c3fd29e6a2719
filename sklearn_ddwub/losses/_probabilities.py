"""Losses of a score or a probability for each class.

Columns are matched to labels through the model's classes. A label that the model never saw has
probability 0 and ranks last.
"""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ._arrays import Array, as_values, class_scores, one_per_row, positions
from ._base import CappedLoss, Kind, Loss, check_limit

# Room for probabilities that were computed in single precision, or saved with four decimals.
_SUM_TOLERANCE = 1e-3


class _ClassScoreLoss(Loss):
    @property
    def response_methods(self) -> tuple[str, ...]:
        """The estimator's methods whose output will do, best first."""
        return ("predict_proba",)

    def _prepare(self, y_true: Any) -> Array:
        return one_per_row(as_values(y_true, "y"))

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        codes, classes = pd.factorize(truth)
        return np.bincount(codes, weights) / weights.sum(), classes


@dataclass(frozen=True)
class TopKLoss(_ClassScoreLoss):
    """The loss that is 1 when the true class is not among the `k` with the highest scores.

    Ties go to the later class, as in :func:`~sklearn.metrics.top_k_accuracy_score`.

    Parameters
    ----------
    k : int, default=2
        Number of guesses.
    methods : tuple of str, default=("decision_function", "predict_proba")
        The scores come from the first of these methods that the estimator has.

    Examples
    --------
    >>> from sklearn_ddwub.losses import TopKLoss
    >>> scores = [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2]]
    >>> print(TopKLoss(2).per_row(["b", "c"], scores, classes=["a", "b", "c"]))
    [0. 1.]
    """

    k: int = 2
    _: KW_ONLY
    methods: tuple[str, ...] = ("decision_function", "predict_proba")

    kind: ClassVar[Kind] = "rows"
    is_rate: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise ValueError(f"k must be a positive integer; got {self.k!r}.")

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"top-{self.k} error rate"

    @property
    def response_methods(self) -> tuple[str, ...]:
        """The estimator's methods whose output will do, best first."""
        return self.methods

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        scores = class_scores(response, truth, classes)
        if np.ndim(response) == 1 and len(classes) == 2 and self.k == 1:
            raise ValueError("One score per row does not rank two classes; use ZeroOneLoss.")
        column = positions(truth, classes)[:, None]
        own = np.take_along_axis(scores, column, axis=1)
        ahead = (scores > own) | ((scores == own) & (np.arange(len(classes)) > column))
        return (ahead.sum(axis=1) >= self.k) | (column[:, 0] < 0)


@dataclass(frozen=True)
class BrierLoss(_ClassScoreLoss):
    """The squared distance between the predicted probabilities and the true class.

    Parameters
    ----------
    halved : bool, default=True
        Halve it, so that it lies between 0 and 1, not 0 and 2.
        :func:`~sklearn.metrics.brier_score_loss` does so for two classes only.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit.

    Examples
    --------
    >>> from sklearn_ddwub.losses import BrierLoss
    >>> print(BrierLoss().per_row([1, 0], [0.9, 0.5], classes=[0, 1]).round(2))
    [0.01 0.25]
    """

    _: KW_ONLY
    halved: bool = True
    limit: str = "gaffke"

    def __post_init__(self) -> None:
        check_limit(self.limit)

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return "Brier score" if self.halved else "Brier score (on the scale from 0 to 2)"

    @property
    def loss_range(self) -> tuple[float, float]:
        """The least and the largest loss of a row."""
        return (0.0, 1.0 if self.halved else 2.0)

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        probabilities, own = _probabilities(truth, response, classes)
        others = np.square(probabilities).sum(axis=1) - own**2
        # Exact probabilities cannot leave the range, so this only removes rounding.
        return np.clip((others + (1 - own) ** 2) / 2, 0.0, 1.0) * self.loss_range[1]


@dataclass(frozen=True)
class LogLoss(_ClassScoreLoss, CappedLoss):
    """Minus the natural logarithm of the true class's probability, capped.

    Parameters
    ----------
    cap : float, default=5.0
        The largest loss of a row. The default is reached at a probability of 0.7%.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit.

    Examples
    --------
    >>> from sklearn_ddwub.losses import LogLoss
    >>> print(LogLoss(cap=4).per_row([1, 1], [0.5, 0.0], classes=[0, 1]).round(3))
    [0.693 4.   ]
    """

    cap: float = 5.0
    _: KW_ONLY
    limit: str = "gaffke"

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"mean capped log loss ({self._cap_text})"

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        _, own = _probabilities(truth, response, classes)
        with np.errstate(divide="ignore"):
            return np.clip(-np.log(own), *self.loss_range)


def _probabilities(truth: Array, response: Any, classes: Any) -> tuple[Array, Array]:
    """Return every class's probability, and the true class's."""
    probabilities = class_scores(response, truth, classes)
    valid = (probabilities.min(axis=1) >= -_SUM_TOLERANCE) & (
        abs(probabilities.sum(axis=1) - 1) <= _SUM_TOLERANCE
    )
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            "This loss needs probabilities, between 0 and 1 and with a sum of 1 in each row; row "
            f"{row} has {probabilities[row]}."
        )
    column = positions(truth, classes)
    own = np.where(column < 0, 0.0, probabilities[np.arange(len(truth)), column])
    return probabilities, np.maximum(own, 0.0)
