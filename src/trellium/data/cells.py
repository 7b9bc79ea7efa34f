"""The cells of a batch, end to end, with each observation of several values as a row."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from trellium.arrays import Array, Ints
from trellium.data.batch import error_at, fits_floats, objects, unmasked, with_names
from trellium.data.columns import find_expected
from trellium.errors import TrelliumError
from trellium.vocabulary import Vocabulary, is_missing

Values = Array | Sequence[object]
"""Observations end to end: N or N x D in an array, or single ones in a list or a string."""

NUMBER_TYPES = {float, int, type(None), np.float64, np.float32, np.int64, np.int32}

_NOT_OBSERVATIONS = {"M": "dates", "m": "durations", "c": "complex numbers", "V": "records"}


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
        """A copy without the symbols that do not occur, as if these rows had been read alone."""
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


def is_row(data: object) -> bool:
    """Whether this holds several values, and is not one itself."""
    is_single = isinstance(data, str | bytes) or getattr(data, "ndim", None) == 0
    return not is_single and isinstance(data, Iterable)


def first_row(values: Values) -> object:
    """The first observation that is not missing, if that is a container of several values."""
    if isinstance(values, np.ndarray) and (values.dtype.kind != "O" or values.ndim > 1):
        return None
    for value in values:
        if type(value) not in (int, float, str) and is_row(value):
            return value
        if not is_missing(value):
            break
    return None


def end_to_end(parts: Sequence[Values], kinds: set[type]) -> Values:
    """The observations of some sequences, whose types are `kinds`, one after another."""
    if len(parts) == 1:
        return checked_type(parts[0]) if isinstance(parts[0], np.ndarray) else parts[0]
    if kinds != {np.ndarray}:
        return list(chain.from_iterable(parts))
    return checked_type(_concatenated(parts))  # type: ignore[arg-type]


def _concatenated(arrays: Sequence[Array]) -> Array:
    with suppress(TypeError, ValueError):
        return np.concatenate(arrays, casting="no")
    arrays = list(filter(len, arrays)) or arrays[:1]  # an empty one may have any type and shape
    try:
        return np.concatenate(arrays, casting="no")
    except ValueError:
        raise TrelliumError("the sequences' observations differ in shape") from None
    except TypeError:
        kinds = {checked_type(array).dtype.kind for array in arrays}
    # To join unlike types, NumPy would turn numbers into text and round large integers.
    whole = (array for array in arrays if array.dtype.kind in "iu")
    is_exact = len(kinds) == 1 or (kinds <= set("biuf") and all(map(fits_floats, whole)))
    common = np.result_type(*{array.dtype for array in arrays}) if is_exact else np.dtype(object)
    return _concatenated([array.astype(common) for array in arrays])


def checked_type(array: Array) -> Array:
    """Refuse an array of dates or the like, which NumPy would make numbers without a word."""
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


def stacked(rows: Any, offsets: Ints) -> Array:
    """N x D, from observations that each have D values, or are missing as a whole."""
    kinds = set(map(type, rows))
    if kinds == {np.ndarray} and len({row.shape for row in rows}) == 1:
        return checked_type(_concatenated(list(rows))).reshape(len(rows), *rows[0].shape)
    if not kinds <= {list, tuple} or len(set(map(len, rows))) > 1:
        rows = _of_one_width(rows, offsets)
    return typed(list(chain.from_iterable(rows))).reshape(len(rows), len(rows[0]))


def _of_one_width(rows: Values, offsets: Ints) -> list[list[object]]:
    width = len(_parts_of(first_row(rows)))
    even: list[list[object]] = []
    for position, row in enumerate(rows):
        cells = _parts_of([None] * width if not is_row(row) and is_missing(row) else row)
        if len(cells) != width:
            cause = f"each observation needs {width} values, and this has {len(cells)}"
            raise error_at(offsets, position, cause)
        even.append(cells)
    return even


def _parts_of(row: object) -> list[object]:
    if not isinstance(row, Iterable) or not is_row(row):
        return [row]
    if isinstance(row, np.ndarray):
        return list(unmasked(row))
    return list(row.values() if isinstance(row, Mapping) else row)


def named_columns(rows: Values, offsets: Ints) -> dict[str, Array]:
    """The columns of rows that name their values, as dicts and named tuples do."""
    columns: dict[str, list[object]] = {}
    for position, row in enumerate(rows):
        names = row.keys() if hasattr(row, "keys") else getattr(row, "_fields", None)
        if names is None and not is_row(row) and is_missing(row):
            continue
        keys = list(map(str, columns if names is None else names))
        cells = _parts_of(row)
        if len(cells) != len(keys) or (columns and set(keys) != columns.keys()):
            raise error_at(offsets, position, f"each observation needs {', '.join(columns)}")
        columns = columns or {key: [None] * len(rows) for key in keys}
        for key, cell in zip(keys, cells, strict=True):
            columns[key][position] = cell
    return {name: typed(cells) for name, cells in columns.items()}
