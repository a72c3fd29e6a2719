"""A cache saves fits, and never changes a result or ends a search."""

import errno
import os
import sys
import threading
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_ddwub import DDWUBSelector

from .models import Column, Guesser, Troubled, assert_same_results, logged_fits

pytestmark = pytest.mark.filterwarnings("error:`memory`")


def fitted_columns(log):
    return sorted(column for column, _ in logged_fits(log))


@pytest.mark.parametrize(("cv", "n_jobs"), [(None, 1), (3, 2)])
def test_grown_grid_fits_only_what_is_new(columns, tmp_path, cv, n_jobs):
    log = tmp_path / "log"
    search = DDWUBSelector(Troubled(log=log), cv=cv, n_jobs=n_jobs, memory=joblib.Memory(tmp_path))
    search.set_params(param_grid={"column": [1, 0]}).fit(*columns)
    log.unlink()
    resumed = search.set_params(param_grid={"column": [3, 0, 1]}).fit(*columns).cv_results_
    bounds = search.bounds_
    assert fitted_columns(log) == [3] * (cv or 1)
    assert_same_results(resumed, search.set_params(memory=None).fit(*columns).cv_results_)
    assert search.bounds_ == bounds


def test_damaged_entries_are_recomputed(columns, tmp_path):
    log = tmp_path / "log"
    search = DDWUBSelector(Troubled(log=log), {"column": range(6)}, memory=tmp_path)
    bounds = search.fit(*columns).bounds_
    truncated, emptied, altered, *_ = tmp_path.rglob("*.result")
    truncated.write_bytes(truncated.read_bytes()[:200])
    emptied.write_bytes(b"")
    altered.write_bytes(altered.read_bytes().replace(b"score", b"scare"))
    log.unlink()
    assert search.fit(*columns).bounds_ == bounds
    assert len(logged_fits(log)) == 3


def test_any_change_that_could_alter_a_result_misses_the_cache(columns, tmp_path, monkeypatch):
    X, y = columns
    log, changed = tmp_path / "log", X.copy()
    changed[7, 0] *= -1

    def refits(X=X, y=y, step=lambda X: X, **settings):
        log.unlink(missing_ok=True)
        pipeline = make_pipeline(FunctionTransformer(step), Troubled(log=log))
        DDWUBSelector(pipeline, memory=tmp_path, **settings).fit(X, y)
        return bool(logged_fits(log))

    assert refits()
    assert not refits(step=lambda X: X, delta=0.1)
    assert refits(X=changed)
    assert refits(y=1 - y)
    assert refits(random_state=1)
    assert refits(scoring="f1")
    assert refits(step=lambda X: -X)
    assert [refits(step=lambda X, factor=factor: X * factor) for factor in (2, 3, 2)] == [1, 1, 0]
    monkeypatch.setattr("sklearn.__version__", "99")
    assert refits()


@pytest.mark.parametrize(
    "source",
    [
        "import kit.signs\ndef step(X): return X * kit.signs.sign()",
        "def step(X):\n    from kit.signs import sign\n    return X * sign()",
        "from kit.signs import cached\ndef step(X): return X * cached()",
        "from kit.signs import Holder\ndef step(X): return X * Holder.value",
    ],
)
def test_edit_to_code_that_a_step_reaches_misses_the_cache(columns, tmp_path, monkeypatch, source):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def risk(sign):
        (tmp_path / "kit/signs.py").write_text(
            f"import functools, numpy\ndef sign(): return {sign}\n"
            f"@functools.cache\ndef cached(): return {sign}\n"
            f"class Holder: value = numpy.array([{sign}])"
        )
        exec(source, names := {"__name__": "__main__"})
        pipeline = make_pipeline(FunctionTransformer(names["step"]), Column())
        search = DDWUBSelector(pipeline, memory=tmp_path).fit(*columns)
        del sys.modules["kit"], sys.modules["kit.signs"]
        return search.empirical_risk_

    assert risk(1) < 0.5 < risk(-1)


