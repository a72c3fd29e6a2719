"""A certificate in words: the one summary that every report shows."""

import math
from typing import Any, NamedTuple

from .._guarantee import Claim, Prior
from .._scores import ErrorCount, Score
from ._forecasts import COVERAGE, Advice, advise, is_squared
from ._printing import DOWN, NEAREST, UP, as_plain, confidence, number
from ._statement import Statement

_LONGEST_NAME = 200
_EXPLANATIONS = {
    "ddwub": "The default: allows for the winner's luck in the way that suits this search",
    "ddwub-counts": "Reads only each candidate's total, and discounts those far behind",
    "ddwub-gibbs": "Weights the candidates by their results, with Oneto and Ridella's formula",
    "ub": "The simple union bound: like bonferroni, but allows for bad luck as well as good",
    "bonferroni": "The standard correction: allows equally for every candidate",
    "csdb": "The shell bound: allows for how many candidates have each level of result",
    "csdb-ddwub": "The shell bound, with the levels weighted by their results",
}


class Item(NamedTuple):
    """A labelled line of a table, with its unrounded number if it has one."""

    label: str
    text: str
    number: float = math.nan


class Summary(NamedTuple):
    """Plain text on one line each; each format does its own escaping.

    Only `method`, `details` and `comparison`, which come last in every format, use
    the theory's terms.
    """

    claim: str
    gain: str
    together: str
    # A header and a row for each claim, if there are several.
    claims: tuple[tuple[str, ...], ...]
    claim_bounds: tuple[float, ...]
    # Whether each claim is about all rows, and so the first of its measure.
    is_overall: tuple[bool, ...]
    selection: str
    remarks: tuple[str, ...]
    # For a wide bound: an opening, the changes that would narrow it, and another thing to report.
    wide: str
    forecasts: tuple[str, ...]
    alternative: str
    results: tuple[Item, ...]
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    method: str
    details: tuple[Item, ...]
    comparison_title: str
    comparison: tuple[Item, ...]
    # A few plain words for each row of the comparison.
    explanations: tuple[str, ...]


def summarise(certificate: Statement) -> Summary:
    """Put a certificate into words."""
    claims, advice = certificate._claims, advise(certificate)
    forecasts = _forecasts(certificate, advice)
    deciding = claims[0]
    summary = Summary(
        claim=claim(certificate),
        gain=" ".join(_gain(certificate, each) for each in claims if each.versus is not None),
        together=f"{together(certificate)}:" if len(claims) > 1 else "",
        claims=_claims_table(certificate) if len(claims) > 1 else (),
        claim_bounds=tuple(each.bound for each in claims),
        is_overall=tuple(each.column is None for each in claims),
        selection=_selection(certificate),
        remarks=(*_constant(certificate), *certificate.remarks),
        wide=_wide(certificate) if forecasts else "",
        forecasts=forecasts,
        alternative=_alternative(certificate, advice),
        results=_results(certificate),
        assumptions=certificate.assumptions,
        notes=certificate.notes,
        method=_method(certificate),
        details=_details(certificate),
        comparison_title=f"Each method's bound on the {deciding.score.short_name}",
        comparison=tuple(
            Item(name, shown_bound(certificate, risk), deciding.score.value(risk))
            for name, risk in certificate.bounds.items()
        ),
        explanations=tuple(_EXPLANATIONS.get(name, "") for name in certificate.bounds),
    )
    return Summary(*map(_all_plain, summary))


def _all_plain(part: Any) -> Any:
    if isinstance(part, Item):
        return Item(*map(_all_plain, part))
    if isinstance(part, tuple):
        return tuple(map(_all_plain, part))
    return as_plain(part) if isinstance(part, str) else part


def shown(certificate: Statement, risk: float, digits: int = 4) -> str:
    """Return a risk as the score or loss that the certificate speaks of."""
    value = certificate.deciding.value(risk)
    return number(value, NEAREST, percent=certificate.is_rate, digits=digits)


def shown_bound(certificate: Statement, risk: float) -> str:
    """Return an upper bound on the risk in the same terms, such as "at least 90.00%"."""
    return _limit(certificate.deciding, risk)


def _limit(score: Score, risk: float) -> str:
    return f"{'at most' if score.is_loss else 'at least'} {_rounded_outwards(score, risk)}"


def _rounded_outwards(score: Score, risk: float, *, is_upper: bool = True) -> str:
    """Return a bound on the risk in the score's units, rounded so that it stays true."""
    rounding = UP if score.is_loss == is_upper else DOWN
    return number(score.value(risk), rounding, percent=score.is_rate)


