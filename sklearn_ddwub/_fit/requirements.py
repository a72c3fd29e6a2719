"""The search's part in ``require=``: measure the required scores, and order the tests."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial

import numpy as np

from .._guarantee import (
    Measured,
    Request,
    RequiredScores,
    RequirementRule,
    Uncapped,
)
from .._scores import Objective
from .._search import Contest, Fitted, Measure, Result, Results, Rows, Search, informative_splits
from .results import response_of

# The most fits in a sequence. Candidates that share a fit, as thresholds do, count as one.
MAX_FITS = 8
# A candidate that misses a requirement out of fold by more than its limit's width will not pass,
# and every place in the sequence widens the other claims.
_LEAST_MARGIN = -1.0


def required_scores_on(objectives: Sequence[Objective], rows: Rows, *, roughly: bool) -> Measure:
    """Measure the required scores on these rows; `roughly` is enough to order the tests."""
    truths, groups = [objective.prepare(rows.y) for objective in objectives], rows.group_codes

    def measure(fitted: Fitted) -> RequiredScores:
        scores = RequiredScores.of(objectives, truths, groups, partial(response_of, fitted))
        if roughly:
            return RequiredScores(tuple(m.as_rival() for m in scores.measured), scores.uncapped)
        return scores

    return measure


def order_tests(
    rule: RequirementRule,
    alpha: float,
    search: Search,
    folds: list[Results],
    losses: dict[int, float],
) -> list[int]:
    """Fix the sequence of tests from the folds, given each sound candidate's deciding loss."""
    folds = informative_splits(folds)
    pooled = {index: _pooled([fold[index].requirements for fold in folds]) for index in losses}
    margins = {index: rule.margin(each.measured, alpha) for index, each in pooled.items()}
    # One that would pass only thanks to a cap must not crowd out one that could win.
    likely = {index for index, margin in margins.items() if margin >= 1}
    only_capped = {index for index in likely if not rule.meets_uncapped(pooled[index].uncapped)}
    if only_capped != likely:
        margins = {index: margin for index, margin in margins.items() if index not in only_capped}
    return sequence_of(margins, losses, {index: search.candidates[index].keys for index in losses})


def _pooled(folds: Sequence[RequiredScores]) -> RequiredScores:
    measured = zip(*(fold.measured for fold in folds), strict=True)
    uncapped = zip(*(fold.uncapped for fold in folds), strict=True)
    return RequiredScores(
        tuple(type(parts[0]).pooled(parts) for parts in measured),
        tuple(None if risks[0] is None else float(np.mean(risks)) for risks in uncapped),
    )


def sequence_of(
    margins: dict[int, float], losses: dict[int, float], fits: dict[int, Hashable]
) -> list[int]:
    """Go from the largest margin through ever smaller losses, using at most `MAX_FITS` `fits`."""
    sequence = _frontier(margins, losses, margins)
    used = list(dict.fromkeys(fits[index] for index in sequence))
    if len(used) <= MAX_FITS:
        return sequence
    kept = {used[i] for i in np.linspace(0, len(used) - 1, MAX_FITS).round().astype(int)}
    return _frontier(margins, losses, [index for index in margins if fits[index] in kept])


def _frontier(
    margins: dict[int, float], losses: dict[int, float], among: Collection[int]
) -> list[int]:
    """Leave out a candidate that another beats in both respects: it could only stop the tests."""
    first, *others = sorted(among, key=lambda index: (-margins[index], losses[index], index))
    sequence = [first]
    for index in others:
        if margins[index] > _LEAST_MARGIN and losses[index] < losses[sequence[-1]]:
            sequence.append(index)
    return sequence


class RequirementContest(Contest):
    """The least `rank` wins, of the candidates that pass the rule's tests."""

    has_many_contenders = True

    def __init__(
        self, rule: RequirementRule, request: Request, rank: Callable[[Result], float]
    ) -> None:
        self._rule, self._request, self._rank = rule, request, rank
        self._contenders = rule.contenders(request.levels.requirements)
        self._running: set[int] = set()

    def add(self, result: Result) -> Collection[int]:
        before = self._running | {result.index}
        measured, rank = _measured(self._request, result), self._rank(result)
        self._running = self._contenders.add(result.index, measured, _uncapped(result), rank)
        return before - self._running

    def for_worker(self) -> Contest:
        return RequirementContest(self._rule, self._request, self._rank)


def _measured(request: Request, result: Result) -> Measured | None:
    if result.failure:
        return None
    return tuple(each.seeded(request.seed) for each in result.requirements.measured)


def _uncapped(result: Result) -> Uncapped:
    return () if result.failure else result.requirements.uncapped