@pytest.mark.parametrize("option", ["n_jobs", "memory", "refit"])
def test_model_that_comes_back_is_made_of_the_users_own_code(columns, tmp_path, option):
    source = "class Flipped(Column):\n    def predict(self, X): return super().predict(SIGN * X)"
    exec(source, names := {"__name__": "__main__", "Column": Column, "SIGN": 1})
    method, step = names["Flipped"].predict, lambda X: X
    value = {"n_jobs": 2, "memory": tmp_path, "refit": lambda results: 0}[option]
    pipeline = make_pipeline(FunctionTransformer(step), names["Flipped"]())
    search = DDWUBSelector(pipeline, **{option: value}).fit(*columns).fit(*columns)
    assert search.best_estimator_[0].func is step
    assert type(search.best_estimator_[1]).predict is method
    names["SIGN"] = -1
    assert search.fit(*columns).empirical_risk_ > 0.5


def test_changed_fit_parameters_miss_the_cache(columns, tmp_path):
    search = DDWUBSelector(Column(), memory=tmp_path)
    assert [search.fit(*columns, level=n).best_estimator_.params_["level"] for n in (1, 2)] == [
        1,
        2,
    ]


def test_resumed_unseeded_winner_is_the_model_that_was_scored(classification, tmp_path):
    X, y = classification
    search = DDWUBSelector(Guesser(), {"tag": range(8)}, memory=tmp_path).fit(X, y)
    risks, rows = search.cv_results_["holdout_risk"], search.holdout_indices_
    worst = int(risks.argmax())
    search.set_params(param_grid={"tag": [worst]}).fit(X, y)
    assert np.mean(search.predict(X[rows]) != y[rows]) == search.empirical_risk_ == risks[worst]


def script(source, **names):
    exec(source, names := {"__name__": "__main__", "np": np, "os": os, **names})
    return names


class Calibrated(Troubled):
    """Learns in `fit` which way round its column is, and does not expect that to change."""

    def fit(self, X, y):
        self.flip_ = np.mean((X[:, self.column] > 0) == y) < 0.5
        return super().fit(X, y)

    def predict(self, X):
        return super().predict(X) ^ self.flip_


@pytest.mark.parametrize(("cv", "n_jobs"), [(None, 1), (None, 2), (3, 1)])
def test_change_that_no_key_can_see_is_found_by_measuring_again(columns, tmp_path, cv, n_jobs):
    X, y = columns
    log, file = tmp_path / "log", tmp_path / "columns.txt"
    step = script("def step(X): return -X[:, ::-1] if open(FILE).read() else X", FILE=str(file))
    pipeline = make_pipeline(FunctionTransformer(step["step"]), Calibrated(log=log))
    search = DDWUBSelector(pipeline, {"calibrated__column": range(6)}, cv=cv, n_jobs=n_jobs)
    file.write_text("")
    assert search.set_params(memory=tmp_path).fit(X, y).best_index_ == 0
    file.write_text("reversed")
    results, bounds = search.fit(X, y).cv_results_, search.bounds_
    assert search.best_index_ == 5
    assert search.score(X, y) > 0.9

    log.unlink()
    assert search.fit(X, y).bounds_ == bounds
    assert not logged_fits(log)
    assert_same_results(results, search.set_params(memory=None).fit(X, y).cv_results_)
    assert search.bounds_ == bounds


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (
            "ORDER = {0: 1, 1: 1}\ndef step(X): return X[:, list(ORDER)]",
            "ORDER = {1: 1, 0: 1}",
        ),
        ("def step(X): return X * step.scale\nstep.scale = 1", "step.scale = 2"),
        (
            "def step(X): return X * float(os.environ['STEP_SCALE'])",
            "os.environ['STEP_SCALE'] = '2'",
        ),
        (
            "def setting(name): return float(os.getenv(name))\n"
            "def step(X): return X * setting('STEP_SCALE')",
            "os.environ['STEP_SCALE'] = '2'",
        ),
    ],
)
def test_state_that_a_step_reads_is_part_of_the_key(columns, tmp_path, monkeypatch, source, change):
    monkeypatch.setenv("STEP_SCALE", "1")
    names = script(source)
    search = DDWUBSelector(make_pipeline(FunctionTransformer(names["step"]), Column()))
    search.set_params(memory=tmp_path).fit(*columns).fit(*columns)
    assert len(list(tmp_path.rglob("*.result"))) == 1
    exec(change, names)
    search.fit(*columns)
    assert len(list(tmp_path.rglob("*.result"))) == 2


