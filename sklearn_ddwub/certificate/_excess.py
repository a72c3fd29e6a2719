"""How much worse the selected candidate can be than the truly best one."""

from dataclasses import replace

import numpy as np

from ..bounds import gaffke_upper
from ._evidence import Evidence
from ._methods import least_risk_bound, upper_bound


def excess_risk_bound(evidence: Evidence, bound: str, delta: float, finalists_only: bool) -> float:
    """Bound the selected candidate's risk less the smallest of all, at level `delta`."""
    n_unseen = evidence.n_unknown + (0 if finalists_only else evidence.n_set_aside)
    if len(evidence.measurements) + n_unseen == 1:
        return 0.0
    if evidence.kind == "rows":
        return _paired_bound(evidence, delta * evidence.share, has_unseen=n_unseen > 0)
    floor = least_risk_bound(replace(evidence, n_unknown=n_unseen), delta / 2)
    return max(0.0, upper_bound(bound, evidence, delta / 2) - floor)


def _paired_bound(evidence: Evidence, level: float, *, has_unseen: bool) -> float:
    """Bound the mean difference of 0/1 losses against each rival, and return the largest.

    Only the comparison with the truly best rival has to hold, so the rivals cost nothing.
    """
    wrong = evidence.wrong()
    own = wrong[:, evidence.winner]
    n, errors = own.size, int(own.sum())
    shared = wrong[own].sum(axis=0)
    lost, won = errors - shared, wrong.sum(axis=0) - shared
    pairs = set(zip(*(np.delete(rows, evidence.winner) for rows in (lost, won)), strict=True))
    if has_unseen:
        pairs.add((errors, 0))

    # The limit grows with the rows lost and falls with the rows won, so few pairs can be largest.
    largest, fewest_won = 0.0, n + 1
    for n_lost, n_won in sorted(pairs, key=lambda pair: (-pair[0], pair[1])):
        if n_won < fewest_won:
            fewest_won = n_won
            differences = np.repeat([0.0, 0.5, 1.0], [n_won, n - n_won - n_lost, n_lost])
            largest = max(largest, 2 * gaffke_upper(differences, level) - 1)
    return largest
