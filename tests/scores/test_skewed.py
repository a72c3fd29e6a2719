"""The losses for skewed targets, and the value without the cap that goes with any capped score."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import GammaRegressor, LinearRegression
from sklearn.tree import DecisionTreeRegressor

from sklearn_ddwub import Certificate, DDWUBSelector, certify_predictions
from sklearn_ddwub._scores import choose_objective
from sklearn_ddwub.exceptions import NotCertifiedError
from sklearn_ddwub.losses import AbsoluteError, CappedR2, CustomLoss, LogLoss, SquaredError


def negated(metric, **options):
    return metrics.make_scorer(metric, greater_is_better=False, **options)


SCORERS = {
    name: metrics.get_scorer(f"neg_{name}")
    for name in (
        *("mean_squared_log_error", "root_mean_squared_log_error"),
        *("mean_poisson_deviance", "mean_gamma_deviance"),
    )
}
SCORERS["pinball"] = negated(metrics.mean_pinball_loss, alpha=0.9)
SCORERS["tweedie"] = negated(metrics.mean_tweedie_deviance, power=1.5)
VARIANTS = SCORERS | {
    **{f"pinball {a}": negated(metrics.mean_pinball_loss, alpha=a) for a in (0, 1)},
    **{f"tweedie {p}": negated(metrics.mean_tweedie_deviance, power=p) for p in (-1, 0, 3)},
}
each_scorer = pytest.mark.parametrize("scorer", SCORERS.values(), ids=SCORERS)
each_variant = pytest.mark.parametrize("scorer", VARIANTS.values(), ids=VARIANTS)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(800, 2))
Y = RNG.gamma(2, np.exp(1 + X[:, 0]))
TREE, GRID = DecisionTreeRegressor(random_state=0, min_samples_leaf=20), {"max_depth": [1, 4]}


def objective_for(scorer, y_train):
    return choose_objective(loss=None, scorer=scorer, task="regressor", y_train=np.array(y_train))


def by_sklearn(scorer, y, predicted):
    echo = LinearRegression()
    echo.predict = lambda X: X
    echo.predict.__name__ = "predict"
    return -scorer(echo, np.array(predicted), np.array(y))


@each_variant
@settings(max_examples=8, deadline=None, derandomize=True)
@given(rows=st.lists(st.tuples(st.floats(0.5, 20), st.floats(0.5, 20)), min_size=1, max_size=9))
def test_below_the_cap_the_value_is_scikit_learn_s(scorer, rows):
    y, predicted = np.transpose(rows)
    measured = objective_for(scorer, [1e-20, 1e4]).measure(y, predicted, classes=None)
    assert measured.risk == pytest.approx(by_sklearn(scorer, y, predicted), abs=1e-7)
    assert measured.uncapped is None


@each_variant
def test_the_default_cap_is_the_largest_training_loss_of_a_constant(scorer):
    objective, y = objective_for(scorer, Y[:30]), Y[:30]
    constant = np.expm1(np.log1p(y).mean()) if "log" in objective.criterion.name else y.mean()
    largest = max(by_sklearn(scorer, [each], [constant]) for each in y)
    assert largest <= objective.risk_of_mean(objective.criterion.cap) <= 1.021 * largest
    assert objective_for(scorer, [0.1] * 3).criterion.cap == 1
    best = min(by_sklearn(scorer, y, np.full(30, each)) for each in y[::3])
    assert objective.constant_risk(y) <= best + 1e-9


@each_variant
@pytest.mark.filterwarnings("error")
def test_a_prediction_that_scikit_learn_refuses_reaches_the_cap(scorer):
    objective = objective_for(scorer, Y)
    for predicted in (-np.inf, -1e308, -2.0, -1.0, -0.5, -0.0, 0.0, 1e-320, 1e308, np.inf):
        arguments = np.array([3.0]), np.array([predicted])
        measured = objective.measure(*arguments, classes=None)
        assert 0 <= measured.risk <= measured.upper_limit(0.05) < np.inf
        assert objective.uncapped_risk(*arguments, classes=None) >= measured.risk - 1e-9
        try:
            with np.errstate(all="ignore"):
                by_sklearn(scorer, *arguments)
        except ValueError:
            has_limit = predicted == 0 and getattr(objective.criterion, "power", 0) < 0
            assert has_limit or (measured.share_at_high, measured.uncapped) == (1, "inf")


@pytest.mark.parametrize("name", ["mean_poisson_deviance", "tweedie"])
def test_a_target_of_0_is_allowed_and_predicting_it_costs_nothing(name):
    objective = objective_for(SCORERS[name], Y)
    losses = objective.row_losses(objective.prepare([0, 0]), [0, 2], classes=None)
    assert losses.tolist() == pytest.approx([0, by_sklearn(SCORERS[name], [0], [2])])


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("mean_squared_log_error", -1, "above -1, but y holds -1"),
        ("mean_poisson_deviance", -0.5, "of at least 0, but y holds -0.5"),
        ("mean_gamma_deviance", 0, "above 0, but y holds 0"),
    ],
)
@pytest.mark.parametrize("row", [0, -1])
def test_a_target_outside_the_domain_is_refused_before_any_fit(name, target, message, row):
    y = Y.copy()
    y[row] = target
    search = DDWUBSelector(TREE, {"max_depth": ["unfit"]}, scoring=SCORERS[name])
    with pytest.raises(ValueError, match=message):
        search.fit(X[:600], y[:600], X_holdout=X[600:], y_holdout=y[600:])


@each_scorer
@pytest.mark.parametrize("groups", [None, np.arange(800) // 2])
def test_it_is_certified_with_folds_a_baseline_subgroups_and_other_scores(scorer, groups):
    search = DDWUBSelector(
        TREE,
        GRID,
        scoring={"own": scorer, "other": SCORERS["pinball"]},
        refit="own",
        cv=3,
        baseline=DummyRegressor(),
        random_state=0,
    ).fit(X, Y, groups=groups, subgroups=X[:, 1] > 0)
    found, rows = search.certificate_, search.holdout_indices_
    assert found.other_score is None
    assert Certificate.from_json(found.to_json()).verify() == found
    assert pickle.loads(pickle.dumps(search)).certificate_ == found
    uncapped = found.evidence.selected.uncapped or found.empirical_risk
    assert uncapped == pytest.approx(-scorer(search.best_estimator_, X[rows], Y[rows]))
    assert found.empirical_risk < found.risk_upper_bound
    assert found.deciding.criterion.cap <= objective_for(scorer, np.delete(Y, rows)).criterion.cap
    assert "RMSE" not in str(found)
    assert "cap=" not in str(found)
    [gain] = [claim for claim in found.other_claims if claim.versus]
    assert gain.bound < gain.observed > 0


@each_scorer
def test_folds_lower_the_cap_of_a_good_model(scorer):
    signs = np.sign(X)
    y = np.exp(signs[:, 0] + 0.01 * X[:, 1])
    plain, folded = (
        DDWUBSelector(TREE, GRID, scoring=scorer, cv=cv, random_state=0).fit(signs, y).certificate_
        for cv in (None, 3)
    )
    assert folded.deciding.criterion.cap < plain.deciding.criterion.cap / 2


@pytest.mark.parametrize(
    "options", [{}, {"cv": 3}, {"cv": 3, "race": True}, {"require": {"r2": -100}}]
)
def test_the_cap_does_not_hide_a_wild_prediction_from_the_choice(options):
    x = X[:, :1].copy()
    y = np.exp(x[:, 0] + 0.1 * X[:, 1])
    x[[0, -1]] = -12  # the smooth model is the better one on every other row
    y[[0, -1]] = 1
    smooth = FrozenEstimator(GammaRegressor(alpha=0).fit(x[1:-1], y[1:-1]))
    steps = DecisionTreeRegressor(max_depth=1)
    scorer = SCORERS["mean_gamma_deviance"]
    search = DDWUBSelector([smooth, steps], scoring=scorer, random_state=0, **options)
    search.fit(x[:400], y[:400], X_holdout=x[400:], y_holdout=y[400:])
    assert search.best_index_ == 1
    found = search.certificate_
    assert found.deciding.criterion.per_row(y, smooth.predict(x)).mean() < found.empirical_risk


def test_a_cap_that_is_set_is_kept():
    loss = objective_for(SCORERS["pinball"], Y[:30]).criterion
    assert certify_predictions(Y, Y / 2, loss=loss).deciding.criterion == loss


@each_scorer
def test_a_requirement_is_in_its_own_units_and_must_hold_without_the_cap(scorer):
    def search(value, y=Y):
        selector = DDWUBSelector(TREE, GRID, loss=SquaredError(cap=1e4), require={scorer: -value})
        return selector.fit(X[:400], y[:400], X_holdout=X[400:], y_holdout=y[400:])

    objective = objective_for(scorer, Y[:400])
    value = objective.risk_of_mean(objective.criterion.cap) * 0.6
    found = search(value)
    [claim] = found.certificate_.other_claims
    assert claim.bound == value
    observed = claim.measurements[0].uncapped or claim.observed
    assert observed == pytest.approx(-scorer(found.best_estimator_, X[400:], Y[400:]))
    with pytest.warns(match="without the cap"), pytest.raises(NotCertifiedError):
        search(value, np.append(Y[:-1], 1e100)).certificate_  # noqa: B018


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cv", [None, 3])
def test_a_model_with_negative_predictions_gets_a_finite_bound(cv):
    scoring = "neg_mean_poisson_deviance"
    search = DDWUBSelector([LinearRegression(), TREE], scoring=scoring, cv=cv, random_state=0)
    assert search.fit(X, Y).best_index_ == 1
    search = DDWUBSelector([LinearRegression()], scoring=["r2", scoring], refit="r2", cv=cv)
    found = search.fit(X, Y).certificate_
    assert np.isfinite(found.other_claims[0].bound)
    assert "(infinity without the cap)" in str(Certificate.from_json(found.to_json()).verify())


def test_several_outputs_are_certified_where_scikit_learn_takes_a_plain_mean():
    y = np.column_stack([Y, Y[::-1]])
    for name, scorer in SCORERS.items():
        objective = objective_for(scorer, 10 * y)
        assert objective.is_the_score == (name in ("mean_squared_log_error", "pinball"))
        if objective.is_the_score:
            risk = objective.uncapped_risk(y, y[::-1], classes=None)
            assert risk == pytest.approx(by_sklearn(scorer, y, y[::-1]))
        else:
            with pytest.raises(ValueError, match="with several outputs"):
                certify_predictions(y, {"model": y}, scoring=scorer)


@pytest.mark.parametrize(
    "scorer",
    [
        negated(metrics.mean_pinball_loss, alpha=90),
        negated(metrics.mean_tweedie_deviance, power=0.5),
    ],
)
def test_a_setting_outside_its_range_is_refused(scorer):
    with pytest.raises(ValueError, match="needs a"):
        objective_for(scorer, Y)


def test_without_training_rows_the_advice_works():
    def deviance(y_true, y_pred):
        return np.minimum(2 * (np.log(y_pred / y_true) + y_true / y_pred - 1), 50)

    model, scoring = FrozenEstimator(DummyRegressor().fit(X, Y)), "neg_mean_gamma_deviance"
    for call in (
        lambda **options: certify_predictions(Y, model.predict(X), **options),
        lambda **options: DDWUBSelector([model], **options).fit(X, Y).certificate_,
    ):
        with pytest.raises(ValueError, match=r"loss=CustomLoss\(function, \(0, cap\)\)"):
            call(scoring=scoring)
        found = call(loss=CustomLoss(deviance, (0, 50)))
        assert found.empirical_risk == pytest.approx(-metrics.get_scorer(scoring)(model, X, Y))


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        (AbsoluteError(cap=0.5), metrics.mean_absolute_error),
        (SquaredError(cap=0.25, root=True), metrics.root_mean_squared_error),
        (CappedR2(cap=0.5, constant=0.5), metrics.r2_score),
        (LogLoss(cap=1), metrics.log_loss),
    ],
)
def test_every_report_shows_the_uncapped_value_where_a_row_reached_the_cap(loss, metric):
    y = np.arange(200) % 2
    close = abs(y - 0.1)
    assert "without the cap" not in str(certify_predictions(y, close, loss=loss))
    predicted = np.where(np.arange(200) < 14, 1 - close, close)
    found = certify_predictions(y, predicted, loss=loss, subgroups=np.arange(200) < 50)
    found = Certificate.from_json(found.to_json()).verify()
    assert found.deciding.value(found.evidence.selected.uncapped) == pytest.approx(
        metric(y, predicted)
    )
    for report in (str(found), found.to_markdown(), found._repr_html_()):
        for rows in (slice(None), slice(50)):
            value = f"{metric(y[rows], predicted[rows]):#.4g}".rstrip("0")
            assert value in report
        assert "without the cap" in report


@pytest.mark.simulation
@each_scorer
def test_the_bound_covers_the_capped_risk_and_the_held_out_value_does_not(scorer):
    objective, predicted = objective_for(scorer, Y[:100]), np.exp(1 + X[:, 0]) - 0.5
    truth = objective.measure(Y, predicted, classes=None).risk
    rows = np.random.default_rng(1).integers(800, size=(60, 150))
    samples = [objective.measure(Y[each], predicted[each], classes=None) for each in rows]
    assert np.mean([each.upper_limit(0.05) < truth for each in samples]) <= 0.1
    assert np.mean([each.risk < truth for each in samples]) > 0.3
