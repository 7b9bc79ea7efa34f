"""The sequences of one data frame, whose columns say which rows belong together."""

from contextlib import suppress

import numpy as np

from trellium.arrays import Array
from trellium.data.batch import Dataset, objects
from trellium.data.cells import Cells
from trellium.data.datasets import DatasetMaker, RowBlock
from trellium.data.frames import Frame, times_of
from trellium.data.origin import Origin
from trellium.data.roles import (
    Expected,
    TableOptions,
    check_one_column,
    find_roles,
    symbol_columns,
)
from trellium.data.times import in_zone
from trellium.data.vectors import encode_vectors, kind_of
from trellium.vocabulary import is_missing


def read_frame(native: object, options: TableOptions, numeric: bool | None) -> Dataset:
    """Errors count the frame's rows from 0.

    numeric: whether the observations are numbers or symbols; None goes by the cells.
    """
    frame = Frame(native)
    index_names = frame.all_names[len(frame.names) :]
    roles = find_roles(frame.names, frame.head, options, Expected(), index_names)
    columns = tuple(frame.names[index] for index in roles.values)
    values = frame.values(roles.values)
    if numeric is None:
        is_symbols = frame.is_categorical(roles.values[0]) or kind_of(values[:, 0]) == "symbols"
        numeric = len(columns) > 1 or not is_symbols
    symbolic = symbol_columns(columns, values.T, options, Expected()) if numeric else []
    if numeric and len(columns) > 1:
        coded = [frame.is_categorical(index) and _are_codes(frame, index) for index in roles.values]
        symbolic = sorted({*symbolic, *np.flatnonzero(coded).tolist()})
    rows = RowBlock(values, np.arange(len(values)))
    if symbolic:
        rows = rows._replace(symbols=values[:, symbolic])
        values = values.copy()
        values[:, symbolic] = 0
    if not numeric:
        check_one_column(roles)
    elif options.missing is not None:
        values = np.where(_is_code(values, options.missing), np.nan, values)
    rows = rows._replace(values=_floats(values) if numeric else values[:, 0].astype(object))

    origin = Origin(library=frame.library, indexes=[] if frame.index is None else [frame.index])
    maker = DatasetMaker(None, columns, options.missing, symbolic, origin=origin)
    if roles.sequence is not None:
        rows = rows._replace(sequences=maker.sequences.number(_names(frame, roles.sequence)))
    if roles.label is not None:
        rows = rows._replace(labels=_names(frame, roles.label))
    if roles.weight is not None:
        rows = rows._replace(weights=_floats(frame.column(roles.weight)[:, None])[:, 0])
    if found := roles.time or frame.time_columns(roles.first_rows, roles.not_times):
        if options.time_column is False and not options.times:
            found = found._replace(evidence="counter")
        maker.times = times_of([frame], found)
        rows = rows._replace(times=maker.times.cells)
    return maker.dataset(rows)


def _are_codes(frame: Frame, index: int) -> bool:
    """Whether a column holds whole numbers, and not booleans or measurements."""
    return kind_of(frame.column(index)) == "integers"


def _floats(values: Array) -> Array:
    return encode_vectors(Cells(values, np.array([0, len(values)])), None)


def _names(frame: Frame, index: int) -> Array:
    """The cells of a column that names sequences or states, with None for one that is missing."""
    column = frame.column(index)
    if column.dtype.kind in "biu":
        return column
    if column.dtype.kind not in "mM":
        return objects([None if is_missing(cell) else cell for cell in column.tolist()])
    distinct, which = np.unique(column, return_inverse=True)
    if zone := frame.zone(index):
        return np.asarray(in_zone(distinct, zone)[which])
    # Python's dates stop at microseconds, and NumPy gives an integer for a finer one.
    coarse = distinct.astype(f"{column.dtype.kind}8[us]")
    is_exact = np.array_equal(coarse, distinct, equal_nan=True)
    return np.asarray(objects(coarse.tolist() if is_exact else list(distinct))[which])


def _is_code(values: Array, missing: str) -> Array:
    """Which values are the text `missing`, or the number that it spells."""
    found: Array = values.astype(str) == missing if values.dtype.kind == "O" else np.zeros(1, bool)
    with suppress(TypeError, ValueError):
        found = found | (values == float(missing))
    return found
