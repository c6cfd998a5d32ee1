"""CSV and TSV files, plain or gzipped."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from discrimen.data.columns.arrow import Arrow
from discrimen.errors import InputError
from discrimen.io.tables.grid import Grid, Row
from discrimen.io.tables.limits import MAX_ROW_CHARACTERS
from discrimen.io.tables.options import SPACES, ReadOptions, is_delimiter
from discrimen.io.tables.table_file import Block
from discrimen.kernels import container

CHUNK_CHARACTERS = 2**21
_DELIMITERS = "\t;|,"  # In a tie the comma loses, since it also turns up in numbers and names.
_PROBE_ROWS = 200
_ARFF = re.compile(r"(?:\s|%.*+)*+@relation\s", re.IGNORECASE)
_QUOTED_START = re.compile(r'^ *"([^"\n]*)"', re.MULTILINE)
_SPARE_SPACES = re.compile(r'((?<![^\n ])"(?:[^"]++|"")*+")|^ ++| ++$|(?<= ) ++', re.MULTILINE)
_QUOTED_CELL = re.compile(rf'(?<![^\n {_DELIMITERS}])"(?:[^"]++|"")*+"')
_MOST_ARROW_COLUMNS = 10_000  # Past this its parser is no faster than Python's.


class Chunk(NamedTuple):
    """Whole lines of a file."""

    text: str
    first_line: int
    done: float


class Delimited(Grid):
    """The file is cut into chunks here and parsed by pyarrow, whose own stream would lose line numbers."""

    def __init__(self, path: Path, name: str, options: ReadOptions, gzipped: bool) -> None:
        self.name = name
        self._path, self._encoding, self._gzipped = path, options.encoding or "utf-8", gzipped
        csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # Rows have their own limit.

        with closing(self._lines(CHUNK_CHARACTERS, first_line=1)) as chunks:
            text = next(chunks, Chunk("", 1, 1.0)).text
        if _ARFF.match(text):
            raise InputError(
                f"{name} is an ARFF file. Save it as CSV, or replace its lines down to @data with a header."
            )
        hint = re.match(r'"?sep=(.)"?[,;\t ]*\n', text, re.IGNORECASE)
        hinted = hint[1] if hint and is_delimiter(hint[1]) else None
        self._top_line = options.header_line or (2 if hinted else 1)
        text = text.split("\n", self._top_line - 1)[-1] or text
        delimiter = options.delimiter or hinted or _likeliest_delimiter(text)
        self._aligned = delimiter == SPACES
        self._delimiter = " " if self._aligned else delimiter
        self._quoted_starts = {start[1] for start in islice(_QUOTED_START.finditer(text), _PROBE_ROWS)}
        # Semicolons come with decimal commas, so there 1.234 is not clear without other numbers to go by.
        self.usual_mark = None if delimiter == ";" else "."

    def rows(self, first_line: int | None = None) -> Generator[Row, None, None]:
        with closing(self._chunks(CHUNK_CHARACTERS, first_line or self._top_line)) as chunks:
            for chunk in chunks:
                yield from self._rows(chunk)

    def are_row_names(self, cells: Sequence[str]) -> bool:
        if self._delimiter not in ", ":
            return super().are_row_names(cells)
        # The extra cell could also come from a decimal comma, or from a space in a label.
        count = [str(number) for number in range(len(cells) + 1)]
        is_quoted = set(cells[:3]) <= self._quoted_starts
        return list(cells) in (count[:-1], count[1:]) or (is_quoted and super().are_row_names(cells))

    def blocks(self, wanted: Sequence[int], coded: Sequence[int] = ()) -> Generator[Block, None, None]:
        # Each chunk costs some time per column, so wide tables get larger ones.
        size = max(CHUNK_CHARACTERS, 300 * self.width)
        for chunk in self._chunks(size, self.first_data_line):
            if columns := self._parse(chunk):
                yield from self.block_of(columns, self._line_numbers(chunk, len(columns[0])), chunk.done)
            else:  # Of rows of unequal length, blank ones are harmless and others are named.
                yield from self.block_of_rows([r for r in self._rows(chunk) if not r.is_blank()], chunk.done)

    def _parse(self, chunk: Chunk) -> list[Arrow] | None:
        # Arrow reserves the size of the whole chunk for each column, and touches little of it.
        reserved, space = self.width * len(chunk.text), container.address_bytes()
        if self.width > _MOST_ARROW_COLUMNS or (space and reserved > space / 8):
            return None
        # In Arrow's own memory: its threads abort the process if they free Python's during shutdown.
        copy = pa.BufferOutputStream()
        copy.write(chunk.text.encode(errors="replace"))
        data = copy.getvalue()
        names = [str(at) for at in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False, null_values=[]
                ),
            )
        except pa.ArrowInvalid:
            return None
        (batch,) = table.combine_chunks().to_batches()
        return list(batch.columns)

    def _line_numbers(self, chunk: Chunk, n_rows: int) -> NDArray[np.int_]:
        if '"' in chunk.text and chunk.text.count("\n") != n_rows:  # Some cell holds a line break.
            return np.array([row.line for row in self._rows(chunk)])
        return chunk.first_line + np.arange(n_rows)

    def _rows(self, chunk: Chunk) -> Iterator[Row]:
        reader = csv.reader(io.StringIO(chunk.text), delimiter=self._delimiter)
        line = chunk.first_line
        for cells in reader:
            yield Row(line, cells)
            line = chunk.first_line + reader.line_num

    def _chunks(self, size: int, first_line: int) -> Generator[Chunk, None, None]:
        """Chunks that end outside quotes. A quote left open would silently swallow the rows after it."""
        delimiter = re.escape(self._delimiter)
        spaces = "" if self._delimiter == " " else " *+"
        cell_start = rf"(?<![^\n{delimiter}])"
        quoted = r'"(?:[^"]++|"")*+"'
        # "Big" Tom is taken as meant, but a cell over several lines has to end where its quotes do.
        closed = rf'"(?:[^"\n]++|"")*+"|{quoted}(?={spaces}[\n{delimiter}])'
        sound = re.compile(rf'(?:[^"]++|{cell_start}(?:{closed})|(?<=[^\n{delimiter}])")*+')
        padded = re.compile(rf"{cell_start}{spaces}({quoted})")

        held, line = "", first_line
        for chunk in self._lines(size, first_line):
            text, line = held + chunk.text, line if held else chunk.first_line
            held = ""
            if '"' in text:
                # pyarrow takes a quote after a space for part of the text. One character is found faster.
                if " " in text and ' "' in text:
                    text = padded.sub(r"\1", text)
                match = sound.match(text)
                if match and match.end() < len(text):
                    held, open_line = text, line + text.count("\n", 0, match.end())
                    if len(text) - match.end() > MAX_ROW_CHARACTERS:
                        break
                    continue
            yield Chunk(_SPARE_SPACES.sub(r"\1", text) if self._aligned else text, line, chunk.done)
        if held:
            raise InputError(f'{self.place(open_line)}: a quote (") is never closed. Close or remove it.')

    def _lines(self, size: int, first_line: int) -> Generator[Chunk, None, None]:
        """The decoded file from `first_line` on, with every line ending in a line feed."""
        total = max(self._path.stat().st_size, 1)
        line = 1
        try:
            with self._path.open("rb") as raw:
                stream = gzip.GzipFile(fileobj=raw) if self._gzipped else raw
                file = io.TextIOWrapper(stream, self._encoding)
                while text := file.read(size):
                    text += file.readline(MAX_ROW_CHARACTERS)
                    if len(text) - text.rfind("\n", 0, -1) > MAX_ROW_CHARACTERS:
                        raise InputError(
                            f"{self.place(line + text.count(chr(10), 0, -1))} is longer than the limit of "
                            f"{MAX_ROW_CHARACTERS:,} characters. Check that the file is a table."
                        )
                    if "\0" in text:
                        raise UnicodeError
                    text = text.lstrip("\ufeff") + ("" if text.endswith("\n") else "\n")
                    skipped = min(max(first_line - line, 0), len(text))
                    if rest := "".join(text.split("\n", skipped)[skipped:]):
                        yield Chunk(rest, line + skipped, raw.tell() / total)
                    line += text.count("\n")
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {self._encoding} text. Name its encoding with --encoding "
                "(Excel on Windows writes cp1252 or utf-16), or save it as UTF-8."
            ) from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self.name} is a damaged gzip file ({error}). Copy it again.") from None


def _likeliest_delimiter(text: str) -> str:
    """The sign that cuts the most rows into the same number of cells. Signs in quotes do not count.

    Spaces come last: for a file with several words in its first and last line, and no sign in most.
    """
    text = _QUOTED_CELL.sub("quoted", text)

    def agreement(delimiter: str) -> int:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(cells) for cells in islice(filter(None, reader), _PROBE_ROWS) if len(cells) > 1)
        return max(widths.values(), default=0)

    present = [delimiter for delimiter in _DELIMITERS if delimiter in text]
    best = max(present, key=agreement, default=",")
    lines = list(islice(filter(str.strip, io.StringIO(text)), _PROBE_ROWS)) or [""]
    has_words = len(lines[0].split()) > 1 and len(lines[-1].split()) > 1
    if has_words and 2 * agreement(best) < len(lines) and not set(present) & set(lines[-1]):
        return SPACES
    return best if agreement(best) else ","
