"""The estimator that selects a model, certifies it, and then behaves as that model."""

import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import fields
from functools import wraps
from html import escape
from inspect import signature
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, estimator_html_repr, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._fit import (
    FitArguments,
    Settings,
    add_routes,
    conclude,
    fitted_attributes,
    plan_search,
    route_score,
    run_search,
)
from ._integrations import (
    Callbacks,
    CallbackSupportMixin,
    add_callback_routes,
    autologging,
    with_callbacks,
)
from ._leaks import digest_rows
from ._sealed import SealedHoldout
from ._search import SINGLE, list_families, take_columns, warn_of_failures
from .certificate import Certificate, why_no_score
from .exceptions import NotCertifiedError, NotCertifiedWarning, warn

Fit = TypeVar("Fit", bound=Callable[..., Any])

_NO_HOLDOUT = "With holdout=None no rows are held out. Leave `holdout` out to get one."


def _model_has(name: str) -> Callable[[Any], bool]:
    def check(self: "DDWUBSelector") -> bool:
        self._check_model_is_kept(name)
        kept = getattr(self, "best_estimator_", None)
        for model in self._templates() if kept is None else [kept]:
            getattr(model, name)
        return True

    return check


def _delegated(name: str) -> Any:
    def method(self: "DDWUBSelector", X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)(self._model_input(X))

    method.__name__ = name
    method.__qualname__ = f"DDWUBSelector.{name}"
    method.__doc__ = f"""Call ``{name}`` on the selected model, if it has that method.

    Parameters
    ----------
    X : array-like of length n_samples
        What the selected model accepts. A precomputed kernel has a column for every row that
        was given to `fit`.

    Returns
    -------
    array-like
        What the selected model returns.
    """
    return available_if(_model_has(name))(method)


class _OfTheWinner:
    """Says why an attribute is missing. Python asks this only if `fit` has not set it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, search: Any, owner: type) -> Any:
        if search is None:
            return self
        if "passed" in getattr(search, "cv_results_", ()) and "best_index_" not in vars(search):
            raise NotCertifiedError(" ".join(search._objections))
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")


def _autologged(fit: Fit) -> Fit:
    """Make ``fit`` one run of MLflow's autologging, in a program that has loaded MLflow."""

    @wraps(fit)
    def logged_fit(search: Any, X: Any, y: Any = None, **params: Any) -> Any:
        with autologging(search, X, y) if "mlflow" in sys.modules else nullcontext():
            return fit(search, X, y, **params)

    return cast(Fit, logged_fit)


