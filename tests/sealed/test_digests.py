import logging
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_ddwub._sealed import digest
from sklearn_ddwub.losses import CostMatrix, ToleranceLoss


class Logged:
    def __init__(self, power):
        self.power, self.logger, self.itself = power, logging.getLogger("any"), self


def settings(k):
    return [
        make_pipeline(CountVectorizer(stop_words={"a", "b", "c", str(k)}), GaussianNB()),
        FunctionTransformer([np.log, lambda X: X][k]),
        FunctionTransformer(partial(np.round, decimals=k)),
        FrozenEstimator(GaussianNB(var_smoothing=k + 1).fit([[0], [1]], [0, 1])),
        GaussianNB(priors=np.r_[np.zeros(2000), k, np.zeros(2000)]),
        make_scorer(fbeta_score, beta=k + 1),
        KFold(k + 2, shuffle=True, random_state=np.random.RandomState(0)),
        ToleranceLoss(k + 1),
        CostMatrix([[0, 1], [k + 1, 0]]),
        Logged(k),
    ]


def digests(k):
    return [digest(each, "seed") for each in settings(k)]


def test_settings_that_differ_anywhere_have_other_digests():
    assert digests(0) == digests(0)
    assert len({*digests(0), *digests(1)}) == 2 * len(settings(0))


def test_speed_settings_and_last_digits_do_not_count():
    forests = [
        RandomForestClassifier(ccp_alpha=0.3),
        RandomForestClassifier(ccp_alpha=0.1 * 3, n_jobs=2),
    ]
    assert digest(forests[0], "seed") == digest(forests[1], "seed")


@pytest.mark.processes
def test_another_process_has_the_same_digests(request):
    code = "from tests.sealed.test_digests import digests; print(*digests(1))"
    environment, root = os.environ | {"PYTHONHASHSEED": "1"}, request.config.rootpath
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=root)
    assert printed.decode().split() == digests(1)
