"""Confusion tables: their check, and each class's counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ._checks import Floats, check_size, require

# Some limits spend time and memory on each row that the counts stand for.
MAX_ROWS = 10**8


def check_counts(counts: ArrayLike, name: str) -> Floats:
    """Return `counts` as floats, given whole numbers that stand for at most `MAX_ROWS` rows."""
    counts = check_size(counts, f"Each entry of {name}", minimum=0)
    total = counts.sum()
    require(total <= MAX_ROWS, total, f"{name} may count at most {MAX_ROWS:,} rows: use a sample")
    return counts


def check_confusion(table: ArrayLike) -> Floats:
    """Return a square table of counts, with true classes in rows and predicted ones in columns."""
    table = check_counts(table, "table")
    _check_square(table)
    return table


def confusion_cells(table: Any) -> Any:
    """Return the cells of a dense or sparse confusion table that have rows, in reading order."""
    is_sparse: bool = sparse.issparse(table)
    if not is_sparse:
        return sparse.coo_array(check_confusion(table))
    _check_square(table)
    cells: Any = sparse.csr_array(table).astype(float)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    check_counts(cells.data, "table")
    return cells.tocoo()


def _check_square(table: Any) -> None:
    if table.ndim != 2 or table.shape[0] != table.shape[1] or not table.shape[0]:
        raise ValueError(
            f"table must have one row and one column for each class; got shape {table.shape}."
        )


def class_counts(table: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each class's true positives, false negatives and false positives."""
    tp = np.diagonal(table)
    return tp, table.sum(axis=1) - tp, table.sum(axis=0) - tp


def recall_weight(beta: float) -> float:
    """Return the t for which F-beta is tp / (tp + t fn + (1 - t) fp)."""
    require(1e-3 <= beta <= 1e3, beta, "beta must lie between 0.001 and 1000")
    return float(beta * beta / (1 + beta * beta))
