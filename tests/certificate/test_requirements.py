"""The rules under ``require=``, against oracles and against known true values."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.frozen import FrozenEstimator

from sklearn_ddwub import Certificate, DDWUBSelector, NotCertifiedError, certify_predictions
from sklearn_ddwub._guarantee import FixedSequence, Requirement
from sklearn_ddwub._guarantee.requirements import passes
from sklearn_ddwub._guarantee.rules import Holm
from sklearn_ddwub._scores import ErrorCount, Objective
from sklearn_ddwub.losses import AbsoluteError, ZeroOneLoss

from ..selector.models import Column, noisy_copies

N, ALPHA = 200, 0.04
AT_MOST_A_FIFTH = (Requirement(Objective(ZeroOneLoss()).score(None), 0.2),)
COUNTS = st.lists(st.none() | st.integers(15, 35), min_size=1, max_size=12)


def rules_for(counts):
    """Give both rules, and the measurements; a count of None is a failed candidate."""
    measured = {j: None if k is None else (ErrorCount(k, N),) for j, k in enumerate(counts)}
    holm = Holm(AT_MOST_A_FIFTH, n_candidates=len(counts))
    return holm, FixedSequence(AT_MOST_A_FIFTH, order=tuple(measured)), measured


@given(COUNTS)
def test_the_rules_agree_with_the_textbook_procedures_on_p_values(counts):
    holm, sequence, measured = rules_for(counts)
    p = np.array([1 if k is None else binom.cdf(k, N, 0.2) for k in counts])
    order = p.argsort()
    n_rejected = np.cumprod(p[order] <= ALPHA / np.arange(len(p), 0, -1)).sum()
    assert holm.passed(holm.tests(measured, {}), ALPHA) == sorted(order[:n_rejected])
    n_rejected = np.cumprod(p <= ALPHA).sum()
    assert sequence.passed(sequence.tests(measured, {}), ALPHA) == list(range(n_rejected))


@given(COUNTS, st.randoms())
def test_the_winner_is_a_contender_from_its_arrival_on(counts, random):
    holm, sequence, measured = rules_for(counts)
    scores = [random.randrange(4) for _ in counts]
    uncapped = {j: (random.choice([None, 0.1, 0.3, 0.3]),) for j in measured}
    for rule, ranks in ((holm, scores), (sequence, [-j for j in measured])):
        tests = rule.tests(measured, uncapped)
        eligible = rule.eligible(tests, ALPHA)
        assert eligible == [j for j in rule.passed(tests, ALPHA) if uncapped[j] != (0.3,)]
        winner = min(sorted(eligible), key=ranks.__getitem__, default=None)
        add, arrived = rule.contenders(ALPHA).add, set()
        for j in random.sample(list(measured), len(counts)):
            arrived.add(j)
            contenders = add(j, measured[j], uncapped[j], ranks[j])
            assert all(uncapped[each] != (0.3,) for each in contenders)
            assert winner in contenders or winner not in arrived


def test_holm_takes_one_step_only_with_a_limit_that_is_not_monotone(monkeypatch):
    holm, _, measured = rules_for([15, 29])
    assert holm.passed(holm.tests(measured, {}), ALPHA) == [0, 1]
    monkeypatch.setattr(ErrorCount, "is_monotone", False)
    assert holm.passed(holm.tests(measured, {}), ALPHA) == [0]


def pass_too_easily(rule, tests, alpha):
    """Test every candidate at the whole level, and never stop."""
    pairs = zip(tests.candidates, tests.results, strict=True)
    return [j for j, measured in pairs if passes(rule.requirements, measured, alpha)]


@pytest.fixture(params=[False, True], ids=["as it is", "too lax"])
def is_lax(request, monkeypatch):
    for rule in (Holm, FixedSequence) if request.param else ():
        monkeypatch.setattr(rule, "passed", pass_too_easily)
    return request.param


def is_too_often(n_false, n_runs, level):
    return binom.sf(n_false - 1, n_runs, level) < 0.01


@pytest.mark.simulation
def test_one_split_errs_at_most_at_its_level(is_lax):
    # Every candidate but one has a precision of just under 0.8, and more recall than that one.
    rng, n_runs, n_false, n_won = np.random.default_rng(0), 150, 0, 0
    misses, false_alarms = np.array([[0.5, *[0.201] * 9], [0.01, *[0.201] * 9]])
    for _ in range(n_runs):
        y = rng.random(600) < 0.5
        wrong = rng.random((600, 10)) < np.where(y[:, None], misses, false_alarms)
        options = {"scoring": "recall", "require": {"precision": 0.8}, "delta": 0.25}
        winner = certify_predictions(y, y[:, None] ^ wrong, **options).best_index
        n_false, n_won = n_false + (winner > 0), n_won + (winner == 0)
    assert is_too_often(n_false, n_runs, 0.2) == is_lax
    assert is_lax or (n_won > 0.7 * n_runs and n_false > 0.08 * n_runs)


class Fixed(Column):
    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self


@pytest.mark.parametrize("cv", [None, 2])
@pytest.mark.simulation
def test_the_selector_errs_at_most_at_its_level(cv, is_lax):
    # The training rows make the candidates look ever less specific and ever more accurate. On the
    # held-out rows, and in truth, all but the first have a specificity of just under 0.8.
    rng, n_runs, n_false = np.random.default_rng(0), 50, 0
    y = np.arange(2000) % 2
    errors = np.where(y[:, None], np.linspace(0.7, 0.1, 7), np.linspace(0.02, 0.17, 7))
    wrong = (np.arange(2000)[:, None] * 0.6180339887) % 1 < errors
    X = np.where(y[:, None] ^ wrong, 1, -1) * rng.uniform(0.5, 1, wrong.shape)
    options = {"require": {"specificity": 0.8}, "cv": cv, "delta": 0.25}
    search = DDWUBSelector(Fixed(), {"column": range(7)}, **options)
    for _ in range(n_runs):
        X_new, y_new = noisy_copies(rng, 800, [0.02] + [0.201] * 6)
        X_new[y_new == 1, 0] = -abs(X_new[y_new == 1, 0])
        search.fit(X, y, X_holdout=X_new, y_holdout=y_new)
        assert np.isfinite(search.cv_results_["holdout_risk"]).all()
        n_false += search.best_index_ > 0
    assert n_false > 0
    assert is_too_often(n_false, n_runs, 0.2) == is_lax


def thresholded(n_samples=3000):
    rng = np.random.default_rng(0)
    x = rng.random(n_samples)
    return (rng.random(n_samples) < x) * 1, {f"{t:.2f}": x > t for t in np.linspace(0.05, 0.95, 19)}


def test_predictions_and_frozen_models_give_the_same_winner_and_claims():
    y, predictions = thresholded()
    options = {"scoring": "recall", "require": {"precision": 0.8, "specificity": 0.7}}
    certificate = certify_predictions(y, predictions, **options)
    assert 0.6 < float(certificate.best_name) < 0.75
    assert Certificate.from_json(certificate.to_json()).verify() == certificate

    X = np.where(np.column_stack([*predictions.values()]), 1, -1) * np.linspace(1, 2, 3000)[:, None]
    models = {name: FrozenEstimator(Fixed(j).fit(X, y)) for j, name in enumerate(predictions)}
    with warnings.catch_warnings(action="error"):
        searched = DDWUBSelector(models, **options).fit(X, y).certificate_
    assert searched.best_name == certificate.best_name
    assert searched.other_claims == certificate.other_claims
    assert searched.risk_upper_bound == certificate.risk_upper_bound


def test_predictions_with_a_baseline_a_cap_or_groups():
    y, predictions = thresholded()
    certificate = certify_predictions(
        y, predictions, scoring="recall", require={"precision": 0.8}, baseline="0.95"
    )
    assert certificate.evidence.tests.candidates == tuple(range(18))
    assert [claim.required for claim in certificate.other_claims] == [0.8, None]

    grouped = certify_predictions(
        y, predictions, require={"accuracy": 0.7}, groups=np.arange(3000) // 3
    )
    assert grouped.other_claims[0].n_samples == 1000

    options = {"loss": AbsoluteError(cap=1), "require": {"neg_mean_absolute_error": -0.3}}
    capped = certify_predictions(y, {"half": y * 0 + 0.5, "near": y * 0.6 + 0.2}, **options)
    assert (capped.best_name, capped.other_claims[0].bound) == ("near", 0.3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"require": {"precision": 0.96}}, NotCertifiedError, "0.95 came closest.*would be needed"),
        ({"require": {"accuracy": 0.9}}, NotCertifiedError, "itself falls short"),
        ({"require": {"precision": 0.8}, "prior": [1] * 19}, ValueError, "`prior`"),
        ({"require": {"neg_mean_absolute_error": -0.3}}, ValueError, r"AbsoluteError\(cap="),
        ({"require": 0.9}, ValueError, "must be a dict"),
    ],
)
def test_predictions_that_cannot_be_certified(options, error, message):
    with pytest.raises(error, match=message):
        certify_predictions(*thresholded(), **options)
