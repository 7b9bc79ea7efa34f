"""From the rows of a file or a data frame to whole sequences, each in the order of time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, offsets_of
from trellium.data.batch import Dataset
from trellium.data.origin import FileLines, Origin
from trellium.data.roles import Roles
from trellium.data.symbols import numbered
from trellium.data.time_order import order_of_time
from trellium.data.times import Times
from trellium.data.vectors import as_float_ids
from trellium.errors import FileError, SequenceError, TrelliumError

Item = TypeVar("Item")


class RowBlock(NamedTuple):
    """N rows of a table, by what their columns are for."""

    values: Array  # N x D floats, or N symbols as objects
    lines: Ints
    sequences: Ints | None = None  # the number of each row's, in the order of their first rows
    times: Array | None = None
    labels: Array | None = None
    weights: Floats | None = None
    symbols: Array | None = None  # N x S objects, for the columns of `values` that are no numbers
    kept: Array | None = None  # N x C strings
    intervals: Floats | None = None  # N x 2: where each row begins and ends along a chromosome

    def take(self, rows: Ints | slice) -> "RowBlock":
        return RowBlock._make(None if column is None else column[rows] for column in self)


class SequenceNames:
    """Numbers the sequences of a table as their names turn up, and notes where each one ends."""

    def __init__(self) -> None:
        self.names: list[object] = []
        self.last_rows = np.zeros(0, np.int64)
        self._numbers: dict[object, int] = {}
        self._rows = 0

    def number(self, keys: Array) -> Ints:
        """The sequence of each of the next rows, whose cells in the sequence column are `keys`."""
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))[: len(keys)]
        names = keys[starts].tolist()
        for name in dict.fromkeys(names):
            if name not in self._numbers:
                self._numbers[name] = len(self.names)
                self.names.append(name)
        numbers = np.fromiter(map(self._numbers.__getitem__, names), np.int64, len(names))
        lengths = np.diff(starts, append=len(keys))
        if len(self.names) > len(self.last_rows):
            self.last_rows = np.pad(self.last_rows, (0, len(self.names)))
        np.maximum.at(self.last_rows, numbers, self._rows + starts + lengths - 1)
        self._rows += len(keys)
        return numbers.repeat(lengths)


class DatasetMaker:
    """Turns the rows of one table into datasets.

    roles: of its columns.
    missing: a symbol or time that stands for a missing one.
    origin: what is known of the rows. Its `times` need no cells, which come with the rows.
    file: its name, or None for a data frame.
    """

    def __init__(self, roles: Roles, missing: str | None, origin: Origin, file: str | None) -> None:
        self._roles = roles
        self._missing = missing
        self._origin = origin
        self._times = origin.times
        self._file = file
        self.sequences = SequenceNames()

    def datasets(self, blocks: Iterable[RowBlock], size: int) -> Iterator[Dataset]:
        """Runs of whole sequences, each of at least `size` values but for the last.

        A run ends only where no sequence, as far as `sequences` has seen, has rows to come.
        """
        waiting: list[RowBlock] = []
        least_rows = -(-size // len(self._roles.values))
        rows_done = 0
        rows_read = 0
        sequences_done = 0
        furthest = -1  # the last row of any sequence so far
        for block in blocks:
            cuts = []
            if block.sequences is not None:
                self._check_none_is_done(block.sequences, block.lines, sequences_done)
                if waiting and waiting[-1].sequences is not None:
                    # What has been read since may have shown that these go on.
                    known = np.arange(sequences_done, waiting[-1].sequences.max() + 1)
                    furthest = self.sequences.last_rows[known].max(initial=furthest)
                ends = np.append(furthest, self.sequences.last_rows[block.sequences])
                ends = np.maximum.accumulate(ends)
                furthest = ends[-1]
                rows = np.arange(rows_read, rows_read + len(block.lines))
                cuts = rows[ends[:-1] < rows].tolist()
            begin = 0
            for cut in cuts:
                if cut - rows_done >= least_rows:
                    waiting.append(block.take(slice(begin, cut - rows_read)))
                    data = self.dataset(_emptied(waiting))
                    sequences_done += len(data)
                    yield data
                    begin = cut - rows_read
                    rows_done = cut
            waiting.append(block.take(slice(begin, None)))
            rows_read += len(block.lines)
        if waiting:
            yield self.dataset(_emptied(waiting))

    def _check_none_is_done(self, sequences: Ints, lines: Ints, done: int) -> None:
        """Refuse more rows of a sequence that has been given out, as only a pipe can bring."""
        if (is_done := sequences < done).any():
            name = self.sequences.names[sequences[is_done.argmax()]]
            cause = f"sequence {name!r} comes back long after its other rows"
            advice = "keep them together, or give a file, which can be read ahead"
            raise self._error(lines[is_done.argmax()], f"{cause}; {advice}")

    def dataset(self, rows: RowBlock) -> Dataset:
        """The sequences of some rows, which must be all the rows that those sequences have."""
        offsets, names, order = self._grouped(rows)
        times = None
        if self._times and rows.times is not None:
            times, order = self._by_time(rows, offsets, order)
        if order is not None:
            rows = rows.take(order)
        lines = None if self._file is None else FileLines(self._file, rows.lines, offsets)
        data = Dataset(rows.values, offsets, self._roles.names)
        names = names or self._origin.names
        data.origin = replace(
            self._origin, names=names, times=times, lines=lines, source_rows=order
        )
        self._number_symbols(data, rows)
        data.intervals = rows.intervals
        if rows.kept is not None:
            data.kept = dict(zip(self._roles.kept, rows.kept.T, strict=True))
        if rows.labels is not None:
            data.labels = [rows.labels[a:b].tolist() for a, b in pairwise(offsets.tolist())]
        if rows.weights is not None:
            data.weights = rows.weights[offsets[:-1]]
            odd = np.flatnonzero(rows.weights != data.weights.repeat(data.lengths))
            if len(odd):
                raise self._error(rows.lines[odd[0]], "a sequence must have one weight throughout")
        return data

    def _grouped(self, rows: RowBlock) -> tuple[Ints, Sequence[object] | None, Ints | None]:
        """The sequences' offsets and names, and their rows one after another if they are mixed."""
        if rows.sequences is None or not len(rows.lines):
            return offsets_of([len(rows.lines)] if len(rows.lines) else []), None, None
        first = rows.sequences[0]
        lengths = np.bincount(rows.sequences - first)
        names = self.sequences.names[first : first + len(lengths)]
        for number, name in enumerate(names, first):
            if name is None or name == "":
                line = rows.lines[(rows.sequences == number).argmax()]
                raise self._error(line, "the sequence column is empty")
        are_together = (rows.sequences[1:] >= rows.sequences[:-1]).all()
        order = None if are_together else rows.sequences.argsort(kind="stable")
        return offsets_of(lengths), names, order

    def _by_time(
        self, rows: RowBlock, offsets: Ints, grouped: Ints | None
    ) -> tuple[Times | None, Ints | None]:
        """The times, and the `grouped` rows with each sequence put in their order."""
        assert self._times and rows.times is not None

        def rows_at(positions: Ints) -> Ints:
            return positions if grouped is None else grouped[positions]

        def is_blank(positions: Ints) -> Bools:
            values = rows.values[rows_at(positions)]
            absent = np.isnan(values).all(axis=1) if values.ndim > 1 else np.equal(values, None)  # type: ignore[call-overload]
            return np.asarray(absent)

        given = self._times._replace(cells=rows.times).without_code(self._missing)
        try:
            times, order = order_of_time(given, offsets, grouped, is_blank)
        except SequenceError as error:
            row = rows_at(offsets[error.sequence] + error.position)
            raise self._error(int(rows.lines[row]), error.cause) from None
        if order is None:
            return times, grouped
        if self._times.evidence == "numbers":
            # The last few rows of a file could not show by themselves that these are times.
            self._times = self._times._replace(evidence="dates")
        return times, rows_at(order)

    def _number_symbols(self, data: Dataset, rows: RowBlock) -> None:
        if rows.values.ndim == 1:
            symbols = numbered(rows.values, data.offsets, self._missing)
            data.values = symbols.values
            data.vocabulary = symbols.vocabulary
        if rows.symbols is not None:
            vocabularies = {}
            data.values = data.values.copy()
            indexes = map(self._roles.values.index, self._roles.symbols)
            for index, column in zip(indexes, rows.symbols.T, strict=True):
                symbols = numbered(column, data.offsets, self._missing)
                data.values[:, index] = as_float_ids(symbols.values, symbols.vocabulary)
                vocabularies[index] = symbols.vocabulary
            data.symbols = vocabularies

    def _error(self, line: int, cause: str) -> TrelliumError:
        if self._file is None:
            return TrelliumError(f"row {line}: {cause}")
        return FileError(self._file, int(line), cause)


def _emptied(waiting: list[RowBlock]) -> RowBlock:
    """All the blocks as one. The list lets go of them, so that their rows are not held twice."""
    blocks = [block for block in waiting if len(block.lines)]
    waiting.clear()
    if len(blocks) == 1:
        return blocks[0]
    columns = zip(*blocks, strict=True)
    return RowBlock._make(None if own[0] is None else np.concatenate(own) for own in columns)


def in_runs(
    items: Iterable[Item], length: Callable[[Item], int], size: int
) -> Iterator[list[Item]]:
    """The `items` in lists, each of which but the last has a total `length` of `size` or more."""
    run = []
    held = 0
    for item in items:
        run.append(item)
        held += length(item) + 4  # so that many empty ones fill a run too
        if held >= size:
            yield run
            run = []
            held = 0
    if run:
        yield run
