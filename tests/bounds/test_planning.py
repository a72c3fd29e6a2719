import math

import numpy as np
import pytest

from sklearn_ddwub import bounds, required_holdout_size

from . import oracles


def test_zero_risk_matches_its_closed_form():
    assert required_holdout_size(0.01, 1, 0) == math.ceil(math.log(0.05) / math.log(0.99))
    assert required_holdout_size(0.01, 50, 0) == math.ceil(math.log(0.0005) / math.log(0.99))


def test_hoeffding_matches_its_closed_form():
    size = required_holdout_size(0.02, 50, 0.1, bound="bonferroni", limit="hoeffding")
    assert size == math.ceil(math.log(50 / 0.05) / (2 * 0.02**2))


@pytest.mark.parametrize(("margin", "m", "risk"), [(0.02, 50, 0.1), (0.05, 3, 0.37), (0.1, 1, 0.5)])
def test_the_size_suffices_from_there_on_and_a_tenth_less_does_not(margin, m, risk):
    size, level = required_holdout_size(margin, m, risk), 0.05 / (2 * m if m > 1 else 1)
    for n in range(size, size + 100):
        assert oracles.upper(math.floor(risk * n), n, level) <= risk + margin
    assert bounds.ddwub_counts([math.ceil(risk * size)] * m, size).upper_bound <= risk + margin
    assert bounds.planned_margin(0.9 * size // 1, m, risk) > margin


def test_planned_margin_is_the_union_bound_less_the_risk():
    expected = [oracles.upper(k, 100 * k // 7, 0.05 / 20) - 0.07 for k in (7, 70)]
    np.testing.assert_allclose(bounds.planned_margin([100, 1000], 10, 0.07), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": 2}, "margin must lie"),
        ({"margin": 1e-9}, "1e12 rows"),
        ({"n_candidates": 0}, "n_candidates must be"),
        ({"expected_risk": 10}, "expected_risk must lie"),
        ({"bound": "csdb"}, "bound must be one of"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        required_holdout_size(**{"margin": 0.02, **options})
