import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.text import Text
from sklearn.datasets import load_diabetes, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import make_scorer, recall_score

from sklearn_ddwub import (
    Certificate,
    DDWUBSelector,
    NotCertifiedError,
    certify,
    certify_counts,
    certify_predictions,
    plots,
)
from sklearn_ddwub.certificate._forecasts import advise
from sklearn_ddwub.losses import AbsoluteError, CappedR2, CustomLoss, SquaredError

X, Y = make_classification(600, 8, flip_y=0.05, weights=[0.7], random_state=0)
DIABETES = load_diabetes(return_X_y=True)
GRID = {"alpha": np.logspace(-2, 1, 7)}
THEORY = re.compile(r"prior|replay|effectively|risk|finalist|union|delta|bonferroni|lambda", re.I)


@cache
def classified(scoring, cv=None):
    return DDWUBSelector(RidgeClassifier(), GRID, scoring=scoring, cv=cv).fit(X, Y).certificate_


def regressed(**options):
    return DDWUBSelector(Ridge(), GRID, **options).fit(*DIABETES).certificate_


def forecasts(certificate):
    """Return the printed forecasts, which are the items of a list."""
    lines = str(certificate).splitlines()
    return [line.removeprefix("  - ") for line in lines if line.startswith("  - ")]


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(
    ("scoring", "name"),
    [(None, "accuracy"), ("roc_auc", "ROC AUC"), ("specificity", "specificity"), ("f1", "F1")],
)
def test_a_score_is_never_shown_as_a_loss_nor_in_the_theory_s_terms(scoring, name, cv):
    found = classified(scoring, cv)
    *text, method = str(found).splitlines()
    assert method.startswith("Method: ")
    assert f"true {name} is at least" in text[0]
    for report in (found.to_markdown(), found._repr_html_(), found.to_frame().to_csv()):
        assert not re.search(r"Upper bound|\b[Ll]oss\b|1 - ", report)
    for report in ("\n".join(text), found.to_markdown(), found._repr_html_()):
        assert not THEORY.search(report.partition("How it was computed")[0])
    numbers = found.to_frame()["number"]
    assert numbers["facts", "Score at least"] == found.score_lower_bound
    assert numbers["facts", "Held-out score"] == 1 - found.empirical_risk
    assert numbers["comparison", "ddwub"] == found.score_lower_bound


@pytest.mark.parametrize("name", sorted({*plots.__all__} - {"MonitorDisplay"}))
def test_the_plots_speak_of_the_score(name):
    figure = getattr(plots, name).from_certificate(classified("roc_auc")).figure_
    words = " ".join(text.get_text() for text in figure.findobj(Text))
    plt.close(figure)
    assert "ROC AUC" in words
    assert not re.search("risk|loss|1 - |at most", words)


def test_a_lambda_is_a_custom_loss_and_an_old_file_s_cap_is_not_squared():
    loss = CustomLoss(lambda y_true, y_pred: abs(y_true - y_pred), (0, 1))
    assert "true mean custom loss is" in certify_predictions(Y, Y, loss=loss).claim
    old = Certificate.from_json((Path(__file__).parent / "format_1/groups-rmse.json").read_text())
    assert f"errors capped at {old.evidence.selected.high**0.5:.7g})" in old.claim


def test_the_forecast_for_more_rows_is_what_they_give():
    found, larger = certify_counts([10, 14], 50), certify_counts([40, 56], 200)
    forecast = advise(found).rows.bound
    assert forecasts(found) == [f"about {forecast:.1%} with 200 held-out rows instead of 50"]
    assert forecast == pytest.approx(larger.risk_upper_bound, abs=0.005)


def test_enough_rows_are_suggested_to_beat_a_constant():
    y = np.arange(100) < 30
    found = certify_predictions(y, y ^ (np.arange(100) % 4 == 0))
    assert forecasts(found) == ["about 71.2% with 400 held-out rows instead of 100"]
    found = certify_predictions(y, y ^ (np.arange(100) >= 73))
    assert forecasts(found) == ["about 70.6% with 1,000 held-out rows instead of 100"]
    assert advise(found).rows.bound < found.constant_risk


@pytest.mark.parametrize(
    ("loss", "power", "setting"),
    [(AbsoluteError, 1, "cap={0}"), (SquaredError, 2, "errors capped at {0} (cap={0}**2)")],
)
def test_the_forecast_for_a_lower_cap_is_what_it_gives(loss, power, setting):
    y = np.random.default_rng(0).normal(size=100)
    found = certify_predictions(y, 0.7 * y, loss=loss(cap=30**power))
    cap, forecast = advise(found).cap
    assert forecasts(found)[-1] == (
        f"about {forecast:.3f} with {setting.format(cap)}, which no held-out row reached"
    )
    assert abs(0.3 * y).max() < cap < 1.1 * abs(0.3 * y).max()
    lowered = certify_predictions(y, 0.7 * y, loss=loss(cap=cap**power))
    assert forecast == pytest.approx(lowered.risk_upper_bound, rel=0.01)
    rounded_up = np.ceil(found.error_quantile(0.9) * 1e4) / 1e4
    assert f"90% of future errors are at most {rounded_up:.4f}. " in str(found)


