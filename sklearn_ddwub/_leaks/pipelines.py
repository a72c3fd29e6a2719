"""Judge the pipelines and wrappers that call the selector, and so saw the held-out rows.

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

import numpy as np
from sklearn import preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import BaggingClassifier, StackingClassifier, StackingRegressor
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_validate
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from .._findings import Findings
from .._search import Rows, fit_after_steps, fit_on
from .._tables import Indices, Mask, Table, UnreadableError
from .models import FROZEN_REMARK
from .scalers import follows_extremes, held_out_rows_set_scale

_PUT_INSIDE = (
    "Put the pipeline inside the selector, as DDWUBSelector(pipeline, grid), or let "
    "make_certified_pipeline(*steps, selector) do it."
)
_FEW_STATISTICS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PolynomialFeatures,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
    SimpleImputer,
)
_INPUT_SHAPE = {"n_features_in_", "feature_names_in_"}
_FITTING = ("fit", "fit_transform", "fit_predict", "fit_resample", "_fit")
_FIT_ON_PARTS = (
    cross_validate.__module__,
    CalibratedClassifierCV.__module__,
    BaggingClassifier.__module__,
    fit_after_steps.__module__,
    fit_on.__module__,
)
# scikit-learn's wrappers that shape the rows by their own earlier fits, held-out rows included.
_SHAPING_WRAPPERS = {
    "SelfTrainingClassifier": "invents some of the labels",
    "RANSACRegressor": "passes on only the rows that a model fits well",
    "RFE": "chooses the columns with the help of the held-out rows",
}


class _Leak(Enum):
    """What a step means for the guarantee."""

    FROZEN = auto()
    # Exact unless a category occurs in the held-out rows alone.
    CATEGORIES = auto()
    SLIGHT = auto()
    # Slight unless the held-out rows set the scale.
    SCALE = auto()
    UNKNOWN = auto()


class _Upstream(NamedTuple):
    steps: list[Any]
    transform_input: Any


class Callers:
    """What is being fitted further up the call stack.

    ``resample`` tells whether a bagging ensemble has drawn the rows with replacement, and
    ``refit_on_parts`` whether that, or a search or cross-validation, fits on some of the rows.
    """

    def __init__(self) -> None:
        self.resample = self.refit_on_parts = False
        self._pipelines: list[_Upstream] = []
        self._wrappers: dict[str, str] = {}
        self._stack: str | None = None
        seen: set[int] = set()
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:
            self.refit_on_parts |= frame.f_globals.get("__name__") in _FIT_ON_PARTS
            if frame.f_code is fit_after_steps.__code__:  # an outer selector took a pipeline apart
                self._pipelines.append(_Upstream(list(frame.f_locals["earlier_steps"]), None))
            elif frame.f_code.co_name == "_parallel_build_estimators":
                self.resample |= bool(getattr(frame.f_locals.get("ensemble"), "bootstrap", False))
            elif frame.f_code.co_name in _FITTING:
                caller = frame.f_locals.get("self")
                if id(caller) not in seen:
                    seen.add(id(caller))
                    # Without a loop index this is the last step; if not, we only judge too many.
                    self._add(caller, frame.f_locals.get("step_idx", -1))
                    if _fits_final_estimator(caller, seen):
                        self._stack = type(caller).__name__

    def _add(self, caller: Any, position: int) -> None:
        if isinstance(caller, Pipeline):
            earlier = [step for _, step in caller.steps[:position]]
            self._pipelines.append(_Upstream(earlier, caller.transform_input))
        for base in type(caller).__mro__:
            if base.__module__.startswith("sklearn.") and base.__name__ in _SHAPING_WRAPPERS:
                self._wrappers[type(caller).__name__] = _SHAPING_WRAPPERS[base.__name__]

    def check(self, findings: Findings, rows: Rows, train: Indices, *, holdout_given: bool) -> None:
        """Judge what has been fitted on the rows that the selector receives."""
        steps = [step for pipeline in reversed(self._pipelines) for step in pipeline.steps]
        leaks = dict.fromkeys(leak for step in steps for leak in _leaks_of(step))
        if any(leak is _Leak.FROZEN for leak, _ in leaks):
            findings.remarks.append(FROZEN_REMARK)
        findings.objections += [
            f"{name} is wrapped around the selector and {fault}, so a bound would be false. Put "
            f"it inside, as DDWUBSelector({name}(model), grid)."
            for name, fault in self._wrappers.items()
        ]
        if self._stack:
            findings.objections.append(
                f"The selector is in the final estimator of a {self._stack}, whose features come "
                "from models that were trained on the held-out rows, so a bound would be false. "
                f"Put the stack inside, as DDWUBSelector({self._stack}(...), grid)."
            )
        if holdout_given:
            for pipeline in self._pipelines:
                _check_holdout_is_transformed(pipeline)
            return
        findings.approximate += [
            f"{name} was fitted on the held-out rows too"
            for leak, name in leaks
            if leak is _Leak.SLIGHT
        ]
        if names := [name for leak, name in leaks if leak is _Leak.UNKNOWN]:
            findings.objections.append(
                f"Earlier pipeline steps ({', '.join(names)}) were fitted on the held-out rows "
                f"too, which can make a bound false. {_PUT_INSIDE}"
            )
        elif any(leak is _Leak.CATEGORIES for leak, _ in leaks) and _has_held_out_category(
            steps, rows, train
        ):
            findings.objections.append(
                "An earlier OneHotEncoder has learnt a category that only held-out rows have, "
                f"though a new row's would be unknown to it. {_PUT_INSIDE}"
            )
        elif names := [
            name
            for leak, name in leaks
            if leak is _Leak.SCALE and _has_held_out_scale(name, steps, rows, train)
        ]:
            findings.objections.append(
                f"An earlier {names[0]} took the scale of some columns from large values in the "
                "held-out rows. Such values in new rows would lie much further out, which can "
                f"make a bound false. {_PUT_INSIDE}"
            )


def _fits_final_estimator(caller: Any, being_fitted: set[int]) -> bool:
    """Tell a stack's final estimator from its base estimators, which get the rows as they are."""
    return (
        isinstance(caller, StackingClassifier | StackingRegressor)
        and id(getattr(caller, "final_estimator_", object())) in being_fitted
    )


