from discrimen.table.missing_values import at_both_widths
from discrimen.table.schema import Schema


def missing_codes(features: Schema, name: str) -> list[float]:
    """The numbers that the user has declared to mean a missing value in a column."""
    if not features.declared_missing:
        return []
    return sorted({*at_both_widths(features.declared_missing.numbers), *features.missing_numbers(name)})
