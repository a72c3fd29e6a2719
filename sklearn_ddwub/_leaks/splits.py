"""Judge whether a split leaves the held-out rows independent of the training rows."""

import warnings
from math import ceil, log

import numpy as np

from .._search import Indices, Splits
from .findings import Findings

_USEFUL_BOUND = 0.1
_USELESS_BOUND = 0.25


def check_splits(findings: Findings, splits: Splits, groups: Indices | None) -> None:
    """Judge the positions of the held-out rows."""
    if splits.time_ordered:
        findings.objections.append(
            "The splits of `cv` are in time order, so the rows are not independent draws from one "
            "distribution, which every bound here needs. If their order does not matter, use a "
            "shuffled `cv`."
        )
    elif splits.cuts_across_folds:
        findings.objections.append(
            "The folds of `cv` are your own, so they may keep related rows together, which rows "
            "held out at random would not. Pass `groups` or `X_holdout` to fit. If the rows are "
            "independent, use a number of folds or one of scikit-learn's splitters."
        )
    if splits.stratified:
        findings.approximate.append("the stratified `cv` looked at the labels of the held-out rows")
    if (given := splits.users_split) is None:
        return
    findings.assumptions.append(
        "The held-out rows were chosen by the user, and are taken to be an i.i.d. sample."
    )
    train, test = given.train, given.test
    if test is None:
        return
    if np.isin(test, train).any() or np.bincount(test).max() > 1:
        findings.objections.append(
            "The split in `cv` holds out rows that it also trains on, or holds one out twice. "
            "Give training and test indices that do not overlap."
        )
    elif groups is not None and np.isin(groups[test], groups[train]).any():
        findings.objections.append(
            "The split in `cv` divides a group between the training and the held-out rows. Leave "
            "`cv` out, or use GroupShuffleSplit(n_splits=1)."
        )


def warn_of_few_groups(
    findings: Findings, splits: Splits, groups: Indices | None, delta: float
) -> None:
    """Warn if so few groups are held out that not even a faultless model gets a useful bound."""
    if groups is None:
        return
    held_out, total = np.count_nonzero(np.bincount(groups[splits.holdout.test])), groups.max() + 1
    if (best := 1 - delta ** (1 / held_out)) <= _USELESS_BOUND:
        return
    needed = ceil(log(delta) / log(1 - _USEFUL_BOUND))
    lost = f" Without them, `cv` runs {len(splits.folds)} folds." if splits.lost_folds else ""
    message = (
        f"There are too few groups for a useful bound: with {held_out} of {total} held out, even a "
        f"model that makes no mistake is certified only to {best:.0%} of the worst loss.{lost} A "
        f"bound of {_USEFUL_BOUND:.0%} needs at least {needed} held-out groups. holdout=None uses "
        "all groups for the search, and gives no bound."
    )
    findings.remarks.append(message)
    warnings.warn(message, UserWarning, stacklevel=5)
