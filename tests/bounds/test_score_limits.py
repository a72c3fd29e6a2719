"""The limits for scores against reference values and independent oracles."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from sklearn_ddwub import bounds
from sklearn_ddwub.bounds import _agreement, _auc_scores, _draws

from . import oracles, score_oracles

BINARY = np.array([[50, 5], [10, 35]])
THREE = np.array([[40, 6, 0], [1, 20, 9], [3, 0, 12]])


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (lambda a: bounds.auc_lower_from_scores(range(15, 35), range(20), a), 0.79971),
        (lambda a: bounds.auc_lower_from_scores([1] * 20, [0] * 80, a), 0.85575),
        (lambda a: bounds.mean_rate_upper([1, 2, 6], [10, 20, 30], a), 0.25979),
        (lambda a: bounds.mean_rate_upper([3604, 109255], [5952, 115734], a), 0.78042),
        (lambda a: bounds.mcc_lower(BINARY, a, seed=0), 0.51268),
        (lambda a: bounds.fbeta_lower(35, 5, 10, a, beta=2), 0.68389),
        (lambda a: 1 - bounds.ratio_upper([0.25] * 40, [1] * 40, a), 0.67223),
        (lambda a: bounds.improvement_lower([1, -1, 0], a, counts=[12, 3, 35]), 0.03543),
        (lambda a: bounds.quantile_upper(range(1, 21), 0.5, a), 15),
    ],
)
def test_reference_values(limit, expected):
    assert limit(0.05) == pytest.approx(expected, abs=6e-6)


def pinned_limits():
    many = np.arange(1600).reshape(40, 40) % 3 + 50 * np.eye(40)
    spread = np.arange(40_000) * 2.0
    return [
        bounds.auc_lower_from_scores(np.arange(30, 90) // 4, np.arange(70) // 4, 0.01),
        bounds.auc_lower_from_scores(spread + 20_001, spread, 0.01),
        bounds.mean_rate_upper([1, 2, 6, 0], [10, 20, 30, 20], 1e-6),
        bounds.macro_fbeta_lower(THREE, 0.05, seed=2**100, beta=2),
        bounds.fbeta_lower(35, 5, 10, 1e-6, beta=0.5),
        bounds.ratio_upper(np.linspace(0, 0.1, 300), np.linspace(0.5, 0, 300), 0.01),
        *(
            limit(table, alpha, seed=7)
            for limit in (bounds.kappa_lower, bounds.weighted_f1_lower)
            for table, alpha in [(THREE, 0.05), (10 * THREE, 1e-3), (many, 0.05), (4 * THREE, 1e-8)]
        ),
    ]


def test_values_that_stored_certificates_rely_on_do_not_move():
    expected = [
        0.67864896382,
        0.71431283177,
        0.3653450135,
        0.66052505385,
        0.52846855143,
        0.27104636216,
        0.49575722316,
        0.59165464171,
        0.53990109207,
        0.30480676995,
        0.68950096285,
        0.74411219195,
        0.55126001745,
        0.61113156794,
    ]
    assert pinned_limits() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("alpha", [0.3, 1e-3])
@pytest.mark.parametrize(("m", "n", "digits"), [(12, 40, 9), (30, 14, 0), (20, 20, 1), (5, 9, 0)])
def test_auc_matches_its_definition(m, n, digits, alpha):
    rng = np.random.default_rng(m)
    x, y = rng.normal(2, 1, m).round(digits), rng.normal(0, 1, n).round(digits)
    expected = score_oracles.auc_lower(x, y, alpha)
    assert expected - 1e-7 < bounds.auc_lower_from_scores(x, y, alpha) < expected + 2e-9
    assert bounds.auc_upper_from_scores(-x, -y, alpha) == pytest.approx(1 - expected, abs=1e-7)


def test_auc_depends_on_the_order_of_the_scores_alone():
    scores = np.append(np.random.default_rng(0).normal(np.arange(88) / -30).round(1), [np.inf] * 2)
    ranks = stats.rankdata(scores, "dense")
    assert bounds.auc_lower_from_scores(scores[:30], scores[30:], 0.05) == (
        bounds.auc_lower_from_scores(ranks[29::-1], ranks[30:], 0.05)
    )


@pytest.mark.parametrize("size", ["_MAX_BLOCKS", "_MAX_BRACKETS"])
def test_auc_shortcuts_for_large_samples_only_widen_the_limit_a_little(size, monkeypatch):
    rng = np.random.default_rng(0)
    x, y = rng.normal(1, 1, 1000), rng.normal(0, 1, 1500)
    exact = bounds.auc_lower_from_scores(x, y, 0.05)
    monkeypatch.setattr(_auc_scores, size, 64)
    assert exact - 0.01 < bounds.auc_lower_from_scores(x, y, 0.05) < exact


@pytest.mark.parametrize("alpha", [0.3, 1e-10])
@pytest.mark.parametrize(
    ("k", "n"),
    [
        ([3, 20], [15, 90]),
        ([0, 5], [10, 50]),
        ([0, 40], [30, 50]),
        ([4, 7], [4, 100]),
        ([9, 30], [20, 30]),
        ([500, 900], [4000, 9000]),
        ([2, 9, 1], [12, 40, 40]),
    ],
)
def test_mean_rate_matches_a_search_over_the_rates(k, n, alpha):
    points, gap = (4001, 2e-4) if len(n) == 2 else (121, 1e-3)
    found = score_oracles.mean_rate_upper(k, n, alpha, points)
    assert found <= bounds.mean_rate_upper(k, n, alpha) < found + gap


@pytest.mark.parametrize("alpha", [0.9, 0.05, 1e-10])
@pytest.mark.parametrize(("k", "n"), [(0, 1), (0, 50), (7, 50), (50, 50), (10**5, 10**6)])
def test_one_class_gives_clopper_pearson_and_an_empty_class_the_worst_rate(k, n, alpha):
    upper, lower = oracles.upper(k, n, alpha), oracles.lower(k, n, alpha)
    assert upper <= bounds.mean_rate_upper([k], [n], alpha) < upper + 1e-9
    assert bounds.mean_rate_upper([0, k], [0, n], alpha) == pytest.approx((1 + upper) / 2, abs=1e-9)
    assert bounds.mean_rate_lower([k, 0], [n, 0], alpha) == pytest.approx(lower / 2, abs=1e-9)


def sklearn_score(metric, table, **options):
    true, predicted = np.indices(table.shape).reshape(2, -1)
    return metric(true, predicted, sample_weight=table.ravel(), **options)


@pytest.mark.parametrize("beta", [0.5, 1, 3])
def test_macro_fbeta_closes_in_on_scikit_learns(beta):
    table = THREE * 60_000
    score = sklearn_score(metrics.fbeta_score, table, beta=beta, average="macro")
    assert score - 2e-3 < bounds.macro_fbeta_lower(table, 1e-4, seed=1, beta=beta) < score
    assert score < bounds.macro_fbeta_upper(table, 1e-4, seed=1, beta=beta) < score + 2e-3


@pytest.mark.parametrize("alpha", [0.05, 1e-10])
@pytest.mark.parametrize(
    ("limit", "metric", "options", "table"),
    [
        (bounds.kappa_lower, metrics.cohen_kappa_score, {}, THREE),
        (bounds.weighted_f1_lower, metrics.f1_score, {"average": "weighted"}, THREE),
        (bounds.mcc_lower, metrics.matthews_corrcoef, {}, BINARY),
    ],
)
def test_agreement_closes_in_on_scikit_learns(limit, metric, options, table, alpha):
    score = sklearn_score(metric, table, **options)
    assert score - 7e-3 < limit(table * 10_000, alpha, seed=1) < score


def test_multiclass_mcc_is_kappas_limit_where_that_is_positive():
    assert bounds.mcc_lower(THREE, 0.05, seed=3) == bounds.kappa_lower(THREE, 0.05, seed=3) > 0
    chance = np.full((3, 3), 20)
    assert bounds.mcc_lower(chance, 0.05, seed=3) == -1 < bounds.kappa_lower(chance, 0.05, seed=3)


@pytest.mark.parametrize("alpha", [0.9, 0.05, 1e-10])
@pytest.mark.parametrize("beta", [0.3, 1, 2])
@pytest.mark.parametrize(("tp", "fp", "fn"), [(35, 5, 10), (20, 0, 0), (1, 0, 9), (0, 4, 2)])
def test_fbeta_matches_an_exact_recursion(tp, fp, fn, beta, alpha):
    def gaps(score):
        hit, alarm, miss = (1 + beta**2) * (1 - score), -score, -(beta**2) * score
        return np.array([hit] * tp + [alarm] * fp + [miss] * fn), hit, min(alarm, miss)

    def too_low(score):
        sample, _, worst = gaps(score)
        return score_oracles.chance_positive([*-sample, -worst]) <= alpha

    def plausible(score):
        sample, best, _ = gaps(score)
        return score_oracles.chance_positive([*sample, best]) > alpha

    lower, upper = oracles.bisect(too_low, 0, 1), oracles.bisect(plausible, 0, 1)
    assert lower - 1e-8 < bounds.fbeta_lower(tp, fp, fn, alpha, beta=beta) <= lower + 1e-15
    assert upper - 1e-15 <= bounds.fbeta_upper(tp, fp, fn, alpha, beta=beta) < upper + 1e-8


@pytest.mark.parametrize(("tp", "errors"), [(3, 10**6), (10**6, 0), (10**6, 10**5)])
def test_f1_is_the_jaccard_limit_on_large_samples(tp, errors):
    jaccard = oracles.lower(tp, tp + errors, 1e-10)
    limit = bounds.fbeta_lower(tp, errors // 2, errors // 2, 1e-10)
    assert limit == pytest.approx(2 * jaccard / (1 + jaccard), abs=1e-10)


@pytest.mark.parametrize("alpha", [0.3, 1e-6])
@pytest.mark.parametrize(("n", "scale"), [(3, 1), (40, 1), (100, 1), (40, 1e-4)])
def test_ratio_matches_an_exact_recursion(n, scale, alpha):
    a, b = scale * np.random.default_rng(n).random((2, n)) ** [[3], [1]]
    limit = bounds.ratio_upper(a, b, alpha)
    chance = score_oracles.chance_positive([1.0, *(a - limit * b).tolist()])
    assert alpha * (1 - 1e-4) < chance <= alpha


def test_counts_stand_for_repeated_rows():
    (a, b), counts = np.random.default_rng(0).random((2, 6)), [3, 0, 40, 1, 9, 12]
    for limit in (
        lambda a, b, **options: bounds.ratio_upper(a, b, 0.05, **options),
        lambda a, b, **options: bounds.improvement_lower(a - b, 0.05, **options),
        lambda a, _, **options: bounds.quantile_upper(a, 0.7, 0.05, **options),
        lambda a, _, **options: bounds.quantile_lower(a, 0.7, 0.05, **options),
    ):
        assert limit(a, b, counts=counts) == pytest.approx(limit(*np.repeat([a, b], counts, 1)))


@pytest.mark.parametrize("alpha", [0.3, 0.05])
def test_a_gain_is_shown_exactly_when_mcnemars_test_rejects(alpha):
    for wins, losses in np.ndindex(14, 8):
        rejects = stats.binom.sf(wins - 1, wins + losses, 0.5) <= alpha
        limit = bounds.improvement_lower([1, -1, 0], alpha, counts=[wins, losses, 30])
        assert (limit > 0) == rejects


def test_improvement_matches_an_exact_recursion_on_any_scale():
    gains = np.random.default_rng(0).uniform(-2, 6, 30)
    limit = bounds.improvement_lower(gains, 0.05, span=7)
    assert 0.05 - 1e-8 < oracles.simplex_cdf([-7, *gains], limit) <= 0.05


@pytest.mark.parametrize("alpha", [0.3, 0.04, 1e-10])
@pytest.mark.parametrize(("n", "q"), [(4, 0.5), (28, 0.9), (400, 0.9), (400, 0.05)])
def test_quantiles_match_scipys_interval(n, q, alpha):
    values = np.random.default_rng(n).exponential(size=n).round(2)
    upper = stats.quantile_test(values, p=q, alternative="less").confidence_interval(1 - alpha)
    lower = stats.quantile_test(values, p=q, alternative="greater").confidence_interval(1 - alpha)
    assert bounds.quantile_upper(values, q, alpha) == np.fmin(upper.high, np.inf)
    assert bounds.quantile_lower(values, q, alpha) == np.fmax(lower.low, -np.inf)


AGREEMENT = {
    "kappa": (bounds.kappa_lower, score_oracles.anchored_kappa, score_oracles.gap_intervals),
    "f1": (bounds.weighted_f1_lower, score_oracles.anchored_f1, score_oracles.f1_intervals),
}
TABLES = [BINARY, THREE, np.array([[500, 3], [9, 4]]), np.array([[9, 0, 0], [2, 7, 0], [0, 0, 0]])]


@pytest.mark.parametrize("table", [*TABLES, 10 * THREE])
@pytest.mark.parametrize("name", AGREEMENT)
def test_random_tables_match_a_search_over_every_cell_and_corner(name, table, monkeypatch):
    limit, score, intervals = AGREEMENT[name]
    batches = []

    def recorded(stream, shapes, size):
        batches.append(np.random.default_rng(len(batches)).gamma(shapes, size=(size, shapes.size)))
        return batches[-1].T.copy()

    monkeypatch.setattr(_agreement, "gammas", recorded)
    found = limit(table, 0.1, seed=0)
    weights, cells = np.vstack(batches), np.zeros((4000, *table.shape))
    cells[:, table > 0] = weights[:, :-1]
    worst = score_oracles.worst_scores(score, intervals(table, 0.005), cells, weights[:, -1])
    assert found == pytest.approx(np.sort(worst)[int(0.095 * 4001) - 1], abs=1e-9)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("name", AGREEMENT)
def test_chords_match_their_definition_and_lie_below_the_random_tables(name, table, monkeypatch):
    limit = AGREEMENT[name][0]
    drawn = limit(table, 0.1, seed=0)
    monkeypatch.setattr(_agreement, "_MAX_WORK", 0)
    found = limit(table, 0.1, seed=0)
    assert found == pytest.approx(score_oracles.by_chords(name, table, 0.1), abs=1e-7)
    assert found < drawn


@pytest.mark.parametrize("table", [*TABLES, 10**4 * BINARY, 10**4 * THREE])
@pytest.mark.parametrize("name", AGREEMENT)
def test_few_random_tables_fall_below_the_chords_limit(name, table, monkeypatch):
    """The step on which the chords' proof rests, at sizes that enumeration cannot reach."""
    limit, score, intervals = AGREEMENT[name]
    monkeypatch.setattr(_agreement, "_MAX_WORK", 0)
    rng = np.random.default_rng(0)
    cells, spare = rng.gamma(table, size=(6000, *table.shape)), rng.exponential(size=6000)
    worst = score_oracles.worst_scores(score, intervals(table, 0.015), cells, spare)
    assert np.mean(worst < limit(table, 0.3, seed=0)) <= 0.285
    if table.sum() > 10**5:
        assert np.mean(worst < limit(table, 0.4, seed=0)) > 0.285


def test_gamma_variables_have_their_distribution():
    shapes = np.array([1.0, 2, 3, 1, 40, 10**7])
    draws = _draws.gammas(_draws.open_stream(0), shapes, 50_000)
    for shape, row in zip(shapes, draws, strict=True):
        assert stats.kstest(row, stats.gamma(shape).cdf).pvalue > 1e-3
    assert abs(np.corrcoef(draws) - np.eye(6)).max() < 0.02


def test_coins_are_binomial_whatever_the_batches(monkeypatch):
    counts = np.tile([5.0, 0.0], 4000)
    heads = _draws.binomials(_draws.open_stream(0), counts, 0.3)
    expected = 4000 * stats.binom.pmf(range(6), 5, 0.3)
    assert stats.chisquare(np.bincount(heads[::2].astype(int)), expected).pvalue > 1e-3
    assert not heads[1::2].any()
    monkeypatch.setattr(_draws, "_COIN_BATCH", 333)
    assert (_draws.binomials(_draws.open_stream(0), counts, 0.3) == heads).all()
