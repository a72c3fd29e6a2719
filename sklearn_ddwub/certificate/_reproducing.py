"""Check that given rows are the held-out ones, and that a given model repeats its results there."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from .._guarantee import Claim, HoldoutSample
from .._scores import (
    Array,
    GivenResults,
    Measurement,
    Objective,
    RandomisedLimits,
    Response,
    are_same_errors,
    as_values,
    positions,
)
from .._tables import Table, UnreadableError, fingerprint, in_order_of, read_groups
from ..exceptions import warn
from ._objectives import objective_of
from ._old.files import is_from_first_release
from ._statement import Statement

# Room for predictions that were computed in single precision on another machine.
_OF_THE_RISK, _OF_THE_RANGE = 1e-5, 1e-7
# A limit reads rounded losses, and noise can move one to the next step.
_OF_THE_LIMIT = 2e-3
_LAST_PLACES = 16
_WHICH_ROWS = (
    "Pass X_holdout and y_holdout, or else the rows at the selector's holdout_indices_, as its "
    "`fit` got them."
)
_ONLY_SELECTORS = (
    "A certificate from certify_predictions or certify has no fingerprint of the features. For "
    "one that has, pass FrozenEstimator(model) to DDWUBSelector."
)
_WHICH_MODEL = "Pass the selector or its best_estimator_, and do not retrain it."


def check_model(certificate: Statement, model: Any, X: Any, y: Any, groups: Any, loss: Any) -> None:
    """Raise ValueError unless these are the held-out rows and `model` repeats its results."""
    if missing := [name for name, v in {"model": model, "X": X, "y": y}.items() if v is None]:
        raise ValueError(f"To check a model, pass model, X and y; got no {' or '.join(missing)}.")
    if not certificate.fingerprint or isinstance(certificate.deciding.criterion, GivenResults):
        raise ValueError(f"Only a selector's certificate can check a model. {_ONLY_SELECTORS}")
    if certificate.grouped != (groups is not None):
        about = "groups, so pass the held-out rows' `groups`"
        raise ValueError(
            f"This certificate is about {about if certificate.grouped else 'rows: omit `groups`'}."
        )
    labels = as_values(y, "y", fix="The held-out rows had none.")
    rows, are_held_out = _scored_rows(certificate, *_tables(model, X, y))
    codes = read_groups(groups, len(labels))
    codes = None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
    run = _Rerun(certificate, model, X, rows, HoldoutSample(len(rows), labels[rows], codes), loss)
    if not are_held_out:
        advice = _WHICH_ROWS if certificate.search else f"{_WHICH_ROWS} {_ONLY_SELECTORS}"
        raise ValueError(f"These are not the held-out rows: {run.why_other_rows()}. {advice}")
    if run.sample.n_samples != certificate.n_samples:
        raise ValueError(f"{run.other_size().capitalize()}. {_WHICH_ROWS}")
    if differences := list(run.differences()):
        versions = ", ".join(map(" ".join, certificate.versions))
        raise ValueError(
            f"This model does not give the stored results: {'; '.join(differences)}. "
            f"{_WHICH_MODEL} The certificate was issued with {versions}."
        )


def _tables(model: Any, X: Any, y: Any) -> tuple[Table, Table]:
    """Read the rows, with the columns in the order in which the model was trained on them."""
    trained_on = pd.DataFrame(columns=getattr(model, "feature_names_in_", None))
    try:
        features, targets = Table(in_order_of(trained_on, X)), Table(y)
    except UnreadableError as error:
        raise ValueError(f"X and y could not be read as tables. {_WHICH_ROWS}") from error
    if len(features) != len(targets):
        raise ValueError(f"X has {len(features):,} rows, but y has {len(targets):,}.")
    return features, targets


def _scored_rows(certificate: Statement, X: Table, y: Table) -> tuple[Array, bool]:
    """Return the positions of the rows to score, and whether the fingerprint agrees."""
    everything, stored = np.arange(len(X)), np.frombuffer(certificate.scored_rows, "<u4")
    if is_from_first_release(dict(certificate.versions), certificate.search):
        warn("The fingerprints of release 0.1.0 cannot be repeated, so only results are compared.")
        return everything, True
    as_given = fingerprint(X, y, everything) == certificate.fingerprint
    if not len(stored) or stored.max() >= len(X):
        return everything, as_given
    if as_given:  # without any copies in `X_holdout`, or already in the order of the user's split
        return stored if len(stored) < len(X) else everything, True
    return stored, len(stored) == len(X) and fingerprint(X, y, stored) == certificate.fingerprint


@dataclass
class _Rerun:
    """A model facing rows again. It predicts all of `X`, of which `rows` are the `sample`."""

    certificate: Statement
    model: Any
    X: Any
    rows: Array
    sample: HoldoutSample
    loss: Any

    def other_size(self) -> str:
        stored, sample = self.certificate.n_samples, self.sample
        return f"it rests on {stored:,} {sample.units}, and these are {sample.n_samples:,}"

    def why_other_rows(self) -> str:
        """Say what is likeliest, given that the fingerprint differs."""
        if self.sample.n_samples != self.certificate.n_samples:
            return self.other_size()
        deciding = self.certificate._claims[0]
        if classes := deciding.score.classes:
            unknown = self.sample.y[positions(self.sample.y, classes) < 0].tolist()
            if unknown:
                return f"y has the label {unknown[0]!r}, and the classes are {list(classes)}"
        try:
            has_same_total = _has_risk_of(deciding, self._measure(deciding))
        except ValueError as error:
            return f"their fingerprint differs. {str(error).rstrip('.')}"
        if has_same_total:
            return (
                "the total result is the same, so they are probably in another order, or their "
                "values were rounded"
            )
        return "they are other rows, or their values have changed"

    def differences(self) -> Iterator[str]:
        """Compare every claim but a subgroup's and a gain, which need more than the model."""
        for place, claim in enumerate(self.certificate._claims):
            if claim.column is not None or claim.versus is not None or not claim.measurements:
                continue
            fault = self._fault(claim, self._measure(claim), decides=place == 0)
            # Noise in the last digit breaks a tie between scores, which a ranking would notice.
            if fault and self._fault(
                claim, self._measure(claim, joins_ties=True), decides=place == 0
            ):
                yield f"its {claim.score.name} {fault}"

    def _fault(self, claim: Claim, fresh: Measurement, *, decides: bool) -> str | None:
        """Say how a measurement differs. The deciding claim keeps the most to compare with."""
        stored = claim.measurements[0]
        if not _has_risk_of(claim, fresh):
            new, old = claim.score.value(fresh.risk), claim.score.value(stored.risk)
            return f"is {new:.7g}, and the stored one is {old:.7g}"
        if decides and not self.certificate.evidence.has_rows_of(fresh):
            return "is the same, but it is wrong on other rows"
        has_errors = decides and stored.errors and fresh.errors
        if has_errors and not are_same_errors(stored.errors, fresh.errors):
            return "is the same, but its errors have other sizes"
        if _has_worse_limit(claim, fresh, self.certificate.delta):
            return "is the same, but comes from other results, which give a worse bound"
        return None

    def _measure(self, claim: Claim, *, joins_ties: bool = False) -> Measurement:
        classes = getattr(self.model, "classes_", None)
        objective = objective_of(
            claim.score, self.loss, grouped=self.certificate.grouped, classes=classes
        ).seeded(self.certificate.evidence.random_state, self.certificate.fingerprint)
        objective = replace(objective, keeps_errors=bool(claim.measurements[0].errors))
        values = self._respond(objective).take(self.rows).values
        if joins_ties:
            values = _with_near_ties_joined(values)
        return objective.measure(
            objective.prepare(self.sample.y), values, classes=classes, groups=self.sample.groups
        )

    def _respond(self, objective: Objective) -> Response:
        model, criterion, methods = self.model, objective.criterion, objective.response_methods
        name = type(model).__name__
        method = next((each for each in methods if hasattr(model, each)), None)
        if method is None:
            raise ValueError(f"This {name} has no {' or '.join(methods)}. {_WHICH_MODEL}")
        if hasattr(model, "__sklearn_tags__") and criterion.compares_labels and is_regressor(model):
            raise ValueError(f"This {name} is a regressor, not a classifier. {_WHICH_MODEL}")
        try:
            # A model with copy=False may write into its input.
            return Response(getattr(model, method)(deepcopy(self.X)))
        except Exception as error:  # the model's own code runs here
            raise ValueError(
                f"This {name} could not predict the rows ({type(error).__name__}: {error}). "
                f"{_WHICH_MODEL} A precomputed kernel needs the selector, and all its columns."
            ) from error


