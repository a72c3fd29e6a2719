"""Progress, dead workers, time-outs, interruptions and resuming, with real processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_ddwub import DDWUBSelector

from .models import Column, Troubled, assert_same_results, logged_fits

ROOT = Path(__file__).parents[2]
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses signals and the C library")


def test_silent_by_default_and_plain_lines_in_a_log(columns, capsys):
    search = DDWUBSelector(Column(), {"column": range(6)})
    search.fit(*columns)
    assert capsys.readouterr() == ("", "")
    search.set_params(verbose=1).fit(*columns)
    output = capsys.readouterr().out
    assert "\r" not in output
    assert "6/6 fits" in output
    assert f"left, best risk {search.empirical_risk_:.4g}" in output
    assert "column=" not in output
    search.set_params(verbose=2, n_jobs=2).fit(*columns)
    assert capsys.readouterr().out.count("Column(column=") == 6


def test_race_saves_fits_and_keeps_the_winner(columns, tmp_path):
    search = DDWUBSelector(Troubled(log=tmp_path / "log"), {"column": range(6)}, cv=5, race=True)
    results = search.fit(*columns).cv_results_
    assert len(logged_fits(tmp_path / "log")) < 15
    assert np.isnan(results["split4_test_score"][1:]).all()
    assert not results["failed"].any()
    assert search.bounds_ == search.set_params(race=False).fit(*columns).bounds_


@posix_only
@pytest.mark.processes
def test_candidates_that_kill_their_worker_are_found_and_the_rest_go_on(columns):
    grid = [{"troubled__column": range(6)}, {"troubled__trouble": ["segfault in fit"]}]
    pipeline = make_pipeline(StandardScaler(), Troubled())
    with pytest.warns(FitFailedWarning, match="worker died"):
        search = DDWUBSelector(pipeline, grid, n_jobs=2).fit(*columns)
    assert search.cv_results_["failed"].tolist() == [False] * 6 + [True]
    assert search.bounds_ == DDWUBSelector(pipeline, grid[0]).fit(*columns).bounds_


@pytest.mark.processes
def test_candidate_that_exits_on_the_held_out_rows_still_counts(columns):
    candidates = [Troubled(0), Troubled(1, "exit in predict")]
    with pytest.warns(FitFailedWarning, match="worker died"):
        search = DDWUBSelector(candidates, n_jobs=2).fit(*columns)
    assert search.certificate_.n_candidates == 2
    assert search.risk_upper_bound_ == search.bounds_["ub"]


@posix_only
@pytest.mark.parametrize(("n_jobs", "trouble"), [(1, "hang in predict"), (2, "hang in fit")])
@pytest.mark.processes
def test_fit_that_hangs_is_stopped(columns, tmp_path, n_jobs, trouble):
    sound = [Troubled(column) for column in range(3)]
    candidates = [Troubled(5, trouble, tmp_path / "log"), *sound]
    with pytest.warns(FitFailedWarning, match="stopped after 2 seconds"):
        search = DDWUBSelector(candidates, timeout=2, n_jobs=n_jobs).fit(*columns)
    assert search.cv_results_["failed"].tolist() == [True, False, False, False]
    ((_, process),) = logged_fits(tmp_path / "log")
    assert not psutil.pid_exists(process)
    # Only a candidate that was stopped before the held-out rows leaves the set.
    without = DDWUBSelector(sound).fit(*columns)
    assert (search.bounds_["ub"] == without.bounds_["ub"]) == (trouble == "hang in fit")


def test_timeout_is_refused_where_work_cannot_be_stopped(columns):
    with joblib.parallel_config(backend="threading"), pytest.raises(ValueError, match="Threading"):
        DDWUBSelector(Column(), timeout=1).fit(*columns)


SCRIPT = """
import sys
import numpy as np
from sklearn_ddwub import DDWUBSelector
from tests.selector.models import Troubled, noisy_copies

X, y = noisy_copies(np.random.default_rng(0), 400, np.linspace(0.1, 0.3, 12))
model = Troubled(log=sys.argv[1] + "/log", seconds=float(sys.argv[2]))
search = DDWUBSelector(model, {"column": range(12)}, n_jobs=int(sys.argv[3]), memory=sys.argv[1])
print(search.fit(X, y).bounds_, search.cv_results_["holdout_risk"], search.score(X, y))
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(folder, seconds, n_jobs):
        folder.mkdir(exist_ok=True)
        command = [sys.executable, "-c", SCRIPT, str(folder), str(seconds), str(n_jobs)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@posix_only
@pytest.mark.processes
def test_killed_search_resumes_and_two_searches_share_a_folder(start, tmp_path):
    killed, shared = tmp_path / "killed", tmp_path / "shared"
    process = start(killed, 0.2, 1)
    wait_for(lambda: len(logged_fits(killed / "log")) >= 4)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    before = len(logged_fits(killed / "log"))
    assert before < 12

    processes = [start(killed, 0.2, 1), start(shared, 0.2, 1), start(shared, 0.2, 1)]
    resumed, first, second = (process.communicate()[0] for process in processes)
    assert "ddwub" in resumed
    assert resumed == first == second
    assert len(logged_fits(killed / "log")) <= 13  # only the fit under way is repeated


@posix_only
@pytest.mark.processes
def test_ctrl_c_leaves_no_worker_running(start, tmp_path):
    process = start(tmp_path, 600, 2)
    wait_for(lambda: len(logged_fits(tmp_path / "log")) == 2)
    workers = [psutil.Process(pid) for _, pid in logged_fits(tmp_path / "log")]
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
    assert not psutil.wait_procs(workers, timeout=10)[1]


class Tracker:
    """Travels with the data, and notes in a file each process that unpickles it."""

    def __init__(self, log):
        self.log = log

    def __setstate__(self, state):
        self.log = state["log"]
        with open(self.log, "a") as log:
            print(0, os.getpid(), file=log)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.processes
def test_dask_cluster_agrees_gets_the_data_once_and_survives_a_death(
    columns, tmp_path, monkeypatch
):
    X, y = columns
    tracker = Tracker(tmp_path / "arrivals")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    search = DDWUBSelector(Troubled(log=tmp_path / "log", seconds=0.02), {"column": range(6)}, cv=3)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        results, bounds = search.fit(X, y, tracker=tracker).cv_results_, search.bounds_
        workers = sorted(client.run(os.getpid).values())
        survivor = DDWUBSelector([Troubled(0), Troubled(1, "exit in fit")]).fit(X, y)
    assert survivor.cv_results_["failed"].tolist() == [False, True]
    assert sorted({pid for _, pid in logged_fits(tmp_path / "log")}) == workers
    assert sorted(pid for _, pid in logged_fits(tracker.log) if pid != os.getpid()) == workers
    assert_same_results(results, search.fit(X, y).cv_results_)
    assert bounds == search.bounds_
