"""
Select a model and certify it
=============================

Search a grid of support-vector machines on handwritten digits, and bound the true error rate of
the one that wins.
"""

from sklearn.datasets import load_digits
from sklearn.svm import SVC

from sklearn_ddwub import DDWUBSelector

X, y = load_digits(return_X_y=True)
grid = {"C": [1, 10, 100], "gamma": [1e-4, 1e-3, 1e-2]}
search = DDWUBSelector(SVC(), grid, n_jobs=-1).fit(X, y)
print(search.certificate_)

# %%
# The other bounds are for comparison: only the one chosen beforehand is the guarantee.

for name in ("ddwub", "ub", "csdb"):
    print(f"{name}: {search.bounds_[name]:.4f}")

# %%
# The search predicts with the very model that was certified.

print("predicted:", search.predict(X[:10]))
