"""From the names that a user gives to open files, each known by its content."""

import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from discrimen.errors import InputError
from discrimen.table.formats.delimited import Delimited
from discrimen.table.formats.statistical import StatisticalFile, package_of
from discrimen.table.formats.table_file import TableFile
from discrimen.table.formats.transposed import Transposed
from discrimen.table.read_options import ReadOptions

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"
_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"


def open_files(name: str, options: ReadOptions, cleanup: ExitStack) -> Iterator[tuple[TableFile, int]]:
    """The file of this name, or those of a Parquet folder, each with its size. "-" is standard input."""
    if name == "-" or not Path(name).is_dir():
        path = _rereadable(name, cleanup)
        yield _open_file(path, "standard input" if name == "-" else name, options, {}), path.stat().st_size
        return
    members = _members(Path(name))
    strays = [path for path in members if not _is_parquet(path)]
    if strays or not members:
        raise InputError(
            f"The folder {name} holds {strays[0] if strays else 'nothing'}, and only one of Parquet files is "
            f"read as a table. Name the files to read, such as {Path(name) / '*.csv'}."
        )
    for path in members:
        yield _open_file(path, str(path), options, _partition(path.relative_to(name))), path.stat().st_size


def _members(folder: Path) -> list[Path]:
    """With part 2 before part 10. Writers mark their own notes with a leading _ or full stop."""

    def is_data(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        return path.is_file() and not any(part[0] in "._" and "=" not in part for part in parts)

    def in_order(path: Path) -> list[int | str]:
        return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", str(path)))]

    return sorted(filter(is_data, folder.rglob("*")), key=in_order)


def _partition(path: Path) -> dict[str, str]:
    """The columns that Hive's folders name, as text: pyarrow's own discovery would make 1 of the label 01."""
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(column): "" if text == _HIVE_GAP else unquote(text) for column, text in pairs}


def _rereadable(name: str, cleanup: ExitStack) -> Path:
    """The file itself, or a temporary copy of a stream that can be read only once."""
    path = Path(name)
    if name != "-" and path.is_file():
        return path
    stream = sys.stdin.buffer if name == "-" else cleanup.enter_context(path.open("rb"))
    copy = Path(cleanup.enter_context(TemporaryDirectory(prefix="discrimen-"))) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(32)


def _is_parquet(path: Path) -> bool:
    """A CSV file may begin with a column called PAR1, but not go on as a page header does."""
    return _first_bytes(path).startswith(b"PAR1" if path.suffix.lower() == ".parquet" else b"PAR1\x15")


def _open_file(path: Path, name: str, options: ReadOptions, partition: Mapping[str, str]) -> TableFile:
    """The libraries for Parquet and workbooks are imported late, to keep small CSV jobs quick."""
    start = _first_bytes(path)
    package = package_of(start)
    if options.transpose and (package or _is_parquet(path)):
        raise InputError(f"--transpose is for text files and sheets, and {name} is neither. Save it as CSV.")
    if package is not None:
        return StatisticalFile(path, name, options, package)
    if _is_parquet(path):
        from discrimen.table.formats.parquet import Parquet

        return Parquet(path, name, options, partition)
    if start.startswith(_WORKBOOK):
        from discrimen.table.formats.workbook import open_workbook

        return open_workbook(path, name, options)

    text = Delimited(path, name, options, is_gzipped=start.startswith(_GZIP))
    if options.transpose:
        return Transposed(text, options)
    text.read_head(options)
    return text
