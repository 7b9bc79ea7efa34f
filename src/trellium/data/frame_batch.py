"""A batch whose sequences are data frames: the columns that a model asks for, and their times."""

from collections.abc import Collection, Sequence
from itertools import groupby

import numpy as np

from trellium.arrays import Ints
from trellium.data.cells import Cells, Values, end_to_end, first_row, stacked
from trellium.data.columns import are_unnamed, find_column, find_expected, has_column
from trellium.data.frames import Frame, times_of
from trellium.data.observed_columns import observed_columns
from trellium.data.origin import Origin
from trellium.data.time_columns import ROWS_TO_JUDGE, TimeColumns
from trellium.data.time_order import order_of_time
from trellium.errors import SequenceError

_PICK_COLUMNS = (
    "pass frame[[...]] with the observations alone, or read_sequences(frame, columns=[...])"
)


class FrameBatch:
    """A batch that has data frames. A column is converted when it is first asked for.

    parts: frames, and any other sequences among them, which lie end to end.
    offsets: where each sequence begins, and then where the last one ends.
    """

    def __init__(self, parts: Sequence[Frame | Values], offsets: Ints) -> None:
        self.offsets = offsets
        self._parts = parts
        self._first = next(part for part in parts if isinstance(part, Frame))
        self._selected: dict[object, Cells] = {}
        names = tuple(self._first.names)
        self.columns = None if are_unnamed(names) else names
        self.time_column: str | None = None
        """The one that orders the rows, if it is not to be guessed."""

    def has_column(self, name: str) -> bool:
        """Whether a column, or a level of the index, has this name."""
        return has_column(self._first.all_names, name)

    def observed(self, taken: Collection[str], width: int | None = None) -> list[str]:
        """The names of the columns to observe: not those `taken`, nor any that date the rows."""
        if self.columns is None:
            return []
        names = self.columns
        rows = _first_rows(self.offsets)
        others = [index for index, name in enumerate(names) if name in taken]
        found = observed_columns(
            names, lambda index: self._first.head(index, rows), _PICK_COLUMNS, width, others
        )
        return [names[index] for index in found]

    def select(self, columns: Sequence[str] | None, width: int | None) -> Cells:
        """A model's `columns` from every frame or, without names, the `width` that are observed."""
        key = tuple(columns) if columns else width
        if key not in self._selected:
            self._selected[key] = self._read(columns, width)
        return self._selected[key]

    def _read(self, columns: Sequence[str] | None, width: int | None) -> Cells:
        if not columns or (self.columns and find_expected(self.columns, columns) is None):
            columns = self.observed((), width)
        if len(set(columns)) < len(columns):
            columns = ()  # names that repeat tell nothing apart
        parts = []
        for names, run in groupby(self._parts, lambda part: getattr(part, "names", None)):
            found = _column_indexes(names, columns) if isinstance(names, list) else []
            parts += [part.values(found) if isinstance(part, Frame) else part for part in run]
        values = end_to_end(parts, set(map(type, parts)))
        if first_row(values) is not None:
            values = stacked(values, self.offsets)
        return Cells(values, self.offsets, tuple(columns) or None)

    def is_categorical(self, columns: Sequence[str] | None) -> list[bool]:
        """For each of some columns, whether its type says that it holds symbols."""
        found = _column_indexes(self._first.names, columns or ())
        return list(map(self._first.is_categorical, found))

    def categories(self, column: str) -> list[object]:
        """The categories that the type of a column lists, in their order."""
        is_named = self.columns is not None and has_column(self.columns, column)
        return self._first.categories(find_column(self._first.names, column)) if is_named else []

    def origin(self) -> Origin:
        """What the frames say of their rows, with the order of time."""
        frames = [part for part in self._parts if isinstance(part, Frame)]
        libraries = {frame.library for frame in frames}
        are_alike = len(frames) == len(self._parts) and len(libraries) == 1
        library = libraries.pop() if are_alike else None
        indexes = [frame.index for frame in frames] if library == "pandas" else []

        runs = [list(run) for _, run in groupby(self._parts, _layout)]
        times = None
        order = None
        first = 0
        for run in runs:
            offsets = self.offsets[first : first + len(run) + 1] if runs[1:] else self.offsets
            dated = [part for part in run if isinstance(part, Frame)]
            if dated and (found := self._time_columns(dated[0], offsets)):
                try:
                    times, own = order_of_time(times_of(dated, found), offsets - offsets[0])
                except SequenceError as error:
                    cause = f"{error.cause} (these are options of read_sequences)"
                    raise SequenceError(first + error.sequence, error.position, cause) from None
                if own is not None:
                    order = np.arange(self.offsets[-1]) if order is None else order
                    order[offsets[0] : offsets[-1]] = own + offsets[0]
            first += len(run)
        times = times if len(runs) == 1 else None
        return Origin(library=library, indexes=indexes, times=times, time_order=order)

    def _time_columns(self, frame: Frame, offsets: Ints) -> TimeColumns | None:
        if self.time_column is None:
            return frame.time_columns(_first_rows(offsets))
        return TimeColumns((find_column(frame.all_names, self.time_column),), "visits")


def _first_rows(offsets: Ints) -> slice:
    """The rows of the first sequence by which its columns are judged."""
    length = int(offsets[1] - offsets[0]) if len(offsets) > 1 else 0
    return slice(min(length or ROWS_TO_JUDGE, ROWS_TO_JUDGE))


def _layout(part: Frame | Values) -> object:
    """What is equal for frames whose times are found in the same place."""
    if not isinstance(part, Frame):
        return None
    return part.names, type(part.index), getattr(part.index, "name", None)


def _column_indexes(names: list[str], columns: Sequence[str]) -> list[int]:
    found = find_expected(names, columns) if columns else None
    return list(range(len(names))) if found is None else found
