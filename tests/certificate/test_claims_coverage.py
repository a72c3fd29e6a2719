"""How often any claim is false. Rows are drawn from a population whose true values are known."""

import functools

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

from sklearn_ddwub import DDWUBSelector, certify, certify_predictions
from sklearn_ddwub._guarantee import claims as _claims
from sklearn_ddwub.losses import SquaredError
from tests.bounds import oracles
from tests.selector.models import Column

DELTA, N_RUNS, POPULATION, N_CANDIDATES = 0.2, 80, 20_000, 3
too_often = functools.partial(oracles.too_often, delta=DELTA)

rng = np.random.default_rng(0)
Y = rng.integers(2, size=POPULATION)
SUBGROUPS = pd.DataFrame({"site": rng.integers(4, size=POPULATION)})
SUBGROUPS["age"] = (SUBGROUPS["site"] + rng.integers(3, size=POPULATION)) // 2
# The candidates are equally good, so the winner is the luckiest. The next column is the baseline.
RISKS = 0.2 + 0.05 * SUBGROUPS["site"].to_numpy()[:, None] + [0, 0, 0, 0.05]
X = Y[:, None] ^ (rng.random(RISKS.shape) < RISKS)
# The last column is a candidate under a requirement only: it is very specific, and not accurate.
X = np.column_stack([X, X[:, 0] & (rng.random(POPULATION) < 0.2)])
SCORES = {
    "accuracy": lambda y, said: np.mean(y == said),
    "recall": lambda y, said: np.mean(said[y == 1]),
    "specificity": lambda y, said: 1 - np.mean(said[y == 0]),
    "precision": lambda y, said: np.mean(y[said == 1]),
}


@functools.cache
def true_score(measure, subgroup, column):
    rows = slice(None)
    if subgroup:
        name, value = subgroup.split("=")
        rows = SUBGROUPS[name].to_numpy() == int(value)
    return SCORES[measure](Y[rows], X[rows, column])


def has_false_claim(certificate, true_value=true_score, winner=None):
    winner = certificate.best_index if winner is None else winner
    for claim in certificate.claims.fillna({"subgroup": "", "versus": ""}).itertuples():
        truth = true_value(claim.measure, claim.subgroup, winner)
        if claim.versus:
            truth -= true_value(claim.measure, claim.subgroup, N_CANDIDATES)
        if truth < claim.bound:
            return True
    return False


def without_splitting_delta(monkeypatch):
    monkeypatch.setattr(_claims, "share_delta", lambda delta, **_: _claims.Levels(*[delta] * 3))
    monkeypatch.setattr(_claims, "level_of_each", lambda claims, delta: [delta] * len(claims))


def searches(n_rows=600, columns=range(N_CANDIDATES), **options):
    """Yield the certificates of searches on independent samples."""
    baseline = FrozenEstimator(Column(N_CANDIDATES).fit(X, Y))
    for run in range(N_RUNS):
        rng = np.random.default_rng(run)
        rows = rng.integers(POPULATION, size=n_rows)
        # Noise keeps two draws of one member of the population from looking like copies.
        features = np.column_stack([X[rows], rng.random(n_rows)])
        search = DDWUBSelector(
            Column(),
            {"column": columns},
            scoring={name: name for name in SCORES},
            refit="accuracy",
            baseline=baseline,
            holdout=0.7,
            delta=DELTA,
            **options,
        )
        search.fit(features, Y[rows], subgroups=SUBGROUPS.iloc[rows])
        if search.cv_results_.get("passed", np.True_).any():
            yield search.certificate_


@pytest.mark.parametrize("cv", [None, 2])
def test_all_claims_of_a_search_hold_at_once(cv, monkeypatch):
    found = list(searches(cv=cv))
    assert {len(each.claims) for each in found} == {len(SCORES) * (1 + 4 + 3) + 1}
    assert not too_often(list(map(has_false_claim, found)))
    without_splitting_delta(monkeypatch)
    assert too_often([has_false_claim(each.with_delta(DELTA)) for each in found])


@pytest.mark.filterwarnings("ignore:No certificate. No candidate is certified")
@pytest.mark.parametrize("cv", [None, 2])
def test_all_claims_hold_at_once_under_requirements(cv, monkeypatch):
    """The accurate candidates all just miss the required specificity."""
    columns = [0, 1, 2, N_CANDIDATES + 1]
    least = max(true_score("specificity", "", column) for column in columns[:-1]) + 1e-4
    found = list(searches(columns=columns, cv=cv, require={"specificity": least, "accuracy": 0.4}))
    assert {len(each.claims) for each in found} == {len(SCORES) * (1 + 4 + 3) + 3}
    assert 0 < sum(each.best_index < N_CANDIDATES for each in found) < N_RUNS / 2 < len(found)

    def is_false(certificate):
        return has_false_claim(certificate, winner=columns[certificate.best_index])

    assert not too_often(list(map(is_false, found)))
    without_splitting_delta(monkeypatch)
    assert too_often([is_false(each.with_delta(DELTA)) for each in found])


def test_all_claims_of_a_table_with_groups_hold_at_once(monkeypatch):
    """A group's rows are all right or all wrong, and fall into several subgroups."""
    accuracies, found = np.array([0.7, 0.7, 0.7, 0.65]), []
    for run in range(N_RUNS):
        rng = np.random.default_rng(run)
        groups = np.repeat(np.arange(200), rng.integers(1, 6, 200))
        correct = (rng.random((200, 4)) < accuracies)[groups]
        subgroups = {f"topic {j}": rng.integers(12, size=len(groups)) for j in range(3)}
        options = {"groups": groups, "subgroups": subgroups, "baseline": N_CANDIDATES}
        found.append(certify(correct, greater_is_better=True, delta=DELTA, **options))

    is_false = functools.partial(has_false_claim, true_value=lambda _, __, j: accuracies[j])
    assert not too_often(list(map(is_false, found)))
    without_splitting_delta(monkeypatch)
    assert too_often([is_false(each.with_delta(DELTA)) for each in found])


@pytest.mark.parametrize("ratio", [0.5, 1.0, 2.0])
def test_a_gain_in_a_root_holds_whichever_model_is_better(ratio):
    gain, bounds = (1 - ratio) * 0.5 / np.sqrt(3), []
    for run in range(N_RUNS):
        errors = np.random.default_rng(run).random((400, 2)) * [0.5 * ratio, 0.5]
        loss = SquaredError(cap=1, root=True)
        found = certify_predictions(np.zeros(400), errors, loss=loss, baseline=1, delta=2 * DELTA)
        bounds.append(found.claims["bound"].iloc[-1])
    assert not too_often(np.array(bounds) > gain)
    assert np.mean(bounds) > gain - 0.06
