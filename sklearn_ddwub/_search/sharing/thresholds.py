"""``FixedThresholdClassifier``: one fit and one prediction serve every threshold."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from sklearn.utils import get_tags

from .rule import Predictions, SharingRule, Values, is_among, is_within, with_values


class Thresholds(SharingRule):
    """A classifier whose threshold plays no part in its fit."""

    takes_any_fit_params = True

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        threshold = values["threshold"]
        return ["threshold"] if is_among(threshold, "auto") or is_within(threshold) else []

    def cut(self, model: Any, values: Values) -> Any:
        twin = with_values(model, {})
        twin.threshold = values["threshold"]
        return twin

    def predictions(self, model: Any) -> Predictions:
        scores = cache(lambda method: self.respond(model, method))
        decider = with_values(model, {})
        decider.estimator = decider.estimator_ = _Replay(model.estimator_, scores)

        def respond(values: Values, method: str) -> Any:
            decider.threshold = values["threshold"]
            return decider.predict(self.sides.test.X) if method == "predict" else scores(method)

        return respond


class _Replay:
    """Stands in for a classifier, so that scikit-learn applies thresholds to known scores."""

    def __init__(self, classifier: Any, scores: Callable[[str], Any]) -> None:
        self.classes_, self._tags = classifier.classes_, get_tags(classifier)
        for method in ("predict_proba", "decision_function"):
            if hasattr(classifier, method):

                def play_back(X: Any, method: str = method) -> Any:
                    return scores(method)

                play_back.__name__ = method  # it decides what threshold "auto" stands for
                setattr(self, method, play_back)

    def fit(self, X: Any, y: Any) -> None:
        raise NotImplementedError("Only its presence is checked.")

    def __sklearn_tags__(self) -> Any:
        return self._tags

    def __sklearn_is_fitted__(self) -> bool:
        return True
