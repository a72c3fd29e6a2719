"""Certificates without an estimator: from error counts or losses."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..bounds._checks import check_seed
from ..losses._arrays import Array
from ..losses._base import Kind, check_limit, check_range
from ..losses._measurements import ErrorCount, MeanLoss
from ._certificate import Certificate
from ._evidence import Evidence
from ._inputs import LossTable, candidate_names, read_counts
from ._issue import issue_from_evidence, keep_winner
from ._mistakes import mostly_wrong, transposed, with_doubts
from ._request import checked_delta
from ._rules import Rule, choose_rule


def certify_counts(
    errors: Any, n_samples: int, *, delta: float = 0.05, bound: str = "ddwub", prior: Any = None
) -> Certificate:
    """Select the candidate with the fewest errors, and bound its true error rate.

    If you know which rows each candidate got wrong, :func:`certify` is usually tighter.

    Parameters
    ----------
    errors : sequence, mapping, Series or one-column DataFrame of int
        How many of the same held-out rows each candidate got wrong. Keys become names. List every
        candidate that was tried on those rows.
    n_samples : int
        Number of held-out rows.
    delta : float, default=0.05
        The chance that the bound is wrong.
    bound : str, default="ddwub"
        The bound that is the guarantee: "ddwub", "ddwub-counts", "ddwub-gibbs", "ub",
        "bonferroni", "csdb" or "csdb-ddwub". Choose it before you see the results.
    prior : sequence, mapping or Series of float, optional
        A weight per candidate, fixed without the held-out rows. The candidate with the smallest
        limit at its share of `delta` is then selected.

    Returns
    -------
    Certificate
        The selected candidate and its bounds.

    Examples
    --------
    >>> from sklearn_ddwub import certify_counts
    >>> certificate = certify_counts({"small": 130, "large": 100, "huge": 104}, n_samples=2000)
    >>> certificate.best_name, round(certificate.risk_upper_bound, 3)
    ('large', 0.062)
    """
    keys, counts, n_samples = read_counts(errors, n_samples)
    rule = choose_rule(by_loss=True, prior=prior, n_candidates=len(keys), keys=keys)
    delta = checked_delta(delta)
    evidence = _evidence_of_counts("counts", counts, n_samples, rule, delta)
    return _issue_from_losses(evidence, keys, n_samples, delta=delta, bound=bound)


def certify(
    losses: Any,
    *,
    names: Sequence[Any] | None = None,
    loss_range: tuple[float, float] | None = None,
    limit: str = "gaffke",
    delta: float = 0.05,
    bound: str = "ddwub",
    prior: Any = None,
    random_state: int = 0,
) -> Certificate:
    """Select the candidate with the least mean loss, and bound its true risk.

    Parameters
    ----------
    losses : array-like, DataFrame or mapping of shape (n_samples, n_candidates)
        A row per held-out example and a column per candidate: 1 where it was wrong, 0 where it
        was right. Keep the columns in an order that does not depend on the results. Rows are
        matched by position, so a mapping's Series must all have the same index.
    names : sequence of str, optional
        The candidates' names. By default the columns' labels.
    loss_range : tuple of (float, float), optional
        Declares real-valued losses, and the least and the largest that any row can have.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit for real-valued losses.
    delta, bound, prior
        As for :func:`certify_counts`.
    random_state : int, default=0
        The seed of the replays. Trying several and keeping the best voids the guarantee.

    Returns
    -------
    Certificate
        The selected candidate and its bounds.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub import certify
    >>> difficulty = np.linspace(0, 1, 1000)[:, None]
    >>> certificate = certify(difficulty > [0.8, 0.9, 0.85], names=["a", "b", "c"])
    >>> certificate.best_name, certificate.empirical_risk, round(certificate.risk_upper_bound, 2)
    ('b', 0.1, 0.12)
    """
    table = LossTable.read(losses, names)
    check_limit(limit)
    kind: Kind = "rows" if loss_range is None else "means"
    rule = choose_rule(by_loss=True, prior=prior, n_candidates=len(table.keys), keys=table.keys)
    delta = checked_delta(delta)
    seed = check_seed(random_state)
    if loss_range is None:
        if limit != "gaffke":
            raise ValueError(f"limit={limit!r} is for real-valued losses: pass loss_range too.")
        rows, counts = table.zero_one()
        evidence = _evidence_of_counts(kind, counts, table.n_samples, rule, delta)
        evidence = replace(evidence, rows=rows, random_state=seed)
        fingerprint = hashlib.sha256(rows).hexdigest()
    else:
        loss_range = check_range(loss_range)
        fingerprint = table.checked_digest(*loss_range)
        evidence = _evidence_of_means(table, loss_range, limit, rule, delta)
    return _issue_from_losses(
        evidence, table.keys, table.n_samples, delta=delta, bound=bound, fingerprint=fingerprint
    )


def _evidence_of_counts(
    kind: Kind,
    counts: Array,
    n_samples: int,
    rule: Rule,
    delta: float,
) -> Evidence:
    measurements = tuple(ErrorCount(count, n_samples) for count in counts.tolist())
    winner = rule.winner(measurements, delta)
    return Evidence(
        kind, measurements, winner, rule.name, rule.weight(winner, range(len(measurements)))
    )


def _evidence_of_means(
    table: LossTable,
    loss_range: tuple[float, float],
    limit: str,
    rule: Rule,
    delta: float,
) -> Evidence:
    def measure(j: int, limit: str) -> MeanLoss:
        return MeanLoss.of(table.column(j), *loss_range, limit)

    # Without a prior the sums decide, and only the winner needs Gaffke's histogram.
    cheapest = "kl" if limit == "gaffke" and rule.name != "prior" else limit
    measurements = [measure(j, cheapest) for j in range(len(table.keys))]
    winner = rule.winner(measurements, delta)
    measurements[winner] = measure(winner, limit)
    weight = rule.weight(winner, range(len(measurements)))
    return Evidence("means", keep_winner(measurements, winner, "means"), winner, rule.name, weight)


def _issue_from_losses(
    evidence: Evidence, keys: Sequence[Any], n_samples: int, **options: Any
) -> Certificate:
    is_rate = evidence.kind != "means"
    selected = evidence.selected
    low, high = selected.in_units(0.0), selected.in_units(1.0)
    certificate = issue_from_evidence(
        evidence,
        loss="error rate" if is_rate else f"mean loss (from {low:g} to {high:g})",
        is_rate=is_rate,
        n_samples=n_samples,
        names=candidate_names(keys),
        scored=tuple(range(len(keys))),
        score="accuracy" if is_rate else None,
        **options,
    )
    question = "Were correct answers or scores passed in place of errors?"
    return with_doubts(certificate, mostly_wrong(certificate, question), transposed(certificate))