def _at_most(value: float, *, percent: bool = False) -> str:
    return f"at most {number(value, UP, percent=percent)}"


def claim(certificate: Statement) -> str:
    """Return the guarantee in one sentence, with everything that qualifies it."""
    score = certificate.deciding
    subject = _subject(certificate, score.name)
    statement = f"{subject} is {_limit(score, certificate.risk_upper_bound)}"
    if restated := _restated(certificate):
        statement += f" ({restated})"

    statement = ", ".join([statement, *_scope(certificate)])
    clauses = [f"With {_confidence(certificate)}, the selected model's {statement}"]
    if certificate.other_score:
        clauses.append(f"{certificate.other_score} only selected it and is not certified")
    if certificate.approximate:
        clauses.append(f"this is approximate because {' and '.join(certificate.approximate)}")
    return as_plain("; ".join(clauses) + ".")


def _subject(certificate: Statement, name: str) -> str:
    """Say which value of the deciding score or loss is claimed."""
    return f"true {name}" + " for a random row of a new group" * certificate.grouped


def why_no_score(certificate: Statement) -> str:
    """Say why the bound is not about the selecting score itself, in words to follow "because"."""
    if certificate.other_score:
        return f"{certificate.other_score} only picked the winner, and another loss is bounded"
    reasons = {
        "the loss is capped": certificate.deciding.is_capped,
        "it is weighted by sample_weight, and the bound is not": certificate.weighted,
        "the held-out rows have unexpected labels": not certificate.deciding.covers_labels,
    }
    if any(reasons.values()):
        return " and ".join(filter(reasons.get, reasons))
    release = dict(certificate.versions).get("sklearn-ddwub")
    if certificate.grouped and release in ("0.1.0", "0.2.0"):
        return f"release {release} certified no score with `groups` (fit again to get one)"
    return "`scoring` does not name the bounded loss"


def _restated(certificate: Statement) -> str | None:
    """Return the same bound in the other terms that readers know, if there are any."""
    score, risk = certificate.deciding, certificate.risk_upper_bound
    if certificate.evidence.selected.squared:
        return f"capped RMSE {_at_most(math.sqrt(risk))}"
    if score.is_metric or certificate.greater_is_better:
        return None
    if not score.is_loss:
        return f"{score.risk_name} {_at_most(risk, percent=score.is_rate)}"
    if score.key == "accuracy":
        return f"accuracy {_limit(score.as_score('accuracy'), risk)}"
    return None


def _scope(certificate: Statement) -> list[str]:
    return ["ignoring sample weights"] * certificate.weighted + [*certificate.scope]


def _confidence(certificate: Statement) -> str:
    approximate = "approximate " * bool(certificate.approximate)
    return f"{approximate}{confidence(certificate.delta)} confidence"


def claim_value(claim: Claim, value: float, rounding: str = NEAREST) -> str:
    """Return a number in a claim's units."""
    if math.isnan(value):
        return "undefined"
    text = number(value, rounding, percent=claim.score.is_rate)
    if claim.versus is None:
        return text
    return ("+" * (value > 0) + text).replace("%", " points")


def claim_bound(claim: Claim) -> str:
    """Return what is claimed, such as "at least 90.00%"."""
    if math.isinf(claim.bound):
        return "no bound"
    side, rounding = ("at least", DOWN) if claim.is_floor else ("at most", UP)
    required = "" if claim.required is None else " (required)"
    return f"{side} {claim_value(claim, claim.bound, rounding)}{required}"


def claim_rows(claim: Claim) -> str:
    """Return how many rows a claim rests on, such as "450" or "14 of 450"."""
    if claim.support == claim.n_samples:
        return f"{claim.n_samples:,}"
    return f"{claim.support:,} of {claim.n_samples:,}"


def claim_measure(claim: Claim) -> str:
    """Return the name of what a claim bounds. Its particulars are given once, for all rows."""
    if claim.column is None and claim.versus is None:
        return claim.score.name
    name = claim.score.label
    return name if claim.versus is None else f"gain in {name}"


def _gain(certificate: Statement, claim: Claim) -> str:
    verdict = _gain_verdict(certificate, claim)
    if claim.baseline_risk is None:
        return verdict
    own = number(claim.score.value(claim.baseline_risk), NEAREST, percent=claim.score.is_rate)
    return f"{verdict} The baseline's own held-out {claim.score.short_name} was {own}."


