"""Saving and loading."""

import errno
import io
import json
import os
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from support import ROOT, blobs

import discrimen as dn
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.model import classifier_of

NAMES = list("abcd")


@pytest.fixture(scope="module", params=["auto", "qda"])
def saved(request, tmp_path_factory):
    X, y = blobs()
    frame = pd.DataFrame(np.exp(X), columns=NAMES)
    estimator = dn.QuadraticDiscriminantAnalysis(predictive=True)
    if request.param == "auto":
        frame, estimator = frame.assign(kind=np.where(X[:, 0] > 0, "p", "q")), dn.AutoDiscriminant()
    path = tmp_path_factory.mktemp("models") / "model"
    estimator.fit(frame, y).save(path)
    return path, frame


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.loads(members["model.json"])
    change(members)
    members["model.json"] = json.dumps(members["model.json"])
    with zipfile.ZipFile(path.with_name("changed"), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path.with_name("changed")


@pytest.mark.parametrize("labels", [["01", "1", "é"], [-1, 2, 10], [0.0, 1.0, 5.0], [False, True]], ids=repr)
@pytest.mark.parametrize(
    ("estimator", "n_features"),
    [
        (dn.LinearDiscriminantAnalysis(rank=1), 4),
        (dn.QuadraticDiscriminantAnalysis(diagonal=True), 4),
        (dn.QuadraticDiscriminantAnalysis(shrinkage=0.1), 300),
        (dn.AutoDiscriminant(), 4),
        (dn.AutoDiscriminant(), 300),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:Some labels differ")
def test_a_round_trip_keeps_everything(tmp_path, labels, estimator, n_features):
    X, y = blobs(60, n_features, len(labels), spread=0.3)
    frame = pd.DataFrame(X).add_prefix("x")
    model = estimator.fit(frame, pd.Series(labels)[y]).model_
    model.save(tmp_path / "first")
    loaded = dn.load(tmp_path / "first")
    assert [(type(c), c) for c in loaded.classes_.tolist()] == [(type(c), c) for c in labels]
    assert (loaded.features, loaded.describe()) == (model.features, model.describe())
    frame.iloc[0, 1] = np.nan
    np.testing.assert_allclose(loaded.scores(frame), model.scores(frame), rtol=1e-11, atol=1e-12)
    np.testing.assert_allclose(loaded.typicality(frame), model.typicality(frame), rtol=1e-9)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("fault", ["array", "number", "shape"])
def test_a_save_never_writes_what_a_load_refuses(saved, tmp_path, fault):
    path = shutil.copyfile(saved[0], tmp_path / "good.model")
    classifier = classifier_of(dn.load(path))
    faulty = {
        "array": replace(classifier, counts=np.full(3, np.nan)),
        "number": replace(classifier, scorer=Recalibrated(classifier.scorer, np.inf, np.zeros(3))),
        "shape": replace(classifier, priors=np.array([0.5, 0.5])),
    }
    with pytest.raises(dn.InputError, match=r"not saved.*Nothing was written"):
        dn.Model(faulty[fault]).save(path)
    assert path.read_bytes() == saved[0].read_bytes()
    assert list(tmp_path.iterdir()) == [path]


def test_a_newer_format_says_to_upgrade(saved):
    with pytest.raises(dn.InputError, match=r"format 5.*Upgrade"):
        dn.load(rewritten(saved[0], lambda members: members["model.json"].update(format=5, scorer=None)))


@pytest.mark.parametrize("name", ["auto-categories", "auto-transformed", "qda", None])
def test_unknown_keys_and_kinds_are_refused_by_name(saved, tmp_path, name):
    path = shutil.copyfile(
        ROOT / f"tests/fixtures/format-1/{name}.model" if name else saved[0], tmp_path / "m"
    )

    def objects(members):
        inner = (node[key] for node, key in places(members["model.json"]))
        return [members["model.json"], *(node for node in inner if isinstance(node, dict))]

    manifest = json.loads(zipfile.ZipFile(path).read("model.json"))
    for at in range(len(objects({"model.json": manifest}))):
        with pytest.raises(dn.InputError, match=r"unknown key 'novelty'.*Upgrade"):
            dn.load(rewritten(path, lambda members, at=at: objects(members)[at].update(novelty=1)))
    part, key = ("likelihood", "type") if name else ("scorer", "kind")
    with pytest.raises(dn.InputError, match=r"unknown kind 'jungle'.*Upgrade"):
        dn.load(rewritten(path, lambda members: members["model.json"][part].update({key: "jungle"})))


def test_truncated_and_foreign_files(saved, tmp_path):
    foreign = io.BytesIO()
    np.savez(foreign, x=[1])
    for content in (b"", b"a,b\n1,2\n", saved[0].read_bytes()[:-40], foreign.getvalue()):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(dn.InputError, match="not a discrimen model file, or is truncated"):
            dn.load(tmp_path / "bad")


def test_declared_shapes_must_match_the_bytes(saved):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with pytest.raises(dn.InputError, match="does not match its bytes"):
        dn.load(rewritten(saved[0], lambda members: members.update({"arrays/0.npy": header.getvalue()})))


def assert_refused_or_usable(path, frame):
    try:
        probabilities = dn.load(path).predict_proba(frame)
    except dn.InputError:
        return
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), min_size=1, max_size=3))
def test_fuzzed_bytes(saved, edits):
    content = bytearray(saved[0].read_bytes())
    for place, value in edits:
        content[int(place * len(content))] = value
    saved[0].with_name("fuzzed").write_bytes(content)
    assert_refused_or_usable(saved[0].with_name("fuzzed"), saved[1])


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
@settings(max_examples=300)
@given(
    st.integers(0, 10_000),
    st.sampled_from(
        [None, -1, 0, 10**30, 0.5, "x", [], {}, [7], True, *(f"arrays/{i}.npy" for i in range(12))]
    ),
)
def test_fuzzed_manifests(saved, place, value):
    def change(members):
        everywhere = list(places(members["model.json"]))
        node, key = everywhere[place % len(everywhere)]
        node[key] = value

    assert_refused_or_usable(rewritten(saved[0], change), saved[1])


