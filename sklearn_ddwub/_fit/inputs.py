"""Read the arguments of ``fit`` and ``score``: check the rows, and route the keywords."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from .._integrations import Callbacks
from .._internals import takes_weights
from .._search import (
    SINGLE,
    Candidate,
    Data,
    Rows,
    Scoring,
    count_rows,
    list_families,
    one_of_each_structure,
    usual_metric,
)
from .._tables import check_row_order, read_groups
from ..exceptions import warn
from .settings import Settings


class Routed(NamedTuple):
    """The keyword arguments of ``fit``, by where they go. ``score`` is keyed by metric."""

    fit: dict[str, Any]
    score: dict[str, dict[str, Any]]
    split: dict[str, Any]
    groups: Any


@dataclass(frozen=True)
class FitArguments:
    """What was passed to ``fit``. There is a ``router`` only if metadata routing is enabled."""

    X: Any
    y: Any
    X_holdout: Any
    y_holdout: Any
    subgroups: Any
    params: dict[str, Any]
    router: MetadataRouter | None
    callbacks: Callbacks

    def route(self, scoring: Scoring, estimator: Any) -> Routed:
        """Route the keyword arguments as ``GridSearchCV`` does."""
        groups = self.params.get("groups")
        if self.router is None:
            fit = {name: value for name, value in self.params.items() if name != "groups"}
            weights = fit.get("sample_weight")
            score = {
                metric: {"sample_weight": weights}
                for metric, scorer in scoring.scorers.items()
                if weights is not None and _gets_weights(metric, scorer or estimator.score)
            }
            return Routed(fit, score, {"groups": groups}, groups)

        routed = process_routing(self.router, "fit", **self.params)
        keys = [key for key, _ in self.router if key.startswith("estimator")]
        fit, *others = (dict(routed[key]["fit"]) for key in keys)
        if any(other.keys() != fit.keys() for other in others):
            raise ValueError(
                "The estimators request different metadata in `fit`. Make their set_fit_request "
                "calls agree, or search them separately."
            )
        score = {metric: dict(routed[_scorer_key(metric)]["score"]) for metric in scoring.scorers}
        split = dict(routed["splitter"]["split"])
        return Routed(fit, score, split, split.get("groups", groups))

    def route_to_baseline(self, baseline: Any) -> dict[str, Any]:
        """Give a baseline the keywords that it requests, or without routing those that it names."""
        if baseline is None or isinstance(baseline, FrozenEstimator):
            return {}
        if self.router is not None:
            return dict(process_routing(self.router, "fit", **self.params)["baseline"]["fit"])
        steps = tuple(f"{step}__" for step in getattr(baseline, "named_steps", ()))
        own = {
            name: value
            for name, value in self.params.items()
            if name.startswith(steps) or has_fit_parameter(baseline, name)
        }
        others = {name: value for name, value in self.params.items() if name not in own}
        return _for_last_step(baseline, others) | own

    def data(self, routed: Routed) -> Data:
        """Gather the rows with the parameters that have a value for each."""
        rows = _checked_rows(self.X, self.y, routed)
        _check_order("groups", routed.groups, X=self.X, y=self.y)
        if self.X_holdout is None and self.y_holdout is None:
            _check_order("subgroups", self.subgroups, X=self.X, y=self.y)
            return Data(rows, None)
        if self.X_holdout is None or (self.y_holdout is None) != (self.y is None):
            raise ValueError("Give `X_holdout` and `y_holdout` together, just as `X` and `y`.")
        given = Rows.checked(self.X_holdout, self.y_holdout, ("X_holdout", "y_holdout"))
        _check_order("subgroups", self.subgroups, X_holdout=given.X, y_holdout=given.y)
        # A parameter with a value for each row of X says nothing of these rows.
        score_params = {
            metric: {key: value for key, value in params.items() if count_rows(value) != len(rows)}
            for metric, params in rows.score_params.items()
        }
        return Data(rows, replace(given, score_params=score_params))


@dataclass(frozen=True)
class Inputs:
    """The settings and arguments, checked. ``estimators`` has one of each structure."""

    settings: Settings
    arguments: FitArguments
    candidates: list[Candidate]
    estimators: list[Any]
    task: str | None
    scoring: Scoring
    data: Data
    split_params: dict[str, Any]
    seed: int
    # The labels as given. Even groups of one row each, which `data` may lack, say what is related.
    groups: Any
    has_winner: bool

    @property
    def are_classes(self) -> bool:
        """Whether the targets are class labels."""
        return self.task == "classifier"

    def is_weighted(self, rows: Rows) -> bool:
        """Tell whether the score that selects is weighted on these rows."""
        return bool(rows.score_params.get(self.scoring.key_of(self.settings.deciding_metric)))


def read_inputs(settings: Settings, arguments: FitArguments) -> Inputs:
    """Check the settings and the arguments, each on its own and together."""
    settings.check()
    candidates = settings.candidates()
    estimators = one_of_each_structure(candidates)
    scoring = Scoring.checked(settings.sklearn_scoring, *estimators)
    has_winner = not scoring.several or settings.selects_among(list(scoring.scorers))
    task = _task_of(estimators)
    routed = arguments.route(scoring, estimators[0])
    data = arguments.data(routed)
    _check_data_suits(data, estimators, task)
    if settings.ensemble:
        data = data_to_blend(data, estimators, task, settings)
    seed = settings.draw_seed()
    baseline = settings.named_baseline[1]
    arguments.callbacks.look_in(estimators if baseline is None else [*estimators, baseline])
    has_use_for_holdout = data.given_holdout is not None or settings.prior is not None
    if settings.holdout is None and has_use_for_holdout:
        raise ValueError(
            "holdout=None holds out no rows, so `X_holdout` and `prior` have no use. Leave "
            "them out, or leave `holdout` out."
        )
    return Inputs(
        settings=settings,
        arguments=arguments,
        candidates=candidates,
        estimators=estimators,
        task=task,
        scoring=scoring,
        data=data,
        split_params=routed.split,
        seed=seed,
        groups=routed.groups,
        has_winner=has_winner,
    )


def without_trivial_groups(inputs: Inputs) -> Inputs:
    """Take groups of one row each for plain rows. A splitter of the user's still gets them."""
    rows = inputs.data.rows
    if rows.groups is None or rows.groups.max() + 1 < len(rows):
        return inputs
    data = replace(inputs.data, rows=replace(rows, groups=None))
    is_splitter = hasattr(inputs.settings.cv, "split")
    return replace(inputs, data=data, split_params=inputs.split_params if is_splitter else {})


