"""Errors, warnings and notes, as plain lines on standard error."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

from discrimen.errors import DiscrimenWarning, InputError, MissingExtraError

# The library's messages name Python's options. Quoted text is the user's own, and stays as it is.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"[^"]*")"""
_OPTION = r"(?:shrinkage|reg_param|pooling|diagonal|rank|predictive|ddof)"
_IN_FLAGS = {
    rf"^The '({_OPTION})' parameter": r"--\1",
    rf"\b({_OPTION})='?(auto|[\d.]*\d)'?": r"--\1 \2",
    rf"^({_OPTION})(?= is | needs | cannot )": r"--\1",
    rf"(?<=combined with )({_OPTION})": r"--\1",
    r"Use shrinkage instead": "Use --shrinkage 0.1 instead",
    r"the diagonal option": "--diagonal",
    r"AutoDiscriminant": "--model auto",
    r", 'auto' or None": ", or auto",
    r", or None": "",
    r"sample weight": "--weight",
    r"turn them into posteriors first": "pass --from scores",
    r"if these are scores or percentages, convert them first": (
        "pass --from scores for scores, and divide percentages by 100"
    ),
}
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Text from a file, with anything that could steer a terminal spelled out."""
    return _CONTROL.sub(lambda sign: ascii(sign[0])[1:-1], str(text))


def in_flags(message: str) -> str:
    def translate(flags: str, match: re.Match[str]) -> str:
        return match[0] if match["quoted"] else match.expand(flags).replace("_", "-")

    for pattern, flags in _IN_FLAGS.items():
        message = re.sub(f"{pattern}|(?P<quoted>{_QUOTED})", partial(translate, flags), message)
    return message


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print each warning once, and end on a foreseen error with one line and exit status 1."""
    say_once = cache(say)
    with warnings.catch_warnings(action="always", category=DiscrimenWarning):
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {in_flags(str(message))}")
        try:
            yield
            sys.stdout.flush()
        except BrokenPipeError:  # Typer ends quietly on this one.
            raise
        except (InputError, MissingExtraError, OSError, MemoryError) as error:
            say(f"Error: {_describe(error)}")
            raise SystemExit(1) from None


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return (
            "Out of memory. Use fewer columns or classes; when fitting, --model lda --diagonal needs least."
        )
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return in_flags(str(error))
