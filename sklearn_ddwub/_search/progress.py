"""Show how far a search has come: a bar on a screen, plain lines in a log."""

import sys
from math import inf
from time import monotonic

from .trials import Trial

_SECONDS_BETWEEN_LINES = 30


def _scores(trial: Trial, metric: str) -> str:
    test, train = trial.test_scores[metric], trial.train_scores.get(metric)
    return f"{test:.4g}" if train is None else f"(train={train:.4g}, test={test:.4g})"


class Progress:
    """Reports trials as they end. Silent at ``verbose=0``."""

    def __init__(self, title: str, total: int, verbose: int) -> None:
        self.title, self.total, self.verbose = title, total, verbose
        self.done = 0
        self.best = inf
        self.start = self.last_line = monotonic()
        if verbose:
            from tqdm.auto import tqdm  # late: in a notebook it may warn, and we default to silence

            # `disable=None` switches the bar off where the output is not a screen.
            self.bar = tqdm(total=total, desc=title, unit="fit", file=sys.stdout, disable=None)

    def report(self, trial: Trial, name: str, risk: float) -> None:
        """Count a trial. ``risk`` is its candidate's, and infinite until that is known."""
        self.best = min(self.best, risk)
        if self.verbose > 1:
            figures = [f"{key}={_scores(trial, key)}" for key in trial.test_scores]
            figures += [f"risk={risk:.4g}"] if risk < inf else []
            outcome = f"failed: {trial.failure.reason}" if trial.failure else ", ".join(figures)
            seconds = trial.fit_time + trial.score_time
            self.bar.write(f"{name}: {outcome} ({seconds:.2f} s)", file=sys.stdout)
        self._advance()

    def recall(self, risk: float) -> None:
        """Take a stored trial off the count."""
        self.best = min(self.best, risk)
        self.skip(1)

    def skip(self, n_fits: int) -> None:
        """Take fits that will not be run off the count, to keep the time left honest."""
        self.total -= n_fits
        if self.verbose and n_fits:
            self.bar.total = self.total

    def _advance(self) -> None:
        self.done += 1
        best = f"best risk {self.best:.4g}" if self.best < inf else ""
        if not self.bar.disable:
            self.bar.set_postfix_str(best, refresh=False)
            self.bar.update()
            return
        now = monotonic()
        new_tenth = 10 * self.done // self.total > 10 * (self.done - 1) // self.total
        if new_tenth or now - self.last_line > _SECONDS_BETWEEN_LINES:
            self.last_line = now
            layout = "{desc}: {n}/{total} fits, {elapsed} gone, {remaining} left{postfix}"
            line = self.bar.format_meter(
                self.done,
                self.total,
                now - self.start,
                prefix=self.title,
                bar_format=layout,
                postfix=best,
            )
            print(line, flush=True)

    def close(self) -> None:
        """Leave the bar as it ended."""
        if self.verbose:
            self.bar.close()
