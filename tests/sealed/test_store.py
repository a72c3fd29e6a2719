import base64
import json
import multiprocessing
import os
import shutil
import sys
import warnings
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import BrokenBarrierError

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from sklearn_ddwub import DDWUBSelector, NotCertifiedWarning, SealedHoldout
from sklearn_ddwub._sealed import store

SAVED = Path(__file__).parent / "format_1.holdout"
# The rows that it seals among the first 80, which are spent, and among the next 40.
OLD_ROWS = [3, 5, 8, 10, 11, 13, 15, 17, 18, 19, 26, 27, 39, 42, 44, 46, 61, 64, 66, 72, 74]
NEW_ROWS = [82, 85, 86, 87, 88, 90, 91, 98, 100, 102, 104, 109, 112, 113, 116, 119]
forks = pytest.mark.skipif(sys.platform != "linux", reason="needs a cheap and safe fork")


class AboveZero(GaussianNB):
    """Has parameters and predictions that no release of scikit-learn changes."""

    def __init__(self, cut=0):
        self.cut = cut

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.where(X["x"] > self.cut, "stays", "leaves")


def customers(n_rows=80):
    rows = np.arange(n_rows)
    X = pd.DataFrame({"x": np.sin(rows**2)}, [f"customer-{row}" for row in rows])
    return X, np.where(X["x"] + np.cos(rows**3) / 2 > 0, "stays", "leaves")


def search(sealed, cut=0, n_rows=80):
    return DDWUBSelector(AboveZero(cut), holdout=sealed, assume_iid=True).fit(*customers(n_rows))


def spent(sealed):
    attempts = json.loads(sealed.path.read_bytes())["attempts"]
    lines = [line for attempt in attempts for line in attempt["ids"]]
    return np.frombuffer(b"".join(map(base64.b64decode, lines)), "<u8")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_saved_store_seals_and_has_spent_the_same_rows(sealed, line_end):
    sealed.path.write_bytes(line_end.join(SAVED.read_bytes().splitlines()))
    X_open, _ = sealed.open_rows(*customers(120))
    assert np.flatnonzero(~customers(120)[0].index.isin(X_open.index)).tolist() == NEW_ROWS
    repeated = search(sealed)
    assert repeated.holdout_indices_.tolist() == OLD_ROWS
    assert "attempt 1 " in str(repeated.certificate_)
    assert "attempt 2 " in str(search(sealed, 0.5, 120).certificate_)


def test_store_is_text_with_eight_bytes_for_a_spent_id_and_nothing_in_the_clear(sealed):
    n_spent = search(sealed, n_rows=4000).certificate_.n_samples
    text = sealed.path.read_text("ascii")
    assert json.loads(text)["version"] == 1
    assert not any(word in text for word in ("customer", "stays", "leaves"))
    assert len(spent(sealed)) == n_spent
    assert len(text) < 7_000 + 12 * n_spent


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: b"",
        lambda text: b"[]",
        lambda text: b"\x80\x04 binary",
        lambda text: text[: len(text) // 2],
        lambda text: b"<<<<<<< HEAD\n" + text,
        lambda text: text.replace(b'"seed": "', b'"seed": "0'),
        lambda text: json.dumps(json.loads(text) | {"attempts": []}).encode(),
    ],
)
def test_damaged_store_is_refused_and_left_as_it_is(sealed, damage):
    sealed.path.write_bytes(damaged := damage(SAVED.read_bytes()))
    with pytest.raises(ValueError, match=r"is damaged.*Restore it"):
        search(sealed)
    assert sealed.path.read_bytes() == damaged


def test_newer_store_is_refused(sealed):
    sealed.path.write_bytes(SAVED.read_bytes().replace(b'"version": 1', b'"version": 2'))
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        search(sealed)


def test_path_that_cannot_be_a_store_is_refused(tmp_path):
    with pytest.raises(ValueError, match="is a folder"):
        search(SealedHoldout(tmp_path))
    with pytest.raises(FileNotFoundError, match="does not exist"):
        search(SealedHoldout(tmp_path / "missing" / "store"))


def test_read_only_store_serves_a_repeat_and_refuses_a_new_attempt_at_once(sealed, monkeypatch):
    shutil.copy(SAVED, sealed.path).chmod(0o444)
    assert search(sealed).certificate_.n_samples == len(OLD_ROWS)
    assert list(sealed.path.parent.iterdir()) == [sealed.path]
    monkeypatch.setattr("sklearn_ddwub._selector.run_search", pytest.fail)
    with pytest.raises(PermissionError, match="read-only"):
        search(sealed, n_rows=120)


def test_store_that_is_replaced_during_a_search_is_refused(sealed, monkeypatch):
    def fit(self, X, y):
        shutil.copy(SAVED, sealed.path)
        self.classes_ = np.unique(y)

    monkeypatch.setattr(AboveZero, "fit", fit)
    with pytest.raises(ValueError, match="replaced during the search"):
        search(sealed)


def die_at(step, sealed, scored):
    """Search, and die without any cleaning up before a given line of a write."""
    steps, predict = count(), AboveZero.predict

    def trace(frame, event, _):
        if frame.f_code is predict.__code__:
            scored.touch()
        if frame.f_code is not store.write.__code__:
            return None
        if event in ("line", "return") and next(steps) == step:
            os._exit(1)
        return trace

    sys.settrace(trace)
    search(sealed)


@forks
@pytest.mark.processes
def test_kill_at_any_line_of_any_write_leaves_the_store_whole(tmp_path):
    states = set()
    for step in count():
        sealed, scored = SealedHoldout(tmp_path / f"{step}"), tmp_path / f"{step}.scored"
        process = multiprocessing.get_context("fork").Process(
            target=die_at, args=(step, sealed, scored)
        )
        process.start()
        process.join()
        attempts = store.read(sealed.path).attempts if sealed.path.exists() else None
        assert attempts or not scored.exists()
        states.add((attempts is None, bool(attempts), bool(attempts and attempts[0].results)))
        assert search(sealed).certificate_.n_samples == len(spent(sealed))
        if process.exitcode == 0:
            break
    assert len(states) == 4  # no store, nothing spent, spent, and finished


def compete(sealed, cut, barrier, certified):
    write = store.write

    def write_together(*arguments):
        """Without the lock, both would get here with what they read before the other wrote."""
        with suppress(BrokenBarrierError):
            barrier.wait(0.5)
        write(*arguments)

    sys.modules["sklearn_ddwub._sealed.attempt"].write = write_together
    with warnings.catch_warnings(action="ignore", category=NotCertifiedWarning):
        certified.put(hasattr(search(sealed, cut), "certificate_"))


@forks
@pytest.mark.processes
def test_of_two_processes_at_once_only_one_spends_the_rows(sealed):
    context = multiprocessing.get_context("fork")
    barrier, certified = context.Barrier(2), context.Queue()
    processes = [
        context.Process(target=compete, args=(sealed, cut, barrier, certified)) for cut in (0, 0.5)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert sorted([certified.get(), certified.get()]) == [False, True]
    assert len(spent(sealed)) == 80 - len(sealed.open_rows(*customers())[0])


def test_first_of_two_to_make_the_store_sets_its_seed(sealed, monkeypatch):
    def locked(file):
        shutil.copy(SAVED, file)
        return store.locked(file)

    monkeypatch.setattr("sklearn_ddwub._sealed.holdout.locked", locked)
    assert search(sealed).holdout_indices_.tolist() == OLD_ROWS
