"""Certificates: a selected model's bounds, with their evidence and their reports."""

from ._certificate import Certificate
from ._certify import certify_predictions
from ._claims import Claim, Quantity
from ._issue import Caveats, HoldoutSample, Request, Selection, in_tie_order, issue
from ._measuring import Predictions, check_comparable, measure_claims
from ._planning import explain_shortfall, required_holdout_size
from ._report import (
    UP,
    as_plain,
    claim_bound,
    claim_measure,
    claims_of,
    confidence,
    shown,
    together,
)
from ._requirements import Measured, Requirement, RequirementTests, read_requirements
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
from ._subgroups import SubgroupColumn, read_subgroups
from ._tables import certify, certify_counts

__all__ = [
    "Certificate",
    "certify",
    "certify_counts",
    "certify_predictions",
    "required_holdout_size",
]
