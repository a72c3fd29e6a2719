import math

import mpmath
import numpy as np
import pytest

from sklearn_ddwub import bounds

from . import oracles


@pytest.mark.parametrize(
    ("bound", "arguments", "options", "n_descriptions", "n_rows"),
    [
        (bounds.holdout_bound, (), {}, 1, 3000),
        (bounds.finite_class_bound, (50,), {}, 50, 3000),
        (bounds.finite_class_bound, (10**400,), {}, 10**400, 3000),
        (bounds.occam_bound, (30,), {}, 2**30, 3000),
        (bounds.occam_bound, (1500,), {}, 2**1500, 3000),
        (bounds.compression_bound, (5,), {"size_fixed_in_advance": True}, math.comb(3000, 5), 2995),
        (bounds.compression_bound, (300,), {}, 3000 * math.comb(3000, 300), 2700),
    ],
    ids=["holdout", "class", "huge class", "occam", "long code", "fixed size", "any size"],
)
@pytest.mark.parametrize("errors", [0, 20])
def test_levels_in_exact_arithmetic(bound, arguments, options, n_descriptions, n_rows, errors):
    nats, mean = math.log(20 * n_descriptions), errors / n_rows
    exact, chernoff, hoeffding = (
        bound(errors, 3000, *arguments, **options, limit=limit)
        for limit in ("clopper-pearson", "kl", "hoeffding")
    )
    risk = mpmath.mpf(exact)
    tail = sum(
        math.comb(n_rows, k) * risk**k * (1 - risk) ** (n_rows - k) for k in range(errors + 1)
    )
    assert -1e-6 < mpmath.log(tail) + nats <= 0
    assert n_rows * oracles.kl(mean, chernoff) == pytest.approx(nats)
    assert hoeffding == pytest.approx(mean + math.sqrt(nats / (2 * n_rows)))


def test_keeping_every_row_gives_the_trivial_bound():
    assert bounds.compression_bound(0, 50, 50) == 1


def test_compression_covers_a_learnt_interval_and_the_test_set_bound_does_not():
    # The true class is [0.2, 0.8] on uniform rows; the model spans its two extreme positives.
    rows = np.random.default_rng(0).random((2000, 200))
    positives = np.ma.masked_outside(rows, 0.2, 0.8)
    risks = 0.6 - (positives.max(axis=1) - positives.min(axis=1)).data
    bound = bounds.compression_bound(0, 200, 2, size_fixed_in_advance=True)
    assert not oracles.too_often(risks > bound, 0.05)
    assert oracles.too_often(risks > bounds.holdout_bound(0, 198), 0.05)


def test_class_bounds_cover_the_best_of_many_coins_and_the_test_set_bound_does_not():
    best = np.random.default_rng(0).binomial(100, 0.5, (500, 64)).min(axis=1)
    assert not oracles.too_often([bounds.finite_class_bound(k, 100, 64) < 0.5 for k in best], 0.05)
    assert not oracles.too_often([bounds.occam_bound(k, 100, 6) < 0.5 for k in best], 0.05)
    assert oracles.too_often([bounds.holdout_bound(k, 100) < 0.5 for k in best], 0.05)


def test_corollaries_cover_uniform_samples_and_half_of_them_does_not():
    n = 100
    samples = np.sort(np.random.default_rng(0).random((2000, n)), axis=1)
    gaps = np.arange(1, n + 1) / n - samples
    worst_interval = gaps.max(axis=1) - gaps.min(axis=1) + 1 / n
    for truth, bound in [
        (worst_interval, bounds.interval_mass_bound(n)),
        (1 - samples[:, -1], bounds.mass_above_maximum_bound(n)),
    ]:
        assert not oracles.too_often(truth > bound, 0.05)
        assert oracles.too_often(truth > bound / 2, 0.05)
    assert bounds.interval_mass_bound(n) == pytest.approx(2 * math.sqrt(math.log(40) / (2 * n)))
    assert bounds.mass_above_maximum_bound(n) == pytest.approx(1 - 0.05 ** (1 / n))


def test_occam_prior_gives_the_occam_bound():
    bound = bounds.weighted_union_bound([30, 9, 10], 100, bounds.occam_prior([1, 2, 2]))
    assert bound.upper_bound == pytest.approx(bounds.occam_bound(9, 100, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.occam_prior([1, 1, 2]), "Kraft"),
        (lambda: bounds.occam_bound(0, 10, -1), "n_bits must be"),
        (lambda: bounds.finite_class_bound(0, 10, 0), "n_hypotheses must be"),
        (lambda: bounds.compression_bound(0, 10, 11), "n_kept must be at most"),
        (lambda: bounds.compression_bound(5, 10, 8), "the 2 other rows"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
