"""The replay bound for precision, Jaccard and F1: its definition, its proof and its coverage."""

import itertools
import math
import sys
from collections import Counter
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn import metrics

from sklearn_ddwub.bounds import ReplayDesign, clopper_pearson_upper, ddwub_replay_score, tie_order
from sklearn_ddwub.bounds._replay_rounds import Cell, PoolShape, ScoreReplays, block_keys, row_order
from sklearn_ddwub.bounds._seeds import order_and_seed

from .test_replay import SMALL, naive_readings

SCORES = ["precision", "jaccard", "f1"]
QUICK = ReplayDesign(n_replays=20)


def sample(n, m, seed, share=0.4):
    rng = np.random.RandomState(seed)
    y = rng.rand(n) < share
    return y, rng.normal(1.5 * y)[:, None] + rng.normal(0, 0.4, (n, m)) > rng.uniform(0, 1.5, m)


def counts_for(y, predictions, score):
    return predictions if score == "precision" else predictions | y[:, None]


def naive_winner(rows, order, score):
    """Each row is a target followed by the predictions."""

    def value(j):
        counted = [row for row in rows if row[1 + j] or (row[0] and score != "precision")]
        return Fraction(sum(bool(row[0] and row[1 + j]) for row in counted), len(counted) or 1)

    return max(order, key=value)


def naive_bound(y, predictions, j, order, score, delta, seed, design):
    """The supremum in docs/theory/replay.md, with every replay rebuilt from its rows."""
    n, m = predictions.shape
    shuffle, keys = row_order(n, seed), block_keys(design, seed, n_pools=4)
    rows = np.column_stack([y, predictions])[shuffle].tolist()
    inside = counts_for(y, predictions, score)[shuffle, j].tolist()
    hits = [row for row in rows if row[0] and row[1 + j]]
    misses = [row for row, a in zip(rows, inside, strict=True) if a and not (row[0] and row[1 + j])]
    others = [row for row, a in zip(rows, inside, strict=True) if not a]
    kept = naive_readings(others, len(others), keys[2], design)
    positions = naive_readings(inside, n, keys[3], design)
    size, total, floor = math.ceil(0.4 * len(positions[0])), sum(inside), delta / (2 * m)
    if len(misses) == total:
        return 1.0

    scale = 2 * design.cells_per_deviation * math.sqrt(total)
    edges = [math.sin(i / scale) ** 2 for i in range(10 * n) if i / scale < math.pi / 2] + [1.0]
    cdf = partial(stats.binom.cdf, range(total + 1), total)
    for low, high in reversed(list(itertools.pairwise(edges))):
        if cdf(low)[len(misses)] <= floor:
            continue
        u, v = np.sum(cdf(low) <= floor), min(total, total + 1 - np.sum(cdf(high) <= delta))
        wrong = naive_readings(misses, u, keys[0], design)
        right = naive_readings(hits, v, keys[1], design)
        wins = []
        for b in range(design.n_replays if wrong and right else 0):
            a = sum(positions[b][:size])
            for k in range(a + 1):
                replay = wrong[b][:k] + right[b][: a - k] + kept[b][: size - a]
                if len(replay) == size and naive_winner(replay, order, score) == j:
                    wins.append((k, a))

        def excess(r, wins=wins):
            chance = stats.binom.pmf(*np.reshape(wins, (-1, 2)).T, r).sum() / design.n_replays
            return cdf(r)[len(misses)] - floor - delta / 2 * chance

        if excess(high) > 0:
            return high
        for upper, lower in itertools.pairwise(np.linspace(high, low, 9)):
            if excess(lower) > 0:
                return optimize.brentq(excess, lower, upper, xtol=1e-13)
    return 0.0


@pytest.mark.parametrize("score", ["precision", "jaccard"])
def test_agrees_with_a_naive_transcription(score):
    rng, below_ub = np.random.RandomState(0), 0
    for seed in range(24):
        n, m, delta = rng.randint(2, 90), rng.randint(2, 6), rng.choice([0.01, 0.05, 0.4])
        y, predictions = sample(n, m, seed, share=rng.uniform(0.1, 0.9))
        fixed, index = seed % 2 == 0, None if seed % 4 else rng.randint(m)
        options = {"delta": delta, "fixed_order": fixed, "random_state": seed, "design": SMALL}
        found = ddwub_replay_score(y, predictions, index, score=score, **options)

        order = range(m) if fixed else tie_order(predictions, y, random_state=seed)
        j = naive_winner(np.column_stack([y, predictions]), order, score) if seed % 4 else index
        used = order_and_seed(predictions, (y,), seed)[1]
        expected = naive_bound(y, predictions, j, order, score, delta, used, SMALL)
        assert found.index == j
        assert expected - 1e-12 <= found.upper_bound <= expected + 1e-6
        below_ub += found.effective_candidates < 1.9 * m
    assert below_ub >= 15