def _has_risk_of(claim: Claim, fresh: Measurement) -> bool:
    old, room = claim.measurements[0].risk, _OF_THE_RANGE * claim.scale
    return math.isclose(fresh.risk, old, rel_tol=_OF_THE_RISK, abs_tol=room)


def _has_worse_limit(claim: Claim, fresh: Measurement, alpha: float) -> bool:
    """Compare the limits, which read more than the total: a histogram, or counts by class."""
    stored = claim.measurements[0]
    # An old file may have another kind of limit, and the least noise gives another seed.
    is_alike = type(fresh) is type(stored) and fresh.limit_name == stored.limit_name
    if not is_alike or isinstance(stored, RandomisedLimits):
        return False
    old = stored.upper_limit(alpha)
    return fresh.upper_limit(alpha) > old + _OF_THE_LIMIT * abs(old) + _OF_THE_RANGE * claim.scale


def _with_near_ties_joined(values: Any) -> Any:
    """Make numbers equal that differ only in their last places."""
    if not (isinstance(values, np.ndarray) and values.dtype.kind == "f"):
        return values
    distinct, places = np.unique(values, return_inverse=True)
    with np.errstate(invalid="ignore"):
        is_near = np.diff(distinct) <= _LAST_PLACES * np.spacing(abs(distinct[1:]))
    starts = np.append(True, ~is_near)
    return distinct[starts][starts.cumsum() - 1][places].reshape(values.shape)
