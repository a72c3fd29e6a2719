"""
A random search, with and without a guarantee
=============================================

``param_distributions`` makes the selector stand in for ``RandomizedSearchCV``. ``holdout=None``
turns the guarantee off, and gives scikit-learn's own result. The data is the Wisconsin breast
cancer study of Wolberg, Street and Mangasarian, which scikit-learn ships.
"""

# %%
# Fifty settings are drawn, and the bound allows for having picked the best of them.
from scipy.stats import loguniform
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_ddwub import DDWUBSelector

X, y = load_breast_cancer(return_X_y=True)
model = make_pipeline(StandardScaler(), SVC())
space = {"svc__C": loguniform(0.1, 100), "svc__gamma": loguniform(1e-4, 1)}

search = DDWUBSelector(model, param_distributions=space, n_iter=50, random_state=0).fit(X, y)
print(search.certificate_)

# %%
# With ``holdout=None`` no rows are held out, so there is no certificate. The search runs five folds
# on all rows and retrains the winner on all of them, as ``GridSearchCV`` does.
grid = {"svc__C": [0.1, 1, 10], "svc__gamma": [0.001, 0.01]}
for search in (DDWUBSelector(model, grid, holdout=None), GridSearchCV(model, grid)):
    search.fit(X, y)
    print(f"{type(search).__name__}: {search.best_params_}, mean accuracy {search.best_score_:.4f}")
