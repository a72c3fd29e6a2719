"""The displays, each a plot of one certificate."""

import textwrap
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, StrMethodFormatter
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..certificate import Certificate, as_plain, confidence, shown, shown_bound

SELECTED, OTHER = "#c8501e", "#3d76a8"
_MOST_NAMES = 40
_LONGEST_NAME = 44
_MOST_ROWS = 1_000_000


class Display(ABC):
    """A plot of one certificate."""

    def __init__(self, certificate: Certificate) -> None:
        if not isinstance(certificate, Certificate):
            raise TypeError(
                f"Expected a Certificate; got {type(certificate).__name__}. For a fitted selector, "
                "use from_estimator."
            )
        self.certificate = certificate

    @classmethod
    def from_certificate(cls, certificate: Certificate, *, ax: Axes | None = None) -> Self:
        """Plot a certificate.

        Parameters
        ----------
        certificate : Certificate
            What to plot.
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        Display
            With the attributes `ax_` and `figure_`.
        """
        return cls(certificate).plot(ax=ax)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot a fitted selector's certificate.

        Parameters
        ----------
        estimator : DDWUBSelector or Pipeline
            A fitted selector, or a pipeline that ends in one.
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        Display
            With the attributes `ax_` and `figure_`.
        """
        selector = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        check_is_fitted(selector)
        return cls.from_certificate(selector.certificate_, ax=ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        Display
            This display, with the attributes `ax_` and `figure_`.
        """
        if ax is None:
            _, ax = plt.subplots(figsize=(8, self._height()), layout="constrained")
        self._draw(ax)
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...

    def _height(self) -> float:
        return 4.2

    def _label_values(self, axis: Axis) -> None:
        """Label an axis that is in the units of the certificate's own score or loss."""
        score = self.certificate.deciding
        better = "lower" if score.is_loss else "higher"
        label = f"{score.name}; {better} is better"
        axis.set_label_text(textwrap.fill(as_plain(label), 70), parse_math=False)
        if score.is_rate:
            show_percentages(axis)


class CandidateRankingDisplay(Display):
    """The candidates ranked by held-out score, with intervals, and the winner's certified bound.

    The intervals are those of :meth:`Certificate.ranking <sklearn_ddwub.Certificate.ranking>`,
    which hold for all candidates at once. A ring marks those that cannot be told from the best.
    Beyond 40 candidates, ranks take the place of names.

    Parameters
    ----------
    certificate : Certificate
        What to plot.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The plot.
    figure_ : matplotlib Figure
        Its figure.

    Examples
    --------
    >>> from sklearn_ddwub import certify_counts
    >>> from sklearn_ddwub.plots import CandidateRankingDisplay
    >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
    >>> display = CandidateRankingDisplay.from_certificate(certificate)
    >>> [label.get_text() for label in display.ax_.get_yticklabels()]
    ['large', 'small']
    """

    def _height(self) -> float:
        n_scored = len(self.certificate.scored)
        return 1.9 + 0.22 * n_scored if n_scored <= _MOST_NAMES else 5.0

    def _draw(self, ax: Axes) -> None:
        certificate, table = self.certificate, self.certificate.ranking()
        score, ranks = certificate.deciding, np.arange(1, len(table) + 1)
        observed, ends = table["score"], (table["score_lower"], table["score_upper"])
        held_out = f"held-out {shortened(score.short_name)}"
        intervals = f"{confidence(certificate.delta)} intervals, all at once"
        if len(table) <= _MOST_NAMES:
            ax.hlines(ranks, ends[0], ends[1], color=OTHER, alpha=0.5, label=intervals)
            ax.plot(observed, ranks, "o", ms=4, color=OTHER, label=held_out)
            ax.set_yticks(ranks, [shortened(name) for name in table["name"]], parse_math=False)
            ax.set_ylim(len(table) + 0.6, 0.4)
        else:
            band = {"color": OTHER, "alpha": 0.25, "linewidth": 0, "label": intervals}
            ax.fill_betweenx(ranks, ends[0], ends[1], step="mid", **band)  # type: ignore[arg-type]
            ax.plot(observed, ranks, color=OTHER, label=held_out)
            ax.set_ylabel("rank")
            ax.invert_yaxis()

        tied = table["may_be_best"].to_numpy()
        label = "cannot be told from the best"
        ax.scatter(observed[tied], ranks[tied], 80, "none", edgecolors=SELECTED, label=label)
        rank = ranks[table["selected"].to_numpy()]
        selected = f"selected: {shortened(certificate.best_name)}"
        ax.plot(
            [score.value(certificate.empirical_risk)], rank, "D", color=SELECTED, label=selected
        )
        upper = certificate.risk_upper_bound
        bound = f"its {bound_label(certificate)}: {shown_bound(certificate, upper)}"
        ax.axvline(score.value(upper), color=SELECTED, linestyle="--", label=bound)
        self._label_values(ax.xaxis)
        legend = ax.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize="small"
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


