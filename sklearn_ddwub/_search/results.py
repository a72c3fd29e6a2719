"""Lay trials out as ``cv_results_``."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from .candidates import Candidate
from .failures import failure_reasons
from .trials import Trial


def metric_names(trials: Sequence[dict[int, Trial]]) -> list[str]:
    """List the metrics that were computed, which a callable scorer only reveals by running."""
    names: dict[str, float] = {}
    for of_split in trials:
        for _, trial in sorted(of_split.items()):
            names |= trial.test_scores
    return list(names)


def tabulate(
    candidates: list[Candidate],
    trials: Sequence[dict[int, Trial]],
    *,
    metrics: Iterable[str],
    error_score: float,
    train_scores: bool,
) -> dict[str, Any]:
    """Build ``GridSearchCV``'s columns. A split that a candidate was not run on is NaN."""
    shape = len(candidates), len(trials)
    failed = np.zeros(len(candidates), dtype=bool)
    failed[list(failure_reasons(trials))] = True

    def table(field: str, metric: str | None = None) -> NDArray[np.float64]:
        values = np.full(shape, np.nan)
        for split, of_split in enumerate(trials):
            for index, trial in of_split.items():
                value = getattr(trial, field)
                values[index, split] = value if metric is None else value.get(metric, error_score)
        return values

    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        seconds = np.ma.masked_invalid(table(name))
        results[f"mean_{name}"] = seconds.mean(axis=1).filled(np.nan)
        results[f"std_{name}"] = seconds.std(axis=1).filled(np.nan)
    results |= _param_columns(candidates)
    results["params"] = [candidate.params for candidate in candidates]
    for metric in metrics:
        for side in ("test", "train") if train_scores else ("test",):
            key, scores = f"{side}_{metric}", table(f"{side}_scores", metric)
            results |= {f"split{split}_{key}": scores[:, split] for split in range(len(trials))}
            with np.errstate(invalid="ignore"):
                results[f"mean_{key}"], results[f"std_{key}"] = scores.mean(1), scores.std(1)
            if side == "test":
                results[f"rank_{key}"] = _ranks(np.where(failed, np.nan, results[f"mean_{key}"]))
    return results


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
