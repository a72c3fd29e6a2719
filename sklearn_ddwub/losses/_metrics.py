"""Scores that are not means over the rows: ratios of counts, and the ROC AUC.

Their classes are fixed beforehand. Any other label that turns up counts as "not this class".
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ._arrays import (
    Array,
    as_numbers,
    as_values,
    class_scores,
    one_per_row,
    positions,
    predicted_labels,
    same_shape,
)
from ._base import Criterion, Kind
from ._labels import most_frequent
from ._measurements import ClassRatios, ErrorCount, Measurement, MisrankedPairs


@dataclass(frozen=True)
class Metric(Criterion):
    """One minus a score between 0 and 1. `known` lists the labels that were expected."""

    score_name: str
    known: tuple[Any, ...]

    kind: ClassVar[Kind] = "scores"
    is_rate: ClassVar[bool] = True
    compares_labels: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return f"1 - {self.score_name}"

    def _prepare(self, y_true: Any) -> Array:
        return one_per_row(as_values(y_true, "y"))

    def _covers(self, truth: Array) -> bool:
        return truth.ndim == 2 or bool((positions(truth, self.known) >= 0).all())

    def _remarks(self, truth: Array, measurement: Any) -> tuple[str, ...]:
        if self._covers(truth):
            return ()
        label = truth[positions(truth, self.known) < 0].tolist()[0]
        return (
            f"The held-out rows have labels that were not expected, such as {label!r}. They are "
            "not scored as classes of their own, so this is not scikit-learn's score.",
        )


@dataclass(frozen=True)
class BinaryRecall(Metric):
    """The 0/1 loss on the rows whose label is `positive`."""

    positive: Any

    kind: ClassVar[Kind] = "rows"

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        predicted = predicted_labels(response, truth)
        return ErrorCount.of(predicted[positions(truth, [self.positive]) == 0] != self.positive)

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return self.positive, None

    def _remarks(self, truth: Array, measurement: ErrorCount) -> tuple[str, ...]:
        rows = f"Recall rests on the {measurement.n_samples:,} rows of class {self.positive!r}."
        return (rows, *super()._remarks(truth, measurement))


@dataclass(frozen=True)
class MeanRatio(Metric):
    """Precision, recall, Jaccard or F1, averaged over `labels`.

    With `multilabel`, `labels` are column numbers. `absent` says which classes
    scikit-learn leaves out of the empirical mean: "none", those that are "not true" of any row, or
    those that are "not seen" in the truth or the predictions.
    """

    ratio: str
    labels: tuple[Any, ...]
    absent: str = "none"
    empty_score: float = 0.0
    multilabel: bool = False

    def _prepare(self, y_true: Any) -> Array:
        if not self.multilabel:
            return super()._prepare(y_true)
        truth = as_values(y_true, "y")
        if truth.ndim != 2 or not np.isin(truth, (0, 1)).all():
            raise ValueError(f"With several labels per row, {self.score_name} needs 0s and 1s.")
        return truth

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        hits, true, predicted = self._counts(truth, predicted_labels(response, truth))
        trials = {"precision": predicted, "recall": true}.get(self.ratio, true + predicted - hits)
        is_absent = {"not true": true == 0, "not seen": true + predicted == 0}.get(self.absent, [])
        return ClassRatios(
            self.ratio,
            tuple((trials - hits).tolist()),
            tuple(trials.tolist()),
            tuple(np.flatnonzero(is_absent).tolist()),
            self.empty_score,
            multilabel=truth.ndim == 2,
        )

    def _counts(self, truth: Array, predicted: Array) -> list[Array]:
        """Return each class's number of hits, of true rows and of predicted rows."""
        if truth.ndim == 2:
            true, said = truth[:, self.labels] == 1, predicted[:, self.labels] == 1
            return [marks.sum(axis=0) for marks in (true & said, true, said)]
        true, said = positions(truth, self.labels), positions(predicted, self.labels)
        if self.absent == "not seen" and (said < 0).any():
            raise ValueError(
                f"The predicted label {predicted[said < 0].tolist()[0]!r} is not a known class, "
                f"and would count as one more in {self.score_name}. List every class beforehand."
            )
        return [
            np.bincount(codes + 1, minlength=len(self.labels) + 1)[1:]
            for codes in (true[true == said], true, said)
        ]

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        if truth.ndim == 2:
            return np.ones(truth.shape[1]), None
        listed = positions(truth, self.labels) >= 0
        return most_frequent(truth, weights * listed) if listed.any() else self.labels[0], None

    def _remarks(self, truth: Array, measurement: ClassRatios) -> tuple[str, ...]:
        remarks = super()._remarks(truth, measurement)
        empty = [label for label, n in zip(self.labels, measurement.trials, strict=True) if not n]
        if not empty:
            return remarks
        more = f" and {len(empty) - 1} more" if len(empty) > 1 else ""
        return (
            f"The held-out rows say nothing of the {self.ratio} of class {empty[0]!r}{more}, so "
            "the bound takes it to be 0.",
            *remarks,
        )

    def _assumptions(self) -> tuple[str, ...]:
        if self.absent == "none":
            return ()
        return (f"The score is averaged over {len(self.labels)} classes, and there are no others.",)


@dataclass(frozen=True)
class RocAuc(Metric):
    """One minus the chance that a row of the last known class outranks a row of another."""

    methods: tuple[str, ...]

    compares_labels: ClassVar[bool] = False

    @property
    def response_methods(self) -> tuple[str, ...]:
        return self.methods

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        scores = self._positive_scores(truth, response, classes)
        is_positive = positions(truth, self.known[-1:]) == 0
        positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
        n_pairs = positives.size * negatives.size
        # A negative above a positive is counted from both sides, and a tie from one.
        doubled = sum(int(positives.searchsorted(negatives, s).sum()) for s in ("left", "right"))
        share = doubled / (2 * n_pairs) if n_pairs else 1.0
        return MisrankedPairs(share, positives.size, negatives.size)

    def _positive_scores(self, truth: Array, response: Any, classes: Any) -> Array:
        scores = as_numbers(response, "the prediction")
        if scores.ndim == 1:
            return same_shape(scores, truth)
        is_positive = positions(np.asarray(classes), self.known[-1:]) == 0
        return class_scores(scores, truth, classes)[:, is_positive].sum(axis=1)

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return 0.0, None

    def _remarks(self, truth: Array, measurement: MisrankedPairs) -> tuple[str, ...]:
        sizes = f"{measurement.n_positive:,} positive and {measurement.n_negative:,} negative"
        return (f"The AUC rests on {sizes} rows.", *super()._remarks(truth, measurement))
