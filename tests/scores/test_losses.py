import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sklearn_ddwub import bounds
from sklearn_ddwub._scores import Objective
from sklearn_ddwub._scores.measurements import MeanLoss
from sklearn_ddwub.losses import (
    AbsoluteError,
    BrierLoss,
    CostMatrix,
    CustomLoss,
    LogLoss,
    SquaredError,
    ToleranceLoss,
    TopKLoss,
    ZeroOneLoss,
)

ABC = ["a", "b", "c"]
PROBABILITIES = [[0.7, 0.2, 0.1], [0.0, 0.5, 0.5]]


def difference(y_true, y_pred):
    return y_true - y_pred


@pytest.mark.parametrize(
    ("loss", "y_true", "y_pred", "expected"),
    [
        (ZeroOneLoss(), [[1, 0], [1, 1]], [[1, 0], [1, 0]], [0, 1]),
        (ZeroOneLoss(), sparse.csr_array([[1, 0], [1, 1]]), [[1, 0], [1, 0]], [0, 1]),
        (CostMatrix([[-1, 2], [9, 0]], ["y", "x"]), ["y", "x", "y"], ["y", "y", "x"], [-1, 9, 2]),
        (AbsoluteError(4), [[0, 0], [0, 0]], [[1, 9], [-2, np.inf]], [2.5, 3]),
        (SquaredError(4), [[0, 0], [0, 0]], [[1, 9], [1e200, 0]], [2.5, 2]),
        (AbsoluteError(9), np.uint8([1, 5]), np.uint8([5, 1]), [4, 4]),
        (SquaredError(99), [[1], [2]], [3, 5], [4, 9]),
        (SquaredError(99), [1, 2], [[3], [5]], [4, 9]),
        (ToleranceLoss(1), [[0, 0], [0, 0]], [[1, -1], [0, 1.5]], [0, 1]),
        (CustomLoss(difference, (-3, 3)), [1, 2], [[4], [0]], [-3, 2]),
        (LogLoss(3), ["b", "a"], PROBABILITIES, [-np.log(0.2), 3]),
        (BrierLoss(halved=False), ["a", "c"], PROBABILITIES, [0.14, 0.5]),
        (TopKLoss(1), ["a", "b"], PROBABILITIES, [0, 1]),
        # A label that the model never saw.
        (LogLoss(3), ["z", "z"], PROBABILITIES, [3, 3]),
        (BrierLoss(halved=False), ["z", "z"], PROBABILITIES, [1.54, 1.5]),
        (TopKLoss(3), ["z", "c"], PROBABILITIES, [1, 0]),
    ],
)
def test_losses_match_values_worked_by_hand(loss, y_true, y_pred, expected):
    for each in (loss, copy.deepcopy(loss), pickle.loads(pickle.dumps(loss))):
        assert each == loss
        np.testing.assert_allclose(each.per_row(y_true, y_pred, classes=ABC), expected)


def test_columns_follow_the_model_s_classes():
    losses = LogLoss().per_row(["a", "c"], [[0.25, 0.75], [0.25, 0.75]], classes=["c", "a"])
    np.testing.assert_allclose(losses, -np.log([0.75, 0.25]))


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        lambda labels: np.array(labels)[:, None],
        lambda labels: np.array(labels, dtype=object),
        lambda labels: pd.Series(labels, index=[9, 3, 3]),
        lambda labels: pd.Series(labels).astype("category"),
        lambda labels: pd.DataFrame({"y": labels}).convert_dtypes(),
        pl.Series,
        lambda labels: pl.DataFrame({"y": labels}),
    ],
)
@pytest.mark.parametrize(("no", "yes"), [(0, 1), ("no", "yes"), (False, True)])
def test_any_container_gives_the_losses_of_plain_labels(wrap, no, yes):
    truth = wrap([no, yes, yes])
    assert ZeroOneLoss().per_row(truth, np.array([no, no, yes])).tolist() == [0, 1, 0]
    assert BrierLoss().per_row(truth, [0, 0, 0.5], classes=[no, yes]).tolist() == [0, 1, 0.25]


