"""Certificate.monitor and its display."""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.text import Text
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from sklearn_ddwub import Certificate, DDWUBSelector, certify, certify_counts, certify_predictions
from sklearn_ddwub.bounds import first_alarm
from sklearn_ddwub.losses import CostMatrix, CustomLoss, Loss, SquaredError
from sklearn_ddwub.metrics import npv, specificity
from sklearn_ddwub.plots import MonitorDisplay

ROWS = np.arange(1, 1201)
Y = (ROWS % 4 == 0).astype(int)
SAID = Y ^ (ROWS % 5 == 0)
SCORES = 7 * ROWS % 17 + 5 * Y
SITES = np.array(["a", "b", "c"])[ROWS % 3]


def claiming(certificate, risk):
    """Give every claim this risk as its bound."""
    others = tuple(replace(c, bound=c.score.value(risk)) for c in certificate.other_claims)
    return replace(certificate, risk_upper_bound=risk, other_claims=others)


def of_labels(scoring, **options):
    return certify_predictions(Y[:400], Y[:400], scoring=scoring, assume_iid=True, **options)


def stored(name):
    return Certificate.from_json((Path(__file__).parent / f"format_{name}.json").read_text())


def labelled(n_rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    y = np.where(X[:, 0] + rng.normal(size=n_rows) * (0.4 + shift) > 0.5, "yes", "no")
    return X, y, pd.Series(rng.choice(["north", "south"], n_rows), name="site")


@cache
def search():
    X, y, site = labelled(2000, 0)
    scoring = {"accuracy": "accuracy", "auc": "roc_auc", "specificity": "specificity"}
    selector = DDWUBSelector(LogisticRegression(), {"C": [1]}, scoring=scoring, refit="accuracy")
    return selector.fit(X, y, subgroups=site)


@cache
def new_rows():
    X, y, site = labelled(1500, 1, shift=1.5)
    return y, {"predict": search().predict(X), "predict_proba": search().predict_proba(X)}, site


@pytest.mark.parametrize(
    ("scoring", "row"), [("recall", 700), ("precision", 70), ("f1", 90), ("specificity", 230)]
)
def test_reference_values_of_the_ratios(scoring, row):
    assert claiming(of_labels(scoring), 0.1).monitor(Y, SAID)["first_row"].item() == row


def test_reference_value_of_the_auc_whose_last_block_waits_until_it_is_complete():
    certificate = claiming(certify_predictions(Y[:400], 1.0 * Y[:400], scoring="roc_auc"), 0.1)
    [row] = certificate.monitor(Y, SCORES).itertuples()
    assert (row.first_row, row.n_samples) == (216, len(Y))
    assert row.observed == pytest.approx(metrics.roc_auc_score(Y, SCORES))
    statuses = [certificate.monitor(Y[:n], SCORES[:n])["status"].item() for n in (3, 215, 216)]
    assert statuses == ["not contradicted", "not contradicted", "contradicted"]


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (metrics.accuracy_score, {}),
        (metrics.recall_score, {"pos_label": 0}),
        (metrics.precision_score, {}),
        (metrics.f1_score, {}),
        (metrics.fbeta_score, {"beta": 2}),
        (metrics.fbeta_score, {"beta": 0.3}),
        (metrics.jaccard_score, {}),
        (metrics.f1_score, {"labels": [1], "average": "macro"}),
        (metrics.recall_score, {"labels": [0], "average": "macro"}),
        (npv, {}),
        (specificity, {}),
    ],
)
def test_the_terms_add_up_to_the_score(function, options):
    certificate = of_labels(metrics.make_scorer(function, **options))
    score = function(Y, SAID, **options)
    assert certificate.monitor(Y, SAID)["observed"].item() == pytest.approx(score)
    assert claiming(certificate, 1 - score).monitor(Y, SAID)["status"].item() == "not contradicted"
    assert claiming(certificate, (1 - score) / 3).monitor(Y, SAID)["first_row"].item() > 0


@dataclass(frozen=True)
class Overshoot(Loss):
    name = "mean overshoot"
    loss_range = (-3.0, 7.0)

    def _values(self, truth, response, classes):
        return np.clip(response - truth, -3, 7)


