import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from scipy import stats
from sklearn import metrics

from sklearn_ddwub import Certificate, certify, certify_predictions
from sklearn_ddwub.certificate._storage import checksum
from sklearn_ddwub.losses import AbsoluteError, CappedR2, SquaredError
from sklearn_ddwub.plots import ClaimsDisplay

rng = np.random.default_rng(0)
N = 400
Y = rng.integers(2, size=N)
SAID = pd.DataFrame(Y[:, None] ^ (rng.random((N, 4)) < [0.2, 0.4, 0.1, 0.3]), columns=list("aobc"))
CORRECT = SAID.eq(Y, axis=0)
SUBGROUPS = pd.DataFrame({"sex": rng.choice(["f", "m"], N), "site": rng.integers(3, size=N)})
GROUPS = rng.integers(90, size=N)


def report(**options):
    options = {"scoring": ["accuracy", "recall"], "subgroups": SUBGROUPS, "baseline": "o"} | options
    return certify_predictions(Y, SAID, **options)


def lower_limit(hits, alpha):
    return stats.beta.ppf(alpha, hits.sum(), len(hits) - hits.sum() + 1)


def test_one_claim_takes_all_of_delta():
    found = certify_predictions(Y, SAID)
    [claim] = found.claims.to_dict("records")
    assert pd.isna([claim.pop("subgroup"), claim.pop("versus")]).all()
    assert claim == {
        "measure": "accuracy",
        "observed": pytest.approx(CORRECT["b"].mean()),
        "relation": ">=",
        "bound": found.score_lower_bound,
        "n_samples": N,
        "support": N,
        "level": 0.05,
    }


@pytest.mark.parametrize(("prior", "share"), [(None, 1 / 3), ([1, 6, 3], 0.6)])
def test_levels_and_limits_are_those_of_the_proof(prior, share):
    found = report(prior=prior)
    alone = certify_predictions(Y, SAID.drop(columns="o"), prior=prior, delta=0.025)
    assert (found.best_name, found.n_candidates, found.bounds) == ("b", 3, alone.bounds)
    claims = found.claims
    assert len(claims) == 13
    assert claims["level"].sum() == pytest.approx(0.05)
    for claim in claims.iloc[1:-1].itertuples():
        rows, level = np.ones(N, bool), 0.025 / 6
        if not pd.isna(claim.subgroup):
            name, value = claim.subgroup.split("=")
            rows, level = SUBGROUPS[name].astype(str) == value, level / SUBGROUPS[name].nunique()
        hits = CORRECT["b"][rows & (Y == 1) if claim.measure == "recall" else rows]
        expected = (hits.mean(), lower_limit(hits, level * share), rows.sum(), level)
        assert (claim.observed, claim.bound, claim.n_samples, claim.level) == pytest.approx(
            expected
        )


def test_statements_of_their_own_do_not_depend_on_the_other_claims():
    found, alone = report(), certify_predictions(Y, SAID.drop(columns="o"))
    assert found.risk_upper_bound > alone.risk_upper_bound
    assert found.interval() == alone.interval()
    assert found.risk_lower_bound == alone.risk_lower_bound
    assert found.excess_risk_bound() == alone.excess_risk_bound()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 60), st.integers(-12, 25), st.sampled_from([1, 30, 5000]), st.booleans())
def test_a_gain_is_shown_exactly_when_mcnemar_s_test_rejects(lost, lead, tied, by_subgroup):
    won = max(0, lost + lead)
    correct = np.repeat([[1, 0], [0, 1], [1, 1]], [won, lost, tied], axis=0)
    subgroups = np.arange(len(correct)) % 2 if by_subgroup else None
    found = certify(correct, greater_is_better=True, baseline=1, subgroups=subgroups)
    gain = found.claims.iloc[-1]
    rejects = stats.binom.sf(won - 1, won + lost, 0.5) <= gain["level"]
    assert gain["level"] == (0.0125 if by_subgroup else 0.025)
    assert (gain["bound"] > 0) == rejects == (", is shown" in str(found))
    assert gain["observed"] == pytest.approx((won - lost) / len(correct))


