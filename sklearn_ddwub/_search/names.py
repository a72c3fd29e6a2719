"""Name the candidates briefly, but so that different ones can be told apart."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

_DIGITS = 4
# A float as short as this is shown whole, so that 12345.0 does not become 12340.0.
_LONGEST_WHOLE = 8
_LONG_FLOAT = re.compile(r"(?<![\w.])\d+\.\d{5,}(?:e[+-]\d+)?")
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int)\d+\(([^()]*)\)")

# The user's label if there is one, an estimator, and the parameters to set on it.
Entry = tuple[str | None, Any, Mapping[str, Any]]


def name_all(entries: Sequence[Entry]) -> list[str]:
    """Name each entry. Those whose brief names are the same get more digits, then everything."""
    brief = _Namer(_DIGITS)
    names = [brief.name(*entry) for entry in entries]
    for longer in (_Namer(2 * _DIGITS).name, _in_full):
        counts = Counter(names)
        if len(counts) == len(names):
            break
        redone = {i: longer(*entries[i]) for i, name in enumerate(names) if counts[name] > 1}
        variants = Counter(name for name, _ in {(names[i], new) for i, new in redone.items()})
        # Repeats of one candidate gain nothing from a longer name, unless a still longer one helps.
        names = [redone[i] if variants[name] > 1 else name for i, name in enumerate(names)]
    return names


def brief_name(estimator: Any) -> str:
    """Name one estimator."""
    return _Namer(_DIGITS).name(None, estimator, {})


class _Slot(int):
    """Stands for the value at this position among the parameters."""


class _Namer:
    """Writes names with floats of so many `digits`. What candidates share is worked out once."""

    def __init__(self, digits: int) -> None:
        self._digits = digits
        self._texts: dict[int, str] = {}
        self._forms: dict[tuple[Any, ...], str] = {}

    def name(self, label: str | None, estimator: Any, params: Mapping[str, Any]) -> str:
        if (form := self._forms.get(key := (label, id(estimator), *params))) is None:
            form = self._forms[key] = self._form(label, estimator, list(params))
        if form:
            return form.format(*map(self._value, params.values()))
        return self._written(label, estimator, params)

    def _form(self, label: str | None, estimator: Any, keys: list[str]) -> str:
        """Return a format string for the values, or "" if they replace steps of a pipeline."""
        if isinstance(estimator, Pipeline) and any(step in keys for step, _ in estimator.steps):
            return ""
        text = self._written(label, estimator, {key: _Slot(i) for i, key in enumerate(keys)})
        return re.sub("\0(\\d+)\0", r"{\1}", text.replace("{", "{{").replace("}", "}}"))

    def _written(self, label: str | None, estimator: Any, params: Mapping[str, Any]) -> str:
        if not params:
            return label or self._value(estimator)
        if not label and isinstance(estimator, Pipeline):
            return self._pipeline(estimator, params)
        settings = self._settings(estimator, params)
        if not label and isinstance(estimator, FixedThresholdClassifier):
            settings = self._thresholded(estimator.estimator, params) + settings
        return f"{label or type(estimator).__name__}({settings})"

    def _thresholded(self, model: Any, params: Mapping[str, Any]) -> str:
        """Name the model behind a threshold, without settings that `params` may replace."""
        if "estimator" in params:
            return ""
        if any(key.startswith("estimator__") for key in params):
            return f"{type(_thawed(model)).__name__}, "
        return f"{self._value(model)}, "

    def _pipeline(self, pipeline: Pipeline, params: Mapping[str, Any]) -> str:
        """Join the steps, each with its own parameters: "PCA(n_components=5) + SVC(C=10)"."""
        nested: dict[str, dict[str, Any]] = {step: {} for step, _ in pipeline.steps}
        for key, value in params.items():
            step, _, rest = key.partition("__")
            if step not in nested:
                return f"{type(pipeline).__name__}({self._settings(pipeline, params)})"
            if rest:
                nested[step][rest] = value
        parts = []
        for step, default in pipeline.steps:
            part, own = params.get(step, default), nested[step]
            if part is None or isinstance(part, str):  # "passthrough"
                continue
            if step in params and own:
                given = self._value(part).removesuffix(")")
                comma = "" if given.endswith("(") else ", "
                parts.append(f"{given}{comma}{self._settings(part, own)})")
            elif own or step in params or step == pipeline.steps[-1][0]:
                parts.append(self._written(None, part, own))
            else:
                parts.append(type(_thawed(part)).__name__)
        return " + ".join(parts) or type(pipeline).__name__

    def _settings(self, estimator: Any, params: Mapping[str, Any]) -> str:
        values = (f"\0{v}\0" if isinstance(v, _Slot) else self._value(v) for v in params.values())
        return ", ".join(map("{}={}".format, _without_prefixes(estimator, list(params)), values))

    def _value(self, value: Any) -> str:
        # The entries keep every value alive, so no id is used twice.
        if (text := self._texts.get(id(value))) is None:
            text = self._texts[id(value)] = self._describe(_thawed(value))
        return text

    def _describe(self, value: Any) -> str:
        if isinstance(value, float | np.floating):
            return self._rounded(str(value))
        if isinstance(value, Pipeline):
            return self._pipeline(value, {})
        if isinstance(value, str | int):
            return _whole(value)
        text = _NUMPY_SCALAR.sub(r"\1", _whole(value))
        return _LONG_FLOAT.sub(lambda found: self._rounded(found[0]), text)

    def _rounded(self, text: str) -> str:
        if len(text) <= _LONGEST_WHOLE:
            return text
        return repr(float(f"{float(text):.{self._digits}g}"))


def _without_prefixes(estimator: Any, keys: list[str]) -> list[str]:
    """Keep the last part of each nested key, unless that could be taken for another parameter."""
    lasts = [str(key).rpartition("__")[2] for key in keys]
    taken = getattr(estimator, "__dict__", ())
    return [
        last if lasts.count(last) == 1 and last not in taken else key
        for key, last in zip(keys, lasts, strict=True)
    ]


def _in_full(label: str | None, estimator: Any, params: Mapping[str, Any]) -> str:
    if not params:
        return label or _whole(estimator)
    settings = ", ".join(f"{key}={_whole(value)}" for key, value in params.items())
    return f"{label or type(estimator).__name__}({settings})"


def _whole(value: Any) -> str:
    return repr(str(value)) if isinstance(value, str) else " ".join(str(_thawed(value)).split())


def _thawed(value: Any) -> Any:
    return value.estimator if isinstance(value, FrozenEstimator) else value
