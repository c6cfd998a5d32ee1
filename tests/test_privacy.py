"""Whoever holds a model file or an export can read back no row, and no name or term of under five cases.

Each test plays that reader. It takes the file apart, and searches all that is in it for the training data.
"""

import io
import json
import re
import tempfile
import warnings
import zipfile
from dataclasses import replace
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from support import Stream, assert_close

import discrimen as dn
from discrimen.auto import settings
from discrimen.auto.automatic_fit import fit_automatic
from discrimen.classifier.kernel_ridge import KernelRidge
from discrimen.classifier.trees import Trees
from discrimen.classifier.words import Bags
from discrimen.model import classifier_of
from discrimen.rows.coded import encode
from discrimen.rows.rows import Rows
from discrimen.table.fields import CATEGORY, NUMBER
from discrimen.table.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")

NUMERAL = re.compile(r"-?\d+\.?\d*(?:e[+-]?\d+)?")


class Contents(NamedTuple):
    text: str  # in lower case
    arrays: list

    @property
    def numbers(self):
        written = np.array(NUMERAL.findall(self.text), float)
        numbers = np.concatenate([written, *(array.ravel() for array in self.arrays)])
        return np.unique(numbers[np.isfinite(numbers)])

    def holds(self, values, tolerance):
        """Which of the values it has a number for."""
        numbers = self.numbers
        return numbers.searchsorted(values - tolerance) < numbers.searchsorted(values + tolerance, "right")


def contents(model, route):
    if route == "sql":
        return Contents(model.to_sql("new", dialect="sqlite").lower(), [])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        if route == "file":
            model.save(path)
            return file_contents(path)
        model.export_onnx(path)
        return onnx_contents(path)


def file_contents(path):
    with zipfile.ZipFile(path) as archive:
        manifest = json.dumps(json.loads(archive.read("model.json")), ensure_ascii=False)
        names = [name for name in archive.namelist() if name != "model.json"]
        return Contents(manifest.lower(), [np.load(io.BytesIO(archive.read(name))) for name in names])


def onnx_contents(path):
    onnx = pytest.importorskip("onnx")
    texts = []
    arrays = []

    def collect(value):
        if isinstance(value, onnx.TensorProto):
            array = onnx.numpy_helper.to_array(value)
            if array.dtype.kind in "OSU":
                texts.extend(map(str, array.ravel()))
            else:
                arrays.append(array.astype(float))
        elif isinstance(value, str | bytes | int | float):
            texts.append(str(value))
        else:
            for item in (item for _, item in value.ListFields()) if hasattr(value, "ListFields") else value:
                collect(item)

    collect(onnx.load(path))
    return Contents(" ".join(texts).lower(), arrays)


def made_up_names(random, n_names):
    return np.array(["".join(random.choice(list("bcdfghjklmnpqrstvwxz"), 9)) for _ in range(n_names)])


MEASURED = ["weight", "pressure", "dose", "idle"]
SLIP = 987_654.321


@cache
def patients():
    """Curved classes, so that every learner has work. The numbers lie where no coefficient would."""
    random = np.random.default_rng(0)
    n_rows = 1_500
    z = random.normal(size=(n_rows, 4))
    z[:, 2] = random.normal(size=120)[random.integers(120, size=n_rows)] * (random.random(n_rows) < 0.08)
    doctor = np.where(
        random.random(n_rows) < 0.7, random.integers(25, size=n_rows), random.integers(25, 400, n_rows)
    )
    log_odds = 3 * np.sin(2 * z[:, 0]) * z[:, 1] + 2 * z[:, 0] + 3 * (z[:, 1] > 1) + 2 * (doctor % 2) - 1
    table = pd.DataFrame(73_000 + 50 * z, columns=MEASURED).assign(
        doctor=[f"dr-{number:05}@example.org" for number in doctor],
        email=[f"patient-{number // 2:05}@example.org" for number in random.permutation(n_rows)],
        ward=random.choice(["north wing", "south wing"], n_rows),
    )
    table.loc[7, "weight"] = SLIP
    return table, random.logistic(size=n_rows) < log_odds


