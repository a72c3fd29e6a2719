"""Finite-sample bounds on the risk of a selected model, as functions on numbers."""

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

__all__ = [
    "ReplayDesign",
    "ReplayResult",
    "clopper_pearson_lower",
    "clopper_pearson_upper",
    "ddwub_replay",
    "hoeffding_lower",
    "hoeffding_upper",
    "kl_lower",
    "kl_upper",
    "prior_from_losses",
]
