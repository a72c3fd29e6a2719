"""The record of what a certified number is about."""

from dataclasses import dataclass, replace
from typing import Any, Self


@dataclass(frozen=True, kw_only=True)
class Score:
    """A score or a loss, as a certificate stores it and its reports speak of it.

    The four names are for people. They identify a score only where it has no `criterion`.

    Attributes
    ----------
    key : str or None
        The scorer's name, such as "f1_macro" or "neg_log_loss", whatever the cap and the classes.
    alias : str or None
        What the user called it, in `scoring` or `require`.
    name, label, short_name : str
        The name has all particulars, as in "macro F1 over the 3 known classes". The label keeps
        only a positive class, as in "F1 (positive class 'yes')". The short name has none.
    risk_name : str
        The name of the risk that is bounded.
    best : float
        The value of the score `key` is this less the risk.
    is_loss : bool
        Whether reports give the risk itself, and not that score.
    is_rate : bool
        Whether they give percentages.
    is_metric : bool
        Whether the risk is one minus a score that is no mean over the rows.
    is_capped : bool
        Whether large losses are cut off.
    covers_labels : bool
        False if labels turned up that make scikit-learn's score another one.
    exact_name, exact_best
        The name and the best value of the user's scorer, if exactly that is certified.
    classes : tuple
        The model's classes, where they are known and matter.
    criterion : Criterion or None
        What measures predictions, with its cap, root and classes. None if a file cannot hold it.
    chosen_classes : tuple or None
        Without a criterion: the positive class that the scorer named, or none if it is known to
        have named or listed no class. None if that is not known.
    """

    key: str | None = None
    alias: str | None = None
    name: str
    label: str
    short_name: str
    risk_name: str
    best: float = 0.0
    is_loss: bool = True
    is_rate: bool = False
    is_metric: bool = False
    is_capped: bool = False
    covers_labels: bool = True
    exact_name: str | None = None
    exact_best: float = 1.0
    classes: tuple[Any, ...] = ()
    criterion: Any = None
    chosen_classes: tuple[Any, ...] | None = None

    def value(self, risk: Any) -> Any:
        """Return a risk, or an array of them, in the units that reports use."""
        return risk if self.is_loss else self.best - risk

    def as_score(self, name: str, short_name: str | None = None) -> Self:
        """Speak of the score under this name, and not of the risk."""
        short_name = short_name or name
        return replace(self, name=name, label=short_name, short_name=short_name, is_loss=False)

    def marked(self, mark: object) -> Self:
        """Tell this score from another of the same name."""
        name, label, short = (f"{old} [{mark}]" for old in (self.name, self.label, self.short_name))
        return replace(self, name=name, label=label, short_name=short)
