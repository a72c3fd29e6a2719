"""Record a search as one MLflow run while autologging is on.

Autologging patches only each library's own classes. Left alone, it would take each candidate's fit
for a training run of its own, and miss a winner from a worker or the cache. MLflow is never
imported here: if it is not loaded, it is not on.
"""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._search import count_rows, describe, take_rows
from ..exceptions import NotCertifiedError

_EXAMPLE_ROWS = 5
_FLAVORS = ("sklearn", "xgboost", "lightgbm")

_logger = logging.getLogger(__name__)


def autologging(search: Any, X: Any, y: Any) -> AbstractContextManager[None]:
    """Surround a selector's ``fit``, to log the search and none of the fits that it is made of."""
    autolog = None
    with _attempt("read the settings of autologging"):
        autolog = _Autolog.if_on(search)
    return autolog.recording(search, X, y) if autolog else nullcontext()


@contextmanager
def _attempt(action: str) -> Iterator[None]:
    """Report a failure as autologging does, by logging: a warning could be made to raise."""
    try:
        yield
    except Exception as error:
        _logger.warning("Could not %s in MLflow: %s", action, describe(error))


class _Autolog:
    """Autologging that is switched on. All use of MLflow's undocumented names is in this class."""

    def __init__(self, flavor: str) -> None:
        self.flavor = flavor
        self.mlflow: Any = sys.modules["mlflow"]
        self.utils: Any = sys.modules["mlflow.utils.autologging_utils"]
        self.paused = self.utils.disable_autologging
        self.outer_fits = []
        session = self.mlflow.sklearn._SklearnTrainingSession.get_current_session()
        while session:
            self.outer_fits.append(session.estimator)
            session = session._parent

    @classmethod
    def if_on(cls, search: Any) -> "_Autolog | None":
        utils = sys.modules.get("mlflow.utils.autologging_utils")
        # It is paused inside cross_validate, and inside another selector.
        if utils is None or utils._AUTOLOGGING_GLOBALLY_DISABLED:
            return None
        for flavor in _FLAVORS:
            if not utils.autologging_is_disabled(flavor) and _uses(search, flavor):
                return cls(flavor)
        return None

    def option(self, name: str, default: Any = None) -> Any:
        return self.utils.get_autologging_config(self.flavor, name, default)

    @contextmanager
    def recording(self, search: Any, X: Any, y: Any) -> Iterator[None]:
        """Pause autologging for the search, and then log what belongs in the run."""
        with self.paused():
            if self.outer_fits:  # the run is theirs, and so is the model in it
                yield
                if _is_last_step(search, self.outer_fits):
                    with _attempt("log the results"):
                        _log_results(self.mlflow, search)
            elif self.option("exclusive") and self.mlflow.active_run():
                yield
            else:
                with self._run():
                    yield
                    if self.mlflow.active_run():
                        self._log(search, X, y)

    @contextmanager
    def _run(self) -> Iterator[None]:
        started, status = None, "FAILED"
        with _attempt("start a run"):
            if not self.mlflow.active_run():
                tags = {"mlflow.autologging": self.flavor, **(self.option("extra_tags") or {})}
                started = self.mlflow.start_run(tags=tags)
        try:
            yield
            status = "FINISHED"
        finally:
            if started:
                with _attempt("end the run"):
                    self.mlflow.end_run(status)

    def _log(self, search: Any, X: Any, y: Any) -> None:
        mlflow, kind, model = self.mlflow, type(search), vars(search).get("best_estimator_")
        with _attempt("log the settings"):
            name = kind.__name__
            mlflow.set_tags(
                {"estimator_name": name, "estimator_class": f"{kind.__module__}.{name}"}
            )
            mlflow.log_params(search.get_params(deep=False))
        with _attempt("log the results"):
            _log_results(mlflow, search)
        if self.option("log_datasets"):
            with _attempt("log the data set"):
                _log_dataset(mlflow, X, y)
        if model is not None and self.option("log_models"):
            with _attempt("log the model"):
                self._log_models(search, X)
        if model is not None and self.option("log_post_training_metrics"):
            with _attempt("follow the model's later scores"):
                run_id = mlflow.active_run().info.run_id
                mlflow.sklearn._AUTOLOGGING_METRICS_MANAGER.register_model(model, run_id)

    def _log_models(self, search: Any, X: Any) -> None:
        options = {"serialization_format": self.option("serialization_format", "cloudpickle")}
        with _attempt("describe the model's input"):
            example = take_rows(X, np.arange(min(_EXAMPLE_ROWS, count_rows(X) or 0)))
            if self.option("log_input_examples"):
                options["input_example"] = example
            if self.option("log_model_signatures"):
                respond = search.predict if hasattr(search, "predict") else search.transform
                options["signature"] = self.mlflow.models.infer_signature(example, respond(example))
        log_model, registered = self.mlflow.sklearn.log_model, self.option("registered_model_name")
        log_model(search, name="model", registered_model_name=registered, **options)
        log_model(search.best_estimator_, name="best_estimator", **options)


def _uses(value: Any, library: str) -> bool:
    """Tell whether an estimator, or any of its parts or grids, is made of a library's classes."""
    if any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__):
        return True
    if hasattr(type(value), "get_params"):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        value = list(value.values())
    return isinstance(value, list | tuple) and any(_uses(part, library) for part in value)


def _is_last_step(search: Any, outer_fits: list[Any]) -> bool:
    """Tell whether what is being fitted, innermost first, only hands on the selector's answers."""
    return all(
        isinstance(outer, Pipeline) and outer.steps[-1][1] is inner
        for inner, outer in zip([search, *outer_fits], outer_fits, strict=False)
    )


def _log_results(mlflow: Any, search: Any) -> None:
    """Log the winner first. A run that has another winner refuses it, and so gets no bound."""
    fitted = vars(search)
    mlflow.log_params({f"best_{k}": v for k, v in fitted.get("best_params_", {}).items()})
    if "best_score_" in fitted:
        mlflow.log_metric("best_cv_score", search.best_score_)
    mlflow.log_text(pd.DataFrame(search.cv_results_).to_csv(index=False), "cv_results.csv")
    try:
        certificate = search.certificate_
    except NotCertifiedError as reason:
        mlflow.set_tag("certificate", str(reason))
        return
    mlflow.set_tag("certificate", certificate.claim)
    mlflow.log_metric("risk_upper_bound", certificate.risk_upper_bound)
    if certificate.score_lower_bound is not None:
        mlflow.log_metric("score_lower_bound", certificate.score_lower_bound)
    mlflow.log_text(certificate.to_json(), "certificate.json")
    mlflow.log_text(certificate.to_markdown(), "certificate.md")


def _log_dataset(mlflow: Any, X: Any, y: Any) -> None:
    if isinstance(X, pd.DataFrame):
        mlflow.log_input(mlflow.data.from_pandas(X), "train")
    elif isinstance(X, np.ndarray):
        targets = None if y is None else np.asarray(y)
        mlflow.log_input(mlflow.data.from_numpy(X, targets=targets), "train")
