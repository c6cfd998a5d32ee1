import pytest
from table_files import save, save_workbook

import discrimen as dn
from discrimen.errors import InputError
from discrimen.scoring.loss_file import read_loss_cells

LOSSES = {"wait": {"hid": 20, "hId": 0}, "NA": {"hid": 0, "hId": 1.5}, "total": {"hid": 2, "hId": 2}}


@pytest.mark.parametrize(
    "text",
    [
        "action,hid,hId\nwait,20,0\nNA,0,1.5\ntotal,2,2\n",
        "Costs;;;\nTRUE;wait;NA;total\nhid;20;0;2\nhId;0;1,5;2\n",
    ],
)
def test_either_way_round_in_file_order(text):
    cells = read_loss_cells(save(text))
    assert cells == LOSSES
    assert list(cells) == list(LOSSES)


@pytest.mark.parametrize("corner", ["truth", "Actual class", "y_true", "observed\\decided"])
def test_words_for_the_true_class(corner):
    assert read_loss_cells(save(f"{corner},go\nok,0\nbad,10\n")) == {"go": {"ok": 0, "bad": 10}}


@pytest.mark.parametrize(
    "text",
    [
        "action,bad,good\nlend,0.6*amount,-fee\nrefuse,0,1.5\n",
        "Costs;;\ntruth;lend;refuse\nbad;amount × 0,6;0\ngood;−fee;1,5\n",
    ],
)
def test_multiples_of_columns(text):
    expected = {"lend": {"bad": "0.6*amount", "good": "-1.0*fee"}, "refuse": {"bad": 0, "good": 1.5}}
    assert repr(dn.LossTable(read_loss_cells(save(text)))) == repr(dn.LossTable(expected))


def test_numbers_as_names():
    save_workbook({"Loss": [[True, 0, 1], [0, 0, 1], [1, 5, 0]]})
    assert read_loss_cells("t.xlsx") == {"0": {"0": 0, "1": 5}, "1": {"0": 1, "1": 0}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b\ngo,0,1\nstop,1,0\n", "'action' if rows are actions.*'true' if rows are true classes"),
        ("action,a,b\ngo,0,1\ngo,1,0\n", "line 3: 'go' has a second row"),
        ("action,a,a\ngo,0,1\n", "both named 'a'"),
        ("action,a,b\ngo,0,\n", "line 2, column 'b': the loss is missing"),
        ("action,a,b\ngo,0,12%\n", "line 2, column 'b': '12%' is no loss"),
        ("action,a,b\ngo,0,1/2\n", "line 2, column 'b': '1/2' is no loss"),
        ("action,a,b\ngo,0,inf\n", "line 2, column 'b': the loss is missing or infinite"),
        ("action;a;b\ngo;0;1.500*x\n", "line 2, column 'b': .*decimal mark"),
        ("action,a,b\n,0,1\n", "line 2, column 'action': the row has no name"),
        ("action,a,b\n", "holds no losses"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        read_loss_cells(save(text))
