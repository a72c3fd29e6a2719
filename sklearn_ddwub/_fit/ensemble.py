"""Choose a blend of candidates by their out-of-fold predictions, and combine its fitted members.

Nothing here is given a held-out row, so the blend is one fixed model when it meets them.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator

from .._scores import Array, Objective
from .._search import (
    Contest,
    Evaluator,
    Fitted,
    Indices,
    Keeper,
    Measure,
    NoContest,
    Result,
    Results,
    Rows,
    Scoring,
    Search,
    TrainTest,
    checked_scores,
    describe,
    one_of_each_structure,
    take_rows,
)
from ..bounds import Floats
from ..exceptions import warn
from .plan import Plan
from .results import response_of

_N_STEPS = 20
# Only so many of the best candidates may join a blend. Each fold keeps the predictions of twice as
# many, so that few of the leaders have to be fitted there again.
_N_LEADERS = 50
_KEPT_PER_FOLD = 2 * _N_LEADERS
# The sample has about so many predicted numbers for each candidate, over all folds.
_MOST_VALUES = 100_000
_FEWEST_ROWS_PER_FOLD = 200
# Equal totals of scores can differ by this share, as they are summed from other terms.
_ROUNDING = 1e-12

Weights = dict[int, float]
"""The weight of each member, by the candidate's index, with the heaviest first."""


class OutOfFold(NamedTuple):
    """A candidate's score on a fold's sample, and its predictions there if they can be blended.

    The score is None where it is the one that the search has computed anyway. Predictions that
    were ``dropped`` to save memory can be had again by another fit.
    """

    score: float | None
    values: Floats | None
    dropped: bool = False


