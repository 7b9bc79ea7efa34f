"""The order of time: how the times of some rows order each sequence, or why they do not."""

from collections.abc import Callable, Iterable
from datetime import UTC, timedelta, tzinfo
from typing import Literal, NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, owners_of
from trellium.data.dates import DAY, Reading, as_labels
from trellium.data.moments import columns_of, is_time_name, readings
from trellium.errors import SequenceError, TrelliumError, option

_IT = "\0"  # stands in a message for the time of the row at fault
_STEPS_BEYOND_CHANCE = 7
_STEPS_IN_A_GAP = 10
_TURNS_IN_A_SHUFFLE = 0.2  # the least share of steps against the trend; by chance it is a half

Evidence = Literal[
    "named", "index", "dates", "calendar", "numbers", "positions", "visits", "counter"
]
"""Why a column is taken for the time.

The user "named" it, it has "positions" along a chromosome, or it holds dates and is a frame's
"index" or a column of "dates". Numbers are of the "calendar" under a name such as year. Under one
such as t they are only "numbers", and must look like times too. Those of "visits" were named for a
model in continuous time, and may repeat. A "counter", such as an id, only labels the rows.
"""


class Times(NamedTuple):
    """What dates or numbers the rows of some data.

    names: of its columns. That of an index may be empty.
    cells: one for each row as the user gave them: numbers, dates, or a file's text as bytes. If
        there are several columns, they are records.
    zone: the time zone of the first column's dates, which `cells` then has in UTC.
    moments: the times as numbers or dates, in the order of time, once that is known.
    """

    names: tuple[str, ...]
    cells: Array
    evidence: Evidence
    zone: tzinfo | None = None
    moments: Array | None = None

    @property
    def name(self) -> str | None:
        return ",".join(self.names) or None

    @property
    def are_dates(self) -> bool:
        """Or durations."""
        moments = (
            readings(self.names, self.cells)[0].moments if self.moments is None else self.moments
        )
        return moments.dtype.kind in "mM"

    def labels(self, rows: Ints | slice) -> Array:
        """The times of these rows, as a result shows them. Several columns are joined as text."""
        each = [self._labels(column, rows) for column in columns_of(self.cells)]
        if len(each) == 1:
            return each[0]
        return np.array(list(map(" ".join, zip(*map(_as_texts, each), strict=True))), object)

    def _labels(self, column: Array, rows: Ints | slice) -> Array:
        cells = column[rows]
        if cells.dtype.kind == "S":
            return as_labels(cells)
        if cells.dtype.kind == "f" and (np.isfinite(column) & (column == column.round())).all():
            return cells.astype(np.int64)
        return in_zone(cells, self.zone) if self.zone and cells.dtype.kind == "M" else cells


def _as_texts(labels: Array) -> list[str]:
    texts = np.datetime_as_string(labels, "auto") if labels.dtype.kind == "M" else labels
    return list(map(str, texts))


def in_zone(moments: Array, zone: tzinfo) -> Array:
    """Dates in UTC as Python's dates in a time zone, which NumPy has no type for."""
    dates = moments.astype("datetime64[us]").tolist()
    return np.array([date and date.replace(tzinfo=UTC).astimezone(zone) for date in dates], object)


def steps_between(moments: Array, offsets: Ints) -> Floats:
    """From each row to the next. It is NaN from one sequence to the next, or without a time."""
    differences = moments[1:] - moments[:-1]
    if differences.dtype.kind == "m":
        steps = differences.view(np.int64).astype(np.float64)
        steps[np.isnat(differences)] = np.nan
    else:
        steps = differences.astype(np.float64, copy=False)
    if len(offsets) > 2:
        steps[offsets[(offsets > 0) & (offsets < len(moments))] - 1] = np.nan
    return steps


def _are_rising(moments: Array, offsets: Ints) -> bool:
    """Whether every row has a time, and a later one than the row above it in its sequence."""
    rises = moments[1:] > moments[:-1]
    if len(offsets) > 2:
        rises[offsets[(offsets > 0) & (offsets < len(moments))] - 1] = True
        rises &= moments[1:] == moments[1:]
    return bool(rises.all() and (moments[:1] == moments[:1]).all())


