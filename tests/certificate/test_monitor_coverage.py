"""False alarms when every claim is only just true.

A verdict never changes as the log grows, so one call at the end stands for a call after every row.
"""

import numpy as np
import pytest
from scipy import stats

from sklearn_ddwub import certify, certify_predictions

from .test_monitor import ROWS, SITES, Y, claiming

DELTA, RISK, N_RUNS, N_UNITS = 0.1, 0.2, 150, 1000
# An alarm that rang in a share DELTA of all runs would exceed this once in a hundred seeds.
MOST_ALARMS = stats.binom.ppf(0.99, N_RUNS, DELTA)


def rings(certificate, *log, **columns):
    return (certificate.monitor(*log, **columns)["status"] == "contradicted").any()


def rings_if_each_look_is_the_only_one(samples):
    """Apply the exact binomial test after every tenth unit, with delta divided among the claims."""
    return any(
        stats.binom.sf(wrong.cumsum()[::10] - 1, np.arange(1, len(wrong) + 1, 10), RISK).min()
        <= DELTA / len(samples)
        for wrong in samples
    )


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("sites", ["", "abc"])
def test_false_alarms_are_rare_only_if_repeated_looks_are_allowed_for(sites, grouped):
    held_out = {"groups": ROWS // 2 if grouped else None, "subgroups": SITES if sites else None}
    certificate = claiming(certify(np.zeros(len(ROWS)), delta=DELTA, **held_out), RISK)
    rng, n_alarms, n_naive = np.random.default_rng(0), 0, 0
    for _ in range(N_RUNS):
        wrong, site = rng.random(N_UNITS) < RISK, rng.choice([*"abc"], N_UNITS)
        # A group's rows are copies of each other, which is the strongest dependence.
        units = np.repeat(np.arange(N_UNITS), rng.integers(1, 5, N_UNITS) if grouped else 1)
        columns = {"groups": units, "subgroups": site[units] if sites else None}
        n_alarms += rings(certificate, wrong[units], **columns)
        n_naive += rings_if_each_look_is_the_only_one([wrong, *(wrong[site == s] for s in sites)])
    assert n_alarms <= MOST_ALARMS < n_naive


@pytest.mark.parametrize("scoring", ["f1", "roc_auc"])
def test_false_alarms_for_a_score_are_rare_unless_its_bound_is_too_tight(scoring):
    certificate = certify_predictions(Y, Y, scoring=scoring, delta=DELTA)
    true, too_tight = claiming(certificate, RISK), claiming(certificate, 0.7 * RISK)
    rng, n_alarms, n_right = np.random.default_rng(1), 0, 0
    for _ in range(N_RUNS):
        y = rng.random(N_UNITS) < 0.25
        if scoring == "f1":  # as many false alarms as misses, so F1 is the recall
            output = y ^ (rng.random(N_UNITS) < np.where(y, RISK, RISK / 3))
        else:
            output = rng.normal(size=N_UNITS) + y * np.sqrt(2) * stats.norm.isf(RISK)
        n_alarms += rings(true, y, output)
        n_right += rings(too_tight, y, output)
    assert n_alarms <= MOST_ALARMS < n_right
