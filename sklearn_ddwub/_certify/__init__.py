"""Certificates without an estimator, from predictions or from results."""

from .predictions import certify_predictions
from .results import certify, certify_counts
