"""Judge whether rows that are handed to a fit, as in ``eval_set`` or a callback, are held out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._findings import Findings
from .._integrations import Callbacks
from .._search import Data, Split, count_rows
from .._tables import Hashes, Table, UnreadableError, names_of
from .copies import count_repeats, meet_too_often, were_seen

_FEWEST_TO_RECOGNISE = 30
# How CatBoost's Pool, XGBoost's DMatrix, LightGBM's Dataset and the data sets of skorch and torch
# give their features and their targets.
_DATA_SETS = {
    "get_features": lambda pool: pool.get_features(),
    "num_nonmissing": lambda matrix: matrix.get_data(),
    "get_data": lambda data_set: data_set.data,
    "tensors": lambda data_set: data_set.tensors[0],
    "X": lambda data_set: data_set.X,
}
_TARGETS = {
    "get_label": lambda data_set: data_set.get_label(),
    "tensors": lambda data_set: data_set.tensors[-1],
    "y": lambda data_set: data_set.y,
}


def check_fit_params(findings: Findings, data: Data, holdout: Split) -> None:
    """Look for the held-out features, and for their targets, which no transformer has changed."""
    for name, value in data.rows.fit_params.items():
        # A parameter with a value for each row is cut down to the training rows.
        is_cut = count_rows(value) == len(data.rows)
        if is_cut and len(getattr(value, "shape", ())) < 2 and not name.endswith("_val"):
            continue
        try:
            if (not is_cut and _holds_targets(name, value, data, holdout)) or any(
                _holds_features(found, holdout.train if is_cut else None, data, holdout)
                for found in _tables(value, is_named=name.endswith("X_val"))
            ):
                findings.objections.append(
                    f"The fit parameter `{name}` contains held-out rows, so the candidates have "
                    "seen them. Take its rows from data that is in neither X nor X_holdout."
                )
        except UnreadableError:
            findings.remarks.append(
                f"The rows in the fit parameter `{name}` could not be read, so it was not checked "
                "that none of them is held out."
            )


def reach_held_out_rows(values: dict[str, Any], data: Data, holdout: Split) -> bool:
    """Tell whether named values would be objected to if they were fit parameters."""
    found, rows = Findings(), replace(data.rows, fit_params=values)
    check_fit_params(found, replace(data, rows=rows), holdout)
    return bool(found.objections)


def check_callbacks(findings: Findings, callbacks: Callbacks, data: Data, holdout: Split) -> None:
    """Look in each callback's attributes and metadata, and say that it may have other sources."""
    intervening = callbacks.intervening
    names = ", ".join(dict.fromkeys(type(callback).__name__ for callback in intervening))
    within_reach = {
        f"{position} {name}": [value]  # in a list, because nothing cuts it to the training rows
        for position, callback in enumerate(intervening)
        for name, value in getattr(callback, "__dict__", {}).items()
    }
    for hook, metadata in callbacks.metadata.items():
        within_reach |= {f"{hook} {name}": value for name, value in metadata.items()}
    if reach_held_out_rows(within_reach, data, holdout):
        findings.objections.append(
            f"A callback ({names}) holds or is passed held-out rows, and could steer the fits by "
            "them. Take its rows from data that is in neither X nor X_holdout."
        )
    findings.remarks.append(
        f"Callbacks ({names}) ran during the fits. They are taken to have no source of held-out "
        "rows of their own."
    )


def _tables(value: Any, *, is_named: bool = False) -> Iterator[Any]:
    """Find what could be rows of X."""
    if any(hasattr(value, name) for name in _DATA_SETS) and not hasattr(value, "columns"):
        yield _read(value, _DATA_SETS)
    elif is_named or len(getattr(value, "shape", ())) > 1 or _is_dict_of_columns(value):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        if _is_pair(value):
            yield from _tables(value[0], is_named=True)
        elif count_rows(value) is None or not all(map(np.isscalar, value[:10])):
            for item in value.values() if isinstance(value, Mapping) else value:
                yield from _tables(item)
    elif hasattr(value, "dataset") or _makes_rows_on_demand(value):
        raise UnreadableError


def _makes_rows_on_demand(value: Any) -> bool:
    return bool(count_rows(value)) and not hasattr(value, "shape") and not isinstance(value, range)


def _read(data_set: Any, readers: dict[str, Any]) -> Any:
    read = next(read for name, read in readers.items() if hasattr(data_set, name))
    try:
        return read(data_set)
    except Exception as error:  # such as a Pool with categorical features
        raise UnreadableError from error


def _is_dict_of_columns(value: Any) -> bool:
    if not isinstance(value, Mapping) or not value:
        return False
    lengths = {count_rows(part) for part in value.values()}
    flat = all(len(getattr(part, "shape", ())) < 2 for part in value.values())
    return flat and len(lengths) == 1 and (lengths.pop() or 0) > 3


def _is_pair(value: Any) -> bool:
    """Tell whether this is ``(X, y)``, perhaps with weights."""
    if not isinstance(value, list | tuple) or len(value) not in (2, 3):
        return False
    features, targets = value[:2]
    n_rows = count_rows(targets) or 0
    is_table = _is_dict_of_columns(features) or count_rows(features) == n_rows
    return n_rows > 3 and is_table and (isinstance(value, tuple) or np.ndim(targets) == 1)


def _holds_features(found: Any, rows: Any, data: Data, holdout: Split) -> bool:
    source = data.rows if data.given_holdout is None else data.given_holdout
    names = names_of(source.X) if isinstance(found, Mapping) else []
    if names and all(isinstance(name, str | int) and name in found for name in names):
        found = {name: found[name] for name in names}
    # Most containers keep their numbers in single precision.
    table, X = Table(found, single_precision=True), Table(source.X, single_precision=True)
    if table.shape[1] != X.shape[1]:
        return False
    held_out, seen = X.row_hashes(holdout.test), table.row_hashes(rows)
    if not count_repeats(held_out, seen):
        return False
    return were_seen(held_out, seen) or meet_too_often(held_out, seen, X.row_hashes())


def _holds_targets(name: str, value: Any, data: Data, holdout: Split) -> bool:
    """Tell whether ``y_val``, or the like, is all targets or exactly the held-out ones."""
    found = [value] if name.endswith(("y_val", "eval_y")) else []
    for item in (value, *value) if isinstance(value, list | tuple) else (value,):
        if _is_pair(item):
            found.append(item[1])
        elif any(hasattr(item, name) for name in _TARGETS) and not hasattr(item, "columns"):
            found.append(_read(item, _TARGETS))
    found = [targets for targets in found if (count_rows(targets) or 0) >= _FEWEST_TO_RECOGNISE]
    if not found:
        return False
    known = [Table((data.given_holdout or data.rows).y).row_hashes()]
    known += [] if holdout.test is None else [known[0][holdout.test]]
    return any(_same(Table(targets).row_hashes(), own) for targets in found for own in known)


def _same(found: Hashes, targets: Hashes) -> bool:
    return np.array_equal(found, targets) and bool((targets != targets[0]).any())
