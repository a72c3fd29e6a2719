"""The functions behind ``scoring="sensitivity"``, ``"specificity"`` and ``"npv"``."""

from ._public import move_to
from ._scores.diagnostic import npv, sensitivity, specificity

__all__ = ["npv", "sensitivity", "specificity"]

move_to(__name__, npv, sensitivity, specificity)
