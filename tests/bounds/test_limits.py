import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from sklearn_ddwub import bounds

PAIRS = {
    name: (getattr(bounds, f"{name}_lower"), getattr(bounds, f"{name}_upper"))
    for name in ("clopper_pearson", "kl", "hoeffding")
}
COUNTS = [(0, 1), (1, 2), (0, 100), (3, 100), (97, 100), (500, 1000), (2, 10**9), (300, 10**6)]
LEVELS = [0.9, 0.05, 1e-12, 1e-150]


def at_most(k, n, risk):
    risk = mpmath.mpf(risk)
    return sum(math.comb(n, i) * risk**i * (1 - risk) ** (n - i) for i in range(k + 1))


def chernoff(k, n, risk):
    mean, risk = mpmath.mpf(k) / n, mpmath.mpf(risk)
    return (risk / mean if k else 1) ** k * ((1 - risk) / (1 - mean) if k < n else 1) ** (n - k)


@pytest.mark.parametrize("alpha", LEVELS)
@pytest.mark.parametrize(("k", "n"), COUNTS)
@mpmath.workdps(200)
def test_limits_are_the_safe_end_of_a_narrow_bracket_in_exact_arithmetic(k, n, alpha):
    for limit, inwards, tail in [
        (bounds.clopper_pearson_upper(k, n, alpha), -1, lambda r: at_most(k, n, r)),
        (bounds.clopper_pearson_lower(k + 1, n, alpha), 1, lambda r: 1 - at_most(k, n, r)),
        (bounds.kl_upper(k, n, alpha), -1, lambda r: chernoff(k, n, r)),
        (bounds.kl_lower(k + 1, n, alpha), 1, lambda r: chernoff(k + 1, n, r)),
    ]:
        assert tail(limit) <= alpha < tail(limit * (1 + inwards * max(1e-9, 1e-15 * n)))


def test_hoeffding_matches_its_closed_form():
    margin = math.sqrt(math.log(20) / 400)
    assert bounds.hoeffding_upper(60.5, 200, 0.05) == pytest.approx(0.3025 + margin)
    assert bounds.hoeffding_lower(60.5, 200, 0.05) == pytest.approx(0.3025 - margin)


@pytest.mark.parametrize("alpha", [*LEVELS, 1e-250])
def test_clopper_pearson_lies_within_kl_within_hoeffding(alpha):
    k = np.arange(501)
    lowers, uppers = ([pair[side](k, 500, alpha) for pair in PAIRS.values()] for side in (0, 1))
    assert (np.diff(uppers, axis=0) >= -1e-10).all()
    assert (np.diff(lowers, axis=0) <= 1e-10).all()
    assert (np.diff([*lowers, *uppers], axis=1) >= 0).all()


@pytest.mark.parametrize(("lower", "upper"), PAIRS.values(), ids=PAIRS)
def test_exact_miss_rate_is_at_most_alpha_and_a_shrunken_limit_exceeds_it(lower, upper):
    k, risks = np.arange(41), np.linspace(0, 1, 501)[:, None]
    masses = stats.binom.pmf(k, 40, risks)
    for limits, sign in [(upper(k, 40, 0.05), 1), (lower(k, 40, 0.05), -1)]:
        shrunken = (limits + k / 40) / 2
        assert (masses * (sign * (risks - limits) > 0)).sum(axis=1).max() <= 0.05
        assert (masses * (sign * (risks - shrunken) > 0)).sum(axis=1).max() > 0.05


@pytest.mark.parametrize(("lower", "upper"), PAIRS.values(), ids=PAIRS)
def test_no_rows_or_level_zero_give_the_trivial_limit(lower, upper):
    assert (lower(0, 0, 0.05), upper(0, 0, 0.05)) == (0, 1)
    assert (lower(3, 10, 0), upper(3, 10, 0)) == (0, 1)
    assert (lower(0, 10, 0.05), upper(10, 10, 0.05)) == (0, 1)


@pytest.mark.parametrize("limit", [limit for pair in PAIRS.values() for limit in pair])
def test_broadcasting_agrees_with_scalar_calls(limit):
    levels = [0.05, 1e-9, 1e-250]
    expected = [[limit(k, 900, level) for level in levels] for k in (0, 7, 900)]
    np.testing.assert_allclose(limit([[0], [7], [900]], 900, levels), expected, rtol=1e-12)
    assert type(expected[0][0]) is float


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((11, 10, 0.05), "between 0 and n_samples; got 11"),
        ((np.nan, 10, 0.05), "got nan"),
        ((0.3, 10, 0.05), "not rates"),
        ((1, 10.5, 0.05), "n_samples must be a whole number"),
        ((1, 10, 95), "alpha must lie"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        bounds.clopper_pearson_upper(*arguments)
