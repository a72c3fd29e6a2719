"""What ``ensemble=True`` gains on real data. Run ``python -m benchmarks.ensemble``.

Each run gives every search the same random sample of a set. The truth is the selected model's score
on rows outside the sample. docs/benchmarks/ensemble.md describes the method and credits the data.
"""

import argparse
import functools
import importlib.util
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_ddwub import DDWUBSelector

from . import datasets, regression

CLASSES = ["magic", "twonorm", "ring", "phoneme", "banana", "spambase", "chess", "marketing"]
NUMBERS = [
    "ames",
    "Chicago",
    "deliveries",
    "hotel_rates",
    "diamonds",
    "Computers",
    "flights",
    "Wage",
]
SIZES, MOST_NEW_ROWS, FAMILY_SAMPLES = (500, 1000, 2000), 3000, 2
RMSE = "neg_root_mean_squared_error"
SCORES = {"accuracy": "accuracy", "roc_auc": "ROC AUC", RMSE: "RMSE"}


def families(*, classes: bool) -> dict[str, list[Any]]:
    """Give a small grid of each family. The mixed list is all of them."""
    linear = (lambda c: LogisticRegression(C=c)) if classes else (lambda c: Ridge(1 / c))
    neighbours = KNeighborsClassifier if classes else KNeighborsRegressor
    tree = DecisionTreeClassifier if classes else DecisionTreeRegressor
    forest = RandomForestClassifier if classes else RandomForestRegressor
    booster = LGBMClassifier if classes else LGBMRegressor
    return {
        "linear": [make_pipeline(StandardScaler(), linear(c)) for c in (0.01, 0.1, 1)],
        "neighbours": [make_pipeline(StandardScaler(), neighbours(k)) for k in (3, 9, 27)],
        "trees": [tree(max_depth=depth, random_state=0) for depth in (3, 5, 7, 10)],
        "forests": [
            forest(25, max_features=0.3, min_samples_leaf=leaf, random_state=0)
            for leaf in (1, 3, 9)
        ],
        "boosting": [
            booster(n_estimators=50, num_leaves=leaves, learning_rate=rate, n_jobs=1, verbose=-1)
            for leaves in (4, 16)
            for rate in (0.08, 0.25)
        ],
    }


MODELS: list[Any] = []
FITS: dict[tuple[int, int], Any] = {}
ANSWERS: dict[tuple[int, int, int], Any] = {}


class Remembered(BaseEstimator):
    """Stands for ``MODELS[number]``, whose fits and predictions are shared by all searches."""

    def __init__(self, number: int = 0) -> None:
        self.number = number

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model, unless it has been fitted on these rows."""
        self.key_, self.classes_ = (self.number, hash(X.tobytes())), np.unique(y)
        if self.key_ not in FITS:
            FITS[self.key_] = clone(MODELS[self.number]).fit(X, y)
        return self

    def answer(self, X: Any) -> tuple[Any, float]:
        """Give the probabilities or the predictions, and the seconds that they took at first."""
        if (key := (*self.key_, hash(X.tobytes()))) not in ANSWERS:
            model, start = FITS[self.key_], time.process_time()
            values = model.predict_proba(X) if is_classifier(self) else model.predict(X)
            ANSWERS[key] = values, time.process_time() - start
        return ANSWERS[key]


class Classifier(ClassifierMixin, Remembered):
    """A remembered classifier."""

    def predict_proba(self, X: Any) -> Any:
        """Give the probabilities."""
        return self.answer(X)[0]

    def predict(self, X: Any) -> Any:
        """Give the likeliest class."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Regressor(RegressorMixin, Remembered):
    """A remembered regressor."""

    def predict(self, X: Any) -> Any:
        """Give the predictions."""
        return self.answer(X)[0]


class Sample(NamedTuple):
    """The rows that a search is given, and those that tell the truth."""

    X: Any
    y: Any
    new_X: Any
    new_y: Any


@functools.cache
def load(name: str) -> tuple[Any, Any]:
    """Give a set. The nine income bands of marketing are cut into low and high."""
    if name in NUMBERS:
        return regression.load(*next(each for each in regression.SETS if each[1] == name))
    X, y = datasets.load(name)
    return X, (y > y.max() / 2).astype(int)


def judge(model: Any, scoring: str, sample: Sample, bound: float) -> dict[str, float]:
    """Give the true score and its bound in points: for the RMSE, % of the target's deviation."""
    unit = 100 / sample.new_y.std() if scoring == RMSE else 100
    members = getattr(model, "estimators_", [model])
    return {
        "true": unit * get_scorer(scoring)(model, sample.new_X, sample.new_y),
        "bound": unit * bound,
        "members": len(members),
        "seconds": sum(member.answer(sample.new_X)[1] for member in members),
    }


