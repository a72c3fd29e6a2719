"""Cross-validate only the candidates that may still win, for ``race=True``.

Usually some are dropped after each fold. On large data one fold is enough to choose by, and a
sample is enough to tell which candidates deserve that fold.

Only training rows are used, so these rules affect the choice but never the guarantee.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import ceil, inf

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from .._scores import Objective
from .._search import (
    Candidate,
    Evaluator,
    Fitted,
    Indices,
    Keeper,
    NoContest,
    Progress,
    Rows,
    Split,
    failure_reasons,
    informative_splits,
    raise_if_all_failed,
)
from ..bounds import Floats, still_racing
from .folds import CrossValidation, fold_losses, has_row_losses
from .plan import Plan
from .results import has_winner, response_of

_FEWEST_TO_RACE_ON = 3
_MOST_BLOCKS, _ROWS_PER_BLOCK, _CLASS_ROWS_PER_BLOCK = 6, 15, 4

_LARGE = 20_000
_FEWEST_TEST_ROWS = 1000
# The fewest rows of a class, and the fewest groups, from which one score says enough.
_ENOUGH = 50
_SAMPLE_SHARE, _SCORED_SHARE, _LARGEST_SAMPLE_SHARE = 1 / 8, 1 / 2, 1 / 2
_FEWEST_KEPT, _KEPT_SHARE = 8, 1 / 5
_GAP_CLOSED = 1 / 4


def race(validation: CrossValidation) -> None:
    """Fill in the results on the folds. There may be fewer folds than were planned."""
    plan = validation.plan
    if _one_fold_is_enough(plan):
        kept, first = _screen(validation), plan.splits.folds[:1]
        validation.start(first)
        with validation.progress(len(kept)) as progress:
            validation.run(kept, first, progress, _racing_evaluator(validation, kept))
        if informative_splits(validation.folds):
            return
        # All failed. The fault may be that fold's, or those that were screened out may work.
        validation.start(plan.splits.folds)
    _race_fold_by_fold(validation)


def _race_fold_by_fold(validation: CrossValidation) -> None:
    plan, folds = validation.plan, validation.folds
    running, left = list(range(len(plan.candidates))), plan.splits.folds
    with validation.progress(len(running)) as progress:
        while left:
            # A lone survivor has no race to run, so its other folds can go to the workers at once.
            batch = left[:1] if len(running) > 1 else left
            validation.run(running, batch, progress, _racing_evaluator(validation, running))
            left = left[len(batch) :]
            if left and informative_splits(folds):
                raise_if_all_failed(folds, running)
                n_before, running = len(running), _going_on(validation, running, len(left))
                progress.skip(len(left) * (n_before - len(running)))
    raise_if_all_failed(folds, running)


def _going_on(validation: CrossValidation, running: list[int], n_left: int) -> list[int]:
    plan, folds = validation.plan, validation.folds
    failed = failure_reasons(folds)
    sound = [index for index in running if index not in failed]
    losses = fold_losses(plan, folds, sound)
    if not has_winner(plan, folds) or len(losses) < _FEWEST_TO_RACE_ON:
        return sound
    return np.compress(still_racing(losses, remaining=n_left / len(folds)), sound).tolist()


def _racing_evaluator(validation: CrossValidation, running: list[int]) -> Evaluator:
    """Score blocks of each fold too, where single rows have no loss to give a paired error."""
    if has_row_losses(validation.plan) or len(running) == 1:
        return validation.evaluator
    blocks_of = partial(_blocks, by_class=_classifies(validation.plan))
    block_score = _block_score(validation.plan)
    return replace(validation.evaluator, blocks_of=blocks_of, block_score=block_score)


def _block_score(plan: Plan) -> Callable[[Fitted, Rows], float] | None:
    """Score by the certified risk if that selects. A scorer takes 20 times as long on few rows."""
    if not (plan.request.rule.by_loss and (objective := plan.request.objective)):
        return None
    return partial(_score_by_risk, replace(objective, grouped=False))


def _score_by_risk(objective: Objective, fitted: Fitted, rows: Rows) -> float:
    values, classes = response_of(fitted, objective)
    measurement = objective.measure(objective.prepare(rows.y), values, classes=classes)
    return objective.best - measurement.risk if measurement.is_defined else np.nan


def _blocks(rows: Rows, *, by_class: bool) -> list[Indices]:
    """Deal the rows into blocks, which keep groups whole or else have the same mix of classes."""
    classes = _class_codes(rows, by_class=by_class)
    n_blocks = min(
        _MOST_BLOCKS,
        len(rows) // _ROWS_PER_BLOCK,
        np.bincount(classes).min() // _CLASS_ROWS_PER_BLOCK,
    )
    if (turns := rows.group_codes) is None:
        turns = classes.argsort(kind="stable").argsort()
    n_blocks = min(n_blocks, turns.max() + 1)
    if n_blocks < _FEWEST_TO_RACE_ON:
        return []
    return [np.flatnonzero(turns % n_blocks == block) for block in range(n_blocks)]


def _classifies(plan: Plan) -> bool:
    return bool(is_classifier(plan.candidates[0].configuration.build()))


def _class_codes(rows: Rows, *, by_class: bool) -> Indices:
    """Give each row's class as a number. Rows without one label each count as a single class."""
    if by_class and rows.labels is not None:
        return pd.factorize(rows.labels)[0]
    return np.zeros(len(rows), dtype=np.intp)