class BoundComparisonDisplay(Display):
    """Each bound that applies to the selected model, as a bar from its held-out score.

    The highlighted one was chosen beforehand and is the guarantee. The best is not.

    Parameters
    ----------
    certificate : Certificate
        What to plot.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The plot.
    figure_ : matplotlib Figure
        Its figure.

    Examples
    --------
    >>> from sklearn_ddwub import certify_counts
    >>> from sklearn_ddwub.plots import BoundComparisonDisplay
    >>> certificate = certify_counts([130, 100], n_samples=2000)
    >>> len(BoundComparisonDisplay.from_certificate(certificate).ax_.patches)
    7
    """

    def _height(self) -> float:
        return 1.4 + 0.35 * len(self.certificate.bounds)

    def _draw(self, ax: Axes) -> None:
        certificate = self.certificate
        score = certificate.deciding
        observed, margins = score.value(certificate.empirical_risk), []
        for name, risk in sorted(certificate.bounds.items(), key=lambda item: item[1]):
            chosen = name == certificate.bound
            # An infinite bound has its label but no bar.
            margins.append(score.value(risk) - observed if risk < np.inf else 0.0)
            bar = ax.barh(name, margins[-1], left=observed, color=SELECTED if chosen else OTHER)
            label = shown_bound(certificate, risk) + (
                f", {bound_label(certificate)}" if chosen else ""
            )
            ax.bar_label(bar, [label], padding=4, fontsize="small")
        ax.axvline(observed, color="0.3", linewidth=1)
        ax.use_sticky_edges = False
        if widest := max(margins, key=abs):
            ax.set_xlim(*sorted([observed - 0.02 * widest, observed + 1.6 * widest]))
        ax.invert_yaxis()
        title = (
            f"From the held-out {score.short_name}, "
            f"{shown(certificate, certificate.empirical_risk)}, to each method's "
            f"{confidence(certificate.delta)} bound"
        )
        ax.set_title(textwrap.fill(as_plain(title), 80), fontsize="medium", parse_math=False)
        self._label_values(ax.xaxis)


class HoldoutSizeDisplay(Display):
    """How the margin, from the held-out score to its bound, would change with the hold-out's size.

    The curves suppose that the selected model's losses would keep their present distribution.
    They are a forecast and no guarantee. To plan without a certificate, use
    :func:`~sklearn_ddwub.required_holdout_size`.

    Parameters
    ----------
    certificate : Certificate
        What to plot.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The plot.
    figure_ : matplotlib Figure
        Its figure.

    Examples
    --------
    >>> from sklearn_ddwub import certify_counts
    >>> from sklearn_ddwub.plots import HoldoutSizeDisplay
    >>> certificate = certify_counts([130, 100], n_samples=2000)
    >>> HoldoutSizeDisplay.from_certificate(certificate).ax_.get_xlabel()
    'held-out rows'
    """

    def _draw(self, ax: Axes) -> None:
        certificate = self.certificate
        n = certificate.n_samples
        largest = max(2 * n, min(30 * n, _MOST_ROWS))
        sizes = np.unique(np.geomspace(max(1, n // 10), largest, 16).round())
        samples = [certificate.evidence.selected.resized(size / n) for size in sizes]

        deciding_level = certificate.claims["level"].iloc[0]

        def curve(n_candidates: float, label: str, style: str) -> None:
            level = deciding_level / n_candidates
            margins = [sample.upper_limit(level) - sample.risk for sample in samples]
            ax.plot(sizes, margins, style, color=OTHER, label=label)

        if certificate.n_candidates > 1:
            union = f"with the simplest allowance for {certificate.n_candidates:,} candidates"
            curve(2 * certificate.n_candidates, union, "--")
            price = max(1.0, certificate.effective_candidates)
            curve(price, "this search", "-")
        curve(1, "one model, no selection", ":")
        margin = certificate.risk_upper_bound - certificate.empirical_risk
        ax.plot([n], [margin], "D", color=SELECTED, label=f"this {bound_label(certificate)}")

        ax.set(xscale="log", xlabel="held-out groups" if certificate.grouped else "held-out rows")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.set_ylim(bottom=0)
        ax.set_ylabel("distance" + ", in percentage points" * certificate.is_rate)
        if certificate.is_rate:
            show_percentages(ax.yaxis, unit="")
        name = certificate.deciding.short_name
        title = f"Forecast: how far the bound would be from the held-out {name}"
        ax.set_title(textwrap.fill(as_plain(title), 80), fontsize="medium", parse_math=False)
        ax.grid(alpha=0.3)
        ax.legend(frameon=False, fontsize="small")


def bound_label(certificate: Certificate) -> str:
    """Return what a legend calls the bound."""
    return "approximate bound" if certificate.approximate else "certified bound"


def show_percentages(axis: Axis, unit: str = "%") -> None:
    """Label an axis of rates in percent."""
    axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:.6g}{unit}"))


def shortened(name: str) -> str:
    """Cut the middle out, since the names of a grid differ at their ends."""
    name = " ".join(as_plain(name).split())
    head = _LONGEST_NAME // 3
    return (
        name if len(name) <= _LONGEST_NAME else f"{name[:head]}…{name[head - _LONGEST_NAME + 1 :]}"
    )
