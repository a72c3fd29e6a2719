import functools
import pickle

import numpy as np
import pytest
import sklearn
from sklearn import metrics
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer
from sklearn.neighbors import KNeighborsClassifier

from sklearn_ddwub._scores import choose_objective
from sklearn_ddwub.losses import AbsoluteError, BrierLoss, LogLoss, SquaredError, ZeroOneLoss

RATIOS = ["precision", "recall", "f1", "jaccard"]
MACROS = [f"{ratio}_macro" for ratio in RATIOS]
PROBA = {"response_method": "predict_proba"}


@functools.cache
def problem(kind):
    """Return a fitted model, its training targets and held-out rows."""
    if kind in ("regression", "outputs"):
        n_targets = 1 if kind == "regression" else 3
        X, y = make_regression(240, 5, n_targets=n_targets, noise=20, random_state=0)
        model = Ridge()
    elif kind == "multilabel":
        X, y = make_multilabel_classification(240, random_state=0)
        model = KNeighborsClassifier()
    else:
        n_classes = 4 if kind in ("multiclass", "lacking") else 2
        X, y = make_classification(240, n_informative=4, n_classes=n_classes, random_state=0)
        y = np.array(["ham", "spam"])[y] if kind == "text" else y
        # Few neighbours give many tied scores.
        model = LogisticRegression() if kind == "text" else KNeighborsClassifier(4)
    keep = y[120:] != 2 if kind == "lacking" else slice(None)
    return model.fit(X[:120], y[:120]), y[:120], X[120:][keep], y[120:][keep]


def target_for(kind, scorer, loss=None, **options):
    task = "regressor" if kind in ("regression", "outputs") else "classifier"
    return choose_objective(
        loss=loss, scorer=get_scorer(scorer), task=task, y_train=problem(kind)[1], **options
    )


def measure(target, kind, y=None):
    model, _, X, y_test = problem(kind)
    method = next(name for name in target.response_methods if hasattr(model, name))
    truth, classes = target.prepare(y_test if y is None else y), getattr(model, "classes_", None)
    return target.measure(truth, getattr(model, method)(X), classes=classes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("kind", "scorer"),
    [
        *(("binary", name) for name in ["accuracy", "roc_auc", "neg_brier_score", *RATIOS]),
        *(("multiclass", name) for name in ["top_k_accuracy", "neg_brier_score", *MACROS]),
        *(("lacking", name) for name in ["balanced_accuracy", *MACROS]),
        *(("multilabel", name) for name in ["accuracy", *MACROS]),
        ("binary", "balanced_accuracy"),
        ("binary", "roc_auc_ovr"),
        ("binary", make_scorer(metrics.zero_one_loss, greater_is_better=False)),
        ("binary", make_scorer(metrics.recall_score, pos_label=np.int64(0))),
        ("text", "roc_auc"),
        ("text", make_scorer(metrics.f1_score, pos_label="ham")),
        ("text", make_scorer(metrics.precision_score, pos_label="spam", zero_division=0)),
        (
            "text",
            make_scorer(
                metrics.brier_score_loss, greater_is_better=False, pos_label="ham", **PROBA
            ),
        ),
        ("multiclass", make_scorer(metrics.top_k_accuracy_score, k=3, **PROBA)),
        ("multiclass", make_scorer(metrics.f1_score, average="macro", labels=[3, 1])),
        (
            "lacking",
            make_scorer(metrics.recall_score, average="macro", labels=[0, 2], zero_division=1),
        ),
    ],
    ids=str,
)
def test_the_empirical_score_equals_scikit_learn_s(kind, scorer):
    model, _, X, y = problem(kind)
    target = pickle.loads(pickle.dumps(target_for(kind, scorer)))
    measurement = measure(target, kind)
    assert target.is_the_score
    assert target.best - measurement.risk == pytest.approx(get_scorer(scorer)(model, X, y))
    assert measurement.lower_limit(0.05) <= measurement.risk <= measurement.upper_limit(0.05)


@pytest.mark.parametrize(
    ("kind", "scorer", "loss"),
    [
        ("regression", "neg_mean_absolute_error", None),
        ("regression", "neg_mean_squared_error", None),
        ("regression", "neg_root_mean_squared_error", None),
        ("outputs", "neg_mean_absolute_error", None),
        ("outputs", "neg_mean_squared_error", None),
        ("text", "neg_log_loss", LogLoss(30)),
    ],
)
def test_a_capped_loss_equals_scikit_learn_s_below_the_cap_and_bounds_no_score(kind, scorer, loss):
    model, _, X, y = problem(kind)
    target = target_for(kind, scorer, loss)
    assert (target.is_the_score, target.exact_score) == (True, None)
    assert "capped" in target.criterion.name
    assert -measure(target, kind).risk == pytest.approx(get_scorer(scorer)(model, X, y))


def f1_score(y_true, y_pred):
    raise AssertionError("A namesake must not even be called.")


class Nameless:
    def __call__(self, y_true, y_pred):
        return 0.0


@functools.wraps(metrics.accuracy_score)
def halved_accuracy(y_true, y_pred):
    return metrics.accuracy_score(y_true, y_pred) / 2


