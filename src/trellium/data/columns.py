"""The names of columns: finding a column by its name, and what a name suggests that it holds."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import lru_cache

from trellium.errors import TrelliumError
from trellium.vocabulary import composed, folded

# What pandas, polars, Arrow and our own CSV reader call columns that were given no names.
_PLACEHOLDER = re.compile(r"(column_|f)?(\d+)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")

_IN_UNITS = r"([ _]*[(\[]?(s|[mnu]s|sec|seconds|min|h|utc|gmt|local)[)\]]?)?"
_UNIT_NAME = re.compile(
    r"(.*[ _.])??(?:(?P<year>year|yr|yyyy|yy)|(?P<quarter>quarter|qtr)"
    r"|(?P<month>month|mon|mo|mnth)|(?P<week>week|wk|week.?of.?year)"
    r"|(?P<day>[jy]?day|date|d[dy]|doy|day.?of.?(?:year|month))"
    r"|(?P<hour>hour|hr|hh)|(?P<minute>minute|min|mn)|(?P<second>second|sec|ss))"
)


class Named(StrEnum):
    """The kinds of column that are known by name, each with a pattern for its names `as_words`."""

    TIME = (  # and so unlikely to be an observation
        r"(.*[ _.])?(date|year|timestamp|datetime)|time[ _]?step"
        r"|t|time|day|week|month|quarter|period|frame"
    )
    CALENDAR = (  # whose numbers are dates or years
        rf"(date|date[ _/]?time|time[ _]?stamp|unix[ _]?time){_IN_UNITS}"
        r"|year([ _]?(month|quarter|week))?|yr|yyyy(mm(dd)?)?|datum|fecha|jahr"
    )
    ELAPSED = rf"{TIME}|time{_IN_UNITS}|ts|qtr|doy|hour"  # whose numbers may be times, or not
    COUNTER = (  # which may date or number the rows
        rf"{TIME}|(.*[ _.])?id|unnamed: \d+|row[ _.]?names?|index|idx|row|obs|pos|position|line"
    )
    GROUP = (  # which may say what a row belongs to
        r"sequence|seq|series|group|subject|participant|patient|animal|track|trial|session|station"
        r"|user|chrom|state|label"
    )
    STORED_INDEX = r"__index_level_\d+__"  # what Arrow makes of a pandas index
    CHROMOSOME = r"#?(chr|chrom|chromosome|contig|seq ?name)"
    POSITION = r"pos|position|(chrom ?)?start"
    START = r".*start"
    END = r"(chrom ?)?end"


@lru_cache(4096)
def is_named(name: str, *kinds: Named) -> bool:
    """Whether a column's `name` is that of any of these `kinds`."""
    return any(re.fullmatch(kind, as_words(name)) for kind in kinds)


def has_column(names: Iterable[str], name: str) -> bool:
    """Whether `name` is among these, in any case."""
    return folded(name) in map(folded, names)


def are_unnamed(names: Sequence[str]) -> bool:
    """Whether these are only the numbers of the columns, from 0 or from 1."""
    if names and not _PLACEHOLDER.fullmatch(names[0]):
        return False
    numbers = [int(match[2]) for name in names if (match := _PLACEHOLDER.fullmatch(name))]
    return numbers in (list(range(len(names))), list(range(1, len(names) + 1)))


def find_column(names: Sequence[str], name: str) -> int:
    """The index of a column. Case does not matter, unless it is all that tells two apart."""
    exact = [index for index, own in enumerate(names) if composed(own) == composed(name)]
    found = exact or [index for index, own in enumerate(names) if folded(own) == folded(name)]
    if len(found) != 1:
        problem = "more than one column" if found else "no column"
        listed = ", ".join(filter(None, names))
        raise TrelliumError(f"there is {problem} called {name!r}; the columns are {listed}")
    return found[0]


def find_expected(names: Sequence[str], expected: Sequence[str]) -> list[int] | None:
    """The indexes of a model's columns; None if they go by position, as one side has no names."""
    if list(names) == list(expected):
        return list(range(len(names)))
    picks_some = set(expected) < set(names)  # as "2" does of the columns 1, 2 and 3
    if not picks_some and (are_unnamed(names) or are_unnamed(expected)):
        return None
    return [find_column(names, name) for name in expected]


def as_words(name: str) -> str:
    """The name of a column in small letters, with "animalID" as "animal id"."""
    return folded(_CAMEL_HUMP.sub(" ", name))


@lru_cache(4096)
def unit_of(name: str) -> str | None:
    """The key of `moments.UNITS` that a name ends in, as "fiscal_year" does."""
    match = _UNIT_NAME.fullmatch(as_words(name))
    return match.lastgroup if match else None
