"""A fitted candidate, whose predictions are computed once however often they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from .rows import Fold, Rows, copy_rows


@dataclass(frozen=True)
class Ready:
    """A picklable way to hand over a model that needs no further work."""

    model: Any

    def __call__(self) -> Any:
        """Give the model."""
        return self.model


@dataclass
class Fitted:
    """The outcome of a fit, shared or not.

    ``predictor`` answers for the candidate on the features in ``fold``, which earlier pipeline
    steps may have transformed. ``finish`` makes the estimator that a user would get, and is only
    called when someone needs it.
    """

    predictor: Any
    fold: Fold
    fit_time: float
    finish: Callable[[], Any]
    shortcut: Callable[[str], Any] | None = None
    responses: dict[tuple[str, bool], Any] = field(default_factory=dict)

    def respond(self, method: str, *, on_train: bool = False) -> Any:
        """Call a method such as ``predict`` on the test rows or the training rows."""
        key = (method, on_train)
        if key not in self.responses:
            if self.shortcut and not on_train:
                self.responses[key] = self.shortcut(method)
            else:
                rows = self.fold.train if on_train else self.fold.test
                self.responses[key] = getattr(self.predictor, method)(copy_rows(rows.X))
        return self.responses[key]


def fit_on(estimator: Any, rows: Rows) -> float:
    """Fit an estimator on its own copy of the rows, and give the seconds that it took."""
    start = perf_counter()
    rows = rows.copy()
    estimator.fit(*((rows.X,) if rows.y is None else (rows.X, rows.y)), **rows.fit_params)
    return perf_counter() - start


def fit_alone(estimator: Any, fold: Fold) -> Fitted:
    """Fit an estimator in the ordinary way."""
    return Fitted(estimator, fold, fit_on(estimator, fold.train), Ready(estimator))