def _has_held_out_category(steps: list[Any], rows: Rows, train: Indices) -> bool:
    """Look for such a category's column, which is constant in the training rows alone."""
    try:
        X = Table(rows.X)
    except UnreadableError:
        return True
    encoded = _columns_from((_Leak.CATEGORIES, "OneHotEncoder"), steps, X)
    constant = encoded & ~X.columns_that_vary(train)
    return bool(constant.any() and (constant & X.columns_that_vary(np.arange(len(X)))).any())


def _has_held_out_scale(scaler: str, steps: list[Any], rows: Rows, train: Indices) -> bool:
    try:
        scaled = np.flatnonzero(_columns_from((_Leak.SCALE, scaler), steps, Table(rows.X)))
        return bool(len(scaled)) and held_out_rows_set_scale(scaler, rows.X, scaled, train)
    except UnreadableError:
        return True


def _columns_from(source: tuple[_Leak, str], steps: list[Any], X: Table) -> Mask:
    """Mark the columns that may have come through a kind of step."""
    *earlier, last = steps
    if type(last) is not ColumnTransformer or any(source in _leaks_of(step) for step in earlier):
        return np.ones(X.shape[1], bool)
    columns = np.zeros(X.shape[1], bool)
    for name, part, _ in last.transformers_:
        columns[last.output_indices_[name]] = source in _leaks_of(part)
    return columns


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
    elif _learns_nothing(step):
        return
    elif kind is preprocessing.OneHotEncoder and not _groups_rare_categories(step):
        yield _Leak.CATEGORIES, kind.__name__
        if step.drop is not None and not _drops_only_from_pairs(step):
            yield _Leak.SLIGHT, kind.__name__  # a dropped category has no column to look at
    else:
        yield (_Leak.SLIGHT if kind in _FEW_STATISTICS else _Leak.UNKNOWN), kind.__name__
        if follows_extremes(step):
            yield _Leak.SCALE, kind.__name__


def _drops_only_from_pairs(encoder: Any) -> bool:
    return isinstance(encoder.drop, str) and encoder.drop == "if_binary"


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
    if kind in (FeatureHasher, HashingVectorizer):  # their tags say so only after 1.7.0
        return True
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
