from scipy.stats import binomtest

from .analyst import with_plain_holdout, with_sealed_holdout


def is_false_too_often(bounds, truths):
    return binomtest((bounds > truths).sum(), len(bounds), 0.05, "greater").pvalue < 1e-3


def test_greedy_analyst_gets_false_bounds_from_a_plain_holdout():
    bounds, truths = with_plain_holdout(30)
    assert is_false_too_often(bounds, truths)
    assert (bounds > truths).mean() > 0.25


def test_same_analyst_gets_true_bounds_from_a_sealed_one(tmp_path):
    assert not is_false_too_often(*with_sealed_holdout(100, tmp_path))
