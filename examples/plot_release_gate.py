"""
A release gate
==============

Ship a model only if its certified accuracy reaches a limit. A model that is truly below the limit
then passes with a probability of at most ``delta``, provided that each attempt is judged on rows
that no earlier attempt saw. A sealed hold-out sees to that.
"""

# %%
# The gate checks that the certificate is about this very model, and that its claim is good enough.
# Each check raises an error otherwise, which would stop a release job. Here it is printed.
import tempfile
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.neighbors import KNeighborsClassifier

from sklearn_ddwub import DDWUBSelector, NotCertifiedError, SealedHoldout
from sklearn_ddwub.plots import HoldoutSizeDisplay

rng = np.random.default_rng(0)
X = rng.normal(size=(12_000, 2))
y = X[:, 1] - np.sin(2 * X[:, 0]) > rng.normal(scale=0.3, size=len(X))


def release(name: str, search: DDWUBSelector, model: BaseEstimator) -> None:
    rows = search.holdout_indices_
    try:
        certificate = search.certificate_.verify(model=model, X=X[rows], y=y[rows])
        certificate.require({"accuracy": 0.89})
    except (NotCertifiedError, ValueError) as error:
        print(f"{name}: BLOCKED. {error}\n")
    else:
        print(f"{name}: passed. {certificate.claim}\n")


# %%
# At first only 80 rows are labelled, and a quarter of them are sealed. That is too few to show
# anything. The seal draws its own seed, so the figures differ from run to run.
folder = tempfile.TemporaryDirectory()
sealed = SealedHoldout(Path(folder.name) / "release.holdout")


def attempt(n_rows: int, n_neighbors: list[int]) -> DDWUBSelector:
    search = DDWUBSelector(KNeighborsClassifier(), {"n_neighbors": n_neighbors}, holdout=sealed)
    return search.fit(X[:n_rows], y[:n_rows])


search = attempt(80, [3, 5, 9])
release("Too few rows", search, search.best_estimator_)

# %%
# That attempt has spent the sealed rows, so another search on them warns and gets no certificate.
search = attempt(80, [7])
release("The same rows again", search, search.best_estimator_)

# %%
# Once more rows have arrived, a quarter of the new ones certify the next attempt. The certificate
# is about the selected model, and not about one that is retrained on all rows.
search = attempt(12_000, [5, 15, 45])
release("A retrained model", search, clone(search.best_estimator_).fit(X, y))
release("The selected model", search, search.best_estimator_)
folder.cleanup()

# %%
# Every attempt has its own chance ``delta`` of a false bound. To allow for ten attempts at 95%
# in all, give each ``delta=0.005``.
_ = HoldoutSizeDisplay.from_estimator(search)
