"""Bounded losses to certify, for ``loss=``."""

from ._public import move_to
from ._scores import (
    AbsoluteError,
    BrierLoss,
    CappedR2,
    CostMatrix,
    CustomLoss,
    LogLoss,
    Loss,
    PercentageError,
    SquaredError,
    ToleranceLoss,
    TopKLoss,
    ZeroOneLoss,
)

__all__ = [
    "AbsoluteError",
    "BrierLoss",
    "CappedR2",
    "CostMatrix",
    "CustomLoss",
    "LogLoss",
    "Loss",
    "PercentageError",
    "SquaredError",
    "ToleranceLoss",
    "TopKLoss",
    "ZeroOneLoss",
]

move_to(__name__, *(globals()[name] for name in __all__))
