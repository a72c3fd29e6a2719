"""Certificates from results that the user has measured: counts of errors, or a table."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._findings import Findings
from .._guarantee import (
    HeldOutResults,
    HoldoutSample,
    Request,
    choose_rule,
    read_subgroups,
)
from .._leaks import check_index
from .._scores import (
    CountedErrors,
    ErrorCount,
    GivenErrors,
    GivenResults,
    Measurement,
    Objective,
    Response,
    check_limit,
)
from .._tables import check_row_order, read_groups
from ..certificate import Certificate, issue
from .inputs import LossTable, Reading, candidate_names, read_counts

_TRANSPOSED = (
    "there are more candidates than rows. Is the matrix transposed? Each candidate must be a "
    "column."
)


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
    objective = Objective(CountedErrors())
    results = HeldOutResults(
        Request.checked(objective, rule, delta=delta, bound=bound, random_state=0),
        HoldoutSample(n_samples),
        candidate_names(keys),
        {index: ErrorCount(count, n_samples) for index, count in enumerate(counts.tolist())},
    )
    read_as = "The counts were read as numbers of wrong answers, not of correct answers."
    return issue(results, lambda winner, objective: None, Findings(remarks=[read_as]))


def certify(
    losses: Any,
    *,
    names: Sequence[Any] | None = None,
    loss_range: tuple[float, float] | None = None,
    greater_is_better: bool = False,
    missing: str = "raise",
    groups: Any = None,
    subgroups: Any = None,
    baseline: Any = None,
    assume_iid: bool = False,
    limit: str = "gaffke",
    delta: float = 0.05,
    bound: str = "ddwub",
    prior: Any = None,
    random_state: int = 0,
) -> Certificate:
    """Select the best column of a table of results, and bound its true risk or score.

    Parameters
    ----------
    losses : array-like, DataFrame or mapping of shape (n_samples, n_candidates)
        A row per held-out example and a column per candidate: 1 where it was wrong, 0 where it
        was right. The columns may come in any order. Rows are matched by position, so a
        mapping's Series must all have the same index.
    names : sequence of str, optional
        The candidates' names. By default the columns' labels.
    loss_range : tuple of (float, float), optional
        Declares real-valued results, and the least and the largest that any cell can have.
    greater_is_better : bool, default=False
        Whether the table holds scores: 1 where a candidate was right, or else higher numbers for
        better answers. The certificate then speaks of scores, and its risk is the largest
        possible score less the mean score.
    missing : {"raise", "worst"}, default="raise"
        "worst" counts an empty cell as the worst value, and one of the baseline's as the best.
    groups : array-like of shape (n_samples,), optional
        A label that related rows share, such as the questions on one document. The bound is then
        about a random row of a new group.
    subgroups : array-like or table of length n_samples, optional
        A column, or several, with at most 250 values each. Each value gets a claim of its own.
    baseline : str or int, optional
        The name of a column that is no candidate. The certificate bounds the winner's gain over it.
    assume_iid : bool, default=False
        Vouch that the rows are independent draws. Otherwise, unless there are `groups`, a pandas
        index is checked for subjects and for time. The certificate lists the assumption.
    limit : {"gaffke", "kl", "hoeffding"}, default="gaffke"
        The one-model limit for real-valued losses.
    delta, bound, prior
        As for :func:`certify_counts`.
    random_state : int, default=0
        The seed of the replays, and of the draw among candidates that tie for the fewest errors.
        Trying several and keeping the best voids the guarantee.

    Returns
    -------
    Certificate
        The selected candidate and its bounds.

    Raises
    ------
    NotCertifiedError
        If rows that share a label of the index, or are neighbours in time, have similar results.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub import certify
    >>> difficulty = np.linspace(0, 1, 1000)[:, None]
    >>> certificate = certify(difficulty > [0.8, 0.9, 0.85], names=["a", "b", "c"])
    >>> certificate.best_name, certificate.empirical_risk, round(certificate.risk_upper_bound, 2)
    ('b', 0.1, 0.12)
    """
    check_row_order("groups", groups, losses, "losses")
    check_row_order("subgroups", subgroups, losses, "losses")
    reading = Reading.checked(loss_range, greater_is_better, missing)
    table = LossTable.read(losses, names, reading, baseline)
    sample = HoldoutSample(
        table.n_samples,
        groups=read_groups(groups, table.n_samples),
        subgroups=read_subgroups(subgroups, table.n_samples, "losses"),
        baseline=None if baseline is None else Response(table.baseline_column()),
    )
    check_limit(limit)
    given = GivenErrors if reading.is_zero_one else GivenResults
    criterion = given(reading.low, reading.high, reading.greater_is_better, limit)
    objective = Objective(criterion, grouped=sample.groups is not None)
    if objective.kind == "rows" and limit != "gaffke":
        raise ValueError(f"limit={limit!r} is for real-valued losses: pass loss_range too.")
    request = Request.checked(
        objective,
        choose_rule(by_loss=True, prior=prior, n_candidates=len(table.keys), keys=table.keys),
        delta=delta,
        bound=bound,
        random_state=random_state,
        has_subgroups=bool(sample.subgroups),
        baseline_name=None if baseline is None else candidate_names([baseline])[0],
    )

    if reading.is_zero_one:
        bits, counts = table.zero_one()
        fingerprint = hashlib.sha256(bits).hexdigest()
    else:
        bits, fingerprint = None, table.checked_digest()
    findings = Findings(fingerprint=fingerprint)
    check_index(
        findings,
        [losses, *(losses.values() if isinstance(losses, Mapping) else ())],
        table.row_means,
        called="results",
        are_classes=False,
        groups=groups,
        subgroups=subgroups,
        assume_iid=assume_iid,
    )
    measurements: dict[int, Measurement]
    if objective.kind == "rows":
        measurements = {j: ErrorCount(int(n), table.n_samples) for j, n in enumerate(counts)}
    else:
        # Without a prior the sums decide, and only the winner needs Gaffke's histogram.
        cheapest = "kl" if limit == "gaffke" and prior is None else limit
        ranking = replace(objective, criterion=replace(criterion, limit=cheapest))
        measurements = {
            j: ranking.measure(sample.y, table.column(j), classes=None, groups=sample.groups)
            for j in range(len(table.keys))
        }
    results = HeldOutResults(
        request,
        sample,
        candidate_names(table.keys),
        measurements,
        are_abridged=objective.kind == "means",
        bits=bits,
    )

    assert results.choice.winner is not None
    findings.remarks += _how_it_was_read(table, results.choice.winner)
    findings.doubts += [_TRANSPOSED] if len(table.keys) > table.n_samples else []
    return issue(results, lambda winner, objective: Response(table.column(winner)), findings)


def _how_it_was_read(table: LossTable, winner: int) -> list[str]:
    reading = table.reading
    if reading.greater_is_better:
        meaning = "1 is right and 0 is wrong" if reading.is_zero_one else "higher is better"
        remarks = [f"The table was read as scores: {meaning}."]
    else:
        meaning = "1 is wrong and 0 is right" if reading.is_zero_one else "lower is better"
        remarks = [
            f"The table was read as losses: {meaning}. For scores, pass greater_is_better=True."
        ]
    if reading.fills_missing:
        remarks.append(_empty_cells(table, winner))
    return remarks


def _empty_cells(table: LossTable, winner: int) -> str:
    def counted(n: int, value: str) -> str:
        return f"{n:,} empty cell{'s' * (n != 1)}" + f", counted as {value}" * bool(n)

    worst, best = "the worst possible value", "the best possible value"
    if table.reading.is_zero_one:
        worst, best = "wrong", "right"
    name = candidate_names(table.keys)[winner]
    remark = f"The selected model, {name}, has {counted(table.n_missing(winner), worst)}."
    if table.baseline is None:
        return remark
    own = counted(table.n_missing_in_baseline(), f"{best} so that the gain is not overstated")
    return f"{remark} The baseline has {own}."
