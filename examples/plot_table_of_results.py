"""
Compare prompts, or any table of results
========================================

An evaluation of prompts ends in a table: a row for each question, a column for each prompt, and a 1
where the answer was right. Several questions come from one document, some calls give no answer,
and one column is what runs in production. :func:`~sklearn_ddwub.certify` takes that table as it is.

So that this example needs no language model, classifiers stand in for the prompts. The documents
are Alpaydin and Kaynak's handwritten digits, which ship with scikit-learn. Each is asked about
three times: as it is, and moved one pixel to the left and to the right.
"""

# %%
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from sklearn_ddwub import certify
from sklearn_ddwub.plots import ClaimsDisplay

SHIFTS = {"left": -1, "none": 0, "right": 1}


def questions(images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved = [np.roll(images, shift, axis=2) for shift in SHIFTS.values()]
    return np.concatenate(moved).reshape(-1, 64), np.tile(labels, len(SHIFTS))


digits = load_digits()
seen, new, y_seen, y_new = train_test_split(
    digits.images, digits.target, test_size=0.7, random_state=0
)
X, y = questions(new, y_new)
document = np.tile(np.arange(len(new)), len(SHIFTS))
shift = pd.Series(np.repeat(list(SHIFTS), len(new)), name="shift")

models = {
    "production": RidgeClassifier(),
    "one neighbour": KNeighborsClassifier(1),
    "five neighbours": KNeighborsClassifier(5),
    "kernel": SVC(gamma=0.001, C=10),
}
correct = pd.DataFrame(
    {name: model.fit(*questions(seen, y_seen)).predict(X) == y for name, model in models.items()},
    dtype=float,
)
# One candidate gives no answer where its neighbours disagree.
unsure = models["five neighbours"].predict_proba(X).max(axis=1) < 0.6
correct.loc[unsure, "five neighbours"] = np.nan
print(correct.describe().loc[["count", "mean"]].round(3))

# %%
# The three questions on a document are not independent, so each document counts once. A question
# without an answer counts as wrong.
certificate = certify(
    correct,
    greater_is_better=True,
    groups=document,
    subgroups=shift,
    baseline="production",
    missing="worst",
)
print(certificate)

# %%
# The bound on the gain is above zero, so the winner is shown to be better than production.
_ = ClaimsDisplay.from_certificate(certificate)
