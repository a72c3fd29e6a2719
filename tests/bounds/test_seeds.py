"""Seeds from the sample, and a tie order that the order of the columns cannot sway."""

import hashlib
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sklearn_ddwub.bounds import (
    ReplayDesign,
    ddwub_replay,
    macro_fbeta_lower,
    sample_seed,
    tie_order,
    ub,
)

QUICK = ReplayDesign(n_replays=30)


def test_the_seed_is_the_documented_digest():
    message = b"7;(2,)1;\x01\xff(1, 2)8;" + b"\xff" * 8 + b"\x00\x01" + b"\x00" * 6
    assert sample_seed(7, [1, 255], [[-1, 256]]) == int(
        hashlib.sha256(message).hexdigest()[:16], 16
    )


def test_the_seed_depends_on_values_and_shapes_alone():
    codes = np.arange(12).reshape(3, 4) * 100
    same = [codes.astype(">i2"), codes.astype(np.uint64), np.asfortranarray(codes), codes.tolist()]
    assert {sample_seed(0, each) for each in same} == {sample_seed(0, codes)}
    others = [(codes,), (codes.ravel(),), (codes[::-1],), (codes + 256,), tuple(codes), ([],), ()]
    assert len({sample_seed(seed, *each) for each in others for seed in (0, 1)}) == 14


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sample_seed(0, [0.5]), "class codes or ranks"),
        (lambda: sample_seed(None, [1]), "random_state"),
        (lambda: tie_order([[0.5, 1]]), "whole numbers"),
        (lambda: tie_order([[np.nan, 1]]), "whole numbers"),
        (lambda: tie_order([0, 1]), "rows by candidates"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@st.composite
def tables_with_twins(draw, n_codes=2):
    """Draw a table in which columns repeat, and a rearrangement of its columns."""
    rng = np.random.RandomState(draw(st.integers(0, 1000)))
    shape = draw(st.integers(1, 120)), draw(st.integers(1, 6))
    distinct = rng.binomial(n_codes - 1, draw(st.sampled_from([0.01, 0.1, 0.5])), shape)
    table = distinct[:, rng.randint(shape[1], size=draw(st.integers(1, 8)))]
    return table, draw(st.permutations(range(table.shape[1])))


@given(st.sampled_from([2, 5, 1000]).flatmap(tables_with_twins))
def test_the_ordered_table_is_the_same_however_it_came(drawn):
    table, moved = drawn
    order = tie_order(table)
    assert sorted(order) == sorted(moved)
    for other in (np.ascontiguousarray(table[:, moved]), np.asfortranarray(table[:, moved], float)):
        np.testing.assert_array_equal(other[:, tie_order(other)], table[:, order])


@settings(max_examples=60)
@given(tables_with_twins())
def test_the_replay_is_blind_to_the_order_of_the_columns(drawn):
    losses, moved = drawn
    replay = partial(ddwub_replay, design=QUICK)
    before, after = replay(losses), replay(losses[:, moved])
    assert before.upper_bound == after.upper_bound
    np.testing.assert_array_equal(losses[:, before.index], losses[:, moved[after.index]])
    assert replay(losses[:, moved], 0).upper_bound == replay(losses, moved[0]).upper_bound

    order = tie_order(losses)
    ordered = replay(losses[:, order], fixed_order=True)
    assert (ordered.upper_bound, order[ordered.index]) == (before.upper_bound, before.index)


def test_one_random_state_gives_a_uniform_order_over_samples_even_among_twins():
    rng = np.random.RandomState(0)
    orders = [tuple(tie_order((rng.rand(40, 2) < [0.1, 0.9])[:, [0, 0, 1]])) for _ in range(600)]
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.01


def test_on_sorted_rows_the_promise_holds_only_on_average_over_random_state():
    """The figures in docs/theory/replay.md, for a model that always predicts the first class."""
    n, shares = 100, np.linspace(0.01, 0.99, 981)[:, None]

    def limit(k, random_state):
        seed = sample_seed(random_state, np.arange(n) >= k, np.zeros(n, dtype=int))
        return macro_fbeta_lower([[k, 0], [n - k, 0]], 0.05, seed=seed)

    limits = np.array([[limit(k, state) for k in range(n + 1)] for state in range(10)])
    misses = limits[:, None] > shares / (1 + shares)
    rates = (stats.binom.pmf(range(n + 1), n, shares) * misses).sum(axis=-1)
    assert rates[0].max() == pytest.approx(0.109, abs=5e-4)
    assert rates.mean(axis=0).max() == pytest.approx(0.033, abs=5e-4)


def test_the_order_is_frozen_for_stored_certificates():
    table = np.arange(60).reshape(10, 6) % 7
    assert tie_order(table).tolist() == [0, 5, 4, 2, 1, 3]
    assert tie_order(table < 3).tolist() == [5, 0, 4, 1, 3, 2]
    assert tie_order(table < 3, table[:, 0], random_state=1).tolist() == [3, 1, 4, 5, 0, 2]


def test_a_twin_that_is_picked_by_hand_gets_the_union_bound():
    twins = np.tile(np.arange(500)[:, None] < 50, 3)
    union = ub(twins.sum(axis=0), 500).upper_bound
    assert [ddwub_replay(twins, j).upper_bound for j in range(3)] == pytest.approx([union] * 3)
    assert ddwub_replay(twins).upper_bound < union - 0.005


def winner_first(losses, rng):
    winner = losses.sum(axis=0).argmin()
    return np.r_[winner, np.delete(np.arange(losses.shape[1]), winner)]


def sorted_by_another_metric(losses, rng):
    return np.argsort(rng.uniform(0.2, 1, len(losses)) @ losses, kind="stable")


def sorted_with_one_appended(losses, rng):
    return np.r_[np.argsort(losses[:, :-1].sum(axis=0), kind="stable"), -1]


@pytest.mark.parametrize(
    "arrange", [winner_first, sorted_by_another_metric, sorted_with_one_appended]
)
def test_leaderboards_are_true_at_the_promised_rate(arrange):
    n, m, risk, delta, runs = 100, 100, 0.047, 0.05, 150
    rng, misses = np.random.RandomState(0), np.zeros(3, dtype=int)
    replay = partial(ddwub_replay, delta=delta, design=QUICK)
    for _ in range(runs):
        losses = rng.rand(n, m) < risk
        losses = losses[:, arrange(losses, rng)]
        found = replay(losses), replay(losses, 0), replay(losses, fixed_order=True)
        misses += [risk > each.upper_bound for each in found]
    by_default, by_index, order_trusted = stats.binom.sf(misses - 1, runs, delta)
    assert min(by_default, by_index) > 0.01
    assert order_trusted < 1e-6


def test_a_poor_candidate_gains_nothing_by_standing_before_its_perfect_twins():
    n, delta, runs = 100, 0.05, 150
    risks = np.repeat([0.048, 0.0], [30, 300])
    rng, misses = np.random.RandomState(0), np.zeros(3, dtype=int)
    for seed in range(runs):
        losses = rng.rand(n, len(risks)) < risks
        replay = partial(ddwub_replay, losses, delta=delta, random_state=seed, design=QUICK)
        first, winner = losses.sum(axis=0).argmin(), replay()
        misses += [
            risks[winner.index] > winner.upper_bound,
            risks[first] > replay(first).upper_bound,
            risks[first] > winner.upper_bound,
        ]
    by_default, by_index, borrowed_from_a_twin = stats.binom.sf(misses - 1, runs, delta)
    assert min(by_default, by_index) > 0.01
    assert borrowed_from_a_twin < 0.01
