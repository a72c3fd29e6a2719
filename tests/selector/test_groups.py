"""Scores that are no mean over the rows, measured on one row drawn from each group."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, recall_score

from sklearn_ddwub import Certificate, DDWUBSelector, certify_predictions
from sklearn_ddwub._scores.groups import RowDraw
from sklearn_ddwub.certificate._objectives import objective_of
from tests.grouped_cases import draw
from tests.selector.models import Column

SAMPLE = draw(0, 240)
Y, GROUPS, X = SAMPLE.y, SAMPLE.groups, SAMPLE.scores - 0.5
AMOUNTS = X[:, 0] + X[:, 1] / 2
COLUMNS = {"column": [0, 1, 2]}
PAIRS = np.arange(400) // 2, np.arange(400) % 2


def drawn(y, groups, random_state=0, fingerprint=None):
    rows = RowDraw(y, groups, y.dtype.kind == "f", random_state, fingerprint)
    return rows.take(np.arange(len(y)))


def drawn_by(search, y=Y):
    held_out, found = search.holdout_indices_, search.certificate_
    seeds = found.evidence.random_state, found.fingerprint
    return held_out[drawn(y[held_out], GROUPS[held_out], *seeds)]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 2)), min_size=1, max_size=30))
def test_each_group_gives_one_row_whatever_the_groups_and_classes_are_called(rows):
    groups, y = np.array(rows).T
    chosen = drawn(y, groups)
    assert sorted(groups[chosen]) == sorted(set(groups))
    assert np.array_equal(chosen, drawn(np.array(["z", "a", "m"])[y], 6 - groups))


def test_a_constant_seed_draws_each_position_equally_often_over_samples():
    groups, rng = np.arange(120) // 3, np.random.default_rng(0)
    places = np.array([drawn(rng.integers(2, size=120), groups) % 3 for _ in range(300)])
    counts = np.array([np.bincount(of_group, minlength=3) for of_group in places.T])
    assert stats.chisquare(counts.ravel(), ddof=39).pvalue > 1e-3


def test_the_rows_that_are_drawn_never_change():
    groups = np.arange(24) // 4
    assert drawn(np.arange(24) % 5, groups).tolist() == [2, 5, 9, 14, 16, 23]
    assert drawn(np.arange(24) * 7 % 11 / 2, groups, 3, "abc").tolist() == [1, 7, 11, 14, 17, 21]


@pytest.mark.parametrize("y", [PAIRS[1], PAIRS[0] // 70, PAIRS[0] / 7])
def test_regular_targets_let_the_features_move_the_draw_and_others_do_not(y):
    assert not np.array_equal(drawn(y, PAIRS[0], 0, "a"), drawn(y, PAIRS[0], 0, "b"))
    assert np.array_equal(drawn(Y, GROUPS, 0, "a"), drawn(Y, GROUPS, 0, "b"))


def test_the_line_between_regular_targets_and_others_never_moves():
    def may_repeat(n_reversed):
        groups, y = PAIRS
        is_reversed = np.isin(groups, 10 + 10 * np.arange(n_reversed))
        return RowDraw(y ^ is_reversed, groups, False, 0, None).may_repeat

    assert [may_repeat(n) for n in range(7)] == [True] * 5 + [False] * 2


def test_only_regular_targets_with_regular_predictions_need_a_seed_that_is_random():
    def asks(y, groups, *others):
        found = certify_predictions(y, np.column_stack([y, *others]), scoring="f1", groups=groups)
        return "drawn at random:" in str(found)

    assert asks(PAIRS[1], PAIRS[0])
    assert not asks(PAIRS[1], PAIRS[0], Y[:400])
    assert not asks(Y, GROUPS)
    assert not asks(PAIRS[1], np.arange(400))


@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc"])
def test_the_draw_from_matched_pairs_ignores_the_order_and_the_form_of_predictions(scoring):
    (groups, y), names = PAIRS, np.array(["no", "yes"])
    table = X[:400, :3] + y[:, None]
    other = 2 * table
    if scoring == "f1_macro":
        table, other = table > 0, names[1 * (table > 0)]
    found = certify_predictions(y, table, scoring=scoring, groups=groups)
    again = certify_predictions(names[y], other[:, ::-1], scoring=scoring, groups=-groups)
    assert found.empirical_risk == again.empirical_risk


def test_the_selector_draws_afresh_from_matched_pairs_and_can_be_repeated():
    (groups, y), sizes = PAIRS, set()
    for seed in range(4):
        features = np.random.default_rng(seed).normal(size=(400, 1)) + y[:, None]
        model = FrozenEstimator(Column().fit(features, y))
        found = DDWUBSelector(model, scoring="recall").fit(features, y, groups=groups).certificate_
        Certificate.from_json(found.to_json()).verify(model=model, X=features, y=y, groups=groups)
        sizes.add(found.evidence.selected.n_samples)
    assert len(sizes) > 1


@pytest.mark.parametrize(
    "scoring",
    [
        *("roc_auc", "average_precision", "sensitivity", "f1", "npv", "f1_macro"),
        *("balanced_accuracy", "matthews_corrcoef", "neg_median_absolute_error"),
    ],
)
def test_the_certificate_is_that_of_the_drawn_rows(scoring):
    y, table = (AMOUNTS, X[:, :3]) if "error" in scoring else (Y, (X[:, :3] > 0).astype(int))
    if scoring in ("roc_auc", "average_precision"):
        table = np.where(X[:, :3] > 2, np.inf, X[:, :3].round(1))
    baseline = None if scoring in ("average_precision", "matthews_corrcoef") else 2
    options = {"scoring": scoring, "baseline": baseline, "random_state": 5}
    found, rows = certify_predictions(y, table, groups=GROUPS, **options), drawn(y, GROUPS, 5)
    expected = certify_predictions(y[rows], table[rows], **options)
    pd.testing.assert_frame_equal(found.claims, expected.claims)
    assert (found.best_index, found.constant_risk) == (expected.best_index, expected.constant_risk)
    assert set(expected.remarks) < set(found.remarks)
    assert found.score_lower_bound == expected.score_lower_bound is not None
    assert "for a random row of a new group" in found.claim
    assert Certificate.from_json(found.to_json()).verify() == found


def test_a_subgroup_has_one_row_of_each_group_that_has_any_there():
    late, ones = SAMPLE.places >= 10, np.ones(len(Y), int)
    found = certify_predictions(
        ones, late.astype(int), scoring="recall", classes=[0, 1], groups=GROUPS, subgroups=late
    )
    claims = found.claims[["observed", "n_samples"]].to_numpy().tolist()
    assert claims[1:] == [[0, 240], [1, len(set(GROUPS[late]))]]


@pytest.mark.parametrize(
    "options", [{}, {"cv": 3}, pytest.param({"n_jobs": 2}, marks=pytest.mark.processes)]
)
def test_every_claim_of_a_search_is_measured_on_the_same_rows(options):
    search = DDWUBSelector(
        LogisticRegression(),
        {"C": [1e-3, 1e-2, 1]},
        scoring=["roc_auc", "f1", "accuracy"],
        refit="roc_auc",
        require={"recall": 0.2},
        baseline=LogisticRegression(C=1e-4),
        random_state=3,
        **options,
    ).fit(X, Y, groups=GROUPS)
    rows, held_out, found = drawn_by(search), search.holdout_indices_, search.certificate_
    auc, recall, f1 = (
        get_scorer(name)(search.best_estimator_, X[rows], Y[rows])
        for name in ("roc_auc", "recall", "f1")
    )
    is_right = pd.Series(search.predict(X[held_out]) == Y[held_out])
    accuracy = is_right.groupby(GROUPS[held_out]).mean().mean()
    train = search.train_indices_
    baseline = search.baseline.fit(X[train], Y[train])
    gain = auc - get_scorer("roc_auc")(baseline, X[rows], Y[rows])
    assert found.claims["observed"].tolist() == pytest.approx([auc, recall, f1, accuracy, gain])
    assert search.empirical_risk_ == pytest.approx(1 - auc)
    assert search.score_lower_bound_ == pytest.approx(found.claims.loc[0, "bound"])
    given = {"X": X[held_out], "y": Y[held_out], "groups": GROUPS[held_out]}
    assert Certificate.from_json(found.to_json()).verify(model=search, **given) == found


def test_the_drawn_rows_select_and_best_score_is_on_all_rows():
    # The first candidate is right in the large groups, which have most rows but are the fewer.
    groups = np.arange(200).repeat(np.tile([1, 1, 1, 1, 20], 40))
    is_large, y = np.bincount(groups)[groups] > 1, Y[: len(groups)]
    features = np.where(np.column_stack([is_large, ~is_large]) == y[:, None], 1, -1)
    features = features * np.random.default_rng(0).uniform(1, 2, features.shape)
    search = DDWUBSelector(Column(), {"column": [0, 1]}, scoring="recall", holdout=0.8)
    search.fit(features, y, groups=groups)
    assert (search.best_index_, search.cv_results_["rank_test_score"].argmin()) == (1, 0)
    rows = search.holdout_indices_
    assert search.best_score_ == recall_score(y[rows], search.predict(features[rows]))


@pytest.mark.parametrize("cv", [None, 3])
def test_r2_takes_its_constant_from_the_training_rows_and_gives_intervals(cv):
    features = X[:, [0, 2]]
    search = DDWUBSelector(Ridge(), {"alpha": [1, 1e5]}, scoring="r2", cv=cv)
    found = search.fit(features, AMOUNTS, groups=GROUPS).certificate_
    rows, criterion = drawn_by(search, AMOUNTS), found.deciding.criterion
    assert criterion.constant == pytest.approx(AMOUNTS[search.train_indices_].mean())
    errors = abs(AMOUNTS[rows] - search.predict(features[rows]))
    own = np.minimum(errors, criterion.cap)
    constant = np.minimum(abs(AMOUNTS[rows] - criterion.constant), criterion.constant_cap)
    assert found.empirical_risk == pytest.approx(own @ own / (constant @ constant))
    assert np.median(errors) < found.error_quantile(0.5) < errors.max()


def test_memory_keeps_no_measurement_of_another_draw(tmp_path):
    split = [(np.flatnonzero(GROUPS < 100), np.flatnonzero(GROUPS >= 100))]

    def claims(**options):
        search = DDWUBSelector(Column(), COLUMNS, scoring="f1", cv=split, **options)
        return search.fit(X, Y, groups=GROUPS).certificate_.claims

    first = claims(memory=tmp_path)
    assert claims(memory=tmp_path).equals(first)
    other = claims(memory=tmp_path, random_state=1)
    assert other.equals(claims(random_state=1))
    assert other.loc[0, "observed"] != first.loc[0, "observed"]


def test_a_prediction_is_checked_on_the_rows_that_are_not_drawn_too():
    objective = objective_of(certify_predictions(Y, Y, scoring="f1").deciding, grouped=True)
    gap = np.setdiff1d(np.arange(len(Y)), drawn(Y, GROUPS))[0]
    with pytest.raises(ValueError, match="missing values"):
        objective.measure(
            Y, np.where(np.arange(len(Y)) == gap, np.nan, Y), classes=None, groups=GROUPS
        )
    with pytest.raises(ValueError, match="predictions for"):
        objective.measure(Y, np.append(Y, 1), classes=None, groups=GROUPS)
