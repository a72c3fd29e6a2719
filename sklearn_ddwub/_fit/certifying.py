"""Certify the winner of a finished search."""

from dataclasses import replace

from .._search import (
    CERTIFIED_LOSS,
)
from ..certificate import (
    Certificate,
    explain_shortfall,
    issue,
)
from .claims import measure_winner
from .holdout import Outcome, _selection
from .plan import NO_WINNER, Plan


def objections_to(plan: Plan, outcome: Outcome) -> list[str]:
    """Find what stands against a guarantee and only showed during the search."""
    if outcome.best_index is None:
        if outcome.tests is None:
            return [NO_WINNER]
        names = [candidate.name for candidate in plan.candidates]
        return [explain_shortfall(outcome.request, plan.sample, outcome.tests, names)]
    winner = outcome.holdout[outcome.best_index]
    if reason := winner.scoring_errors.get(CERTIFIED_LOSS):
        return [
            f"The selected model's loss could not be measured ({reason}). Pass a `loss` that suits "
            "its predictions."
        ]
    return []


def certify_winner(plan: Plan, outcome: Outcome) -> Certificate:
    """Bound the risk of the model that was kept."""
    assert outcome.best_index is not None
    selection = replace(_selection(plan, outcome), best_index=outcome.best_index)
    found = plan.findings
    approximate = [*found.approximate, *outcome.approximate]
    findings = replace(found, approximate=approximate)
    deciding = outcome.request.objective
    assert deciding is not None
    claims = measure_winner(
        plan.claims,
        replace(deciding, score=None) if plan.sample.weighted else deciding,
        outcome.best_estimator,
        outcome.baseline_response,
        data=plan.data,
        split=plan.splits.holdout,
        findings=findings,
    )
    return issue(outcome.request, plan.sample, selection, findings, claims)