@cache
def fitted(kind):
    estimator = dn.AutoDiscriminant() if kind == "auto" else dn.Scorecard(max_features=3)
    return estimator.fit(*patients()).model_


@cache
def exposed(kind, route):
    return contents(fitted(kind), route)


every_route = pytest.mark.parametrize(
    ("kind", "route"),
    [("auto", "file"), ("auto", "onnx"), ("card", "file"), ("card", "onnx"), ("card", "sql")],
)


def shared_by(column, least=1, most=np.inf):
    counts = column.value_counts()
    return counts.index[counts.between(least, most)].to_numpy()


@every_route
def test_a_name_is_stored_only_if_five_cases_share_it(kind, route):
    table, _ = patients()
    text = exposed(kind, route).text
    assert all(name in text for name in shared_by(table["doctor"], least=5))
    assert not [name for name in shared_by(table["doctor"], most=4) if name in text]
    assert "patient-" not in text


@every_route
def test_no_number_is_a_cell_or_lies_halfway_between_two(kind, route):
    table, _ = patients()
    for name in MEASURED:
        private = np.sort(shared_by(table[name], most=4))
        assert not exposed(kind, route).holds(private, 1e-6).any(), name
        assert not exposed(kind, route).holds((private[1:] + private[:-1]) / 2, 1e-6).any(), name


@pytest.mark.parametrize("route", ["file", "onnx", "sql"])
def test_an_unused_column_leaves_only_its_name(route):
    table, y = patients()
    table = table[["weight", "pressure"]].assign(ward=table["ward"], idle=table["idle"] * 1e3, fixed=4_321.5)
    found = contents(dn.Scorecard(max_features=2).fit(table, y).model_, route)
    assert "wing" not in found.text
    assert not found.holds(np.array([table["idle"].mean()]), 20 * table["idle"].std()).any()
    assert not found.holds(np.array([4_321.5]), 0).any()


def test_a_constant_column_leaves_only_its_name():
    table, y = patients()
    model = dn.AutoDiscriminant(flexible=False).fit(table[["pressure"]].assign(fixed=4_321.5), y)
    assert not contents(model.model_, "file").holds(np.array([4_321.5]), 1e-9).any()


@pytest.mark.parametrize("kind", ["auto", "card"])
def test_a_warning_quotes_a_slip_and_the_stored_note_does_not(kind):
    table, y = patients()
    estimator = dn.AutoDiscriminant(flexible=False) if kind == "auto" else dn.Scorecard()
    with pytest.warns(dn.DiscrimenWarning, match="'weight' holds 987654.321"):
        model = estimator.fit(table[["weight", "pressure"]], y).model_
    assert "far from the other" in model.describe()
    assert "98765" not in model.describe()


def test_one_persons_far_value_is_no_sentinel_however_often_they_come():
    table, y = patients()
    person = np.arange(400) // 4
    table = table.loc[:399, ["pressure", "idle"]].mask((person == 3)[:, None] & [False, True], SLIP)
    model = dn.AutoDiscriminant(flexible=False).fit(table, y[:400], groups=person)
    assert not contents(model.model_, "file").holds(np.array([SLIP]), 1).any()


@pytest.mark.parametrize("kind", ["auto", "card"])
def test_any_name_that_is_not_stored_scores_alike_and_without_a_warning(kind):
    table, _ = patients()
    names = ["dr-nobody", *shared_by(table["doctor"], most=4)[:30], shared_by(table["doctor"], least=5)[0]]
    rows = table.loc[[0] * len(names)].assign(doctor=names)
    with warnings.catch_warnings(action="error"):
        *rare, common = fitted(kind).predict_proba(rows)[:, 0]
    assert_close(rare, rare[0], 1e-12)
    assert abs(common - rare[0]) > 1e-4