def test_folds_are_suggested_only_to_a_search_that_can_add_them():
    found = regressed()
    assert "Another attempt needs new held-out rows" in str(found)
    alone = DDWUBSelector(Ridge(), {"alpha": [GRID["alpha"][found.best_index]]}).fit(*DIABETES)
    forecast = advise(found).folds
    assert forecast == pytest.approx(alone.risk_upper_bound_, rel=0.01)
    assert f"at best about {round(forecast, -1):,.0f} with cv=5" in forecasts(found)
    assert str(Certificate.from_json(found.to_json())) == str(found)
    assert all(line in found.to_frame().to_csv() for line in forecasts(found))

    X, y = DIABETES
    trained = [FrozenEstimator(Ridge(alpha).fit(X[:300], y[:300])) for alpha in GRID["alpha"]]
    frozen = DDWUBSelector(trained, loss=SquaredError(200**2)).fit(X[300:], y[300:]).certificate_
    for other in (regressed(cv=3), regressed(prior=np.ones(7)), frozen):
        assert forecasts(other)
        assert not any("cv=5" in line for line in forecasts(other))


def test_there_is_no_advice_for_a_narrow_bound_or_a_model_without_a_lead():
    y = np.arange(40) < 10
    for found in (certify_counts([100, 130], 2000), certify_predictions(y, np.arange(40) % 2 == 0)):
        assert "wide" not in str(found)
        assert "advice" not in found.to_frame().index


