"""The input checks that the bounds share."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
# A float for scalar input, an array otherwise.
Limit = Any


def require(valid: ArrayLike, values: ArrayLike, expectation: str) -> None:
    """Raise a ValueError that states `expectation` and shows the first value to miss it."""
    valid = np.asarray(valid)
    if not valid.all():
        culprit = np.broadcast_to(values, valid.shape)[~valid][0]
        raise ValueError(f"{expectation}; got {culprit:.12g}.")


def check_size(size: ArrayLike, name: str = "n_samples", minimum: int = 1) -> Floats:
    """Return `size` as floats, given whole numbers of at least `minimum`."""
    size = np.asarray(size, dtype=float)
    valid = np.isfinite(size) & (size >= minimum) & (size == np.floor(size))
    require(valid, size, f"{name} must be a whole number of at least {minimum}")
    return size


def check_delta(delta: float) -> float:
    """Return `delta` as a float strictly between 0 and 1."""
    require(0 < delta < 1, delta, "delta must lie strictly between 0 and 1 (0.05 for 95%)")
    return float(delta)


def check_level(alpha: ArrayLike) -> Floats:
    """Return `alpha` as floats in [0, 1)."""
    alpha = np.asarray(alpha, dtype=float)
    require((alpha >= 0) & (alpha < 1), alpha, "alpha must lie in [0, 1) (0.05 for 95%)")
    return alpha


def check_totals(totals: ArrayLike, n_samples: ArrayLike, *, whole: bool = False) -> Floats:
    """Return `totals` as floats between 0 and `n_samples`, whole numbers if asked."""
    totals = np.asarray(totals, dtype=float)
    in_range = (totals >= 0) & (totals <= np.asarray(n_samples))
    require(in_range, totals, "An error count or total loss must lie between 0 and n_samples")
    if whole:
        require(
            totals == np.floor(totals),
            totals,
            "Error counts must be whole numbers, not rates or sums of real-valued losses "
            "(for such sums, use the kl or Hoeffding limit)",
        )
    return totals


def check_seed(random_state: int, name: str = "random_state") -> int:
    """Return `random_state`, given a non-negative integer."""
    if not isinstance(random_state, Integral) or random_state < 0:
        raise ValueError(f"{name} must be a non-negative integer; got {random_state!r}.")
    return int(random_state)


def check_table(losses: ArrayLike, name: str = "losses") -> NDArray[Any]:
    """Return `losses` as a numeric array of rows by candidates, without a copy if it is one."""
    if isinstance(losses, np.ma.MaskedArray) and np.ma.is_masked(losses):
        raise ValueError(f"{name} must be numbers, with none missing: some are masked.")
    values = np.asarray(losses)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"{name} must be a table of rows by candidates; got shape {values.shape}.")
    try:
        return values if values.dtype.kind in "biuf" else values.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers, with none missing: {error}.") from error


def check_index(index: int, n_candidates: int) -> int:
    if not isinstance(index, Integral) or not 0 <= index < n_candidates:
        raise ValueError(f"index must be an integer from 0 to {n_candidates - 1}; got {index!r}.")
    return int(index)
