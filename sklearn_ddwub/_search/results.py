"""What each candidate did on each split, as ``cv_results_`` and as warnings.

The messages keep the phrases of ``GridSearchCV``'s that programs filter and match on.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf, isfinite, isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from ..exceptions import warn
from .candidates import Candidate
from .models import PickledModel
from .scoring import SINGLE

CERTIFIED_LOSS = "the certified loss"
"""The key in ``scoring_errors`` of an error in taking the measurement."""

_MAX_REASONS = 10
_DEBUG = "Set error_score='raise' to see a traceback."


class NoCandidateError(ValueError):
    """Every candidate has failed."""


class Failure(NamedTuple):
    """Why a candidate failed, and whether that is known to have come before any test row."""

    reason: str
    before_test_rows: bool


@dataclass(slots=True)
class Result:
    """What the candidate at ``index`` did on a fold, or on the hold-out if ``fold`` is None."""

    index: int
    fold: int | None
    fit_time: float = 0.0
    score_time: float = 0.0
    test_scores: dict[str, float] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    # The deciding score on each block of the test rows, if those were asked for and all defined.
    block_scores: tuple[float, ...] = ()
    # What the guarantee needs of the predictions. The search carries it without looking at it.
    measurement: Any = None
    requirements: Any = None
    # What a blend needs of them.
    predictions: Any = None
    failure: Failure | None = None
    # Errors that do not rule the candidate out, keyed by the metric that they concern.
    scoring_errors: dict[str, str] = field(default_factory=dict)
    fallback: str | None = None
    # Whether it comes from the cache, and whether it replaces an entry that was found out of date.
    cached: bool = False
    stale: bool = False
    cache_error: str | None = None
    # The predictions on the held-out rows, by method, to recognise a stored or shared model by.
    responses: dict[str, Any] | None = None
    model: Callable[[], Any] | PickledModel | None = None

    def drop_model(self) -> None:
        """Let go of the model, and of the predictions that go with it."""
        self.model = self.responses = None

    def score(self, metric: str | None) -> float:
        """Give the test score that selects, with the worst possible one for NaN."""
        score = self.test_scores.get(metric or SINGLE, self.test_scores.get(SINGLE, -inf))
        return -inf if isnan(score) else score


Results = dict[int, Result]
"""The results on one split, by the candidate's index."""


def metric_names(by_split: Sequence[Results]) -> list[str]:
    """List the metrics that were computed, which a callable scorer only reveals by running."""
    names: dict[str, float] = {}
    for results in by_split:
        for _, result in sorted(results.items()):
            names |= result.test_scores
    return list(names) or [SINGLE]


def tabulate(
    candidates: list[Candidate],
    by_split: Sequence[Results],
    *,
    n_splits: int,
    metrics: Iterable[str],
    error_score: float,
    train_scores: bool,
    failed: Iterable[int],
) -> dict[str, Any]:
    """Build ``GridSearchCV``'s columns. A split that a candidate was not run on is NaN.

    Means are over the splits in `by_split`, which may be only the first of `n_splits`. The `failed`
    candidates rank last, whatever their scores.
    """
    shape = len(candidates), n_splits
    is_last = np.isin(np.arange(len(candidates)), list(failed))

    def table(field: str, metric: str | None = None) -> NDArray[np.float64]:
        values = np.full(shape, np.nan)
        for split, results in enumerate(by_split):
            for index, result in results.items():
                value = getattr(result, field)
                values[index, split] = value if metric is None else value.get(metric, error_score)
        return values

    columns: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        seconds = np.ma.masked_invalid(table(name))
        columns[f"mean_{name}"] = seconds.mean(axis=1).filled(np.nan)
        columns[f"std_{name}"] = seconds.std(axis=1).filled(np.nan)
    columns |= _param_columns(candidates)
    columns["params"] = [candidate.params for candidate in candidates]
    for metric in metrics:
        for side in ("test", "train") if train_scores else ("test",):
            key, scores = f"{side}_{metric}", table(f"{side}_scores", metric)
            columns |= {f"split{split}_{key}": scores[:, split] for split in range(n_splits)}
            scores = scores[:, : len(by_split)]
            with np.errstate(invalid="ignore"):
                columns[f"mean_{key}"], columns[f"std_{key}"] = scores.mean(1), scores.std(1)
            if side == "test":
                columns[f"rank_{key}"] = _ranks(np.where(is_last, np.nan, columns[f"mean_{key}"]))
    return columns


