"""Move preprocessing inside a selector, where it never sees the held-out rows."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import make_pipeline

from ._search import DEFAULT_N_ITER, Family, is_single, list_families
from ._selector import DDWUBSelector


def make_certified_pipeline(*steps: Any, selector: DDWUBSelector | None = None) -> DDWUBSelector:
    """Put steps before every candidate of a selector, so that they are fitted on training rows.

    Use it in place of ``make_pipeline(*steps, selector)``, whose steps are fitted on the held-out
    rows too.

    Parameters
    ----------
    *steps : transformers or imbalanced-learn samplers
        The steps, in order, and last the selector unless it is given by keyword.
    selector : DDWUBSelector, optional
        The selector, which is not changed. Its `baseline` gets the steps too, unless it is a
        ``FrozenEstimator``, which takes the rows as they are.

    Returns
    -------
    DDWUBSelector
        A selector over pipelines. Steps are named as by ``make_pipeline``, so the grid's ``C``
        becomes ``svc__C``, and a fit parameter ``sample_weight`` becomes ``svc__sample_weight``.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.svm import SVC
    >>> from sklearn_ddwub import DDWUBSelector, make_certified_pipeline
    >>> search = make_certified_pipeline(PCA(2), DDWUBSelector(SVC(), {"C": [1, 10]}))
    >>> search.param_grid
    {'svc__C': [1, 10]}
    """
    *earlier, last = (*steps, selector) if selector is not None or not steps else steps
    if not isinstance(last, DDWUBSelector):
        raise TypeError(f"The last argument must be a DDWUBSelector; got {last!r}.")
    certified: DDWUBSelector = clone(last)
    grid_name = "param_grid" if last.param_distributions is None else "param_distributions"
    families = list_families(certified.estimator, getattr(certified, grid_name))
    pairs = [_behind(earlier, family) for family in families]
    if is_single(certified.estimator):
        certified.estimator, grid = pairs[0]
    else:
        certified.estimator = [
            pair if family.name is None else (family.name, pair)
            for family, pair in zip(families, pairs, strict=True)
        ]
        grid = None
        if last.param_distributions is not None:  # the pairs' grids are still to be drawn from
            certified.n_iter = last.n_iter or DEFAULT_N_ITER
    setattr(certified, grid_name, grid)
    name, baseline = certified._settings().named_baseline
    if hasattr(baseline, "fit") and not isinstance(baseline, FrozenEstimator | type):
        baseline = _pipeline_of(earlier, baseline)
        certified.baseline = baseline if name is None else (name, baseline)
    return certified


def _behind(steps: list[Any], family: Family) -> tuple[Any, Any]:
    pipeline = _pipeline_of(steps, family.estimator)
    return pipeline, _prefixed(family.grid, pipeline.steps[-1][0])


def _pipeline_of(steps: list[Any], model: Any) -> Any:
    make = make_pipeline
    if any(hasattr(step, "fit_resample") for step in steps):
        from imblearn.pipeline import make_pipeline as make  # only samplers need this package
    return make(*clone(steps, safe=False), model)


def _prefixed(grid: Any, step: str) -> Any:
    if isinstance(grid, ParameterSampler):
        grid = copy(grid)
        grid.param_distributions = _prefixed(grid.param_distributions, step)
        return grid
    if isinstance(grid, Mapping):
        return {f"{step}__{name}": values for name, values in grid.items()}
    grids = grid.param_grid if isinstance(grid, ParameterGrid) else grid
    return [_prefixed(each, step) for each in grids]
