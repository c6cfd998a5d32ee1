"""What a user can say about a file, and the sizes past which one is refused."""

from dataclasses import dataclass

from discrimen.errors import InputError
from discrimen.table.fields import DATE_ORDERS
from discrimen.table.numbers import CellStyle

# docs/files.md states these.
MAX_COLUMNS = 200_000
MAX_ROW_CHARACTERS = 16_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # unzipped
MAX_SHEET_CELLS = 50_000_000
MAX_LOSS_CELLS = 4_000_000

SPACES = "spaces"  # the delimiter that is any run of them


@dataclass(frozen=True)
class ReadOptions:
    """But for the last, each field is the flag of the same name. None leaves the choice to the reader."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    transpose: bool = False
    below_limit: str | None = None
    date_order: str | None = None
    needed_columns: tuple[str, ...] = ()  # by which a workbook's sheet is chosen

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter not in (None, SPACES) and not is_delimiter(str(self.delimiter)):
            raise InputError(
                f"--delimiter takes one sign, such as ';', or 'tab' or 'spaces', not {self.delimiter!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.header_line is not None and self.header_line < 0:
            raise InputError(f"--header-line counts from 1, or is 0 for no header, not {self.header_line}.")
        if self.below_limit not in (None, "half"):
            raise InputError(f"--below-limit takes 'half', not {self.below_limit!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"--date-order takes {' or '.join(DATE_ORDERS)}, not {self.date_order!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is not known. Common ones are utf-8, cp1252 and utf-16."
            ) from None

    def style(self, usual_mark: str | None = ".") -> CellStyle:
        """Before any cell has shown the decimal mark."""
        return CellStyle(
            self.decimal or usual_mark,
            is_settled=self.decimal is not None,
            is_declared=self.decimal is not None,
            missing=self.missing,
            date_order=self.date_order or "",
        )


def is_delimiter(text: str) -> bool:
    return len(text) == 1 and text.isascii() and not text.isalnum() and text not in '"\r\n\0'