class _Course:
    """How the `moments` move down the rows of each sequence, leaving out rows that have none."""

    def __init__(self, moments: Array, offsets: Ints) -> None:
        self.moments = moments
        self.offsets = offsets
        self.dated = np.flatnonzero(moments == moments)
        self.steps = steps_between(moments[self.dated], self.dated.searchsorted(offsets))
        self._owners = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        owners = self._owners[self.dated[1:]]
        self.rises = np.bincount(owners[self.steps > 0], minlength=len(offsets) - 1)
        self.falls = np.bincount(owners[self.steps < 0], minlength=len(offsets) - 1)
        self.turns = np.minimum(self.rises, self.falls)  # the steps against each one's trend
        self.count = int(np.count_nonzero(self.steps == self.steps))

    def order(self) -> Ints:
        """The rows in the order of time."""
        if self.turns.any():
            return np.lexsort((self.moments, self._owners))
        rows = np.arange(len(self.moments))
        mirrored = (self.offsets[:-1] + self.offsets[1:] - 1)[self._owners] - rows
        return np.where(self.falls[self._owners] > 0, mirrored, rows)

    def is_regular(self, average: Callable[[Floats], np.floating] = np.median) -> bool:
        """Whether the times, once in order, are all different and on `average` one step apart."""
        steps = steps_between(self.moments[self.order()], self.offsets)
        steps = steps[steps == steps]
        return bool(len(steps) and steps.min() > 0 and average(steps) < 1.2 * steps.min())

    def is_out_of_order(self) -> bool:
        """Whether numbers that may be measurements are plainly times, falling or shuffled."""
        falls = self.falls.sum()
        is_falling = falls >= max(2, 9 * self.rises.sum())
        if self.count >= _STEPS_BEYOND_CHANCE:
            return bool(is_falling or (falls and self.is_regular()))
        return bool(is_falling and np.nanmin(self.steps) == np.nanmax(self.steps))

    def first_restart(self) -> int | None:
        """The row where time first starts again, unless the rows are shuffled throughout."""
        mixed = self.turns > 0
        if self.turns.sum() >= _TURNS_IN_A_SHUFFLE * (self.rises + self.falls)[mixed].sum():
            return None
        return self.first_turn()

    def first_turn(self) -> int:
        trends = np.where(self.rises >= self.falls, 1, -1)[self._owners[self.dated[1:]]]
        return int(self.dated[1:][(self.steps * trends < 0).argmax()])

    def disorder(self) -> tuple[int, int, float]:
        """Less for the likelier reading of dates such as 01/02/2024."""
        sizes = abs(self.steps[abs(self.steps) > 0])
        unevenness = sizes.max() / sizes.min() if len(sizes) else 1.0
        return self.turns.sum(), self.falls.sum(), unevenness


def _course(reading: Reading, offsets: Ints) -> _Course:
    """Times that go round, as hours do, carry on into the next round if they then never turn."""
    plain = _Course(reading.moments, offsets)
    if reading.cycle is None or not plain.falls.any():
        return plain
    moments = reading.moments.copy()
    rounds = np.round(np.diff(moments[plain.dated]) / reading.cycle).astype(np.int64)
    moments[plain.dated[1:]] -= rounds.cumsum() * reading.cycle
    carried = _Course(moments, offsets)
    return plain if carried.turns.any() else min(plain, carried, key=_Course.disorder)


def are_times_out_of_order(numbers: Array) -> bool:
    """Whether one sequence's numbers, under a name such as "year", plainly fall or are mixed."""
    moments = readings([""], numbers)[0].moments
    return _Course(moments, np.array([0, len(numbers)])).is_out_of_order()


class Ordering(NamedTuple):
    times: Times | None  # with their moments; None if they turn out to be no times
    order: Ints | None  # the positions in the order of time; None if they are so already


