"""Turn the record of a score back into something that can measure new predictions."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._scores import Criterion, Objective, Score, as_scorer, choose_objective


def objective_of(
    score: Score, loss: Any = None, *, grouped: bool = False, classes: Any = None
) -> Objective:
    """Return what measures `score`, or raise ValueError and say what to pass as `loss`.

    `loss` is read only if the score has no criterion. It is a loss, a scorer or a scorer's name,
    or a list of them. A scorer needs the `classes`, unless the score has them.
    """
    if score.criterion is not None:
        return Objective(score.criterion, grouped, classes=score.classes)
    classes = score.classes or classes
    offered = [] if loss is None else loss if isinstance(loss, list | tuple) else [loss]
    names = []
    for each in offered:
        objective = _measuring(each, classes, grouped)
        record = objective.score(np.empty(0))
        if _is_called_alike(record, score):
            return replace(objective, keeps_errors=False)
        names.append(record.name)
    examples = (
        "'roc_auc', make_scorer(f1_score, pos_label='yes') or CappedR2(cap=..., constant=...)"
    )
    advice = (
        examples if score.is_metric else "CustomLoss(function, (low, high)) or ToleranceLoss(2)"
    )
    raise ValueError(
        f"The certificate holds too little to measure {score.name} again"
        + (f", and `loss` measures {' and '.join(names)}" if names else "")
        + f". Pass the loss or the scorer that it was issued with, such as loss={advice}. "
        "For several scores, pass a list."
    )


def _measuring(given: Any, classes: Any, grouped: bool) -> Objective:
    """Return the objective of a loss or a scorer."""
    loss, scorer = (given, None) if isinstance(given, Criterion) else (None, as_scorer(given))
    task = "regressor" if classes is None else "classifier"
    objective = choose_objective(
        loss=loss, scorer=scorer, task=None, y_train=None, classes=classes, grouped=grouped
    )
    if objective is None:
        raise ValueError(
            f"loss={given!r} is neither a loss from sklearn_ddwub.losses nor a scorer that can be "
            f"certified for this {task}."
        )
    return objective


def _is_called_alike(given: Score, stored: Score) -> bool:
    """Without a criterion, only the names tell a cap, a positive class or a custom loss."""
    if given.is_metric:
        # Release 0.1.0 named no positive class.
        labels = (given.label, given.short_name if stored.chosen_classes is None else None)
        return given.name == stored.name or (stored.label in labels and not given.is_capped)
    return given.risk_name == stored.risk_name or given.name == stored.name
