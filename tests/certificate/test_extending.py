"""A new score and a new bound method are each one definition and one table entry."""

import json
from dataclasses import dataclass, replace

import pytest
from matplotlib import pyplot as plt
from sklearn.metrics import hamming_loss, make_scorer
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import Certificate, DDWUBSelector, bounds, certify, certify_predictions
from sklearn_ddwub._guarantee import methods as _methods
from sklearn_ddwub._scores import Count, Measurement
from sklearn_ddwub._scores import scorers as _scorers
from sklearn_ddwub._scores.metrics import Metric
from sklearn_ddwub.plots import HoldoutSizeDisplay
from tests.certificate.test_storage import SAVED, WRONG


@dataclass(frozen=True)
class Disagreements(Measurement, tag="toy", version=1):
    count: Count
    size: Count

    @property
    def risk(self):
        return self.count / self.size

    def upper_limit(self, alpha):
        return bounds.kl_upper(self.count, self.size, alpha)

    def resized(self, factor):
        return Disagreements(round(self.count * factor), round(self.size * factor))


class Agreement(Metric):
    def _measure(self, truth, response, classes):
        return Disagreements(int((truth != response).sum()), len(truth))


def read_agreement(call, known):
    return _scorers.Match("agreement", Agreement("agreement", known.classes))


def assert_stored_files_verify():
    for name in ("rows", "means", "ratios", "prior"):
        text = (SAVED / f"{name}.json").read_text()
        assert Certificate.from_json(text).verify().bounds == json.loads(text)["bounds"]


def test_a_new_score_is_selected_on_reported_stored_and_plotted(monkeypatch):
    monkeypatch.setitem(_scorers._READERS, "hamming_loss", (-1, read_agreement, "agreement"))
    scorer, y = make_scorer(hamming_loss, greater_is_better=False), WRONG[:, 0]
    found = certify_predictions(y, y[:, None] ^ WRONG, scoring=scorer)
    limit = bounds.kl_upper(WRONG[:, 1].sum(), 300, 0.05 / 3)
    assert found.interval(0.1) == (0, pytest.approx(limit))
    assert "true agreement is at least" in found.claim
    assert Certificate.from_json(found.to_json()).verify() == found
    plt.close(HoldoutSizeDisplay.from_certificate(found).figure_)
    search = DDWUBSelector(DecisionTreeClassifier(), {"max_depth": [1, 2]}, scoring=scorer, cv=2)
    assert "true agreement" in search.fit(WRONG, y).certificate_.claim
    assert_stored_files_verify()


def test_two_measurements_cannot_share_a_tag_and_a_version():
    with pytest.raises(TypeError, match="Another measurement"):
        type("Other", (Measurement,), {}, tag="toy", version=1)


def thirds(evidence, delta):
    parts = 3 * evidence.n_finalists
    return _methods.Bound(evidence.selected.upper_limit(delta / parts), parts)


def test_a_new_bound_is_offered_and_leaves_stored_certificates_alone(monkeypatch):
    before = certify(WRONG).to_json()
    toy = _methods.Method("thirds", 1, ("thirds",), (), thirds, "a third of Bonferroni's level")
    monkeypatch.setattr(_methods, "METHODS", [*_methods.METHODS, toy])
    found = certify(WRONG, bound="thirds")
    assert found.risk_upper_bound == bounds.clopper_pearson_upper(WRONG[:, 1].sum(), 300, 0.05 / 9)
    assert "a third of Bonferroni's level" in str(found)
    assert Certificate.from_json(found.to_json()).verify() == found
    assert "thirds" not in Certificate.from_json(before).verify().bounds
    assert_stored_files_verify()


def test_a_stored_certificate_keeps_the_version_that_it_was_issued_with(monkeypatch):
    before = certify(WRONG, bound="ub")
    newer = replace(before._methods["ub"], version=2, compute=thirds)
    monkeypatch.setattr(_methods, "METHODS", [newer, *_methods.METHODS])
    assert certify(WRONG, bound="ub").risk_upper_bound > before.risk_upper_bound
    assert Certificate.from_json(before.to_json()).verify().with_delta(0.05) == before
    assert_stored_files_verify()
