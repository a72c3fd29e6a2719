"""Certify the winner of a finished search."""

from copy import deepcopy

from .._search import (
    CERTIFIED_LOSS,
)
from ..certificate import (
    Certificate,
    explain_shortfall,
    issue,
)
from .holdout import Outcome
from .plan import NO_WINNER, Plan
from .responses import KeptWinner


def objections_to(plan: Plan, outcome: Outcome) -> list[str]:
    """Find what stands against a guarantee and only showed during the search."""
    if outcome.best_index is None:
        return [explain_shortfall(outcome.results) if outcome.results else NO_WINNER]
    winner = outcome.holdout[outcome.best_index]
    if reason := winner.scoring_errors.get(CERTIFIED_LOSS):
        return [
            f"The selected model's loss could not be measured ({reason}). Pass a `loss` that suits "
            "its predictions."
        ]
    return []


def certify_winner(plan: Plan, outcome: Outcome) -> Certificate:
    """Bound the risk of the model that was kept."""
    assert outcome.results
    findings = deepcopy(plan.findings)
    findings.approximate += outcome.approximate
    winner = KeptWinner(plan, outcome.best_estimator, findings)
    if outcome.results.sample.baseline:
        winner.remark_on_baseline(outcome.results.sample.baseline)
    return issue(outcome.results, winner.respond, findings)
