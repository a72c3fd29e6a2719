"""Decide, before the held-out rows are seen, which risk a search certifies."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .arrays import Array, KnownTargets, Response, is_storable
from .base import Criterion, CustomLoss, Loss
from .classification import ZeroOneLoss
from .differences import Comparison
from .errors import absolute_errors, pack_errors, predicts_targets
from .groups import RANDOM_SEED, RowDraw
from .measurements import Kind, Measurement
from .metrics import CostlyLimits
from .regression import SquaredError
from .regression_scores import CappedR2
from .score import Score
from .scorers import Match, recognise, scorer_name
from .terms import Terms

_DEFAULT_LOSSES = {"classifier": ZeroOneLoss(), "regressor": SquaredError()}
_ON_DRAWN_ROWS = (
    "One row was drawn at random from each held-out group, and scores such as the AUC, "
    "sensitivity or F1 were measured on those rows."
)


@dataclass(frozen=True)
class Objective:
    """The risk to certify, and how it relates to the score that selects.

    Attributes
    ----------
    criterion : Criterion
        The loss or metric, with its cap and its classes filled in.
    grouped : bool
        Whether the unit is a group of rows. A mean then averages within each group first, and any
        other criterion sees one row of each.
    other_score : str or None
        The name of the selecting score, if it does not measure the criterion.
    exact_score : str or None
        Its name, if exactly that is certified.
    remarks : tuple of str
        What the user should know of how the criterion was chosen.
    keeps_errors : bool
        Whether a measurement holds the uncapped errors too, for limits on their quantiles.
    has_default_cap : bool
        Whether the cap was left to the training rows, so that cross-validation may lower it.
    best : float
        The selecting score's best value. But for a cap, the score is this less the risk.
    classes : tuple
        The classes that are known without the held-out rows, where they matter.
    alias : str or None
        What the user called the score.
    random_state, fingerprint
        What `seeded` was given.
    """

    criterion: Criterion
    grouped: bool = False
    other_score: str | None = None
    exact_score: str | None = None
    remarks: tuple[str, ...] = ()
    keeps_errors: bool = False
    has_default_cap: bool = False
    best: float = 1.0
    classes: tuple[Any, ...] = ()
    alias: str | None = None
    random_state: int = 0
    fingerprint: str | None = None

    @property
    def response_methods(self) -> tuple[str, ...]:
        return self.criterion.response_methods

    @property
    def is_the_score(self) -> bool:
        return self.other_score is None

    @property
    def selects(self) -> bool:
        """Whether the certified risk stands in for the score in the choice of a winner.

        A cap hides a model's worst predictions, so one that the user cannot raise has no say.
        """
        return self.is_the_score and self.criterion.takes_cap

    @property
    def is_row_mean(self) -> bool:
        return isinstance(self.criterion, Loss)

    @property
    def kind(self) -> Kind:
        return "means" if self.grouped and self.is_row_mean else self.criterion.kind

    @property
    def draws_rows(self) -> bool:
        """Whether the criterion is measured on one row of each group."""
        return self.grouped and not self.is_row_mean

    def seeded(self, random_state: int, fingerprint: str | None = None) -> Self:
        """Fix the draw of rows, if there is one. A selector's certificate stores both values."""
        if not self.draws_rows:
            return self
        return replace(self, random_state=random_state, fingerprint=fingerprint)

    def for_subgroups(self, truth: Array, groups: Array | None) -> Self:
        """Let the whole sample seed the draws in its subgroups, which may be small or uniform."""
        draw = self._draw(truth, groups)
        return self.seeded(draw.seed) if draw else self

    def prepare(self, y_true: Any) -> Array:
        """Clean and check the targets of one split."""
        truth = self.criterion._prepare(y_true)
        if truth is not None and not truth.size:
            raise ValueError(f"There is nothing to score: y has shape {truth.shape}.")
        return truth

    def row_losses(
        self, truth: Array, response: Any, *, classes: Any, groups: Array | None = None
    ) -> Array:
        """Return each row's loss (booleans for a 0/1 loss), or each group's mean loss."""
        return self._loss._per_row(truth, response, classes, groups)

    def measure(
        self, truth: Array, response: Any, *, classes: Any, groups: Array | None = None
    ) -> Measurement:
        """Reduce one model's response to what the bounds need."""
        if draw := self._draw(truth, groups):
            truth, response = draw.take(truth), draw.take(response)
        elif groups is not None:
            return self._loss._measure(truth, response, classes, groups)
        measurement: Any = self.criterion._measure(truth, response, classes)
        if self.keeps_errors and not measurement.errors and predicts_targets(truth, response):
            return replace(measurement, errors=pack_errors(absolute_errors(truth, response)))
        return measurement

    def compare(
        self, truth: Array, winner: Response, baseline: Response, groups: Array | None = None
    ) -> Comparison:
        """Reduce two models' responses to what a bound on the first one's gain needs."""
        if draw := self._draw(truth, groups):
            truth = draw.take(truth)
            winner, baseline = (Response(draw.take(v), c) for v, c in (winner, baseline))
        elif groups is not None:
            return self._loss._compare(truth, winner, baseline, groups)
        return self.criterion._compare(truth, winner, baseline)

    @property
    def has_terms(self) -> bool:
        """Whether the alarm can monitor this risk."""
        return self.criterion._has_terms(self.grouped)

    def terms(self, truth: Array, response: Response, certified: Measurement) -> Terms:
        """Turn new rows into the alarm's terms, for a claim that was computed from `certified`."""
        return self.criterion._terms(truth, *response, certified)

    def check_has_gain(self) -> None:
        """Refuse a baseline for a score whose true value cannot be bounded from above."""
        if not self.criterion.has_gain:
            name = "capped " * self.criterion.is_capped + self.criterion.plain_name
            raise ValueError(
                f"`baseline` cannot be used when {name} decides: a gain needs an upper limit on "
                "the baseline's score, and this score has a lower limit only. Let another score "
                "decide, such as accuracy, recall, F1, ROC AUC or a mean error, or leave "
                "`baseline` out."
            )

    def uncapped_risk(
        self, truth: Array, response: Any, *, classes: Any, groups: Array | None = None
    ) -> float | None:
        """Return the empirical risk of the score that the criterion caps; None without a cap."""
        if draw := self._draw(truth, groups):
            truth, response, groups = draw.take(truth), draw.take(response), None
        return self.criterion._uncapped_risk(truth, response, classes, groups)

    def for_ranking(self, measurement: Measurement) -> Measurement:
        """Drop what only a winner needs, where that grows with the rows and changes no rank."""
        return measurement.as_rival() if isinstance(measurement, CostlyLimits) else measurement

    def as_row_mean(self) -> Self | None:
        """Return a mean of per-row losses that puts models in the same order, if there is one."""
        loss = self.criterion._row_loss()
        return replace(self, criterion=loss) if loss else None

    def largest_error(self, truth: Array, response: Any) -> float:
        """Return what `with_lowered_cap` needs of a candidate's predictions on a fold."""
        return self._loss._largest_error(truth, response)

    def with_lowered_cap(self, largest_error: float) -> Self:
        """Lower a default cap, given the leading candidate's largest out-of-fold error."""
        if not self.has_default_cap:
            return self
        return replace(self, criterion=self.criterion._lowered(largest_error))

    def with_fixed_classes(self) -> Self:
        """Keep the held-out rows from adding a class to an average, as a requirement needs."""
        return replace(self, criterion=self.criterion._with_fixed_classes())

    def risk_of_mean(self, mean: float) -> float:
        """Return the risk that a mean of `row_losses` stands for."""
        return self._loss._risk_of_mean(mean)

    def constant_risk(self, truth: Array, groups: Array | None = None) -> float | None:
        """Return the empirical risk of the best constant prediction, where that is known."""
        if truth is None:
            return None
        if draw := self._draw(truth, groups):
            return replace(self, grouped=False).constant_risk(draw.take(truth))
        weights = np.ones(len(truth)) if groups is None else 1 / np.bincount(groups)[groups]
        constant = self.criterion._best_constant(truth, weights)
        if constant is None:
            return None
        row, classes = np.asarray(constant[0]), constant[1]
        response = np.broadcast_to(row, (len(truth), *row.shape))
        return self.measure(truth, response, classes=classes, groups=groups).risk

    def remarks_on(
        self, truth: Array, measurement: Measurement, groups: Array | None = None
    ) -> tuple[str, ...]:
        """Return what a reader should know of the selected model's measurement."""
        remarks = self.remarks
        if draw := self._draw(truth, groups):
            truth, remarks = draw.take(truth), (*remarks, _ON_DRAWN_ROWS)
        return (*remarks, *self.criterion._remarks(truth, measurement))

    def assumptions(self, truth: Array, groups: Array | None = None) -> tuple[str, ...]:
        """Return what the criterion and the draw of rows add to the usual assumptions."""
        own = self.criterion._assumptions() if self.criterion._covers(truth) else ()
        return (*own, RANDOM_SEED) if self.draw_may_repeat(truth, groups) else own

    def draw_may_repeat(self, truth: Array, groups: Array | None) -> bool:
        """Tell whether rows are drawn, and by a seed that another sample could well have had."""
        draw = self._draw(truth, groups)
        return draw is not None and draw.may_repeat

    def score(self, truth: Array, measurement: Measurement | None = None) -> Score:
        """Return what a claim is about. The selected model's `measurement` adds detail."""
        score = self.criterion._score(truth, measurement)
        score = replace(score, alias=self.alias, classes=self.classes if score.criterion else ())
        if not (self.exact_score and score.covers_labels):
            return score
        score = replace(score, exact_name=self.exact_score, exact_best=self.best)
        # A scorer's name is preferred, unless it is only a loss with a minus sign.
        return score.as_score(self.exact_score) if score.is_loss and self.best else score

    def _draw(self, truth: Array, groups: Array | None) -> RowDraw | None:
        if self.grouped != (groups is not None):
            raise ValueError("groups must be given exactly when the unit is a group.")
        if groups is None or self.is_row_mean:
            return None
        are_numbers = self.criterion.compares_numbers
        return RowDraw(truth, groups, are_numbers, self.random_state, self.fingerprint)

    @property
    def _loss(self) -> Loss:
        if not isinstance(self.criterion, Loss):
            raise TypeError(f"{self.criterion.name} is not a mean over the rows.")
        return self.criterion


