"""The files in format_2 were written once, and must verify for good. Never write them again."""

import json
from pathlib import Path
from typing import get_args

import pytest

from sklearn_ddwub import Certificate
from sklearn_ddwub._guarantee.claims import CONSTRUCTIONS
from sklearn_ddwub._guarantee.methods import METHODS
from sklearn_ddwub._guarantee.rules import RULES
from sklearn_ddwub._scores import Kind, Measurement

HERE = Path(__file__).parent
FILES = sorted((HERE / "format_2").glob("*.json"))
PAGE = (HERE.parents[1] / "docs/file-format.md").read_text(encoding="utf-8")
# Other tests add types of their own.
TYPES = {
    key for key, cls in Measurement.types.items() if cls.__module__.startswith("sklearn_ddwub")
}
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


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_files_of_format_2_verify_with_the_same_numbers(file):
    text = file.read_text()
    found, stored = Certificate.from_json(text).verify(), json.loads(text)
    assert stored["format_version"] == 2
    again = json.loads(found.to_json())
    for name in stored.keys() - {"claim", "method", "checksum", "format_version"}:
        assert again[name] == stored[name]
    assert found.best_name in str(found)


def test_there_is_a_file_of_every_kind():
    objects = objects_of(FILES)

    def values(name):
        return {each[name] for each in objects if name in each}

    assert {(each["type"], each["version"]) for each in objects if "type" in each} == TYPES
    named = {key for each in objects for key in each.get("constructions", {}).values()}
    assert named | values("construction") == KEYS
    assert (values("rule"), values("kind")) == ({*RULES}, {*get_args(Kind)})
    for name in ("column", "versus", "required", "worst", "risk_upper_bound", "search"):
        assert {value is None for value in values(name)} == {True, False}


def test_the_page_names_every_field_measurement_and_construction():
    fresh = json.loads(Certificate.from_json(FILES[0].read_text()).to_json())
    objects = [*objects_of([*FILES, *HERE.glob("format_1/*.json")]), *objects_in(fresh)]
    assert not {name for each in objects for name in each if f"`{name}`" not in PAGE}
    words = {*KEYS, *RULES, *get_args(Kind), *(tag for tag, _ in TYPES)}
    assert not {word for word in words if f'`"{word}"`' not in PAGE}
    for each in objects:
        if "type" in each:
            [row] = [line for line in PAGE.splitlines() if line.startswith(f'| `"{each["type"]}"`')]
            assert all(f"`{name}`" in row for name in each.keys() - {"type", "version"})
