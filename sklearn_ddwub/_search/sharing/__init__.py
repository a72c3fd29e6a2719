"""Let candidates share fits and predictions.

`keys` says before any fit which candidates belong together, and `planner` fits them. What is known
of each estimator is declared in a `SharingRule`, which `table` finds.
"""

from .keys import group_by_key, plan_sharing, unshared
from .planner import Fits, fit_after_steps, fit_candidates, fit_separately
