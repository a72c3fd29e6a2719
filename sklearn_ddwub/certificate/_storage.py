"""Write a certificate as JSON and read it back. Reading runs no code from the file."""

import base64
import hashlib
import json
import math
import sys
import zlib
from dataclasses import asdict, fields, replace
from functools import cache
from typing import Any, TypeVar

from msgspec import convert, structs, to_builtins

from .._guarantee import RULES, Claim, Evidence, RequirementTests
from .._scores import Criterion, Measurement, Score
from ..bounds import ReplayDesign
from ._old.files import upgraded
from ._report import claim
from ._schema import (
    FORMAT_VERSION,
    StoredCertificate,
    StoredClaim,
    StoredEvidence,
    StoredScore,
    StoredTests,
)
from ._statement import Statement

Loaded = TypeVar("Loaded", bound=Statement)

FORMAT = "sklearn-ddwub certificate"
# A small file must not unpack to fill the memory. This is room for 2 billion 0/1 losses.
MAX_UNPACKED_BYTES = 2**28
# Written for readers of the file. A loaded certificate derives them again, and they must agree.
_DERIVED = (
    *("best_name", "best_index", "n_candidates"),
    *("loss", "metric", "score", "score_offset", "is_rate"),
)
# The stored fields that the evidence and the measurements have under another name.
_ATTRIBUTES = {"winner": "position", "rows": "bits"}
_STORED_NAMES = {attribute: name for name, attribute in _ATTRIBUTES.items()}


class _Blobs:
    """Turns bytes into compressed text and back, up to a size for the whole file."""

    def __init__(self, in_pickle: bool) -> None:
        self.room = sys.maxsize - 1 if in_pickle else MAX_UNPACKED_BYTES
        # Whoever saves a pickle decides whether to spend time on compressing it.
        self.level = zlib.Z_NO_COMPRESSION if in_pickle else zlib.Z_DEFAULT_COMPRESSION

    def pack(self, data: bytes) -> str:
        self.room -= len(data)
        if self.room < 0:
            raise ValueError(f"The losses exceed {MAX_UNPACKED_BYTES:,} bytes: too many to store.")
        return base64.b64encode(zlib.compress(data, self.level)).decode() if data else ""

    def unpack(self, text: str) -> bytes:
        if text == "":
            return b""
        reader = zlib.decompressobj()
        data = reader.decompress(base64.b64decode(text, validate=True), self.room + 1)
        self.room -= len(data)
        if self.room < 0 or not reader.eof:
            raise ValueError(f"its losses are cut short, or exceed {MAX_UNPACKED_BYTES:,} bytes")
        return data


