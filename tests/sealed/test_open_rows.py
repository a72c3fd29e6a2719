import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone

from sklearn_ddwub import SealedHoldout


def open_labels(sealed, X, y):
    return set(sealed.open_rows(X, y)[0].index)


@pytest.mark.parametrize("share", [0.1, 0.25, 0.9])
def test_share_of_the_ids_is_sealed_and_the_store_does_not_grow_with_them(tmp_path, share):
    sealed, y = SealedHoldout(tmp_path / "store", share), np.arange(100_000) % 2
    assert len(sealed.open_rows(y, y)[0]) / len(y) == pytest.approx(1 - share, abs=0.005)
    assert sealed.path.stat().st_size < 7_000


def test_seed_comes_from_the_operating_system_on_first_use(tmp_path, first, monkeypatch):
    monkeypatch.setattr("secrets.token_hex", lambda n_bytes: os.urandom(n_bytes).hex())
    one, other = SealedHoldout(tmp_path / "one"), SealedHoldout(tmp_path / "other")
    assert not one.path.exists()
    assert open_labels(one, *first) != open_labels(other, *first)
    assert open_labels(one, *first) == open_labels(SealedHoldout(str(one.path)), *first)


def test_labelled_row_keeps_its_side_in_a_longer_reordered_table_of_other_features(sealed, table):
    X, y = table
    before, stored = open_labels(sealed, X[:400], y[:400]), sealed.path.read_bytes()
    assert open_labels(sealed, X[["b"]][::-1] * 2, y[::-1]) & set(range(400)) == before
    assert sealed.path.read_bytes() == stored


def test_position_keeps_its_side_when_rows_are_appended(sealed, table):
    positions, y = np.arange(600), table[1].to_numpy()
    before, after = (sealed.open_rows(positions[:n], y[:n])[0] for n in (400, 600))
    assert after[after < 400].tolist() == before.tolist()


def test_groups_are_sealed_whole_whatever_the_index_and_the_order(sealed, table):
    X, y = table
    groups = pd.Series(np.arange(600) // 3).astype(str)
    X_open, y_open, opened = sealed.open_rows(X, y, groups)
    assert opened.index.equals(X_open.index)
    assert y_open.index.equals(X_open.index)
    assert set(opened.value_counts()) == {3}
    assert len(opened) < 500
    again = sealed.open_rows(X.to_numpy()[::-1], list(y)[::-1], list(groups)[::-1])[2]
    assert again == list(opened)[::-1]


@pytest.mark.parametrize(
    ("make_X", "make_y"),
    [(pl.DataFrame, pl.Series), (sparse.csr_matrix, list), (np.ndarray.tolist, np.vstack)],
)
def test_open_rows_come_in_their_containers(sealed, first, make_X, make_y):
    X, y = (each.to_numpy() for each in first)
    X_open, y_open = sealed.open_rows(X, y)
    given = make_X(X), make_y(y)
    opened = sealed.open_rows(*given)
    assert [*map(type, opened)] == [*map(type, given)]
    assert np.array_equal(opened[0].toarray() if sparse.issparse(opened[0]) else opened[0], X_open)
    assert np.array_equal(np.ravel(opened[1]), y_open)


def test_other_share_or_kind_of_id_is_refused(sealed, first):
    X, y = first
    sealed.open_rows(X, y)
    with pytest.raises(ValueError, match=r"Pass share=0\.25"):
        SealedHoldout(sealed.path, 0.3).open_rows(X, y)
    with pytest.raises(ValueError, match=r"by its index label, but .* by their position"):
        sealed.open_rows(X.to_numpy(), y)
    with pytest.raises(ValueError, match="by their group"):
        sealed.open_rows(X, y, np.arange(400))


@pytest.mark.parametrize("task", ["classes", "a rare class", "numbers", "several outputs"])
@pytest.mark.parametrize("order", [slice(None, None, -1), slice(1, None)])
def test_ids_that_have_lost_their_targets_are_refused(sealed, task, order):
    draws = pd.Series(np.random.default_rng(0).random(5_000))
    y = {
        "classes": (draws < 0.5).map({True: "yes", False: "no"}),
        "a rare class": draws < 0.005,
        "numbers": draws,
        "several outputs": pd.DataFrame({"same": 1, "other": draws}),
    }[task]
    sealed.open_rows(draws, y)
    with pytest.raises(ValueError, match=r"lost their target.*reset_index"):
        sealed.open_rows(*(each[order].reset_index(drop=True) for each in (draws, y)))


def test_array_in_another_order_is_refused(sealed, first):
    X, y = (each.to_numpy() for each in first)
    sealed.open_rows(X, y)
    with pytest.raises(ValueError, match="keep the rows in their order"):
        sealed.open_rows(X[::-1], y[::-1])


def test_renamed_ids_are_refused(sealed, first):
    sealed.open_rows(*first)
    with pytest.raises(ValueError, match=r"None of the \d+ ids"):
        sealed.open_rows(*(each.rename(index=str) for each in first))


def test_targets_may_be_stored_otherwise_corrected_or_arrive_late(sealed, first):
    X, y = first[0], first[0]["b"]
    before = open_labels(sealed, X, y.where(X.index < 300))
    assert open_labels(sealed, X, y.astype("Float32").where(X.index >= 5, 0)) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.rename(index={3: np.nan}), list(y)), "missing labels"),
        (lambda X, y: (X.set_index([X.index, X["a"].shift()]), list(y)), "missing labels"),
        (lambda X, y: (X, y, [None, *range(399)]), "none missing"),
        (lambda X, y: (X, y, [1, 2]), "one label for each"),
        (lambda X, y: (X, y, y[::-1]), "`groups` has the index of X in another order"),
        (lambda X, y: (X, y[::-1]), "`y` has the index of X in another order"),
        (lambda X, y: (X, y[1:]), "inconsistent numbers"),
        (lambda X, y: (X, None), "needs `y`"),
        (lambda X, y: (X, y, [object()] * 400), "of type object"),
    ],
)
def test_bad_rows_are_refused_before_a_store_is_made(sealed, first, change, message):
    with pytest.raises(ValueError, match=message):
        sealed.open_rows(*change(*first))
    assert not sealed.path.exists()


@pytest.mark.parametrize("share", [0, 1, 100, True, "0.25", np.nan])
def test_bad_share_is_refused(share):
    with pytest.raises(ValueError, match="`share` must be"):
        SealedHoldout("store", share)


def test_repeated_labels_stay_together_with_a_warning(sealed, first):
    X, y = (each.set_axis(np.arange(400) // 2) for each in first)
    with pytest.warns(UserWarning, match="Labels repeat"):
        assert set(sealed.open_rows(X, y)[0].index.value_counts()) == {2}


def test_copies_of_the_object_keep_its_store_in_another_folder(tmp_path, monkeypatch, first):
    monkeypatch.chdir(tmp_path)
    sealed = SealedHoldout("store")
    before = open_labels(sealed, *first)
    Path("other").mkdir()
    monkeypatch.chdir("other")
    assert b"_sealed" not in pickle.dumps(sealed)
    for copy in (clone(sealed, safe=False), pickle.loads(pickle.dumps(sealed))):
        assert open_labels(copy, *first) == before
