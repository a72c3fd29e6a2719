import base64
import copy
import functools
import json
import operator
import pickle
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
import skops.io
from sklearn.metrics import get_scorer

from sklearn_ddwub import Certificate, certify, certify_predictions
from sklearn_ddwub._scores import choose_objective
from sklearn_ddwub.certificate import _storage
from sklearn_ddwub.losses import CostMatrix

SAVED = Path(__file__).parent / "format_1"
# A stored claim's words may change, but not its figures. A cap is no longer given as its square.
REWORDED = json.loads((SAVED.parent / "format_1_reworded.json").read_text())
WRONG = np.random.default_rng(0).random((300, 3)) < [0.2, 0.1, 0.12]


@pytest.mark.parametrize("file", sorted(SAVED.glob("*.json")), ids=lambda file: file.stem)
def test_files_of_format_1_still_verify_and_upgrade(file):
    text = file.read_text()
    found, stored = Certificate.from_json(text).verify(), json.loads(text)
    assert stored["format_version"] == 1
    for name in ("bounds", "best_name", "risk_lower_bound", "risk_upper_bound"):
        assert getattr(found, name) == stored[name]
    assert found.claim == REWORDED.get(file.stem, stored["claim"])
    assert json.loads(found.to_json())["format_version"] == 3
    assert Certificate.from_json(found.to_json()) == found


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("rows", lambda d: d["bounds"].pop("ub"), "ub"),
        ("rows", lambda d: d["evidence"].pop("weight"), "damaged.*missing.*weight"),
        ("negated", lambda d: d.update(score_offset=1), "damaged: score_offset"),
        ("pooled", lambda d: d.update(n_samples=d["n_samples"] + 1), "damaged: n_samples"),
    ],
)
def test_damage_to_a_file_of_format_1_is_found(name, change, message):
    document = json.loads((SAVED / f"{name}.json").read_text())
    change(document)
    with pytest.raises(ValueError, match=message):
        Certificate.from_json(json.dumps(document)).verify()


def edited(change, **options):
    """Edit a file and renew its checksum, so that the checks behind that one are reached."""
    document = json.loads(certify(WRONG, **options).to_json())
    change(document)
    return json.dumps(document | {"checksum": _storage.checksum(document)})


def packed(data):
    return base64.b64encode(zlib.compress(data)).decode()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(risk_upper_bound=d["risk_upper_bound"] - 2e-9), "risk_upper_bound"),
        (lambda d: d.update(risk_lower_bound=0.0), "risk_lower_bound"),
        (lambda d: d.update(empirical_risk=0.0), "empirical_risk"),
        (lambda d: d.update(effective_candidates=1.0), "effective_candidates"),
        (lambda d: d.update(delta=0.01), "risk_upper_bound"),
        (lambda d: d["bounds"].update(csdb=0.1), "csdb"),
        (lambda d: d["bounds"].pop("ub"), "ub"),
        (lambda d: d["evidence"].update(random_state=1), "risk_upper_bound"),
        (lambda d: d["evidence"].update(rows=packed(bytes(300))), "stored losses"),
        (lambda d: d["evidence"]["measurements"][0].update(total=200), "stored losses"),
    ],
)
def test_verify_finds_an_edited_number(change, message):
    found = Certificate.from_json(edited(change))
    with pytest.raises(ValueError, match=message):
        found.verify()


