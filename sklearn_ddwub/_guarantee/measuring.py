"""Turn the winner's held-out predictions into the claims beside the deciding one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._findings import Findings
from .._scores import Array, LossDifferences, Measurement, Objective, dense
from .claims import Claim, Quantity
from .subgroups import SubgroupColumn


@dataclass(frozen=True)
class Predictions:
    """One model's response on the held-out rows, and the score to measure it by.

    Without a `response`, the score could not be measured, and its claims are trivial. `key` is
    what the user called the score.
    """

    quantity: Quantity
    objective: Objective
    truth: Array
    response: Any = None
    classes: Any = None
    groups: Array | None = None
    key: str = ""

    @classmethod
    def of(cls, objective: Objective, y_true: Any, **fields: Any) -> "Predictions":
        truth = objective.prepare(y_true)
        return cls(Quantity.of(objective, truth), objective, truth, **fields)

    @property
    def n_samples(self) -> int:
        """The number of rows, or of groups."""
        return len(self.truth if self.groups is None else np.unique(self.groups))

    def measure(self) -> Any:
        objective = replace(self.objective, keeps_errors=False)
        return objective.measure(self.truth, self.response, **self._options)

    def losses(self) -> Array:
        """Return the loss of each row or group that a mean loss or a recall rests on."""
        if self.objective.is_row_mean:
            losses = self.objective.row_losses(self.truth, self.response, **self._options)
        else:
            errors = self.measure()
            losses = np.unpackbits(np.frombuffer(errors.bits, np.uint8), count=errors.n_samples)
        return losses.astype(float)

    def take(self, rows: Array) -> "Predictions":
        groups = self.groups
        return replace(
            self,
            truth=self.truth[rows],
            response=_take(self.response, rows) if len(rows) else None,
            groups=None if groups is None else np.unique(groups[rows], return_inverse=True)[1],
        )

    @property
    def _options(self) -> dict[str, Any]:
        return {"classes": self.classes, "groups": self.groups}


def _take(response: Any, rows: Array) -> Any:
    if isinstance(response, list) and np.ndim(response[0]) == 2:  # one table for each output
        return [dense(each)[rows] for each in response]
    return None if response is None else dense(response)[rows]


def check_comparable(objective: Objective) -> None:
    """Refuse a baseline for a score whose true value cannot be bounded from above."""
    if not objective.criterion.is_two_sided:
        score = objective.criterion.name.removeprefix("1 - ").partition(" (")[0]
        raise ValueError(
            f"`baseline` cannot be used when {score} decides: a gain needs an upper limit on the "
            "baseline's score, and this score has a lower limit only. Let another score decide, "
            "such as accuracy, recall, F1, ROC AUC or a mean error, or leave `baseline` out."
        )


def measure_claims(
    scores: Sequence[Predictions],
    subgroups: Sequence[SubgroupColumn],
    baseline: tuple[str, Predictions] | None,
    findings: Findings,
) -> list[Claim]:
    """Return the winner's claims on `scores`, of which the first decides, and add to `findings`."""
    scores = _named_apart(scores)
    deciding, others = scores[0], scores[1:]
    overall = [_claim(score) for score in scores]
    for score, claim in zip(others, overall[1:], strict=True):
        findings.assumptions += score.objective.assumptions(score.truth)
        # What is said of a cap would seem to be about the deciding loss.
        if claim.measurements and not score.objective.criterion.is_capped:
            findings.remarks += score.objective.remarks_on(score.truth, claim.measurements[0])
    claims = []
    for score, claim in zip(scores, overall, strict=True):
        claims += [] if score is deciding else [claim]
        worst = claim.measurements[0].upper_limit(0.0) if claim.measurements else math.inf
        for column in subgroups:
            claims += _in_subgroups(score, column, worst)
    if baseline:
        claims.append(_gain(deciding, *baseline))
        findings.assumptions.append("The baseline too was fixed without the held-out data.")
    if deciding.groups is not None and any(column.is_known is None for column in subgroups):
        findings.assumptions.append("The subgroup columns have no values but those listed.")
    return claims


def _named_apart(scores: Sequence[Predictions]) -> list[Predictions]:
    """Add its key to a score whose name is taken, such as a precision with another option."""
    named: dict[str, Predictions] = {}
    for score in scores:
        name = score.quantity.name
        name = f"{name} [{score.key}]" if name in named else name
        named[name] = replace(score, quantity=replace(score.quantity, name=name))
    return list(named.values())


def _claim(score: Predictions, **fields: Any) -> Claim:
    measurements = () if score.response is None else (score.measure().as_winner(),)
    return Claim(score.quantity, measurements, score.n_samples, **fields)


def _in_subgroups(score: Predictions, column: SubgroupColumn, worst: float) -> Iterator[Claim]:
    with_level = column.with_level(grouped=score.groups is not None).tolist()
    for value, rows, has_level in zip(
        column.values, column.rows_of_each(), with_level, strict=True
    ):
        fields = {"column": column.name, "value": value, "has_level": has_level, "worst": worst}
        yield _claim(score.take(rows), **fields)


def _gain(winner: Predictions, name: str, baseline: Predictions) -> Claim:
    """Compare row by row where the score is a mean over rows, and else limit against limit."""
    objective, other = winner.objective, baseline.measure().as_winner()
    measurements: tuple[Measurement, ...]
    if objective.is_row_mean or objective.kind == "rows":
        low, high = getattr(objective.criterion, "loss_range", (0.0, 1.0))
        differences = LossDifferences.of(winner.losses() - baseline.losses(), high - low)
        construction = "paired-root/1" if other.root else "limit/1"
        measurements = (differences, other) if other.root else (differences,)
    else:
        construction, measurements = "unpaired/1", (winner.measure().as_winner(), other)
    return Claim(winner.quantity, measurements, winner.n_samples, construction, versus=name)
