"""Let candidates share fits and predictions.

`planner` groups the candidates and fits them. What it knows of each estimator is declared in a
`SharingRule`, which `table` lists.
"""

from .planner import (
    Fits,
    fit_after_steps,
    fit_candidates,
    fit_separately,
    group_by_key,
    plan_sharing,
    unshared,
)
