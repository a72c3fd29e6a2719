"""The stored files were written once, and must verify for good. Never write them again."""

import json
from pathlib import Path
from typing import get_args

import pytest

from sklearn_ddwub import Certificate
from sklearn_ddwub._guarantee.claims import CONSTRUCTIONS
from sklearn_ddwub._guarantee.methods import METHODS
from sklearn_ddwub._guarantee.rules import RULES
from sklearn_ddwub._scores import Criterion, Kind, Measurement

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("format_[23]/*.json"))
PAGE = (HERE.parents[1] / "docs/file-format.md").read_text(encoding="utf-8")
# Other tests add types of their own.
TYPES = {
    key for key, cls in Measurement.types.items() if cls.__module__.startswith("sklearn_ddwub")
}
CRITERIA = set(Criterion.types)
KEYS = {*CONSTRUCTIONS, *(method.key for method in METHODS)}


def objects_in(value):
    """Yield every JSON object, except those whose keys are data."""
    if isinstance(value, dict):
        yield value
        value = [v for k, v in value.items() if k not in ("bounds", "constructions", "versions")]
    for each in value if isinstance(value, list) else ():
        yield from objects_in(each)


def objects_of(files):
    return list(objects_in([json.loads(file.read_text()) for file in files]))


def is_within(stored, again):
    """Tell whether everything that a file held is written again."""
    if isinstance(stored, dict):
        return all(is_within(value, again[name]) for name, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(again) and all(map(is_within, stored, again))
    return stored == again


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_stored_files_verify_with_the_same_numbers(file):
    text = file.read_text()
    found, stored = Certificate.from_json(text).verify(), json.loads(text)
    assert file.parent.name == f"format_{stored['format_version']}"
    again = json.loads(found.to_json())
    for claim in again["other_claims"]:  # as format 2 said what a claim is about
        score = again["scores"][claim["score"]]
        claim["quantity"] = score | {"offset": None if score["is_loss"] else score["best"]}
    for name in stored.keys() - {"claim", "method", "checksum", "format_version"}:
        assert is_within(stored[name], again[name]), name
    assert found.best_name in str(found)


def test_there_is_a_file_of_every_kind():
    objects = objects_of(FILES)

    def values(name):
        return {each[name] for each in objects if name in each}

    assert {(each["type"], each["version"]) for each in objects if "version" in each} == TYPES
    assert {each["criterion"]["type"] for each in objects if each.get("criterion")} == CRITERIA
    named = {key for each in objects for key in each.get("constructions", {}).values()}
    assert named | values("construction") == KEYS
    assert (values("rule"), values("kind")) == ({*RULES}, {*get_args(Kind)})
    for name in ("column", "versus", "required", "worst", "risk_upper_bound", "search"):
        assert {value is None for value in values(name)} == {True, False}


def test_the_page_names_every_field_measurement_and_construction():
    fresh = json.loads(Certificate.from_json(FILES[0].read_text()).to_json())
    objects = [*objects_of([*FILES, *HERE.glob("format_1/*.json")]), *objects_in(fresh)]
    assert not {name for each in objects for name in each if f"`{name}`" not in PAGE}
    words = {*KEYS, *RULES, *CRITERIA, *get_args(Kind), *(tag for tag, _ in TYPES)}
    assert not {word for word in words if f'`"{word}"`' not in PAGE}
    for each in objects:
        if "type" in each:
            rows = [line for line in PAGE.splitlines() if line.startswith(f'| `"{each["type"]}"`')]
            fields = each.keys() - {"type", "version", "score_name", "known", "key"}
            assert any(all(f"`{name}`" in row for name in fields) for row in rows), each["type"]
