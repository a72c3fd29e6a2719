"""Bounded losses to certify, for ``loss=``."""

from ._arrays import Array, as_values, dense, sorted_classes
from ._base import CustomLoss, Loss, check_limit, check_range, unit_means
from ._classification import BrierLoss, CostMatrix, LogLoss, TopKLoss, ZeroOneLoss
from ._diagnostic import as_scorer, for_sklearn
from ._differences import LossDifferences
from ._errors import error_quantile_upper
from ._measurements import Count, ErrorCount, Kind, MeanLoss, Measurement, Share
from ._objective import Objective, choose_objective
from ._regression import AbsoluteError, PercentageError, SquaredError, ToleranceLoss
from ._regression_scores import CappedR2
from ._scorers import PositiveLabelError, in_units_of, refusal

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
