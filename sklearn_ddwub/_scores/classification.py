"""Losses of predicted labels, and of a score or a probability for each class.

Columns of scores are matched to labels through the model's classes. A label that the model never
saw has probability 0 and ranks last.
"""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .arrays import (
    Array,
    KnownTargets,
    as_numbers,
    as_values,
    class_scores,
    one_per_row,
    positions,
    predicted_labels,
)
from .base import CappedLoss, Criterion, Loss, check_limit, unit_means
from .measurements import Kind

# Room for probabilities that were computed in single precision, or saved with four decimals.
_SUM_TOLERANCE = 1e-3


@dataclass(frozen=True)
class ZeroOneLoss(Loss, tag="zero-one"):
    """The loss that is 1 for a wrong label and 0 for a right one.

    With several outputs or labels, a row is wrong if any of them is, as in
    :func:`~sklearn.metrics.accuracy_score`.

    Examples
    --------
    >>> from sklearn_ddwub.losses import ZeroOneLoss
    >>> print(ZeroOneLoss().per_row(["cat", "dog"], ["cat", "cat"]))
    [0. 1.]
    """

    kind: ClassVar[Kind] = "rows"
    is_rate: ClassVar[bool] = True
    compares_labels: ClassVar[bool] = True
    best: ClassVar[float] = 1.0
    key = "accuracy"

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return "error rate"

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        wrong = truth != predicted_labels(response, truth)
        return wrong.any(axis=1) if wrong.ndim == 2 else wrong

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return most_frequent(truth, weights), None


@dataclass(frozen=True)
class CostMatrix(Loss, tag="cost-matrix"):
    """A cost for each pair of a true and a predicted class.

    Parameters
    ----------
    costs : array-like of shape (n_classes, n_classes)
        ``costs[i][j]`` is the cost of predicting ``labels[j]`` when the truth is ``labels[i]``.
    labels : array-like of shape (n_classes,), optional
        The classes. By default the selector takes the training rows' classes, sorted.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit.

    Examples
    --------
    >>> from sklearn_ddwub.losses import CostMatrix
    >>> loss = CostMatrix([[0, 1], [20, 0]], labels=["healthy", "ill"])
    >>> print(loss.per_row(["ill", "healthy"], ["healthy", "ill"]))
    [20.  1.]
    """

    costs: Any
    labels: Any = None
    _: KW_ONLY
    limit: str = "gaffke"

    def __post_init__(self) -> None:
        check_limit(self.limit)
        costs = as_numbers(self.costs, "costs")
        if costs.shape != (len(costs),) * 2 or not 0 < np.ptp(costs) < np.inf:
            raise ValueError(
                f"costs must be a square matrix of finite values, not all equal; got {self.costs}."
            )
        if self.labels is not None:
            labels = tuple(as_values(self.labels, "labels").tolist())
            if not len(labels) == len(set(labels)) == len(costs):
                raise ValueError(
                    f"A cost matrix with {len(costs)} rows needs as many distinct labels; the "
                    f"classes are {list(labels)}."
                )
            object.__setattr__(self, "labels", labels)
        elif isinstance(self.costs, pd.DataFrame):
            raise ValueError("Pass labels=costs.index, with the columns in that same order.")
        object.__setattr__(self, "costs", tuple(map(tuple, costs.tolist())))

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return "mean cost"

    @property
    def loss_range(self) -> tuple[float, float]:
        """The least and the largest cost."""
        return float(np.min(self.costs)), float(np.max(self.costs))

    def _completed(self, known: KnownTargets) -> tuple[Self, tuple[str, ...]]:
        return replace(self, labels=known.classes) if self.labels is None else self, ()

    def _prepare(self, y_true: Any) -> Array:
        truth = as_values(y_true, "y")
        self._positions(truth)
        return truth

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        predicted = self._positions(predicted_labels(response, truth))
        return np.array(self.costs)[self._positions(truth), predicted]

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        shares = np.bincount(self._positions(truth), weights, minlength=len(self.costs))
        return self.labels[(shares @ self.costs).argmin()], None

    def _positions(self, labels: Array) -> Array:
        if self.labels is None:
            raise ValueError("Pass labels= to CostMatrix: the class that each row of costs is for.")
        found = positions(labels, self.labels)
        if (found < 0).any():
            raise ValueError(
                f"The cost matrix has no cost for the label {labels[found < 0].tolist()[0]!r}. Its "
                f"labels are {list(self.labels)}; list every class in labels=."
            )
        return found


def most_frequent(truth: Array, weights: Array) -> Any:
    """Return the label, or the row of labels, with the largest total weight."""
    codes = np.zeros(len(truth), dtype=int)
    for column in truth.reshape(len(truth), -1).T:
        codes = pd.factorize(codes * len(truth) + pd.factorize(column)[0])[0]
    return truth[np.argmax(codes == np.bincount(codes, weights).argmax())]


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
class TopKLoss(_ClassScoreLoss, tag="top-k"):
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
    best: ClassVar[float] = 1.0
    key = "top_k_accuracy"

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
class BrierLoss(_ClassScoreLoss, tag="brier"):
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

    key = "neg_brier_score"
    plain_name = "Brier score"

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

    def _is_like(self, other: Criterion) -> bool:
        return replace(self, limit="gaffke") == other

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        probabilities, own = _probabilities(truth, response, classes)
        others = np.square(probabilities).sum(axis=1) - own**2
        # Exact probabilities cannot leave the range, so this only removes rounding.
        return np.clip((others + (1 - own) ** 2) / 2, 0.0, 1.0) * self.loss_range[1]


@dataclass(frozen=True)
class LogLoss(_ClassScoreLoss, CappedLoss, tag="log-loss"):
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

    key = "neg_log_loss"
    plain_name = "log loss"

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        return f"mean capped log loss ({self._cap_text})"

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        _, own = _probabilities(truth, response, classes)
        with np.errstate(divide="ignore"):
            return np.clip(-np.log(own), *self.loss_range)

    def _uncapped_risk(
        self, truth: Array, response: Any, classes: Any, groups: Array | None
    ) -> float:
        _, own = _probabilities(truth, response, classes)
        # As in log_loss, a probability counts as at least the precision of its type.
        dtype = as_values(response, "the prediction").dtype
        least = float(np.finfo(dtype if dtype.kind == "f" else float).eps)
        return float(unit_means(-np.log(np.maximum(own, least)), groups).mean())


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
