"""Finite-sample bounds on the risk of a selected model, as functions on numbers."""

from ._auc import auc_lower, auc_upper
from ._counts import ddwub_counts, lower_bound, two_sided_interval
from ._gaffke import gaffke_lower, gaffke_upper
from ._gibbs import ddwub_gibbs, gamma_limit
from ._limits import (
    clopper_pearson_lower,
    clopper_pearson_upper,
    hoeffding_lower,
    hoeffding_upper,
    kl_lower,
    kl_upper,
)
from ._prior import prior_from_losses
from ._replay import ReplayDesign, ReplayResult, ddwub_replay
from ._scores import SelectionBound
from ._shells import csdb, csdb_ddwub
from ._union import bonferroni, ub, union_lower_bound, weighted_union_bound

__all__ = [
    "ReplayDesign",
    "ReplayResult",
    "SelectionBound",
    "auc_lower",
    "auc_upper",
    "bonferroni",
    "clopper_pearson_lower",
    "clopper_pearson_upper",
    "csdb",
    "csdb_ddwub",
    "ddwub_counts",
    "ddwub_gibbs",
    "ddwub_replay",
    "gaffke_lower",
    "gaffke_upper",
    "gamma_limit",
    "hoeffding_lower",
    "hoeffding_upper",
    "kl_lower",
    "kl_upper",
    "lower_bound",
    "prior_from_losses",
    "two_sided_interval",
    "ub",
    "union_lower_bound",
    "weighted_union_bound",
]
