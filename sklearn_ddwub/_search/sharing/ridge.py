"""Ridge regression: one decomposition gives every penalty, up to rounding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .rule import Predictions, Rule, Values, is_among, is_within, with_values

_FEWEST_PENALTIES = 3
_WORST_CONDITION = 1e10


@dataclass
class RidgePath(Rule):
    """Ridge regression by a direct solver, if an equivalent model will do."""

    @classmethod
    def nested(cls, values: Values, exact: bool) -> Sequence[str]:
        direct = (
            is_among(values["solver"], "auto", "cholesky", "svd") and values["positive"] is False
        )
        valid = is_within(values["alpha"], 0) and values["alpha"] > 0
        return ["alpha"] if direct and valid and not exact else []

    def order(self, values: Values) -> Any:
        return -values["alpha"]

    @cached_property
    def _spectrum(self) -> tuple[Any, ...] | None:
        """Give the eigenvalues and eigenvectors of XᵀX, Xᵀy in their basis, and the means."""
        train = self.sides.train
        if (
            len(self.group) < _FEWEST_PENALTIES
            or hasattr(train.X, "tocsr")
            or np.ndim(train.y) != 1
        ):
            return None
        X, y = check_array(train.X, dtype=float), np.asarray(train.y, dtype=float)
        if X.shape[1] > len(X):
            return None
        weights = train.fit_params.get("sample_weight")
        weights = np.broadcast_to(np.asarray(1 if weights is None else weights, float), y.shape)
        centres = bool(self.group[0]["fit_intercept"])
        x_mean, y_mean = (centres * (weights @ each) / weights.sum() for each in (X, y))
        X = (X - x_mean) * np.sqrt(weights)[:, None]
        scales, basis = np.linalg.eigh(X.T @ X)
        return scales, basis, basis.T @ (X.T @ ((y - y_mean) * np.sqrt(weights))), x_mean, y_mean

    def covers(self, model: Any, values: Values) -> bool:
        if not self._spectrum:
            return False
        scales = self._spectrum[0] + values["alpha"]
        return bool(scales[-1] < _WORST_CONDITION * scales[0])

    def cut(self, model: Any, values: Values) -> Any:
        twin = with_values(model, values)
        if twin.alpha != model.alpha:
            assert self._spectrum
            scales, basis, moments, x_mean, y_mean = self._spectrum
            coef = basis @ (moments / (scales + twin.alpha))
            twin.coef_, twin.intercept_ = coef.astype(model.coef_.dtype), y_mean - x_mean @ coef
        return twin

    def predictions(self, model: Any) -> Predictions:
        return lambda values, method: None
