"""Tables of trained candidates come sorted in every way, and their order cannot matter."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import make_scorer, recall_score

from sklearn_ddwub import Certificate, bounds, certify, certify_predictions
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
    assert before.risk_upper_bound == bounds.ddwub_replay(table).upper_bound
    columns = container({f"model {j}": table[:, j] for j in moved})
    for after in (
        certify(columns),
        certify_predictions(np.zeros(len(table), dtype=int), columns),
        certify_predictions(np.zeros(len(table), dtype=int), columns, scoring=RECALL_OF_0),
    ):
        assert (after.best_name, after.bounds) == (before.best_name, before.bounds)
        assert after.ranking()["name"].tolist() == before.ranking()["name"].tolist()
        assert Certificate.from_json(after.to_json()) == after
