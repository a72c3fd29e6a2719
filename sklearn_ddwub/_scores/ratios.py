"""Precision, recall, Jaccard and F-beta of one class, or of each of several labels on a row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from .. import bounds
from .arrays import Array, Response, as_values, positions, predicted_labels
from .differences import Comparison, Difference, LossDifferences
from .measurements import Count, ErrorCount, Kind, Measurement, Share, scaled
from .metrics import CostlyLimits, Metric, unseen_remark
from .terms import Terms

# The betas that the limits take.
SMALLEST_BETA, LARGEST_BETA = 1e-3, 1e3


def trials_of(ratio: str, hits: Array, true: Array, predicted: Array, beta: float = 1.0) -> Array:
    """Return a ratio's denominator, given each class's hits, true rows and predicted rows."""
    if ratio == "F-beta":
        return (beta**2 * true + predicted) / (1 + beta**2)
    return {"precision": predicted, "recall": true}.get(ratio, true + predicted - hits)


def terms_of(ratio: str, label: Any, truth: Array, response: Any, beta: float = 1.0) -> Terms:
    """Return each row's part of one class's denominator, which is lost unless the row is a hit."""
    both = truth, predicted_labels(response, truth)
    true, said = ((positions(labels, [label]) == 0).astype(float) for labels in both)
    sizes = trials_of("F-beta" if ratio == "F1" else ratio, true * said, true, said, beta)
    return Terms(sizes * (true != said), sizes)


@dataclass(frozen=True)
class BinaryRecall(Metric, tag="binary-recall"):
    """The 0/1 loss on the rows whose label is `positive`."""

    positive: Any

    kind: ClassVar[Kind] = "rows"

    @property
    def positive_class(self) -> Any:
        # Specificity is the recall of the negative class.
        return self.known[-1] if self.key == "specificity" else self.positive

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        return ErrorCount.of(self._misses(truth, response))

    def _compare(self, truth: Array, winner: Response, baseline: Response) -> Comparison:
        own, other = (self._misses(truth, each.values).astype(float) for each in (winner, baseline))
        return LossDifferences.of(own - other, 1.0).as_comparison()

    def _has_terms(self, grouped: bool) -> bool:
        return True

    def _terms(self, truth: Array, response: Any, classes: Any, certified: Measurement) -> Terms:
        return terms_of("recall", self.positive, truth, response)

    def _misses(self, truth: Array, response: Any) -> Array:
        predicted = predicted_labels(response, truth)
        return predicted[positions(truth, [self.positive]) == 0] != self.positive

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return self.positive, None

    def _remarks(self, truth: Array, measurement: ErrorCount) -> tuple[str, ...]:
        rows = f"{measurement.n_samples:,} rows of class {self.positive!r}"
        remark = f"{self.score_name.capitalize()} rests on the {rows}."
        if self.key == "recall" and self._names_positive_class:  # each class may have one
            size = measurement.n_samples
            remark = f"The recall of class {self.positive!r} rests on its {size:,} rows."
        return (remark, *super()._remarks(truth, measurement))


@dataclass(frozen=True)
class ClassRatios(Measurement, tag="class-ratios", version=1):
    """One minus precision, recall, Jaccard or F1, averaged over classes.

    Each class has `misses` among its `trials`, the ratio's denominator (Jaccard's, for F1). In the
    empirical value a class without trials scores `empty_score`, and those at the positions
    `absent` are left out, as in scikit-learn. In a limit both count, with a trivial value.
    `partition` says that each row is a trial of exactly one class.

    New certificates have one class here, or several labels on a row. Those of format 1 also have
    averages over classes that share no rows, for which the pooled limit is kept.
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

    @property
    def support(self) -> int | None:
        return self.trials[0] if len(self.trials) == 1 else None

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

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        misses, trials = np.sum([(each.misses, each.trials) for each in parts], axis=0).tolist()
        return replace(parts[0], misses=tuple(misses), trials=tuple(trials))

    @property
    def is_monotone(self) -> bool:
        return len(self.trials) == 1 or self.multilabel or self.ratio != "recall"

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        # Otherwise rows can be left out, and a row can count for several classes.
        return sum(self.trials) == n_samples if self.partition else max(self.trials) <= n_samples

    def is_consistent(self) -> bool:
        return len(self.misses) == len(self.trials) > max(self.absent, default=0) and all(
            k <= n for k, n in zip(self.misses, self.trials, strict=True)
        )


