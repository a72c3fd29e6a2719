"""The forest plot of a certificate's claims."""

import textwrap
from typing import Any

from matplotlib.axes import Axes

from .._guarantee import Claim
from ..certificate import as_plain, claim_bound, claim_measure, claim_rows, together
from ._displays import OTHER, SELECTED, Display, bound_label, shortened, show_percentages

_ROW_HEIGHT, _PANEL_HEIGHT, _MOST_HEIGHT = 0.24, 0.6, 300.0


class ClaimsDisplay(Display):
    """Every claim as a line from the held-out value to its bound: a forest plot.

    The deciding claim is highlighted. Rates share a panel; a gain, and each score in other units,
    has its own. The claims are one-sided, so a line has a bound at one end only.

    Parameters
    ----------
    certificate : Certificate
        What to plot.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The plot, or the space that its panels take up.
    axes_ : list of matplotlib Axes
        The panels.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_ddwub import certify
    >>> from sklearn_ddwub.plots import ClaimsDisplay
    >>> correct = [1] * 90 + [0] * 10
    >>> certificate = certify(correct, greater_is_better=True, subgroups={"site": ["a", "b"] * 50})
    >>> display = ClaimsDisplay.from_certificate(certificate)
    >>> [label.get_text() for label in display.ax_.get_yticklabels()]
    ['accuracy (n=100)', 'site=a (n=50)', 'site=b (n=50)']
    """

    def _panels(self) -> list[list[Claim]]:
        panels: dict[Any, list[Claim]] = {}
        # A subgroup's label leaves out its score, so no requirement may come between the two.
        for claim in sorted(self.certificate._claims, key=lambda c: c.required is not None):
            units = claim.score.is_rate or claim.score.short_name
            panels.setdefault((units, claim.is_floor, claim.versus), []).append(claim)
        return list(panels.values())

    def _height(self) -> float:
        panels = self._panels()
        rows = sum(_PANEL_HEIGHT + _ROW_HEIGHT * len(panel) for panel in panels)
        return min(0.7 + rows, _MOST_HEIGHT)

    def _draw(self, ax: Axes) -> None:
        panels = self._panels()
        self.axes_ = [ax] if len(panels) == 1 else divided(ax, [len(each) for each in panels])
        for panel, claims in zip(self.axes_, panels, strict=True):
            _draw_panel(panel, claims, deciding=panels[0][0])
        title = textwrap.fill(as_plain(together(self.certificate)), 60)
        self.axes_[0].set_title(title, fontsize="medium", parse_math=False, pad=24)
        marks = [
            self.axes_[0].plot([], [], marker, color="0.3", markeredgewidth=width)[0]
            for marker, width in (("o", 0), ("|", 2))
        ]
        self.axes_[0].legend(
            marks,
            ["held-out value", bound_label(self.certificate)],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
            frameon=False,
            fontsize="small",
            borderaxespad=0.1,
        )


def divided(ax: Axes, sizes: list[int]) -> list[Axes]:
    """Put panels for so many rows each in the place of `ax`."""
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError("These claims need several panels, so `ax` must come from plt.subplots.")
    ax.set_visible(False)
    grid = place.subgridspec(len(sizes), 1, height_ratios=[size + 0.4 for size in sizes])
    return [ax.figure.add_subplot(grid[i]) for i in range(len(sizes))]


def _draw_panel(ax: Axes, claims: list[Claim], deciding: Claim) -> None:
    first = claims[0]
    for row, claim in enumerate(claims):
        color = SELECTED if claim is deciding else OTHER
        # Matplotlib leaves out what is undefined or infinite; the labels still say so.
        ax.plot([claim.observed, claim.bound], [row, row], color=color)
        ax.plot([claim.observed], [row], "o", color=color, markersize=5)
        ax.plot([claim.bound], [row], "|", color=color, markersize=9, markeredgewidth=2)
        if row and claim.column is None:
            ax.axhline(row - 0.5, color="0.85", linewidth=0.8)
    if first.versus is not None:
        ax.axvline(0, color="0.3", linewidth=1, linestyle="--")
    ax.set_ylim(len(claims) - 0.3, -0.7)
    ax.set_yticks(range(len(claims)), map(_label, claims), parse_math=False, fontsize="small")
    for label, claim in zip(ax.get_yticklabels(), claims, strict=True):
        label.set_fontweight("bold" if claim.column is None else "normal")
    bounds = ax.secondary_yaxis("right")
    bounds.set_yticks(range(len(claims)), map(claim_bound, claims), fontsize="small")
    for side in (ax, bounds):
        side.tick_params(axis="y", length=0)
        side.spines[["left", "right", "top"]].set_visible(False)
    ax.grid(axis="x", alpha=0.3)
    if first.score.is_rate:
        show_percentages(ax.xaxis, "%" if first.versus is None else "")
    ax.set_xlabel(textwrap.fill(as_plain(_axis_label(first)), 60), parse_math=False, size="small")


def _label(claim: Claim) -> str:
    name = claim.subgroup or (claim_measure(claim) if claim.versus else claim.score.label)
    return f"{shortened(name)} (n={claim_rows(claim)})"


def _axis_label(claim: Claim) -> str:
    if claim.versus is not None:
        return (
            f"gain over {shortened(claim.versus)}" + ", in percentage points" * claim.score.is_rate
        )
    direction = "higher is better" if claim.is_floor else "lower is better"
    return direction if claim.score.is_rate else f"{claim.score.name}; {direction}"
