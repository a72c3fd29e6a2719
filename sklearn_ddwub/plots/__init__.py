"""Plots of certificates. They need matplotlib: ``pip install ".[plot]"`` in a clone."""

from ._claims import ClaimsDisplay
from ._displays import BoundComparisonDisplay, CandidateRankingDisplay, HoldoutSizeDisplay

__all__ = [
    "BoundComparisonDisplay",
    "CandidateRankingDisplay",
    "ClaimsDisplay",
    "HoldoutSizeDisplay",
]
