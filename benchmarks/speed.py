"""Time DDWUBSelector against its peers.

    export OMP_NUM_THREADS=1  # so that a worker is one core, for every contestant
    python -m benchmarks.speed same        the same work, against the fastest peer
    python -m benchmarks.speed defaults    different work: what changing the class name gains

Add words to run only the grids whose names contain one of them.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory
from time import perf_counter
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
from dask_ml.model_selection import GridSearchCV as DaskGridSearchCV
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.pipeline import Pipeline

from benchmarks.speed_grids import GRIDS, Grid
from sklearn_ddwub import DDWUBSelector


def best_times(runs: dict[str, Callable[[], Any]], rounds: int) -> tuple[dict, dict]:
    """Take turns, so that a slow spell of the machine hits every contestant."""
    seconds, results = dict.fromkeys(runs, np.inf), {}
    for turn in range(rounds):
        # A peer that is far behind the fastest one cannot become it.
        fastest_peer = min(time for name, time in seconds.items() if name != "ours")
        for name, run in runs.items():
            if turn == 0 or name == "ours" or seconds[name] < 1.3 * fastest_peer:
                start = perf_counter()
                results[name] = run()
                seconds[name] = min(seconds[name], perf_counter() - start)
    return seconds, results


def same_work(grid: Grid, X: Any, y: Any, n_jobs: int, rounds: int) -> dict[str, Any]:
    ours = DDWUBSelector(grid.estimator, grid.param_grid, n_jobs=n_jobs)
    train, test = (split := clone(ours).fit(X, y)).train_indices_, split.holdout_indices_

    def peer(search: type, *, cached: bool = False) -> Any:
        with TemporaryDirectory() as folder:
            model = clone(grid.estimator).set_params(**({"memory": folder} if cached else {}))
            found = search(model, grid.param_grid, cv=[(train, test)], refit=False, n_jobs=n_jobs)
            results = found.fit(X, y).cv_results_
            model.set_params(**results["params"][results["mean_test_score"].argmax()])
            model.fit(X.take(train, axis=0), y.take(train))
        return found

    runs = {
        "ours": partial(ours.fit, X, y),
        "GridSearchCV": partial(peer, GridSearchCV),
        "dask-ml": partial(peer, DaskGridSearchCV),
    }
    if isinstance(grid.estimator, Pipeline):
        runs["Pipeline(memory=)"] = partial(peer, GridSearchCV, cached=True)
    seconds, results = best_times(runs, rounds)
    for name, found in results.items():
        scores = found.cv_results_["mean_test_score"]
        np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], scores, err_msg=name)
    our_seconds = seconds.pop("ours")
    fastest = min(seconds, key=seconds.__getitem__)
    return {"seconds": our_seconds, "peer": fastest, "ratio": seconds[fastest] / our_seconds}


def report_same_work(grids: dict[str, Grid], rounds: int) -> None:
    rows = []
    for (name, grid), large, as_frame, n_jobs in product(grids.items(), *[(0, 1)] * 2, (1, 2)):
        X, y = grid.sample(large=large, as_frame=as_frame)
        case = {
            "grid": name,
            "size": "10×" if large else "1×",
            "data": "frame" if as_frame else "array",
            "workers": n_jobs,
        }
        rows.append(case | same_work(grid, X, y, n_jobs, rounds))
        print(*(f"{v:.2f}" if isinstance(v, float) else v for v in rows[-1].values()), flush=True)
    table = pd.DataFrame(rows)
    by_case = table.pivot_table("ratio", "grid", ["size", "workers"], gmean, sort=False)
    by_case["lowest"] = table.groupby("grid")["ratio"].min()
    by_case["fastest peer"] = table.groupby("grid")["peer"].agg(lambda peers: peers.mode()[0])
    print(by_case.round(2).to_string())
    for column in ("size", "data", "workers"):
        print(table.groupby(column)["ratio"].agg(gmean).round(2).to_dict())
    print(f"geometric mean {gmean(table['ratio']):.2f}, lowest {table['ratio'].min():.2f}")


def report_defaults(grids: dict[str, Grid], rounds: int) -> None:
    rows = {}
    for name, grid in grids.items():
        X, y = grid.sample(large=False, as_frame=False)
        arguments = grid.estimator, grid.param_grid
        searches = {
            "GridSearchCV": GridSearchCV(*arguments),
            "default": DDWUBSelector(*arguments),
            "cv=5": DDWUBSelector(*arguments, cv=5),
            "race=True": DDWUBSelector(*arguments, cv=5, race=True),
            "HalvingGridSearchCV": HalvingGridSearchCV(*arguments, random_state=0),
        }
        seconds = pd.Series(
            {
                key: min(repeat(partial(search.fit, X, y), number=1, repeat=rounds))
                for key, search in searches.items()
            }
        )
        rows[name] = seconds.pop("GridSearchCV") / seconds
        print(name, rows[name].round(1).to_dict(), flush=True)
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = gmean(table)
    print(table.round(1).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("work", choices=["same", "defaults"])
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = {name: grid for name, grid in GRIDS.items() if any(w in name for w in options.words)}
    (report_same_work if options.work == "same" else report_defaults)(chosen, options.rounds)
