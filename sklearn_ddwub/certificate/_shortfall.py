"""Why a search under ``require=`` has no winner."""

import math
from collections.abc import Sequence

from .._guarantee import Measured, Requirement, RequirementRule, RequirementTests, passes
from .._scores import Measurement
from ._issue import HoldoutSample, Request
from ._planning import fewest_rows
from ._printing import DOWN, NEAREST, UP, as_plain, number

_MOST_ROWS_TO_SUGGEST = 10**6


def explain_shortfall(
    request: Request, sample: HoldoutSample, tests: RequirementTests, names: Sequence[str]
) -> str:
    """Say whether the tests or a result without its cap stood in the way, and what would help."""
    rule, alpha = request.rule, request.levels.requirements
    assert isinstance(rule, RequirementRule)
    if passed := rule.passed(tests, alpha):
        index = min(passed, key=lambda j: _largest_miss(rule, tests, j))
        outcome = "passed the tests, which are of capped scores"
    else:
        index, outcome = rule.closest(tests, alpha)[0], rule.was_closest
        if not _is_flattered(rule, tests, index):
            return _closest_miss(request, sample, tests, names)
    results = zip(rule.requirements, tests.uncapped[index], strict=True)
    misses = "; ".join(
        _miss(requirement, risk)
        for requirement, risk in results
        if risk is not None and not requirement.is_met_uncapped(risk)
    )
    units = "rows" if sample.groups is None else "groups"
    return (
        f"No candidate is certified to meet `require`. {as_plain(names[index])} {outcome}. But on "
        f"{sample.n_samples:,} held-out {units}, without the cap, {misses}. Require less, or try "
        "candidates that make fewer large errors."
    )


def _largest_miss(rule: RequirementRule, tests: RequirementTests, index: int) -> float:
    """Return a candidate's largest uncapped risk, as a multiple of the risk that is allowed."""
    results = zip(rule.requirements, tests.uncapped[index], strict=True)
    return max(risk / wanted.slack(0.0) for wanted, risk in results if risk is not None)


def _is_flattered(rule: RequirementRule, tests: RequirementTests, index: int) -> bool:
    """Return whether a candidate's results are good enough only with the caps."""
    if not (measured := tests.of(index)) or rule.meets_uncapped(tests.uncapped[index]):
        return False
    results = zip(rule.requirements, measured, strict=True)
    return all(each.is_defined and wanted.slack(each.risk) > 0 for wanted, each in results)


def _miss(requirement: Requirement, risk: float) -> str:
    quantity = requirement.quantity
    side, rounding = ("at most", UP) if quantity.offset is None else ("at least", DOWN)
    value, percent = quantity.value(risk), quantity.is_rate
    found = number(value, rounding, percent=percent) if math.isfinite(value) else str(value)
    wanted = number(requirement.value, NEAREST, percent=percent)
    name = quantity.short_name.removeprefix("capped ")
    return f"its {name} was {found}, where {side} {wanted} is required"


def _closest_miss(
    request: Request, sample: HoldoutSample, tests: RequirementTests, names: Sequence[str]
) -> str:
    """Say how close a search came when no candidate passed, and what would help."""
    rule, n_samples = request.rule, sample.n_samples
    assert isinstance(rule, RequirementRule)
    index, level = rule.closest(tests, request.levels.requirements)
    opening, name = "No candidate is certified to meet `require`.", as_plain(names[index])
    if not (measured := tests.of(index)):
        return (
            f"{opening} The first to be tested, {name}, failed on the held-out rows, which ends "
            "the tests. Its error is in cv_results_['failure']."
        )
    units = "rows" if sample.groups is None else "groups"
    results = "; ".join(map(_result, rule.requirements, measured, [level] * len(measured)))
    advice = _advice(rule.requirements, measured, level, n_samples, units)
    held_out = f"{n_samples:,} held-out {units}"
    return f"{opening} {name} {rule.was_closest}. On {held_out}, {results}. {advice}"


def _result(requirement: Requirement, measurement: Measurement, level: float) -> str:
    quantity = requirement.quantity
    side, rounding = ("at most", UP) if quantity.offset is None else ("at least", DOWN)

    def shown(value: float, rounding: str = NEAREST) -> str:
        finite = math.isfinite(value)
        return number(value, rounding, percent=quantity.is_rate) if finite else str(value)

    wanted = f"{side} {shown(requirement.value)} is required"
    if not measurement.is_defined:
        return f"its {quantity.name} is undefined there, and {wanted}"
    observed = shown(quantity.value(measurement.risk))
    bound = shown(quantity.value(measurement.upper_limit(level)), rounding)
    return f"its {quantity.name} was {observed} and the bound reached {bound}, where {wanted}"


def _advice(
    requirements: tuple[Requirement, ...], measured: Measured, level: float, n: int, units: str
) -> str:
    pairs = zip(requirements, measured, strict=True)
    if not all(each.is_defined and wanted.slack(each.risk) > 0 for wanted, each in pairs):
        return (
            f"The held-out result itself falls short, so it does not tell how many {units} would "
            "do. Require less, or try better candidates."
        )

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
