"""Read the rows that were labelled since a model's release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._guarantee import match_subgroups
from .._scores import (
    Array,
    GivenResults,
    Objective,
    Response,
    as_values,
    has_fractions,
    positions,
    sorted_classes,
)
from .._tables import check_row_order, names_of, read_groups
from ._statement import Statement

_NO_GAPS = "Add a row to the end of the log once it is complete."


@dataclass(frozen=True)
class Log:
    """New rows, in their order.

    Attributes
    ----------
    n_rows : int
        Their number.
    y : ndarray or None
        The targets; None where the user measures the results.
    outputs : ndarray or dict
        The model's output, or one for each of some methods.
    groups : ndarray or None
        Codes that start at 0 and never fall.
    subgroups : dict
        The positions of the rows of each certified column and value, if the columns were given.
    categories : Index or None
        Those of categorical targets.
    """

    n_rows: int
    y: Any
    outputs: Array | dict[str, Array]
    groups: Array | None
    subgroups: dict[tuple[str, str | None], Array]
    categories: Any

    @classmethod
    def read(
        cls, certificate: Statement, y_true: Any, predictions: Any, groups: Any, subgroups: Any
    ) -> Self:
        """Check the arguments of `Certificate.monitor` against each other and the certificate."""
        first, given, name = _first_and_outputs(certificate, y_true, predictions)
        for label, other in {
            "predictions": given,
            "groups": groups,
            "subgroups": subgroups,
        }.items():
            check_row_order(label, other, first, name)
        values = as_values(first, name, fix=_NO_GAPS)
        n_rows, classes = len(values), certificate.deciding.classes
        outputs: Any
        if isinstance(given, Mapping):
            outputs = {
                method: _read_output(each, f"predictions[{method!r}]", n_rows, classes)
                for method, each in given.items()
            }
        else:
            outputs = _read_output(given, "`predictions`", n_rows, classes)
        return cls(
            n_rows,
            values if name == "y_true" else None,
            outputs,
            _read_finished_groups(groups, n_rows, grouped=certificate.grouped),
            _read_subgroups(subgroups, n_rows, certificate),
            getattr(getattr(first, "dtype", None), "categories", None),
        )

    def rows_in(self, column: str | None, value: str | None) -> Array:
        """Return the positions of a subgroup's rows, or without a column of all."""
        if column is None:
            return np.arange(self.n_rows)
        return self.subgroups.get((column, value), np.arange(0))

    def classes(self, name: str) -> Array:
        """Return the classes, for a file that needs them for the score `name` but lacks them."""
        classes = sorted_classes(self.y if self.categories is None else self.categories, "y_true")
        outputs = self.outputs.values() if isinstance(self.outputs, dict) else [self.outputs]
        n_columns = max(np.size(each[0]) for each in outputs)
        if len(classes) < max(2, n_columns):
            raise ValueError(
                f"The certificate does not hold the classes that {name} needs, and the log has "
                f"only {classes.tolist()}. Pass y_true as pandas.Categorical(y_true, categories="
                "model.classes_)."
            )
        return classes

    def check_serves(self, objectives: Sequence[Objective]) -> None:
        """Refuse one output for scores that no single method of the model can serve."""
        methods = [each.response_methods for each in objectives]
        if isinstance(self.outputs, dict) or not methods:
            return
        if not set.intersection(*map(set, methods)):
            needed = sorted({each[-1] for each in methods})
            example = ", ".join(f"{method!r}: model.{method}(X)" for method in needed)
            raise ValueError(
                f"The claims need different outputs of the model. Pass predictions={{{example}}}."
            )

    def response(self, objective: Objective, classes: Any) -> Response:
        """Return the output that an objective needs, unless it is of the wrong kind."""
        criterion, values = objective.criterion, self.outputs
        if isinstance(values, dict):
            method = next((each for each in objective.response_methods if each in values), None)
            if method is None:
                raise ValueError(
                    f"{criterion.plain_name} needs the output of "
                    f"{' or '.join(objective.response_methods)}, but `predictions` has only the "
                    f"keys {list(values)}."
                )
            values = values[method]
        if criterion.compares_labels:
            _check_are_labels(values, self.y, classes, criterion.plain_name)
        elif "predict" not in objective.response_methods:
            _check_are_scores(values, classes, objective)
        return Response(values, classes)


