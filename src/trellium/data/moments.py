"""What the cells of one or several columns of time stand for, as numbers or dates."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats
from trellium.data.columns import unit_of
from trellium.data.dates import (
    DAY,
    MONTHS,
    Reading,
    as_bytes,
    packed_dates,
    readings_of,
    stand_in_year,
)


class Unit(NamedTuple):
    length: np.timedelta64
    first: int  # the number that it counts from
    cycles: tuple[int, ...]  # after how many it may start again


UNITS = {
    "year": Unit(np.timedelta64(12, "M"), 1970, ()),
    "quarter": Unit(np.timedelta64(3, "M"), 1, (4,)),
    "month": Unit(np.timedelta64(1, "M"), 1, (12,)),
    "week": Unit(7 * DAY, 1, (53,)),
    "day": Unit(DAY, 1, (7, 31, 366)),
    "hour": Unit(np.timedelta64(1, "h"), 0, (24,)),
    "minute": Unit(np.timedelta64(1, "m"), 0, (60,)),
    "second": Unit(np.timedelta64(1, "s"), 0, (60,)),
}
"""What a time may be split into, from the longest to the shortest."""

_PARTS_OF_A_YEAR = {(), ("quarter",), ("month",), ("month", "day"), ("week",), ("day",)}
_NUMBER_IN_WORDS = re.compile(r"(\D*?)((?<!\w)-?\d+(?:\.\d+)?|\d+)(\D*)")


def side_by_side(columns: Sequence[Array]) -> Array:
    """The cells of a time: its only column, or else a record for each row."""
    if len(columns) == 1:
        return columns[0]
    return np.asarray(np.rec.fromarrays(list(columns)))  # type: ignore[call-overload, unused-ignore]


def columns_of(cells: Array) -> list[Array]:
    """The separate columns of the cells that `side_by_side` has made."""
    return [cells[field] for field in cells.dtype.names] if cells.dtype.names else [cells]


def readings(names: Sequence[str], cells: Array) -> list[Reading]:
    """What the `cells` of the columns with these `names` may mean. NaN or NaT is no time."""
    each = list(map(_column_readings, names, columns_of(cells)))
    if len(each) == 1:
        return each[0]
    return [_joined(names, [first, *(own[0] for own in each[1:])]) for first in each[0]]


def _column_readings(name: str, cells: Array) -> list[Reading]:
    if cells.dtype.kind in "OU":
        try:
            cells = cells.astype(np.float64)
        except (TypeError, ValueError):
            cells = as_bytes(list(map(str, cells.tolist())))
    if cells.dtype.kind == "S":
        dates = readings_of(cells)
        if not np.isnat(dates[0].moments).all():
            return dates
        cells = _spelled_numbers(cells)
    if cells.dtype.kind in "mM":
        return [Reading(cells)]
    if (days := packed_dates(cells)) is not None:
        return [Reading(days)]
    is_float = cells.dtype.kind == "f"
    numbers = np.where(np.isinf(cells), np.nan, cells) if is_float else cells.astype(np.int64)
    unit = unit_of(name)
    cycles = UNITS[unit].cycles if unit else ()
    fitting = (cycle for cycle in cycles if not ((numbers < 0) | (numbers > cycle)).any())
    return [Reading(numbers, next(fitting, None))]


def _spelled_numbers(texts: Array) -> Floats:
    """The numbers of months' names, or those among the same words, as in Q1 or "Day 12"."""
    distinct, which = np.unique(texts, return_inverse=True)
    words = [text.decode(errors="replace").strip().lower() for text in distinct.tolist()]
    matches = list(map(_NUMBER_IN_WORDS.fullmatch, words))
    if len({match.group(1, 3) for match in matches if match}) == 1:
        numbers = [float(match[2]) if match else np.nan for match in matches]
    else:
        numbers = [MONTHS.get(word.rstrip("."), np.nan) for word in words]
    return np.array(numbers, np.float64)[which]


def _joined(names: Sequence[str], parts: list[Reading]) -> Reading:
    """One time from several columns: a date if they spell one, and otherwise each row's rank."""
    units = list(map(_unit_held, names, parts))
    if None not in units:
        order = np.argsort([["date", *UNITS, "clock"].index(str(unit)) for unit in units])
        parts = [parts[index] for index in order]
        if dates := _on_calendar([str(units[index]) for index in order], parts):
            return dates
    key = np.zeros(len(parts[0].moments), np.int64)
    for part in parts:
        distinct, own = np.unique(part.moments, return_inverse=True)
        key = np.unique(key * len(distinct) + own, return_inverse=True)[1]
    cycle = None if parts[0].cycle is None else int(key.max(initial=0)) + 1
    return Reading(np.where(parts[0].moments == parts[0].moments, key, np.nan), cycle)


def _unit_held(name: str, part: Reading) -> str | None:
    """A key of `UNITS` if these are whole numbers in its range, or else "date" or "clock"."""
    moments = part.moments
    if moments.dtype.kind == "M":
        if part.cycle is DAY:
            return "clock"
        return None if (moments > moments.astype("datetime64[D]")).any() else "date"
    unit = unit_of(name)
    if unit is None or moments.dtype.kind == "m" or (moments % 1 > 0).any():
        return None
    if unit == "year":
        return None if ((moments < 100) | (moments > 9999)).any() else unit
    return unit if part.cycle and not (moments < UNITS[unit].first).any() else None


def _on_calendar(units: list[str], parts: list[Reading]) -> Reading | None:
    """The dates that `parts` in these `units` spell, or None if they spell none.

    A row needs the first part. Any other that it lacks is taken at its start.
    """
    long = tuple(unit for unit in units if unit in ("quarter", "month", "week", "day"))
    if long not in _PARTS_OF_A_YEAR or (units[0] == "date" and (long or "year" in units)):
        return None
    numbers = {unit: part.moments for unit, part in zip(units, parts, strict=True)}
    if len(numbers) < len(units):
        return None
    moments = numbers.pop("date", np.datetime64("1970", "M"))
    cycle = parts[0].cycle
    if units[0] in ("quarter", "month"):
        year, cycle = stand_in_year(numbers.get("month", 1), numbers.get("day", 1))
        moments = np.datetime64(str(year), "M")
    elif isinstance(cycle, int):
        cycle = cycle * UNITS[units[0]].length
    for unit, own in numbers.items():
        if unit == "clock":
            moments = moments + (own - np.datetime64(0, "s"))
        else:
            counts = np.nan_to_num(own - UNITS[unit].first).astype(np.int64)
            moments = moments + counts * UNITS[unit].length
    moments = moments.astype(np.promote_types(moments.dtype, "datetime64[s]"))
    moments[parts[0].moments != parts[0].moments] = np.datetime64("NaT", "s")
    return Reading(moments, cycle)
