"""The alarm on plain numbers."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_ddwub.bounds import alarm_log_wealth, first_alarm

shares = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)
terms = st.lists(st.tuples(shares, shares), max_size=12).map(lambda t: np.reshape(t, (-1, 2)).T)
risks = st.floats(1e-3, 1)


def wealth_by_definition(losses, sizes, risk):
    kept = [x / risk - b for x, b in zip(losses, sizes, strict=True) if x or b]
    reserve = [(1 + t / 100) ** -0.25 for t in range(len(kept) + 1)]
    stakes = [0.8 / 2**k for k in range(math.ceil(math.log2(32 / risk)))]
    in_play = sum(
        (reserve[start] - reserve[start + 1]) * math.prod(1 + stake * d for d in kept[start:])
        for stake in stakes
        for start in range(len(kept))
    )
    return reserve[-1] + in_play / len(stakes)


def test_reference_values():
    wealth = np.exp(alarm_log_wealth([1, 0, 1], 0.1))
    assert wealth == pytest.approx([1.00396742, 1.00097110, 1.01451071], abs=5e-9)
    i = np.arange(1, 200_001)
    assert first_alarm(np.ones(50), 0.1, 0.05) == 6
    assert first_alarm(i[:100] % 3 == 0, 0.1, 0.05) == 45
    assert first_alarm(((i % 3 == 0) & (i > 100_000))[:101_000], 0.1, 0.05) == 100_089
    assert first_alarm(i % 10 == 0, 0.1, 0.05) is None


@settings(max_examples=40)
@given(terms, risks)
def test_each_entry_is_the_definition_on_the_terms_so_far(terms, risk):
    losses, sizes = terms
    expected = [wealth_by_definition(losses[:t], sizes[:t], risk) for t in range(len(losses) + 1)]
    assert np.exp(alarm_log_wealth(losses, risk, sizes=sizes)) == pytest.approx(expected[1:])


@pytest.mark.parametrize(("true_risk", "sign"), [(0.2, -1), (0.3, 0), (0.4, 1)])
def test_the_bet_is_fair_exactly_at_the_bound(true_risk, sign):
    mean = sum(
        math.prod(true_risk if x else 1 - true_risk for x in losses)
        * math.exp(alarm_log_wealth(losses, 0.3)[-1])
        for losses in itertools.product([0, 1], repeat=6)
    )
    assert np.sign(round(mean - 1, 12)) == sign


def test_an_alarm_stays_after_the_wealth_is_lost_again():
    losses = [1] * 6 + [0] * 2000
    assert alarm_log_wealth(losses, 0.1)[-1] < 0
    assert first_alarm(losses, 0.1, 0.05) == 6


def test_a_long_run_of_errors_does_not_overflow():
    assert np.isfinite(alarm_log_wealth(np.ones(5000), 1e-9)).all()


def test_no_terms_give_no_alarm():
    assert first_alarm([], 0.1, 0.05) is None
    assert first_alarm([0, 0], 0.1, 0.05, sizes=0) is None


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"losses": [0, np.nan]}, "losses must be finite"),
        ({"losses": [0, -1]}, "at least 0"),
        ({"losses": [[0, 1]]}, "must be a vector"),
        ({"sizes": [1, np.nan]}, "sizes must lie"),
        ({"sizes": 2}, "sizes must lie"),
        ({"sizes": [1, 1, 1]}, "same length"),
        ({"risk": 0}, "risk must be above 0"),
        ({"risk": np.nan}, "risk must be above 0"),
        ({"risk": 1.5}, "at most 1"),
        ({"alpha": 0}, "alpha must lie"),
    ],
)
def test_bad_input_is_refused(wrong, message):
    with pytest.raises(ValueError, match=message):
        first_alarm(**{"losses": [0, 1], "risk": 0.1, "alpha": 0.05} | wrong)
