"""Tables of trained candidates come sorted in every way, and their order cannot matter."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer, recall_score

from sklearn_ddwub import Certificate, DDWUBSelector, bounds, certify, certify_predictions
from tests.bounds.oracles import too_often
from tests.bounds.test_seeds import (
    sorted_by_another_metric,
    sorted_with_one_appended,
    tables_with_twins,
    winner_first,
)

CONTAINERS = [np.asarray, pd.DataFrame, pl.DataFrame]
RECALL_OF_0 = make_scorer(recall_score, pos_label=0)


@pytest.mark.parametrize(
    "arrange", [winner_first, sorted_by_another_metric, sorted_with_one_appended]
)
@pytest.mark.simulation
def test_leaderboards_are_true_at_the_promised_rate_as_arrays_pandas_and_polars(arrange):
    n, m, risk, delta = 100, 100, 0.047, 0.05
    rng, misses, if_trusted = np.random.RandomState(0), [], []
    for _ in range(50):
        wrong = rng.rand(n, m) < risk
        wrong = wrong[:, arrange(wrong, rng)]
        found = [certify(container(wrong)).risk_upper_bound for container in CONTAINERS]
        assert len(set(found)) == 1
        misses.append(risk > found[0])
        if_trusted.append(risk > bounds.ddwub_replay(wrong, fixed_order=True).upper_bound)
    assert not too_often(np.array(misses), delta=delta)
    assert too_often(np.array(if_trusted), delta=delta)


@settings(max_examples=25)
@given(tables_with_twins(), st.sampled_from([pd.DataFrame, pl.DataFrame, dict]))
def test_moving_named_columns_changes_neither_the_winner_nor_a_number(drawn, container):
    table, moved = drawn
    before = certify({f"model {j}": column for j, column in enumerate(table.T)})
    plain = bounds.ddwub_replay(table).upper_bound
    if dict(before.constructions)["ddwub"] == "steady-replay/1":  # few or sorted rows
        assert before.risk_upper_bound >= plain
    else:
        assert before.risk_upper_bound == plain
    columns = container({f"model {j}": table[:, j] for j in moved})
    for after in (
        certify(columns),
        certify_predictions(np.zeros(len(table), dtype=int), columns),
        certify_predictions(
            np.zeros(len(table), dtype=int), columns, scoring=RECALL_OF_0, classes=[0, 1]
        ),
    ):
        assert (after.best_name, after.bounds) == (before.best_name, before.bounds)
        assert after.ranking()["name"].tolist() == before.ranking()["name"].tolist()
        assert Certificate.from_json(after.to_json()) == after


class Column(ClassifierMixin, BaseEstimator):
    """Predicts one column of X."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return np.asarray(X)[:, self.column].astype(int)


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_selector_treats_frozen_models_like_a_table_of_their_losses(container):
    rng, y = np.random.RandomState(0), np.arange(100) % 2
    wrong = np.column_stack([rng.permutation(100) < 2 for _ in range(12)])
    X = container(np.column_stack([y[:, None] ^ wrong, rng.rand(100)]))
    expected = bounds.ddwub_replay(wrong)
    for order in (range(12), rng.permutation(12)):
        models = [FrozenEstimator(Column(j).fit(X, y)) for j in order]
        search = DDWUBSelector(models, random_state=0).fit(X, y)
        assert search.best_estimator_.column == expected.index
        assert search.certificate_.best_index == search.best_index_
        assert search.risk_upper_bound_ == expected.upper_bound


def test_among_trainable_models_a_frozen_one_gains_nothing_from_its_position():
    rng, y = np.random.RandomState(0), np.arange(200) % 2
    wrong = np.column_stack([rng.permutation(100) < k for k in (2, 3, 3, 3, 3, 3)])
    X = np.column_stack([y[:, None] ^ np.vstack([wrong, wrong]), rng.rand(200)])
    models = [FrozenEstimator(Column(0).fit(X, y)), *map(Column, range(1, 6))]
    for order in (models, models[::-1]):
        search = DDWUBSelector(order, random_state=0)
        search.fit(X[:100], y[:100], X_holdout=X[100:], y_holdout=y[100:])
        assert search.risk_upper_bound_ == bounds.ddwub_replay(wrong).upper_bound