@pytest.mark.parametrize(
    ("loss", "y_true", "y_pred", "message"),
    [
        (ZeroOneLoss(), pd.array([1, None]), [1, 1], "y has missing values.*row 1"),
        (ZeroOneLoss(), ["1", "0"], [1, 0], "Text labels never equal numeric"),
        (ZeroOneLoss(), [1, 0], [[1, 0], [0, 1]], r"shape \(2, 2\), but y has shape \(2,\)"),
        (SquaredError(1), [1, 0], [1, np.nan], "prediction has missing values"),
        (SquaredError(1), [1, np.inf], [1, 1], "infinite"),
        (SquaredError(1), ["a", "b"], [1, 1], "needs numbers"),
        (SquaredError(), [1, 0], [1, 1], r"SquaredError\(cap=...\)"),
        (CostMatrix([[0, 1], [1, 0]], [0, 1]), [0, 2], [0, 0], "no cost for the label 2"),
        (BrierLoss(), ["a", "b"], [[2, -1, 0], [1, 0, 0]], "needs probabilities"),
        (BrierLoss(), ["a", "b"], [[1, 0], [1, 0]], "3 classes"),
        (CustomLoss(difference, (0, 1)), [1, 5], [1, 1], r"row 1 is 4.0, outside"),
        (CustomLoss(lambda y, p: y * np.nan, (0, 1)), [1, 5], [1, 1], "missing values"),
        (CustomLoss(lambda y, p: 0.5, (0, 1)), [1, 5], [1, 1], "not their mean"),
    ],
)
def test_bad_data_is_refused_by_name(loss, y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        loss.per_row(y_true, y_pred, classes=ABC)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SquaredError(cap=0), "positive, finite"),
        (lambda: LogLoss(cap=np.inf), "positive, finite"),
        (lambda: AbsoluteError(1, limit="bentkus"), "limit must be"),
        (lambda: ToleranceLoss(-1), "at least 0"),
        (lambda: TopKLoss(0), "positive integer"),
        (lambda: CostMatrix([[0, 1, 2], [1, 0, 2]]), "square"),
        (lambda: CostMatrix([[0, 1], [1, 0]], ABC), "as many distinct labels"),
        (lambda: CustomLoss(difference), "loss_range must be"),
        (lambda: CustomLoss(difference, (0, np.inf)), "loss_range must be"),
    ],
)
def test_bad_options_are_refused_by_name(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_the_histogram_rounds_each_loss_up_and_barely(losses):
    rounded = MeanLoss.of(np.array(losses), 0.0, 1.0, "gaffke").rounded_losses()
    assert (np.sort(losses) <= rounded).all()
    assert (rounded <= np.minimum(1, np.sort(losses) * (1 + 2**-12) + 2**-40)).all()


@pytest.mark.parametrize("limit", ["gaffke", "kl", "hoeffding"])
def test_limits_are_those_of_the_rescaled_losses(limit):
    unit = np.random.default_rng(0).beta(1, 5, 200)
    expected = {
        "gaffke": bounds.gaffke_upper(unit, 0.01),
        "kl": bounds.kl_upper(unit.sum(), 200, 0.01),
        "hoeffding": bounds.hoeffding_upper(unit.sum(), 200, 0.01),
    }
    target = Objective(CustomLoss(difference, (-2, 8), limit=limit))
    measurement = target.measure(10 * unit - 2, np.zeros(200), classes=None)
    assert 0 <= (measurement.upper_limit(0.01) + 2) / 10 - expected[limit] + 1e-12 < 1e-4
    assert measurement.upper_limit(0) == 8


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    "loss",
    [
        ZeroOneLoss(),
        CostMatrix(np.abs(np.subtract.outer(range(8), range(8))) ** 3, range(8)),
        AbsoluteError(100),
        SquaredError(100),
        ToleranceLoss(0.6),
    ],
)
def test_the_constant_baseline_matches_a_search_over_constants(loss, grouped):
    rng = np.random.default_rng(1)
    target = Objective(loss, grouped)
    truth = target.prepare(np.minimum(7, rng.poisson(2, 60)))
    groups = np.maximum(0, np.arange(60) - 50) if grouped else None
    constants = range(8) if isinstance(loss, CostMatrix) else np.linspace(0, 7, 701)
    risks = [
        target.measure(truth, np.full(60, c), classes=None, groups=groups).risk for c in constants
    ]
    assert target.constant_risk(truth, groups) == pytest.approx(min(risks), abs=1e-4)
