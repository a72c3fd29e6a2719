"""Send the keyword arguments of ``fit`` and ``score`` to the estimator, scorers and splitter."""

from inspect import signature
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._search.candidates import list_families
from .._search.scoring import SINGLE, Scoring, is_made_scorer, warn_of_ignored_weights


class Routed(NamedTuple):
    """The keyword arguments of ``fit``, by where they go. ``score`` is keyed by metric."""

    fit: dict[str, Any]
    score: dict[str, dict[str, Any]]
    split: dict[str, Any]
    groups: Any


def _routing_is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _estimator_key(position: int) -> str:
    return f"estimator_{position}" if position else "estimator"


def _scorer_key(metric: str) -> str:
    return "scorer" if metric == SINGLE else f"scorer_{metric}"


def build_router(selector: Any) -> MetadataRouter:
    """Describe the selector's consumers of metadata; it takes ``groups`` itself."""
    families = list_families(selector.estimator, selector.param_grid)
    fit_to = {to: MethodMapping().add(caller="fit", callee=to) for to in ("fit", "score", "split")}
    fit_to["score"].add(caller="score", callee="score")
    router = MetadataRouter(owner=type(selector).__name__).add_self_request(selector)
    for position, family in enumerate(families):
        router.add(method_mapping=fit_to["fit"], **{_estimator_key(position): family.estimator})
    first = families[0].estimator
    for metric, scorer in Scoring.checked(selector.scoring, first).public(first).items():
        router.add(method_mapping=fit_to["score"], **{_scorer_key(metric): scorer})
    return router.add(method_mapping=fit_to["split"], splitter=selector.cv)


def route_fit(selector: Any, scoring: Scoring, specimen: Any, params: dict[str, Any]) -> Routed:
    """Route the keyword arguments of ``fit`` as ``GridSearchCV`` does."""
    if not _routing_is_on():
        fit = {name: value for name, value in params.items() if name != "groups"}
        weights = fit.get("sample_weight")
        score = {
            metric: {"sample_weight": weights}
            for metric, scorer in scoring.scorers.items()
            if weights is not None and _takes_weights(scorer or specimen.score)
        }
        return Routed(fit, score, {"groups": params.get("groups")}, params.get("groups"))

    routed = process_routing(selector, "fit", **params)
    n_families = len(list_families(selector.estimator, selector.param_grid))
    fit, *others = (dict(routed[_estimator_key(n)]["fit"]) for n in range(n_families))
    if any(other.keys() != fit.keys() for other in others):
        raise ValueError(
            "The estimators request different metadata in `fit`. Make their set_fit_request "
            "calls agree, or search them separately."
        )
    score = {metric: dict(routed[_scorer_key(metric)]["score"]) for metric in scoring.scorers}
    split = dict(routed["splitter"]["split"])
    return Routed(fit, score, split, split.get("groups", params.get("groups")))


def _takes_weights(scorer: Any) -> bool:
    if is_made_scorer(scorer) or "sample_weight" in signature(scorer).parameters:
        return True
    warn_of_ignored_weights(scorer)
    return False


def route_score(selector: Any, metric: str, params: dict[str, Any]) -> dict[str, Any]:
    """Route the keyword arguments of ``score``."""
    if _routing_is_on():
        return dict(process_routing(selector, "score", **params)[_scorer_key(metric)]["score"])
    if extra := set(params) - {"sample_weight"}:
        raise ValueError(
            f"Passing {sorted(extra)} to `score` is only supported if "
            "enable_metadata_routing=True, which you can set with sklearn.set_config."
        )
    return params
