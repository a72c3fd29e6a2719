"""What can be certified: any criterion, and the common case of a mean of per-row losses."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from .arrays import Array, KnownTargets, Response, as_numbers, as_values, is_storable
from .differences import Comparison, LossDifferences
from .measurements import LIMITS, ErrorCount, Kind, MeanLoss, Measurement
from .score import Score
from .terms import Terms


class Criterion(ABC):
    """A risk that can be certified: its name, and how predictions become a `Measurement`.

    The hooks start with an underscore only because users see the losses; `Objective` calls them.

    A subclass is a frozen dataclass. If it is declared with ``tag=``, a certificate stores its
    fields under that tag, and can measure new predictions after it is loaded.
    """

    types: ClassVar[dict[str, type["Criterion"]]] = {}
    stored_as: ClassVar[str | None]
    kind: ClassVar[Kind]
    # The score that `key` names is this less the risk.
    best: ClassVar[float] = 0.0
    # Whether the risk is a rate, and so reads best as a percentage.
    is_rate: ClassVar[bool] = False
    compares_labels: ClassVar[bool] = False
    compares_numbers: ClassVar[bool] = False
    # Whether `_compare` can bound a gain, which needs an upper limit on the baseline's score.
    has_gain: ClassVar[bool] = True
    # A capped loss is like the score that it caps, but its bound is not about that score.
    is_capped: ClassVar[bool] = False
    # Whether a user can choose that cap, by passing this class as `loss`.
    takes_cap: ClassVar[bool] = True

    def __init_subclass__(cls, *, tag: str | None = None) -> None:
        cls.stored_as = tag
        if tag:
            cls.types[tag] = cls

    @property
    @abstractmethod
    def name(self) -> str:
        """What the certificate calls this risk."""

    @property
    def plain_name(self) -> str:
        """The name without its particulars, and without a word of any cap."""
        return self.name

    @property
    def key(self) -> str | None:
        """The name of the scorer that measures this, if there is one."""
        return None

    @property
    def response_methods(self) -> tuple[str, ...]:
        """The estimator's methods whose output will do, best first."""
        return ("predict",)

    def _completed(self, known: KnownTargets) -> tuple[Self, tuple[str, ...]]:
        """Fill in what is left to the training rows, and return any remarks on that."""
        return self, ()

    def _row_loss(self) -> "Loss | None":
        """Return a loss whose mean puts models in the same order, if there is one."""
        return None

    def _lowered(self, largest_error: float) -> Self:
        """Lower a default cap, given the leading candidate's largest out-of-fold error."""
        return self

    def _with_fixed_classes(self) -> Self:
        """Keep the held-out rows from adding a class to an average."""
        return self

    def _is_like(self, other: "Criterion") -> bool:
        """Return whether this is a scorer's criterion, but for a cap and the choice of limit."""
        return self == other

    def _prepare(self, y_true: Any) -> Array:
        return as_values(y_true, "y")

    @abstractmethod
    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement: ...

    def _compare(self, truth: Array, winner: Response, baseline: Response) -> Comparison:
        """Measure a gain. Unless a score has a paired limit, it is limit against limit."""
        measured = (self._measure(truth, *each).as_winner() for each in (winner, baseline))
        return Comparison("unpaired/1", tuple(measured))

    def _has_terms(self, grouped: bool) -> bool:
        """Return whether new rows, or new groups, can be monitored."""
        return False

    def _terms(self, truth: Array, response: Any, classes: Any, certified: Measurement) -> Terms:
        """Return what the alarm bets on. `certified` is what the claim was computed from."""
        raise NotImplementedError(f"{self.name} is not monitored.")

    def _uncapped_risk(
        self, truth: Array, response: Any, classes: Any, groups: Array | None
    ) -> float | None:
        """Return the empirical risk of the score that this caps; None without a cap."""
        return None

    def _with_uncapped(
        self, measurement: Any, truth: Array, response: Any, classes: Any, groups: Array | None
    ) -> Measurement:
        """Add the risk without the cap to a measurement, if a row reached the cap."""
        if not measurement.share_at_high:
            return measurement
        risk: Any = self._uncapped_risk(truth, response, classes, groups)
        return replace(measurement, uncapped=risk if math.isfinite(risk) else "inf")

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any] | None:
        """Return the best response to give for every row and its classes, if that is known."""
        return None

    def _remarks(self, truth: Array, measurement: Any) -> tuple[str, ...]:
        return ()

    def _assumptions(self) -> tuple[str, ...]:
        return ()

    def _score(self, truth: Array, measurement: Any) -> Score:
        """Return the record of this criterion.

        `measurement` is the selected model's, or None where the words must suit any.
        """
        short_name = f"capped {self.plain_name}" if self.is_capped else self.plain_name
        can_be_stored = self.stored_as and all(map(is_storable, vars(self).values()))
        return Score(
            key=self.key,
            name=self.name,
            label=short_name,
            short_name=short_name,
            risk_name=self.name,
            best=self.best,
            is_rate=self.is_rate,
            is_capped=self.is_capped,
            covers_labels=self._covers(truth),
            criterion=self if can_be_stored else None,
        )

    @property
    def positive_class(self) -> Any:
        """The class that a score of two classes takes as positive, or None if it needs none."""
        return None

    def _covers(self, truth: Array) -> bool:
        """Return whether this is still scikit-learn's score, given the labels that turned up."""
        return True


