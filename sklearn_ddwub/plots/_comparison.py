"""The bounds side by side."""

from matplotlib.axes import Axes

from ..certificate._rounding import UP, confidence
from ..certificate._summary import shown
from ._display import OTHER, SELECTED, Display


class BoundComparisonDisplay(Display):
    """Each bound that applies to the selected model, as a bar from its held-out risk.

    The highlighted one was chosen beforehand and is the guarantee. The smallest is not.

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
        observed = certificate.empirical_risk
        for name, value in sorted(certificate.bounds.items(), key=lambda item: item[1]):
            chosen = name == certificate.bound
            bar = ax.barh(
                name, value - observed, left=observed, color=SELECTED if chosen else OTHER
            )
            label = shown(certificate, value, UP) + (f", {self._guarantee}" if chosen else "")
            ax.bar_label(bar, [label], padding=4, fontsize="small")
        ax.axvline(observed, color="0.3", linewidth=1)
        ax.use_sticky_edges = False
        widest = max(certificate.bounds.values()) - observed
        if widest > 0:
            ax.set_xlim(observed - 0.02 * widest, observed + 1.4 * widest)
        ax.invert_yaxis()
        ax.set_title(
            f"From the held-out risk, {shown(certificate, observed)}, to each "
            f"{confidence(certificate.delta)} upper bound",
            fontsize="medium",
        )
        self._label_risk(ax.xaxis, certificate.loss)