def _ranks(means: NDArray[np.float64]) -> NDArray[np.int32]:
    return rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)


def _param_columns(candidates: list[Candidate]) -> dict[str, Any]:
    values_of: dict[str, dict[int, Any]] = defaultdict(dict)
    for index, candidate in enumerate(candidates):
        for name, value in candidate.params.items():
            values_of[name][index] = value
    columns = {}
    for name, values in values_of.items():
        numeric = all(np.isscalar(v) and not isinstance(v, str) for v in values.values())
        data = np.empty(
            len(candidates), np.array(list(values.values())).dtype if numeric else object
        )
        mask = np.ones(len(candidates), dtype=bool)
        for index, value in values.items():
            data[index], mask[index] = value, False
        columns[f"param_{name}"] = np.ma.MaskedArray(data, mask=mask)
    return columns


def informative_splits(by_split: Sequence[Results]) -> list[Results]:
    """Leave out the splits on which every fit failed: the fault is theirs, not a candidate's."""
    return [results for results in by_split if not all(r.failure for r in results.values())]


def failure_reasons(by_split: Sequence[Results]) -> dict[int, str]:
    """Give the reason for each failed candidate's first failure."""
    return {
        index: result.failure.reason
        for results in reversed(informative_splits(by_split) or by_split)
        for index, result in sorted(results.items())
        if result.failure
    }


def _flat(by_split: Sequence[Results]) -> list[Result]:
    return [result for results in by_split for _, result in sorted(results.items())]


def _grouped(reasons: Iterable[str]) -> str:
    counts = Counter(reasons)
    lines = [
        f"- {count} fits failed with the following error: {reason}"
        for reason, count in counts.most_common(_MAX_REASONS)
    ]
    if len(counts) > _MAX_REASONS:
        lines.append(f"- and {len(counts) - _MAX_REASONS} other errors")
    return "\n".join(lines)


def raise_if_all_failed(by_split: Sequence[Results], indices: Sequence[int]) -> None:
    """Stop a search that has none of these candidates left."""
    if failure_reasons(by_split).keys() >= set(indices):
        fits = _flat(by_split)
        reasons = [result.failure.reason for result in fits if result.failure]
        extent = "All the" if len(reasons) == len(fits) else "No candidate got through:"
        raise NoCandidateError(
            f"{extent} {len(reasons)} fits failed, so there is none to select. Perhaps your model "
            f"is misconfigured. {_DEBUG}\n{_grouped(reasons)}"
        )


def warn_of_failures(by_split: Sequence[Results], error_score: float | str) -> None:
    """Warn once of each kind of trouble."""
    fits = _flat(by_split)
    if reasons := [result.failure.reason for result in fits if result.failure]:
        warn(
            f"{len(reasons)} fits failed out of a total of {len(fits)}. The score on these "
            f"train-test partitions for these parameters will be set to {error_score}. {_DEBUG}\n"
            f"{_grouped(reasons)}",
            FitFailedWarning,
        )
    sound = [result for result in fits if not result.failure]
    if scoring_errors := [
        f"{name}: {why}" for result in sound for name, why in result.scoring_errors.items()
    ]:
        warn(f"Scoring failed in part. {_DEBUG}\n{_grouped(scoring_errors)}")
    for side in ("test", "train"):
        scores = (score for result in sound for score in getattr(result, f"{side}_scores").values())
        if not all(map(isfinite, scores)):
            message = f"One or more of the {side} scores are non-finite; NaN is ranked last."
            warn(message)
