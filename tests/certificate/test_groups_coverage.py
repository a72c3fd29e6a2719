"""How often a claim about a random row of a new group is false, after selection."""

import numpy as np
import pytest

from sklearn_ddwub import certify_predictions
from tests.bounds.oracles import too_often
from tests.grouped_cases import SCORINGS, WAYS, certified, draw, true_score


def misses(scoring, way, n_runs):
    found = [certified(draw(seed), scoring, way) for seed in range(n_runs)]
    bounds = [[each.score_lower_bound, each.with_delta(0.3).score_lower_bound] for each in found]
    return dict(zip((0.05, 0.3), np.transpose(bounds) > true_score(scoring), strict=True))


@pytest.mark.parametrize("scoring", SCORINGS)
def test_the_claim_is_false_at_most_delta_of_the_time(scoring):
    for delta, missed in misses(scoring, WAYS[0], 60).items():
        assert not too_often(missed, delta)


@pytest.mark.parametrize("way", WAYS[1:])
@pytest.mark.parametrize("scoring", SCORINGS)
def test_without_the_draw_it_is_false_too_often(scoring, way):
    for delta, missed in misses(scoring, way, 14).items():
        assert too_often(missed, delta)


@pytest.mark.parametrize("scoring", ["precision", ["accuracy", "precision"]])
def test_matched_pairs_get_a_fresh_draw_from_the_default_seed(scoring):
    # For this many pairs, a seed from the targets alone always draws 58% of cases.
    (groups, y), rng = np.divmod(np.arange(2 * 262), 2), np.random.default_rng(0)
    samples = rng.random((40, len(y))) < np.where(y, 0.9, 0.7)
    found = [certify_predictions(y, 1 * each, scoring=scoring, groups=groups) for each in samples]
    bounds = np.array([each.claims["bound"].iloc[-1] for each in found])
    assert not too_often(bounds > 0.9 / (0.9 + 0.7), 0.05)
