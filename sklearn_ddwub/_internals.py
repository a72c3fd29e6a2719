"""All that is read from scikit-learn's objects without a documented way to do it.

Each read fails safely: a scorer that cannot be read still selects, but it is not certified.
"""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn import metrics

_SCORER = type(metrics.get_scorer("accuracy"))
# Their wrappers check or log a call and leave its result alone. Any other wrapper may change it.
_TRANSPARENT_WRAPPERS = ("sklearn", "mlflow")


def unwrapped(function: Any) -> Any:
    """Give the function behind the wrappers that are known not to change it."""
    while hasattr(function, "__wrapped__") and package_of(function) in _TRANSPARENT_WRAPPERS:
        function = function.__wrapped__
    return function


def package_of(function: Any) -> str:
    """Name the package with a function's code. A wrapper borrows ``__module__``, but not this."""
    return str(getattr(function, "__globals__", {}).get("__name__")).partition(".")[0]


@dataclass(frozen=True)
class ScorerCall:
    """What a scorer from ``make_scorer`` computes: ``sign * function(y, response, **options)``."""

    function: Callable[..., Any]
    sign: int
    methods: tuple[str, ...]
    options: dict[str, Any]

    @classmethod
    def of(cls, scorer: Any) -> Self | None:
        """Read a scorer; None if it is of another kind."""
        if type(scorer) is not _SCORER:
            return None
        try:
            asked = scorer._response_method
            methods = (asked,) if isinstance(asked, str) else tuple(asked)
            return cls(unwrapped(scorer._score_func), scorer._sign, methods, scorer._kwargs)
        except AttributeError:
            return None

    @property
    def metric(self) -> str | None:
        """The function's name, if it is the one of that name in ``sklearn.metrics``."""
        name = getattr(self.function, "__name__", "")
        return name if self.function is unwrapped(getattr(metrics, name, None)) else None

    def has_only(self, *free: str, **fixed: Any) -> bool:
        """Tell whether each option is among the `free` ones or has its `fixed` value."""
        return all(
            name in free or (name in fixed and np.ndim(value) == 0 and value == fixed[name])
            for name, value in self.options.items()
        )


def takes_weights(scorer: Any) -> bool:
    """Tell whether ``GridSearchCV`` would pass ``sample_weight`` to a scorer or a method."""
    call = ScorerCall.of(scorer)
    return "sample_weight" in signature(call.function if call else scorer).parameters


def callbacks_on(estimator: Any) -> list[Any]:
    """List what ``set_callbacks`` has set on an estimator."""
    return list(getattr(estimator, "__dict__", {}).get("_skl_callbacks", ()))