def test_verify_checks_a_total_against_the_histogram():
    text = edited(lambda d: d["evidence"]["measurements"][1].update(total=3.0), loss_range=(0, 1))
    with pytest.raises(ValueError, match="stored losses"):
        Certificate.from_json(text).verify()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(format_version=4), "version 4.*Upgrade"),
        (lambda d: d.pop("format"), "not a certificate"),
        (lambda d: d.pop("evidence"), "damaged.*missing.*evidence"),
        (lambda d: d.update(delta="0.05"), "damaged.*got `str`.*delta"),
        (lambda d: d.update(risk_upper_bound=float("nan")), "damaged"),
        (lambda d: d.update(bounds=[1]), "damaged"),
        (lambda d: d.update(bound="best"), "damaged: bound must be"),
        (lambda d: d.update(n_samples=3000), "damaged: n_samples"),
        (lambda d: d.update(n_candidates=1), "damaged: n_candidates"),
        (lambda d: d.update(names=["a"]), "damaged: The names"),
        (lambda d: d["evidence"]["design"].update(n_replays=10**12), "damaged.*n_replays"),
        (lambda d: d["evidence"].update(winner=d["scored"].index(0)), "damaged: The rule"),
        (lambda d: d["evidence"].update(kind="means"), "damaged: The measurements"),
        (lambda d: d["evidence"].update(rows=d["evidence"]["rows"][:-8]), "damaged.*cut short"),
        (lambda d: d["evidence"].update(rows="not base64!"), "damaged"),
        (lambda d: d["evidence"]["measurements"][0].update(type="os.system"), "damaged"),
        (lambda d: d["evidence"]["measurements"][0].update(version=9), "a newer release"),
        (lambda d: d["constructions"].update(ddwub="replay/9"), "a newer release"),
        (lambda d: d["constructions"].update(ddwub="single/1"), "does not apply"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        Certificate.from_json(edited(change)).verify()


@pytest.mark.parametrize(
    ("scoring", "field", "value"),
    [
        ("accuracy", "score_offset", 1.08),
        ("f1", "score_offset", 0),
        ("neg_brier_score", "score_offset", 1),
        ("roc_auc", "n_samples", 301),
        ("balanced_accuracy", "n_samples", 301),
        ("f1", "n_samples", 20),
        ("recall", "n_samples", 20),
    ],
)
def test_an_edited_description_of_a_score_is_refused(scoring, field, value):
    document = json.loads(certify_predictions(WRONG[:, 0], WRONG, scoring=scoring).to_json())
    with pytest.raises(ValueError, match=f"damaged: {field}"):
        Certificate.from_json(json.dumps(document | {field: value}))


def leaves(node, path=()):
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, (*path, key))
    else:
        yield path, node


def with_leaf(document, path, value):
    changed = copy.deepcopy(document)
    functools.reduce(operator.getitem, path[:-1], changed)[path[-1]] = value
    return json.dumps(changed)


@pytest.mark.parametrize("scoring", ["accuracy", "f1_macro", "roc_auc", "neg_brier_score"])
def test_an_edit_to_any_field_is_noticed(scoring):
    found = certify_predictions(WRONG[:, 0], WRONG, scoring=scoring).with_note("A note.")
    document = json.loads(found.to_json())
    for path, value in leaves(document):
        edits = {bool: not value, str: f"{value}x", type(None): "x"}
        edit = edits[type(value)] if type(value) in edits else value + 1
        with pytest.raises(ValueError, match="certificate"):
            Certificate.from_json(with_leaf(document, path, edit))
    for change in ({"format_version": 1}, {"checksum": None}, {"comment": "fine"}):
        with pytest.raises(ValueError, match=r"checksum|Invalid value .*\.type"):
            Certificate.from_json(json.dumps(document | change))


def test_reformatting_a_file_is_no_edit():
    found = certify(WRONG, names=["é", "b", "c"])
    document = json.loads(found.to_json().replace("1.0,", "1,"))
    text = json.dumps(document, indent=3, sort_keys=True, ensure_ascii=False).encode()
    assert Certificate.from_json(text).verify().bounds == found.bounds


@pytest.mark.parametrize("name", ["kl-prior", "groups-rmse", "cv-f1", "no-positives", "auc"])
def test_any_bad_value_gives_a_value_error_or_a_certificate_that_works(name):
    document, refused = json.loads((SAVED / f"{name}.json").read_text()), []
    for path, _ in leaves(document["evidence"]["measurements"][:2], ("evidence", "measurements")):
        for value in (10**400, -1, 1e300, "x", None):
            try:
                found = Certificate.from_json(with_leaf(document, path, value)).verify()
            except ValueError:
                refused.append((path[-1], value))
            else:
                assert found.to_markdown()
                assert found.ranking().notna().all(axis=None)
    numbers = [path[-1] for path, _ in leaves(document["evidence"]["measurements"][:2])]
    assert [key for key, value in refused if value == 10**400] == numbers
    assert [key for key, value in refused if value == "x"].count("limit") == numbers.count("limit")