@dataclass(frozen=True)
class PredictedPositives(ClassRatios, tag="predicted-positives", version=1):
    """One class's precision, Jaccard index or F1, with what its replay bound needs.

    `bits` says which of `n_samples` rows were predicted to be of the class, and `targets` which
    are, as packed bits.
    """

    n_samples: Count = 0
    bits: bytes = field(default=b"", repr=False)
    targets: bytes = field(default=b"", repr=False)

    kinds: ClassVar[tuple[Kind, ...]] = ("predictions",)

    def as_rival(self) -> Self:
        # A certificate keeps all the candidates' rows in one table.
        return replace(self, bits=b"", targets=b"")

    as_winner = as_rival

    def resized(self, factor: float) -> Self:
        return replace(super().resized(factor).as_rival(), n_samples=round(self.n_samples * factor))

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.trials[0] <= self.n_samples == n_samples

    def is_consistent(self) -> bool:
        is_replayed = self.ratio in ("precision", "Jaccard index", "F1")
        return super().is_consistent() and len(self.trials) == 1 and is_replayed

    def agrees_with(self, targets: Array, predicted: Array) -> bool:
        """Return whether the counts are those of these rows."""
        counts = (self.misses, self.trials, self.n_samples)
        return counts == (*_misses_and_trials(self.ratio, targets, predicted), len(targets))


@dataclass(frozen=True)
class FBetaCounts(CostlyLimits, tag="f-beta-counts", version=1):
    """One minus F-beta, of one class or averaged over labels that may share rows."""

    beta: float
    hits: tuple[Count, ...]
    false_alarms: tuple[Count, ...]
    misses: tuple[Count, ...]
    empty_score: Share = 0.0

    @property
    def trials(self) -> Array:
        """Each class's denominator."""
        hits = np.array(self.hits)
        return trials_of("F-beta", hits, hits + self.misses, hits + self.false_alarms, self.beta)

    @property
    def risk(self) -> float:
        return 1 - float(shares(np.array(self.hits), self.trials, self.empty_score).mean())

    @property
    def is_defined(self) -> bool:
        return bool(self.trials.any())

    @property
    def support(self) -> int | None:
        return sum(self.hits + self.false_alarms + self.misses) if len(self.hits) == 1 else None

    @property
    def effective_size(self) -> float:
        return float(self.trials.mean())

    def upper_limit(self, alpha: float) -> float:
        return self._limit(bounds.fbeta_lower, alpha)

    def lower_limit(self, alpha: float) -> float:
        return self._limit(bounds.fbeta_upper, alpha)

    def _limit(self, limit: Any, alpha: float) -> float:
        classes = zip(self.hits, self.false_alarms, self.misses, strict=True)
        level = alpha / len(self.hits)
        return 1 - float(np.mean([limit(*counts, level, beta=self.beta) for counts in classes]))

    @property
    def working_bytes(self) -> int:
        return 40 * int(self.trials.max())

    def resized(self, factor: float) -> Self:
        tp, fp, fn = (scaled(factor, *each) for each in (self.hits, self.false_alarms, self.misses))
        return replace(self, hits=tp, false_alarms=fp, misses=fn)

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return bool(np.sum([self.hits, self.false_alarms, self.misses], axis=0).max() <= n_samples)

    def is_consistent(self) -> bool:
        same_length = len(self.hits) == len(self.false_alarms) == len(self.misses) > 0
        return same_length and SMALLEST_BETA <= self.beta <= LARGEST_BETA


@dataclass(frozen=True)
class PairedPredictions(Difference, tag="paired-predictions", version=1):
    """A baseline's F-beta of one class less a model's. A `beta` of 0 stands for precision.

    `counts` has the rows of each kind, at the position 4 × (is of the class) + 2 × (the model says
    so) + (the baseline says so).
    """

    beta: float
    counts: tuple[Count, ...]

    @property
    def risk(self) -> float:
        own, other = shares(*self._hits_and_trials(), 0.0)
        return float(other - own)

    @property
    def is_defined(self) -> bool:
        return bool(self._hits_and_trials()[1].all())

    @property
    def support(self) -> int:
        # Precision reads only the rows that a model says are of the class.
        return sum(self.counts[1:]) - (0 if self.beta else self.counts[4])

    def upper_limit(self, alpha: float) -> float:
        return -bounds.fbeta_gain_lower(np.reshape(self.counts, (2, 2, 2)), alpha, beta=self.beta)

    @property
    def working_bytes(self) -> int:
        return 40 * sum(self.counts)

    def resized(self, factor: float) -> Self:
        return replace(self, counts=scaled(factor, *self.counts))

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return sum(self.counts) == n_samples

    def is_consistent(self) -> bool:
        has_beta = self.beta == 0 or SMALLEST_BETA <= self.beta <= LARGEST_BETA
        return has_beta and len(self.counts) == 8

    def _hits_and_trials(self) -> tuple[Array, Array]:
        """Return the numerators and the denominators, the model's first."""
        kinds = np.indices((2, 2, 2)).reshape(3, -1)
        true, said = kinds[0] * self.counts, kinds[1:]
        hits = said @ true
        return hits, trials_of("F-beta", hits, true.sum(), said @ self.counts, self.beta)


