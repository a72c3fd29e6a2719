"""The replays: what is fixed before the rows are seen, and how often a candidate wins them.

The cells, pools and random orders never depend on an error count, and the proof rests on that.
A stored certificate is recomputed from these choices, so they must never change for a given
design and seed.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ._checks import Floats, require
from ._limits import binomial_cdf
from ._seeds import permutation

_SHUFFLE_STREAM, _REPLAY_STREAM = 1, 2
_SCORE_REPLAY_SHARE = 0.4
# Replays times columns held in memory at once. It has no effect on the result.
_BATCH_ENTRIES = 2**21
# Taken off each log probability, to cover the rounding of log-gamma on up to 10**8 rows.
_LOG_ROUNDING = 1e-6

Counts = int | NDArray[Any]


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


def _score_replay_size(n: int, design: ReplayDesign) -> int:
    """Return the one replay size of precision, the Jaccard index and F1."""
    return math.ceil(_SCORE_REPLAY_SHARE * _whole_blocks(n, design).size)


def _error_counts(cell: Cell, size: int, design: ReplayDesign) -> range:
    """Return the numbers of wrong rows in a replay that are likely and that the pools allow."""
    low, high = cell.low, cell.high
    fewest = math.floor(size * low - design.window * math.sqrt(size * low * (1 - low)))
    most = math.ceil(size * high + design.window * math.sqrt(size * high * (1 - high)))
    return range(max(fewest, 0, size - cell.right.size), min(most, size, cell.wrong.size) + 1)


def row_order(n: int, seed: int) -> NDArray[np.intp]:
    """Return the shuffle of the held-out rows."""
    return permutation(n, seed, _SHUFFLE_STREAM)


def block_keys(design: ReplayDesign, seed: int, n_pools: int = 2) -> NDArray[np.uint16]:
    """Return a sort key for each pool (wrong and right first), replay and block."""
    stream = np.random.PCG64([seed, _REPLAY_STREAM])
    # Short keys sort fastest, and ties do no harm: any order fixed in advance is valid.
    return stream.random_raw((n_pools, design.n_replays, design.max_blocks)).astype(np.uint16)


def _count_rejected(n: int, risk: float, level: float) -> int:
    """Count the numbers of errors in 0..n that reject `risk` at `level`."""
    return bisect_right(range(n), level, key=lambda k: binomial_cdf(k, n, risk))


def _whole_blocks(n_rows: int, design: ReplayDesign) -> PoolShape:
    """Return the largest pool that `n_rows` rows can fill."""
    length = max(1, math.ceil(n_rows / design.max_blocks))
    return PoolShape(n_rows // length, length)


@dataclass(frozen=True)
class Outcome:
    """The share of the replays of `size` rows won with each error count, but with no more."""

    size: int
    errors: range
    shares: Floats

    def chance_of_winning(self, risk: float) -> float:
        """Estimate the candidate's chance of winning, if its true risk is `risk`."""
        return float(self.shares @ binomial_cdf(self.errors, self.size, risk))


class ScoreOutcome:
    """The share of the replays won with each pair of error and hit counts."""

    def __init__(self, errors: NDArray[Any], hits: NDArray[Any], n_replays: int) -> None:
        base = hits.max(initial=0) + 1
        pairs, wins = np.unique(errors * base + hits, return_counts=True)
        self.errors, self.hits = np.divmod(pairs, base)
        self.shares = wins / n_replays
        log_beta = special.betaln(self.errors + 1, self.hits + 1)
        self.log_ways = -np.log(self.errors + self.hits + 1) - log_beta - _LOG_ROUNDING

    def least_chance(self, low: float, high: float) -> float:
        """Bound the estimated chance of winning from below, for all risks from `low` to `high`."""
        # A binomial probability has one peak in the risk, so it is least at one of the ends.
        ends = [
            special.xlogy(self.errors, risk) + special.xlog1py(self.hits, -risk)
            for risk in {low, high}
        ]
        return float(self.shares @ np.exp(self.log_ways + np.min(ends, axis=0)))


