"""The ROC AUC of several classes, bounded for all of them at once."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .. import bounds
from .arrays import Array, class_scores, positions
from .measurements import Count, Measurement, Share, scaled
from .metrics import Metric, RandomisedLimits, count_ranked_runs, unseen_remark
from .ranking import RankedClasses, RocAuc

# With fewer classes, a limit for each of them is narrower than one bet on matched pairs.
FEWEST_MATCHED_CLASSES = 6


@dataclass(frozen=True)
class MatchedPairs(RandomisedLimits, tag="matched-pairs", version=1):
    """One minus the macro one-vs-rest AUC. The first three fields are those of `RankedClasses`.

    A fresh measurement has a table of `places`, with the rows' classes last. That is too large to
    store, so `seeded` matches the rows and keeps only the `rounds`. With neither, the upper limit
    is the wider one from the shares alone, as the lower limit always is.
    """

    shares: tuple[Share, ...]
    n_positive: tuple[Count, ...]
    n_samples: Count
    rounds: bytes = field(default=b"", repr=False)
    places: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, codes: Array, places: Array) -> Self:
        n, own = len(codes), codes == np.arange(len(places))[:, None]
        sizes = own.sum(axis=1)
        # Among themselves, a class's rows have places that add up to the square of their number.
        doubled, n_pairs = places.sum(axis=1, dtype=np.int64) - sizes**2, sizes * (n - sizes)
        shares = np.where(n_pairs > 0, doubled / np.maximum(1, 2 * n_pairs), 1.0)
        table = places.tobytes() + codes.astype("<u4").tobytes()
        measured = cls(tuple(shares.tolist()), tuple(sizes.tolist()), n, places=table)
        totals = places.sum(axis=0, dtype=np.int64)
        n_runs = count_ranked_runs(codes, places.sum(axis=0, where=own, dtype=np.int64))
        return measured.drawn_from(codes, totals, n_runs=n_runs, n_kinds=len(np.unique(codes)))

    @property
    def risk(self) -> float:
        return self._by_class.risk

    @property
    def is_defined(self) -> bool:
        return self._by_class.is_defined

    @property
    def effective_size(self) -> float:
        return len(self.shares) / 2 / float(np.mean(1 / np.maximum(1, self.n_positive)))

    def upper_limit(self, alpha: float) -> float:
        if not (alpha and (self.rounds or self.places)):
            return self._by_class.upper_limit(alpha)
        draws = self._drawn()._draws()

        def limit(level: float, seed: int) -> float:
            return bounds.ovr_risk_upper(draws[seed - self.seed], level)

        return self._randomised(limit, alpha, wider=max)

    def lower_limit(self, alpha: float) -> float:
        return self._by_class.lower_limit(alpha)

    def seeded(self, random_state: int) -> Self:
        return super().seeded(random_state)._drawn()

    def resized(self, factor: float) -> Self:
        drawn, sized = self._drawn(), self._by_class.resized(factor)
        rounds = (drawn._draws() * factor).round().astype("<u4").tobytes() if drawn.rounds else b""
        return replace(drawn, n_positive=sized.n_positive, n_samples=sized.n_samples, rounds=rounds)

    def as_rival(self) -> Self:
        return replace(self, rounds=b"", places=b"")

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return self.n_samples == n_samples

    def is_consistent(self) -> bool:
        if not self._by_class.is_consistent():
            return False
        if self.places:
            return len(self.places) == 4 * (len(self.shares) + 1) * self.n_samples
        if not self.rounds:
            return True
        doubled, pairs = np.moveaxis(self._draws().astype(np.int64), 2, 0)
        return bool((doubled <= 2 * pairs).all() and (pairs <= self.n_positive).all())

    @property
    def _by_class(self) -> RankedClasses:
        return RankedClasses(self.shares, self.n_positive, self.n_samples)

    def _drawn(self) -> Self:
        """Match the rows with each seed that the limit reads."""
        if not self.places:
            return self
        table = np.frombuffer(self.places, dtype="<u4").reshape(-1, self.n_samples)
        seeds = range(self.seed, self.seed + 1 + self.may_repeat)
        draws = [bounds.matched_rounds(table[-1].astype(int), table[:-1], seed) for seed in seeds]
        return replace(self, rounds=np.array(draws).tobytes(), places=b"")

    def _draws(self) -> Array:
        shape = (1 + self.may_repeat, -1, 2, len(self.shares))
        return np.frombuffer(self.rounds, dtype="<u4").reshape(shape)


@dataclass(frozen=True)
class _PairShares(Measurement):
    """Shares of misranked pairs, and the `sizes` of the classes. The limits need no more."""

    shares: tuple[Share, ...]
    sizes: tuple[Count, ...]

    @abstractmethod
    def _weights(self) -> Array:
        """Return each share's weight in the risk, which is 0 for one without pairs."""

    @property
    def risk(self) -> float:
        return float(np.average(self.shares, weights=self._weights())) if self.is_defined else 1.0

    @property
    def is_defined(self) -> bool:
        return max(self.sizes) < sum(self.sizes)

    def resized(self, factor: float) -> Self:
        return replace(self, sizes=scaled(factor, *self.sizes))

    def fits(self, n_samples: int, *, is_row_mean: bool) -> bool:
        return sum(self.sizes) <= n_samples

    def is_consistent(self) -> bool:
        return len(self.sizes) > 1 and len(self.shares) == len(self._weights())