@pytest.mark.parametrize("score", ["precision", "jaccard"])
@pytest.mark.parametrize("j", range(2))
def test_mean_estimate_is_the_enumerated_chance_of_winning(score, j):
    # Of three rows, a replay has two.
    patterns = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1], [0, 0, 1], [0, 1, 0]], dtype=bool)
    mass = np.random.RandomState(0).dirichlet(np.ones(len(patterns)))
    chance = sum(
        mass[list(pair)].prod() * (naive_winner(patterns[list(pair)], range(2), score) == j)
        for pair in itertools.product(range(len(patterns)), repeat=2)
    )
    inside = counts_for(patterns[:, 0], patterns[:, 1:], score)[:, j]
    hit = patterns[:, 0] & patterns[:, 1 + j]
    kinds = [np.flatnonzero(each) for each in (inside & ~hit, hit)]
    risk = mass[kinds[0]].sum() / mass[inside].sum()
    weight = mass[kinds[0]].sum() ** 2 * mass[kinds[1]].sum() ** 2

    def replays_of(rows):
        y, predictions = patterns[list(rows), 0], patterns[list(rows), 1:]
        always = y & (score != "precision")
        return ScoreReplays(y, predictions, always, j, np.arange(2) < j, 0, ReplayDesign(2))

    # The proof draws the pools apart from the rows that fix which positions are refilled.
    pools = [
        (mass[list(rows)].prod() / weight, replays_of(rows))
        for rows in itertools.product(kinds[0], kinds[0], kinds[1], kinds[1])
    ]
    cell, mean = Cell(0.0, 1.0, PoolShape(2, 1), PoolShape(2, 1)), 0.0
    stand_ins = [kinds[1][0], *np.flatnonzero(~inside)]
    for rows in itertools.product(stand_ins, repeat=3):
        replays = replays_of(rows)
        for share, pool in pools:
            replays.wrong_rows, replays.right_rows = pool.wrong_rows, pool.right_rows
            share *= np.where(inside, mass[inside].sum(), mass)[list(rows)].prod()
            mean += share * replays.play(cell).least_chance(risk, risk)
    assert mean == pytest.approx(chance, rel=1e-5)


def test_the_least_chance_is_below_the_chance_at_every_risk_between():
    y, predictions = sample(300, 4, 0)
    replays = ScoreReplays(y, predictions, y, 0, np.zeros(4, dtype=bool), 0, QUICK)
    outcome = replays.play(Cell(0.3, 0.4, PoolShape(40, 1), PoolShape(40, 1)))
    for low, high in itertools.combinations(np.linspace(0.1, 0.6, 6), 2):
        between = [outcome.least_chance(risk, risk) for risk in np.linspace(low, high, 9)]
        assert 0 < outcome.least_chance(low, high) <= min(between)


@settings(max_examples=60)
@given(
    n=st.integers(1, 400),
    m=st.integers(1, 6),
    share=st.floats(0, 1),
    score=st.sampled_from(SCORES),
    delta=st.sampled_from([1e-12, 0.05, 0.99]),
    seed=st.integers(0, 2**32 - 1),
)
def test_between_the_one_model_limit_and_ub_in_any_order(n, m, share, score, delta, seed):
    y, predictions = sample(n, m, seed, share)
    predictions[:, -1] = predictions[:, seed % m]
    replay = partial(ddwub_replay_score, score=score, delta=delta, design=QUICK)
    moved = np.random.RandomState(seed).permutation(m)
    found = replay(y, predictions)
    assert replay(y, predictions[:, moved]).upper_bound == found.upper_bound
    by_index = replay(y, predictions[:, moved], 0), replay(y, predictions, moved[0])
    assert by_index[0].upper_bound == by_index[1].upper_bound

    counted = counts_for(y, predictions, score)[:, found.index].sum()
    errors = counted - predictions[y, found.index].sum()
    limits = clopper_pearson_upper(errors, counted, [delta, delta / (2 * m)])
    alone, ub = limits / (2 - limits) if score == "f1" else limits
    assert alone <= found.upper_bound <= (ub if m > 1 else alone)


