"""The AUC of several classes, from predictions to a stored certificate."""

import json

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.metrics import roc_auc_score

from sklearn_ddwub import Certificate, bounds, certify_predictions
from sklearn_ddwub._scores import as_scorer, choose_objective
from sklearn_ddwub.certificate import _storage

each_auc = pytest.mark.parametrize(
    "scoring", ["roc_auc_ovr", "roc_auc_ovr_weighted", "roc_auc_ovo"]
)


def sample(n_classes=6, n=600, lead=2.0, seed=0):
    y = np.random.default_rng(0).integers(n_classes, size=n)
    noise = np.random.default_rng(seed + 1).normal(size=(n, n_classes))
    return y, (noise + lead * np.eye(n_classes)[y]).round(1)


def certified(y, scores, scoring="roc_auc_ovr", **options):
    return certify_predictions(y, {"new": scores}, scoring=scoring, **options)


def test_each_average_gets_its_public_limit_and_five_classes_keep_theirs():
    y, scores = sample()
    scores[:40], scores[40:60, 2] = np.inf, -np.inf
    macro = certified(y, scores)
    seed = macro.evidence.selected.seed
    assert macro.score_lower_bound == pytest.approx(
        bounds.auc_ovr_lower(y, scores, 0.05, seed=seed)
    )
    for scoring, limit in [
        ("roc_auc_ovo", bounds.auc_ovo_lower),
        ("roc_auc_ovr_weighted", bounds.auc_ovr_weighted_lower),
    ]:
        found = certified(y, scores, scoring)
        assert found.score_lower_bound == pytest.approx(limit(y, scores, 0.05))
    y, scores = sample(5)
    each = [
        bounds.auc_lower_from_scores(s[y == c], s[y != c], 0.01) for c, s in enumerate(scores.T)
    ]
    assert certified(y, scores).score_lower_bound == pytest.approx(np.mean(each))


def test_the_matching_is_seeded_by_the_rows_and_by_random_state():
    y, scores = sample()
    found = [
        certified(y, scores),
        certified(y, scores, random_state=1),
        certified(y[::-1], scores[::-1]),
    ]
    assert len({each.risk_upper_bound for each in found}) == 3
    assert certified(y + 3, 2 * scores).risk_upper_bound == found[0].risk_upper_bound


def test_only_orderly_rows_get_the_steady_limit():
    y = np.repeat(np.arange(6), 50)
    scores = np.eye(6)[np.where(np.arange(300) < 10, 1, y)]
    orderly = certified(y, scores)
    seed = orderly.evidence.selected.seed
    both = [bounds.auc_ovr_lower(y, scores, 0.05 / (1 + k), seed=seed + k) for k in (0, 1)]
    assert orderly.score_lower_bound == pytest.approx(min(both))
    assert Certificate.from_json(orderly.to_json()).verify() == orderly
    order = np.random.default_rng(0).permutation(300)
    assert not certified(y[order], scores[order]).evidence.selected.may_repeat


@each_auc
def test_a_baseline_subgroups_and_a_requirement_are_stored_without_the_rows(scoring):
    y, good = sample(n=3000)
    found = certify_predictions(
        y,
        {"old": sample(n=3000, lead=0.5, seed=1)[1], "new": good, "other": good + y[:, None]},
        scoring=scoring,
        classes=range(6),
        baseline="old",
        subgroups=np.arange(3000) % 2,
        require={scoring: 0.8},
    )
    [gain] = [claim for claim in found.other_claims if claim.versus]
    assert 0 < gain.bound < gain.observed
    assert all(0.7 < c.bound < c.observed for c in found.other_claims if not c.versus)
    assert len(text := found.to_json()) < 30_000
    assert Certificate.from_json(text).verify() == found


@each_auc
def test_a_class_without_rows_counts_as_0_unless_it_is_weighted_by_its_share(scoring):
    y, scores = sample(n=1200, lead=20)
    found = certified(y[y < 5], scores[y < 5], scoring, classes=range(6))
    assert found.empirical_risk == 0
    most = {"roc_auc_ovr": 5 / 6, "roc_auc_ovo": 20 / 30, "roc_auc_ovr_weighted": 1}[scoring]
    assert most - 0.04 < found.score_lower_bound < most
    assert ("class 5" in str(found)) == (most < 1)
    alone = certified(y[y == 0], scores[y == 0], scoring, classes=range(6))
    assert (alone.score_lower_bound, alone.evidence.selected.is_defined) == (0, False)


