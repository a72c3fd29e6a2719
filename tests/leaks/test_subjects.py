"""A column is taken for subjects if it looks like a key and the targets correlate within it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import f_oneway

from sklearn_ddwub._leaks.dependence import (
    columns_of,
    find_subjects,
    intraclass_correlation,
    levels_of,
)
from sklearn_ddwub._tables import Table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def subjects(X, y):
    columns = [*levels_of(X), *columns_of(Table(X), X)]
    found = find_subjects(columns, Table(y), are_classes=y.dtype.kind != "f")
    return None if found is None else str(found)


def targets(rng, key):
    return rng.normal(rng.normal(size=key.max() + 1)[key])


@given(st.lists(st.integers(2, 9), min_size=10, max_size=30), st.integers(0, 99))
def test_the_p_value_is_that_of_an_analysis_of_variance(counts, seed):
    key = np.arange(len(counts)).repeat(counts)
    values = targets(np.random.default_rng(seed), key)
    expected = f_oneway(*np.split(values, np.cumsum(counts)[:-1])).pvalue
    assert intraclass_correlation(key, values)[1] == pytest.approx(expected, rel=1e-6)


def test_the_correlation_is_the_subjects_share_of_the_variance(rng):
    key = np.arange(5000).repeat(rng.integers(1, 9, 5000))
    assert intraclass_correlation(key, targets(rng, key))[0] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("n_subjects", [100, 10_000])
def test_a_key_is_known_by_blocks_equal_counts_or_its_name(rng, n_subjects):
    blocks = np.arange(n_subjects).repeat(rng.geometric(0.2, n_subjects))
    balanced = rng.permutation(np.arange(n_subjects).repeat(5))
    mixed = rng.permutation(blocks)
    for name, key in [("a", blocks), ("a", balanced), ("customer_id", mixed), ("famID", mixed)]:
        X, y = pd.DataFrame({name: key}), targets(rng, key)
        assert subjects(X, y) == subjects(X, y > 0) == f"column {name!r}"
        assert subjects(X, rng.permutation(y)) is None
    y = targets(rng, mixed)
    assert subjects(pd.DataFrame({"x": y}, mixed), y) == "the index"
    for name in ("age", "paid", "customer_age"):
        assert subjects(pd.DataFrame({name: mixed}), y) is None


def test_a_key_is_found_however_it_is_stored(rng):
    key = np.arange(50).repeat(6)
    y, column = targets(rng, key), pd.Series(key)
    gaps = rng.random(300) < 0.1
    for values in [
        column.astype(str),
        column.astype(str).mask(gaps),
        column.astype(str).astype("category"),
        column.astype("Int64").mask(gaps),
        column.map(lambda value: [value] if value % 2 else f"{value}"),
    ]:
        assert subjects(values.to_frame("a"), y) == "column 'a'"
    assert subjects(np.c_[rng.normal(size=(300, 200)), key], y) == "column 200"
    index = pd.MultiIndex.from_arrays([np.arange(300) % 6, key], names=["visit", "who"])
    assert subjects(pd.Series(y, index), y) == "the index level 'who'"


def test_other_columns_are_no_keys(rng):
    for key in [
        np.arange(9).repeat(40),
        np.r_[:300, :100],
        np.arange(30).repeat([100] + [10] * 29),
    ]:
        assert subjects(pd.DataFrame({"id": key}), targets(rng, key)) is None
    key = np.arange(50).repeat(6)
    assert subjects(pd.DataFrame({"id": key + 0.5}), targets(rng, key)) is None


def test_independent_targets_raise_no_alarm(rng):
    X = pd.DataFrame({"id": np.arange(100).repeat(2)})
    for _ in range(100):
        for y in (rng.lognormal(0, 3, 200), rng.random(200) < 0.03, rng.integers(5, size=200)):
            assert subjects(X, y) is None
