"""Time DDWUBSelector against its peers.

    export OMP_NUM_THREADS=1  # so that a worker is one core, for every search
    python -m benchmarks.speed same        the same work, against the fastest peer
    python -m benchmarks.speed unseeded    the same for forests without a seed
    python -m benchmarks.speed rules       each sharing rule switched off, against it switched on

Add words to run only the grids whose names contain one of them.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from benchmarks.speed_grids import GRIDS, GRIDS_BY_RULE, Grid
from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._search.sharing.table import RULES, STEP_RULES

# Whether the data is large, whether it is a DataFrame, and the number of workers. Each pair of
# these settings occurs in every combination.
CASES = [(False, False, 1), (False, True, 2), (True, True, 1), (True, False, 2)]
MOST_ROUNDS, SECONDS_PER_SEARCH = 7, 1.0
TINY_SECONDS = 0.05


def best_times(
    runs: dict[str, Callable[[], Any]], clock: Callable[[], float] = perf_counter
) -> tuple[dict, dict]:
    """Take turns, so that a slow spell hits every search, and repeat those that are short."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    results = {}
    for _ in range(MOST_ROUNDS):
        for name, run in runs.items():
            if sum(times[name]) < SECONDS_PER_SEARCH:
                start = clock()
                results[name] = run()
                times[name].append(clock() - start)
    return {name: min(seconds) for name, seconds in times.items()}, results


def same_work(grid: Grid, X: Any, y: Any, n_jobs: int, *, seeded: bool) -> dict[str, Any]:
    from dask_ml.model_selection import GridSearchCV as DaskGridSearchCV  # `rules` runs without it

    estimator = grid.estimator if seeded else clone(grid.estimator).set_params(random_state=None)
    # Without a certificate there is no hold-out, so the work would not be the same.
    probe = DDWUBSelector(DummyClassifier() if is_classifier(estimator) else DummyRegressor())
    is_withheld = not hasattr(probe.fit(X, y), "certificate_")
    ours = DDWUBSelector(estimator, grid.param_grid, n_jobs=n_jobs, assume_iid=is_withheld)

    def peer(search: type, *, cached: bool = False) -> Any:
        train, test = ours.train_indices_, ours.holdout_indices_
        with TemporaryDirectory() as folder:
            model = clone(estimator).set_params(**({"memory": folder} if cached else {}))
            found = search(model, grid.param_grid, cv=[(train, test)], refit=False, n_jobs=n_jobs)
            if search is DaskGridSearchCV:
                found.set_params(error_score=np.nan)
            results = found.fit(X, y).cv_results_
            model.set_params(**results["params"][np.nanargmax(results["mean_test_score"])])
            model.fit(X.take(train, axis=0), y.take(train))
        return found

    runs = {
        "ours": partial(ours.fit, X, y),
        "GridSearchCV": partial(peer, GridSearchCV),
        "dask-ml": partial(peer, DaskGridSearchCV),
    }
    if isinstance(estimator, Pipeline):
        runs["Pipeline(memory=)"] = partial(peer, GridSearchCV, cached=True)
    seconds, results = best_times(runs)
    if seeded:  # dask-ml's threads share liblinear's random numbers, so its scores can differ
        scores = [results[name].cv_results_["mean_test_score"] for name in ("ours", "GridSearchCV")]
        np.testing.assert_array_equal(*scores)
    our_seconds = seconds.pop("ours")
    fastest = min(seconds, key=seconds.__getitem__)
    return {"ours": our_seconds, "theirs": seconds[fastest], "peer": fastest}


def start_workers() -> None:
    """Have both workers import everything, so that no search pays for that."""
    for grid in {type(grid.estimator): grid for grid in GRIDS.values()}.values():
        search = DDWUBSelector([grid.estimator] * 4, n_jobs=2, scoring=lambda *_: 0.0)
        search.fit(*grid.sample(large=False, as_frame=False))


def report_same_work(grids: dict[str, Grid], *, seeded: bool = True) -> None:
    start_workers()
    rows = []
    for name, grid in grids.items():
        for large, as_frame, n_jobs in CASES:
            X, y = grid.sample(large=large, as_frame=as_frame)
            case = {
                "grid": name,
                "size": "large" if large else "small",
                "data": "frame" if as_frame else "array",
                "workers": n_jobs,
            }
            rows.append(case | same_work(grid, X, y, n_jobs, seeded=seeded))
            cells = (f"{v:.3f}" if isinstance(v, float) else v for v in rows[-1].values())
            print(*cells, sep=" | ", flush=True)
    table = pd.DataFrame(rows).eval("ratio = theirs / ours")
    by_case = table.pivot_table("ratio", "grid", ["size", "workers"], sort=False)
    print(by_case.assign(mean=gmean(by_case, axis=1)).round(2).to_string())
    for column in ("size", "data", "workers"):
        print(table.groupby(column)["ratio"].agg(gmean).round(2).to_dict())
    for label, some in {"all": table, "over a second": table[table.theirs > 1]}.items():
        by_grid = some.groupby("grid")["ratio"].agg(gmean)
        print(
            f"{label}: {len(some)} cases, geometric mean {gmean(some['ratio']):.2f}, "
            f"lowest grid {by_grid.min():.2f}, lowest case {some['ratio'].min():.2f}"
        )
    if (tiny := table[table.theirs < TINY_SECONDS]).empty:
        return
    print(
        f"tiny: {len(tiny)} cases, at most {1000 * (tiny.ours - tiny.theirs).max():.1f} ms longer"
    )


def report_unseeded(grids: dict[str, Grid]) -> None:
    report_same_work({name: grid for name, grid in grids.items() if "forest" in name}, seeded=False)


def scores_without(rule: str | None, grid: Grid, X: Any, y: Any) -> Any:
    """Search in this process, with the sharing rule of that name taken out of its table."""
    with patch.dict(RULES), patch.dict(STEP_RULES):
        for table in (RULES, STEP_RULES):
            for estimator in [name for name, each in table.items() if each.__name__ == rule]:
                del table[estimator]
        search = DDWUBSelector(grid.estimator, grid.param_grid).fit(X, y)
    return search.cv_results_["mean_test_score"]


def report_rules(grids: dict[str, Grid]) -> None:
    assert GRIDS_BY_RULE.keys() == {each.__name__ for each in (RULES | STEP_RULES).values()}
    for rule, grid in grids.items():
        X, y = grid.sample(large=False, as_frame=False)
        off = {"on": None, "off": rule}
        runs = {name: partial(scores_without, off[name], grid, X, y) for name in off}
        seconds, scores = best_times(runs, process_time)
        np.testing.assert_array_equal(scores["on"], scores["off"])
        ratio = seconds["off"] / seconds["on"]
        print(f"{rule} | {len(y)} rows | {len(scores['on'])} candidates | {ratio:.2f}", flush=True)


if __name__ == "__main__":
    reports = {"same": report_same_work, "unseeded": report_unseeded, "rules": report_rules}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("report", choices=reports)
    parser.add_argument("words", nargs="*", default=[""])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    grids = GRIDS_BY_RULE if options.report == "rules" else GRIDS
    chosen = {name: grid for name, grid in grids.items() if any(w in name for w in options.words)}
    reports[options.report](chosen)
