"""Fitted models: how one is fitted, asked for predictions, and sent to another process."""

import pickle
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from io import BytesIO
from time import perf_counter
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

from .candidates import Configuration, is_scalar
from .data import Indices, Rows, TrainTest, copy_rows, take_rows


@dataclass
class Fitted:
    """A fitted candidate, whose predictions are computed once however often they are asked for.

    ``predictor`` has the candidate's classes, methods and tags. ``get_model`` makes the estimator
    that a user would get, and is only called when someone needs it. ``fallback`` is the error of
    shared work that had to be replaced. If ``shared``, the responses did not simply come from that
    estimator.

    After a shared fit, the predictor serves other candidates too. Responses then come from
    ``shortcut``, and where that gives None or fails, from the model that ``get_predictor`` makes.
    Both take the features in ``sides``, which earlier pipeline steps may have transformed.
    """

    predictor: Any
    sides: TrainTest
    fit_time: float
    get_model: Callable[[], Any]
    get_predictor: Callable[[], Any]
    shortcut: Callable[[str], Any] | None = None
    fallback: str | None = None
    shared: bool = False
    responses: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any, sides: TrainTest, fit_time: float) -> "Fitted":
        """Wrap a model that needs no further work."""
        return cls(model, sides, fit_time, lambda: model, lambda: model)

    def respond(self, method: str) -> Any:
        """Call a method such as ``predict`` on the test rows."""
        if method not in self.responses:
            response = None
            try:
                response = self.shortcut(method) if self.shortcut else None
            except Exception as error:
                self.shortcut, self.fallback = None, describe(error)
            if response is None:
                response = getattr(self.get_predictor(), method)(copy_rows(self.sides.test.X))
            self.responses[method] = response
        return self.responses[method]

    def on_block(self, positions: Indices) -> "Fitted":
        """Respond for these test rows alone, without predicting them again."""

        def cut(response: Any) -> Any:
            # With several outputs, there is an array of probabilities for each.
            if isinstance(response, list) and np.ndim(response[0]) == 2:
                return [cut(output) for output in response]
            return take_rows(response, positions)

        return replace(self, shortcut=lambda method: cut(self.respond(method)), responses={})

    def tested_on(self, rows: Rows) -> "Fitted":
        """Face the whole model with other rows, given as they were before any pipeline step."""
        return Fitted.of(self.get_model(), TrainTest(rows, rows), self.fit_time)


def describe(error: BaseException) -> str:
    """Say what went wrong, alike for every candidate that it happened to."""
    return f"{type(error).__name__}: {error}"


def _may_write_into(rows: Rows, estimator: Any) -> bool:
    """Tell whether the rows need copying; scikit-learn's plain estimators say when they write."""
    settings = vars(estimator)
    return (
        not type(estimator).__module__.startswith("sklearn.")
        or hasattr(rows.X, "tocsr")  # its indices get sorted in place
        or not all(map(is_scalar, settings.values()))
        or any(name.startswith("copy") and not value for name, value in settings.items())
    )


def fit_on(estimator: Any, rows: Rows) -> float:
    """Fit an estimator on rows that stay as they are, and give the seconds that it took."""
    start = perf_counter()
    if _may_write_into(rows, estimator):
        rows = rows.copy()
    estimator.fit(*((rows.X,) if rows.y is None else (rows.X, rows.y)), **rows.fit_params)
    return perf_counter() - start


def fit_alone(estimator: Any, sides: TrainTest) -> Fitted:
    """Fit an estimator in the ordinary way."""
    return Fitted.of(estimator, sides, fit_on(estimator, sides.train))


class _CodeFinder(cloudpickle.Pickler):
    """Names each function and class that would travel by value."""

    def __init__(self, configuration: Configuration) -> None:
        super().__init__(BytesIO())
        self.found: dict[tuple[str, int], Any] = {}
        self._namesakes: Counter[str] = Counter()
        self.dump((configuration.template, configuration.overrides))

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if reduced is not NotImplemented and isinstance(obj, type | FunctionType):
            self._namesakes[obj.__qualname__] += 1
            self.found[obj.__qualname__, self._namesakes[obj.__qualname__]] = obj
        return reduced


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: BytesIO, configuration: Configuration) -> None:
        self._names = {id(code): name for name, code in _CodeFinder(configuration).found.items()}
        super().__init__(file)

    def persistent_id(self, obj: Any) -> Any:
        return self._names.get(id(obj))


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BytesIO, configuration: Configuration) -> None:
        self._code = _CodeFinder(configuration).found
        super().__init__(file)

    def persistent_load(self, name: Any) -> Any:
        return self._code[name]


@dataclass(frozen=True)
class PickledModel:
    """A fitted model as bytes, which comes back made of the user's own code.

    Functions and classes from a script or a notebook are pickled by value. Loading such a copy
    would overwrite the methods of the user's live class, and give a model that `pickle` refuses to
    save. So the bytes only refer to them, and `load` takes them from the configuration.
    """

    content: bytes

    @classmethod
    def of(cls, model: Any, configuration: Configuration) -> "PickledModel":
        """Pickle a model that was made from ``configuration``."""
        _Pickler(file := BytesIO(), configuration).dump(model)
        return cls(file.getvalue())

    def load(self, configuration: Configuration) -> Any:
        """Give the model back."""
        return _Unpickler(BytesIO(self.content), configuration).load()


@dataclass(frozen=True)
class WorkerModel:
    """A worker's model, which is pickled if, and only if, it has to leave its process."""

    model: Any
    configuration: Configuration

    def __call__(self) -> Any:
        """Give the model."""
        return self.model

    def __reduce__(self) -> tuple[Any, ...]:
        return PickledModel, (PickledModel.of(self.model, self.configuration).content,)
