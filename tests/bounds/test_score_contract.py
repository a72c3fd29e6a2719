"""What every limit for a score promises, whatever its construction."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sklearn_ddwub import bounds

from . import score_oracles

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


class Limit(NamedTuple):
    """A limit, with its arguments and its observed value read from a confusion table."""

    function: Callable
    arguments: Callable
    observed: Callable
    trivial: float
    best: float


def scores(table):
    return tuple(np.repeat(np.arange(len(table)), row) for row in (table[-1], table[0]))


def observed_auc(table):
    return score_oracles.auc(*scores(table))


def recalls(table):
    return table.diagonal(), table.sum(axis=1)


def mean_recall(table):
    return np.mean(np.divide(*recalls(table)))


def first_class(table):
    return table[0, 0], table[1:, 0].sum(), table[0, 1:].sum()


def first_f2(table):
    return score_oracles.class_fbeta(table, 2)[0]


def losses(table):
    return tuple(np.repeat(np.nonzero(table), table[table > 0], axis=1) / len(table))


def gains(table):
    return (np.subtract(*losses(table)),)


def median(table):
    return np.quantile(*gains(table), 0.5, method="inverted_cdf")


def paired_scores(table):
    """The baseline ranks by the remainder of the model's score."""
    positives, negatives = scores(table)
    own = np.append(positives, negatives)
    return np.arange(own.size) < positives.size, own, own % 3 % 2


def auc_gain(table):
    labels, *both = paired_scores(table)
    return np.subtract(*(score_oracles.auc(each[labels], each[~labels]) for each in both))


def paired_recalls(table):
    """The model is right on the diagonal, and the baseline below it."""
    return table.diagonal(), np.tril(table, -1).sum(axis=1), table.sum(axis=1)


def recall_gain(table):
    won, lost, sizes = paired_recalls(table)
    return np.mean((won - lost) / sizes)


def paired_predictions(table):
    true, said = np.indices(table.shape).reshape(2, -1)
    kinds = 4 * (true == 0) + 2 * (said == 0) + (said == true)
    return (np.bincount(kinds, table.ravel(), minlength=8).reshape(2, 2, 2),)


def fbeta_gain(beta):
    def observed(table):
        [cells] = paired_predictions(table)
        return np.subtract(*(score_oracles.class_fbeta(cells.sum(k), beta)[1] for k in (2, 1)))

    return Limit(partial(bounds.fbeta_gain_lower, beta=beta), paired_predictions, observed, -1, 1)


def of_table(function, observed, trivial, best):
    return Limit(partial(function, seed=5), lambda table: (table,), observed, trivial, best)


def class_scores(table):
    """Score each row's predicted class 1, and the others 0. There are two classes at least."""
    true, predicted = np.repeat(np.nonzero(table), table[table > 0], axis=1)
    return true, predicted[:, None] == np.arange(max(2, len(table)))


def of_classes(function, average=None):
    observed = average and (lambda table: score_oracles.class_auc(*class_scores(table), average))
    return Limit(function, class_scores, observed, 0, 1)


