"""The format in which certificates are stored today. docs/file-format.md describes the fields.

A released format never changes. When this one is replaced, its schema moves to `_old/files.py`.
Bytes are stored as text: compressed by zlib, then in base 64.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from .._scores import Count, Share

FORMAT_VERSION = 3

# How a selector trained and compared its candidates.
Search = Literal["one split", "folds"]


class StoredDesign(Struct):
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


class StoredTests(Struct):
    """Each tested candidate's measurement for each requirement, or null if it failed."""

    candidates: tuple[Count, ...]
    results: list[list[dict[str, Any]] | None]


class StoredEvidence(Struct):
    """Each measurement has a "type" and a "version", which name the class that is its schema."""

    kind: Literal["rows", "counts", "means", "predictions", "scores"]
    winner: int
    rule: Literal["least-loss", "other", "prior", "preselected", "holm", "sequence"]
    weight: Share
    n_unknown: Count
    n_set_aside: Count
    rows: str
    random_state: Annotated[int, Meta(ge=0)]
    design: StoredDesign
    tests: StoredTests | None
    measurements: list[dict[str, Any]]
    targets: str = ""


class StoredScore(Struct):
    """A criterion has a "type", which names the class that is its schema."""

    key: str | None
    alias: str | None
    name: str
    label: str
    short_name: str
    risk_name: str
    best: float
    is_loss: bool
    is_rate: bool
    is_metric: bool
    is_capped: bool
    covers_labels: bool
    exact_name: str | None
    exact_best: float
    classes: tuple[str | bool | int | float, ...]
    criterion: dict[str, Any] | None
    chosen_classes: tuple[str | bool | int | float, ...] | None = None


class StoredClaim(Struct):
    """A claim beside the deciding one. `worst` and `bound` are null where they are infinite."""

    score: Count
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
    baseline_risk: float | None = None


class StoredCertificate(Struct):
    """An infinite bound is null. The deciding score is the first of `scores`."""

    best_name: str
    best_index: int
    n_candidates: int
    versions: dict[str, str]
    risk_upper_bound: float | None
    risk_lower_bound: float
    empirical_risk: float
    effective_candidates: float
    delta: float
    bound: str
    bounds: dict[str, float | None]
    constructions: dict[str, str]
    loss: str
    metric: str | None
    score: str | None
    score_offset: float
    is_rate: bool
    other_score: str | None
    greater_is_better: bool | None
    n_samples: Annotated[int, Meta(ge=1, le=2**53)]
    names: tuple[str, ...]
    scored: tuple[int, ...]
    search: Search | None
    grouped: bool
    weighted: bool
    capped: bool
    constant_risk: float | None
    scope: tuple[str, ...]
    assumptions: tuple[str, ...]
    approximate: tuple[str, ...]
    remarks: tuple[str, ...]
    notes: tuple[str, ...]
    fingerprint: str | None
    scores: Annotated[list[StoredScore], Meta(min_length=1)]
    other_claims: list[StoredClaim]
    evidence: StoredEvidence
    scored_rows: str = ""