class WeightedClasses(_PairShares, tag="weighted-classes", version=1):
    """One minus the weighted one-vs-rest AUC, from each class's share against the rest."""

    def _weights(self) -> Array:
        return np.array(self.sizes)

    def upper_limit(self, alpha: float) -> float:
        return bounds.weighted_risk_upper(np.array(self.shares), np.array(self.sizes), alpha)

    def lower_limit(self, alpha: float) -> float:
        return bounds.weighted_risk_lower(np.array(self.shares), np.array(self.sizes), alpha)


class ClassPairs(_PairShares, tag="class-pairs", version=1):
    """One minus the one-vs-one AUC, from each class's mean share against the larger classes."""

    def _weights(self) -> Array:
        return bounds.later_pairs(len(self.sizes)) * (np.array(self.sizes[:-1]) > 0)

    def upper_limit(self, alpha: float) -> float:
        return bounds.ovo_risk_upper(np.array(self.shares), np.array(self.sizes), alpha)

    def lower_limit(self, alpha: float) -> float:
        # One minus the risk is the risk of the scores in reverse.
        return 1 - bounds.ovo_risk_upper(1 - np.array(self.shares), np.array(self.sizes), alpha)

    def is_consistent(self) -> bool:
        return super().is_consistent() and list(self.sizes) == sorted(self.sizes)


class _JointAuc(RocAuc):
    def _codes_and_places(self, truth: Array, response: Any, classes: Any) -> tuple[Array, Array]:
        """Return each row's position in `labels`, or their number for another label; and places."""
        scores, codes = class_scores(response, truth, classes), positions(truth, self.labels)
        columns = positions(np.asarray(self.labels), classes)
        if not np.array_equal(columns, np.arange(scores.shape[1])):
            # A class that the model lacks has one score for all rows.
            scores = np.where(columns >= 0, scores[:, columns], 0.0)
        codes[codes < 0] = len(self.labels)
        return codes, bounds.class_places(codes, scores)


class MatchedAuc(_JointAuc, tag="matched-auc"):
    """The macro one-vs-rest AUC of `RocAuc`, with the limit that suits many classes."""

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        return MatchedPairs.of(*self._codes_and_places(truth, response, classes))


class WeightedAuc(_JointAuc, tag="weighted-auc"):
    """The classes' AUCs against the rest, weighted by their shares of the rows with `labels`."""

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        misranked, sizes = bounds.misranked_pairs(*self._codes_and_places(truth, response, classes))
        shares = bounds.ovr_shares(misranked, sizes)
        return WeightedClasses(tuple(shares.tolist()), tuple(sizes.tolist()))

    def _remarks(self, truth: Array, measurement: Any) -> tuple[str, ...]:
        # A class without rows is rare, and the limit allows for its weight.
        return Metric._remarks(self, truth, measurement)


class OneVsOneAuc(_JointAuc, tag="one-vs-one-auc"):
    """The mean, over the ordered pairs of classes, of the first one's AUC against the second."""

    def _measure(self, truth: Array, response: Any, classes: Any) -> Measurement:
        counts = bounds.misranked_pairs(*self._codes_and_places(truth, response, classes))
        return ClassPairs(*(tuple(each.tolist()) for each in bounds.ovo_shares(*counts)))

    def _remarks(self, truth: Array, measurement: Any) -> tuple[str, ...]:
        has_rows = np.isin(range(len(self.labels)), positions(truth, self.labels))
        unseen = unseen_remark("AUC", self.labels, has_rows)
        return (*unseen, *Metric._remarks(self, truth, measurement))
