"""New rows in the form that the alarm bets on."""

from typing import NamedTuple

import numpy as np

from .arrays import Array


class Terms(NamedTuple):
    """Losses and sizes from 0 to 1, whose means have the risk as their ratio.

    That risk is on the scale of `Measurement.in_units`. A term stands for `block` consecutive rows,
    or for a group, and depends on no others.
    """

    losses: Array
    sizes: Array
    block: int = 1

    def per_group(self, groups: Array) -> "Terms":
        """Average the terms of single rows within each group, given codes from 0 up."""
        n_rows = np.bincount(groups)
        losses, sizes = (np.bincount(groups, each) / n_rows for each in (self.losses, self.sizes))
        return Terms(losses, sizes)
