import dataclasses
import html
import re
from decimal import Decimal

import markdown_it
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_ddwub import Certificate, certify, certify_counts, certify_predictions
from sklearn_ddwub.certificate._report import DOWN, UP, confidence, number
from sklearn_ddwub.losses import CustomLoss

WRONG = np.random.default_rng(0).random((300, 3)) < [0.2, 0.1, 0.12]
AWKWARD = [
    "<script>alert(1)</script>",
    "a|b \\| *c* __d__ `e` ~~f~~ $g$ &amp;",
    "![image](x.png) [link](y) <http://z>",
    "# title",
    "1. first",
    "- item",
    "> quote",
    "---",
]


def parsed(text):
    return Decimal(text.replace(",", "").rstrip("%")).scaleb(-2 if text.endswith("%") else 0)


@given(st.floats(-1e15, 1e15), st.floats(0, 1))
def test_printed_bounds_round_outwards_and_stay_close(loss, rate):
    for value, percent in ((loss, False), (rate, True)):
        low, high = (parsed(number(value, way, percent=percent)) for way in (DOWN, UP))
        assert low <= Decimal(repr(value)) <= high
        assert high - low <= (Decimal("1e-4") if percent else abs(Decimal(value)) / 999)


def test_confidence_is_never_rounded_up():
    levels = [confidence(delta) for delta in (0.05, 0.5, 0.05 / 3, 1e-12)]
    assert levels == ["95%", "50%", "98.33%", "99.9999999999%"]


def test_the_text_says_what_is_bounded_from_what_and_under_which_assumptions():
    lines = str(certify_counts({"a": 10}, 100)).splitlines()
    assert lines[:2] == [
        "With 95% confidence, the selected model's true error rate is at most 16.38% "
        "(accuracy at least 83.62%).",
        "The only candidate was a. On 100 held-out rows its error rate was 10.00% (10 of 100).",
    ]
    assert "independent draws" in lines[-2]


def test_every_format_shows_the_whole_summary():
    found = certify(WRONG, names=["small", "medium", "large"]).with_note("Tuned on these rows.")
    frame = found.to_frame()
    parts = [found.claim, "medium", found.fingerprint, "scipy", *found.notes, *found.assumptions]
    for report in (
        found.to_markdown(),
        html.unescape(found._repr_html_()),
        found.to_json(),
        frame.to_csv(),
    ):
        assert all(part in report for part in (*parts, *found.bounds))
    assert frame.loc["comparison", "number"].to_dict() == found.bounds
    assert frame.loc[("facts", "Lower bound"), "number"] == found.risk_lower_bound


@pytest.mark.parametrize("text", AWKWARD)
def test_names_and_notes_stay_text_as_a_markdown_parser_reads_them(text):

    def reports(name):
        found = certify_counts({name: 1, "other": 9}, 100).with_note(name)
        parser = markdown_it.MarkdownIt("commonmark").enable(["table", "strikethrough"])
        return parser.render(found.to_markdown()), found._repr_html_()

    for page, plain in zip(reports(text), reports("plain"), strict=True):
        assert re.findall(r"<[^>]*>", page) == re.findall(r"<[^>]*>", plain)
        assert html.unescape(page) == html.unescape(plain).replace("plain", text)


def test_newlines_and_terminal_escapes_print_as_text():
    text, shown = "a\r\nWith 99%\x1b[2J\x9b\u202e\ud800", r"a With 99%\x1b[2J\x9b\u202e\ud800"
    loss = CustomLoss(lambda y_true, y_pred: y_pred, (0, 1), label=text)
    predictions = {text: WRONG[:, 1], "other": WRONG[:, 0]}
    found = certify_predictions(WRONG[:, 0], predictions, loss=loss).with_note(text)
    assert str(found).count(shown) == 5
    assert shown in found.claim
    tables = found.to_frame().to_csv(lineterminator="\n"), found.ranking().to_string()
    for report in (str(found), found.to_markdown(), found._repr_html_(), found.to_json(), *tables):
        assert report.replace("\n", "").isprintable()
        assert not re.search("^With 99%", report, re.MULTILINE)
    assert Certificate.from_json(found.to_json()).best_name == text


def test_a_certificate_is_immutable():
    found = certify(WRONG)
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.risk_upper_bound = 0
    found.bounds.clear()
    found.with_note("A note.")
    assert {found} == {certify(WRONG)}


@pytest.mark.parametrize("loss_range", [None, (0, 1)])
def test_another_delta_and_the_interval_equal_fresh_certificates(loss_range):
    found, fresh = (certify(WRONG, loss_range=loss_range, delta=d) for d in (0.05, 0.025))
    assert found.with_delta(0.025) == fresh
    assert found.interval() == (fresh.risk_lower_bound, fresh.risk_upper_bound)
    with pytest.raises(ValueError, match="between 0 and 1"):
        found.interval(1.5)


@pytest.mark.parametrize(
    ("scoring", "support"),
    [("recall", 14), ("precision", 30), ("f1", 34), ("roc_auc", 14), ("balanced_accuracy", 14)],
)
def test_a_claim_shows_the_rows_that_it_rests_on(scoring, support):
    row = np.tile(np.arange(450), 2)
    y, said, site = row < 14, (row >= 4) & (row < 34), np.repeat(["a", "b"], 450)
    found = certify_predictions(y, said, scoring=[scoring, "accuracy"], subgroups={"site": site})
    assert found.claims["support"].tolist() == [2 * support, support, support, 900, 450, 450]
    for report in (str(found), found.to_markdown(), found.to_html()):
        assert f"{support} of 450" in report
        assert "450 of 450" not in report
    same = certify_predictions(y, {"new": said, "old": said}, scoring=scoring, baseline="old")
    assert same.claims["support"].tolist() == [2 * support] * 2
