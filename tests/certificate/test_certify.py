import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse, stats

from sklearn_ddwub import Certificate, bounds, certify, certify_counts, certify_predictions
from sklearn_ddwub._certify import inputs as _inputs
from sklearn_ddwub.losses import CustomLoss, SquaredError

WRONG = np.random.default_rng(0).random((300, 3)) < [0.2, 0.1, 0.12]
FRAME = pd.DataFrame(WRONG, columns=["a", "b", "c"], index=np.linspace(5, 0, 300))


@pytest.mark.parametrize(
    ("bound", "expected"),
    [("ddwub", 0.1203), ("ub", 0.1253), ("bonferroni", 0.1238), ("ddwub-gibbs", 0.1218)],
)
def test_counts_give_the_reference_values(bound, expected):
    found = certify_counts([200] * 5 + [260] * 15 + [700] * 80, 2000, bound=bound)
    assert round(found.risk_upper_bound, 4) == expected
    assert (found.best_index, found.n_candidates, found.empirical_risk) == (0, 100, 0.1)


def test_names_and_priors_are_matched_by_key():
    errors, prior = pd.Series({"a": 100, "b": 98}, dtype="Int64"), {"b": 1, "a": 9}
    found = certify_counts(errors, 1000, prior=prior)
    assert (found.best_name, found.names) == ("a", ("a", "b"))
    assert found.risk_upper_bound == pytest.approx(stats.beta.isf(0.045, 101, 900))
    assert found == certify_counts(dict(errors), 1000, prior=[0.09, 0.01])
    with pytest.raises(ValueError, match=r"differs in \['b', 'c'\]"):
        certify_counts(errors, 1000, prior={"a": 1, "c": 1})


@pytest.mark.parametrize(
    "losses",
    [
        FRAME,
        FRAME.astype({"a": "Int8", "b": "boolean", "c": float}),
        FRAME.astype(int).astype("category"),
        FRAME.to_dict("series"),
        pl.DataFrame(WRONG, schema=["a", "b", "c"]),
        sparse.coo_matrix(WRONG),
        WRONG.astype(int).tolist(),
    ],
    ids=lambda losses: type(losses).__name__,
)
@pytest.mark.parametrize("loss_range", [None, (0, 1)])
def test_any_table_in_any_blocks_gives_the_result_of_a_plain_array(losses, loss_range, monkeypatch):
    expected = certify(WRONG, names=list("abc"), loss_range=loss_range)
    monkeypatch.setattr(_inputs, "_CELLS_PER_BLOCK", 200)
    names = None if hasattr(losses, "columns") or isinstance(losses, dict) else expected.names
    assert certify(losses, names=names, loss_range=loss_range) == expected


def test_losses_and_predictions_get_the_replay_bound():
    expected = bounds.ddwub_replay(WRONG, delta=0.1, random_state=3).upper_bound
    assert certify(WRONG, delta=0.1, random_state=3).risk_upper_bound == expected
    labels = FRAME.map({False: "cat", True: "dog"}.get)
    found = certify_predictions(["cat"] * 300, labels, delta=0.1, random_state=3)
    assert (found.best_name, found.risk_upper_bound) == ("b", expected)


@pytest.mark.parametrize("prior", [None, [5, 0, 1]])
@pytest.mark.parametrize("limit", ["gaffke", "kl", "hoeffding"])
def test_real_losses_agree_with_the_same_loss_on_predictions(limit, prior):
    losses = np.random.default_rng(1).beta(1, [9, 10, 8], (200, 3)) * 7 - 2
    found = certify(losses, loss_range=(-2, 5), limit=limit, prior=prior)
    loss = CustomLoss(lambda y_true, y_pred: y_pred, (-2, 5), limit=limit)
    assert found.bounds == certify_predictions(np.zeros(200), losses, loss=loss, prior=prior).bounds
    assert found.empirical_risk == pytest.approx(losses[:, found.best_index].mean())
    assert prior is None or found.best_index != 1


