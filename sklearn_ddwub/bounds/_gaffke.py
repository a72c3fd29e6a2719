"""Gaffke's confidence limit for the mean of a loss in [0, 1].

Append a 1 to the sample and average it with weights drawn uniformly from the simplex: the upper
limit is a quantile of that random average. The code works with the mirror image, the lower limit
of values with a 0 appended, where small numbers keep their digits.

The weights are normalised exponentials E_i, so the average is below g exactly when
Σ E_i (1 - y_i / g) > 0. That sum has a rational moment generating function M, and its tail is the
integral of M(z) / 2πiz along any path that crosses the real axis between 0 and the first pole.
On a vertical path the integrand can oscillate thousands of times. On the path of steepest descent
from the saddle point it only falls, and a few dozen nodes give ten digits.
"""

import cmath
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

from ._checks import Floats, check_level, require
from ._limits import SMALLEST_BINOMIAL_LEVEL, kl_lower

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)
# Relative cuts in the level that outweigh the numerical error, without and with pooling.
_QUADRATURE_MARGIN = 1e-9
_POOLING_MARGIN = 1e-5
_MAX_UNPOOLED = 64
# Nearer to 1 the distribution function is too flat for Newton's method; a lower level is safe.
_LARGEST_LEVEL = 0.95


def gaffke_upper(losses: ArrayLike, alpha: float) -> float:
    """Compute Gaffke's upper limit on the mean of a loss in [0, 1].

    It equals :func:`clopper_pearson_upper` on zeros and ones, and otherwise adapts to the spread
    of the sample. It is deterministic and ignores the order of the rows.

    Parameters
    ----------
    losses : array-like of shape (n_samples,)
        The losses of i.i.d. rows, in [0, 1].
    alpha : float
        The chance that the limit is wrong. Below 1e-200 the limit is :func:`kl_upper`; above 0.95
        it is the limit at 0.95.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import gaffke_upper, kl_upper
    >>> losses = np.linspace(0, 0.2, 1000)
    >>> round(gaffke_upper(losses, 0.05), 4), round(kl_upper(losses.sum(), 1000, 0.05), 4)
    (0.1043, 0.1248)
    """
    return min(1.0, 1 - _lower_limit(1 - _check_losses(losses), alpha) + 1e-15)


def gaffke_lower(losses: ArrayLike, alpha: float) -> float:
    """Compute Gaffke's lower limit on the mean of a loss in [0, 1].

    It depends on more than the sum of the losses, so it cannot stand in :func:`lower_bound`.

    Parameters
    ----------
    losses, alpha
        As for :func:`gaffke_upper`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import gaffke_lower
    >>> round(gaffke_lower(np.linspace(0, 0.2, 1000), 0.05), 4)
    0.0969
    """
    return _lower_limit(_check_losses(losses), alpha)


def _check_losses(losses: ArrayLike) -> Floats:
    losses = np.asarray(losses, dtype=float)
    if losses.ndim != 1:
        raise ValueError(f"losses must hold one number per row; got shape {losses.shape}.")
    require((losses >= 0) & (losses <= 1), losses, "losses must lie in [0, 1]: rescale them")
    return losses


def _lower_limit(sample: Floats, alpha: float) -> float:
    alpha = min(float(check_level(alpha)), _LARGEST_LEVEL)
    largest = float(sample.max(initial=0.0))
    if largest == 0 or alpha < SMALLEST_BINOMIAL_LEVEL:
        return kl_lower(sample.sum(), sample.size, alpha)
    values, repeats = np.unique(sample / largest, return_counts=True)
    counts = repeats.astype(float)
    if values.size <= _MAX_UNPOOLED:
        return largest * _quantile(values, counts, alpha * (1 - _QUADRATURE_MARGIN))

    # How finely to pool depends on the size of the answer, which is nearly always about the mean.
    scale = float(counts @ values) / sample.size
    while True:
        limit = _quantile(*_pool(values, counts, scale, alpha), alpha * (1 - _POOLING_MARGIN))
        if limit >= scale / 2:
            return largest * limit
        scale = limit


