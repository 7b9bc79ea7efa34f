"""The cells of a batch, end to end, from whichever containers the user keeps them in."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby
from os import PathLike

import numpy as np

from trellium.arrays import Array, Ints
from trellium.data.batch import (
    ONE_SEQUENCE,
    Batch,
    checked_offsets,
    error_at,
    fits_floats,
    objects,
    offsets_of,
    unmasked,
    with_names,
)
from trellium.data.columns import (
    ROWS_TO_JUDGE,
    are_unnamed,
    find_column,
    find_expected,
    observed_columns,
)
from trellium.data.frames import Frame, is_frame, is_series, series_values, times_of
from trellium.data.origin import Origin
from trellium.data.time_columns import TimeColumns
from trellium.data.times import order_of_time
from trellium.errors import SequenceError, TrelliumError
from trellium.vocabulary import Vocabulary, composed, folded, is_missing

Values = Array | Sequence[object]
"""Observations end to end: N or N x D in an array, or single ones in a list or a string."""

NUMBER_TYPES = {float, int, type(None), np.float64, np.float32, np.int64, np.int32}

_NOT_OBSERVATIONS = {"M": "dates", "m": "durations", "c": "complex numbers", "V": "records"}
_PICK_COLUMNS = (
    "pass frame[[...]] with the observations alone, or read_sequences(frame, columns=[...])"
)


@dataclass(slots=True)
class Cells:
    """Some columns of a batch, in the order of the user's rows.

    offsets: where each sequence begins, and then where the last one ends.
    columns: their names, if they have any.
    vocabulary, symbols: as in a `Batch`, for values that are the ids of symbols.
    is_grid: whether the sequences were the rows of one array.
    """

    values: Values
    offsets: Ints
    columns: tuple[str, ...] | None = None
    vocabulary: Vocabulary | None = None
    symbols: Mapping[int, Vocabulary] | None = None
    is_grid: bool = False

    def observed(self, taken: Collection[str]) -> list[str]:
        """The names of the columns to observe, where those that are `taken` have another use."""
        return [name for name in self.columns or () if name not in taken]

    def select(self, columns: Sequence[str] | None, width: int | None) -> "Cells":
        """A model's `columns`, in its order. If either side has no names, all of them."""
        found = find_expected(self.columns, columns) if self.columns and columns else None
        if found is None or found == list(range(len(self.columns or ()))):
            return self
        assert self.columns and isinstance(self.values, np.ndarray)
        values = self.values if self.values.ndim == 1 else self.values[:, found]
        known = self.symbols or {}
        symbols = {new: known[old] for new, old in enumerate(found) if old in known}
        names = tuple(self.columns[index] for index in found)
        return replace(self, values=values, columns=names, symbols=symbols or None)

    def with_own_symbols(self) -> "Cells":
        """Without the symbols that do not occur here, as if these rows had been read alone."""
        if self.vocabulary is None and not self.symbols:
            return self
        values = np.array(self.values)
        if self.vocabulary is not None:
            used = np.unique(values[values < len(self.vocabulary)])
            ids = used.searchsorted(values).astype(values.dtype)
            return replace(self, values=ids, vocabulary=self.vocabulary.subset(used))
        symbols = {}
        for index, vocabulary in (self.symbols or {}).items():
            present = ~np.isnan(values[:, index])
            used, values[present, index] = np.unique(values[present, index], return_inverse=True)
            symbols[index] = vocabulary.subset(used.astype(np.int64))
        return replace(self, values=values, symbols=symbols)

    def as_given(self) -> Values:
        """The values, with the symbols themselves in place of their ids."""
        if self.vocabulary is not None:
            return objects([*self.vocabulary.names, None]).take(np.asarray(self.values))
        return with_names(np.asarray(self.values), self.symbols) if self.symbols else self.values


class Frames:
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
        """Or a level of the index of that name."""
        return folded(name) in map(folded, self._first.all_names)

    def observed(self, taken: Collection[str], width: int | None = None) -> list[str]:
        """As for `Cells`. Columns that date or number the rows are left out, too."""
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
        return Cells(_joined(parts, self.offsets), self.offsets, tuple(columns) or None)

    def is_categorical(self, columns: Sequence[str] | None) -> list[bool]:
        """For each of some columns, whether its type says that it holds symbols."""
        found = _column_indexes(self._first.names, columns or ())
        return list(map(self._first.is_categorical, found))

    def categories(self, column: str) -> list[object]:
        """Those that the type of a column lists, in their order."""
        is_named = self.columns is not None and folded(column) in map(folded, self.columns)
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
    """Those of the first sequence that its columns are judged by."""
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


