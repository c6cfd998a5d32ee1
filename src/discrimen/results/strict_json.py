"""Results as JSON that any parser reads."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def to_json(result: object) -> bytes:
    """Text is escaped to ASCII, so that no control character from a file reaches a terminal."""
    return (json.dumps(jsonable(result), indent=1, allow_nan=False) + "\n").encode()


def fields_of(result: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(result))
    return {name: getattr(result, name) for name in names if not name.startswith("_")}


def jsonable(value: object) -> Any:
    """Fields become keys, arrays lists, NaN and infinity None, and labels such as dates text."""
    if hasattr(value, "_data"):
        value = value._data()
    elif dataclasses.is_dataclass(value):
        value = fields_of(value)
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
