"""Rows that are set aside for good, and the record of when they were spent."""

from .attempt import Attempt
from .digests import digest, sketch
from .holdout import REPEATED_LABELS, Seal, SealedHoldout, apply_seal
