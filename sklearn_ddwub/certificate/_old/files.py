"""Upgrade certificates of formats 1 and 2, one format at a time.

These formats name their scores in words alone, so this is the one place where words are read. The
schemas here hold only what an upgrade needs; the newest one then checks the whole result.
"""

import ast
import math
import re
from typing import Any, Literal

from msgspec import Struct, convert, to_builtins


def upgraded(document: dict[str, Any], version: int) -> dict[str, Any]:
    """Return a file of any format as the newest would have stored it."""
    for upgrade in (_from_format_1, _from_format_2)[version - 1 :]:
        document = upgrade(document)
    return document


def is_from_first_release(versions: dict[str, str], search: str | None) -> bool:
    """Tell whether release 0.1.0 issued a certificate, whichever has saved it since."""
    # Builds on the way to 0.2.0 kept that number, but only they record a search on one split.
    return versions.get("sklearn-ddwub") == "0.1.0" and search != "one split"


def is_top_k_error(risk_name: str) -> bool:
    """Tell whether an old file's risk is a top-k error rate, which has a key only for k = 2."""
    return bool(re.fullmatch(r"top-\d+ error rate", risk_name))


class _ErrorCount(Struct, tag="error-count"):
    total: int
    n_samples: int
    rows: str


class _MeanLoss(Struct, tag="mean-loss"):
    total: float
    n_samples: int
    low: float
    high: float
    limit: str
    root: bool
    share_at_high: float
    histogram: str


class _ClassRatios(Struct, tag="class-ratios"):
    ratio: str
    misses: list[int]
    trials: list[int]
    absent: list[int]
    empty_score: float
    multilabel: bool


class _MisrankedPairs(Struct, tag="misranked-pairs"):
    share: float
    n_positive: int
    n_negative: int


class _Evidence1(Struct):
    kind: Literal["rows", "counts", "means", "scores"]
    rule: Literal["least-loss", "other", "prior", "preselected"]
    n_unknown: int
    n_set_aside: int
    measurements: list[_ErrorCount | _MeanLoss | _ClassRatios | _MisrankedPairs]


class _Format1(Struct):
    loss: str
    metric: str | None
    score: str | None
    score_offset: float
    risk_upper_bound: float
    bounds: dict[str, float]
    evidence: _Evidence1


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    old = convert(document, _Format1)
    if old.score_offset != (0 if (old.score or "").startswith("negated ") else 1):
        raise ValueError("score_offset does not agree with the score.")
    added = {"version": 1} | ({"partition": True} if old.metric == "balanced accuracy" else {})
    measurements = [each | added for each in to_builtins(old.evidence.measurements)]
    # Only folds put candidates aside, or choose without the held-out rows.
    has_folds = old.evidence.n_set_aside or old.evidence.rule == "preselected"
    return document | {
        "loss": _loss_of(old),
        "greater_is_better": None,
        "capped": False,
        "search": "folds" if has_folds else None,
        "scope": [],
        "constructions": _constructions_of(old.evidence),
        "other_claims": [],
        "evidence": document["evidence"]
        | {"measurements": measurements, "tests": None, "targets": ""},
    }


def _loss_of(old: _Format1) -> str:
    """Return the loss's name as it is now written. Format 1 gave the square of an error's cap."""
    name, first = old.loss.partition(" (cap ")[0], old.evidence.measurements[:1]
    if name.endswith("mean capped squared error") and first and isinstance(first[0], _MeanLoss):
        return f"{name} (errors capped at {math.sqrt(first[0].high):.7g})"
    return old.loss.replace("<lambda>", "custom loss")


def _constructions_of(evidence: _Evidence1) -> dict[str, str]:
    """Return what format 1 computed for this evidence."""
    has_totals = evidence.kind != "scores"
    is_minimiser = has_totals and evidence.rule == "least-loss"
    if evidence.rule == "preselected" or len(evidence.measurements) + evidence.n_unknown == 1:
        default = "single"
    elif evidence.rule == "prior":
        default = "weighted"
    elif evidence.kind == "rows":
        default = "replay"
    else:
        default = "ddwub-counts" if is_minimiser else "finalists"
    others = [
        *(("ddwub-counts", "ddwub-gibbs") if is_minimiser else ()),
        *("ub", "bonferroni"),
        *(("csdb", "csdb-ddwub") if has_totals else ()),
    ]
    lower = "least-lower/1" if is_minimiser else "union-lower/1"
    return {"ddwub": f"{default}/1", **{name: f"{name}/1" for name in others}, "lower": lower}


