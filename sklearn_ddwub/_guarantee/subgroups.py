"""Read the columns that divide the rows into subgroups."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from .._scores import Array, dense
from .._tables import named_columns
from ..exceptions import warn

MAX_VALUES = 250
_UNNAMED = "subgroup"
# More distinct fractions than this are a measured amount, such as a weight.
_MAX_FRACTIONS = 20


@dataclass(frozen=True)
class SubgroupColumn:
    """A column's values as text, with None for "missing", and each row's position among them.

    `is_known` marks the values that occur in the training rows, if there are such rows.
    """

    name: str
    values: tuple[str | None, ...]
    codes: Array
    is_known: Array | None = None

    def held_out(self, rows: Array, training: Array | None = None) -> Self:
        """Keep the held-out rows, and every value."""
        known = self._has(self.codes[training]) if training is not None and len(training) else None
        return replace(self, codes=self.codes[rows], is_known=known)

    def with_level(self, *, grouped: bool) -> Array:
        """Mark the values that share the column's level.

        Counting the held-out values is sound for rows. But the other values that a group has can
        say something of its loss on this one, so for groups the count must not come from them.
        """
        if not grouped:
            return self._has(self.codes)
        return np.ones(len(self.values), bool) if self.is_known is None else self.is_known

    def rows_of_each(self) -> list[Array]:
        """Return the positions of each value's rows."""
        ends = np.bincount(self.codes, minlength=len(self.values)).cumsum()
        return np.split(self.codes.argsort(kind="stable"), ends[:-1])

    def _has(self, codes: Array) -> Array:
        return np.bincount(codes, minlength=len(self.values)) > 0


def read_subgroups(subgroups: Any, n_rows: int, rows_of: str) -> tuple[SubgroupColumn, ...]:
    """Read a column or a table of columns, matched by position to the `n_rows` of `rows_of`."""
    if subgroups is None:
        return ()
    return tuple(_read_column(*each) for each in _checked_columns(subgroups, n_rows, rows_of))


def match_subgroups(
    subgroups: Any, n_rows: int, known: Mapping[str, Collection[str | None]]
) -> dict[tuple[str, str | None], Array]:
    """Return the positions of the new rows in each `known` value of each column.

    A row's subgroup depends on that row alone. With any other value it is in none.
    """
    columns = dict(_checked_columns(subgroups, n_rows, "the log"))
    if list(columns) == [_UNNAMED] and len(known) == 1:
        columns = dict.fromkeys(known, columns[_UNNAMED])
    if lacking := [name for name in known if name not in columns]:
        raise ValueError(
            f"The certificate has claims for the subgroup columns {list(known)}, but `subgroups` "
            f"lacks {lacking[0]!r}; it has {list(columns)}. Pass a table or a dict with them all."
        )
    found: dict[tuple[str, str | None], Array] = {}
    for name, labels in known.items():
        codes, distinct = pd.factorize(_as_series(columns[name]))
        texts = [repr(value) if repr(value) in labels else _as_text(value) for value in distinct]
        # The last place is for all other values, and a missing one has the code -1.
        places = {label: place for place, label in enumerate(labels)}
        codes = np.array([places.get(text, len(labels)) for text in (*texts, None)])[codes]
        if n_rows and (codes == len(labels)).all():
            warn(
                f"No row is in a certified subgroup of {name!r}: the log has values such as "
                f"{[*texts, None][0]!r}, and the certificate {list(labels)[:5]}."
            )
        rows = SubgroupColumn(name, (*labels, None), codes).rows_of_each()
        found |= {(name, label): rows[place] for label, place in places.items()}
    return found


def _checked_columns(subgroups: Any, n_rows: int, rows_of: str) -> list[tuple[str, Any]]:
    columns = [(str(name), _with_shape(column)) for name, column in _named_columns(subgroups)]
    if not columns or len(dict(columns)) < len(columns):
        raise ValueError(
            "`subgroups` needs at least one column, and a different name for each; got "
            f"{[name for name, _ in columns]}."
        )
    for name, column in columns:
        if (shape := np.shape(column)) != (n_rows,):
            raise ValueError(
                f"`subgroups` must have a value for each of the {n_rows:,} rows of {rows_of}, but "
                f"its column {name!r} has shape {shape}. Pass the columns themselves, such as "
                "X[['sex', 'site']], and not their names."
            )
    return columns


def _as_series(column: Any) -> pd.Series:
    return column if isinstance(column, pd.Series) else pd.Series(dense(column))


def _with_shape(data: Any) -> Any:
    # As objects, or NumPy would turn a number or a NaN among text into text.
    is_plain = is_list_like(data) and not hasattr(data, "__array__") and not hasattr(data, "shape")
    return np.array(list(data), dtype=object) if is_plain else data


def _named_columns(subgroups: Any) -> list[tuple[Any, Any]]:
    if (columns := named_columns(subgroups)) is not None:
        return columns
    subgroups = _with_shape(subgroups)
    if len(np.shape(subgroups)) == 2:
        return [(f"column {j}", column) for j, column in enumerate(dense(subgroups).T)]
    name = getattr(subgroups, "name", None)
    return [(_UNNAMED if name in (None, "") else name, subgroups)]


def _read_column(name: str, column: Any) -> SubgroupColumn:
    if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
        categorical = pd.Categorical(column)
        codes, distinct = categorical.codes, categorical.categories
    else:
        codes, distinct = pd.factorize(_as_series(column), sort=True)
    n_fractions = sum(map(_is_fraction, distinct[: MAX_VALUES + 1]))
    if len(distinct) > MAX_VALUES or n_fractions > _MAX_FRACTIONS:
        raise ValueError(
            f"The subgroup column {name!r} has {len(distinct):,} distinct values, and each would "
            f"be a subgroup. At most {MAX_VALUES} are allowed, or {_MAX_FRACTIONS} fractions. Put "
            "numbers into bands with pandas.cut, or merge the rare values."
        )
    texts = [_as_text(value) for value in distinct]
    uses = Counter(texts)
    labels: list[str | None] = [
        text if uses[text] == 1 else repr(value)
        for text, value in zip(texts, distinct, strict=True)
    ]
    if (codes < 0).any():
        labels.append(None)
    return SubgroupColumn(name, tuple(labels), codes.astype(np.intp) % len(labels))


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and not float(value).is_integer()


def _as_text(value: Any) -> str:
    # A missing value turns a column of whole numbers into floats.
    is_whole = isinstance(value, float | np.floating) and not _is_fraction(value)
    return str(int(value) if is_whole else value)
