"""Judge the rows that the ``certify`` functions are given, of which only the index is known."""

from collections.abc import Callable, Sequence
from typing import Any

from .._findings import Findings
from .._tables import Table, UnreadableError
from ..exceptions import NotCertifiedError
from .dependence import Labelled, Wording, check_dependence, levels_of, without_strata

_VOUCHED_FOR = (
    "The user vouched that the rows are independent draws (assume_iid=True), so they were not "
    "checked for subjects or time."
)


def check_index(
    findings: Findings,
    given: Sequence[Any],
    outcomes: Callable[[], Any],
    *,
    called: str,
    are_classes: bool,
    groups: Any,
    subgroups: Any,
    assume_iid: bool,
) -> None:
    """Raise ``NotCertifiedError`` if the index shows subjects or a time that the outcomes follow.

    The index is that of the first of the ``given`` objects which has one. ``outcomes`` gives each
    row's target or result, and is asked only if there is an index.
    """
    if assume_iid not in (True, False):
        raise TypeError(f"assume_iid must be True or False; got {assume_iid!r}.")
    if assume_iid:
        findings.assumptions.append(_VOUCHED_FOR)
        return
    levels = next(filter(None, map(levels_of, given)), None)
    if groups is not None or levels is None:
        return
    try:
        y = Table(outcomes())
        keys = levels if subgroups is None else without_strata(levels, Table(subgroups))
        wording = Wording(called, "pass those values as `groups`", "pass `groups`")
        series = [Labelled(levels, y)]
        check_dependence(findings, Labelled(keys, y), series, wording, are_classes=are_classes)
    except UnreadableError:
        findings.remarks.append(
            "The index could not be read, so it was not checked for subjects or time."
        )
    if findings.objections:
        raise NotCertifiedError(" ".join(findings.objections))
