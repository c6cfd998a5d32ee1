"""Files of SPSS, Stata and SAS, whose codes may have value labels. They are held in memory whole."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Collection, Generator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from discrimen.errors import InputError, require_extra
from discrimen.rows.arrays import Floats
from discrimen.table.arrow_columns import Arrow, from_texts, is_number, to_floats
from discrimen.table.dates import DAY
from discrimen.table.formats.table_file import Header, TableFile
from discrimen.table.levels import cell_text, tidy
from discrimen.table.origin import Block
from discrimen.table.read_options import ReadOptions


class Package(StrEnum):
    SPSS = "SPSS"
    STATA = "Stata"
    SAS = "SAS"
    SAS_TRANSPORT = "SAS transport"


_SIGNATURES = {
    Package.SPSS: rb"\$FL[23]@\(#\)",
    Package.STATA: rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",  # Before Stata 13: release, byte order, 1.
    Package.SAS: rb"\x00{12}\xc2\xea\x81\x60",
    Package.SAS_TRANSPORT: rb"HEADER RECORD\*{7}LIB",
}
_READERS = {
    Package.SPSS: "read_sav",
    Package.STATA: "read_dta",
    Package.SAS: "read_sas7bdat",
    Package.SAS_TRANSPORT: "read_xport",
}

# A date is a number with a display format. pyreadstat converts only some formats, so that is done here.
_SPSS_ZERO = -141_428 * DAY  # 14 October 1582, in seconds since 1970
_ZERO_OF_1960 = -3_653 * DAY  # from which Stata and SAS count
_SPSS_DATE = re.compile(r"(?:[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*")
_SPSS_DURATION = re.compile(r"[DM]?TIME[\d.]*")
_SAS_DATE = re.compile(
    r"(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?|MONYY|YYMON|WEEKDAT[EX]|WORDDAT[EX]|JULIAN"
    r"|(?:[BE]|IS)8601DA)[\d.]*"
)
_SAS_DATETIME = re.compile(r"(?:DATETIME|DATEAMPM|MDYAMPM|DTDATE|(?:[BE]|IS)8601D[TNXZ])[\d.]*")
_SAS_DURATION = re.compile(r"(?:TIME|TIMEAMPM|HHMM|MMSS|TOD|(?:[BE]|IS)8601TM)[\d.]*")
_STATA_DATE = re.compile(r"%-?(?:t(?P<unit>[cCdwmqh])|d)(?P<display>.*)")
_STATA_CLOCK = re.compile(r"(?:[Hh]{2}|MM|mm|SS|ss|\.s+|[AaPp]\.?[Mm]\.?|[:_ ])+")
_MONTHS_IN = {"m": 1, "q": 3, "h": 6}


def package_of(start: bytes) -> Package | None:
    """The package that wrote a file that begins with these bytes, if one of them did."""
    return next((package for package, signature in _SIGNATURES.items() if re.match(signature, start)), None)


class StatisticalFile(TableFile):
    """A column with value labels gives those as text, and its codes as numbers."""

    line_word = "row"

    def __init__(self, path: Path, name: str, options: ReadOptions, package: Package) -> None:
        data, notes = _read(path, name, options.encoding, package)
        self.name = name
        self.header = Header([column or "" for column in data], name, name)
        self.head_style = options.style()
        self.weighted_by = _weighted_by(path, notes) if package == Package.SPSS else None
        self.categorical: set[int] = set()
        self.value_labels: dict[int, Mapping[Any, str]] = {}
        self.shared_labels: dict[str, str] = {}
        self._columns: dict[int, Arrow] = {}
        self._codes: dict[int, Arrow] = {}

        for position, (column, values) in enumerate(data.items()):
            is_single = notes.readstat_variable_types[column] == "float"
            stored = _stored_column(values, is_single)
            display_format = notes.original_variable_types.get(column) or ""
            times = _as_times(to_floats(stored), display_format, package) if is_number(stored.type) else None
            if times is not None:
                self._columns[position] = times
            elif labels := notes.variable_value_labels.get(column):
                self._add_labelled(position, values, labels, is_single)
            else:
                self._columns[position] = stored

    def _add_labelled(
        self, position: int, values: Sequence[Any], labels: Mapping[Any, str], is_single: bool
    ) -> None:
        texts = _distinct_labels(labels)
        self.value_labels[position] = texts
        self.shared_labels |= {text: labels[code] for code, text in texts.items() if text != labels[code]}

        missing = set(map(tidy, self.style.missing))
        blank_codes = {
            code
            for code, label in labels.items()
            if missing & {cell_text(code), tidy(label), texts.get(code)}
        }
        values = [None if value in blank_codes else value for value in values]
        self._codes[position] = _stored_column(values, is_single)
        self._columns[position] = from_texts([texts.get(value) or cell_text(value) for value in values])
        # Labels on only some values, such as the ends of a scale, leave it a number.
        if set(values) - {None} <= labels.keys():
            self.categorical.add(position)

    def stored_type(self, position: int) -> Arrow:
        return self._columns[position].type

    def stores_numbers(self, position: int) -> bool:
        column: Arrow = self._codes.get(position, self._columns[position])
        return is_number(column.type)

    def order_of(self, position: int) -> Sequence[str]:
        if position not in self._codes or not self.stores_numbers(position):
            return ()
        _, first_rows = np.unique(to_floats(self._codes[position]), return_index=True)
        return list(filter(None, self._columns[position].take(first_rows).to_pylist()))

    def blocks(self, wanted: Sequence[int], coded: Collection[int] = ()) -> Generator[Block, None, None]:
        if lines := range(1, len(self._columns.get(0, ())) + 1):
            columns = {position: self._columns[position] for position in wanted}
            yield Block(columns, len(lines), lines.__getitem__, 1, self._codes)


def _read(path: Path, name: str, encoding: str | None, package: Package) -> tuple[dict[str, list[Any]], Any]:
    """The values of each column, with None for those declared missing, and the file's notes."""
    require_extra("readstat", "pyreadstat")
    import pyreadstat

    try:
        return getattr(pyreadstat, _READERS[package])(
            str(path),
            encoding=encoding and _iconv_name(encoding),
            output_format="dict",
            disable_datetime_conversion=True,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} is not a readable {package} file ({error}). Save it again, or name its --encoding."
        ) from None


