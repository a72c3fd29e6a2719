"""A lower limit on average precision (AP), the mean precision at a positive's score.

Set some positives aside as probes. For each, draw one other row that scores at least as high: it
is positive with a chance equal to the precision there. So K probes all succeed with a chance of at
most AP**K, and many successes are evidence against a low AP. That evidence is averaged over
simulated runs of the game. docs/theory/average-precision.md has the proof.

Stored certificates are recomputed from this module, so its results must never change.
"""

import itertools
import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

from ._checks import Floats, check_level, check_seed
from ._limits import clopper_pearson_lower, clopper_pearson_upper

_STREAM = 4
_CELL_EDGES = np.sin(np.arange(33) * math.pi / 64) ** 2
_RATE_BASE = 0.8
# Runs times positives are held to this budget, between the fewest and the most runs.
_BUDGET, _FEWEST_RUNS, _MOST_RUNS = 4_000_000, 16, 2000
_PILOT_DIVISOR = 16
_MAX_ROUNDS = 64
_SMALLEST_LIMIT = 1e-12

# The logarithm of each run's weighted chance of success, and its number of probes.
Runs = tuple[Floats, NDArray[np.intp]]


def average_precision_lower(
    positives: ArrayLike, negatives: ArrayLike, alpha: float, *, seed: int
) -> float:
    """Compute a lower limit on the true average precision of one model.

    The rows must be i.i.d., not stratified by class. Scores may tie. No positives give 0.

    Parameters
    ----------
    positives, negatives : array-like of shape (n_positive,) and (n_negative,)
        The scores of each class's rows. Only their order counts, so ranks will do.
    alpha : float
        The chance that the limit is wrong.
    seed : int
        Seed of the simulation. The limit holds on average over it, so draw it at random or take
        it from :func:`sample_seed`.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ddwub.bounds import average_precision_lower, sample_seed
    >>> ranks = np.random.RandomState(0).permutation(2000)
    >>> y = (ranks >= 1700) | (ranks % 10 == 0)
    >>> seed = sample_seed(0, y, ranks)
    >>> round(average_precision_lower(ranks[y], ranks[~y], 0.05, seed=seed), 2)
    0.72
    """
    x, y = _sorted_scores(positives, "positives"), _sorted_scores(negatives, "negatives")
    alpha, seed = float(check_level(alpha)), check_seed(seed, "seed")
    m, n = len(x), len(x) + len(y)
    if not m or not alpha:
        return 0.0
    eta = alpha / 50
    needed = -math.log(alpha - eta)
    starts, false_alarms = x.searchsorted(x), len(y) - y.searchsorted(x)
    shares = clopper_pearson_lower(m, n, eta / 2), clopper_pearson_upper(m, n, eta / 2)

    games: dict[int, _Game] = {}
    for low, high in itertools.pairwise(_CELL_EDGES.tolist()):
        # The rate that counts is set by the true share of positives, so all plausible ones vote.
        first, last = (_rate_exponent(n * share / needed, (low + high) / 2) for share in shares)
        games = {
            exponent: games.get(exponent) or _Game(starts, false_alarms, exponent, needed, seed)
            for exponent in range(first, last + 1)
        }
        limits = [game.limit(low, high) for game in games.values() if not game.rejects(high)]
        if limits:
            return min(limits)
    return 1.0


def _rate_exponent(size: float, precision: float) -> int:
    """Return the rate of probes as a power of 0.8. The power must not fall as `size` rises."""
    spread = 0.35 * size * (1 - precision) / (precision + 0.05)
    inverse_square = (2 + 0.7 * math.log1p(size)) ** 2 + spread
    return round(math.log(inverse_square) / (-2 * math.log(_RATE_BASE)))


