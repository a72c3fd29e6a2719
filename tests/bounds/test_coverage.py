"""How often the bounds on totals are false: by simulation, and exactly over all couplings."""

import itertools
from functools import cache, partial

import numpy as np
import pytest

from sklearn_ddwub import bounds

from .oracles import too_often, worst_coupling

ON_COUNTS = ["ub", "bonferroni", "ddwub_counts", "ddwub_gibbs", "csdb", "csdb_ddwub"]
DELTA, N_ROWS, N_RUNS = 0.1, 300, 400
EQUAL = np.full(8, 0.12)
CLUSTERS = np.repeat([0.12, 0.14, 0.5], [4, 6, 20])


def independent(rng, risks):
    return rng.binomial(N_ROWS, risks)


def identical(rng, risks):
    return np.full(risks.size, rng.binomial(N_ROWS, risks[0]))


def exclusive(rng, risks):
    return rng.multinomial(N_ROWS, [*risks, 1 - risks.sum()])[:-1]


@pytest.mark.parametrize(
    ("draw", "risks", "too_high_a_level"),
    [
        (independent, EQUAL, DELTA),
        (identical, EQUAL, 3 * DELTA),  # copies of one model need no correction
        (exclusive, EQUAL, DELTA),
        (independent, CLUSTERS, DELTA),
    ],
    ids=["independent", "identical", "mutually exclusive", "clusters"],
)
def test_binomial_test_accepts_each_bound_and_rejects_a_smaller_one(draw, risks, too_high_a_level):
    rng = np.random.default_rng(0)
    runs = np.array([draw(rng, risks) for _ in range(N_RUNS)])
    truth = risks[runs.argmin(axis=1)]
    for name in ON_COUNTS:
        limits = [getattr(bounds, name)(run, N_ROWS, delta=DELTA).upper_bound for run in runs]
        assert not too_often(truth > limits, DELTA), name

    prior = np.arange(1, risks.size + 1) / np.arange(risks.size + 1).sum()
    chosen = [bounds.weighted_union_bound(run, N_ROWS, prior, delta=DELTA) for run in runs]
    assert not too_often([risks[bound.index] > bound.upper_bound for bound in chosen], DELTA)

    too_small = bounds.clopper_pearson_upper(runs.min(axis=1), N_ROWS, too_high_a_level)
    assert too_often(truth > too_small, DELTA)


def test_real_losses_are_covered_and_the_uncorrected_limit_is_not():
    rng = np.random.default_rng(0)
    n, shapes = 150, np.repeat([0.1, 0.5], [15, 5])
    risks, misses = shapes / (shapes + 0.2), []
    for _ in range(200):
        losses = rng.beta(shapes, 0.2, (n, shapes.size))
        totals = losses.sum(axis=0)
        gaffke = partial(bounds.gaffke_upper, losses[:, totals.argmin()])
        results = [
            bounds.ddwub_counts(totals, n, delta=DELTA, limit=gaffke),
            bounds.ddwub_counts(totals, n, delta=DELTA, limit="kl"),
            bounds.ddwub_gibbs(totals, n, delta=DELTA, limit="hoeffding"),
            bounds.csdb(totals, n, delta=DELTA),
        ]
        limits = [result.upper_bound for result in results] + [gaffke(DELTA)]
        misses.append(risks[totals.argmin()] > np.array(limits))
    assert [too_often(column, DELTA) for column in np.transpose(misses)] == [False] * 4 + [True]


class Enumeration:
    """Every vector of m error counts out of n, and the worst chance that a claim is false."""

    def __init__(self, n, m):
        self.n, self.m = n, m
        self.outcomes = np.array(list(itertools.product(range(n + 1), repeat=m)))
        self.winners = self.outcomes == self.outcomes.min(axis=1, keepdims=True)

    def tabulate(self, function):
        once = cache(function)
        return np.array([once(tuple(sorted(outcome))) for outcome in self.outcomes.tolist()])

    def worst(self, lower, upper, selected=None):
        """Maximise over couplings, and over risks that lie just outside a value of the bound."""
        selected = self.winners if selected is None else selected
        lower, upper = (
            np.broadcast_to(np.transpose(end), selected.T.shape).T for end in (lower, upper)
        )
        edges = np.unique(np.append(lower - 1e-9, upper + 1e-9))
        edges = edges[(edges > 0) & (edges < 1)]
        rng = np.random.default_rng(0)
        trials = [np.full(self.m, edge) for edge in rng.permutation(edges)[:6]]
        trials += list(rng.choice(edges, (8, self.m))) if edges.size else []
        rates = [0.0]
        for risks in trials:
            fails = (selected & ((risks < lower) | (risks > upper))).any(axis=1)
            rates.append(worst_coupling(self.outcomes, fails, risks, self.n))
        return max(rates)


