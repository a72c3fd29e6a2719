"""How many held-out rows are needed: for a margin on a score, or to meet a requirement."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from .. import bounds
from .._scores import Measurement, Objective, as_scorer, choose_objective

# Some limits take memory in proportion to the rows.
_MOST_ROWS = 10**7
# The size of the made-up sample that a plan starts from.
_ROWS_OF_THE_RARER_CLASS = 2000
_RAREST_SHARE = 1e-4
_FOR_AN_ERROR = (
    "For a regression error or the Brier score, the margin depends on how the errors are spread: "
    "run a trial on rows that you will not hold out, and expect four times the rows to halve its "
    "margin. For a cautious plan for a mean error without a trial, leave `scoring` out, divide "
    "margin and expected_risk by the cap, and pass limit='kl'."
)


def required_holdout_size(
    margin: float,
    n_candidates: float = 1,
    expected_risk: float = 0.5,
    *,
    scoring: Any = None,
    positive_share: float | None = None,
    expected_recall: float | None = None,
    delta: float = 0.05,
    bound: bounds.PlannedBound = "ddwub",
    limit: bounds.LimitName = "clopper-pearson",
) -> int:
    """Compute how many held-out rows bring the bound within `margin` of the winner's result.

    For an error rate, this many rows or more give a winner whose held-out risk is at most
    `expected_risk` a bound of at most ``expected_risk + margin``. For another score the margin is
    the typical one, since the number of positive rows is random. So is the held-out result: to pass
    a fixed limit reliably, leave room for that in `expected_risk`.

    Parameters
    ----------
    margin : float
        The wanted distance from the held-out result to its bound: 0.02 for two percentage points.
    n_candidates : float, default=1
        Number of candidates.
    expected_risk : float, default=0.5
        The winner's expected held-out loss, or one minus its score: 0.2 for a recall of 0.8.
    scoring : str or scorer, optional
        The score of a binary classifier that will be certified, such as "recall", "specificity",
        "precision", "f1" or "roc_auc". By default a mean loss, such as the error rate.
    positive_share : float, optional
        The share of the rows that are positive, which every score but accuracy needs. The model is
        taken to predict as many positives as there are, so that its recall equals its precision.
    expected_recall : float, optional
        For ``scoring="precision"``, the recall that the model will have. Precision is measured on
        the rows that are predicted positive, so half the recall needs twice the rows.
    delta, bound, limit
        As for :func:`~sklearn_ddwub.bounds.planned_margin`. `limit` is for a mean loss only. If the
        certificate will hold other claims, pass the deciding claim's level as `delta`.

    Returns
    -------
    int
        The number of rows. A margin that needs more than 1e12 is refused, or more than 1e7 with
        `positive_share`.

    Examples
    --------
    >>> from sklearn_ddwub import required_holdout_size
    >>> required_holdout_size(0.02, n_candidates=50, expected_risk=0.1)
    2835
    >>> n = required_holdout_size(0.02, 50, 0.1, scoring="recall", positive_share=0.1)
    >>> round(n, -3)
    28000
    """
    objective = _binary_objective(scoring)
    if scoring is None and margin >= 1:
        raise ValueError(
            f"margin must lie strictly between 0 and 1 (0.02 for 2 points); got {margin!r}. "
            f"{_FOR_AN_ERROR}"
        )
    # This also checks the arguments that all scores have in common.
    n_rows = bounds.required_holdout_size(
        margin, n_candidates, expected_risk, delta=delta, bound=bound, limit=limit
    )
    if scoring is None and positive_share is not None:
        raise ValueError("positive_share matters only for a score: pass scoring='recall', say.")
    predicted = _predicted_per_positive(objective, expected_risk, expected_recall)
    if objective.is_row_mean:
        return n_rows
    if limit != "clopper-pearson":
        raise ValueError(f"scoring={scoring!r} has its own limit. Leave `limit` out.")
    if not (
        isinstance(positive_share, Real) and _RAREST_SHARE <= positive_share <= 1 - _RAREST_SHARE
    ):
        raise ValueError(
            f"scoring={scoring!r} needs positive_share, the share of the rows that are positive, "
            f"from {_RAREST_SHARE:g} to {1 - _RAREST_SHARE:g}; got {positive_share!r}."
        )
    # Only a replay keeps half of delta back; any other score gets a plain union bound.
    is_plain = bound == "ddwub" and objective.kind == "scores"
    level = bounds.planned_level(n_candidates, delta, "bonferroni" if is_plain else bound)
    typical, size = _typical_measurement(objective, float(positive_share), expected_risk)

    def suffices(n: int) -> bool:
        return typical.resized(predicted * n / size).upper_limit(level) <= expected_risk + margin

    if (needed := fewest_rows(suffices, n_rows, _MOST_ROWS)) is None:
        raise ValueError(f"A margin of {margin:g} needs over {_MOST_ROWS:,} rows. Widen it.")
    return needed


def _binary_objective(scoring: Any) -> Objective:
    objective = choose_objective(
        loss=None, scorer=as_scorer(scoring), task="classifier", y_train=np.array([0, 1])
    )
    assert objective is not None
    is_amount = objective.kind == "means" or objective.criterion.compares_numbers
    if is_amount or not objective.is_the_score:
        raise ValueError(
            f"There is no plan for scoring={scoring!r}. Name a certifiable score of a binary "
            f"classifier with the labels 0 and 1. {_FOR_AN_ERROR}"
        )
    return objective


def _predicted_per_positive(objective: Objective, risk: float, recall: float | None) -> float:
    """Return how many rows are predicted positive for each that is."""
    if recall is None:
        return 1.0
    if objective.criterion.key != "precision":
        raise ValueError("expected_recall is for scoring='precision' only. Leave it out.")
    if not (isinstance(recall, Real) and 0 < recall <= 1 and risk < 1):
        raise ValueError(
            "expected_recall must be above 0 and at most 1, and expected_risk below 1; got "
            f"{recall!r} and {risk!r}."
        )
    return float(recall) / (1 - risk)


def _typical_measurement(
    objective: Objective, positive_share: float, risk: float
) -> tuple[Measurement, int]:
    """Measure made-up predictions that have about this risk, and say on how many rows."""
    size = round(_ROWS_OF_THE_RARER_CLASS / min(positive_share, 1 - positive_share))
    size = min(size, _MOST_ROWS // 5)
    n_positive = round(size * positive_share)
    truth = objective.prepare((np.arange(size) < n_positive).astype(int))
    place = np.concatenate([np.arange(n_positive), np.arange(size - n_positive)])
    noise = ndtri((place + 0.5) / np.where(truth, n_positive, size - n_positive))
    # Sorted rows would get a wider randomised limit than real ones do.
    order = np.random.RandomState(0).permutation(size)
    truth, place, noise = truth[order], place[order], noise[order]

    def measured(badness: float) -> Measurement:
        if objective.criterion.compares_labels:  # as many false alarms as misses, while both last
            response = np.where(place < badness * size, 1 - truth, truth)
        else:  # two normal distributions, from far apart to far apart the wrong way round
            response = noise + truth * 24 * (0.5 - badness)
        return objective.measure(truth, response, classes=np.array([0, 1]))

    if risk > (worst := measured(1).risk):
        raise ValueError(f"expected_risk is {risk:g}, but the worst model has about {worst:.3g}.")
    badness = brentq(lambda t: measured(t).risk - risk, 0, 1, xtol=0.1 / size) if risk else 0.0
    return measured(badness), size


def fewest_rows(suffices: Callable[[int], bool], start: int, most: int) -> int | None:
    """Find the fewest rows that suffice, to about one part in 500, or None if `most` do not."""
    low, high = 0, min(start, most)
    while not suffices(high):
        if high == most:
            return None
        low, high = high, min(4 * high, most)
    while high - low > max(1, high // 500):
        middle = (low + high) // 2
        low, high = (low, middle) if suffices(middle) else (middle, high)
    return high
