"""The certificate that users hold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from .._guarantee import LOWER, checked_delta, error_quantile, excess_risk_bound
from . import _layouts, _storage
from ._conditions import check_conditions, read_conditions
from ._frames import claims_frame, ranking_frame, verdicts_frame
from ._log import Log
from ._monitoring import watch
from ._old.pickles import json_of
from ._recomputing import check_numbers, recomputed
from ._report import claim, summarise
from ._reproducing import check_model
from ._statement import Statement


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate(Statement):
    """A bound on the true risk of a selected model, with the evidence for it.

    Get one from ``DDWUBSelector.certificate_``, :func:`certify`, :func:`certify_counts`,
    :func:`certify_predictions` or :meth:`from_json`. It is immutable, and prints as a few
    sentences.

    Attributes
    ----------
    risk_upper_bound, risk_lower_bound : float
        Bounds on the selected model's true risk. The upper one is the first of `claims`. The lower
        one is a statement of its own, which is wrong with probability at most `delta`.
    empirical_risk : float
        Its risk on the held-out rows. A score that is undefined on them counts as 0, or as its
        ``zero_division``.
    delta : float
        The chance that any of `claims` is wrong.
    bound : str
        Which of `bounds` is `risk_upper_bound`.
    other_score : str or None
        The name of the score that selected, if the bound is about something else.
    n_samples : int
        Number of held-out rows, or of held-out groups.
    grouped : bool
        Whether the claims are about a random row of a new group, so that each group counts once.
    weighted : bool
        Whether sample weights entered the score that selected. The claims are unweighted.
    capped : bool
        Whether the loss is cut off at a cap, for one output and without groups.
    search : {"one split", "folds"} or None
        How a selector compared the candidates; None if they came trained, or if it is not known.
    effective_candidates : float
        Bonferroni's correction for this many candidates would cost as much as `bound` did.
    names : tuple of str
        Every candidate's name.
    scored : tuple of int
        The positions in `names` of the candidates that have a held-out result.
    greater_is_better : bool or None
        Whether a table of results was read as scores or as losses; None without such a table.
    constant_risk : float or None
        The held-out risk of the best constant prediction, where that is known.
    scope : tuple of str
        Phrases that narrow what the claim is about.
    assumptions : tuple of str
        What must be true for the bound to hold.
    approximate : tuple of str
        Why the guarantee is only approximate; empty when it is exact.
    remarks, notes : tuple of str
        What the library, and the author, want a reader to know.
    fingerprint : str or None
        A digest of the held-out rows, or of their labels or losses where only those were given.
        It depends on their order, so a new fingerprint does not prove that the rows are new.
    constructions : tuple of (str, str)
        The construction behind each bound, with its version.
    versions : tuple of (str, str)
        The versions of Python and of the packages that issued the certificate, and of the model's.
    deciding, other_claims, stored_bounds
        What `claims`, `bounds` and the names above are made from. Read those instead.
    evidence, scored_rows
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
        """The deciding claim in one sentence."""
        return claim(self)

    @property
    def claims(self) -> pd.DataFrame:
        """Every claim, the deciding one first. All hold at once with probability ``1 - delta``.

        A row says that the true value of ``measure``, within ``subgroup``, stands in ``relation``
        (">=" or "<=") to ``bound``. With ``versus``, the value is the gain over that baseline,
        which is positive when the selected model is better. ``observed`` is the value on the
        ``n_samples`` held-out rows or groups, and ``level`` is the claim's part of `delta`.
        ``support`` counts those of the rows that the claim rests on: the positive ones for a
        recall, those predicted positive for a precision, and the rarer class for an AUC.

        Examples
        --------
        >>> from sklearn_ddwub import certify
        >>> correct = {"new": [1] * 90 + [0] * 10, "old": [1] * 70 + [0] * 30}
        >>> claims = certify(correct, greater_is_better=True, baseline="old").claims
        >>> print(claims[["measure", "versus", "observed", "relation", "bound"]].round(3))
            measure versus  observed relation  bound
        0  accuracy    NaN       0.9       >=  0.824
        1  accuracy    old       0.2       >=  0.112
        """
        return claims_frame(self)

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

        Raises
        ------
        ValueError
            If the model was selected under `require`, and does not pass the tests at this `delta`.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> round(certificate.risk_upper_bound, 3)
        0.061
        >>> round(certificate.with_delta(0.01).risk_upper_bound, 3)
        0.064
        """
        return recomputed(self, checked_delta(delta))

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

        This is a statement of its own, and the same whatever other claims there are.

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
        lower, upper = (
            self._methods[end].compute(self.evidence, half) for end in (LOWER, self.bound)
        )
        return lower.value, upper.value

    def score_interval(self, delta: float | None = None) -> tuple[float, float]:
        """Give :meth:`interval` in the units of the claim, such as the AUC and not 1 - AUC.

        Parameters
        ----------
        delta : float, optional
            The chance that the interval misses. By default the certificate's.

        Returns
        -------
        lower, upper : float
            Its ends. For a claim about a loss, they are those of :meth:`interval`.

        Examples
        --------
        >>> from sklearn_ddwub import certify
        >>> certificate = certify([1] * 90 + [0] * 10, greater_is_better=True)
        >>> [round(end, 3) for end in certificate.score_interval()]
        [0.824, 0.951]
        """
        lower, upper = sorted(map(self.deciding.value, self.interval(delta)))
        return lower, upper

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
        upper = self._methods[self.bound]
        return excess_risk_bound(self.evidence, upper, self._level(delta), finalists_only)

    def error_quantile(self, coverage: float = 0.9, delta: float | None = None) -> float:
        """Bound the absolute error that a share of future rows stay within, in a regression.

        The errors are not capped. This is a statement of its own: it and `risk_upper_bound` both
        hold with probability at least ``1 - 2 * delta``.

        Parameters
        ----------
        coverage : float, default=0.9
            The share of rows. With several outputs, a row's error is its largest.
        delta : float, optional
            The chance that this bound is wrong. By default the certificate's.

        Returns
        -------
        float
            The bound, in the target's units. It is infinite, with a warning, if too few rows were
            held out for this coverage.

        Raises
        ------
        ValueError
            If the certificate is not of a regression, is of a mean over groups, or was stored in
            format 1.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn_ddwub import certify_predictions
        >>> from sklearn_ddwub.losses import AbsoluteError
        >>> y, predictions = np.zeros(100), np.arange(1, 101)
        >>> certify_predictions(y, predictions, loss=AbsoluteError(cap=50)).error_quantile(0.9)
        96.0
        """
        return error_quantile(self.evidence, coverage, self._level(delta), grouped=self.grouped)

    def ranking(self) -> pd.DataFrame:
        """Rank the candidates that were scored on the held-out rows.

        Returns
        -------
        DataFrame
            Indexed by position in `names`, best first. ``name`` and ``selected`` say who it is.
            ``score`` is its held-out result in the units of the claim, and ``score_lower`` and
            ``score_upper`` are an interval for the true one. These intervals hold for all
            candidates at once with probability ``1 - delta``, so they are wider than the selected
            model's own bounds. ``empirical_risk``, ``lower`` and ``upper`` are the same as risks.

            ``may_be_best`` marks those that cannot be told from the best: with probability
            ``1 - delta``, the truly best of the listed candidates is among them. One that
            cross-validation put aside is not listed, nor is a baseline. For 0/1 results without
            `groups`, the candidates are compared row by row, which can separate two whose intervals
            overlap. Otherwise the mark follows the intervals, and is cautious.

        Examples
        --------
        >>> from sklearn_ddwub import certify
        >>> right = {"a": [1] * 90 + [0] * 10, "b": [1] * 88 + [0] * 12, "c": [1] * 80 + [0] * 20}
        >>> table = certify(right, greater_is_better=True).ranking().set_index("name")
        >>> print(table[["score", "score_lower", "score_upper", "may_be_best"]].round(2))
        ... # doctest: +NORMALIZE_WHITESPACE
              score  score_lower  score_upper  may_be_best
        name
        a      0.90         0.81         0.96         True
        b      0.88         0.78         0.95         True
        c      0.80         0.69         0.89        False
        """
        return ranking_frame(self)

    def verify(
        self,
        *,
        model: Any = None,
        X: Any = None,
        y: Any = None,
        groups: Any = None,
        loss: Any = None,
        max_memory: float = 2**30,
    ) -> Self:
        """Recompute the numbers from the evidence, and check that it comes from a given model.

        Each bound is recomputed by the construction, and the version of it, that the certificate
        names. That checks the arithmetic, and is not a signature. It cannot check:

        - that the evidence is genuine, beyond what `model` repeats: its own results on all the
          held-out rows, but not those in subgroups, a gain, or the other candidates';
        - that every candidate that was tried is listed, or that the search was run only once;
        - that the held-out rows were independent, like future ones, and kept out of training;
        - a choice made by cross-validation or by another score, whose results are not stored;
        - the names, the remarks and the best constant prediction's result.

        Parameters
        ----------
        model : estimator, optional
            The selected model, or the fitted selector. It must give the stored results on `X` and
            `y`. This is for a selector's certificate.
        X, y : array-like, optional
            The held-out rows in their order, in any container: ``X_holdout`` and ``y_holdout``, or
            the rows at the selector's ``holdout_indices_``.
        groups : array-like, optional
            Their groups, if the certificate is about groups.
        loss : loss, scorer, str or list of them, optional
            What measures a score that the file cannot describe: a ``CustomLoss``, or in a file of
            format 1 or 2 a score such as F1.
        max_memory : float, default=2**30
            The most bytes of working memory to use, roughly. The default is enough for a million
            rows of 400 candidates. A small file can hold far more, since it is compressed.

        Returns
        -------
        Certificate
            This certificate.

        Raises
        ------
        ValueError
            If a number differs by more than 1e-9 of the loss's range, or at once if more than
            `max_memory` is needed. Also if the rows are not the held-out ones, or if the model's
            results on them differ by more than rounding.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> from sklearn_ddwub import DDWUBSelector
        >>> X, y = load_iris(return_X_y=True)
        >>> search = DDWUBSelector(SVC(), {"C": [1, 10]}).fit(X, y)
        >>> rows, certificate = search.holdout_indices_, search.certificate_
        >>> certificate.verify(model=search.best_estimator_, X=X[rows], y=y[rows]) is certificate
        True
        """
        check_numbers(self, max_memory)
        if any(each is not None for each in (model, X, y, groups, loss)):
            check_model(self, model, X, y, groups, loss)
        return self

    def require(
        self,
        conditions: Mapping[Any, float],
        *,
        delta: float = 0.05,
        subgroups: bool = False,
        allow_qualified: bool = False,
    ) -> Self:
        """Verify the certificate, and raise an error unless its claims meet the conditions.

        Parameters
        ----------
        conditions : dict
            The least value of each score, as in the selector's `require`, so errors are negated.
            A key is a score's name, a key of `scoring`, a scorer, or a loss, which then insists on
            its cap. ``"score"`` is the deciding score, whichever that is. ``"gain"`` is the gain
            over the baseline, which must exceed its value.
        delta : float, default=0.05
            The largest `delta` that the certificate may have.
        subgroups : bool, default=False
            Whether each score must have claims for subgroups, which all meet its condition too.
        allow_qualified : bool, default=False
            Whether to accept a claim that is approximate, has a scope, leaves out unexpected
            labels, or whose cap a held-out row reached.

        Returns
        -------
        Certificate
            This certificate.

        Raises
        ------
        NotCertifiedError
            With every reason, if a condition is not shown to be met.
        ValueError
            If a condition is malformed or names no score, or if :meth:`verify` fails.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> certificate.require({"accuracy": 0.93}).best_name
        'large'
        """
        read = read_conditions(conditions, self)
        check_conditions(
            self.verify(), read, delta=delta, subgroups=subgroups, allow_qualified=allow_qualified
        )
        return self

    def monitor(
        self,
        y_true: Any,
        predictions: Any = None,
        *,
        groups: Any = None,
        subgroups: Any = None,
        loss: Any = None,
    ) -> pd.DataFrame:
        """Test whether the rows that were labelled since the release contradict any claim.

        Pass all of those rows, and call this as often as their log grows: it keeps no state. If
        the claims are true and the new rows are independent, the chance that any claim is ever
        contradicted is at most `delta`. Only append to the log, in an order that does not depend
        on the losses, and put late labels at the end.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The new targets. A certificate from :func:`certify` or :func:`certify_counts` takes the
            selected model's new results here, and no `predictions`.
        predictions : array-like or mapping, optional
            The model's output for those rows. Where the claims need different outputs, map the
            names of its methods to them, as in ``{"predict": ..., "predict_proba": ...}``.
        groups : array-like of shape (n_samples,), optional
            Needed if the certificate is about groups. Log a group when it is finished, with its
            rows together.
        subgroups : array-like, DataFrame or mapping, optional
            The columns that the certificate has subgroups of. Without them those claims are not
            monitored. A row with a value that it does not know counts for the overall claims only.
        loss : Loss, scorer or list, optional
            Needed only for a score that the certificate cannot describe: a custom loss, or some
            scores in files of formats 1 and 2. The error then says what to pass.

        Returns
        -------
        DataFrame
            A row for each of `claims`, with its ``measure``, ``subgroup`` and ``bound``.
            ``observed`` is its value on the ``n_samples`` new rows or groups. ``status`` is
            "contradicted", "not contradicted" or "not monitored". ``first_row`` is the length of
            the log when the claim was first contradicted. Means, scores of one class and, without
            `groups`, the ROC AUC of two classes are monitored. Gains and trivial bounds are not.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> errors = ([0] * 19 + [1]) * 50 + [0, 0, 0, 1] * 50
        >>> certificate.monitor(errors[:1000])["status"].item()
        'not contradicted'
        >>> certificate.monitor(errors)[["status", "first_row"]]
                 status  first_row
        0  contradicted       1060
        """
        log = Log.read(self, y_true, predictions, groups, subgroups)
        return verdicts_frame(watch(self, log, loss))

    def to_json(self) -> str:
        """Write the certificate with its evidence.

        Returns
        -------
        str
            JSON text. It holds losses, names and the classes, but no features or models. For a
            score such as F1 or the AUC it also shows the held-out labels, but not which row has
            which.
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
        return _storage.load(text, cls)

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
        return _layouts.as_markdown(summarise(self), heading_level)

    def to_html(self) -> str:
        """Write the report as a notebook shows it.

        Returns
        -------
        str
            One ``<div>`` with its own styles and no scripts, in which names and notes stay plain
            text. Put it into a page, or save it as a file for a browser to open.

        Examples
        --------
        >>> from sklearn_ddwub import certify_counts
        >>> certificate = certify_counts({"small": 130, "large": 100}, n_samples=2000)
        >>> certificate.to_html()[:4]
        '<div'
        """
        return _layouts.as_html(summarise(self))

    def to_frame(self) -> pd.DataFrame:
        """Lay the report out as a table.

        Returns
        -------
        DataFrame
            Indexed by section and item. The column ``value`` has the report's text, and ``number``
            the unrounded number where there is one. Both are in the score's own units.
        """
        return _layouts.as_frame(summarise(self))

    def __getstate__(self) -> dict[str, str]:
        return {"json": _storage.dump(self, in_pickle=True)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        text = state["json"] if "json" in state else json_of(state)
        vars(self).update(vars(_storage.load(text, type(self), in_pickle=True)))

    def __repr__(self) -> str:
        return _layouts.as_text(summarise(self))

    def _repr_html_(self) -> str:
        return self.to_html()

    def _level(self, delta: float | None) -> float:
        return self.delta if delta is None else checked_delta(delta)
