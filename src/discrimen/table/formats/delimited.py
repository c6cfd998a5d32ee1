"""CSV and TSV files, plain or gzipped.

The file is cut into chunks of whole rows here, and pyarrow parses each. Its own stream would lose the line
numbers, and would let a quote that is never closed swallow the rest in silence.
"""

import codecs
import gzip
import io
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from discrimen.errors import InputError
from discrimen.kernels.container import address_bytes
from discrimen.rows.arrays import Indices
from discrimen.table.arrow_columns import Arrow
from discrimen.table.formats.grid import Grid, Row
from discrimen.table.formats.table_file import refuse_too_wide
from discrimen.table.numbers import CellStyle
from discrimen.table.origin import Block
from discrimen.table.read_options import MAX_ROW_CHARACTERS, SPACES, ReadOptions, is_delimiter

CHUNK_CHARACTERS = 2**21
_DELIMITERS = "\t;|,"  # In a tie the comma loses, since it also turns up in numbers and names.
_PROBE_ROWS = 200
# The parser reserves the size of the whole chunk for each column in turn, and then shrinks it. glibc's heap
# would grow by that much each time, so this is the allocator that Arrow prefers, whatever the default is.
# But mimalloc reserves a gigabyte at once, which a cluster's `ulimit -v` would count.
_ALLOCATORS = [name for name in pa.supported_memory_backends() if name != "mimalloc" or not address_bytes()]
_PARSING_POOL = getattr(pa, f"{_ALLOCATORS[0]}_memory_pool")()

_ARFF = re.compile(r"(?:\s|%.*+)*+@relation\s", re.IGNORECASE)
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_QUOTED = r'"(?:[^"]++|"")*+"'
_QUOTED_START = re.compile(r'^ *"([^"\n]*)"', re.MULTILINE)
_QUOTED_CELL = re.compile(rf"(?<![^\n {_DELIMITERS}]){_QUOTED}")
_SPARE_SPACES = re.compile(rf"((?<![^\n ]){_QUOTED})|^ ++| ++$|(?<= ) ++", re.MULTILINE)
# No text has these, whatever its encoding, unless that is UTF-16 or UTF-32.
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]|\x00{4}")


class Chunk(NamedTuple):
    """Whole lines of a file."""

    text: str
    first_line: int
    done: float


