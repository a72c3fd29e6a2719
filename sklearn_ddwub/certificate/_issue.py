"""The one route from held-out results to a certificate."""

import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version

from .._findings import Findings
from .._guarantee import (
    HeldOutResults,
    Respond,
    choose_methods,
    compute_numbers,
    further_claims,
    required_claims,
    steadied,
)
from ..exceptions import NotCertifiedError
from ._certificate import Certificate
from ._shortfall import explain_shortfall


def issue(results: HeldOutResults, respond: Respond, findings: Findings) -> Certificate:
    """Measure what is to be claimed of the winner that the results name, and bound it.

    Raises `NotCertifiedError` if anything was found against a guarantee, or no candidate may win.
    """
    if findings.objections:
        raise NotCertifiedError(" ".join(["No certificate.", *findings.objections]))
    if (winner := results.choice.winner) is None:
        raise NotCertifiedError(explain_shortfall(results))
    request, sample, objective = results.request, results.sample, results.objective

    evidence = results.evidence(winner, respond)
    methods = choose_methods(evidence.situation)
    if results.order.may_repeat:
        methods = {name: steadied(method) for name, method in methods.items()}

    of_claims = Findings()
    further = further_claims(results, winner, respond, of_claims) if request.has_others else []
    required = required_claims(results, winner, of_claims) if request.required else []
    claims = [claim.seeded(request.seed) for claim in (*required, *further)]

    assumptions = [*_usual_assumptions(results), *findings.assumptions, *of_claims.assumptions]
    remarks = [
        *objective.remarks_on(results.truth, evidence.selected, sample.groups),
        *findings.remarks,
        *of_claims.remarks,
        *_remarks_on_the_search(results),
        *(f"Check the input: {doubt}" for doubt in findings.doubts),
    ]
    score = objective.score(results.truth, evidence.selected)
    return Certificate(
        **compute_numbers(evidence, methods, request.delta, request.bound, claims),
        evidence=evidence,
        delta=request.delta,
        bound=request.bound,
        constructions=tuple((name, method.key) for name, method in methods.items()),
        deciding=score,
        n_samples=sample.n_samples,
        names=tuple(map(str, results.names)),
        scored=tuple(results.order.indices),
        grouped=objective.grouped,
        weighted=sample.weighted,
        capped=score.is_capped and results.truth.ndim == 1 and not objective.grouped,
        search=results.origin if results.origin in ("one split", "folds") else None,
        other_score=None if request.rule.by_loss else objective.other_score,
        greater_is_better=getattr(objective.criterion, "greater_is_better", None),
        constant_risk=results.constant_risk,
        scope=tuple(findings.scope),
        assumptions=tuple(dict.fromkeys(assumptions)),
        approximate=tuple(findings.approximate),
        remarks=tuple(dict.fromkeys(remarks)),
        fingerprint=findings.fingerprint,
        versions=_versions(),
    )


def _usual_assumptions(results: HeldOutResults) -> list[str]:
    units, rests_on = results.sample.units, results.request.rule.rests_on
    return [
        f"The held-out {units} and future ones are independent draws from one distribution.",
        f"The candidates, {rests_on} and all settings were fixed without looking at the held-out "
        f"{units}.",
        *results.objective.assumptions(results.truth, results.sample.groups),
    ]


def _remarks_on_the_search(results: HeldOutResults) -> Iterator[str]:
    if results.request.rule.by_loss and (name := results.objective.other_score):
        yield f"With `prior` the certified loss picks the winner, so {name} had no say in that."
    if results.unknown:
        yield (
            f"{len(results.unknown):,} of the candidates gave no held-out result but still count, "
            "which widens the bounds."
        )


@cache
def _versions() -> tuple[tuple[str, str], ...]:
    packages = ("sklearn-ddwub", "scikit-learn", "numpy", "scipy")
    return (*((name, version(name)) for name in packages), ("python", platform.python_version()))