def order_of_time(
    times: Times,
    offsets: Ints,
    rows: Ints | None = None,
    is_blank: Callable[[Ints], Bools] | None = None,
) -> Ordering:
    """Put each sequence in the order of its times, or raise a `SequenceError` that asks how.

    offsets: where each sequence begins.
    rows: the row of `times` for each position, if the sequences were not together in them.
    is_blank: which of some positions have no observation, and so need no time.
    """
    if times.evidence == "counter":
        return Ordering(times, None)
    own = slice(None) if rows is None else rows
    cells = times.cells[own]
    meanings = readings(times.names, cells)
    if times.evidence == "visits":  # which are taken as they stand, and never go round
        meanings = [Reading(each.moments) for each in meanings]
    if len(meanings) == 1 and _are_rising(meanings[0].moments, offsets):
        return Ordering(times._replace(moments=meanings[0].moments), None)

    courses = sorted((_course(reading, offsets) for reading in meanings), key=_Course.disorder)
    course = courses[0]
    is_named = times.evidence in ("named", "visits")
    if not is_named and course.count and not (course.rises + course.falls).any():
        return Ordering(None, None)  # one date for a whole sequence, such as a day of birth
    if times.evidence == "positions" and not course.falls.any():
        return Ordering(times, None)  # a site may have several rows
    if times.evidence == "numbers" and not course.is_out_of_order():
        if course.rises.sum() < 0.9 * max(course.count, 1):
            return Ordering(None, None)
        # Such as the days of one year after another, or too few numbers to insist on
        if course.rises.sum() < max(course.count, _STEPS_BEYOND_CHANCE):
            return Ordering(times._replace(evidence="counter"), None)
    order = course.order()
    fault = _missing_time(times, course, is_blank)
    if not fault:
        fault = _open_order(times, courses, order)
        if fault and times.evidence == "calendar" and _runs_forward(times, cells, course):
            return Ordering(times._replace(evidence="counter"), None)
    if fault:
        position, cause = fault
        shown = _shown(times, position if rows is None else rows[position])
        sequence = int(owners_of(np.array([position]), offsets)[0])
        raise SequenceError(sequence, int(position - offsets[sequence]), cause.replace(_IT, shown))
    times = times._replace(moments=course.moments[order])
    return Ordering(times, order if course.falls.any() else None)


def _runs_forward(times: Times, cells: Array, course: _Course) -> bool:
    """Whether rows are in order, but finer than their times or in years that begin in autumn."""
    longest = readings(times.names[:1], columns_of(cells)[0])[0]
    never_falls = not _Course(longest.moments, course.offsets).falls.any()
    return never_falls and bool((course.rises >= course.falls).all())


def _where(times: Times) -> str:
    if times.name is None:
        return "the index"
    return f"the column{'s' * (len(times.names) > 1)} {times.name!r}"


def _how_to_keep() -> str:
    return f"{option('time_column', False)} keeps the rows as they stand"


Fault = tuple[int, str]
"""The first position that leaves the order open, and the question, with `_IT` for its time."""


def _missing_time(
    times: Times, course: _Course, is_blank: Callable[[Ints], Bools] | None
) -> Fault | None:
    undated = np.flatnonzero(course.moments != course.moments)
    if is_blank and not course.turns.any():
        undated = undated[~is_blank(undated)]
    if not len(undated):
        return None
    if not len(course.dated):
        cause = f"{_IT} in {_where(times)} cannot be read as a time"
        advice = f"Write it as 2024-01-31 18:00, or pick another with {option('time_column')}"
    else:
        cause = f"this row has no time in {_where(times)}, but {_IT}"
        advice = f"Mend it, or leave it out, as {option('footer')} does at the end of a file"
    return undated[0], f"{cause}. {advice}; {_how_to_keep()}"