class Delimited(Grid):
    def __init__(self, path: Path, name: str, options: ReadOptions, is_gzipped: bool) -> None:
        self.name = name
        self._path = path
        self._encoding = options.encoding or "utf-8"
        self._is_gzipped = is_gzipped

        with closing(self._lines(CHUNK_CHARACTERS, first_line=1)) as chunks:
            text = next(chunks, Chunk("", 1, 1.0)).text
        if _ARFF.match(text):
            raise InputError(
                f"{name} is an ARFF file. Save it as CSV, or replace its lines down to @data with a header."
            )
        sep_line = _SEP_LINE.match(text)
        hinted = sep_line[1] if sep_line and is_delimiter(sep_line[1]) else None
        self._top_line = options.header_line or (2 if hinted else 1)
        text = text.split("\n", self._top_line - 1)[-1] or text

        delimiter = options.delimiter or hinted or _likeliest_delimiter(text)
        self._is_aligned = delimiter == SPACES
        self._delimiter = " " if self._is_aligned else delimiter
        self._quoted_starts = {start[1] for start in islice(_QUOTED_START.finditer(text), _PROBE_ROWS)}
        # Enough for the head at one go, since a chunk of a wide table is slow to parse however short it is.
        line_length = len(text) // max(text.count("\n"), 1)
        self._head_characters = min(1000 * line_length + 1, 2 * CHUNK_CHARACTERS)
        # Semicolons come with decimal commas, so there 1.234 is not clear without other numbers to go by.
        self._given_style = options.style(None if delimiter == ";" else ".")

    def style_shown_by(self, cells: Arrow) -> CellStyle:
        return self._given_style.settled_by(cells)

    def are_row_names(self, cells: Sequence[str]) -> bool:
        if self._delimiter not in (",", " "):
            return super().are_row_names(cells)
        # The extra cell could also come from a decimal comma, or from a space in a label.
        from_zero = [str(number) for number in range(len(cells) + 1)]
        is_counted = list(cells) in (from_zero[:-1], from_zero[1:])
        is_quoted = set(cells[:3]) <= self._quoted_starts
        return is_counted or (is_quoted and super().are_row_names(cells))

    def rows(self, first_line: int | None = None) -> Generator[Row, None, None]:
        with closing(self._chunks(self._head_characters, first_line or self._top_line)) as chunks:
            for chunk in chunks:
                yield from self._rows(chunk)

    def blocks(self, wanted: Sequence[int], coded: Collection[int] = ()) -> Generator[Block, None, None]:
        # Each chunk costs some time per column, so wide tables get larger ones.
        size = max(CHUNK_CHARACTERS, 300 * self.width)
        for chunk in self._chunks(size, self.first_data_line):
            try:
                columns = self._parse(chunk.text, self.width)
            except pa.ArrowInvalid:
                # Some row has another length. Go row by row, to skip it if it is blank or else to check it.
                rows = [row for row in self._rows(chunk) if not row.is_blank()]
                yield from self.block_of_rows(rows, chunk.done)
            else:
                yield from self.block_of(columns, _line_numbers(chunk, columns), chunk.done)

    def _parse(
        self, text: str, width: int, on_other_width: Callable[[Any], str] | None = None
    ) -> list[Arrow]:
        """Columns of text, from rows that have this many cells."""
        # In Arrow's own memory: its threads abort the process if they free Python's during shutdown.
        stream = pa.BufferOutputStream()
        stream.write(text.encode(errors="replace"))
        data = stream.getvalue()
        names = [str(position) for position in range(width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                # Arrow copies each of these lists for every column.
                null_values=[],
                true_values=[],
                false_values=[],
            ),
            memory_pool=_PARSING_POOL,
        )
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]

    def _rows(self, chunk: Chunk) -> Iterator[Row]:
        """Rows of any length. Arrow takes one length at a time, and hands back the others to be sorted."""
        by_width: dict[int, dict[int, str]] = defaultdict(dict)

        def set_aside(row: Any) -> str:
            by_width[row.actual_columns][row.number - 1] = row.text
            return "skip"

        (single_cells,) = self._parse(chunk.text, 1, set_aside)
        refuse_too_wide(max(by_width, default=1), self.name)
        longer_rows: dict[int, Sequence[str]] = {}
        for width, texts in by_width.items():
            columns = self._parse("".join(f"{text}\n" for text in texts.values()), width)
            cells = zip(*(column.to_pylist() for column in columns), strict=True)
            longer_rows.update(zip(texts, cells, strict=True))

        singles = iter(single_cells.to_pylist())
        line = chunk.first_line
        for number in range(len(single_cells) + len(longer_rows)):
            row = Row(line, list(longer_rows[number]) if number in longer_rows else [next(singles)])
            yield row
            line += 1 + "".join(row.cells).count("\n")

    def _chunks(self, size: int, first_line: int) -> Generator[Chunk, None, None]:
        """Chunks that end outside quotes."""
        delimiter = re.escape(self._delimiter)
        spaces = "" if self._delimiter == " " else " *+"
        cell_start = rf"(?<![^\n{delimiter}])"
        # "Big" Tom is taken as meant, but a cell over several lines has to end where its quotes do.
        closed = rf'"(?:[^"\n]++|"")*+"|{_QUOTED}(?={spaces}[\n{delimiter}])'
        up_to_open_quote = re.compile(rf'(?:[^"]++|{cell_start}(?:{closed})|(?<=[^\n{delimiter}])")*+')
        padded = re.compile(rf"{cell_start}{spaces}({_QUOTED})")

        unfinished: Chunk | None = None
        for chunk in self._lines(size, first_line):
            if unfinished is not None:
                chunk = Chunk(unfinished.text + chunk.text, unfinished.first_line, chunk.done)
                unfinished = None
            text = chunk.text
            if '"' in text:
                # pyarrow takes a quote after a space for part of the text. One character is found faster.
                if " " in text and ' "' in text:
                    text = padded.sub(r"\1", text)
                sound = up_to_open_quote.match(text)
                if sound and sound.end() < len(text):
                    unfinished = chunk._replace(text=text)
                    open_line = chunk.first_line + text.count("\n", 0, sound.end())
                    if len(text) - sound.end() > MAX_ROW_CHARACTERS:
                        break
                    continue
            yield chunk._replace(text=_SPARE_SPACES.sub(r"\1", text) if self._is_aligned else text)
        if unfinished is not None:
            raise InputError(f'{self.place(open_line)}: a quote (") is never closed. Close or remove it.')

    def _lines(self, size: int, first_line: int) -> Generator[Chunk, None, None]:
        """The decoded file from `first_line` on, with every line ending in a line feed."""
        n_bytes = max(self._path.stat().st_size, 1)
        line = 1
        try:
            with self._path.open("rb") as raw:
                stream = gzip.GzipFile(fileobj=raw) if self._is_gzipped else raw
                file = io.TextIOWrapper(stream, self._encoding)
                while text := file.read(size):
                    text = self._whole_lines(text + file.readline(MAX_ROW_CHARACTERS), line)
                    n_skipped = min(max(first_line - line, 0), len(text))
                    if rest := "".join(text.split("\n", n_skipped)[n_skipped:]):
                        yield Chunk(rest, line + n_skipped, raw.tell() / n_bytes)
                    line += text.count("\n")
        except UnicodeError:
            raise self._not_text() from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self.name} is a damaged gzip file ({error}). Copy it again.") from None

    def _whole_lines(self, text: str, first_line: int) -> str:
        if "\0" in text:
            raise self._not_text()
        if len(text) - text.rfind("\n", 0, -1) > MAX_ROW_CHARACTERS:
            last_line = first_line + text.count("\n", 0, -1)
            raise InputError(
                f"{self.place(last_line)} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. "
                "Check that the file is a table."
            )
        text = text.lstrip("\ufeff")
        return text if text.endswith("\n") else f"{text}\n"

    def _not_text(self) -> InputError:
        with gzip.open(self._path) if self._is_gzipped else self._path.open("rb") as file:
            start = file.read(4096)
        wide_marks = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
        if _BINARY.search(start) and not start.startswith(wide_marks):
            return InputError(
                f"{self.name} is not a table that can be read. Save it as CSV, Parquet or xlsx, or as a file "
                "of SPSS, Stata or SAS."
            )
        if 0 < 10 * start.count(0) < len(start) and not start.startswith(wide_marks):  # too few for UTF-16
            return InputError(f"{self.name} has NUL characters among its text. Remove them.")
        return InputError(
            f"{self.name} is not {self._encoding} text. Name its encoding with --encoding "
            "(Excel on Windows writes cp1252 or utf-16), or save it as UTF-8."
        )