@dataclass(frozen=True)
class LabelRatio(Metric, tag="label-ratio"):
    """A ratio for each of `labels`, averaged. `beta` is for the ratio "F-beta".

    With `multilabel`, `labels` are column numbers and, as in scikit-learn, any code but 0 means
    that a row has the label. Otherwise there is one label, the positive class.
    """

    ratio: str
    labels: tuple[Any, ...]
    empty_score: float = 0.0
    beta: float = 1.0
    multilabel: bool = False

    @property
    def positive_class(self) -> Any:
        if self.multilabel:
            return None
        # NPV is the precision of the negative class.
        return self.known[-1] if self.key == "npv" else self.labels[0]

    def _prepare(self, y_true: Any) -> Array:
        if not self.multilabel:
            return super()._prepare(y_true)
        truth = as_values(y_true, "y")
        if truth.ndim != 2 or truth.dtype.kind not in "biuf":
            raise ValueError(f"With several labels per row, {self.score_name} needs 0s and 1s.")
        return truth

    def _marks(self, truth: Array, response: Any) -> list[Array]:
        """Return which rows have each label, and which are predicted to."""
        both = truth, predicted_labels(response, truth)
        if self.multilabel:
            return [labels[:, self.labels] != 0 for labels in both]
        return [positions(labels, self.labels)[:, None] == 0 for labels in both]

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        true, said = self._marks(truth, response)
        if self.ratio != "F-beta":
            counts = _misses_and_trials(self.ratio, true, said)
            return ClassRatios(self.ratio, *counts, (), self.empty_score, self.multilabel)
        tp, fp, fn = (_sums(cell) for cell in (true & said, said & ~true, true & ~said))
        return FBetaCounts(self.beta, tp, fp, fn, self.empty_score)

    def _has_terms(self, grouped: bool) -> bool:
        return not self.multilabel

    def _terms(self, truth: Array, response: Any, classes: Any, certified: Measurement) -> Terms:
        return terms_of(self.ratio, self.labels[0], truth, response, self.beta)

    def _compare(self, truth: Array, winner: Response, baseline: Response) -> Comparison:
        beta = {"precision": 0.0, "F1": 1.0, "F-beta": self.beta}.get(self.ratio)
        if beta is None or self.multilabel:
            return super()._compare(truth, winner, baseline)
        (true, own), (_, other) = (self._marks(truth, each.values) for each in (winner, baseline))
        counts = np.bincount((4 * true + 2 * own + other).ravel(), minlength=8)
        return PairedPredictions(beta, tuple(counts.tolist())).as_comparison()

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return np.ones(truth.shape[1]) if self.multilabel else self.labels[0], None

    def _remarks(self, truth: Array, measurement: ClassRatios | FBetaCounts) -> tuple[str, ...]:
        name = self.ratio if self.multilabel else self.score_name
        unseen = unseen_remark(name, self.labels, measurement.trials)
        return (*unseen, *super()._remarks(truth, measurement))


class ReplayedRatio(LabelRatio, tag="replayed-ratio"):
    """One class's precision, Jaccard index or F1, whose selection can be replayed."""

    kind: ClassVar[Kind] = "predictions"

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        true, said = self._marks(truth, response)
        return PredictedPositives(
            self.ratio,
            *_misses_and_trials(self.ratio, true, said),
            empty_score=self.empty_score,
            n_samples=len(truth),
            bits=np.packbits(said).tobytes(),
            targets=np.packbits(true).tobytes(),
        )


def shares(hits: Array, trials: Array, empty_score: float) -> Array:
    """Return each class's ratio, with `empty_score` for 0 out of 0."""
    ratios = np.divide(hits, trials, out=np.full(len(hits), empty_score), where=trials > 0)
    return np.minimum(ratios, 1.0)  # F-beta's denominator is rounded


def _misses_and_trials(
    ratio: str, true: Array, said: Array
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    hits, n_true, n_said = (np.array(_sums(marks)) for marks in (true & said, true, said))
    trials = trials_of(ratio, hits, n_true, n_said)
    return tuple((trials - hits).tolist()), tuple(trials.tolist())


def _sums(marks: Array) -> tuple[int, ...]:
    return tuple(np.atleast_1d(marks.sum(axis=0)).tolist())
