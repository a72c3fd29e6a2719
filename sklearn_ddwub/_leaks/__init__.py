"""Look for ways in which the held-out rows may have reached the candidates."""

from .findings import Findings
from .pipelines import check_frozen_parts, check_pipelines
from .rows import check_rows, check_splits
