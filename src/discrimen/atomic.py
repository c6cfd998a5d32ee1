"""Files that appear whole or not at all, and never in place of an input."""

import errno
import io
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from discrimen.errors import InputError

_DRAFT = ".part"
_OPEN_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")


class _Appending(io.FileIO):
    """Like a pipe. A writer that went back to mend a header, as zip does, would append it instead."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the result into place only if the block ends normally.

    A file that is replaced keeps its permissions. Devices and pipes cannot be replaced, so they are
    written directly.
    """
    try:
        with _replacing(Path(path)) as file:
            yield file
    except OSError as error:  # A failed write, as to a full disk, names no file.
        if error.errno and (error.filename is None or str(error.filename).endswith(_DRAFT)):
            error.filename = os.fspath(path)
            del error.filename2
        raise


@contextmanager
def _replacing(given: Path) -> Iterator[BinaryIO]:
    if _OPEN_DESCRIPTOR.fullmatch(given.as_posix()) or (given.exists() and not given.is_file()):
        # Appending keeps what `>> log` already holds.
        with io.BufferedWriter(_Appending(given, "a")) as file:
            yield file
        return

    target = Path(os.path.realpath(given))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder; create it first", str(given.parent))
    if not all(os.access(place, os.W_OK) for place in (target.parent, target) if place.exists()):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(given))
    draft = target.with_name(f".{secrets.token_hex(6)}{_DRAFT}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_output(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Stop if `output` is "-", or is or lies in an input by any path or link. An input "-" is stdin."""
    if output == "-":
        raise InputError("This output needs a file. Name one, or /dev/stdout to print it.")
    target = Path(output)
    for given in inputs:
        source = Path("/dev/stdin" if given == "-" else given)
        if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
            raise InputError(f"The output {target} would lie in the input folder {source}. Put it elsewhere.")
        if target.is_file() and source.exists() and source.samefile(target):
            raise InputError(f"The output {target} would overwrite the input {source}. Choose another name.")
