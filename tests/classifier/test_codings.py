"""Each kind of coding against pandas, and through a file and ONNX."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from support import assert_close, blobs

import discrimen as dn
from discrimen.classifier.codings import CalendarPart, Day, Level, Pair, Presence
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.points import Bins
from discrimen.export.onnx.coding_nodes import CODING_EMITTERS
from discrimen.table.schema import Schema

RNG = np.random.default_rng(0)
LEVELS = np.array(["p", "q", "r"], dtype=object)
FEATURES = Schema.named(["when"], {"kind": LEVELS})
# From 1677 to 2262, with the days around each kind of leap day.
LEAPS = pd.to_datetime(["1900-02-28", "2000-02-28", "2024-02-28", "1969-12-31"]).as_unit("s").astype(int)
AROUND = (LEAPS.to_numpy()[:, None] + [0, 86_399, 86_400, 172_800]).ravel()
SECONDS = np.concatenate([RNG.integers(-9e9, 9e9, 3000), AROUND, [np.nan, 1e300]])
ROWS = pd.DataFrame({"when": SECONDS, "kind": RNG.choice([*LEVELS, None], len(SECONDS))})
DATES = pd.to_datetime(ROWS["when"].where(ROWS["when"] < 1e10), unit="s").dt
KINDS = ROWS["kind"].map({"p": 0, "q": 1, "r": 2})
DAYS = (DATES.floor("D") - pd.Timestamp("1969-12-22")).dt.days

EXAMPLES = [
    (Level(1, 3), KINDS),
    (Presence(0), ROWS["when"].isna()),
    (Presence(1), ROWS["kind"].isna()),
    (CalendarPart(0, "month"), DATES.month - 1),
    (CalendarPart(0, "day of the month"), DATES.day - 1),
    (CalendarPart(0, "weekday"), DATES.day_of_week),
    (CalendarPart(0, "hour"), DATES.hour),
    (Day(0, -10, 20_000), DAYS.where(DAYS.between(0, 19_999))),
    (
        Pair(Level(1, 3), CalendarPart(0, "weekday"), np.array([1, 6, 15])),
        (7 * KINDS + DATES.day_of_week).map({1: 0, 6: 1, 15: 2}),
    ),
]


def test_every_kind_has_an_example():
    """A scorecard's bins have theirs among the parts."""
    assert {type(coding) for coding, _ in EXAMPLES} | set(Bins.__subclasses__()) == set(CODING_EMITTERS)


@pytest.mark.parametrize(("coding", "expected"), EXAMPLES, ids=[c.describe(FEATURES) for c, _ in EXAMPLES])
def test_codes_in_python_a_file_and_onnx(coding, expected, tmp_path):
    cells = FEATURES.in_own_levels(FEATURES.read(ROWS))
    assert np.array_equal(coding(cells), expected.astype(float).fillna(-1))
    assert (coding(cells.without(np.isin([0, 1], coding.columns[:1]))) == -1).all()

    scorer = Frequencies(coding, np.random.default_rng(0).normal(size=(coding.n_codes, 3)))
    fitted = dn.LinearDiscriminantAnalysis().fit(*blobs(30, 1))._classifier
    model = dn.Model(replace(fitted, metadata=None, scorer=scorer, features=FEATURES))
    model.save(tmp_path / "model")
    dn.load(tmp_path / "model").export_onnx(tmp_path / "onnx")
    feed = {"when": SECONDS[:, None], "kind": ROWS[["kind"]].fillna("").to_numpy(object)}
    (found,) = onnxruntime.InferenceSession(tmp_path / "onnx").run(["probabilities"], feed)
    assert_close(found, model.predict_proba(ROWS))