class DDWUBSelector(MetaEstimatorMixin, CallbackSupportMixin, BaseEstimator):
    """Select a model on held-out rows, and bound its true risk.

    It takes the parameters of ``GridSearchCV`` and ``RandomizedSearchCV``. The selected model is
    the very one that was scored, so it is trained on the training rows only. Where no guarantee can
    hold, `fit` warns with :class:`NotCertifiedWarning` and selects as with ``holdout=None``, and
    reading a bound raises :class:`NotCertifiedError`.

    The parameters are listed in three groups:

    - **The search**, from `estimator` to `ensemble`: what is tried, and how the winner is picked.
    - **The guarantee**, from `holdout` to `random_state`: what is claimed, and from which rows.
    - **Execution**, from `n_jobs` on: how the work is run and recorded.

    Parameters
    ----------
    estimator : estimator, list or mapping
        One estimator; or a list, or a mapping from names, of estimators or of
        ``(estimator, grid)`` pairs. Wrap trained models in ``FrozenEstimator``: if all are frozen,
        every row is held out. A frozen selector gets no certificate on rows that it has seen.
    param_grid : dict, list of dict or ParameterSampler, optional
        The settings to try. A search has at most 1,000,000 candidates. If it holds distributions,
        it is read as `param_distributions`.
    param_distributions : dict or list of dict, optional
        Lists or distributions to draw the settings from, as in ``RandomizedSearchCV``.
    n_iter : int, optional
        The number of settings to draw for each estimator. By default a grid is searched whole, and
        ten settings are drawn from `param_distributions`.
    scoring : str, callable, list, tuple or dict, optional
        As in ``GridSearchCV``, or "sensitivity", "specificity" or "npv". A score that can be
        certified is; any other still selects, and the default loss is certified. Of several
        metrics, each that can be certified gets a claim in ``certificate_.claims``.
    refit : bool, str or callable, default=True
        Whether to keep the selected model, which is never retrained. A string names the deciding
        metric; a callable gets `cv_results_` and returns the winner's index.
    cv : int, splitter or iterable of splits, optional
        By default each candidate is fitted once. One split gives the training and the held-out
        rows. With several, the candidates are cross-validated on the training rows, and the
        held-out rows choose among a few finalists, which gives the tightest bounds.
    race : bool, default=False
        With several splits, whether to drop hopeless candidates between folds. From 20,000 rows
        on, a sample screens the candidates, and usually only the first fold is run.
    ensemble : bool, default=False
        With several splits, whether to select a weighted average of candidates: a soft
        ``VotingClassifier`` or a ``VotingRegressor``, or the best candidate alone if that scores
        higher on the folds. ``cv_results_["weight"]`` has the weights, and `best_index_`,
        `best_params_` and `best_score_` describe the heaviest member.
    holdout : float, int, SealedHoldout or None, default=0.25
        The share or number of rows to hold out, by a plain shuffle; of groups, if given. None
        gives ``GridSearchCV``'s result, with the winner refitted on all rows and no certificate.
        A :class:`SealedHoldout` keeps its rows out of every search until one spends them.
    delta : float, default=0.05
        The chance that any claim of the certificate is wrong.
    loss : loss from :mod:`sklearn_ddwub.losses`, optional
        The loss to certify. By default the one that `scoring` measures, else 0/1 error for
        classifiers and capped squared error for regressors.
    require : dict, optional
        Scores and the least value allowed, such as ``{"precision": 0.9}``. Only a candidate that
        is certified to meet all of them can win. If none is, `fit` warns and there is no
        `best_estimator_`. A key is a score's name, a key of `scoring`, or a scorer. A capped score
        must also reach its value without the cap, on the held-out rows.
    baseline : estimator or (str, estimator), optional
        A model to compare with, which is no candidate. The certificate bounds the winner's gain
        over it on the deciding metric. A copy of it is trained on the training rows, unless it is
        a ``FrozenEstimator``. A pair gives it the name that the certificate shows.
    assume_iid : bool, default=False
        Whether you vouch that the rows are independent draws. That skips the checks which guess
        from their values: copies, interpolation, subjects and time. The certificate says so.
    prior : array-like of shape (n_candidates,), optional
        A weight for each candidate, fixed without the held-out rows. The winner is then the
        candidate with the smallest bound.
    bound : str, default="ddwub"
        Which of `bounds_` is `risk_upper_bound_`.
    random_state : int, RandomState or None, default=0
        Seeds the drawn settings and, together with the data, the split and the bound. None draws
        a seed from the operating system. Trying seeds until the bound looks good voids it.
    n_jobs : int, optional
        The number of joblib workers; -1 uses every core.
    verbose : int, default=0
        1 shows progress, and 2 adds a line for each fit.
    memory : path or joblib.Memory, optional
        A folder where finished fits are kept, so that a search that is interrupted or extended
        does not repeat them.
    timeout : float, optional
        The seconds allowed for fitting and scoring one candidate on one split.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib queues.
    error_score : float or "raise", default=np.nan
        The score that `cv_results_` shows for a failed fit. A failed candidate never wins.
    return_train_score : bool, default=False
        Whether `cv_results_` has scores on the training rows too.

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
        The selected model's loss on the held-out rows. With ``groups`` each group counts once: by
        its mean loss, or for a score such as F1 by one row that is drawn from it.
    train_indices_, holdout_indices_ : ndarray of int
        Positions in ``X``, ascending. With ``X_holdout``, the second is empty.
    cv_results_ : dict
        ``GridSearchCV``'s columns and, if rows were held out, ``holdout_risk``, ``failed`` and
        ``failure``. With `require`, ``passed`` marks the candidates certified to meet it.
    best_estimator_ : estimator
        The model that was certified, unless ``refit=False``.
    best_index_, best_params_, best_score_
        The winner's row of `cv_results_`, its parameters and its mean test score. That is the
        scorer's value on all rows, also with ``groups``, where it need not be the highest.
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
    {'C': 10, 'gamma': 0.0001}
    >>> search.empirical_risk_ < search.risk_upper_bound_ <= search.bounds_["ub"]
    True
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("groups", "subgroups", "X_holdout", "y_holdout"), True
    )

    best_estimator_: Any = _OfTheWinner()
    best_index_: Any = _OfTheWinner()
    best_params_: Any = _OfTheWinner()
    best_score_: Any = _OfTheWinner()
    scorer_: Any
    multimetric_: bool
    n_features_in_: int
    _kernel_columns: Any

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        param_distributions: Any = None,
        n_iter: int | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        holdout: float | SealedHoldout | None = 0.25,
        delta: float = 0.05,
        bound: str = "ddwub",
        loss: Any = None,
        require: Mapping[Any, float] | None = None,
        baseline: Any = None,
        assume_iid: bool = False,
        prior: Any = None,
        race: bool = False,
        ensemble: bool = False,
        memory: Any = None,
        timeout: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.param_distributions = param_distributions
        self.n_iter = n_iter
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
        self.require = require
        self.baseline = baseline
        self.assume_iid = assume_iid
        self.prior = prior
        self.race = race
        self.ensemble = ensemble
        self.memory = memory
        self.timeout = timeout
        self.random_state = random_state

    @_autologged
    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        X_holdout: Any = None,
        y_holdout: Any = None,
        subgroups: Any = None,
        **params: Any,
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
        subgroups : array-like or table of length n_samples, optional
            A column, or several, with at most 250 values each. Every certified metric is claimed
            again for each value of each column. With `X_holdout`, it describes those rows.
            Rows are matched by position, so X's pandas index in another order is refused.
        **params : dict
            Passed on as by ``GridSearchCV``. With ``groups``, whole groups are held out and the
            claims are about a random row of a new group.

        Returns
        -------
        DDWUBSelector
            This selector, fitted.
        """
        callbacks = Callbacks(self, params, router := self._router())
        arguments = FitArguments(X, y, X_holdout, y_holdout, subgroups, params, router, callbacks)
        plan = plan_search(self._settings(), arguments)
        objections = _warn_if_any(plan.findings.objections) if self.holdout else [_NO_HOLDOUT]
        digest = digest_rows(plan.data, plan.splits.holdout, chooses=len(plan.candidates) > 1)
        outcome = run_search(plan)
        certificate = None
        if not objections:
            certificate, objections = conclude(plan, outcome)
            _warn_if_any(objections)

        for stale in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, stale)
        vars(self).update(fitted_attributes(plan, outcome))
        self._certificate, self._objections = certificate, objections
        self._rows_digest = digest
        warn_of_failures([*outcome.folds, outcome.holdout], self.error_score)
        callbacks.end(plan.data.rows, plan.splits.holdout.train, certified=certificate is not None)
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
                f"The score itself is not certified, because {why_no_score(self.certificate_)}. "
                f"Read risk_upper_bound_, which is for {self.certificate_.loss}."
            )
        return bound

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    @available_if(_model_has("predict"))
    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any]:
        """Predict an interval for each target of a regression.

        With confidence ``1 - delta``, at least the share `coverage` of future rows have their
        target in their interval. That is a share of all rows, not a chance for each one.

        Parameters
        ----------
        X : array-like of length n_samples
            What the selected model accepts.
        coverage : float, default=0.9
            The share of rows to cover. With several outputs, all of a row's must be covered.

        Returns
        -------
        low, high : array-like
            The prediction less and plus :meth:`Certificate.error_quantile`. They are infinite,
            with a warning, if too few rows were held out for this coverage.
        """
        margin = self.certificate_.error_quantile(coverage)
        # In float32 the ends could round back to the prediction.
        predictions = np.asarray(self.predict(X), dtype=float)
        return predictions - margin, predictions + margin

    @property
    def classes_(self) -> Any:
        """The class labels that the selected model knows."""
        self._check_model_is_kept("classes_")
        check_is_fitted(self)
        return self.best_estimator_.classes_

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the selected model with `scoring`, or else with its own ``score``.

        Parameters
        ----------
        X : array-like of length n_samples
            The rows to score on.
        y : array-like of length n_samples, optional
            Their targets.
        **params : dict
            ``sample_weight``, or with metadata routing whatever the scorer requests.

        Returns
        -------
        float
            The score; with several metrics, the one that `refit` names.
        """
        self._check_model_is_kept("score")
        check_is_fitted(self)
        if self.multimetric_ and callable(self.refit):
            raise ValueError("With several metrics, `score` needs `refit` to name one of them.")
        several = isinstance(self.scorer_, dict)
        scorer = self.scorer_[self.refit] if several else self.scorer_
        params = route_score(self._router(), str(self.refit) if several else SINGLE, params)
        score = scorer(self.best_estimator_, self._model_input(X), y, **params)
        return score[self.refit] if self.multimetric_ and not several else score

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe where the keyword arguments of `fit` and `score` go.

        Returns
        -------
        MetadataRouter
            The routing to the estimators, the scorers and the splitter.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return add_callback_routes(self, add_routes(router, self._settings()))

    def __getstate__(self) -> dict[str, Any]:
        # The certificate is saved as text, so that trouble with it cannot cost the user the model.
        state = dict(super().__getstate__())
        if (certificate := state.get("_certificate")) is not None:
            try:
                state["_certificate"] = certificate.__getstate__()
            except (TypeError, ValueError) as error:
                state |= _without_certificate(f"It could not be saved: {error}")
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(saved := state.get("_certificate"), dict):
            state = state | {"_certificate": Certificate.__new__(Certificate)}
            try:
                state["_certificate"].__setstate__(saved)
            except ValueError as error:
                state |= _without_certificate(f"The saved one could not be read. {error}")
        # An earlier release did not have every parameter.
        parameters = signature(DDWUBSelector).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        super().__setstate__(defaults | state)

    def _router(self) -> MetadataRouter | None:
        return self.get_metadata_routing() if get_config()["enable_metadata_routing"] else None

    def _settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def _check_model_is_kept(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"This {type(self).__name__} instance was initialized with `refit=False`. {name} "
                "is available only after refitting on the best parameters, which here means "
                "keeping the selected model: set refit=True."
            )

    def _templates(self) -> list[Any]:
        if hasattr(self.estimator, "__sklearn_tags__"):
            return [self.estimator]
        return [family.estimator for family in list_families(self.estimator, None)]

    def _model_input(self, X: Any) -> Any:
        """Drop a precomputed kernel's columns for the held-out rows, which the model never saw."""
        if self._kernel_columns is None:
            return X
        X = X if hasattr(X, "shape") else np.asarray(X)
        if len(X.shape) != 2:
            return X  # the model has the better message
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: a column for each row given to `fit`."
            )
        return take_columns(X, self._kernel_columns)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        first, *others = map(get_tags, self._templates())
        tags.estimator_type = first.estimator_type
        tags.classifier_tags = deepcopy(first.classifier_tags)
        tags.regressor_tags = deepcopy(first.regressor_tags)
        tags.target_tags.multi_output = first.target_tags.multi_output
        tags.input_tags.pairwise = first.input_tags.pairwise
        tags.input_tags.sparse = all(each.input_tags.sparse for each in (first, *others))
        tags.input_tags.allow_nan = all(each.input_tags.allow_nan for each in (first, *others))
        return tags

    @available_if(lambda _: get_config()["display"] == "diagram")
    def _repr_html_(self) -> str:
        """Draw the selected model and its certificate, or before that the search."""
        diagram = str(estimator_html_repr(getattr(self, "best_estimator_", self)))
        if not hasattr(self, "cv_results_"):
            return diagram
        if self._certificate is None:
            return f"<p>{escape(_explain(self._objections))}</p>{diagram}"
        return self._certificate.to_html() + diagram

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        drawn = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **drawn}


def _explain(objections: list[str]) -> str:
    return " ".join(["No certificate.", *objections])


def _warn_if_any(objections: list[str]) -> list[str]:
    if objections:
        warn(_explain(objections), NotCertifiedWarning)
    return objections


def _without_certificate(reason: str) -> dict[str, Any]:
    return {"_certificate": None, "_objections": _warn_if_any([reason])}
