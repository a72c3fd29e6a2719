"""Containers from other libraries work, and other tuners and early stopping see no held-out row."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier, Pool
from optuna.distributions import FloatDistribution
from optuna_integration import OptunaSearchCV
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV
from sklearn.naive_bayes import GaussianNB

from sklearn_ddwub import DDWUBSelector, NotCertifiedWarning


class WithSplit(GaussianNB):
    """Keeps validation rows in a parameter, as skorch's networks do."""

    def __init__(self, train_split=None):
        super().__init__()
        self.train_split = train_split


def test_arrow_table_gives_the_arrays_result(classification):
    X, y = classification
    table = pa.table({f"x{j}": column for j, column in enumerate(X.T)})
    search = DDWUBSelector(GaussianNB()).fit(table, y)
    assert search.risk_upper_bound_ == DDWUBSelector(GaussianNB()).fit(X, y).risk_upper_bound_


def test_pool_that_is_as_long_as_x_is_passed_whole_and_looked_into(classification):
    X, y = classification
    search = DDWUBSelector(CatBoostClassifier(iterations=5, verbose=0, allow_writing_files=False))
    assert search.fit(X[:100], y[:100], eval_set=Pool(X[100:], y[100:])).score_lower_bound_ > 0
    with pytest.warns(NotCertifiedWarning, match="`eval_set` contains held-out rows"):
        search.fit(X, y, eval_set=Pool(X, y))


def test_held_out_rows_in_a_candidates_parameter_are_found(classification):
    X, y = classification
    model = WithSplit(partial(dict, valid_ds=SimpleNamespace(X=X[100:], y=y[100:])))
    assert DDWUBSelector(model).fit(X[:100], y[:100]).certificate_
    with pytest.warns(NotCertifiedWarning, match="`train_split` contains held-out rows"):
        DDWUBSelector(model).fit(X, y)


@pytest.mark.filterwarnings("ignore:.*(experimental|optuna.terminator)")
@pytest.mark.parametrize("tuner", ["optuna", "halving"])
def test_tuner_as_a_candidate_sees_only_training_rows(classification, tuner):
    (X, y), seen = classification, set()

    def score(model, rows, labels):
        seen.update(rows[:, 0])
        return model.score(rows, labels)

    options = {"cv": 2, "scoring": score, "random_state": 0}
    if tuner == "optuna":
        space = {"var_smoothing": FloatDistribution(0, 1)}
        candidate = OptunaSearchCV(GaussianNB(), space, n_trials=3, **options)
    else:
        candidate = HalvingGridSearchCV(GaussianNB(), {"var_smoothing": [0, 1]}, **options)
    search = DDWUBSelector(candidate, scoring="accuracy").fit(X, y)
    held_out = search.holdout_indices_
    assert seen
    assert seen.isdisjoint(X[held_out, 0])
    assert 0.3 < search.score_lower_bound_ < np.mean(search.predict(X[held_out]) == y[held_out])
