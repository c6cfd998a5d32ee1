import datetime
import warnings
import zipfile

import numpy as np
import openpyxl
import pytest
import xlsxwriter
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


ROWS = [["x", "y", "class"], *([n, n / 2, "ab"[n % 2]] for n in range(8))]


def test_the_sheet_with_the_needed_columns_is_read():
    codebook = [["column", "meaning"], ["x", "length"], ["class", "grade"]]
    save_workbook({"Codebook": codebook, "Counts": [["class", "n"], ["a", 4], ["b", 4]], "Rows": ROWS})
    with pytest.warns(DiscrimenWarning, match="Reading sheet 'Rows'"):
        assert len(read("t.xlsx", needed_columns=("class",)).labels) == 8
    save_workbook({"Codebook": codebook, "May": ROWS, "June": ROWS[:2]})
    with pytest.raises(InputError, match=r"sheets 'May', 'June'.*--sheet"):
        read("t.xlsx", needed_columns=("x", "y"))


def test_hours_past_a_day_are_a_duration():
    days = [0.25, 1, 1.125, 70.5]
    book = openpyxl.load_workbook(save_workbook({"Data": [["x", "y"], *([day, 1 + day] for day in days)]}))
    for (cell,) in book.active["A2:A5"]:
        cell.number_format = "h:mm"
    book.save("t.xlsx")
    assert read("t.xlsx", ["x"], labels=()).numbers == [[86_400 * day] for day in days]


def test_a_placeholder_in_1900_stays_a_date():
    dates = [datetime.datetime(1900, 1, 1), datetime.datetime(1970, 1, 2, 6)]
    save_workbook({"Data": [["x", "y"], *([date, 2] for date in dates)]})
    assert read("t.xlsx", ["x"], labels=()).numbers == [[-25_567 * 86_400], [30 * 3600]]


def save_formulas(rows):
    """A pair is a formula and its stored value."""
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for (row, column), cell in ((at, rows[at[0]][at[1]]) for at in np.ndindex(len(rows), len(rows[0]))):
            if isinstance(cell, tuple):
                sheet.write_formula(row, column, cell[0], None, cell[1])
            else:
                sheet.write(row, column, cell)
    return "t.xlsx"


def test_formulas_over_the_rows_above_are_no_case():
    counts = [(f"=COUNTBLANK({letter}2:{letter}9)", 0) for letter in "ABC"]
    shares = [(f"={letter}10/8", 0) for letter in "ABC"]
    with pytest.raises(InputError, match="sum up the rows above, in row 10, 11"):
        read(save_formulas([*ROWS, counts, shares]))


def test_a_running_sum_or_a_filled_gap_is_an_ordinary_cell():
    rows = [ROWS[0], *([n, (f"=SUM(A2:A{n + 1})", n), "a"] for n in range(8))]
    rows[-1][0] = ("=AVERAGE(A2:A8)", 3)
    assert len(read(save_formulas(rows)).labels) == 8


def test_error_cells_are_counted_in_the_columns_that_are_read():
    save_formulas([ROWS[0], *([("=NA()", "#N/A"), ("=1/0", "#DIV/0!"), "a"] for _ in range(3))])
    with pytest.warns(DiscrimenWarning, match="column 'y' has 3 error cells .'#DIV/0!'"):
        assert read("t.xlsx").numbers == [[None, None]] * 3
    with warnings.catch_warnings(action="error"):
        read("t.xlsx", ["x"])


def test_an_ods_file():
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<office:body><table:table table:name="Data">{rows}</table:table></office:body>'
        )
    with warnings.catch_warnings(action="error"):
        assert read("t.ods").numbers == [row[:2] for row in ROWS[1:]]
