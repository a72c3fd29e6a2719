"""Certificates: a selected model's bounds, with their reports and their file."""

from ._certificate import Certificate
from ._issue import issue
from ._log import Log
from ._monitoring import Watch, watch
from ._planning import required_holdout_size
from ._printing import as_plain, confidence
from ._report import (
    claim_bound,
    claim_measure,
    claim_rows,
    shown,
    shown_bound,
    together,
    why_no_score,
)
from ._shortfall import explain_shortfall