@pytest.mark.parametrize(
    ("loss", "least", "most", "bound"),
    [
        (SquaredError(cap=4), 0, 4, 0.4),
        (SquaredError(cap=4, root=True), 0, 4, math.sqrt(0.4)),
        (CostMatrix([[-2, 8], [8, -2]], labels=[0, 1]), -2, 8, -1),
        (Overshoot(), -3, 7, -2),
    ],
)
def test_a_mean_with_any_range_or_root_is_brought_to_the_unit_scale(loss, least, most, bound):
    certificate = claiming(certify_predictions(Y, Y, loss=loss), bound)
    is_wrong = ROWS % 3 == 0
    said = Y ^ is_wrong if isinstance(loss, CostMatrix) else Y + np.where(is_wrong, 9, least)
    [row] = certificate.monitor(Y, said, loss=loss).itertuples()
    assert row.first_row == 45
    mean = least + (most - least) / 3
    assert row.observed == pytest.approx(math.sqrt(mean) if getattr(loss, "root", 0) else mean)


def test_the_table_has_a_row_for_each_claim_also_after_storage():
    certificate, (y, outputs, site) = search().certificate_, new_rows()
    table = certificate.monitor(y, outputs, subgroups=site)
    columns = ["measure", "subgroup", "bound", "observed", "n_samples", "status", "first_row"]
    assert list(table) == columns
    pd.testing.assert_frame_equal(table[columns[:3]], certificate.claims[columns[:3]])
    assert set(table["status"][table["measure"] == "accuracy"]) == {"contradicted"}
    assert "not monitored" not in set(table["status"])
    north = (site == "north").to_numpy()
    auc = table.set_index(["measure", "subgroup"]).loc["ROC AUC", "site=north"]
    assert auc["n_samples"] == north.sum()
    expected = metrics.roc_auc_score(y[north], outputs["predict_proba"][north, 1])
    assert auc["observed"] == pytest.approx(expected)
    loaded = Certificate.from_json(certificate.to_json())
    pd.testing.assert_frame_equal(loaded.monitor(y, outputs, subgroups=site), table)


def test_containers_make_no_difference():
    certificate, (y, outputs, site) = search().certificate_, new_rows()
    table, index = certificate.monitor(y, outputs, subgroups=site), np.arange(len(y))[::-1]
    other = certificate.monitor(
        pd.DataFrame({"y": pd.Categorical(y)}, index=index),
        {
            "predict": pd.Series(outputs["predict"], index=index, dtype="string"),
            "predict_proba": outputs["predict_proba"][:, 1].tolist(),
        },
        subgroups=pd.DataFrame({"id": index, "site": pd.Categorical(site)}, index=index),
    )
    pd.testing.assert_frame_equal(other, table)
    pd.testing.assert_frame_equal(certificate.monitor(y, outputs, subgroups=list(site)), table)


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 1500))
def test_a_longer_log_changes_no_earlier_verdict(n):
    certificate, (y, outputs, site) = search().certificate_, new_rows()
    # The south and a site that is not certified turn up late.
    site = site.where(site.index >= 300, "north").mask(site.index % 7 + site.index > 1200, "east")
    whole = certificate.monitor(y, outputs, subgroups=site)["first_row"]
    early = {method: values[:n] for method, values in outputs.items()}
    part = certificate.monitor(y[:n], early, subgroups=site[:n])["first_row"]
    pd.testing.assert_series_equal(part, whole.where(whole <= n))


def test_the_certificate_alone_divides_delta():
    results = {"new": np.zeros(len(Y)), "old": Y}
    options = {"subgroups": {"site": SITES}, "loss_range": (0, 1), "delta": 0.1}
    certificate = certify(results, baseline="old", **options)
    certificate, wrong = claiming(certificate, 0.1), 0.11 + 0.02 * (ROWS % 4 == 0)
    overall = first_alarm(wrong, 0.1, 0.1 / 4)  # the gain has no part
    assert first_alarm(wrong, 0.1, 0.1 / 3) < overall < first_alarm(wrong, 0.1, 0.1 / 5)

    table = certificate.monitor(wrong)
    assert table["status"].tolist() == ["contradicted"] + ["not monitored"] * 4
    assert table["first_row"][0] == overall
    assert table["measure"][4] == "gain in mean loss"

    table = certificate.monitor(wrong, subgroups=np.where(SITES == "a", "a", "new"))
    in_a = ROWS[SITES == "a"][first_alarm(wrong[SITES == "a"], 0.1, 0.1 / 4) - 1]
    assert table["first_row"].dropna().tolist() == [overall, in_a]
    assert table["n_samples"].tolist() == [1200, 400, 0, 0, 0]
    assert table["status"][2] == "not contradicted"


