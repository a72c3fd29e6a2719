"""The replay bound against its definition, and the conditions of its proof one by one."""

import itertools
import math
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from sklearn_ddwub.bounds import (
    ReplayDesign,
    clopper_pearson_upper,
    ddwub_replay,
    ddwub_replay_v1,
    tie_order,
)
from sklearn_ddwub.bounds._replay_rounds import Cell, PoolShape, Replays, block_keys, row_order
from sklearn_ddwub.bounds._seeds import order_and_seed

# Blocks of several rows, and several replay sizes, already occur in small samples.
SMALL = ReplayDesign(
    n_replays=7, max_blocks=9, first_threshold=4, threshold_ratio=2, window=1e3, n_steps=200
)


def correlated(n, risks, seed):
    rng = np.random.RandomState(seed)
    own = rng.rand(n, len(risks))
    return np.where(rng.rand(*own.shape) < 0.7, rng.rand(n, 1), own) < risks


def shuffling_to(rows, seed=0):
    """Return the sample that the bound's shuffle turns into `rows`."""
    return np.asarray(rows, dtype=bool)[np.argsort(row_order(len(rows), seed))]


def naive_readings(rows, size, keys, design):
    length = max(1, math.ceil(size / design.max_blocks))
    blocks = [rows[b * length : (b + 1) * length] for b in range(size // length)]
    if size // length * length > len(rows):
        return None
    orders = [sorted(range(len(blocks)), key=key.__getitem__) for key in keys]
    return [[row for b in order for row in blocks[b]] for order in orders]


def naive_last_win(wrong, right, to_beat, size):
    def wins(k):
        totals = np.sum(wrong[:k] + right[: size - k], axis=0)
        return all(totals[to_beat] > k) and all(totals >= k)

    possible = [k for k in range(size + 1) if k <= len(wrong) and size - k <= len(right)]
    return max(filter(wins, possible), default=-1)


def naive_bound(losses, j, to_beat, delta, seed, design):
    """The supremum in docs/theory/replay.md, with every replay rebuilt from its rows."""
    n, m = losses.shape
    rows = list(losses[row_order(n, seed)])
    e, g = [row for row in rows if row[j]], [row for row in rows if not row[j]]
    floor, beta, fewest = delta / (2 * m), delta * design.sizing_share, losses.sum(axis=0).min()
    least = stats.beta.ppf(beta, fewest, n - fewest + 1) if fewest else 0.0
    starts = [design.first_threshold * design.threshold_ratio**i / n for i in range(3)]
    scale = 2 * design.cells_per_deviation * math.sqrt(n)
    edges = [math.sin(i / scale) ** 2 for i in range(10 * n) if i / scale < math.pi / 2] + [1.0]
    keys = block_keys(design, seed)
    for low, high in reversed(list(itertools.pairwise(edges))):
        if stats.binom.cdf(len(e), n, low) <= floor:
            continue
        a = np.sum(stats.binom.cdf(range(n + 1), n, low) <= floor)
        c = min(n, n + 1 - np.sum(stats.binom.cdf(range(n + 1), n, high) <= delta))
        wrong, right = naive_readings(e, a, keys[0], design), naive_readings(g, c, keys[1], design)
        kappas = {}
        for step, (start, end) in enumerate(itertools.pairwise([0, *starts, 2])):
            if wrong and right and start <= high and least < end:
                size = math.ceil(n * (design.replay_share + step * design.share_step))
                replays = zip(wrong, right, strict=True)
                kappas[size] = [naive_last_win(*replay, to_beat, size) for replay in replays]

        def excess(r, kappas=kappas):
            chance = min((stats.binom.cdf(k, s, r).mean() for s, k in kappas.items()), default=0)
            return stats.binom.cdf(len(e), n, r) - floor - (delta / 2 - beta) * chance

        if excess(high) > 0:
            return high
        for upper, lower in itertools.pairwise(np.linspace(high, low, 9)):
            if excess(lower) > 0:
                return optimize.brentq(excess, lower, upper, xtol=1e-13)
    return 0.0


def format_1(losses, j, seed, **options):
    counts = list(losses.sum(axis=0))
    guarded = not j and counts == sorted(counts)
    to_beat = np.array(counts) > counts[j] if guarded else np.arange(len(counts)) < j
    return ddwub_replay_v1(losses, j, random_state=seed, **options), to_beat, seed


def fixed_order(losses, j, seed, **options):
    found = ddwub_replay(losses, j, fixed_order=True, random_state=seed, **options)
    return found, np.arange(losses.shape[1]) < j, order_and_seed(losses, (), seed)[1]


def any_order(losses, j, seed, **options):
    order = list(tie_order(losses, random_state=seed))
    to_beat = [
        order.index(i) < order.index(j) or (i != j and all(column == losses[:, j]))
        for i, column in enumerate(losses.T)
    ]
    found = ddwub_replay(losses, j, random_state=seed, **options)
    return found, np.array(to_beat), order_and_seed(losses, (), seed)[1]


@pytest.mark.parametrize("version", [format_1, fixed_order, any_order])
def test_agrees_with_a_naive_transcription(version):
    rng, below_ub = np.random.RandomState(0), 0
    for seed in range(30):
        n, m = rng.randint(2, 90), rng.randint(2, 6)
        delta = rng.choice([0.01, 0.05, 0.4])
        losses = correlated(n, rng.uniform(0, 0.6) * rng.uniform(1, 1.6, m), seed)
        j = losses.sum(axis=0).argmin() if seed % 3 else rng.randint(m)
        result, to_beat, used = version(losses, j, seed, delta=delta, design=SMALL)
        found = result.upper_bound
        assert found == pytest.approx(naive_bound(losses, j, to_beat, delta, used, SMALL), abs=1e-9)
        below_ub += found < clopper_pearson_upper(losses[:, j].sum(), n, delta / (2 * m)) - 1e-4
    assert below_ub >= 18


@pytest.mark.parametrize("shortcut", [{"window": 1.0}, {"n_steps": 1}])
def test_shortcuts_only_raise_the_bound(shortcut):
    samples = [correlated(200, np.linspace(0.2, 0.3, 4), seed) for seed in range(10)]
    full, short = (
        np.array([ddwub_replay(losses, design=design).upper_bound for losses in samples])
        for design in (SMALL, replace(SMALL, **shortcut))
    )
    assert (short >= full - 1e-12).all()
    assert (short > full + 1e-6).any()


@settings(max_examples=100)
@given(
    n=st.integers(1, 400),
    risks=st.lists(st.floats(0, 1), min_size=1, max_size=6),
    delta=st.sampled_from([1e-12, 0.05, 0.5, 0.99]),
    seed=st.integers(0, 2**32 - 1),
)
def test_lies_between_the_one_model_limit_and_ub(n, risks, delta, seed):
    losses, m = correlated(n, np.array(risks), seed), len(risks)
    found = ddwub_replay(losses, seed % m, delta=delta, random_state=seed)
    errors = losses[:, seed % m].sum()
    alone, ub = clopper_pearson_upper(errors, n, [delta, delta / (2 * m)])
    assert alone <= found.upper_bound <= ub
    assert 1 <= found.effective_candidates <= 2 * m
    same = clopper_pearson_upper(errors, n, delta / found.effective_candidates)
    assert found.upper_bound == pytest.approx(same, rel=1e-9)


@pytest.mark.parametrize("j", range(3))
def test_mean_estimate_is_the_enumerated_chance_of_winning(j):
    patterns = np.array(list(itertools.product([False, True], repeat=3)))
    mass = np.random.RandomState(0).dirichlet(np.ones(8))
    wrong, right = np.flatnonzero(patterns[:, j]), np.flatnonzero(~patterns[:, j])
    risk = mass[wrong].sum()
    chance = sum(
        mass[list(pair)].prod() * (patterns[list(pair)].sum(axis=0).argmin() == j)
        for pair in itertools.product(range(8), repeat=2)
    )
    cell, mean = Cell(0.0, 1.0, PoolShape(2, 1), PoolShape(2, 1)), 0.0
    for rows in map(list, itertools.product(wrong, wrong, right, right)):
        replays = Replays(shuffling_to(patterns[rows]), j, np.arange(3) < j, 0, SMALL)
        (outcome,) = replays.play(cell, [2])
        mean += mass[rows].prod() / (risk * (1 - risk)) ** 2 * outcome.chance_of_winning(risk)
    assert mean == pytest.approx(chance, rel=1e-12)


def test_pools_and_wins_do_not_depend_on_the_number_of_errors(monkeypatch):
    stream = correlated(3000, np.array([0.22, 0.2, 0.22, 0.25]), 0)
    wrong, right = stream[stream[:, 1]], stream[~stream[:, 1]]
    seen, play = {}, Replays.play

    def recording(self, cell, sizes):
        (longest,) = play(self, cell, sizes[-1:])
        seen.setdefault(cell.low, []).append((cell, tuple(longest.shares)))
        return play(self, cell, sizes)

    monkeypatch.setattr(Replays, "play", recording)
    for errors in range(70, 90):
        ddwub_replay_v1(shuffling_to(np.vstack([wrong[:errors], right[: 400 - errors]])), 1)
    assert max(map(len, seen.values())) >= 5
    assert all(len(set(visits)) == 1 and sum(visits[0][1]) > 0 for visits in seen.values())


def test_wrong_rows_beyond_the_pool_have_no_say():
    def bound(rival_is_right_on):
        rows = np.arange(400)[:, None] < [80, 83]
        rows[rival_is_right_on, 1] = False
        return ddwub_replay_v1(shuffling_to(rows), 0).upper_bound

    assert bound([79]) == bound([]) < bound([0])


def test_in_a_fixed_order_a_tie_goes_to_the_lower_index():
    twins = np.tile(np.arange(500)[:, None] < 50, 2)
    first, second = (ddwub_replay(twins, j, fixed_order=True) for j in (0, 1))
    assert first.effective_candidates == pytest.approx(4 / 3, rel=0.01)
    assert second.effective_candidates == pytest.approx(4)
    assert ddwub_replay(twins, fixed_order=True) == first


def test_in_format_1_sorting_the_candidates_by_their_errors_never_lowers_the_bound():
    for seed in range(30):
        losses = np.random.RandomState(seed).rand(100, 100) < 0.048
        ranked = losses[:, np.argsort(losses.sum(axis=0), kind="stable")]
        unsorted = ddwub_replay_v1(losses, losses.sum(axis=0).argmin())
        assert ddwub_replay_v1(ranked, 0).upper_bound >= unsorted.upper_bound - 1e-12


def test_sizes_cover_every_plausible_risk_of_the_best_candidate(monkeypatch):
    module, asked = sys.modules[ddwub_replay.__module__], []
    sizes = module.replay_sizes
    monkeypatch.setattr(module, "replay_sizes", lambda *args: asked.append(args) or sizes(*args))
    ddwub_replay(np.arange(500)[:, None] < [20, 200], 1)
    least, most, *_ = asked[0]
    assert least == pytest.approx(stats.beta.ppf(0.05 / 500, 20, 481))
    assert most >= clopper_pearson_upper(200, 500, 0.05 / 4)


def test_no_errors_has_a_closed_form():
    n, m, size = 100, 50, 22
    bound = ddwub_replay(np.zeros((n, m), dtype=bool), design=ReplayDesign(n_steps=50)).upper_bound
    assert (1 - bound) ** n == pytest.approx(0.05 / (2 * m) + 0.0249 * (1 - bound) ** size)


def test_only_errors_gives_one():
    assert ddwub_replay(np.ones((30, 3))).upper_bound == 1


@pytest.mark.parametrize("delta", [0.05, 1e-12])
def test_one_candidate_pays_nothing(delta):
    found = ddwub_replay(np.arange(200)[:, None] < 20, delta=delta)
    assert found.upper_bound == pytest.approx(stats.beta.isf(delta, 21, 180))
    assert found.effective_candidates == 1


def test_one_row_has_a_closed_form():
    # 1 - r = delta / 4 + (delta / 2 - beta)(1 - r), as a right row always wins for the first.
    found = ddwub_replay([[0, 1]], fixed_order=True)
    assert found.upper_bound == pytest.approx(1 - 0.0125 / (1 - 0.0249))


def test_layout_dtype_and_batches_change_nothing(monkeypatch):
    losses = correlated(700, np.linspace(0.2, 0.25, 6), 1)
    expected = ddwub_replay(losses)
    for variant in (np.asfortranarray(losses), losses.astype(float), losses.astype(int).tolist()):
        assert ddwub_replay(variant) == expected
    monkeypatch.setattr(sys.modules[Replays.__module__], "_BATCH_ENTRIES", 6 * 300)
    assert ddwub_replay(losses) == expected


def test_results_are_frozen_for_stored_certificates():
    losses = correlated(2000, np.linspace(0.1, 0.13, 8), 0)
    winner = losses.sum(axis=0).argmin()
    found = [ddwub_replay_v1(losses, winner, random_state=seed).upper_bound for seed in (0, 1)]
    assert found == pytest.approx([0.115391377525, 0.116180025284], abs=1e-11)
    found = [ddwub_replay(losses, random_state=seed).upper_bound for seed in (0, 1)]
    assert found == pytest.approx([0.115828829825, 0.115391377525], abs=1e-11)


def test_the_shuffle_is_unrelated_to_the_split_of_the_same_seed():
    split = np.random.RandomState(0).permutation(5000)
    assert stats.spearmanr(row_order(5000, 0), split).pvalue > 0.01


@pytest.mark.parametrize(
    ("losses", "options", "message"),
    [
        ([0, 1], {}, "rows by candidates"),
        (np.zeros((0, 2)), {}, "rows by candidates"),
        ([[0, 0.5]], {}, "0 or 1; got 0.5"),
        ([[0, np.nan]], {}, "0 or 1; got nan"),
        ([["a", "b"]], {}, "must be numbers"),
        ([[0, 1]], {"index": 2}, "from 0 to 1"),
        ([[0, 1]], {"index": -1}, "from 0 to 1"),
        ([[0, 1]], {"delta": 95}, "delta"),
        ([[0, 1]], {"random_state": None}, "random_state"),
    ],
)
def test_bad_input_is_refused_by_name(losses, options, message):
    with pytest.raises(ValueError, match=message):
        ddwub_replay(losses, **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_replays", 0), ("max_blocks", 2.5), ("window", np.nan), ("sizing_share", 0.5)],
)
def test_bad_design_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        ReplayDesign(**{name: value})
