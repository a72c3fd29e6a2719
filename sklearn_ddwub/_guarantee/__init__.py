"""Who wins, which requirements it meets, and what can be claimed of it at what level."""

from .claims import Claim, level_of_each, levels_of
from .evidence import Evidence, pack_table
from .measuring import further_claims, required_claims
from .methods import (
    LOWER,
    Method,
    choose_methods,
    compute_numbers,
    error_quantile,
    excess_risk_bound,
    may_be_best,
    simultaneous_intervals,
    steadied,
    stored_methods,
)
from .requirements import (
    Measured,
    RequiredScores,
    Requirement,
    RequirementTests,
    Uncapped,
    passes,
    read_requirements,
    requirements_in,
)
from .results import HeldOutResults, HoldoutSample, Origin, Request, Respond, checked_delta
from .rules import (
    RULES,
    BestScore,
    FixedSequence,
    LeastLoss,
    Preselected,
    Prior,
    RequirementRule,
    Rule,
    choose_rule,
)
from .subgroups import SubgroupColumn, match_subgroups, read_subgroups
