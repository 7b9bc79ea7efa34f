"""Joining a user's sequences into flat values with offsets."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from trellium.arrays import Ints
from trellium.batch import ONE_SEQUENCE, Batch, Sequences, checked_offsets, offsets_of
from trellium.errors import TrelliumError
from trellium.vocabulary import composed


def _plain(values: Any) -> Any:
    """An array for a data frame or a masked array, with what is missing as None or NaN."""
    if hasattr(values, "to_numpy"):
        return values.to_numpy()
    if type(values) is not np.ndarray and isinstance(values, np.ndarray):
        if not np.ma.is_masked(values):
            return np.asarray(values)
        blank: Any = np.nan if values.dtype.kind in "biuf" else None
        return np.where(np.ma.getmaskarray(values), blank, np.ma.getdata(values))
    return values


def column_names(batch: Sequences) -> list[str] | None:
    """The names of the columns, if the batch is a data frame or a list of them."""
    first = batch[0] if isinstance(batch, list | tuple) and batch else batch
    names = list(getattr(first, "columns", ()))
    named = names and all(isinstance(name, str) for name in names)
    return names if named and len(set(names)) == len(names) else None


def by_name(batch: Any, columns: tuple[str, ...]) -> Any:
    """Pick the columns from each data frame that has them all."""

    def pick(frame: Any) -> Any:
        has_all = hasattr(frame, "columns") and set(columns) <= set(frame.columns)
        return frame[list(columns)] if has_all else frame

    return map(pick, batch) if isinstance(batch, list | tuple | Iterator) else pick(batch)


def flatten(batch: Sequences, *, letters: bool = False) -> tuple[Any, Ints]:
    """Join a batch into flat values (an array, a list or a string) and offsets.

    A data frame or a series is one sequence. Strings are sequences only if the symbols are known
    to be `letters`, for otherwise they are more likely the words of a single sequence.
    """
    if isinstance(batch, Batch):
        return batch._view(batch.values), checked_offsets(batch.offsets, len(batch.values))
    if hasattr(batch, "to_numpy"):
        column = _plain(batch)
        nested = column.ndim == 1 and len(column) and np.ndim(column[0])
        batch = column if nested else [column]
    batch = _plain(batch)
    if isinstance(batch, np.ndarray) and batch.ndim > 1:
        count, length = batch.shape[:2]
        if batch.ndim == 2 and length == 1 and count > 1:
            raise TrelliumError(f"{ONE_SEQUENCE}, or lists if these are sequences of length 1")
        return batch.reshape(count * length, *batch.shape[2:]), np.arange(count + 1) * length
    if isinstance(batch, str | bytes) or not isinstance(batch, Iterable):
        raise TrelliumError(ONE_SEQUENCE)

    sequences = list(batch)
    kinds = set(map(type, sequences))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        spelled = letters and all(issubclass(kind, str) for kind in kinds)
        sequences = list(map(composed, sequences)) if spelled else []
        if not spelled or (len(sequences) > 1 and max(map(len, sequences)) == 1):
            raise TrelliumError(f"{ONE_SEQUENCE}, or list(word) for the letters of each word")
        return "".join(sequences), offsets_of(map(len, sequences))
    if not kinds <= {list, tuple, np.ndarray}:
        if not all(issubclass(kind, Iterable) for kind in kinds):
            raise TrelliumError(ONE_SEQUENCE)
        sequences = [s if isinstance(s, np.ndarray) else list(s) for s in map(_plain, sequences)]
        kinds = set(map(type, sequences))
    offsets = offsets_of(map(len, sequences))
    if len(sequences) == 1:
        return sequences[0], offsets
    if kinds == {np.ndarray}:
        if (offsets[1:] == offsets[:-1]).any():  # an empty array may have any type and shape
            sequences = list(filter(len, sequences)) or sequences[:1]
        try:
            joined = np.concatenate(sequences)
        except ValueError:
            raise TrelliumError("the sequences' observations differ in shape") from None
        # NumPy turns numbers into text to join them with text.
        if joined.dtype.kind != "U" or all(each.dtype.kind == "U" for each in sequences):
            return joined, offsets
    return list(chain.from_iterable(sequences)), offsets