class Loss(Criterion):
    """Base class of the losses: a value per row, within a range that is known beforehand.

    For a loss of your own, use :class:`CustomLoss`.

    Examples
    --------
    >>> from sklearn_ddwub.losses import AbsoluteError
    >>> loss = AbsoluteError(cap=2)
    >>> loss.name, loss.loss_range
    ('mean capped absolute error (errors capped at 2)', (0.0, 2.0))
    """

    kind: ClassVar[Kind] = "means"
    limit: str = "gaffke"

    @property
    def loss_range(self) -> tuple[float, float]:
        """The least and the largest loss of a row."""
        return (0.0, 1.0)

    def per_row(self, y_true: Any, y_pred: Any, *, classes: Any = None) -> Array:
        """Compute the loss of each row.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        y_pred : array-like of shape (n_samples,) or (n_samples, n_columns)
            The output of one of `response_methods`.
        classes : array-like of shape (n_classes,), optional
            The label of each column, for probabilities and scores.

        Returns
        -------
        ndarray of shape (n_samples,)
            The losses.
        """
        return self._per_row(self._prepare(y_true), y_pred, classes).astype(float, copy=False)

    @abstractmethod
    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        """Return a loss per row, or per row and output; booleans for a 0/1 loss."""

    def _row_loss(self) -> "Loss":
        return self

    def _largest_error(self, truth: Array, response: Any) -> float:
        """Return the largest uncapped error, where that can lower a default cap."""
        return math.inf

    def _has_terms(self, grouped: bool) -> bool:
        return True

    def _terms(self, truth: Array, response: Any, classes: Any, certified: Measurement) -> Terms:
        low, high = self.loss_range
        if not np.allclose(
            [self._risk_of_mean(low), self._risk_of_mean(high)],
            [certified.in_units(0.0), certified.in_units(1.0)],
            atol=0,
        ):
            raise ValueError(
                f"`loss` has the range ({low:g}, {high:g}), but {self.name} was certified from "
                f"{certified.in_units(0.0):g} to {certified.in_units(1.0):g}. Pass that same loss."
            )
        shares = (self._per_row(truth, response, classes) - low) / (high - low)
        # A mean over several outputs can leave the range by rounding.
        return Terms(np.clip(shares, 0, 1, dtype=float), np.ones(len(shares)))

    def _risk_of_mean(self, mean: float) -> float:
        return mean

    def _per_row(
        self, truth: Array, response: Any, classes: Any, groups: Array | None = None
    ) -> Array:
        return unit_means(self._values(truth, response, classes), groups)

    def _measure(
        self, truth: Array, response: Any, classes: Any, groups: Array | None = None
    ) -> Measurement:
        values = self._values(truth, response, classes)
        if self.kind == "rows" and groups is None:
            return ErrorCount.of(values)
        low, high = self.loss_range
        at_high = (values >= high).reshape(len(values), -1).any(axis=1)
        measurement = MeanLoss.of(unit_means(values, groups), low, high, self.limit)
        return replace(measurement, share_at_high=float(at_high.mean()))

    def _compare(
        self, truth: Array, winner: Response, baseline: Response, groups: Array | None = None
    ) -> Comparison:
        own, other = (
            self._per_row(truth, *each, groups).astype(float) for each in (winner, baseline)
        )
        low, high = self.loss_range
        return LossDifferences.of(own - other, high - low).as_comparison()


