"""Tell the user of fits that failed and of scores that are missing.

The messages keep the phrases of ``GridSearchCV``'s that programs filter and match on.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from math import isfinite

from sklearn.exceptions import FitFailedWarning

from .trials import Trial

_MAX_REASONS = 10
_DEBUG = "Set error_score='raise' to see a traceback."


def telling_splits(trials: Sequence[dict[int, Trial]]) -> list[dict[int, Trial]]:
    """Leave out the splits on which every fit failed: the fault is theirs, not a candidate's."""
    return [of_split for of_split in trials if not all(t.failure for t in of_split.values())]


def failure_reasons(trials: Sequence[dict[int, Trial]]) -> dict[int, str]:
    """Give the reason for each failed candidate's first failure."""
    return {
        index: trial.failure.reason
        for of_split in reversed(telling_splits(trials) or trials)
        for index, trial in sorted(of_split.items())
        if trial.failure
    }


def _flat(trials: Sequence[dict[int, Trial]]) -> list[Trial]:
    return [trial for of_split in trials for _, trial in sorted(of_split.items())]


def _grouped(reasons: Iterable[str]) -> str:
    counts = Counter(reasons)
    lines = [
        f"- {count} fits failed with the following error: {reason}"
        for reason, count in counts.most_common(_MAX_REASONS)
    ]
    if len(counts) > _MAX_REASONS:
        lines.append(f"- and {len(counts) - _MAX_REASONS} other errors")
    return "\n".join(lines)


def raise_if_all_failed(trials: Sequence[dict[int, Trial]], entrants: Sequence[int]) -> None:
    """Stop a search whose last stage has left no candidate standing."""
    if failure_reasons(trials).keys() >= set(entrants):
        fits = _flat(trials)
        reasons = [trial.failure.reason for trial in fits if trial.failure]
        extent = "All the" if len(reasons) == len(fits) else "No candidate got through:"
        at_test = len(trials) == 1 and not any(
            t.failure.before_test_rows for t in fits if t.failure
        )
        hint = "If the held-out rows lack a class that the score needs, use cv=5. " * at_test
        raise ValueError(
            f"{extent} {len(reasons)} fits failed, so there is no model to select. "
            f"{hint}{_DEBUG}\n{_grouped(reasons)}"
        )


def warn_of_failures(trials: Sequence[dict[int, Trial]]) -> None:
    """Warn once of each kind of trouble."""
    fits = _flat(trials)
    if reasons := [trial.failure.reason for trial in fits if trial.failure]:
        warnings.warn(
            f"{len(reasons)} fits failed out of a total of {len(fits)}. cv_results_['failed'] "
            f"marks the candidates that this rules out. {_DEBUG}\n{_grouped(reasons)}",
            FitFailedWarning,
            stacklevel=3,
        )
    sound = [trial for trial in fits if not trial.failure]
    if mishaps := [f"{name}: {why}" for trial in sound for name, why in trial.mishaps.items()]:
        warnings.warn(f"Scoring failed in part. {_DEBUG}\n{_grouped(mishaps)}", stacklevel=3)
    for side in ("test", "train"):
        scores = (score for trial in sound for score in getattr(trial, f"{side}_scores").values())
        if not all(map(isfinite, scores)):
            message = f"One or more of the {side} scores are non-finite; NaN is ranked last."
            warnings.warn(message, stacklevel=3)
