"""What can be declared about an estimator, so that one fit serves several candidates."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar

from ..candidates import Configuration, is_scalar
from ..data import TrainTest, copy_rows
from ..models import fit_on

T = TypeVar("T")

Values = dict[str, Any]
"""A candidate's parameters, by name."""

Predictions = Callable[[Values, str], Any]
"""Gives a candidate's response to a method on the test rows, or None to ask its own model."""


class Prepared:
    """Work that several groups need. Only the latest is kept, so that memory stays level."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        """Give what ``make`` gives, without calling it if the key is the last one's."""
        if key not in self._latest:
            self._latest.clear()
            self._latest[key] = make()
        return self._latest[key]


@dataclass
class SharingRule:
    """The declarations for one kind of estimator. An instance serves one group on one split.

    A *group* is the candidates whose canonical parameters agree in all but the nested ones. The
    planner fits the first in `order`, serves every candidate that this model `covers`, and repeats.

    `canonical` and `nested` must leave out a parameter whose value is invalid, since the estimator
    will not get to refuse it.

    Attributes
    ----------
    sides : TrainTest
        The rows to fit on and to predict.
    group : list of dict
        The parameters of every candidate in the group.
    exact : bool
        Whether each model must be the one that a separate fit gives. If not, it may be one that
        another seed would give.
    prepare : Prepared
        Keeps work on these rows for the next group.
    """

    sides: TrainTest
    group: list[Values]
    exact: bool
    prepare: Prepared

    size: ClassVar[str | None] = None
    """The parameter to which the time of a fit is proportional."""

    can_cut: ClassVar[bool] = True
    """If not, a candidate's own model comes from a second call of `fit`, which must repeat."""

    takes_any_fit_params: ClassVar[bool] = False
    """Whether the rule also holds with fit parameters other than ``sample_weight``."""

    @staticmethod
    def values(configuration: Configuration) -> Values:
        """Read a candidate's parameters."""
        return configuration.values

    @classmethod
    def canonical(cls, values: Values, n_features: int | None) -> Values:
        """Give one spelling to values that make the same model."""
        return {}

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        """Name the parameters in which a candidate may differ from the model that serves it."""
        return [cls.size] if cls.size and is_count(values[cls.size]) else []

    def order(self, values: Values) -> Any:
        """Give a sort key that puts first the candidate which covers most.

        It is only asked for if there are nested parameters.
        """
        return -values[self.size] if self.size else 0

    def fit(self, estimator: Any, values: Values) -> tuple[Any, float]:
        """Give a fitted model, and the seconds that went into it."""
        return estimator, fit_on(estimator, self.sides.train)

    def covers(self, model: Any, values: Values) -> bool:
        """Tell whether the latest model can serve a candidate that comes later in the order."""
        return True

    def cut(self, model: Any, values: Values) -> Any:
        """Make a candidate's own model from one that covers it, and leave that one as it is."""
        return with_values(model, values)

    def predictions(self, model: Any) -> Predictions:
        """Answer for the candidates that a model covers. They ask in reverse order."""
        respond = cache(lambda method: self.respond(model, method))
        return lambda values, method: respond(method)

    def respond(self, model: Any, method: str, **options: Any) -> Any:
        """Call a model's method on the test rows."""
        return getattr(model, method)(copy_rows(self.sides.test.X), **options)

    def refit(self, estimator: Any) -> Any:
        """Fit an estimator in the ordinary way."""
        fit_on(estimator, self.sides.train)
        return estimator


class StepRule:
    """The declarations for a pipeline step. Making an instance does the work that is shared.

    It is made from one step of a group, whose members differ only in their nested parameters.
    """

    def __init__(self, step: Any, sides: TrainTest) -> None:
        self.sides = sides

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        """Name the parameters, with valid values, that can be applied after the shared work."""
        raise NotImplementedError

    def cut(self, step: Any) -> tuple[Any, TrainTest]:
        """Give a step as if it had been fitted, and the rows as it transforms them."""
        raise NotImplementedError


def with_values(model: Any, values: Values) -> Any:
    """Copy a fitted model shallowly, and give the copy a candidate's plain parameters."""
    twin = copy(model)
    for name, value in values.items():
        if is_scalar(value) and name == name.strip("_") and name in vars(twin):
            setattr(twin, name, value)
    return twin


def is_count(value: Any, least: int = 1) -> bool:
    """Tell whether a value is an integer, and at least ``least``."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_among(value: Any, *options: str | None) -> bool:
    """Tell whether a value is one of some strings or None. It may be anything, even an array."""
    return isinstance(value, str | None) and value in options


def is_within(value: Any, low: float = -inf, high: float = inf) -> bool:
    """Tell whether a value is a finite number in a closed interval."""
    return isinstance(value, Real) and isfinite(value) and low <= float(value) <= high
