"""A certificate in words: the one summary that every format shows."""

import math
from dataclasses import dataclass

from ..losses._measurements import ErrorCount, MeanLoss
from ._record import Record
from ._rounding import DOWN, NEAREST, UP, confidence, number
from ._rules import RULES

_LONGEST_NAME = 200
_HAVE_THEIR_OWN_LIMIT = ("ddwub-gibbs", "csdb", "csdb-ddwub")
_LIMITS = {"gaffke": "Gaffke's limit", "kl": "the kl limit", "hoeffding": "Hoeffding's limit"}


@dataclass(frozen=True)
class Summary:
    """Plain text only; each format does its own escaping."""

    claim: str
    selection: str
    method: str
    remarks: tuple[str, ...]
    facts: tuple[tuple[str, str], ...]
    comparison: tuple[tuple[str, str], ...]
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    numbers: dict[str, float]


def summarise(record: Record) -> Summary:
    """Put a record into words."""
    return Summary(
        claim=claim(record),
        selection=_selection(record),
        method=_method(record),
        remarks=(*_baseline(record), *record.remarks),
        facts=_facts(record),
        comparison=tuple((name, shown(record, value, UP)) for name, value in record.compared),
        assumptions=record.assumptions,
        notes=record.notes,
        numbers={
            "Held-out loss": record.empirical_risk
            if record.evidence.selected.is_defined
            else math.nan,
            "Upper bound": record.risk_upper_bound,
            "Lower bound": record.risk_lower_bound,
            "Candidates": record.n_candidates,
            "Hold-out": record.n_samples,
            **record.bounds,
        },
    )


def shown(record: Record, risk: float, rounding: str = NEAREST) -> str:
    """Return a risk as the certificate prints it."""
    return number(risk, rounding, percent=record.is_rate)


def claim(record: Record) -> str:
    """Return the guarantee in one sentence, with everything that qualifies it."""
    upper = shown(record, record.risk_upper_bound, UP)
    what = f"{'unweighted ' if record.weighted else ''}{record.metric or record.loss}"
    if record.metric:
        least = shown(record, 1 - record.risk_upper_bound, DOWN)
        statement = f"true {what} is at least {least}"
    elif record.grouped:
        if "root mean" in what:  # the root is taken last, which is not the groups' mean root
            statement = f"{what} over new groups, each counted once, is at most {upper}"
        else:
            statement = f"expected {what} on a new group is at most {upper}"
    else:
        statement = f"true {what} is at most {upper}"
        if record.score and record.score_offset:
            least = shown(record, record.score_offset - record.risk_upper_bound, DOWN)
            statement += f" ({record.score} at least {least})"

    level = confidence(record.delta)
    level = f"approximate {level}" if record.approximate else level
    clauses = [f"With {level} confidence, the selected model's {statement}"]
    if record.other_score:
        clauses.append(f"{record.other_score} only selected it and is not certified")
    if record.approximate:
        clauses.append(f"this is approximate because {' and '.join(record.approximate)}")
    return "; ".join(clauses) + "."


def _selection(record: Record) -> str:
    evidence = record.evidence
    name = _shortened(record.best_name)
    if record.n_candidates == 1:
        chosen = f"The only candidate was {name}."
    else:
        among = _count(record.n_candidates, "candidate")
        if evidence.n_set_aside and evidence.rule != "preselected":
            among += f" ({_count(evidence.n_finalists, 'finalist')})"
        rule = RULES[evidence.rule].wording(record.metric)
        chosen = f"Out of {among}, {name} was selected {rule}."

    held_out, observed = _held_out(record), shown(record, record.empirical_risk)
    selected = evidence.selected
    if not selected.is_defined:
        return f"{chosen} Its {record.metric} is undefined on the {held_out}."
    if record.metric:
        score = shown(record, 1 - record.empirical_risk)
        return f"{chosen} On {held_out} its {record.metric} was {score}."
    if isinstance(selected, ErrorCount):
        return f"{chosen} It was wrong on {selected.total:,} of {held_out} ({observed})."
    return f"{chosen} On {held_out} its loss was {observed}."


def _baseline(record: Record) -> tuple[str, ...]:
    if record.constant_risk is None:
        return ()
    if record.metric:
        result = f"scores {shown(record, 1 - record.constant_risk)}"
    else:
        result = f"has a loss of {shown(record, record.constant_risk)}"
    beaten = record.risk_upper_bound < record.constant_risk
    verdict = "" if beaten else ", so the bound does not beat it"
    return (f"The best constant prediction {result} on the same rows{verdict}.",)


def _facts(record: Record) -> tuple[tuple[str, str], ...]:
    evidence = record.evidence
    one_sided = f"one-sided, {confidence(record.delta)}"
    price = number(record.effective_candidates, NEAREST, percent=False, digits=3)
    observed = shown(record, record.empirical_risk)
    facts = {
        "Selected model": record.best_name,
        "Loss": record.loss,
        "Held-out loss": observed if evidence.selected.is_defined else "undefined on these rows",
        "Upper bound": f"{shown(record, record.risk_upper_bound, UP)} ({one_sided})",
        "Lower bound": f"{shown(record, record.risk_lower_bound, DOWN)} ({one_sided})",
        "Method": _method(record),
        "Candidates": f"{record.n_candidates:,} (effectively {price})",
        "Hold-out": _held_out(record),
        "Fingerprint": record.fingerprint,
        "Seed": str(evidence.random_state) if evidence.kind == "rows" else None,
        "Versions": ", ".join(f"{name} {version}" for name, version in record.versions),
    }
    return tuple((label, text) for label, text in facts.items() if text)


def _method(record: Record) -> str:
    selected = record.evidence.selected
    if isinstance(selected, MeanLoss) and record.bound not in _HAVE_THEIR_OWN_LIMIT:
        return f"{record.bound} ({record.method}), with {_LIMITS[selected.limit]}"
    return f"{record.bound} ({record.method})"


def _held_out(record: Record) -> str:
    return _count(record.n_samples, "held-out group" if record.grouped else "held-out row")


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
