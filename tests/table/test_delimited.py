import gzip
import io
import sys

import pytest
from table_files import read, save

from discrimen.errors import InputError
from discrimen.table.files import open_table
from discrimen.table.formats import delimited
from discrimen.table.read_options import ReadOptions

CLEAN = "x,y,class\n1.5,2,a\n-3,4000.25,é\n5,,a\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("4000.25", '"4000,25"'),
    "grouped": CLEAN.replace("4000.25", '"4,000.25"'),
    "grouped by points": SEMICOLONS.replace("4000", "4.000"),
    "grouped by spaces": SEMICOLONS.replace("4000", "4\u00a0000"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Survey 2024\n\n" + CLEAN,
    "title with a comma": "Survey, May\n" + CLEAN,
    "padded title": "Survey;;\n;;\n" + SEMICOLONS,
    "comment": "# one, two, three\n" + CLEAN,
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "rows of spaces": CLEAN.replace("\n", "\n  \n,\n"),
    "trailing column": CLEAN.replace("\n", ",\n"),
    "trailing in header": CLEAN.replace("\n", ",\n", 1),
    "trailing in rows": CLEAN.replace("a\n", "a,\n").replace("é", "é,"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": CLEAN.replace(",a", ', "a" '),
    "other case": CLEAN.replace("x,y,class", "X,Y,Class"),
    "other order": "class,y,x\na,2,1.5\né,4000.25,-3\na,,5\n",
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "minus sign": CLEAN.replace("-", "−"),
    "pandas index": ",x,y,class\n0,1.5,2,a\n1,-3,4000.25,é\n2,5,,a\n",
    "R row names": '"x","y","class"\n"1",1.5,2,"a"\n"2",-3,4000.25,"é"\n"3",5,NA,"a"\n',
    "R row names of a subset": '"x","y","class"\n"70",1.5,2,"a"\n"8",-3,4000.25,"é"\n"93",5,NA,"a"\n',
    "write.table": '"x" "y" "class"\n"p 1" 1.5 2 "a"\n"q" -3 4000.25 "é"\n"r" 5 NA "a"\n',
    "aligned": "Trees, 2024\n  x       y class \n1.5       2 a\n\n -3 4000.25 é\n  5      NA a  \n",
    "printed by pandas": "    x       y class\n0 1.5       2 a\n1  -3 4000.25 é\n2   5     NaN a\n",
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    **{gap: CLEAN.replace(",,", f",{gap},") for gap in ("NA", "n/a", "NaN", "NULL", "?", "-", "#N/A")},
}


@pytest.mark.parametrize("form", SAME)
def test_reads_like_the_clean_file(form):
    rows = read(save(SAME[form]))
    assert rows.numbers == [[1.5, 2], [-3, 4000.25], [5, None]]
    assert rows.labels == ["a", "é", "a"]
    with open_table("t.csv") as table:
        kinds = {name.lower(): table.is_numeric(name) for name in table.columns}
    assert kinds == {"x": True, "y": True, "class": False}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y,class\n"1,234",1,a\n', "t.csv, line 2, column 'x': '1,234' could be 1234 .*decimal mark"),
        ("x;y;class\n1.234;1;a\n", "line 2, column 'x': '1.234' could be"),
        ("x;y;class\n1;1,234;a\n", "line 2, column 'y': '1,234' could be"),
        (CLEAN + "\n1,oops,a\n", "line 6, column 'y': 'oops' is not a number"),
        (CLEAN + '1,2,"two\nlines"\n\n1,5%,a\n', "line 8, column 'y': '5%'"),
        (CLEAN + "1,-inf,a\n", "line 5, column 'y': '-inf' is infinite"),
        (CLEAN + "1,1e999,a\n", "line 5, column 'y': '1e999' is infinite"),
        (CLEAN + "1,2\n", "line 5 has 2 cells, but the header on line 1 has 3"),
        (CLEAN + "1,234,2,\n", "line 5 has 4 cells"),
        ("x,y,class\n1,2,3,a\n4,5,6,b\n", "line 2 has 4 cells"),
        ("x y class\n1 2 red oak\n4 5 pin oak\n", "line 2 has 4 cells"),
        ("x y class\n1 2 a\n4   b\n5 6 c\n", "line 3 has 2 cells"),
        ("% Trees\n\n@RELATION trees\n@attribute x numeric\n@data\n1,2,a\n", "is an ARFF file"),
        (CLEAN + '1,2,"a\n3,4,b\n', "line 5: a quote"),
        (CLEAN + '1,2,"a\n3,4,"b"\n', "line 5: a quote"),
        (CLEAN + "3.5,4002.25,Total\n", "line 5, column 'class': 'Total' marks a totals row"),
        (CLEAN + "Total,4002.25,\n", "line 5, column 'x': 'Total'"),
        ("id,x,y,class\np,1,2,a\nq,3,4,b\nGrand total,4,6,\n", "line 4, column 'id': .* totals row"),
        ("x,y,x,class\n1,2,3,a\n", "line 1: columns 1 and 3 are both named 'x'"),
        ("x,y,clas\n1,2,a\n", "no column 'class'. Did you mean 'clas'. Its columns are 'x', 'y', 'clas'"),
        ("x,y,Class,CLASS\n1,2,a,b\n", "could be any of 'Class', 'CLASS'"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01", "not a table that can be read"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged gzip"),
        ("2.4,1.1\n0.5,3\n", "line 1 holds numbers where column names belong"),
        ("\n \n", "is empty"),
        ("," * 200_000 + "x\n", "limit of 200,000"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_refuses_with_the_place(content, message):
    with pytest.raises(InputError, match=message):
        read(save(content))


@pytest.mark.parametrize(
    ("content", "options", "numbers"),
    [
        ('x,y,class\n"1,234",2,a\n', {"decimal": "."}, [1234, 2]),
        ("x;y;class\n1,234;1.234;a\n", {"decimal": ","}, [1.234, 1234]),
        ("x;y;class\n1,234;0,5;a\n", {}, [1.234, 0.5]),
        ("x;y;class\n1.234;0,5;a\n", {}, [1234, 0.5]),
        ('x,y,class\n"1,234",0.5,a\n', {}, [1234, 0.5]),
        ("x y class\n1 2 a\n", {"delimiter": " "}, [1, 2]),
        ("x y class\n 2 a\n", {"delimiter": " "}, [None, 2]),
        ("x   y class\n1,5  2,5 a\n", {"delimiter": "spaces"}, [1.5, 2.5]),
        ("a,b,c\nx,y,class\n1,2,a\n", {"header_line": 2}, [1, 2]),
        ("x,y,class\n-999.0,lost,a\n", {"missing": ("-999", "lost")}, [None, None]),
        ("x,y,class\n1,2,é\n".encode("utf-16"), {"encoding": "utf-16"}, [1, 2]),
    ],
)
def test_options_settle_what_is_unclear(content, options, numbers):
    assert read(save(content), **options).numbers == [numbers]


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"delimiter": ";;"},
        {"decimal": "x"},
        {"header_line": -1},
        {"below_limit": "zero"},
    ],
)
def test_bad_options_name_their_flag(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ReadOptions(**options)


@pytest.mark.parametrize("rows", ["1,2,total\n3,4,b\n9,9,total\n", "1,2,a\n3,5,b\n2.5,4,total\n"])
def test_a_class_may_be_called_total(rows):
    assert read(save("x,y,class\n" + rows)).labels[-1] == "total"


@pytest.mark.parametrize(("delimiter", "late"), [(",", "1.6"), (";", "1,6")])
def test_a_late_decimal_just_works(delimiter, late):
    rows = f"1{delimiter}2\n" * 600_000
    with open_table(save(f"x{delimiter}y\n{rows}{late}{delimiter}2\n")) as table:
        (batch,) = table.batches(["x"])
    assert batch.numbers[-2:, 0].tolist() == [1, 1.6]
    assert batch.place(600_000) == "t.csv, line 600002"


def test_a_word_never_makes_a_category():
    with open_table(save("x,y,class\n" + "".join(f"1,{i},a\n" for i in range(1200)) + "2,late,a\n")) as table:
        assert table.is_numeric("y")
        with pytest.raises(InputError, match=r"line 1202, column 'y': 'late' is not a number"):
            list(table.batches(["y"]))
    with open_table(save("x,y\n1,5%\noops,6.5 mm\n3,7 g\n")) as table:
        assert table.is_numeric("x")
        assert table.is_numeric("y")


def test_chunks_may_end_anywhere(monkeypatch):
    save("x,y,class\n" + '1,2,"a\n\nb"\n\n3,4,5" pipe\n' * 300)
    whole = read("t.csv")
    assert whole.labels[:2] == ["a\n\nb", '5" pipe']
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 50)
    assert read("t.csv", rows=7) == whole


