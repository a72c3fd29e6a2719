"""Hold-outs are drawn from a finite population, on which scikit-learn gives the true scores."""

import functools
import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from sklearn_ddwub import certify, certify_predictions
from sklearn_ddwub._scores.ratios import ClassRatios
from sklearn_ddwub.bounds import auc_upper
from sklearn_ddwub.losses import AbsoluteError, CostMatrix, LogLoss, SquaredError, ToleranceLoss
from tests.bounds import oracles

DELTA, N_RUNS, N_ROWS, N_CANDIDATES, POPULATION = 0.2, 100, 150, 25, 3000
COSTS = np.array([[0, 1], [5, 0]])
too_often = functools.partial(oracles.too_often, delta=DELTA)


def population(output):
    """Return targets, and the outputs of about equally good candidates that err independently."""
    rng = np.random.default_rng(0)
    if output == "numbers":
        y = rng.normal(size=POPULATION)
        return y, y + rng.standard_t(3, (N_CANDIDATES, POPULATION))
    shares = [0.3, 0.3, 0.4] if output.startswith("multiclass") else [0.7, 0.3]
    y = rng.choice(len(shares), POPULATION, p=shares)
    logits = rng.normal(size=(N_CANDIDATES, POPULATION, len(shares))) + np.eye(len(shares))[y]
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)
    if output.endswith("labels"):
        return y, logits.argmax(axis=2)
    return y, probabilities[..., 1] if len(shares) == 2 else probabilities


def complement(metric, **options):
    return lambda y, p: 1 - metric(y, p, **options)


RATIOS = {
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "jaccard": metrics.jaccard_score,
}
CASES = [
    ("labels", "accuracy", metrics.zero_one_loss),
    ("labels", "balanced_accuracy", complement(metrics.balanced_accuracy_score)),
    *(("labels", name, complement(metric)) for name, metric in RATIOS.items()),
    *(
        ("multiclass labels", f"{name}_macro", complement(metric, average="macro"))
        for name, metric in RATIOS.items()
    ),
    ("multiclass scores", "top_k_accuracy", complement(metrics.top_k_accuracy_score)),
    ("multiclass scores", "neg_brier_score", metrics.brier_score_loss),
    ("scores", "roc_auc", complement(metrics.roc_auc_score)),
    ("scores", "neg_brier_score", metrics.brier_score_loss),
    ("scores", LogLoss(2), lambda y, p: np.minimum(2, -np.log(np.where(y, p, 1 - p))).mean()),
    ("labels", CostMatrix(COSTS), lambda y, p: COSTS[y, p].mean()),
    ("numbers", AbsoluteError(3), lambda y, p: np.minimum(3, abs(y - p)).mean()),
    ("numbers", SquaredError(9), lambda y, p: np.minimum(9, (y - p) ** 2).mean()),
    ("numbers", SquaredError(9, root=True), lambda y, p: np.minimum(9, (y - p) ** 2).mean() ** 0.5),
    ("numbers", ToleranceLoss(1), lambda y, p: (abs(y - p) > 1).mean()),
]


@pytest.mark.parametrize(
    ("output", "criterion", "true_risk"), CASES, ids=[f"{c[1]} of {c[0]}" for c in CASES]
)
def test_bounds_hold_after_selection_and_a_quarter_of_the_margin_does_not(
    output, criterion, true_risk
):
    y, outputs = population(output)
    risks = [true_risk(y, each) for each in outputs]
    option = {"scoring" if isinstance(criterion, str) else "loss": criterion}
    runs = []
    for rows in np.random.default_rng(1).integers(POPULATION, size=(N_RUNS, N_ROWS)):
        predictions = dict(enumerate(outputs[:, rows]))
        found = certify_predictions(y[rows], predictions, delta=DELTA, **option)
        bounds = (found.risk_lower_bound, found.empirical_risk, found.risk_upper_bound)
        runs.append((risks[found.best_index], *bounds))
    risk, lower, observed, upper = np.transpose(runs)
    assert not too_often(risk > upper)
    assert not too_often(risk < lower)
    assert too_often(risk > observed + (upper - observed) / 4)


@pytest.mark.parametrize("loss_range", [None, (0, 1)])
def test_intervals_and_the_excess_risk_hold_when_one_candidate_hides_among_worse(loss_range):
    risks = np.r_[np.full(30, 0.34), 0.3]
    rng, misses = np.random.default_rng(2), []
    for _ in range(N_RUNS):
        found = certify(rng.random((N_ROWS, 31)) < risks, loss_range=loss_range, delta=DELTA)
        risk, (lower, upper), table = risks[found.best_index], found.interval(), found.ranking()
        excess, each = found.excess_risk_bound(), risks[table.index]
        outside = ((each < table["lower"]) | (each > table["upper"])).any()
        misses.append(
            (not lower <= risk <= upper, outside, risk - 0.3 > excess, risk - 0.3 > excess / 8)
        )
    assert [too_often(column) for column in np.transpose(misses)] == [False, False, False, True]


@pytest.mark.parametrize("miss_rates", [(0.3, 0.3), (0.05, 0.6), (0.0, 0.5)])
def test_the_pooled_limit_of_balanced_accuracy_holds_over_all_samples(miss_rates):
    trials, failure, failure_if_halved = (12, 14), 0.0, 0.0
    for misses in itertools.product(*(range(n + 1) for n in trials)):
        sample = ClassRatios("recall", misses, trials)
        margin = sample.upper_limit(DELTA) - sample.risk
        chance = stats.binom.pmf(misses, trials, miss_rates).prod()
        failure += chance * (sample.risk + margin < np.mean(miss_rates))
        failure_if_halved += chance * (sample.risk + margin / 4 < np.mean(miss_rates))
    assert sample._pooled_size(DELTA) == 24
    assert failure <= DELTA < failure_if_halved


def test_macro_recall_holds_when_labels_share_their_rows_and_their_misses():
    rng, misses, if_pooled = np.random.default_rng(0), 0, 0
    for _ in range(200):
        truth = np.tile(np.arange(200)[:, None] < 100, 10).astype(int)
        found = truth * (rng.random((200, 1)) < 0.7)
        certificate = certify_predictions(truth, {"model": found}, scoring="recall_macro")
        misses += certificate.risk_upper_bound < 0.3
        if_pooled += auc_upper(certificate.empirical_risk, 1000, 1000, 0.05) < 0.3
    assert stats.binomtest(misses, 200, 0.05, alternative="greater").pvalue > 1e-3
    assert stats.binomtest(int(if_pooled), 200, 0.05, alternative="greater").pvalue < 1e-3


def test_scores_are_not_read_as_for_another_class_when_one_class_is_missing():
    y, scores = np.ones(100, dtype=int), {"low": np.full(100, 0.01), "high": np.full(100, 0.99)}
    with pytest.raises(ValueError, match="Pass classes"):
        certify_predictions(y, scores, scoring="neg_brier_score")
    assert certify_predictions(y, scores, scoring="neg_brier_score", classes=[1, 2]).best_index == 0
