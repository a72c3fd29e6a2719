"""
Certify a regression
====================

Bound a regressor's error and its R², and put an interval around each prediction. The data is the
diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004), which scikit-learn ships.
"""

# %%
# An error that can be arbitrarily large has no distribution-free bound on its mean: the next row
# might be the catastrophic one. So errors are capped, at a value taken from the training rows.
import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub.losses import ToleranceLoss

X, y = load_diabetes(return_X_y=True)
model, grid = Ridge(), {"alpha": [0.001, 0.01, 0.1, 1]}

search = DDWUBSelector(model, grid, cv=5, scoring="neg_root_mean_squared_error").fit(X, y)
print(search.certificate_)

# %%
# R² is certified against always predicting the training mean. The median error needs no cap.
for scoring in ("r2", "neg_median_absolute_error"):
    print(DDWUBSelector(model, grid, cv=5, scoring=scoring).fit(X, y).certificate_.claim)

# %%
# Nor does the question "how often is the prediction off by more than 80?"
print(DDWUBSelector(model, grid, cv=5, loss=ToleranceLoss(80)).fit(X, y).certificate_.claim)

# %%
# With 95% confidence, at least 80% of future patients fall within their interval. More of the
# held-out patients do, because the interval allows for their being a lucky sample.
rows = search.holdout_indices_
rows = rows[search.predict(X[rows]).argsort()]
predictions = search.predict(X[rows])
low, high = search.predict_interval(X[rows], coverage=0.8)

_, ax = plt.subplots(layout="constrained")
ax.fill_between(predictions, low, high, alpha=0.2, label="interval for 80% of patients")
ax.plot(predictions, y[rows], ".", label="held-out patients")
ax.set(xlabel="predicted progression", ylabel="true progression")
_ = ax.legend()
