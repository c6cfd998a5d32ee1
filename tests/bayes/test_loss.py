"""Which way round a loss table is, and losses that depend on the row."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import assert_close

import discrimen as dn
from discrimen.bayes.loss import align_loss

LEND = {"lend": {"bad": "0.6*amount", "good": "-fee paid"}, "refuse": {"bad": 0, "good": "2"}}
LOANS = {"amount": [100, 1000, 10], "fee paid": [1.0, 2.0, 3.0]}
BAD = np.array([0.01, 0.01, 0.5])
PROBABILITIES = np.c_[BAD, 1 - BAD]


@pytest.mark.parametrize(
    "word",
    ["true", "truth", "Actual", "TRUE CLASS", "y_true", "trueLabel", "observed", "actual \\ predicted"],
)
def test_words_for_the_true_class_mean_the_transpose(word):
    cells = {word: ["ok", "bad"], "ok": [0, 10], "bad": [1, 0]}
    for frame in (pd.DataFrame(cells).set_index(word), pd.DataFrame(cells), pl.DataFrame(cells)):
        assert dn.LossTable(frame).matrix.tolist() == [[0, 10], [1, 0]]


@pytest.mark.parametrize("word", [None, "Action", "decision", "predicted/actual", "realtor"])
def test_any_other_index_holds_actions(word):
    frame = pd.DataFrame({"real": [0, 10], "fake": [1, 0]}, pd.Index(["keep", "remove"], name=word))
    table = dn.LossTable(frame)
    assert (table.classes.tolist(), table.matrix.tolist()) == (["real", "fake"], [[0, 1], [10, 0]])


def test_true_classes_in_a_first_column_may_be_numbers():
    table = dn.LossTable(pd.DataFrame({"truth": [0, 1], "lend": [0, 5], "refuse": [1, 0]}))
    assert (table.classes.tolist(), table.matrix.tolist()) == ([0, 1], [[0, 5], [1, 0]])


def test_a_first_class_may_be_called_like_the_true_class():
    table = dn.LossTable(pd.DataFrame({"real": [0, 10], "fake": [1, 0]}))
    assert (table.classes.tolist(), table.actions.tolist()) == (["real", "fake"], [0, 1])


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("loss", [LEND, pd.DataFrame(LEND).rename_axis("truth")])
def test_cells_name_columns(kind, loss):
    decision = dn.decide(PROBABILITIES[:, ::-1], loss, ["good", "bad"], data=kind(LOANS))
    assert_close(decision.risks, [[0.6 - 0.99, 1.98], [6 - 1.98, 1.98], [3 - 1.5, 1]])
    assert decision.action.tolist() == ["lend", "refuse", "refuse"]


@pytest.mark.parametrize(
    ("cell", "loss"),
    [("x", 10), (" -x", -10), ("x * 2", 20), ("−.5×x", -5), ("1e2*x", 1000), ("2*a*b", 14), ("a*b", 7)],
)
def test_ways_to_write_a_multiple(cell, loss):
    table = dn.LossTable({"go": {0: cell, 1: 0}})
    assert dn.decide([1, 0], table, data={"x": 10, "a*b": 7}).risk == loss
    assert np.isnan(table.matrix).tolist() == [[True, False]]


@pytest.mark.parametrize(
    ("cell", "loss"),
    [
        ("20 - 0.15*x", 18.5),
        ("20-0.15*x", 18.5),
        ("20−x", 10),
        ("x*2+5", 25),
        ("x-fee", 7),
        ("-x - 1e-1*fee + x + 4", 3.7),
        ("2e+1 + x", 30),
        # A name that looks like a sum is a name where the data has it.
        ("pre-test - fee", 97),
        ("0.5*cost - total", 500),
        ("30-day", 2),
    ],
)
def test_a_loss_may_be_a_sum(cell, loss):
    data = {"x": 10, "fee": 3, "pre-test": 100, "cost - total": 1000, "30-day": 2}
    assert_close(dn.decide([1, 0], {"go": {0: cell, 1: 0}}, data=data).risk, loss)


def test_a_sum_names_its_columns_once():
    table = dn.LossTable({"go": {0: "20 - 0.15*amount + fee", 1: "amount"}, "stay": {0: "1", 1: 2}})
    assert table.amounts == ("amount", "fee")
    assert "'20.0 - 0.15*amount + 1.0*fee'" in repr(table)
    assert table.matrix[1].tolist() == [1, 2]


def test_a_square_frame_must_say_which_way_round_it_is():
    # As Bishop prints it, with the true classes in rows.
    frame = pd.DataFrame([[0, 1000], [1, 0]], index=["cancer", "normal"], columns=["cancer", "normal"])
    for unnamed in (frame, frame[::-1], frame.rename_axis("class")):
        with pytest.raises(dn.InputError, match=r"both axes.*rename_axis\('true'\)"):
            dn.decide([0.9, 0.1], unnamed)
    settled = (
        frame.rename_axis("true"),
        frame.rename_axis(columns="action"),
        frame.T.rename_axis("action"),
        frame.T.rename_axis(columns="true"),
    )
    for named in settled:
        assert dn.decide([[0.9, 0.1], [0.01, 0.99]], named).action.tolist() == ["cancer", "cancer"]


def test_a_symmetric_frame_needs_no_name():
    frame = pd.DataFrame([[5, 0], [0, 5]], index=["b", "a"], columns=["a", "b"])
    assert dn.decide([0.9, 0.1], frame).action == "a"


def test_a_table_shows_its_cells():
    assert "{'bad': '0.6*amount', 'good': '-1.0*fee paid'}" in repr(dn.LossTable(LEND))


def test_a_table_for_each_row_equals_deciding_row_by_row():
    rng = np.random.default_rng(0)
    probabilities, losses = rng.dirichlet(np.ones(3), 20), rng.normal(size=(20, 4, 3))
    one_by_one = zip(*map(dn.decide, probabilities, losses), strict=True)
    for together, apart in zip(dn.decide(probabilities, losses), one_by_one, strict=True):
        assert_close(together, apart)


@pytest.mark.parametrize(
    ("loss", "data", "message"),
    [
        (LEND, None, "names 'amount', 'fee paid'. Pass data="),
        (LEND, {"amount": [1, 2, 3]}, "names 'fee paid', but the data has 'amount'"),
        (LEND, LOANS | {"amount": [1, None, 3]}, "Row 1 has no finite value in 'amount'"),
        (LEND, pd.DataFrame(LOANS | {"amount": list("abc")}), "'amount': 'a' is not a number"),
        (LEND, LOANS | {"amount": [1, 2]}, "one number for each row"),
        (LEND, pd.DataFrame(LOANS)[:1], "losses for 1 row and probabilities for 3"),
        (np.zeros((2, 2, 2)), None, "losses for 2 rows"),
        ({"go": {0: "amount * amount", 1: 0}}, LOANS, "a sum of their multiples"),
        ({"go": {0: "__import__('os').getpid()", 1: 0}}, LOANS, "but the data has"),
        ({"go": {0: "0,6*amount", 1: 0}}, LOANS, "decimal point"),
        ({"go": {0: "1,5", 1: 0}}, LOANS, "decimal point"),
    ],
)
def test_refusals(loss, data, message):
    with pytest.raises(dn.InputError, match=message):
        dn.decide(PROBABILITIES, loss, data=data)


@pytest.mark.parametrize("loss", [LEND, np.zeros((2, 2, 2))])
def test_a_caller_without_rows_gets_no_losses_by_row(loss):
    with pytest.raises(dn.InputError, match="Give a"):
        align_loss(loss, 2, None)


@pytest.mark.parametrize("index", [["treat", "wait"], pd.Index(["treat", "wait"], name="action"), [0, 1]])
def test_a_class_called_true_does_not_head_the_rows(index):
    loss = pd.DataFrame({"true": [0, 5], "false": [1, 0]}, index=index)
    decision = dn.decide([[0.7, 0.3], [0.9, 0.1]], loss, classes=[False, True])
    assert decision.action.tolist() == list(index)
    assert_close(decision.risk, [0.7, 0.5])
