"""Find out what a scikit-learn scorer asks of its metric.

A scorer has no public attributes, and its repr gives a function's name but not its identity, and
options without their types. So it is copied through pickle's hooks, which show the function
itself, with a recorder in that function's place; then the copy is called.
"""

import ast
import functools
import io
import pickle
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin

_SCORER = type(metrics.get_scorer("accuracy"))
_REPR = re.compile(r"make_scorer\((\w+),.*?response_method=('\w+'|\([^)]*\)|\[[^]]*\])")


@dataclass(frozen=True)
class Call:
    """A scorer's score is `sign` times ``metric(y, response, **options)``."""

    metric: str
    sign: float
    methods: tuple[str, ...]
    options: dict[str, Any]

    def has_only(self, *free: str, **fixed: Any) -> bool:
        """Return whether each option is among the `free` ones or has its `fixed` value."""
        return all(
            name in free or (name in fixed and np.ndim(value) == 0 and value == fixed[name])
            for name, value in self.options.items()
        )


def scorer_name(scorer: Any) -> str:
    """Return a short name for any scorer."""
    match = _described(scorer)
    if not match:
        return getattr(scorer, "__name__", "the scorer").replace("<lambda>", "the scorer")
    average = re.search(r"average=(?!binary)(\w+)", match.string)
    return f"{average[1]} {match[1]}" if average else match[1]


def probe(scorer: Any) -> Call | None:
    """Return the call that `scorer` makes, if it is to a function of `sklearn.metrics` itself."""
    match = _described(scorer)
    if not match or not hasattr(metrics, match[1]):
        return None
    asked = ast.literal_eval(match[2])
    methods = (asked,) if isinstance(asked, str) else tuple(asked)
    function = getattr(metrics, match[1])
    options: dict[str, Any] = {}

    @functools.wraps(function)
    def recorder(y_true: Any, response: Any, **given: Any) -> float:
        options.update(given)
        return 1.0

    copy = _copy_with(scorer, function, recorder)
    if copy is None or not all(hasattr(_StandIn, method) for method in methods):
        return None
    return Call(match[1], copy(_StandIn(), np.zeros(1), np.zeros(1)), methods, options)


def _described(scorer: Any) -> re.Match[str] | None:
    """Return the function's name and the response methods in a scikit-learn scorer's repr."""
    try:
        return _REPR.match(repr(scorer)) if type(scorer) is _SCORER else None
    except AttributeError:  # The repr fails for a callable without a name.
        return None


class _StandIn(ClassifierMixin, BaseEstimator):
    # Neither binary nor multiclass, so that a scorer looks for no label among them.
    classes_ = np.array([0.25, 0.5, 0.75])

    def predict(self, X: Any) -> Any:
        return X

    predict_proba = decision_function = predict


def _copy_with(scorer: Any, function: Any, replacement: Any) -> Any:
    """Copy `scorer` with `function` replaced; return None if it holds a mere namesake."""
    callables: list[Any] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if part is scorer or not callable(part):
                return None
            callables.append(part)
            return len(callables) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return replacement if callables[position] is function else callables[position]

    stream = io.BytesIO()
    Writer(stream).dump(scorer)
    namesakes = [part for part in callables if getattr(part, "__name__", "") == function.__name__]
    if not namesakes or any(part is not function for part in namesakes):
        return None
    return Reader(io.BytesIO(stream.getvalue())).load()
