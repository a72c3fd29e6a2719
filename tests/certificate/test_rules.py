"""Each selection rule gets the bound that its proof allows; SciPy's beta gives the limits."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import get_scorer

from sklearn_ddwub import Certificate, bounds, certificate
from sklearn_ddwub._findings import Findings
from sklearn_ddwub._guarantee import (
    BestScore,
    HeldOutResults,
    HoldoutSample,
    LeastLoss,
    Preselected,
    Prior,
    Request,
    choose_rule,
)
from sklearn_ddwub._scores import choose_objective
from sklearn_ddwub.losses import AbsoluteError

N, DELTA = 400, 0.05
WRONG = np.random.default_rng(0).random((N, 4)) < [0.2, 0.1, 0.16, 0.4]
ERRORS = WRONG.sum(axis=0)
# Losses of 0 and 1 that are declared real-valued: Gaffke's limit is then Clopper-Pearson's.
REAL = AbsoluteError(cap=1)
ALWAYS = {"ddwub", "ub", "bonferroni", "csdb", "csdb-ddwub"}


def upper(index, alpha):
    return pytest.approx(stats.beta.isf(alpha, ERRORS[index] + 1, N - ERRORS[index]), abs=1e-8)


def lower(index, alpha):
    return pytest.approx(stats.beta.ppf(alpha, ERRORS[index], N - ERRORS[index] + 1), abs=1e-8)


def target_for(loss=None, scorer=None):
    return choose_objective(loss=loss, scorer=get_scorer(scorer), task="classifier", y_train=[0, 1])


def issue(
    loss=None,
    scorer=None,
    scored=(3, 0, 1, 2),
    *,
    rule=None,
    best_index=1,
    weighted=False,
    approximate=(),
    scope=(),
    **others,
):
    target = target_for(loss, scorer)
    truth = target.prepare(np.ones(N, dtype=int))
    measurements = {j: target.measure(truth, 1 - WRONG[:, j], classes=None) for j in sorted(scored)}
    results = HeldOutResults(
        Request.checked(target, rule or LeastLoss(), delta=DELTA, bound="ddwub", random_state=7),
        HoldoutSample(N, truth, weighted=weighted),
        list("abcdefgh"),
        measurements,
        origin="one split",
        ranks={best_index: 0},
        **others,
    )
    findings = Findings(approximate=list(approximate), scope=list(scope))
    found = certificate.issue(results, None, findings)
    return Certificate.from_json(found.to_json()).verify()


def test_the_least_loss_gets_the_replay_bound_in_the_candidates_own_order():
    found = issue()
    assert found.bounds == {
        "ddwub": bounds.ddwub_replay(WRONG, fixed_order=True, random_state=7).upper_bound,
        "ddwub-counts": bounds.ddwub_counts(ERRORS, N).upper_bound,
        "ddwub-gibbs": bounds.ddwub_gibbs(ERRORS, N).upper_bound,
        "ub": upper(1, DELTA / 8),
        "bonferroni": upper(1, DELTA / 4),
        "csdb": bounds.csdb(ERRORS, N).upper_bound,
        "csdb-ddwub": bounds.csdb_ddwub(ERRORS, N).upper_bound,
    }
    assert found.risk_lower_bound == lower(1, DELTA)
    assert (found.best_name, found.n_candidates, found.n_samples) == ("b", 4, N)
    assert found.score_lower_bound == 1 - found.risk_upper_bound


def test_a_real_valued_loss_gets_the_bound_on_totals_and_the_kl_lower_limit():
    found = issue(REAL)
    expected = bounds.ddwub_counts(
        ERRORS, N, limit=lambda alpha: bounds.clopper_pearson_upper(ERRORS[1], N, alpha)
    )
    assert found.risk_upper_bound == pytest.approx(expected.upper_bound, abs=1e-8)
    gibbs = bounds.ddwub_gibbs(ERRORS, N, limit="hoeffding")
    assert found.bounds["ddwub-gibbs"] == gibbs.upper_bound
    assert found.risk_lower_bound == bounds.kl_lower(ERRORS[1], N, DELTA)


@pytest.mark.parametrize("index", [1, 2])
def test_another_rule_never_gets_the_minimiser_s_bounds_even_if_it_picks_the_minimiser(index):
    found = issue(rule=BestScore(), best_index=index)
    assert set(found.bounds) == ALWAYS
    replay = bounds.ddwub_replay(WRONG, index, fixed_order=True, random_state=7)
    assert found.risk_upper_bound == replay.upper_bound
    assert found.risk_lower_bound == lower(index, DELTA / 4)
    assert issue(REAL, rule=BestScore(), best_index=index).risk_upper_bound == upper(
        index, DELTA / 4
    )


def test_a_winner_that_breaks_the_declared_rule_is_refused():
    with pytest.raises(ValueError, match="the selected candidate has more"):
        issue(best_index=2)


def test_a_ratio_and_recall_get_their_replay_bounds():
    found = issue(scorer="jaccard")
    compared = found.bounds
    assert compared["ub"] > compared.pop("ddwub") > found.empirical_risk
    assert compared == {"ub": upper(1, DELTA / 8), "bonferroni": upper(1, DELTA / 4)}
    assert dict(found.constructions)["ddwub"] == "ratio-replay/1"
    assert found.risk_lower_bound == lower(1, DELTA / 4)
    jaccard = found.score_lower_bound
    assert issue(scorer="f1").score_lower_bound == pytest.approx(2 * jaccard / (1 + jaccard))
    assert issue(scorer="recall").bounds == issue().bounds


def test_a_prior_is_shared_by_the_finalists_that_met_the_held_out_rows():
    # Candidate 0 failed to fit, 3 failed on the held-out rows, and 4 to 7 were put aside.
    prior = np.array([0.2, 0.4, 0.3, 0.1, 0, 0, 0, 0])
    found = issue(rule=Prior(prior), scored=(1, 2), unknown=[3], set_aside=range(4, 8))
    assert set(found.bounds) == ALWAYS
    assert found.risk_upper_bound == upper(1, DELTA / 2)
    assert found.risk_lower_bound == lower(1, DELTA / 2)
    assert found.bounds["bonferroni"] == upper(1, DELTA / 7)
    assert found.bounds["csdb"] == bounds.csdb(ERRORS[1:3], N, n_unknown=1).upper_bound
    assert (found.n_candidates, found.evidence.n_finalists) == (7, 3)


@pytest.mark.parametrize("loss", [None, REAL])
def test_a_model_that_the_held_out_rows_did_not_choose_gets_all_of_delta(loss):
    found = issue(loss, rule=Preselected(), best_index=2, scored=[2], set_aside=[0, 1, 3])
    assert found.risk_upper_bound == upper(2, DELTA)
    assert found.bounds["ub"] == upper(2, DELTA / 8)
    assert found.excess_risk_bound(finalists_only=True) == 0
    assert found.excess_risk_bound() > found.empirical_risk
    assert issue(loss, scored=[1]).risk_upper_bound == upper(1, DELTA)


@pytest.mark.parametrize(("loss", "share"), [(None, 1 / 8), (REAL, 1 / 160)])
def test_a_rival_with_unknown_losses_widens_every_bound(loss, share):
    known, found = issue(loss), issue(loss, scored=(0, 1, 2), unknown=[3])
    assert found.risk_upper_bound == upper(1, DELTA * share)
    assert all(found.bounds[name] >= value for name, value in known.bounds.items())
    assert (found.risk_lower_bound, found.n_candidates) == (0, 4)
    assert found.excess_risk_bound() > known.excess_risk_bound()
    is_above_ub = found.risk_upper_bound > found.bounds["ub"]
    assert ('wider even than bound="ub"' in str(found)) == is_above_ub == (loss is REAL)
    assert issue(scored=[1], unknown=[3]).risk_upper_bound == upper(1, DELTA / 4)


def test_the_first_line_carries_every_qualification():
    found = issue(
        scorer="jaccard_micro", rule=BestScore(), weighted=True, approximate=["it leaked"]
    )
    for phrase in (
        "approximate 95%",
        "ignoring sample weights",
        "micro jaccard_score only selected",
        "it leaked",
    ):
        assert phrase in str(found).splitlines()[0]
    assert issue(rule=BestScore(), weighted=True).score_lower_bound is None
    assert "does not beat it" in str(found)
    assert issue(scope=["per row", "in May"]).claim.endswith("%), per row, in May.")


@pytest.mark.parametrize(
    ("scorer", "options", "message"),
    [
        (None, {"delta": 95}, "between 0 and 1"),
        (None, {"bound": "best"}, "must be one of"),
        (None, {"bound": "ddwub-counts", "prior": [1, 1, 1]}, "least held-out loss"),
        ("f1", {"bound": "csdb"}, "mean of per-row losses"),
        (None, {"prior": [1, 2]}, "each of the 3 candidates"),
        (None, {"prior": [1, -1, 1]}, "at least 0"),
        (None, {"prior": [0, 0, 0]}, "not all 0"),
    ],
)
def test_a_bad_request_is_refused_by_name(scorer, options, message):
    def request(delta=0.05, bound="ddwub", prior=None):
        rule = choose_rule(by_loss=True, prior=prior, n_candidates=3)
        Request.checked(target_for(scorer=scorer), rule, delta=delta, bound=bound, random_state=0)

    with pytest.raises(ValueError, match=message):
        request(**options)


def test_the_excess_risk_is_the_largest_paired_limit():
    differences = (WRONG[:, [1]].astype(int) - WRONG[:, [0, 2, 3]] + 1) / 2
    limits = [2 * bounds.gaffke_upper(column, DELTA / 4) - 1 for column in differences.T]
    assert issue().excess_risk_bound() == pytest.approx(max(limits))
