"""A certificate in words: the one summary that every report shows."""

from __future__ import annotations

import math
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from ._claims import Claim, Quantity

if TYPE_CHECKING:
    from ._certificate import Certificate

# Bounds are rounded so that they stay true.
UP, DOWN, NEAREST = ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN

_LONGEST_NAME = 200
# Control characters, the marks that turn text around, and halves of a character.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Summary(NamedTuple):
    """Plain text on one line each; each format does its own escaping."""

    claim: str
    gain: str
    together: str
    # A header and a row for each claim, if there are several.
    claims: tuple[tuple[str, ...], ...]
    selection: str
    method: str
    remarks: tuple[str, ...]
    facts: tuple[tuple[str, str], ...]
    comparison: tuple[tuple[str, str], ...]
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    numbers: dict[str, float]


def summarise(certificate: Certificate) -> Summary:
    """Put a certificate into words."""
    claims = claims_of(certificate)
    summary = Summary(
        claim=claim(certificate),
        gain=" ".join(_gain(each) for each in claims if each.versus is not None),
        together=f"{together(certificate)}:" if len(claims) > 1 else "",
        claims=_claims_table(certificate) if len(claims) > 1 else (),
        selection=_selection(certificate),
        method=_method(certificate),
        remarks=(*_baseline(certificate), *certificate.remarks),
        facts=_facts(certificate),
        comparison=tuple(
            (name, shown(certificate, value, UP)) for name, value in certificate.bounds.items()
        ),
        assumptions=certificate.assumptions,
        notes=certificate.notes,
        numbers={
            "Held-out loss": certificate.empirical_risk
            if certificate.evidence.selected.is_defined
            else math.nan,
            "Upper bound": certificate.risk_upper_bound,
            "Lower bound": certificate.risk_lower_bound,
            "Held-out score": certificate.score_offset - certificate.empirical_risk,
            "Score at least": certificate.score_offset - certificate.risk_upper_bound,
            "Score at most": certificate.score_offset - certificate.risk_lower_bound,
            "Candidates": certificate.n_candidates,
            "Hold-out": certificate.n_samples,
            **certificate.bounds,
            **{f"Claim {i}": each.bound for i, each in enumerate(claims)},
        },
    )
    return Summary(*map(_all_plain, summary))


def as_plain(text: str) -> str:
    """Put a user's text on one line, and spell out what a terminal would act on."""
    line = re.sub(r"\s+", lambda run: " " if run[0].strip(" ") else run[0], text)
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], line)


def _all_plain(part: Any) -> Any:
    if isinstance(part, tuple):
        return tuple(map(_all_plain, part))
    return as_plain(part) if isinstance(part, str) else part


def shown(certificate: Certificate, risk: float, rounding: str = NEAREST) -> str:
    """Return a risk as the certificate prints it."""
    return number(risk, rounding, percent=certificate.is_rate)


def claim(certificate: Certificate) -> str:
    """Return the guarantee in one sentence, with everything that qualifies it."""
    upper = shown(certificate, certificate.risk_upper_bound, UP)
    what = (
        f"{'unweighted ' if certificate.weighted else ''}{certificate.metric or certificate.loss}"
    )
    if certificate.greater_is_better:
        limit = f"is at least {_score(certificate, certificate.risk_upper_bound, DOWN)}"
        statement = f"true {certificate.score} {limit}"
        if certificate.grouped:
            statement = f"expected {certificate.score} on a new group {limit}"
    elif certificate.metric:
        least = shown(certificate, 1 - certificate.risk_upper_bound, DOWN)
        statement = f"true {what} is at least {least}"
    elif certificate.grouped:
        if (
            certificate.evidence.selected.root
        ):  # the root is taken last, which is not the groups' mean root
            statement = f"{what} over new groups, each counted once, is at most {upper}"
        else:
            statement = f"expected {what} on a new group is at most {upper}"
    else:
        statement = f"true {what} is at most {upper}"
        if certificate.evidence.selected.squared:
            root = shown(certificate, math.sqrt(certificate.risk_upper_bound), UP)
            statement += f" (its root, in the target's units, at most {root})"
        if certificate.score and certificate.score_offset:
            least = shown(
                certificate, certificate.score_offset - certificate.risk_upper_bound, DOWN
            )
            statement += f" ({certificate.score} at least {least})"

    level = confidence(certificate.delta)
    level = f"approximate {level}" if certificate.approximate else level
    statement = ", ".join([statement, *certificate.scope])
    clauses = [f"With {level} confidence, the selected model's {statement}"]
    if certificate.other_score:
        clauses.append(f"{certificate.other_score} only selected it and is not certified")
    if certificate.approximate:
        clauses.append(f"this is approximate because {' and '.join(certificate.approximate)}")
    return as_plain("; ".join(clauses) + ".")