def test_edit_to_an_installed_package_is_part_of_the_key(columns, tmp_path, monkeypatch):
    (package := tmp_path / "site-packages" / "scaling").mkdir(parents=True)
    (package / "__init__.py").write_text("__version__ = '1'\nfrom .steps import step")
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def n_entries(scale):
        (package / "steps.py").write_text(f"def step(X): return {scale} * X")
        pipeline = make_pipeline(FunctionTransformer(__import__("scaling").step), Column())
        DDWUBSelector(pipeline, memory=tmp_path).fit(*columns)
        del sys.modules["scaling"], sys.modules["scaling.steps"]
        return len(list(tmp_path.rglob("*.result")))

    assert [n_entries(scale) for scale in (1, 1, 20)] == [1, 1, 2]


def test_what_cannot_be_keyed_is_not_cached(columns, tmp_path):
    step = script("def step(X):\n    with LOCK: return X", LOCK=threading.Lock())["step"]
    locked = make_pipeline(FunctionTransformer(step), Column())
    with pytest.warns(UserWarning, match="not cached.*lock") as caught:
        DDWUBSelector([locked, locked, Column(1)], memory=tmp_path).fit(*columns)
    assert len(caught) == 1
    assert len(list(tmp_path.rglob("*.result"))) == 1


def test_rounding_in_threads_does_not_make_an_entry_stale(regression, tmp_path):
    X, y = regression
    search = DDWUBSelector(RandomForestRegressor(30, n_jobs=4), memory=tmp_path)
    first = search.fit(X, y).predict(X)
    for _ in range(3):
        np.testing.assert_allclose(search.fit(X, y).predict(X), first)


class Locking(Column):
    def fit(self, X, y):
        self.lock_ = threading.Lock()
        return super().fit(X, y)


@pytest.mark.parametrize("trouble", ["full", "read-only", "held open", "a file", "unpicklable"])
def test_cache_that_cannot_be_written_warns_once(columns, tmp_path, monkeypatch, trouble):
    def refuse(path, *args, **options):
        if trouble == "full":
            path.write_text("half")
        raise OSError(errno.ENOSPC if trouble == "full" else errno.EACCES, trouble)

    methods = {"full": "write_bytes", "read-only": "mkdir", "held open": "replace"}
    if trouble in methods:
        monkeypatch.setattr(Path, methods[trouble], refuse)
    if trouble == "a file":
        (tmp_path / "sklearn_ddwub").touch()
    search = DDWUBSelector(Locking() if trouble == "unpicklable" else Column(), {"column": [1, 0]})
    expected = search.fit(*columns).bounds_
    with pytest.warns(UserWarning, match="could not be written") as caught:
        search.set_params(memory=tmp_path).fit(*columns)
    assert len(caught) == 1
    assert search.bounds_ == expected
    assert not [*tmp_path.rglob("*.partial"), *tmp_path.rglob("*.result")]


def test_a_frame_is_keyed_by_its_contents_and_not_by_how_it_was_built(tmp_path):
    X = pd.DataFrame({"a": np.arange(40.0), "town": pd.Categorical(["x", "y"] * 20)})
    X["b"] = np.sqrt(X["a"])  # a block of its own, until the frame is copied
    search = DDWUBSelector(DummyClassifier(), memory=tmp_path)

    def entries_after(frame):
        search.fit(frame, np.arange(40) % 2)
        return len(list(tmp_path.rglob("*.result")))

    assert [entries_after(frame) for frame in (X, X.copy())] == [1, 1]
    edited = [
        X.replace({"b": {2.0: 2.5}}),
        X.rename(columns={"b": "c"}),
        X.set_axis(X.index + 1),
        X.assign(town=X["town"].cat.add_categories("z")),
    ]
    assert [entries_after(frame) for frame in edited] == [2, 3, 4, 5]
