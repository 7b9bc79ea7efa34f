"""Placing pieces in the vector lanes, and reading results back out.

LANES pieces of similar length form a group and advance together. One that has finished keeps its
last values until the longest is done.
"""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import helper
from trellium.kernels.hmm.layout import TILE, Pieces
from trellium.kernels.hmm.simd import LANES, Vector, gather, load_row, store

# Rows of Workspace.ids
PIECE, FIRST, LENGTH, CURRENT, STATE, ID_ROWS = range(6)
# Steps of Workspace.spare; NOTES holds rows that are not about a state
EXITS, JOINT, NOTES, SPARE_STEPS = range(4)
# Rows of NOTES
LAST_STEP, SHIFT, WEIGHT = range(3)


class Workspace(NamedTuple):
    """Memory that a kernel may overwrite. It is the caller's, so that kernels allocate nothing."""

    alpha: Floats  # steps x W x LANES
    beta: Floats  # steps x W x LANES
    spare: Floats  # SPARE_STEPS x W x LANES
    ids: Ints  # ID_ROWS x LANES


@helper
def seat_group(pieces: Pieces, group: int, space: Workspace) -> tuple[int, int, Vector]:
    """Seat `pieces.order[group:]`, with entries in `alpha[0]` and exits in `spare`.

    Returns the fewest and the most steps of any lane, and each lane's last step. Spare lanes
    repeat the group's last piece.
    """
    ids, current = space.ids, space.ids[CURRENT]
    fewest, most = 1 << 62, 0
    for lane in range(LANES):
        piece = pieces.order[min(group + lane, len(pieces.order) - 1)]
        steps = pieces.lengths[piece] + pieces.linked[piece]
        fewest, most = min(fewest, steps), max(most, steps)
        ids[PIECE, lane] = piece
        ids[FIRST, lane] = pieces.firsts[piece]
        ids[LENGTH, lane] = pieces.lengths[piece]
        space.spare[NOTES, LAST_STEP, lane] = steps - 1
        current[lane] = min(piece, len(pieces.entries) - 1) * pieces.table.shape[1]
    for state in range(0, pieces.table.shape[1], TILE):
        store(space.alpha, 0, state, gather(pieces.entries, current, state))
        store(space.spare, EXITS, state, gather(pieces.exits, current, state))
    return fewest, most, load_row(space.spare, NOTES, LAST_STEP)


@helper
def seated(pieces: Pieces, group: int) -> int:
    """How many lanes hold a piece of their own."""
    return min(LANES, len(pieces.order) - group)


@helper
def look_up(table: Floats, rows: Ints, step: int, fewest: int, ids: Ints) -> None:
    """Point CURRENT at each lane's row of `table`; past the lane's end, that is the last one."""
    count, width = table.shape
    if step < fewest - 1:
        for lane in range(LANES):
            ids[CURRENT, lane] = rows[position(ids, lane, step)] * width
    else:
        for lane in range(LANES):
            inside = step < ids[LENGTH, lane]
            ids[CURRENT, lane] = (rows[position(ids, lane, step)] if inside else count - 1) * width


@helper
def position(ids: Ints, lane: int, step: int) -> np.uint64:
    return np.uint64(ids[FIRST, lane] + step)  # unsigned, or Numba would test for a negative index


@helper
def keep_messages(trellis: Floats, step: int, pieces: Pieces, group: int, messages: Floats) -> None:
    if len(messages):
        for lane in range(seated(pieces, group)):
            for state in range(messages.shape[1]):
                messages[pieces.order[group + lane], state] = trellis[step, state, lane]