def _score(certificate: Certificate, risk: float, rounding: str = NEAREST) -> str:
    return shown(certificate, certificate.score_offset - risk, rounding)


def claims_of(certificate: Certificate) -> tuple[Claim, ...]:
    """Return every claim, the deciding one first."""
    quantity = Quantity(certificate.loss, None, certificate.is_rate)
    # A table is spoken of as it was read; otherwise a score is preferred to its loss.
    as_read = certificate.greater_is_better
    as_score = bool(certificate.score_offset) if as_read is None else as_read
    if name := certificate.metric or (as_score and certificate.score):
        quantity = Quantity(name, certificate.score_offset, certificate.is_rate)
    bound, selected = quantity.value(certificate.risk_upper_bound), certificate.evidence.selected
    deciding = Claim(quantity, (selected,), certificate.n_samples, bound=bound)
    return (deciding, *certificate.other_claims)


def claim_value(claim: Claim, value: float, rounding: str = NEAREST) -> str:
    """Return a number in a claim's units."""
    if math.isnan(value):
        return "undefined"
    text = number(value, rounding, percent=claim.quantity.is_rate)
    return f"+{text}" if claim.versus is not None and value > 0 else text


def claim_bound(claim: Claim) -> str:
    """Return what is claimed, such as "at least 90.00%"."""
    if math.isinf(claim.bound):
        return "no bound"
    side, rounding = ("at least", DOWN) if claim.is_floor else ("at most", UP)
    required = "" if claim.required is None else " (required)"
    return f"{side} {claim_value(claim, claim.bound, rounding)}{required}"


def claim_measure(claim: Claim) -> str:
    """Return the name of what a claim bounds. Its particulars are given once, for all rows."""
    if claim.column is None and claim.versus is None:
        return claim.quantity.name
    name = claim.quantity.name.partition(" (")[0]
    return name if claim.versus is None else f"gain in {name}"


def _gain(claim: Claim) -> str:
    def amount(value: float, rounding: str = NEAREST) -> str:
        text = number(value, rounding, percent=claim.quantity.is_rate)
        return text.replace("%", " percentage points")

    baseline, name = _shortened(str(claim.versus)), claim.quantity.name.partition(" (")[0]
    better, worse = ("higher", "lower")[:: -1 if claim.quantity.offset is None else 1]
    if claim.bound > 0:
        return (
            f"A gain over the baseline, {baseline}, is shown: the selected model's true {name} is "
            f"{better} by at least {amount(claim.bound, DOWN)}."
        )
    by = "" if math.isinf(claim.bound) else f" by up to {amount(-claim.bound, UP)}"
    return (
        f"A gain over the baseline, {baseline}, is not shown: the selected model's true {name} "
        f"may be {worse}{by}."
    )


def together(certificate: Certificate) -> str:
    """Return the heading of a list of the claims."""
    n_claims = len(certificate.other_claims) + 1
    subject = {1: "The claim holds", 2: "Both claims hold at once"}.get(
        n_claims, f"All {n_claims:,} claims hold at once"
    )
    level = f"{'approximate ' * bool(certificate.approximate)}{confidence(certificate.delta)}"
    scope = ["unweighted"] * certificate.weighted + [*certificate.scope]
    return ", ".join([f"{subject} with {level} confidence", *scope])


def _claims_table(certificate: Certificate) -> tuple[tuple[str, ...], ...]:
    claims = claims_of(certificate)
    columns = {
        "Measure": [claim_measure(each) for each in claims],
        "Subgroup": [_shortened(each.subgroup or "all") for each in claims],
        "Groups" if certificate.grouped else "Rows": [f"{each.n_samples:,}" for each in claims],
        "Observed": [claim_value(each, each.observed) for each in claims],
        "True value": [claim_bound(each) for each in claims],
    }
    if all(each.column is None for each in claims):
        del columns["Subgroup"]
    return (tuple(columns), *zip(*columns.values(), strict=True))


