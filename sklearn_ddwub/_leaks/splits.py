"""Judge whether a split leaves the held-out rows independent of the training rows."""

import numpy as np

from .._search.rows import Indices
from .._search.splits import Layout
from .findings import Findings


def audit_layout(findings: Findings, layout: Layout, groups: Indices | None) -> None:
    """Judge the positions of the held-out rows."""
    train, test = layout.holdout
    if layout.time_ordered:
        findings.objections.append(
            "The splits of `cv` are in time order, so the rows are not independent draws from one "
            "distribution, which every bound here needs. If their order does not matter, use a "
            "shuffled `cv`."
        )
    if layout.stratified:
        findings.approximate.append("the stratified `cv` looked at the labels of the held-out rows")
    if layout.cuts_across_folds:
        findings.remarks.append(
            "The held-out rows were drawn across the given folds. If those keep groups together, "
            "this is no bound for new groups: pass `groups` to fit."
        )
    if not layout.chosen_by_user:
        return
    findings.assumptions.append(
        "The held-out rows were chosen by the user, and are taken to be an i.i.d. sample."
    )
    if test is None:
        return
    if np.isin(test, train).any() or len(np.unique(test)) < len(test):
        findings.objections.append(
            "The split in `cv` holds out rows that it also trains on, or holds one out twice. "
            "Give training and test indices that do not overlap."
        )
    elif groups is not None and np.isin(groups[test], groups[train]).any():
        findings.objections.append(
            "The split in `cv` divides a group between the training and the held-out rows. Leave "
            "`cv` out, or use GroupShuffleSplit(n_splits=1)."
        )