def test_subgroups_are_matched_row_by_row():
    sites = pd.Series([1, 2, None] * 400, dtype="Int64")
    certificate = certify(np.zeros(1200), subgroups={"site": sites})
    new = np.array([1.0, 1, np.nan, 2, None, None, *np.linspace(3, 4, 300)], dtype=object)
    table = certificate.monitor(np.zeros(len(new)), subgroups={"site": new})
    assert table["n_samples"].tolist() == [306, 2, 1, 3]
    with pytest.warns(UserWarning, match="No row is in a certified subgroup of 'site'"):
        certificate.monitor([0], subgroups=["one"])


def test_a_requirement_is_monitored_at_its_required_value():
    table = of_labels("balanced_accuracy", require={"precision": 0.9}).monitor(Y, SAID)
    assert table["status"].tolist() == ["not monitored", "contradicted"]
    assert (table["bound"][1], table["first_row"][1]) == (0.9, 70)


@pytest.mark.parametrize("scoring", ["f1_macro", "matthews_corrcoef", "average_precision"])
def test_other_scores_are_not_monitored(scoring):
    [row] = of_labels(scoring).monitor(Y, SAID).itertuples()
    assert (row.status, row.n_samples) == ("not monitored", 0)


def test_a_trivial_bound_is_not_monitored():
    assert certify_counts([5], 5).monitor([1, 1])["status"].item() == "not monitored"
    worst = certify([0.1] * 5, loss_range=(0.1, 0.7), greater_is_better=True)
    assert worst.monitor([0.1])["status"].item() == "not monitored"


