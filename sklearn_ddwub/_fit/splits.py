"""Decide which rows are held out, and how the others are cross-validated.

``HoldoutChooser`` picks the held-out rows in one of its ways, and asks the checks which rows are
copies, so that those stay together. The folds come last, once it is known whether holding out can
buy a certificate.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import ceil, log
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.utils import check_random_state

from .._findings import Findings
from .._leaks import RowCheck
from .._search import Data, Rows, Split
from .._tables import Indices, Mask, Table, UnreadableError, spread
from ..exceptions import warn

Sides = tuple[Indices, Indices]
_ALWAYS_TRAINS = -1
NO_FOLDS = (
    "No split of `cv` has rows on both sides once the held-out rows are taken away. "
    "Lower `holdout`, use more groups or folds, leave `cv` out, or pass holdout=None."
)
_USEFUL_BOUND = 0.1
_USELESS_BOUND = 0.25
_N_SEEDS = 2**32
_MOST_ROWS = 10_000
_MOST_COLUMNS = 16
_MOST_CELLS = 1_000_000
# Ranks are cut into bands, so that two values that nearly tie seldom matter.
_N_BANDS = 16
_SORTED_CORRELATION = 0.5


@dataclass(frozen=True)
class Splits:
    """The hold-out, and the folds inside its training rows.

    Copies of held-out rows are on neither side.
    """

    holdout: Split
    folds: list[Split] = field(default_factory=list)
    # The rows of `X_holdout` that count, if not all do.
    given_rows: Indices | None = None
    unlabelled: Mask | None = None

    @property
    def labelled_train(self) -> Indices:
        """The training rows that have a target."""
        train = self.holdout.train
        return train if self.unlabelled is None else train[~self.unlabelled[train]]

    @property
    def holds_out(self) -> bool:
        """Whether there are any held-out rows."""
        return self.holdout.test is None or len(self.holdout.test) > 0


class Folding:
    """What ``cv`` asks for. This is the case where it is left out; cv.py has the others."""

    n_splits = 0
    time_direction = 0
    # The hold-out, if `cv` names it.
    holdout: Split | None = None
    # The rows that may be held out, if not all may.
    testable: Mask | None = None
    # The folds of all rows, where they came from a `cv` that may not give them twice.
    listed: list[Sides] | None = None

    def judge(self, findings: Findings, *, knows_related_rows: bool) -> None:
        """Say what this ``cv`` means for a certificate."""

    def folds(self, holdout: Split, findings: Findings) -> list[Split]:
        """Divide the training rows."""
        return []


class Leaders:
    """For each row, the one among its copies that is split, and takes the others with it.

    It is chosen at random, so that having many copies does not make a row more likely to be held
    out. Rows without a target follow none, and always train. Positions count the rows of ``X``, and
    then go on with those of ``X_holdout``.
    """

    def __init__(
        self, distinct: Indices, unlabelled: Mask | None, seed: int, sealed: Mask | None = None
    ) -> None:
        order = np.random.default_rng(seed).permutation(len(distinct))
        if sealed is not None:  # the last one leads, and a row that is open must not be scored
            order = np.r_[order[sealed[order]], order[~sealed[order]]]
        chosen = np.empty(distinct.max() + 1, np.intp)
        chosen[distinct[order]] = order
        self._leader_of = chosen[distinct]
        if unlabelled is not None:
            self._leader_of[unlabelled] = _ALWAYS_TRAINS
        self.leads = self._leader_of == np.arange(len(distinct))

    def has_open_copy(self, sealed: Mask) -> Mask:
        """Mark the sealed rows that follow an open one."""
        return sealed & (self._leader_of != _ALWAYS_TRAINS) & ~sealed[self._leader_of]

    def with_followers(self, split: Split, allowed: Indices, groups: Indices | None) -> Split:
        """Test on leaders only, and train on allowed rows that follow a training row or none."""
        trains = np.zeros(len(self.leads) + 1, bool)
        trains[split.train] = trains[_ALWAYS_TRAINS] = True
        train = allowed[trains[self._leader_of[allowed]]]
        test = None if split.test is None else split.test[self.leads[split.test]]
        if groups is not None:
            train = train[self.leads[train] | ~np.isin(groups[train], groups[test])]
        return Split(train, test)


class ChosenRows(NamedTuple):
    """A split before copies have joined their leaders, and the split as the user gave it, if so."""

    split: Split
    leaders: Leaders | None
    users_split: Split | None = None


@dataclass(frozen=True)
class Holdout:
    """The held-out rows, and how they came about. ``splits`` has no folds yet."""

    splits: Splits
    choice: ChosenRows
    # Keeping copies together would leave a side of the user's split empty.
    inseparable: bool = False

    def with_folds(self, cv: Folding, groups: Indices | None, findings: Findings) -> Splits:
        """Add the folds of the training rows."""
        folds, leaders = cv.folds(self.choice.split, findings), self.choice.leaders
        if folds and leaders is not None and not self.inseparable:
            train = self.splits.holdout.train
            followed = (leaders.with_followers(fold, train, groups) for fold in folds)
            folds = usable_folds((fold.train, fold.test) for fold in followed)
        return replace(self.splits, folds=folds)


@dataclass(frozen=True)
class HoldoutChooser:
    """The ways to choose the held-out rows.

    ``unlabelled`` marks the rows that have no target, and ``sealed`` those that may not train.
    """

    data: Data
    checks: RowCheck
    seed: int
    unlabelled: Mask | None = None
    sealed: Mask | None = None

    def choose(self, cv: Folding, size: Any, *, only_frozen: bool) -> Holdout:
        """Hold out the rows that the user has named, or else so many."""
        if self.sealed is not None:
            choice = self._sealed_rows(self.sealed, cv)
        elif self.data.given_holdout is not None:
            choice = self._given_rows()
        elif only_frozen:
            choice = self._all_rows()
        elif cv.holdout is not None:
            choice = self._users_split(cv.holdout)
        elif cv.time_direction:
            choice = self._latest_rows(size, cv.time_direction)
        else:
            choice = self._random_rows(size, cv.testable)
        return self._with_followers(choice)

    def _sealed_rows(self, sealed: Mask, cv: Folding) -> ChosenRows:
        leaders = self._leaders(self.checks.find_copies())
        positions = self._leading(leaders)
        scored = sealed if cv.testable is None else sealed & cv.testable
        split = Split(positions[~sealed[positions]], positions[scored[positions]])
        return ChosenRows(split, leaders)

    def _given_rows(self) -> ChosenRows:
        given = Split(np.arange(len(self.data.rows)), None)
        leaders = self._leaders(self.checks.find_copies(given))
        leading = self._leading(leaders)
        return ChosenRows(Split(leading, None) if len(leading) else given, leaders, given)

    def _all_rows(self) -> ChosenRows:
        everything = Split(np.arange(0), np.arange(len(self.data.rows)))
        return ChosenRows(everything, self._leaders(self.checks.find_copies()), everything)

    def _users_split(self, split: Split) -> ChosenRows:
        # Copies of the training rows alone are sound, so the held-out rows must show the signs too.
        distinct = None if self.checks.find_copies() is None else self.checks.find_copies(split)
        return ChosenRows(split, self._leaders(distinct), split)

    def _latest_rows(self, size: float, time_direction: int) -> ChosenRows:
        leaders = self._leaders(self.checks.find_copies())
        positions = self._leading(leaders)
        latest_first = positions[::-time_direction]
        split = _hold_out_first(size, latest_first, positions, positions, "rows")
        return ChosenRows(split, leaders)

    def _random_rows(self, size: float, testable: Mask | None) -> ChosenRows:
        """Hold out rows or whole groups by a plain shuffle: a stratified one is not i.i.d."""
        leaders = self._leaders(self.checks.find_copies())
        positions, groups = self._leading(leaders), self.data.rows.groups
        eligible = positions if testable is None else positions[testable[positions]]
        shuffled = check_random_state(self.seed).permutation
        if groups is None:
            split = _hold_out_first(size, shuffled(eligible), positions, positions, "rows")
        else:
            order = shuffled(np.flatnonzero(np.bincount(groups[eligible])))
            split = _hold_out_first(size, order, positions, groups[positions], "groups")
        return ChosenRows(split, leaders)

    def _leaders(self, distinct: Indices | None) -> Leaders | None:
        if distinct is None and self.unlabelled is not None:
            distinct = np.arange(len(self.unlabelled))
        if distinct is None:
            return None
        return Leaders(distinct, self.unlabelled, self.seed, self.sealed)

    def _leading(self, leaders: Leaders | None) -> Indices:
        """List the rows of ``X`` that are split in their own right."""
        n_rows = len(self.data.rows)
        return np.arange(n_rows) if leaders is None else np.flatnonzero(leaders.leads[:n_rows])

    def _with_followers(self, choice: ChosenRows) -> Holdout:
        split, leaders, rows = choice.split, choice.leaders, self.data.rows
        if leaders is None:
            return Holdout(Splits(split), choice)
        allowed = np.arange(len(rows)) if self.sealed is None else np.flatnonzero(~self.sealed)
        holdout = leaders.with_followers(split, allowed, rows.groups)
        tested, given_rows = holdout.test, None
        if tested is None:
            tested = given_rows = np.flatnonzero(leaders.leads[len(rows) :])
        if not len(tested) or (len(split.train) and not len(holdout.train)):
            return Holdout(Splits(split), choice, inseparable=True)
        return Holdout(Splits(holdout, [], given_rows, self.unlabelled), choice)


def _hold_out_first(
    size: float, order: Indices, positions: Indices, unit_of_row: Indices, unit: str
) -> Split:
    """Hold out the rows of the units, which are rows or groups, that come first in an order."""
    held_out = np.isin(unit_of_row, order[: _holdout_size(size, len(order), unit)])
    return Split(positions[~held_out], positions[held_out])


def warn_of_few_groups(
    findings: Findings, splits: Splits, groups: Indices | None, delta: float, n_splits: int
) -> None:
    """Warn if so few groups are held out that not even a faultless model gets a useful bound."""
    if groups is None:
        return
    held_out, total = np.count_nonzero(np.bincount(groups[splits.holdout.test])), groups.max() + 1
    if (best := 1 - delta ** (1 / held_out)) <= _USELESS_BOUND:
        return
    needed = ceil(log(delta) / log(1 - _USEFUL_BOUND))
    n_folds = len(splits.folds)
    lost = f" Without them, `cv` runs {n_folds} folds." if n_folds < n_splits else ""
    message = (
        f"There are too few groups for a useful bound: with {held_out} of {total} held out, even a "
        f"model that makes no mistake is certified only to {best:.0%} of the worst loss.{lost} A "
        f"bound of {_USEFUL_BOUND:.0%} needs at least {needed} held-out groups. holdout=None uses "
        "all groups for the search, and gives no bound."
    )
    findings.remarks.append(message)
    warn(message)


def find_unlabelled(estimators: list[Any], data: Data) -> Mask | None:
    """Mark the rows whose target is -1, if there is a semi-supervised estimator to read it so."""
    parts = (part for each in estimators for part in (each, *each.get_params().values()))
    modules = {base.__module__ for part in parts for base in type(part).__mro__}
    if data.rows.y is None or not any(m.startswith("sklearn.semi_supervised") for m in modules):
        return None
    targets = [np.ravel(rows.y) for rows in (data.rows, data.given_holdout) if rows is not None]
    unlabelled = np.concatenate([y.astype(object) == -1 for y in targets])
    if unlabelled[-len(targets[-1]) :].all():
        raise ValueError("All rows are marked -1, as unlabelled, so none can be scored.")
    return unlabelled if unlabelled.any() and len(targets[0]) == len(data.rows) else None


def _holdout_size(holdout: float, available: int, unit: str) -> int:
    size = int(holdout) if holdout >= 1 else max(1, ceil(round(holdout * available, 6)))
    if size >= available:
        raise ValueError(
            f"holdout={holdout} would hold out {size} of {available} {unit}, leaving none to "
            f"train on (n_samples={available}). Lower `holdout`, or give more {unit}."
        )
    return size


def numbered(folds: Iterable[Sides]) -> list[Split]:
    """Make splits that count from 0."""
    return [Split(train, test, fold) for fold, (train, test) in enumerate(folds)]


def usable_folds(folds: Iterable[Any]) -> list[Split]:
    """Keep the folds with rows on both sides, and refuse if there are none."""
    kept = numbered((train, test) for train, test in folds if len(train) and len(test))
    if not kept:
        raise ValueError(NO_FOLDS)
    return kept


def split_seed(random_state: int, rows: Rows, *, are_classes: bool) -> int:
    """Derive the seed of the split, which is the same for the same data in any container.

    A constant seed holds out the same positions of every table of one length, and in sorted rows
    those are no random sample. So the seed moves with a digest of the data. The digest reads no
    more than it needs to differ from one sample to the next: the targets; the features, if the
    targets are in order; and the values themselves, if the features are in order too.
    docs/theory/seeds.md has the argument.
    """
    digest = hashlib.sha256(b"%d;" % len(rows))
    # The checks of the rows remark on a container that cannot be read.
    with suppress(UnreadableError):
        for part in _parts_to_digest(rows, are_classes):
            digest.update(part.astype("<u8").tobytes())
    # A sum is uniform if `random_state` is, whatever the digest does.
    return (random_state + int.from_bytes(digest.digest(), "big")) % _N_SEEDS


def _parts_to_digest(rows: Rows, are_classes: bool) -> Iterator[np.ndarray]:
    if rows.y is None:  # nothing can be certified
        return
    y, sample = Table(rows.y), spread(len(rows), _MOST_ROWS)
    targets = _target_codes(y, sample, are_classes)
    if len(sample) < len(rows) and not np.ptp(targets, axis=1).any():  # a rare class was missed
        targets = _target_codes(y, np.arange(len(rows)), are_classes)
    yield targets
    if not _are_in_order(targets):
        return
    if rows.groups is not None:
        # Like targets stand together in a group, also where the groups are in no order.
        firsts = _first_rows(rows.groups)
        targets = _target_codes(y, firsts[spread(len(firsts), _MOST_ROWS)], are_classes)
        if not _are_in_order(targets):
            yield targets
            return

    X = Table(rows.X, single_precision=True)
    yield (features := _feature_codes(X, sample))
    if _are_in_order(features):
        n_rows = min(_MOST_ROWS, max(100, _MOST_CELLS // X.shape[1]))
        yield X.row_hashes(spread(len(rows), n_rows))


def _target_codes(y: Table, rows: Indices, are_classes: bool) -> Indices:
    """Give a row of codes for each column that is read."""
    columns = spread(y.shape[1], _MOST_COLUMNS)
    if are_classes:
        return np.array([_in_order_of_appearance(each) for each in y.cell_hashes(rows, columns).T])
    return _codes(y, rows, columns, y.numbers(rows, columns))


def _feature_codes(X: Table, rows: Indices) -> Indices:
    """Give a row of codes for each column that is read, blind to the last digits of a float."""
    columns = spread(X.shape[1], _MOST_COLUMNS)
    with np.errstate(over="ignore"):
        return _codes(X, rows, columns, X.numbers(rows, columns).astype(np.float32))


def _codes(table: Table, rows: Indices, columns: Indices, numbers: np.ndarray) -> Indices:
    """Code each column by the bands of its ranks, or as classes if it holds no numbers."""
    codes = np.empty((len(columns), len(rows)), np.intp)
    for place, values in enumerate(numbers.T):
        if (missing := np.isnan(values)).all():
            codes[place] = _in_order_of_appearance(table.cell_hashes(rows, columns[[place]])[:, 0])
        else:
            ranks = rankdata(np.where(missing, np.inf, values))
            codes[place] = (ranks - 1) * _N_BANDS // len(rows)
    return codes


def _in_order_of_appearance(hashes: np.ndarray) -> Indices:
    """Code the classes so that their names do not matter."""
    return pd.factorize(hashes)[0]


def _first_rows(groups: Indices) -> Indices:
    """Find where each group first appears, given that they are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def _are_in_order(columns: Indices) -> bool:
    return all(map(_is_in_order, columns))


def _is_in_order(codes: Indices) -> bool:
    """Tell whether a column is constant or sorted, either way, wholly or nearly."""
    n_rows, sizes = len(codes), np.bincount(codes)
    n_runs = 1 + np.count_nonzero(np.diff(codes))
    n_runs_if_shuffled = 1 + n_rows - sizes @ sizes / n_rows
    if n_runs <= 2 or n_runs < n_runs_if_shuffled / 2:
        return True
    ranks = (sizes.cumsum() - sizes / 2)[codes]
    return bool(abs(np.corrcoef(ranks, np.arange(n_rows))[0, 1]) > _SORTED_CORRELATION)