def _one_fold_is_enough(plan: Plan) -> bool:
    rows, splits = plan.data.rows, plan.splits.folds
    if len(rows) < _LARGE or not has_winner(plan, []):
        return False
    first, classes = splits[0], _class_codes(rows, by_class=_classifies(plan))
    assert first.test is not None
    class_sizes = np.bincount(classes[first.test], minlength=classes.max() + 1)
    return bool(
        len(first.test) >= _FEWEST_TEST_ROWS
        and class_sizes[np.unique(classes[plan.splits.labelled_train])].min() >= _ENOUGH
        and (rows.groups is None or len(np.unique(rows.groups[first.test])) >= _ENOUGH)
        # The first fold of a growing window does not stand for the others.
        and len(first.train) >= 0.9 * max(len(split.train) for split in splits)
    )


def _screen(validation: CrossValidation) -> list[int]:
    """Fit every candidate on a sample of the last fold, and give those worth a whole fold."""
    plan, fold = validation.plan, validation.plan.splits.folds[-1]
    everyone = list(range(len(plan.candidates)))
    n_kept = max(_FEWEST_KEPT, ceil(_KEPT_SHARE * len(everyone)))
    assert fold.test is not None
    classes = _class_codes(plan.data.rows, by_class=_classifies(plan))
    draw = partial(_sample, classes, np.random.default_rng(plan.request.seed))
    train = draw(fold.train, _SAMPLE_SHARE)
    if len(everyone) <= n_kept or len(train) > _LARGEST_SAMPLE_SHARE * len(fold.train):
        return everyone
    unseen, seen = draw(fold.test, _SCORED_SHARE), draw(train, _SCORED_SHARE)
    # Fitted rows are scored as test rows, so that shared fits answer for them too.
    sample = Split(train, np.concatenate([unseen, seen]), fold.fold)
    scores = _scores_on_sample(validation, sample, len(unseen))
    kept = _promising(scores[:, 0], scores[:, 1], n_kept)
    if plan.settings.timeout or plan.callbacks:  # no fits are shared
        return kept
    return _with_shared_fits(validation.search.candidates, kept)


def _sample(classes: Indices, rng: np.random.Generator, rows: Indices, share: float) -> Indices:
    """Draw this share of each class, or a larger one if the rarest needs it. Keep the order."""
    # Take the classes as these rows meet them: a held-out label can change the order of the codes.
    members = [np.flatnonzero(classes[rows] == each) for each in pd.unique(classes[rows])]
    share = min(1, max(share, _ENOUGH / min(map(len, members))))
    drawn = [rng.permutation(each)[: ceil(share * len(each))] for each in members]
    return rows[np.sort(np.concatenate(drawn))]


def _scores_on_sample(validation: CrossValidation, sample: Split, n_unseen: int) -> Floats:
    """Give each candidate's scores on the unseen and on the fitted rows; NaN if it has none."""
    plan, on_folds = validation.plan, validation.evaluator
    evaluator = Evaluator(
        on_folds.scoring,
        on_folds.deciding_metric,
        train_scores=False,
        raise_errors=False,
        blocks_of=partial(_cut_at, n_unseen),
        block_score=_block_score(plan),
        sharing=on_folds.sharing,
    )
    scores = np.full((len(plan.candidates), 2), np.nan)
    results = validation.search.evaluate(
        range(len(scores)), [sample], evaluator, Keeper(NoContest())
    )
    with Progress("Screening", len(scores), plan.settings.verbose) as progress, closing(results):
        for result in results:
            scores[result.index] = result.block_scores or np.nan
            if plan.settings.verbose:
                shown = dict(zip(("unseen", "fitted"), scores[result.index], strict=True))
                name = plan.candidates[result.index].name
                progress.report(replace(result, test_scores=shown), name, inf)
    return scores


def _cut_at(position: int, rows: Rows) -> list[Indices]:
    return np.split(np.arange(len(rows)), [position])


def _promising(unseen: Floats, seen: Floats, n_kept: int) -> list[int]:
    """Take candidates in turn by their score, and by the score that more rows might give them.

    A small sample favours strong regularisation, which the second ranking allows for. Those without
    a score are kept too, since they may only have lacked rows.
    """
    is_scored = np.isfinite(unseen) & np.isfinite(seen)
    scored, unseen, seen = np.flatnonzero(is_scored), unseen[is_scored], seen[is_scored]
    hoped_for = unseen + _GAP_CLOSED * (seen - unseen)
    in_turn = np.argsort([-unseen, -hoped_for], kind="stable").T.ravel()
    return np.union1d(scored[pd.unique(in_turn)[:n_kept]], np.flatnonzero(~is_scored)).tolist()


def _with_shared_fits(candidates: list[Candidate], kept: list[int]) -> list[int]:
    """Add those that share one fit with a kept candidate, since they cost little more."""
    fits = {candidates[index].keys for index in kept}
    return sorted({*kept, *(each.index for each in candidates if each.keys in fits)})