def test_a_line_past_the_limit_is_refused():
    with pytest.raises(InputError, match="line 2 is longer than the limit"):
        read(save("x\n" + "1" * 20_000_000))


def test_fifty_thousand_columns():
    names = [f"g{at}" for at in range(50_000)]
    row = ",".join(map(str, range(50_000)))
    assert read(save(f"{','.join(names)}\n{row}\n"), names, labels=()).numbers == [list(range(50_000))]


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    with open_table("-") as table:
        for _ in range(2):
            (batch,) = table.batches(["x"])
            assert batch.numbers.ravel().tolist() == [1.5, -3, 5]
    assert batch.place(0) == "standard input, line 2"


def test_spaces_within_cells_are_kept():
    assert read(save('x  y  class\n1  2  "red  oak"\n')).labels == ["red  oak"]
    assert read(save("class\nred oak\npin oak\n"), ()).labels == ["red oak", "pin oak"]
    assert read(save("blood pressure\n120\n130\n"), ["blood pressure"], labels=()).numbers == [[120], [130]]


def test_row_names_can_be_named():
    assert read(save(SAME["write.table"]), labels=["column 1"]).labels == ["p 1", "q", "r"]


@pytest.mark.parametrize(
    "content",
    [
        "class,a,é,a\nx,1.5,-3,5\ny,2,4000.25,\n",
        "Lipids, May\n\nid;p;q;r;\nclass;a;é;a;\n\nx;1,5;-3;5;\ny;2;4000,25;NA;\n",
        '"p" "q" "r"\n"class" "a" "é" "a"\n"x" 1.5 -3 5\n"y" 2 4000.25 NA\n',
    ],
)
def test_cases_in_columns_are_transposed(content):
    with pytest.raises(InputError, match="--transpose"):
        read(save(content))
    rows = read("t.csv", transpose=True)
    assert rows.numbers == [[1.5, 2], [-3, 4000.25], [5, None]]
    assert rows.labels == ["a", "é", "a"]
    assert rows.places[0] == "t.csv, transposed, row 2"


def test_transposing_needs_no_names_but_whole_rows():
    rows = read(save("a,b\n1,2\n"), ["column 2"], labels=["column 1"], transpose=True, header_line=0)
    assert (rows.numbers, rows.labels) == ([[1], [2]], ["a", "b"])
    with pytest.raises(InputError, match="line 3 has 2 cells, but most have 3"):
        read(save("class,a,b\nx,1,2\ny,3\nz,4,5\n"), transpose=True)
