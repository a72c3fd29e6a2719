"""The margin against the size of the hold-out."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from ..losses._measurements import ClassRatios, ErrorCount, MeanLoss, Measurement, MisrankedPairs
from ._display import OTHER, SELECTED, Display

_MOST_ROWS = 1_000_000


class HoldoutSizeDisplay(Display):
    """How the margin, from the held-out risk to its bound, would change with the hold-out's size.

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
        samples = [_resized(certificate.evidence.selected, size / n) for size in sizes]

        def curve(n_candidates: float, label: str, style: str) -> None:
            level = certificate.delta / n_candidates
            margins = [sample.upper_limit(level) - sample.risk for sample in samples]
            ax.plot(sizes, margins, style, color=OTHER, label=label)

        if certificate.n_candidates > 1:
            union = f"simple union bound, {certificate.n_candidates:,} candidates"
            curve(2 * certificate.n_candidates, union, "--")
            price = max(1.0, certificate.effective_candidates)
            curve(price, "at this search's price of selection", "-")
        curve(1, "one model, no selection", ":")
        margin = certificate.risk_upper_bound - certificate.empirical_risk
        ax.plot([n], [margin], "D", color=SELECTED, label=f"this {self._guarantee}")

        ax.set(xscale="log", xlabel="held-out groups" if certificate.grouped else "held-out rows")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.set_ylim(bottom=0)
        self._label_risk(ax.yaxis, "margin: bound less held-out risk")
        ax.set_title(certificate.loss, fontsize="medium", parse_math=False)
        ax.grid(alpha=0.3)
        ax.legend(frameon=False, fontsize="small")


def _resized(sample: Any, factor: float) -> Measurement:
    """Return a measurement of the same make-up on `factor` times as many rows."""

    def scaled(*counts: int) -> tuple[int, ...]:
        return tuple(round(count * factor) for count in counts)

    if isinstance(sample, ClassRatios):
        return replace(sample, misses=scaled(*sample.misses), trials=scaled(*sample.trials))
    if isinstance(sample, MisrankedPairs):
        return MisrankedPairs(sample.share, *scaled(sample.n_positive, sample.n_negative))
    total, size = scaled(sample.total, sample.n_samples)
    if isinstance(sample, ErrorCount):
        return ErrorCount(total, size)
    if sample.limit != "gaffke":
        return replace(sample, total=min(size, sample.total * factor), n_samples=size)
    quantiles = sample.rounded_losses()[((np.arange(size) + 0.5) / factor).astype(int)]
    unit = MeanLoss.of(quantiles, 0.0, 1.0, "gaffke")
    return replace(unit, low=sample.low, high=sample.high, root=sample.root)
