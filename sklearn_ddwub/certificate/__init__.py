"""Certificates: a selected model's bounds, with their evidence and their reports."""

from ._certificate import Certificate
from ._issue import (
    Description,
    HoldoutSample,
    Request,
    Selection,
    in_tie_order,
    issue,
    issue_described,
)
from ._planning import required_holdout_size
from ._printing import as_plain, confidence
from ._report import (
    claim_bound,
    claim_measure,
    claims_of,
    quantity_of,
    shown,
    shown_bound,
    together,
    why_no_score,
)
from ._shortfall import explain_shortfall
