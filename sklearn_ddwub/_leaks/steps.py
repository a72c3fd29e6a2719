"""Judge how much a pipeline step can have learnt from rows that are later held out.

Tags do not say which steps look at the targets, and one that does not can still leak: PCA on
thousands of columns makes most bounds false. So only what is known to be harmless passes.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

FROZEN = "The frozen models were trained and tuned without the held-out rows; that is not checked."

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


class Leak(Enum):
    """What a step means for the guarantee."""

    FROZEN = auto()
    SLIGHT = auto()
    UNKNOWN = auto()


def leaks_of(step: Any) -> Iterator[tuple[Leak, str]]:
    """Yield each part of a step that is not exact, with its class's name."""
    kind = type(step)
    if step is None or isinstance(step, str):
        return
    if isinstance(step, FrozenEstimator):
        yield Leak.FROZEN, kind.__name__
    elif (parts := _parts(step)) is not None:
        for part in parts:
            yield from leaks_of(part)
    elif not _learns_nothing(step):
        slight = kind in _FEW_STATISTICS and not _groups_rare_categories(step)
        yield (Leak.SLIGHT if slight else Leak.UNKNOWN), kind.__name__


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


def holds_frozen(estimator: Any) -> bool:
    """Tell whether an estimator is, or contains, one that was trained beforehand."""
    parts = (estimator, *estimator.get_params().values())
    return any(isinstance(part, FrozenEstimator) for part in parts)
