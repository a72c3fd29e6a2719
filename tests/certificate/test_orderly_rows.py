"""Rows that are too few or too orderly to give the replay's tie order a fresh seed."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy.stats import multinomial

from sklearn_ddwub import Certificate, bounds, certify, certify_predictions

KINDS = np.array(list(product([False, True], repeat=2)))


@pytest.mark.parametrize("random_state", [0, 42])
@pytest.mark.simulation
def test_summed_over_all_sorted_tables_of_six_rows_only_the_plain_replay_fails(random_state):
    samples = [list(each) for each in combinations_with_replacement(range(4), 6)]
    counts = [np.bincount(each, minlength=4) for each in samples]
    laws = np.random.default_rng(0).dirichlet([0.5] * 4, 20_000)
    chances = np.array([multinomial.pmf(each, 6, laws) for each in counts])

    def worst_failure_rate(results):
        winners, limits = map(np.array, zip(*results, strict=True))
        return (chances * ((laws @ KINDS).T[winners] > limits[:, None])).sum(axis=0).max()

    plain = [bounds.ddwub_replay(KINDS[each], random_state=random_state) for each in samples]
    issued = [certify(KINDS[each], random_state=random_state) for each in samples]
    assert worst_failure_rate((each.index, each.upper_bound) for each in plain) > 0.05
    assert worst_failure_rate((each.best_index, each.risk_upper_bound) for each in issued) <= 0.05


@pytest.mark.parametrize(("scoring", "name"), [("accuracy", "replay"), ("f1", "ratio-replay")])
def test_only_sorted_rows_get_the_steady_bound_and_their_file_verifies(scoring, name):
    y = np.arange(400) < 150
    predicted = np.arange(400)[:, None] < [120, 125, 190]

    def issued(order):
        models = dict(zip("abc", predicted[order].T, strict=True))
        return certify_predictions(y[order], models, scoring=scoring)

    orderly, shuffled = issued(np.arange(400)), issued(np.random.default_rng(0).permutation(400))
    assert dict(shuffled.constructions)["ddwub"].startswith(name)
    assert dict(orderly.constructions)["ddwub"] == f"steady-{name}/1"
    assert shuffled.risk_upper_bound < orderly.risk_upper_bound < orderly.bounds["ub"]
    loaded = Certificate.from_json(orderly.to_json())
    loaded.verify()
    assert loaded.risk_upper_bound == orderly.risk_upper_bound
