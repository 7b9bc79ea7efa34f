"""Sequences of any lengths as one flat array with offsets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol, overload

import numpy as np

from trellium.arrays import Array, Floats, Ints, offsets_of
from trellium.data.origin import Library, Native, Origin
from trellium.errors import SequenceError, TrelliumError
from trellium.vocabulary import Name, Vocabulary


class ArrayLike(Protocol):
    """What NumPy can make an array of, such as a data frame or an Arrow table."""

    def __array__(self) -> Array: ...


class AlreadyRead(Protocol):
    """A `Table`, which the library hands to its own calls in place of a batch."""

    offsets: Ints


Sequences = Iterable[object] | ArrayLike | AlreadyRead
"""A batch as a user gives it: see `data.table.as_table`."""

Label = Name | frozenset[Name] | None

ONE_SEQUENCE = "this looks like one sequence, not a batch of them: pass [sequence]"
_EXACT_INTEGERS = 2**53  # beyond this, a float stands for several integers


class Batch(Sequence[Array]):
    """Sequence i is `values[offsets[i]:offsets[i + 1]]`.

    values: the observations of all the sequences, end to end.
    offsets: where each sequence begins, and then where the last one ends.
    columns: the names of the values' columns, by which a model that has names reads them.
    headings: what `to_frame` calls the columns of a result, such as the states.
    """

    columns: tuple[str, ...] | None = None
    vocabulary: Vocabulary | None = None
    """If there is one, `values` holds ids, and indexing gives their names."""
    symbols: Mapping[int, Vocabulary] | None = None
    """The same for some columns among columns of numbers, by their indexes. NaN is missing."""
    headings: Sequence[Name] | None = None
    origin = Origin()
    """The index, dates and names of the data, for `to_frame`."""
    unread: "Sequence[object] | ArrayLike | None" = None
    """The frame or list of `from_lengths`, which is read once it is known what for."""

    def __init__(
        self,
        values: Array,
        offsets: Ints,
        columns: tuple[str, ...] | None = None,
        *,
        headings: Sequence[Name] | None = None,
    ) -> None:
        self.values = values
        self.offsets = offsets
        self.columns = columns
        self.headings = headings

    @cached_property
    def values(self) -> Array:
        return np.asarray(self.unread)

    @staticmethod
    def from_lengths(values: Sequence[object] | ArrayLike, lengths: Iterable[int]) -> "Batch":
        """Sequences that lie end to end, as hmmlearn keeps them.

        values: an array, a masked array, a list, a series or a data frame; a row for each step.
        lengths: how many rows each sequence has.
        """
        try:
            total = len(values)  # type: ignore[arg-type]
            sizes = np.asarray(lengths if hasattr(lengths, "__array__") else list(lengths))
        except TypeError:
            raise TrelliumError("give an array of values and a list of lengths") from None
        if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or (sizes % 1).any():
            raise TrelliumError("the lengths must be a flat list of whole numbers")
        offsets = checked_offsets(offsets_of(sizes.astype(np.int64)), total)
        if isinstance(values, np.ndarray) and not values.dtype.names:
            return Batch(unmasked(values), offsets)
        batch = Batch(np.empty(0), offsets)
        batch.unread = values
        del batch.values
        return batch

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def to_frame(self, library: Library | None = None) -> Native:
        """A data frame with a row for each position, and the index of the data if it had one.

        Where there are several sequences, or they have names, the first column is `sequence`.

        library: "pandas", "polars", "pyarrow", or "numpy" for a record array. By default it is
            that of the data, or else the first of these that is installed.
        """
        table = self._view(self.values)
        columns = [table] if table.ndim == 1 else list(table.T)
        noun = "value" if self.vocabulary is None else self.vocabulary.noun
        headings = self.headings or self.columns
        headings = headings or ([noun] if len(columns) == 1 else range(len(columns)))
        named = dict(zip(headings, columns, strict=True))
        if self.symbols:  # which made objects of the numbers too
            numbers = (index for index in range(len(columns)) if index not in self.symbols)
            named |= {headings[index]: self.values[:, index] for index in numbers}
        return self.origin.frame(named, self.offsets, library)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> list[Array]: ...
    def __getitem__(self, index: int | slice) -> Array | list[Array]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        index = range(len(self))[index]
        return self._view(self.values[self.offsets[index] : self.offsets[index + 1]])

    def __iter__(self) -> Iterator[Array]:
        bounds = self.offsets.tolist()
        return (self._view(self.values[a:b]) for a, b in pairwise(bounds))

    def _view(self, values: Array) -> Array:
        if self.symbols:
            return with_names(values, self.symbols)
        return values if self.vocabulary is None else self.vocabulary.name_array(values)

    def __repr__(self) -> str:
        shown = [repr(sequence) for sequence in self[:5]] + ["..."] * (len(self) > 5)
        return f"{type(self).__name__}([{', '.join(shown)}])"


class NamedBatch(Batch):
    """Sequences of states or symbols. Indexing gives names; `values` holds their flat ids."""

    vocabulary: Vocabulary

    def __init__(self, values: Ints, offsets: Ints, vocabulary: Vocabulary) -> None:
        super().__init__(values, offsets)
        self.vocabulary = vocabulary

    def segments(self, library: Library | None = None) -> Native:
        """A data frame with a row for each run of one state. See `to_frame` for `library`.

        The runs are in the order of time. `first_row` and `last_row` count from 0 in the run's own
        sequence, and `first` and `last` are the index labels or dates of those rows. The others
        are `length` and `state`.
        """
        order = self.origin.time_order
        path = self.values if order is None else self.values[order]
        bounds = run_bounds(path, self.offsets)
        states = self._view(path[bounds[:-1]])
        return self.origin.segments(bounds, states, self.offsets, library)


class Paths(NamedBatch):
    """Sequences of states. `scores[i]` is log P(path i, its observations)."""

    def __init__(self, values: Ints, offsets: Ints, vocabulary: Vocabulary, scores: Floats) -> None:
        super().__init__(values, offsets, vocabulary)
        self.scores = scores


class Sample(NamedTuple):
    observations: Batch
    states: NamedBatch


class Dataset(Batch):
    """A batch, with all else that its file or data frame says of it. See `read_sequences`.

    Each sequence is in the order of time, and `to_frame` puts the rows back as they came. Training
    uses its `labels` and `weights`, unless it is given others.
    """

    labels: list[list[Label] | None] | None = None
    weights: Floats | None = None
    kept: dict[str, Array] | None = None
    """Other columns of a file, as text, which `decode` carries through."""
    intervals: Floats | None = None
    """N x 2: where each row begins along its chromosome, from 0, and where it ends."""

    @property
    def names(self) -> Sequence[object] | None:
        """What the sequence column, or the header of a FASTA record, calls each sequence."""
        return self.origin.names

    def _view(self, values: Array) -> Array:
        if self.vocabulary is None or values.max(initial=0) < len(self.vocabulary):
            return super()._view(values)
        return np.array([*self.vocabulary.names, None], object)[values]  # numbers, with gaps

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Make an error about one of these observations name its file and line."""
        try:
            yield
        except SequenceError as error:
            raise error if self.origin.lines is None else self.origin.lines.error(error) from None


