"""What every upper bound on the selected candidate's risk must satisfy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_ddwub import bounds

from . import oracles

ON_TOTALS = ["ub", "bonferroni", "ddwub_counts", "ddwub_gibbs", "csdb", "csdb_ddwub"]
ROUNDING = 1e-9


def on_totals(bound, **options):
    return lambda losses, delta: (
        bound(losses.sum(axis=0), len(losses), delta=delta, **options).upper_bound
    )


def with_gaffke(bound):
    def compute(losses, delta):
        limit = partial(bounds.gaffke_upper, losses[:, losses.sum(axis=0).argmin()])
        return on_totals(bound, limit=limit)(losses, delta)

    return compute


def with_uniform_prior(losses, delta):
    prior = np.full(losses.shape[1], 1 / losses.shape[1])
    return on_totals(bounds.weighted_union_bound, prior=prior)(losses, delta)


def on_best_count(bound, *arguments):
    return lambda losses, delta: bound(
        losses.sum(axis=0).min(), len(losses), *arguments, delta=delta
    )


BOUNDS = {
    **{name: on_totals(getattr(bounds, name)) for name in ON_TOTALS},
    "replay": lambda losses, delta: bounds.ddwub_replay(losses, delta=delta).upper_bound,
    "weighted": with_uniform_prior,
    "holdout": on_best_count(bounds.holdout_bound),
    "finite class": on_best_count(bounds.finite_class_bound, 1000),
    "occam": on_best_count(bounds.occam_bound, 12),
    "compression": on_best_count(bounds.compression_bound, 0),
    "ub, kl": on_totals(bounds.ub, limit="kl"),
    "ub, hoeffding": on_totals(bounds.ub, limit="hoeffding"),
    "ub, gaffke": with_gaffke(bounds.ub),
    "ddwub_counts, kl": on_totals(bounds.ddwub_counts, limit="kl"),
    "ddwub_counts, hoeffding": on_totals(bounds.ddwub_counts, limit="hoeffding"),
    "ddwub_counts, gaffke": with_gaffke(bounds.ddwub_counts),
    "ddwub_gibbs, hoeffding": on_totals(bounds.ddwub_gibbs, limit="hoeffding"),
}
NEVER_ABOVE_UB = [name for name in BOUNDS if name.startswith(("ddwub", "replay"))]

deltas = st.sampled_from([0.5, 0.2, 0.05, 0.01, 1e-4, 1e-12])
few = settings(max_examples=20)


@st.composite
def loss_matrices(draw, name):
    """Draw 0/1 losses, or real ones for a bound that names its limit."""
    n = draw(st.integers(1, 300))
    risks = draw(st.lists(st.floats(0, 1), min_size=1, max_size=12))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    wrong = rng.random((n, draw(st.sampled_from([1, len(risks)])))) < risks
    return wrong * rng.random(wrong.shape) ** 0.3 if "," in name else wrong


@pytest.mark.parametrize("name", BOUNDS)
@few
@given(data=st.data(), delta=deltas)
def test_between_the_empirical_risk_and_one_and_reproducible(name, data, delta):
    losses = data.draw(loss_matrices(name))
    bound = BOUNDS[name](losses, delta)
    assert type(bound) is float
    assert losses.mean(axis=0).min() <= bound <= 1
    assert bound == BOUNDS[name](losses.copy(), delta)


@pytest.mark.parametrize("name", [name for name in BOUNDS if name != "replay"])
@few
@given(data=st.data(), delta=deltas, factor=st.floats(0.01, 0.999))
def test_monotone_in_delta_and_blind_to_order(name, data, delta, factor):
    losses = data.draw(loss_matrices(name))
    bound = BOUNDS[name](losses, delta)
    assert BOUNDS[name](losses, delta * factor) >= bound - ROUNDING
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(rng.permutation(losses), axis=1)
    assert BOUNDS[name](shuffled, delta) == pytest.approx(bound, abs=ROUNDING)


@few
@given(losses=loss_matrices("replay"), delta=deltas)
def test_replay_is_monotone_in_delta_beyond_its_sampling_noise(losses, delta):
    assert BOUNDS["replay"](losses, delta / 100) >= BOUNDS["replay"](losses, delta) - ROUNDING


@pytest.mark.parametrize("name", NEVER_ABOVE_UB)
@few
@given(data=st.data(), delta=deltas)
def test_never_above_the_union_bound_with_the_same_limit(name, data, delta):
    losses = data.draw(loss_matrices(name))
    union = BOUNDS["ub" + "".join(name.partition(",")[1:])]
    assert BOUNDS[name](losses, delta) <= union(losses, delta) + ROUNDING


@pytest.mark.parametrize("name", BOUNDS)
@pytest.mark.parametrize("delta", [0.05, 1e-12])
def test_edges_no_errors_all_errors_one_row_and_one_candidate(name, delta):
    for n, m in [(1, 1), (1, 3), (200, 1), (200, 3)]:
        perfect = np.zeros((n, m), dtype=bool)
        # No valid bound is below the risk at which a perfect score has probability delta.
        assert 1 - delta ** (1 / n) <= BOUNDS[name](perfect, delta) <= (1 if n == 1 else 0.3)
        assert BOUNDS[name](~perfect, delta) == 1


@pytest.mark.parametrize("name", ["bonferroni", "ddwub_counts", "replay", "weighted", "holdout"])
def test_one_candidate_pays_nothing_for_selection(name):
    losses = np.arange(100)[:, None] < 7
    assert BOUNDS[name](losses, 0.05) == pytest.approx(oracles.upper(7, 100, 0.05))


@pytest.mark.parametrize("name", ON_TOTALS)
@few
@given(totals=st.lists(st.integers(0, 150), min_size=2, max_size=6), delta=deltas)
def test_hiding_a_rival_never_tightens_the_bound(name, totals, delta):
    bound = partial(getattr(bounds, name), n_samples=150, delta=delta, index=0)
    assert bound(totals[:-1], n_unknown=1).upper_bound >= bound(totals).upper_bound - ROUNDING


@pytest.mark.parametrize("name", [*ON_TOTALS, "union_lower_bound"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"totals": [3, 11]}, "between 0 and n_samples; got 11"),
        ({"totals": [3, np.nan]}, "got nan"),
        ({"totals": []}, "at least one"),
        ({"totals": [[0, 1], [1, 1]]}, "one number per candidate"),
        ({"n_samples": 0}, "n_samples must be"),
        ({"delta": 95}, "delta must lie"),
        ({"index": 2}, "index must be"),
        ({"n_unknown": -1}, "n_unknown must be"),
    ],
)
def test_bad_input_is_refused_by_name(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(bounds, name)(**{"totals": [3, 4], "n_samples": 10, **options})