def test_file_objects(saved):
    buffer = io.BytesIO()
    with saved[0].open("rb") as file:
        dn.load(file).save(buffer)
    assert buffer.getvalue() == saved[0].read_bytes()
    with saved[0].open() as file, pytest.raises(dn.InputError, match="'rb' or 'wb'"):
        dn.load(file)
    with pytest.raises(dn.InputError, match="The file is not a discrimen model"):
        dn.load(buffer)  # It is at its end.


def test_a_target_from_cut_keeps_its_name_and_order(tmp_path):
    X = np.random.default_rng(0).normal(size=(90, 2))
    y = pd.cut(pd.Series(10 + 3 * X[:, 0], name="size"), [0, 8, 11, 30])
    model = dn.LinearDiscriminantAnalysis(priors=[0.5, 0.3, 0.2]).fit(X, y).model_
    model.save(tmp_path / "m")
    loaded, manifest = dn.load(tmp_path / "m"), json.loads(zipfile.ZipFile(tmp_path / "m").read("model.json"))
    assert (manifest["target"], manifest["saved_by"]) == ("size", dn.__version__)
    assert loaded.classes_.tolist() == manifest["class_order"] == ["(0, 8]", "(8, 11]", "(11, 30]"]
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-12)
    loaded.save(tmp_path / "again")
    assert dn.load(tmp_path / "again").classes_.tolist() == loaded.classes_.tolist()
    updated, expected = loaded.update(X, y), model.update(X, y)
    order = [updated.classes_.tolist().index(str(label)) for label in expected.classes_]
    np.testing.assert_allclose(updated.predict_proba(X)[:, order], expected.predict_proba(X), atol=1e-12)


def test_a_failed_write_names_its_file(saved, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space left") as caught:
        dn.load(saved[0]).save(saved[0])
    assert caught.value.filename == str(saved[0])
