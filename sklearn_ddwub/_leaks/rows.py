"""Judge whether the held-out rows are copies of training rows."""

import hashlib

import numpy as np
from pandas.util import hash_array

from .._search.rows import Data, Rows
from .findings import Findings
from .fit_params import audit_fit_params
from .hashes import Hashes, hash_rows
from .repeats import are_copies, count_repeats


def audit_rows(findings: Findings, data: Data, *, chosen_by_user: bool) -> None:
    """Compare the held-out rows with all that the candidates are fitted on."""
    (train, test), given = data.splits[-1], data.given_holdout
    # A copy of a row may have been stored with less precision.
    single = bool(given) and any(
        getattr(rows.X, "dtype", None) == np.float32 for rows in (data.rows, given) if rows
    )
    features, whole = _hashes(data.rows, single)
    held_features, held_out = _hashes(given, single) if given else (features[test], whole[test])
    findings.fingerprint = hashlib.sha256(held_out.astype("<u8").tobytes()).hexdigest()

    repeats = count_repeats(held_out, whole[train])
    share = f"{100 * repeats / len(held_out):.3g}%"
    if repeats and chosen_by_user and are_copies(held_out, whole[train]):
        findings.objections.append(
            f"{share} of the held-out rows are also training rows, far more than those repeat each "
            "other. Hold out rows that are not trained on."
        )
    elif repeats:
        findings.remarks.append(
            f"{share} of the held-out rows repeat a training row. That is natural in discrete "
            "data, but if rows were oversampled or duplicated before the split, the bound is false."
        )
    audit_fit_params(findings, data, held_features, single_precision=single)


def _hashes(rows: Rows, single_precision: bool) -> tuple[Hashes, Hashes]:
    """Hash each row's features, and the same with its target."""
    features = hash_rows(rows.X, single_precision=single_precision)
    return features, features + hash_array(hash_rows(rows.y))
