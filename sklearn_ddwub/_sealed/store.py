"""The file of a sealed hold-out. docs/file-format.md describes it.

The file is only ever replaced whole, so reading it needs no lock.
"""

import hashlib
import json
import os
import stat
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from filelock import BaseFileLock, FileLock

from .._tables import Hashes

Kind = Literal["group", "index label", "position"]

_FORMAT = "sklearn-ddwub sealed hold-out"
_VERSION = 1
_BYTES_IN_A_LINE = 72


class Spending(msgspec.Struct):
    """One attempt: the ids that it spent, and what a later search must match to repeat it."""

    time: str
    description: str
    search: str
    data: str
    # None until the attempt has finished.
    results: list[float] | None
    ids: list[bytes]


class Store(msgspec.Struct):
    """All that the file holds. ``sample_targets`` has a digest for each of ``sample_ids``."""

    seed: str
    share: float
    id_kind: Kind
    sample_ids: list[bytes]
    sample_targets: list[bytes]
    attempts: list[Spending]


def pack(hashes: Hashes) -> list[bytes]:
    """Cut hashes into lines, eight bytes to each hash."""
    data = hashes.astype("<u8").tobytes()
    return [data[at : at + _BYTES_IN_A_LINE] for at in range(0, len(data), _BYTES_IN_A_LINE)]


def unpack(lines: list[bytes]) -> Hashes:
    """Give the hashes that `pack` was given."""
    return np.frombuffer(b"".join(lines), "<u8").astype(np.uint64)


def read(file: Path) -> Store:
    """Read a store, and refuse one that is not exactly as it was written."""
    if file.is_dir():
        raise ValueError(f"{file} is a folder. Give SealedHoldout the path of a file.")
    try:
        content = json.loads(file.read_bytes())
        is_newer = content["format"] == _FORMAT and content["version"] > _VERSION
        if not is_newer:
            if content.pop("checksum") != _checksum(content):
                raise ValueError("its checksum does not match")
            return msgspec.convert(content, Store)
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{file} is damaged, or is not the store of a sealed hold-out ({error}). Restore it "
            "from version control or a backup. A new store would seal rows that have been seen."
        ) from None
    raise ValueError(
        f"{file} has format version {content['version']}, and this release reads up to "
        f"{_VERSION}. Upgrade sklearn-ddwub."
    )


def write(file: Path, store: Store) -> None:
    """Replace the file in one step. The caller holds the lock."""
    content = {"format": _FORMAT, "version": _VERSION, **msgspec.to_builtins(store)}
    text = json.dumps(content | {"checksum": _checksum(content)}, indent=1)
    draft = Path(f"{file}.tmp")
    with draft.open("wb") as stream:
        stream.write(f"{text}\n".encode())
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


def locked(file: Path) -> BaseFileLock:
    """Give the lock for changing a store. The operating system frees it if the process dies."""
    check_writable(file)
    return FileLock(f"{file}.lock")


def check_writable(file: Path) -> None:
    """Refuse a store that may not be changed, even where replacing the file would succeed."""
    if not file.parent.is_dir():
        raise FileNotFoundError(
            f"The folder {file.parent} of the sealed hold-out does not exist. Create it, or "
            "correct the path."
        )
    is_protected = file.exists() and not file.stat().st_mode & stat.S_IWUSR
    if is_protected or not os.access(file.parent, os.W_OK):
        raise PermissionError(
            f"The sealed hold-out {file} or its folder is read-only, so nothing can be recorded "
            "in it. Make both writable."
        )


def _checksum(content: dict[str, Any]) -> str:
    """Digest the values and not the text, whose line ends version control may convert."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
