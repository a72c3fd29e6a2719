"""What the replay bound fixes without looking at the rows: cells, pools and random orders.

The pools depend on the cell alone, never on an error count, and the proof rests on that.
A stored certificate is recomputed from these choices, so they must never change for a given
design and seed.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, fields
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from ._checks import Floats, require
from ._limits import binomial_cdf
from ._seeds import permutation

_SHUFFLE_STREAM, _REPLAY_STREAM = 1, 2


@dataclass(frozen=True)
class ReplayDesign:
    """The constants of the replay bound.

    Any values are valid if they are fixed before the held-out rows are seen.

    Parameters
    ----------
    n_replays : int, default=1000
        Number of replays. More of them make the bound depend less on the seed.
    replay_share : float, default=0.22
        Rows in the shortest replay, as a share of the held-out rows.
    n_sizes : int, default=4
        Number of replay sizes. The more errors the best candidate makes, the longer a replay.
    share_step : float, default=0.13
        What each size adds to `replay_share`.
    first_threshold : int, default=9
        The best candidate's expected number of errors at which the second size takes over.
    threshold_ratio : int, default=6
        The factor from one such threshold to the next.
    sizing_share : float, default=0.002
        The share of delta spent on ruling out the short sizes.
    cells_per_deviation : int, default=2
        Cells of risk to one standard deviation of an empirical risk.
    max_blocks : int, default=128
        A pool of more rows than this is reordered in blocks of rows.
    window : float, default=3.5
        Error counts are replayed up to this many standard deviations from their mean.
    n_steps : int, default=12
        The most steps taken towards the bound inside one cell.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import ReplayDesign
    >>> ReplayDesign(n_replays=200).replay_share
    0.22
    """

    n_replays: int = 1000
    replay_share: float = 0.22
    n_sizes: int = 4
    share_step: float = 0.13
    first_threshold: int = 9
    threshold_ratio: int = 6
    sizing_share: float = 0.002
    cells_per_deviation: int = 2
    max_blocks: int = 128
    window: float = 3.5
    n_steps: int = 12

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int and not isinstance(value, Integral):
                raise ValueError(f"{field.name} must be an integer; got {value!r}.")
            require(0 < value < math.inf, value, f"{field.name} must be positive and finite")
        require(self.sizing_share < 0.5, self.sizing_share, "sizing_share must be below 0.5")


@dataclass(frozen=True)
class PoolShape:
    """The first rows of one kind, wrong or right, cut into equal blocks."""

    n_blocks: int
    block_length: int

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.n_blocks * self.block_length


@dataclass(frozen=True)
class Cell:
    """The risks in (low, high], and the pools of rows that test them."""

    low: float
    high: float
    wrong: PoolShape
    right: PoolShape


def cell_edges(n: int, design: ReplayDesign) -> Floats:
    """Cut [0, 1] evenly on the arcsine scale, where a binomial's spread is constant."""
    scale = 2 * design.cells_per_deviation * math.sqrt(n)
    return np.append(np.sin(np.arange(math.ceil(scale * math.pi / 2)) / scale) ** 2, 1.0)


def plan_cell(
    low: float, high: float, *, n: int, floor: float, delta: float, design: ReplayDesign
) -> Cell:
    """Size a cell's pools as large as a sample can fill whenever the replays matter."""
    # With fewer wrong rows the floor rejects unaided; with fewer right rows nothing rejects.
    wrong = _whole_blocks(_count_rejected(n, low, floor), design)
    right = _whole_blocks(min(n, n + 1 - _count_rejected(n, high, delta)), design)
    return Cell(low, high, wrong, right)


def replay_sizes(lowest: float, highest: float, n: int, design: ReplayDesign) -> list[int]:
    """Return the replay size of every best risk from `lowest` to `highest`."""
    thresholds = [
        design.first_threshold * design.threshold_ratio**step for step in range(design.n_sizes - 1)
    ]
    steps = range(bisect_right(thresholds, n * lowest), bisect_right(thresholds, n * highest) + 1)
    return [math.ceil(n * (design.replay_share + step * design.share_step)) for step in steps]


def error_counts(cell: Cell, size: int, design: ReplayDesign) -> range:
    """Return the numbers of wrong rows in a replay that are likely and that the pools allow."""
    low, high = cell.low, cell.high
    fewest = math.floor(size * low - design.window * math.sqrt(size * low * (1 - low)))
    most = math.ceil(size * high + design.window * math.sqrt(size * high * (1 - high)))
    return range(max(fewest, 0, size - cell.right.size), min(most, size, cell.wrong.size) + 1)


def row_order(n: int, seed: int) -> NDArray[np.intp]:
    """Return the shuffle of the held-out rows."""
    return permutation(n, seed, _SHUFFLE_STREAM)


def block_keys(design: ReplayDesign, seed: int) -> NDArray[np.uint16]:
    """Return a sort key for each pool (wrong, right), replay and block."""
    stream = np.random.PCG64([seed, _REPLAY_STREAM])
    # Short keys sort fastest, and ties do no harm: any order fixed in advance is valid.
    return stream.random_raw((2, design.n_replays, design.max_blocks)).astype(np.uint16)


def _count_rejected(n: int, risk: float, level: float) -> int:
    """Count the numbers of errors in 0..n that reject `risk` at `level`."""
    return bisect_right(range(n), level, key=lambda k: binomial_cdf(k, n, risk))


def _whole_blocks(n_rows: int, design: ReplayDesign) -> PoolShape:
    length = max(1, math.ceil(n_rows / design.max_blocks))
    return PoolShape(n_rows // length, length)
