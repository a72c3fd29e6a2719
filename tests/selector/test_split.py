"""Which rows are held out, and how groups fall into folds."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GroupKFold

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._findings import Findings
from sklearn_ddwub._fit.cv import read_cv
from sklearn_ddwub._fit.splits import Folding, HoldoutChooser, split_seed
from sklearn_ddwub._search import Data, Rows
from sklearn_ddwub.bounds import clopper_pearson_upper

DELTA, RISK = 0.05, 0.22


def seed_of(X, y, *, groups=None, are_classes=True, random_state=0):
    return split_seed(random_state, Rows(X, y, groups=groups), are_classes=are_classes)


def planned(rows, seed, cv=None, *, classifier=False):
    data, no_copies = Data(rows, None), SimpleNamespace(find_copies=lambda: None)
    folding = Folding() if cv is None else read_cv(cv, data, {}, classifier=classifier)
    holdout = HoldoutChooser(data, no_copies, seed).choose(folding, 0.25, only_frozen=False)
    return holdout.with_folds(folding, rows.groups, Findings())


def sorted_rows(rng, n, by):
    """Draw i.i.d. rows, sort them, and say which a model with the risk RISK gets wrong."""
    difficulty = np.sort(rng.random(n))
    wrong, X = difficulty > 1 - RISK, rng.normal(size=(n, 1))
    if by == "difficulty":  # the features are in order too, and so is all of the loss
        return difficulty[:, None], difficulty > 0.5, wrong
    return X, wrong if by == "class" else difficulty, wrong


@pytest.mark.parametrize("by", ["class", "target", "difficulty"])
@pytest.mark.simulation
def test_sorted_rows_are_false_at_most_delta_of_the_time_but_not_under_a_constant_seed(by):
    rng, too_often = np.random.default_rng(0), {"derived": [], "constant": []}
    for n, step, random_state in [(150, 1, 42), (300, -1, 42), (1000, -1, 0), (1000, 1, 0)]:
        false = dict.fromkeys(too_often, 0)
        for _ in range(150):
            X, y, wrong = (each[::step] for each in sorted_rows(rng, n, by))
            derived = seed_of(X, y, are_classes=by != "target", random_state=random_state)
            for name, seed in {"derived": derived, "constant": random_state}.items():
                losses = wrong[planned(Rows(X, y), seed).holdout.test]
                false[name] += clopper_pearson_upper(losses.sum(), len(losses), DELTA) < RISK
        for name, count in false.items():
            too_often[name].append(binomtest(count, 150, DELTA, "greater").pvalue < 1e-3)
    assert not any(too_often["derived"])
    assert any(too_often["constant"])


def test_the_selector_holds_out_a_fair_sample_of_rows_that_are_sorted_by_class():
    rng, false = np.random.default_rng(8), 0
    for _ in range(60):
        X, y, _ = (each[::-1] for each in sorted_rows(rng, 1000, "class"))
        false += DDWUBSelector(DummyClassifier()).fit(X, y).risk_upper_bound_ < RISK
    assert binomtest(false, 60, DELTA, "greater").pvalue > 1e-3


def targets(kind, rng, n=400):
    """Give targets in no order, and whether they are classes."""
    labels = rng.integers(3, size=n)
    return {
        "classes": (labels, True),
        "names": (np.array(["z", "a", "m"])[labels], True),
        "labels": (np.eye(3, dtype=int)[labels], True),
        "numbers": (rng.normal(size=n), False),
        "outputs": (rng.normal(size=(n, 1)) * [1, -2], False),
    }[kind]


@pytest.mark.parametrize("kind", ["classes", "names", "labels", "numbers", "outputs"])
@pytest.mark.parametrize("order", ["none", "rising", "falling", "nearly"])
def test_the_features_move_the_split_only_if_the_targets_are_in_order(kind, order):
    rng = np.random.default_rng(1)
    y, are_classes = targets(kind, rng)
    if order != "none":
        y = y[np.lexsort(y.reshape(len(y), -1).T)][:: -1 if order == "falling" else 1]
    if order == "nearly":
        moved = rng.choice(len(y), 40, replace=False)
        y[moved] = y[rng.permutation(moved)]
    seeds = {seed_of(rng.normal(size=(400, 2)), y, are_classes=are_classes) for _ in range(3)}
    assert len(seeds) == (1 if order == "none" else 3)


def test_a_rare_class_among_many_unsorted_rows_is_enough():
    y = np.isin(np.arange(40_000), [7, 19_001, 30_002])
    rng = np.random.default_rng(0)
    assert seed_of(rng.random((40_000, 1)), y) == seed_of(rng.random((40_000, 1)), y)


@pytest.mark.parametrize("in_order", [False, True])
def test_blocks_of_groups_need_the_features_only_if_the_groups_are_in_order(in_order):
    rng, groups = np.random.default_rng(2), np.arange(100).repeat(8)
    labels = rng.integers(2, size=100)
    y = (np.sort(labels) if in_order else labels)[groups]
    seeds = {seed_of(rng.normal(size=(800, 2)), y, groups=groups) for _ in range(3)}
    assert len(seeds) == (3 if in_order else 1)


@pytest.mark.parametrize("kind", ["text", "wide and sparse"])
def test_features_without_useful_ranks_still_move_the_split(kind):
    def features(rng):
        if kind == "text":
            return [f"note {each}" for each in rng.integers(10**9, size=200)]
        cells = np.arange(200), rng.integers(50_000, size=200)
        return sparse.csr_array((np.ones(200), cells), shape=(200, 50_000))

    y = np.arange(200) < 50
    assert len({seed_of(features(np.random.default_rng(k)), y) for k in range(5)}) == 5


@pytest.mark.parametrize("features_in_order", [False, True])
def test_containers_class_names_and_last_digits_do_not_move_the_split(features_in_order):
    X, y = np.random.default_rng(3).normal(size=(300, 3)).round(1), np.arange(300) // 100
    X = np.sort(X, axis=0) if features_in_order else X
    frame, names = pd.DataFrame(X, np.arange(300)[::-1], list("abc")), np.array(list("zam"))[y]
    tables = [X.tolist(), frame, frame.convert_dtypes(), pl.DataFrame(X), sparse.csc_array(X)]
    tables += [pa.table(dict(zip("abc", X.T, strict=True))), X.astype("f4"), X * (1 + 1e-14)]
    labels = [y[:, None], y * 1.0, names, list(names), pd.Series(names, dtype="category")]
    seeds = {seed_of(table, y) for table in tables} | {seed_of(X, each) for each in labels}
    assert seeds == {seed_of(X, y)}


def test_the_seed_is_the_same_on_every_machine():
    rng = np.random.RandomState(0)
    X, y = rng.rand(50, 2), rng.rand(50)
    cases = [(X, y), (X, np.sort(y)), (np.sort(X, axis=0), np.sort(y))]
    assert [seed_of(*case, are_classes=False) for case in cases] == [
        2226288430,
        2715476399,
        512385036,
    ]


def test_random_state_none_ignores_numpys_global_seed_and_is_recorded():
    rng = np.random.default_rng(4)
    X, y = rng.normal(size=(200, 2)), rng.integers(2, size=200)

    def fitted(random_state):
        state = np.random.get_state()  # noqa: NPY002
        search = DDWUBSelector(DummyClassifier(), random_state=random_state).fit(X, y)
        np.random.set_state(state)  # noqa: NPY002
        return search.holdout_indices_.tolist(), search.certificate_.evidence.random_state

    held_out, recorded = fitted(None)
    assert fitted(None)[0] != held_out
    assert fitted(recorded)[0] == held_out


@pytest.mark.parametrize("classifier", [False, True])
@pytest.mark.parametrize("n_groups", [4, 6, 60, 3000])
def test_a_number_of_folds_keeps_groups_together(n_groups, classifier):
    rng = np.random.default_rng(5)
    groups = pd.factorize(rng.permutation(np.arange(n_groups).repeat(10)))[0]
    rows = Rows(np.zeros((len(groups), 1)), rng.integers(2, size=len(groups)), groups=groups)
    splits = planned(rows, 0, cv=5, classifier=classifier)
    assert len(splits.folds) == min(5, len(set(groups[splits.holdout.train])))
    for fold in splits.folds:
        assert not set(groups[fold.train]) & set(groups[fold.test])
        assert sorted([*fold.train, *fold.test]) == splits.holdout.train.tolist()


@pytest.mark.parametrize("cv", [None, 3])
def test_groups_that_are_all_distinct_are_plain_rows(cv):
    rng = np.random.default_rng(6)
    X, y = rng.normal(size=(200, 2)), rng.integers(2, size=200)
    search = DDWUBSelector(DummyClassifier(), {"strategy": ["prior", "most_frequent"]}, cv=cv)
    plain = search.fit(X, y).certificate_
    with warnings.catch_warnings(action="error"):
        assert search.fit(X, y, groups=rng.permutation(200)).certificate_ == plain


def test_a_splitter_still_gets_groups_that_are_all_distinct():
    X = np.random.default_rng(7).normal(size=(200, 2))
    search = DDWUBSelector(DummyRegressor(), cv=GroupKFold(3)).fit(X, X[:, 0], groups=range(200))
    assert search.n_splits_ == 3
    assert not search.certificate_.grouped