class _Quantity(Struct, frozen=True):
    """The score ``offset - risk``, or without an offset the risk itself."""

    name: str
    offset: float | None
    is_rate: bool


class _Range(Struct):
    """Of any measurement, the range of its losses if it is a mean."""

    low: float | None = None
    high: float | None = None


class _Claim2(Struct):
    quantity: _Quantity
    measurements: list[_Range]


class _Evidence2(Struct):
    kind: str
    measurements: list[_Range]


class _Format2(Struct):
    loss: str
    is_rate: bool
    metric: str | None
    score: str | None
    score_offset: float
    greater_is_better: bool | None
    other_claims: list[_Claim2]
    evidence: _Evidence2
    versions: dict[str, str]
    search: str | None


_SHORT_NAMES = {
    "mean capped squared error": "capped MSE",
    "root mean capped squared error": "capped RMSE",
    "mean capped absolute error": "capped MAE",
    "mean capped absolute percentage error": "capped MAPE",
    "mean capped log loss": "capped log loss",
}
_KEYS = {
    **dict.fromkeys(("accuracy", "error rate", "weighted recall"), "accuracy"),
    **dict.fromkeys(("micro F1", "micro precision", "micro recall"), "accuracy"),
    **{name: name for name in ("precision", "recall", "sensitivity", "specificity")},
    "NPV": "npv",
    "Jaccard index": "jaccard",
    "macro F1": "f1_macro",
    "macro precision": "precision_macro",
    "macro recall": "recall_macro",
    "macro Jaccard index": "jaccard_macro",
    "weighted F1": "f1_weighted",
    "balanced accuracy": "balanced_accuracy",
    "Cohen's kappa": "cohen_kappa",
    "Matthews correlation": "matthews_corrcoef",
    "ROC AUC": "roc_auc",
    "one-vs-rest ROC AUC": "roc_auc_ovr",
    "average precision": "average_precision",
    "top-2 accuracy": "top_k_accuracy",
    "Brier score": "neg_brier_score",
    "capped log loss": "neg_log_loss",
    "capped MSE": "neg_mean_squared_error",
    "capped RMSE": "neg_root_mean_squared_error",
    "capped MAE": "neg_mean_absolute_error",
    "capped MAPE": "neg_mean_absolute_percentage_error",
    "median absolute error": "neg_median_absolute_error",
    "capped R²": "r2",
}
_CAPPED: dict[str, dict[str, Any]] = {
    "neg_log_loss": {"type": "log-loss"},
    "neg_mean_squared_error": {"type": "squared-error"},
    "neg_root_mean_squared_error": {"type": "squared-error", "root": True},
    "neg_mean_absolute_error": {"type": "absolute-error"},
    "neg_mean_absolute_percentage_error": {"type": "percentage-error"},
}
_PARTICULARS = re.compile(
    r" \(.*| over (the|one) [\d, ]*(known |listed )?class(es)?( known beforehand)?"
)


def _from_format_2(document: dict[str, Any]) -> dict[str, Any]:
    old = convert(document, _Format2)
    # A score is 1 less a rate or a metric's risk, or else the negative of a mean loss.
    offsets = (1,) if old.metric or not old.score else (0, 1) if old.is_rate else (0,)
    if old.score_offset not in offsets and not old.greater_is_better:
        raise ValueError("score_offset does not agree with the score.")
    deciding = _score_of(_deciding_quantity(old)) | {
        "risk_name": old.loss,
        "is_metric": old.metric is not None,
        "exact_name": old.score,
        "exact_best": old.score_offset,
    }
    deciding["criterion"] = _given(old) or _criterion_of(deciding, old.evidence.measurements)
    places: dict[_Quantity, int] = {}
    claims = [
        stored | {"score": places.setdefault(claim.quantity, len(places) + 1)}
        for stored, claim in zip(document["other_claims"], old.other_claims, strict=True)
    ]
    if deciding["key"] == "neg_brier_score" and not old.score:
        deciding["key"] = None  # it may be on another scale than the scorer's
    scores = [deciding]
    for quantity in places:
        score = _score_of(quantity)
        ranges = [m for c in old.other_claims if c.quantity == quantity for m in c.measurements]
        is_deciding = quantity == _deciding_quantity(old)
        criterion = deciding["criterion"] if is_deciding else _criterion_of(score, ranges)
        scores.append(score | {"criterion": criterion})
    for score in scores:
        score["chosen_classes"] = _chosen_classes(score, old)
    return document | {"scores": scores, "other_claims": claims}


