"""Fix everything about a search before any candidate is fitted.

The guarantee needs the loss, the candidates and the rule that picks the winner to be settled
without the held-out rows. This is where they are settled.
"""

from dataclasses import dataclass
from typing import Any

from sklearn.base import is_classifier

from .._search.candidates import Candidate, build_specimens, list_candidates
from .._search.rows import Data, Indices, take_rows
from .._search.scoring import SINGLE, Scoring, usual_metric
from .._search.splits import Layout, SplitPlanner
from ..certificate import Request, choose_rule
from ..losses import Objective, choose_objective
from .inputs import (
    check_frozen,
    check_rows_suit,
    checked_holdout,
    checked_rows,
    task_of,
    with_shared_params,
)
from .parameters import check_parameters, draw_seed
from .routing import route_fit


@dataclass(frozen=True)
class Problem:
    """A search that is ready to run. ``deciding_metric`` is None where no metric decides."""

    candidates: list[Candidate]
    specimens: list[Any]
    data: Data
    layout: Layout
    scoring: Scoring
    deciding_metric: str | None
    has_winner: bool
    target: Objective | None
    truth: Any
    holdout_groups: Indices | None
    weighted: bool
    request: Request
    seed: int


def pose_problem(
    selector: Any, X: Any, y: Any, X_holdout: Any, y_holdout: Any, params: dict[str, Any]
) -> Problem:
    """Check the settings and the data, and settle the search."""
    check_parameters(selector)
    candidates = list_candidates(selector.estimator, selector.param_grid)
    specimens = list(build_specimens(candidates))
    scoring = Scoring.checked(selector.scoring, *specimens)
    metric = _deciding_metric(scoring, selector.refit)
    task = task_of(specimens)
    routed = route_fit(selector, scoring, specimens[0], params)
    rows, given = checked_rows(X, y, routed), checked_holdout(X_holdout, y_holdout, y)
    n_frozen = sum(candidate.recipe.is_frozen for candidate in candidates)
    check_rows_suit(rows, given, specimens, task)
    check_frozen(n_frozen, len(candidates), cv=selector.cv, holdout_given=given is not None)

    seed = draw_seed(selector.random_state)
    layout = SplitPlanner(rows, routed.split, selector.holdout, given is not None, seed).plan(
        selector.cv, only_frozen=n_frozen == len(candidates), classifier=is_classifier(selector)
    )
    data = Data(rows, given and with_shared_params(given, rows), [*layout.folds, layout.holdout])

    held_out = data.test_rows(-1)
    target = _target(selector, scoring, metric, task, specimens, data)
    target, truth = _with_truth(target, held_out.y, is_asked_for=selector.loss is not None)
    weighted = bool(held_out.score_params.get(scoring.key_of(metric)))
    by_loss = bool(target and target.is_the_score and not weighted and not callable(selector.refit))
    _check_rule(selector, has_loss=target is not None, has_folds=bool(layout.folds))
    rule = choose_rule(
        by_loss=by_loss,
        cross_validated=bool(layout.folds),
        prior=selector.prior,
        n_candidates=len(candidates),
    )
    request = Request.checked(
        target, rule, delta=selector.delta, bound=selector.bound, random_state=seed
    )
    return Problem(
        candidates=candidates,
        specimens=specimens,
        data=data,
        layout=layout,
        scoring=scoring,
        deciding_metric=metric,
        has_winner=bool(selector.refit) or not scoring.several,
        target=target,
        truth=truth,
        holdout_groups=held_out.group_codes,
        weighted=weighted,
        request=request,
        seed=seed,
    )


def check_refit_names_a_metric(refit: Any, metrics: list[str]) -> None:
    """Refuse several metrics when it is not said which one decides."""
    if refit and not callable(refit) and refit not in metrics:
        raise ValueError(
            "For multi-metric scoring, the parameter refit must be set to a scorer key or a "
            f"callable to refit, or to False. The keys are {metrics}; got {refit!r}."
        )


def _deciding_metric(scoring: Scoring, refit: Any) -> str | None:
    if scoring.several:
        check_refit_names_a_metric(refit, list(scoring.scorers))
    return refit if isinstance(refit, str) else None


def _target(
    selector: Any,
    scoring: Scoring,
    metric: str | None,
    task: str | None,
    specimens: list[Any],
    data: Data,
) -> Objective | None:
    if data.rows.y is None:
        return None
    scorer = scoring.scorers.get(scoring.key_of(metric))
    if scorer is None and not all(map(usual_metric, specimens)):  # a `score` of its own
        scorer = scoring.public(specimens[0]).get(SINGLE)
    train = data.splits[-1].train
    return choose_objective(
        loss=selector.loss,
        scorer=scorer,
        task=task,
        y_train=take_rows(data.rows.y, train) if len(train) else None,
        classes=None if len(train) else getattr(specimens[0], "classes_", None),
        grouped=data.rows.groups is not None,
    )


def _with_truth(
    target: Objective | None, y: Any, *, is_asked_for: bool
) -> tuple[Objective | None, Any]:
    """Read the held-out targets; if only the user's own score can, there is nothing to certify."""
    try:
        return target, target.prepare(y) if target else None
    except ValueError:
        if is_asked_for or (target and target.is_the_score):
            raise
        return None, None


def _check_rule(selector: Any, *, has_loss: bool, has_folds: bool) -> None:
    if selector.prior is not None and (has_folds or not has_loss):
        raise ValueError(
            "`prior` cannot be used with several splits, which set the prior themselves, or "
            "without a loss to certify. Leave `prior` out."
        )
    if selector.race and (not has_folds or callable(selector.refit)):
        raise ValueError(
            "race=True drops candidates between folds, so it needs a `cv` with several splits and "
            "a `refit` that is not a callable."
        )