class _Game:
    """The evidence against each value of AP, at one rate of probes.

    The positives are in rising order of score. `starts` holds the first that ties with each, and
    `false_alarms` the number of negatives that score at least as high.
    """

    def __init__(
        self,
        starts: NDArray[np.intp],
        false_alarms: NDArray[np.intp],
        exponent: int,
        needed: float,
        seed: int,
    ) -> None:
        self.starts, self.needed, self.rate = starts, needed, _RATE_BASE**exponent
        self.rivals = (1 - self.rate) * false_alarms
        self.n_runs = min(_MOST_RUNS, max(_FEWEST_RUNS, _BUDGET // len(starts)))
        self.stream = np.random.PCG64([seed, _STREAM, exponent])
        self.thresholds = self._thresholds()
        self.pilot = self.play(self.n_runs // _PILOT_DIVISOR)

    @cached_property
    def runs(self) -> Runs:
        """The pilot runs, followed by all the others."""
        others = self.play(self.n_runs - len(self.pilot[0]))
        return np.append(self.pilot[0], others[0]), np.append(self.pilot[1], others[1])

    def rejects(self, precision: float) -> bool:
        """Return whether the evidence rules out an AP of `precision`, and so every lower one."""
        # More runs only add to the sum, so the pilot settles most cells.
        return self._excess(precision, self.pilot) > 0 or self._excess(precision, self.runs) > 0

    def limit(self, low: float, high: float) -> float:
        """Return the least AP from `low` on that is not rejected, given that `high` is not."""
        least = max(low, _SMALLEST_LIMIT)
        if not self.rejects(least):
            return low
        root = optimize.brentq(self._excess, least, high, args=(self.runs,), xtol=1e-14)
        return max(low, root - 1e-9)

    def play(self, n_runs: int) -> Runs:
        """Simulate runs, laid end to end: positive `i` of run `b` has the place ``b * m + i``."""
        m, chances = len(self.starts), self.thresholds / 2**32
        raw = self.stream.random_raw(-(-n_runs * m // 2)).astype("<u8", copy=False).view("<u4")
        probes = np.flatnonzero(raw[: n_runs * m].reshape(n_runs, m) < self.thresholds)
        run, row = np.divmod(probes, m)
        n_probes = np.bincount(run, minlength=n_runs)
        first, end = run * m + self.starts[row], (run + 1) * m

        removed, stuck = _draw_removals(probes, first, end, n_runs * m, self.stream)
        probes_above = n_probes.cumsum()[run] - probes.searchsorted(first)
        removed_above = np.arange(len(probes)) - np.sort(removed).searchsorted(first)
        free = np.maximum(end - first - probes_above - removed_above, 1)  # 0 only if stuck

        # The likelihood ratio of the true rate to the chances that were used keeps the mean.
        odds_ratios = self.rate / (1 - self.rate) * (1 - chances) / chances
        factors = np.log(odds_ratios[row] * free / (free + self.rivals[row]))
        log_ratio = m * math.log1p(-self.rate) - np.log1p(-chances).sum()
        log_weights = log_ratio + np.bincount(run, factors, minlength=n_runs)
        log_weights[run[stuck]] = -np.inf
        return log_weights, n_probes

    def _excess(self, precision: float, runs: Runs) -> float:
        """Return how far these runs lift the log of the evidence above the level that rejects."""
        log_total = np.logaddexp.reduce(runs[0] - runs[1] * math.log(precision))
        return float(log_total) - math.log(self.n_runs) - self.needed

    def _thresholds(self) -> NDArray[np.uint32]:
        """Return each positive's chance of being made a probe, in units of 2**-32.

        Any chances are valid. These would give all runs the same weight at the limit, if the
        probes succeeded independently.
        """
        m, rate = len(self.starts), self.rate
        above = m - self.starts
        free = above * np.maximum(1 - rate * (1 + np.log(m / above)), 0.1)
        odds = rate / (1 - rate) * free / (free + self.rivals)
        stride = -(-m // 1024)
        log_odds, wanted = np.log(odds[stride // 2 :: stride]), self.needed / m - math.log1p(-rate)
        shift = optimize.brentq(lambda s: np.logaddexp(0, log_odds + s).mean() - wanted, -50, 900)
        chances = special.expit(np.log(odds) + shift)
        return np.clip(chances * 2**32, 1, 2**31).astype(np.uint32)


def _draw_removals(
    probes: NDArray[np.intp],
    first: NDArray[np.intp],
    end: NDArray[np.intp],
    n_places: int,
    stream: np.random.PCG64,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Give each probe a random place in [first, end) that no probe is at and no earlier one took.

    All draw at once. Of two that want a place the earlier keeps it and the later draws again, which
    ends as if they had drawn in turn. Also returns the probes that found no place in time.
    """
    nobody = len(probes)
    owners = np.full(n_places, nobody, dtype=np.int32)
    owners[probes] = -1
    places, waiting = first.copy(), np.arange(nobody, dtype=np.int32)
    for _ in range(_MAX_ROUNDS):
        if not len(waiting):
            break
        draws = (stream.random_raw(len(waiting)) >> 1).astype(np.intp)
        places[waiting] = wanted = first[waiting] + draws % (end[waiting] - first[waiting])
        before = owners[wanted]
        np.minimum.at(owners, wanted, waiting)
        kept = owners[wanted] == waiting
        waiting = np.concatenate([waiting[~kept], before[kept & (before < nobody)]])
    return places, waiting.astype(np.intp)


def _sorted_scores(scores: ArrayLike, name: str) -> Floats:
    values: Floats = np.ma.filled(np.ma.asarray(scores, dtype=float), np.nan)
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one score per row; got shape {values.shape}.")
    if np.isnan(values).any():
        raise ValueError(f"{name} must be scores, with none missing; got nan.")
    return np.sort(values)