def _chosen_classes(score: dict[str, Any], old: _Format2) -> list[Any] | None:
    """Return the classes that the scorer named. No file says which were listed."""
    key, name = score["key"] or "", score["name"]
    if key.endswith("_macro"):
        return [] if " known" in name else None
    if not re.fullmatch(r"precision|recall|jaccard|average_precision|f[\d.]+", key):
        return []
    if is_from_first_release(old.versions, old.search):
        return None
    try:
        positive = ast.literal_eval(name.partition(" (positive class ")[2][:-1] or "1")
    except (ValueError, SyntaxError):  # such as a date
        return None
    return [positive] if isinstance(positive, str | int | float) else None


def _given(old: _Format2) -> dict[str, Any] | None:
    """Return the criterion of results that the user measured. Format 1 marked only means."""
    if old.greater_is_better is None and not old.loss.startswith("mean loss (from "):
        return None
    tag = {"rows": "given-errors", "counts": "counted-errors"}.get(old.evidence.kind)
    criterion = {"type": tag or "given-results", "greater_is_better": bool(old.greater_is_better)}
    if tag:
        return criterion
    low, high = next(((m.low, m.high) for m in old.evidence.measurements), (None, None))
    if old.greater_is_better and high is not None:  # the losses are distances from the best score
        low, high = old.score_offset - high, old.score_offset
    return criterion | {"low": low, "high": high}


def _criterion_of(score: dict[str, Any], ranges: list[_Range]) -> dict[str, Any] | None:
    """Return the criterion of a mean loss, where its name and its range leave nothing open."""
    key, high = score["key"], next((m.high for m in ranges if m.high is not None), None)
    if key == "accuracy":
        return {"type": "zero-one"}
    if high is None:
        return None
    if key == "neg_brier_score":
        return {"type": "brier", "halved": high == 1}
    # A custom loss may have such a name, but then it names no cap.
    has_cap = key in _CAPPED and score["name"].endswith(")")
    return _CAPPED[key] | {"cap": high} if has_cap else None


def _deciding_quantity(old: _Format2) -> _Quantity:
    # A table was spoken of as it was read; otherwise a score was preferred to its loss.
    as_score = bool(old.score_offset) if old.greater_is_better is None else old.greater_is_better
    if name := old.metric or (as_score and old.score):
        return _Quantity(name, old.score_offset, old.is_rate)
    return _Quantity(old.loss, None, old.is_rate)


def _score_of(quantity: _Quantity) -> dict[str, Any]:
    name, offset = quantity.name, quantity.offset
    short_name = _PARTICULARS.sub("", name)
    short_name = _SHORT_NAMES.get(short_name, short_name)
    key = short_name.lower() if re.fullmatch(r"F[\d.]+", short_name) else _KEYS.get(short_name)
    is_error_rate = key == "accuracy"
    return {
        "key": key,
        "alias": None,
        "name": name,
        "label": short_name + "".join(name.partition(" (positive class ")[1:]),
        "short_name": short_name,
        "risk_name": name if offset is None else f"{offset:g} - {name}",
        "best": float(is_error_rate) if offset is None else offset,
        "is_loss": offset is None,
        "is_rate": quantity.is_rate,
        "is_metric": offset is not None and not is_error_rate,
        "is_capped": key is not None and short_name.startswith("capped "),
        "covers_labels": "for the expected classes only" not in name,
        "exact_name": None,
        "exact_best": 1.0,
        "classes": [],
        "criterion": None,
    }
