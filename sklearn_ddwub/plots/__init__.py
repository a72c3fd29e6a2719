"""Plots of certificates. They need matplotlib: ``pip install ".[plot]"`` in a clone."""

from ._claims import ClaimsDisplay
from ._displays import BoundComparisonDisplay, CandidateRankingDisplay, HoldoutSizeDisplay
from ._monitor import MonitorDisplay

__all__ = [
    "BoundComparisonDisplay",
    "CandidateRankingDisplay",
    "ClaimsDisplay",
    "HoldoutSizeDisplay",
    "MonitorDisplay",
]
