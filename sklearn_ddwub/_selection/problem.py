"""Fix everything about a search before any candidate is fitted.

The guarantee needs the loss, the candidates and the rule that picks the winner to be settled
without the held-out rows. This is where they are settled.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._search.candidates import Candidate, build_specimens, list_candidates
from .._search.rows import Data, Indices, Rows, count_rows, take_rows
from .._search.scoring import SINGLE, Scoring, usual_metric
from .._search.splits import Layout, plan_splits
from ..certificate._issue import check_request
from ..losses._target import Target, choose_target
from .parameters import check_parameters, draw_seed
from .routing import Routed, route_fit

Rule = Literal["least-loss", "other", "prior", "preselected"]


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
    target: Target | None
    truth: Any
    holdout_groups: Indices | None
    weighted: bool
    rule: Rule
    prior: NDArray[np.float64] | None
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
    task = _task(specimens)
    routed = route_fit(selector, scoring, specimens[0], params)
    rows, given = _training_rows(X, y, routed), _holdout_rows(X_holdout, y_holdout, y)
    n_frozen = sum(candidate.recipe.is_frozen for candidate in candidates)
    _check_rows(rows, given, specimens, task)
    _check_frozen(n_frozen, len(candidates), cv=selector.cv, holdout_given=given is not None)

    seed = draw_seed(selector.random_state)
    layout = plan_splits(
        rows,
        cv=selector.cv,
        split_params=routed.split,
        holdout=selector.holdout,
        holdout_given=given is not None,
        only_frozen=n_frozen == len(candidates),
        classifier=is_classifier(selector),
        seed=seed,
    )
    data = Data(rows, given and _with_shared_params(given, rows), [*layout.folds, layout.holdout])

    held_out = replace(data, rows=replace(rows, X=np.arange(len(rows)))).test_rows(-1)
    target = _target(selector, scoring, metric, task, specimens, data)
    truth = None
    if target:
        try:
            truth = target.prepare(held_out.y)
        except ValueError:
            if target.is_the_score or selector.loss is not None:
                raise
            target = None  # the user's own score may well understand such targets
    weighted = bool(held_out.score_params.get(scoring.key_of(metric)))
    by_loss = bool(target and target.is_the_score and not weighted and not callable(selector.refit))
    rule = _rule(
        selector, by_loss=by_loss, has_loss=target is not None, has_folds=bool(layout.folds)
    )
    prior = check_request(
        target,
        delta=selector.delta,
        bound=selector.bound,
        rule=rule,
        n_candidates=len(candidates),
        prior=selector.prior,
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
        rule=rule,
        prior=prior,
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


def _task(specimens: list[Any]) -> str | None:
    tasks = {get_tags(specimen).estimator_type for specimen in specimens}
    if {"classifier", "regressor"} <= tasks:
        raise ValueError(
            "The candidates mix classifiers and regressors. Search one kind at a time."
        )
    return next(iter(tasks & {"classifier", "regressor"}), None)


def _training_rows(X: Any, y: Any, routed: Routed) -> Rows:
    rows, groups = Rows.checked(X, y), None
    for name, value in {"groups": routed.groups, **routed.fit}.items():
        per_row = name == "groups" or name.endswith("sample_weight")
        if per_row and count_rows(value) not in (None, len(rows)):
            raise ValueError(
                f"`{name}` has {count_rows(value)} values and X has {len(rows)} rows. "
                "Give one for each row."
            )
    if routed.groups is not None:
        groups, _ = pd.factorize(np.asarray(routed.groups).ravel())
        if len(groups) != len(rows) or groups.min() < 0:
            raise ValueError("`groups` must hold one label for each row, with none missing.")
    return replace(rows, fit_params=routed.fit, score_params=routed.score, groups=groups)


def _holdout_rows(X_holdout: Any, y_holdout: Any, y: Any) -> Rows | None:
    if X_holdout is None and y_holdout is None:
        return None
    if X_holdout is None or (y_holdout is None) != (y is None):
        raise ValueError("Give `X_holdout` and `y_holdout` together, just as `X` and `y`.")
    return Rows.checked(X_holdout, y_holdout, ("X_holdout", "y_holdout"))


def _with_shared_params(given: Rows, rows: Rows) -> Rows:
    """Score the user's held-out rows with the parameters that do not belong to rows of X."""
    score_params = {
        metric: {name: value for name, value in params.items() if count_rows(value) != len(rows)}
        for metric, params in rows.score_params.items()
    }
    return replace(given, score_params=score_params)


def _check_rows(rows: Rows, given: Rows | None, specimens: list[Any], task: str | None) -> None:
    tags = [get_tags(specimen) for specimen in specimens]
    if rows.y is None and task and all(tag.target_tags.required for tag in tags):
        raise ValueError(f"This {task} requires y to be passed, but the target y is None.")
    shape = getattr(rows.X, "shape", None)
    trainable = not isinstance(specimens[0], FrozenEstimator)
    if trainable and not rows.is_square and all(tag.input_tags.pairwise for tag in tags):
        raise ValueError("X should be a square kernel matrix, as an array or a sparse matrix.")
    if given is None:
        return
    if rows.groups is not None:
        raise ValueError(
            "`groups` cannot be used with `X_holdout`, whose groups are unknown. Pass all rows as "
            "X, and whole groups will be held out."
        )
    if shape and (held_shape := getattr(given.X, "shape", shape))[1:] != shape[1:]:
        raise ValueError(
            f"X has shape {shape} and X_holdout {held_shape}. Give the same columns. In a "
            "Pipeline, X_holdout has not been through earlier steps unless in `transform_input`."
        )


def _check_frozen(n_frozen: int, n_candidates: int, *, cv: Any, holdout_given: bool) -> None:
    if n_frozen == n_candidates and cv is not None:
        raise ValueError("Frozen candidates are not trained, so `cv` has no use. Leave it out.")
    if 0 < n_frozen < n_candidates and not holdout_given:
        raise ValueError(
            "Frozen and trainable candidates are mixed, so it is unclear which rows are new to all "
            "of them. Pass those rows as `X_holdout` and `y_holdout`."
        )


def _target(
    selector: Any,
    scoring: Scoring,
    metric: str | None,
    task: str | None,
    specimens: list[Any],
    data: Data,
) -> Target | None:
    if data.rows.y is None:
        return None
    scorer = scoring.scorers.get(scoring.key_of(metric))
    if scorer is None and not all(map(usual_metric, specimens)):  # a `score` of its own
        scorer = scoring.public(specimens[0]).get(SINGLE)
    train = data.splits[-1].train
    return choose_target(
        loss=selector.loss,
        scorer=scorer,
        task=task,
        y_train=take_rows(data.rows.y, train) if len(train) else None,
        classes=None if len(train) else getattr(specimens[0], "classes_", None),
        grouped=data.rows.groups is not None,
    )


def _rule(selector: Any, *, by_loss: bool, has_loss: bool, has_folds: bool) -> Rule:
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
    if has_folds:
        return "prior" if by_loss else "preselected"
    if selector.prior is not None:
        return "prior"
    return "least-loss" if by_loss else "other"