def test_a_group_is_one_term_and_counts_at_its_last_row():
    certificate = certify(np.zeros(1200), groups=ROWS // 2, subgroups={"site": SITES})
    certificate, rng = claiming(certificate, 0.1), np.random.default_rng(0)
    log = pd.DataFrame({"group": np.repeat(rng.permutation(200), rng.integers(1, 9, 200))})
    log = log.assign(wrong=rng.random(len(log)) < 0.3, site=rng.choice([*"abc"], len(log)))
    table = certificate.monitor(log["wrong"], groups=log["group"], subgroups=log["site"])
    ends = pd.Series(log.index + 1).groupby(log["group"]).max()
    for row, rows in enumerate([log, log[log["site"] == "a"]]):
        means = rows.groupby("group", sort=False)["wrong"].mean()
        assert table["first_row"][row] == ends[means.index[first_alarm(means, 0.1, 0.05 / 4) - 1]]
        assert table["n_samples"][row] == len(means)
        assert table["observed"][row] == pytest.approx(means.mean())


def test_with_groups_a_ratio_is_of_the_groups_means_and_the_auc_is_not_monitored():
    certificate = claiming(of_labels(["precision", "roc_auc"], groups=ROWS[:400] // 2), 0.1)
    groups = np.sqrt(50 * ROWS).astype(int)
    means = pd.DataFrame({"x": SAID * (1 - Y), "b": SAID}).groupby(groups).mean()
    table = certificate.monitor(Y, SAID, groups=groups)
    assert table["status"].tolist() == ["contradicted", "not monitored"]
    assert table["observed"][0] == pytest.approx(1 - means["x"].sum() / means["b"].sum())
    last = means.index[first_alarm(means["x"], 0.1, 0.05, sizes=means["b"]) - 1]
    assert table["first_row"][0] == (groups <= last).sum()


def test_groups_are_checked():
    certificate = certify(np.zeros(1200), groups=ROWS // 2)
    with pytest.raises(ValueError, match="about groups, so pass"):
        certificate.monitor([0, 1])
    with pytest.raises(ValueError, match="The group 'a' reappears in row 3"):
        certificate.monitor([0, 1, 0, 0], groups=[*"aaba"])
    with pytest.raises(ValueError, match="none missing"):
        certificate.monitor([0, 1], groups=["a", None])
    with pytest.raises(ValueError, match="about independent rows"):
        certify_counts([5], 100).monitor([0, 1], groups=["a", "a"])
    assert certify_counts([5], 100).monitor([0, 1], groups=["a", "b"])["n_samples"].item() == 2


def test_an_empty_log_is_no_error():
    tables = [
        search().certificate_.monitor([], {"predict": []}, subgroups={"site": []}),
        certify(np.zeros(1200), groups=ROWS // 2).monitor([], groups=[]),
        stored("2/auc").monitor(pd.Series([]), np.empty((0, 2))),
    ]
    for table in tables:
        assert set(table["status"]) == {"not contradicted"}
        assert not table["n_samples"].any()
        assert table[["observed", "first_row"]].isna().all(axis=None)


def test_results_are_read_as_those_that_were_certified():
    marks = claiming(certify([5, 4] * 50, loss_range=(1, 5), greater_is_better=True), 0.4)
    assert marks.monitor(np.where(ROWS % 3, 5, 1))["first_row"].item() == 45
    for results, message in [([6], "outside loss_range"), ([[5, 4]], "selected model alone")]:
        with pytest.raises(ValueError, match=message):
            marks.monitor(results)
    with pytest.raises(ValueError, match="new results alone"):
        marks.monitor([5], [5])
    with pytest.raises(ValueError, match="must each be 0 or 1"):
        certify_counts([5], 100).monitor([0.5])


@pytest.mark.parametrize(
    ("scoring", "y", "predictions", "message"),
    [
        ("f1", [0, 1], None, "needs the new targets and the model's output"),
        ("f1", [0, 1], [0, 1, 1], "has 3 rows, but y_true has 2"),
        ("f1", [], [0], "has 1 rows, but y_true has 0"),
        ("f1", pd.Series([0, 1]), pd.Series([1, 0], index=[1, 0]), "in another order"),
        ("f1", [0, 2], [0, 1], "y_true has the unknown label 2 in row 1"),
        ("accuracy", ["no", "yes"], ["no", "yes"], "unknown label 'no'"),
        ("accuracy", [0, 1], [-1, 1], "`predictions` has the unknown label -1"),
        ("f1", [0, None], [0, 1], "y_true has missing values"),
        ("f1", [0, 1], [0, np.nan], "`predictions` has missing values"),
        ("f1", [0, 1], [0.2, 0.9], "needs predicted labels"),
        ("accuracy", [0, 1], np.eye(2), "needs predicted labels"),
        ("roc_auc", [0, 1], [0, 1], "holds labels"),
        ("neg_brier_score", [0, 1], [False, True], "holds labels"),
        ("neg_brier_score", [0, 1], [-2.0, 3.0], "needs probabilities"),
        ("roc_auc", [0, 1], pd.DataFrame(np.eye(2), columns=[1, 0]), "order of the classes"),
        ("roc_auc", [0, 1], {"predict": [0, 1]}, "has only the keys"),
        (["f1", "roc_auc"], [0, 1], [0, 1], "need different outputs"),
    ],
)
def test_bad_input_is_refused(scoring, y, predictions, message):
    with pytest.raises(ValueError, match=message):
        of_labels(scoring).monitor(y, predictions)


def test_bad_subgroups_are_refused():
    certificate = certify(np.zeros(1200), subgroups={"site": SITES})
    for subgroups, message in [
        ({"place": ["a", "b"]}, "lacks 'site'"),
        (["a"], "a value for each of the 2 rows"),
        (pd.Series(["a", "b"], index=[1, 0], name="site"), "in another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            certificate.monitor(pd.Series([0, 1]), subgroups=subgroups)
    with pytest.raises(ValueError, match="no claims for subgroups"):
        certify_counts([5], 100).monitor([0], subgroups=["a"])


def test_a_custom_loss_must_be_passed_with_its_range():
    loss = CustomLoss(lambda y, said: abs(y - said), (0, 1), label="distance")
    certificate = certify_predictions(Y, Y, loss=loss)
    with pytest.raises(ValueError, match="loss=CustomLoss"):
        certificate.monitor(Y, SAID)
    with pytest.raises(ValueError, match="certified from 0 to 1"):
        certificate.monitor(Y, SAID, loss=replace(loss, loss_range=(0, 2)))
    assert certificate.monitor(Y, SAID, loss=loss)["observed"].item() == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("name", "scoring", "predictions"),
    [
        ("1/auc", "roc_auc", -SCORES),
        ("1/cv-f1", "f1", 1 - Y),
        ("2/f2", metrics.make_scorer(metrics.fbeta_score, beta=2), 1 - Y),
        ("2/specificity", "specificity", 1 - Y),
    ],
)
def test_an_old_file_says_what_to_pass(name, scoring, predictions):
    certificate = stored(name)
    with pytest.raises(ValueError, match="Pass the loss or the scorer that it was issued with"):
        certificate.monitor(Y, predictions)
    assert certificate.monitor(Y, predictions, loss=scoring)["status"].item() == "contradicted"
    with pytest.raises(ValueError, match=r"Pass y_true as pandas\.Categorical"):
        certificate.monitor(Y[:2], predictions[:2], loss=scoring)
    early = certificate.monitor(pd.Categorical(Y[:2], [0, 1]), predictions[:2], loss=scoring)
    assert early["status"].item() == "not contradicted"


def test_a_top_k_accuracy_that_is_only_named_takes_its_classes_from_the_log():
    y = ROWS % 3
    certificate = certify_predictions(y, {"model": np.eye(3)[y]}, scoring="top_k_accuracy")
    old = replace(certificate, deciding=replace(certificate.deciding, criterion=None, classes=()))
    scores = np.random.default_rng(0).dirichlet([1, 1, 1], len(y))
    table = old.monitor(y, scores, loss="top_k_accuracy")
    pd.testing.assert_frame_equal(table, certificate.monitor(y, scores))


def test_an_auc_about_groups_gets_no_part_of_delta_even_if_the_file_only_names_it():
    labels, groups = np.array([b"no", b"yes"])[Y], ROWS // 2  # JSON cannot hold these classes
    issued = certify_predictions(labels, 1.0 * Y, scoring="roc_auc", groups=groups)
    certificate = Certificate.from_json(issued.to_json())
    for n in (0, len(Y)):
        table = certificate.monitor(labels[:n], SCORES[:n], groups=groups[:n])
        assert table["status"].item() == "not monitored"


def test_an_old_file_that_holds_enough_needs_no_loss():
    assert stored("1/rows").monitor(Y, 1 - Y)["status"].item() == "contradicted"
    assert stored("1/hoeffding").monitor([5] * 200)["status"].item() == "contradicted"
    assert stored("2/counts").monitor([1] * 50)["status"].item() == "contradicted"
    for name in ("2/kappa", "1/unexpected-class"):
        assert stored(name).monitor(Y, SAID)["status"].item() == "not monitored"
    with pytest.raises(ValueError, match="pass zeros as y_true"):
        stored("1/counts").monitor([1] * 50)


@pytest.fixture
def closed():
    yield
    plt.close("all")


def test_the_display_draws_the_running_score_the_bound_and_the_alarm(closed):
    ax = MonitorDisplay.from_certificate(claiming(of_labels("f1"), 0.1), Y, SAID).ax_
    so_far, recent, bound, alarm = ax.lines
    for row, score in so_far.get_xydata()[::150]:
        assert score == pytest.approx(metrics.f1_score(Y[: int(row)], SAID[: int(row)]))
    assert recent.get_ydata()[-1] == pytest.approx(metrics.f1_score(Y[-120:], SAID[-120:]))
    assert (bound.get_ydata()[0], alarm.get_xdata()[0]) == (0.9, 90)
    assert ax.get_title("left").startswith("F1: at least")


def test_the_display_keeps_text_as_text_and_shows_a_subgroup_without_rows(closed):
    names = np.array([r"$\oops$", "<b>"])
    certificate = certify(np.zeros(1200), subgroups={"site": names[Y]})
    display = MonitorDisplay.from_certificate(certificate, [0] * 9, subgroups=[names[1]] * 9)
    display.figure_.canvas.draw()
    assert any(names[0] in text.get_text() for text in display.figure_.findobj(Text))
    assert display.axes_[1].get_title("right") == "no rows yet"


def test_the_display_of_many_claims_keeps_the_contradicted_ones(closed):
    sites = ROWS % 30
    certificate = claiming(certify(np.zeros(1200), subgroups=sites), 0.1)
    axes = MonitorDisplay.from_certificate(certificate, sites == 29, subgroups=sites).axes_
    assert "subgroup=29" in axes[0].get_title("left")
    assert "7 more claims" in axes[-1].get_xlabel()
    with pytest.raises(ValueError, match="None of the certificate's claims is monitored"):
        MonitorDisplay.from_certificate(of_labels("f1_macro"), Y, SAID)
