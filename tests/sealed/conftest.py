import numpy as np
import pandas as pd
import pytest

from sklearn_ddwub import SealedHoldout

from .analyst import seeded_seals


@pytest.fixture(autouse=True)
def _seeded():
    with seeded_seals(0):
        yield


@pytest.fixture
def sealed(tmp_path):
    return SealedHoldout(tmp_path / "rows.holdout")


@pytest.fixture
def table():
    """600 rows, of which most tests take the first 400, and let the others arrive later."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
    return X, (X["a"] + rng.normal(0, 0.5, 600) > 0).astype(int)


@pytest.fixture
def first(table):
    return tuple(each[:400] for each in table)
