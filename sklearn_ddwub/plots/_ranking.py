"""The candidates in order, with their intervals."""

import numpy as np
from matplotlib.axes import Axes

from ..certificate._rounding import UP, confidence
from ..certificate._summary import shown
from ._display import OTHER, SELECTED, Display

_MOST_NAMES = 40
_LONGEST_NAME = 44


class CandidateRankingDisplay(Display):
    """The candidates ranked by held-out risk, with intervals, and the winner's certified bound.

    The intervals are those of :meth:`Certificate.ranking <sklearn_ddwub.Certificate.ranking>`,
    which hold for all candidates at once. Beyond 40 candidates, ranks take the place of names.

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
        ranks = np.arange(1, len(table) + 1)
        intervals = f"{confidence(certificate.delta)} intervals, all at once"
        if len(table) <= _MOST_NAMES:
            ax.hlines(
                ranks, table["lower"], table["upper"], color=OTHER, alpha=0.5, label=intervals
            )
            ax.plot(table["empirical_risk"], ranks, "o", ms=4, color=OTHER, label="held-out risk")
            ax.set_yticks(ranks, [_shortened(name) for name in table["name"]], parse_math=False)
            ax.set_ylim(len(table) + 0.6, 0.4)
        else:
            band = {"color": OTHER, "alpha": 0.25, "linewidth": 0, "label": intervals}
            ax.fill_betweenx(ranks, table["lower"], table["upper"], step="mid", **band)  # type: ignore[arg-type]
            ax.plot(table["empirical_risk"], ranks, color=OTHER, label="held-out risk")
            ax.set_ylabel("rank")
            ax.invert_yaxis()

        rank = ranks[table["selected"].to_numpy()]
        selected = f"selected: {_shortened(certificate.best_name)}"
        ax.plot([certificate.empirical_risk], rank, "D", color=SELECTED, label=selected)
        bound = f"its {self._guarantee}, {shown(certificate, certificate.risk_upper_bound, UP)}"
        ax.axvline(certificate.risk_upper_bound, color=SELECTED, linestyle="--", label=bound)
        self._label_risk(ax.xaxis, certificate.loss)
        legend = ax.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize="small"
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


def _shortened(name: str) -> str:
    """Cut the middle out, since the names of a grid differ at their ends."""
    name = " ".join(name.split())
    head = _LONGEST_NAME // 3
    return (
        name if len(name) <= _LONGEST_NAME else f"{name[:head]}…{name[head - _LONGEST_NAME + 1 :]}"
    )
