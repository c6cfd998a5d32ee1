"""Errors, warnings and notes, as plain lines on standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from discrimen.errors import DiscrimenWarning, InputError, Message, MissingExtraError, printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print each warning once, and end on a foreseen error with one line and exit status 1."""
    say_once = cache(say)
    with warnings.catch_warnings(action="always", category=DiscrimenWarning):
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {_describe(message)}")
        try:
            yield
            sys.stdout.flush()
        except BrokenPipeError:  # Typer ends quietly on this one.
            raise
        except (InputError, MissingExtraError, OSError, MemoryError) as error:
            say(f"Error: {_describe(error)}")
            raise SystemExit(1) from None


def _describe(error: object) -> str:
    if isinstance(error, MemoryError):
        return (
            "Out of memory. Use fewer columns or classes; when fitting, --model lda --diagonal needs least."
        )
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return error.in_flags() if isinstance(error, Message) else str(error)