SMALL = [(24, 2, 0.05), (11, 3, 0.3), (5, 4, 0.2)]


@pytest.mark.parametrize("name", ON_COUNTS)
@pytest.mark.parametrize(("n", "m", "delta"), SMALL)
def test_linear_program_finds_no_coupling_that_breaks_a_bound(name, n, m, delta):
    table = Enumeration(n, m)
    upper = table.tabulate(lambda k: getattr(bounds, name)(k, n, delta=delta).upper_bound)
    assert table.worst(0, upper) <= delta + 1e-7


@pytest.mark.parametrize(("n", "m", "delta"), SMALL)
def test_linear_program_breaks_the_counts_bound_once_it_overspends_by_a_fifth(n, m, delta):
    table = Enumeration(n, m)
    upper = table.tabulate(lambda k: bounds.ddwub_counts(k, n, delta=1.2 * delta).upper_bound)
    assert table.worst(0, upper) > delta


@pytest.mark.parametrize("name", ON_COUNTS)
def test_linear_program_covers_any_choice_of_candidate_and_a_hidden_rival(name):
    n, delta = 16, 0.3
    table, bound = Enumeration(n, 2), partial(getattr(bounds, name), n_samples=n, delta=delta)
    # An adversary picks the candidate, and hides its rival, after seeing the counts.
    hidden = np.array([bound([k], n_unknown=1).upper_bound for k in range(n + 1)])
    shown = [[bound(k, index=j).upper_bound for j in (0, 1)] for k in table.outcomes]
    upper, anyone = np.minimum(shown, hidden[table.outcomes]), np.ones_like(table.winners)
    assert table.worst(0, upper, anyone) <= delta + 1e-7
    assert table.worst(0, bounds.clopper_pearson_upper(table.outcomes, n, delta), anyone) > delta


@pytest.mark.parametrize(("n", "m", "delta"), SMALL[:2])
def test_linear_program_covers_the_lower_bounds_and_the_interval(n, m, delta):
    table = Enumeration(n, m)
    lower = table.tabulate(lambda k: bounds.lower_bound(k, n, delta=delta))
    ends = table.tabulate(lambda k: bounds.two_sided_interval(k, n, delta=delta))
    assert 0.99 * delta < table.worst(lower, 1) <= delta + 1e-7
    assert table.worst(*ends.T) <= delta + 1e-7
    assert table.worst(lower + 0.01, 1) > delta
    assert (
        table.worst(*table.tabulate(lambda k: bounds.two_sided_interval(k, n, delta=3 * delta)).T)
        > delta
    )

    anyone = np.ones_like(table.winners)
    each = [bounds.union_lower_bound([k], n, delta=delta, n_unknown=m - 1) for k in range(n + 1)]
    assert table.worst(np.take(each, table.outcomes), 1, anyone) <= delta + 1e-7
    assert table.worst(bounds.clopper_pearson_lower(table.outcomes, n, delta), 1, anyone) > delta


def test_linear_program_breaks_a_union_lower_limit_used_only_when_a_rival_is_hidden():
    n, delta = 24, 0.05
    table = Enumeration(n, 2)
    anyone, shown = np.ones_like(table.winners), table.outcomes.min(axis=1, keepdims=True)
    usual = bounds.clopper_pearson_lower(shown, n, delta)
    ours = [bounds.lower_bound([k], n, delta=delta, n_unknown=1) for k in range(n + 1)]
    tempting = bounds.clopper_pearson_lower(table.outcomes, n, delta / 4)
    assert table.worst(np.maximum(usual, np.take(ours, table.outcomes)), 1, anyone) <= delta + 1e-7
    assert table.worst(np.maximum(usual, tempting), 1, anyone) > 1.1 * delta
