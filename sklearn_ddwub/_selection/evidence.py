"""Measure the certified loss inside the workers, so that predictions need not travel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._search.fitted import Fitted
from .._search.rows import Rows
from ..losses import Objective

_BLOCKS_PER_FOLD = 256


def _response(target: Objective, fitted: Fitted) -> dict[str, Any]:
    model = fitted.predictor
    method = next((name for name in target.response_methods if hasattr(model, name)), None)
    if method is None:
        raise TypeError(
            f"The certified loss needs {' or '.join(target.response_methods)}, which "
            f"{type(model).__name__} does not have."
        )
    classes = getattr(model, "classes_", None)
    return {"response": fitted.respond(method), "classes": classes}


@dataclass(frozen=True)
class HoldoutObserver:
    """Gives each candidate's measurement on the held-out rows."""

    target: Objective
    required: bool

    def watch(self, rows: Rows) -> Callable[[Fitted], Any]:
        """Get ready for the held-out rows."""
        truth, groups = self.target.prepare(rows.y), rows.group_codes
        return lambda fit: self.target.measure(truth, groups=groups, **_response(self.target, fit))


@dataclass(frozen=True)
class FoldObserver:
    """Gives a fold's losses summed in blocks of rows, so that memory does not grow with the data.

    Every candidate gets the same blocks, which keeps comparisons paired. The sums are scaled so
    that their mean is the fold's risk.
    """

    target: Objective
    required: bool

    def watch(self, rows: Rows) -> Callable[[Fitted], Any]:
        """Get ready for a fold's test rows."""
        truth, groups = self.target.prepare(rows.y), rows.group_codes

        def observe(fitted: Fitted) -> Any:
            losses = self.target.row_losses(truth, groups=groups, **_response(self.target, fitted))
            sums = np.bincount(np.arange(len(losses)) % _BLOCKS_PER_FOLD, weights=losses)
            return sums * (len(sums) / len(losses))

        return observe