def read_cells(batch: object) -> Cells | Frames:
    """Join the sequences of a batch. What is masked becomes NaN or None."""
    if isinstance(batch, list):
        lone = batch[0] if len(batch) == 1 else None
        if type(lone) is np.ndarray and lone.ndim and lone.dtype.kind in "fiu":  # the commonest
            return Cells(lone, np.array((0, len(lone))))
    elif isinstance(batch, Batch):
        return _from_batch(batch)
    elif isinstance(batch, np.ndarray) and batch.ndim > 1 and not is_frame(batch):
        return _from_grid(unmasked(batch))
    sequences = sequences_in(batch)
    if len(sequences) == 1 and not isinstance(sequences[0], str | bytes):
        part = _sequence(sequences[0])
        return _from_parts([part], {type(part)}, np.array((0, len(part))))
    kinds = set(map(type, sequences))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        return _from_strings(sequences)
    parts: list[Frame | Values] = sequences  # type: ignore[assignment]
    if not kinds <= {list, np.ndarray} or (parts and _sequence(parts[0]) is not parts[0]):
        parts = list(map(_sequence, sequences))
        kinds = set(map(type, parts))
    return _from_parts(parts, kinds, offsets_of(map(len, parts)))


def _from_batch(batch: Batch) -> Cells | Frames:
    if batch.unread is not None:
        part = _sequence(batch.unread)
        return _from_parts([part], {type(part)}, batch.offsets)
    values = _checked(unmasked(batch.values))
    offsets = checked_offsets(batch.offsets, len(values))
    return Cells(values, offsets, batch.columns, batch.vocabulary, batch.symbols)


def sequences_in(batch: object) -> list[object]:
    """The sequences of a batch, each as it was given."""
    if isinstance(batch, list):
        return batch
    if is_frame(batch):
        return [batch]
    if is_series(batch):
        values = series_values(batch[:1])  # type: ignore[index]
        is_nested = values.ndim > 1 or (len(values) and _is_row(values[0]))
        return list(series_values(batch)) if is_nested and values.ndim == 1 else [batch]
    if hasattr(batch, "__dask_graph__"):
        raise TrelliumError("a Dask collection holds no rows to read; call its compute()")
    if isinstance(batch, Mapping):
        raise TrelliumError("a batch cannot be a dict: pass its values(), or make it a data frame")
    if isinstance(batch, str | PathLike):
        raise TrelliumError(f"{ONE_SEQUENCE}, or read_sequences(path) for a file")
    if not isinstance(batch, Iterable) or not _is_row(batch):
        raise TrelliumError(f"a batch is a list of sequences, not a {type(batch).__name__}")
    return list(batch)


def _is_row(data: object) -> bool:
    """Whether this holds several values, and is not one itself."""
    is_single = isinstance(data, str | bytes) or getattr(data, "ndim", None) == 0
    return not is_single and isinstance(data, Iterable)


def _sequence(data: object) -> Frame | Values:
    if type(data) is np.ndarray and data.ndim and data.dtype.names is None:
        return data
    if isinstance(data, list | tuple):
        if isinstance(data, tuple) and data and is_frame(data[-1]):
            raise TrelliumError("these are keys with frames: pass [frame for _, frame in groups]")
        return data
    if is_frame(data) or is_series(data):
        return Frame(data)
    if isinstance(data, Batch) and len(data) == 1:
        return _from_batch_of_one(data)
    if isinstance(data, Mapping | Set):
        kind = type(data).__name__
        raise TrelliumError(f"a sequence must be a list, an array or a data frame, not a {kind}")
    if not isinstance(data, Iterable) or getattr(data, "ndim", None) == 0:
        raise TrelliumError(ONE_SEQUENCE)
    return unmasked(np.asanyarray(data)) if hasattr(data, "__array__") else list(data)


def _from_batch_of_one(batch: Batch) -> Frame | Values:
    """A file of one sequence can stand for that sequence, as in a forecast."""
    if batch.unread is not None:
        return _sequence(batch.unread)
    values = batch[0]
    if not batch.columns:
        return values
    return Frame(dict(zip(batch.columns, values.reshape(len(values), -1).T, strict=True)))


def _from_grid(array: Array) -> Cells:
    count, length = array.shape[:2]
    if array.ndim == 2 and length == 1 and count > 1:
        raise TrelliumError(f"{ONE_SEQUENCE}, or lists if these are sequences of length 1")
    values = _checked(array.reshape(count * length, *array.shape[2:]))
    return Cells(values, np.arange(count + 1) * length, is_grid=True)


def _from_strings(items: list[object]) -> Cells:
    strings = [composed(item) for item in items if isinstance(item, str)]
    if len(strings) < len(items):
        cause = "a batch holds strings alone, or else lists or arrays"
        raise TrelliumError(f"{cause}: decode any bytes, and put a lone sequence in a list")
    return Cells("".join(strings), offsets_of(map(len, strings)))


def _from_parts(parts: Sequence[Frame | Values], kinds: set[type], offsets: Ints) -> Cells | Frames:
    """`kinds` are the types of the `parts`."""
    if Frame in kinds:
        return Frames(parts, offsets)
    values = _end_to_end(parts, kinds)  # type: ignore[arg-type]
    first = _first_row(values)
    if first is None:
        return Cells(values, offsets)
    if hasattr(first, "keys") or hasattr(first, "_fields"):
        return Frames([Frame(_named_columns(values, offsets))], offsets)
    return Cells(_stacked(values, offsets), offsets)


