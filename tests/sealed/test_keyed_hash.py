import datetime
import hashlib
import struct
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.util import hash_array

from sklearn_ddwub._sealed.keyed_hash import hash_values

DAYS = pd.to_datetime(["1960-01-02", "2024-02-29"])
PAIRS = [(1, "a"), (2, "b")]


def objects(*cells):
    return np.fromiter(cells, object, len(cells))


def test_hashes_that_stores_rely_on_have_not_changed():
    ids = objects(-7, "é", 0.5, DAYS[0], (-7, "é"))
    assert hash_values(ids, "seed").tolist() == [
        0x89E064B718C833AB,
        0xB276E40AAFFFC229,
        0xC249ABF416A29662,
        0x45D23AD5668824ED,
        0x42157945DF4DD8F7,
    ]


@given(st.integers(-(2**70), 2**70) | st.floats(allow_nan=False) | st.text())
def test_hash_of_any_id_depends_on_the_seed(label):
    assert hash_values(objects(label), "one") != hash_values(objects(label), "other")


def test_messages_are_those_of_the_documented_format():
    def expected(kind, message):
        key = hashlib.sha256(f"seed:{kind}".encode()).hexdigest()[:16]
        return hash_array(objects(message), hash_key=key, categorize=False)[0]

    number, text = expected("integer", struct.pack("<q", -7)), expected("text", "é".encode())
    time = pd.Timestamp("1970-01-01 00:00:02.000000005")
    assert hash_values(objects(-7, "é", 0.5, time, (-7, "é")), "seed").tolist() == [
        number,
        text,
        expected("float", struct.pack("<d", 0.5)),
        expected("time", struct.pack("<qq", 2, 5)),
        expected("tuple", struct.pack("<QQ", number, text)),
    ]


@pytest.mark.parametrize(
    "spellings",
    [
        [
            np.array([0, 1]),
            np.array([-0.0, 1.0], np.float32),
            np.array([0, 1], np.uint8),
            pd.RangeIndex(2),
            pd.Index([0, 1], dtype="Int64"),
            pd.Index([0, 1], dtype="int32[pyarrow]"),
            pd.CategoricalIndex([0, 1], categories=[1, 0]),
            pd.MultiIndex.from_arrays([[0, 1]]),
            pl.Series([0, 1]),
            objects(0, 1),
            objects(Decimal(0), 1.0),
        ],
        [np.array([2**64 - 2, 5], np.uint64), objects(2**64 - 2, 5)],
        [
            np.array(["a", "é"]),
            pd.Index(["a", "é"], dtype="string[pyarrow]"),
            pl.Series(["a", "é"], dtype=pl.Categorical),
            objects(b"a", "é"),
        ],
        [objects(UUID(int=1), 2**70), np.array([str(UUID(int=1)), str(2**70)])],
        [
            DAYS.as_unit("ns"),
            DAYS.as_unit("s"),
            DAYS.to_numpy().astype("M8[D]"),
            DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            DAYS.to_period("D"),
            pd.CategoricalIndex(DAYS),
            objects(datetime.date(1960, 1, 2), datetime.datetime(2024, 2, 29)),
        ],
        [pd.to_timedelta([1, 2], "D"), objects(datetime.timedelta(1), datetime.timedelta(2))],
        [
            pd.MultiIndex.from_tuples(PAIRS),
            pd.MultiIndex.from_tuples([(9.0, "z"), (2.0, "b"), (1.0, "a")])[:0:-1],
            objects(*PAIRS),
        ],
    ],
    ids=["numbers", "large", "text", "long", "dates", "durations", "tuples"],
)
def test_equal_ids_hash_alike_in_any_dtype(spellings):
    (hashes,) = {tuple(hash_values(each, "seed").tolist()) for each in spellings}
    assert len(set(hashes)) == 2


def test_ids_that_differ_slightly_hash_apart():
    time = pd.Timestamp("2024-01-01")
    ids = [2**60, 2**60 + 1, 1, "1", "1\0", 1.5, (1, 2), (2, 1), time, time + pd.Timedelta(1)]
    assert len(set(hash_values(objects(*ids), "seed").tolist())) == len(ids)


@pytest.mark.parametrize("kind", [int, str])
def test_hash_of_an_id_does_not_depend_on_the_others(kind):
    ids = np.arange(70_000).astype(kind)
    assert (hash_values(ids, "seed")[::-997] == hash_values(ids[::-997], "seed")).all()
