"""How to read each kind of coding."""

from discrimen.classifier.codings import CALENDAR, CalendarPart, Coding, Day, Level, Pair, Presence
from discrimen.classifier.points import Intervals, LevelSets
from discrimen.model_file.archive import require
from discrimen.model_file.entry import Codec, Entry


def _column(entry: Entry, among: int) -> int:
    return int(entry.number("column", among - 1))


def _level(entry: Entry) -> Level:
    features = entry.features
    column = _column(entry, features.n_columns)
    n_levels = int(entry.number("n_levels"))
    fits = column >= features.n_numeric and n_levels == len(features.levels[column - features.n_numeric])
    require(fits, "its levels do not fit their column")
    return Level(column, n_levels)


def _calendar_part(entry: Entry) -> CalendarPart:
    require((part := entry.take("part")) in CALENDAR, "a part of the calendar is unknown")
    return CalendarPart(_column(entry, entry.features.n_numeric), part)


def _day(entry: Entry) -> Day:
    require(type(first := entry.take("first")) is int and abs(first) < 2**53, "its first day is no day")
    return Day(_column(entry, entry.features.n_numeric), first, int(entry.number("n_days")))


def _pair(entry: Entry) -> Pair:
    first = entry.part("first", Coding)
    second = entry.part("second", Coding)
    combinations = entry.columns("combinations", first.n_codes * second.n_codes)
    require(combinations.size, "a pair has no combinations")
    return Pair(first, second, combinations)


def _intervals(entry: Entry) -> Intervals:
    edges = entry.array("edges", None)
    require(len(edges) < 256 and (edges[1:] > edges[:-1]).all(), "its edges are out of order")
    special = entry.array("special", None) if entry.has("special") else edges[:0]
    require((special[1:] > special[:-1]).all(), "its special codes are out of order")
    return Intervals(_column(entry, entry.features.n_numeric), edges, special)


def _level_sets(entry: Entry) -> LevelSets:
    features = entry.features
    j = (column := _column(entry, features.n_columns)) - features.n_numeric
    of_level = entry.positions("of_level", n_levels := len(features.levels[j]))
    require(j >= 0 and len(of_level) == n_levels, "its levels do not fit their column")
    return LevelSets(column, of_level)


CODING_CODECS = {
    "intervals": Codec(Intervals, "column edges special", _intervals),
    "level_sets": Codec(LevelSets, "column of_level", _level_sets),
    "level": Codec(Level, "column n_levels", _level),
    "presence": Codec(Presence, "column", lambda entry: Presence(_column(entry, entry.features.n_columns))),
    "calendar_part": Codec(CalendarPart, "column part", _calendar_part),
    "day": Codec(Day, "column first n_days", _day),
    "pair": Codec(Pair, "first second combinations", _pair),
}
