"""Wherever held-out rows can reach a candidate, there is a true number or none."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy.stats import binomtest
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn import preprocessing as pp
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import (
    DDWUBSelector,
    NotCertifiedError,
    NotCertifiedWarning,
    make_certified_pipeline,
)

from .models import Column

pytestmark = pytest.mark.filterwarnings("error::sklearn_ddwub.NotCertifiedWarning")


def assert_withheld(fit, cause):
    with pytest.warns(NotCertifiedWarning, match=cause) as caught:
        search = fit()
    assert sum(warning.category is NotCertifiedWarning for warning in caught) == 1
    assert search.best_params_ is not None
    for name in ("risk_upper_bound_", "risk_lower_bound_", "bounds_", "certificate_"):
        with pytest.raises(NotCertifiedError, match=cause):
            getattr(search, name)


def wide_noise(rng, n):
    return rng.normal(size=(n, 500)), rng.integers(2, size=n)


def rare_class_noise(rng, n):
    return rng.normal(size=(n, 8)), (rng.random(n) < 0.25).astype(int)


def postcode_noise(rng, n):
    return rng.integers(10**5, size=(n, 1)), rng.integers(2, size=n)


NEAREST = KNeighborsClassifier(1)
LEAKY = {
    "SelectKBest": (SelectKBest(k=20), GaussianNB(), wide_noise),
    "RandomOverSampler": (RandomOverSampler(random_state=0), NEAREST, rare_class_noise),
    "SMOTE": (SMOTE(random_state=0), NEAREST, rare_class_noise),
    "PCA": (PCA(2, random_state=0), GaussianNB(), wide_noise),
    "OrdinalEncoder": (
        pp.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        NEAREST,
        postcode_noise,
    ),
}


@pytest.mark.parametrize("name", LEAKY)
def test_leaky_step_before_the_selector_gives_no_number(name):
    step, model, draw = LEAKY[name]
    pipeline = make_sampling_pipeline(step, DDWUBSelector(model))
    X, y = draw(np.random.default_rng(0), 160)
    assert_withheld(lambda: pipeline.fit(X, y)[-1], f"{name}.*make_certified_pipeline")
    assert len(pipeline.predict(X)) == 160


@pytest.mark.parametrize("name", [*LEAKY, "StandardScaler"])
@pytest.mark.simulation
def test_exact_route_holds_on_pure_noise(name):
    step, model, draw = LEAKY.get(name, (pp.StandardScaler(), GaussianNB(), rare_class_noise))
    rng, misses = np.random.default_rng(0), 0
    for _ in range(25):
        search = make_certified_pipeline(step, DDWUBSelector(model)).fit(*draw(rng, 160))
        X_new, y_new = draw(rng, 1000)
        # The labels are independent of X, so only the share of each prediction matters.
        positive, rate = search.predict(X_new).mean(), 0.25 if y_new.mean() < 0.4 else 0.5
        misses += search.risk_upper_bound_ < positive * (1 - rate) + (1 - positive) * rate
        assert not search.certificate_.approximate
    assert binomtest(int(misses), 25, 0.05, alternative="greater").pvalue > 1e-3


def test_leak_that_is_hidden_from_the_selector_does_break_the_bound():
    rng, misses = np.random.default_rng(0), 0
    for _ in range(25):
        X, y = wide_noise(rng, 160)
        search = DDWUBSelector(GaussianNB()).fit(SelectKBest(k=20).fit_transform(X, y), y)
        misses += search.risk_upper_bound_ < 0.5
    assert binomtest(int(misses), 25, 0.05, alternative="greater").pvalue < 1e-3


class Centring(pp.FunctionTransformer):
    def fit(self, X, y=None):
        self.func = lambda rows, mean=X.mean(): rows - mean  # noqa: B008
        return self


class OwnScaler(pp.StandardScaler):
    pass


CODES = [[0, 1, 2]] * 2


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        ("passthrough", "exact"),
        (pp.Normalizer(), "exact"),
        (pp.FunctionTransformer(np.tanh), "exact"),
        (pp.OneHotEncoder(categories=CODES), "exact"),
        (pp.OrdinalEncoder(categories=CODES), "exact"),
        (FrozenEstimator(PCA().fit(np.eye(2))), "frozen"),
        (pp.StandardScaler(), "StandardScaler"),
        (pp.OneHotEncoder(), "exact"),
        (pp.OneHotEncoder(drop="first"), "OneHotEncoder"),
        (make_pipeline(SimpleImputer(), pp.Normalizer()), "SimpleImputer"),
        (make_column_transformer((pp.MinMaxScaler(), [0])), "MinMaxScaler"),
        (pp.OneHotEncoder(categories=CODES, min_frequency=2), None),
        (make_column_transformer((pp.Normalizer(), [0]), remainder=PCA()), None),
        (make_column_transformer((pp.Normalizer(), lambda X: [X.var(0).argmax()])), None),
        (make_union(pp.Normalizer(), PCA()), None),
        (OwnScaler(), None),
        (Centring(), None),
    ],
)
def test_steps_are_judged_by_their_parts(step, verdict):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(100, 2)), rng.integers(2, size=100)
    pipeline = make_pipeline(step, DDWUBSelector(SVC()))
    if verdict is None:
        assert_withheld(lambda: pipeline.fit(X, y)[-1], "Earlier pipeline steps")
        return
    text = str(pipeline.fit(X, y)[-1].certificate_)
    assert ("approximate" in text.lower()) == (verdict not in ("exact", "frozen"))
    assert verdict == "exact" or verdict in text


@pytest.mark.parametrize("place", ["nested", "middle", "cached", "wrapped", "searched"])
def test_earlier_steps_are_found_wherever_the_selector_stands(classification, tmp_path, place):
    search = DDWUBSelector(LinearDiscriminantAnalysis())
    build, find = {
        "nested": (make_pipeline(PCA(), make_pipeline(pp.Normalizer(), search)), lambda p: p[1][1]),
        "middle": (make_pipeline(PCA(), search, SVC()), lambda p: p[1]),
        "cached": (make_pipeline(PCA(), search, SVC(), memory=str(tmp_path)), lambda p: p[1]),
        "wrapped": (
            make_pipeline(
                PCA(), CalibratedClassifierCV(search, cv=[np.split(np.arange(200), [150])])
            ),
            lambda p: p[1].calibrated_classifiers_[0].estimator,
        ),
        "searched": (
            DDWUBSelector(make_pipeline(PCA(), search), {"ddwubselector__delta": [0.05, 0.1]}),
            lambda outer: outer.best_estimator_[1],
        ),
    }[place]
    with pytest.warns(NotCertifiedWarning, match="PCA"):
        build.fit(*classification)
    assert not hasattr(find(build), "certificate_")


def test_later_steps_do_no_harm(classification):
    pipeline = make_pipeline(DDWUBSelector(LinearDiscriminantAnalysis()), PCA(), SVC())
    assert not pipeline.fit(*classification)[0].certificate_.approximate


def test_x_holdout_must_pass_through_the_earlier_steps(classification):
    X, y = classification
    held_out = {"X_holdout": X[150:], "y_holdout": y[150:]}
    steps = [("pca", PCA()), ("search", DDWUBSelector(SVC(), {"C": [1, 2]}))]
    exact = make_certified_pipeline(PCA(), selector=steps[1][1]).fit(X[:150], y[:150], **held_out)
    with config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, transform_input=["X_holdout"]).fit(X[:150], y[:150], **held_out)
        assert pipeline[-1].bounds_ == exact.bounds_
        with pytest.raises(ValueError, match="X_holdout has not"):
            Pipeline(steps).fit(X[:150], y[:150], **held_out)


@pytest.mark.parametrize(
    "arguments",
    [
        (SVC(), ms.ParameterSampler({"C": [1, 2]}, 2, random_state=0)),
        ({"rbf": (SVC(), [{"C": [1]}, {"C": [2]}])},),
        ([SVC(C=1), SVC(C=2)],),
    ],
)
def test_certified_pipeline_equals_the_pipeline_inside_the_selector(classification, arguments):
    inside = DDWUBSelector(make_pipeline(PCA(3), SVC()), {"svc__C": [1, 2]}, delta=0.1)
    made = make_certified_pipeline(PCA(3), DDWUBSelector(*arguments, delta=0.1))
    assert made.fit(*classification).bounds_ == inside.fit(*classification).bounds_


@pytest.mark.parametrize(
    ("cv", "groups", "cause"),
    [
        ([(range(300), range(290, 400))], None, "also trains on"),
        ([(range(300), [300, 301, 301])], None, "twice"),
        (ms.ShuffleSplit(1, random_state=0), np.arange(400) % 20, "divides a group"),
        (ms.TimeSeriesSplit(3), None, "time order"),
        (list(ms.TimeSeriesSplit(5).split(range(400))), None, "time order"),
    ],
)
def test_dependent_splits_give_no_number(columns, cv, groups, cause):
    search = DDWUBSelector(Column(), {"column": [0, 1]}, cv=cv)
    assert_withheld(lambda: search.fit(*columns, groups=groups), cause)
    if cause == "time order":
        assert search.train_indices_.tolist() == list(range(400))


def test_splits_in_time_order_are_pointed_to_a_backtest_that_runs(columns):
    search = DDWUBSelector(Column(), {"column": [0, 1]}, cv=ms.TimeSeriesSplit(3))
    assert_withheld(lambda: search.fit(*columns), "future of a series.*holdout=None")
    scores = search.cv_results_["mean_test_score"]
    backtest = search.set_params(holdout=None).fit(*columns)
    assert backtest.cv_results_["mean_test_score"].tolist() == scores.tolist()


def test_single_split_that_tests_on_copies_gives_no_number(columns):
    rows = np.r_[:300, :100]
    search = DDWUBSelector(Column(), cv=ms.PredefinedSplit([-1] * 300 + [0] * 100))
    assert_withheld(lambda: search.fit(columns[0][rows], columns[1][rows]), "also training rows")


@pytest.mark.parametrize("scoring", [None, "f1", "matthews_corrcoef"])
def test_folds_that_keep_unnamed_groups_together_give_no_number(scoring):
    rng, groups = np.random.default_rng(0), np.arange(600) % 60
    X = rng.normal(size=(60, 5))[groups] + rng.normal(scale=0.01, size=(600, 5))
    y = rng.integers(2, size=60)[groups]
    search = DDWUBSelector(NEAREST, cv=list(ms.GroupKFold().split(X, y, groups)), scoring=scoring)
    assert_withheld(lambda: search.fit(X, y), "keep related rows together")
    assert search.fit(X, y, groups=groups).risk_upper_bound_ > 0.5


def test_rows_that_a_predefined_split_never_tests_are_not_held_out(columns):
    search = DDWUBSelector(Column(), cv=ms.PredefinedSplit([-1] * 200 + [0, 1] * 100))
    assert search.fit(*columns, groups=np.arange(400)).holdout_indices_.min() >= 200


class OwnFolds(ms.KFold):
    pass


@pytest.mark.parametrize(
    "cv", [list(ms.KFold(3).split(range(300))), ms.PredefinedSplit([0, 1, 2] * 100), OwnFolds(3)]
)
def test_folds_of_the_users_own_need_groups_or_a_hold_out(columns, cv):
    (X, y), search = columns, DDWUBSelector(Column(), cv=cv)
    assert_withheld(lambda: search.fit(X[:300], y[:300]), "`groups` or `X_holdout`")
    assert search.fit(X[:300], y[:300], groups=np.arange(300)).risk_upper_bound_ < 0.2
    assert (
        search.fit(X[:300], y[:300], X_holdout=X[300:], y_holdout=y[300:]).risk_upper_bound_ < 0.2
    )


def test_stratified_hold_out_is_called_approximate(columns):
    search = DDWUBSelector(Column(), cv=ms.StratifiedShuffleSplit(1, random_state=0)).fit(*columns)
    assert "approximate" in str(search.certificate_).lower()


@pytest.mark.parametrize("container", [np.asarray, np.float32, pd.DataFrame, np.ndarray.tolist])
def test_x_holdout_that_copies_training_rows_gives_no_number(columns, container):
    X, y = columns
    search, held_out = (
        DDWUBSelector(Column()),
        {"X_holdout": container(X[280:]), "y_holdout": y[280:]},
    )
    assert_withheld(lambda: search.fit(X[:300], y[:300], **held_out), "also training rows")


def test_held_out_rows_among_the_fit_parameters_give_no_number(columns):
    X, y = columns
    search, own = DDWUBSelector(Column()), {"X_holdout": X[300:], "y_holdout": y[300:]}
    assert_withheld(lambda: search.fit(X, y, eval_set=[(X, y)]), "eval_set")
    assert_withheld(lambda: search.fit(X, y, eval_set=[(X[:160], y[:160])]), "eval_set")
    noise = np.column_stack([X, np.random.default_rng(0).random(len(X))])
    assert_withheld(lambda: search.fit(noise, y, eval_set=[(noise[:40], y[:40])]), "eval_set")
    assert_withheld(lambda: search.fit(X[:300], y[:300], **own, X_val=X[300:]), "X_val")
    scaled = [(2 * X[300:], y[300:])]
    assert_withheld(lambda: search.fit(X[:300], y[:300], **own, eval_set=scaled), "eval_set")
    assert search.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])]).risk_upper_bound_ < 1


@pytest.mark.parametrize("n_levels", [2, 5, 12])
def test_categorical_table_full_of_repeats_is_certified(n_levels):
    rng = np.random.default_rng(0)
    model = make_pipeline(pp.OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier())
    table = pd.DataFrame(rng.integers(n_levels, size=(1200, 3)).astype(str)).astype("category")
    y = rng.integers(2, size=1200)
    for arguments in [{}, {"X_holdout": table[800:], "y_holdout": y[800:]}]:
        text = str(DDWUBSelector(model).fit(table[:800], y[:800], **arguments).certificate_)
        assert "repeat a training row" in text
        assert "oversampled" in text
