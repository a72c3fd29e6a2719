"""The race: blocks of a fold for any score, and a sample and one fold on large data."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import f1_score, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._fit import race
from sklearn_ddwub._search import Rows
from sklearn_ddwub.losses import CustomLoss

from .models import assert_same_results, noisy_copies

RISKS = np.linspace(0.45, 0.05, 12)
GRID = {"column": range(12)}
FITS = []


class Counted(ClassifierMixin, BaseEstimator):
    """Answers with one feature, and notes the targets of each fit. It can refuse some sizes."""

    def __init__(self, column=0, refused=()):
        self.column = column
        self.refused = refused

    def fit(self, X, y, sample_weight=None):
        FITS.append((self.column, np.asarray(y)))
        assert sample_weight is None or len(sample_weight) == len(y)
        if len(y) in self.refused:
            raise ValueError("the wrong number of rows")
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X):
        return X[:, self.column]

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


def sizes():
    """Count the fits so far by their rows, to the nearest 500."""
    return Counter(500 * round(len(y) / 500) for _, y in FITS)


def racing(estimator=None, grid=GRID, **options):
    return DDWUBSelector(estimator or Counted(), grid, **{"cv": 5, "race": True} | options)


def n_scored(search):
    columns = [search.cv_results_[f"split{k}_test_score"] for k in range(search.n_splits_)]
    return np.isfinite(columns).sum(axis=1).tolist()


@pytest.fixture(autouse=True)
def no_fits_yet():
    FITS.clear()


@pytest.fixture(scope="module")
def large():
    return noisy_copies(np.random.default_rng(0), 20_000, RISKS)


@pytest.fixture(scope="module")
def small():
    return noisy_copies(np.random.default_rng(0), 1200, RISKS)


def hits(model, X, y):
    return np.sum(model.predict(X) == y)


@pytest.mark.parametrize("scoring", [None, "roc_auc", hits], ids=["accuracy", "AUC", "callable"])
def test_large_data_take_a_sample_and_one_fold(large, scoring):
    search = racing(scoring=scoring).fit(*large)
    assert sizes() == {1500: 12, 12_000: 8, 15_000: 1}
    assert n_scored(search) == [8, 0, 0, 0, 0]
    results = search.cv_results_
    assert search.best_index_ == 11
    assert search.best_score_ == results["split0_test_score"][11] == results["mean_test_score"][11]
    assert results["rank_test_score"].tolist() == [9] * 4 + list(range(8, 0, -1))
    assert not results["failed"].any()
    assert search.risk_upper_bound_ < 0.07


def test_one_row_fewer_and_the_race_runs_every_fold(large):
    assert min(n_scored(racing().fit(large[0][1:], large[1][1:]))) > 0


def test_no_held_out_row_is_screened_on(large):
    (X, y), seen = large, set()
    X = np.column_stack([X, np.random.default_rng(0).permutation(len(y))])

    def spy(model, X, y):
        seen.update(X[:, -1])
        return model.score(X, y)

    search = racing(scoring=spy).fit(X, y)
    assert len(seen) > 3000 + 1500
    assert seen <= set(X[search.train_indices_, -1])


def test_held_out_labels_do_not_change_the_sample(large, monkeypatch):
    monkeypatch.setattr("sklearn_ddwub._fit.plan.split_seed", lambda *_, **__: 4)
    (X, y), samples = large, []
    for label in (0, 1):
        FITS.clear()
        assert 0 in racing().fit(X, np.r_[label, y[1:]]).holdout_indices_
        samples.append(FITS[0][1])
    assert np.array_equal(*samples)


def test_at_most_two_finalists_follow_one_fold():
    search = racing().fit(*noisy_copies(np.random.default_rng(0), 20_000, [0.3] * 12))
    assert np.isfinite(search.cv_results_["holdout_risk"]).sum() == 2


def test_without_a_holdout_the_fold_is_grid_searchs_first(large):
    search = racing(holdout=None).fit(*large)
    assert sizes() == {2000: 12, 16_000: 8, 20_000: 1}
    theirs = GridSearchCV(Counted(11), {}).fit(*large).cv_results_
    assert search.best_score_ == theirs["split0_test_score"][0]


def test_a_given_loss_screens_and_not_the_accuracy(large):
    agreement = CustomLoss(lambda y, predicted: 1.0 * (y == predicted), (0, 1))
    assert racing(loss=agreement).fit(*large).best_index_ == 0


def test_few_candidates_are_not_screened(large):
    racing(grid={"column": range(4, 12)}).fit(*large)
    assert sizes() == {12_000: 8, 15_000: 1}


def test_a_rare_class_enlarges_the_sample_or_rules_it_out(large):
    X, y = large
    order = np.random.default_rng(1).permutation(len(y))
    search = racing(scoring="roc_auc").fit(X, (order < 400).astype(int))
    assert {(len(y) // 500, y.sum() // 2) for _, y in FITS[:12]} == {(5, 25)}
    assert n_scored(search) == [8, 0, 0, 0, 0]
    FITS.clear()
    assert min(n_scored(search.fit(X, (order < 100).astype(int)))) > 0
    assert min(sizes()) == 12_000


@pytest.mark.parametrize(("n_groups", "n_folds_run"), [(200, 5), (2000, 1)])
def test_one_fold_must_have_enough_groups(large, n_groups, n_folds_run):
    search = racing().fit(*large, groups=np.arange(20_000) % n_groups)
    assert np.count_nonzero(n_scored(search)) == n_folds_run
    assert search.best_index_ == 11


def test_a_growing_window_runs_every_fold(large):
    assert min(n_scored(racing(cv=TimeSeriesSplit(), holdout=None).fit(*large))) > 0


def test_weights_count_in_the_screening(large):
    X, y = large
    weights = 1.0 * ((X[:, 0] > 0) == y)
    assert racing().fit(X, y, sample_weight=weights).best_index_ == 0


def test_failing_on_the_sample_is_no_failure(large):
    grid = [GRID, {"column": [0], "refused": [range(5000)]}]
    search = racing(grid=grid, error_score="raise").fit(*large)
    assert n_scored(search)[0] == 9
    assert np.isfinite(search.cv_results_["mean_test_score"][-1])


def test_if_all_that_were_kept_fail_the_others_get_their_turn(large):
    grid = [{"column": range(4)}, {"column": range(4, 12), "refused": [range(5000, 20_000)]}]
    with pytest.warns(FitFailedWarning, match="8 fits failed"):
        assert racing(grid=grid).fit(*large).best_index_ == 3


def test_the_cache_and_the_progress_cover_the_screening(large, tmp_path, capsys):
    grid = {"max_depth": [3], "min_samples_leaf": range(1, 500, 60), "max_features": [1]}
    tree = DecisionTreeClassifier(random_state=0)
    search = racing(tree, grid, scoring="f1", memory=tmp_path, verbose=2)
    first = search.fit(*large).cv_results_
    output = capsys.readouterr().out
    assert "Screening: 9/9 fits" in output
    assert "Cross-validating: 8/8 fits" in output
    assert output.count("unseen=") == 9
    assert_same_results(search.fit(*large).cv_results_, first)
    assert not capsys.readouterr().out


@pytest.mark.processes
@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_workers_screen_alike(large, scoring):
    alone = racing(scoring=scoring).fit(*large).cv_results_
    assert_same_results(racing(scoring=scoring, n_jobs=2).fit(*large).cv_results_, alone)


def test_screening_keeps_the_shared_fits(large, monkeypatch):
    fitted, fit = [], KNeighborsClassifier.fit
    monkeypatch.setattr(
        KNeighborsClassifier, "fit", lambda self, X, y: fitted.append(len(y)) or fit(self, X, y)
    )
    grid = {"n_neighbors": range(1, 13)}
    racing(KNeighborsClassifier(), grid, scoring="f1").fit(large[0][:, -3:], large[1])
    assert sum(size < 2000 for size in fitted) == 1


def test_screening_keeps_or_drops_those_that_share_a_fit_together(large):
    (X, y), columns = large, [[0, 1], [10, 11]]
    steps = [make_column_transformer(("passthrough", each)) for each in columns]
    pipeline = make_pipeline(steps[0], KNeighborsClassifier())
    grid = {"columntransformer": steps, "kneighborsclassifier__n_neighbors": range(11, 21)}
    scores = racing(pipeline, grid).fit(X, y).cv_results_["mean_test_score"]
    assert np.isfinite(scores).tolist() == [False] * 10 + [True] * 10


@pytest.mark.parametrize("as_large", [False, True])
@pytest.mark.parametrize("scoring", ["roc_auc", hits], ids=["AUC", "callable"])
def test_a_precomputed_kernel_races_like_its_features(small, monkeypatch, scoring, as_large):
    if as_large:  # a kernel of 20,000 rows takes 3 GB
        for name, value in {"_LARGE": 0, "_FEWEST_TEST_ROWS": 0, "_ENOUGH": 10}.items():
            monkeypatch.setattr(race, name, value)
    X, y = small[0][:400], small[1][:400]
    grid, options = {"C": np.logspace(-5, 0, 10)}, {"scoring": scoring, "holdout": None}
    plain = racing(SVC(kernel="linear"), grid, **options).fit(X, y)
    kernel = racing(SVC(kernel="precomputed"), grid, **options).fit(X @ X.T, y)
    assert n_scored(kernel) == n_scored(plain)
    assert n_scored(kernel)[0 if as_large else 1] < 10
    assert kernel.best_score_ == pytest.approx(plain.best_score_)


@given(st.lists(st.tuples(*[st.floats(-9, 9) | st.just(np.nan)] * 2), min_size=1))
@settings(derandomize=True, max_examples=50)
def test_screening_keeps_the_best_of_both_rankings_and_the_unscored(scores):
    unseen, seen = np.transpose(scores)
    kept, unscored = race._promising(unseen, seen, 4), np.isnan(unseen + seen)
    assert len(kept) == unscored.sum() + min(4, (~unscored).sum())
    assert set(np.flatnonzero(unscored)) <= set(kept)
    for ranking in (unseen, unseen + (seen - unseen) / 4):
        assert set(np.argsort(-ranking[~unscored], kind="stable")[:2]) <= set(
            np.flatnonzero(np.isin(np.flatnonzero(~unscored), kept))
        )


@pytest.mark.parametrize("scoring", ["roc_auc", "f1", "matthews_corrcoef", hits])
def test_any_score_drops_candidates_after_the_first_fold(small, scoring):
    search = racing(scoring=scoring).fit(*small)
    assert n_scored(search)[1] <= 4
    assert search.best_index_ == 11
    full = search.cv_results_["mean_test_score"][11]
    assert full == search.set_params(race=False).fit(*small).best_score_


def test_a_total_races_like_its_mean():
    X, y = noisy_copies(np.random.default_rng(0), 1200, np.linspace(0.3, 0.2, 12))
    total = racing(scoring=hits).fit(X, y)
    mean = racing(scoring=lambda *arguments: hits(*arguments) / len(arguments[2])).fit(X, y)
    assert n_scored(total) == n_scored(mean)
    assert n_scored(total)[1] > 2


def test_without_blocks_dropping_waits_for_the_third_fold(small):
    def needs_many_rows(y, scores):
        return roc_auc_score(y, scores) if len(y) > 100 else np.nan

    too_few_rows = racing(scoring="roc_auc").fit(small[0][:200], small[1][:200])
    scorer = make_scorer(needs_many_rows, response_method="decision_function")
    for search in (too_few_rows, racing(scoring=scorer).fit(*small)):
        assert n_scored(search)[2] == 12 > n_scored(search)[3]


def test_blocks_of_several_outputs_in_a_sparse_table(small):
    X, y = sparse.csr_array(small[0]), np.column_stack([small[1], small[0][:, 0] > 0])
    tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}
    for scoring in ("roc_auc", make_scorer(f1_score, average="macro")):
        assert n_scored(racing(tree, grid, scoring=scoring).fit(X, y))[1] == 1


def test_blocks_keep_groups_whole_or_else_the_mix_of_classes():
    rng = np.random.default_rng(0)
    y, groups = rng.permutation(300) < 30, rng.integers(20, size=300)
    blocks = race._blocks(Rows(y, y), by_class=True)
    assert [y[block].sum() for block in blocks] == [5] * 6
    assert sorted(np.concatenate(blocks)) == list(range(300))
    blocks = race._blocks(Rows(y, y, groups=groups), by_class=True)
    assert sum(len(set(groups[block])) for block in blocks) == 20


def test_a_mean_error_has_fewer_finalists_than_the_error_rate():
    X, y = noisy_copies(np.random.default_rng(0), 600, [0.3] * 12)
    as_a_mean = CustomLoss(lambda y, predicted: 1.0 * (y != predicted), (0, 1))
    searches = (DDWUBSelector(Counted(), GRID, cv=5, loss=loss) for loss in (None, as_a_mean))
    usual, fewer = (np.isfinite(each.fit(X, y).cv_results_["holdout_risk"]) for each in searches)
    assert fewer.sum() < usual.sum()


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_the_survivors_of_one_fold_are_blended(scoring):
    X, y = noisy_copies(np.random.default_rng(0), 20_000, [0.3] * 12)
    candidates = [
        make_pipeline(make_column_transformer(("passthrough", [column])), GaussianNB())
        for column in range(12)
    ]
    search = racing(candidates, None, scoring=scoring, ensemble=True).fit(X, y)
    weights, ran = search.cv_results_["weight"], np.isfinite(search.cv_results_["mean_test_score"])
    assert ran.sum() == 8
    assert weights[ran].sum() == pytest.approx(1)
    assert search.score_lower_bound_ > 0.75