def dump(certificate: Statement, *, in_pickle: bool = False) -> str:
    """Return the certificate as JSON, one top-level key to a line.

    Saving a model must be quick and must not fail. So `in_pickle`, the bounds for comparison are
    not computed, and the evidence has no size limit.
    """
    evidence, blobs = certificate.evidence, _Blobs(in_pickle)
    bounds = dict(certificate.stored_bounds or ()) if in_pickle else certificate.bounds
    scores = dict.fromkeys(each.score for each in certificate._claims)
    places = {score: place for place, score in enumerate(scores)}
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "claim": claim(certificate),
        "method": certificate.method,
        **{name: getattr(certificate, name, None) for name in StoredCertificate.__struct_fields__},
        "risk_upper_bound": _or_null(certificate.risk_upper_bound),
        "bounds": {name: _or_null(value) for name, value in bounds.items()},
        "versions": dict(certificate.versions),
        "scored_rows": blobs.pack(certificate.scored_rows),
        "constructions": dict(certificate.constructions),
        "scores": list(map(_write_score, scores)),
        "other_claims": [_write_claim(each, places, blobs) for each in certificate.other_claims],
    }
    document["evidence"] = {
        name: getattr(evidence, _ATTRIBUTES.get(name, name))
        for name in StoredEvidence.__struct_fields__
    } | {
        "rule": evidence.rule.name,
        "rows": blobs.pack(evidence.bits),
        "targets": blobs.pack(evidence.targets),
        "design": asdict(evidence.design),
        "tests": evidence.tests and _write_tests(evidence.tests, blobs),
        "measurements": [_write_measurement(each, blobs) for each in evidence.measurements],
    }
    document["checksum"] = checksum(document)
    lines = (f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load(text: str | bytes, cls: type[Loaded], *, in_pickle: bool = False) -> Loaded:
    """Return the certificate that `text` holds, in any format so far."""
    if not isinstance(text, str | bytes):
        raise TypeError(f"Expected JSON text, as from Path(...).read_text(); got {text!r}.")
    try:
        document = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        advice = " Pass the file's text, not its name." if isinstance(text, str) else ""
        raise ValueError(f"This is not JSON, or it is damaged: {error}.{advice}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'This is not a certificate: its "format" is not "{FORMAT}".')
    if (version := document.get("format_version", 0)) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"This certificate has format version {version!r}, and this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade sklearn-ddwub to read a newer one."
        )
    try:
        current = upgraded(document, int(version))
        certificate = _read(convert(current, StoredCertificate), cls, _Blobs(in_pickle))
        # Format 1 has none, so a checksum there shows that the version was edited.
        if document.get("checksum") != (None if version == 1 else checksum(document)):
            raise ValueError("its checksum does not match, so a field was edited or lost")
    except (ValueError, TypeError, ArithmeticError, RecursionError, zlib.error) as error:
        raise ValueError(f"The certificate is damaged: {str(error).rstrip('.')}.") from error
    return certificate


def checksum(document: dict[str, Any]) -> str:
    """Return a digest of the other fields that ignores layout, key order, and 1.0 written as 1."""
    text = json.dumps({key: value for key, value in document.items() if key != "checksum"})
    content = json.loads(text, parse_float=lambda x: int(y) if (y := float(x)) % 1 == 0 else y)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _read(stored: StoredCertificate, cls: type[Loaded], blobs: _Blobs) -> Loaded:
    found = stored.evidence
    parts = structs.asdict(found)
    parts |= {
        "rule": RULES[found.rule],
        "rows": blobs.unpack(found.rows),
        "targets": blobs.unpack(found.targets),
        "design": ReplayDesign(**structs.asdict(found.design)),
        "tests": found.tests and _read_tests(found.tests, blobs),
        "measurements": tuple(_read_measurement(each, blobs) for each in found.measurements),
    }
    content = structs.asdict(stored)
    scores = list(map(_read_score, content.pop("scores")))
    content |= {
        "deciding": scores[0],
        "evidence": Evidence(**_renamed(parts, _ATTRIBUTES)),
        "other_claims": tuple(_read_claim(each, scores, blobs) for each in stored.other_claims),
        "risk_upper_bound": _or_infinity(stored.risk_upper_bound),
        "bounds": {name: _or_infinity(value) for name, value in stored.bounds.items()},
        "scored_rows": blobs.unpack(stored.scored_rows),
        "versions": tuple(stored.versions.items()),
        "constructions": tuple(stored.constructions.items()),
    }
    derived = {name: content.pop(name) for name in _DERIVED}
    certificate = cls(stored_bounds=tuple(content.pop("bounds").items()) or None, **content)
    for name, value in derived.items():
        if value != getattr(certificate, name):
            raise ValueError(f"{name} does not agree with the evidence")
    return certificate


def _write_tests(tests: RequirementTests, blobs: _Blobs) -> dict[str, Any]:
    results = [each and [_write_measurement(m, blobs) for m in each] for each in tests.results]
    return {"candidates": tests.candidates, "results": results}


def _read_tests(stored: StoredTests, blobs: _Blobs) -> RequirementTests:
    results = (
        tuple(_read_measurement(m, blobs) for m in each) if each else None
        for each in stored.results
    )
    return RequirementTests(stored.candidates, tuple(results))


def _write_score(score: Score) -> dict[str, Any]:
    criterion = score.criterion and {"type": score.criterion.stored_as, **vars(score.criterion)}
    # A loss's settings may be NumPy's numbers.
    return to_builtins(vars(score) | {"criterion": criterion}, enc_hook=lambda value: value.item())


def _read_score(stored: StoredScore) -> Score:
    content = structs.asdict(stored)
    if stored.criterion is not None:
        tag = str(stored.criterion.get("type"))
        if not (cls := Criterion.types.get(tag)):
            raise ValueError(f"{tag!r:.60} is not a known criterion; a newer release may have it")
        settings = {key: _with_tuples(value) for key, value in stored.criterion.items()}
        content["criterion"] = convert(settings, cls)
    return Score(**content)


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _write_claim(claim: Claim, places: dict[Score, int], blobs: _Blobs) -> dict[str, Any]:
    return {name: getattr(claim, name) for name in StoredClaim.__struct_fields__} | {
        "score": places[claim.score],
        "bound": None if math.isinf(claim.bound) else claim.bound,
        "worst": None if math.isinf(claim.worst) else claim.worst,
        "measurements": [_write_measurement(each, blobs) for each in claim.measurements],
    }


def _read_claim(stored: StoredClaim, scores: list[Score], blobs: _Blobs) -> Claim:
    if stored.score >= len(scores):
        raise ValueError("a claim's score is not among the scores")
    content = structs.asdict(stored)
    content |= {
        "score": scores[stored.score],
        "worst": math.inf if stored.worst is None else stored.worst,
        "measurements": tuple(_read_measurement(each, blobs) for each in stored.measurements),
    }
    claim = Claim(**content)
    if stored.bound is None:
        return replace(claim, bound=-math.inf if claim.is_floor else math.inf)
    return claim


def _write_measurement(measurement: Measurement, blobs: _Blobs) -> dict[str, Any]:
    tag, version = measurement.stored_as
    packed = {name: blobs.pack(getattr(measurement, name)) for name in _bytes_of(type(measurement))}
    return {"type": tag, "version": version, **_renamed(vars(measurement) | packed, _STORED_NAMES)}


def _read_measurement(stored: dict[str, Any], blobs: _Blobs) -> Measurement:
    key: Any = (stored.get("type"), stored.get("version"))
    if not (cls := Measurement.types.get(key)):
        raise ValueError(f"{key!r:.60} is not a known measurement; a newer release may have it")
    stored = _renamed(stored, _ATTRIBUTES)
    unpacked = {name: blobs.unpack(stored.get(name, "")) for name in _bytes_of(cls)}
    measurement = convert(stored | unpacked, cls)
    if not measurement.is_consistent():
        raise ValueError(f"the stored losses contradict themselves in {measurement!r:.200}")
    return measurement


def _renamed(parts: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): part for name, part in parts.items()}


@cache
def _bytes_of(cls: Any) -> list[str]:
    return [field.name for field in fields(cls) if field.type is bytes]


def _or_null(bound: float) -> float | None:
    """JSON has no infinity, which is the trivial bound on a median error or on 1 - R²."""
    return None if bound == math.inf else bound


def _or_infinity(bound: float | None) -> float:
    return math.inf if bound is None else bound


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text:.20} is not a finite number")
    return value
