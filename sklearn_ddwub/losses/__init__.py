"""Bounded losses to certify, for ``loss=``."""

from ._base import CustomLoss, Loss
from ._labels import CostMatrix, ZeroOneLoss
from ._measurements import Measurement
from ._objective import Objective, choose_objective
from ._probabilities import BrierLoss, LogLoss, TopKLoss
from ._regression import AbsoluteError, SquaredError, ToleranceLoss

__all__ = [
    "AbsoluteError",
    "BrierLoss",
    "CostMatrix",
    "CustomLoss",
    "LogLoss",
    "Loss",
    "SquaredError",
    "ToleranceLoss",
    "TopKLoss",
    "ZeroOneLoss",
]
