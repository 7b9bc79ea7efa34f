"""The columns of a data frame, as arrays, whichever library it is from.

Narwhals reads the frames, and is imported on first use.
"""

import sys
from collections.abc import Collection, Sequence
from datetime import tzinfo
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from trellium.arrays import Array, Ints
from trellium.data.batch import Batch, fits_floats, objects, unmasked
from trellium.data.columns import Named, is_named
from trellium.data.moments import side_by_side
from trellium.data.origin import Library, Native
from trellium.data.time_columns import ROWS_TO_JUDGE, TimeColumns, find_time, may_order_rows
from trellium.data.times import Times
from trellium.errors import TrelliumError

if TYPE_CHECKING:
    import narwhals

_LIBRARIES: dict[str, Library] = {"polars": "polars", "pyarrow": "pyarrow"}
_FEW_COLUMNS = 2
_UNNAMED = "0"


def is_frame(data: object) -> bool:
    """Whether this is a data frame, an Arrow table or a NumPy array with named fields."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return hasattr(type(data), "columns") and not isinstance(data, Batch)


def is_series(data: object) -> bool:
    return hasattr(type(data), "to_numpy") and not is_frame(data)


@lru_cache
def _library(kind: type) -> Library | None:
    if hasattr(kind, "__dask_graph__"):
        raise TrelliumError(f"a Dask {kind.__name__} holds no rows to read; call its compute()")
    return "pandas" if hasattr(kind, "iloc") else _LIBRARIES.get(kind.__module__.split(".")[0])


def _wrapped(series: Native) -> "narwhals.Series[Native] | None":
    """A series as Narwhals sees it, or None if it is from no library that Narwhals knows."""
    import narwhals

    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(series, arrow.Array):
        series = arrow.chunked_array([series])
    wrapped = narwhals.from_native(series, series_only=True, pass_through=True)
    return wrapped if isinstance(wrapped, narwhals.Series) else None


def series_values(series: Native) -> Array:
    """A series as an array, with NaN, None or NA for what is missing, and no integer rounded."""
    dtype = getattr(series, "dtype", None)
    if isinstance(dtype, np.dtype):
        return unmasked(series if isinstance(series, np.ndarray) else series.values)
    # The usual types need no closer look.
    if str(dtype) == "Float64":
        return np.asarray(series.to_numpy(), np.float64)
    if str(dtype).startswith("Date"):
        return np.asarray(series.to_numpy())
    wrapped = _wrapped(series)
    if wrapped is None:
        return np.asarray(series, object)
    if not wrapped.null_count() or wrapped.dtype.is_float() or wrapped.dtype.is_temporal():
        return wrapped.to_numpy()
    if wrapped.dtype.is_integer() and fits_floats(values := wrapped.to_numpy()):
        return values
    return objects(wrapped.to_list())


def _schema(native: Native) -> tuple[list[str], list[bool]]:
    """The names of the columns of a frame that is not from pandas, and which hold numbers."""
    import narwhals

    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(native, arrow.Table | arrow.RecordBatch):
        kinds = native.schema.types
        are_numbers = [arrow.types.is_floating(k) or arrow.types.is_integer(k) for k in kinds]
        return native.schema.names, are_numbers
    wrapped = narwhals.from_native(native, eager_only=True, pass_through=True)
    if not isinstance(wrapped, narwhals.DataFrame):
        kind = type(native).__name__
        raise TrelliumError(f"a {kind} holds no rows to read; collect it into a data frame")
    schema = wrapped.schema
    return list(schema), [dtype.is_numeric() for dtype in schema.values()]


class Frame:
    """The `names` of a frame's columns, as text, and the columns by their indexes.

    native: a data frame, a dict of arrays, or a series, which is a frame of one unnamed column.

    The levels of a pandas index count as further columns, after the last.
    """

    def __init__(self, native: Native) -> None:
        if isinstance(native, np.ndarray):
            native = {name: np.atleast_1d(native[name]) for name in native.dtype.names or ()}
        self._native = native
        self.library = _library(type(native))  # type: ignore[arg-type, unused-ignore]
        self.index = native.index if self.library == "pandas" else None
        self.is_series = not (isinstance(native, dict) or hasattr(type(native), "columns"))
        self._taken: dict[int, Native] = {}  # as a library is slow to hand out a column
        self._numbers = set[int]()  # the columns that have been read as such
        if self.is_series:
            self._keys = [_UNNAMED]
        elif isinstance(native, dict):
            self._keys = list(native)
        elif self.library == "pandas":
            self._keys = native.columns.tolist()
        else:
            self._keys = native.columns if hasattr(native, "get_column") else _schema(native)[0]
        self.names = list(map(str, self._keys))
        if not self.names:
            raise TrelliumError("the data frame has no columns")

    def __len__(self) -> int:
        if self.index is not None:
            return len(self.index)
        return len(self._series(0) if isinstance(self._native, dict) else self._native)

    @cached_property
    def all_names(self) -> list[str]:
        """The names of the columns, and then of the levels of the index, which may be empty."""
        levels = () if self.index is None else self.index.names
        return [*self.names, *("" if name is None else str(name) for name in levels)]

    def _series(self, index: int) -> Native:
        if index not in self._taken:
            self._taken[index] = self._take(index)
        return self._taken[index]

    def _take(self, index: int) -> Native:
        if index >= len(self.names):
            assert self.index is not None
            level = self.index
            if level.nlevels > 1:
                level = level.get_level_values(index - len(self.names))
            return level.to_timestamp() if hasattr(level, "to_timestamp") else level
        if self.is_series:
            return self._native
        if self._keys.count(self._keys[index]) == 1:
            return self._native[self._keys[index]]
        if self.library == "pandas":
            return self._native.iloc[:, index]
        raise TrelliumError(f"there is more than one column called {self.names[index]!r}")

    def column(self, index: int) -> Array:
        """A whole column. Dates with a time zone come in UTC."""
        series = self._series(index)
        dtype = series.dtype if self.library == "pandas" else np.dtype(object)
        if dtype.kind == "M" and not isinstance(dtype, np.dtype):
            if hasattr(dtype, "pyarrow_dtype"):  # which pandas only wraps
                return series_values(series.array.__arrow_array__())
            return np.asarray(series.array.tz_convert(None))
        values = series_values(series)
        if values.dtype.kind in "biuf":
            self._numbers.add(index)
        return values

    def head(self, index: int, rows: Ints | slice = slice(ROWS_TO_JUDGE)) -> Array:
        """Some of the first `rows` of a column, to see what it is for."""
        series = self._series(index)
        if self.library != "pandas":
            return series_values(series[:ROWS_TO_JUDGE])[rows]
        if series.dtype.kind == "M" or isinstance(series.dtype, np.dtype):
            return self.column(index)[rows]
        if series.dtype.kind in "iuf":
            return np.asarray(series.array[rows].to_numpy(np.float64, na_value=np.nan))
        return np.asarray(series.array[rows], object)

    def zone(self, index: int) -> tzinfo | None:
        """The time zone of a column of dates."""
        series = self._series(index)
        if isinstance(getattr(series, "dtype", None), np.dtype) or not len(series):
            return None
        if self.library == "pandas":
            return getattr(series.array[0], "tzinfo", None)
        kind = getattr(series, "dtype", None) or series.type  # as Arrow calls it
        has_zone = getattr(kind, "time_zone", None) or getattr(kind, "tz", None)
        if not has_zone or (wrapped := _wrapped(series)) is None:
            return None
        return next((date.tzinfo for date in wrapped.drop_nulls()[:1].to_list()), None)

    def is_categorical(self, index: int) -> bool:
        """Whether its type says that a column holds categories, even if they are numbers."""
        series = self._series(index)
        if isinstance(getattr(series, "dtype", None), np.dtype):
            return False
        import narwhals

        wrapped = _wrapped(series)
        if wrapped is None:
            return hasattr(series, "categories")
        return wrapped.dtype in (narwhals.Categorical, narwhals.Enum, narwhals.Boolean)

    def categories(self, index: int) -> list[object]:
        """The categories that a column's type lists, as in pandas or an Enum of polars."""
        listed = getattr(getattr(self._series(index), "dtype", None), "categories", None)
        return list(listed) if hasattr(listed, "to_numpy") else []  # type: ignore[arg-type]

    def values(self, wanted: list[int]) -> Array:
        """T x D, of objects if the columns are not all numbers; for a series, T values."""
        if self.is_series:
            return series_values(self._native)
        if self.library == "pandas" and wanted == list(range(len(self.names))):
            whole: Array = self._native.to_numpy()  # many times quicker than a column at a time
            if whole.dtype.kind in "biuf" and (len(wanted) > 1 or fits_floats(whole)):
                self._numbers.update(wanted)
                return whole
        columns = list(map(self.column, wanted))
        for index, column in zip(wanted, columns, strict=True):
            if column.dtype.kind in "mM":
                name = self.all_names[index]
                raise TrelliumError(f"the column {name!r} holds dates or times, not observations")
        if all(column.dtype.kind in "biuf" for column in columns):
            return np.column_stack(columns)
        return np.column_stack([column.astype(object) for column in columns])

    def _hold_numbers(self) -> list[bool]:
        """Whether each column surely holds numbers. Few unread columns are not worth a schema."""
        if len(self.names) - len(self._numbers) <= _FEW_COLUMNS:
            return [index in self._numbers for index in range(len(self.names))]
        if isinstance(self._native, dict):
            return [column.dtype.kind in "biuf" for column in self._native.values()]
        if self.library == "pandas":
            return [dtype.kind in "biuf" for dtype in self._native.dtypes.tolist()]
        return _schema(self._native)[1]

    def time_columns(
        self, rows: Ints | slice, taken: Collection[int | None] = ()
    ) -> TimeColumns | None:
        """The columns or levels of the index that date or number the rows, if any do.

        rows: the first of those that are in the first sequence.
        taken: the indexes of columns with another use.
        """
        names = self.all_names
        candidates: list[int] = []
        if self.index is not None and (names[-1] or self.index.dtype.kind not in "iuf"):
            candidates += range(len(self.names), len(names))
        if len(self.names) > 1:  # a lone column is the observation, whatever its name
            for index, is_number in enumerate(self._hold_numbers()):
                if not is_number or may_order_rows(names[index]):
                    candidates.append(index)
        candidates = [index for index in candidates if index not in taken]
        if not candidates:
            return None
        samples = {index: self.head(index, rows) for index in candidates}
        found = find_time(names, samples)
        if found is None:
            return None
        first = found.indexes[0]
        if first >= len(self.names) and found.evidence == "counter":
            return None
        is_index = first >= len(self.names) or is_named(names[first], Named.STORED_INDEX)
        if is_index and (found.evidence == "dates" or samples[first].dtype.kind == "m"):
            return found._replace(evidence="index")
        return found


def times_of(frames: Sequence[Frame], found: TimeColumns) -> Times:
    """The times of frames that have the same columns, end to end."""

    def joined(index: int) -> Array:
        columns = [frame.column(index) for frame in frames]
        if len({column.dtype.kind in "mM" for column in columns}) > 1:
            columns = [column.astype(str) for column in columns]
        return columns[0] if len(columns) == 1 else np.concatenate(columns)

    columns = list(map(joined, found.indexes))
    names = tuple(frames[0].all_names[index] for index in found.indexes)
    zone = frames[0].zone(found.indexes[0]) if columns[0].dtype.kind == "M" else None
    return Times(names, side_by_side(columns), found.evidence, zone)
