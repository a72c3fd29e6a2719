"""The plot of a certificate's claims against new rows."""

import textwrap
from typing import Any, Self

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ..certificate import Certificate, Log, Watch, as_plain, claim_bound, watch
from ._claims import divided
from ._displays import OTHER, SELECTED, bound_label, shortened, show_percentages

_PANEL_HEIGHT, _MOST_PANELS, _MOST_POINTS = 1.7, 24, 1000


class MonitorDisplay:
    """Each monitored claim's running score against its bound, with the alarm marked.

    One line is the score of all rows so far. The other is that of a moving window, a tenth as long
    as the log, in which a late change shows sooner. Either may cross the bound by chance: only the
    alarm contradicts a claim. A running ROC AUC is the mean over the alarm's small blocks of rows.
    Of more than 24 claims, the contradicted ones and then the first are drawn.

    Parameters
    ----------
    certificate : Certificate
        What was claimed.
    y_true, predictions, groups, subgroups, loss
        As for :meth:`Certificate.monitor <sklearn_ddwub.Certificate.monitor>`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The plot, or the space that its panels take up.
    axes_ : list of matplotlib Axes
        The panels, one for each claim.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn_ddwub import certify_counts
    >>> from sklearn_ddwub.plots import MonitorDisplay
    >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
    >>> errors = ([0] * 19 + [1]) * 50 + [0, 0, 0, 1] * 50
    >>> MonitorDisplay.from_certificate(certificate, errors).ax_.get_title("right")
    'contradicted at row 1,060'
    """

    def __init__(
        self,
        certificate: Certificate,
        y_true: Any,
        predictions: Any = None,
        *,
        groups: Any = None,
        subgroups: Any = None,
        loss: Any = None,
    ) -> None:
        if not isinstance(certificate, Certificate):
            raise TypeError(
                f"Expected a Certificate; got {type(certificate).__name__}. For a fitted selector, "
                "pass its certificate_."
            )
        self.certificate = certificate
        log = Log.read(certificate, y_true, predictions, groups, subgroups)
        self._n_rows = log.n_rows
        self._watches = [each for each in watch(certificate, log, loss) if each.is_monitored]
        if not self._watches:
            raise ValueError("None of the certificate's claims is monitored, so there is no plot.")

    @classmethod
    def from_certificate(
        cls,
        certificate: Certificate,
        y_true: Any,
        predictions: Any = None,
        *,
        groups: Any = None,
        subgroups: Any = None,
        loss: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a certificate against the rows that were labelled since the release.

        Parameters
        ----------
        certificate : Certificate
            What was claimed.
        y_true, predictions, groups, subgroups, loss
            As for :meth:`Certificate.monitor <sklearn_ddwub.Certificate.monitor>`.
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        MonitorDisplay
            With the attributes `ax_`, `axes_` and `figure_`.
        """
        display = cls(
            certificate, y_true, predictions, groups=groups, subgroups=subgroups, loss=loss
        )
        return display.plot(ax=ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        MonitorDisplay
            This display, with the attributes `ax_`, `axes_` and `figure_`.
        """
        watches = self._watches
        if len(watches) > _MOST_PANELS:
            watches = sorted(watches, key=lambda each: each.first_row is None)[:_MOST_PANELS]
        if ax is None:
            height = 1.5 + _PANEL_HEIGHT * len(watches)
            _, ax = plt.subplots(figsize=(8, height), layout="constrained")
        self.axes_ = [ax] if len(watches) == 1 else divided(ax, [1] * len(watches))
        for panel, each in zip(self.axes_, watches, strict=True):
            _draw_panel(panel, each, self._n_rows)

        n_left_out = len(self._watches) - len(watches)
        note = f" ({n_left_out:,} more claims are not drawn)" if n_left_out else ""
        self.axes_[-1].set_xlabel(f"rows since the release{note}")
        self.axes_[0].legend(
            self.axes_[0].lines[:3],
            ["all rows so far", "recent rows", bound_label(self.certificate)],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            borderaxespad=2.8,
            ncols=3,
            frameon=False,
            fontsize="small",
        )
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _draw_panel(ax: Axes, watched: Watch, n_rows: int) -> None:
    claim, n_terms = watched.claim, len(watched.ends)
    # The first few terms swing so widely that they would flatten the rest.
    stops = np.unique(np.linspace(n_terms / 50, n_terms, _MOST_POINTS).round().astype(int))
    stops = stops[stops > 0]
    window = max(1, n_terms // 10)
    full = stops[stops >= window]
    so_far = watched.values_between(np.zeros_like(stops), stops)
    ax.plot(watched.ends[stops - 1], so_far, color=OTHER, zorder=3)
    recent = watched.values_between(full - window, full)
    ax.plot(watched.ends[full - 1], recent, color=OTHER, alpha=0.4, linewidth=1)
    ax.axhline(claim.bound, color="0.3", linewidth=1, linestyle="--")

    verdict, color = watched.status if watched.n_samples else "no rows yet", "0.3"
    if watched.first_row is not None:
        verdict, color = f"contradicted at row {watched.first_row:,}", SELECTED
        ax.axvline(watched.first_row, color=SELECTED, linewidth=2)
    subgroup = f", {shortened(claim.subgroup)}" if claim.subgroup else ""
    title = as_plain(f"{shortened(claim.score.label)}{subgroup}: {claim_bound(claim)}")
    ax.set_title(textwrap.fill(title, 70), loc="left", fontsize="small", parse_math=False)
    ax.set_title(verdict, loc="right", fontsize="small", color=color)

    ax.set_xlim(0, 1.01 * max(1, n_rows))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if claim.score.is_rate:
        show_percentages(ax.yaxis)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.3)
