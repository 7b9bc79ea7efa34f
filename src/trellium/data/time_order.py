"""How the times of some rows order each sequence, or what to ask if they do not."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.data.batch import error_at
from trellium.data.columns import Named, is_named
from trellium.data.dates import Reading
from trellium.data.moments import columns_of, readings
from trellium.data.times import Times, steps_between
from trellium.errors import SequenceError, option

_STEPS_BEYOND_CHANCE = 7
_EVEN = 1.2  # a step against the shortest, up to which the two count as alike, as months do
_TURNS_IN_A_SHUFFLE = 0.2  # the least share of steps against the trend; by chance it is a half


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
    cells = times.cells if rows is None else times.cells[rows]
    meanings = readings(times.names, cells)
    if times.evidence == "visits" and meanings[0].moments.dtype.kind != "M":
        meanings = [Reading(meanings[0].moments)]  # days or months elapsed never go round
    if len(meanings) == 1 and _are_rising(meanings[0].moments, offsets):
        return Ordering(times._replace(moments=meanings[0].moments), None)

    courses = sorted((_course(reading, offsets) for reading in meanings), key=_Course.disorder)
    course = courses[0]
    is_given = times.evidence in ("named", "visits")
    if not is_given and course.count and not (course.rises + course.falls).any():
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
    questions = _Questions(times, offsets, rows)
    if error := questions.missing_time(course, is_blank):
        raise error
    if times.evidence == "visits" and (error := questions.doubtful_gaps(courses, meanings)):
        raise error
    if error := questions.doubtful_order(courses, order):
        if times.evidence == "calendar" and _runs_forward(times, cells, course):
            return Ordering(times._replace(evidence="counter"), None)
        raise error
    times = times._replace(moments=course.moments[order])
    return Ordering(times, order if course.falls.any() else None)


def are_times_out_of_order(numbers: Array) -> bool:
    """Whether one sequence's numbers, under a name such as "year", plainly fall or are mixed."""
    moments = readings([""], numbers)[0].moments
    return _Course(moments, np.array([0, len(numbers)])).is_out_of_order()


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
        self.dated = np.flatnonzero(moments == moments)  # which NaN and NaT are not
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
        return bool(len(steps) and steps.min() > 0 and average(steps) < _EVEN * steps.min())

    def is_out_of_order(self) -> bool:
        """Whether numbers that may be measurements are plainly times, falling or shuffled."""
        falls = self.falls.sum()
        is_falling = falls >= max(2, 9 * self.rises.sum())
        if self.count >= _STEPS_BEYOND_CHANCE:
            return bool(is_falling or (falls and self.is_regular()))
        return bool(is_falling and np.nanmin(self.steps) == np.nanmax(self.steps))

    def starts_again(self) -> bool:
        """Whether time turns back only now and then, and the rows are not shuffled throughout."""
        steps = (self.rises + self.falls)[self.turns > 0].sum()
        return bool(self.turns.sum() < _TURNS_IN_A_SHUFFLE * steps)

    def first_turn(self) -> int:
        """The first row whose time goes against the trend of its sequence."""
        trends = np.where(self.rises >= self.falls, 1, -1)[self._owners[self.dated[1:]]]
        return int(self.dated[1:][(self.steps * trends < 0).argmax()])

    def disorder(self) -> tuple[int, int, float]:
        """A key that is least for the likeliest reading of dates such as 01/02/2024."""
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


def _runs_forward(times: Times, cells: Array, course: _Course) -> bool:
    """Whether rows are in order, but finer than their times or in years that begin in autumn."""
    longest = readings(times.names[:1], columns_of(cells)[0])[0]
    never_falls = not _Course(longest.moments, course.offsets).falls.any()
    return never_falls and bool((course.rises >= course.falls).all())


def _is_shuffled(times: Times, course: _Course) -> bool:
    """Whether times that go to and fro may be sorted, or might be something else after all."""
    if times.evidence in ("index", "positions"):
        return True
    if course.moments.dtype.kind == "M":
        return (
            is_named(times.names[0], Named.TIME)
            or times.evidence == "numbers"
            or course.is_regular()
        )
    if times.evidence == "numbers":
        return len(times.names) == 1  # the ranks of several columns are regular whatever they hold
    return course.is_regular(np.mean)  # which numbers such as 31012024 are not, for their leaps


