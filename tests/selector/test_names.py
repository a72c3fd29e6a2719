import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub._search import list_candidates

PIPELINE = make_pipeline(StandardScaler(), PCA(), SVC())


def names(estimator, grid=None):
    return [candidate.name for candidate in list_candidates(estimator, grid)]


@pytest.mark.parametrize(
    ("estimator", "grid", "expected"),
    [
        (Ridge(), {"alpha": np.logspace(-0.5, 0, 2)}, ["Ridge(alpha=0.3162)", "Ridge(alpha=1.0)"]),
        (Ridge(), {"alpha": [12345.0, 1]}, ["Ridge(alpha=12345.0)", "Ridge(alpha=1)"]),
        ([FrozenEstimator(Ridge(np.float64(10**-0.5)))], None, ["Ridge(alpha=0.3162)"]),
        ([PIPELINE], None, ["StandardScaler + PCA + SVC()"]),
        (
            PIPELINE,
            {"svc__C": [10], "pca__n_components": [2]},
            ["StandardScaler + PCA(n_components=2) + SVC(C=10)"],
        ),
        (
            PIPELINE,
            {"pca": ["passthrough"], "svc": [SVC(kernel="poly")], "svc__C": [10]},
            ["StandardScaler + SVC(kernel='poly', C=10)"],
        ),
        ({"svm {0}": PIPELINE}, {"svc__class_weight": [{0: 2}]}, ["svm {0}(class_weight={0: 2})"]),
        ({"a": PIPELINE}, {"svc__tol": [1], "pca__tol": [2]}, ["a(pca__tol=2, svc__tol=1)"]),
        (
            BaggingClassifier(DecisionTreeClassifier()),
            {"estimator__max_depth": [3], "estimator__max_features": [2]},
            ["BaggingClassifier(max_depth=3, estimator__max_features=2)"],
        ),
        (
            FixedThresholdClassifier(PIPELINE),
            {"threshold": [0.3]},
            ["FixedThresholdClassifier(StandardScaler + PCA + SVC(), threshold=0.3)"],
        ),
        (
            FixedThresholdClassifier(SVC(C=5)),
            [{"estimator__C": [2]}, {"estimator": [SVC(C=3)]}],
            ["FixedThresholdClassifier(SVC, C=2)", "FixedThresholdClassifier(estimator=SVC(C=3))"],
        ),
        (Ridge(), {"alpha": [1 / 3, 1 / 3]}, ["Ridge(alpha=0.3333)"] * 2),
    ],
)
def test_names_are_brief_and_show_the_model(estimator, grid, expected):
    assert names(estimator, grid) == expected


@given(st.sets(st.floats(1, 1 + 1e-7) | st.floats(0, 1e9), min_size=1))
def test_different_values_get_different_names(values):
    assert len({*names(Ridge(), {"alpha": [*values]})}) == len(values)


def test_pipelines_that_differ_in_an_early_step_get_different_names():
    assert len({*names([make_pipeline(PCA(n), SVC()) for n in (2, 3)])}) == 2


def test_a_model_is_named_by_the_settings_that_were_changed():
    xgboost, lightgbm, catboost = map(pytest.importorskip, ("xgboost", "lightgbm", "catboost"))
    booster = xgboost.XGBClassifier(max_depth=3)
    assert names([booster, xgboost.XGBClassifier(), VotingClassifier([("a", booster)])]) == [
        "XGBClassifier(max_depth=3)",
        "XGBClassifier()",
        "VotingClassifier(estimators=[('a', XGBClassifier(max_depth=3))])",
    ]
    assert names(lightgbm.LGBMClassifier(verbose=-1)) == ["LGBMClassifier(verbose=-1)"]
    assert names(catboost.CatBoostClassifier(depth=3)) == ["CatBoostClassifier(depth=3)"]
    with config_context(print_changed_only=False):
        assert names(Ridge(alpha=2)) == ["Ridge(alpha=2)"]


def test_a_long_setting_without_spaces_is_cut_and_not_dropped():
    first, second = list_candidates([CountVectorizer(token_pattern=c * 5000) for c in "ab"], None)
    assert first.name.startswith("CountVectorizer(token_pattern='aaa")
    assert second.name.startswith("CountVectorizer(token_pattern='bbb")
    assert len(first.name) < 800
