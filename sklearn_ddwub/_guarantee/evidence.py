"""Everything that a certificate's numbers are computed from."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._scores import Kind, Measurement
from ..bounds import ReplayDesign, sample_seed
from .requirements import Requirement, RequirementTests
from .rules import LeastLoss, Prior, RequirementRule, Rule


class Situation(NamedTuple):
    """What decides which bounds apply. The held-out results are no part of it."""

    kind: Kind
    rule: Rule
    has_rivals: bool = True

    @property
    def has_totals(self) -> bool:
        """Whether each measurement has a `total` loss over `n_samples` rows."""
        return self.kind in ("rows", "counts", "means")

    @property
    def has_row_losses(self) -> bool:
        """Whether it is known which candidates got each row wrong."""
        return self.kind == "rows"

    @property
    def has_predictions(self) -> bool:
        """Whether each row's binary target and predictions are kept, which only a replay needs."""
        is_replayed = (
            self.has_rivals and self.rule.uses_holdout and not isinstance(self.rule, Prior)
        )
        return self.kind == "predictions" and is_replayed

    @property
    def has_table(self) -> bool:
        """Whether there is a bit for each row and candidate: a loss or a prediction."""
        return self.has_row_losses or self.has_predictions


@dataclass(frozen=True)
class Evidence:
    """The scored candidates' results, and how one of them was selected.

    Attributes
    ----------
    kind : {"rows", "counts", "means", "predictions", "scores"}
        The declared kind of loss.
    measurements : tuple of Measurement
        Of the candidates scored on the held-out rows, in an order that ignores their results if
        there are `bits`.
    position : int
        The selected candidate's position in `measurements`. Among all the candidates it is at the
        certificate's `best_index`.
    rule : Rule
        What picked it.
    weight : float
        Its share of the prior, if the rule has one.
    n_unknown : int
        Number of rivals whose held-out losses are unknown.
    n_set_aside : int
        Number of candidates put aside without the held-out rows.
    bits : bytes
        For the kind "rows": which candidates got each row wrong, as packed bits. For the kind
        "predictions": which predicted it to be positive, with the rows shuffled.
    targets : bytes
        For the kind "predictions": which of those rows are positive, as packed bits.
    random_state, design
        The replay bound's seed and constants.
    tests : RequirementTests or None
        Every tested candidate's measurements of the required scores.
    """

    kind: Kind
    measurements: tuple[Measurement, ...] = field(repr=False)
    position: int
    rule: Rule
    weight: float = 1.0
    n_unknown: int = 0
    n_set_aside: int = 0
    bits: bytes = field(default=b"", repr=False)
    targets: bytes = field(default=b"", repr=False)
    random_state: int = 0
    design: ReplayDesign = field(default_factory=ReplayDesign)
    tests: RequirementTests | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.position < len(self.measurements):
            raise ValueError("The selected candidate is not among the scored ones.")
        if any(self.kind not in measurement.kinds for measurement in self.measurements):
            raise ValueError(f"The measurements are not of the kind {self.kind!r}.")
        if isinstance(self.rule, RequirementRule) != bool(self.tests):
            raise ValueError("The rule does not agree with the tests of the requirements.")
        if self.tests and len(self.tests.candidates) < self.n_finalists:
            raise ValueError("Not every candidate that met the held-out rows is among the tests.")
        if self.rule == LeastLoss() and self.selected.risk > self.least.risk:
            raise ValueError("The rule is the least loss, but the selected candidate has more.")

    @property
    def situation(self) -> Situation:
        return Situation(self.kind, self.rule, self.n_finalists > 1)

    @property
    def selected(self) -> Measurement:
        return self.measurements[self.position]

    @property
    def least(self) -> Measurement:
        """The measurement with the least empirical risk."""
        return min(self.measurements, key=lambda measurement: measurement.risk)

    @property
    def n_finalists(self) -> int:
        """How many candidates met the held-out rows."""
        return len(self.measurements) + self.n_unknown

    @property
    def n_candidates(self) -> int:
        return self.n_finalists + self.n_set_aside

    @property
    def share(self) -> float:
        """The winner's share of delta in the tightest union bound that the rule allows."""
        return self.rule.share(self.weight, self.n_finalists)

    @property
    def is_seeded(self) -> bool:
        """Whether `random_state` can change a bound."""
        return self.situation.has_table or self.selected.seeded(0) is not self.selected

    @property
    def working_bytes(self) -> int:
        """About how much memory the bounds take, at most."""
        n_columns, design = len(self.measurements), self.design
        n_rows = len(self.bits) // -(-n_columns // 8)
        table = len(self.bits) * 4 + n_rows * (2 * n_columns + 32)
        blocks = 24 * min(n_rows, design.max_blocks) * n_columns
        replays = 48 * design.n_replays * design.max_blocks
        measured = [self.selected, *(self.tests.measurements if self.tests else ())]
        limit = max(each.working_bytes for each in measured)
        return limit + (table + blocks + replays if n_rows else 0)

    def check_requirements(
        self, requirements: tuple[Requirement, ...], best_index: int, alpha: float
    ) -> None:
        """Repeat the tests at the level `alpha`, and refuse a winner that does not pass."""
        if not (requirements or self.tests):
            return
        if not (requirements and self.tests and isinstance(self.rule, RequirementRule)):
            raise ValueError("The claims do not agree with the tests of the requirements.")
        rule = replace(self.rule, requirements=requirements)
        if best_index not in rule.passed(self.tests, alpha):
            raise ValueError(
                "At this delta the selected model is not certified to meet its requirements. Use "
                "a larger delta. To select at this one, fit again with it, on new held-out rows."
            )

    def check_bits(self) -> None:
        """Refuse error counts that the rows kept beside them contradict."""
        measurements: Any = self.measurements
        if self.situation.has_predictions:
            targets, predictions = self.predictions()
            columns = zip(measurements, predictions.T, strict=True)
            if not all(each.agrees_with(targets, column) for each, column in columns):
                raise ValueError("The scores do not agree with the stored predictions.")
        if self.situation.has_row_losses:
            wrong = self.wrong()
            found = [(total, len(wrong)) for total in wrong.sum(axis=0).tolist()]
            if found != [(each.total, each.n_samples) for each in measurements]:
                raise ValueError("The error counts do not agree with the stored losses.")

    def has_rows_of(self, measurement: Any) -> bool:
        """Return whether a new measurement has the winner's result on each row that is kept."""
        if not self.situation.has_table:
            return True
        stored = unpack_table(self.bits, len(self.measurements))[:, self.position]
        if measurement.n_samples != len(stored):
            return False
        own = unpack_bits(measurement.bits, len(stored))
        if self.situation.has_predictions:
            own = own[self.shuffle(unpack_bits(measurement.targets, len(stored)))]
        return bool((own == stored).all())

    def shuffle(self, positives: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return the order in which rows with these binary targets are kept."""
        stream = np.random.PCG64(sample_seed(self.random_state, positives))
        return np.argsort(stream.random_raw(len(positives)), kind="stable")

    def wrong(self) -> NDArray[np.bool_]:
        """Return the 0/1 losses, rows by scored candidates."""
        return unpack_table(self.bits, len(self.measurements))

    def predictions(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return the binary targets, and the predictions as rows by scored candidates."""
        table = unpack_table(self.bits, len(self.measurements))
        return unpack_bits(self.targets, len(table)), table


def pack_table(wrong: NDArray[Any]) -> bytes:
    """Return a matrix of 0/1 losses as `Evidence.bits` holds it."""
    return np.packbits(wrong, axis=1).tobytes()


def unpack_bits(bits: bytes, count: int) -> NDArray[np.bool_]:
    """Return the first `count` of the packed `bits`."""
    return np.unpackbits(np.frombuffer(bits, dtype=np.uint8), count=count).view(bool)


def unpack_table(bits: bytes, width: int) -> NDArray[np.bool_]:
    """Return the matrix that `pack_table` was given, which had `width` columns."""
    packed = np.frombuffer(bits, dtype=np.uint8).reshape(-1, -(-width // 8))
    return np.unpackbits(packed, axis=1, count=width).view(bool)
