"""`Certificate.require`, and the command that calls it."""

import io
import math
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    cohen_kappa_score,
    f1_score,
    fbeta_score,
    make_scorer,
    recall_score,
    top_k_accuracy_score,
    zero_one_loss,
)

from sklearn_ddwub import (
    Certificate,
    DDWUBSelector,
    NotCertifiedError,
    certify,
    certify_counts,
    certify_predictions,
)
from sklearn_ddwub.__main__ import main
from sklearn_ddwub.certificate._objectives import objective_of
from sklearn_ddwub.losses import AbsoluteError, BrierLoss, CustomLoss, SquaredError

HERE = Path(__file__).parent
RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 300)
SAID = Y ^ (RNG.random(300) < 0.1)
THREE = RNG.integers(0, 3, 300)
COUNTS = certify_counts({"small": 130, "large": 100}, n_samples=2000)


def stored(name):
    return Certificate.from_json((HERE / f"format_{name}.json").read_bytes())


def reasons(certificate, conditions, **options):
    try:
        assert certificate.require(conditions, **options) is certificate
    except NotCertifiedError as error:
        return str(error).split("\n- ")[1:]
    return []


def has_claim(certificate, key):
    found = reasons(certificate, {key: -1e9}, allow_qualified=True, delta=0.999)
    assert all("no claim on" in reason for reason in found)
    return not found


@settings(max_examples=25)
@given(st.floats(0.9, 0.96))
def test_condition_is_met_exactly_if_the_bound_reaches_it(least):
    assert (not reasons(COUNTS, {"accuracy": least})) == (COUNTS.score_lower_bound >= least)


def test_the_bound_itself_passes_and_the_next_number_fails():
    certificate = certify_predictions(Y, SAID, scoring="f1_macro")
    bound = certificate.score_lower_bound
    assert not reasons(certificate, {"f1_macro": bound})
    assert reasons(certificate, {"f1_macro": math.nextafter(bound, 1)})


def test_every_reason_is_given_at_once():
    qualified = replace(COUNTS, approximate=("of a scaler",), scope=("per distinct row",))
    conditions = {"accuracy": 0.99, "roc_auc": 0.5, "gain": 0}
    found = reasons(qualified, conditions, delta=0.01, subgroups=True)
    causes = ["confidence", "scaler", "distinct", "subgroups", "at least 0.99", "roc_auc", "gain"]
    assert [cause in reason for cause, reason in zip(causes, found, strict=True)] == [True] * 7
    assert not reasons(qualified, {"accuracy": 0.9}, allow_qualified=True, delta=0.1)


def test_certificate_is_verified_first():
    with pytest.raises(ValueError, match="the evidence gives"):
        replace(COUNTS, risk_upper_bound=0.001).require({"accuracy": 0.99})


def test_gain_must_be_exceeded():
    right = {"new": [1] * 90 + [0] * 10, "old": [1] * 70 + [0] * 30}
    certificate = certify(right, greater_is_better=True, baseline="old")
    gain = certificate.claims["bound"].iloc[-1]
    assert not reasons(certificate, {"gain": 0, "accuracy": 0.8})
    assert "must be above" in reasons(certificate, {"gain": gain})[0]
    assert "no claims for subgroups" in reasons(certificate, {"gain": 0}, subgroups=True)[0]


def test_each_subgroup_must_meet_the_condition():
    site = np.where(np.arange(300) % 15, "large", "small")
    certificate = certify_predictions(Y, SAID, subgroups={"site": site})
    assert not reasons(certificate, {"accuracy": 0.8})
    assert not reasons(certificate, {"accuracy": 0.3}, subgroups=True)
    (reason,) = reasons(certificate, {"accuracy": 0.8}, subgroups=True)
    assert "site=small" in reason