def visits(repeats):
    """300 people of whom each has several rows. Every remark has its writer's name."""
    random = np.random.default_rng(0)
    names = made_up_names(random, 300)
    person = np.arange(300).repeat(repeats)
    ill = random.random(300) < 0.5
    y = ill[person] ^ (random.random(len(person)) < 0.1)
    filler = random.choice(["was", "seen", "here", "today", "again", "for", "tests"], (len(y), 4))
    remarks = [
        f"{name} {' '.join(words)} {'coughing' if is_ill else 'cheerful'}"
        for name, words, is_ill in zip(names[person], filler, y, strict=True)
    ]
    account = np.where(person < 100, person % 10, person)  # ten are shared by ten people each
    table = pd.DataFrame(
        {"x": random.normal(y), "remarks": remarks, "account": [f"acc-{a:04}" for a in account]}
    )
    return table, y, person, names


def confirms(found, word):
    """Whether it holds the hash of a whole word, which is the one term that the word adds to its runs."""
    inside = set(Bags.of([f"a {word} a"]).terms) & set(Bags.of([f"b {word} b"]).terms)
    (term,) = inside - set(Bags.of([f"{word}x x{word}"]).terms)
    return bool(found.holds(np.array([float(term)]), 0)[0])


@pytest.mark.parametrize("how", ["groups", "copies", "near copies", "weights", "copies with a number"])
def test_many_rows_of_one_case_count_once(how):
    table, y, person, names = visits(6 if how == "groups" else 1)
    given = {"groups": person} if how == "groups" else {}
    if how == "weights":
        given["sample_weight"] = np.random.default_rng(0).integers(5, 20, len(y))
    elif how != "groups":
        table = table.loc[table.index.repeat(6)]
        y = y.repeat(6)
    if how == "near copies":
        table = table.assign(x=table["x"] + np.random.default_rng(0).normal(0, 1e-3, len(y)))
    if how == "copies with a number":
        table = table.assign(row=np.arange(len(y)))

    model = dn.AutoDiscriminant(flexible=False, not_identifiers=["account"]).fit(table, y, **given)
    found = contents(model.model_, "file")
    assert set(re.findall(r"acc-\d+", found.text)) == {f"acc-{a:04}" for a in range(10)}
    assert confirms(found, "coughing")
    assert not [name for name in names[:40] if confirms(found, name)]


def test_uneven_copies_of_named_rows_are_no_table_of_counts():
    random = np.random.default_rng(0)
    person = np.arange(200).repeat(random.integers(5, 12, 200))
    table = pd.DataFrame({"email": [f"patient-{each}" for each in person], "smokes": person % 10 == 0})
    assert "patient-" not in contents(dn.AutoDiscriminant().fit(table, person % 3 == 0).model_, "file").text


@pytest.mark.parametrize("has_groups", [False, True])
def test_cases_are_counted_over_all_rows_where_the_fit_sees_a_sample(monkeypatch, has_groups):
    monkeypatch.setattr(settings, "SAMPLED_ROWS", 1)
    random = np.random.default_rng(0)
    n_rows = 12_000
    level = random.integers(2_400, size=n_rows)
    case = np.arange(n_rows)
    # The last rows are one case, which has a level to itself.
    level[-8:] = 9_999
    case[-8:] = n_rows - 1
    numbers = random.normal(size=(n_rows, 1))[np.arange(n_rows) if has_groups else case]
    names = np.array([f"acc-{each:04}" for each in level], object)
    rows = Rows(
        numbers, encode(case % 2), categories=(encode(names),), groups=encode(case) if has_groups else None
    )
    chunks = [replace(rows.take(slice(start, start + 4_000)), start=start) for start in (0, 4_000, 8_000)]
    features = Schema.of_kinds({"x": NUMBER, "account": CATEGORY})

    model = dn.Model(fit_automatic(Stream(lambda: chunks), features, flexible=False))
    stored = set(re.findall(r"acc-\d+", contents(model, "file").text))
    assert stored == set(shared_by(pd.Series(names[:-8]), least=5))


