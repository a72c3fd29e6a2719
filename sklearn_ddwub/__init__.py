"""Model selection with a finite-sample bound on the true risk of the chosen model."""

from . import losses, metrics
from ._certify import certify, certify_counts, certify_predictions
from ._pipeline import make_certified_pipeline
from ._public import move_to
from ._sealed import SealedHoldout
from ._selector import DDWUBSelector
from .bounds import prior_from_losses
from .certificate import Certificate, required_holdout_size
from .certificate._old.pickles import imitate_old_modules
from .exceptions import NotCertifiedError, NotCertifiedWarning

__all__ = [
    "Certificate",
    "DDWUBSelector",
    "NotCertifiedError",
    "NotCertifiedWarning",
    "SealedHoldout",
    "certify",
    "certify_counts",
    "certify_predictions",
    "make_certified_pipeline",
    "prior_from_losses",
    "required_holdout_size",
]

move_to(__name__, Certificate, DDWUBSelector, SealedHoldout)
imitate_old_modules(vars(losses) | vars(metrics) | globals())
