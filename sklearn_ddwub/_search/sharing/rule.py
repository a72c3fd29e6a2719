"""What a rule for sharing the final estimator's fit consists of."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from numbers import Integral
from typing import Any, NamedTuple

from ..candidates import Recipe
from ..fitted import Fitted
from ..rows import Fold

Settings = dict[str, Any]
Shared = Iterator[tuple[int, Fitted]]
"""Fitted candidates in any order, each with the position of its recipe."""


class Rule(NamedTuple):
    """A way to get several candidates from one fit.

    ``varies`` names the parameters in which a candidate may differ from those it shares with. It
    must name none whose value is invalid, since scikit-learn will not get to refuse it.
    """

    varies: Callable[[Settings], Sequence[str]]
    fit: Callable[[Sequence[Recipe], Fold], Shared]


def is_count(value: Any) -> bool:
    """Tell whether a value is a positive integer."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def variant(model: Any, recipe: Recipe, names: Sequence[str]) -> Any:
    """Copy a fitted model shallowly, with the named parameters taken from a recipe."""
    twin, settings = copy(model), recipe.settings
    for name in names:
        setattr(twin, name, settings[name])
    return twin


def ascending(recipes: Sequence[Recipe], name: str) -> list[tuple[int, int]]:
    """Sort recipes by a parameter, as (value, position) pairs."""
    return sorted((recipe.settings[name], position) for position, recipe in enumerate(recipes))
