"""Judge the pipeline steps that ran before the selector, and so saw the held-out rows.

A step is handed an array and nothing else, so the call stack is the only witness. It does not show
steps that the user ran beforehand, pipelines that are not scikit-learn's or derived from it, or
a pipeline in another thread or process.

Tags do not say which steps look at the targets, and one that does not can still leak: PCA on
thousands of columns makes most bounds false. So only what is known to be harmless passes.
"""

import inspect
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from .._search import fit_after_steps
from .findings import Findings

_FROZEN = "The frozen models were trained and tuned without the held-out rows; that is not checked."

_FEW_STATISTICS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OneHotEncoder,
    preprocessing.PolynomialFeatures,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
    SimpleImputer,
)
_INPUT_SHAPE = {"n_features_in_", "feature_names_in_"}
_FITTING = ("fit", "fit_transform", "fit_predict", "fit_resample", "_fit")


class _Leak(Enum):
    """What a step means for the guarantee."""

    FROZEN = auto()
    SLIGHT = auto()
    UNKNOWN = auto()


class _Upstream(NamedTuple):
    steps: list[Any]
    transform_input: Any


def _upstream() -> Iterator[_Upstream]:
    seen = set()
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is fit_after_steps.__code__:  # an outer selector took the pipeline apart
            yield _Upstream(list(frame.f_locals["earlier_steps"]), None)
        elif frame.f_code.co_name in _FITTING:
            pipeline = frame.f_locals.get("self")
            if isinstance(pipeline, Pipeline) and id(pipeline) not in seen:
                seen.add(id(pipeline))
                # Without a loop index this is the last step; if not, we only judge too many.
                earlier = pipeline.steps[: frame.f_locals.get("step_idx", -1)]
                yield _Upstream([step for _, step in earlier], pipeline.transform_input)


def check_pipelines(findings: Findings, *, holdout_given: bool) -> None:
    """Judge the steps that have been fitted on the rows that the selector receives."""
    pipelines = list(_upstream())
    leaks = dict.fromkeys(
        leak for pipeline in pipelines for step in pipeline.steps for leak in _leaks_of(step)
    )
    if any(leak is _Leak.FROZEN for leak, _ in leaks):
        findings.remarks.append(_FROZEN)
    if holdout_given:
        for pipeline in pipelines:
            _check_holdout_is_transformed(pipeline)
        return
    findings.approximate += [
        f"{name} was fitted on the held-out rows too"
        for leak, name in leaks
        if leak is _Leak.SLIGHT
    ]
    if names := [name for leak, name in leaks if leak is _Leak.UNKNOWN]:
        findings.objections.append(
            f"Earlier pipeline steps ({', '.join(names)}) were fitted on the held-out rows too, "
            "which can make a bound false. Put the pipeline inside the selector, as "
            "DDWUBSelector(pipeline, grid), or let make_certified_pipeline(*steps, selector) do it."
        )


def _check_holdout_is_transformed(pipeline: _Upstream) -> None:
    # A sampler changes the training rows only, so held-out rows are right to pass it by.
    changing = [
        type(step).__name__
        for step in pipeline.steps
        if hasattr(step, "transform") and not hasattr(step, "fit_resample")
    ]
    if changing and "X_holdout" not in (pipeline.transform_input or ()):
        raise ValueError(
            f"X has been through {', '.join(changing)}, but X_holdout has not. Use "
            'Pipeline(..., transform_input=["X_holdout"]) with metadata routing enabled, or put '
            "the steps inside the selector with make_certified_pipeline(*steps, selector)."
        )


def _leaks_of(step: Any) -> Iterator[tuple[_Leak, str]]:
    """Yield each part of a step that is not exact, with its class's name."""
    kind = type(step)
    if step is None or isinstance(step, str):
        return
    if isinstance(step, FrozenEstimator):
        yield _Leak.FROZEN, kind.__name__
    elif (parts := _parts(step)) is not None:
        for part in parts:
            yield from _leaks_of(part)
    elif not _learns_nothing(step):
        slight = kind in _FEW_STATISTICS and not _groups_rare_categories(step)
        yield (_Leak.SLIGHT if slight else _Leak.UNKNOWN), kind.__name__


def _parts(step: Any) -> list[Any] | None:
    kind = type(step)
    if isinstance(step, Pipeline) and kind.__module__ in ("sklearn.pipeline", "imblearn.pipeline"):
        return [part for _, part in step.steps]
    if kind is FeatureUnion:
        return [part for _, part in step.transformer_list]
    if kind is ColumnTransformer:
        columns = [chosen for _, _, chosen in step.transformers]
        if not any(callable(c) and type(c) is not make_column_selector for c in columns):
            return [part for _, part, _ in step.transformers] + [step.remainder]
    return None


def _groups_rare_categories(step: Any) -> bool:
    return any(getattr(step, name, None) for name in ("min_frequency", "max_categories"))


def _learns_nothing(step: Any) -> bool:
    kind = type(step)
    if kind in (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder):
        return not isinstance(step.categories, str) and not _groups_rare_categories(step)
    if kind is CountVectorizer:
        return step.vocabulary is not None
    if hasattr(step, "fit_resample") or not hasattr(step, "__sklearn_tags__"):
        return False
    # The tag speaks for the class that set it; a subclass with its own `fit` merely inherits it.
    declares, fits = (_defined_in(kind, name) for name in ("__sklearn_tags__", "fit"))
    learnt = {name for name in vars(step) if name.endswith("_")} - _INPUT_SHAPE
    return not get_tags(step).requires_fit and issubclass(declares, fits) and not learnt


def _defined_in(kind: type, method: str) -> type:
    return next((base for base in kind.__mro__ if method in vars(base)), object)


def check_frozen_parts(findings: Findings, estimators: list[Any]) -> None:
    """Remark on candidates that are, or contain, a model that was trained beforehand."""
    parts = (part for each in estimators for part in (each, *each.get_params().values()))
    if _FROZEN not in findings.remarks and any(isinstance(p, FrozenEstimator) for p in parts):
        findings.remarks.append(_FROZEN)
