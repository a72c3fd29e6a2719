"""Who wins, which requirements it meets, and what can be claimed of it at what level."""

from .claims import Claim, Levels, Quantity, level_of_each, levels_of, share_delta
from .evidence import Evidence, Situation, pack_table, unpack_bits, unpack_table
from .measuring import Predictions, check_comparable, measure_claims
from .methods import (
    LOWER,
    Method,
    check_bound,
    choose_methods,
    compute_numbers,
    error_quantile,
    excess_risk_bound,
    simultaneous_intervals,
    steadied,
    stored_methods,
)
from .requirements import (
    Measured,
    Requirement,
    RequirementTests,
    Uncapped,
    passes,
    read_requirements,
    requirements_in,
)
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
from .subgroups import SubgroupColumn, read_subgroups