def _task_of(estimators: list[Any]) -> str | None:
    """Tell whether the candidates are classifiers, regressors or neither."""
    tasks = {get_tags(estimator).estimator_type for estimator in estimators}
    if {"classifier", "regressor"} <= tasks:
        raise ValueError(
            "The candidates mix classifiers and regressors. Search one kind at a time."
        )
    return next(iter(tasks & {"classifier", "regressor"}), None)


def add_routes(router: MetadataRouter, settings: Settings) -> MetadataRouter:
    """Add the consumers of metadata: the estimators, the scorers and the splitter."""
    families = list_families(settings.estimator, settings.grid)
    fit_to = {to: MethodMapping().add(caller="fit", callee=to) for to in ("fit", "score", "split")}
    fit_to["score"].add(caller="score", callee="score")
    for position, family in enumerate(families):
        key = f"estimator_{position}" if position else "estimator"
        router.add(method_mapping=fit_to["fit"], **{key: family.estimator})
    if not isinstance(baseline := settings.named_baseline[1], FrozenEstimator | None):
        router.add(method_mapping=fit_to["fit"], baseline=baseline)
    first = families[0].estimator
    for metric, scorer in Scoring.checked(settings.sklearn_scoring, first).public(first).items():
        router.add(method_mapping=fit_to["score"], **{_scorer_key(metric): scorer})
    return router.add(method_mapping=fit_to["split"], splitter=settings.cv)


