"""Judge whether rows that a candidate carries in its own parameters are held out."""

from dataclasses import replace
from functools import partial
from typing import Any

from .._findings import Findings
from .._search import Data, Split
from .fit_params import check_fit_params


def check_parameters(findings: Findings, estimators: list[Any], data: Data, holdout: Split) -> None:
    """Look in partial functions, which is how skorch's ``predefined_split`` keeps its rows."""
    for estimator in estimators:
        for name, value in estimator.get_params(deep=True).items():
            if not isinstance(value, partial):
                continue
            bound = {name: {"arguments": [*value.args, *value.keywords.values()]}}
            found, rows = Findings(), replace(data.rows, fit_params=bound)
            check_fit_params(found, replace(data, rows=rows), holdout)
            if found.objections:
                findings.objections.append(
                    f"The parameter `{name}` contains held-out rows, so the candidates have seen "
                    "them. Take its rows from data that is in neither X nor X_holdout."
                )
                return