class CappedLoss(Loss):
    """A loss without a natural upper end, cut off at `cap`."""

    cap: float | None
    is_capped: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_limit(self.limit)
        check_cap(self.cap)

    @property
    def loss_range(self) -> tuple[float, float]:
        """The least and the largest loss of a row."""
        if self.cap is None:
            raise ValueError(self._missing_cap)
        return (0.0, float(self.cap))

    @property
    def _cap_text(self) -> str:
        return "cap not yet set" if self.cap is None else f"cap {self.cap:.7g}"

    @property
    def _missing_cap(self) -> str:
        return (
            "An error with no known range has no distribution-free bound, and there are no "
            f"training rows to take a cap from. Pass loss={type(self).__name__}(cap=...), from "
            "sklearn_ddwub.losses, with a cap chosen without the held-out rows."
        )

    def _is_like(self, other: Criterion) -> bool:
        return type(self) is type(other)

    def _measure(
        self, truth: Array, response: Any, classes: Any, groups: Array | None = None
    ) -> Measurement:
        measurement = super()._measure(truth, response, classes, groups)
        return self._with_uncapped(measurement, truth, response, classes, groups)

    def _remarks(self, truth: Array, measurement: MeanLoss) -> tuple[str, ...]:
        return (reached_the_cap(measurement.share_at_high, len(truth)),)


@dataclass(frozen=True)
class CustomLoss(Loss):
    """A loss of your own, with its range.

    Parameters
    ----------
    function : callable
        ``function(y_true, y_pred)`` gets two arrays and returns a loss per row. A row's loss must
        depend on that row alone.
    loss_range : tuple of (float, float)
        The least and the largest loss that any row can have. A value outside, or NaN, is an error.
    label : str, optional
        What the certificate calls the loss. By default the function's name, or "custom loss".
    response_method : str, default="predict"
        The estimator's method that gives `y_pred`.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit. Gaffke's is the tightest; the others have older proofs.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.losses import CustomLoss
    >>> def shortfall(y_true, y_pred):
    ...     return np.clip(y_true - y_pred, 0, 10)
    >>> print(CustomLoss(shortfall, (0, 10)).per_row([5, 5], [2, 7]))
    [3. 0.]
    """

    function: Callable[[Array, Array], Any]
    loss_range: tuple[float, float] = (math.nan, math.nan)
    _: KW_ONLY
    label: str | None = None
    response_method: str = "predict"
    limit: str = "gaffke"

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"function must be callable; got {self.function!r}.")
        check_limit(self.limit)
        object.__setattr__(self, "loss_range", check_range(self.loss_range))

    @property
    def name(self) -> str:
        """What the certificate calls this risk."""
        name = getattr(self.function, "__name__", "<lambda>").replace("<lambda>", "custom loss")
        return f"mean {self.label or name}"

    @property
    def response_methods(self) -> tuple[str, ...]:
        """The estimator's method that gives the predictions."""
        return (self.response_method,)

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        values = np.asarray(self.function(truth, as_values(response, "the prediction")))
        if values.shape != (len(truth),):
            raise ValueError(
                f"The loss function must return one value for each of the {len(truth)} rows, not "
                f"their mean; got shape {values.shape}."
            )
        return check_within(as_numbers(values, "the loss function's result"), self.loss_range)


def check_limit(limit: str) -> None:
    """Refuse a one-model limit that is not known."""
    if limit not in LIMITS:
        raise ValueError(f"limit must be one of {list(LIMITS)}; got {limit!r}.")


def check_cap(cap: Any) -> None:
    """Refuse a cap that is given but cannot be one."""
    is_number = isinstance(cap, Real) and not isinstance(cap, bool)
    if cap is not None and not (is_number and 0 < float(cap) < math.inf):
        raise ValueError(f"cap must be a positive, finite number; got {cap!r}.")


def reached_the_cap(share: float, n_rows: int) -> str:
    """Return the remark that goes with every capped claim."""
    return (
        f"The cap was reached on {round(share * n_rows):,} of the {n_rows:,} held-out rows "
        f"({100 * share:.3g}%). The bound says nothing of how far beyond it a loss can go."
    )


def check_range(loss_range: Any) -> tuple[float, float]:
    """Return `loss_range` as two finite floats in ascending order."""
    ends = np.asarray(loss_range, dtype=float)
    if ends.shape != (2,) or not 0 < ends[1] - ends[0] < math.inf:
        raise ValueError(
            f"loss_range must be (low, high), finite and with low < high; got {loss_range!r}."
        )
    return float(ends[0]), float(ends[1])


def check_within(losses: Array, loss_range: tuple[float, float]) -> Array:
    """Return `losses`, unless one lies outside `loss_range`."""
    low, high = loss_range
    if (outside := ~((losses >= low) & (losses <= high))).any():
        row = int(outside.argmax())
        raise ValueError(
            f"The loss in row {row} is {losses[row]}, outside loss_range=({low:g}, {high:g}). "
            "Declare a range that holds for every possible row, or cap the loss yourself."
        )
    return losses


def unit_means(values: Array, groups: Array | None) -> Array:
    """Average over each row's outputs, then over each group's rows."""
    losses = values.mean(axis=1) if values.ndim == 2 else values
    return losses if groups is None else np.bincount(groups, weights=losses) / np.bincount(groups)
