"""The classical bounds of Ben-David's lecture on compression (Cornell, 2003).

The four risk bounds differ only in how many descriptions share `delta`. That number can be far
beyond the range of a float, so it is carried as a logarithm.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from ._checks import Floats, check_delta, check_size, check_totals, require
from ._limits import SMALLEST_BINOMIAL_LEVEL, invert_kl
from ._totals import LimitName, named_limits


def holdout_bound(
    errors: float, n_samples: int, *, delta: float = 0.05, limit: LimitName = "clopper-pearson"
) -> float:
    """Compute the test-set bound, for one model fixed before the rows were seen.

    Parameters
    ----------
    errors : float
        The model's number of errors, or its sum of losses in [0, 1].
    n_samples : int
        Number of i.i.d. rows.
    delta : float, default=0.05
        The chance that the bound is wrong.
    limit : {"clopper-pearson", "kl", "hoeffding"}, default="clopper-pearson"
        The one-model limit. The default needs a 0/1 loss; the lecture uses Hoeffding's.

    Returns
    -------
    float
        The upper bound on the model's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import holdout_bound
    >>> round(holdout_bound(10, 100), 4)
    0.1637
    """
    return _bound_at_cost(errors, int(check_size(n_samples)), 0.0, delta, limit)


def finite_class_bound(
    errors: float,
    n_samples: int,
    n_hypotheses: int,
    *,
    delta: float = 0.05,
    limit: LimitName = "clopper-pearson",
) -> float:
    """Bound the risk of any member of a finite class that was fixed before the rows were seen.

    Parameters
    ----------
    errors, n_samples
        As for :func:`holdout_bound`.
    n_hypotheses : int
        The size of the class, however large.
    delta, limit
        As for :func:`holdout_bound`.

    Returns
    -------
    float
        The upper bound on the model's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import finite_class_bound
    >>> round(finite_class_bound(100, 1000, n_hypotheses=50), 4)
    0.1325
    """
    if not (n_hypotheses >= 1 and n_hypotheses % 1 == 0):
        raise ValueError(f"n_hypotheses must be a whole number of at least 1; got {n_hypotheses}.")
    return _bound_at_cost(errors, int(check_size(n_samples)), math.log(n_hypotheses), delta, limit)


def occam_bound(
    errors: float,
    n_samples: int,
    n_bits: float,
    *,
    delta: float = 0.05,
    limit: LimitName = "clopper-pearson",
) -> float:
    """Bound the risk of a model by the length of its description.

    Parameters
    ----------
    errors, n_samples
        As for :func:`holdout_bound`.
    n_bits : float
        The model's length in a prefix-free code that was fixed before the rows were seen.
    delta, limit
        As for :func:`holdout_bound`.

    Returns
    -------
    float
        The upper bound on the model's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import occam_bound
    >>> round(occam_bound(100, 10_000, n_bits=2000), 4)
    0.1633
    """
    cost = float(_check_bits(n_bits)) * math.log(2)
    return _bound_at_cost(errors, int(check_size(n_samples)), cost, delta, limit)


def occam_prior(n_bits: ArrayLike) -> Floats:
    """Turn the lengths of prefix-free descriptions into weights, for any `prior` argument.

    ``certify`` and the selector scale a prior up to sum to 1, which is right for a list of
    candidates fixed beforehand. For models found by looking at the rows, use :func:`occam_bound`.

    Parameters
    ----------
    n_bits : array-like of shape (n_candidates,)
        The candidates' description lengths. Lengths that no prefix-free code can have, by Kraft's
        inequality, are refused.

    Returns
    -------
    ndarray of shape (n_candidates,)
        The weights ``2 ** -n_bits``. They are 0 past 1,074 bits, where :func:`occam_bound` still
        works.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import occam_prior
    >>> print(occam_prior([1, 2, 3]))
    [0.5   0.25  0.125]
    """
    weights = np.exp2(-_check_bits(n_bits))
    require(
        weights.sum() <= 1 + 1e-12,
        weights.sum(),
        "No prefix-free code has these lengths: by Kraft's inequality, the sum of 2 ** -n_bits "
        "must be at most 1",
    )
    return weights


def compression_bound(
    errors: float,
    n_samples: int,
    n_kept: int,
    *,
    delta: float = 0.05,
    size_fixed_in_advance: bool = False,
    limit: LimitName = "clopper-pearson",
) -> float:
    """Bound the risk of a model that was built from a few of the rows alone.

    The rows to keep may be picked by looking at all of them. But the model must then be fitted on
    the kept rows only, deterministically, with hyperparameters and preprocessing fixed in advance.
    A support-vector machine fitted on all rows is not such a model; its refit on the support
    vectors is.

    Parameters
    ----------
    errors : float
        The refitted model's errors on the ``n_samples - n_kept`` other rows.
    n_samples : int
        Number of i.i.d. rows, the kept ones included.
    n_kept : int
        Number of kept rows. Keeping them all gives 1.
    delta : float, default=0.05
        The chance that the bound is wrong.
    size_fixed_in_advance : bool, default=False
        Whether `n_kept` was chosen before the rows were seen, which saves a factor `n_samples` in
        the level. The number of support vectors is not.
    limit : {"clopper-pearson", "kl", "hoeffding"}, default="clopper-pearson"
        As for :func:`holdout_bound`.

    Returns
    -------
    float
        The upper bound on the refitted model's risk.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import compression_bound
    >>> round(compression_bound(0, 10_000, n_kept=20), 4)
    0.0153
    """
    n, kept = int(check_size(n_samples)), int(check_size(n_kept, "n_kept", minimum=0))
    require(kept <= n, kept, f"n_kept must be at most n_samples ({n})")
    require(errors <= n - kept, errors, f"errors must be counted on the {n - kept} other rows only")
    log_subsets = max(0.0, -math.log(n + 1) - float(special.betaln(kept + 1, n - kept + 1)))
    log_sizes = 0.0 if size_fixed_in_advance else math.log(n)
    return _bound_at_cost(errors, n - kept, log_subsets + log_sizes, delta, limit)


def interval_mass_bound(n_samples: int, *, delta: float = 0.05) -> float:
    """Bound the gap between the true and the empirical mass of all real intervals at once.

    It is twice the Dvoretzky-Kiefer-Wolfowitz band, with Massart's constant.

    Parameters
    ----------
    n_samples, delta
        As for :func:`holdout_bound`.

    Returns
    -------
    float
        With probability at least ``1 - delta``, no interval has a wider gap.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import interval_mass_bound
    >>> round(interval_mass_bound(1000), 4)
    0.0859
    """
    return min(1.0, math.sqrt(2 * math.log(2 / check_delta(delta)) / int(check_size(n_samples))))


def mass_above_maximum_bound(n_samples: int, *, delta: float = 0.05) -> float:
    """Bound the chance that a fresh value is strictly above the largest of an i.i.d. sample.

    Parameters
    ----------
    n_samples, delta
        As for :func:`holdout_bound`.

    Returns
    -------
    float
        ``1 - delta ** (1 / n_samples)``, which holds with probability at least ``1 - delta``.

    Examples
    --------
    >>> from sklearn_ddwub.bounds import mass_above_maximum_bound
    >>> round(mass_above_maximum_bound(100), 4)
    0.0295
    """
    return holdout_bound(0, n_samples, delta=delta)


def _check_bits(n_bits: ArrayLike) -> Floats:
    bits = np.asarray(n_bits, dtype=float)
    require(np.isfinite(bits) & (bits >= 0), bits, "n_bits must be finite and at least 0")
    return bits


def _bound_at_cost(errors: float, n: int, cost: float, delta: float, limit: LimitName) -> float:
    """Return the upper limit at the level ``delta * exp(-cost)``."""
    _, upper = named_limits(limit)
    errors = float(check_totals(errors, n, whole=limit == "clopper-pearson"))
    cost *= 1 + 1e-10  # outweighs the rounding in the logarithm of a binomial coefficient
    level = check_delta(delta) * math.exp(-cost)
    if level >= SMALLEST_BINOMIAL_LEVEL or errors == n:
        return max(errors / max(1, n), upper(errors, n, level))

    nats = cost - math.log(delta)
    if limit == "hoeffding":
        return min(1.0, errors / n + math.sqrt(nats / (2 * n)))
    chernoff = float(invert_kl(errors / n, nats / n))
    if limit == "kl" or errors == 0 or chernoff > 1 - 1e-9:
        return chernoff
    counts = np.arange(errors + 1)
    log_choices = -math.log(n + 1) - special.betaln(counts + 1, n - counts + 1)

    def excess(risk: float) -> float:
        log_masses = log_choices + counts * math.log(risk) + (n - counts) * math.log1p(-risk)
        return float(np.logaddexp.reduce(log_masses)) + nats

    return min(chernoff, optimize.brentq(excess, errors / n, chernoff, xtol=1e-14) + 1e-11)
