"""The errors and warnings that discrimen raises on purpose, which carry their remedies as data."""

import csv
import importlib.util
import io
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from traceback import walk_stack
from typing import Any, NamedTuple

# Ranges of code points, each without its end.
_CONTROLS = (
    (0, 0x20),  # ASCII's control characters
    (0x7F, 0xA0),  # delete, and the C1 controls
    (0x2028, 0x202F),  # line and paragraph separators, and overrides of the writing direction
    (0x2066, 0x206A),  # isolates of the writing direction
    (0xD800, 0xE000),  # surrogates, which cannot be encoded alone
)
_ESCAPES = {code: ascii(chr(code))[1:-1] for ends in _CONTROLS for code in range(*ends)}


class Option(NamedTuple):
    """A setting that a message names: ``shrinkage=0.1`` in Python is ``--shrinkage 0.1`` in a command."""

    name: str
    value: object = None
    python: str = ""  # the wording there, where it is not a parameter of this name

    def __str__(self) -> str:
        return self.python or (self.name if self.value is None else f"{self.name}={self.value!r}")

    @property
    def flag(self) -> str:
        name = self.name.replace("_", "-")
        if isinstance(self.value, bool):
            return f"--{name}" if self.value else f"--no-{name}"
        if self.value is None:
            return f"--{name}"
        value = shlex.quote(str(self.value))
        if value.endswith((".", ",", ":")):  # Unquoted, it would seem to be the sentence's own punctuation.
            value = f"'{value}'"
        return f"--{name} {value}"


AUTOMATIC = Option("model", "auto", python="AutoDiscriminant")
SCORECARD = Option("model", "scorecard", python="Scorecard")


class Message(Exception):
    """A cause and a remedy, in ``args``: pieces of text, and the options between them."""

    def __str__(self) -> str:
        return "".join(map(str, self.args))

    def in_flags(self) -> str:
        return "".join(piece.flag if isinstance(piece, Option) else str(piece) for piece in self.args)


class InputError(Message, ValueError):
    """Data, a file or an option that cannot be used. The message names the cause and a remedy."""


class RowError(InputError):
    """One row that cannot be used, counted from 0, so that a caller can name its place in a file."""

    def __init__(self, row: int, *problem: str | Option) -> None:
        super().__init__(f"Row {row} ", *problem)
        self.row = row
        self.problem = problem

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.row, *self.problem)


@contextmanager
def rows_from(start: int) -> Iterator[None]:
    """Number a refused row within the whole, while working on a block that begins at `start`."""
    try:
        yield
    except RowError as error:
        raise RowError(start + error.row, *error.problem) from None


class DiscrimenWarning(Message, UserWarning):
    """The result stands, but something was changed or left out to reach it."""


class HoldingOutWarning(DiscrimenWarning):
    """Advice on `groups` and `time`. Cross-validation gives it once, and not again for each fold's fit."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def warn(*message: str | Option, kind: type[DiscrimenWarning] = DiscrimenWarning) -> None:
    """The warning points at the caller's own line, however deep in this package it arose."""
    packages = (frame.f_globals.get("__package__") or "" for frame, _ in walk_stack(sys._getframe()))
    n_ours = len(list(takewhile(lambda package: package.partition(".")[0] == __package__, packages)))
    warnings.warn(kind(*message), stacklevel=n_ours + 1)


def require_extra(extra: str, *modules: str) -> None:
    """Stop with a one-line install hint unless every module of an extra can be imported."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise MissingExtraError(
                f'This needs {module}: run pip install ".[{extra}]" in a clone of discrimen.'
            )


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, quoting text and cutting a long list short."""
    shown = [repr(str(item)) if isinstance(item, str) else str(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def as_flag_value(names: Iterable[str]) -> str:
    """Columns as a flag takes them: with commas between, and in quotes if they hold one."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def printable(text: object) -> str:
    """Text from a file, with anything that could steer a terminal spelled out."""
    return str(text).translate(_ESCAPES)
