"""Dates and times of day, in the ways that people write them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Ints, slices

DAY = np.timedelta64(1, "D")

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:3].replace("sep", "sept"))
}
_HOURS_AHEAD = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "bst": 1,
    "wet": 0,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "ist": 5.5,
    "sgt": 8,
    "hkt": 8,
    "jst": 9,
    "kst": 9,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
    "hst": -10,
    "akst": -9,
    "akdt": -8,
    "pst": -8,
    "pdt": -7,
    "mst": -7,
    "mdt": -6,
    "cst": -6,
    "cdt": -5,
    "est": -5,
    "edt": -4,
}
_MONTH_NAME = rf"(?P<name>{'|'.join(MONTHS)})\.?"
_DAY_OR_YEAR = r"(?P<day_or_year>\d\d?)(?:st|nd|rd|th|\.)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4})"
_ANY_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAYS = [
    rf"{_YEAR}[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?",
    rf"{_YEAR}(?:\. ?|年)(?P<month>\d\d?)(?:\. ?|月)(?P<day>\d\d?)(?:\.|日)?",
    rf"(?P<first>\d\d?)(?:[-/]|\. ?)(?P<second>\d\d?)(?:[-/]|\. ?){_ANY_YEAR}",
    rf"(?P<month>\d\d?)[-/]{_YEAR}",
    rf"{_YEAR}[- :]?(?:Q(?P<quarter>\d\d?)|M(?P<month>\d\d?)|W(?P<week>\d\d?))",
    rf"Q(?P<quarter>\d)[- /]{_YEAR}",
    rf"{_DAY}[- /]?{_MONTH_NAME},?[- /]?{_ANY_YEAR}",
    rf"{_MONTH_NAME},?[- /]?{_YEAR}",
    rf"{_MONTH_NAME}[- /]?{_DAY_OR_YEAR}",
    rf"{_DAY_OR_YEAR}[- /]?{_MONTH_NAME}",
    rf"{_MONTH_NAME}[- ]{_DAY},?[- ]{_ANY_YEAR}",
    rf"{_YEAR}[- ]{_MONTH_NAME}(?:[- ]{_DAY})?",
]
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ZONE = (
    rf" ?(?P<zone>{'|'.join(_HOURS_AHEAD)})?"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?)?"
)
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)?"
    rf" ?(?P<half>[AP]M)?{_ZONE}"
)
_PACKED_DAY = rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)"
_SPELLINGS = [
    *(rf"{_WEEKDAY}{day}(?:(?:[T:_]|,? +){_CLOCK})?" for day in _DAYS),
    rf"{_WEEKDAY}{_MONTH_NAME} +{_DAY} {_CLOCK}(?: {_YEAR})?",
    rf"{_PACKED_DAY}[-T_ ]{_CLOCK}",
    rf"{_PACKED_DAY}[T_ ](?P<hour>\d\d)(?:(?P<minute>\d\d)(?P<seconds>\d\d)?)?{_ZONE}",
    _CLOCK,
]

DATE = re.compile(re.sub(r"\?P<\w+>", "?:", "|".join(_SPELLINGS)), re.IGNORECASE)
CLOCK = re.compile(_CLOCK, re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?")
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_STRETCH = 1 << 15  # dates at a time, so that their characters stay in the cache
_LONGEST = 64  # bytes of a date; one stray paragraph must not widen every cell
_DEFAULTS = {"year": 1970, "month": 1, "day": 1, "day_or_year": -1}

Fields = dict[str, Ints]
"""The numbers that some dates spell, such as "year" and "minute", with one for each date."""


class Reading(NamedTuple):
    """One way to understand a column of times."""

    moments: Array  # numbers or dates
    cycle: int | np.timedelta64 | None = None  # after which they start again, as hours do


def as_bytes(cells: Sequence[str]) -> Array:
    """Text as an array of UTF-8, which takes a fraction of the memory of its strings."""
    joined = "\0".join([*cells, ""]).encode(errors="replace")
    width = joined.find(b"\0") + 1
    if cells and joined[width - 1 :: width] == bytes(len(cells)):  # all are of one length
        return np.frombuffer(joined, f"S{width}")
    texts = joined.split(b"\0")[:-1]
    return np.array(texts, f"S{min(max(map(len, texts), default=1), _LONGEST)}")


def readings_of(texts: Array) -> list[Reading]:
    """The moments that some texts stand for, with NaT for one that is no date.

    There are several readings where the texts do not show which number is the day, as 01/02/2024
    and Oct-20 do not. A time of day alone falls on the first day of 1970.

    texts: as from `as_bytes`.
    """
    fields = _fields(texts)
    if "first" in fields:
        readings = [Reading(_moments(own)) for own in _with_day_and_month(fields)]
    elif "day_or_year" in fields:
        unclear = fields["day_or_year"]
        years = np.where(unclear < 0, fields.get("year", 1970), unclear)
        readings = [Reading(_moments(fields | {"year": years}))]
        if "year" not in fields:
            days = np.where(unclear < 0, fields.get("day", 1), unclear)
            readings.append(_without_year(fields | {"day": days}))
    elif "year" in fields:
        return [Reading(_moments(fields))]
    else:
        return [_without_year(fields) if "month" in fields else Reading(_moments(fields), DAY)]
    failures = [np.count_nonzero(np.isnat(reading.moments)) for reading in readings]
    return [each for each, count in zip(readings, failures, strict=True) if count == min(failures)]


def _with_day_and_month(fields: Fields) -> Iterator[Fields]:
    """Each meaning of the "first" and "second" numbers of dates such as 01/02/24."""
    meanings = [{"day": "first", "month": "second"}, {"month": "first", "day": "second"}]
    if fields["year"].max() < 100:
        meanings.append({"year": "first", "month": "second", "day": "year"})
    for meaning in meanings:
        yield fields | {
            name: np.where(fields["second"] > 0, fields[source], fields.get(name, 1))
            for name, source in meaning.items()
        }


def _without_year(fields: Fields) -> Reading:
    year, length = stand_in_year(fields["month"], fields["day"])
    return Reading(_moments(fields | {"year": np.full(len(fields["day"]), year)}), length)


def stand_in_year(months: Array | int, days: Array | int) -> tuple[int, np.timedelta64]:
    """A year for dates that have none, and its length."""
    return (1972, 366 * DAY) if np.any((months == 2) & (days == 29)) else (1970, 365 * DAY)


def packed_dates(numbers: Array) -> Array | None:
    """The dates that numbers such as 202401, 20240131 or 2024013118 stand for, if all do."""
    names = ["month", "day", "hour", "minute", "seconds"]
    for count in range(1, len(names) + 1) if len(numbers) else ():
        if 1800 * 100**count < numbers[0] < 2200 * 100**count:
            if not (abs(numbers / 100**count - 2000) < 200).all():
                return None
            digits = numbers.astype(np.int64)
            fields = {"is_date": digits == numbers}
            for name in reversed(names[:count]):
                digits, fields[name] = np.divmod(digits, 100)
            fields["is_date"] &= fields.get("hour", 0) < 24
            fields["is_date"] &= np.maximum(fields.get("minute", 0), fields.get("seconds", 0)) < 60
            dates = _moments(fields | {"year": digits})
            return None if np.isnat(dates).any() else dates
    return None


def as_labels(texts: Array) -> Array:
    """ISO dates become dates. Others stay text, as 01/02/2024 has two readings."""
    labels = np.array([text.decode(errors="replace").strip() for text in texts.tolist()], object)
    if len(labels) and all(map(_ISO.fullmatch, labels)):
        with suppress(ValueError):
            dates = labels.astype("datetime64")
            return dates.astype(np.promote_types(dates.dtype, "datetime64[ms]"))
    return labels


def _layouts(texts: Array) -> Iterator[tuple[bytes, Ints | slice]]:
    """Each pattern of digits and other characters, such as 00/00/0000, with its rows."""
    zeroed = texts.tobytes().translate(_DIGITS_AS_ZEROS)
    first = zeroed[: texts.itemsize]
    if zeroed == first * len(texts):
        yield first.rstrip(b"\0"), slice(None)
        return
    layouts = np.frombuffer(zeroed, texts.dtype).tolist()
    numbers = {layout: number for number, layout in enumerate(set(layouts))}
    kinds = np.fromiter(map(numbers.__getitem__, layouts), np.int32, len(layouts))
    rows = np.split(kinds.argsort(kind="stable"), np.bincount(kinds).cumsum()[:-1])
    yield from zip(numbers, rows, strict=True)


def _fields(texts: Array) -> Fields:
    """Each layout is matched once, which shows where the digits are in all of its rows."""
    fields = {"is_date": np.zeros(len(texts), np.int32)}
    for span in slices(0, len(texts), _STRETCH):
        some = np.ascontiguousarray(texts[span])
        characters = some.view(np.uint8).reshape(len(some), some.itemsize)
        for layout, rows in _layouts(some):
            match = _match(layout)
            for name, numbers in _numbers(match, characters[rows]).items() if match else ():
                if name not in fields:
                    fields[name] = np.full(len(texts), _DEFAULTS.get(name, 0), np.int32)
                fields[name][span][rows] = numbers
    return fields


@lru_cache(1024)
def _match(layout: bytes) -> re.Match[bytes] | None:
    patterns = (rf"\s*{spelling}\s*".encode() for spelling in _SPELLINGS)
    matches = (re.fullmatch(pattern, layout, re.IGNORECASE) for pattern in patterns)
    return next(filter(None, matches), None)


def _numbers(match: re.Match[bytes], characters: Array) -> dict[str, Ints | int]:
    """The fields of the dates of one layout, whose `characters` are a row for each."""
    found: dict[str, Ints | int] = {}
    for name, text in match.groupdict(b"").items():
        if text.isdigit():
            number = np.zeros(len(characters), np.int32)
            for index in range(*match.span(name)):
                number *= 10
                number += characters[:, index] - ord("0")
            found[name] = number
    words = {name: text.decode().lower() for name, text in match.groupdict(b"").items()}
    found["is_date"] = _is_in_range(found, words)
    if words.get("name"):
        found["month"] = MONTHS[words["name"]]
    if "quarter" in found:
        found["month"] = 3 * found.pop("quarter") - 2
    if words.get("half"):
        found["hour"] = found["hour"] % 12 + (12 if words["half"] == "pm" else 0)
    if words.get("fraction"):
        found["fraction"] *= 10 ** (9 - len(words["fraction"]))
    if words["zone"]:
        found["minute"] = found.get("minute", 0) - int(60 * _HOURS_AHEAD[words["zone"]])
    if words["sign"]:
        ahead = 60 * found.pop("zone_hours") + found.pop("zone_minutes", 0)
        found["minute"] = found.get("minute", 0) - (ahead if words["sign"] == "+" else -ahead)
    return found


def _is_in_range(numbers: dict[str, Ints | int], words: dict[str, str]) -> Ints:
    """So that a slip such as 10:75 is not carried into the next hour."""
    highest = {"week": 53, "minute": 59, "seconds": 60}  # a leap second
    if words.get("half") == "am":
        highest["hour"] = 12
    elif words.keys() & {"year", "name"}:  # without a date, 25:00 may be a time elapsed
        highest["hour"] = 24
    is_in_range = np.array(1)
    for name, most in highest.items():
        is_in_range = is_in_range & (numbers.get(name, 0) <= most)
    return is_in_range


def _moments(fields: Fields) -> Array:
    is_date = fields["is_date"] > 0
    year = _with_centuries(fields.get("year", np.full(len(is_date), 1970)))
    month = fields.get("month", 1)
    day = fields.get("day", 1)

    # The calendar is slow to consult, so that is done once for each month, and not each date.
    months = 12 * (year - 1970) + month - 1
    earliest = months.min(initial=0)
    calendar = np.arange(earliest, months.max(initial=0) + 2).astype("datetime64[M]")
    first_days = calendar.astype("datetime64[D]").view(np.int64)
    months -= earliest
    is_date &= (month >= 1) & (month <= 12) & (day >= 1) & (day <= np.diff(first_days)[months])

    seconds = (first_days[months] + (day - 1 + 7 * fields.get("week", 0))) * 86_400
    seconds += 3600 * fields.get("hour", 0) + 60 * fields.get("minute", 0)
    seconds += fields.get("seconds", 0)
    moments = seconds.view("datetime64[s]")
    if "fraction" in fields:
        moments = moments + fields["fraction"].astype("timedelta64[ns]")
    moments[~is_date] = np.datetime64("NaT", "s")
    return moments


def _with_centuries(years: Ints) -> Ints:
    """Years of two digits begin after their widest gap, so that 98, 99, 00 and 01 are in order."""
    is_short = years < 100
    if not is_short.any():
        return years
    seen = np.flatnonzero(np.bincount(years[is_short]))
    earliest = seen[np.diff(seen, prepend=seen[-1] - 100).argmax()]
    return np.where(is_short, years + np.where(years < earliest, 2100, 2000), years)
