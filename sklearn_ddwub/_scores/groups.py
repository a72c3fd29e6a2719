"""Draw one row of each group, for the scores that are no mean over the rows.

If the groups are independent draws from one distribution, so are these rows. A stored certificate
is checked against its model by drawing again, so the rows that are drawn must never change.
docs/theory/groups.md has the argument.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .. import bounds
from .arrays import Array, as_values
from .metrics import count_runs

# Few enough that sorted numbers give few kinds of group, and so are seen to be orderly.
_N_BANDS = 4
RANDOM_SEED = (
    "The seed was itself drawn at random: the groups are too alike for a fixed `random_state` to "
    "draw other positions in another sample."
)


@dataclass(frozen=True)
class RowDraw:
    """One row of each group, the same for all candidates.

    The seed comes from `random_state`, the `groups` and the targets. Where another sample could
    well have the same groups and targets, it comes from a `fingerprint` too: that of the features,
    or without them that of the predictions.
    """

    truth: Array
    groups: Array
    are_numbers: bool
    random_state: int
    fingerprint: str | None

    def take(self, values: object) -> Array:
        """Keep the drawn rows of the targets, or of a model's response."""
        values = as_values(values, "the prediction")
        if len(values) != len(self.groups):
            raise ValueError(f"There are {len(values)} predictions for {len(self.groups)} rows.")
        return values[self._rows]

    @property
    def seed(self) -> int:
        sample = [self._codes, self._targets]
        if self.fingerprint and self._is_orderly:
            sample.append(np.frombuffer(self.fingerprint.encode(), np.uint8))
        return bounds.sample_seed(self.random_state, *sample)

    @property
    def may_repeat(self) -> bool:
        """Whether another sample could well have had the same positions drawn."""
        return not self.fingerprint and self._sizes.max() > 1 and self._is_orderly

    @cached_property
    def _rows(self) -> Array:
        words = np.random.PCG64(self.seed).random_raw(len(self._sizes))
        places = (words % self._sizes.astype(np.uint64)).astype(np.intp)
        return self._by_group[self._starts + places]

    @property
    def _is_orderly(self) -> bool:
        """Apply the usual rule to the groups, which are alike if their sequences of targets are."""
        places = np.arange(len(self.groups)) - self._starts.repeat(self._sizes)
        rows = pd.DataFrame(np.column_stack([places, self._targets[self._by_group]]))
        hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
        kinds = np.add.reduceat(hashes, self._starts)
        n_runs, n_kinds = count_runs(kinds), len(pd.unique(kinds))
        return bounds.seed_may_repeat(len(kinds), n_runs=n_runs, n_kinds=n_kinds)

    @cached_property
    def _targets(self) -> Array:
        """Code the targets so that their container, and the names of classes, do not matter."""
        values = self.truth.ravel()
        if self.are_numbers:
            edges = np.sort(values)[len(values) * np.arange(1, _N_BANDS) // _N_BANDS]
            return edges.searchsorted(self.truth)
        return pd.factorize(values)[0].reshape(self.truth.shape)

    @cached_property
    def _codes(self) -> Array:
        return pd.factorize(self.groups)[0]

    @cached_property
    def _by_group(self) -> Array:
        return self._codes.argsort(kind="stable")

    @cached_property
    def _sizes(self) -> Array:
        return np.bincount(self._codes)

    @property
    def _starts(self) -> Array:
        return self._sizes.cumsum() - self._sizes


def digest_predictions(
    predictions: Iterable[Array], groups: Array, *, are_numbers: bool
) -> tuple[str, bool]:
    """Return a fingerprint that ignores the candidates' order, and whether it too may repeat."""
    draws = (RowDraw(each, groups, are_numbers, 0, None) for each in predictions)
    seeds, may_repeat = zip(*((each.seed, each.may_repeat) for each in draws), strict=True)
    return str(sorted(set(seeds))), all(may_repeat)
