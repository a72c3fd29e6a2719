"""The peak of a random average Z: the largest value of t + log P(Z >= t).

It is what a bet pays for sharing its level with a p-value from Gaffke's random weights. The values
come as *savings*, their distances below the extra point. See docs/theory/gains.md.
"""

import functools
import math
from collections.abc import Callable

from scipy import optimize

from ._checks import Floats
from ._gaffke import _log_chance_below

# Added to a bet's logarithm, to outweigh the error of the quadrature.
LOG_MARGIN = 1e-8


class Peak:
    """The peak less the extra point's value, for savings that occur `counts` times.

    Each search starts where the last one ended.
    """

    def __init__(self, counts: Floats) -> None:
        self.counts, self.last_peak = counts, -1.0

    def __call__(self, savings: Floats) -> float:
        """Bound the peak of log P(random average of the savings < t) - t, which is concave."""
        if not savings.any():
            return 0.0
        counts, size = self.counts, self.counts.sum()
        mean = counts @ savings / size
        spread = math.sqrt(counts @ (savings - mean) ** 2 / (size * (size + 1)))

        @functools.cache
        def at(point: float) -> tuple[float, float]:
            log_chance, elasticity = _log_chance_below(point, savings, counts)
            return log_chance - point, elasticity / point - 1

        # Beyond `last` the chance is so near 1 that nothing is gained by computing it.
        last = min(mean + 3 * spread, savings.max() * (1 - 1e-9))
        start = min(last, max(mean + self.last_peak * spread, mean / 100))
        ends = _sign_change(lambda point: at(point)[1], start, spread, last)
        if ends is None:
            return -last
        step = 1e-6 * min(spread, *ends)
        point = optimize.brentq(lambda point: at(point)[1], *ends, xtol=step)
        self.last_peak = (point - mean) / spread
        value, gradient = at(point)
        return value + 2 * step * abs(gradient)


def _sign_change(
    gradient: Callable[[float], float], start: float, spread: float, last: float
) -> tuple[float, float] | None:
    """Walk uphill from `start` to two points around the peak, or None if it is past `last`."""
    here, sign = start, math.copysign(1, gradient(start))
    step = spread * min(1.0, max(1e-6, 2 * spread * abs(gradient(start))))
    while sign < 0 or here < last:
        there = min(last, max(here / 4, here + sign * step))
        if sign * gradient(there) <= 0:
            return min(here, there), max(here, there)
        here, step = there, 3 * step
    return None
