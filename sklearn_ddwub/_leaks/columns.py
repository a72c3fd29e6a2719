"""List the columns of a table and the levels of an index, with their names."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .tables import Indices, Table

_COLUMNS_AT_EACH_END = 50
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@dataclass(frozen=True)
class Column:
    """A column of a table, whose values are read when they are asked for."""

    source: Any
    position: int
    name: Any = None

    def __len__(self) -> int:
        return len(self.source)

    def __str__(self) -> str:
        return f"column {self.position if self.name is None else self.name!r}"

    @property
    def words(self) -> list[str]:
        """Split a name such as ``customerID`` or ``order_date`` into its words, in lower case."""
        return [word.lower() for word in _WORD.findall(str(self.name or ""))]

    def values(self, rows: Indices | None = None) -> NDArray[Any]:
        """Give the values as numbers, as dates, or else as objects."""
        return np.asarray(self.source.column(self.position, rows))


class Level(Column):
    """A level of a pandas index."""

    def __str__(self) -> str:
        return "the index" if self.name is None else f"the index level {self.name!r}"

    def values(self, rows: Indices | None = None) -> NDArray[Any]:
        """Give the values as numbers, as dates, or else as objects."""
        index = self.source if rows is None else self.source[rows]
        # Without their names, levels are found by position even if they are named by numbers.
        unnamed = index.set_names([None] * index.nlevels)
        return Table(unnamed.get_level_values(self.position)).column(0)


def names_of(frame: Any) -> list[Any]:
    """List the names of the columns of a pandas, polars or Arrow frame; none for an array."""
    return list(getattr(frame, "column_names", getattr(frame, "columns", ())))


def columns_of(table: Table, container: Any) -> list[Column]:
    """List the columns of the table that was read from a container.

    Of a wide table's numbers only the outer columns are listed, where keys and clocks are kept.
    """
    if table.is_sparse:
        return []
    everything, names = np.arange(table.shape[1]), names_of(container)
    outer = np.r_[everything[:_COLUMNS_AT_EACH_END], everything[-_COLUMNS_AT_EACH_END:]]
    return [
        Column(table, position, names[position] if len(names) == len(everything) else None)
        for position in sorted({*outer.tolist(), *table.columns_of_objects()})
    ]


def levels_of(*parts: Any) -> list[Column]:
    """List the levels of the pandas index that the parts have, one below the other."""
    indexes = [part.index for part in parts if isinstance(part, pd.DataFrame | pd.Series)]
    if len(indexes) < len(parts) or all(isinstance(each, pd.RangeIndex) for each in indexes):
        return []
    index = indexes[0].append(indexes[1:]) if len(indexes) > 1 else indexes[0]
    return [Level(index, position, name) for position, name in enumerate(index.names)]
