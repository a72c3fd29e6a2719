"""Scores that are not means over the rows: ratios of counts, and the ROC AUC.

Their classes are fixed beforehand. Any other label that turns up counts as "not this class".
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from .. import bounds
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
from ._base import Criterion
from ._classification import most_frequent
from ._measurements import Count, ErrorCount, Kind, Measurement, Share, scaled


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

    def _metric(self, truth: Array) -> str:
        return self.score_name + ("" if self._covers(truth) else " for the expected classes only")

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
        rows = f"{measurement.n_samples:,} rows of class {self.positive!r}"
        remark = f"{self.score_name.capitalize()} rests on the {rows}."
        return (remark, *super()._remarks(truth, measurement))


@dataclass(frozen=True)
class ClassRatios(Measurement, tag="class-ratios", version=1):
    """One minus precision, recall, Jaccard or F1, averaged over classes.

    Each class has `misses` among its `trials`, the ratio's denominator (Jaccard's, for F1). In the
    empirical value a class without trials scores `empty_score`, and those at the positions
    `absent` are left out, as in scikit-learn. In a limit both count, with a trivial value.
    `partition` says that each row is a trial of exactly one class.
    """

    ratio: str
    misses: tuple[Count, ...]
    trials: tuple[Count, ...]
    absent: tuple[Count, ...] = ()
    empty_score: Share = 0.0
    multilabel: bool = False
    partition: bool = False

    @property
    def risk(self) -> float:
        trials = np.array(self.trials)
        rates = np.where(trials, self.misses / np.maximum(trials, 1), 1 - self.empty_score)
        present = np.delete(rates, list(self.absent))
        return self._average(present) if present.size else 1.0

    @property
    def is_defined(self) -> bool:
        return any(self.trials)

    def upper_limit(self, alpha: float) -> float:
        if size := self._pooled_size(alpha):
            return bounds.auc_upper(self.risk, size, size, alpha)
        level = alpha / len(self.trials)
        return self._average(bounds.clopper_pearson_upper(self.misses, self.trials, level))

    def lower_limit(self, alpha: float) -> float:
        if size := self._pooled_size(alpha):
            return bounds.auc_lower(self.risk, size, size, alpha)
        level = alpha / len(self.trials)
        return self._average(bounds.clopper_pearson_lower(self.misses, self.trials, level))

    def _pooled_size(self, alpha: float) -> int:
        """Return how many independent rows a mean recall is worth, or 0 to bound class by class.

        Like the AUC, a mean recall is below a binomial share in convex order, so the same limit
        holds, unless classes share rows. The choice looks at the class sizes, never at the misses.
        """
        n_classes, smallest = len(self.trials), min(self.trials)
        if self.ratio != "recall" or self.multilabel or not smallest or not alpha:
            return 0
        pooled_width = math.sqrt((1 - math.log(alpha)) / (n_classes * smallest))
        class_widths = np.sqrt((math.log(n_classes) - math.log(alpha)) / np.array(self.trials))
        return n_classes * smallest if pooled_width < class_widths.mean() else 0

    def _average(self, rates: Array) -> float:
        # With Jaccard's index J = 1 - rate, F1 = 2J / (1 + J).
        return float(np.mean(rates / (2 - rates) if self.ratio == "F1" else rates))

    def resized(self, factor: float) -> Self:
        misses, trials = scaled(factor, *self.misses), scaled(factor, *self.trials)
        return replace(self, misses=misses, trials=trials)

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        # Otherwise rows can be left out, and a row can count for several classes.
        return sum(self.trials) == n_samples if self.partition else max(self.trials) <= n_samples

    def is_consistent(self) -> bool:
        return len(self.misses) == len(self.trials) > max(self.absent, default=0) and all(
            k <= n for k, n in zip(self.misses, self.trials, strict=True)
        )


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
            partition=self.absent == "not true" and bool(trials.sum() == len(truth)),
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
class MisrankedPairs(Measurement, tag="misranked-pairs", version=1):
    """One minus the ROC AUC: the share of (positive, negative) pairs in the wrong order."""

    share: Share
    n_positive: Count
    n_negative: Count

    @property
    def risk(self) -> float:
        return self.share

    @property
    def is_defined(self) -> bool:
        return self.n_positive > 0 and self.n_negative > 0

    def upper_limit(self, alpha: float) -> float:
        return bounds.auc_upper(self.share, self.n_positive, self.n_negative, alpha)

    def lower_limit(self, alpha: float) -> float:
        return bounds.auc_lower(self.share, self.n_positive, self.n_negative, alpha)

    def resized(self, factor: float) -> Self:
        return type(self)(self.share, *scaled(factor, self.n_positive, self.n_negative))

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.n_positive + self.n_negative == n_samples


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