def _pool(values: Floats, counts: Floats, scale: float, alpha: float) -> tuple[Floats, Floats]:
    """Replace each run of close values by two that have the same first three moments.

    log M is a sum of a smooth function over the sample, and this is Gauss's two-point rule for
    that sum. Runs are halved until the rule's fourth-order error is far below the margin.
    """
    spread = math.sqrt(1 + counts @ (np.minimum(abs(values - scale), scale) / scale) ** 2)
    tolerance = scale * spread * 0.03 / (1 - math.log(alpha))
    rows_before = np.append(0.0, counts.cumsum())
    edges = np.array([0, values.size])
    while True:
        first, last = values[edges[:-1]], values[edges[1:] - 1]
        rows = np.diff(rows_before[edges])
        # Far above the scale, the summand varies with the logarithm of the value.
        allowed = tolerance * np.maximum(1, first / (2 * scale * spread))
        coarse = (rows**0.25 * (last - first) > allowed) & (np.diff(edges) > 2)
        if not coarse.any():
            break
        edges = np.union1d(edges, values.searchsorted((first + last)[coarse] / 2))

    starts, lengths = edges[:-1], np.diff(edges)
    width = np.where(last > first, last - first, 1.0)
    mean = np.add.reduceat(counts * values, starts) / rows
    offsets = (values - mean.repeat(lengths)) / width.repeat(lengths)
    squares = counts * offsets**2
    variance = np.add.reduceat(squares, starts) / rows + 1e-300
    centre = np.add.reduceat(squares * offsets, starts) / rows / variance / 2
    radius = np.sqrt(centre**2 + variance)
    lower_share = (1 + centre / radius) / 2
    nodes = mean + width * np.array([centre - radius, centre + radius])
    return nodes.clip(first, last).ravel(), np.append(rows * lower_share, rows * (1 - lower_share))


def _quantile(values: Floats, counts: Floats, alpha: float) -> float:
    """Return the `alpha` quantile of the random average of the values, at most 1, and a 0."""
    values, counts = np.append(values, 0.0), np.append(counts, 1.0)
    n_weights = counts.sum()
    # Start from the beta distribution of the same mean and variance, exact for zeros and ones.
    mean = counts @ values / n_weights
    variance = counts @ (values - mean) ** 2 / (n_weights * (n_weights + 1))
    size = mean * (1 - mean) / variance - 1
    guess = special.betaincinv(mean * size, (1 - mean) * size, alpha)
    # Above the mean the distribution function can be too flat to steer by.
    low, high = alpha / n_weights / 2, 1.0
    quantile = float(min(mean, np.fmax(guess, 2 * low)))
    for _ in range(100):
        log_chance, elasticity = _log_chance_below(quantile, values, counts)
        miss = math.log(alpha) - log_chance
        if abs(miss) < 1e-4:
            # The distribution is log-concave, so a plain Newton step lands on the safe side.
            return quantile * (1 + miss / elasticity) * (1 - 1e-15)
        low, high = (quantile, high) if miss > 0 else (low, quantile)
        quantile *= math.exp(min(50.0, miss / elasticity))
        if not low < quantile < high:
            quantile = math.sqrt(low) * math.sqrt(high)
    raise ArithmeticError("Gaffke's limit did not converge; use the kl limit for this sample.")


def _log_chance_below(point: float, values: Floats, counts: Floats) -> tuple[float, float]:
    """Return log P(random average < point), and its derivative with respect to log(point)."""
    terms = 1 - values / point
    n_weights = float(counts.sum())
    saddle = optimize.brentq(
        lambda s: counts @ (s * terms / (1 - s * terms)) - 1,
        0.0,
        1 - 0.5 / (n_weights + 1),
        xtol=1e-300,
        rtol=1e-10,
        maxiter=2000,
    )
    # With z = saddle (1 + ζ), the integrand is M(saddle) over the product of the 1 - ζ slope.
    slopes = np.append(saddle * terms / (1 - saddle * terms), -1.0)
    powers = np.append(counts, 1.0)
    corners = _descent_path(slopes, powers)
    half_steps = np.diff(corners)[:, None] / 2
    nodes = (corners[:-1, None] + half_steps * (1 + _NODES)).ravel()
    x, y = np.outer(nodes.real, slopes), np.outer(nodes.imag, slopes)
    logs = np.log1p(x * (x - 2) + y * y) @ powers / 2 - 1j * (np.arctan2(y, 1 - x) @ powers)
    summands = np.exp(-logs) * (half_steps * _NODE_WEIGHTS).ravel()
    chance = summands.sum().imag
    density = (n_weights - 1) * saddle * (summands @ (1 + nodes)).imag
    log_peak = -float(counts @ np.log1p(-saddle * terms))
    return log_peak + math.log(chance / math.pi), float(density / chance)


def _descent_path(slopes: Floats, powers: Floats) -> NDArray[np.complex128]:
    """Walk downhill from 0 into the upper half-plane, until the integrand is negligible."""
    width = 1 / math.sqrt(powers @ slopes**2)
    corners = [0j]
    while True:
        here = corners[-1]
        factors = 1 - here * slopes
        if here and powers @ np.log(abs(factors)) > 28 + math.log(abs(here) / width):
            return np.array(corners)
        pulls = slopes / factors
        gradient, nearness = complex(powers @ pulls), abs(pulls)
        # A step must be short against the nearest pole, the curvature and the rate of decay.
        length = 1 / max(
            nearness.max() / 0.7, math.sqrt(powers @ nearness**2) / 3, abs(gradient) / 10
        )
        downhill = -gradient.conjugate() if here else 1j
        angle = math.atan2(abs(downhill.imag), downhill.real)
        corners.append(here + cmath.rect(length, min(max(angle, 0.3), math.pi - 0.3)))
