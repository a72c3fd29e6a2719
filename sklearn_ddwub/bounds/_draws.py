"""Random numbers that come out the same under every version of NumPy.

NumPy guarantees PCG64's raw stream, but not what Generator's methods make of it. Stored
certificates are recomputed from their seeds, so the order in which words are used must not change.
"""

from numbers import Integral

import numpy as np
from scipy import special

from ._checks import Floats

_COIN_BATCH = 2**20


def open_stream(seed: int) -> np.random.PCG64:
    """Return the stream of a seed, given a non-negative integer."""
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"seed must be a non-negative integer; got {seed!r}.")
    return np.random.PCG64(int(seed))


def uniforms(stream: np.random.PCG64, *shape: int) -> Floats:
    """Draw numbers strictly between 0 and 1."""
    return ((stream.random_raw(shape) >> np.uint64(12)).view(np.int64) + 0.5) * 2.0**-52


def binomials(stream: np.random.PCG64, counts: Floats, chance: float) -> Floats:
    """Toss `counts[i]` coins for each i, and count the heads."""
    edges, heads = np.append(0.0, counts.cumsum()), np.zeros(counts.size)
    total = int(edges[-1])
    for start in range(0, total, _COIN_BATCH):
        coins = uniforms(stream, min(_COIN_BATCH, total - start)) < chance
        heads += np.diff((start + np.flatnonzero(coins)).searchsorted(edges))
    return heads


def gammas(stream: np.random.PCG64, shapes: Floats, size: int) -> Floats:
    """Draw a row of `size` gamma variables for each shape of at least 1."""
    draws, single = np.empty((shapes.size, size)), shapes == 1
    draws[single] = -np.log(uniforms(stream, int(single.sum()), size))
    centres = shapes[~single] - 1 / 3
    values, accepted = _propose(stream, centres[:, None], centres.size, size)
    pending = np.flatnonzero(~accepted)
    while pending.size:
        values.flat[pending], accepted = _propose(stream, centres[pending // size], pending.size)
        pending = pending[~accepted]
    draws[~single] = values
    return draws


def _propose(stream: np.random.PCG64, centres: Floats, *shape: int) -> tuple[Floats, np.ndarray]:
    """Make one round of Marsaglia and Tsang's proposals, and say which are accepted."""
    y = special.ndtri(uniforms(stream, *shape)) / np.sqrt(9 * centres)
    # Their test, arranged so that a large shape does not magnify the rounding error.
    with np.errstate(invalid="ignore", divide="ignore"):
        log_ratio = centres * (3 * np.log1p(y) - y * (3 + y * (y - 1.5)))
    root = 1 + y
    return centres * root * root * root, np.log(uniforms(stream, *shape)) < log_ratio
