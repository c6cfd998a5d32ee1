"""Flags that several commands share are the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a parameter that is such a dataclass as one flag for each of its fields."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in parameters.items() if is_dataclass(p.annotation)}
    flags = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for flag in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        grouped = {
            name: group(*(values.pop(field.name) for field in fields(group)))
            for name, group in groups.items()
        }
        command(**values, **grouped)

    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run
