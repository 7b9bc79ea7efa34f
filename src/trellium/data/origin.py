"""Where each row of some data came from, and results as data frames that are laid out alike."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from trellium.arrays import Array, Ints, owners_of
from trellium.data.times import Times
from trellium.errors import FileError, SequenceError, TrelliumError
from trellium.vocabulary import Name

Library = Literal["pandas", "polars", "pyarrow", "numpy"]

Native = Any
"""A frame, a series or an index of pandas, polars, Arrow or the like. They share no type."""

_PORTABLE = (str, int, float, datetime.date, datetime.time, datetime.timedelta)


class FileLines(NamedTuple):
    """Where some sequences are in their file."""

    file: str
    lines: Sequence[int] | Ints  # of each sequence or, with `offsets`, of each observation
    offsets: Ints | None = None

    def of_sequence(self, sequence: int) -> "FileLines":
        """The lines of one sequence by itself."""
        if self.offsets is None:
            return FileLines(self.file, self.lines[sequence : sequence + 1])
        begin, end = self.offsets[sequence : sequence + 2]
        return FileLines(self.file, self.lines[begin:end], np.array([0, end - begin]))

    def error(self, error: SequenceError, first: int = 0) -> FileError:
        """`error` as a place in the file, if the first of these sequences is number `first`."""
        sequence = error.sequence - first
        if self.offsets is None:
            cause = f"position {error.position + 1}: {error.cause}"
            return FileError(self.file, int(self.lines[sequence]), cause)
        row = min(self.offsets[sequence] + error.position, self.offsets[sequence + 1] - 1)
        return FileError(self.file, int(self.lines[row]), error.cause)


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What a batch, and each result about it, keeps of the user's file or frames.

    library: that of the frames.
    indexes: the pandas index of each frame.
    names: of the sequences.
    times: what dates or numbers the rows.
    lines: where the sequences are in their file.
    source_rows: the user's row for each position, if reading has moved any.
    time_order: the positions in the order of time, if a result has them in another.
    """

    library: Library | None = None
    indexes: Sequence[Native] = ()
    names: Sequence[object] | None = None
    times: Times | None = None
    lines: FileLines | None = None
    source_rows: Ints | None = None
    time_order: Ints | None = None

    @cached_property
    def index(self) -> Native | None:
        return self.indexes[0].append(list(self.indexes[1:])) if self.indexes else None

    def labels(self, positions: Ints) -> tuple[str | None, Array] | None:
        """The name and values of what dates or numbers these positions, if anything does."""
        rows = self._rows(positions)
        if self.times:
            return self.times.name, self.times.labels(rows)
        return None if self.index is None else (self.index.name, np.asarray(self.index[rows]))

    def _rows(self, positions: Ints) -> Ints:
        return positions if self.source_rows is None else self.source_rows[positions]

    def frame(
        self, columns: Mapping[Name, Array], offsets: Ints, library: Library | None
    ) -> Native:
        """A frame with a row for each position, which lines up with the user's own rows."""
        library = _chosen(library or self.library)
        front = self._sequences(np.arange(len(offsets) - 1).repeat(np.diff(offsets)), offsets)
        if self.source_rows is not None:
            front = {name: scattered(own, self.source_rows) for name, own in front.items()}
            columns = {name: scattered(own, self.source_rows) for name, own in columns.items()}
        index = self.index
        if self.library is None and self.times:  # a file, which has no frame to line up with
            labels = self.times.labels(slice(None))
            if library == "pandas":
                import pandas  # type: ignore[import-untyped, unused-ignore]

                index = pandas.Index(labels, name=self.times.name)
            else:
                front[self.times.name or "time"] = labels
        if clash := front.keys() & columns.keys():
            raise TrelliumError(f"a frame cannot have two columns called {clash.pop()!r}")
        return _frame({**front, **columns}, library, index)

    def segments(
        self, bounds: Ints, states: Array, offsets: Ints, library: Library | None
    ) -> Native:
        """A frame with a row for each of the `states`, which last from one bound to the next.

        bounds: positions in the order of time.
        """
        library = _chosen(library or self.library)
        owners = owners_of(bounds[:-1], offsets)
        ends = {"first": bounds[:-1], "last": bounds[1:] - 1}
        if self.time_order is not None:
            ends = {name: self.time_order[positions] for name, positions in ends.items()}
        columns = self._sequences(owners, offsets)
        for name, positions in ends.items():
            if self._is_known_by_index(library):
                columns[name] = self.index[self._rows(positions)]  # type: ignore[index]
            else:
                labels = self.labels(positions)
                columns[name] = labels[1] if labels else positions - offsets[owners]
        columns |= {f"{name}_row": own - offsets[owners] for name, own in ends.items()}
        return _frame(columns | {"length": np.diff(bounds), "state": states}, library)

    def _is_known_by_index(self, library: Library) -> bool:
        """A column of dates says more than an index that only numbers the rows."""
        index = self.index
        if index is None or (index.name is None and index.dtype.kind == "i"):
            return False
        return library == "pandas" or (index.nlevels == 1 and index.dtype.kind != "M")

    def _sequences(self, owners: Ints, offsets: Ints) -> dict[Name, Native]:
        if self.names is None:
            return {"sequence": owners} if len(offsets) > 2 else {}
        if set(map(type, self.names)) in ({int}, {float}, {np.datetime64}):
            return {"sequence": np.array(self.names)[owners]}
        return {"sequence": np.fromiter(self.names, object, len(self.names))[owners]}


def scattered(values: Array, rows: Ints) -> Array:
    """The array that has `values[i]` at `rows[i]`, which undoes taking those rows."""
    restored = np.empty_like(values)
    restored[rows] = values
    return restored


def _chosen(library: Library | None) -> Library:
    choices: tuple[Library, ...] = get_args(Library)
    if library is None:
        return next(name for name in choices if find_spec(name))
    if library not in choices or not find_spec(library):
        raise TrelliumError(f"the library must be installed, and one of {', '.join(choices)}")
    return library


def _frame(columns: Mapping[Name, Native], library: Library, index: Native = None) -> Native:
    if library == "pandas":
        import pandas

        return pandas.DataFrame(columns, index)
    arrays = {str(name): np.asarray(column) for name, column in columns.items()}
    if library == "numpy":
        return np.rec.fromarrays(list(arrays.values()), names=list(arrays))  # type: ignore[call-overload, unused-ignore]
    import narwhals

    plain = {name: _portable(array) for name, array in arrays.items()}
    return narwhals.from_dict(plain, backend=library).to_native()


def _portable(column: Array) -> Array | list[object]:
    """A column for polars or Arrow, which have no periods, tuples or numbers mixed with text."""
    if column.dtype in ("datetime64[s]", "timedelta64[s]"):  # which polars lacks
        return column.astype(column.dtype.str.replace("[s]", "[ms]"))
    if column.dtype.kind != "O":
        return column
    cells = column.tolist()
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and all(hasattr(kind, "to_timestamp") for kind in kinds):
        return [cell and cell.to_timestamp().to_pydatetime() for cell in cells]
    if len(kinds) > 1 or not all(issubclass(kind, _PORTABLE) for kind in kinds):
        return [None if cell is None else _as_text(cell) for cell in cells]
    return list(cells)


def _as_text(cell: object) -> str:
    return ", ".join(map(str, cell)) if isinstance(cell, tuple) else str(cell)
