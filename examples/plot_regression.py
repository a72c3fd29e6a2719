"""
Certify a regression
====================

An error that can be arbitrarily large has no distribution-free bound: the next row might be the
catastrophic one. So the selector certifies a capped error, or the rate of large errors.
"""

# %%
# By default, squared errors are capped at the square of the training targets' range.
from sklearn.datasets import make_friedman1
from sklearn.neighbors import KNeighborsRegressor

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub.losses import AbsoluteError, ToleranceLoss
from sklearn_ddwub.plots import BoundComparisonDisplay

X, y = make_friedman1(8000, n_features=5, noise=1.0, random_state=0)
model = KNeighborsRegressor()
grid = {"n_neighbors": [1, 3, 7, 15, 31], "weights": ["uniform", "distance"]}

search = DDWUBSelector(model, grid).fit(X, y)
print(search.certificate_)

# %%
# The margin grows with the cap. If an error of 8 is as bad as any larger one, say so beforehand.
print(DDWUBSelector(model, grid, loss=AbsoluteError(cap=8)).fit(X, y).certificate_)

# %%
# "How often is the prediction off by more than 3?" needs no cap.
print(DDWUBSelector(model, grid, loss=ToleranceLoss(3)).fit(X, y).certificate_)

# %%
# Squared errors are mostly far below their cap. Gaffke's limit adapts to that; the three widest
# bounds here use only the mean, and do not.
_ = BoundComparisonDisplay.from_estimator(search)
