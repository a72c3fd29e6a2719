"""Plots of certificates. They need matplotlib: ``pip install ".[plot]"`` in a clone."""

from ._displays import BoundComparisonDisplay, CandidateRankingDisplay, HoldoutSizeDisplay

__all__ = ["BoundComparisonDisplay", "CandidateRankingDisplay", "HoldoutSizeDisplay"]
