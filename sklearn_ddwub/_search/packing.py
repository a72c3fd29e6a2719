"""Bring a fitted model back from a worker or from disk, made of the user's own code.

Functions and classes from a script or a notebook travel by value. Loading such a copy would
overwrite the methods of the user's live class, and give a model that `pickle` refuses to save. So
a packed model only refers to them, and takes them from its recipe when it is opened.
"""

import pickle
from collections import Counter
from dataclasses import dataclass
from io import BytesIO
from types import FunctionType
from typing import Any

import cloudpickle

from .candidates import Recipe


class _CodeFinder(cloudpickle.Pickler):
    """Names each function and class that would travel by value."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(BytesIO())
        self.found: dict[tuple[str, int], Any] = {}
        self._namesakes: Counter[str] = Counter()
        self.dump((recipe.template, recipe.overrides))

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if reduced is not NotImplemented and isinstance(obj, type | FunctionType):
            self._namesakes[obj.__qualname__] += 1
            self.found[obj.__qualname__, self._namesakes[obj.__qualname__]] = obj
        return reduced


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: BytesIO, recipe: Recipe) -> None:
        self._names = {id(code): name for name, code in _CodeFinder(recipe).found.items()}
        super().__init__(file)

    def persistent_id(self, obj: Any) -> Any:
        return self._names.get(id(obj))


class _Opener(pickle.Unpickler):
    def __init__(self, file: BytesIO, recipe: Recipe) -> None:
        self._code = _CodeFinder(recipe).found
        super().__init__(file)

    def persistent_load(self, name: Any) -> Any:
        return self._code[name]


@dataclass(frozen=True)
class Packed:
    """A fitted model as bytes."""

    content: bytes

    @classmethod
    def of(cls, model: Any, recipe: Recipe) -> "Packed":
        """Pack a model that was made from ``recipe``."""
        _Packer(file := BytesIO(), recipe).dump(model)
        return cls(file.getvalue())

    def open(self, recipe: Recipe) -> Any:
        """Give the model back."""
        return _Opener(BytesIO(self.content), recipe).load()


@dataclass(frozen=True)
class Outgoing:
    """A worker's model, which is packed if, and only if, it has to leave its process."""

    model: Any
    recipe: Recipe

    def __call__(self) -> Any:
        """Give the model."""
        return self.model

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed, (Packed.of(self.model, self.recipe).content,)
