"""Model selection with a finite-sample bound on the true risk of the chosen model."""

from ._certify import certify, certify_counts, certify_predictions
from ._pipeline import make_certified_pipeline
from ._selector import DDWUBSelector
from .bounds import prior_from_losses
from .certificate import Certificate, required_holdout_size
from .exceptions import NotCertifiedError, NotCertifiedWarning

__all__ = [
    "Certificate",
    "DDWUBSelector",
    "NotCertifiedError",
    "NotCertifiedWarning",
    "certify",
    "certify_counts",
    "certify_predictions",
    "make_certified_pipeline",
    "prior_from_losses",
    "required_holdout_size",
]