def route_score(
    router: MetadataRouter | None, metric: str, params: dict[str, Any]
) -> dict[str, Any]:
    """Route the keyword arguments of ``score``."""
    if router is not None:
        return dict(process_routing(router, "score", **params)[_scorer_key(metric)]["score"])
    if extra := set(params) - {"sample_weight"}:
        raise ValueError(
            f"Passing {sorted(extra)} to `score` is only supported if "
            "enable_metadata_routing=True, which you can set with sklearn.set_config."
        )
    return params


def _scorer_key(metric: str) -> str:
    return "scorer" if metric == SINGLE else f"scorer_{metric}"


def _gets_weights(metric: str, scorer: Any) -> bool:
    if not (takes := takes_weights(scorer)):
        name = scorer if metric == SINGLE else f"{metric}={scorer}"
        message = f"The scoring {name} does not support sample_weight, so it is not weighted."
        warn(message)
    return takes


def _for_last_step(baseline: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Readdress what the candidates' model gets, as the baseline's has another step name."""
    if not isinstance(baseline, Pipeline):
        return {}
    step, model = baseline.steps[-1]
    given = {name.partition("__")[2]: value for name, value in params.items() if "__" in name}
    return {
        f"{step}__{name}": value for name, value in given.items() if has_fit_parameter(model, name)
    }


def _check_order(name: str, columns: Any, **sides: Any) -> None:
    """Compare with the index of the features, or if they have none with that of the targets."""
    for side, rows in sides.items():
        if isinstance(rows, pd.Series | pd.DataFrame):
            check_row_order(name, columns, rows, side)
            return


def _checked_rows(X: Any, y: Any, routed: Routed) -> Rows:
    rows = Rows.checked(X, y)
    for name, value in {"groups": routed.groups, **routed.fit}.items():
        per_row = name == "groups" or name.endswith("sample_weight")
        if per_row and count_rows(value) not in (None, len(rows)):
            raise ValueError(
                f"`{name}` has {count_rows(value)} values and X has {len(rows)} rows. "
                "Give one for each row."
            )
    groups = read_groups(routed.groups, len(rows))
    return replace(rows, fit_params=routed.fit, score_params=routed.score, groups=groups)


def _check_data_suits(data: Data, estimators: list[Any], task: str | None) -> None:
    """Refuse data that the candidates, or the hold-out, cannot work with."""
    rows, given = data.rows, data.given_holdout
    tags = [get_tags(estimator) for estimator in estimators]
    if rows.y is None and task and all(tag.target_tags.required for tag in tags):
        raise ValueError(f"This {task} requires y to be passed, but the target y is None.")
    shape = getattr(rows.X, "shape", None)
    trainable = not isinstance(estimators[0], FrozenEstimator)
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


def data_to_blend(data: Data, estimators: list[Any], task: str | None, settings: Settings) -> Data:
    """Refuse what a voting estimator cannot combine, and flatten a column of targets as it does."""
    rows = data.rows
    shape = () if rows.y is None else np.shape(rows.y)
    is_single = shape in ((len(rows),), (len(rows), 1))
    if not (task and is_single) or (task == "classifier" and rows.labels is None):
        raise ValueError(
            "ensemble=True needs classifiers with one label for each row, or regressors with one "
            "number. Leave `ensemble` out."
        )
    if any(get_tags(estimator).input_tags.pairwise for estimator in estimators):
        raise ValueError(
            "ensemble=True cannot blend models of a precomputed kernel or distance. Pass the "
            "features themselves, or leave `ensemble` out."
        )
    if settings.scoring is None and not all(map(usual_metric, estimators)):
        raise ValueError(
            "ensemble=True compares a blend with the candidates, so it cannot use a `score` method "
            "of their own. Name the score in `scoring`."
        )
    return replace(data, rows=replace(rows, y=np.ravel(rows.y))) if len(shape) == 2 else data
