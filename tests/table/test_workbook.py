import openpyxl
import pytest
from support import ROOT
from table_files import read, save, save_workbook

from discrimen.errors import DiscrimenWarning, InputError


def test_sheets_are_chosen_by_name():
    save_workbook({"Empty": [], "Old": [["x"], [1]], "New": [["x"], [1.234]]})
    with pytest.raises(InputError, match=r"'Old', 'New'.*--sheet"):
        read("t.xlsx", ["x"], labels=())
    assert read("t.xlsx", ["x"], labels=(), sheet="new", decimal=",").numbers == [[1.234]]
    with pytest.raises(InputError, match="Its sheets are 'Empty', 'Old', 'New'"):
        read("t.xlsx", sheet="Newer")


def test_a_far_stray_cell_is_refused_before_allocating():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "x"
    book.save("t.xlsx")
    with pytest.raises(InputError, match="past the limit"):
        read("t.xlsx")


def test_numbers_typed_as_text_in_a_sheet_follow_their_own_mark():
    save_workbook({"Read me": [["Notes"]], "Data": [["x", "y"], ["41,4", "3.875"], [1.234, 2]]})
    with pytest.warns(DiscrimenWarning, match="'Data'"):
        assert read("t.xlsx", labels=()).numbers == [[41.4, 3875], [1.234, 2]]


def save_merged(rows, *ranges):
    book = openpyxl.load_workbook(save_workbook({"Data": rows}))
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def test_each_cell_of_a_merged_range_has_its_value():
    rows = [
        ["Survey"],
        ["class", "sizes"],
        [None, "x", "y"],
        ["a", 1, 2],
        [None, None, 3],
        [],
        [None, 4],
        ["b"],
    ]
    rows[-1] += [None, 5]
    result = read(
        save_merged([[None, *row] for row in rows], "B1:D1", "B2:B3", "C2:D2", "B4:B7", "C4:C5", "C7:D7")
    )
    assert result.numbers == [[1, 2], [1, 3], [4, 4], [None, 5]]
    assert result.labels == ["a", "a", "a", "b"]


def test_merging_for_looks_adds_no_row_or_column():
    rows = [["x", "y", None, "class"], [], [1, 2, None, "a"]]
    assert read(save_merged(rows, "A1:A2", "B1:C2", "D1:D2", "B3:C3"))[:3] == ([[1, 2]], [], ["a"])


def test_labels_merged_above_cases_in_columns():
    save_merged([["class", "a", None, "b"], ["x", 1, 2, 3], ["y", 4, 5, 6.5]], "B1:C1")
    assert read("t.xlsx", transpose=True)[:3] == ([[1, 4], [2, 5], [3, 6.5]], [], ["a", "a", "b"])


def test_an_old_workbook():
    rows = read(ROOT / "tests/fixtures/tables/merged.xls")
    assert (rows.numbers, rows.labels) == ([[1.5, 2], [3, 4], [5, 6.25]], ["a", "a", "b"])


def test_damage_that_makes_the_library_panic_is_refused():
    whole = (ROOT / "tests/fixtures/tables/merged.xls").read_bytes()
    with pytest.raises(InputError, match="not a readable workbook"):
        read(save(whole[:1987] + b"\0" + whole[1988:], "t.xls"))


@pytest.mark.parametrize(
    ("value", "form"), [(20210301, "yyyy-mm-dd"), (-1e20, "yyyy-mm-dd"), (2e9, "[h]:mm")]
)
def test_an_impossible_date_is_a_number_or_is_named(value, form):
    book = openpyxl.load_workbook(save_workbook({"Data": [["x", "y"], [1, 2], [value, 3]]}))
    book.active["A3"].number_format = form
    book.save("t.xlsx")
    if value == 20210301:
        assert read("t.xlsx", labels=()).numbers[1] == [value, 3]
    else:
        with pytest.raises(InputError, match="row 3 has a cell formatted as a date"):
            read("t.xlsx", labels=())