def _iconv_name(encoding: str) -> str:
    """ReadStat converts text with iconv, which knows most codecs by other names than Python does."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name == "mac-roman":
        return "macintosh"
    return re.sub(r"^iso(?=\d)", "iso-", name).replace("_", "-")


def _stored_column(values: Sequence[Any], is_single: bool) -> Arrow:
    if all(value is None or isinstance(value, int | float) for value in values):
        return pa.array(np.array(values, np.float32 if is_single else np.float64))
    return from_texts([cell_text(value) for value in values])


def _as_times(values: Floats, display_format: str, package: Package) -> Arrow | None:
    """The dates or durations that some numbers stand for; or None, if their format shows them as numbers."""
    if package == Package.STATA:
        return _stata_times(values, display_format)
    if package == Package.SPSS:
        if _SPSS_DATE.fullmatch(display_format):
            return _dates(values + _SPSS_ZERO)
        return _durations(values) if _SPSS_DURATION.fullmatch(display_format) else None
    if _SAS_DATE.fullmatch(display_format):
        return _dates(values * DAY + _ZERO_OF_1960)
    if _SAS_DATETIME.fullmatch(display_format):
        return _dates(values + _ZERO_OF_1960)
    return _durations(values) if _SAS_DURATION.fullmatch(display_format) else None


def _stata_times(values: Floats, display_format: str) -> Arrow | None:
    match = _STATA_DATE.fullmatch(display_format)
    if match is None:
        return None
    unit = (match["unit"] or "d").lower()
    if unit == "c":
        # A time of day is stored as that time on the first day of 1960.
        is_clock = _STATA_CLOCK.fullmatch(match["display"]) and not (np.abs(values) > 366_000 * DAY).any()
        return _durations(values / 1000) if is_clock else _dates(values / 1000 + _ZERO_OF_1960)
    if unit == "d":
        return _dates(values * DAY + _ZERO_OF_1960)
    if unit == "w":  # Each of Stata's years has 52 weeks.
        return _dates(_months_since_1960(12 * (values // 52)) + 7 * DAY * (values % 52))
    return _dates(_months_since_1960(values * _MONTHS_IN[unit]))


def _months_since_1960(months: Floats) -> Floats:
    """In seconds since 1970."""
    starts = np.datetime64("1960-01") + np.nan_to_num(months).astype("timedelta64[M]")
    return np.where(np.isnan(months), np.nan, starts.astype("datetime64[s]").astype(np.float64))


def _dates(seconds: Floats) -> Arrow:
    return _microseconds(seconds).view(pa.timestamp("us"))


def _durations(seconds: Floats) -> Arrow:
    return _microseconds(seconds).view(pa.duration("us"))


def _microseconds(seconds: Floats) -> Arrow:
    return pa.array(np.round(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False)


def _weighted_by(path: Path, notes: Any) -> str | None:
    """SPSS's header counts from 1 to the column of WEIGHT BY, in units of 8 bytes of a row; or holds 0."""
    with path.open("rb") as file:
        header = file.read(80)
    order: Literal["little", "big"] = "little" if header[64] else "big"  # The layout code there is 2 or 3.
    wanted = int.from_bytes(header[76:], order)
    position = 1
    for column in notes.column_names:
        if position == wanted:
            return str(column)
        width = notes.variable_storage_width[column]
        padding = 4 * ((width - 1) // 252) if width > 255 else 0  # Longer text takes 256 bytes for each 252.
        position += math.ceil((width + padding) / 8)
    return None


def _distinct_labels(labels: Mapping[Any, str]) -> dict[Any, str]:
    """Codes that share a label stay apart: it is followed by the code, as in ".. (2)"."""
    uses = Counter(map(tidy, labels.values()))
    return {
        code: label if uses[tidy(label)] == 1 else f"{label} ({cell_text(code)})"
        for code, label in labels.items()
        if tidy(label)
    }