@each_auc
def test_an_unexpected_label_is_no_class_of_its_own(scoring):
    y, scores = sample(7)
    found = certified(y, scores[:, :6], scoring, classes=range(6)).verify()
    assert found.score_lower_bound is None
    rows = (y < 6) | (scoring == "roc_auc_ovr")
    aucs = [roc_auc_score(y[rows] == c, scores[rows, c]) for c in range(6)]
    weights = np.bincount(y)[:6] if "weighted" in scoring else None
    tolerance = 0.002 if "ovo" in scoring else 1e-12
    assert 1 - found.empirical_risk == pytest.approx(np.average(aucs, weights=weights), tolerance)


@each_auc
def test_columns_are_found_by_their_class_and_one_that_the_model_lacks_is_all_ties(scoring):
    y, scores = sample()
    objective = choose_objective(loss=None, scorer=as_scorer(scoring), task="classifier", y_train=y)
    lacking = objective.measure(y, scores[:, :0:-1], classes=[5, 4, 3, 2, 1])
    assert lacking == objective.measure(y, scores * (np.arange(6) > 0), classes=range(6))


@pytest.mark.parametrize(
    ("scoring", "change"),
    [
        ("roc_auc_ovr", {"n_positive": [1] * 6}),
        ("roc_auc_ovr", {"shares": [0.1] * 7, "n_positive": [100] * 7}),
        ("roc_auc_ovo", {"sizes": [200, 50, 50, 100, 100, 100]}),
        ("roc_auc_ovr_weighted", {"sizes": [100] * 5}),
        ("roc_auc_ovr_weighted", {"sizes": [1000] * 6}),
    ],
)
def test_counts_that_contradict_each_other_are_refused(scoring, change):
    document = json.loads(certified(*sample(), scoring).to_json())
    document["evidence"]["measurements"][0] |= change
    with pytest.raises(ValueError, match="damaged"):
        Certificate.from_json(json.dumps(document | {"checksum": _storage.checksum(document)}))


def test_the_limits_on_the_other_side_equal_their_definitions():
    y, scores = sample(lead=1)
    reverse = bounds.auc_ovo_lower(y, -scores, 0.05)
    assert certified(y, scores, "roc_auc_ovo").risk_lower_bound == pytest.approx(reverse)
    sizes, tail = np.bincount(y), 0.005 / 12
    low, high = (
        stats.beta.ppf(tail, sizes, 601 - sizes),
        stats.beta.isf(tail, sizes + 1, 600 - sizes),
    )
    risks = np.array([1 - roc_auc_score(y == c, scores[:, c]) for c in range(6)])
    mean = (risks * sizes * (600 - sizes) / (1 - low)).sum() / (600 * 599) * (1 - high.max())
    root = optimize.brentq(
        lambda r: 300 * special.rel_entr([mean, 1 - mean], [r, 1 - r]).sum() + np.log(0.045),
        1e-9,
        mean,
    )
    found = certified(y, scores, "roc_auc_ovr_weighted")
    assert found.risk_lower_bound == pytest.approx(root / (1 - high.max()))


@pytest.mark.simulation
@each_auc
def test_the_limit_on_the_other_side_covers_and_the_held_out_value_does_not(scoring):
    rng, classes, measured = np.random.default_rng(0), np.arange(6), []
    scorer = as_scorer(scoring)
    objective = choose_objective(loss=None, scorer=scorer, task="classifier", y_train=classes)
    for _ in range(60):
        y, tied = rng.choice(6, 300, p=[0.3, 0.3, 0.1, 0.1, 0.1, 0.1]), rng.random(300) < 0.6
        scores = np.where((y[:, None] == classes) & ~tied[:, None], np.inf, 0)
        measured.append(objective.measure(y, scores, classes=classes))
    for alpha in (0.3, 0.05):
        assert np.mean([each.lower_limit(alpha) > 0.3 for each in measured]) <= alpha
    assert np.mean([each.risk > 0.3 for each in measured]) > 0.3
