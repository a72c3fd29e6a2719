"""The detectors fire on resampled and drifting rows, and leave independent draws alone."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn import over_sampling
from scipy import sparse
from scipy.signal import lfilter
from sklearn.datasets import load_digits, make_classification
from sklearn.preprocessing import scale

from sklearn_ddwub._leaks.copies import Repeats, Sign
from sklearn_ddwub._leaks.dependence import (
    columns_of,
    levels_of,
    neighbours_correlate,
    orders_in_time,
)
from sklearn_ddwub._leaks.interpolation import class_codes, has_interpolated_rows
from sklearn_ddwub._tables import Stacked, Table

from ..dependent_cases import blobs, popular_records


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def hashes(data):
    return Table(data).row_hashes().tolist()


def copies(X, y):
    X, y = Table(X), Table(y)
    repeats = Repeats.find(X, y)
    if repeats is None or repeats.sign_of_copying(X, y) is Sign.NONE:
        return None
    return repeats.number_rows(X, y)[0]


def has_clock(X):
    return bool(orders_in_time([*columns_of(Table(X), X), *levels_of(X)]))


def interpolated(X, y):
    return has_interpolated_rows(Table(X), class_codes(Table(y)), None)


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2, -0.5, np.nan])] * 3), min_size=2))
def test_rows_hash_alike_just_when_they_are_equal_in_any_container(rows):
    X = np.array(rows, float)
    expected = hashes(X)
    assert pd.factorize(np.array(expected, "u8"))[0].tolist() == (
        pd.factorize(np.array([str(row) for row in X]))[0].tolist()
    )
    frame = pd.DataFrame(X)
    for same in [
        np.where(X == 0, -0.0, X).astype("f4"),
        X.tolist(),
        X.astype(object),
        sparse.coo_array(X),
        frame,
        frame.astype("Float64"),
        frame.astype({0: "category"}),
        pl.DataFrame(X, orient="row", nan_to_null=True),
        dict(frame.items()),
    ]:
        assert hashes(same) == expected
    halves = Stacked(Table(X[:1]), Table(sparse.csr_array(X[1:])))
    assert halves.row_hashes(np.arange(len(X))[::-1]).tolist() == expected[::-1]


def test_text_dates_and_missing_values_hash_alike_however_they_are_stored():
    days = [datetime.datetime(2024, 1, 1), None, datetime.datetime(2024, 1, 3)]
    columns = {"town": ["a", "b", None], "day": days, "count": [None, 2, 3]}
    frame = pd.DataFrame(columns)
    for same in [
        frame.convert_dtypes(),
        frame.astype({"town": "category", "day": "datetime64[s]"}),
        frame.assign(day=frame["day"].dt.tz_localize("UTC").dt.tz_convert("Etc/GMT+3")),
        frame.assign(count=[None, Decimal(2), Decimal(3)]),
        frame.to_numpy(),
        pl.DataFrame(columns),
        [list(row) for row in zip(*columns.values(), strict=True)],
    ]:
        assert hashes(same) == hashes(frame)


@pytest.mark.parametrize(
    ("one", "other"),
    [({"a": 1}, {"a": 2}), (np.ones((1, 2)), np.ones((1, 3))), ("\ud83d", "a"), (10**400, 1)],
    ids=["dicts", "ragged", "half an emoji", "huge"],
)
def test_rows_of_any_kind_can_be_compared(one, other):
    first, second, third = hashes([one, other, one])
    assert first == third != second


def test_copies_are_numbered_by_distinct_row(rng):
    X, y = blobs(rng, 400)
    words = rng.choice(list("abcdefgh"), (400, 60))
    frame = (
        pd.DataFrame(X)
        .convert_dtypes()
        .assign(letter=words[:, 0])
        .mask(rng.random((400, 6)) < 0.05)
    )
    for rows in [np.r_[:400, 7], rng.integers(400, size=400)]:
        for table, target in [
            (X[rows], y[rows]),
            (X[rows, :2], X[rows, 2]),
            (frame.iloc[rows], y[rows].astype(str)),
            (sparse.csr_array(np.c_[X, np.zeros((400, 300))][rows]), y[rows]),
            (["".join(words[row]) for row in rows], y[rows]),
        ]:
            assert copies(table, target).tolist() == pd.factorize(rows)[0].tolist()


def test_copies_are_found_in_a_table_of_few_values(rng):
    X, y = rng.integers(3, size=(600, 7)), rng.binomial(1, 0.25, 600)
    assert copies(X, y) is None
    assert copies(np.r_[X, X], np.r_[y, y]) is not None
    assert copies(*over_sampling.RandomOverSampler(random_state=0).fit_resample(X, y)) is not None


def test_a_few_copies_are_found_among_many_rows(rng):
    X, y = blobs(rng, 100_000)
    rows = rng.permutation(np.r_[:100_000, :100])
    assert copies(X[rows], y[rows]).max() == 100_000 - 1


@pytest.mark.parametrize("seed", range(5))
def test_natural_repeats_are_not_copies(seed):
    rng = np.random.default_rng(seed)
    (X, y), popular = blobs(rng, 1000), popular_records(rng)
    level = rng.integers(12, size=1000)
    mostly_zero = rng.normal(size=(1000, 200)) * (rng.random((1000, 200)) < 0.2) * y[:, None]
    for table, target in [
        (rng.integers(4, size=(1000, 5)), y),
        (rng.normal(size=(12, 10))[level], level % 2),
        (mostly_zero, y),
        (popular.X, popular.y),
        ([f"reply {int(value)}" for value in rng.zipf(1.5, 1000)], y),
        (np.tile(X[:, :2] > 0, 20) ^ (rng.random((1000, 40)) < 0.04), X[:, 0] > 0),
    ]:
        assert copies(table, target) is None


@pytest.mark.parametrize("name", ["SMOTE", "ADASYN", "BorderlineSMOTE", "SVMSMOTE"])
def test_interpolated_rows_are_found_however_they_were_kept(rng, name):
    X, y = getattr(over_sampling, name)(random_state=0).fit_resample(*blobs(rng, 500, 0.2))
    order = rng.permutation(len(y))
    X, y = X[order], y[order]
    with_gaps = np.c_[X, np.where(rng.random(len(y)) < 0.5, np.nan, 1)]
    for table in [X, scale(X).astype("f4"), X.round(2), sparse.csr_array(X), with_gaps, X.tolist()]:
        assert interpolated(table, y)


def test_interpolated_rows_are_found_beside_categories_and_in_integers(rng):
    X, y = blobs(rng, 500, 0.2)
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(
        age=rng.integers(80, size=500), town=rng.choice(["x", "y", "z"], 500)
    )
    assert interpolated(*over_sampling.SMOTENC(["town"], random_state=0).fit_resample(frame, y))
    pixels, digits = load_digits(return_X_y=True)
    assert not interpolated(pixels, digits)
    smote = over_sampling.SMOTE(random_state=0)
    assert interpolated(*smote.fit_resample(pixels.astype(int), digits == 8))


def test_interpolated_rows_are_found_among_many(rng):
    X, y = blobs(rng, 40_000, 0.15)
    X, y = over_sampling.SMOTE(random_state=0).fit_resample(X, y)
    order = rng.permutation(len(y))
    assert interpolated(X[order], y[order])


@pytest.mark.parametrize("n_rows", [100, 2000])
def test_lines_that_independent_rows_have_by_nature_are_not_interpolation(rng, n_rows):
    a, b = rng.normal(size=(2, n_rows))
    price = rng.uniform(1, 2, 8)[rng.integers(8, size=n_rows)]
    for X in [
        np.c_[a, 1.8 * a + 32, a + 273],
        np.c_[a, a**2, a**3],
        np.c_[a, b, a + b, a - 2 * b],
        np.c_[a, np.abs(a), np.maximum(a, 1)],
        np.c_[a, a * price, 0.2 * a * price],
        rng.integers(12, size=(n_rows, 3)) @ rng.normal(size=(3, 3)),
        make_classification(n_rows, 6, random_state=0)[0],
    ]:
        for table in (X, X.astype("f4"), np.rint(100 * X)):
            assert not interpolated(table, a > 0.5)
            assert not interpolated(table, a + rng.normal(size=n_rows) > 0.5)


@pytest.mark.parametrize("digits", [7, 17])
def test_a_total_beside_its_parts_is_not_interpolation(digits):
    def income(rng, level):
        pay = rng.lognormal(level, 0.8, 6000)
        return np.where(rng.random(6000) < 0.5, pay.round(), pay.round(2)) + 0.005

    for rng in map(np.random.default_rng, range(10)):
        employed = rng.random(6000) < 0.6
        wages, rent = employed * income(rng, 1.7), income(rng, 2.2)
        gifts = rng.exponential(10, 6000) * (rng.random(6000) < 0.03)
        converted = 2.0991735 * np.c_[wages, rent, wages + rent + gifts]
        assert not interpolated(np.char.mod(f"%.{digits}g", converted).astype(float), employed)


def test_interpolated_rows_are_found_beside_a_total(rng):
    X, y = blobs(rng, 500, 0.2)
    for parts in (X[:, :2], X):
        table = np.c_[parts, parts.sum(axis=1)]
        assert interpolated(*over_sampling.SMOTE(random_state=0).fit_resample(table, y))


def test_sorted_dates_are_found_wherever_they_are(rng):
    days, plain = pd.date_range("2024", periods=200), pd.DataFrame({"x": np.arange(200.0)})
    shops = pd.MultiIndex.from_product([["a", "b"], days[:100]])
    for X in [
        plain.set_index(days),
        plain.set_index(days[::-1].tz_localize("UTC")),
        plain.set_index(days.to_period("M")),
        plain.set_index(shops),
        plain.assign(day=days.where(rng.random(200) < 0.9)),
        plain.assign(day=days.strftime("%Y-%m-%d")),
        plain.assign(day=days.date).to_numpy(),
        pl.DataFrame({"day": days.date.tolist()}),
    ]:
        assert has_clock(X)
    for X in [plain, plain.assign(day=rng.permutation(days)), plain.assign(day=days[0])]:
        assert not has_clock(X)


@pytest.mark.parametrize(
    "spelling",
    [
        "%m/%d/%Y",
        "%d/%m/%Y",
        "%d.%m.%y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%a, %d %b %Y %H:%M:%S +0100",
        "%b %Y",
        "%b-%y",
        "%Y-%m",
        "%YM%m",
        "%G-W%V",
    ],
)
@pytest.mark.parametrize("step", ["D", "MS"])
def test_dates_are_read_in_any_usual_spelling(rng, spelling, step):
    texts = pd.date_range("1990", periods=400, freq=step).strftime(spelling).to_numpy()
    assert has_clock(pd.DataFrame({"a": texts}))
    assert has_clock(pd.Series(0, index=texts[::-1]))
    assert not has_clock(pd.DataFrame({"a": rng.permutation(texts)}))


def test_numbers_are_a_clock_if_they_are_named_so_and_sorted(rng):
    years = np.arange(1950, 2000).repeat(4)
    for name in ["year", "fiscalYear", "TIME", "order_date", "t"]:
        assert has_clock(pd.DataFrame({name: years}))
        assert has_clock(pl.DataFrame({name: years + 0.5}))
        assert has_clock(pd.Series(0, index=pd.Index(years, name=name)))
    assert has_clock(pd.DataFrame({"a": pd.period_range("1990", periods=40, freq="Q").astype(str)}))
    for column in [
        {"price": years},
        {"yearly": years},
        {"year": rng.permutation(years)},
        {"year": years // 10},
        {"code": years.astype(str)},
        {"time": ["early", "late", "never"] * 9},
    ]:
        assert not has_clock(pd.DataFrame(column))


def test_neighbours_correlate_only_if_they_do(rng):
    def verdicts(values):
        classes = [values > 0, values > 2 * values.std(), np.digitize(values, [-1, 1]).astype(str)]
        numbers = [
            values,
            np.maximum(values - values.std(), 0),
            np.c_[rng.random(len(values)), values],
        ]
        rows = np.arange(len(values))
        return [neighbours_correlate(Table(y), rows, are_classes=True) for y in classes] + [
            neighbours_correlate(Table(y), rows, are_classes=False) for y in numbers
        ]

    assert all(verdicts(lfilter([1], [1, -0.8], rng.normal(size=1000))))
    assert not any(verdicts(lfilter([1], [1, -0.05], rng.normal(size=50_000))))
    assert not any(any(verdicts(rng.normal(size=100))) for _ in range(50))
