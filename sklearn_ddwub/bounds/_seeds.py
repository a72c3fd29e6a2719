"""Randomness that is fresh for every sample, yet the same on every rerun.

A randomised bound holds on average over its seed, so one constant seed may be unlucky for some
distribution. A seed derived from a digest of the sample is, in effect, drawn anew for each sample.
Stored certificates are recomputed from these functions, so their results must never change.
"""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import check_seed, check_table, require

_TIE_STREAM = 3
_FRESH_BITS = 20


def sample_seed(random_state: int, *integer_arrays: ArrayLike) -> int:
    """Derive the seed of a randomised bound from `random_state` and the sample.

    Parameters
    ----------
    random_state : int
        The user's seed.
    *integer_arrays : array-like of int or bool
        The sample, row by row, such as class codes and the ranks of scores. Only shapes and
        values count, not dtypes or memory layout. Floats are refused, since their last digits
        differ between machines. Counts or sorted rows can repeat from one sample to the next, and
        the seed with them: for those, draw `random_state` at random.

    Returns
    -------
    int
        The first 64 bits of a SHA-256 digest of the arguments.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import sample_seed
    >>> sample_seed(0, [1, 0, 1]) == sample_seed(0, [True, False, True])
    True
    >>> sample_seed(0, [1, 0, 1]) == sample_seed(0, [1, 1, 0])
    False
    """
    digest = hashlib.sha256(f"{check_seed(random_state)};".encode())
    for array in map(np.asarray, integer_arrays):
        if array.size and array.dtype.kind not in "biu":
            raise ValueError(
                f"A seed is derived from integers; got {array.dtype}. Pass class codes or ranks."
            )
        width = 1 if array.min(initial=0) >= 0 and array.max(initial=0) < 256 else 8
        digest.update(f"{array.shape}{width};".encode())
        digest.update(np.ascontiguousarray(array, dtype="u1" if width == 1 else "<i8").ravel().data)
    return int.from_bytes(digest.digest()[:8], "big")


def seed_may_repeat(n_rows: int, *, n_runs: int, n_kinds: int) -> bool:
    """Tell whether a sample is so orderly that another could well have had the same seed.

    Its rows are of `n_kinds` kinds, and come in `n_runs` stretches of like rows. This is the one
    rule for every randomised limit. The draw of rows from groups is repeated by it, so a changed
    rule needs a new function.
    """
    # Each row that is out of place adds two stretches, and could have been anywhere in one.
    bits_per_row = max(1.0, math.log2(n_rows / n_runs))
    return n_kinds + bits_per_row * (n_runs - n_kinds) / 2 < _FRESH_BITS


def tie_order(table: ArrayLike, *targets: ArrayLike, random_state: int = 0) -> NDArray[np.intp]:
    """Put candidates in a random order that ignores the order in which they came.

    The columns are sorted by their contents, and then shuffled with a seed that is derived from
    the sorted table. So ``table[:, tie_order(table)]`` is the same for every arrangement of the
    columns, and of several identical columns each is equally likely to come first.

    Parameters
    ----------
    table : array-like of shape (n_samples, n_candidates)
        Every candidate's 0/1 losses, binary predictions, class codes or ranks.
    *targets : array-like of int or bool
        The rest of the sample, such as the class codes that go with a table of predictions.
    random_state : int, default=0
        The user's seed.

    Returns
    -------
    ndarray of shape (n_candidates,)
        The column indices. A tie goes to the candidate that is listed first.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import tie_order
    >>> table = np.random.RandomState(0).rand(50, 6) < 0.2
    >>> flipped = table[:, ::-1]
    >>> np.array_equal(table[:, tie_order(table)], flipped[:, tie_order(flipped)])
    True
    """
    return order_and_seed(check_table(table, "table"), targets, random_state)[0]


def order_and_seed(
    table: NDArray[Any], targets: tuple[ArrayLike, ...], random_state: int
) -> tuple[NDArray[np.intp], int]:
    """Return the table's tie order, and a seed that does not depend on the order of its columns."""
    columns = _columns(table)
    by_content = np.array(sorted(range(len(columns)), key=lambda j: columns[j].tobytes()))
    seed = sample_seed(random_state, [len(table)], columns[by_content], *targets)
    return by_content[permutation(len(columns), seed, _TIE_STREAM)], seed


def permutation(n: int, seed: int, stream: int) -> NDArray[np.intp]:
    """Return a random order of `n` things. Different streams of one seed are independent."""
    # NumPy guarantees PCG64's raw output, but not what Generator's methods make of it.
    return np.argsort(np.random.PCG64([seed, stream]).random_raw(n), kind="stable")


def _columns(table: NDArray[Any]) -> NDArray[Any]:
    """Return one row of integers per column, whose bytes are the same on every machine."""
    bits = table.astype(bool, copy=False)
    if bits is table or np.array_equal(bits, table):
        return _packed_columns(bits)
    whole = np.isfinite(table) & (table == np.floor(table))
    require(whole, table, "A tie order needs whole numbers, such as class codes or ranks")
    return np.ascontiguousarray(table.T, dtype=">i8")


def _packed_columns(bits: NDArray[np.bool_]) -> NDArray[np.uint8]:
    if bits.flags.f_contiguous:
        return np.packbits(bits.T, axis=1)
    # The same bytes: np.packbits is several times slower across the rows of a C-ordered table.
    packed = np.zeros((-(-len(bits) // 8), bits.shape[1]), dtype=np.uint8)
    for offset in range(8):
        rows = bits[offset::8]
        packed[: len(rows)] |= rows * np.uint8(128 >> offset)
    return np.ascontiguousarray(packed.T)
