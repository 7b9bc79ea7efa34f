"""Turning a user's batch of numeric observations into one N x D array."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.batch import ONE_SEQUENCE, Batch, Sequences, error_at
from trellium.datasets.flatten import flatten
from trellium.errors import TrelliumError
from trellium.vocabulary import is_missing

_LARGEST = 1e140  # so that squared distances stay in range


def encode_vectors(batch: Sequences, dimensions: int | None, *, gaps: bool = True) -> Batch:
    """Missing numbers become NaN. With `gaps`, an observation may lack some and have others."""
    flat, offsets = flatten(batch)
    values = _as_floats(flat, offsets)
    if values.ndim == 1 and len(values):
        count = len(offsets) - 1
        tall = isinstance(batch, np.ndarray) and count > len(values) / count
        if count > 1 and ((dimensions is None and tall) or (np.diff(offsets) == 1).all()):
            raise TrelliumError(f"{ONE_SEQUENCE}, or give every sequence the shape T x 1")
        if dimensions not in (None, 1) and not np.isnan(values).all():
            raise TrelliumError(f"each observation needs {dimensions} numbers; {ONE_SEQUENCE}")
    if values.ndim == 1:
        values = np.broadcast_to(values[:, None], (len(values), dimensions or 1))
    if values.ndim != 2 or not values.shape[1] or dimensions not in (None, values.shape[1]):
        wanted = f"T x {dimensions or 'D'}"
        raise TrelliumError(f"sequences must be {wanted}, not T x {_times(values.shape[1:])}")

    if not -_LARGEST <= values.min(initial=0) <= values.max(initial=0) <= _LARGEST:
        huge = (abs(values) > _LARGEST).any(axis=1)
        if huge.any():
            cause = f"a number is infinite or beyond {_LARGEST}"
            raise error_at(offsets, int(huge.argmax()), cause)
        absent = np.isnan(values)
        partial = absent.any(axis=1) & ~absent.all(axis=1)
        if partial.any() and not gaps:
            cause = "this family needs an observation to be whole or wholly missing"
            raise error_at(offsets, int(partial.argmax()), cause)
    return Batch(values, offsets)


def _times(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def _as_floats(flat: Any, offsets: Ints) -> Floats:
    try:
        return np.asarray(flat, np.float64)
    except (TypeError, ValueError):
        pass
    # The slow way finds the culprit, or a None that stands for a whole row.
    rows: list[list[float] | None] = []
    width = 0
    for position, row in enumerate(flat):
        several = isinstance(row, Iterable) and not isinstance(row, str)
        try:
            cells = [np.nan if is_missing(x) else float(x) for x in (row if several else [row])]
        except (TypeError, ValueError):
            raise error_at(offsets, position, f"{row!r} is not made of numbers") from None
        if not several and np.isnan(cells[0]):
            rows.append(None)
            continue
        if (width := width or len(cells)) != len(cells):
            raise error_at(offsets, position, f"{len(cells)} numbers, where others have {width}")
        rows.append(cells)
    return np.array([[np.nan] * max(width, 1) if row is None else row for row in rows])