def _selection(certificate: Certificate) -> str:
    evidence = certificate.evidence
    name = _shortened(certificate.best_name)
    # The claim has already given the particulars in brackets.
    metric = certificate.score if certificate.greater_is_better else certificate.metric
    metric = metric and metric.partition(" (")[0]
    if certificate.n_candidates == 1:
        chosen = f"The only candidate was {name}."
    else:
        among = _count(certificate.n_candidates, "candidate")
        if evidence.n_set_aside and evidence.rule.uses_holdout:
            among += f" ({_count(evidence.n_finalists, 'finalist')})"
        rule = evidence.rule.wording(metric)
        chosen = f"Out of {among}, {name} was selected {rule}."

    held_out, observed = _held_out(certificate), shown(certificate, certificate.empirical_risk)
    selected = evidence.selected
    if not selected.is_defined:
        return f"{chosen} Its {metric} is undefined on the {held_out}."
    if metric:
        score = _score(certificate, certificate.empirical_risk)
        return f"{chosen} On {held_out} its {metric} was {score}."
    return f"{chosen} {selected.observed(held_out, observed)}"


def _baseline(certificate: Certificate) -> tuple[str, ...]:
    if certificate.constant_risk is None:
        return ()
    if certificate.metric:
        result = f"scores {shown(certificate, 1 - certificate.constant_risk)}"
    else:
        result = f"has a loss of {shown(certificate, certificate.constant_risk)}"
    beaten = certificate.risk_upper_bound < certificate.constant_risk
    verdict = "" if beaten else ", so the bound does not beat it"
    return (f"The best constant prediction {result} on the same rows{verdict}.",)


def _facts(certificate: Certificate) -> tuple[tuple[str, str], ...]:
    evidence = certificate.evidence
    one_sided = f"one-sided, {confidence(certificate.delta)}"
    jointly = " with the other claims" if certificate.other_claims else ""
    alone = " on its own" if certificate.other_claims else ""
    upper, lower = certificate.risk_upper_bound, certificate.risk_lower_bound
    price = number(certificate.effective_candidates, NEAREST, percent=False, digits=3)
    observed = shown(certificate, certificate.empirical_risk)
    results = {
        "Loss": certificate.loss,
        "Held-out loss": observed if evidence.selected.is_defined else "undefined on these rows",
        "Upper bound": f"{shown(certificate, upper, UP)} ({one_sided}{jointly})",
        "Lower bound": f"{shown(certificate, lower, DOWN)} ({one_sided}{alone})",
    }
    if certificate.greater_is_better:
        results = {
            "Score": str(certificate.score),
            "Held-out score": _score(certificate, certificate.empirical_risk),
            "Score at least": f"{_score(certificate, upper, DOWN)} ({one_sided}{jointly})",
            "Score at most": f"{_score(certificate, lower, UP)} ({one_sided}{alone})",
        }
    facts = {
        "Selected model": certificate.best_name,
        **results,
        "Method": _method(certificate),
        "Candidates": f"{certificate.n_candidates:,} (effectively {price})",
        "Hold-out": _held_out(certificate),
        "Fingerprint": certificate.fingerprint,
        "Seed": str(evidence.random_state) if evidence.is_seeded else None,
        "Versions": ", ".join(f"{name} {version}" for name, version in certificate.versions),
    }
    return tuple((label, text) for label, text in facts.items() if text)


def _method(certificate: Certificate) -> str:
    method, limit = (
        certificate._methods[certificate.bound],
        certificate.evidence.selected.limit_name,
    )
    text = f"{certificate.bound} ({method.description})"
    return f"{text}, with {limit}" if limit and not method.has_own_limit else text


def _held_out(certificate: Certificate) -> str:
    return _count(
        certificate.n_samples, "held-out group" if certificate.grouped else "held-out row"
    )


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def number(value: float, rounding: str, *, percent: bool, digits: int = 4) -> str:
    """Return `value` to `digits` digits, or as a percentage with at least two decimals."""
    if math.isinf(value):
        return "infinity" if value > 0 else "minus infinity"
    exact = Decimal(repr(float(value) + 0.0))
    if not percent:
        return _plain(Context(prec=digits, rounding=rounding).plus(exact))
    exact = exact.scaleb(2)
    # Near either end, two decimals would hide how far from it the value is.
    distance = min(abs(exact), abs(100 - exact))
    decimals = max(2, 1 - distance.adjusted()) if distance else 0
    return f"{exact.quantize(Decimal(1).scaleb(-decimals), rounding, Context(prec=400)):f}%"


def confidence(delta: float) -> str:
    """Return ``1 - delta`` as a percentage, rounded down."""
    doubt = Context(prec=3, rounding=UP).plus(Decimal(repr(float(delta))))
    wide = Context(prec=400)
    return f"{wide.subtract(100, doubt.scaleb(2)).normalize(wide):f}%"


def _plain(value: Decimal) -> str:
    return f"{value:,f}" if not value or -5 <= value.adjusted() < 12 else f"{value:e}"
