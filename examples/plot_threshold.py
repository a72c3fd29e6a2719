"""
The best recall at a required precision
=======================================

Choose a decision threshold so that, with 95% confidence, at least nine in ten alarms are real. The
data is the Wisconsin breast cancer study of Wolberg, Street and Mangasarian, which scikit-learn
ships.
"""

# %%
# Each threshold is a candidate, and all of them share one fit.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_ddwub import DDWUBSelector

X, benign = load_breast_cancer(return_X_y=True)
y = 1 - benign  # a malignant tumour is the positive class
model = make_pipeline(StandardScaler(), LogisticRegression())
thresholds = np.linspace(0.01, 0.99, 99)

search = DDWUBSelector(
    FixedThresholdClassifier(model),
    {"threshold": thresholds},
    cv=5,
    scoring="recall",
    require={"precision": 0.9},
).fit(X, y)
print(search.certificate_)

# %%
# Some lower thresholds also have a precision above 0.9 on the held-out rows, but by too little to
# rule out luck. Cross-validation chose the marked ones, which were tested from right to left.
rows = search.holdout_indices_
alarms = search.predict_proba(X[rows])[:, 1:] >= thresholds
hits = alarms[y[rows] == 1].sum(axis=0)
precision, recall = hits / alarms.sum(axis=0), hits / y[rows].sum()
passed = search.cv_results_["passed"]
not_passed = np.isfinite(search.cv_results_["holdout_risk"]) & ~passed

_, ax = plt.subplots(layout="constrained")
ax.plot(thresholds, precision, label="Precision")
ax.plot(thresholds, recall, label="Recall")
ax.plot(thresholds[passed], precision[passed], "o", color="C0", label="Certified")
ax.plot(thresholds[not_passed], precision[not_passed], "x", color="C3", label="Not certified")
ax.axhline(0.9, color="gray", linestyle=":", label="Required precision")
ax.axvline(search.best_params_["threshold"], color="gray", label="Selected threshold")
ax.set(xlabel="Threshold", ylabel="Score on the held-out rows")
ax.legend(loc="lower center")
plt.show()
