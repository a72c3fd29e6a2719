"""The certificate that users hold."""

import math
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from . import _formats, _storage
from ._excess import excess_risk_bound
from ._methods import lower_bound, simultaneous_intervals, upper_bound
from ._record import Record, compute_numbers
from ._request import checked_delta
from ._summary import claim, summarise

_TOLERANCE = 1e-9


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate(Record):
    """A bound on the true risk of a selected model, with the evidence for it.

    Get one from ``DDWUBSelector.certificate_``, :func:`certify`, :func:`certify_counts`,
    :func:`certify_predictions` or :meth:`from_json`. It is immutable, and prints as a few
    sentences.

    Attributes
    ----------
    risk_upper_bound, risk_lower_bound : float
        Bounds on the selected model's true risk. Each is wrong with probability at most `delta`.
    empirical_risk : float
        Its risk on the held-out rows. A score that is undefined on them counts as 0, or as its
        ``zero_division``.
    delta : float
        The chance that a bound is wrong.
    bound : str
        Which of `bounds` is `risk_upper_bound`.
    loss : str
        What the risk is.
    n_samples : int
        Number of held-out rows, or of held-out groups.
    effective_candidates : float
        Bonferroni's correction for this many candidates would cost as much as `bound` did.
    names : tuple of str
        Every candidate's name.
    constant_risk : float or None
        The held-out risk of the best constant prediction, where that is known.
    assumptions : tuple of str
        What must be true for the bound to hold.
    approximate : tuple of str
        Why the guarantee is only approximate; empty when it is exact.
    remarks, notes : tuple of str
        What the library, and the author, want a reader to know.
    fingerprint : str or None
        A digest of the held-out rows, or of their labels or losses where only those were given.
    evidence : object
        What :meth:`verify` recomputes the numbers from.

    Examples
    --------
    >>> from sklearn_ddwub import Certificate, certify_counts
    >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
    >>> certificate.best_name, round(certificate.risk_upper_bound, 3)
    ('large', 0.061)
    >>> Certificate.from_json(certificate.to_json()).verify() == certificate
    True
    """

    @property
    def claim(self) -> str:
        """The guarantee in one sentence."""
        return claim(self)

    def with_delta(self, delta: float) -> Self:
        """Compute the certificate of the same model at another confidence.

        Choose `delta` for what is at stake, not for the bound that it gives.

        Parameters
        ----------
        delta : float
            The chance that a bound is wrong.

        Returns
        -------
        Certificate
            A new certificate.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> round(certificate.risk_upper_bound, 3)
        0.061
        >>> round(certificate.with_delta(0.01).risk_upper_bound, 3)
        0.064
        """
        delta = checked_delta(delta)
        return replace(self, delta=delta, **compute_numbers(self.evidence, delta, self.bound))

    def with_note(self, note: str) -> Self:
        """Add a note from the author, which every report shows.

        Parameters
        ----------
        note : str
            Plain text, such as a doubt about the assumptions.

        Returns
        -------
        Certificate
            A new certificate.
        """
        if not isinstance(note, str):
            raise TypeError(f"note must be a string; got {note!r}.")
        return replace(self, notes=(*self.notes, note))

    def interval(self, delta: float | None = None) -> tuple[float, float]:
        """Compute a two-sided interval for the true risk, with half of `delta` a side.

        Parameters
        ----------
        delta : float, optional
            The chance that the interval misses. By default the certificate's.

        Returns
        -------
        lower, upper : float
            Its ends.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> [round(end, 3) for end in certificate.interval()]
        [0.041, 0.062]
        """
        half = self._level(delta) / 2
        return lower_bound(self.evidence, half), upper_bound(self.bound, self.evidence, half)

    def excess_risk_bound(
        self, delta: float | None = None, *, finalists_only: bool = False
    ) -> float:
        """Bound how much larger the selected model's true risk is than the truly best candidate's.

        This is a statement of its own: it and `risk_upper_bound` both hold with probability at
        least ``1 - 2 * delta``.

        Parameters
        ----------
        delta : float, optional
            The chance that this bound is wrong. By default the certificate's.
        finalists_only : bool, default=False
            Compare only with the candidates that met the held-out rows. Otherwise one that
            cross-validation put aside must be taken to be perfect.

        Returns
        -------
        float
            The bound, in the loss's units.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> round(certificate.excess_risk_bound(), 3)
        0.021
        """
        return excess_risk_bound(self.evidence, self.bound, self._level(delta), finalists_only)

    def ranking(self) -> pd.DataFrame:
        """Rank the candidates that were scored on the held-out rows.

        Returns
        -------
        DataFrame
            Indexed by position in `names`, least risk first. The intervals from ``lower`` to
            ``upper`` hold for all candidates at once with probability ``1 - delta``, so they are
            wider than the selected model's own bounds. The other columns are ``name``,
            ``empirical_risk`` and ``selected``.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> print(certificate.ranking().round(3).to_string(index=False))
         name  empirical_risk  lower  upper  selected
        large           0.050  0.040  0.062      True
        small           0.065  0.053  0.078     False
        """
        lower, upper = zip(*simultaneous_intervals(self.evidence, self.delta), strict=True)
        columns = {
            "name": [self.names[index] for index in self.scored],
            "empirical_risk": [measurement.risk for measurement in self.evidence.measurements],
            "lower": lower,
            "upper": upper,
            "selected": [index == self.best_index for index in self.scored],
        }
        table = pd.DataFrame(columns, index=pd.Index(self.scored, name="candidate"))
        return table.sort_values("empirical_risk", kind="stable")

    def verify(self) -> Self:
        """Recompute the bounds, the empirical risk and `effective_candidates` from the evidence.

        This finds damage to those numbers. It cannot check what the evidence does not determine:
        names and other text, `constant_risk`, or a raised `n_samples` of a precision, recall, F1
        or Jaccard index, which no bound uses. Nor is it a signature: it cannot tell whether the
        evidence is genuine, or whether the assumptions hold.

        Returns
        -------
        Certificate
            This certificate.

        Raises
        ------
        ValueError
            If a number differs by more than 1e-9 of the loss's range.
        """
        self.evidence.check_totals()
        fresh = self.with_delta(self.delta)
        selected = self.evidence.selected
        scale = selected.in_units(1.0) - selected.in_units(0.0)
        stored, recomputed = (certificate._risks() for certificate in (self, fresh))
        for name in stored | recomputed:
            old, new = stored.get(name, math.nan), recomputed.get(name, math.nan)
            if not abs(old - new) <= _TOLERANCE * scale:
                raise ValueError(f"{name} is {old!r}, but the evidence gives {new!r}.")
        if not math.isclose(self.effective_candidates, fresh.effective_candidates, rel_tol=1e-4):
            raise ValueError("effective_candidates does not follow from the evidence.")
        return self

    def to_json(self) -> str:
        """Write the certificate with its evidence.

        Returns
        -------
        str
            JSON text. It holds losses and names, but no features, labels or models.
        """
        return _storage.dump(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read a certificate. Call :meth:`verify` on it to check its numbers.

        Parameters
        ----------
        text : str or bytes
            What :meth:`to_json` wrote.

        Returns
        -------
        Certificate
            The stored certificate.

        Raises
        ------
        ValueError
            If the text is damaged, or of a newer format.
        """
        return cls(**_storage.load(text))

    def to_markdown(self, *, heading_level: int = 2) -> str:
        """Write a section for a model card.

        Parameters
        ----------
        heading_level : int, default=2
            The level of the section's heading.

        Returns
        -------
        str
            Markdown, in which names and notes stay plain text.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> certificate.to_markdown(heading_level=3).splitlines()[0]
        '### Certified performance'
        """
        if heading_level not in range(1, 7):
            raise ValueError(f"heading_level must be from 1 to 6; got {heading_level!r}.")
        return _formats.as_markdown(summarise(self), heading_level)

    def to_frame(self) -> pd.DataFrame:
        """Lay the report out as a table.

        Returns
        -------
        DataFrame
            Indexed by section and item. The column ``value`` has the report's text, and ``number``
            the unrounded number where there is one.
        """
        return _formats.as_frame(summarise(self))

    def __repr__(self) -> str:
        return _formats.as_text(summarise(self))

    def _repr_html_(self) -> str:
        return _formats.as_html(summarise(self))

    def _level(self, delta: float | None) -> float:
        return self.delta if delta is None else checked_delta(delta)

    def _risks(self) -> dict[str, float]:
        names = ("risk_upper_bound", "risk_lower_bound", "empirical_risk")
        compared = {f"bounds[{name!r}]": value for name, value in self.compared}
        return {name: getattr(self, name) for name in names} | compared
