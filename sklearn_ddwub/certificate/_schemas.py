"""The stored formats, apart from the classes that hold a certificate while it is in use.

A released format never changes. A file is checked against the schema of its own version, and then
upgraded to the newest. docs/file-format.md describes the fields.
"""

import math
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, to_builtins

from .._scores import Count, Share

# Format 1. Bytes are stored as text: compressed by zlib, then in base 64.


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


class _Design(Struct):
    """The replay's constants, each at most 30 times the usual, or verifying would be endless."""

    n_replays: Annotated[int, Meta(le=30_000)]
    replay_share: Annotated[float, Meta(le=6.6)]
    n_sizes: Annotated[int, Meta(le=120)]
    share_step: Annotated[float, Meta(le=3.9)]
    first_threshold: Annotated[int, Meta(le=270)]
    threshold_ratio: Annotated[int, Meta(le=180)]
    sizing_share: Annotated[float, Meta(le=0.06)]
    cells_per_deviation: Annotated[int, Meta(le=60)]
    max_blocks: Annotated[int, Meta(le=3840)]
    window: Annotated[float, Meta(le=105)]
    n_steps: Annotated[int, Meta(le=360)]


class _Selection(Struct):
    kind: Literal["rows", "counts", "means", "scores"]
    winner: int
    rule: Literal["least-loss", "other", "prior", "preselected"]
    weight: Share
    n_unknown: Count
    n_set_aside: Count
    rows: str
    random_state: Annotated[int, Meta(ge=0)]
    design: _Design


class _Statement(Struct):
    best_name: str
    best_index: int
    n_candidates: int
    versions: dict[str, str]
    risk_lower_bound: float
    empirical_risk: float
    effective_candidates: float
    delta: float
    bound: str
    loss: str
    is_rate: bool
    n_samples: Annotated[int, Meta(ge=1, le=2**53)]
    names: tuple[str, ...]
    scored: tuple[int, ...]
    metric: str | None
    grouped: bool
    weighted: bool
    score: str | None
    score_offset: float
    other_score: str | None
    constant_risk: float | None
    assumptions: tuple[str, ...]
    approximate: tuple[str, ...]
    remarks: tuple[str, ...]
    notes: tuple[str, ...]
    fingerprint: str | None


class _Evidence1(_Selection):
    measurements: list[_ErrorCount | _MeanLoss | _ClassRatios | _MisrankedPairs]


class Format1(_Statement):
    """The first format, which names no versions because everything had one."""

    risk_upper_bound: float
    bounds: dict[str, float]
    evidence: _Evidence1


# Format 2.

# How a selector trained and compared its candidates.
Search = Literal["one split", "folds"]


class Tests2(Struct):
    """Each tested candidate's measurement for each requirement, or null if it failed."""

    candidates: tuple[Count, ...]
    results: list[list[dict[str, Any]] | None]


class Evidence2(_Selection):
    """Each measurement has a "type" and a "version", which name the class that is its schema."""

    kind: Literal["rows", "counts", "means", "predictions", "scores"]  # type: ignore[assignment]
    rule: Literal["least-loss", "other", "prior", "preselected", "holm", "sequence"]  # type: ignore[assignment]
    tests: Tests2 | None
    measurements: list[dict[str, Any]]
    targets: str = ""


class Quantity2(Struct):
    name: str
    offset: float | None
    is_rate: bool


class Claim2(Struct):
    """A claim beside the deciding one. `worst` and `bound` are null where they are infinite."""

    quantity: Quantity2
    column: str | None
    value: str | None
    versus: str | None
    required: float | None
    bound: float | None
    n_samples: Count
    has_level: bool
    worst: float | None
    construction: str
    measurements: list[dict[str, Any]]


class Format2(_Statement):
    """Adds further claims, the construction behind each bound, and phrases that narrow a claim."""

    # An infinite bound is null.
    risk_upper_bound: float | None
    bounds: dict[str, float | None]
    scope: tuple[str, ...]
    constructions: dict[str, str]
    greater_is_better: bool | None
    capped: bool
    search: Search | None
    other_claims: list[Claim2]
    evidence: Evidence2


def upgrade(old: Format1) -> dict[str, Any]:
    """Return a file of format 1 as format 2 would have stored it."""
    if old.score_offset != (0 if (old.score or "").startswith("negated ") else 1):
        raise ValueError("score_offset does not agree with the score.")
    new = to_builtins(old) | {"scope": [], "constructions": _constructions_of(old.evidence)}
    new |= {"other_claims": [], "greater_is_better": None, "capped": False}
    # Only folds put candidates aside, or choose without the held-out rows.
    has_folds = old.evidence.n_set_aside or old.evidence.rule == "preselected"
    new |= {"search": "folds" if has_folds else None, "loss": _loss_of(old)}
    new["evidence"]["tests"] = None
    for measurement in new["evidence"]["measurements"]:
        measurement["version"] = 1
        if old.metric == "balanced accuracy":
            measurement["partition"] = True
    return new


def _loss_of(old: Format1) -> str:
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
