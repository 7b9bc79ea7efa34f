"""The sequences of one data frame, whose columns say which rows belong together."""

import numpy as np

from trellium.arrays import Array
from trellium.data.batch import Dataset, objects
from trellium.data.cells import Cells
from trellium.data.datasets import DatasetMaker, RowBlock
from trellium.data.frames import Frame, times_of
from trellium.data.origin import Origin
from trellium.data.roles import Expected, TableOptions, find_roles
from trellium.data.times import in_zone
from trellium.data.vectors import encode_vectors, kind_of
from trellium.vocabulary import is_missing, is_missing_code


class _FramePreview(Frame):
    """A frame as a `roles.Preview`."""

    def holds_symbols(self, index: int) -> bool:
        if self.is_categorical(index) or kind_of(self.head(index)) == "symbols":
            return True
        return kind_of(self.column(index)) == "symbols"

    def holds_codes(self, index: int) -> bool:
        return self.is_categorical(index) and kind_of(self.column(index)) == "integers"


def read_frame(native: object, options: TableOptions, expected: Expected) -> Dataset:
    """The sequences of a frame. Errors count its rows from 0."""
    frame = _FramePreview(native)
    roles = find_roles(frame, options, expected)
    values = frame.values(roles.values)
    times = times_of([frame], roles.time) if roles.time else None
    indexes = [] if frame.index is None else [frame.index]
    origin = Origin(library=frame.library, indexes=indexes, times=times)
    maker = DatasetMaker(roles, options.missing, origin, None)

    found = {"times": times.cells} if times else {}
    if roles.symbols:
        are_symbols = np.isin(roles.values, roles.symbols)
        found["symbols"] = values[:, are_symbols]
        values = np.where(are_symbols, 0, values)
    if roles.numeric and options.missing is not None:
        values = np.where(is_missing_code(values, options.missing), np.nan, values)
    values = _floats(values) if roles.numeric else values[:, 0].astype(object)
    if roles.sequence is not None:
        found["sequences"] = maker.sequences.number(_names(frame, roles.sequence))
    if roles.label is not None:
        found["labels"] = _names(frame, roles.label)
    if roles.weight is not None:
        found["weights"] = _floats(frame.column(roles.weight)[:, None])[:, 0]
    return maker.dataset(RowBlock(values, np.arange(len(values)), **found))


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
