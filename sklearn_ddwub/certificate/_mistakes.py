"""Remarks on input that is valid, but probably not what was meant."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..losses._arrays import Array
from ._certificate import Certificate


def with_doubts(certificate: Certificate, *doubts: str | None) -> Certificate:
    """Add a remark for each doubt that is not None."""
    remarks = (f"Check the input: {doubt}" for doubt in doubts if doubt)
    return replace(certificate, remarks=(*certificate.remarks, *remarks))


def mostly_wrong(certificate: Certificate, question: str) -> str | None:
    """Doubt candidates whose losses are in the range's upper half, and above a constant's."""
    evidence = certificate.evidence
    risks = [measurement.risk for measurement in evidence.measurements if measurement.is_defined]
    tolerable = evidence.selected.in_units(0.5)
    if certificate.constant_risk is not None:  # With many classes, a good model is often wrong.
        tolerable = max(tolerable, certificate.constant_risk)
    if risks and np.median(risks) > tolerable:
        return f"most candidates do badly on most rows. {question}"
    return None


def transposed(certificate: Certificate) -> str | None:
    """Doubt a table of losses that is wider than it is long."""
    if certificate.evidence.kind != "counts" and certificate.n_candidates > certificate.n_samples:
        return (
            "there are more candidates than rows. Is the matrix transposed? Each candidate must "
            "be a column."
        )
    return None


def stray_label(predictions: Iterable[tuple[Any, Array]], classes: Any) -> str | None:
    """Doubt the first predicted label that is no class, given each candidate's key and labels."""
    known = np.hstack(list(classes))  # Several outputs have a list of classes each.
    for key, labels in predictions:
        if (stray := labels[~np.isin(labels, known)]).size:
            return (
                f"candidate {key!r} predicts {stray[:1].tolist()[0]!r}, which is not among the "
                "classes. Is it encoded like y_true? If y_true lacks a class, pass classes."
            )
    return None
