"""Scores of how well a model orders the rows: the ROC AUC and average precision.

Their limits need that order. A *ranking* holds it as little-endian pairs of uint32: the numbers of
positive and of negative rows at each predicted score, from the lowest up, where neighbouring scores
without positives count as one. It grows with the rows, so only the winner's is kept.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata

from .. import bounds
from .arrays import Array, Response, as_numbers, class_scores, positions, same_shape
from .differences import Comparison, Difference
from .measurements import Count, Measurement, Share, scaled
from .metrics import CostlyLimits, Metric, RandomisedLimits, count_ranked_runs, unseen_remark
from .terms import Terms

_BYTES_PER_ROW = 400


@dataclass(frozen=True)
class MisrankedPairs(Measurement, tag="misranked-pairs", version=1):
    """One minus the ROC AUC: the share of (positive, negative) pairs in the wrong order.

    Its limits need no more than that share and the sizes of the classes.
    """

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
class RankedClasses(CostlyLimits, tag="ranked-classes", version=1):
    """One minus the ROC AUC of one class against the rest, or the mean of several classes'.

    `shares` are the classes' shares of misranked pairs, and `rankings` holds their rankings one
    after another. Without those, the upper limit is the wider one of `MisrankedPairs`.
    """

    shares: tuple[Share, ...]
    n_positive: tuple[Count, ...]
    n_samples: Count
    rankings: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, rankings: list[Array]) -> Self:
        return cls(
            tuple(map(_misranked_share, rankings)),
            tuple(int(ranking[:, 0].sum()) for ranking in rankings),
            int(rankings[0].sum()),
            b"".join(map(_packed, rankings)),
        )

    @property
    def risk(self) -> float:
        defined = [pairs.share for pairs in self._pairs() if pairs.is_defined]
        return sum(defined) / len(defined) if defined else 1.0

    @property
    def is_defined(self) -> bool:
        return any(pairs.is_defined for pairs in self._pairs())

    @property
    def support(self) -> int | None:
        n_positive, *others = self.n_positive
        return None if others else min(n_positive, self.n_samples - n_positive)

    @property
    def effective_size(self) -> float:
        return float(np.mean([2 * min(size, self.n_samples - size) for size in self.n_positive]))

    def upper_limit(self, alpha: float) -> float:
        level = alpha / len(self.shares)
        if not self.rankings:
            return float(np.mean([pairs.upper_limit(level) for pairs in self._pairs()]))
        limits = [bounds.auc_lower_from_scores(*_ranks(each), level) for each in self._rankings()]
        return 1 - float(np.mean(limits))

    def lower_limit(self, alpha: float) -> float:
        # The same for the winner and its rivals, as a bound on the best of them needs.
        return float(
            np.mean([pairs.lower_limit(alpha / len(self.shares)) for pairs in self._pairs()])
        )

    @property
    def working_bytes(self) -> int:
        return _BYTES_PER_ROW * self.n_samples if self.rankings else 0

    def resized(self, factor: float) -> Self:
        n_positive, size = scaled(factor, *self.n_positive), max(1, round(self.n_samples * factor))
        if not self.rankings:
            return replace(self, n_positive=n_positive, n_samples=size)
        pairs = zip(self._rankings(), n_positive, strict=True)
        return self.of([_resized(ranking, k, size - k) for ranking, k in pairs])

    def as_rival(self) -> Self:
        return replace(self, rankings=b"")

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.n_samples == n_samples

    def is_consistent(self) -> bool:
        if not (
            0 < len(self.shares) == len(self.n_positive) and max(self.n_positive) <= self.n_samples
        ):
            return False
        if not self.rankings:
            return True
        rankings = self._rankings()
        is_whole = all(ranking.sum() == self.n_samples for ranking in rankings)
        return is_whole and self == self.of(rankings)

    def _pairs(self) -> list[MisrankedPairs]:
        classes = zip(self.shares, self.n_positive, strict=True)
        return [MisrankedPairs(share, size, self.n_samples - size) for share, size in classes]

    def _rankings(self) -> list[Array]:
        table = _unpacked(self.rankings)
        ends = self.n_samples * np.arange(1, len(self.shares))
        return np.split(table, table.sum(axis=1).cumsum().searchsorted(ends, "right"))


@dataclass(frozen=True)
class RankedPositives(RandomisedLimits, tag="ranked-positives", version=1):
    """One minus average precision. Without its `ranking` it has no limit but the trivial one."""

    precision: Share
    n_positive: Count
    n_samples: Count
    ranking: bytes = field(default=b"", repr=False)

    is_two_sided: ClassVar[bool] = False

    @classmethod
    def of(cls, ranking: Array) -> Self:
        positives, n_positive = ranking[::-1, 0], int(ranking[:, 0].sum())
        precisions = positives.cumsum() / ranking[::-1].sum(axis=1).cumsum()
        precision = min(1.0, float((positives * precisions).sum()) / max(1, n_positive))
        return cls(precision, n_positive, int(ranking.sum()), _packed(ranking))

    @property
    def risk(self) -> float:
        return 1 - self.precision

    @property
    def is_defined(self) -> bool:
        return self.n_positive > 0

    @property
    def support(self) -> int:
        return self.n_positive

    @property
    def effective_size(self) -> float:
        return self.n_positive / 3

    def upper_limit(self, alpha: float) -> float:
        if not self.ranking:
            return 1.0
        ranks = _ranks(_unpacked(self.ranking))
        return 1 - self._randomised(partial(bounds.average_precision_lower, *ranks), alpha)

    @property
    def working_bytes(self) -> int:
        return _BYTES_PER_ROW * self.n_samples if self.ranking else 0

    def resized(self, factor: float) -> Self:
        n_positive, size = round(self.n_positive * factor), max(1, round(self.n_samples * factor))
        if not self.ranking:
            return replace(self, n_positive=n_positive, n_samples=size)
        ranking = _resized(_unpacked(self.ranking), n_positive, size - n_positive)
        return replace(self.of(ranking), seed=self.seed, may_repeat=self.may_repeat)

    def as_rival(self) -> Self:
        return replace(self, ranking=b"")

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.n_positive <= self.n_samples == n_samples

    def is_consistent(self) -> bool:
        if not self.ranking:
            return True
        ranking = _unpacked(self.ranking)
        if not ranking.any(axis=1).all():
            return False
        fresh = replace(self.of(ranking), seed=self.seed, may_repeat=self.may_repeat)
        is_close = abs(fresh.precision - self.precision) < 1e-12
        return is_close and replace(fresh, precision=self.precision) == self


@dataclass(frozen=True)
class PairedRanks(Difference, tag="paired-ranks", version=1):
    """A baseline's ROC AUC less a model's.

    A row's *place* under a model is the position of its score, where neighbouring scores that only
    one and the same class has count as one. `cells` is a table of little-endian uint32, column by
    column. It has a line for each kind of row, in ascending order: the rise in the model's place
    since the last line, the baseline's place, 1 for a positive row or else 0, and how many rows.
    """

    cells: bytes = field(repr=False)

    @classmethod
    def of(cls, is_positive: Array, scores: Array, baseline_scores: Array) -> Self:
        own, other = (_places(is_positive, _levels(each)) for each in (scores, baseline_scores))
        size = len(is_positive)
        kinds, counts = np.unique(2 * (size * own + other) + is_positive, return_counts=True)
        own, other = np.divmod(kinds // 2, size)
        return cls(_packed(np.array([np.diff(own, prepend=0), other, kinds % 2, counts])))

    @property
    def risk(self) -> float:
        is_positive, *places = self._rows()
        own, other = (_misranked_share(_ranking(is_positive, each)) for each in places)
        return own - other

    @property
    def is_defined(self) -> bool:
        return len(np.unique(self._columns()[2])) == 2

    @property
    def support(self) -> int:
        _, _, labels, counts = self._columns()
        return int(np.bincount(labels, counts, minlength=2).min())

    def upper_limit(self, alpha: float) -> float:
        return -bounds.auc_gain_lower(*self._rows(), alpha)

    @property
    def working_bytes(self) -> int:
        return _BYTES_PER_ROW * int(self._columns()[3].sum())

    def resized(self, factor: float) -> Self:
        rows = self._rows()
        size = max(1, round(len(rows[0]) * factor))
        return self.of(*(each[np.arange(size) * len(each) // size] for each in rows))

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return bool(self._columns()[3].sum() == n_samples)

    def is_consistent(self) -> bool:
        rises, other, labels, counts = self._columns()
        n_places = max(rises.sum(), other.max(initial=0)) + 1
        return bool(n_places <= len(counts) and labels.max() <= 1 and counts.all())

    def _columns(self) -> Array:
        return np.frombuffer(self.cells, dtype="<u4").reshape(4, -1).astype(np.int64)

    def _rows(self) -> tuple[Array, Array, Array]:
        """Return which rows are positive, and their places under the model and the baseline."""
        rises, other, labels, counts = self._columns()
        return labels.repeat(counts) == 1, rises.cumsum().repeat(counts), other.repeat(counts)


@dataclass(frozen=True)
class _RankingMetric(Metric):
    """A score of how each class in `labels` is ranked above the others, by one of `methods`."""

    labels: tuple[Any, ...]
    methods: tuple[str, ...]

    compares_labels: ClassVar[bool] = False

    @property
    def response_methods(self) -> tuple[str, ...]:
        return self.methods

    def _marks_and_scores(self, truth: Array, response: Any, classes: Any) -> Any:
        """Yield, for each label, which rows have it and their scores for it."""
        scores, codes = as_numbers(response, "the prediction"), positions(truth, self.labels)
        if scores.ndim == 1 and len(self.known) == 2:  # they are for the last class
            sign = 1 if self.labels[0] == self.known[-1] else -1
            yield codes == 0, sign * same_shape(scores, truth)
            return
        scores = class_scores(scores, truth, classes)
        columns = positions(np.asarray(classes), self.labels)
        for code in range(len(self.labels)):
            yield codes == code, scores[:, columns == code].sum(axis=1)

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return np.zeros(len(self.known)), self.known


class RocAuc(_RankingMetric, tag="roc-auc"):
    """One minus the chance that a row of a class outranks a row of another, averaged over them."""

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        pairs = self._marks_and_scores(truth, response, classes)
        return RankedClasses.of([_ranking(marks, _levels(scores)) for marks, scores in pairs])

    def _has_terms(self, grouped: bool) -> bool:
        return len(self.labels) == 1 and not grouped

    def _terms(self, truth: Array, response: Any, classes: Any, certified: Any) -> Terms:
        """Give each complete block of rows its own share of misranked pairs."""
        pairs = certified._pairs()[0] if isinstance(certified, RankedClasses) else certified
        fewer, more = sorted((pairs.n_positive, pairs.n_negative))
        block = 2 * (round(more / fewer) + 1)  # about two rows of the rarer class
        [both] = self._marks_and_scores(truth, response, classes)
        marks, scores = (each[: len(each) // block * block].reshape(-1, block) for each in both)
        n_negative = block - marks.sum(axis=1)
        n_pairs = n_negative * (block - n_negative)
        # A negative row's rank counts the positives below it, and its place among the negatives.
        ranks = (rankdata(scores, axis=1) * ~marks).sum(axis=1)
        misranked = ranks - n_negative * (n_negative + 1) / 2
        return Terms(misranked / np.maximum(n_pairs, 1), (n_pairs > 0).astype(float), block)

    def _compare(self, truth: Array, winner: Response, baseline: Response) -> Comparison:
        if len(self.labels) > 1:
            return super()._compare(truth, winner, baseline)
        [(marks, own)], [(_, other)] = (
            self._marks_and_scores(truth, *each) for each in (winner, baseline)
        )
        return PairedRanks.of(marks, own, other).as_comparison()

    def _averaged_over(self, measurement: Any) -> str:
        return f" over the {len(self.labels):,} known classes" if len(self.labels) > 1 else ""

    def _remarks(self, truth: Array, measurement: RankedClasses) -> tuple[str, ...]:
        if len(self.labels) > 1:
            rows = unseen_remark("AUC", self.labels, measurement.n_positive)
        else:
            positive, size = measurement.n_positive[0], measurement.n_samples
            rows = (
                f"The AUC rests on {positive:,} positive and {size - positive:,} negative rows.",
            )
        return (*rows, *super()._remarks(truth, measurement))


class AveragePrecision(_RankingMetric, tag="average-precision"):
    """One minus the mean, over the positive rows, of the precision at their scores."""

    has_gain: ClassVar[bool] = False

    @property
    def positive_class(self) -> Any:
        return self.labels[0]

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        [(marks, scores)] = self._marks_and_scores(truth, response, classes)
        levels = _levels(scores)
        n_runs = count_ranked_runs(marks, levels)
        measured = RankedPositives.of(_ranking(marks, levels))
        return measured.drawn_from(marks, levels, n_runs=n_runs, n_kinds=2)

    def _remarks(self, truth: Array, measurement: RankedPositives) -> tuple[str, ...]:
        rows = f"{measurement.n_positive:,} rows of class {self.labels[0]!r}"
        return (f"Average precision rests on the {rows}.", *super()._remarks(truth, measurement))


def _levels(scores: Array) -> Array:
    """Return how many distinct scores lie below each."""
    return np.unique(scores, return_inverse=True)[1]


def _places(is_positive: Array, levels: Array) -> Array:
    """Merge neighbouring levels that only one and the same class has. No pair changes its order."""
    # 1 for negative rows alone, 2 for positive rows alone, and 3 for both.
    kinds = (np.bincount(levels, ~is_positive) > 0) + 2 * (np.bincount(levels, is_positive) > 0)
    return np.append(0, ((kinds[1:] != kinds[:-1]) | (kinds[1:] == 3)).cumsum())[levels]


def _ranking(is_positive: Array, levels: Array) -> Array:
    counts = np.bincount(2 * levels + ~is_positive, minlength=2 * levels.max() + 2).reshape(-1, 2)
    has_positives = counts[:, 0] > 0
    starts = np.flatnonzero(has_positives | np.append(True, has_positives[:-1]))
    return np.add.reduceat(counts, starts)


def _ranks(ranking: Array) -> tuple[Array, Array]:
    """Return scores for the positive and for the negative rows that are in this order."""
    levels = np.arange(len(ranking))
    return levels.repeat(ranking[:, 0]), levels.repeat(ranking[:, 1])


def _misranked_share(ranking: Array) -> float:
    positives, negatives = ranking.T
    n_pairs = int(positives.sum()) * int(negatives.sum())
    # A negative above a positive counts twice, and a tie once.
    doubled = int(negatives @ (2 * positives.cumsum() - positives))
    return doubled / (2 * n_pairs) if n_pairs else 1.0


def _resized(ranking: Array, n_positive: int, n_negative: int) -> Array:
    """Return the ranking of rows that are spread evenly over each class's scores."""
    spread = [
        ranks[((np.arange(size) + 0.5) * len(ranks) / max(1, size)).astype(int)]
        if len(ranks)
        else np.zeros(size, dtype=int)
        for ranks, size in zip(_ranks(ranking), (n_positive, n_negative), strict=True)
    ]
    return _ranking(np.arange(n_positive + n_negative) < n_positive, _levels(np.hstack(spread)))


def _packed(ranking: Array) -> bytes:
    return ranking.astype("<u4").tobytes()


def _unpacked(data: bytes) -> Array:
    return np.frombuffer(data, dtype="<u4").reshape(-1, 2).astype(np.int64)
