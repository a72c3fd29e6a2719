"""
Recall and F1 on an imbalanced problem
======================================

With few positives, a true bound on the error rate says little. Pass the score that matters
as ``scoring``, and that score is what is certified.
"""

# %%
# About 4% of the rows are positive. The rows beyond the first 8,000 stand in for the future.
from sklearn.datasets import make_classification
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub.plots import HoldoutSizeDisplay

X, y = make_classification(60_000, 8, n_informative=5, weights=[0.96], flip_y=0, random_state=4)
X, X_future, y, y_future = X[:8000], X[8000:], y[:8000], y[8000:]
tree = DecisionTreeClassifier(random_state=0)
grid = {"max_depth": [3, 5, 8], "class_weight": [None, {1: 5}, "balanced"]}

# %%
# The bound on the error rate sounds better than it is: always answering "negative" is wrong on
# only 4% of the rows. The certificate shows both.
print(DDWUBSelector(tree, grid).fit(X, y).certificate_)

# %%
# Recall rests on the positive rows alone, so its margin is much wider. A model that always
# answers "positive" has perfect recall, and the certificate says so. F1 cannot be won that way.
for scoring in ("recall", "f1"):
    search = DDWUBSelector(tree, grid, scoring=scoring).fit(X, y)
    future = get_scorer(scoring)(search, X_future, y_future)
    print(search.certificate_)
    print(f"Certified: at least {search.score_lower_bound_:.3f}. In future: {future:.3f}.\n")

# %%
# What more held-out rows would do for the bound on F1:
_ = HoldoutSizeDisplay.from_estimator(search)