def _gain_verdict(certificate: Statement, claim: Claim) -> str:
    def amount(value: float, rounding: str = NEAREST) -> str:
        text = number(value, rounding, percent=claim.score.is_rate)
        return text.replace("%", " percentage points")

    baseline = _shortened(str(claim.versus))
    subject = _subject(certificate, claim.score.short_name)
    better, worse = ("higher", "lower")[:: -1 if claim.score.is_loss else 1]
    if claim.bound > 0:
        return (
            f"A gain over the baseline, {baseline}, is shown: the selected model's {subject} is "
            f"{better} by at least {amount(claim.bound, DOWN)}."
        )
    by = "" if math.isinf(claim.bound) else f" by up to {amount(-claim.bound, UP)}"
    name, caution = claim.score.short_name, f"{subject} may be {worse}{by}"
    if claim.observed > 0:
        return (
            f"The selected model's held-out {name} was {better} than that of the baseline, "
            f"{baseline}, by {amount(claim.observed)}. But the {_units(certificate)} are too few "
            f"to prove it, so a gain is not shown: its {caution}."
        )
    if claim.observed < 0:
        return (
            f"The selected model's held-out {name} was {worse} than that of the baseline, "
            f"{baseline}, by {amount(-claim.observed)}. So a gain is not shown: its {caution}."
        )
    return f"A gain over the baseline, {baseline}, is not shown: the selected model's {caution}."


def together(certificate: Statement) -> str:
    """Return the heading of a list of the claims."""
    n_claims = len(certificate.other_claims) + 1
    subject = {1: "The claim holds", 2: "Both claims hold at once"}.get(
        n_claims, f"All {n_claims:,} claims hold at once"
    )
    return ", ".join([f"{subject} with {_confidence(certificate)}", *_scope(certificate)])


def _claims_table(certificate: Statement) -> tuple[tuple[str, ...], ...]:
    claims = certificate._claims
    columns = {
        "Measure": [claim_measure(each) for each in claims],
        "Subgroup": [_shortened(each.subgroup or "all") for each in claims],
        f"{_units(certificate).capitalize()} it rests on": list(map(claim_rows, claims)),
        "Observed": [claim_value(each, each.observed) + _uncapped(each) for each in claims],
        "True value": [claim_bound(each) for each in claims],
    }
    if all(each.column is None for each in claims):
        del columns["Subgroup"]
    return (tuple(columns), *zip(*columns.values(), strict=True))


def _uncapped(claim: Claim) -> str:
    """Return the words after a held-out value that give it without the cap, if a row reached it."""
    if claim.versus is not None or not claim.measurements:
        return ""
    if (risk := claim.measurements[0].uncapped) is None:
        return ""
    return f" ({claim_value(claim, claim.score.value(float(risk)))} without the cap)"


def _selection(certificate: Statement) -> str:
    name, score = _shortened(certificate.best_name), certificate.deciding
    if certificate.n_candidates == 1:
        chosen = f"The only candidate was {name}."
    else:
        among = _count(certificate.n_candidates, "candidate")
        chosen = f"Out of {among}, {name} was selected {_how_selected(certificate)}."

    held_out, selected = _held_out(certificate), certificate.evidence.selected
    if not selected.is_defined:
        return f"{chosen} Its {score.short_name} is undefined on the {held_out}."
    observed = shown(certificate, certificate.empirical_risk) + _uncapped(certificate._claims[0])
    if isinstance(selected, ErrorCount):
        count = selected.total if score.is_loss else selected.n_samples - selected.total
        observed += f" ({count:,} of {selected.n_samples:,})"
    return f"{chosen} On {held_out} its {score.short_name} was {observed}."


def _how_selected(certificate: Statement) -> str:
    evidence, score = certificate.evidence, certificate.deciding
    if certificate.search == "folds" and isinstance(evidence.rule, Prior):
        if evidence.n_finalists == 1:
            return "by cross-validation"
        return (
            f"by cross-validation and the held-out {_units(certificate)}, on which the best "
            f"{evidence.n_finalists:,} were compared"
        )
    best = "lowest" if score.is_loss else "highest"
    return evidence.rule.wording(f"{best} held-out {score.short_name}")


def _constant(certificate: Statement) -> tuple[str, ...]:
    if (constant := certificate.constant_risk) is None:
        return ()
    name, result = certificate.deciding.short_name, shown(certificate, constant)
    if certificate.deciding.is_metric and not constant:
        return (f"A constant prediction can reach {result} {name}, so check another score too.",)
    verdict = "" if certificate.risk_upper_bound < constant else " The bound does not beat it."
    return (f"On the same rows, the best constant prediction's {name} was {result}.{verdict}",)


def _wide(certificate: Statement) -> str:
    return (
        f"The bound is wide. Another attempt needs new held-out {_units(certificate)}. With the "
        f"same results, its bound on the {certificate.deciding.short_name} would be:"
    )