LIMITS = {
    "auc_lower": Limit(bounds.auc_lower_from_scores, scores, observed_auc, 0, 1),
    "auc_upper": Limit(bounds.auc_upper_from_scores, scores, observed_auc, 1, 0),
    "mean_rate_lower": Limit(bounds.mean_rate_lower, recalls, mean_recall, 0, 1),
    "mean_rate_upper": Limit(bounds.mean_rate_upper, recalls, mean_recall, 1, 0),
    "fbeta_lower": Limit(partial(bounds.fbeta_lower, beta=2), first_class, first_f2, 0, 1),
    "fbeta_upper": Limit(partial(bounds.fbeta_upper, beta=2), first_class, first_f2, 1, 0),
    "ratio": Limit(
        bounds.ratio_upper, losses, lambda t: np.divide(*np.sum(losses(t), axis=1)), np.inf, 0
    ),
    "improvement": Limit(bounds.improvement_lower, gains, lambda t: np.mean(gains(t)), -1, 1),
    "auc_gain": Limit(bounds.auc_gain_lower, paired_scores, auc_gain, -1, 1),
    "recall_gain": Limit(bounds.balanced_accuracy_gain_lower, paired_recalls, recall_gain, -1, 1),
    "f2_gain": fbeta_gain(2),
    "precision_gain": fbeta_gain(0),
    "quantile_lower": Limit(bounds.quantile_lower, lambda t: (*gains(t), 0.5), median, -np.inf, 1),
    "quantile_upper": Limit(bounds.quantile_upper, lambda t: (*gains(t), 0.5), median, np.inf, -1),
    "kappa": of_table(bounds.kappa_lower, score_oracles.kappa, -1, 1),
    "weighted_f1": of_table(bounds.weighted_f1_lower, score_oracles.weighted_f1, 0, 1),
    "mcc": of_table(bounds.mcc_lower, score_oracles.mcc, -1, 1),
    "auc_ovo": of_classes(bounds.auc_ovo_lower, "ovo"),
    "auc_ovr_weighted": of_classes(bounds.auc_ovr_weighted_lower, "weighted"),
    # The coins may carry these three past the observed value.
    "auc_ovr": of_classes(partial(bounds.auc_ovr_lower, seed=5)),
    "macro_fbeta_lower": of_table(bounds.macro_fbeta_lower, None, 0, 1),
    "macro_fbeta_upper": of_table(bounds.macro_fbeta_upper, None, 1, 0),
}
every_limit = pytest.mark.parametrize("limit", LIMITS.values(), ids=LIMITS)
tables = st.integers(1, 5).flatmap(
    lambda size: arrays(int, (size, size), elements=st.sampled_from([0, 0, 1, 2, 7, 60, 300]))
)


def check_contract(limit, table, levels):
    arguments = limit.arguments(table)
    values = [limit.function(*arguments, alpha) for alpha in levels]
    assert all(type(value) is float for value in values)
    sign = np.sign(limit.best - limit.trivial)
    ladder = sign * np.array([limit.trivial, *values, limit.best])
    assert (ladder[:-1] <= ladder[1:]).all()
    if limit.observed and values[-1] != limit.trivial:
        with np.errstate(invalid="ignore"):
            assert not sign * values[-1] > sign * limit.observed(table)


@every_limit
@settings(max_examples=12, deadline=None, derandomize=True)
@given(table=tables)
def test_in_range_monotone_in_the_level_and_on_the_safe_side(limit, table):
    check_contract(limit, table, [1e-10, 1e-6, 0.01, 0.05, 0.3])


@every_limit
def test_a_thousand_classes_of_which_some_are_empty(limit):
    rng, table = np.random.default_rng(0), np.zeros((1000, 1000), dtype=int)
    true = rng.integers(1000, size=2000)
    np.add.at(table, (true, np.where(rng.random(2000) < 0.8, true, rng.permutation(true))), 1)
    check_contract(limit, table, [1e-10, 0.05])


@every_limit
def test_extreme_levels(limit):
    table = np.array([[500, 50], [100, 350]])
    check_contract(limit._replace(observed=None), table, [1e-300, 1e-150, 1e-30, 0.5, 0.999])


@every_limit
def test_no_rows_or_no_level_give_the_trivial_limit(limit):
    table = np.array([[50, 5], [10, 35]])
    assert limit.function(*limit.arguments(table), 0) == limit.trivial
    assert limit.function(*limit.arguments(0 * table), 0.05) == limit.trivial
    assert limit.function(*limit.arguments(table), 0.05) != limit.trivial


@every_limit
@pytest.mark.parametrize("rows", [0, 9])
@pytest.mark.parametrize("alpha", [-0.1, 1, 95, np.nan])
def test_a_bad_level_is_refused(limit, alpha, rows):
    with pytest.raises(ValueError, match="alpha must lie"):
        limit.function(*limit.arguments(np.full((2, 2), rows)), alpha)


