"""Tell which rows of a table are sealed, and which are open."""

import os
import secrets
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._search import Rows, take_rows
from .._tables import Hashes, Indices, Mask, check_row_order, read_groups
from ..exceptions import warn
from .keyed_hash import hash_values
from .sample import find_fault, take_sample
from .store import Kind, Store, locked, read, unpack, write

REPEATED_LABELS = (
    "Labels repeat in the index, so their rows are sealed together, and are no random sample of "
    "rows. If a label is a subject, pass groups=X.index. Otherwise give each row a label of its "
    "own, as pd.concat([old, new], ignore_index=True) does."
)


@dataclass(frozen=True)
class SealedHoldout:
    """Rows that are set aside for good, so that trying again cannot make a certificate false.

    Explore :meth:`open_rows` in any way. Then pass this object as the ``holdout`` of a
    :class:`DDWUBSelector`, which trains on the open rows and *spends* the sealed ones on its
    certificate. Another search can be certified once new rows have arrived.

    A row is sealed if a keyed hash of its id falls in the share. The id is its group if ``groups``
    is given, else its label in the pandas index of ``X``, else its position. Rows that were seen
    before they were sealed, by you or by a frozen model, are not protected.

    Parameters
    ----------
    path : str or path-like
        The store: a text file that is made on first use, with a seed from the operating system,
        and that records the spent rows. Keep it under version control.
    share : float, default=0.25
        The chance that an id is sealed. It cannot be changed after the first use.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from sklearn_ddwub import DDWUBSelector, SealedHoldout
    >>> X, y = load_digits(return_X_y=True)
    >>> with TemporaryDirectory() as folder:
    ...     sealed = SealedHoldout(f"{folder}/digits.holdout")
    ...     X_open, y_open = sealed.open_rows(X, y)
    ...     search = DDWUBSelector(SVC(), {"C": [1, 10]}, holdout=sealed).fit(X, y)
    >>> len(X_open) + search.certificate_.n_samples == len(X)
    True
    """

    path: str | os.PathLike[str] = field(compare=False)
    share: float = 0.25
    # Fixed at once, or a change of the working folder would start a second store.
    _file: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.share, Real) and 0 < self.share < 1):
            raise ValueError(f"`share` must be a number between 0 and 1; got {self.share!r}.")
        object.__setattr__(self, "_file", str(Path(self.path).expanduser().resolve()))

    def open_rows(self, X: Any, y: Any, groups: Any = None) -> tuple[Any, ...]:
        """Give the rows that are not sealed. This spends nothing.

        Spent rows are among them once the table has sealed rows that are not spent.

        Parameters
        ----------
        X : array-like of length n_samples
            All rows, sealed or not.
        y : array-like of length n_samples
            Their targets.
        groups : array-like of length n_samples, optional
            Each row's group, if whole groups are to be sealed.

        Returns
        -------
        tuple
            The open rows of `X` and `y`, and of `groups` if given, each in its own container.

        Raises
        ------
        ValueError
            If the share or the kind of id is not the store's, if the ids no longer have the
            targets that they had, or if the store is damaged.
        """
        rows = Rows.checked(X, y)
        if groups is not None:
            read_groups(groups, len(rows))
            check_row_order("groups", groups, X, "X")
        seal = apply_seal(self, rows, groups)
        if seal.repeats_labels(slice(None)):
            warn(f"{REPEATED_LABELS} Until then a search may get no certificate.")
        given = (rows.X, rows.y) if groups is None else (rows.X, rows.y, groups)
        return tuple(take_rows(each, np.flatnonzero(~seal.closed)) for each in given)


@dataclass(frozen=True)
class Seal:
    """A store as it was read, applied to one table. ``ids`` has the hash of each row's id.

    The ``closed`` rows are the sealed ones that are not spent. If there are none, they are those
    of the last attempt, and ``is_spent`` is true.
    """

    file: Path
    store: Store
    ids: Hashes
    closed: Mask
    is_spent: bool

    @property
    def attempt(self) -> int:
        """Which attempt the closed rows are for, counting from 1."""
        return len(self.store.attempts) + (not self.is_spent)

    def repeats_labels(self, rows: Indices | slice) -> bool:
        """Tell whether the ids are index labels, of which these rows share some."""
        return self.store.id_kind == "index label" and not np.diff(np.sort(self.ids[rows])).all()


def apply_seal(holdout: SealedHoldout, rows: Rows, groups: Any) -> Seal:
    """Read the store, or make it, and check that it is about these rows."""
    file, share = Path(holdout._file), float(holdout.share)
    kind, labels = _read_ids(rows, groups)
    check_row_order("y", rows.y, rows.X, "X")
    if not file.exists():
        store = Store(secrets.token_hex(16), share, kind, [], [], [])
        ids = hash_values(labels, store.seed)
        closed = _in_share(ids, share)
        take_sample(store, ids, rows.y, np.flatnonzero(~closed))
        with locked(file):
            if not file.exists():  # else another process was first, and its seed holds
                write(file, store)
                return Seal(file, store, ids, closed, is_spent=False)

    store = read(file)
    if store.share != share:
        raise ValueError(
            f"{file} seals a share of {store.share}, not {share}. Pass share={store.share}."
        )
    if store.id_kind != kind:
        raise ValueError(
            f"{file} knows a row by its {store.id_kind}, but these rows would be known by their "
            f"{kind}. Pass `groups` always or never, and likewise a pandas index. If a pipeline "
            "step drops the index, put the steps inside the selector with make_certified_pipeline."
        )
    ids = hash_values(labels, store.seed)
    if fault := find_fault(store, ids, rows.y):
        raise ValueError(f"These are not the rows that {file} has sealed. {fault}")
    closed = _in_share(ids, share)
    closed[closed] = ~are_spent(ids[closed], store)
    if is_spent := bool(store.attempts and not closed.any()):
        closed = _among(ids, store.attempts[-1].ids)
    return Seal(file, store, ids, closed, is_spent)


def are_spent(ids: Hashes, store: Store) -> Mask:
    """Mark the ids that any attempt has spent."""
    return _among(ids, [line for attempt in store.attempts for line in attempt.ids])


def _among(ids: Hashes, lines: list[bytes]) -> Mask:
    return pd.Series(ids).isin(unpack(lines)).to_numpy()


def _in_share(ids: Hashes, share: float) -> Mask:
    return ids < np.uint64(int(share * 2**64))


def _read_ids(rows: Rows, groups: Any) -> tuple[Kind, Any]:
    if isinstance(groups, pd.Series | pd.Index):
        return "group", groups
    if groups is not None:
        return "group", np.asarray(groups, None if hasattr(groups, "__array__") else object).ravel()
    if not isinstance(rows.X, pd.DataFrame | pd.Series):
        return "position", np.arange(len(rows))
    index = rows.X.index
    if any(index.get_level_values(level).hasnans for level in range(index.nlevels)):
        raise ValueError(
            "The index of X has missing labels, and a sealed hold-out knows a row by its label. "
            "Give every row one."
        )
    return "index label", index
