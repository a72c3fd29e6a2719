import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression

from .models import noisy_copies


@pytest.fixture
def classification():
    return make_classification(200, n_features=6, n_informative=4, flip_y=0.1, random_state=0)


@pytest.fixture
def regression():
    return make_regression(200, n_features=5, noise=20, random_state=0)


@pytest.fixture
def columns():
    """Data on which the first column is far better than the five others."""
    return noisy_copies(np.random.default_rng(0), 400, [0.05, 0.3, 0.2, 0.4, 0.25, 0.35])
