"""The rules that pick a winner.

A bound is valid only for the rule that was fixed before the held-out rows were seen. So one object
both ranks the candidates and says what share of delta its winner gets, for the selector and for
the ``certify`` functions alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..bounds import Floats
from ..losses import Measurement


class Rule(ABC):
    """How the winner is picked: the least rank wins, and the lower index breaks a tie."""

    # What a stored certificate calls the rule.
    name: ClassVar[str]
    # Whether a candidate cannot be ranked unless its loss was measured.
    needs_measurement: ClassVar[bool] = False
    # Whether the held-out rows take part in the choice.
    uses_holdout: ClassVar[bool] = True
    # What the guarantee needs to be fixed beforehand, beside the candidates and the method.
    rests_on: ClassVar[str] = "their order"

    def rank(
        self, index: int, measurement: Measurement | None, score: float, delta: float
    ) -> float:
        """Rank one candidate. `score` is the score that selects, of which more is better."""
        return float(self._ranks([index], [measurement], np.array([score]), delta)[0])

    def winner(self, measurements: Sequence[Measurement], delta: float) -> int:
        """Return the position of the winner, where no score but the measured one selects."""
        scores = -np.array([measurement.risk for measurement in measurements])
        return int(self._ranks(range(len(scores)), measurements, scores, delta).argmin())

    def with_finalists(self, weights: ArrayLike) -> "Rule":
        """Return the rule for the finalists that cross-validation gave these weights."""
        return self

    def weight(self, winner: int, finalists: Sequence[int]) -> float:
        """Return the winner's prior weight among the candidates that met the held-out rows."""
        return 1.0

    def share(self, weight: float, n_finalists: int) -> float:
        """Return the winner's share of delta in the tightest union bound that the rule allows."""
        return 1 / n_finalists

    @abstractmethod
    def wording(self, metric: str | None) -> str:
        """Return the end of a sentence that starts "It was selected"."""

    def _ranks(
        self, indices: Sequence[int], measurements: Sequence[Any], scores: Floats, delta: float
    ) -> Floats:
        return np.where(np.isnan(scores), np.inf, -scores)


@dataclass(frozen=True)
class LeastLoss(Rule):
    """The candidate with the least certified loss on the held-out rows wins."""

    name: ClassVar[str] = "least-loss"
    needs_measurement: ClassVar[bool] = True

    def wording(self, metric: str | None) -> str:
        return f"for the best held-out {metric}" if metric else "for the least held-out loss"

    def _ranks(
        self, indices: Sequence[int], measurements: Sequence[Any], scores: Floats, delta: float
    ) -> Floats:
        return np.array([measurement.risk for measurement in measurements])


@dataclass(frozen=True)
class BestScore(Rule):
    """Another score picks the winner on the held-out rows, or a callable does."""

    name: ClassVar[str] = "other"

    def wording(self, metric: str | None) -> str:
        return "by a rule other than the least held-out loss"


@dataclass(frozen=True)
class Prior(Rule):
    """The candidate with the smallest upper limit at its weight's share of delta wins.

    `weights` is None until cross-validation has set them, and again in a certificate, which keeps
    only the winner's.
    """

    weights: tuple[float, ...] | None = None

    name: ClassVar[str] = "prior"
    rests_on: ClassVar[str] = "the prior"
    needs_measurement: ClassVar[bool] = True

    def with_finalists(self, weights: ArrayLike) -> "Prior":
        return Prior(tuple(np.asarray(weights, dtype=float).tolist()))

    def weight(self, winner: int, finalists: Sequence[int]) -> float:
        # Which candidates remain does not depend on the held-out rows, so they share all of delta.
        mass = self._weights_of(finalists).sum()
        return min(1.0, float(self._weights_of([winner])[0] / mass)) if mass else 0.0

    def share(self, weight: float, n_finalists: int) -> float:
        return weight

    def wording(self, metric: str | None) -> str:
        return "for the smallest bound under a prior"

    def _ranks(
        self, indices: Sequence[int], measurements: Sequence[Any], scores: Floats, delta: float
    ) -> Floats:
        levels = delta * self._weights_of(indices)
        limits = type(measurements[0]).ranking_limits(measurements, levels)
        return np.where(levels > 0, limits, np.inf)

    def _weights_of(self, indices: Sequence[int]) -> Floats:
        if self.weights is None:
            raise RuntimeError("The prior has no weights yet: call with_finalists first.")
        return np.array([self.weights[index] for index in indices])


@dataclass(frozen=True)
class Preselected(Rule):
    """The winner is picked without the held-out rows, and so gets all of delta."""

    name: ClassVar[str] = "preselected"
    uses_holdout: ClassVar[bool] = False

    def share(self, weight: float, n_finalists: int) -> float:
        return 1.0

    def wording(self, metric: str | None) -> str:
        return "without the held-out rows"


RULES = {rule.name: rule for rule in (LeastLoss(), BestScore(), Prior(), Preselected())}


def choose_rule(
    *,
    by_loss: bool,
    cross_validated: bool = False,
    prior: Any = None,
    n_candidates: int,
    keys: Sequence[Any] | None = None,
) -> Rule:
    """Return the rule for a search. `by_loss` says that the certified loss is what selects.

    A `prior` that is a mapping or a Series is matched to the candidates' `keys`.
    """
    if prior is not None and cross_validated:
        raise ValueError(
            "`prior` cannot be used with several splits, which set the prior themselves. Leave "
            "`prior` out."
        )
    if cross_validated:
        return Prior() if by_loss else Preselected()
    if prior is not None:
        return Prior().with_finalists(_normalised(prior, n_candidates, keys))
    return LeastLoss() if by_loss else BestScore()


def _normalised(prior: Any, n_candidates: int, keys: Sequence[Any] | None) -> Floats:
    """Return `prior` as weights that sum to 1."""
    if keys is not None and isinstance(prior, Mapping | pd.Series):
        if len(prior) != len(keys) or set(prior.keys()) != set(keys):
            odd = sorted(map(str, set(prior.keys()) ^ set(keys)))
            raise ValueError(f"prior must name each candidate once; it differs in {odd[:5]}.")
        prior = [prior[key] for key in keys]
    try:
        weights = np.asarray(prior, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "prior must be a sequence of weights, in the candidates' order."
        ) from error
    if weights.shape != (n_candidates,):
        raise ValueError(
            f"prior must hold one weight for each of the {n_candidates} candidates; got shape "
            f"{weights.shape}."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("The weights in prior must be finite, at least 0, and not all 0.")
    weights = weights / weights.max()
    return weights / weights.sum()