@every_limit
def test_missing_data_are_refused(limit):
    first, *rest = limit.arguments(np.array([[50, 5], [10, 35]]))
    with pytest.raises(ValueError, match="got nan"):
        limit.function(first * np.nan, *rest, 0.05)


@pytest.mark.parametrize("name", ["kappa", "weighted_f1", "mcc", "macro_fbeta_lower"])
@pytest.mark.parametrize(
    ("table", "seed", "message"),
    [
        ([[1, 2, 3], [4, 5, 6]], 0, "one row and one column for each class"),
        ([1, 2], 0, "one row and one column for each class"),
        ([[0.4, 0.1], [0.1, 0.4]], 0, "whole number"),
        ([[1, -1], [0, 1]], 0, "at least 0"),
        ([[10**9, 0], [0, 1]], 0, "at most 100,000,000 rows"),
        ([[1, 0], [0, 1]], None, "seed must be"),
        ([[1, 0], [0, 1]], -1, "seed must be"),
    ],
)
def test_a_bad_table_or_seed_is_refused(name, table, seed, message):
    with pytest.raises(ValueError, match=message):
        LIMITS[name].function(table, 0.05, seed=seed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(bounds.auc_lower_from_scores, [[1, 2]], [0]), "one score per row"),
        (partial(bounds.auc_ovo_lower, [0, 1], [0.2, 0.4]), "a column for each"),
        (partial(bounds.auc_ovo_lower, [0, 2], np.eye(2)), "numbers of columns"),
        (partial(bounds.auc_ovr_weighted_lower, [0], [[0, np.nan]]), "no missing score"),
        (partial(bounds.auc_ovr_lower, [0, 1], np.eye(2), seed=None), "seed must be"),
        (partial(bounds.mean_rate_upper, [1, 2], [5]), "one number per class"),
        (partial(bounds.mean_rate_upper, [], []), "one number per class"),
        (partial(bounds.mean_rate_lower, [6], [5]), "between 0 and n_samples"),
        (partial(bounds.mean_rate_upper, [0.2], [5]), "whole numbers"),
        (partial(bounds.fbeta_lower, 1, 2, 3, beta=0), "beta must lie"),
        (partial(bounds.macro_fbeta_upper, [[1]], seed=0, beta=np.inf), "beta must lie"),
        (partial(bounds.ratio_upper, [2.0], [1.0]), "rescale"),
        (partial(bounds.ratio_upper, [1.0], [np.nan]), "rescale"),
        (partial(bounds.ratio_upper, [1.0], [1.0, 1.0]), "the same rows"),
        (partial(bounds.improvement_lower, [2.0]), "within span=1"),
        (partial(bounds.improvement_lower, [0.0], span=0), "span must be"),
        (partial(bounds.improvement_lower, [0.0], counts=[1, 2]), "shape of gains"),
        (partial(bounds.auc_gain_lower, [0, 2], [1, 2], [1, 2]), "only 0 and 1"),
        (partial(bounds.auc_gain_lower, [0, 1], [1, 2], [1]), "the same rows"),
        (partial(bounds.auc_gain_lower, [0, 1], [1, 2], [1, np.nan]), "no missing score"),
        (partial(bounds.balanced_accuracy_gain_lower, [3], [3], [5]), "at most n_samples"),
        (partial(bounds.fbeta_gain_lower, [[1, 2], [3, 4]]), "truth, model, baseline"),
        (partial(bounds.fbeta_gain_lower, np.ones((2, 2, 2)), beta=-1), "beta must lie"),
        (partial(bounds.quantile_upper, [[1.0]], 0.5), "one number per row"),
        (partial(bounds.quantile_lower, [1.0], 90), "got 90"),
        (partial(bounds.quantile_upper, [1.0], 0.5, counts=[0.5]), "whole number"),
    ],
)
def test_other_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(0.05)
