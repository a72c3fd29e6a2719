"""Keep finished results on disk, under keys that change whenever a result could."""

import dis
import hashlib
import pickle
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

from joblib.hashing import NumpyHasher

from .candidates import Candidate
from .models import PickledModel
from .results import Result

_CHECKSUM_SIZE = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Cache:
    """The results on one split, in a folder with a self-checking file for each candidate's key."""

    folder: Path
    keys: dict[int, str]

    def save(self, candidate: Candidate, result: Result) -> None:
        """Write a result whole or not at all, even if another search writes it too."""
        # The held-out model is never refitted, since an unseeded one would come out differently.
        model = result.model if result.fold is None else None
        if callable(model):
            model = PickledModel.of(model(), candidate.configuration)
        content = pickle.dumps(replace(result, model=model))
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{uuid4().hex}.partial"
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(self._path(candidate))

    def load(self, candidate: Candidate, fold: int | None) -> Result | None:
        """Read a result; None if it is missing or damaged."""
        try:
            stored = self._path(candidate).read_bytes()
        except FileNotFoundError:
            return None
        content = memoryview(stored)[_CHECKSUM_SIZE:]
        if hashlib.sha256(content).digest() != stored[:_CHECKSUM_SIZE]:
            return None
        result: Result = pickle.loads(content)
        return replace(result, index=candidate.index, fold=fold, cached=True)

    def _path(self, candidate: Candidate) -> Path:
        return self.folder / f"{self.keys.get(candidate.index, candidate.index)}.result"


def candidate_keys(candidates: list[Candidate]) -> Iterator[str]:
    """Tell repeats of a candidate apart too: unseeded, they are different models."""
    repeats: Counter[str] = Counter()
    for candidate in candidates:
        key = digest(candidate.configuration.build())
        repeats[key] += 1
        yield f"{key}-{repeats[key]}"


def digest(value: Any) -> str:
    """Hash a value along with the user's code and the library versions that it refers to."""
    return str(_CodeHasher().hash(value))


def environment() -> list[str]:
    """List the versions that any result may depend on."""
    packages = ("sklearn-ddwub", "scikit-learn", "numpy", "scipy", "pandas")
    return [sys.version, *map(version, packages)]


class _CodeHasher(NumpyHasher):
    """Pickling names a function or class and no more, so an edit to it would go unnoticed."""

    def __init__(self) -> None:
        super().__init__(hash_name="sha1", coerce_mmap=True)
        self._seen: dict[int, Any] = {}

    def save(self, obj: Any) -> None:
        if isinstance(obj, type | FunctionType | ModuleType):
            is_new = id(obj) not in self._seen
            self._seen[id(obj)] = obj
            obj = _definition(obj) if is_new else getattr(obj, "__qualname__", obj.__name__)
        elif callable(obj) and hasattr(type(obj), "__get__") and hasattr(obj, "__wrapped__"):
            obj = [type(obj), obj.__wrapped__]  # such as functools.cache, which pickles by name
        elif isinstance(obj, CodeType):
            obj = [obj.co_code, obj.co_consts, obj.co_names]
        elif isinstance(obj, frozenset):
            obj = set(obj)  # which joblib puts in a fixed order
        super().save(obj)

    def memoize(self, obj: Any) -> None:
        # Whether two equal tuples are one object is an accident that must not show.
        if not isinstance(obj, tuple):
            super().memoize(obj)


def _definition(obj: Any) -> list[Any]:
    module = obj.__name__ if isinstance(obj, ModuleType) else str(obj.__module__)
    parts: list[Any] = [module, getattr(obj, "__qualname__", None)]
    if isinstance(obj, FunctionType) and obj.__closure__:
        parts.append([cell.cell_contents for cell in obj.__closure__])
    if (release := _release(module)) is not None:
        return [*parts, release]
    if isinstance(obj, FunctionType):
        return [*parts, obj.__code__, obj.__defaults__, obj.__kwdefaults__, _used_by(obj)]
    if isinstance(obj, type):
        return [*parts, obj.__bases__, _members(obj)]
    return [*parts, [Path(obj.__file__).read_bytes()] if getattr(obj, "__file__", None) else []]


def _release(module: str) -> str | None:
    """Give the version of an installed library, and None for the user's own code."""
    name = module.partition(".")[0]
    if name in sys.stdlib_module_names or name == __name__.partition(".")[0]:
        return ""
    package = sys.modules.get(name)
    file = getattr(package, "__file__", None)
    if name == "__main__" or not file:
        return None
    if {"site-packages", "dist-packages"} & set(Path(file).parts):
        return str(getattr(package, "__version__", None) or Path(file).stat().st_mtime)
    return None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _used_by(function: FunctionType) -> dict[str, Any]:
    """Collect the globals and imports that a function reads, and what it may take from them."""
    used, names = {}, set()
    for instruction in _instructions(function.__code__):
        name = instruction.argval
        if instruction.opcode in dis.hasname:
            names.add(name)
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            used[name] = function.__globals__.get(name)
        elif instruction.opname == "IMPORT_NAME":
            for form in (name, f".{name}"):
                with suppress(ImportError, TypeError, ValueError):
                    used[f"import {form}"] = import_module(
                        form, function.__globals__.get("__package__")
                    )
    modules = [value for value in used.values() if isinstance(value, ModuleType)]
    for module in modules:  # the list grows as submodules turn up
        if _release(module.__name__) is None:
            for name in names & vars(module).keys():
                value = used[f"{module.__name__}.{name}"] = vars(module)[name]
                if isinstance(value, ModuleType) and value not in modules:
                    modules.append(value)
    return used


def _members(cls: type) -> dict[str, Any]:
    members = {}
    for name, member in vars(cls).items():
        for holder in ("fget", "fn", "func", "__func__", "__wrapped__"):  # as decorators hold it
            if hasattr(type(member), "__get__") and not isinstance(member, FunctionType):
                member = getattr(member, holder, member)
        is_machinery = name.startswith(("__", "_abc_")) or hasattr(type(member), "__get__")
        if isinstance(member, FunctionType) or not is_machinery:
            members[name] = member
    return members
