"""Priors from rows that are not held out.

Any weights fixed without the held-out rows keep a weighted union bound valid, so nothing
here needs a proof: these are heuristics, judged by the bounds and the models they lead to.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MAX_BLOCKS = 512
_N_DRAWS = 1000
_NOISE_SCALE = 0.5
_MIN_SHARE = 0.02
_RACE_DEVIATIONS = 1.5


def prior_from_losses(losses: ArrayLike, *, random_state: int = 0) -> NDArray[np.float64]:
    """Turn losses on rows that are not held out into weights on a few finalists."""
    values = _check_losses(losses)
    means, noise = _means_and_noise(values)
    distinct = np.sort(np.unique(np.vstack([means, noise]), axis=1, return_index=True)[1])
    multipliers = np.random.RandomState([random_state, 1]).standard_normal((_N_DRAWS, len(noise)))
    draws = means[distinct] + _NOISE_SCALE * multipliers @ noise[:, distinct]
    shares = np.bincount(distinct[draws.argmin(axis=1)], minlength=len(means)) / _N_DRAWS
    shares[shares < min(shares.max(), max(_MIN_SHARE, 0.5 / len(means)))] = 0
    return shares / shares.sum()


def still_racing(losses: ArrayLike, *, remaining: float) -> NDArray[np.bool_]:
    """Tell which candidates may yet become finalists when cross-validation ends."""
    means, noise = _means_and_noise(_check_losses(losses))
    leader = means.argmin()
    spread = np.linalg.norm(noise - noise[:, [leader]], axis=0)
    return means - means[leader] <= _RACE_DEVIATIONS * np.sqrt(remaining) * spread


def _check_losses(losses: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(losses)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"losses must be a table of rows by candidates; got shape {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError("losses contains NaN or infinity. Leave out the candidates that failed.")
    return values


def _means_and_noise(
    values: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each candidate's mean loss, and each block's part in that mean's error."""
    blocks = [values[first::_MAX_BLOCKS] for first in range(min(len(values), _MAX_BLOCKS))]
    sums = np.array([block.sum(axis=0, dtype=float) for block in blocks])
    means = sums.sum(axis=0) / len(values)
    return means, (sums - np.outer([len(block) for block in blocks], means)) / len(values)
