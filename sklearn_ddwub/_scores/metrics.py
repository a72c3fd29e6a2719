"""What the scores that are not means over the rows have in common.

`ratios` has those that are bounded class by class, `confusion` those that need a whole confusion
table, and `ranking` those that need the order of the predicted scores.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from .. import bounds
from .arrays import Array, as_values, one_per_row, positions
from .base import Criterion
from .measurements import Count, Kind, Measurement
from .score import Score


@dataclass(frozen=True)
class Metric(Criterion):
    """One minus a score of at most 1. `known` lists the labels that were expected."""

    score_name: str
    known: tuple[Any, ...]
    key: str | None = field(default=None, kw_only=True)

    best: ClassVar[float] = 1.0
    kind: ClassVar[Kind] = "scores"
    is_rate: ClassVar[bool] = True
    compares_labels: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return f"1 - {self.score_name}"

    @property
    def plain_name(self) -> str:
        return self.score_name

    def _prepare(self, y_true: Any) -> Array:
        return one_per_row(as_values(y_true, "y"))

    def _score(self, truth: Array, measurement: Any) -> Score:
        score = super()._score(truth, measurement)
        short_name = self.score_name
        if not score.covers_labels:
            short_name += " for the expected classes only"
        label = short_name
        if self._names_positive_class:
            label += f" (positive class {self.positive_class!r})"
        name = label + self._averaged_over(measurement)
        return replace(score.as_score(name, short_name), label=label, is_metric=True)

    @property
    def _names_positive_class(self) -> bool:
        """Whether there is one, and it is not simply 1 of the labels 0 and 1."""
        positive = self.positive_class
        return positive is not None and not (positive == 1 and set(self.known) <= {0, 1})

    def _averaged_over(self, measurement: Any) -> str:
        """Return the words after an average's name that say which classes it is over."""
        return ""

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


class CostlyLimits(Measurement):
    """A measurement whose limit takes too long to be computed for every candidate."""

    @property
    @abstractmethod
    def effective_size(self) -> float:
        """About how many 0/1 losses with the same mean would have a limit as wide."""

    @classmethod
    def ranking_limits(cls, measurements: Sequence[Self], levels: Array) -> Array:
        scale = measurements[0].in_units(1.0)
        sizes = np.ceil([max(1.0, each.effective_size) for each in measurements])
        risks = np.clip([each.risk / scale for each in measurements], 0, 1)
        return scale * bounds.kl_upper(risks * sizes, sizes, levels)


@dataclass(frozen=True, kw_only=True)
class RandomisedLimits(CostlyLimits):
    """A measurement whose limit holds on average over a seed, which comes from the rows.

    `may_repeat` says that the rows were so orderly that another sample could have had the same
    seed. That seed is then no fresh draw, and the limit must not lean on its luck.
    """

    seed: Count = 0
    may_repeat: bool = False

    def drawn_from(self, *sample: Array, n_runs: int, n_kinds: int) -> Self:
        """Take the seed from rows of `n_kinds` kinds, which come in `n_runs` orderly stretches."""
        may_repeat = bounds.seed_may_repeat(len(sample[0]), n_runs=n_runs, n_kinds=n_kinds)
        return replace(self, seed=_seed(0, *sample), may_repeat=may_repeat)

    def seeded(self, random_state: int) -> Self:
        return replace(self, seed=_seed(random_state, np.array([self.seed])))

    def _randomised(
        self, limit: Callable[..., float], alpha: float, *, wider: Any = min, n_seeds: int = 1
    ) -> float:
        """Return ``limit(alpha, seed=seed)``, made `wider` if the seed may repeat."""
        usual = limit(alpha, seed=self.seed)
        if not self.may_repeat:
            return usual
        steady = np.median([limit(alpha / 2, seed=self.seed + 1 + k) for k in range(n_seeds)])
        return float(wider(usual, steady))


def _seed(random_state: int, *sample: Array) -> int:
    # Any JSON reader keeps 53 bits whole.
    return bounds.sample_seed(random_state, *sample) >> 11


def count_runs(codes: Array) -> int:
    """Return the number of stretches of equal neighbours."""
    return 1 + int(np.count_nonzero(codes[1:] != codes[:-1]))


def count_ranked_runs(codes: Array, places: Array) -> int:
    """Count the orderly stretches of scored rows. Those sorted by score, either way, are one."""
    steps = np.diff(places)
    return count_runs(codes) + int(min((steps > 0).sum(), (steps < 0).sum()))


def unseen_remark(score: str, labels: Sequence[Any], sizes: Any) -> tuple[str, ...]:
    """Remark on the classes whose `sizes` are 0, if there are any."""
    empty = [label for label, size in zip(labels, sizes, strict=True) if not size]
    if not empty:
        return ()
    more = f" and {len(empty) - 1} more" if len(empty) > 1 else ""
    return (
        f"The held-out rows say nothing of the {score} of class {empty[0]!r}{more}, so the bound "
        "takes it to be 0.",
    )