def test_the_two_likely_mistakes_show_at_a_glance():
    assert "Check the input" not in str(certify(WRONG))
    for table in (WRONG, ~WRONG):  # on a hard benchmark, most answers are rightly wrong
        assert "read as losses: 1 is wrong" in str(certify(table))
        assert "read as scores: 1 is right" in str(certify(table, greater_is_better=True))
        assert "Check the input" not in str(certify(table))
    assert "correct answers" in str(certify_counts([910, 880], 1000))
    assert "transposed" in str(certify(WRONG.T))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: certify_counts({"a": 5, "b": 101}, 100), "'b', 101, is above n_samples=100"),
        (lambda: certify_counts([0.1, 0.2], 100), "not rates"),
        (lambda: certify_counts([1, None], 100), "candidate 1, nan, is missing"),
        (lambda: certify_counts([-1], 100), "negative"),
        (lambda: certify_counts([], 100), "at least one"),
        (lambda: certify_counts(WRONG[:, 0], 300), "one model's losses"),
        (lambda: certify_counts(WRONG, 300), "use certify"),
        (lambda: certify_counts([1, 2], [100, 200]), "one whole number for all"),
        (lambda: certify_counts([1, 2], 100, bound="ddwub-gibbs", prior=[1, 1]), "does not apply"),
        (lambda: certify(FRAME / 2), r"'\w' in row \d+ is 0.5, not 0 or 1.*loss_range"),
        (lambda: certify(FRAME * 2, loss_range=(0, 1)), "outside loss_range"),
        (lambda: certify([[0, np.nan]]), "candidate 1 in row 0 is missing"),
        (lambda: certify([[0, np.nan]], loss_range=(0, 1)), "is missing"),
        (lambda: certify(FRAME.assign(id="row")), "numbers only"),
        (lambda: certify(WRONG[:0]), "at least one of each"),
        (lambda: certify(WRONG.T, names=list("abc")), "transposed"),
        (lambda: certify(WRONG, limit="kl"), "pass loss_range"),
        (lambda: certify(WRONG, random_state=None), "non-negative integer"),
        (lambda: certify_predictions(WRONG[:, 0], WRONG.T), "3 predictions for 300 rows"),
        (lambda: certify_predictions([0, 1], [0.2, 0.9]), "there are fractions"),
        (
            lambda: certify_predictions([0, 1], [0, 1], scoring="explained_variance"),
            "cannot be certified",
        ),
        (lambda: certify_predictions(["a"], [0.5], scoring="roc_auc"), "pass classes"),
        (lambda: certify_predictions([1], [1], scoring="neg_mean_squared_error"), r"\(cap="),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("scoring", ["precision", "recall", "f1", "jaccard", "roc_auc"])
def test_no_positives_give_the_trivial_bound(scoring):
    found = certify_predictions(np.zeros(50), np.zeros((50, 2)), scoring=scoring, classes=[0, 1])
    assert (found.score_lower_bound, found.risk_lower_bound, found.empirical_risk) == (0, 0, 1)
    assert (found.interval(), found.excess_risk_bound()) == ((0, 1), pytest.approx(1))
    assert Certificate.from_json(found.to_json()).verify() == found


def test_constant_predictions_and_targets_give_finite_bounds():
    tied = certify_predictions(WRONG[:, 0], np.full((300, 2), 0.5), scoring="roc_auc")
    assert 0.3 < tied.score_lower_bound < tied.empirical_risk == 0.5
    exact = certify_predictions(np.ones(100), np.ones(100), loss=SquaredError(cap=4))
    assert exact.risk_upper_bound == pytest.approx(4 * (1 - 0.05 ** (1 / 100)))


def test_the_share_of_rows_at_the_cap_is_reported():
    found = certify_predictions(np.zeros(8), np.arange(8), loss=SquaredError(cap=36))
    assert "capped squared error (errors capped at 6)" in found.claim
    assert "cap was reached on 2 of the 8 held-out rows (25%)" in str(found)
    assert found.score_lower_bound is None


@settings(max_examples=40)
@given(
    arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=20)),
    st.sampled_from([None, (0, 1)]),
    st.sampled_from([1e-12, 0.05, 0.3]),
)
def test_any_small_table_gives_ordered_bounds_that_survive_storage(losses, loss_range, delta):
    found = certify(losses, loss_range=loss_range, delta=delta)
    assert losses[:, found.best_index].sum() == losses.sum(axis=0).min()
    assert 0 <= found.risk_lower_bound <= found.empirical_risk <= min(found.bounds.values())
    assert found.risk_upper_bound <= found.bounds["ub"] * (1 + 1e-9) <= 1 + 1e-9
    assert Certificate.from_json(found.to_json()).verify() == found