class _Pool:
    """Rows cut into equal blocks, which each replay reads in an order of its own."""

    def __init__(self, rows: NDArray[np.bool_], shape: PoolShape, keys: NDArray[np.uint16]) -> None:
        self.size, self.length = shape.size, shape.block_length
        self.blocks = rows[: shape.size].reshape(shape.n_blocks, self.length, rows.shape[1])
        self.totals = self.blocks.sum(axis=1, dtype=np.int32).astype(float)
        self.orders = np.argsort(keys[:, : shape.n_blocks], axis=1, kind="stable")

    def sums(self, replays: NDArray[np.intp], n_rows: Counts) -> NDArray[np.int32]:
        """Sum every column over the first `n_rows` rows that each replay reads."""
        whole, rest = np.divmod(np.broadcast_to(n_rows, replays.shape), self.length)
        most = whole.max(initial=0)
        taken = np.zeros((len(replays), len(self.blocks)))
        is_taken = np.arange(most) < whole[:, None]
        np.put_along_axis(taken, self.orders[replays, :most], is_taken, axis=1)
        counts = (taken @ self.totals).astype(np.int32)  # whole numbers, so exact
        starts, done = np.zeros(self.totals.shape, dtype=np.int32), 0
        for stop in np.unique(rest[rest > 0]):
            starts += self.blocks[:, done:stop].sum(axis=1, dtype=np.int32)
            ending, done = rest == stop, stop
            counts[ending] += starts[self.orders[replays[ending], whole[ending]]]
        return counts

    def row(self, replays: NDArray[np.intp], position: Counts) -> NDArray[np.int8]:
        """Return the row that each replay reads at `position`."""
        block, offset = divmod(position, self.length)
        return self.blocks[self.orders[replays, block], offset].view(np.int8)


class _Mixture:
    """A cell's pools of wrong and of right rows, from which the replays are filled."""

    def __init__(
        self, wrong: NDArray[np.bool_], right: NDArray[np.bool_], cell: Cell, keys: NDArray[Any]
    ) -> None:
        self.wrong = _Pool(wrong, cell.wrong, keys[0])
        self.right = _Pool(right, cell.right, keys[1])

    def sums(self, replays: NDArray[np.intp], errors: Counts, size: Counts) -> NDArray[np.int32]:
        """Sum every column over `size` rows, of which `errors` are wrong."""
        return self.wrong.sums(replays, errors) + self.right.sums(replays, size - errors)

    def change(self, replays: NDArray[np.intp], errors: Counts, size: Counts) -> NDArray[np.int8]:
        """Return how those sums differ from the sums with one error fewer."""
        return self.wrong.row(replays, errors - 1) - self.right.row(replays, size - errors)


class Replays:
    """The shuffled rows, parted into those that candidate `index` gets wrong and right.

    It loses a tie to the rivals that are marked in `ahead`, and to no others.
    """

    def __init__(
        self,
        losses: NDArray[np.bool_],
        index: int,
        ahead: NDArray[np.bool_],
        seed: int,
        design: ReplayDesign,
    ) -> None:
        order = row_order(len(losses), seed)
        is_wrong = losses[order, index]
        self.wrong_rows, self.right_rows = losses[order[is_wrong]], losses[order[~is_wrong]]
        self.ahead, self.design, self.keys = ahead, design, block_keys(design, seed)

    def play(self, cell: Cell, sizes: Sequence[int]) -> list[Outcome]:
        """Run every replay at each size, on the cell's pools and on no other row."""
        pools = _Mixture(self.wrong_rows, self.right_rows, cell, self.keys)
        return [
            self._outcome(pools, size, _error_counts(cell, size, self.design)) for size in sizes
        ]

    def _outcome(self, pools: _Mixture, size: int, errors: range) -> Outcome:
        n_replays = self.design.n_replays
        wins = np.zeros(len(errors) + 1)
        for replays in _batches(np.arange(n_replays), len(self.ahead)):
            for step, k in enumerate(errors):
                if step == 0:
                    counts = pools.sums(replays, k, size) - self.ahead
                else:
                    counts += pools.change(replays, k, size)
                # A replay once lost stays lost as k grows.
                won = counts.min(axis=1) == k
                replays, counts = replays[won], counts[won]
                wins[step] += len(replays)
                if not len(replays):
                    break
        return Outcome(size, errors, (wins[:-1] - wins[1:]) / n_replays)


