"""The errors and warnings that discrimen raises on purpose."""

import importlib.util
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Data, a file or an option that cannot be used. The message names the cause and a remedy."""


class RowError(InputError):
    """One row that cannot be used, counted from 0, so that a caller can name its place in a file."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row = row
        self.problem = problem

    def __str__(self) -> str:
        return f"Row {self.row} {self.problem}"


class DiscrimenWarning(UserWarning):
    """The result stands, but something was changed or left out to reach it."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def warn(message: str) -> None:
    warnings.warn(message, DiscrimenWarning, stacklevel=3)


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
