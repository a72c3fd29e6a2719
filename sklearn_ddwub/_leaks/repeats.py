"""Tell copied rows from the repeats that discrete data has by nature.

If the held-out rows are new draws, one of them has a twin among the seen rows about as often as a
seen row has one among the others.
"""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from .hashes import Hashes

_FALSE_ALARM = 1e-6


def count_repeats(held_out: Hashes, seen: Hashes) -> int:
    """Count the held-out rows that equal a seen one."""
    return int(pd.Series(held_out).isin(seen).sum())


def are_copies(held_out: Hashes, seen: Hashes) -> bool:
    """Compare the two rates of repeats by Fisher's exact test."""
    repeats = count_repeats(held_out, seen)
    twins = int(pd.Series(seen).duplicated(keep=False).sum())
    chance = hypergeom.sf(repeats - 1, len(held_out) + len(seen), repeats + twins, len(held_out))
    return bool(chance < _FALSE_ALARM) or np.array_equal(np.sort(held_out), np.sort(seen))
