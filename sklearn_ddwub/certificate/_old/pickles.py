"""Read the pickles of releases 0.1.0 and 0.2.0, which name private modules.

Those modules are imitated. A name that is public today gives the public object. Any other gives a
stand-in that only keeps its state, from which the JSON of that release is written.
"""

import base64
import json
import math
import sys
import zlib
from types import ModuleType
from typing import Any

import numpy as np

from .._storage import FORMAT, checksum

_MODULES = """
    _selector bounds._replay_plan bounds._replay_rounds
    certificate._advice certificate._certificate certificate._claims certificate._evidence
    certificate._requirements certificate._rules
    losses._base losses._classification losses._confusion losses._diagnostic losses._differences
    losses._labels losses._measurements losses._probabilities losses._ranking losses._ratios
    losses._regression losses._regression_scores
"""
# What the files call each class of measurement, each class of rule, and two attributes.
_MEASUREMENTS = {
    "Agreement": "agreement",
    "ClassMean": "class-mean",
    "ClassRatios": "class-ratios",
    "ErrorCount": "error-count",
    "FBetaCounts": "f-beta-counts",
    "LossDifferences": "loss-differences",
    "LossRatio": "loss-ratio",
    "MeanLoss": "mean-loss",
    "MedianOfErrors": "median-error",
    "MisrankedPairs": "misranked-pairs",
    "PredictedPositives": "predicted-positives",
    "RankedClasses": "ranked-classes",
    "RankedPositives": "ranked-positives",
}
_RULES = {
    "BestScore": "other",
    "FixedSequence": "sequence",
    "Holm": "holm",
    "LeastLoss": "least-loss",
    "Preselected": "preselected",
    "Prior": "prior",
}
_ATTRIBUTES = {"bits": "rows", "position": "winner"}


class _StandIn:
    """An object of a class that is gone."""

    def __new__(cls, *items: Any) -> "_StandIn":
        return super().__new__(cls)  # a named tuple is given its items, and no file needs them


def imitate_old_modules(public: dict[str, Any]) -> None:
    """Let ``pickle`` import the old modules. One that still exists answers for itself."""

    def find(name: str) -> Any:
        if name.startswith("_"):  # as when a tool asks every module for its __file__
            raise AttributeError(name)
        return public.get(name) or type(name, (_StandIn,), {})

    for name in _MODULES.split():
        module = ModuleType(f"sklearn_ddwub.{name}")
        vars(module)["__getattr__"] = find
        sys.modules.setdefault(module.__name__, module)


def json_of(state: dict[str, Any]) -> str:
    """Write an old certificate's attributes in the format of the release that pickled it."""
    evidence = _written(state["evidence"])
    best_index = state["scored"][evidence["winner"]]
    n_unscored = evidence["n_unknown"] + evidence["n_set_aside"]
    document = {
        name: _written(value)
        for name, value in state.items()
        if name not in ("evidence", "_advice")
    }
    document |= {
        "format": FORMAT,
        "best_index": best_index,
        "best_name": state["names"][best_index],
        "n_candidates": len(evidence["measurements"]) + n_unscored,
        "versions": dict(state["versions"]),
        "evidence": evidence,
    }
    if "compared" in document:
        return json.dumps(document | {"format_version": 1, "bounds": dict(document["compared"])})
    document |= {
        "format_version": 2,
        # Release 0.2.0 had the bounds for comparison only from a file, or once they were read.
        "bounds": dict(document["stored_bounds"] or document.get("_bounds", ())),
        "constructions": dict(state["constructions"]),
    }
    return json.dumps(document | {"checksum": checksum(document)})


def _written(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return base64.b64encode(zlib.compress(value, level=0)).decode()
    if isinstance(value, tuple):
        return [_written(item) for item in value]
    if isinstance(value, float):
        return None if math.isinf(value) else value
    if not hasattr(value, "__dict__"):
        return value
    if (kind := type(value).__name__) in _RULES:
        return _RULES[kind]
    fields = {_ATTRIBUTES.get(name, name): _written(part) for name, part in vars(value).items()}
    return fields | {"type": _MEASUREMENTS[kind], "version": 1} if kind in _MEASUREMENTS else fields
