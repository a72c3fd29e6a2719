"""Judge whether a callback, which can stop or alter a fit, has held-out rows to do it by."""

from dataclasses import replace

from .._findings import Findings
from .._integrations import Callbacks
from .._search import Data, Split
from .fit_params import check_fit_params


def check_callbacks(findings: Findings, callbacks: Callbacks, data: Data, holdout: Split) -> None:
    """Look in each callback's attributes and metadata, and say that it may have other sources."""
    if not (intervening := callbacks.intervening):
        return
    names = ", ".join(dict.fromkeys(type(callback).__name__ for callback in intervening))
    within_reach = {
        f"{position} {name}": [value]  # in a list, because nothing cuts it to the training rows
        for position, callback in enumerate(intervening)
        for name, value in getattr(callback, "__dict__", {}).items()
    }
    for hook, metadata in callbacks.metadata.items():
        within_reach |= {f"{hook} {name}": value for name, value in metadata.items()}
    found, rows = Findings(), replace(data.rows, fit_params=within_reach)
    check_fit_params(found, replace(data, rows=rows), holdout)
    if found.objections:
        findings.objections.append(
            f"A callback ({names}) holds or is passed held-out rows, and could steer the fits by "
            "them. Take its rows from data that is in neither X nor X_holdout."
        )
    findings.remarks.append(
        f"Callbacks ({names}) ran during the fits. If one steered them by held-out rows from a "
        "source of its own, the bound is false."
    )
