"""Keys for the cache: digests of values together with the code that they refer to.

No key can see all that code depends on, so the certificate never rests on one: a stored model is
measured again in every run.
"""

import dis
import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import pandas as pd
from joblib.hashing import NumpyHasher

_READS_ENVIRONMENT = {"environ", "getenv"}


class Digester:
    """Makes the digests of one search, for which each installed package is read only once."""

    def __init__(self) -> None:
        self.release_of = cache(_release_of)

    def __call__(self, value: Any) -> str:
        """Hash a value; raise if it, or anything that its code reads, cannot be pickled."""
        hasher = _CodeHasher(self)
        key = hasher.hash(value)
        # Which variable is read shows only at run time, so any that a string names counts.
        named = hasher.strings & os.environ.keys() if hasher.strings & _READS_ENVIRONMENT else ()
        variables = [(name, os.environ[name]) for name in sorted(named)]
        return hashlib.sha256(repr((key, variables)).encode()).hexdigest()[:40]


def versions() -> list[str]:
    """List the versions that any result may depend on."""
    packages = ("sklearn-ddwub", "scikit-learn", "numpy", "scipy", "pandas")
    return [sys.version, *map(version, packages)]


class _CodeHasher(NumpyHasher):
    """Pickling names a function or class and no more, so an edit to it would go unnoticed."""

    # joblib sorts the items of a dict, but code can depend on their order.
    _batch_setitems = pickle._Pickler._batch_setitems  # type: ignore[attr-defined]

    def __init__(self, digester: Digester) -> None:
        super().__init__(hash_name="sha1", coerce_mmap=True)
        self.strings: set[str] = set()
        self._release_of = digester.release_of
        self._seen: dict[int, tuple[int, Any]] = {}

    def save(self, obj: Any) -> None:
        if isinstance(obj, type | FunctionType | ModuleType):
            if id(obj) in self._seen:
                obj = ["seen", self._seen[id(obj)][0]]
            else:
                self._seen[id(obj)] = len(self._seen), obj
                obj = self._definition(obj)
        elif callable(obj) and hasattr(type(obj), "__get__") and hasattr(obj, "__wrapped__"):
            obj = [type(obj), obj.__wrapped__]  # such as functools.cache, which pickles by name
        elif isinstance(obj, CodeType):
            obj = [obj.co_code, obj.co_consts, obj.co_names]
        elif type(obj) is pd.DataFrame:  # it pickles its blocks, which `copy` rearranges
            obj = [type(obj), obj.axes, obj.attrs, [column.array for _, column in obj.items()]]
        elif isinstance(obj, frozenset):
            obj = set(obj)  # which joblib puts in a fixed order
        elif isinstance(obj, str) and obj.isidentifier():
            self.strings.add(obj)
        super().save(obj)

    def memoize(self, obj: Any) -> None:
        # Whether two equal tuples are one object is an accident that must not show.
        if not isinstance(obj, tuple):
            super().memoize(obj)

    def _definition(self, obj: Any) -> list[Any]:
        module = obj.__name__ if isinstance(obj, ModuleType) else str(obj.__module__)
        parts: list[Any] = [module, getattr(obj, "__qualname__", None)]
        if isinstance(obj, FunctionType) and obj.__closure__:
            parts.append([cell.cell_contents for cell in obj.__closure__])
        if _is_installed(module):
            return [*parts, self._release_of(module.partition(".")[0])]
        if isinstance(obj, FunctionType):
            defaults = obj.__defaults__, obj.__kwdefaults__
            return [*parts, obj.__code__, defaults, vars(obj), _used_by(obj)]
        if isinstance(obj, type):
            return [*parts, obj.__bases__, _members(obj)]
        file = getattr(obj, "__file__", None)
        return [*parts, file and Path(file).read_bytes()]


def _is_installed(module: str) -> bool:
    """Tell a library from the user's own code."""
    name = module.partition(".")[0]
    if name in sys.stdlib_module_names or name == __name__.partition(".")[0]:
        return True
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name != "__main__" and bool({"site-packages", "dist-packages"} & set(Path(file).parts))


def _release_of(name: str) -> list[Any]:
    """Give a library's version and a digest of its sources, which people do edit in place."""
    if name in sys.stdlib_module_names:
        return []
    package = sys.modules[name]
    files = [file for folder in getattr(package, "__path__", ()) for file in _sources_in(folder)]
    content = hashlib.sha256()
    for file in files or [str(package.__file__)]:
        status = os.stat(file)
        content.update(_digest_of_file(file, status.st_size, status.st_mtime_ns))
    return [str(getattr(package, "__version__", None)), content.hexdigest()]


def _sources_in(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {"tests", "__pycache__"})
        yield from (os.path.join(parent, name) for name in sorted(names) if name.endswith(".py"))


@cache
def _digest_of_file(file: str, size: int, modified: int) -> bytes:
    """Hash the content, so that installing the same release again changes no key."""
    return hashlib.sha256(Path(file).read_bytes()).digest()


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
        if not _is_installed(module.__name__):
            for name in sorted(names & vars(module).keys()):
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
