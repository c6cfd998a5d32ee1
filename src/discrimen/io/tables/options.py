"""What a user can say about a file, to override what its head suggests."""

from dataclasses import dataclass

from discrimen.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name. None leaves the choice to the reader."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not is_delimiter(self.delimiter):
            raise InputError(f"--delimiter takes one sign, such as ';', or 'tab', not {self.delimiter!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.header_line is not None and self.header_line < 1:
            raise InputError(f"--header-line counts from 1, so it cannot be {self.header_line}.")
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is not known. Common ones are utf-8, cp1252 and utf-16."
            ) from None


def is_delimiter(text: str) -> bool:
    return len(text) == 1 and text.isascii() and not text.isalnum() and text not in '"\r\n\0'
