"""A fitted candidate, whose predictions are computed once however often they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from .candidates import is_scalar
from .rows import Fold, Rows, copy_rows


@dataclass(frozen=True)
class Ready:
    """Hands over a model that needs no further work."""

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
    responses: dict[str, Any] = field(default_factory=dict)

    def respond(self, method: str) -> Any:
        """Call a method such as ``predict`` on the test rows."""
        if method not in self.responses:
            self.responses[method] = (
                self.shortcut(method)
                if self.shortcut
                else getattr(self.predictor, method)(copy_rows(self.fold.test.X))
            )
        return self.responses[method]

    def tested_on(self, rows: Rows) -> "Fitted":
        """Face the whole model with other rows, given as they were before any pipeline step."""
        model = self.finish()
        return Fitted(model, Fold(rows, rows), self.fit_time, Ready(model))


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


def fit_alone(estimator: Any, fold: Fold) -> Fitted:
    """Fit an estimator in the ordinary way."""
    return Fitted(estimator, fold, fit_on(estimator, fold.train), Ready(estimator))
