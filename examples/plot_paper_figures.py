"""
The paper's figures, redrawn
============================

Oneto and Ridella (*Distribution-Dependent Weighted Union Bound*, Entropy 23(1):101, 2021) compare
their bound with the union bound (UB) and the shell decomposition bound (CSDB) on made-up error
counts. Here are their Figures 1 to 14, recomputed from the settings in their text, with two curves
added: ``ddwub-gibbs``, the valid form of their bound, and ``ddwub-counts``.

Each figure shows the bounds on the winner's risk above, and how far each is below the baseline
underneath. :doc:`/theory/paper` says which of the paper's claims they bear out.
"""

# %%
# The scenarios
# -------------
# In A, two candidates make no error and the rest are wrong on all rows, or on half of them. In B
# there is one candidate for each error count. In C the counts are spread like those of ``z``
# random labellings, with at least one candidate for each count.
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binom

from sklearn_ddwub import bounds

ROWS = [10, 20, 40, 100, 200, 400, 1000]
CANDIDATES = [10, 100, 1000, 10_000, 100_000]
SCENARIOS = {
    "A, rivals always wrong": lambda n, m: np.repeat([0, n], [2, m - 2]),
    "A, rivals wrong half the time": lambda n, m: np.repeat([0, n // 2], [2, m - 2]),
    "B": lambda n, m: np.arange(n + 1),
    "C": lambda n, z: np.arange(n + 1).repeat(
        np.ceil(z * binom.pmf(np.arange(n + 1), n, 0.5)).clip(min=1).astype(int)
    ),
}
# Each curve's function and style.
METHODS = {
    "ub": (bounds.ub, "ks-"),
    "csdb": (bounds.csdb, "C7s-"),
    "csdb-ddwub": (bounds.csdb_ddwub, "C4D-"),
    "as published": (bounds.ddwub_as_published, "C3x--"),
    "ddwub-gibbs": (bounds.ddwub_gibbs, "C1^-"),
    "ddwub-counts": (bounds.ddwub_counts, "C0o-"),
}


@cache
def bound(method: str, scenario: str, n: int, m: int) -> float:
    result = METHODS[method][0](SCENARIOS[scenario](n, m), n)
    return result if method == "as published" else result.upper_bound


def draw_panel(top: plt.Axes, bottom: plt.Axes, x: ArrayLike, xlabel: str, curves: list) -> None:
    """Plot (label, style, values) curves, and their gains over the first."""
    baseline_name, _, baseline = curves[0]
    for label, style, values in curves:
        look = {"markersize": 5, "zorder": 3 if "--" in style else 2}
        top.plot(x, values, style, label=label, **look)
        bottom.plot(x, 100 * (1 - np.divide(values, baseline)), style, **look)
    top.set(ylabel="upper bound")
    bottom.set(xlabel=xlabel, ylabel=f"% below {baseline_name}")


def new_figure(title: str, n_panels: int) -> tuple[plt.Figure, np.ndarray]:
    figure, axes = plt.subplots(2, n_panels, figsize=(10, 5), sharex="col", squeeze=False, dpi=80)
    figure.subplots_adjust(left=0.08, right=0.98, top=0.87, bottom=0.18, wspace=0.33, hspace=0.1)
    figure.suptitle(title)
    return figure, axes


def add_legend(figure: plt.Figure) -> None:
    figure.legend(handles=figure.axes[0].lines, loc="lower center", ncols=6, frameon=False)


def compare(first_number: int, methods: list[str]) -> None:
    for number, scenario in enumerate(SCENARIOS, first_number):
        size = "z" if scenario == "C" else "m"
        panels = [(f"{size} = 1000", "rows n", ROWS, [(n, 1000) for n in ROWS])]
        if scenario == "B":
            panels = [("m = n + 1", *panels[0][1:])]
        else:
            panels += [
                (f"n = {n}", f"candidates {size}", CANDIDATES, [(n, m) for m in CANDIDATES])
                for n in (40, 100)
            ]
        figure, axes = new_figure(f"Figure {number}: scenario {scenario}", len(panels))
        for (title, xlabel, x, points), (top, bottom) in zip(panels, axes.T, strict=True):
            curves = [
                (method, METHODS[method][1], [bound(method, scenario, *point) for point in points])
                for method in methods
            ]
            draw_panel(top, bottom, x, xlabel, curves)
            top.set(title=title, xscale="log")
            top.set_xticks(x, [f"{tick // 1000}k" if tick >= 1000 else str(tick) for tick in x])
            top.minorticks_off()
        add_legend(figure)


# %%
# Figures 1 to 4: against the union bound
# ---------------------------------------
# Where the dashed curve is below ``ddwub-gibbs``, the published algorithm claims more than its
# theorem supports.
compare(1, ["ub", "as published", "ddwub-gibbs", "ddwub-counts"])

# %%
# Figure 5: the threshold θ
# -------------------------
# The best of 1,000 candidates has 10 errors in 100 rows, the second has more, and the rest have
# 100. With θ = 1 the algorithm is the union bound. No dashed curve is a certificate.
second = np.arange(10, 101, 10)
cases = [[10, k] + [100] * 998 for k in second]
curves = [("ub", "ks-", [bounds.ddwub_as_published(k, 100, theta=1) for k in cases])]
for label, theta, style in [
    ("θ = 0", 0, "C5+--"),
    ("θ of Theorem 5", "theorem-5", "C2.--"),
    ("θ of Lemma 8", "lemma-8", "C3x--"),
]:
    curves.append((label, style, [bounds.ddwub_as_published(k, 100, theta=theta) for k in cases]))
for label in ("ddwub-gibbs", "ddwub-counts"):
    function, style = METHODS[label]
    curves.append((label, style, [function(k, 100).upper_bound for k in cases]))

figure, axes = new_figure("Figure 5: the choice of θ", 1)
draw_panel(*axes[:, 0], second / 100, "empirical risk of the second-best candidate", curves)
add_legend(figure)

# %%
# Figure 6: the slope γ
# ---------------------
# Scenario A with 100 rows and 1,000 candidates. The last point is the limit of Lemma 11.
scenario = "A, rivals always wrong"
gammas = np.append(10 * np.logspace(-5, -1, 5), bounds.gamma_limit(100))
errors = SCENARIOS[scenario](100, 1000)
published = [bounds.ddwub_as_published(errors, 100, gamma=gamma) for gamma in gammas]
curves = [
    ("ub", "k-", [bound("ub", scenario, 100, 1000)] * gammas.size),
    ("as published", "C3x--", published),
    ("ddwub-counts (has no γ)", "C0-", [bound("ddwub-counts", scenario, 100, 1000)] * gammas.size),
]

figure, axes = new_figure("Figure 6: the choice of γ", 1)
draw_panel(*axes[:, 0], gammas / 10, "γ / √n", curves)
axes[0, 0].set_xscale("log")
add_legend(figure)

# %%
# Figures 7 to 10: against the shell bound
# ----------------------------------------
compare(7, ["csdb", "as published", "ddwub-gibbs", "ddwub-counts"])

# %%
# Figures 11 to 14: the shell bound, weighted
# -------------------------------------------
# The winner makes no error in any of these scenarios, the best case for weighted shells.
# Even so they lose when rows are few.
compare(11, ["csdb", "csdb-ddwub", "ddwub-counts"])

plt.show()
