"""Results that the user has measured: a table's cells, or counts of errors."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from .arrays import Array, as_numbers
from .base import Loss, check_within
from .measurements import Kind
from .score import Score


@dataclass(frozen=True)
class GivenResults(Loss, tag="given-results"):
    """Results from `low` to `high`, which take the place of predictions and need no targets."""

    low: float = 0.0
    high: float = 1.0
    greater_is_better: bool = False
    limit: str = "gaffke"

    @property
    def name(self) -> str:
        if self.greater_is_better:
            return f"{self.high:g} - mean score"
        return f"mean loss {self._ends}"

    @property
    def plain_name(self) -> str:
        return "mean loss"

    @property
    def loss_range(self) -> tuple[float, float]:
        return (0.0, self.high - self.low) if self.greater_is_better else (self.low, self.high)

    @property
    def _ends(self) -> str:
        return f"(from {self.low:g} to {self.high:g})"

    def _prepare(self, y_true: Any) -> Any:
        return None

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        results = check_within(as_numbers(response, "the results"), (self.low, self.high))
        return self.high - results if self.greater_is_better else results

    def _score(self, truth: Array, measurement: Any) -> Score:
        score = super()._score(truth, measurement)
        if not self.greater_is_better:
            return score
        score = score.as_score(f"mean score {self._ends}", "mean score")
        return replace(score, best=self.high, exact_name=score.name, exact_best=self.high)


class GivenErrors(GivenResults, tag="given-errors"):
    """Results that are 0 or 1."""

    kind: ClassVar[Kind] = "rows"
    is_rate: ClassVar[bool] = True
    best: ClassVar[float] = 1.0
    key = "accuracy"
    name = plain_name = "error rate"

    def _values(self, truth: Array, response: Any, classes: Any) -> Array:
        losses = super()._values(truth, response, classes)
        if (losses % 1).any():
            raise ValueError("The results must each be 0 or 1, as those that were certified were.")
        return losses == 1

    def _score(self, truth: Array, measurement: Any) -> Score:
        score = replace(super()._score(truth, measurement), exact_name="accuracy")
        return score.as_score("accuracy") if self.greater_is_better else score


class CountedErrors(GivenErrors, tag="counted-errors"):
    """Errors of which only the number is known."""

    kind: ClassVar[Kind] = "counts"