def many_rows(document, n=40_000_000):
    document["evidence"].update(rows=packed(bytes(n)))


def many_losses(document, n=2**32 - 1):
    for measurement in document["evidence"]["measurements"]:
        measurement.update(n_samples=n, total=n / 2)
    document["evidence"]["measurements"][1].update(histogram=packed(struct.pack("<fI", 0.5, n)))
    document.update(n_samples=n)


def many_replays(document):
    document["evidence"]["design"].update(n_replays=30_000, max_blocks=3840)


@pytest.mark.parametrize(
    ("change", "loss_range"), [(many_rows, None), (many_losses, (0, 1)), (many_replays, None)]
)
def test_a_small_file_that_would_fill_the_memory_is_refused(change, loss_range):
    text = edited(change, loss_range=loss_range)
    assert len(text) < 100_000
    with pytest.raises(ValueError, match=r"GiB of memory.*verify\(max_memory="):
        Certificate.from_json(text).verify()


@pytest.mark.parametrize(
    ("shape", "loss_range"), [((10**6, 2), None), ((10**5, 200), None), ((10**6, 1), (0, 1))]
)
def test_verifying_stays_within_the_memory_that_it_asks_for(shape, loss_range):
    losses = np.random.default_rng(0).integers(10, size=shape, dtype=np.uint8)
    found = certify(losses / 9 if loss_range else losses == 0, loss_range=loss_range)
    needed = found.evidence.working_bytes
    with pytest.raises(ValueError, match="max_memory"):
        found.verify(max_memory=needed - 1)
    tracemalloc.start()
    try:
        found.verify(max_memory=needed)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert needed / 3 < peak < needed


def test_the_size_limit_is_for_the_whole_file(monkeypatch):
    def spread(document):
        for measurement in document["evidence"]["measurements"]:
            measurement["rows"] = packed(bytes(300))

    text = edited(spread)
    monkeypatch.setattr(_storage, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="exceed 1,000 bytes"):
        Certificate.from_json(text)


@pytest.mark.parametrize(
    "text", ["certificate.json", certify(WRONG).to_json()[:-20], b"\xff\xfe\0"]
)
def test_text_that_is_not_json_is_refused(text):
    with pytest.raises(ValueError, match="not JSON"):
        Certificate.from_json(text)


def test_evidence_past_the_size_limit_is_neither_written_nor_read(monkeypatch):
    found = certify(WRONG)
    text = found.to_json()
    monkeypatch.setattr(_storage, "MAX_UNPACKED_BYTES", 100)
    for call in (found.to_json, lambda: Certificate.from_json(text)):
        with pytest.raises(ValueError, match="exceed 100 bytes"):
            call()


def through_skops(value):
    data = skops.io.dumps(value)
    needed = skops.io.get_untrusted_types(data=data)
    assert all(name.startswith("sklearn_ddwub.") for name in needed)
    return skops.io.loads(data, trusted=needed)


@pytest.mark.parametrize(
    "round_trip", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)), through_skops]
)
@pytest.mark.parametrize(
    "option",
    [{}, *({"scoring": name} for name in ("recall", "f1_macro", "roc_auc", "neg_brier_score"))],
)
def test_certificates_and_targets_survive_copying(round_trip, option):
    found = certify_predictions(WRONG[:, 0], WRONG, **option)
    assert round_trip(found).verify() == found
    for loss in (None, CostMatrix([[0, 1], [2, 0]])):
        scorer = get_scorer(option.get("scoring"))
        target = choose_objective(loss=loss, scorer=scorer, task="classifier", y_train=WRONG[:, 0])
        assert round_trip(target) == target
