"""
A validation report
===================

A reviewer wants the AUC, the sensitivity and the specificity, each by sex and by age, and a
comparison with the model in use. One search gives all of these, and they hold at once with 95%
confidence.

The data are the 442 patients of Efron, Hastie, Johnstone and Tibshirani's diabetes study, which
ship with scikit-learn. The task is to tell whose disease will have progressed most after a year.
"""

# %%
# The model in use looks at blood pressure alone. It was trained on 42 patients, whom the new study
# leaves out.
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub.plots import ClaimsDisplay

X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
y = (progression > 140).astype(int)
blood_pressure = make_column_transformer((StandardScaler(), ["bp"]))
production = make_pipeline(blood_pressure, LogisticRegression()).fit(X[:42], y[:42])
X, y = X[42:], y[42:]

# %%
# The AUC picks the winner. The subgroups are chosen now, before any result is known.
subgroups = pd.DataFrame({"sex": X["sex"], "age": pd.cut(X["age"], [18, 50, 80])})
search = DDWUBSelector(
    make_pipeline(StandardScaler(), SVC(kernel="linear")),
    {"svc__C": [0.01, 0.1, 1]},
    cv=5,
    scoring=["roc_auc", "sensitivity", "specificity"],
    refit="roc_auc",
    baseline=FrozenEstimator(production),
    holdout=0.5,
)
search.fit(X, y, subgroups=subgroups)
print(search.certificate_)

# %%
# A subgroup's bound is wider, because it rests on about half of the rows. The new model has the
# higher AUC on the held-out patients, but 200 of them are too few to show that it truly has.
_ = ClaimsDisplay.from_estimator(search)

# %%
# The claims are also a DataFrame. Since all hold at once, it is sound to pick out the weakest.
claims = search.certificate_.claims
weakest = claims[claims["versus"].isna()].nsmallest(3, "bound")
print(weakest[["measure", "subgroup", "observed", "bound"]].round(3))
