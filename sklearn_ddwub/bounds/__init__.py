"""Finite-sample bounds on the risk of a selected model, as functions on numbers."""

from ._limits import (
    clopper_pearson_lower,
    clopper_pearson_upper,
    hoeffding_lower,
    hoeffding_upper,
    kl_lower,
    kl_upper,
)

__all__ = [
    "clopper_pearson_lower",
    "clopper_pearson_upper",
    "hoeffding_lower",
    "hoeffding_upper",
    "kl_lower",
    "kl_upper",
]
