"""Why a search under ``require=`` has no winner."""

import math
from collections.abc import Sequence

from . import _planning
from ._issue import HoldoutSample, Request
from ._printing import DOWN, NEAREST, UP, as_plain, number
from ._requirements import Requirement, RequirementTests
from ._rules import RequirementRule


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
            return _planning.explain_shortfall(request, sample, tests, names)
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