def test_groups_and_assume_iid_do_not_qualify():
    for options in ({"groups": np.arange(300) // 2}, {"assume_iid": True}):
        assert not reasons(certify_predictions(Y, SAID, **options), {"accuracy": 0.7})


def test_errors_are_negated_and_a_reached_cap_qualifies():
    truth, errors = RNG.normal(size=300), RNG.random(300)
    name = "neg_mean_absolute_error"
    wide, narrow = (
        certify_predictions(truth, truth + errors, loss=AbsoluteError(cap)) for cap in (2, 0.9)
    )
    assert not reasons(wide, {name: -0.7})
    assert reasons(wide, {name: -0.4})
    assert "written -3" in reasons(wide, {name: 0.7})[0]
    assert "reached the cap" in reasons(narrow, {name: -0.7})[0]
    assert not reasons(narrow, {name: -0.7}, allow_qualified=True)
    assert has_claim(wide, AbsoluteError(2))
    assert not has_claim(narrow, AbsoluteError(2))
    negated = make_scorer(zero_one_loss, greater_is_better=False)
    assert not reasons(COUNTS, {negated: -0.07})
    assert reasons(COUNTS, {negated: -0.06})


ZERO = make_scorer(recall_score, pos_label=0)
LISTED = make_scorer(f1_score, average="macro", labels=[0, 1])
TOP_1 = make_scorer(top_k_accuracy_score, k=1, response_method="predict_proba")
F2, LISTED_F2 = (
    make_scorer(fbeta_score, beta=2, **options)
    for options in ({}, {"average": "macro", "labels": [0]})
)
LABELS = RNG.integers(0, 2, (300, 3))


@pytest.mark.parametrize(
    ("truth", "said", "options", "same", "others"),
    [
        (Y, SAID, {"scoring": "recall"}, [make_scorer(recall_score)], [ZERO, "recall_macro"]),
        (Y, SAID, {"scoring": {"cleared": ZERO}}, ["cleared", ZERO], ["recall"]),
        (Y, SAID, {"scoring": {"recall": ZERO}}, ["recall"], [make_scorer(recall_score)]),
        (Y, SAID, {"scoring": F2}, ["f2", F2], ["f1"]),
        (Y, SAID, {"scoring": make_scorer(cohen_kappa_score)}, ["cohen_kappa"], ["accuracy"]),
        (THREE, THREE, {"scoring": LISTED}, [LISTED], ["f1_macro", "f1"]),
        (THREE, THREE, {"scoring": LISTED_F2}, [LISTED_F2], ["f2_macro"]),
        (THREE, THREE, {"scoring": "f1_macro"}, ["score"], [LISTED, "f1_weighted", "f1_micro"]),
        (LABELS, LABELS, {"scoring": LISTED}, [LISTED], ["f1_macro"]),
        (LABELS, LABELS, {"scoring": [make_scorer(f1_score, average="macro")]}, ["f1_macro"], []),
        (THREE, np.eye(3)[THREE], {"scoring": TOP_1}, [TOP_1], ["top_k_accuracy"]),
        (THREE, np.eye(3)[THREE], {"loss": BrierLoss()}, [BrierLoss()], ["neg_brier_score"]),
        (
            Y,
            SAID,
            {"loss": SquaredError(4, root=True)},
            ["neg_root_mean_squared_error", SquaredError(root=True)],
            ["neg_mean_squared_error", SquaredError(9, root=True), "r2"],
        ),
    ],
)
def test_a_claim_answers_only_for_its_own_score(truth, said, options, same, others):
    text = certify_predictions(truth, {"model": said}, **options).to_json()
    certificate = Certificate.from_json(text)
    assert [has_claim(certificate, key) for key in same] == [True] * len(same)
    assert [has_claim(certificate, key) for key in others] == [False] * len(others)


def test_names_for_people_decide_nothing():
    names = dict.fromkeys(("name", "label", "short_name"), "precision")
    certificate = certify_predictions(Y, SAID, scoring=make_scorer(recall_score))
    renamed = replace(certificate, deciding=replace(certificate.deciding, **names))
    assert has_claim(renamed, "recall")
    assert not has_claim(renamed, "precision")


def test_custom_loss_is_named_by_itself_or_as_the_deciding_score():
    loss = CustomLoss(np.not_equal, (0, 1), label="mistakes")
    certificate = Certificate.from_json(certify_predictions(Y, SAID, loss=loss).to_json())
    assert not reasons(certificate, {loss: -0.2, "score": -0.2})
    assert len(reasons(certificate, {loss: -0.05, "score": -0.05, "accuracy": 0})) == 3


def test_what_the_selector_required_is_met():
    X, y = make_classification(600, class_sep=2, random_state=0)
    required = {"recall": 0.7, "f1_macro": 0.7, "neg_brier_score": -0.3, ZERO: 0.7}
    search = DDWUBSelector(LogisticRegression(), {"C": [0.1, 1]}, require=required).fit(X, y)
    assert not reasons(search.certificate_, required)
    assert len(reasons(search.certificate_, {key: v + 0.01 for key, v in required.items()})) == 4


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        ({}, "must be a dict"),
        ("accuracy", "must be a dict"),
        ({"accuracy": math.nan}, "finite number"),
        ({"accuracy": "0.9"}, "finite number"),
        ({"accuracy": True}, "finite number"),
        ({"acuracy": 0.9}, "Did you mean 'accuracy'"),
        ({None: 0.9}, "neither a score"),
    ],
)
def test_malformed_conditions_are_refused(conditions, cause):
    with pytest.raises(ValueError, match=cause):
        COUNTS.require(conditions)


@pytest.mark.parametrize(
    "name", ["cohen_kappa", "f2", "f0.5_macro", "neg_mean_pinball_loss", "specificity", "r2"]
)
def test_real_score_without_a_claim_is_not_certified(name):
    with pytest.raises(NotCertifiedError, match="no claim"):
        COUNTS.require({name: -1})


def test_name_that_leaves_a_setting_open_says_what_to_pass():
    certificate = certify_predictions(THREE, {"model": np.eye(3)[THREE]}, scoring=TOP_1)
    with pytest.raises(NotCertifiedError, match="leaves a setting open"):
        certificate.require({"top_k_accuracy": 0})


