"""The code around a selector cannot make it certify rows, or a rival, other than it says."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn import preprocessing as pp
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_ddwub import DDWUBSelector, NotCertifiedWarning, make_certified_pipeline
from sklearn_ddwub._leaks.models import _overlap

from .test_leaks import assert_withheld

pytestmark = pytest.mark.filterwarnings("error::sklearn_ddwub.NotCertifiedWarning")


def noise(n=400, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 3)), rng.integers(2, size=n)


def spikes(n=300, seed=0):
    """Two columns tell the class, and each row has a large value in one of 200 others."""
    rng = np.random.default_rng(seed)
    y, rare = rng.integers(2, size=n), np.eye(200)[rng.integers(200, size=n)]
    return np.c_[rng.normal(4 * y, size=(2, n)).T, rare * rng.uniform(100, 300, (n, 1))], y


def with_gaps(X):
    return np.where(np.random.default_rng(1).random(X.shape) < 0.02, np.nan, X)


@pytest.mark.parametrize(
    ("scaler", "container"),
    [
        (pp.StandardScaler(), np.asarray),
        (pp.StandardScaler(), with_gaps),
        (pp.StandardScaler(with_mean=False), sparse.csr_matrix),
        (pp.MinMaxScaler().set_output(transform="pandas"), pd.DataFrame),
        (pp.MinMaxScaler(), np.negative),
        (pp.MaxAbsScaler(), sparse.csc_array),
        (make_column_transformer((pp.MaxAbsScaler(), slice(2, None))), np.float32),
    ],
)
def test_scale_that_held_out_rows_set_gives_no_number(scaler, container):
    (X, y), pipeline = spikes(), make_pipeline(scaler, DDWUBSelector(DummyClassifier()))
    assert_withheld(lambda: pipeline.fit(container(X), y)[-1], "scale.*make_certified_pipeline")
    assert pipeline.fit(container(X[:, :2] @ np.ones((2, 4))), y)[-1].certificate_.approximate


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_scale_is_judged_on_all_rows_of_a_long_table(container):
    X, y = noise(12_000)
    search = DDWUBSelector(DummyClassifier(), cv=[(range(9000), range(9000, 12_000))])
    pipeline = make_pipeline(pp.MaxAbsScaler(), search)
    assert pipeline.fit(container(X), y)[-1].certificate_.approximate
    X[-20:, 1] = 1000
    assert_withheld(lambda: pipeline.fit(container(X), y)[-1], "took the scale")
    X[2, 1] = 900  # one training row is enough to set that scale
    assert pipeline.fit(container(X), y)[-1].certificate_.approximate


def test_scaler_inside_the_selector_is_true_on_rare_large_values():
    search = make_certified_pipeline(pp.MinMaxScaler(), DDWUBSelector(SVC())).fit(*spikes())
    assert 0.1 < 1 - search.score(*spikes(1000, seed=1)) < search.risk_upper_bound_


@pytest.mark.parametrize(
    "step",
    [
        pp.RobustScaler(),
        pp.StandardScaler(with_std=False),
        make_column_transformer((pp.StandardScaler(), [0, 1]), remainder="passthrough"),
    ],
)
def test_large_values_that_set_no_scale_do_no_harm(step):
    pipeline = make_pipeline(step, DDWUBSelector(DummyClassifier())).fit(*spikes())
    assert pipeline[-1].certificate_.approximate


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits, load_wine])
def test_usual_tables_keep_their_certificate_behind_a_scaler(load):
    pipeline = make_pipeline(pp.StandardScaler(), DDWUBSelector(DummyClassifier()))
    assert pipeline.fit(*load(return_X_y=True))[-1].certificate_.approximate


def test_scale_is_judged_before_frozen_candidates_too():
    frozen = FrozenEstimator(DummyClassifier().fit(*spikes(seed=1)))
    pipeline = make_pipeline(pp.MinMaxScaler(), DDWUBSelector(frozen))
    assert_withheld(lambda: pipeline.fit(*spikes())[-1], "MinMaxScaler took the scale")


@pytest.mark.parametrize("cv", ["prefit", 2])
@pytest.mark.parametrize(
    ("stack", "base", "final"),
    [
        (StackingClassifier, DecisionTreeClassifier, LogisticRegression),
        (StackingRegressor, DecisionTreeRegressor, Ridge),
    ],
)
def test_final_estimator_of_a_stack_gives_no_number(stack, base, final, cv):
    X, y = noise()
    model = stack([("tree", base(random_state=0).fit(X, y))], DDWUBSelector(final()), cv=cv)
    assert_withheld(lambda: model.fit(X, y).final_estimator_, stack.__name__)


def test_selector_is_found_deep_in_a_final_estimator():
    final = make_pipeline(pp.Normalizer(), DDWUBSelector(LogisticRegression()))
    stack = StackingClassifier([("svc", SVC())], final, cv=2)
    assert_withheld(lambda: stack.fit(*noise()).final_estimator_[-1], "final estimator")


def test_base_estimator_of_a_stack_is_certified_as_if_alone():
    search = DDWUBSelector(LogisticRegression())
    stack = StackingClassifier([("search", search)], cv=2).fit(*noise()).fit(*noise())
    assert stack.estimators_[0].bounds_ == search.fit(*noise()).bounds_


def nearest(grid=None, **settings):
    return DDWUBSelector(KNeighborsClassifier(1), grid, **settings)


def frozen_fit(model):
    return lambda X, y: FrozenEstimator(model.fit(X, y))


EARLIER = {
    "plain": frozen_fit(nearest()),
    "without a hold-out": frozen_fit(nearest(holdout=None, cv=2)),
    "saved": lambda X, y: FrozenEstimator(pickle.loads(pickle.dumps(nearest().fit(X, y)))),
    "behind a scaler": frozen_fit(make_pipeline(pp.StandardScaler(), nearest())),
    "calibrated": frozen_fit(CalibratedClassifierCV(nearest(), cv=2)),
    "searched": frozen_fit(GridSearchCV(nearest(), {"delta": [0.1]}, cv=2)),
    "in a vote": frozen_fit(VotingClassifier([("nearest", nearest())])),
    "in a pipeline": lambda X, y: make_pipeline("passthrough", frozen_fit(nearest())(X, y)),
    "frozen twice": lambda X, y: frozen_fit(DDWUBSelector(frozen_fit(nearest())(X, y)))(
        *noise(seed=2)
    ),
}


@pytest.mark.parametrize("name", EARLIER)
def test_frozen_selector_needs_rows_that_it_has_not_seen(name):
    X, y = noise()
    earlier = EARLIER[name](X[:300], y[:300])
    for search in (DDWUBSelector(earlier), DDWUBSelector(SVC(), baseline=("old", earlier))):
        assert_withheld(lambda search=search: search.fit(X, y), "frozen DDWUBSelector")
        assert search.fit(*noise(seed=1)).risk_upper_bound_ > 0.45


def test_rows_that_chose_a_winner_are_not_new_to_it():
    X, y = noise()
    alone, chosen = nearest().fit(X, y), nearest({"n_neighbors": [1, 3]}).fit(X, y)
    rows = alone.holdout_indices_
    assert DDWUBSelector(FrozenEstimator(alone)).fit(X[rows], y[rows]).risk_upper_bound_ > 0.45
    again, rows = DDWUBSelector(FrozenEstimator(chosen)), chosen.holdout_indices_
    assert_withheld(lambda: again.fit(X[rows], y[rows]), "chose its model")
    own = noise(100, seed=1)
    chosen.fit(X, y, X_holdout=own[0], y_holdout=own[1])
    assert_withheld(lambda: again.fit(*own), "chose its model")


def test_fitted_selector_that_is_not_frozen_is_trained_anew():
    search = DDWUBSelector(SVC(), baseline=nearest().fit(*noise())).fit(*noise())
    assert search.risk_upper_bound_ > 0.45


def test_selector_that_was_saved_without_a_digest_is_only_remarked_on():
    earlier = nearest().fit(*noise())
    del earlier._rows_digest
    assert "not checked" in str(DDWUBSelector(FrozenEstimator(earlier)).fit(*noise()).certificate_)


def test_digest_is_small_and_still_knows_a_large_table():
    X, y = noise(40_000)
    earlier = DDWUBSelector(DummyClassifier()).fit(X, y)
    assert type(earlier._rows_digest) is bytes
    assert len(earlier._rows_digest) <= 80_000
    with pytest.warns(NotCertifiedWarning, match="frozen DDWUBSelector"):
        DDWUBSelector(FrozenEstimator(earlier)).fit(np.float32(X[:200]), y[:200])


def test_discrete_rows_are_told_from_their_natural_repeats():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abcdef"), size=(3000, 3)))
    y = rng.integers(2, size=3000)
    model = make_pipeline(pp.OneHotEncoder(), DecisionTreeClassifier(random_state=0))
    again = DDWUBSelector(FrozenEstimator(DDWUBSelector(model).fit(X[:1500], y[:1500])))
    assert again.fit(X[1500:], y[1500:]).risk_upper_bound_ > 0.45
    assert_withheld(lambda: again.fit(X[:1500], y[:1500]), "frozen DDWUBSelector")


@pytest.mark.parametrize("n_values", [1, 2, 30, 1000, 100_000])
@pytest.mark.parametrize("sizes", [(5, 5), (300, 300), (50, 2000), (2000, 50)])
def test_independent_samples_do_not_overlap(n_values, sizes):
    rng = np.random.default_rng(0)
    for power in (1, 1, 4, 4):
        assert not _overlap(*((n_values * rng.random(n) ** power).astype(np.uint64) for n in sizes))


def gain(search):
    return search.certificate_.claims["observed"].iloc[-1]


def badly_scaled():
    X, _ = noise()
    return X * [1, 1e4, 1], X[:, 0] > 0


@pytest.mark.parametrize("baseline", [SVC(), ("the old one", SVC())])
def test_trained_baseline_gets_the_steps(baseline):
    selector = DDWUBSelector(SVC(), baseline=baseline)
    search = make_certified_pipeline(pp.StandardScaler(), selector).fit(*badly_scaled())
    assert gain(search) == 0
    assert ("the old one" in str(search.certificate_)) == isinstance(baseline, tuple)
    assert selector.baseline is baseline


@pytest.mark.parametrize("name", [None, "in use"])
def test_frozen_baseline_takes_the_raw_rows(name):
    X, y = badly_scaled()
    frozen = FrozenEstimator(DecisionTreeClassifier().fit([[4, 0, 0], [6, 0, 0]], [False, True]))
    selector = DDWUBSelector(DummyClassifier(), baseline=(name, frozen) if name else frozen)
    search = make_certified_pipeline(pp.StandardScaler(), selector).fit(X + 5, y)
    assert gain(search) == pytest.approx(-search.empirical_risk_)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_a_baseline_behind_the_steps(routing):
    X, y = badly_scaled()
    weights = np.where(y, 1, 1e-6)  # so that both models always predict True
    with config_context(enable_metadata_routing=routing):
        scaler, model, baseline = pp.MinMaxScaler(), SVC(), LogisticRegression()
        if routing:
            model.set_fit_request(sample_weight="weights")
            baseline.set_fit_request(sample_weight="weights")
        search = make_certified_pipeline(scaler, DDWUBSelector(model, baseline=baseline))
        search.fit(X, y, **{"weights" if routing else "svc__sample_weight": weights})
    assert search.empirical_risk_ > 0.3
    assert gain(search) == 0


def test_baseline_is_spared_parameters_that_it_does_not_take():
    selector = DDWUBSelector(SVC(), baseline=KNeighborsClassifier())
    search = make_certified_pipeline(pp.StandardScaler(), selector)
    assert abs(gain(search.fit(*badly_scaled(), svc__sample_weight=np.ones(400)))) < 0.1


INDEXES = [
    pd.RangeIndex(400),
    pd.Index([f"row {i}" for i in range(400)]),
    pd.MultiIndex.from_product([range(200), ["a", "b"]]),
    pd.Index(np.arange(400) // 2),
]


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("name", ["groups", "subgroups"])
def test_columns_in_another_order_are_refused(name, index):
    X, y = noise()
    column = pd.Series(np.arange(400) % (200 if name == "groups" else 3), index)
    search = DDWUBSelector(DummyClassifier())
    for rows, side in [((pd.DataFrame(X, index), y), "X"), ((X, pd.Series(y, index)), "y")]:
        with pytest.raises(ValueError, match=f"`{name}` has the index of {side} in another order"):
            search.fit(*rows, **{name: column[::-1]})
    for fine in (column, column[::-1].to_numpy(), column.set_axis(range(900, 500, -1))):
        assert search.fit(pd.DataFrame(X, index), y, **{name: fine}).risk_upper_bound_ < 1


@pytest.mark.parametrize("wrap", [pd.Series.to_frame, lambda column: {"site": column}])
def test_subgroups_follow_the_index_of_x_holdout(wrap):
    (X, y), (X_new, y_new) = noise(), noise(seed=1)
    X, site = pd.DataFrame(X), pd.Series(np.arange(400) % 3)
    own = {"X_holdout": pd.DataFrame(X_new)[::-1], "y_holdout": y_new}
    search = DDWUBSelector(DummyClassifier())
    with pytest.raises(ValueError, match="index of X_holdout in another order"):
        search.fit(X, y, **own, subgroups=wrap(site))
    assert len(search.fit(X, y, **own, subgroups=wrap(site[::-1])).certificate_.claims) == 4
