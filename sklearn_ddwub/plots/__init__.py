"""Plots of certificates. They need matplotlib: ``pip install ".[plot]"`` in a clone."""

from ._comparison import BoundComparisonDisplay
from ._holdout import HoldoutSizeDisplay
from ._ranking import CandidateRankingDisplay

__all__ = ["BoundComparisonDisplay", "CandidateRankingDisplay", "HoldoutSizeDisplay"]
