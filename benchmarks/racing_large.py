"""What each way of searching costs on large data, and how good a model it picks.

    export OMP_NUM_THREADS=1
    python -m benchmarks.racing_large FOLDER [words in the names of the tasks to run]

Each finished search is kept in FOLDER, and is not run again.

Speed is the CPU time of ``GridSearchCV(cv=5)`` with its refit, on all rows, over the search's.
*Regret* is the score lost against the choice of full cross-validation. For it, every search chooses
on the selector's training rows, and its choice is fitted on them and scored on other rows.
"""

import json
import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import optuna
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, ParameterGrid, check_cv

from benchmarks.racing_tasks import TASKS, Task
from sklearn_ddwub import DDWUBSelector


class Comparison:
    """The searches on one task. Each gives its CPU time and the index of its choice."""

    def __init__(self, task: Task, file: Path) -> None:
        self.task, self.file = task, file
        self.candidates = list(ParameterGrid(task.param_grid))
        self.X, self.y, self.X_other, self.y_other = task.sample()

    def kept(self, key: str, compute: Callable[[], Any]) -> Any:
        path = self.file.with_name(f"{self.file.name}, {key}.json")
        if not path.exists():
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())

    def model(self, index: int) -> Any:
        return clone(self.task.estimator).set_params(**self.candidates[index])

    @cached_property
    def training_indices(self) -> list[int]:
        search = DDWUBSelector(self.model(0), cv=2, assume_iid=self.task.assume_iid)
        return self.kept("rows", lambda: search.fit(self.X, self.y).train_indices_.tolist())

    @property
    def training_rows(self) -> tuple[Any, Any]:
        return self.X[self.training_indices], self.y[self.training_indices]

    def run(self, search_class: type, X: Any, y: Any, **options: Any) -> tuple[float, Any]:
        task = self.task
        search = search_class(task.estimator, task.param_grid, scoring=task.scoring, **options)
        start = process_time()
        search.fit(X, y)
        return process_time() - start, search

    def grid_search(self) -> float:
        return self.run(GridSearchCV, self.X, self.y)[0]

    def full_cross_validation(self) -> int:
        """Rank as ``GridSearchCV`` does on the training rows, but sooner."""
        search = self.run(DDWUBSelector, *self.training_rows, cv=5, holdout=None, refit=False)[1]
        return int(search.cv_results_["rank_test_score"].argmin())

    def race(self) -> tuple[float, int]:
        options = {"cv": 5, "race": True, "assume_iid": self.task.assume_iid}
        seconds, search = self.run(DDWUBSelector, self.X, self.y, **options)
        np.testing.assert_array_equal(search.train_indices_, self.training_indices)
        return seconds, int(search.best_index_)

    def halving(self) -> tuple[float, int]:
        seconds, search = self.run(HalvingGridSearchCV, *self.training_rows, random_state=0)
        return seconds, self.candidates.index(search.best_params_)

    def pruned_optuna(self, seconds: float) -> tuple[float, int]:
        """Run the default sampler with median pruning after each fold, for so long."""
        (X, y), scorer = self.training_rows, get_scorer(self.task.scoring)
        folds = list(check_cv(5, y, classifier=is_classifier(self.task.estimator)).split(X, y))
        axes = self.task.param_grid

        def score(trial: Any) -> float:
            if isinstance(axes, list):  # drawn candidates have no axes
                index = trial.suggest_categorical("candidate", range(len(axes)))
            else:
                params = {
                    name: values[trial.suggest_categorical(name, range(len(values)))]
                    for name, values in axes.items()
                }
                index = self.candidates.index(params)
            trial.set_user_attr("index", index)
            scores = []
            for train, test in folds:
                scores.append(scorer(self.model(index).fit(X[train], y[train]), X[test], y[test]))
                trial.report(np.mean(scores), len(scores))
                if trial.should_prune():
                    raise optuna.TrialPruned
            return float(np.mean(scores))

        # By default it would prune nothing in the first five trials, which is most of its time.
        pruner = optuna.pruners.MedianPruner(n_startup_trials=1)
        sampler = optuna.samplers.TPESampler(seed=0)
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        start = process_time()
        while process_time() < start + seconds:
            study.optimize(score, n_trials=1)
        return process_time() - start, study.best_trial.user_attrs["index"]

    def true_score(self, index: int) -> float:
        def compute() -> float:
            model = self.model(index).fit(*self.training_rows)
            return float(get_scorer(self.task.scoring)(model, self.X_other, self.y_other))

        return self.kept(f"score of {index}", compute)

    def table(self) -> pd.DataFrame:
        peer_seconds = self.kept("GridSearchCV", self.grid_search)
        full = self.true_score(self.kept("full", self.full_cross_validation))
        runs = {"race": self.kept("race", self.race), "halving": self.kept("halving", self.halving)}
        runs["Optuna"] = self.kept("Optuna", lambda: self.pruned_optuna(runs["race"][0]))
        unit = -full if self.task.scoring.startswith("neg_") else 1
        figures = {
            name: (peer_seconds / seconds, 100 * (full - self.true_score(index)) / unit)
            for name, (seconds, index) in runs.items()
        }
        return pd.DataFrame(figures, index=["speed", "regret"]).T


def main(folder: str, *words: str) -> None:
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    Path(folder).mkdir(parents=True, exist_ok=True)
    tables = {}
    for name, task in TASKS.items():
        if any(word in name for word in words or [""]):
            tables[name] = Comparison(task, Path(folder, name)).table()
            print(name, tables[name].round(2).to_dict(), flush=True)
    table = pd.concat(tables)
    log_speed, regret = np.log(table["speed"].unstack()), table["regret"].unstack()
    speed = np.exp(log_speed.mean())
    summary = {"speed": speed, "its error": speed * log_speed.sem()}
    summary |= {"regret": regret.mean(), "its error ": regret.sem(), "worst": regret.max()}
    print(pd.DataFrame(summary).round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
