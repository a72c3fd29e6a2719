"""What the displays share."""

import textwrap
from abc import ABC, abstractmethod
from typing import Any, Self

from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..certificate import Certificate

SELECTED, OTHER = "#c8501e", "#3d76a8"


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

    def _label_risk(self, axis: Axis, label: str) -> None:
        axis.set_label_text(textwrap.fill(label, 60), parse_math=False)
        if self.certificate.is_rate:
            axis.set_major_formatter(FuncFormatter(lambda risk, _: f"{100 * risk:.6g}%"))

    @property
    def _guarantee(self) -> str:
        return "approximate bound" if self.certificate.approximate else "certified bound"
