"""Rows that are not independent get a true number or none, and independent ones keep theirs."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from scipy.signal import lfilter
from sklearn import config_context, datasets
from sklearn import model_selection as ms
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RANSACRegressor
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from sklearn_ddwub import DDWUBSelector, NotCertifiedWarning

from ..dependent_cases import CONTAINERS, blobs, drifting, run
from .models import Column
from .test_leaks import assert_withheld

pytestmark = pytest.mark.filterwarnings("error::sklearn_ddwub.NotCertifiedWarning")

DISTINCT, PERIOD = "per distinct row", "for the period which the rows cover"
WAYS = [(container, cv) for container in CONTAINERS for cv in (None, 2)]


@pytest.fixture
def rows():
    return blobs(np.random.default_rng(0), 400)


def scope(search):
    return list(search.certificate_.scope)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("oversampled", [DISTINCT]),
        ("a third duplicated", [DISTINCT]),
        ("bootstrapped", [DISTINCT]),
        ("inside BaggingClassifier", [DISTINCT]),
        ("drifting, grouped by day", [PERIOD]),
        ("popular records, noisy labels", []),
        ("independent, with dates", [PERIOD]),
    ],
)
def test_the_bound_is_true(case, expected):
    runs = [run(case, seed, *way) for seed, way in enumerate(2 * WAYS)]
    assert all(scope(search) == expected for search, _ in runs)
    # More than three of twelve happens once in 400 times at the promised rate.
    assert sum(search.risk_upper_bound_ < risk for search, risk in runs) <= 3


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("SMOTE", "put the sampler inside"),
        ("drifting, with dates", "`groups` that name long periods"),
        ("group folds as indices", "keep related rows together"),
        ("rare categories encoded first", "category that only held-out rows have"),
    ],
)
def test_the_bound_is_withheld(case, cause):
    for seed, way in enumerate(WAYS):
        assert_withheld(lambda seed=seed, way=way: run(case, seed, *way)[0], cause)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_bundled_sets_are_split_as_any_other(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    search = DDWUBSelector(DummyClassifier()).fit(X, y)
    unchecked = DDWUBSelector(DummyClassifier(), assume_iid=True).fit(X, y)
    assert scope(search) == []
    np.testing.assert_array_equal(search.holdout_indices_, unchecked.holdout_indices_)


@pytest.mark.parametrize("cv", [None, 3, ms.ShuffleSplit(1, random_state=0)])
@pytest.mark.parametrize("scoring", ["accuracy", "f1", "roc_auc", "neg_brier_score"])
def test_each_held_out_row_counts_once_and_has_no_copy_in_training(rows, scoring, cv):
    origin = np.random.default_rng(1).permutation(np.r_[:400, :200, :100, :100])
    X, y = rows[0][origin], rows[1][origin]
    search = DDWUBSelector(GaussianNB(), scoring=scoring, cv=cv).fit(X, y)
    held_out, trained = origin[search.holdout_indices_], origin[search.train_indices_]
    assert len(set(held_out)) == len(held_out) == search.certificate_.n_samples
    assert sorted(trained) == sorted(origin[~np.isin(origin, held_out)])
    assert DISTINCT in str(search.certificate_).splitlines()[0]
    score = get_scorer(scoring)(search.best_estimator_, rows[0][held_out], rows[1][held_out])
    assert search.empirical_risk_ == pytest.approx(-score if score < 0 else 1 - score)


def test_copies_do_not_cross_folds_either(rows):
    X, y = np.tile(rows[0], (3, 1)), np.tile(rows[1], 3)
    search = DDWUBSelector(KNeighborsClassifier(1), cv=ms.KFold(3), holdout=50).fit(X, y)
    assert search.best_score_ < 0.8
    assert len(search.holdout_indices_) == 50


def test_many_copies_do_not_make_a_row_more_likely_to_be_held_out(rows):
    origin = np.r_[:400, np.tile(np.arange(200), 9)]
    parts = ms.train_test_split(rows[0][origin], rows[1][origin], origin, random_state=0)
    X, X_holdout, y, y_holdout, _, _ = parts
    search = DDWUBSelector(Column()).fit(X, y, X_holdout=X_holdout, y_holdout=y_holdout)
    assert scope(search) == [DISTINCT]
    trained = np.unique(search.best_estimator_.X_, axis=0)
    assert 70 < search.certificate_.n_samples <= 400 - len(trained) < 130


def test_copies_matter_only_if_they_cross_groups(rows):
    origin = np.r_[:400, :400]
    X, y, search = rows[0][origin], rows[1][origin], DDWUBSelector(Column())
    assert scope(search.fit(X, y, groups=origin // 4)) == []
    assert scope(search.fit(X, y, groups=np.arange(800) // 4)) == [DISTINCT]
    assert not set(origin[search.holdout_indices_]) & set(origin[search.train_indices_])


def test_frozen_models_count_each_row_once(rows):
    frozen = FrozenEstimator(Column().fit(*rows))
    search = DDWUBSelector(frozen).fit(np.tile(rows[0], (2, 1)), np.tile(rows[1], 2))
    assert search.risk_upper_bound_ == DDWUBSelector(frozen).fit(*rows).risk_upper_bound_


@pytest.mark.parametrize("sampler", [RandomOverSampler, SMOTE])
def test_resampling_the_training_rows_alone_is_sound(sampler):
    X, y = blobs(np.random.default_rng(0), 600, 0.2)
    X_train, y_train = sampler(random_state=0).fit_resample(X[200:], y[200:])
    search = DDWUBSelector(Column()).fit(X_train, y_train, X_holdout=X[:200], y_holdout=y[:200])
    assert (scope(search), search.certificate_.n_samples) == ([], 200)
    one_split = DDWUBSelector(Column(), cv=ms.PredefinedSplit([0] * 200 + [-1] * len(y_train)))
    one_split.fit(np.r_[X[:200], X_train], np.r_[y[:200], y_train])
    assert (scope(one_split), one_split.bounds_) == ([], search.bounds_)


def test_smote_before_the_users_own_split_gives_no_number():
    resampled = SMOTE(random_state=0).fit_resample(*blobs(np.random.default_rng(0), 600, 0.2))
    X, X_holdout, y, y_holdout = ms.train_test_split(*resampled, random_state=0)
    search = DDWUBSelector(Column())
    assert_withheld(lambda: search.fit(X, y, X_holdout=X_holdout, y_holdout=y_holdout), "SMOTE")


def test_drift_gives_no_number_whoever_chose_the_held_out_rows():
    trial = drifting(np.random.default_rng(0))
    X, y = pd.DataFrame(trial.X, pd.date_range("2024", periods=1200)), trial.y
    later = {"X_holdout": X[900:], "y_holdout": y[900:]}
    for fit in [
        lambda: DDWUBSelector(Column()).fit(X[:900], y[:900], **later),
        lambda: DDWUBSelector(Column(), cv=[(range(900), range(900, 1200))]).fit(X, y),
        lambda: DDWUBSelector(FrozenEstimator(Column().fit(X, y))).fit(X, y),
        lambda: DDWUBSelector(LinearRegression()).fit(trial.X[:, 1:], X[0]),
    ]:
        assert_withheld(fit, "sorted by date")


def test_bagging_is_noticed_where_the_rows_alone_would_not_tell():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(300, 12)), rng.integers(2, size=300)
    bagging = BaggingClassifier(DDWUBSelector(BernoulliNB()), 1, random_state=0)
    assert scope(bagging.fit(X, y).estimators_[0]) == [DISTINCT]


def test_bagging_that_passes_its_draws_as_weights_leaves_the_rows_as_they_are(rows):
    draws = np.bincount(np.random.default_rng(0).integers(400, size=400), minlength=400)
    search = DDWUBSelector(GaussianNB()).fit(*rows, sample_weight=draws)
    wrong = search.predict(rows[0]) != rows[1]
    assert search.empirical_risk_ == wrong[search.holdout_indices_].mean()
    with config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight=True)
        inner = DDWUBSelector(model.set_score_request(sample_weight=False))
        (search,) = BaggingClassifier(inner, 1, random_state=0).fit(*rows).estimators_
    assert (search.certificate_.n_samples, scope(search)) == (100, [])


@pytest.mark.parametrize("name", ["SelfTrainingClassifier", "RANSACRegressor", "RFE"])
def test_wrappers_that_shape_the_rows_give_no_number(rows, name):
    (X, y), search = rows, DDWUBSelector(LogisticRegression())
    wrapper, y = {
        "SelfTrainingClassifier": (SelfTrainingClassifier(search), np.r_[y[:99], [-1] * 301]),
        "RANSACRegressor": (
            RANSACRegressor(DDWUBSelector(LinearRegression()), min_samples=50, max_trials=2),
            X[:, 0] + y,
        ),
        "RFE": (RFE(search, importance_getter="best_estimator_.coef_"), y),
    }[name]
    with pytest.warns(NotCertifiedWarning, match=f"{name} is wrapped around the selector"):
        wrapper.fit(X, y)
    assert not hasattr(wrapper.estimator_, "certificate_")


@pytest.mark.parametrize("dense", [False, True])
def test_an_earlier_encoder_is_exact_unless_a_category_is_only_held_out(rows, dense):
    held_out = DDWUBSelector(Column()).fit(*rows).holdout_indices_
    X = pd.DataFrame({"town": np.resize(["a", "b", "c"], 400), "flag": 0, "x": rows[0][:, 0]})
    X.loc[held_out[0], "flag"] = 1  # constant in training, but not a category
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=not dense)
    step = make_column_transformer(
        (encoder, ["town"]), remainder="passthrough", sparse_threshold=1 - dense
    )
    before = make_pipeline(step, DDWUBSelector(BernoulliNB()))
    inside = DDWUBSelector(make_pipeline(step, BernoulliNB())).fit(X, rows[1])
    assert before.fit(X, rows[1])[-1].bounds_ == inside.bounds_
    assert not before[-1].certificate_.approximate
    X.loc[held_out[0], "town"] = "d"
    assert_withheld(lambda: before.fit(X, rows[1])[-1], "only held-out rows have")
    scaled = make_pipeline(encoder, StandardScaler(with_mean=dense), DDWUBSelector(BernoulliNB()))
    assert_withheld(lambda: scaled.fit(X[["town"]], rows[1])[-1], "only held-out rows have")


@pytest.mark.parametrize(
    "step", [HashingVectorizer(n_features=64), FeatureHasher(64, input_type="string")]
)
def test_hashing_steps_are_exact(rows, step):
    words = [[f"word{value:.0f}" for value in row] for row in 10 * rows[0]]
    X = words if isinstance(step, FeatureHasher) else list(map(" ".join, words))
    search = make_pipeline(step, DDWUBSelector(BernoulliNB())).fit(X, rows[1])[-1]
    assert not search.certificate_.approximate


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(
    "model",
    [LabelSpreading(), make_pipeline(StandardScaler(), SelfTrainingClassifier(GaussianNB()))],
)
def test_unlabelled_rows_always_train(rows, model, cv):
    X, y = rows[0], np.r_[rows[1][:160], [-1] * 240]
    search = DDWUBSelector(model, cv=cv, scoring="f1").fit(X, y)
    assert len(search.holdout_indices_) == 40
    assert search.holdout_indices_.max() < 160
    assert len(search.train_indices_) == 360
    assert 0.2 < search.score_lower_bound_ < 1 - search.empirical_risk_
    search.fit(X[50:], y[50:], X_holdout=X[:50], y_holdout=np.r_[y[:45], [-1] * 5])
    assert search.certificate_.n_samples == 45


def test_minus_one_is_a_class_to_other_estimators(rows):
    assert len(DDWUBSelector(GaussianNB()).fit(rows[0], 2 * rows[1] - 1).holdout_indices_) == 100


def test_too_few_groups_are_named(rows):
    search = DDWUBSelector(Column(), cv=ms.GroupKFold(5))
    with pytest.warns(
        UserWarning, match=r"2 of 5 .* 78% .* 3 folds.* 29 held-out .*holdout=None"
    ) as caught:
        search.fit(*rows, groups=np.arange(400) % 5)
    assert caught[0].filename == __file__
    assert "too few groups" in str(search.certificate_)
    with warnings.catch_warnings(action="error"):
        search.fit(*rows, groups=np.arange(400) % 80)


class Tensor:
    """Behaves as a tensor that tracks gradients: NumPy may look only once it is detached."""

    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def __array__(self, *args, **kwargs):
        raise RuntimeError("requires grad")

    def detach(self):
        return self

    def cpu(self):
        return self.values


def containers():
    from catboost import Pool
    from lightgbm import Dataset
    from xgboost import DMatrix

    return [
        Pool,
        DMatrix,
        Dataset,
        lambda X, y: [(dict(reversed(list(X.items()))), y[::-1])],
        lambda X, y: {"valid": (Tensor(X.to_numpy("f4")), None)},
        lambda X, y: [(pl.from_pandas(X), y[::-1])],
        lambda X, y: (X.to_numpy().tolist(), y[::-1].tolist()),
    ]


def test_held_out_rows_are_found_inside_any_container(rows):
    X, y, search = pd.DataFrame(rows[0]).add_prefix("x"), rows[1], DDWUBSelector(Column())
    for hold in containers():
        leaky, fresh = hold(X[:120], y[:120]), hold(X[300:], y[300:])
        assert_withheld(lambda v=leaky: search.fit(X[:300], y[:300], eval_set=v), "eval_set")
        assert "could not be read" not in str(
            search.fit(X[:300], y[:300], eval_set=fresh).certificate_
        )


class Lazy:
    def __init__(self, n_rows):
        self.n_rows = n_rows

    def __len__(self):
        return self.n_rows

    def __getitem__(self, row):
        raise AssertionError("no row should be loaded")


class Unpicklable:
    def __reduce__(self):
        raise TypeError("it holds a file")


def test_containers_that_cannot_be_read_are_named(rows):
    from catboost import Pool

    X, y = rows
    towns = Pool([["a"], ["b"]] * 20, [0, 1] * 20, cat_features=[0])
    for value in (towns, Lazy(40)):
        search = DDWUBSelector(Column()).fit(X, y, eval_set=value)
        assert "`eval_set` could not be read" in str(search.certificate_)
    search = DDWUBSelector(DummyClassifier()).fit([Unpicklable() for _ in y], y)
    assert "could not be read out of their container" in str(search.certificate_)


def test_the_fingerprint_does_not_depend_on_how_values_are_stored():
    columns = {
        "x": np.arange(40) / 8,
        "town": [None, "a", "b", "é"] * 10,
        "day": np.datetime64("2024-01-01", "us") + np.arange(40) * 7 % 40 * np.timedelta64(1, "D"),
        "count": [None, *range(39)],
    }
    frame, y = pd.DataFrame(columns), ["yes", "no"] * 20
    search = DDWUBSelector(DummyClassifier(), cv=[(range(30), range(30, 40))])
    prints = {
        search.fit(X, y).certificate_.fingerprint
        for X in (
            frame,
            frame.convert_dtypes(),
            frame.astype({"day": "M8[ns]"}),
            pl.DataFrame(columns),
        )
    }
    # The same value under every release of pandas.
    assert prints == {"c23a2a95ef46cb4999fc40e867ed27835f42d75ce12bd82e584dbbd667415cf3"}


def with_blank_rows(rng, n_rows):
    """Four rows in ten are all zero and cannot be predicted; the others are easy."""
    X, blank = rng.normal(size=(n_rows, 8)), rng.random(n_rows) < 0.4
    return X * ~blank[:, None], np.where(blank, rng.random(n_rows) < 0.5, X[:, 0] > 0)


@pytest.mark.parametrize("copying", ["a few", "a fifth", "all", "bootstrap", "oversampling"])
def test_natural_repeats_keep_their_weight_beside_copies(copying):
    rng = np.random.default_rng(0)
    X, y = with_blank_rows(rng, 2000)
    origin = {
        "a few": np.r_[:2000, :30],
        "a fifth": np.r_[:2000, :400],
        "all": np.r_[:2000, :2000],
        "bootstrap": rng.integers(2000, size=2000),
        "oversampling": np.r_[:2000, rng.choice(np.flatnonzero(y), 1000)],
    }[copying]
    search = DDWUBSelector(DummyClassifier()).fit(X[origin], y[origin])
    held_out = origin[search.holdout_indices_]
    blank = ~X[held_out].any(axis=1)
    assert scope(search) == [DISTINCT]
    assert bool(search.certificate_.approximate) == (copying != "all")
    assert blank.mean() == pytest.approx(0.4, abs=0.07)
    assert y[held_out[blank]].mean() == pytest.approx(0.5, abs=0.12)
    assert not set(held_out[~blank]) & set(origin[search.train_indices_])


def test_a_double_export_of_few_values_counts_as_the_single_one():
    rng = np.random.default_rng(0)
    X, y = rng.binomial(1, 0.15, (1000, 12)), rng.binomial(1, 0.5, 1000)
    search = DDWUBSelector(DummyClassifier()).fit(np.r_[X, X], np.r_[y, y])
    assert (scope(search), search.certificate_.n_samples) == ([DISTINCT], 250)


def test_a_bootstrap_of_categories_is_known_by_its_index():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(3, size=(600, 7)))
    drawn, search = frame.sample(frac=1, replace=True, random_state=0), DDWUBSelector(Column())
    search.fit(drawn.iloc[:, 1:], drawn[0])
    assert scope(search) == [DISTINCT]
    assert search.certificate_.n_samples == np.ceil(drawn.index.nunique() / 4)
    assert not set(drawn.index[search.holdout_indices_]) & set(drawn.index[search.train_indices_])
    for index in (np.arange(600) % 300, frame[1].to_numpy()):  # labels that repeat by nature
        assert scope(search.fit(frame.iloc[:, 1:].set_axis(index), frame[0])) == []


@pytest.mark.parametrize("n_rows", [400, 15_000])
def test_a_column_of_row_numbers_does_not_hide_copies(n_rows):
    rng = np.random.default_rng(0)
    (X, y), origin = blobs(rng, n_rows), rng.permutation(2 * n_rows) % n_rows
    search = DDWUBSelector(DummyClassifier())
    search.fit(np.c_[1000 + rng.permutation(2 * n_rows), X[origin], X[origin]], y[origin])
    assert (scope(search), search.certificate_.n_samples) == ([DISTINCT], n_rows / 4)
    assert scope(search.fit(np.c_[np.arange(n_rows), X > 0], y)) == []


def test_replicates_with_different_targets_stay_together(rows):
    item = np.repeat(np.arange(400), 3)
    y = np.random.default_rng(1).normal(rows[0][item, 0])
    search = DDWUBSelector(LinearRegression()).fit(rows[0][item], y)
    assert (scope(search), search.certificate_.n_samples) == ([DISTINCT], 100)
    assert not set(item[search.holdout_indices_]) & set(item[search.train_indices_])


def test_one_split_keeps_its_held_out_rows_if_only_the_training_rows_were_copied():
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(1500, 6)), rng.binomial(1, 0.2, 1500)
    origin, cv = np.r_[:1000, :1500], iter([(np.arange(2000), np.arange(2000, 2500))])
    search = DDWUBSelector(DummyClassifier(), cv=cv).fit(X[origin], y[origin])
    assert (scope(search), search.certificate_.n_samples) == ([], 500)
    twice = np.r_[:1000, :1000]
    search.set_params(cv=None).fit(X[twice], y[twice], X_holdout=X[1000:], y_holdout=y[1000:])
    assert (scope(search), search.certificate_.n_samples) == ([], 500)


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_training_rows_are_recognised_with_their_columns_in_another_order(rows, container):
    X, y, search = CONTAINERS[container](rows[0]), rows[1], DDWUBSelector(DummyClassifier())
    seen = {"X_holdout": X[:100][list(X.columns)[::-1]], "y_holdout": y[:100]}
    assert_withheld(lambda: search.fit(X, y, **seen), "also training rows")


@pytest.mark.parametrize("n_days", [60, 2000])
@pytest.mark.parametrize("layout", ["shuffled", "day by day"])
def test_drift_is_found_where_neighbours_in_time_are_apart(layout, n_days):
    rng, search = np.random.default_rng(0), DDWUBSelector(DummyClassifier())
    y = (lfilter([1], [1, -0.9], rng.normal(size=(n_days, 20)), axis=0) > 0).ravel()
    X = pd.DataFrame({"x": rng.random(len(y))}, pd.date_range("2024", periods=n_days).repeat(20))
    if layout == "shuffled":
        order = rng.permutation(len(y))
        X = X.set_axis(pd.date_range("2024", periods=len(y), freq="h")).iloc[order]
        y = y.reshape(n_days, 20).T.ravel()[order]
    assert_withheld(lambda: search.fit(X, y), "sorted by date")
    assert scope(search.fit(X, rng.permutation(y))) == [PERIOD]


def test_odd_columns_do_not_end_the_search(rows):
    for X in [
        pd.DataFrame({"x": rows[0][:, 0], "note": ["2024-01-01", [1, 2], b"\xff", None] * 100}),
        pl.DataFrame({"x": rows[0][:, 0], "key": pl.Series(range(400), dtype=pl.Int128)}),
    ]:
        assert DDWUBSelector(DummyClassifier()).fit(X, rows[1]).certificate_.n_samples == 100


def test_a_few_repeats_change_no_claim_but_more_do():
    X, y = blobs(np.random.default_rng(0), 5000)
    search = DDWUBSelector(DummyClassifier())
    for n_repeats, expected in [(1, []), (7, []), (8, [DISTINCT])]:
        origin = np.r_[:5000, :n_repeats]
        assert scope(search.fit(X[origin], y[origin])) == expected


def test_popular_records_are_not_counted_once():
    rng = np.random.default_rng(0)
    (X, y), origin = blobs(rng, 2000), np.arange(2000)
    popular = rng.random(2000) < 0.3
    origin[popular] = rng.integers(40, size=popular.sum())
    search = DDWUBSelector(DummyClassifier())
    assert_withheld(lambda: search.fit(X[origin], y[origin]), "popular records")
    search.set_params(assume_iid=True).fit(X[origin], y[origin])
    assert (scope(search), search.certificate_.n_samples) == ([], 500)


def test_a_row_that_a_small_bootstrap_draws_six_times_is_not_popular(rows):
    origin = np.r_[:400, :100, [0] * 4]
    search = DDWUBSelector(DummyClassifier()).fit(rows[0][origin], rows[1][origin])
    assert scope(search) == [DISTINCT]


@pytest.mark.parametrize("clock", ["fractional year", "%m/%d/%Y", "%b %Y"])
def test_drift_is_found_by_any_clock(clock):
    rng, months = np.random.default_rng(0), pd.date_range("1950", periods=600, freq="MS")
    X = pd.DataFrame({"date": months.strftime(clock) if "%" in clock else np.arange(600) / 12})
    y, search = rng.integers(2, size=30).repeat(20), DDWUBSelector(DummyClassifier())
    assert_withheld(lambda: search.fit(X, y), "sorted by date")
    assert scope(search.fit(X, rng.permutation(y))) == [PERIOD]


@pytest.fixture
def visits():
    rng, patient = np.random.default_rng(0), np.arange(60).repeat(6)
    X = pd.DataFrame({"x": rng.normal(size=360), "patient": patient})
    return X, rng.integers(2, size=60)[patient]


def test_a_column_of_subjects_is_named_whoever_chose_the_held_out_rows(visits):
    (X, y), search = visits, DDWUBSelector(DummyClassifier())
    X_train, X_holdout, y_train, y_holdout = ms.train_test_split(X, y, random_state=0)
    for fit in [
        lambda: search.fit(X, y),
        lambda: search.fit(pl.DataFrame(X.to_dict("list")), y),
        lambda: search.fit(X.set_index("patient"), y),
        lambda: search.fit(X[["x"]].to_numpy(), pd.Series(y, X["patient"])),
        lambda: search.fit(X_train, y_train, X_holdout=X_holdout, y_holdout=y_holdout),
        lambda: DDWUBSelector(FrozenEstimator(DummyClassifier().fit(X, y))).fit(X, y),
    ]:
        assert_withheld(fit, "'patient' look like subjects")
    assert search.fit(X, y, groups=X["patient"]).certificate_.n_samples == 15


@pytest.mark.filterwarnings("ignore:.*subgroup")
def test_a_column_that_is_passed_as_subgroups_is_a_stratum():
    rng, site = np.random.default_rng(0), np.arange(1200) % 12
    X = pd.DataFrame({"x": rng.normal(size=1200), "site": site})
    y, search = rng.random(1200) < site / 12, DDWUBSelector(DummyClassifier())
    assert_withheld(lambda: search.fit(X, y), "'site'")
    assert_withheld(lambda: search.fit(X, y, subgroups=X["x"] > 0), "'site'")
    for subgroups in (X["site"], X[["site"]], {"place": site.astype(str)}, site.tolist()):
        assert search.fit(X, y, subgroups=subgroups).certificate_.n_samples == 300
    given = {"X_holdout": X[905:], "y_holdout": y[905:], "subgroups": site[905:]}
    assert search.fit(X[:905], y[:905], **given).certificate_.n_samples == 295


def test_copies_of_a_row_are_not_a_subject(rows):
    X = pd.DataFrame(rows[0]).add_prefix("x").assign(customer_id=7 * np.arange(400))
    origin = np.arange(400).repeat(2)
    search = DDWUBSelector(DummyClassifier()).fit(X.iloc[origin], rows[1][origin])
    assert scope(search) == [DISTINCT]


def test_assume_iid_skips_the_checks_that_guess_and_is_an_assumption(rows, visits):
    (X, y), search = rows, DDWUBSelector(DummyClassifier(), assume_iid=True)
    for table, target in [
        (np.r_[X, X], np.r_[y, y]),
        SMOTE(random_state=0).fit_resample(*blobs(np.random.default_rng(0), 500, 0.2)),
        visits,
        (pd.DataFrame(X, pd.date_range("2024", periods=400)), np.sort(y)),
    ]:
        certificate = search.fit(table, target).certificate_
        assert (scope(search), certificate.n_samples) == ([], np.ceil(len(target) / 4))
        assert any("assume_iid=True" in assumption for assumption in certificate.assumptions)
        assert certificate.fingerprint
    assert "assume_iid" not in str(DDWUBSelector(DummyClassifier()).fit(X, y).certificate_)


def test_assume_iid_leaves_the_checks_that_know(rows):
    (X, y), search = rows, DDWUBSelector(Column(), assume_iid=True)
    assert_withheld(lambda: search.fit(X, y, eval_set=[(X, y)]), "eval_set")
    assert_withheld(lambda: search.fit(X, y, X_holdout=X[:99], y_holdout=y[:99]), "also training")
    assert_withheld(lambda: make_pipeline(PCA(), search).fit(X, y)[-1], "PCA")
    inner = DDWUBSelector(KNeighborsClassifier(), assume_iid=True)
    (search,) = BaggingClassifier(inner, 1, random_state=0).fit(X, y).estimators_
    assert scope(search) == [DISTINCT]


def test_copies_of_one_class_make_the_claim_approximate():
    X, y = blobs(np.random.default_rng(0), 400)
    search = DDWUBSelector(DummyClassifier())
    for extra, is_approximate in [(np.flatnonzero(y), True), (np.arange(200), False)]:
        origin = np.r_[:400, extra]
        assert scope(search.fit(X[origin], y[origin])) == [DISTINCT]
        assert ("approximate" in search.certificate_.claim) == is_approximate
