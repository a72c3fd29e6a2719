"""A new pickle names only what is public, and saving or loading one never costs the model."""

import copy
import doctest
import importlib
import json
import pickle
import pickletools
from functools import cache

import pytest
import skops.io
from sklearn.base import clone

import sklearn_ddwub
from sklearn_ddwub import Certificate, NotCertifiedError, NotCertifiedWarning, losses, metrics
from sklearn_ddwub.certificate import _storage

from . import cases

SEARCHES = cases.searches()
PUBLIC = {
    f"{module.__name__} {name}"
    for module in (sklearn_ddwub, losses, metrics)
    for name in module.__all__
}


@cache
def fitted(name):
    model, *arguments = SEARCHES[name]
    return cases.fitted(clone(model), *arguments)


def our_names_in(value):
    # Protocol 2 spells out each class or function as "module name", in an opcode of its own.
    operations = pickletools.genops(pickle.dumps(value, protocol=2))
    names = {argument for opcode, argument, _ in operations if opcode.name == "GLOBAL"}
    return {name for name in names if name.startswith("sklearn_ddwub")}


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def through_skops(value):
    data = skops.io.dumps(value)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@pytest.mark.parametrize("name", SEARCHES)
def test_a_pickled_selector_names_only_public_objects(name):
    model = fitted(name)
    assert {"sklearn_ddwub DDWUBSelector"} <= our_names_in(model) <= PUBLIC
    assert cases.certificate_in(through_pickle(model)) == cases.certificate_in(model)


def test_a_pickled_certificate_names_only_its_class():
    for certificate in cases.certificates().values():
        assert our_names_in(certificate) == {"sklearn_ddwub Certificate"}
        assert through_pickle(certificate).to_json() == certificate.to_json()


def test_every_public_loss_is_among_the_cases():
    used = {type(cases.selector_in(model).loss).__name__ for model, *_ in SEARCHES.values()}
    assert used >= set(losses.__all__) - {"Loss"}


@pytest.mark.parametrize("round_trip", [copy.copy, copy.deepcopy, through_pickle, through_skops])
@pytest.mark.parametrize("name", ["costs", "sensitivity", "require_folds", "subgroups"])
def test_a_copied_selector_gives_the_same_results(round_trip, name):
    model = fitted(name)
    copied = round_trip(model)
    assert cases.results_of(copied, name) == cases.results_of(model, name)
    assert repr(copied.certificate_.verify()) == repr(model.certificate_)
    assert copied._rows_digest == model._rows_digest


def test_saving_does_not_compute_the_bounds_for_comparison():
    certificate = sklearn_ddwub.certify(cases.WRONG)
    assert json.loads(certificate.__getstate__()["json"])["bounds"] == {}
    assert through_pickle(certificate).verify().bounds == certificate.bounds


def test_a_certificate_too_large_for_a_file_is_still_pickled(monkeypatch):
    model = fitted("plain")
    monkeypatch.setattr(_storage, "MAX_UNPACKED_BYTES", 1)
    with pytest.raises(ValueError, match="too many to store"):
        model.certificate_.to_json()
    assert through_pickle(model).certificate_ == model.certificate_


def test_a_certificate_of_a_newer_format_does_not_cost_the_model():
    model, version = fitted("plain"), b'"format_version": %d'
    newer = pickle.dumps(model).replace(version % _storage.FORMAT_VERSION, version % 9)
    with pytest.warns(NotCertifiedWarning, match="Upgrade"):
        loaded = pickle.loads(newer)
    assert (loaded.predict(cases.X) == model.predict(cases.X)).all()
    with pytest.raises(NotCertifiedError, match="Upgrade"):
        _ = loaded.risk_upper_bound_


def test_a_certificate_that_cannot_be_written_does_not_cost_the_model(monkeypatch):
    def refuse(self):
        raise ValueError("Out of range.")

    model = fitted("plain")
    monkeypatch.setattr(Certificate, "__getstate__", refuse)
    with pytest.warns(NotCertifiedWarning, match="could not be saved: Out of range"):
        loaded = through_pickle(model)
    assert (loaded.predict(cases.X) == model.predict(cases.X)).all()
    assert not hasattr(loaded, "certificate_")
    assert hasattr(model, "certificate_")


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_doctest_finds_every_example_of_a_public_object(name):
    public = getattr(importlib.import_module(name.split()[0]), name.split()[1])
    home = importlib.import_module(public.__module__)
    found = {test.name for test in doctest.DocTestFinder().find(home) if test.examples}
    members = {f".{key}": getattr(public, key) for key in vars(public) if key[0] != "_"}
    for suffix, member in ({"": public} | members).items():
        if ">>>" in (member.__doc__ or "") and callable(member):
            assert f"{home.__name__}.{public.__name__}{suffix}" in found
