from discrimen.data.columns.dates import date_seconds
from discrimen.data.columns.missing import at_both_widths
from discrimen.data.features import Features


def missing_codes(features: Features, name: str) -> list[float]:
    """The numbers that the user has declared to mean a missing value in a column."""
    if not features.declared_missing:
        return []
    spellings, numbers = features.declared_missing
    codes = at_both_widths(numbers)
    if name in features.dates:
        codes += [seconds for text in spellings for seconds in date_seconds(text.strip().lower()).values()]
    return codes