def check_known(labels: Array, classes: Any, name: str) -> None:
    """Refuse a label that is none of the certificate's classes."""
    if labels.ndim == 1 and (unknown := positions(labels, classes) < 0).any():
        row = int(unknown.argmax())
        raise ValueError(
            f"{name} has the unknown label {labels[row : row + 1].tolist()[0]!r} in row {row}; the "
            f"certificate knows {list(classes[:10])}{' and more' * (len(classes) > 10)}. Encode "
            "the labels in that way. If this is a new class, the data have changed: certify anew."
        )


def _first_and_outputs(
    certificate: Statement, y_true: Any, predictions: Any
) -> tuple[Any, Any, str]:
    """Return the column that sets the rows, the model's outputs, and what to call that column."""
    if isinstance(certificate.deciding.criterion, GivenResults):
        if (y_true is None) == (predictions is None):
            raise ValueError(
                "This certificate is of results that you measured, so it takes the selected "
                "model's new results alone: certificate.monitor(results)."
            )
        results = predictions if y_true is None else y_true
        if isinstance(results, Mapping) or np.shape(results)[1:] not in ((), (1,)):
            raise ValueError(
                f"Pass one result per row, for the selected model alone: {certificate.best_name}."
            )
        return results, results, "results"
    if y_true is None or predictions is None:
        raise ValueError(
            "This certificate needs the new targets and the model's output for them: "
            "certificate.monitor(y_true, predictions). A file of format 1 from `certify` or "
            "`certify_counts` does not say where it came from; pass zeros as y_true, and the "
            "errors as predictions."
        )
    return y_true, predictions, "y_true"


def _read_output(output: Any, name: str, n_rows: int, classes: tuple[Any, ...]) -> Array:
    values = as_values(output, name, fix=_NO_GAPS)
    if len(values) != n_rows:
        raise ValueError(f"{name} has {len(values):,} rows, but y_true has {n_rows:,}.")
    if (columns := tuple(names_of(output))) != classes and set(columns) == set(classes):
        raise ValueError(f"Put the columns of {name} in the order of the classes, {list(classes)}.")
    return values


def _read_finished_groups(groups: Any, n_rows: int, *, grouped: bool) -> Array | None:
    if not n_rows and (groups is None or not len(groups)):
        return None
    codes = read_groups(groups, n_rows)
    if not grouped:
        if codes is not None and codes.max() + 1 < n_rows:
            raise ValueError(
                "The certificate is about independent rows, but these share `groups`. Log one "
                "row of each group, or certify the model with `groups`."
            )
        return None
    if codes is None:
        raise ValueError("The certificate is about groups, so pass each row's group as `groups`.")
    if (returns := np.flatnonzero(np.diff(codes) < 0) + 1).size:
        label = np.asarray(groups, dtype=object).ravel()[returns[0]]
        raise ValueError(
            f"The group {label!r} reappears in row {returns[0]}, after other groups. Add a group "
            "to the log only when it is finished, with all of its rows together."
        )
    return codes


def _read_subgroups(
    subgroups: Any, n_rows: int, certificate: Statement
) -> dict[tuple[str, str | None], Array]:
    if subgroups is None:
        return {}
    known: dict[str, dict[str | None, None]] = {}
    for claim in certificate.other_claims:
        if claim.column is not None:
            known.setdefault(claim.column, {})[claim.value] = None
    if not known:
        raise ValueError("The certificate has no claims for subgroups, so leave `subgroups` out.")
    return match_subgroups(subgroups, n_rows, known)


def _check_are_labels(values: Array, y: Array, classes: Any, name: str) -> None:
    if has_fractions(values) or values.ndim > y.ndim:
        raise ValueError(
            f"{name} needs predicted labels, but `predictions` holds probabilities or scores. "
            "Pass the output of the model's predict."
        )
    if classes is not None:
        check_known(values, classes, "`predictions`")


def _check_are_scores(values: Array, classes: Any, objective: Objective) -> None:
    if values.ndim > 1 or classes is None:
        return
    # A tree's probabilities can all be 0.0 or 1.0, so the type must be that of the labels too.
    has_their_type = values.dtype.kind != "f" or np.asarray(classes).dtype.kind == "f"
    if has_their_type and (positions(pd.unique(values), classes) >= 0).all():
        raise ValueError(
            f"{objective.criterion.plain_name} needs the output of "
            f"{' or '.join(objective.response_methods)}, but `predictions` holds labels. If these "
            "really are scores, pass a column for each class."
        )
