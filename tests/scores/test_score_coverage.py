"""Certificates for scores hold where the true values are known, and smaller bounds do not."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from sklearn_ddwub import certify_predictions
from sklearn_ddwub._scores import as_scorer
from tests.bounds.oracles import too_often
from tests.scores.test_scores import F2, KAPPA, LISTED_F1, Recorded, response

DELTA = 0.2


def population(n_classes, n_models=6, size=6000):
    """Return targets, and the probabilities of equally good models that err independently."""
    rng = np.random.RandomState(0)
    y = rng.randint(n_classes, size=size)
    logits = 1.5 * np.eye(n_classes)[y] + rng.normal(size=(n_models, size, n_classes))
    return y, special.softmax(logits.round(1), axis=2)


@pytest.mark.parametrize(
    ("n_classes", "scoring", "n_runs"),
    [
        (2, "npv", 40),
        (2, "f1", 40),
        (2, F2, 40),
        (2, "roc_auc", 40),
        (2, "average_precision", 30),
        (2, "matthews_corrcoef", 40),
        (3, "balanced_accuracy", 40),
        (3, "precision_macro", 40),
        (3, "f1_macro", 40),
        (3, "jaccard_macro", 40),
        (3, LISTED_F1, 40),
        (3, KAPPA, 25),
        (3, "f1_weighted", 25),
        (3, "roc_auc_ovr", 15),
    ],
    ids=str,
)
def test_bounds_hold_after_selection_and_a_twentieth_of_the_margin_does_not(
    n_classes, scoring, n_runs
):
    y, probabilities = population(n_classes)
    model = Recorded().fit(None, y)
    risks = 1 - np.array([as_scorer(scoring)(model, each, y) for each in probabilities])
    responses, runs = [response(scoring, each) for each in probabilities], []
    for rows in np.random.RandomState(1).randint(len(y), size=(n_runs, 100)):
        predictions = {j: each[rows] for j, each in enumerate(responses)}
        found = certify_predictions(y[rows], predictions, scoring=scoring, delta=DELTA)
        risk, observed, upper = (
            risks[found.best_index],
            found.empirical_risk,
            found.risk_upper_bound,
        )
        misses = [
            risk > upper,
            risk < found.risk_lower_bound,
            risk > observed + (upper - observed) / 20,
        ]
        if "roc_auc" in str(scoring):  # its rivals have limits of their own
            table = found.ranking().sort_index()
            misses.append(not table["lower"].le(risks).all() or not table["upper"].ge(risks).all())
            misses.append(risk - risks.min() > found.excess_risk_bound())
        runs.append(misses)
    verdicts = [too_often(column, DELTA) for column in np.transpose(runs)]
    assert verdicts == [False, False, True, False, False][: len(verdicts)]


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro"])
def test_a_missed_rare_class_does_not_make_the_claim_false(scoring):
    shares, rng, runs = np.array([0.495, 0.495, 0.01]), np.random.RandomState(0), []
    # The model is right on 90% of the common classes, and never finds the rare one.
    table = shares[:, None] * [[0.9, 0.1, 0], [0.1, 0.9, 0], [0.5, 0.5, 0]]
    sizes = table.sum(1) if scoring == "balanced_accuracy" else (table.sum(0) + table.sum(1)) / 2
    scores = table.diagonal() / sizes
    for _ in range(150):
        y, predicted = np.divmod(rng.choice(9, size=150, p=table.ravel()), 3)
        found = certify_predictions(y, predicted, scoring=scoring)
        n_known = len(set(y))
        assert f"over the {n_known} known classes" in found.claim
        runs.append(found.score_lower_bound > np.array([scores[:n_known].mean(), scores.mean()]))
    as_claimed, if_about_all_classes = np.transpose(runs)
    assert not too_often(as_claimed, 0.05)
    assert too_often(if_about_all_classes, 0.05)


@pytest.mark.parametrize(
    ("random_state", "share", "order"),
    [
        (0, 0.02, np.arange(100)),
        (8, 0.19, np.arange(100)),
        (0, 0.1, np.random.RandomState(3).permutation(100)),
    ],
)
def test_macro_f1_holds_with_an_unlucky_constant_seed_on_sorted_rows(random_state, share, order):
    # A constant prediction on rows sorted by class gives few samples, and so few seeds. Shuffling
    # them with a constant seed does not make them more.
    n, true_score, limits = 100, share / (1 + share), []
    counts = np.arange(*stats.binom.interval(0.9999, n, share), dtype=int)
    for count in counts:
        y, predicted = order >= n - count, np.ones(n, bool)
        found = certify_predictions(y, predicted, scoring="f1_macro", random_state=random_state)
        trusting = replace(found.evidence.selected, may_repeat=False)
        limits.append([found.score_lower_bound, 1 - trusting.upper_limit(0.05)])
    chances = stats.binom.pmf(counts, n, share)
    missed, if_trusted = chances @ (np.array(limits) > true_score)
    assert missed + 1 - chances.sum() <= 0.05 < if_trusted


def test_rows_that_are_only_sorted_by_class_keep_the_usual_limit():
    rng, y = np.random.RandomState(0), np.arange(300) // 200
    predicted = np.where(rng.rand(300) < 0.1, rng.randint(3, size=300), y)
    assert not certify_predictions(y, predicted, scoring="f1_macro").evidence.selected.may_repeat
