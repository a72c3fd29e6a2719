"""Priors from rows that are not held out.

Any weights fixed without the held-out rows keep a weighted union bound valid, so nothing here
needs a proof. These are heuristics, judged by the bounds and the models that they lead to.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import Floats, check_seed, check_table, require

_MAX_BLOCKS = 1024
_N_DRAWS, _N_RACE_DRAWS = 1000, 300
_MIN_SHARE = 0.02
# These are in standard errors, and were chosen on the tightness benchmark's tuning grids.
FINALIST_COST, _RACE_COST = 0.08, 0.002
_RACE_DEVIATIONS = 2.25


def prior_from_losses(losses: ArrayLike, *, random_state: int = 0) -> Floats:
    """Turn losses on rows that are not held out into weights on a few finalists.

    A paired bootstrap draws plausible true risks. The candidate of least loss is a finalist,
    and another joins as long as it lowers the finalists' best risk by enough, on average, to pay
    for the wider bound. A finalist's weight is its share of wins among the finalists.

    Parameters
    ----------
    losses : array-like of shape (n_samples, n_candidates)
        Any real losses, lower being better, from cross-validation or a validation set. They must
        not come from the rows that the bound is then computed on.
    random_state : int, default=0
        Seed of the bootstrap.

    Returns
    -------
    ndarray of shape (n_candidates,)
        Weights that sum to 1, to pass as `prior`. Each is 0 or at least
        ``1 / (2 * n_candidates)``. Of identical columns, only the first can have weight.

    Examples
    --------
    Two candidates are equally good on different rows, the third copies the first, and the last
    is hopeless.

    >>> import numpy as np
    >>> from sklearn_ddwub import prior_from_losses
    >>> row = np.arange(400)
    >>> losses = np.column_stack([row < 40, row >= 360, row < 40, row < 200])
    >>> print(prior_from_losses(losses).round(1))
    [0.5 0.5 0.  0. ]
    """
    return finalist_weights(losses, cost=FINALIST_COST, seed=check_seed(random_state))


def finalist_weights(losses: ArrayLike, *, cost: float, seed: int) -> Floats:
    """Do as `prior_from_losses`, where a further finalist must gain `cost` standard errors."""
    means, noise = _means_and_noise(losses)
    weights = np.zeros(len(means))
    finalists, draws = _shortlist(means, noise, cost, _N_DRAWS, seed)
    shares = np.bincount(draws.argmin(axis=1), minlength=len(finalists)) / _N_DRAWS
    # A weight under 1/2m could put the bound above the plain union bound.
    shares[shares < min(shares.max(), max(_MIN_SHARE, 0.5 / len(weights)))] = 0
    weights[finalists] = shares / shares.sum()
    return weights


def still_racing(losses: ArrayLike, *, remaining: float) -> NDArray[np.bool_]:
    """Tell which candidates are worth further folds, with a share `remaining` of rows to come.

    They are those that may yet catch the leader, less any that would add next to nothing to the
    others, such as the many near-duplicates in a grid.
    """
    require(0 <= remaining <= 1, remaining, "remaining must be a share between 0 and 1")
    means, noise = _means_and_noise(losses)
    close = np.flatnonzero(_may_catch_up(means, noise, remaining))
    kept, _ = _shortlist(means[close], noise[:, close], _RACE_COST, _N_RACE_DRAWS, seed=0)
    return np.isin(np.arange(len(means)), close[kept])


def _may_catch_up(means: Floats, noise: Floats, remaining: float) -> NDArray[np.bool_]:
    leader = means.argmin()
    paired_errors = np.linalg.norm(noise - noise[:, [leader]], axis=0)
    # Given the rows so far, the final gap varies by sqrt(remaining) of today's standard error.
    return means - means[leader] <= _RACE_DEVIATIONS * np.sqrt(remaining) * paired_errors


def _means_and_noise(losses: ArrayLike) -> tuple[Floats, Floats]:
    """Return each candidate's mean loss, and each block of rows' part in that mean's error."""
    values = check_table(losses)
    blocks = [values[first::_MAX_BLOCKS] for first in range(min(len(values), _MAX_BLOCKS))]
    sums = np.array([block.sum(axis=0, dtype=float) for block in blocks])
    require(np.isfinite(sums), sums, "losses must be finite: leave out candidates that failed")
    means = sums.sum(axis=0) / len(values)
    return means, (sums - np.outer([len(block) for block in blocks], means)) / len(values)


def _shortlist(
    means: Floats, noise: Floats, cost: float, n_draws: int, seed: int
) -> tuple[NDArray[np.intp], Floats]:
    """Add candidates one by one, while one lowers the mean best draw by more than it costs.

    Return them, with the draws of their true risks.
    """
    # Rounding in a matrix product can part identical columns, so only the first takes part.
    distinct = np.sort(np.unique(np.vstack([means, noise]), axis=1, return_index=True)[1])
    means, noise = means[distinct], noise[:, distinct]
    if len(distinct) == 1:
        return distinct, np.tile(means, (n_draws, 1))
    # The second word keeps this stream apart from the one that splits the rows.
    draws = means + np.random.RandomState([seed, 1]).standard_normal((n_draws, len(noise))) @ noise
    costs, chosen = cost * np.linalg.norm(noise, axis=0), [int(means.argmin())]
    best = draws[:, chosen]
    while len(chosen) < 1 / _MIN_SHARE:
        profits = np.maximum(best - draws, 0).mean(axis=0) - costs
        if profits.max() <= 0:
            break
        chosen.append(int(profits.argmax()))
        best = np.minimum(best, draws[:, chosen[-1:]])
    return distinct[chosen], draws[:, chosen]
