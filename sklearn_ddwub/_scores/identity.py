"""Tell whether a scorer or a loss measures the very score that a record is about."""

from collections.abc import Iterator
from typing import Any

from .._internals import ScorerCall
from .arrays import KnownTargets
from .base import Criterion
from .diagnostic import SCORE_FUNCTIONS
from .score import Score
from .scorers import recognise

# These change how a score is bounded or computed, and not what is claimed.
_INCIDENTAL = {"limit", "methods", "empty_score", "absent", "lists_known"}
# A scorer has none of these. A loss may leave them open.
_CAPS = {"cap", "constant", "constant_cap"}


def best_if_measured(measure: Any, score: Score) -> float | None:
    """Return the best value of a scorer, a loss or a key, or None if `score` is another score."""
    if isinstance(measure, str):
        return score.best if measure == score.key and _has_default_classes(score) else None
    if isinstance(measure, Criterion):
        if score.criterion is None:  # a custom loss is known by its name alone
            is_it = score.key == measure.key and score.risk_name == measure.name
        else:
            is_it = _has_settings_of(score.criterion, measure, _INCIDENTAL)
        return (score.best if score.is_metric else 0.0) if is_it else None
    for known in _possible_targets(score):
        try:
            match = recognise(measure, known)
        except ValueError:  # it does not suit these classes
            continue
        if match and score.key is not None and match.criterion.key == score.key:
            if score.criterion is None:
                is_it = _has_classes_of(score, match.criterion, measure)
            else:
                is_it = _has_settings_of(score.criterion, match.criterion, _INCIDENTAL | _CAPS)
            if is_it:
                return match.best
    return None


def _has_default_classes(score: Score) -> bool:
    """Tell whether a metric is of the positive class 1, or of all classes."""
    if not score.is_metric or (criterion := score.criterion) is None:
        return score.is_metric and score.chosen_classes in ((), (1,))
    if criterion.positive_class is not None:
        return bool(criterion.positive_class == 1)
    labels = getattr(criterion, "labels", None)
    return labels is None or labels == criterion.known


def _possible_targets(score: Score) -> Iterator[KnownTargets]:
    """Yield the score's classes, or if it has lost them, some that could stand in."""
    if score.classes:
        yield KnownTargets(None, score.classes)
    elif getattr(score.criterion, "multilabel", False):
        yield KnownTargets(None, [[0, 1]] * len(score.criterion.known))
    else:
        for positive in score.chosen_classes or (1,):
            yield KnownTargets(
                None, (positive, positive + ("+" if isinstance(positive, str) else 1))
            )
        yield KnownTargets(None, (0, 1, 2))


def _has_settings_of(stored: Criterion, wanted: Criterion, ignored: set[str]) -> bool:
    own, asked = stored._with_fixed_classes(), wanted._with_fixed_classes()
    is_same_kind = stored.key == wanted.key if wanted.key else type(stored) is type(wanted)
    return is_same_kind and all(
        getattr(own, name, None) == value
        for name, value in vars(asked).items()
        if name not in ignored and not (name in _CAPS and value is None)
    )


def _has_classes_of(score: Score, wanted: Criterion, scorer: Any) -> bool:
    """Compare with a record that has no criterion, and so none of the rarer options."""
    call = ScorerCall.of(scorer)
    assert call
    if not call.has_only("average", "pos_label", "beta", "zero_division", "multi_class", k=2):
        return False
    names_one = wanted.positive_class is not None and score.key not in SCORE_FUNCTIONS
    return score.chosen_classes == ((wanted.positive_class,) if names_one else ())