class ScoreReplays:
    """The same for a score that is a share of hits among the rows that count for a candidate.

    A row counts if it is predicted positive or is marked in `always_counted`. Each replay keeps
    its rows that do not count for candidate `index`, and refills the others from the pools.
    """

    def __init__(
        self,
        targets: NDArray[np.bool_],
        predictions: NDArray[np.bool_],
        always_counted: NDArray[np.bool_],
        index: int,
        ahead: NDArray[np.bool_],
        seed: int,
        design: ReplayDesign,
    ) -> None:
        def tallies(rows: NDArray[np.intp]) -> NDArray[np.bool_]:
            """Return each candidate's hits on these rows, and beside them what counts for it."""
            said = predictions[rows]
            return np.hstack([said & targets[rows, None], said | always_counted[rows, None]])

        n, order = len(targets), row_order(len(targets), seed)
        counted = (predictions[:, index] | always_counted)[order]
        hit = (predictions[:, index] & targets)[order]
        self.wrong_rows, self.right_rows = tallies(order[counted & ~hit]), tallies(order[hit])
        self.ahead, self.design, self.keys = ahead, design, block_keys(design, seed, n_pools=4)

        others = order[~counted]
        self.kept = _Pool(tallies(others), _whole_blocks(len(others), design), self.keys[2])
        positions = _Pool(counted[:, None], _whole_blocks(n, design), self.keys[3])
        self.size = _score_replay_size(n, design)
        self.refilled = positions.sums(np.arange(design.n_replays), self.size)[:, 0].astype(np.intp)

    def play(self, cell: Cell) -> ScoreOutcome:
        """Run every replay with each likely number of errors: here a lost one may be won again."""
        pools = _Mixture(self.wrong_rows, self.right_rows, cell, self.keys)
        sizes, which = np.unique(self.refilled, return_inverse=True)
        ranges = [_error_counts(cell, size, self.design) for size in sizes.tolist()]
        first, stop = np.array([(each.start, each.stop) for each in ranges])[which].T
        fits = (first < stop) & (self.size - self.refilled <= self.kept.size)
        wins = [np.zeros((2, 0), dtype=np.intp)]
        for replays in _batches(np.flatnonzero(fits), 2 * len(self.ahead)):
            errors, size = first[replays], self.refilled[replays]
            counts = pools.sums(replays, errors, size) + self.kept.sums(replays, self.size - size)
            while len(replays):
                wins.append(np.array([errors, size - errors])[:, self._won(counts, errors, size)])
                errors = errors + 1
                if not (more := errors < stop[replays]).all():
                    replays, errors, size = replays[more], errors[more], size[more]
                    counts = counts[more]
                counts += pools.change(replays, errors, size)
        won_errors, won_hits = np.hstack(wins)
        return ScoreOutcome(won_errors, won_hits, self.design.n_replays)

    def _won(self, counts: NDArray[np.int32], errors: NDArray[Any], size: NDArray[Any]) -> Any:
        """Compare the scores by cross-multiplying, which is exact. A score of 0/0 is 0."""
        m, dtype = len(self.ahead), np.int32 if self.size < 2**15 else np.int64
        lead = counts[:, :m] * np.maximum(size, 1).astype(dtype)[:, None]
        lead -= np.maximum(counts[:, m:], 1) * (size - errors).astype(dtype)[:, None]
        return (lead + self.ahead).max(axis=1) <= 0


def _batches(replays: NDArray[np.intp], n_columns: int) -> Iterator[NDArray[np.intp]]:
    size = max(1, _BATCH_ENTRIES // n_columns)
    return (replays[first : first + size] for first in range(0, len(replays), size))
