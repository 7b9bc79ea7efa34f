"""The user's data, read once. Nothing above this asks what kind of object it came in."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.data.batch import Batch, Dataset, Sequences, objects
from trellium.data.cells import Cells, typed
from trellium.data.columns import has_column
from trellium.data.containers import read_cells
from trellium.data.frame_batch import FrameBatch
from trellium.data.frames import is_frame
from trellium.data.labels import LabelLists, Labels, encode_labels, read_labels
from trellium.data.origin import Origin, scattered
from trellium.data.symbols import check_letters, distinct_symbols, encode_symbols
from trellium.data.times import Times, gap_notes
from trellium.data.vectors import Kind, as_columns, encode_vectors, kind_of
from trellium.errors import SequenceError, TrelliumError, option
from trellium.vocabulary import Name, Vocabulary, folded

Result = TypeVar("Result", bound=Batch)

_AS_IT_STANDS = nullcontext()


class RowError(SequenceError):
    """A `SequenceError` whose position counts the user's rows, and not the steps of time."""


class Table:
    """Some sequences, with all that is known of them. `as_table` makes one.

    The arrays that it gives are in the order of time, whatever the order of the user's rows.

    source: the cells, by their columns.
    origin: the times, names and lines of the rows. Frames have their own.
    labels: what is known of the states, in the order of the rows.
    weights: one for each sequence.
    """

    def __init__(
        self,
        source: Cells | FrameBatch,
        origin: Origin | None = None,
        labels: LabelLists | None = None,
        weights: Floats | None = None,
    ) -> None:
        self._source = source
        self.offsets = source.offsets
        if origin is not None:
            self.origin = origin
            self._order = origin.time_order
        self.labels = labels
        self.weights = weights
        self._clock: str | None = None
        self.hidden: Bools | None = None
        """The positions, in the order of time, whose observations count as missing."""

    def hiding(self, positions: Bools) -> "Table":
        """A copy in which these are `hidden` too. They still serve as lags."""
        table = copy(self)
        table.hidden = positions if self.hidden is None else positions | self.hidden
        return table

    def take_time_from(self, name: str) -> None:
        """Have `numbers` give this column as elapsed time, and a frame follow its order.

        It must then come last among the `columns` that any method is given. In data without
        names, it is the last column.
        """
        source = self._source
        if (
            isinstance(source, FrameBatch)
            and source.time_column != name
            and source.has_column(name)
        ):
            source.time_column = name
            vars(self).pop("origin", None)
            vars(self).pop("_order", None)
        self._clock = name
        if self.columns and not (has_column(self.columns, name) or self.keeps_time_apart):
            advice = f"read it too, as read_sequences does with {option('times', name)}"
            if isinstance(source, FrameBatch):
                advice = f"the columns are {', '.join(self.columns)}"
            raise TrelliumError(f"there is no column of times called {name!r}; {advice}")

    @property
    def keeps_time_apart(self) -> bool:
        """Whether the column of `take_time_from` orders the rows, and is not among their values."""
        times = None if self._clock is None else self.origin.times
        if self._clock is None or times is None or folded(times.name or "") != folded(self._clock):
            return False
        is_among_values = has_column(self.columns or (), self._clock)
        return isinstance(self._source, FrameBatch) or not is_among_values

    @property
    def has_dates(self) -> bool:
        """Whether the column of `take_time_from` holds dates or durations, which count in days."""
        times = self.origin.times
        return self.keeps_time_apart and times is not None and times.are_dates

    def _select(self, columns: Sequence[str] | None, width: int | None) -> Cells:
        """Some columns, without that of a time that is kept apart."""
        if columns and self.keeps_time_apart:
            return self._source.select(columns[:-1], width and width - 1)
        return self._source.select(columns, width)

    @cached_property
    def origin(self) -> Origin:
        """What is known of the rows. Frames are asked late, when they can answer more quickly."""
        assert isinstance(self._source, FrameBatch)
        try:
            return self._source.origin()
        except SequenceError as error:
            raise RowError(*error.args) from None

    @cached_property
    def _order(self) -> Ints | None:
        """The rows in the order of time, unless they are so already."""
        return self.origin.time_order

    def __len__(self) -> int:
        """The number of sequences."""
        return len(self.offsets) - 1

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of all that a model could read, if they have any."""
        return self._source.columns

    @property
    def notes(self) -> list[str]:
        """What a user who trains on these sequences should know."""
        if self.origin.times is None or self._clock is not None:
            return []
        return gap_notes(self.origin.times, self.offsets, self._rows)

    def observed_columns(self, covariates: Collection[str] = ()) -> list[str]:
        """The names of the observations where the user gives none; empty if the data has none."""
        return self._source.observed(covariates)

    def numbers(
        self,
        width: int | None,
        columns: Sequence[str] | None,
        *,
        symbols: Mapping[int, Vocabulary] | None = None,
    ) -> Batch:
        """N x `width` floats, with NaN for what is missing.

        width: how many columns a model needs, or None for as many as there are.
        columns: its names for them. Without, or if the data has none, they go by position.
        symbols: the names that may occur in the columns at these indices, which become their ids.
        """
        if symbols and self.origin.lines:
            symbols = {index: names.as_written for index, names in symbols.items()}
        is_apart = bool(columns) and self.keeps_time_apart
        values = np.empty((self.offsets[-1], 0))
        try:
            if not (is_apart and width == 1):
                cells = self._select(columns, width)
                values = encode_vectors(cells, width and width - is_apart, symbols=symbols)
        except SequenceError as error:
            raise self._about_row(error) from None
        values = self._in_time_order(values)
        if is_apart and self.origin.times is not None:
            values = np.column_stack([values, self.origin.times.elapsed(self._rows)])
        return Batch(values, self.offsets)

    def symbol_ids(self, vocabulary: Vocabulary, columns: Sequence[str] | None) -> Batch:
        """The ids of the one column of symbols. A missing one gets the id after the last."""
        try:
            cells = self._source.select(columns, 1)
            ids = encode_symbols(cells, vocabulary.as_written if self.origin.lines else vocabulary)
        except SequenceError as error:
            raise self._about_row(error) from None
        return Batch(self._in_time_order(ids), self.offsets)

    def distinct(self, columns: Sequence[str] | None = None, index: int = 0) -> set[object]:
        """The symbols in the column at an `index` among these `columns`, or in the only column."""
        cells = self._select(columns, len(columns) if columns else 1)
        if columns and (width := len(columns) - self.keeps_time_apart) > 1:
            if cells.symbols and index in cells.symbols:
                return set(cells.symbols[index].names)
            cells = Cells(as_columns(cells, width)[:, index], self.offsets)
        return distinct_symbols(cells)

    def kinds(self, columns: Sequence[str] | None = None) -> list[Kind]:
        """What each column holds. A frame's categories are symbols, even if they are numbers."""
        cells = self._select(columns, None)
        if isinstance(cells.values, str):
            check_letters(cells, None)
        if cells.vocabulary is not None or isinstance(cells.values, str):
            return ["symbols"]
        values = cells.values if isinstance(cells.values, np.ndarray) else objects(cells.values)
        each = [values] if values.ndim == 1 else values.swapaxes(0, 1)
        symbols = set(cells.symbols or ())
        if isinstance(self._source, FrameBatch):
            symbols.update(np.flatnonzero(self._source.is_categorical(cells.columns)).tolist())
        return ["symbols" if index in symbols else kind_of(own) for index, own in enumerate(each)]

    def in_own_order(self, column: str, names: list[Name]) -> list[Name]:
        """Some `names` of a column's symbols, in the order of its categories if it has any."""
        source = self._source
        order = source.categories(column) if isinstance(source, FrameBatch) else []
        ranks = {name: rank for rank, name in enumerate(order)}
        return sorted(names, key=lambda name: ranks.get(name, len(ranks)))

    def may_be_ids(self) -> bool:
        """Whether these are bare integers, which is how programs keep symbols as well as counts."""
        if self.columns:
            return False
        return np.asarray(self._source.select(None, None).values).dtype.kind != "f"

    def label_rows(self, offsets: Ints, states: Vocabulary) -> tuple[Ints, Bools] | None:
        """For each position a row's number, and the rows: which states its label leaves open."""
        if self.labels is None:
            return None
        try:
            numbers, rows = encode_labels(self.labels, offsets, states)
        except SequenceError as error:
            raise self._about_row(error) from None
        return self._in_time_order(numbers), rows

    def sequence_weights(self, count: int) -> Floats | None:
        """One for each of the `count` sequences, if they have any."""
        weights = self.weights
        if weights is None:
            return None
        if len(weights) != count:
            raise TrelliumError(f"there are {len(weights)} weights for {count} sequences")
        good = (weights >= 0) & (weights <= 1e30)
        if not good.all():
            raise RowError(int(good.argmin()), 0, "the weight must be a number from 0 to 1e30")
        return weights

    def _in_time_order(self, values: Array) -> Array:
        return values if self._order is None else values[self._order]

    def in_row_order(self, result: Result) -> Result:
        """A result that has a row for each position, put in the order of the user's rows."""
        if self.origin.time_order is not None:
            result.values = scattered(result.values, self.origin.time_order)
        result.origin = self.origin
        return result

    def paths_in_row_order(self, sequence: int, paths: Ints) -> Ints:
        """n x T paths through one sequence, put in the order of the user's rows."""
        if self.origin.time_order is None:
            return paths
        begin, end = self.offsets[sequence : sequence + 2]
        return paths[:, (self.origin.time_order[begin:end] - begin).argsort()]

    def by_time(self) -> "Table":
        """The same table, but one whose results stay in the order of time, as a picture needs."""
        if self.origin.time_order is None:
            return self
        table = copy(self)
        table._order = self._order
        table.origin = replace(self.origin, source_rows=self._order, time_order=None)
        return table

    def each_sequence(self, for_training: bool = False) -> Iterator["Table"]:
        """A table for each sequence of a dataset.

        for_training: whether it has its labels and weight, and only the symbols it uses.
        """
        cells = self._source.select(None, None)
        values = cells.values if self._order is None else np.asarray(cells.values)[self._order]
        lines = self.origin.lines
        for sequence, (begin, end) in enumerate(pairwise(self.offsets.tolist())):
            own = replace(cells, values=values[begin:end], offsets=np.array([0, end - begin]))
            times = self._times_between(begin, end)
            origin = Origin(lines=lines and lines.of_sequence(sequence), times=times)
            if not for_training:
                yield Table(own, origin)
                continue
            labels = None if self.labels is None else self.labels[sequence : sequence + 1]
            weights = None if self.weights is None else self.weights[sequence : sequence + 1]
            yield Table(own.with_own_symbols(), origin, labels, weights)

    @property
    def _rows(self) -> Ints | None:
        """The user's row for each position in the order of time, if the two differ."""
        return self.origin.source_rows if self._order is None else self._order

    def _times_between(self, begin: int, end: int) -> Times | None:
        times = self.origin.times
        if times is None:
            return None
        rows = slice(begin, end) if self._rows is None else self._rows[begin:end]
        moments = None if times.moments is None else times.moments[begin:end]
        return times._replace(cells=times.cells[rows], moments=moments)

    def naming_rows(self) -> AbstractContextManager[None]:
        """Make an error about a position name the user's row."""
        may_be_moved = isinstance(self._source, FrameBatch) or self._order is not None
        return self._naming_rows() if may_be_moved else _AS_IT_STANDS

    @contextmanager
    def _naming_rows(self) -> Iterator[None]:
        try:
            yield
        except SequenceError as error:
            raise self.at_row(error) from None

    def at_row(self, error: SequenceError, first: int = 0) -> SequenceError:
        """`error` at the user's row, if the first of these sequences is number `first`."""
        if isinstance(error, RowError) or self._order is None:
            return error
        begin, end = self.offsets[error.sequence - first :][:2]
        if begin == end:
            return error
        row = self._order[min(begin + error.position, end - 1)]
        return RowError(error.sequence, int(row - begin), error.cause)

    def _about_row(self, error: SequenceError) -> SequenceError:
        """An error about the cells, marked as counting the user's rows if those have been moved."""
        is_marked = isinstance(error, RowError)
        return error if is_marked or self._order is None else RowError(*error.args)


