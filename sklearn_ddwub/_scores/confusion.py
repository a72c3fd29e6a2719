"""Scores of a whole confusion table: averages over classes, kappa and Matthews' correlation.

The table's classes are the *known* ones: those that were declared or that the training rows have,
and any other that turns up among the held-out labels or predictions. docs/theory/metrics.md shows
why that list may depend on the held-out rows.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .. import bounds
from .arrays import Array, Response, positions, predicted_labels, sorted_classes
from .classification import most_frequent
from .differences import Comparison, Difference
from .measurements import Count, Measurement, Share, scaled
from .metrics import Metric, RandomisedLimits, count_runs, unseen_remark
from .ratios import LARGEST_BETA, SMALLEST_BETA, shares, terms_of, trials_of
from .terms import Terms

# The limits for kappa, weighted F1 and Matthews' correlation hold arrays of classes by classes.
MOST_CLASSES = 2000
_MOST_STORED_CLASSES = 10**7
# Coins move a limit far more than the noise of a simulation does.
_SEEDS_FOR_COINS = 31
_RESERVE = 0.05
_NO_OTHERS = ("There are no classes but those that were declared or seen.",)
# What a stored measurement calls each of these scores.
_AGREEMENTS: dict[Any, str] = {
    "cohen_kappa": "Cohen's kappa",
    "matthews_corrcoef": "Matthews correlation",
    "f1_weighted": "weighted F1",
}
_AGREEMENT_LIMITS = {
    "Cohen's kappa": bounds.kappa_lower,
    "Matthews correlation": bounds.mcc_lower,
    "weighted F1": bounds.weighted_f1_lower,
}


@dataclass(frozen=True)
class _Table(RandomisedLimits):
    """A confusion table.

    `cells` holds little-endian triples of uint32: a true class, a predicted one, and their count.
    """

    n_classes: Count
    cells: bytes = field(repr=False)

    @classmethod
    def of(cls, true: Array, said: Array, size: int, *others: Any) -> Self:
        """Count the pairs of class codes, below `size`. `others` are the subclass's fields."""
        pairs = true * size + said
        cells, counts = np.unique(pairs, return_counts=True)
        triples = np.column_stack([*np.divmod(cells, size), counts]).astype("<u4")
        table = cls(size, triples.tobytes(), *others)
        # Sorted labels look fresh after a shuffle with a constant seed. If the label also settles
        # the prediction, as for a constant model, nothing else varies the seed.
        only_labels_vary = len(np.unique(cells // size)) == len(cells) and (true != said).any()
        n_runs = len(cells) if only_labels_vary else count_runs(pairs)
        return table.drawn_from(true, said, n_runs=n_runs, n_kinds=len(cells))

    def counts(self) -> tuple[Array, Array, Array]:
        """Return each class's number of hits, of true rows and of predicted rows."""
        true, said, counts = self._cells().T
        total = partial(np.bincount, minlength=self.n_classes)
        return total(true, counts * (true == said)), total(true, counts), total(said, counts)

    @property
    def effective_size(self) -> float:
        sizes = (true := self.counts()[1])[true > 0]
        return float(sizes.size**2 / (1 / sizes).sum()) if sizes.size else 0.0

    @property
    def working_bytes(self) -> int:
        return 100 * self.n_classes + 40 * int(self._cells()[:, 2].sum())

    def resized(self, factor: float) -> Self:
        cells = self._cells()
        # Rounding the running total keeps the many small cells from all rounding one way.
        cells[:, 2] = np.diff(np.round(cells[:, 2].cumsum() * factor), prepend=0)
        return replace(self, cells=cells.astype("<u4").tobytes())

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return bool(self._cells()[:, 2].sum() == n_samples)

    def is_consistent(self) -> bool:
        return self._cells()[:, :2].max(initial=0) < self.n_classes <= _MOST_STORED_CLASSES

    def _cells(self) -> Array:
        return np.frombuffer(self.cells, dtype="<u4").reshape(-1, 3).astype(np.int64)

    def _table(self) -> Any:
        true, said, counts = self._cells().T
        return sparse.coo_array((counts, (true, said)), shape=(self.n_classes,) * 2)


@dataclass(frozen=True)
class ClassMean(_Table, tag="class-mean", version=1):
    """One minus a ratio that is averaged over the first `n_averaged` classes.

    In the empirical value a class without trials scores `empty_score`. As in scikit-learn, it
    leaves out the classes that `absent` names: those that are "not true" of any row, those that are
    "not seen" in the truth or the predictions, or "none". In a limit all count, at the worst value.
    """

    ratio: Literal["precision", "recall", "Jaccard index", "F-beta"]
    beta: float
    n_averaged: Count
    absent: Literal["none", "not true", "not seen"]
    empty_score: Share

    def hits_and_trials(self) -> tuple[Array, Array]:
        """Return each averaged class's numerator and denominator."""
        hits, true, said = (counts[: self.n_averaged] for counts in self.counts())
        return hits, trials_of(self.ratio, hits, true, said, self.beta)

    @property
    def risk(self) -> float:
        _, true, said = (counts[: self.n_averaged] for counts in self.counts())
        sizes = {"not true": true, "not seen": true + said, "none": true + 1}[self.absent]
        scores = shares(*self.hits_and_trials(), self.empty_score)[sizes > 0]
        return 1 - float(scores.mean()) if scores.size else 1.0

    @property
    def is_defined(self) -> bool:
        return bool(self.hits_and_trials()[1].any())

    @property
    def support(self) -> int | None:
        return round(self.hits_and_trials()[1].min()) if self.n_averaged <= 2 else None

    def upper_limit(self, alpha: float) -> float:
        limits = bounds.mean_rate_lower, bounds.macro_fbeta_lower, bounds.clopper_pearson_lower
        return 1 - self._limit(alpha, min, *limits)

    def lower_limit(self, alpha: float) -> float:
        limits = bounds.mean_rate_upper, bounds.macro_fbeta_upper, bounds.clopper_pearson_upper
        return 1 - self._limit(alpha, max, *limits)

    def _limit(self, alpha: float, wider: Any, of_mean: Any, of_fbeta: Any, of_one: Any) -> float:
        if self.ratio == "F-beta":
            limit = partial(of_fbeta, self._table(), beta=self.beta, n_averaged=self.n_averaged)
            hits, true, _ = self.counts()
            if hits.sum() == true.sum():  # only errors get a coin
                return float(limit(alpha, seed=0))
            return self._randomised(limit, alpha, wider=wider, n_seeds=_SEEDS_FOR_COINS)
        counts = self.hits_and_trials()
        if self.ratio == "Jaccard index":  # an error counts for two classes
            return float(of_one(*counts, alpha / self.n_averaged).mean())
        if np.count_nonzero(counts[1]) != 2:
            return float(of_mean(*counts, alpha))
        # The joint test is weak if the rarer class is almost never found, so keep a reserve.
        joint = of_mean(*counts, alpha * (1 - _RESERVE))
        separate = of_one(*counts, alpha * _RESERVE / 2).mean()
        return float(max(joint, separate) if wider is min else min(joint, separate))

    def is_consistent(self) -> bool:
        has_beta = SMALLEST_BETA <= self.beta <= LARGEST_BETA
        return super().is_consistent() and has_beta and 0 < self.n_averaged <= self.n_classes


@dataclass(frozen=True)
class Agreement(_Table, tag="agreement", version=1):
    """One minus weighted F1, Cohen's kappa or Matthews' correlation. The last two reach -1."""

    score: str

    is_two_sided: ClassVar[bool] = False

    @property
    def risk(self) -> float:
        hits, true, said = self.counts()
        if not (n := true.sum()):
            return 1.0
        if self.score == "weighted F1":
            return 1 - float((true * shares(hits, (true + said) / 2, 0.0)).sum() / n)
        if self.score == "Cohen's kappa":
            most = n * n - true @ said
        else:
            most = np.sqrt((n * n - true @ true) * (n * n - said @ said))
        return 1 - float(np.clip((n * hits.sum() - true @ said) / most, -1, 1)) if most else 1.0

    @property
    def is_defined(self) -> bool:
        return self.score != "Cohen's kappa" or int(np.count_nonzero(sum(self.counts()))) > 1

    def upper_limit(self, alpha: float) -> float:
        limit = partial(_AGREEMENT_LIMITS[self.score], self._table().toarray())
        if self.score == "Matthews correlation" and self.n_classes == 2:  # it draws nothing
            return 1 - limit(alpha, seed=0)
        return 1 - self._randomised(limit, alpha)

    def in_units(self, value: float) -> float:
        return value if self.score == "weighted F1" else 2 * value

    @property
    def working_bytes(self) -> int:
        return super().working_bytes + 100 * self.n_classes**2

    def is_consistent(self) -> bool:
        is_known = self.score in _AGREEMENT_LIMITS
        return super().is_consistent() and is_known and self.n_classes <= MOST_CLASSES


@dataclass(frozen=True)
class PairedRecalls(Difference, tag="paired-recalls", version=1):
    """A baseline's balanced accuracy less a model's.

    Of each class's `trials`, only the model was right on `won`, and only the baseline on `lost`.
    The empirical value leaves out a class without rows; the limit gives it the worst value.
    """

    won: tuple[Count, ...]
    lost: tuple[Count, ...]
    trials: tuple[Count, ...]

    @property
    def risk(self) -> float:
        classes = zip(self.won, self.lost, self.trials, strict=True)
        differences = [(lost - won) / size for won, lost, size in classes if size]
        return sum(differences) / max(1, len(differences))

    @property
    def is_defined(self) -> bool:
        return any(self.trials)

    @property
    def support(self) -> int | None:
        return min(self.trials) if len(self.trials) <= 2 else None

    def upper_limit(self, alpha: float) -> float:
        return -bounds.balanced_accuracy_gain_lower(self.won, self.lost, self.trials, alpha)

    @property
    def working_bytes(self) -> int:
        return 40 * max(self.trials)

    def resized(self, factor: float) -> Self:
        won, trials = scaled(factor, *self.won), scaled(factor, *self.trials)
        changed = scaled(factor, *np.add(self.won, self.lost).tolist())
        return type(self)(won, tuple(np.subtract(changed, won).tolist()), trials)

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return sum(self.trials) <= n_samples

    def is_consistent(self) -> bool:
        same_length = len(self.won) == len(self.lost) == len(self.trials) > 0
        return same_length and bool((np.add(self.won, self.lost) <= self.trials).all())


class _TableMetric(Metric):
    def _covers(self, truth: Array) -> bool:
        return True

    def _classes(self, *labels: Array) -> list[Any]:
        """Return the known classes with any others among `labels`, sorted."""
        found = {*self.known}.union(*(pd.unique(each).tolist() for each in labels))
        return list(sorted_classes(np.array(list(found), dtype=object), "y"))

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        return most_frequent(truth, weights), None


@dataclass(frozen=True)
class ClassAverage(_TableMetric, tag="class-average"):
    """A ratio, averaged over `labels` or else over the known classes. See `ClassMean`."""

    ratio: Any
    absent: Any
    labels: tuple[Any, ...] | None = None
    empty_score: float = 0.0
    beta: float = 1.0
    # Whether `labels` are the known classes, and not a list that the scorer gave.
    lists_known: bool = False

    def _with_fixed_classes(self) -> Self:
        return self if self.labels else replace(self, labels=self.known, lists_known=True)

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        predicted = predicted_labels(response, truth)
        seen = (truth,) if self.absent == "not true" else (truth, predicted)
        labels = self.labels or self._classes(*seen)
        # One more class stands for all that are not averaged.
        size = len(labels) + 1
        true, said = (positions(each, labels) % size for each in (truth, predicted))
        options = self.ratio, self.beta, len(labels), self.absent, self.empty_score
        return ClassMean.of(true, said, size, *options)

    def _has_terms(self, grouped: bool) -> bool:
        # Listing a single label is how scikit-learn scores one of many classes.
        return len(self.labels or ()) == 1

    def _terms(self, truth: Array, response: Any, classes: Any, certified: Measurement) -> Terms:
        [label] = self.labels or ()
        return terms_of(self.ratio, label, truth, response, self.beta)

    def _compare(self, truth: Array, winner: Response, baseline: Response) -> Comparison:
        # Unlike macro recall, balanced accuracy has the same classes whatever a model predicts.
        if self.key != "balanced_accuracy":
            return super()._compare(truth, winner, baseline)
        labels = self.labels or self._classes(truth)
        true = positions(truth, labels)
        own, other = (
            positions(predicted_labels(each.values, truth), labels) == true
            for each in (winner, baseline)
        )
        won, lost, trials = (
            tuple(np.bincount(true[rows & (true >= 0)], minlength=len(labels)).tolist())
            for rows in (own & ~other, other & ~own, True)
        )
        return PairedRecalls(won, lost, trials).as_comparison()

    def _best_constant(self, truth: Array, weights: Array) -> tuple[Any, Any]:
        if self.labels is None:
            return super()._best_constant(truth, weights)
        listed = positions(truth, self.labels) >= 0
        return most_frequent(truth, weights * listed) if listed.any() else self.labels[0], None

    def _averaged_over(self, measurement: ClassMean | None) -> str:
        if self.lists_known:
            classes = f"the {len(self.known):,} classes" if len(self.known) > 1 else "one class"
            return f" over {classes} known beforehand"
        which = "known" if self.labels is None else "listed"
        if measurement is None:
            return f" over the {which} classes"
        size = measurement.n_averaged
        return f" over the {size:,} {which} classes" if size > 1 else f" over one {which} class"

    def _remarks(self, truth: Array, measurement: ClassMean) -> tuple[str, ...]:
        labels, trials = self.labels or self._classes(truth), measurement.hits_and_trials()[1]
        if (n_stray := len(trials) - len(labels)) > 0:
            return (f"{n_stray:,} of the known classes occur among the predictions only.",)
        is_f1 = self.ratio == "F-beta" and self.beta == 1
        return unseen_remark("F1" if is_f1 else self.ratio, labels, trials)

    def _assumptions(self) -> tuple[str, ...]:
        # Its level is split by the number of classes, which must not depend on the rows.
        return _NO_OTHERS if self.ratio == "Jaccard index" and self.labels is None else ()


class AgreementScore(_TableMetric, tag="agreement"):
    """The score of `Agreement` that `key` names."""

    has_gain: ClassVar[bool] = False

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        predicted = predicted_labels(response, truth)
        if len(labels := self._classes(truth, predicted)) > MOST_CLASSES:
            raise ValueError(
                f"{self.score_name} can be certified for at most {MOST_CLASSES:,} classes; there "
                f"are {len(labels):,}. Use accuracy or a macro average."
            )
        true, said = positions(truth, labels), positions(predicted, labels)
        return Agreement.of(true, said, len(labels), _AGREEMENTS[self.key])

    def _assumptions(self) -> tuple[str, ...]:
        return _NO_OTHERS


class Correlation(AgreementScore, tag="correlation"):
    """Cohen's kappa or Matthews' correlation, which read best as plain numbers."""

    is_rate: ClassVar[bool] = False