@pytest.mark.parametrize(
    ("kind", "scorer"),
    [
        *(("multiclass", name) for name in ["precision_weighted", "jaccard_micro"]),
        ("multilabel", "f1_micro"),
        ("binary", "top_k_accuracy"),
        ("multiclass", "roc_auc_ovo_weighted"),
        ("multiclass", "average_precision"),
        ("multiclass", make_scorer(metrics.f1_score, average="micro", labels=[0, 1])),
        ("multiclass", make_scorer(metrics.cohen_kappa_score, weights="linear")),
        ("multilabel", "recall_weighted"),
        ("binary", lambda model, X, y: 0.0),
        ("binary", make_scorer(f1_score)),
        ("binary", make_scorer(Nameless())),
        ("binary", make_scorer(halved_accuracy)),
        ("binary", make_scorer(functools.partial(metrics.f1_score, pos_label=0))),
        ("binary", make_scorer(metrics.f1_score, greater_is_better=False)),
        ("binary", make_scorer(metrics.f1_score, zero_division=np.nan)),
        ("binary", make_scorer(metrics.fbeta_score, beta=0)),
        ("binary", make_scorer(metrics.accuracy_score, normalize=False)),
        ("binary", make_scorer(metrics.accuracy_score, sample_weight=np.arange(120))),
        ("binary", make_scorer(metrics.balanced_accuracy_score, adjusted=True)),
        ("binary", make_scorer(metrics.roc_auc_score, max_fpr=0.1, **PROBA)),
        ("binary", make_scorer(metrics.roc_auc_score)),
        ("binary", make_scorer(metrics.brier_score_loss, **PROBA)),
        ("outputs", "r2"),
        ("outputs", "neg_median_absolute_error"),
        ("outputs", "neg_root_mean_squared_error"),
    ],
)
def test_any_other_scorer_only_selects_and_the_default_loss_is_certified(kind, scorer):
    target = target_for(kind, scorer)
    assert (target.is_the_score, target.exact_score) == (False, None)
    assert target.criterion == target_for(kind, None).criterion


def test_a_scorer_that_requests_metadata_is_recognised():
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(metrics.f1_score).set_score_request(sample_weight=True)
        assert target_for("binary", scorer).exact_score == "F1"


@pytest.mark.parametrize(
    ("kind", "scorer", "loss", "is_the_score", "bounds_the_score"),
    [
        ("binary", None, None, True, True),
        ("binary", None, BrierLoss(), True, False),
        ("binary", "accuracy", ZeroOneLoss(), True, True),
        ("binary", "f1", ZeroOneLoss(), False, False),
        ("binary", "neg_brier_score", BrierLoss(limit="kl"), True, True),
        ("multiclass", "neg_brier_score", BrierLoss(halved=True), False, False),
        ("regression", "neg_mean_squared_error", SquaredError(9), True, False),
        ("regression", "neg_mean_squared_error", AbsoluteError(9), False, False),
    ],
)
def test_an_explicit_loss_is_certified(kind, scorer, loss, is_the_score, bounds_the_score):
    target = target_for(kind, scorer, loss)
    assert target.criterion == (loss or ZeroOneLoss())
    assert (target.is_the_score, target.exact_score is not None) == (is_the_score, bounds_the_score)


def test_groups_certify_the_mean_of_group_means():
    target = target_for("binary", "accuracy", grouped=True)
    assert (target.is_the_score, target.exact_score, target.kind) == (True, "accuracy", "means")
    measurement = target.measure(
        np.zeros(4), [1, 0, 0, 1], classes=None, groups=np.array([0, 1, 1, 1])
    )
    assert (measurement.risk, measurement.n_samples) == (pytest.approx(2 / 3), 2)


def test_the_cap_comes_from_the_training_targets_or_the_user():
    def choose(y_train):
        return choose_objective(loss=None, scorer=None, task="regressor", y_train=y_train)

    assert choose([1, 1, 7]).criterion.cap == 16
    assert choose([[1, 1000], [4, 1010]]).criterion.cap == 25
    assert "constant" in choose([2, 2]).remarks[0]
    with pytest.raises(ValueError, match=r"no training rows.*SquaredError\(cap=...\)"):
        choose(None)


def test_without_a_bounded_loss_there_is_no_target():
    assert choose_objective(loss=None, scorer=None, task=None, y_train=None) is None
    with pytest.raises(TypeError, match="CustomLoss"):
        target_for("binary", None, loss=metrics.zero_one_loss)


@pytest.mark.parametrize(
    ("kind", "message"), [("text", "pos_label='spam'"), ("multiclass", "f1_macro")]
)
def test_a_binary_score_that_cannot_work_names_the_fix(kind, message):
    with pytest.raises(ValueError, match=message):
        target_for(kind, "f1")


def test_the_log_loss_gets_a_cap_well_above_that_of_guessing():
    def cap(n_classes):
        options = {"loss": None, "task": "classifier", "y_train": np.arange(n_classes)}
        return choose_objective(scorer=get_scorer("neg_log_loss"), **options).criterion.cap

    assert (cap(2), cap(7), cap(1000)) == (5, 5, 10)


@pytest.mark.parametrize("scorer", ["f1", "roc_auc", "average_precision"])
def test_a_third_class_withholds_a_binary_score(scorer):
    target, y = target_for("binary", scorer), problem("binary")[3].copy()
    assert target.score(y).exact_name
    y[0] = 99
    assert target.score(y).exact_name is None
    assert target.score(y).name.endswith("for the expected classes only")
    assert "such as 99" in target.remarks_on(y, measure(target, "binary", y))[-1]


def test_a_class_absent_from_the_held_out_rows_counts_as_missed_in_the_limit():
    target, y = target_for("lacking", "balanced_accuracy"), problem("lacking")[3]
    perfect = target.measure(y, y, classes=None)
    assert perfect.risk == 0
    assert perfect.upper_limit(0.05) > 1 / 4
    assert "class 2" in target.remarks_on(y, perfect)[0]