def test_a_gain_in_recall_is_paired_on_the_positive_rows():
    positives = certify(~CORRECT[Y == 1], baseline="o").claims.iloc[-1]
    gain = certify_predictions(Y, SAID, scoring="recall", baseline="o").claims.iloc[-1]
    assert (gain["observed"], gain["bound"]) == (positives["observed"], positives["bound"])


def test_a_gain_in_another_score_compares_two_limits():
    gain = certify_predictions(Y, SAID, scoring="jaccard", baseline="o").claims.iloc[-1]
    ours, theirs = (CORRECT[name][SAID[name] + Y > 0].to_numpy() for name in "bo")
    level = 0.025 / 3 / 2
    assert gain["observed"] == pytest.approx(ours.mean() - theirs.mean())
    upper = 1 - lower_limit(1 - theirs, level)
    assert gain["bound"] == pytest.approx(lower_limit(ours, level) - upper)


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        (AbsoluteError(cap=4), metrics.mean_absolute_error),
        (SquaredError(cap=16, root=True), metrics.root_mean_squared_error),
    ],
)
def test_a_gain_in_a_loss_is_positive_when_the_loss_is_lower(loss, metric):
    said = Y[:, None] + np.random.default_rng(0).uniform(-1, 1, (N, 2)) * [1, 3]
    found = certify_predictions(Y, said, loss=loss, baseline=1, subgroups=SUBGROUPS["sex"])
    assert found.claims["relation"].tolist() == ["<=", "<=", "<=", ">="]
    gain = found.claims.iloc[-1]
    assert gain["observed"] == pytest.approx(metric(Y, said[:, 1]) - metric(Y, said[:, 0]))
    assert 0 < gain["bound"] < gain["observed"]
    assert "is lower by at least" in str(found)
    assert Certificate.from_json(found.to_json()).verify() == found


def test_subgroups_are_read_alike_from_any_container():
    polars = pytest.importorskip("polars")
    site = [None if i % 7 == 0 else value for i, value in enumerate(SUBGROUPS["site"].tolist())]
    expected = report(subgroups={"site": site}).claims
    assert expected["subgroup"][1:5].tolist() == ["site=0", "site=1", "site=2", "site missing"]
    assert expected["n_samples"][1:5].sum() == N
    for subgroups in (
        pd.Series(site, name="site", index=np.arange(N)[::-1]),
        pd.DataFrame({"site": pd.array(site, "Int64")}),
        pd.DataFrame({"site": pd.Categorical(site)}),
        pd.DataFrame({"site": pd.array([v if v is None else str(v) for v in site], "string")}),
        polars.DataFrame({"site": site}),
        polars.Series("site", site).cast(polars.String).cast(polars.Categorical),
    ):
        pd.testing.assert_frame_equal(report(subgroups=subgroups).claims, expected)
    for unnamed in (site, np.array(site)[:, None]):
        assert report(subgroups=unnamed).claims["bound"].equals(expected["bound"])


