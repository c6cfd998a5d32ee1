"""Free text, identifiers and categories of very many levels."""

import subprocess
import sys
import uuid
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import assert_close

import discrimen as dn
from discrimen.auto import settings
from discrimen.auto.screening.categories import LevelCounts, is_free_text
from discrimen.rows.coded import encode
from discrimen.rows.rows import Rows, merge_all

FILLERS = "the a pilot runway left right engine wing saw reported after during small large gull".split()  # noqa: SIM905


def remarks(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    cues = np.array([["continued", "uneventful"], ["aborted", "returned"]])
    said = cues[y ^ (rng.random(n_rows) < 0.05), rng.integers(2, size=n_rows)]
    texts = [" ".join(rng.permutation([*rng.choice(FILLERS, 5), cue])) for cue in said]
    return pd.DataFrame({"x": rng.normal(size=n_rows), "remarks": texts}), y


@pytest.fixture(scope="module")
def model():
    return dn.AutoDiscriminant().fit(*remarks(600))


def test_words_predict_new_sentences_and_a_blank_is_no_evidence(model):
    new, y = remarks(1_000, 1)
    assert -model.predict_log_proba(new)[np.arange(len(y)), y].mean() < 0.27  # the truth has 0.2
    with warnings.catch_warnings(action="ignore"):
        assert abs(model.predict_proba(new.assign(remarks=None)) - 0.5).max() < 0.15


def test_the_file_keeps_the_numbers_and_no_word(model, tmp_path):
    model.save(path := tmp_path / "model")
    new = remarks(50, 1)[0]
    assert np.array_equal(dn.load(path).predict_proba(new), model.predict_proba(new))
    with zipfile.ZipFile(path) as archive:
        assert not any(b"runway" in archive.read(name) for name in archive.namelist())


def test_onnx_refuses_a_model_that_reads_words(model, tmp_path):
    pytest.importorskip("onnx")
    with pytest.raises(dn.InputError, match="reads the words of 'remarks'"):
        model.model_.export_onnx(tmp_path / "model.onnx")


def test_the_command_line_finds_the_same_text_and_lists_it(model, tmp_path):
    X, y = remarks(600)
    X.assign(y=y).to_csv(tmp_path / "train.csv", index=False)
    for command in (["fit", "train.csv", "--target", "y", "-o", "model"], ["show", "model"]):
        shown = subprocess.check_output(
            [sys.executable, "-m", "discrimen", *command], cwd=tmp_path, text=True
        )
    assert "Free text: 'remarks'" in shown
    assert_close(dn.load(tmp_path / "model").predict_proba(X), model.predict_proba(X), 1e-6)


def test_words_late_in_a_long_text_are_read(tmp_path):
    X, y = remarks(400)
    X["remarks"] = "nothing to report " * 130 + X["remarks"]
    dn.AutoDiscriminant(flexible=False).fit(X[:300], y[:300]).save(tmp_path / "model")
    assert (dn.load(tmp_path / "model").predict(X[300:]) == y[300:]).mean() > 0.85


def test_a_text_past_the_limit_is_refused(model):
    X, y = remarks(100)
    X.loc[3, "remarks"] = "word " * 200_001
    with pytest.raises(dn.InputError, match="Row 3 has a text of 1,000,004 letters"):
        model.predict(X)
    with pytest.raises(dn.InputError, match="'remarks' has a text of 1,000,004 letters"):
        dn.AutoDiscriminant().fit(X, y)


def made_up_names(rng, n_names):
    return ["".join(rng.choice(list("abcdefghiklmnoprstu"), rng.integers(4, 9))) for _ in range(n_names)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (lambda rng: made_up_names(rng, 500), True),
        (lambda rng: remarks(60)[0]["remarks"].tolist() * 20, True),
        (lambda rng: made_up_names(rng, 100) * 10, False),
        (lambda rng: [f"customer-{i}" for i in range(500)], False),
        (lambda rng: [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(500)], False),
        (lambda rng: ["I do not agree at all", "I agree with all of it"] * 200, False),
    ],
    ids=["names", "repeated sentences", "towns", "numbered", "uuid", "answers"],
)
def test_which_columns_are_free_text(values, expected):
    assert is_free_text(encode(np.array(values(np.random.default_rng(0)), object))) == expected


def test_names_that_predict_nothing_are_left_out():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = pd.DataFrame({"x": rng.normal(size=400) + y, "name": made_up_names(rng, 400)})
    with pytest.warns(UserWarning, match="identifier.*'name'"):
        model = dn.AutoDiscriminant().fit(X, y)
    assert_close(model.model_.predict_proba(X[["x"]]), model.predict_proba(X))


def test_past_the_limit_the_commonest_levels_are_kept(monkeypatch):
    monkeypatch.setattr(settings, "MOST_LEVELS", 20)
    rng = np.random.default_rng(0)
    level = np.where(rng.random(1_200) < 0.7, rng.integers(20, size=1_200), rng.integers(20, 300, 1_200))
    y = (level % 2) ^ (rng.random(1_200) < 0.05)
    names = np.array([f"L{i}" for i in level], object)
    rows = Rows(np.zeros((len(y), 0)), encode(y), categories=(encode(names),))
    chunks = (rows.take(slice(start, start + 400)) for start in (0, 400, 800))
    merged = merge_all(LevelCounts.of("level", chunk.categories[0], chunk) for chunk in chunks)
    assert set(merged.levels) == {f"L{i}" for i in range(20)}
    X = pd.DataFrame({"x": rng.normal(size=len(y)), "level": names})
    with pytest.warns(UserWarning, match="'level' has too many levels"):
        model = dn.AutoDiscriminant().fit(X, y)
    assert model.score(X[level < 20], level[level < 20] % 2) == 1


def test_text_that_is_left_out_does_not_count_as_a_lacking_column():
    rng = np.random.default_rng(0)
    X = remarks(600)[0].assign(z=rng.normal(size=600), w=rng.normal(size=600))
    y = (X["x"] * X["z"] > 0) ^ (X["w"] > 1) ^ (rng.random(600) < 0.03)
    with pytest.warns(dn.DiscrimenWarning, match="predict nothing: 'remarks'"):
        model = dn.AutoDiscriminant().fit(X, y).model_
    classifier = model._classifier
    unread = classifier.features.read(X)
    as_in_training = unread._replace(categories=(encode(X["remarks"].to_numpy()),))
    assert_close(model.predict_proba(X), classifier.score(as_in_training, "posterior"), 1e-12)
