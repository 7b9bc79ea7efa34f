"""The times of some rows: as labels for results, and as numbers for models in continuous time."""

from collections.abc import Iterable
from datetime import UTC, timedelta, tzinfo
from typing import Literal, NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.data.dates import DAY, as_labels
from trellium.data.moments import columns_of, readings
from trellium.errors import TrelliumError, option
from trellium.vocabulary import is_missing_code

_STEPS_IN_A_GAP = 10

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
        """Whether they are dates or durations, and not bare numbers."""
        return self._moments_at(None).dtype.kind in "mM"

    def without_code(self, missing: str | None) -> "Times":
        """The same, with NaN for a code such as -999 that stands for a `missing` value.

        A code may also be a true time, as 0 or 99 often is. So it counts as missing only in a
        column that the user named, and where it stands well apart from the other times.
        """
        is_named = self.evidence in ("named", "visits")
        if missing is None or not is_named or self.cells.dtype.kind not in "iuf":
            return self
        is_code = is_missing_code(self.cells, missing)
        if not is_code.any():
            return self
        code = float(missing)
        others = self.cells[~is_code & np.isfinite(self.cells)]
        if code == 0 or len(others) < 2:
            return self
        first = float(others.min())
        last = float(others.max())
        is_far = max(first - code, code - last) > last - first
        if is_far or code < 0 <= first:
            return self._replace(cells=np.where(is_code, np.nan, self.cells))
        return self

    def _moments_at(self, rows: Ints | None) -> Array:
        if self.moments is not None:
            return self.moments
        return readings(self.names, self.cells if rows is None else self.cells[rows])[0].moments

    def elapsed(self, rows: Ints | None = None) -> Floats:
        """The times as numbers in the order of time, with dates and durations in days.

        rows: the row for each position in that order, if the two differ.
        """
        moments = self._moments_at(rows)
        if moments.dtype.kind == "M":
            moments = moments.astype(np.promote_types(moments.dtype, "M8[D]"))
            moments = moments - np.datetime64(0, "D")
        return np.asarray(moments / DAY if moments.dtype.kind == "m" else moments, np.float64)

    def labels(self, rows: Ints | slice) -> Array:
        """The times of these rows, as a result shows them. Several columns are joined as text."""
        each = [self._labels(column, rows) for column in columns_of(self.cells)]
        if len(each) == 1:
            return each[0]
        return np.array(list(map(" ".join, zip(*map(_as_texts, each), strict=True))), object)

    def shown(self, row: int) -> str:
        """The time of one row, as a message quotes it."""
        labels = self.labels(np.array([row]))
        return repr(str(labels[0])) if isinstance(labels[0], str) else _as_texts(labels)[0]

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


def as_elapsed(times: Iterable[object]) -> Floats:
    """Some numbers, dates or durations that a user has listed, as `Times.elapsed` gives them."""
    cells = [time.to_numpy() if hasattr(time, "to_numpy") else time for time in times]
    cells = [np.timedelta64(time) if isinstance(time, timedelta) else time for time in cells]
    try:
        meanings = readings(("",), np.array(cells))
        found = Times(("",), np.array(cells), "visits", moments=meanings[0].moments).elapsed()
    except (TypeError, ValueError):
        found = np.array([np.nan])
    if found.ndim != 1 or not np.isfinite(found).all():
        raise TrelliumError("times must be a list of numbers or of dates")
    if any((other.moments != meanings[0].moments).any() for other in meanings[1:]):
        raise TrelliumError("the times do not show which number is the day; write 2024-01-31")
    return found


def gap_notes(times: Times, offsets: Ints, rows: Ints | None) -> list[str]:
    """A note on any wide gaps in the times, since a model takes each row for one step.

    rows: the row of `times` for each position in the order of time, if the two differ.
    """
    if times.moments is None or times.evidence == "positions":
        return []
    steps = steps_between(times.moments, offsets)
    known = steps[steps > 0]
    if not known.size:
        return []
    steps /= np.median(known)
    count = np.count_nonzero(steps > _STEPS_IN_A_GAP)
    if not count:
        return []
    widest = int(np.nanargmax(steps))
    after = times.shown(widest if rows is None else rows[widest])
    gaps = "a gap" if count == 1 else f"{count:,} gaps, the widest"
    return [
        f"{repr(times.name) if times.name else 'the index'} has {gaps} of {steps[widest]:,.0f} "
        f"usual steps after {after}, which the model takes for one step; fill a gap with missing "
        f"rows, begin a new sequence there, or give {option('times')} for continuous time"
    ]