def run(name: str, seed: int, plain: Any, *, with_families: bool) -> Iterator[dict[str, Any]]:
    """Search one sample in every way. `plain` is the selector that runs ``cv=5`` alone."""
    (X, y), n_rows, classes = load(name), SIZES[seed % len(SIZES)], name in CLASSES
    rows, new = np.split(np.random.default_rng(seed).permutation(len(y)), [n_rows])
    sample = Sample(X[rows], y[rows], X[new[:MOST_NEW_ROWS]], y[new[:MOST_NEW_ROWS]])
    for store in (MODELS, FITS, ANSWERS):
        store.clear()
    lists = {}
    for family, models in families(classes=classes).items():
        lists[family] = list(range(len(MODELS), len(MODELS) + len(models)))
        MODELS.extend(models)
    lists = {"mixed": list(range(len(MODELS))), **(lists if with_families else {})}
    model, scorings = (Classifier, ["accuracy", "roc_auc"]) if classes else (Regressor, [RMSE])
    # One search of all candidates shows what GridSearchCV would pick from each list.
    grid = GridSearchCV(model(), {"number": lists["mixed"]}, scoring=scorings, refit=False)
    results = grid.fit(sample.X, sample.y).cv_results_
    for scoring in scorings:
        for family, numbers in lists.items():
            best = numbers[results[f"mean_test_{scoring}"][numbers].argmax()]
            found = {"GridSearchCV": (model(best).fit(sample.X, sample.y), np.nan)}
            options = {"cv": 5, "scoring": scoring, "assume_iid": True}
            blend = DDWUBSelector(model(), {"number": numbers}, ensemble=True, **options)
            searches = {"cv=5": plain(model(), {"number": numbers}, **options), "ensemble": blend}
            if family == "mixed":
                searches["ensemble, race"] = clone(blend).set_params(race=True)
            for label, search in searches.items():
                risk = search.fit(sample.X, sample.y).risk_upper_bound_
                found[label] = search.best_estimator_, classes - risk
            case = {"set": name, "seed": seed, "rows": n_rows, "score": SCORES[scoring]}
            for label, (selected, bound) in found.items():
                judged = judge(selected, scoring, sample, bound)
                yield case | {"list": family, "search": label} | judged


def with_error(differences: Any) -> str:
    """Give the mean over the sets, and its standard error with the sets as the units."""
    of_sets = differences.groupby("set").mean()
    return f"{of_sets.mean():+.2f} ± {of_sets.sem():.2f}"


def compare(runs: Any, search: str) -> dict[str, str]:
    """Compare a search with the others on the same samples."""
    wide = runs.pivot(index=["set", "seed"], columns="search")
    true, bound, seconds = wide["true"], wide["bound"], wide["seconds"]
    return {
        "cv=5 - GridSearchCV": with_error(true["cv=5"] - true["GridSearchCV"]),
        "true - GridSearchCV's": with_error(true[search] - true["GridSearchCV"]),
        "true - cv=5's": with_error(true[search] - true["cv=5"]),
        "bound - cv=5's": with_error(bound[search] - bound["cv=5"]),
        "members": f"{wide['members'][search].mean():.1f}",
        "time to predict": f"{(seconds[search] / seconds['GridSearchCV']).median():.1f}x",
    }


def report(runs: Any) -> None:
    """Print the tables of docs/benchmarks/ensemble.md."""
    mixed = runs[runs["list"] == "mixed"]
    for part, keys, search in [
        (runs, ["list", "score"], "ensemble"),
        (mixed, ["rows", "score"], "ensemble"),
        (mixed, ["list", "score"], "ensemble, race"),
    ]:
        table = {key: compare(each, search) for key, each in part.groupby(keys, sort=False)}
        print(f"\n{search}\n{pd.DataFrame(table).T.sort_index().to_string()}")
    exact = runs[runs["search"].str.startswith("ensemble") & (runs["score"] != "RMSE")]
    print(f"\n{(exact['bound'] > exact['true']).sum()} of {len(exact)} bounds are above the truth.")


def selector_in(checkout: Path) -> Any:
    """Load the selector of another checkout, beside this one's."""
    spec = importlib.util.spec_from_file_location("other", checkout / "sklearn_ddwub/__init__.py")
    assert spec
    assert spec.loader
    sys.modules["other"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.DDWUBSelector


def main() -> None:
    """Make the runs that are not saved yet, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=6, help="of each set, for the mixed list")
    parser.add_argument("--against", type=Path, help="another checkout, to run the plain cv=5")
    parser.add_argument("--save", type=Path, help="a CSV file to add the runs to")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "X does not have valid feature names")  # LightGBM's own
    plain = selector_in(options.against) if options.against else DDWUBSelector
    is_saved = options.save and options.save.exists()
    runs = pd.read_csv(options.save).to_dict("records") if is_saved else []
    done = {(each["set"], each["seed"]) for each in runs}
    for seed in range(options.samples):
        for name in (name for name in CLASSES + NUMBERS if (name, seed) not in done):
            runs += run(name, seed, plain, with_families=seed < FAMILY_SAMPLES)
            if options.save:
                pd.DataFrame(runs).to_csv(options.save, index=False)
    report(pd.DataFrame(runs))
    print(f"It took {time.process_time():.0f} s of CPU.")


if __name__ == "__main__":
    main()