def as_table(
    batch: Sequences,
    labels: Labels | None = None,
    weights: Iterable[float] | None = None,
    *,
    for_training: bool = True,
) -> Table:
    """Read a batch. A table comes back as it is, but for any `labels` and `weights` given here.

    batch: an iterable of sequences, an array with one to a row, or a `Batch`. A data frame or a
        series is one sequence.
    labels: what is known of the states.
    weights: how many times each sequence counts.
    for_training: whether a dataset brings its own labels and weights.
    """
    if isinstance(batch, Table) and labels is None and weights is None:
        return batch
    lone = batch[0] if isinstance(batch, list) and len(batch) == 1 else None
    if isinstance(lone, Table) or (isinstance(lone, Dataset) and len(lone) == 1):
        batch = lone  # which stands for its one sequence, as in a forecast
    if isinstance(batch, Table):
        table = copy(batch)
    else:
        source = read_cells(batch)
        if isinstance(source, FrameBatch):
            table = Table(source)
        else:
            if for_training and isinstance(source.values, list | tuple):
                source.values = typed(source.values)  # as training looks at them several times
            table = Table(source, getattr(batch, "origin", Batch.origin))
        if for_training and isinstance(batch, Dataset):
            labels = batch.labels if labels is None else labels
            weights = batch.weights if weights is None else weights
    if labels is not None:
        table.labels = read_labels(labels)
    if weights is not None:
        try:
            table.weights = np.fromiter(weights, np.float64)
        except (TypeError, ValueError):
            raise TrelliumError("the weights must be one number for each sequence") from None
    return table


def separate_batches(batches: Iterable[Sequences]) -> list[Sequences]:
    """Many data sets, each of which can be sent to another process. A batch's are its sequences."""
    if isinstance(batches, Batch):
        return list(as_table(batches).each_sequence(for_training=True))
    if is_frame(batches) or isinstance(batches, str | Mapping) or not isinstance(batches, Iterable):
        advice = "or read_sequences(table, sequence_column=...) for one to each sequence"
        raise TrelliumError(f"give a list of batches, {advice}")
    return [list(batch) if isinstance(batch, Iterator) else batch for batch in batches]
