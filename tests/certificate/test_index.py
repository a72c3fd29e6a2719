"""The certify functions look for subjects and time in the index of what they are given."""

import numpy as np
import pandas as pd
import pytest

from sklearn_ddwub import NotCertifiedError, certify, certify_predictions
from sklearn_ddwub.losses import AbsoluteError

RNG = np.random.default_rng(0)
WRONG = pd.DataFrame(RNG.random((600, 2)) < 0.25, columns=["a", "b"]).rename_axis("question")
THREE_RUNS = pd.concat([WRONG] * 3)
DAYS = pd.date_range("2020", periods=600)
WALK = pd.Series(RNG.normal(size=600).cumsum(), DAYS)
CALLS = {
    "table": lambda table, **options: certify(table, **options),
    "mapping": lambda table, **options: certify(dict(table.items()), **options),
    "y_true": lambda table, **options: certify_predictions(
        table["a"], table["b"].to_numpy(), **options
    ),
    "predictions": lambda table, **options: certify_predictions(
        table["a"].to_numpy(), table[["b"]], **options
    ),
}
with_each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@with_each_call
def test_repeated_labels_are_subjects(call):
    with pytest.raises(NotCertifiedError, match=r"'question' look like subjects.*`groups`"):
        call(THREE_RUNS)
    assert call(THREE_RUNS, groups=THREE_RUNS.index).n_samples == 600


@with_each_call
def test_assume_iid_skips_the_checks_and_is_listed(call):
    assert any("assume_iid" in each for each in call(THREE_RUNS, assume_iid=True).assumptions)
    assert not any("assume_iid" in each for each in call(WRONG).assumptions)


@with_each_call
def test_labels_that_repeat_without_a_correlation_change_nothing(call):
    assert call(WRONG.set_axis(np.arange(600) % 200)).to_json() == call(WRONG).to_json()


@with_each_call
def test_a_clock_without_a_correlation_narrows_the_scope(call):
    assert "period which the rows cover" in str(call(WRONG.set_axis(DAYS)))
    assert "period which the rows cover" not in str(call(WRONG))


def test_a_series_in_time_is_refused():
    with pytest.raises(NotCertifiedError, match="targets of neighbouring rows"):
        certify_predictions(WALK, {"flat": WALK * 0}, loss=AbsoluteError(cap=50))
    with pytest.raises(NotCertifiedError, match="results of neighbouring rows"):
        certify(WALK.abs(), loss_range=(0, 100))


def test_a_level_that_is_passed_as_subgroups_is_no_subject():
    topics = np.arange(600) % 20
    table = pd.DataFrame({"a": topics < 5}, index=topics)
    with pytest.raises(NotCertifiedError, match="subjects"):
        certify(table)
    assert certify(table, subgroups=topics).n_samples == 600
