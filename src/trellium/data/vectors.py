"""Turning the cells of numeric observations into one checked N x D array."""

import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.data.batch import ONE_SEQUENCE, error_at, objects
from trellium.data.cells import NUMBER_TYPES, Cells, Values
from trellium.data.observed_columns import holds_words
from trellium.data.symbols import check_letters, looked_up
from trellium.errors import SequenceError, TrelliumError
from trellium.vocabulary import Vocabulary, is_missing

Kind = Literal["symbols", "integers", "reals"]

_LARGEST = 1e140  # so that squared distances stay in range
_SHORT = 10_000  # beyond this many numbers, BLAS would start threads for a dot product
_PLAIN_TYPES = NUMBER_TYPES | {bool, str}
_NOT_REAL = (np.datetime64, np.timedelta64, np.complexfloating)


def encode_vectors(
    cells: Cells,
    width: int | None,
    *,
    symbols: Mapping[int, Vocabulary] | None = None,
) -> Floats:
    """N x D floats, in which what is missing is NaN.

    width: D, or None to take it from the data.
    symbols: the names that may occur in the columns at these indexes, which become their ids.
    """
    if symbols:
        values = _with_ids(as_columns(cells, width), cells, symbols)
    else:
        values = _as_floats(cells)
        if values.ndim == 1:
            _check_single_numbers(values, cells, width)
            values = values[:, None]
            if width not in (None, 1):  # all are missing
                values = np.full((len(values), width), np.nan)
        _check_shape(values, cells, width)
    _check_range(values, cells.offsets)
    return values


def as_columns(cells: Cells, width: int | None) -> Array:
    """N x D cells, whatever each holds."""
    check_letters(cells, False)
    values = cells.as_given()
    table = values if isinstance(values, np.ndarray) else objects(values)
    if table.ndim == 1:
        is_blank = width not in (None, 1) and all(map(is_missing, table))
        table = np.full((len(table), width or 1), None) if is_blank else table[:, None]
    _check_shape(table, cells, width)
    return table


def as_float_ids(ids: Ints, vocabulary: Vocabulary) -> Floats:
    """Ids as they stand among numbers, with NaN for a missing symbol."""
    return np.where(ids == len(vocabulary), np.nan, ids)


def kind_of(column: Array) -> Kind:
    """What a column holds. Text and booleans are symbols, whatever they spell."""
    if column.dtype.kind == "O":
        kinds = set(map(type, column.flat))
        cells = [] if str in kinds else [cell for cell in column.flat if not is_missing(cell)]
        if str in kinds or any(map(_is_symbol, cells)):
            return "symbols"
        column = np.array(cells, np.float64)
    if column.dtype.kind != "f":
        return "integers" if column.dtype.kind in "iu" else "symbols"
    return "reals" if (np.floor(column) < column).any() else "integers"


def _is_symbol(cell: object) -> bool:
    return isinstance(cell, str | bool | np.bool_) or not hasattr(cell, "__float__")


def _with_ids(table: Array, cells: Cells, symbols: Mapping[int, Vocabulary]) -> Floats:
    values = np.empty(table.shape)
    for index, column in enumerate(table.T):
        try:
            if index in symbols:
                ids = looked_up(column, cells.offsets, symbols[index])
                values[:, index] = as_float_ids(ids, symbols[index])
            else:
                values[:, index] = _as_floats(Cells(column, cells.offsets))
        except SequenceError as error:
            name = repr(cells.columns[index]) if cells.columns else index
            cause = f"in column {name}, {error.cause}"
            raise SequenceError(error.sequence, error.position, cause) from None
    return values


def _check_shape(values: Array, cells: Cells, width: int | None) -> None:
    if values.ndim != 2 or not values.shape[1] or width not in (None, values.shape[1]):
        found = " x ".join(map(str, values.shape[1:]))
        named = f" ({', '.join(cells.columns)})" if cells.columns else ""
        raise TrelliumError(f"sequences must be T x {width or 'D'}, not T x {found}{named}")


def _check_single_numbers(values: Floats, cells: Cells, width: int | None) -> None:
    """One sequence of vectors has the same shape as a batch of sequences of single numbers."""
    count = len(cells.offsets) - 1
    if not len(values):
        return
    is_tall = cells.is_grid and width is None and count > len(values) / count
    if count > 1 and (is_tall or (np.diff(cells.offsets) == 1).all()):
        raise TrelliumError(f"{ONE_SEQUENCE}, or give every sequence the shape T x 1")
    if width not in (None, 1) and not np.isnan(values).all():
        are_rows = count > 1 and (np.diff(cells.offsets) == width).all()
        advice = ONE_SEQUENCE if are_rows else f"give every sequence the shape T x {width}"
        raise TrelliumError(f"each observation needs {width} numbers; {advice}")


def _check_range(values: Floats, offsets: Ints) -> None:
    # One pass shows that there is no NaN or huge number, which is the usual case.
    if values.size <= _SHORT:
        if np.vdot(values, values) <= _LARGEST**2:
            return
    elif -_LARGEST <= values.min() <= values.max() <= _LARGEST:
        return
    huge = (abs(values) > _LARGEST).any(axis=1)
    if huge.any():
        raise error_at(offsets, int(huge.argmax()), f"a number is infinite or beyond {_LARGEST}")


def _as_floats(cells: Cells) -> Floats:
    values = cells.as_given()
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False)
    check_letters(cells, False)
    # NumPy would make numbers of its dates, and warn of what is masked.
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(values, list) and _are_plain_numbers(values):
            return np.fromiter(values, np.float64, len(values))
        flat = values.flat if isinstance(values, np.ndarray) else values
        if set(map(type, flat)) <= _PLAIN_TYPES:
            return np.asarray(values, np.float64)
    return _cell_by_cell(values, cells)


def _are_plain_numbers(values: list[Any]) -> bool:
    """Whether all are Python's own numbers. Adding them is quicker than asking each its type."""
    try:
        return type(values[0]) in (float, int) and type(sum(values)) in (float, int)
    except (TypeError, IndexError):
        return False


def _cell_by_cell(values: Values, cells: Cells) -> Floats:
    """The cells as floats, one at a time, so that an error can name the one that is no number."""
    table = values if isinstance(values, np.ndarray) else objects(values)
    numbers = np.empty(table.shape)
    for where, cell in np.ndenumerate(table):
        try:
            numbers[where] = _number(cell)
        except (TypeError, ValueError, OverflowError):
            shown = reprlib.repr(table[where[0] : where[0] + 1].tolist()[0])
            cause = f"{shown} is not made of numbers"
            if cells.columns and table.ndim == 2 and holds_words(objects([cell])):
                name = cells.columns[where[1]]
                cause += f"; leave out the column {name!r}, or give it the categorical family"
            raise error_at(cells.offsets, where[0], cause) from None
    return numbers


def _number(cell: object) -> float:
    if isinstance(cell, _NOT_REAL) and not is_missing(cell):
        raise TypeError
    if getattr(cell, "ndim", 0) > 0:
        raise TypeError
    if is_missing(cell):
        return np.nan
    if not isinstance(cell, str) and not hasattr(cell, "__float__"):
        raise TypeError
    return float(cell)
