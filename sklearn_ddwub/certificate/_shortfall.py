"""Say how close a search under ``require=`` came when it has no winner, and what would help."""

import math

from .._guarantee import HeldOutResults, Measured, Requirement, RequirementRule, Uncapped, passes
from .._scores import Measurement, Objective, Score
from ._planning import fewest_rows
from ._printing import DOWN, NEAREST, UP, as_plain, number

_MOST_ROWS_TO_SUGGEST = 10**6
_OPENING = "No candidate is certified to meet `require`."


def explain_shortfall(results: HeldOutResults) -> str:
    """Say whether the tests stood in the way, or a result without its cap."""
    rule, tests = results.request.rule, results.choice.tests
    assert isinstance(rule, RequirementRule)
    assert tests
    alpha, wanted = results.request.levels.requirements, rule.requirements
    if passed := rule.passed(tests, alpha):
        index = min(passed, key=lambda each: _largest_miss(wanted, tests.uncapped[each]))
        outcome = "passed the tests, which are of capped scores"
        return _without_the_cap(results, index, outcome, wanted, tests.uncapped[index])

    index, level = rule.closest(tests, alpha)
    name, sample = as_plain(results.names[index]), results.sample
    if not (measured := tests.of(index)):
        return (
            f"{_OPENING} The first to be tested, {name}, failed on the held-out rows, which ends "
            "the tests. Its error is in cv_results_['failure']."
        )
    if not _look_good_enough(wanted, measured):
        advice = (
            f"The held-out result itself falls short, so it does not tell how many {sample.units} "
            "would do. Require less, or try better candidates."
        )
    elif rule.meets_uncapped(tests.uncapped[index]):
        advice = _rows_needed(wanted, measured, level, sample.n_samples, sample.units)
    else:
        return _without_the_cap(results, index, rule.was_closest, wanted, tests.uncapped[index])
    found = "; ".join(_result(*pair, level) for pair in zip(wanted, measured, strict=True))
    held_out = f"{sample.n_samples:,} held-out {sample.units}"
    return f"{_OPENING} {name} {rule.was_closest}. On {held_out}, {found}. {advice}"


def _largest_miss(requirements: tuple[Requirement, ...], uncapped: Uncapped) -> float:
    """Return a candidate's largest uncapped risk, as a multiple of the risk that is allowed."""
    pairs = zip(requirements, uncapped, strict=True)
    return max(risk / wanted.slack(0.0) for wanted, risk in pairs if risk is not None)


def _look_good_enough(requirements: tuple[Requirement, ...], measured: Measured) -> bool:
    pairs = zip(requirements, measured, strict=True)
    return all(each.is_defined and wanted.slack(each.risk) > 0 for wanted, each in pairs)


def _without_the_cap(
    results: HeldOutResults,
    index: int,
    outcome: str,
    requirements: tuple[Requirement, ...],
    uncapped: Uncapped,
) -> str:
    triples = zip(requirements, results.request.required, uncapped, strict=True)
    misses = "; ".join(
        _miss(requirement, objective, risk)
        for requirement, objective, risk in triples
        if risk is not None and not requirement.is_met_uncapped(risk)
    )
    return (
        f"{_OPENING} {as_plain(results.names[index])} {outcome}. But on "
        f"{results.sample.n_samples:,} held-out {results.sample.units}, without the cap, {misses}. "
        "Require less, or try candidates that make fewer large errors."
    )


def _miss(requirement: Requirement, objective: Objective, risk: float) -> str:
    found, name = _shown(requirement.score, risk, is_bound=True), objective.criterion.plain_name
    return f"its {name} was {found}, where {_wanted(requirement)}"


def _result(requirement: Requirement, measurement: Measurement, level: float) -> str:
    score, wanted = requirement.score, _wanted(requirement)
    if not measurement.is_defined:
        return f"its {score.name} is undefined there, and {wanted}"
    observed = _shown(score, measurement.risk, is_bound=False)
    bound = _shown(score, measurement.upper_limit(level), is_bound=True)
    return f"its {score.name} was {observed} and the bound reached {bound}, where {wanted}"


def _wanted(requirement: Requirement) -> str:
    side = "at most" if requirement.score.is_loss else "at least"
    value = number(requirement.value, NEAREST, percent=requirement.score.is_rate)
    return f"{side} {value} is required"


def _shown(score: Score, risk: float, *, is_bound: bool) -> str:
    if not math.isfinite(value := score.value(risk)):
        return str(value)
    outwards = UP if score.is_loss else DOWN
    return number(value, outwards if is_bound else NEAREST, percent=score.is_rate)


def _rows_needed(
    requirements: tuple[Requirement, ...], measured: Measured, level: float, n: int, units: str
) -> str:
    def suffices(size: int) -> bool:
        return size > n and passes(requirements, (*(m.resized(size / n) for m in measured),), level)

    most = max(_MOST_ROWS_TO_SUGGEST, 2 * n)
    needed = fewest_rows(suffices, 2 * n, most)
    count = number(needed or most, UP, percent=False, digits=2)
    return (
        f"With the same results, {'about' if needed else 'more than'} {count} held-out {units} "
        f"would be needed. Hold out more, or require less; either way, it takes new {units}, since "
        "these have now been seen."
    )
