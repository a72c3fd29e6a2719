"""Pipeline steps that choose columns: terms are counted once, and features scored once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from ..data import TrainTest, copy_rows
from ..models import fit_on
from .rule import StepRule, Values, is_among, is_count, is_within, with_values

_TERM_LIMITS = {"min_df": 1, "max_df": 1.0, "max_features": None}


class ScoredFeatures(StepRule):
    """A selector of the features with the best scores."""

    def __init__(self, step: Any, sides: TrainTest) -> None:
        super().__init__(step, sides)
        self._fitted = step
        fit_on(step, sides.train)

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        if "k" in values:
            return ["k"] if is_count(values["k"]) or is_among(values["k"], "all") else []
        return ["percentile"] if is_within(values["percentile"], 0, 100) else []

    def cut(self, step: Any) -> tuple[Any, TrainTest]:
        step = with_values(self._fitted, vars(step))
        return step, self.sides.with_features(
            *(step.transform(copy_rows(rows.X)) for rows in self.sides)
        )


class Terms(StepRule):
    """A text vectorizer that learns its vocabulary."""

    def __init__(self, step: Any, sides: TrainTest) -> None:
        super().__init__(step, sides)
        settings = step.get_params(deep=False) | _TERM_LIMITS
        counter = CountVectorizer(
            **{name: settings[name] for name in CountVectorizer().get_params()}
        )
        self._counts = counter.fit_transform(sides.train.X), counter.transform(sides.test.X)
        self._terms = counter.get_feature_names_out()
        self._n_documents = np.bincount(self._counts[0].indices, minlength=len(self._terms))
        self._totals = np.asarray(self._counts[0].sum(axis=0)).ravel()

    @classmethod
    def nested(cls, values: Values) -> Sequence[str]:
        valid = (values["max_features"] is None or is_count(values["max_features"])) and all(
            is_count(limit) or (isinstance(limit, float) and 0 <= limit <= 1)
            for limit in (values["min_df"], values["max_df"])
        )
        # Without idf there is no public way to mark a TfidfVectorizer as fitted.
        settable = values["vocabulary"] is None and values.get("use_idf", True) is True
        return list(_TERM_LIMITS) if valid and settable else []

    def cut(self, step: Any) -> tuple[Any, TrainTest]:
        least, most = (
            limit if is_count(limit) else limit * len(self.sides.train)
            for limit in (step.min_df, step.max_df)
        )
        kept = np.flatnonzero((self._n_documents >= least) & (self._n_documents <= most))
        if not kept.size:
            raise ValueError("No terms remain.")
        if step.max_features and len(kept) > step.max_features:
            # The default sort, which is not stable, breaks ties as the vectorizer's does.
            kept = np.sort(kept[(-self._totals[kept]).argsort()[: step.max_features]])
        step.vocabulary_ = {term: column for column, term in enumerate(self._terms[kept])}
        step.fixed_vocabulary_ = False
        X_train, X_test = (counts[:, kept] for counts in self._counts)
        if isinstance(step, TfidfVectorizer):
            names = "norm", "smooth_idf", "sublinear_tf"
            weigher = TfidfTransformer(**{name: getattr(step, name) for name in names}).fit(X_train)
            step.idf_ = weigher.idf_
            X_train, X_test = (weigher.transform(X, copy=False) for X in (X_train, X_test))
        return step, self.sides.with_features(X_train, X_test)
