"""Certificates: a selected model's bounds, with their evidence and their reports."""

from ._certificate import Certificate
from ._certify import certify_predictions
from ._claims import Claim, Quantity
from ._issue import Caveats, HoldoutSample, Request, Selection, in_tie_order, issue
from ._measuring import Predictions, check_comparable, measure_claims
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
from ._requirements import Measured, Requirement, RequirementTests, Uncapped, read_requirements
from ._rules import (
    BestScore,
    FixedSequence,
    LeastLoss,
    Preselected,
    Prior,
    RequirementRule,
    Rule,
    choose_rule,
)
from ._shortfall import explain_shortfall
from ._subgroups import SubgroupColumn, check_row_order, read_subgroups
from ._tables import certify, certify_counts

__all__ = [
    "Certificate",
    "certify",
    "certify_counts",
    "certify_predictions",
    "required_holdout_size",
]
