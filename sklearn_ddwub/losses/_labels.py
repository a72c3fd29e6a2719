"""Losses of predicted labels."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ._arrays import Array, as_numbers, as_values, positions, predicted_labels
from ._base import Kind, Loss, check_limit


@dataclass(frozen=True)
class ZeroOneLoss(Loss):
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
class CostMatrix(Loss):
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