def test_the_model_under_test_has_the_parts_that_could_hold_rows():
    kinds = {type(part) for part in classifier_of(fitted("auto")).scorer.parts()}
    assert {Trees, KernelRidge} <= kinds


@pytest.mark.parametrize("how", ["alone", "copies", "groups"])
def test_no_landmark_is_a_row_or_a_persons_mean(how):
    random = np.random.default_rng(0)
    people = random.normal(size=(300, 4))
    person = np.arange(300).repeat(1 if how == "alone" else 6)
    y = (people[person, :2] ** 2).sum(axis=1) % 3 > 1.2
    X = people[person] + (random.normal(0, 1e-4, (len(y), 4)) if how == "groups" else 0)
    classifier = classifier_of(dn.AutoDiscriminant().fit(X, y, groups=person if how == "groups" else None))

    (part,) = (part for part in classifier.scorer.parts() if isinstance(part, KernelRidge))
    rows = part.coordinates(classifier.features.read(people))
    assert np.abs(rows[:, None] - part.points).max(axis=2).min() > 1e-3


@pytest.mark.parametrize("route", ["file", "onnx"])
@pytest.mark.parametrize(
    "estimator",
    [
        dn.LinearDiscriminantAnalysis(),
        dn.LinearDiscriminantAnalysis(shrinkage=0.3),
        dn.QuadraticDiscriminantAnalysis(shrinkage=0.3),
        dn.AutoDiscriminant(),
    ],
    ids=["plain lda", "lda", "qda", "auto"],
)
def test_a_model_of_more_columns_than_rows_holds_no_offset_from_a_mean(estimator, route):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 300)) + 0.4 * y[:, None]
    offsets = X - np.array([X[y == k].mean(axis=0) for k in (0, 1)])[y]
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True)

    arrays = contents(estimator.fit(X, y).model_, route).arrays
    matrices = [
        matrix for array in arrays if array.ndim >= 2 for matrix in array.reshape(-1, *array.shape[-2:])
    ]
    matrices += [matrix.T for matrix in matrices]
    products = [a @ b for a, b in permutations(matrices, 2) if a.shape[1] == b.shape[0] <= len(X)]
    for guesses in (matrix for matrix in matrices + products if matrix.shape[1] == X.shape[1]):
        cosines = offsets @ guesses.T / np.maximum(np.linalg.norm(guesses, axis=1), 1e-300)
        assert np.abs(cosines).max() < 0.9


@pytest.mark.parametrize("estimator", [dn.AutoDiscriminant, dn.Scorecard])
@pytest.mark.parametrize("weighting", ["by class", "at random"])
def test_a_weight_in_a_table_of_categories_does_not_make_one_person_many(estimator, weighting):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    doctors = [f"doctor {number}" for number in rng.integers(8, size=400) + 5 * y]
    X = pd.DataFrame({"smoker": (rng.normal(y) > 0.5).astype(int), "doctor": doctors})
    X.loc[:39, "doctor"] = [f"SECRET{number}" for number in range(40)]
    weights = np.where(y, 7, 1) if weighting == "by class" else rng.integers(1, 30, 400)
    file = io.BytesIO()
    estimator().fit(X, y, sample_weight=weights).save(file)
    assert b"doctor 3" in file.getvalue()
    assert b"SECRET" not in file.getvalue()


def test_a_flag_that_one_row_has_is_left_out():
    """Its covariances with the other columns are that row's offsets from its class."""
    rng = np.random.default_rng(0)
    y = np.arange(500) % 2
    X = pd.DataFrame(rng.normal(size=(500, 2)) + y[:, None], columns=["a", "b"])
    X = X.assign(one=np.arange(500) == 17, six=np.arange(500) < 6).astype(float)
    model = dn.AutoDiscriminant(flexible=False).fit(X, y).model_
    assert classifier_of(model).features.unused == ("one",)
