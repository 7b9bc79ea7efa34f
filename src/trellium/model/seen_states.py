"""The states that some rows show for certain, such as a death or a first diagnosis."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.data.batch import Batch, error_at
from trellium.errors import TrelliumError

Markers = Mapping[int, float | None]
"""For a state by its number: the value that stands for it among the observations, if one does."""


class LabelRows(NamedTuple):
    """Row k < K of `allowed` is state k alone, and row K is any state that may go unseen."""

    rows: Ints  # for each position
    allowed: Bools


def checked_markers(markers: Markers, states: int) -> dict[int, float | None]:
    """The `markers` as plain numbers, for a model of so many `states`."""
    if not all(state in range(states) for state in markers) or len(markers) == states:
        raise TrelliumError(f"markers go with some of the states' numbers, from 0 to {states - 1}")
    found = {int(state): None if code is None else float(code) for state, code in markers.items()}
    codes = [code for code in found.values() if code is not None]
    if len(set(codes)) < len(codes) or not all(map(math.isfinite, codes)):
        raise TrelliumError("each marker must be a finite number, and no other state's")
    return found


def as_labels(
    numbers: Batch, labels: LabelRows | None, markers: Markers, first_seen: bool, states: int
) -> tuple[LabelRows, Bools]:
    """The user's `labels` with what the first column shows, and the rows that emit nothing.

    markers: of the states that no other row can be in.
    first_seen: whether the symbol in a sequence's first row is its state's number.
    """
    column: Floats = numbers.values[:, 0]
    shown = np.full(len(column), states)
    if first_seen:
        firsts = numbers.offsets[:-1][numbers.lengths > 0]
        shown[firsts] = np.nan_to_num(column[firsts], nan=states)
    for state, code in markers.items():
        shown[column == code] = state
    if labels is None:
        anything = np.ones((1, states), np.bool_)
        each = np.vstack([np.eye(states, dtype=np.bool_), anything])
        labels = LabelRows(np.full(len(column), states, np.int32), each)
    is_shown = shown < states
    positions = np.flatnonzero(is_shown)
    wrong = positions[~labels.allowed[labels.rows[positions], shown[positions]]]
    if len(wrong):
        raise error_at(numbers.offsets, wrong[0], "this shows another state than its label does")
    rows = np.where(is_shown, shown, labels.rows).astype(np.int32)
    allowed = labels.allowed.copy()
    allowed[states, list(markers)] = False
    return LabelRows(rows, allowed), is_shown | np.isin(rows, list(markers))
