"""
Certify a support-vector machine by compression
===============================================

A model that can be rebuilt from a few of its training rows can be certified with no held-out rows
at all: the other training rows serve as its test set, at the price of a union bound over which
rows were kept.

The bound is about the model **refitted on the kept rows alone**. Its hyperparameters must be fixed
beforehand, and must not read the other rows, as ``gamma="scale"`` or a fitted scaler would.
"""

# %%
# Fit, keep the support vectors, refit
# ------------------------------------
import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.svm import SVC

from sklearn_ddwub.bounds import compression_bound, holdout_bound

# make_moons returns a balanced design; drawing from it with replacement gives i.i.d. rows, and
# makes it a population on which the true risk is known.
X_population, y_population = make_moons(200_000, noise=0.12, random_state=0)
rows = np.random.default_rng(0).integers(len(y_population), size=10_000)
X, y = X_population[rows], y_population[rows]

svm = SVC(C=100, gamma=2.0)
kept = np.sort(clone(svm).fit(X, y).support_)
certified = clone(svm).fit(X[kept], y[kept])

errors = np.delete(certified.predict(X) != y, kept).sum()
bound = compression_bound(errors, len(y), n_kept=len(kept))
print(f"{len(kept)} of {len(y):,} rows kept, {errors} errors on the others")
print(f"with 95% confidence, the refitted model's risk is at most {bound:.4f}")
print(f"its true risk is {1 - certified.score(X_population, y_population):.4f}")

# %%
# A hold-out is usually tighter
# -----------------------------
# Compression lets every row train, but each kept row costs several nats. When rows can be spared,
# holding out a quarter of them gives a much smaller bound.
split = 3 * len(y) // 4
held_out_errors = (clone(svm).fit(X[:split], y[:split]).predict(X[split:]) != y[split:]).sum()
print(f"with a quarter held out: at most {holdout_bound(held_out_errors, len(y) - split):.4f}")

# %%
_, ax = plt.subplots(layout="constrained")
ax.scatter(*X.T, c=np.where(y, "C1", "C0"), s=3, alpha=0.3, linewidths=0)
DecisionBoundaryDisplay.from_estimator(
    certified, X, plot_method="contour", levels=[0], colors="black", eps=0.1, ax=ax
)
ax.scatter(*X[kept].T, facecolors="none", edgecolors="black", label=f"{len(kept)} kept rows")
ax.set_title(f"Rebuilt from its support vectors: risk at most {bound:.1%}")
ax.legend()
plt.show()
