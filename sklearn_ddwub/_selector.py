"""The estimator that selects a model and certifies it."""

import warnings
from collections.abc import Callable, Mapping
from html import escape
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.utils import estimator_html_repr
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._delegation import SelectedModelMixin
from ._search.failures import warn_of_failures
from ._selection.attributes import fitted_attributes
from ._selection.certification import audit, certify_outcome, objections_to
from ._selection.contest import hold_contest
from ._selection.problem import pose_problem
from ._selection.routing import build_router
from .certificate import Certificate
from .exceptions import NotCertifiedError, NotCertifiedWarning


class DDWUBSelector(SelectedModelMixin):
    """Select a model on held-out rows, and bound its true risk.

    It takes ``GridSearchCV``'s parameters. The selected model is the very one that was scored,
    so it is trained on the training rows only. Where no guarantee holds, selection still works,
    `fit` warns with :class:`NotCertifiedWarning`, and reading a bound raises
    :class:`NotCertifiedError`.

    Parameters
    ----------
    estimator : estimator, list or mapping
        One estimator; or a list, or a mapping from names, of estimators or of
        ``(estimator, grid)`` pairs. Wrap trained models in ``FrozenEstimator``: if all are frozen,
        every row is held out.
    param_grid : dict, list of dict or ParameterSampler, optional
        The settings to try. A search has at most 1,000,000 candidates.
    scoring : str, callable, list, tuple or dict, optional
        As in ``GridSearchCV``. A score that can be certified is; any other still selects, and the
        default loss is certified.
    n_jobs : int, optional
        The number of joblib workers; -1 uses every core.
    refit : bool, str or callable, default=True
        Whether to keep the selected model, which is never retrained. A string names the deciding
        metric; a callable gets `cv_results_` and returns the winner's index.
    cv : int, splitter or iterable of splits, optional
        By default each candidate is fitted once. One split gives the training and the held-out
        rows. With several, the candidates are cross-validated on the training rows, and the
        held-out rows choose among a few finalists, which gives the tightest bounds.
    verbose : int, default=0
        1 shows progress, and 2 adds a line for each fit.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib queues.
    error_score : float or "raise", default=np.nan
        The score that `cv_results_` shows for a failed fit. A failed candidate never wins.
    return_train_score : bool, default=False
        Whether `cv_results_` has scores on the training rows too.
    holdout : float or int, default=0.25
        The share or number of rows to hold out, by a plain shuffle; of groups, if given.
    delta : float, default=0.05
        The chance that the bound is wrong.
    bound : str, default="ddwub"
        Which of `bounds_` is `risk_upper_bound_`.
    loss : loss from :mod:`sklearn_ddwub.losses`, optional
        The loss to certify. By default the one that `scoring` measures, else 0/1 error for
        classifiers and capped squared error for regressors.
    prior : array-like of shape (n_candidates,), optional
        A weight for each candidate, fixed without the held-out rows. The winner is then the
        candidate with the smallest bound.
    race : bool, default=False
        With several splits, whether to drop hopeless candidates between folds.
    memory : path or joblib.Memory, optional
        A folder where finished fits are kept, so that a search that is interrupted or extended
        does not repeat them.
    timeout : float, optional
        The seconds allowed for fitting and scoring one candidate on one split.
    random_state : int, RandomState or None, default=0
        Seeds the split and the bound. Trying seeds until the bound looks good voids it.

    Attributes
    ----------
    risk_upper_bound_, risk_lower_bound_ : float
        Bounds on the selected model's true risk, each one-sided at `delta`.
    score_lower_bound_ : float
        The upper bound in the units of `scoring`, where exactly that score is certified.
    bounds_ : mapping
        Every upper bound that applies, for comparison. Only `bound` is the guarantee.
    certificate_ : Certificate
        The claim, its assumptions and its evidence.
    empirical_risk_ : float
        The selected model's loss on the held-out rows.
    train_indices_, holdout_indices_ : ndarray of int
        Positions in ``X``, ascending. With ``X_holdout``, the second is empty.
    cv_results_ : dict
        ``GridSearchCV``'s columns, and ``holdout_risk``, ``failed`` and ``failure``.
    best_estimator_ : estimator
        The model that was certified, unless ``refit=False``.
    best_index_, best_params_, best_score_
        The winner's row of `cv_results_`, its parameters and its mean test score.
    refit_time_ : float
        The seconds that the winner's fit took.
    scorer_, multimetric_, n_splits_, n_features_in_, feature_names_in_
        As in ``GridSearchCV``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from sklearn_ddwub import DDWUBSelector
    >>> X, y = load_digits(return_X_y=True)
    >>> search = DDWUBSelector(SVC(), {"C": [1, 10], "gamma": [1e-4, 1e-3]}).fit(X, y)
    >>> search.best_params_
    {'C': 1, 'gamma': 0.001}
    >>> search.empirical_risk_ < search.risk_upper_bound_ <= search.bounds_["ub"]
    True
    """

    __metadata_request__fit: ClassVar = {"groups": True, "X_holdout": True, "y_holdout": True}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        holdout: float = 0.25,
        delta: float = 0.05,
        bound: str = "ddwub",
        loss: Any = None,
        prior: Any = None,
        race: bool = False,
        memory: Any = None,
        timeout: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.holdout = holdout
        self.delta = delta
        self.bound = bound
        self.loss = loss
        self.prior = prior
        self.race = race
        self.memory = memory
        self.timeout = timeout
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, *, X_holdout: Any = None, y_holdout: Any = None, **params: Any
    ) -> Self:
        """Fit the candidates, select one and certify it.

        Parameters
        ----------
        X : array-like of length n_samples
            The rows, which reach the estimators in the container that they came in.
        y : array-like of length n_samples, optional
            The targets.
        X_holdout, y_holdout : array-like, optional
            Held-out rows of your own. All of `X` is then trained on.
        **params : dict
            Passed on as by ``GridSearchCV``. With ``groups``, whole groups are held out and the
            bound is on a new group's mean loss.

        Returns
        -------
        DDWUBSelector
            This selector, fitted.
        """
        problem = pose_problem(self, X, y, X_holdout, y_holdout, params)
        findings = audit(problem)
        _warn_if_any(findings.objections)
        outcome = hold_contest(self, problem)
        objections = findings.objections or _warn_if_any(objections_to(problem, outcome))
        certificate = None if objections else certify_outcome(self, problem, outcome, findings)

        for stale in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, stale)
        vars(self).update(fitted_attributes(problem, outcome, self.refit))
        self._certificate, self._objections = certificate, objections
        warn_of_failures(outcome.board.trials)
        return self

    @property
    def certificate_(self) -> Certificate:
        """The claim about the selected model, with its assumptions and evidence."""
        check_is_fitted(self)
        if self._certificate is None:
            raise NotCertifiedError(_explain(self._objections))
        return self._certificate

    @property
    def risk_upper_bound_(self) -> float:
        """With confidence ``1 - delta``, the selected model's true risk is at most this."""
        return self.certificate_.risk_upper_bound

    @property
    def risk_lower_bound_(self) -> float:
        """With confidence ``1 - delta``, the selected model's true risk is at least this."""
        return self.certificate_.risk_lower_bound

    @property
    def bounds_(self) -> Mapping[str, float]:
        """Each method's upper bound. The smallest of them is not a bound at `delta`."""
        return self.certificate_.bounds

    @property
    def score_lower_bound_(self) -> float:
        """With confidence ``1 - delta``, the selected model's true score is at least this."""
        if (bound := self.certificate_.score_lower_bound) is None:
            raise NotCertifiedError(
                "The score itself is not certified: it is capped, weighted, per group or not a "
                f"supported metric. Read risk_upper_bound_, which is for {self.certificate_.loss}."
            )
        return bound

    @available_if(lambda _: get_config()["display"] == "diagram")
    def _repr_html_(self) -> str:
        """Draw the selected model and its certificate, or before that the search."""
        diagram = str(estimator_html_repr(getattr(self, "best_estimator_", self)))
        if not hasattr(self, "cv_results_"):
            return diagram
        if self._certificate is None:
            return f"<p>{escape(_explain(self._objections))}</p>{diagram}"
        return self._certificate._repr_html_() + diagram

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        drawn = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **drawn}

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe where the keyword arguments of `fit` and `score` go.

        Returns
        -------
        MetadataRouter
            The routing to the estimators, the scorers and the splitter.
        """
        return build_router(self)


def _explain(objections: list[str]) -> str:
    return " ".join(["No certificate.", *objections])


def _warn_if_any(objections: list[str]) -> list[str]:
    if objections:
        warnings.warn(_explain(objections), NotCertifiedWarning, stacklevel=3)
    return objections
