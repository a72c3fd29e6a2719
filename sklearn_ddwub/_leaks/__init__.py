"""Look for ways in which the held-out rows may have reached the candidates."""

from .findings import Findings
from .pipelines import audit_enclosing_pipelines
from .rows import audit_rows
from .splits import audit_layout
from .steps import FROZEN, holds_frozen

__all__ = [
    "FROZEN",
    "Findings",
    "audit_enclosing_pipelines",
    "audit_layout",
    "audit_rows",
    "holds_frozen",
]
