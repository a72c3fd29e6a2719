"""Replayed contests: how many errors a candidate can afford and still win."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._checks import Floats
from ._limits import binomial_cdf
from ._replay_plan import (
    Cell,
    PoolShape,
    ReplayDesign,
    block_keys,
    error_counts,
    row_order,
)

# Replays times candidates held in memory at once. It has no effect on the result.
_BATCH_ENTRIES = 2**21


@dataclass(frozen=True)
class Outcome:
    """The share of the replays of `size` rows won with each error count, but with no more."""

    size: int
    errors: range
    shares: Floats

    def chance_of_winning(self, risk: float) -> float:
        """Estimate the candidate's chance of winning, if its true risk is `risk`."""
        return float(self.shares @ binomial_cdf(self.errors, self.size, risk))


class _Pool:
    """Rows cut into equal blocks, which each replay reads in an order of its own."""

    def __init__(self, rows: NDArray[np.bool_], shape: PoolShape, keys: NDArray[np.uint16]) -> None:
        self.length = shape.block_length
        self.blocks = rows[: shape.size].reshape(shape.n_blocks, self.length, rows.shape[1])
        self.totals = self.blocks.sum(axis=1, dtype=np.int32).astype(float)
        self.orders = np.argsort(keys[:, : shape.n_blocks], axis=1, kind="stable")

    def errors(self, replays: NDArray[np.intp], n_rows: int) -> NDArray[np.int32]:
        """Count every candidate's errors on the first `n_rows` rows of each replay."""
        whole, rest = divmod(n_rows, self.length)
        taken = np.zeros((len(replays), len(self.blocks)))
        np.put_along_axis(taken, self.orders[replays, :whole], 1.0, axis=1)
        counts = (taken @ self.totals).astype(np.int32)  # whole numbers, so exact
        if rest:
            starts = self.blocks[:, :rest].sum(axis=1, dtype=np.int32)
            counts += starts[self.orders[replays, whole]]
        return counts

    def row(self, replays: NDArray[np.intp], position: int) -> NDArray[np.int8]:
        """Return every candidate's loss on the row that each replay reads at `position`."""
        block, offset = divmod(position, self.length)
        return self.blocks[self.orders[replays, block], offset].view(np.int8)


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
        self.ahead = ahead
        order = row_order(len(losses), seed)
        is_wrong = losses[order, index]
        self.wrong_rows, self.right_rows = losses[order[is_wrong]], losses[order[~is_wrong]]
        self.index, self.design, self.keys = index, design, block_keys(design, seed)

    def play(self, cell: Cell, sizes: Sequence[int]) -> list[Outcome]:
        """Run every replay at each size, on the cell's pools and on no other row."""
        wrong = _Pool(self.wrong_rows, cell.wrong, self.keys[0])
        right = _Pool(self.right_rows, cell.right, self.keys[1])
        return [
            self._outcome(wrong, right, size, error_counts(cell, size, self.design))
            for size in sizes
        ]

    def _outcome(self, wrong: _Pool, right: _Pool, size: int, errors: range) -> Outcome:
        n_replays = self.design.n_replays
        batch = max(1, _BATCH_ENTRIES // self.wrong_rows.shape[1])
        wins = np.zeros(len(errors) + 1)
        for first in range(0, n_replays, batch):
            replays = np.arange(first, min(first + batch, n_replays))
            for step, k in enumerate(errors):
                if step == 0:
                    counts = wrong.errors(replays, k) + right.errors(replays, size - k)
                    counts -= self.ahead
                else:
                    counts += wrong.row(replays, k - 1) - right.row(replays, size - k)
                # A replay once lost stays lost as k grows.
                won = counts.min(axis=1) == k
                replays, counts = replays[won], counts[won]
                wins[step] += len(replays)
                if not len(replays):
                    break
        return Outcome(size, errors, (wins[:-1] - wins[1:]) / n_replays)