def test_values_that_print_alike_stay_apart():
    claims = report(subgroups={"code": [1, "1"] * (N // 2)}).claims
    assert claims["subgroup"][1:3].tolist() == ["code=1", "code='1'"]


@pytest.mark.parametrize(
    "scoring",
    [
        *("accuracy", "recall", "precision", "f1", "f1_macro", "f1_weighted", "balanced_accuracy"),
        *("roc_auc", "average_precision", "matthews_corrcoef", "neg_brier_score", "neg_log_loss"),
    ],
)
def test_tiny_and_empty_subgroups_get_wide_bounds(scoring):
    values = np.array(["many"] * N, dtype=object)
    values[Y.argmin()], values[Y.argmax()] = "negative", "positive"
    subgroups = pd.Categorical(values, ["many", "negative", "positive", "none"])
    said = SAID[["b"]] * 0.8 + 0.1 if scoring.startswith("neg") else SAID[["b"]]
    found = certify_predictions(Y, said, scoring=scoring, subgroups=subgroups)
    claims = found.claims[1:]
    assert claims["n_samples"].tolist() == [N - 2, 1, 1, 0]
    assert claims["level"].tolist() == pytest.approx([0.025 / 3] * 3 + [0])
    many, *tiny, empty = claims["bound"] * (-1 if scoring.startswith("neg") else 1)
    assert many > max(tiny) >= min(tiny) >= empty > -np.inf
    assert np.isnan(claims["observed"].iloc[-1])
    assert Certificate.from_json(found.to_json()).verify() == found


def test_an_infinite_bound_is_stored_and_drawn():
    subgroups = pd.Categorical(SUBGROUPS["sex"], ["f", "m", "x"])
    found = certify_predictions(Y, SAID, loss=CappedR2(cap=1, constant=0.5), subgroups=subgroups)
    assert found.claims["bound"].iloc[-1] == -np.inf
    assert "no bound" in str(found)
    assert Certificate.from_json(found.to_json()).verify() == found
    ClaimsDisplay.from_certificate(found).figure_.canvas.draw()
    plt.close("all")


def test_with_delta_and_verify_recompute_every_claim():
    found = report()
    assert found.with_delta(0.01) == report(delta=0.01)
    assert Certificate.from_json(found.to_json()).verify() == found
    for i, claim in enumerate(found.other_claims):
        claims = list(found.other_claims)
        claims[i] = replace(claim, bound=claim.bound + 1e-6)
        with pytest.raises(ValueError, match=f"Claim {i + 1}'s bound"):
            replace(found, other_claims=tuple(claims)).verify()


@pytest.mark.parametrize(
    "damage",
    [
        lambda claims: claims.pop(),
        lambda claims: claims[0].update(has_level=False),
        lambda claims: claims[0].update(construction="limit/9"),
        lambda claims: claims[0].update(construction="unpaired/1"),
        lambda claims: claims[0].update(n_samples=3),
        lambda claims: claims[-1]["measurements"][0].update(total=-300.0),
    ],
)
def test_damaged_claims_are_refused_even_with_a_fresh_checksum(damage):
    document = json.loads(report().to_json())
    damage(document["other_claims"])
    document["checksum"] = checksum(document)
    with pytest.raises(ValueError, match=r"damaged|evidence gives"):
        Certificate.from_json(json.dumps(document)).verify()


def test_every_report_has_every_claim_as_plain_text():
    found = report(subgroups={"<i>|\n$x": SUBGROUPS["sex"]})
    claims = found.claims
    assert found.to_frame().loc["claims", "number"].tolist() == claims["bound"].tolist()
    for text in (str(found), found.to_markdown(), found._repr_html_()):
        assert "All 7 claims hold at once with 95% confidence" in text
        assert "A gain over the baseline, o, is shown" in text
        for bound in claims["bound"]:
            assert re.search(rf"{np.floor(bound * 1e4) / 100:.2f}(%| points)", text)
    assert "<i>" not in found._repr_html_()
    assert r"| \<i\>\| \$x=f |" in found.to_markdown()


def test_the_forest_plot_draws_each_claim_from_its_value_to_its_bound():
    found = report(subgroups={"$\\not{maths$" + "long " * 40: SUBGROUPS["sex"]})
    display = ClaimsDisplay.from_certificate(found)
    lines = [line for ax in display.axes_ for line in ax.lines if line.get_color()[0] == "#"]
    spans = [list(line.get_xdata()) for line in lines if len(line.get_xdata()) == 2]
    assert spans == found.claims[["observed", "bound"]].to_numpy().tolist()
    assert [len(ax.get_yticks()) for ax in display.axes_] == [6, 1]
    display.figure_.canvas.draw()
    for ax in display.axes_:
        assert all(display.figure_.bbox.contains(*p) for p in ax.get_tightbbox().corners())
    plt.close("all")


def test_a_table_of_scores_gives_the_numbers_of_its_losses_in_other_words():
    options = {"subgroups": SUBGROUPS, "baseline": "o"}
    scores, losses = (
        certify(CORRECT, greater_is_better=True, **options),
        certify(~CORRECT, **options),
    )
    assert (scores.best_name, scores.bounds) == (losses.best_name, losses.bounds)
    assert scores.claims["bound"][:-1].tolist() == pytest.approx(1 - losses.claims["bound"][:-1])
    assert scores.claims["bound"].iloc[-1] == losses.claims["bound"].iloc[-1]
    assert set(losses.claims["measure"]) == {"error rate"}
    assert "true accuracy is at least" in scores.claim
    assert "error" not in str(scores)
    assert Certificate.from_json(scores.to_json()).verify() == scores


def test_real_valued_scores_keep_their_units():
    stars = np.random.default_rng(0).binomial(4, [0.5, 0.7, 0.6], (N, 3)) + 1
    found = certify(stars, loss_range=(1, 5), greater_is_better=True, baseline=0)
    mirrored = certify(-stars, loss_range=(-5, -1), baseline=0)
    assert found.best_name == "candidate 1"
    assert found.score_lower_bound == pytest.approx(-mirrored.risk_upper_bound)
    means = stars.mean(axis=0)
    assert found.claims["observed"].tolist() == pytest.approx([means[1], means[1] - means[0]])
    assert Certificate.from_json(found.to_json()).verify() == found


def test_groups_count_once_each_in_a_table_and_in_predictions():
    found = certify(~CORRECT, groups=GROUPS.astype(str), subgroups=SUBGROUPS["sex"], baseline="o")
    means = (~CORRECT).groupby(GROUPS).mean()
    by_hand = certify(means, loss_range=(0, 1), subgroups=np.zeros(len(means)), baseline="o")
    ends = found.claims["bound"].iloc[[0, -1]].tolist()
    assert ends == pytest.approx(by_hand.claims["bound"].iloc[[0, -1]].tolist())
    women = SUBGROUPS["sex"] == "f"
    per_group = (~CORRECT["b"])[women].groupby(GROUPS[women]).mean()
    assert found.claims.loc[1, ["observed", "n_samples"]].tolist() == pytest.approx(
        [per_group.mean(), len(per_group)]
    )
    assert "have no values but those listed" in str(found)
    same = report(scoring="accuracy", groups=GROUPS, subgroups=SUBGROUPS["sex"])
    assert same.score_lower_bound == found.score_lower_bound == 1 - found.risk_upper_bound
    assert same.claims["bound"][:-1].tolist() == pytest.approx(1 - found.claims["bound"][:-1])


@pytest.mark.parametrize("loss_range", [None, (0, 1)])
@pytest.mark.parametrize("greater_is_better", [False, True])
def test_an_empty_cell_is_the_worst_but_the_baseline_s_is_the_best(greater_is_better, loss_range):
    table = (greater_is_better == CORRECT).astype("Float64")
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    options = {"greater_is_better": greater_is_better, "loss_range": loss_range, "baseline": "o"}
    with pytest.raises(ValueError, match="missing='worst'"):
        certify(table, **options)
    filled = table.fillna({"o": float(greater_is_better)}).fillna(float(not greater_is_better))
    found = certify(table, missing="worst", **options)
    pd.testing.assert_frame_equal(found.claims, certify(filled, **options).claims)
    worst, best = ("the worst", "the best") if loss_range else ("wrong", "right")
    n_empty = table.isna().sum()
    assert f"model, b, has {n_empty['b']} empty cells, counted as {worst}" in str(found)
    assert f"The baseline has {n_empty['o']} empty cells, counted as {best}" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "production"}, "must name exactly one column"),
        ({"baseline": SAID["o"]}, "must name exactly one column"),
        ({"subgroups": ["sex", "site"]}, "not their names"),
        ({"subgroups": "sex"}, "not their names"),
        ({"subgroups": SUBGROUPS[["sex", "sex"]]}, "a different name for each"),
        ({"subgroups": np.arange(N)}, "400 distinct values"),
        ({"subgroups": np.arange(N) % 50 + 0.5}, "pandas.cut"),
        ({"groups": GROUPS[1:]}, "one label for each of the 400 rows"),
        ({"scoring": []}, "scoring is empty"),
        ({"scoring": ["accuracy", "explained_variance"]}, "cannot be certified"),
        ({"scoring": "average_precision"}, "average precision decides"),
        ({"scoring": "matthews_corrcoef"}, "a lower limit only"),
        ({"scoring": "f1_weighted"}, "a lower limit only"),
    ],
)
def test_a_mistake_is_told_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        report(**options)
