"""A numeric cell as a person would write it."""

import numpy as np


def value_text(value: float, is_date: bool = False) -> str:
    """The shortest text that reads back as the value. A date is in seconds, and is shown in UTC."""
    if is_date and abs(value) < 1e14:
        return str(np.datetime64(int(np.floor(value)), "s")).replace("T", " ").removesuffix(" 00:00:00")
    return str(value + 0).removesuffix(".0")
