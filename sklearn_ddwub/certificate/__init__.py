"""Certificates: a selected model's bounds, with their evidence and their reports."""

from ._certificate import Certificate
from ._certify import certify, certify_counts
from ._predictions import certify_predictions

__all__ = ["Certificate", "certify", "certify_counts", "certify_predictions"]