def _open_order(times: Times, courses: list[_Course], order: Ints) -> Fault | None:
    course = courses[0]
    where = _where(times)
    keep = _how_to_keep()
    advice = (
        f"Give {option('sequence_column')} if these are several sequences. "
        f"Otherwise {option('time_column')} picks the columns of time, and {keep}"
    )
    are_equal = steps_between(course.moments[order], course.offsets) == 0
    repeats = np.maximum(order[:-1], order[1:])[are_equal]
    if len(repeats) and times.evidence != "visits":
        in_time = f". In continuous time, {option('times')} lets them repeat" * (
            times.evidence == "named"
        )
        return repeats.min(), f"{_IT} comes twice in {where}. {advice}{in_time}"
    if not course.turns.any():
        return None
    if any((other.order() != order).any() for other in courses[1:]):
        cause = f"the dates of {where} are out of order, and {_IT} does not show which is the day"
        return course.first_turn(), f"{cause}. Write them as 2024-01-31; {keep}"
    if times.evidence == "visits" and len(course.offsets) == 2:
        cause = f"time goes back to {_IT} in {where}. Give {option('sequence_column')}"
        return course.first_turn(), f"{cause} if these are several sequences, or sort the rows"
    if times.evidence in ("named", "visits"):
        return None
    if (restart := course.first_restart()) is not None:
        return restart, f"time starts again at {_IT} in {where}. {advice}"
    if _is_shuffled(times, course):
        return None
    return course.first_turn(), f"{_IT} is out of order in {where}. {advice}"


def _is_shuffled(times: Times, course: _Course) -> bool:
    """Whether times that go to and fro may be sorted, or might be something else after all."""
    if times.evidence in ("index", "positions"):
        return True
    if course.moments.dtype.kind == "M":
        return is_time_name(times.names[0]) or times.evidence == "numbers" or course.is_regular()
    if times.evidence == "numbers":
        return len(times.names) == 1  # the ranks of several columns are regular whatever they hold
    return course.is_regular(np.mean)  # which numbers such as 31012024 are not, for their leaps


def _shown(times: Times, row: int) -> str:
    labels = times.labels(np.array([row]))
    return repr(str(labels[0])) if isinstance(labels[0], str) else _as_texts(labels)[0]


def elapsed(times: Times, rows: Ints | None) -> Floats:
    """The times as numbers in the order of time, with dates and durations in days.

    rows: the row of `times` for each position in that order, if the two differ.
    """
    moments = times.moments
    if moments is None:
        moments = readings(times.names, times.cells if rows is None else times.cells[rows])[
            0
        ].moments
    if moments.dtype.kind == "M":
        moments = moments.astype(np.promote_types(moments.dtype, "M8[D]")) - np.datetime64(0, "D")
    return np.asarray(moments / DAY if moments.dtype.kind == "m" else moments, np.float64)


def as_elapsed(times: Iterable[object]) -> Floats:
    """Some numbers, dates or durations that a user has listed, as `elapsed` would give them."""
    cells = [getattr(time, "to_numpy", lambda time=time: time)() for time in times]
    cells = [np.timedelta64(time) if isinstance(time, timedelta) else time for time in cells]
    try:
        found = elapsed(Times(("",), np.array(cells), "visits"), None)
    except (TypeError, ValueError):
        found = np.array([np.nan])
    if found.ndim != 1 or not np.isfinite(found).all():
        raise TrelliumError("times must be a list of numbers or of dates")
    return found


def gap_notes(times: Times, offsets: Ints, rows: Ints | None) -> list[str]:
    """A model takes each row for one step, so a user should hear where many are skipped.

    rows: the row of `times` for each position in the order of time, if the two differ.
    """
    if times.moments is None or times.evidence == "positions":
        return []
    steps = steps_between(times.moments, offsets)
    if not (known := steps[steps > 0]).size:
        return []
    steps /= np.median(known)
    if not (count := np.count_nonzero(steps > _STEPS_IN_A_GAP)):
        return []
    widest = int(np.nanargmax(steps))
    after = _shown(times, widest if rows is None else rows[widest])
    gaps = "a gap" if count == 1 else f"{count:,} gaps, the widest"
    return [
        f"{repr(times.name) if times.name else 'the index'} has {gaps} of {steps[widest]:,.0f} "
        f"usual steps after {after}, which the model takes for one step; fill a gap with missing "
        f"rows, begin a new sequence there, or give {option('times')} for continuous time"
    ]
