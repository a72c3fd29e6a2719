"""An alarm for a risk that has risen above its bound, which may be consulted after every row.

A gambler starts with 1 and bets that each new loss will exceed the bound. While the bound is true
no such bet is favourable, so by Ville's inequality the chance that the wealth ever reaches
``1 / alpha`` is at most ``alpha``. Neither the size of a change nor its time is known. So the money
is divided among several stakes, and a little of it is kept back to start afresh at every row.
docs/theory/alarm.md has the proof.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Floats, require

_LARGEST_STAKE = 0.8
# The stakes halve until they suit a risk that is only a few percent above its bound.
_FINEST = 32


def alarm_log_wealth(losses: ArrayLike, risk: float, *, sizes: ArrayLike = 1.0) -> Floats:
    """Compute the evidence, after each term, that the mean loss over the mean size exceeds `risk`.

    Parameters
    ----------
    losses : array-like of shape (n_terms,)
        Finite and at least 0, in an order that does not depend on them.
    risk : float
        The bound that is put to the test, above 0 and at most 1.
    sizes : float or array-like of shape (n_terms,), default=1.0
        From 0 to 1: how much each term adds to the denominator of a ratio such as recall. A term
        with neither a loss nor a size changes nothing.

    Returns
    -------
    ndarray of shape (n_terms,)
        The logarithm of a wealth that starts at 1. Each entry depends on no later term.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import alarm_log_wealth
    >>> print(np.exp(alarm_log_wealth([1, 0, 1], 0.1)).round(4))
    [1.004  1.001  1.0145]
    """
    losses, sizes = _checked(losses, sizes, risk)
    counts = (losses > 0) | (sizes > 0)
    excess = losses[counts] / risk - sizes[counts]
    reserve = (1 + np.arange(len(excess) + 1) / 100) ** -0.25
    log_deposits = np.log(reserve[:-1] - reserve[1:])
    n_stakes = math.ceil(math.log2(_FINEST / risk))

    in_play = np.full(len(excess), -np.inf)
    for stake in _LARGEST_STAKE / 2.0 ** np.arange(n_stakes):
        growth = np.log1p(stake * excess).cumsum()
        # A deposit shares in the growth from its own term on.
        discounted = log_deposits - np.append(0.0, growth)[:-1]
        in_play = np.logaddexp(in_play, growth + np.logaddexp.accumulate(discounted))
    wealth = np.logaddexp(np.log(reserve[1:]), in_play - math.log(n_stakes))
    return np.append(0.0, wealth)[counts.cumsum()]


def first_alarm(
    losses: ArrayLike, risk: float, alpha: float, *, sizes: ArrayLike = 1.0
) -> int | None:
    """Find the term at which a growing sequence of losses first contradicts a bound on their risk.

    Suppose that, given the earlier terms, each ``loss - risk * size`` has a mean of at most 0. Then
    the chance of ever getting an alarm is at most `alpha`, however often this is called.

    Parameters
    ----------
    losses, risk, sizes
        As for :func:`alarm_log_wealth`.
    alpha : float
        The allowed chance of a false alarm, strictly between 0 and 1.

    Returns
    -------
    int or None
        The number of terms after which the alarm rang, or None if it has not.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import first_alarm
    >>> first_alarm([0, 0, 1] * 100, 0.1, 0.05)
    45
    >>> print(first_alarm(([0] * 9 + [1]) * 100, 0.1, 0.05))
    None
    """
    require(0 < alpha < 1, alpha, "alpha must lie strictly between 0 and 1 (0.05 for 95%)")
    has_rung = alarm_log_wealth(losses, risk, sizes=sizes) >= -math.log(alpha)
    return int(has_rung.argmax()) + 1 if has_rung.any() else None


def _checked(losses: ArrayLike, sizes: ArrayLike, risk: float) -> tuple[Floats, Floats]:
    losses, sizes = np.asarray(losses, dtype=float), np.asarray(sizes, dtype=float)
    if losses.ndim != 1 or sizes.shape not in ((), losses.shape):
        raise ValueError(
            "losses must be a vector, and sizes a number or a vector of the same length; got the "
            f"shapes {losses.shape} and {sizes.shape}."
        )
    require(np.isfinite(losses) & (losses >= 0), losses, "losses must be finite and at least 0")
    require((sizes >= 0) & (sizes <= 1), sizes, "sizes must lie between 0 and 1")
    require(0 < risk <= 1, risk, "risk must be above 0 and at most 1")
    return losses, np.broadcast_to(sizes, losses.shape)