@dataclass(frozen=True)
class Recorder:
    """Takes the out-of-fold predictions, and scores candidates and blends on the same rows.

    ``classes`` is None for a regression. A user's ``loss`` that selects takes the scorer's place.
    """

    scoring: Scoring
    metric: str | None
    loss: Objective | None
    classes: Array | None
    n_rows: int

    @classmethod
    def of(cls, plan: Plan) -> "Recorder":
        """Settle what is to be recorded in a search."""
        settings, request, classes = plan.settings, plan.request, None
        if any(map(is_classifier, one_of_each_structure(plan.candidates))):
            classes = np.unique(take_rows(plan.data.rows.labels, plan.splits.labelled_train))
        n_columns = len(plan.splits.folds) * (1 if classes is None else len(classes))
        return cls(
            replace(plan.scoring, any_classes=plan.splits.holds_out),
            settings.deciding_metric,
            request.objective if settings.loss is not None and request.rule.by_loss else None,
            classes,
            max(_MOST_VALUES // n_columns, _FEWEST_ROWS_PER_FOLD),
        )

    def __call__(self, rows: Rows) -> Measure:
        """Give the function that records a fitted candidate on these rows of a fold."""
        positions = self.positions_in(rows)
        is_whole = len(positions) == len(rows)
        sample = rows.take(positions)

        def record(fitted: Fitted) -> OutOfFold:
            values = self._values(fitted)
            if not is_whole:
                values = None if values is None else values[positions]
                known = {
                    name: take_rows(all_, positions) for name, all_ in fitted.responses.items()
                }
                sides = TrainTest(fitted.sides.train, fitted.sides.test.take(positions))
                fitted = replace(fitted, sides=sides, shortcut=None, responses=known)
            is_known = is_whole and not self.loss
            return OutOfFold(None if is_known else self.score(fitted, sample), values)

        return record

    def positions_in(self, rows: Rows) -> Indices:
        """Choose the sample of a fold's rows. It has every class, which a score may need."""
        if len(rows) <= self.n_rows:
            return np.arange(len(rows))
        drawn = np.random.default_rng(0).choice(len(rows), self.n_rows, replace=False)
        if self.classes is None:
            return np.sort(drawn)
        return np.union1d(drawn, np.unique(np.asarray(rows.y), return_index=True)[1])

    def score(self, fitted: Fitted, rows: Rows) -> float:
        """Compute the score that selects, of which more is better."""
        if self.loss:
            (values, classes), truth = response_of(fitted, self.loss), self.loss.prepare(rows.y)
            return -self.loss.measure(truth, values, classes=classes, groups=rows.group_codes).risk
        key = self.scoring.key_of(self.metric)
        scores = checked_scores(key, self.scoring.compute(key, fitted, rows))
        return scores[key if key in scores else str(self.metric)]

    def residuals(self, values: list[Floats], rows: Rows) -> Floats:
        """Give a row of residuals for each candidate, weighted if the score is."""
        y = np.asarray(rows.y)[:, None]
        errors = np.array(values) - (y.astype(float) if self.classes is None else y == self.classes)
        params = rows.score_params.get(self.scoring.key_of(self.metric), {})
        if (weights := params.get("sample_weight")) is not None:
            errors *= np.sqrt(np.asarray(weights, dtype=float)).reshape(-1, 1)
        return errors.reshape(len(values), -1)

    def _values(self, fitted: Fitted) -> Floats | None:
        """Give a column for each class, or one for a regression; None if voting cannot use them."""
        model, n_rows = fitted.predictor, len(fitted.sides.test)
        if self.classes is None:
            values = np.asarray(fitted.respond("predict"), dtype=float)
            if not (is_regressor(model) and values.shape == (n_rows,)):
                return None
            values = values[:, None]
        else:
            if not (is_classifier(model) and hasattr(model, "predict_proba")):
                return None
            is_known = np.isin(self.classes, model.classes_)  # a fold may lack a rare class
            if not np.array_equal(self.classes[is_known], model.classes_):
                return None
            values = np.zeros((n_rows, len(self.classes)))
            values[:, is_known] = fitted.respond("predict_proba")
        return values if np.isfinite(values).all() else None


class _FoldLeaders(Contest):
    """Nobody wins, but on each fold the best few results keep their predictions."""

    def __init__(self, metric: str | None) -> None:
        self.metric = metric
        self._kept: dict[int | None, list[tuple[float, int, Result]]] = defaultdict(list)

    def add(self, result: Result) -> Collection[int]:
        if result.predictions and result.predictions.values is not None:
            kept = self._kept[result.fold]
            heappush(kept, (result.score(self.metric), -result.index, result))
            if len(kept) > _KEPT_PER_FOLD:
                beaten = heappop(kept)[-1]
                beaten.predictions = OutOfFold(beaten.predictions.score, None, dropped=True)
        return [result.index]


class PredictionKeeper(Keeper):
    """Keeps the predictions of each fold's leaders. A worker sends back only those of its own."""

    def __init__(self, metric: str | None) -> None:
        super().__init__(_FoldLeaders(metric))
        self._metric = metric

    def for_worker(self) -> Contest:
        return _FoldLeaders(self._metric)


@dataclass
class Blender:
    """Weighs the `survivors` of cross-validation, on the folds that they all ran."""

    plan: Plan
    search: Search
    evaluator: Evaluator
    folds: list[Results]
    survivors: list[int]

    def weights(self, without: Collection[int] = ()) -> Weights:
        """Choose the blend, or the best candidate alone if the blend scores below it."""
        ranked = sorted((i for i in self.survivors if i not in without), key=self._rank)
        if not ranked:
            return {}
        best, alone = ranked[0], {ranked[0]: 1.0}
        leaders = self._leaders(ranked)
        if len(leaders) < 2:
            return alone
        gram = np.zeros((len(leaders), len(leaders)))
        for fold, rows in self._samples.items():
            residuals = self._recorder.residuals(self._values(fold, leaders), rows)
            gram += residuals @ residuals.T
        counts = forward_selection(gram)
        heaviest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        weights = {leaders[i]: int(counts[i]) / _N_STEPS for i in heaviest_first}
        return weights if len(weights) > 1 and self._holds_its_own(weights, best) else alone

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder.of(self.plan)

    @cached_property
    def _samples(self) -> dict[int, Rows]:
        """The sample of each fold on which every survivor has a result."""
        samples = {}
        for fold, results in enumerate(self.folds):
            if all(i in results and not results[i].failure for i in self.survivors):
                rows = self.plan.data.test_rows(self.plan.splits.folds[fold])
                samples[fold] = rows.take(self._recorder.positions_in(rows))
        return samples

    @cached_property
    def _scored_folds(self) -> list[int]:
        """Those of the folds on which the score is defined, as it may not be for a rare class."""
        return [
            fold
            for fold in self._samples
            if any(np.isfinite(self._sample_score(fold, index)) for index in self.survivors)
        ]

    def _sample_score(self, fold: int, index: int) -> float:
        result = self.folds[fold][index]
        score = result.predictions.score
        return result.score(self._recorder.metric) if score is None else score

    def _rank(self, index: int) -> float:
        if self._recorder.loss:
            return -sum(self._sample_score(fold, index) for fold in self._scored_folds)
        results = (self.folds[fold][index] for fold in self._scored_folds)
        return -sum(result.score(self._recorder.metric) for result in results)

    def _leaders(self, ranked: list[int]) -> list[int]:
        """Give the best candidates that can be blended, and fetch the predictions they lack."""

        def can_blend(index: int) -> bool:
            records = (self.folds[fold][index].predictions for fold in self._samples)
            return all(each.dropped or each.values is not None for each in records)

        leaders = [index for index in ranked if can_blend(index)][:_N_LEADERS]
        for fold in self._samples:
            results, splits = self.folds[fold], [self.plan.splits.folds[fold]]
            if lacking := [i for i in leaders if results[i].predictions.dropped]:
                again = self.search.evaluate(lacking, splits, self.evaluator, Keeper(NoContest()))
                with closing(again):
                    for result in again:
                        first = results[result.index]
                        values = None if result.failure else result.predictions.values
                        first.predictions = OutOfFold(first.predictions.score, values)
        return [index for index in leaders if can_blend(index)]

    def _values(self, fold: int, indices: Collection[int]) -> list[Floats]:
        return [self.folds[fold][index].predictions.values for index in indices]

    def _holds_its_own(self, weights: Weights, best: int) -> bool:
        """Tell whether the blend's cross-validated score is at least that of the best candidate."""
        classes, total, to_beat = self._recorder.classes, 0.0, 0.0
        for fold in self._scored_folds:
            values = np.average(self._values(fold, weights), axis=0, weights=[*weights.values()])
            model = _Regression(values) if classes is None else _Probabilities(values, classes)
            rows = self._samples[fold]
            try:
                total += self._recorder.score(Fitted.of(model, TrainTest(rows, rows), 0.0), rows)
            except Exception as error:  # the user's scorer may ask for anything
                if self.evaluator.raise_errors:
                    raise
                warn(
                    "The best candidate is taken alone, because the blend could not be scored "
                    f"({describe(error)}). With ensemble=True, use a score that needs only "
                    "`predict` or `predict_proba` on the rows that it is given."
                )
                return False
            to_beat += self._sample_score(fold, best)
        return total >= to_beat - _ROUNDING * abs(to_beat)


def forward_selection(gram: Floats) -> Indices:
    """Count how often Caruana's selection picks each candidate, given their residuals' products.

    Each step adds the candidate that gives the average the least squared error.
    """
    counts = np.zeros(len(gram), dtype=np.intp)
    for _ in range(_N_STEPS):
        counts[np.argmin(2 * gram @ counts + gram.diagonal())] += 1
    return counts


class _Probabilities(ClassifierMixin, BaseEstimator):
    """Stands in for a blend of classifiers before a scorer."""

    def __init__(self, values: Floats, classes: Array) -> None:
        self.values, self.classes_ = values, classes

    def predict_proba(self, X: Any) -> Floats:
        return self.values.copy()

    def predict(self, X: Any) -> Array:
        return self.classes_[self.values.argmax(axis=1)]


class _Regression(RegressorMixin, BaseEstimator):
    """Stands in for a blend of regressors before a scorer."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    def predict(self, X: Any) -> Floats:
        return self.values.flatten()


def combine(plan: Plan, weights: Weights, models: list[Any]) -> Any:
    """Make scikit-learn's voting estimator of the members' fitted models, or give the only one."""
    if len(models) == 1:
        return models[0]
    names, shares = [f"candidate_{index}" for index in weights], list(weights.values())
    frozen = [(name, FrozenEstimator(model)) for name, model in zip(names, models, strict=True)]
    rows = plan.data.rows.take(plan.splits.labelled_train)
    if is_classifier(models[0]):
        voting = VotingClassifier(frozen, voting="soft", weights=shares).fit(rows.X, rows.labels)
    else:
        voting = VotingRegressor(frozen, weights=shares).fit(rows.X, rows.y)
    # Frozen members would make a clone ignore the rows that it is fitted on, and no documented call
    # thaws them. The blend is measured after this, so the certificate cannot suffer by it.
    unfitted = [plan.candidates[index].configuration.build() for index in weights]
    voting.set_params(estimators=list(zip(names, unfitted, strict=True)))
    voting.estimators_[:] = models
    voting.named_estimators_.update(zip(names, models, strict=True))
    return voting


def describe_members(plan: Plan, weights: Weights) -> str:
    """Name the members and their weights, for the certificate."""
    members = (f"{weight:.0%} {plan.candidates[index].name}" for index, weight in weights.items())
    return f"The blend is a weighted average of these candidates: {'; '.join(members)}."
