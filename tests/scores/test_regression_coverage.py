"""The regression bounds hold where the true values are known, and smaller ones do not."""

import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin

from sklearn_ddwub import DDWUBSelector, certify_predictions
from sklearn_ddwub._scores import choose_objective
from sklearn_ddwub.bounds import quantile_upper
from sklearn_ddwub.losses import AbsoluteError, CappedR2, PercentageError

DELTA = 0.3
MEDIAN = "neg_median_absolute_error"


class Offset(RegressorMixin, BaseEstimator):
    """Predicts the first column plus a constant."""

    def __init__(self, constant=0.0):
        self.constant = constant

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] + self.constant


def too_often(misses):
    return (
        stats.binomtest(int(sum(misses)), len(misses), DELTA, alternative="greater").pvalue < 0.01
    )


def samples(chances, n):
    """Yield the rows of every sample from three kinds of row, with its probability."""
    for first, second in itertools.combinations_with_replacement(range(n + 1), 2):
        counts = [first, second - first, n - second]
        yield np.repeat([0, 1, 2], counts), stats.multinomial.pmf(counts, n, chances)


@pytest.mark.parametrize("alpha", [0.05, 0.3])
@pytest.mark.parametrize(
    ("loss", "true_risk"),
    [
        # The errors are 0.1, 1 and 9, and the constant's are 2, 1 and 3.
        (CappedR2(2.5, 7), (0.5 * 0.01 + 0.2 * 1 + 0.3 * 6.25) / (0.5 * 4 + 0.2 + 0.3 * 6.25)),
        (CappedR2(1, 7, 3), (0.5 * 0.01 + 0.2 + 0.3) / (0.5 * 4 + 0.2 + 0.3 * 9)),
        (PercentageError(0.5), 0.5 * 0.02 + 0.2 * 0.125 + 0.3 * 0.5),
    ],
    ids=["R²", "R² with two caps", "MAPE"],
)
def test_a_limit_holds_over_all_samples_with_ties(loss, true_risk, alpha):
    y, predictions = np.array([5.0, 8, 10]), np.array([5.1, 7, 1])
    objective = choose_objective(loss=loss, scorer=None, task="regressor", y_train=None)
    failure = failure_if_smaller = 0.0
    for rows, chance in samples([0.5, 0.2, 0.3], 10):
        measured = objective.measure(y[rows], predictions[rows], classes=None)
        limit = measured.upper_limit(alpha)
        failure += chance * (limit < true_risk)
        failure_if_smaller += chance * ((limit + 3 * measured.risk) / 4 < true_risk)
    assert failure <= alpha < failure_if_smaller


@pytest.mark.parametrize("alpha", [0.05, 0.3])
def test_the_median_s_limits_hold_over_all_samples_with_ties(alpha):
    errors, failures = np.array([1.1, 2.2, 3.3]), np.zeros(3)
    for rows, chance in samples([0.49, 0.02, 0.49], 13):
        found = certify_predictions(np.zeros(13), errors[rows], scoring=MEDIAN, delta=alpha)
        looser = found.with_delta(1.7 * alpha + 0.1).risk_upper_bound
        missed = [found.risk_upper_bound < 2.2, found.risk_lower_bound > 2.2, looser < 2.2]
        failures += chance * np.array(missed)
    assert max(failures[:2]) <= alpha < failures[2]


@pytest.mark.parametrize(
    ("options", "coverage"),
    [
        ({"scoring": MEDIAN}, 0.5),
        ({"loss": AbsoluteError(1)}, 0.7),
        ({"loss": CappedR2(1, 9)}, 0.7),
    ],
    ids=str,
)
def test_a_quantile_holds_after_selection_only_because_it_pays_for_it(options, coverage):
    rng, misses = np.random.default_rng(0), []
    for _ in range(40):
        # Every candidate's error is uniform, so a quantile equals its level.
        errors = rng.random((60, 25))
        found = certify_predictions(np.zeros(60), errors, delta=DELTA, **options)
        unpaid = quantile_upper(errors[:, found.best_index], coverage, DELTA)
        misses.append([found.error_quantile(coverage) < coverage, unpaid < coverage])
    assert [too_often(column) for column in np.transpose(misses)] == [False, True]


def test_bounds_hold_with_a_cap_that_cross_validation_lowered():
    rng, misses, n_lowered = np.random.default_rng(0), [], 0
    grid = {"constant": np.linspace(-0.2, 0.2, 4)}
    for _ in range(40):
        sign, noise = rng.choice([-10.0, 10.0], 160), rng.uniform(-1, 1, 160)
        search = DDWUBSelector(Offset(), grid, scoring="neg_mean_absolute_error", cv=2, delta=DELTA)
        search.fit(np.column_stack([sign, rng.random(160)]), sign + noise)
        cap, shift = search.certificate_.evidence.selected.high, search.best_params_["constant"]
        errors = abs(np.linspace(-1, 1, 20_001) - shift)
        risk, margin = np.minimum(errors, cap).mean(), search.certificate_.error_quantile(0.8)
        n_lowered += cap < 2
        too_small = 2 * search.empirical_risk_ - search.risk_upper_bound_
        misses.append([search.risk_upper_bound_ < risk, np.mean(errors <= margin) < 0.8])
        misses[-1].append(too_small < risk)
    assert n_lowered == 40
    assert [too_often(column) for column in np.transpose(misses)] == [False, False, True]
