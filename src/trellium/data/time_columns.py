"""Which columns of a table tell the time, by their names and their first cells."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Floats
from trellium.data.columns import Named, as_words, is_named, unit_of
from trellium.data.dates import CLOCK, DATE
from trellium.data.moments import UNITS, readings, side_by_side
from trellium.data.time_order import are_times_out_of_order
from trellium.data.times import Evidence, steps_between
from trellium.vocabulary import is_missing

# A year after a day and a month in any language, or a year beside a time of day
_LIKE_A_DATE = re.compile(
    r"(\w+\W+)?\d\d?\W+([^\W\d]+\W+){1,3}(19|20)\d\d\W*"
    r"|(?=.*\b(19|20)\d\d\b)(?=.*\d:\d\d).{,64}"
)
ROWS_TO_JUDGE = 300
CELLS_TO_JUDGE = 9  # for whether a column holds dates

Sample = Callable[[int], Array]
"""Gives the first rows of the first sequence, in the column at an index."""


class TimeColumns(NamedTuple):
    indexes: tuple[int, ...]  # several if the time is split, as into a year and a month
    evidence: Evidence


def may_tell_time(name: str) -> bool:
    """Whether numbers under this name may order the rows, alone or with other columns."""
    return is_named(name, Named.CALENDAR, Named.ELAPSED, Named.POSITION) or bool(unit_of(name))


def may_order_rows(name: str) -> bool:
    """Whether numbers under this name are worth a look for `find_time`. Text always is."""
    return may_tell_time(name) or is_named(name, Named.COUNTER)


def find_time(names: Sequence[str], samples: dict[int, Array]) -> TimeColumns | None:
    """The columns that best tell the order of the rows or, failing that, one that numbers them.

    names: of all the columns.
    samples: the first rows of the first sequence, by the index of each column to consider.
    """
    if found := _Candidates(names, samples).best():
        return found
    for index, column in samples.items():
        name = names[index]
        if is_named(name, Named.COUNTER) and counts_rows(name, present_cells(column)):
            return TimeColumns((index,), "counter")
    return None


def present_cells(column: Array) -> Array:
    """The first cells of a column, without those that are missing."""
    column = column[:ROWS_TO_JUDGE]
    if column.dtype.kind == "O":
        return column[[not is_missing(cell) for cell in column]]
    return np.compress(column == column, column, axis=0)


def counts_rows(name: str, cells: Array) -> bool:
    """Whether these are dates, or numbers that count under a name such as "year"."""
    if _holds_dates(cells):
        return True
    if len(cells) < 3 or not is_named(name, Named.COUNTER):
        return False
    steps = finite_steps(cells)
    if steps is None:
        return False
    if (steps > 0).all():
        return are_whole(steps) or are_even(steps)
    is_steady = are_whole(steps) or are_even(np.diff(np.sort(cells)))
    return is_steady and is_named(name, Named.TIME) and are_times_out_of_order(cells)


def finite_steps(cells: Array) -> Floats | None:
    """From each cell to the next, or None unless all are finite numbers."""
    is_finite = cells.dtype.kind in "iuf" and np.isfinite(cells).all()
    return np.diff(cells.astype(np.float64)) if is_finite else None


def are_whole(steps: Array) -> bool:
    return bool((steps == steps.round()).all())


def are_even(steps: Array) -> bool:
    return bool(steps[0] != 0 and (abs(steps - steps[0]) < 1e-6 * abs(steps[0])).all())


class _Candidates:
    """Judges columns by the `names` of all, and the `samples` of those that may tell the time."""

    def __init__(self, names: Sequence[str], samples: dict[int, Array]) -> None:
        self._names = names
        self._has_chromosomes = any(is_named(name, Named.CHROMOSOME) for name in names)
        # A column that is mostly empty is something like the date of a rare event.
        self._samples = {i: own for i, own in samples.items() if not _is_mostly_missing(own)}

    def best(self) -> TimeColumns | None:
        """The columns that most plainly tell the time, if any may."""
        found = []
        for index in self._samples:
            if evidence := self._evidence(index):
                found.append(TimeColumns(self._with_shorter_units(index), evidence))
        parts = {index for own in found for index in own.indexes[1:]}
        found = [own for own in found if own.indexes[0] not in parts] or found
        if len(found) > 1:
            return max(self._without_countdowns(found), key=self._merit)
        return found[0] if found else None

    def _moments(self, *indexes: int) -> Array:
        cells = side_by_side([self._samples[index] for index in indexes])
        return readings([self._names[index] for index in indexes], cells)[0].moments

    def _has_repeats(self, *indexes: int) -> bool:
        moments = self._moments(*indexes)
        return len(np.unique(moments)) < len(moments)

    def _holds_numbers(self, index: int) -> bool:
        """Whether a column holds numbers, or text that spells them as "Q1" does."""
        kind = self._samples[index].dtype.kind
        return kind in "iuf" or (kind in "OU" and not _is_mostly_missing(self._moments(index)))

    def _evidence(self, index: int) -> Evidence | None:
        """Why a column may be the time, or None if it is not."""
        name = self._names[index]
        column = self._samples[index]
        # Without a day, a time such as 1:30 may as well be how long something took.
        if column.dtype.kind == "m" or _holds_clock(column):
            return "numbers"
        if _holds_dates(column):
            return "dates"
        if is_named(name, Named.POSITION) and self._has_chromosomes:
            return "positions" if self._holds_numbers(index) else None
        is_calendar = is_named(name, Named.CALENDAR)
        is_by_name = is_calendar or is_named(name, Named.ELAPSED)
        if is_by_name and self._holds_numbers(index):
            return "calendar" if is_calendar else "numbers"
        if column.dtype.kind not in "OU":
            return None
        # Dates in a spelling that cannot be read are still the time, so the user will be asked.
        is_plain = is_calendar or as_words(name) == "month"
        looks_so = re.compile(r"\d").search if is_by_name else _LIKE_A_DATE.fullmatch
        is_time = (is_plain or _mostly(column, looks_so)) and len(set(map(str, column))) > 1
        return "dates" if is_time else None

    def _with_shorter_units(self, first: int) -> tuple[int, ...]:
        """A column and those that divide its steps, as a month and a day do a year."""
        if len(self._samples) == 1 or _holds_clock(self._samples[first]):
            return (first,)
        units = list(UNITS)
        is_date = self._moments(first).dtype.kind == "M"
        own = "day" if is_date else unit_of(self._names[first])
        if own is None:
            return (first,)
        shorter = {
            unit: self._column_of_unit(unit, first) for unit in units[units.index(own) + 1 :]
        }
        found = {unit: index for unit, index in shorter.items() if index is not None}
        if "day" in found and "month" in (own, *found):
            found.pop("week", None)  # which runs across the ends of months and years
        chosen = [first, *(found[unit] for unit in units[: units.index("hour")] if unit in found)]
        if own not in ("day", "hour") and "day" not in found:
            return self._with_period(chosen)
        clocks = [index for index, column in self._samples.items() if _holds_clock(column)]
        if clocks and self._has_repeats(*chosen):
            return (*chosen, clocks[0])
        for unit in units[units.index("hour") :]:
            if unit in found and self._has_repeats(*chosen):
                chosen.append(found[unit])
            elif unit != own:
                break
        return self._with_period(chosen)

    def _with_period(self, chosen: list[int]) -> tuple[int, ...]:
        """A "time" or "period" may be a measurement, so it must run with the rows to be added."""
        for index in self._samples:
            is_free = index not in chosen and self._names[index].lower() in ("time", "period")
            if is_free and self._has_repeats(*chosen) and abs(self._trend(*chosen, index)) == 1:
                chosen.append(index)
        return tuple(chosen)

    def _column_of_unit(self, unit: str, first: int) -> int | None:
        """The column of a unit, such as "month" or "start_month" beside the first, "start_year"."""
        prefixes = "", _prefix(self._names[first])
        for index in self._samples:
            name = self._names[index]
            is_unit = index != first and unit_of(name) == unit and _prefix(name) in prefixes
            if is_unit and self._holds_numbers(index):
                numbers = self._moments(index)
                if numbers.dtype.kind != "M" and not ((numbers < 0) | (numbers % 1 > 0)).any():
                    return index
        return None

    def _trend(self, *indexes: int) -> float:
        """1 if every step rises, -1 if every one falls, and near 0 if the rows are shuffled."""
        moments = self._moments(*indexes)
        steps = np.nan_to_num(steps_between(moments, np.array([0, len(moments)])))
        return float(np.sign(steps).sum() / max(len(steps), 1))

    def _without_countdowns(self, found: list[TimeColumns]) -> list[TimeColumns]:
        """A count that runs against sorted dates or years does not tell the time."""
        for dated in (own for own in found if own.evidence in ("dates", "calendar")):
            moments = self._moments(*dated.indexes)
            if (moments[1:] >= moments[:-1]).all() or (moments[1:] <= moments[:-1]).all():
                trend = self._trend(*dated.indexes)
                counts = [own for own in found if own.evidence == "numbers"]
                against = [own for own in counts if trend * self._trend(*own.indexes) < 0]
                found = [own for own in found if own not in against]
        return found

    def _merit(self, columns: TimeColumns) -> tuple[bool, bool, bool, float]:
        """Dates that tell the rows apart come first, and then whatever moves most steadily."""
        is_split = len(columns.indexes) > 1
        trend = abs(self._trend(*columns.indexes))
        is_dates = columns.evidence == "dates"
        is_dates |= columns.evidence == "calendar" and (is_split or trend == 1)
        return is_dates and not self._has_repeats(*columns.indexes), trend == 1, is_dates, trend


def _prefix(name: str) -> str:
    """The first word of "start_year". "day_of_year" is a unit as it stands, and has none."""
    words = re.split(r"[ _.]", as_words(name))
    return "" if "of" in words else " ".join(words[:-1])


def _mostly(column: Array, is_so: Callable[[str], object]) -> bool:
    """Whether most of its first cells are so. One that is not is then noticed as a fault."""
    cells = [str(cell).strip() for cell in column[:CELLS_TO_JUDGE] if not is_missing(cell)]
    return 2 * sum(not cell.isalpha() and bool(is_so(cell)) for cell in cells) > len(cells)


def _holds_dates(column: Array) -> bool:
    if column.dtype.kind not in "OU":
        return column.dtype.kind in "mM"
    return _mostly(column, DATE.fullmatch)


def _holds_clock(column: Array) -> bool:
    return column.dtype.kind in "OU" and _mostly(column, CLOCK.fullmatch)


def _is_mostly_missing(column: Array) -> bool:
    if column.dtype.kind != "O":
        return 2 * int(np.count_nonzero(column != column)) > len(column)
    may_be = any(map(is_missing, column[:CELLS_TO_JUDGE]))
    return may_be and 2 * sum(map(is_missing, column)) > len(column)