def _forecasts(certificate: Statement, advice: Advice) -> tuple[str, ...]:
    lines = []

    def about(risk: float) -> str:
        if certificate.is_rate and 0.01 < risk < 0.99:
            return f"about {certificate.deciding.value(risk):.1%}"
        return f"about {shown(certificate, risk, digits=3)}"

    if advice.rows:
        lines.append(
            f"{about(advice.rows.bound)} with {advice.rows.value:,} held-out "
            f"{_units(certificate)} instead of {certificate.n_samples:,}"
        )
    if advice.folds is not None:
        lines.append(f"at best {about(advice.folds)} with cv=5")
    if advice.cap:
        cap = f"{advice.cap.value:.12g}"
        setting = (
            f"errors capped at {cap} (cap={cap}**2)" if is_squared(certificate) else f"cap={cap}"
        )
        lines.append(f"{about(advice.cap.bound)} with {setting}, which no held-out row reached")
    return tuple(lines)


def _alternative(certificate: Statement, advice: Advice) -> str:
    if (error := advice.error) is None:
        return ""
    return (
        f"error_quantile({COVERAGE}) needs no cap and no new rows: {COVERAGE:.0%} of future errors "
        f"are {_at_most(error)}. That is a separate statement, with "
        f"{_confidence(certificate)}."
    )


def _results(certificate: Statement) -> tuple[Item, ...]:
    score, selected = certificate.deciding, certificate.evidence.selected
    labels = ("Score", "Held-out score", "Score at least", "Score at most")
    if score.is_loss:
        labels = ("Loss", "Held-out loss", "Upper bound", "Lower bound")

    def end(label: str, risk: float, *, is_upper: bool) -> Item:
        value = _rounded_outwards(score, risk, is_upper=is_upper)
        level = f"one-sided, {confidence(certificate.delta)}"
        if certificate.other_claims:
            level += " with the other claims" if is_upper else " on its own"
        text = f"{value} ({level})" if is_upper or selected.is_two_sided else "no bound"
        return Item(label, text, score.value(risk))

    observed, risk = Item(labels[1], "undefined on these rows"), certificate.empirical_risk
    if selected.is_defined:
        text = shown(certificate, risk) + _uncapped(certificate._claims[0])
        observed = Item(labels[1], text, score.value(risk))
    return (
        Item("Selected model", certificate.best_name),
        Item(labels[0], score.name),
        observed,
        end(labels[2], certificate.risk_upper_bound, is_upper=True),
        end(labels[3], certificate.risk_lower_bound, is_upper=False),
        Item("Candidates", f"{certificate.n_candidates:,}", certificate.n_candidates),
        Item("Hold-out", _held_out(certificate), certificate.n_samples),
    )


def _details(certificate: Statement) -> tuple[Item, ...]:
    evidence, effective = certificate.evidence, certificate.effective_candidates
    has_seed = evidence.is_seeded or certificate.search  # a search's seed also split the rows
    items = (
        Item("Method", _method(certificate)),
        Item("Allowance for selection", _allowance(certificate), effective),
        Item("Fingerprint", certificate.fingerprint or ""),
        Item("Seed", str(evidence.random_state) if has_seed else ""),
        Item("Versions", ", ".join(map(" ".join, certificate.versions))),
    )
    return tuple(item for item in items if item.text)


def _allowance(certificate: Statement) -> str:
    effective, actual = certificate.effective_candidates, certificate.n_candidates
    if effective == 1:
        return "none needed, as the held-out rows did not choose the model"
    count = number(effective, NEAREST, percent=False, digits=2).removesuffix(".0")
    standard = f"the standard (Bonferroni) correction for {_count(actual, 'candidate')}"
    if math.isclose(effective, actual, rel_tol=0.05):
        return f"widens the bound about as much as {standard} would"
    side = "more" if effective > actual else "less"
    return f"widens the bound {side} than {standard} would, as if there had been {count}"


def _method(certificate: Statement) -> str:
    method, evidence = certificate._methods[certificate.bound], certificate.evidence
    names = f'bound="{certificate.bound}"'
    if evidence.selected.limit_name and not method.has_own_limit:
        names += f", with {evidence.selected.limit_name}"
    text = f"{method.description} ({names})"
    return f"{text}. {method.if_unknown}" if evidence.n_unknown and method.if_unknown else text


def _units(certificate: Statement) -> str:
    return "groups" if certificate.grouped else "rows"


def _held_out(certificate: Statement) -> str:
    return _count(
        certificate.n_samples, "held-out group" if certificate.grouped else "held-out row"
    )


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
