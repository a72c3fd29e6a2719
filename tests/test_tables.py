"""Every entrance reads pandas, polars and Arrow alike."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_ddwub import DDWUBSelector, certify, certify_predictions

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(600, 4)), RNG.integers(2, size=600)
SITES = [["north", "south", None][row % 3] for row in range(600)]
CONTAINERS = {
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow-backed": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
}
in_each_container = pytest.mark.parametrize("frame", CONTAINERS.values(), ids=CONTAINERS)


def columns(values):
    return {f"x{j}": values[:, j] for j in range(values.shape[1])}


def tree():
    return DDWUBSelector(DecisionTreeClassifier(random_state=0))


@in_each_container
def test_a_search_does_not_depend_on_the_container(frame):
    def certificate(frame):
        labels = frame({"y": Y, "group": [f"g{row // 2}" for row in range(600)]})
        others = {"groups": labels["group"], "subgroups": frame({"site": SITES})}
        return tree().fit(frame(columns(X)), labels["y"], **others).certificate_

    assert str(certificate(frame)) == str(certificate(pd.DataFrame))


@in_each_container
def test_copies_in_single_precision_are_seen(frame):
    copies = frame(columns(X[:150].astype("float32")))
    with pytest.warns(UserWarning, match="also training rows"):
        tree().fit(frame(columns(X)), Y, X_holdout=copies, y_holdout=Y[:150])


@in_each_container
def test_the_certify_functions_do_not_depend_on_the_container(frame):
    def reports(frame):
        table, sites = frame({"a": Y, "b": (X[:, 0] > 0).astype(int)}), frame({"site": SITES})
        others = {"subgroups": sites["site"], "groups": frame({"g": np.arange(600) // 2})["g"]}
        return str(certify(table, subgroups=sites)), str(certify_predictions(Y, table, **others))

    unnamed = ("subgroup", "site")  # an Arrow column does not know its name
    found, expected = reports(frame), reports(pd.DataFrame)
    assert found[0] == expected[0]
    assert found[1].replace(*unnamed).split() == expected[1].replace(*unnamed).split()


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
@pytest.mark.parametrize("container", [list, pd.Series, lambda v: pa.array(v, from_pandas=True)])
def test_missing_groups_are_refused(missing, container):
    groups = container([missing] * 60 + [f"g{row // 3}" for row in range(540)])
    with pytest.raises(ValueError, match="none missing"):
        DDWUBSelector(DummyClassifier()).fit(X, Y, groups=groups)
    with pytest.raises(ValueError, match="none missing"):
        certify(Y, groups=groups)
