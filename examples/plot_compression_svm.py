"""
Certify a model by compression
==============================

A model that can be rebuilt from a few of its training rows can be certified with no held-out rows
at all: the other training rows serve as its test set. The bound is wider than a test set's, because
it allows for every choice of the rows to keep.

All rows may be used to choose which to keep, but the bound is about the model that is **rebuilt
from the kept rows alone**. :doc:`/theory/classical` has the proof.
"""

# %%
# Intervals, half-spaces and rectangles
# -------------------------------------
# These are the three compression schemes of Ben-David's lecture. A scheme is a pair of functions:
# one chooses the rows, and the other sees only those rows and returns a classifier.
#
# The smallest box around the positive rows is fixed by two of them for each feature. With one
# feature the box is an interval, and with two it is a rectangle.
from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.svm import SVC

from sklearn_ddwub.bounds import compression_bound, holdout_bound


def keep_extremes(X: NDArray, y: NDArray) -> list[int]:
    kept = []
    for values in [*X.T, *-X.T]:
        # A row in a corner is extreme twice. Taking the next one keeps the number of rows fixed.
        others = np.setdiff1d(np.flatnonzero(y), kept)
        kept.append(others[values[others].argmax()])
    return kept


def rebuild_box(X_kept: NDArray, y_kept: NDArray) -> Callable:
    low, high = X_kept.min(axis=0), X_kept.max(axis=0)
    return lambda X: ((low <= X) & (high >= X)).all(axis=1)


# %%
# A half-plane takes three rows. Its edge runs through two positive rows, and a negative row shows
# which side is outside. We try each side of the polygon around the positive rows.
def rebuild_half_plane(X_kept: NDArray, y_kept: NDArray) -> Callable:
    (start, end), (outside,) = X_kept[y_kept], X_kept[~y_kept]
    normal = (end - start)[::-1] * [1, -1]
    return lambda X: ((X - start) @ normal) * ((outside - start) @ normal) <= 0


def keep_edge(X: NDArray, y: NDArray) -> list[int]:
    def errors(kept: list[int]) -> int:
        return (rebuild_half_plane(X[kept], y[kept])(X) != y).sum()

    edges = np.flatnonzero(y)[ConvexHull(X[y]).simplices]
    return min(([*edge, np.flatnonzero(~y)[0]] for edge in edges), key=errors)


# %%
# Each scheme gets 500 random points, labelled by a shape of its own kind. The number of kept rows
# is known before the points are drawn, which makes the bound a little tighter. The true error is
# measured on a million fresh points.
schemes = {
    "Interval": (1, lambda X: abs(X[:, 0] - 0.5) < 0.2, keep_extremes, rebuild_box),
    "Half-space": (2, lambda X: X @ [1, 2] > 1.6, keep_edge, rebuild_half_plane),
    "Rectangle": (2, lambda X: (abs(X - 0.5) < [0.3, 0.2]).all(axis=1), keep_extremes, rebuild_box),
}
rng = np.random.default_rng(0)
pixels = np.dstack(np.meshgrid(*[np.linspace(0, 1, 400)] * 2)).reshape(-1, 2)
figure, axes = plt.subplots(1, 3, figsize=(10, 4.5), layout="constrained")

for ax, (name, (n_features, label, keep, rebuild)) in zip(axes, schemes.items(), strict=True):
    points, fresh = rng.random((500, 2)), rng.random((1_000_000, n_features))
    X = points[:, :n_features]
    y = label(X)

    kept = keep(X, y)
    predict = rebuild(X[kept], y[kept])
    errors = np.delete(predict(X) != y, kept).sum()
    bound = compression_bound(errors, len(y), n_kept=len(kept), size_fixed_in_advance=True)
    result = f"95% bound {bound:.2%}, true error {np.mean(predict(fresh) != label(fresh)):.2%}"
    print(f"{name}: {len(kept)} rows kept, {errors} errors on the others; {result}")

    region = predict(pixels[:, :n_features]).reshape(400, 400)
    ax.imshow(region, extent=(0, 1, 0, 1), origin="lower", cmap="Oranges", vmax=5, vmin=0)
    ax.scatter(*points.T, c=np.where(y, "C1", "C0"), s=8, linewidths=0)
    rings = ax.scatter(*points[kept].T, s=90, facecolors="none", edgecolors="black", clip_on=False)
    ax.set(title=f"{name}, from {len(kept)} rows\n{result}", xticks=[], yticks=[])
axes[0].set_ylabel("spread out only to show the points")
figure.legend([rings], ["kept rows; the rebuilt model is shaded"], loc="outside lower center")

# %%
# A support-vector machine
# ------------------------
# Here the kept rows are the support vectors, whose number is not known in advance, and the model is
# refitted on them. Its hyperparameters must be fixed beforehand, and must not read the other rows,
# as ``gamma="scale"`` or a fitted scaler would.

# make_moons returns a balanced design; drawing from it with replacement gives i.i.d. rows, and
# makes it a population on which the true error is known.
X_population, y_population = make_moons(200_000, noise=0.12, random_state=0)
rows = np.random.default_rng(0).integers(len(y_population), size=10_000)
X, y = X_population[rows], y_population[rows]

svm = SVC(C=100, gamma=2.0)
kept = np.sort(clone(svm).fit(X, y).support_)
certified = clone(svm).fit(X[kept], y[kept])

errors = np.delete(certified.predict(X) != y, kept).sum()
bound = compression_bound(errors, len(y), n_kept=len(kept))
true_error = 1 - certified.score(X_population, y_population)
print(f"{len(kept)} of {len(y):,} rows kept, {errors} errors on the others")
print(f"with 95% confidence, the refitted model's error is at most {bound:.2%}")
print(f"its true error is {true_error:.2%}")

# %%
# A hold-out is usually tighter
# -----------------------------
# Compression lets every row train, but each kept row widens the bound about as much as several
# errors would. When rows can be spared, holding out a quarter of them gives a much smaller bound.
split = 3 * len(y) // 4
held_out_errors = (clone(svm).fit(X[:split], y[:split]).predict(X[split:]) != y[split:]).sum()
print(f"with a quarter held out: at most {holdout_bound(held_out_errors, len(y) - split):.2%}")

# %%
_, ax = plt.subplots(layout="constrained")
ax.scatter(*X.T, c=np.where(y, "C1", "C0"), s=3, alpha=0.3, linewidths=0)
DecisionBoundaryDisplay.from_estimator(
    certified, X, plot_method="contour", levels=[0], colors="black", eps=0.1, ax=ax
)
ax.scatter(*X[kept].T, facecolors="none", edgecolors="black", label=f"{len(kept)} kept rows")
ax.set_title(f"Rebuilt SVM: 95% bound {bound:.2%}, true error {true_error:.2%}")
ax.legend()
plt.show()
