"""Results as JSON that any parser reads."""

import dataclasses
import json
import math
from typing import Any

import numpy as np


def to_json(result: object) -> bytes:
    """Fields become keys, arrays become lists, and NaN and infinity become null.

    Text is escaped to ASCII, so that no control character from a file reaches a terminal.
    """
    return (json.dumps(_plain(result), indent=1, allow_nan=False) + "\n").encode()


def fields_of(result: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(result))
    return {name: getattr(result, name) for name in names if not name.startswith("_")}


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        value = fields_of(value)
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
