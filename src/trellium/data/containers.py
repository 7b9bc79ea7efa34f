"""Telling lists, arrays, strings and data frames apart, and laying their sequences end to end."""

from collections.abc import Iterable, Mapping, Sequence, Set
from os import PathLike
from typing import Any

import numpy as np

from trellium.arrays import Array, Ints, offsets_of
from trellium.data.batch import ONE_SEQUENCE, Batch, checked_offsets, unmasked
from trellium.data.cells import (
    Cells,
    Values,
    checked_type,
    end_to_end,
    first_row,
    is_row,
    named_columns,
    stacked,
)
from trellium.data.frame_batch import FrameBatch
from trellium.data.frames import Frame, is_frame, is_series, series_values
from trellium.errors import TrelliumError
from trellium.vocabulary import composed


def read_cells(batch: object) -> Cells | FrameBatch:
    """Join the sequences of a batch. What is masked becomes NaN or None."""
    if not isinstance(batch, list):
        if isinstance(batch, Batch):
            return _from_batch(batch)
        if isinstance(batch, np.ndarray) and batch.ndim > 1 and not is_frame(batch):
            return _from_grid(unmasked(batch))
        batch = sequences_in(batch)
    if len(batch) == 1 and not isinstance(batch[0], str | bytes):
        part = _sequence(batch[0])
        if type(part) is np.ndarray and part.dtype.kind in "fiu":  # the commonest case
            return Cells(part, np.array((0, len(part))))
        return _from_parts([part], {type(part)}, np.array((0, len(part))))
    kinds = set(map(type, batch))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        return _from_strings(batch)
    parts: list[Frame | Values] = batch
    if not kinds <= {list, np.ndarray} or (parts and _sequence(parts[0]) is not parts[0]):
        parts = list(map(_sequence, parts))
        kinds = set(map(type, parts))
    return _from_parts(parts, kinds, offsets_of(map(len, parts)))


def sequences_in(batch: object) -> list[Any]:
    """The sequences of a batch, each as it was given."""
    if isinstance(batch, list):
        return batch
    if is_frame(batch):
        return [batch]
    if is_series(batch):
        values = series_values(batch[:1])  # type: ignore[index]
        is_nested = values.ndim > 1 or (len(values) and is_row(values[0]))
        return list(series_values(batch)) if is_nested and values.ndim == 1 else [batch]
    if hasattr(batch, "__dask_graph__"):
        raise TrelliumError("a Dask collection holds no rows to read; call its compute()")
    if isinstance(batch, Mapping):
        raise TrelliumError("a batch cannot be a dict: pass its values(), or make it a data frame")
    if isinstance(batch, str | PathLike):
        raise TrelliumError(f"{ONE_SEQUENCE}, or read_sequences(path) for a file")
    if not isinstance(batch, Iterable) or not is_row(batch):
        raise TrelliumError(f"a batch is a list of sequences, not a {type(batch).__name__}")
    return list(batch)


def _sequence(data: object) -> Frame | Values:
    """One sequence as a frame, an array or a list."""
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


def _from_batch(batch: Batch) -> Cells | FrameBatch:
    if batch.unread is not None:
        part = _sequence(batch.unread)
        return _from_parts([part], {type(part)}, batch.offsets)
    values = checked_type(unmasked(batch.values))
    offsets = checked_offsets(batch.offsets, len(values))
    return Cells(values, offsets, batch.columns, batch.vocabulary, batch.symbols)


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
    values = checked_type(array.reshape(count * length, *array.shape[2:]))
    return Cells(values, np.arange(count + 1) * length, is_grid=True)


def _from_strings(items: list[object]) -> Cells:
    strings = [composed(item) for item in items if isinstance(item, str)]
    if len(strings) < len(items):
        cause = "a batch holds strings alone, or else lists or arrays"
        raise TrelliumError(f"{cause}: decode any bytes, and put a lone sequence in a list")
    return Cells("".join(strings), offsets_of(map(len, strings)))


def _from_parts(
    parts: Sequence[Frame | Values], kinds: set[type], offsets: Ints
) -> Cells | FrameBatch:
    """The cells of some sequences, whose types are `kinds`."""
    if Frame in kinds:
        return FrameBatch(parts, offsets)
    values = end_to_end(parts, kinds)  # type: ignore[arg-type]
    first = first_row(values)
    if first is None:
        return Cells(values, offsets)
    if hasattr(first, "keys") or hasattr(first, "_fields"):
        return FrameBatch([Frame(named_columns(values, offsets))], offsets)
    return Cells(stacked(values, offsets), offsets)
