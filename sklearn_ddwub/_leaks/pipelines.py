"""Find the pipeline steps that ran before the selector, by looking up the call stack.

A step is handed an array and nothing else, so the stack is the only witness. It does not show
steps that the user ran beforehand, pipelines that are not scikit-learn's or derived from it, or
a pipeline in another thread or process.
"""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from .._search.sharing.fitting import fit_after_steps
from .findings import Findings
from .steps import FROZEN, Leak, leaks_of

_FITTING = ("fit", "fit_transform", "fit_predict", "fit_resample", "_fit")


class _Upstream(NamedTuple):
    steps: list[Any]
    transform_input: Any


def _upstream() -> Iterator[_Upstream]:
    seen = set()
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is fit_after_steps.__code__:  # an outer selector took the pipeline apart
            yield _Upstream(list(frame.f_locals["earlier_steps"]), None)
        elif frame.f_code.co_name in _FITTING:
            pipeline = frame.f_locals.get("self")
            if isinstance(pipeline, Pipeline) and id(pipeline) not in seen:
                seen.add(id(pipeline))
                # Without a loop index this is the last step; if not, we only judge too many.
                earlier = pipeline.steps[: frame.f_locals.get("step_idx", -1)]
                yield _Upstream([step for _, step in earlier], pipeline.transform_input)


def audit_enclosing_pipelines(findings: Findings, *, holdout_given: bool) -> None:
    """Judge the steps that have been fitted on the rows that the selector receives."""
    pipelines = list(_upstream())
    leaks = dict.fromkeys(
        leak for pipeline in pipelines for step in pipeline.steps for leak in leaks_of(step)
    )
    if any(leak is Leak.FROZEN for leak, _ in leaks):
        findings.remarks.append(FROZEN)
    if holdout_given:
        for pipeline in pipelines:
            _check_holdout_is_transformed(pipeline)
        return
    findings.approximate += [
        f"{name} was fitted on the held-out rows too" for leak, name in leaks if leak is Leak.SLIGHT
    ]
    if names := [name for leak, name in leaks if leak is Leak.UNKNOWN]:
        findings.objections.append(
            f"Earlier pipeline steps ({', '.join(names)}) were fitted on the held-out rows too, "
            "which can make a bound false. Put the pipeline inside the selector, as "
            "DDWUBSelector(pipeline, grid), or let make_certified_pipeline(*steps, selector) do it."
        )


def _check_holdout_is_transformed(pipeline: _Upstream) -> None:
    # A sampler changes the training rows only, so held-out rows are right to pass it by.
    changing = [
        type(step).__name__
        for step in pipeline.steps
        if hasattr(step, "transform") and not hasattr(step, "fit_resample")
    ]
    if changing and "X_holdout" not in (pipeline.transform_input or ()):
        raise ValueError(
            f"X has been through {', '.join(changing)}, but X_holdout has not. Use "
            'Pipeline(..., transform_input=["X_holdout"]) with metadata routing enabled, or put '
            "the steps inside the selector with make_certified_pipeline(*steps, selector)."
        )