def with_names(values: Floats, symbols: Mapping[int, Vocabulary]) -> Array:
    """N x D objects, with a name or None for each id in the columns of `symbols`."""
    table = values.astype(object)
    for index, vocabulary in symbols.items():
        ids = np.nan_to_num(values[:, index], nan=len(vocabulary)).astype(np.int64)
        table[:, index] = np.array([*vocabulary.names, None], object)[ids]
    return table


def unmasked(array: Array) -> Array:
    """A plain array, in which what was masked is NaN or None."""
    if type(array) is np.ndarray:
        return array
    data = np.asarray(array)
    if not np.ma.is_masked(array) or data.dtype.kind in "mM":
        return data
    mask = np.ma.getmaskarray(array)
    if data.dtype.kind == "f" or (data.dtype.kind in "biu" and fits_floats(data[~mask])):
        return np.where(mask, np.nan, data)
    return np.where(mask, np.array(None), data)


def objects(items: Sequence[object]) -> Array:
    """A flat array of these items, whatever each is."""
    return np.fromiter(items, object, len(items))


def fits_floats(numbers: Array) -> bool:
    """Whether these whole numbers would stay apart as floats."""
    return not (abs(numbers.astype(np.float64)) >= _EXACT_INTEGERS).any()


def run_bounds(values: Ints, offsets: Ints) -> Ints:
    """Where each run of one value within a sequence begins, and then where the last ends."""
    begins = np.empty(len(values) + 1, np.bool_)
    np.not_equal(values[1:], values[:-1], out=begins[1:-1])
    begins[offsets] = True
    return np.flatnonzero(begins)


def error_at(offsets: Ints, position: int, cause: str) -> SequenceError:
    """The error for a position in the flat array."""
    sequence = int(np.searchsorted(offsets, position, "right")) - 1
    return SequenceError(sequence, int(position - offsets[sequence]), cause)


def checked_offsets(offsets: Ints, total: int) -> Ints:
    bounds = np.array(offsets, np.int64)
    if bounds[0] != 0 or bounds[-1] != total or (bounds[1:] < bounds[:-1]).any():
        raise TrelliumError(f"the lengths must be 0 or more and add up to {total}")
    return bounds
