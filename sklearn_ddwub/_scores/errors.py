"""A regressor's uncapped absolute errors, kept compactly for limits on their quantiles.

Floats that are not negative are ordered like their bits. So an error is rounded up by rounding up
its leading bits, its *code*, at any magnitude. The stored form is a little-endian pair of uint32
for each distinct code, ascending: the code and its number of rows.
"""

from typing import Any

import numpy as np

from .. import bounds
from .arrays import Array, as_numbers, as_values, same_shape

# A code keeps the exponent and 12 binary places, so an error grows by at most 1 part in 4,096.
_DROPPED_BITS = 40
_INFINITY = 0x7FF000
# Room for coarsened codes, and for predictions in single precision.
_ROUNDING = 0.01
_PAIR = np.dtype([("code", "<u4"), ("count", "<u4")])


def finite_targets(y_true: Any) -> Array:
    """Return the targets as floats."""
    truth = as_numbers(y_true, "y")
    if np.isinf(truth).any():
        raise ValueError("y has infinite values. An error cannot be computed for such rows.")
    return truth


def absolute_errors(truth: Array, response: Any) -> Array:
    """Return the distance of each prediction from its target."""
    predictions = same_shape(as_numbers(response, "the prediction"), truth)
    with np.errstate(over="ignore"):
        return abs(predictions - truth)


def predicts_targets(truth: Array, response: Any) -> bool:
    """Return whether there is a predicted number for each target, as a custom loss may not need."""
    values = as_values(response, "the prediction")
    are_numbers = {truth.dtype.kind, values.dtype.kind} <= set("biuf")
    return are_numbers and values.shape == truth.shape and bool(np.isfinite(truth).all())


def pack_errors(errors: Array) -> bytes:
    """Return the stored form of each row's largest error over its outputs."""
    bits = errors.reshape(len(errors), -1).max(axis=1).view(np.int64)
    return _packed(*np.unique(-(-bits >> _DROPPED_BITS), return_counts=True))


def coarsened(packed: bytes, step: int) -> bytes:
    """Round the codes up to multiples of `step`, a power of 2."""
    pairs = np.frombuffer(packed, dtype=_PAIR)
    codes, starts = np.unique((pairs["code"] + step - 1) // step * step, return_index=True)
    return _packed(codes, np.add.reduceat(pairs["count"], starts))


def resized_errors(packed: bytes, factor: float) -> bytes:
    """Return errors of the same distribution on `factor` times as many rows."""
    pairs = np.frombuffer(packed, dtype=_PAIR)
    return _packed(pairs["code"], np.diff((pairs["count"].cumsum() * factor).round(), prepend=0))


def are_errors_of(packed: bytes, n_samples: int) -> bool:
    """Return whether these errors, if any, are those of `n_samples` rows, as a file's may not."""
    if not packed:
        return True
    pairs = np.frombuffer(packed, dtype=_PAIR)
    return bool(pairs["count"].sum() == n_samples and (pairs["code"] <= _INFINITY).all())


def are_same_errors(packed: bytes, other: bytes) -> bool:
    """Return whether the sorted errors of equally many rows agree but for rounding."""
    both = (np.frombuffer(each, dtype=_PAIR) for each in (packed, other))
    own, others = (_values(pairs["code"]).repeat(pairs["count"]) for pairs in both)
    typical = own[np.isfinite(own)].sum() / len(own)
    return np.allclose(own, others, rtol=_ROUNDING, atol=_ROUNDING * typical)


def error_quantile_upper(packed: bytes, q: float, alpha: float) -> float:
    """Return an upper limit on the `q`-quantile of the error; infinite with too few rows."""
    pairs = np.frombuffer(packed, dtype=_PAIR)
    return bounds.quantile_upper(_values(pairs["code"]), q, alpha, counts=pairs["count"])


def error_quantile_lower(packed: bytes, q: float, alpha: float, step: int) -> float:
    """Return a lower limit, from codes that were rounded up to multiples of `step`."""
    pairs = np.frombuffer(packed, dtype=_PAIR)
    below = _values(np.maximum(pairs["code"], step) - step)
    return max(0.0, bounds.quantile_lower(below, q, alpha, counts=pairs["count"]))


def _values(codes: Array) -> Array:
    return (codes.astype(np.int64) << _DROPPED_BITS).view(np.float64)


def _packed(codes: Array, counts: Array) -> bytes:
    pairs = np.empty(codes.size, dtype=_PAIR)
    pairs["code"], pairs["count"] = codes, counts
    return pairs.tobytes()