def _line_numbers(chunk: Chunk, columns: Sequence[Arrow]) -> Indices:
    n_rows = len(columns[0])
    n_lines = np.ones(n_rows, np.intp)
    if '"' in chunk.text and chunk.text.count("\n") != n_rows:  # Some cell holds a line break.
        for column in columns:
            n_lines += pc.count_substring(column, "\n").to_numpy()
    return chunk.first_line + np.cumsum(n_lines) - n_lines


def _likeliest_delimiter(text: str) -> str:
    """The sign that cuts the most rows into the same number of cells. Signs in quotes do not count.

    Spaces come last: for a file with several words in its first and last line, and no sign in most.
    """
    text = _QUOTED_CELL.sub("quoted", text)
    lines = list(islice(filter(str.strip, io.StringIO(text)), _PROBE_ROWS)) or [""]

    def n_agreeing(delimiter: str) -> int:
        lines_by_count = Counter(line.count(delimiter) for line in lines if delimiter in line)
        return max(lines_by_count.values(), default=0)

    present = [delimiter for delimiter in _DELIMITERS if delimiter in text]
    best = max(present, key=n_agreeing, default=",")
    has_words = len(lines[0].split()) > 1 and len(lines[-1].split()) > 1
    if has_words and 2 * n_agreeing(best) < len(lines) and not set(present) & set(lines[-1]):
        return SPACES
    return best if n_agreeing(best) else ","