def choose_objective(
    *,
    loss: Any,
    scorer: Any,
    task: str | None,
    y_train: Any,
    classes: Any = None,
    grouped: bool = False,
) -> Objective | None:
    """Return what to certify: `loss`, else what `scorer` measures, else the task's default.

    None means that there is no bounded loss.
    """
    if loss is not None and not isinstance(loss, Loss | CappedR2):
        raise TypeError(
            "loss must be an object from sklearn_ddwub.losses, such as ZeroOneLoss() or "
            f"SquaredError(cap=100), or CustomLoss(function, (low, high)); got {loss!r}."
        )
    known = KnownTargets(y_train, classes)
    match = _selecting_score(scorer, task, known)
    default = match.criterion if match else _DEFAULT_LOSSES.get(task or "")
    criterion = default if loss is None else loss
    if criterion is None:
        return None

    is_measured = match is not None and criterion._is_like(match.criterion)
    # A capped loss still selects like the score but bounds something else.
    is_exact = is_measured and not criterion.is_capped
    gives_values = criterion.response_methods == ("predict",)
    is_numeric_loss = task == "regressor" and isinstance(criterion, CustomLoss) and gives_values
    has_classes = task == "classifier" and (criterion.compares_labels or not gives_values)
    completed, remarks = criterion._completed(known)
    return Objective(
        completed,
        grouped,
        other_score=None if is_measured or scorer is None else scorer_name(scorer),
        exact_score=match.name if match and is_exact else None,
        remarks=remarks,
        keeps_errors=criterion.compares_numbers or is_numeric_loss,
        has_default_cap=getattr(criterion, "cap", 0) is None,
        best=match.best if match else 1.0,
        classes=known.classes if has_classes and is_storable(known.classes) else (),
    )


def _selecting_score(scorer: Any, task: str | None, known: KnownTargets) -> Match | None:
    """Return the score that selects, if it is one that can be certified."""
    if scorer is None:
        return Match("accuracy", ZeroOneLoss()) if task == "classifier" else None
    return recognise(scorer, known)
