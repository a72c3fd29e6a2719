"""Look for ways in which the held-out rows may have reached the candidates."""

from .fit_params import check_callbacks, check_fit_params
from .index import check_index
from .models import check_frozen_parts, check_parameters, digest_rows
from .pipelines import Callers
from .rows import RowCheck, check_users_split