@pytest.mark.parametrize("score", SCORES)
def test_the_winner_and_the_units_are_scikit_learn_s(score):
    y, predictions = sample(20_000, 5, 0)
    predictions[:, 0] = False
    scorer = partial(getattr(metrics, f"{score}_score"), y, zero_division=0)
    scores = [scorer(column) for column in predictions.T]
    found = ddwub_replay_score(y, predictions, score=score, design=QUICK)
    assert found.index == np.argmax(scores)
    assert max(scores) - 0.02 < 1 - found.upper_bound < max(scores)
    assert ddwub_replay_score(y, predictions, 0, score=score).upper_bound == 1


def test_counts_whose_products_pass_32_bits_are_compared_exactly():
    rng = np.random.RandomState(0)
    y = rng.rand(400_000) < 0.9
    predictions = rng.rand(len(y), 1) < [0.2, 1, 0.3, 0.4, 0.5, 0.6]
    found = ddwub_replay_score(y, predictions, score="f1", design=QUICK)
    assert (found.index, found.effective_candidates) == (1, pytest.approx(12 / 7, rel=0.02))


def test_layout_dtype_and_batches_change_nothing(monkeypatch):
    y, predictions = sample(700, 6, 1)
    replay = partial(ddwub_replay_score, score="f1", design=QUICK)
    expected = replay(y, predictions)
    assert replay(y[:, None].astype(int), np.asfortranarray(predictions, float)) == expected
    assert replay(y.tolist(), predictions.tolist()) == expected
    monkeypatch.setattr(sys.modules[ScoreReplays.__module__], "_BATCH_ENTRIES", 12 * 7)
    assert replay(y, predictions) == expected


def test_results_are_frozen_for_stored_certificates():
    found = [ddwub_replay_score(*sample(2000, 8, 0), score=score).upper_bound for score in SCORES]
    assert found == pytest.approx([0.31879314262, 0.49096096337, 0.32534676138], abs=1e-10)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"score": "recall"}, "score must be"),
        ({"targets": [1, 0, 1]}, "each of 2 rows"),
        ({"targets": [1, 2]}, "targets of 0 or 1; got 2"),
        ({"targets": ["a", "b"]}, "targets must be numbers"),
        ({"targets": np.ma.array([1, 0], mask=[1, 0])}, "masked"),
        ({"predictions": [1, 0]}, "predictions must be a table"),
        ({"predictions": [[0.3], [1]]}, "predictions of 0 or 1; got 0.3"),
        ({"index": 1}, "from 0 to 0"),
        ({"delta": 95}, "delta"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises(ValueError, match=message):
        ddwub_replay_score(
            **{"targets": [1, 0], "predictions": [[1], [0]], "score": "f1"} | changes
        )


# A target and three predictions. No two candidates err on one row, so selection costs the most.
POPULATIONS = {
    "precision": [[1, 1, 1, 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
    "f1": [[1, 1, 1, 1], [1, 0, 1, 1], [0, 0, 1, 0], [0, 0, 0, 1]],
}


@pytest.mark.parametrize("delta", [0.3, 0.05])
@pytest.mark.parametrize("score", POPULATIONS)
def test_failure_rate_by_enumerating_every_sample(score, delta):
    n, patterns = 14, np.array(POPULATIONS[score], dtype=bool)
    samples = [list(rows) for rows in itertools.combinations_with_replacement(range(4), n)]
    replay = partial(ddwub_replay_score, score=score, delta=delta, design=QUICK)
    results = [replay(patterns[rows, 0], patterns[rows, 1:]) for rows in samples]
    winners, found = [each.index for each in results], [each.upper_bound for each in results]

    def in_units(rate):
        return rate / (2 - rate) if score == "f1" else rate

    counted = counts_for(patterns[:, 0], patterns[:, 1:], score).astype(int)
    missed = counted - (patterns[:, :1] & patterns[:, 1:])
    tallies = np.array([[Counter(rows)[kind] for kind in range(4)] for rows in samples])
    errors, totals = ((tallies @ each)[range(len(samples)), winners] for each in (missed, counted))
    uncorrected = in_units(clopper_pearson_upper(errors, totals, delta))

    rng = np.random.RandomState(0)
    shares = rng.rand(1000, 1)
    masses = np.hstack([1 - shares, shares * rng.dirichlet(np.full(3, 30), 1000)])
    masses = np.vstack([masses, rng.dirichlet(np.ones(4), 1000)])
    chances = stats.multinomial.pmf(tallies, n, masses[:, None])
    risks = in_units((masses @ missed) / (masses @ counted))[:, winners]
    worst, too_small = (
        (chances * (risks > each)).sum(axis=1).max() for each in (found, uncorrected)
    )
    assert 0.25 * delta < worst <= delta < too_small
