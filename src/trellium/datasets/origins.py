"""Tying a result to the index, dates and names of the data that it is about."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np

from trellium.arrays import Array
from trellium.batch import Batch, Sequences, UnreadBatch
from trellium.datasets.columns import time_column
from trellium.datasets.frames import Frame, is_frame, is_series
from trellium.tables import Library, Native, Origin, Times

Method = TypeVar("Method", bound=Callable[..., Batch])

_LIBRARIES: dict[str, Library] = {"polars": "polars", "pyarrow": "pyarrow"}
_PLAIN = (np.ndarray, list, tuple, str)
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?")


def by_position(method: Method) -> Method:
    """Mark a model's method whose result has a row for each row of its `batch`.

    The result's `to_frame` then has the batch's index.
    """

    @functools.wraps(method)
    def with_origin(self: object, batch: Sequences, *others: Any, **named: Any) -> Batch:
        if type(batch) is list and batch and type(batch[0]) in _PLAIN:
            return method(self, batch, *others, **named)
        batch = list(batch) if isinstance(batch, Iterator) else batch
        result = method(self, batch, *others, **named)
        result.origin = origin_of(batch)
        return result

    return cast(Method, with_origin)


def origin_of(batch: Sequences) -> Origin:
    """What is known of the rows of a batch, besides their values."""
    if isinstance(batch, UnreadBatch):
        return origin_of_frames([batch.source])
    if isinstance(batch, Batch):
        return batch.origin
    if is_frame(batch) or is_series(batch):
        return origin_of_frames([batch])
    return Origin() if isinstance(batch, np.ndarray) else origin_of_frames(list(batch))  # type: ignore[arg-type]


def origin_of_frames(frames: Sequence[Native], first_rows: int | None = None) -> Origin:
    """Of frames or series that lie end to end. The first sequence has so many `first_rows`."""
    libraries = set(map(_library, set(map(type, frames))))
    if len(libraries) != 1 or None in libraries:
        return Origin()
    library = libraries.pop()
    indexes = [frame.index for frame in frames] if library == "pandas" else []
    find_times = functools.partial(_times_in_frames, frames, indexes, first_rows)
    return Origin(library=library, indexes=indexes, find_times=find_times)


def _library(kind: type) -> Library | None:
    return "pandas" if hasattr(kind, "iloc") else _LIBRARIES.get(kind.__module__.split(".")[0])


def _times_in_frames(
    natives: Sequence[Native], indexes: Sequence[Native], first_rows: int | None
) -> Times | None:
    # A pandas frame may have been sorted or cut in place since, which gives it another index.
    changed = any(
        native.index is not index for native, index in zip(natives, indexes, strict=False)
    )
    if changed or not all(map(is_frame, natives)):
        return None
    frames = list(map(Frame, natives))
    place = time_column(frames[0].names, lambda place: frames[0].column(place)[:first_rows])
    if place is None or any(frames[0].names[place] not in frame.names for frame in frames):
        return None
    name = frames[0].names[place]
    return Times(name, np.concatenate([f.column(f.names.index(name)) for f in frames]))


def times_from_text(name: str, cells: Array) -> Times:
    """Numbers and ISO dates become such. Other dates stay text, as 01/02/2024 has two readings."""
    return Times(name, parsed_times(cells))


def parsed_times(cells: Array) -> Array:
    texts = cells.astype(object)
    if len(texts) and all(isinstance(text, str) and _ISO.fullmatch(text) for text in texts):
        with suppress(ValueError):
            dates = texts.astype("datetime64")
            return dates.astype(np.promote_types(dates.dtype, "datetime64[ms]"))
    for kind in np.int64, np.float64:
        with suppress(ValueError, TypeError, OverflowError):
            return cells.astype(kind)
    return texts
