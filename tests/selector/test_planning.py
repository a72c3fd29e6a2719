"""A search is planned once, whichever way it turns out to be split."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import TimeSeriesSplit

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._fit import cv as cv_module
from sklearn_ddwub._fit import plan

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(400, 4)), RNG.integers(2, size=400)
SUBJECTS = pd.DataFrame(X, index=np.arange(400) // 4)
COPIED = np.r_[np.arange(300), np.arange(300), np.arange(300, 400)]
SEARCHES = {
    "certified": (X, Y, 3, True),
    "in time order": (X, Y, TimeSeriesSplit(3), False),
    "subjects": (SUBJECTS, Y[:100].repeat(4), 3, False),
    "copied training rows": (X[COPIED], Y[COPIED], [(np.arange(600), np.arange(600, 700))], True),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("X", "y", "cv", "is_certified"), SEARCHES.values(), ids=SEARCHES)
def test_a_search_is_planned_once(X, y, cv, is_certified):
    with (
        patch.object(plan, "read_cv", wraps=plan.read_cv) as readings,
        patch.object(plan, "Plan", wraps=plan.Plan) as plans,
        patch.object(cv_module, "numbered", wraps=cv_module.numbered) as sets_of_folds,
    ):
        search = DDWUBSelector(DummyClassifier(), cv=cv).fit(X, y)
    assert hasattr(search, "certificate_") == is_certified
    assert readings.call_count == plans.call_count == 1
    assert sets_of_folds.call_count == (0 if isinstance(cv, list) else 1)
