"""Remember the targets of a few ids, to notice when the ids come to mean other rows."""

from typing import Any

import numpy as np
import pandas as pd

from .._tables import Hashes, Indices, Table, UnreadableError, spread
from .keyed_hash import hash_values, hash_words
from .store import Store, pack, unpack

_SIZE = 252
_MOST_COLUMNS = 16
# Some targets may have been corrected since.
_TOLERATED = 0.05
_FIXES = {
    "position": "Without a pandas index or groups, a row's id is its position: keep the rows in "
    "their order, drop none, and add new ones at the end.",
    "index label": "That happens after reset_index, or a merge. Keep a lasting id as the index.",
    "group": "That happens if the groups are numbered anew. Give each group a lasting label.",
}


def take_sample(store: Store, ids: Hashes, y: Any, rows: Indices) -> None:
    """Remember some of these rows, with each target equally often, so that rare classes count."""
    codes = pd.factorize(_table(y).column(0, rows))[0]
    rows, codes = rows[codes >= 0], codes[codes >= 0]
    if len(rows) > _SIZE:
        weights = np.cumsum(1 / np.bincount(codes)[codes])
        steps = (np.arange(_SIZE) + 0.5) * weights[-1] / _SIZE
        rows = rows[np.unique(np.searchsorted(weights, steps))]
    store.sample_ids = pack(ids[rows])
    store.sample_targets = pack(_digests(store, ids, y, rows))


def find_fault(store: Store, ids: Hashes, y: Any) -> str | None:
    """Say why these are not the rows that were remembered, if they are not."""
    known, targets = unpack(store.sample_ids), unpack(store.sample_targets)
    rows = np.flatnonzero(pd.Series(ids).isin(known))
    if len(known) and not len(rows):
        return (
            f"None of the {len(known)} ids that it remembers is among them. Pass the earlier rows "
            'together with any new ones, under the ids that they had; 7 and "7" are different ids.'
        )
    present = targets[np.isin(known, ids[rows])]
    n_lost = np.count_nonzero(~np.isin(present, _digests(store, ids, y, rows)))
    if n_lost <= _TOLERATED * len(present):
        return None
    return (
        f"Of {len(present)} ids that it remembers, {n_lost} have lost their target. "
        f"{_FIXES[store.id_kind]} If y was recoded or transformed, pass it as it was."
    )


def _digests(store: Store, ids: Hashes, y: Any, rows: Indices) -> Hashes:
    """Hash each row's id together with its targets."""
    table, words = _table(y), [ids[rows]]
    for column in spread(table.shape[1], _MOST_COLUMNS).tolist():
        values = table.column(column, rows)
        if values.dtype.kind in "iuf":  # storage may have cost the last digits
            with np.errstate(over="ignore"):
                values = values.astype(np.float32)
        present, hashes = ~pd.isna(values), np.zeros(len(rows), np.uint64)
        hashes[present] = hash_values(values[present], store.seed)
        words.append(hashes)
    return hash_words(words, store.seed, "target")


def _table(y: Any) -> Table:
    try:
        return Table(y)
    except UnreadableError:
        raise ValueError(
            "A sealed hold-out recognises its rows by their targets, so it needs `y` as an array, "
            f"a list or a data frame; got {type(y).__name__}."
        ) from None