def _joined(parts: Sequence[Values], offsets: Ints) -> Values:
    """Sequences end to end, with observations that have several values as the rows of an array."""
    values = _end_to_end(parts, set(map(type, parts)))
    return values if _first_row(values) is None else _stacked(values, offsets)


def _first_row(values: Values) -> object:
    """The first observation that is not missing, if that is a container of several values."""
    if isinstance(values, np.ndarray) and (values.dtype.kind != "O" or values.ndim > 1):
        return None
    for value in values:
        if type(value) not in (int, float, str) and _is_row(value):
            return value
        if not is_missing(value):
            break
    return None


def _end_to_end(parts: Sequence[Values], kinds: set[type]) -> Values:
    if len(parts) == 1:
        return _checked(parts[0]) if isinstance(parts[0], np.ndarray) else parts[0]
    if kinds != {np.ndarray}:
        return list(chain.from_iterable(parts))
    return _checked(_concatenated(parts))  # type: ignore[arg-type]


def _concatenated(arrays: Sequence[Array]) -> Array:
    with suppress(TypeError, ValueError):
        return np.concatenate(arrays, casting="no")
    arrays = list(filter(len, arrays)) or arrays[:1]  # an empty one may have any type and shape
    try:
        return np.concatenate(arrays, casting="no")
    except ValueError:
        raise TrelliumError("the sequences' observations differ in shape") from None
    except TypeError:
        kinds = {_checked(array).dtype.kind for array in arrays}
    # To join unlike types, NumPy would turn numbers into text and round large integers.
    whole = (array for array in arrays if array.dtype.kind in "iu")
    is_exact = len(kinds) == 1 or (kinds <= set("biuf") and all(map(fits_floats, whole)))
    common = np.result_type(*{array.dtype for array in arrays}) if is_exact else np.dtype(object)
    return _concatenated([array.astype(common) for array in arrays])


def _checked(array: Array) -> Array:
    """NumPy would make numbers of dates and the like without a word."""
    if kind := _NOT_OBSERVATIONS.get(array.dtype.kind):
        raise TrelliumError(f"these are {kind}, not real numbers or symbols")
    return array


def typed(items: Sequence[object]) -> Array:
    """An array of numbers if that loses nothing, and otherwise of objects."""
    kinds = set(map(type, items))
    if kinds <= NUMBER_TYPES:
        with suppress(OverflowError):
            if kinds <= {int, np.int64, np.int32}:
                return np.fromiter(items, np.int64, len(items))
            numbers = np.array(items, np.float64)
            if int not in kinds or fits_floats(numbers):
                return numbers
    return objects(items)


def _stacked(rows: Values, offsets: Ints) -> Array:
    """N x D, from observations that each have D values, or are missing as a whole."""
    if not set(map(type, rows)) <= {list, tuple} or len(set(map(len, rows))) > 1:  # type: ignore[arg-type]
        if set(map(type, rows)) == {np.ndarray} and len({np.shape(row) for row in rows}) == 1:  # type: ignore[arg-type]
            return _checked(_concatenated(list(rows))).reshape(len(rows), *np.shape(rows[0]))  # type: ignore[arg-type]
        rows = _of_one_width(rows, offsets)
    return typed(list(chain.from_iterable(rows))).reshape(len(rows), len(rows[0]))  # type: ignore[arg-type]


def _of_one_width(rows: Values, offsets: Ints) -> list[list[object]]:
    width = len(_parts_of(_first_row(rows)))
    even: list[list[object]] = []
    for position, row in enumerate(rows):
        cells: list[object] = (
            [None] * width if not _is_row(row) and is_missing(row) else _parts_of(row)
        )
        if len(cells) != width:
            cause = f"each observation needs {width} values, and this has {len(cells)}"
            raise error_at(offsets, position, cause)
        even.append(cells)
    return even


def _parts_of(row: object) -> list[object]:
    if not isinstance(row, Iterable) or not _is_row(row):
        return [row]
    if isinstance(row, np.ndarray):
        return list(unmasked(row))
    return list(row.values() if isinstance(row, Mapping) else row)


def _named_columns(rows: Values, offsets: Ints) -> dict[str, Array]:
    """The columns of rows that name their values, as dicts and named tuples do."""
    columns: dict[str, list[object]] = {}
    for position, row in enumerate(rows):
        names = row.keys() if hasattr(row, "keys") else getattr(row, "_fields", None)
        if names is None and not _is_row(row) and is_missing(row):
            continue
        keys = list(map(str, columns if names is None else names))
        cells = _parts_of(row)
        if len(cells) != len(keys) or (columns and set(keys) != columns.keys()):
            raise error_at(offsets, position, f"each observation needs {', '.join(columns)}")
        columns = columns or {key: [None] * len(rows) for key in keys}
        for key, cell in zip(keys, cells, strict=True):
            columns[key][position] = cell
    return {name: typed(cells) for name, cells in columns.items()}
