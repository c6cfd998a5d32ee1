import pytest
from table_files import save, save_workbook

from discrimen.errors import InputError
from discrimen.io.tables import read_loss_cells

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
        ("action,a,b\ngo,0,high\n", "line 2, column 'b': 'high' is not a number"),
        ("action,a,b\n,0,1\n", "line 2, column 'action': the row has no name"),
        ("action,a,b\n", "holds no losses"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        read_loss_cells(save(text))
