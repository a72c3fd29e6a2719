"""A certificate's claims, its ranking and the alarm's verdicts, as tables of numbers."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._guarantee import level_of_each, levels_of, may_be_best, simultaneous_intervals
from ._monitoring import Watch
from ._printing import as_plain
from ._report import claim_measure
from ._statement import Statement


def claims_frame(certificate: Statement) -> pd.DataFrame:
    """Lay the claims out, the deciding one first."""
    claims, others, delta = certificate._claims, certificate.other_claims, certificate.delta
    return _texts(
        measure=[claim.score.name for claim in claims],
        subgroup=[claim.subgroup for claim in claims],
        versus=[claim.versus for claim in claims],
    ).assign(
        observed=[claim.observed for claim in claims],
        relation=[">=" if claim.is_floor else "<=" for claim in claims],
        bound=[claim.bound for claim in claims],
        n_samples=[claim.n_samples for claim in claims],
        level=[levels_of(others, delta).deciding, *level_of_each(others, delta)],
        support=[claim.support for claim in claims],
    )


def ranking_frame(certificate: Statement) -> pd.DataFrame:
    """Lay the scored candidates out, the best first."""
    evidence, score, scored = certificate.evidence, certificate.deciding, certificate.scored
    lower, upper = np.array(simultaneous_intervals(evidence, certificate.delta)).T
    risks = np.array([measurement.risk for measurement in evidence.measurements])
    score_lower, score_upper = np.sort([score.value(lower), score.value(upper)], 0)
    columns = {
        "name": [as_plain(certificate.names[index]) for index in scored],
        "empirical_risk": risks,
        "lower": lower,
        "upper": upper,
        "selected": [index == certificate.best_index for index in scored],
        "score": score.value(risks),
        "score_lower": score_lower,
        "score_upper": score_upper,
        "may_be_best": may_be_best(evidence, certificate.delta),
    }
    table = pd.DataFrame(columns, index=pd.Index(scored, name="candidate"))
    return table.sort_values("empirical_risk", kind="stable")


def verdicts_frame(watches: Sequence[Watch]) -> pd.DataFrame:
    """Lay the alarm's verdicts out, a claim to a row."""
    claims = [each.claim for each in watches]
    return _texts(
        measure=[claim_measure(claim) if claim.versus else claim.score.name for claim in claims],
        subgroup=[claim.subgroup for claim in claims],
    ).assign(
        bound=[claim.bound for claim in claims],
        observed=[each.observed for each in watches],
        n_samples=[each.n_samples for each in watches],
        status=[each.status for each in watches],
        first_row=pd.array([each.first_row for each in watches], dtype="Int64"),
    )


def _texts(**columns: Sequence[str | None]) -> pd.DataFrame:
    plain = {
        name: [as_plain(text) if text else math.nan for text in texts]
        for name, texts in columns.items()
    }
    return pd.DataFrame(plain, dtype=object)
