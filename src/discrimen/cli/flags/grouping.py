"""Flags that several commands share are the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a parameter that is such a dataclass as one flag for each of its fields."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {}
    flags: list[inspect.Parameter] = []
    for name, parameter in parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flags.extend(inspect.signature(groups[name]).parameters.values())
        else:
            flags.append(parameter)
    # Only by keyword may a flag without a default follow one that has a default.
    flags = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags]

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