class _Questions:
    """The errors that ask about `times`. The other arguments are as for `order_of_time`."""

    def __init__(self, times: Times, offsets: Ints, rows: Ints | None) -> None:
        self._times = times
        self._offsets = offsets
        self._rows = rows
        columns = f"the column{'s' * (len(times.names) > 1)} {times.name!r}"
        self._where = columns if times.name else "the index"
        self._keep = f"{option('time_column', False)} keeps the rows as they stand"

    def _ask(self, position: int, before: str, after: str) -> SequenceError:
        """The error whose message has the time at a position between these words."""
        time = self._times.shown(position if self._rows is None else self._rows[position])
        return error_at(self._offsets, position, f"{before}{time}{after}")

    def missing_time(
        self, course: _Course, is_blank: Callable[[Ints], Bools] | None
    ) -> SequenceError | None:
        """The error for the first row that needs a time and has none."""
        undated = np.flatnonzero(course.moments != course.moments)
        if is_blank and not course.turns.any():
            undated = undated[~is_blank(undated)]
        if not len(undated):
            return None
        if not len(course.dated):
            cause = f" in {self._where} cannot be read as a time"
            advice = f"Write it as 2024-01-31 18:00, or pick another with {option('time_column')}"
            return self._ask(undated[0], "", f"{cause}. {advice}; {self._keep}")
        cause = f"this row has no time in {self._where}, but "
        advice = f"Mend it, or leave it out, as {option('footer')} does at the end of a file"
        return self._ask(undated[0], cause, f". {advice}; {self._keep}")

    def doubtful_gaps(
        self, courses: list[_Course], meanings: list[Reading]
    ) -> SequenceError | None:
        """The error for the first row whose time since the last is not sure, as rates need it."""
        course = courses[0]
        advice = "Write the times as 2024-01-31 18:00"
        for other in courses[1:]:
            *ours, our_unevenness = course.disorder()
            *theirs, their_unevenness = other.disorder()
            is_only_even = our_unevenness < _EVEN < their_unevenness
            is_as_likely = course.turns.any() or (ours == theirs and not is_only_even)
            differs = (other.moments != course.moments)[course.dated]
            if is_as_likely and differs.any():
                cause = f" in {self._where} does not show which number is the day"
                return self._ask(course.dated[differs.argmax()], "", f"{cause}. {advice}")
        if course.turns.any() and meanings[0].cycle is not None:
            cause = f" is out of order in {self._where}, and may be of a later day or year"
            return self._ask(course.first_turn(), "", f"{cause}. {advice}")
        return None

    def doubtful_order(self, courses: list[_Course], order: Ints) -> SequenceError | None:
        """The error for the first row that puts in doubt the `order` of the first course."""
        course = courses[0]
        evidence = self._times.evidence
        where = self._where
        split = f"Give {option('sequence_column')} if these are several sequences"
        pick = f"{option('time_column')} picks the columns of time"
        advice = f"{split}. Otherwise {pick}, and {self._keep}"
        are_equal = steps_between(course.moments[order], course.offsets) == 0
        repeats = np.maximum(order[:-1], order[1:])[are_equal]
        if len(repeats) and evidence != "visits":
            if evidence == "named":
                advice += f". In continuous time, {option('times')} lets them repeat"
            return self._ask(repeats.min(), "", f" comes twice in {where}. {advice}")
        if not course.turns.any():
            return None
        turn = course.first_turn()
        if any((other.order() != order).any() for other in courses[1:]):
            cause = f"the dates of {where} are out of order, and "
            advice = f"Write them as 2024-01-31; {self._keep}"
            return self._ask(turn, cause, f" does not show which is the day. {advice}")
        if evidence == "visits" and len(course.offsets) == 2:
            return self._ask(turn, "time goes back to ", f" in {where}. {split}, or sort the rows")
        if evidence in ("named", "visits"):
            return None
        if course.starts_again():
            return self._ask(turn, "time starts again at ", f" in {where}. {advice}")
        if _is_shuffled(self._times, course):
            return None
        return self._ask(turn, "", f" is out of order in {where}. {advice}")
