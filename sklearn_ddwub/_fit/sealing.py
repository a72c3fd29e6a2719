"""What a search on a sealed hold-out is known by, and what its certificate says of the seal."""

from typing import Any

from .._findings import Findings
from .._leaks import Callers
from .._sealed import REPEATED_LABELS, Attempt, Seal, SealedHoldout, apply_seal, digest
from .._search import Candidate, Data, Rows, class_name
from .settings import Settings
from .splits import Holdout

LEFT_SEALED = "The search ran on the open rows alone, so the sealed rows are not spent."
# The candidates and the seed stand for the first five, and the others change no result.
_NOT_COMPARED = {
    *("estimator", "param_grid", "param_distributions", "n_iter", "random_state"),
    *("error_score", "return_train_score"),
}
_LONGEST_DESCRIPTION = 100


def read_seal(holdout: SealedHoldout, data: Data, groups: Any, *, is_one_split: bool) -> Seal:
    """Find the sealed rows, unless the call contradicts the seal."""
    if data.given_holdout is not None:
        raise ValueError("A SealedHoldout and `X_holdout` both name the held-out rows. Give one.")
    if is_one_split:
        raise ValueError(
            "A SealedHoldout and a `cv` with one split both name the held-out rows. Leave `cv` "
            "out, or give it several splits."
        )
    if Callers().refit_on_parts:
        raise ValueError(
            "A selector with a SealedHoldout is being fitted on parts of the rows, as in "
            "cross_val_score, which would score sealed rows and spend them piece by piece. Do "
            "that on `open_rows`, with a number as `holdout`."
        )
    seal = apply_seal(holdout, data.rows, groups)
    if seal.closed.all():
        raise ValueError(f"All {len(data.rows)} rows are sealed, so none is open. Give more rows.")
    return seal


def seed_of(seal: Seal) -> int:
    """Stand in for a seed from the operating system, so that a repeat draws no new bound."""
    return int(digest(seal.attempt, seal.store.seed)[:8], 16)


def judge_seal(findings: Findings, seal: Seal, holdout: Holdout) -> None:
    """Say what the seal means for a certificate on the rows that are to be scored."""
    split, leaders = holdout.splits.holdout, holdout.choice.leaders
    assert split.test is not None
    if leaders is not None and leaders.has_open_copy(seal.closed).any():
        # The more copies a row has, the likelier it is to be left out.
        findings.scope.append("among rows that have no open copy")
    if not len(split.test):
        findings.objections.append(
            "No sealed row is left to score: there are none, or they are copies of open rows. Pass "
            "all rows to `fit`, and not just `open_rows`; or add new rows to the table."
        )
    elif seal.repeats_labels(split.test):
        findings.objections.append(REPEATED_LABELS)
    findings.assumptions.append(
        "The sealed rows were not seen before this attempt, nor before they were sealed."
    )
    findings.remarks.append(
        f"This is attempt {seal.attempt} on a sealed hold-out, whose seed came from the operating "
        "system. No earlier attempt was scored on these rows."
    )


def plan_attempt(
    seal: Seal, settings: Settings, candidates: list[Candidate], rows: Rows, seed: int, data: Any
) -> Attempt:
    """Describe the search. ``data`` is what an interrupted one must be given again."""
    key = seal.store.seed
    templates = {
        id(each.configuration.template): each.configuration.template for each in candidates
    }
    digests = {address: digest(template, key) for address, template in templates.items()}
    models = [
        (digests[id(each.configuration.template)], each.configuration.overrides)
        for each in candidates
    ]
    # Without those that are switched off, a parameter that a later release adds changes nothing.
    compared = {
        name: value
        for name, value in vars(settings).items()
        if name not in _NOT_COMPARED and value is not None and value is not False
    }
    # The classes alone, since parameters may hold targets, as `class_weight` does.
    kinds = ", ".join(dict.fromkeys(map(class_name, templates.values())))[:_LONGEST_DESCRIPTION]
    description = (
        f"a search of {len(candidates):,} candidate{'s' * (len(candidates) > 1)} ({kinds})"
    )
    return Attempt(
        seal, rows.y, description, digest([models, compared, seed], key), digest(data, key)
    )
