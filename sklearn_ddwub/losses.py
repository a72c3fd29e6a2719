"""Bounded losses to certify, for ``loss=``."""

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