@pytest.mark.parametrize(
    ("scoring", "subject"),
    [
        ("neg_mean_absolute_error", "true capped MAE for a random row of a new group"),
        ("neg_root_mean_squared_error", "true capped RMSE for a random row of a new group"),
    ],
)
def test_a_gain_with_groups_is_about_new_groups_as_the_headline_is(scoring, subject):
    search = DDWUBSelector(Ridge(), GRID, scoring=scoring, baseline=Ridge(1e6))
    search.fit(*DIABETES, groups=np.arange(len(DIABETES[1])) // 2)
    assert f" {subject} " in str(search.certificate_).splitlines()[1]


@pytest.mark.parametrize("bound", ["ddwub", "ub", "bonferroni", "csdb", "ddwub-gibbs"])
def test_the_last_line_explains_the_method_before_it_names_it(bound):
    words, _, names = str(regressed(bound=bound)).splitlines()[-1].partition(" (")
    assert words.startswith("Method: the winner may have been lucky, so the bound ")
    assert not re.search("union|delta|limit|shell", words)
    assert names.startswith(f'bound="{bound}"')


LABELS = np.where(Y, "bad", "good")
BAD, GOOD = (make_scorer(recall_score, pos_label=label) for label in ("bad", "good"))


@pytest.mark.parametrize("scoring", ["sensitivity", "specificity", "npv"])
def test_the_claim_names_a_positive_class_that_is_not_obvious(scoring):
    assert (
        "(positive class 'good') is" in certify_predictions(LABELS, LABELS, scoring=scoring).claim
    )
    assert "(positive class 2) is" in certify_predictions(Y + 1, Y + 1, scoring=scoring).claim
    for y in (Y, Y == 1):
        assert "positive class" not in certify_predictions(y, y, scoring=scoring).claim


def test_the_recalls_of_two_classes_are_told_apart():
    found = certify_predictions(LABELS, LABELS, scoring=[BAD, GOOD], subgroups=X[:, 0] > 0)
    figure = plots.ClaimsDisplay.from_certificate(found).figure_
    words = " ".join(text.get_text() for text in figure.findobj(Text))
    plt.close(figure)
    for label in ("bad", "good"):
        assert str(found).count(f"  recall (positive class '{label}')") == 3
        assert f"class '{label}' rests on its {(label == LABELS).sum()} rows" in str(found)
        assert f"'{label}'" in words


def test_the_same_recall_can_be_required_of_both_classes():
    averages = [make_scorer(recall_score, average="macro", labels=[c]) for c in ("bad", "good")]
    for scorers in ([BAD, GOOD], averages):
        require = dict.fromkeys(scorers, 0.5)
        assert len(certify_predictions(LABELS, LABELS, require=require).verify().claims) == 3
        for label in ("bad", "good"):
            with pytest.raises(NotCertifiedError):
                certify_predictions(LABELS, np.full(600, label), require=require)


def test_a_requirement_without_its_class_is_shown_with_that_of_the_score():
    search = DDWUBSelector(RidgeClassifier(), scoring=BAD, require={"precision": 0.5})
    fix = "require={make_scorer(precision_score, pos_label='bad'): 0.5}."
    with pytest.raises(ValueError, match=re.escape(fix)):
        search.fit(X, LABELS)
    with pytest.raises(ValueError, match=r"require=.*'good'.*, or pos_label='bad'"):
        certify_predictions(LABELS, LABELS, require={"precision": 0.5})


def test_a_score_without_its_class_is_shown_with_either():
    with pytest.raises(ValueError, match=r"scoring=.*'good'.*, or pos_label='bad'") as error:
        certify_predictions(LABELS, LABELS, scoring="f1")
    assert "Name the positive one" in repr(error.value)


def test_a_failed_requirement_asks_for_new_rows():
    with pytest.raises(NotCertifiedError, match="it takes new rows"):
        certify_predictions(Y[:20], Y[:20], require={"accuracy": 0.95})


@pytest.mark.parametrize(
    ("n_right", "words"),
    [
        (
            38,
            "was higher than that of the baseline, old, by 5.00 percentage points. But .* too few",
        ),
        (34, "was lower than that of the baseline, old, by 5.00 percentage points. So a gain"),
        (36, "^A gain over the baseline, old, is not shown"),
    ],
)
def test_a_gain_that_is_not_shown_starts_from_the_observed_one(n_right, words):
    right = {"new": np.arange(40) < n_right, "old": np.arange(40) < 36}
    line = str(certify(right, greater_is_better=True, baseline="old")).splitlines()[1]
    assert re.search(words, line)
    assert "is not shown" in line


def test_a_card_explains_each_method_and_the_allowance():
    found = certify_counts([100, 300, 400, 500], 2000).with_note("R² for Zoë")
    rows = found.to_markdown().partition("What it does")[2].splitlines()[2:]
    assert len(rows) == len(found.bounds) == 7
    assert all(len(row.split(" | ")[2].split()) > 5 for row in rows)
    assert found.to_html() == found._repr_html_()
    assert "The shell bound" in found.to_html()
    assert "R&#178; for Zo&#235;" in found.to_html()
    for bound, words in {
        "ddwub": "less than",
        "bonferroni": "as much as",
        "ub": "more than",
    }.items():
        card = certify_counts([100, 300, 400, 500], 2000, bound=bound).to_markdown()
        assert f"{words} the standard (Bonferroni) correction for 4 candidates" in card


@pytest.mark.parametrize(
    ("options", "fit", "reason"),
    [
        ({"loss": AbsoluteError(cap=1), "scoring": "neg_mean_absolute_error"}, {}, "is capped"),
        ({}, {"sample_weight": 1 + Y}, "the bound is not"),
        ({"scoring": "precision_weighted"}, {}, "another loss is bounded"),
    ],
)
def test_a_missing_score_bound_gives_the_one_reason(options, fit, reason):
    model = Ridge() if "loss" in options else RidgeClassifier()
    search = DDWUBSelector(model, **options).fit(X, Y, **fit)
    with pytest.raises(NotCertifiedError, match=rf"because [^.]*{reason}\. Read") as error:
        _ = search.score_lower_bound_
    assert ("capped" in str(error.value)) == ("loss" in options)


def test_repeated_rows_are_counted():
    rows = np.r_[:600, :150]
    found = DDWUBSelector(RidgeClassifier()).fit(X[rows], Y[rows]).certificate_
    assert "150 of the 750 rows repeat an earlier row." in str(found)


def test_no_forecast_is_of_a_bound_that_would_still_say_nothing():
    y = np.random.default_rng(0).lognormal(sigma=2, size=400)
    found = certify_predictions(y, 0.02 * y + y.mean(), loss=CappedR2(cap=2000, constant=y.mean()))
    assert found.empirical_risk < 1 < found.risk_upper_bound
    assert advise(found).rows is None


def test_a_few_natural_repeats_raise_no_alarm_and_many_name_the_danger():
    rng = np.random.default_rng(0)

    def remark(n_values):
        X, y = rng.integers(n_values, size=(1200, 2)), rng.integers(2, size=1200)
        certificate = DDWUBSelector(DummyClassifier()).fit(X, y).certificate_
        [found] = [each for each in certificate.remarks if "repeat a training row" in each]
        return found

    assert remark(150).endswith("which looks natural.")
    assert "oversampled" in remark(5)


def test_dated_rows_are_sent_to_a_backtest_and_to_the_alarm():
    walk = np.random.default_rng(0).normal(size=300).cumsum()
    y = pd.Series(walk, pd.date_range("2020", periods=300))
    with pytest.raises(NotCertifiedError, match=r"future of a series.*backtest.*monitor"):
        certify_predictions(y, 0 * y, loss=AbsoluteError(cap=50))
