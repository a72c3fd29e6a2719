"""Finite-sample bounds on the risk of a selected model, as functions on numbers."""

from ._agreement import kappa_lower, mcc_lower, weighted_f1_lower
from ._alarm import alarm_log_wealth, first_alarm
from ._auc import auc_lower, auc_upper
from ._auc_classes import (
    auc_ovo_lower,
    auc_ovr_lower,
    auc_ovr_weighted_lower,
    class_places,
    later_pairs,
    matched_rounds,
    misranked_pairs,
    ovo_risk_upper,
    ovo_shares,
    ovr_risk_upper,
    ovr_shares,
    weighted_risk_lower,
    weighted_risk_upper,
)
from ._auc_gain import auc_gain_lower
from ._auc_scores import auc_lower_from_scores, auc_upper_from_scores
from ._average_precision import average_precision_lower
from ._checks import Floats, check_delta, check_seed
from ._class_averages import macro_fbeta_lower, macro_fbeta_upper, mean_rate_lower, mean_rate_upper
from ._classical import (
    compression_bound,
    finite_class_bound,
    holdout_bound,
    interval_mass_bound,
    mass_above_maximum_bound,
    occam_bound,
    occam_prior,
)
from ._counts import ddwub_counts, lower_bound, two_sided_interval
from ._gaffke import gaffke_lower, gaffke_upper
from ._gains import balanced_accuracy_gain_lower, fbeta_gain_lower
from ._gibbs import ddwub_as_published, ddwub_gibbs, gamma_limit
from ._limits import (
    clopper_pearson_lower,
    clopper_pearson_upper,
    hoeffding_lower,
    hoeffding_upper,
    kl_lower,
    kl_upper,
)
from ._planning import PlannedBound, planned_level, planned_margin, required_holdout_size
from ._prior import FINALIST_COST, finalist_weights, prior_from_losses, still_racing
from ._ratios import (
    fbeta_lower,
    fbeta_upper,
    improvement_lower,
    quantile_lower,
    quantile_upper,
    ratio_upper,
)
from ._replay import ReplayResult, ddwub_replay, ddwub_replay_score, ddwub_replay_v1
from ._replay_rounds import ReplayDesign
from ._seeds import sample_seed, seed_may_repeat, tie_order
from ._shells import csdb, csdb_ddwub
from ._totals import LimitName, SelectionBound
from ._union import bonferroni, ub, union_lower_bound, weighted_union_bound

__all__ = [
    "ReplayDesign",
    "ReplayResult",
    "SelectionBound",
    "alarm_log_wealth",
    "auc_gain_lower",
    "auc_lower",
    "auc_lower_from_scores",
    "auc_ovo_lower",
    "auc_ovr_lower",
    "auc_ovr_weighted_lower",
    "auc_upper",
    "auc_upper_from_scores",
    "average_precision_lower",
    "balanced_accuracy_gain_lower",
    "bonferroni",
    "clopper_pearson_lower",
    "clopper_pearson_upper",
    "compression_bound",
    "csdb",
    "csdb_ddwub",
    "ddwub_as_published",
    "ddwub_counts",
    "ddwub_gibbs",
    "ddwub_replay",
    "ddwub_replay_score",
    "ddwub_replay_v1",
    "fbeta_gain_lower",
    "fbeta_lower",
    "fbeta_upper",
    "finite_class_bound",
    "first_alarm",
    "gaffke_lower",
    "gaffke_upper",
    "gamma_limit",
    "hoeffding_lower",
    "hoeffding_upper",
    "holdout_bound",
    "improvement_lower",
    "interval_mass_bound",
    "kappa_lower",
    "kl_lower",
    "kl_upper",
    "lower_bound",
    "macro_fbeta_lower",
    "macro_fbeta_upper",
    "mass_above_maximum_bound",
    "mcc_lower",
    "mean_rate_lower",
    "mean_rate_upper",
    "occam_bound",
    "occam_prior",
    "planned_margin",
    "prior_from_losses",
    "quantile_lower",
    "quantile_upper",
    "ratio_upper",
    "required_holdout_size",
    "sample_seed",
    "tie_order",
    "two_sided_interval",
    "ub",
    "union_lower_bound",
    "weighted_f1_lower",
    "weighted_union_bound",
]
