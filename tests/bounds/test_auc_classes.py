"""The limits for the AUC of several classes, against their definitions and in repeated samples."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from sklearn_ddwub import bounds
from sklearn_ddwub.bounds._seeds import permutation

from . import score_oracles

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LIMITS = {
    "macro": partial(bounds.auc_ovr_lower, seed=0),
    "weighted": bounds.auc_ovr_weighted_lower,
    "ovo": bounds.auc_ovo_lower,
}


def loss(positive, negative):
    return 1 if positive < negative else 0.5 if positive == negative else 0


def shared_step(rounds, alpha):
    """Follow the docs with plain loops. A round lists each group's total loss and pairs."""
    edges, accepted = [math.sin(i * math.pi / 64) ** 2 for i in range(33)], [0.0]
    for low, high in itertools.pairwise(edges):
        r, scales, logs = (low + high) / 2, 0.0, 0.0
        for groups in rounds:
            size, played = len(groups), [(k, m) for k, m in groups if m]
            if not (v := [1 / (size * m) for _, m in played]):
                continue
            spread = r * (1 - r) * sum(v) / (2 * size * math.log(1 / alpha))
            scale = 1 / math.sqrt(spread + ((1 - r) * max(v)) ** 2)
            scales += scale
            logs -= scale * (1 - r) * (1 - len(played) / size)
            for (k, m), unit in zip(played, v, strict=True):
                logs += k * math.log(1 - scale * unit * (1 - r))
                logs += (m - k) * math.log(1 + scale * unit * r)
        limit = r + (len(rounds) * math.log(1 / alpha) - logs) / scales if scales else 1
        accepted += [min(limit, high)] if limit >= low else []
    return 1 - max(accepted)


def macro_by_definition(y, scores, alpha):
    rounds = []
    for number in range(100):
        order, half = permutation(len(y), 0, number), len(y) // 2
        losses = [[] for _ in scores.T]
        for i, j in zip(order[:half], order[half:], strict=False):
            if y[i] != y[j]:
                losses[y[i]].append(loss(scores[i, y[i]], scores[j, y[i]]))
        rounds.append([(sum(each), len(each)) for each in losses])
    return shared_step(rounds, alpha)


def ovo_by_definition(y, scores, alpha):
    n_classes, groups = scores.shape[1], []
    for c, d in itertools.permutations(range(n_classes), 2):
        own, other = scores[y == c, c], scores[y == d, c]
        pairs = min(len(own), len(other)) / (4 * math.ceil(n_classes / 2) - 2)
        losses = list(itertools.starmap(loss, itertools.product(own, other)))
        groups.append((pairs and pairs * np.mean(losses), pairs))
    return shared_step([groups], alpha)


def weighted_by_definition(y, scores, alpha):
    n, sizes = len(y), np.bincount(y, minlength=scores.shape[1])
    if sizes.max() == n:
        return 0
    u = 1 / (1 - stats.beta.isf(alpha / 10 / len(sizes), sizes + 1, n - sizes))
    pairs = ((i, j) for i in range(n) for j in range(n) if y[i] != y[j])
    total = sum(u[y[i]] * loss(scores[i, y[i]], scores[j, y[i]]) for i, j in pairs)
    mean = total / (n * (n - 1) * u.max())

    def excess(r):
        return n // 2 * special.rel_entr([mean, 1 - mean], [r, 1 - r]).sum() + np.log(0.9 * alpha)

    top = 1 - 1e-12
    risk = optimize.brentq(excess, mean + 1e-12, top) if excess(top) > 0 else 1
    return max(0, 1 - u.max() * risk)


