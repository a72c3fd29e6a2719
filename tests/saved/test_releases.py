"""What each release saved with joblib still loads and gives the same results. See save.py."""

import io
import json
import subprocess
import sys
import tarfile
from contextlib import nullcontext
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.base import clone

from sklearn_ddwub import Certificate, DDWUBSelector, NotCertifiedError

from . import cases

# The files were written with one release of scikit-learn, and the tests run with several.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

HERE = Path(__file__).parent
SEARCHES = cases.searches()
REFITTED = ("plain", "costs", "custom", "prior", "kernel", "pipeline", "diagnostic", "baseline")


def read_archives():
    for path in sorted(HERE.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            for member in archive:
                release = path.name.removesuffix(".tar.xz")
                yield f"{release}/{member.name}", archive.extractfile(member).read()


FILES = dict(read_archives())
SAVED = [name.removesuffix(".joblib") for name in FILES if name.endswith(".joblib")]
MODELS = [case for case in SAVED if case.partition("/")[2] in SEARCHES]


def load(case):
    return joblib.load(io.BytesIO(FILES[f"{case}.joblib"]))


@pytest.mark.parametrize("case", SAVED)
def test_a_saved_file_gives_the_results_that_its_release_gave(case):
    release, name = case.split("/")
    saved, record = load(case), json.loads(FILES[f"{case}.json"])
    results = cases.results_of(saved, name)
    assert results.keys() == record["results"].keys()
    for key, expected in record["results"].items():
        assert results[key] == (expected and pytest.approx(expected, rel=1e-9)), key
    if record["json"] is None:
        assert cases.certificate_in(saved) is None
        return
    certificate = cases.certificate_in(saved).verify()
    assert certificate == Certificate.from_json(record["json"])
    assert Certificate.from_json(certificate.to_json()) == certificate
    written_by = "0.1.0" if name == "from_format_1" else release
    assert dict(certificate.versions)["sklearn-ddwub"] == written_by


@pytest.mark.parametrize("case", MODELS)
def test_a_saved_selector_has_the_parameters_of_a_new_one(case):
    new = cases.selector_in(SEARCHES[case.partition("/")[2]][0])
    copy = cases.selector_in(clone(load(case)))
    assert type(copy) is DDWUBSelector
    assert repr(copy) == repr(new)
    assert copy.loss == new.loss


@pytest.mark.parametrize("case", [case for case in MODELS if case.partition("/")[2] in REFITTED])
def test_a_saved_selector_is_fitted_again_like_a_new_one(case):
    new, *arguments = SEARCHES[case.partition("/")[2]]
    refitted, fresh = (cases.fitted(model, *arguments) for model in (load(case), clone(new)))
    assert cases.certificate_in(refitted) == cases.certificate_in(fresh).verify()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_saved_selector_still_says_why_it_has_no_certificate(release):
    with pytest.raises(NotCertifiedError, match="in time order"):
        _ = load(f"{release}/no_certificate").certificate_


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_saved_selector_with_groups_says_why_it_has_no_score(release):
    with pytest.raises(NotCertifiedError, match=f"release {release} .*fit again"):
        _ = load(f"{release}/groups").score_lower_bound_


def test_files_load_in_a_process_that_has_not_imported_the_package(tmp_path):
    # A loss comes first in its pickle, so there an old module is the very first import.
    program = """if True:
        import joblib, pickle, sys
        loss = pickle.loads(b"csklearn_ddwub.losses._labels\\nZeroOneLoss\\n)\\x81.")
        print(loss, *(joblib.load(path).risk_upper_bound_ for path in sys.argv[1:]))
    """
    chosen = ["0.1.0/costs", "0.2.0/sensitivity"]
    paths = [tmp_path / f"{number}.joblib" for number in range(len(chosen))]
    for path, case in zip(paths, chosen, strict=True):
        path.write_bytes(FILES[f"{case}.joblib"])
    command = [sys.executable, "-c", program, *paths]
    printed = subprocess.check_output(command, text=True, cwd=HERE.parents[1]).split()
    assert printed == ["ZeroOneLoss()", *(str(load(case).risk_upper_bound_) for case in chosen)]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize(
    "name",
    [
        *("plain", "brier", "log_loss", "absolute", "squared", "groups", "kernel"),
        *("costs", "tolerance", "custom", "recall", "precision", "roc_auc", "f1_macro"),
    ],
)
def test_an_old_certificate_checks_its_model(release, name):
    search, (_, X, y, arguments) = load(f"{release}/{name}"), SEARCHES[name]
    rows, certificate = search.holdout_indices_, search.certificate_
    given = {key: value[rows] for key, value in ({"X": X, "y": y} | arguments).items()}
    is_described = certificate.deciding.criterion is not None
    with pytest.warns(match="only results") if release == "0.1.0" else nullcontext():
        if not is_described:
            with pytest.raises(ValueError, match="holds too little"):
                certificate.verify(model=search, **given)
            given["loss"] = search.loss or search.scoring
        assert certificate.verify(model=search, **given)
        with pytest.raises(ValueError, match=r"stored results|not the held-out rows"):
            certificate.verify(model=search, **given | {"y": np.roll(given["y"], 1)})
