"""libsvm's kernels as products of matrices, which agree with its own up to rounding."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .rule import Values

_CELLS_PER_BLOCK = 2**16  # fits in a processor's cache
_LEAST_EXPONENT = -300.0  # further down, subnormal numbers make the arithmetic very slow


class Kernel(NamedTuple):
    """A kernel with its parameters."""

    name: str
    gamma: float
    degree: int
    coef0: float

    @classmethod
    def of(cls, values: Values, X: Any) -> "Kernel":
        """Give the kernel of an estimator that is trained on ``X``."""
        gamma = values["gamma"]
        if isinstance(gamma, str):
            variance = X.var() if gamma == "scale" else 1.0
            gamma = 1 / (X.shape[1] * variance) if variance else 1.0
        return cls(values["kernel"], float(gamma), values["degree"], float(values["coef0"]))

    def blocks(self, X: Any, Y: Any) -> Iterator[tuple[slice, Any]]:
        """Yield the kernel between ``X`` and ``Y``, for a few rows of ``X`` at a time."""
        norms, step = self.gamma * _squared_norms(Y), max(16, _CELLS_PER_BLOCK // len(Y))
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            block = X[rows] @ Y.T
            if self.name == "rbf":
                block *= 2 * self.gamma
                block -= norms
                block -= self.gamma * _squared_norms(X[rows])[:, None]
                np.exp(np.maximum(block, _LEAST_EXPONENT, out=block), out=block)
            elif self.name == "sigmoid":
                block = np.tanh(self.gamma * block + self.coef0)
            elif self.name == "poly":
                base, block = self.gamma * block + self.coef0, np.ones_like(block)
                for _ in range(self.degree):  # far quicker than a power
                    block *= base
            yield rows, block

    def matrix(self, X: Any, Y: Any) -> Any:
        """Give the whole kernel between ``X`` and ``Y``."""
        matrix = np.empty((len(X), len(Y)))
        for rows, block in self.blocks(X, Y):
            matrix[rows] = block
        return matrix

    def rounding_error(self, X: Any, Y: Any) -> float:
        """Bound what rounding can add to a sum over ``Y``, for each unit of its weights."""
        product = max(_squared_norms(X).max(), _squared_norms(Y).max())
        largest = (
            product if self.name == "linear" else 1 + 4 * self.gamma * product + abs(self.coef0)
        )
        if self.name == "poly":
            largest = (1 + self.degree) * (self.gamma * product + abs(self.coef0)) ** self.degree
        n_terms = len(Y) + X.shape[1] + 64  # the rest is for gamma and the function itself
        return float(4 * np.finfo(float).eps * n_terms * largest)


def _squared_norms(X: Any) -> Any:
    return np.einsum("ij,ij->i", X, X)