@pytest.mark.parametrize(
    ("name", "value"), [("macro", 0.796338), ("weighted", 0.765458), ("ovo", 0.788605)]
)
def test_reference_values(name, value):
    rows = np.arange(240)
    y = np.take([0, 0, 1, 2, 1], rows % 5)
    scores = np.outer(rows, [7, 11, 13]) % 17 + 10 * np.eye(3, dtype=int)[y]
    assert LIMITS[name](y, scores, 0.05) == pytest.approx(value, abs=1e-6)
    # These would all tie as floats, and wrap around if they were subtracted.
    huge = scores.astype(np.uint64) + np.uint64(2**63)
    assert LIMITS[name](y, huge, 0.05) == LIMITS[name](y, scores, 0.05)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("macro", macro_by_definition),
        ("weighted", weighted_by_definition),
        ("ovo", ovo_by_definition),
    ],
)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 99),
    n=st.integers(30, 90),
    n_classes=st.integers(2, 7),
    lacks_a_class=st.booleans(),
    alpha=st.sampled_from([0.3, 0.05, 0.001]),
)
def test_a_limit_equals_its_definition(name, oracle, seed, n, n_classes, lacks_a_class, alpha):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes - lacks_a_class, size=n)
    levels = rng.integers(4, size=(n, n_classes)) + 2 * np.eye(n_classes, dtype=int)[y]
    scores = np.take([-np.inf, -1, 0, 1, np.inf, np.inf], levels)
    assert LIMITS[name](y, scores, alpha) == pytest.approx(oracle(y, scores, alpha), abs=1e-8)


def population(shares, miss_rates, miss):
    """Rows score 0 on the others' columns, and infinity on their own unless they `miss`."""
    risks = np.array(miss_rates) * loss(miss, 0)

    def draw(rng, n):
        y = rng.choice(len(shares), n, p=shares)
        own = np.where(rng.random(n) < np.take(miss_rates, y), miss, np.inf)
        return y, np.where(np.eye(len(shares), dtype=bool)[y], own[:, None], 0.0)

    return draw, {"macro": risks.mean(), "ovo": risks.mean(), "weighted": risks @ shares}


def mirrored(n_classes, rate):
    """A row either tops every column or none, which makes the classes' losses dependent."""

    def draw(rng, n):
        y, tops = rng.integers(n_classes, size=n), rng.random(n) < rate
        return y, np.where(tops[:, None], np.inf, np.eye(n_classes)[y])

    # A positive loses to a topping row, and ties with it if it tops too.
    return draw, dict.fromkeys(LIMITS, rate * (1 - rate) + rate**2 / 2)


POPULATIONS = {
    "rare misses": population([1 / 6] * 6, [0.03] * 6, -np.inf),
    "ties": population([0.3, 0.3, 0.1, 0.1, 0.1, 0.1], [0.2, 0.4, 0.6, 0.2, 0.4, 0.6], 0.0),
    "a rare class is ranked last": population([0.004] + [0.1992] * 5, [1] + [0] * 5, -np.inf),
    "dependent columns": mirrored(7, 0.2),
}
N_ROWS, N_RUNS = 120, 120


@pytest.mark.simulation
@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_covers_and_one_with_a_tenth_of_its_margin_does_not(name, monkeypatch):
    monkeypatch.setattr(bounds._auc_classes, "_MOST_ROUNDS", 5)  # any number is valid
    rng, caught = np.random.default_rng(0), set()
    for draw, risks in POPULATIONS.values():
        samples, truth = [draw(rng, N_ROWS) for _ in range(N_RUNS)], 1 - risks[name]
        seeds = [{"seed": run} if name == "macro" else {} for run in range(N_RUNS)]
        observed = np.array([score_oracles.class_auc(*each, name) for each in samples])
        for alpha in (0.3, 0.05):
            runs = zip(samples, seeds, strict=True)
            limits = np.array([LIMITS[name](*each, alpha, **seed) for each, seed in runs])
            allowed = stats.binom.isf(0.001, N_RUNS, alpha)
            assert (limits > truth).sum() <= allowed
            if (observed - (observed - limits) / 10 > truth).sum() > allowed:
                caught.add(alpha)
    assert caught == {0.3, 0.05}
