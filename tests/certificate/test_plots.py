import numpy as np
import pytest
from matplotlib import pyplot as plt
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_ddwub import DDWUBSelector, certify_counts, certify_predictions
from sklearn_ddwub.plots import BoundComparisonDisplay, CandidateRankingDisplay, HoldoutSizeDisplay

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("n_candidates", [3, 500])
def test_the_ranking_shows_the_risks_and_the_bound_within_its_figure(n_candidates):
    names = [f"{'long ' * 40}$\\not{{maths$ {j}" for j in range(n_candidates)]
    errors = np.random.default_rng(0).integers(100, 300, n_candidates)
    found = certify_counts(dict(zip(names, errors, strict=True)), 1000)
    display = CandidateRankingDisplay.from_certificate(found)
    assert len(display.ax_.collections[-1].get_offsets()) == found.ranking()["may_be_best"].sum()
    risks, winner, bound = (line.get_xdata() for line in display.ax_.lines)
    assert list(risks) == sorted(errors / 1000)
    assert (winner[0], bound[0]) == (found.empirical_risk, found.risk_upper_bound)
    display.figure_.canvas.draw()
    assert all(display.figure_.bbox.contains(*p) for p in display.ax_.get_tightbbox().corners())


def test_the_bars_end_at_the_bounds_of_a_pipeline_s_selector():
    selector = DDWUBSelector(KNeighborsClassifier(), {"n_neighbors": [1, 5]})
    with pytest.raises(NotFittedError):
        BoundComparisonDisplay.from_estimator(selector)
    pipeline = make_pipeline(StandardScaler(), selector).fit(*load_iris(return_X_y=True))
    ax = plt.subplots()[1]
    assert BoundComparisonDisplay.from_estimator(pipeline, ax=ax).ax_ is ax
    ends = [bar.get_x() + bar.get_width() for bar in ax.patches]
    assert ends == pytest.approx([1 - risk for risk in sorted(selector.bounds_.values())])
    assert sum("approximate bound" in text.get_text() for text in ax.texts) == 1


@pytest.mark.parametrize("scoring", ["accuracy", "recall", "f1", "roc_auc", "neg_brier_score"])
def test_the_margin_curve_passes_through_the_certificate(scoring):
    rng = np.random.default_rng(0)
    y = rng.random(1000) < 0.4
    scores = (y[:, None] + 3 * rng.random((1000, 4))) / 4
    predictions = scores if scoring in ("roc_auc", "neg_brier_score") else scores > 0.5
    found = certify_predictions(y, predictions, scoring=scoring)
    union, priced, single, _ = HoldoutSizeDisplay.from_certificate(found).ax_.lines
    margin = np.interp(np.log(1000), np.log(priced.get_xdata()), priced.get_ydata())
    assert margin == pytest.approx(found.risk_upper_bound - found.empirical_risk, rel=0.02)
    assert (np.array(union.get_ydata()) > single.get_ydata()).all()
