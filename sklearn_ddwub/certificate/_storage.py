"""Write a certificate as JSON and read it back. Reading runs no code from the file."""

import base64
import json
import math
import types
import typing
import zlib
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from typing import Any

from ..bounds import ReplayDesign
from ..losses._measurements import ClassRatios, ErrorCount, MeanLoss, Measurement, MisrankedPairs
from ._record import Record
from ._request import check_bound, checked_delta
from ._summary import claim

FORMAT = "sklearn-ddwub certificate"
FORMAT_VERSION = 1
# A small file must not unpack to fill the memory. This is room for 2 billion 0/1 losses.
MAX_UNPACKED_BYTES = 2**28

_MEASUREMENTS: dict[str, type] = {
    "error-count": ErrorCount,
    "mean-loss": MeanLoss,
    "class-ratios": ClassRatios,
    "misranked-pairs": MisrankedPairs,
}
_TAGS = {cls: tag for tag, cls in _MEASUREMENTS.items()}
# Written for readers of the file. A loaded certificate derives them again, and they must agree.
_DERIVED = ("best_name", "best_index", "n_candidates")


def dump(record: Record) -> str:
    """Return the record as JSON, one top-level key to a line."""
    content = _encode(record)
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "claim": claim(record),
        "method": record.method,
        **{name: getattr(record, name) for name in _DERIVED},
        "bounds": dict(content.pop("compared")),
        "versions": dict(content.pop("versions")),
        **dict(sorted(content.items(), key=lambda item: item[0] == "evidence")),
    }
    lines = (f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load(text: str | bytes) -> dict[str, Any]:
    """Return the fields of the record that `text` holds."""
    if not isinstance(text, str | bytes):
        raise TypeError(f"Expected JSON text, as from Path(...).read_text(); got {text!r}.")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"This is not JSON, or it is damaged: {error}. Pass the file's text, not its name."
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'This is not a certificate: its "format" is not "{FORMAT}".')
    if (version := document.get("format_version")) != FORMAT_VERSION:
        raise ValueError(
            f"This certificate has format version {version!r}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade sklearn-ddwub to read a newer one."
        )
    try:
        pairs = {"compared": document["bounds"], "versions": document["versions"]}
        content = document | {key: list(map(list, value.items())) for key, value in pairs.items()}
        record = _decode(Record, content, "certificate")
        checked_delta(record.delta)
        check_bound(record.bound, record.evidence.kind, record.evidence.rule)
        _check_effort(record.evidence.design)
        for name in _DERIVED:
            if document[name] != getattr(record, name):
                raise ValueError(f"{name} does not agree with the evidence")
    except KeyError as error:
        raise ValueError(f"The certificate is damaged: {error} is missing.") from error
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        ArithmeticError,
        zlib.error,
    ) as error:
        raise ValueError(f"The certificate is damaged: {str(error).rstrip('.')}.") from error
    return vars(record)


def _check_effort(design: ReplayDesign) -> None:
    """Refuse replay constants that would make verifying endless."""
    limits = {name: 30 * usual for name, usual in asdict(ReplayDesign()).items()}
    for name, value in asdict(design).items():
        if value > limits[name]:
            raise ValueError(f"{name} is {value}, and at most {limits[name]} is supported")


def _encode(value: Any) -> Any:
    if isinstance(value, bytes):
        if len(value) > MAX_UNPACKED_BYTES:
            raise ValueError(f"The losses exceed {MAX_UNPACKED_BYTES:,} bytes: too many to store.")
        return base64.b64encode(zlib.compress(value)).decode() if value else ""
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    if not is_dataclass(value):
        return value
    tag: dict[str, Any] = {"type": _TAGS[type(value)]} if isinstance(value, Measurement) else {}
    return tag | {field.name: _encode(getattr(value, field.name)) for field in fields(value)}


def _decode(expected: Any, value: Any, where: str) -> Any:
    """Rebuild a value from its JSON form, checking it against its annotation."""
    origin, parts = typing.get_origin(expected), typing.get_args(expected)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _decode(parts[0], value, where)
    if origin is typing.Literal and value in parts:
        return value
    if origin is tuple and isinstance(value, list):
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        return tuple(_decode(kind, item, where) for kind, item in zip(kinds, value, strict=True))
    if expected is Measurement and isinstance(value, dict):
        expected = _MEASUREMENTS.get(value["type"])
    if is_dataclass(expected) and isinstance(value, dict):
        cls: Any = expected
        hints = _field_types(cls)
        values = {name: _decode(kind, value[name], name) for name, kind in hints.items()}
        return cls(**values)
    if expected is bytes and isinstance(value, str):
        return _unpack(value) if value else b""
    if expected is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if expected in (int, bool, str) and type(value) is expected:
        return value
    raise ValueError(f"{where} cannot be {value!r:.60}")


@cache
def _field_types(cls: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {field.name: hints[field.name] for field in fields(cls)}


def _unpack(text: str) -> bytes:
    reader = zlib.decompressobj()
    data = reader.decompress(base64.b64decode(text, validate=True), MAX_UNPACKED_BYTES + 1)
    if not reader.eof:
        raise ValueError(f"its losses are cut short, or exceed {MAX_UNPACKED_BYTES:,} bytes")
    return data
