"""
A release gate
==============

Ship a model only if its certified error rate is below a limit. A model that is truly above the
limit then passes with a probability of at most ``delta``, provided that each attempt is judged on
rows that no earlier attempt saw.
"""

# %%
# The gate raises an error, so a test that calls it fails. It keeps each attempt's certificate,
# also a failed one's, and refuses the same held-out rows twice. (A fingerprint cannot tell that
# two sets overlap in part: take each release's rows from a new period.)
import tempfile
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

from sklearn_ddwub import Certificate, DDWUBSelector, NotCertifiedError, required_holdout_size
from sklearn_ddwub.plots import HoldoutSizeDisplay

LIMIT, DELTA = 0.12, 0.05


def check_release(search: DDWUBSelector, archive: Path) -> None:
    try:
        certificate = search.certificate_
    except NotCertifiedError as error:
        raise AssertionError(error) from error
    earlier = [Certificate.from_json(path.read_text()) for path in archive.glob("*.json")]
    (archive / f"attempt-{len(earlier) + 1}.json").write_text(certificate.to_json())

    used = {each.fingerprint for each in earlier}
    assert certificate.fingerprint not in used, "These held-out rows have been used before."
    is_qualified = certificate.approximate or certificate.scope or certificate.grouped
    assert not is_qualified, certificate.claim
    assert (certificate.loss, certificate.delta) == ("error rate", DELTA), certificate.claim
    assert certificate.verify().risk_upper_bound <= LIMIT, certificate.claim


# %%
# We expect at most 10% errors on the hold-out, which leaves a margin of two points.
grid = {"n_neighbors": [5, 15, 45]}
n_needed = required_holdout_size(LIMIT - 0.10, n_candidates=3, expected_risk=0.10, delta=DELTA)
print(f"Hold out {n_needed:,} rows.")


# %%
# Four attempts, of which only the last should pass.
def collect(n_rows: int, period: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(period)
    X = rng.normal(size=(n_rows, 2))
    return X, X[:, 1] - np.sin(2 * X[:, 0]) > rng.normal(scale=0.3, size=n_rows)


def attempt(model: BaseEstimator, grid: dict, n_rows: int, period: int) -> DDWUBSelector:
    X_new, y_new = collect(n_rows, period)
    search = DDWUBSelector(model, grid, delta=DELTA)
    return search.fit(*collect(1000, period=0), X_holdout=X_new, y_holdout=y_new)


attempts = {
    "too few rows": attempt(KNeighborsClassifier(), grid, 100, period=1),
    "the same rows again": attempt(KNeighborsClassifier(), {"n_neighbors": [25]}, 100, period=1),
    "no bounded loss": attempt(KMeans(random_state=0), {"n_clusters": [2]}, 100, period=2),
    "enough fresh rows": attempt(KNeighborsClassifier(), grid, n_needed, period=3),
}
with tempfile.TemporaryDirectory() as folder:
    for name, search in attempts.items():
        try:
            check_release(search, Path(folder))
        except AssertionError as error:
            print(f"{name}: BLOCKED. {error}")
        else:
            print(f"{name}: passed. {search.certificate_.claim}")

# %%
# Every attempt has its own chance ``delta`` of a false bound. To allow for ten attempts at 95%
# in all, give each ``delta=0.005``.
_ = HoldoutSizeDisplay.from_estimator(attempts["enough fresh rows"])
