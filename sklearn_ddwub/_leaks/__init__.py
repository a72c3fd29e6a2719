"""Look for ways in which the held-out rows may have reached the candidates."""

from .callbacks import check_callbacks
from .frozen import check_frozen_parts, digest_rows
from .order import split_seed
from .parameters import check_parameters
from .rows import split_and_check, warn_of_few_groups