@pytest.mark.parametrize(
    ("name", "same", "others"),
    [
        ("1/rows", ["accuracy"], ["f1"]),
        ("1/auc", ["roc_auc"], ["average_precision"]),
        ("1/means", ["neg_root_mean_squared_error"], ["neg_mean_squared_error"]),
        ("1/recall", ["score"], ["recall", ZERO]),
        ("1/ratios", ["score"], ["f1_macro"]),
        ("2/several", ["accuracy", "recall", "roc_auc", "gain"], [ZERO, "precision"]),
        ("2/macro-f1", ["f1_macro"], [LISTED]),
        ("2/f2", ["f2", F2], ["f1"]),
        ("2/auc-gain", ["gain"], []),
        ("2/auc-classes", ["roc_auc_ovr"], ["roc_auc"]),
        ("2/specificity", ["specificity"], ["recall"]),
        ("2/log-loss", ["neg_log_loss"], []),
        ("2/mse", ["neg_mean_squared_error"], ["neg_root_mean_squared_error"]),
        ("2/r2", ["r2"], []),
    ],
)
def test_old_files_answer_where_they_hold_enough(name, same, others):
    certificate = stored(name)
    assert [has_claim(certificate, key) for key in same] == [True] * len(same)
    assert [has_claim(certificate, key) for key in others] == [False] * len(others)


def test_old_file_says_that_it_holds_too_little():
    assert "holds too little" in reasons(stored("1/recall"), {"recall": 0})[0]


@pytest.mark.parametrize("name", ["1/rows", "1/means", "2/mse", "2/log-loss", "2/scores-kl"])
def test_rebuilt_criterion_has_the_name_that_the_old_file_gave(name):
    certificate = stored(name)
    assert objective_of(certificate.deciding).criterion.name == certificate.loss


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "certificate.json"
    path.write_text(COUNTS.with_note("naïve 模型").to_json(), encoding="utf-8")
    return path


def run(*arguments):
    try:
        return main(list(map(str, arguments)))
    except SystemExit as stop:
        return stop.code


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_command_prints_the_certificate_in_each_format(file, encoding, capsys):
    text = file.read_text(encoding="utf-8")
    certificate = Certificate.from_json(text)
    file.write_text(text, encoding=encoding)
    reports = {"text": certificate, "markdown": certificate.to_markdown()}
    for name, report in (reports | {"html": certificate.to_html()}).items():
        assert run(file, "--format", name) == 0
        assert capsys.readouterr() == (f"{report}\n", "")


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("--require accuracy=0.9", 0, ""),
        ("--require accuracy=0.99", 1, "at least 0.99"),
        ("--require accuracy=0.9 --require gain=0", 1, "no claim on a gain"),
        ("--require accuracy=0.9 --delta 0.01", 1, "confidence"),
        ("--require accuracy=0.9 --subgroups", 1, "subgroups"),
        ("--require acuracy=0.9", 2, "Did you mean"),
        ("--require accuracy=nan", 2, "finite"),
        ("--require accuracy=90%", 2, "NAME=VALUE"),
        ("--require 0.9", 2, "NAME=VALUE"),
        ("--require accuracy=0.99 --require accuracy=0.9", 2, "twice"),
        ("--require accuracy=0.9 --delta 5", 2, "delta"),
        ("--delta 0.01", 2, "need a --require"),
    ],
)
def test_exit_status(file, arguments, status, says, capsys):
    assert run(file, *arguments.split()) == status
    assert says in capsys.readouterr().err


def test_command_can_allow_a_qualified_claim():
    arguments = HERE / "format_2/distinct-rows.json", "--require", "accuracy=0.1"
    assert (run(*arguments), run(*arguments, "--allow-qualified")) == (1, 0)


def test_unusable_files_exit_with_2(file, capsys):
    whole = file.read_bytes()
    false = replace(COUNTS, risk_upper_bound=0.001).to_json().encode()
    for content in (b"", b"\xff\x00\x80", b"[]", whole[:-9], whole.replace(b"130", b"131"), false):
        file.write_bytes(content)
        assert run(file) == run(file, "--require", "accuracy=0.5") == 2
    assert run(file.parent) == run(file.with_name("missing")) == 2
    assert not capsys.readouterr().out


def test_console_that_lacks_a_character_spells_it_out(file, monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert run(file) == 0
    assert rb"na\xefve \u6a21" in console.buffer.getvalue()


def test_reader_that_stops_early_does_not_change_the_status(file, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", encoding="utf-8") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert run(file, "--require", "accuracy=0.9") == 0


@pytest.mark.processes
def test_package_runs_as_a_module(file):
    command = [sys.executable, "-m", "sklearn_ddwub", file, "--require", "accuracy=0.99"]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 1
    assert COUNTS.claim.encode() in done.stdout
