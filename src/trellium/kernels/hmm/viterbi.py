"""The Viterbi algorithm in the vector lanes, on logarithms.

It stores no back-pointers. Finding the one that the path needs, on the way back, takes K additions
per step, where keeping all of them would double the K x K of the way forward.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import helper, kernel
from trellium.kernels.hmm import lanes
from trellium.kernels.hmm.lanes import CURRENT, EXITS, JOINT, LENGTH, Workspace
from trellium.kernels.hmm.layout import DRIFT, TIE_BREAK, TILE, Arcs, Outcome, Pieces
from trellium.kernels.hmm.simd import (
    LANES,
    Vector,
    any_less,
    gather,
    if_less,
    load_row,
    load_tile,
    max_of_rows,
    maximum,
    multiply_add,
    row_of,
    spread,
    store,
    store_integers,
    tile_of,
)

_PLACES_IN_TILE = np.arange(TILE, dtype=np.float64).reshape(1, TILE)


@helper
def _best_arrival(arcs: Arcs, delta: Floats, step: int, state: int) -> Vector:
    # Adding by a multiplication by 1 uses other units of the processor than `maximum` does. The 1
    # is worked out, since LLVM would simplify a constant away.
    best, one = tile_of(-math.inf), row_of(float(min(len(arcs.bounds), 1)))
    for entry in range(arcs.bounds[state // TILE], arcs.bounds[state // TILE + 1]):
        source = load_row(delta, step, arcs.sources[entry])
        best = maximum(best, multiply_add(source, one, spread(arcs.weights, entry)))
    return best


@helper
def _forward(
    arcs: Arcs, pieces: Pieces, group: int, space: Workspace, outcome: Outcome
) -> tuple[int, int, Vector]:
    """Fill `space.alpha` with the score of the best path to each state, and score the group."""
    fewest, most, last_step = lanes.seat_group(pieces, group, space)
    delta, table, current = space.alpha, pieces.table, space.ids[CURRENT]
    shifts, top = row_of(0.0), row_of(0.0)
    for t in range(most):
        lanes.look_up(table, pieces.rows, t, fewest, space.ids)
        tops = tile_of(-math.inf)
        for state in range(0, table.shape[1], TILE):
            tile = (
                load_tile(delta, 0, state) if t == 0 else _best_arrival(arcs, delta, t - 1, state)
            )
            tile += gather(table, current, state)
            if t >= fewest:
                tile = if_less(last_step, float(t), load_tile(delta, t - 1, state), tile)
            store(delta, t, state, tile)
            tops = maximum(tops, tile)
        top = max_of_rows(tops)
        if any_less(top, -DRIFT):
            shift = if_less(top, -DRIFT, if_less(-math.inf, top, top, 0.0), 0.0)
            shifts, top = shifts + shift, top - shift
            for state in range(0, table.shape[1], TILE):
                store(delta, t, state, load_tile(delta, t, state) - shift)

    endings = tile_of(-math.inf)
    for state in range(0, table.shape[1], TILE):
        ending = load_tile(delta, most - 1, state) + load_tile(space.spare, EXITS, state)
        endings = maximum(endings, ending)
    store(space.spare, JOINT, 0, shifts + max_of_rows(endings))
    store(space.spare, JOINT, 1, shifts + top)
    for lane in range(lanes.seated(pieces, group)):
        piece = pieces.order[group + lane]
        outcome.scores[piece] = space.spare[JOINT, int(pieces.linked[piece]), lane]
    lanes.keep_messages(delta, most - 1, pieces, group, outcome.forward)
    return fewest, most, last_step


@kernel
def viterbi(
    arcs: Arcs, arrivals: Floats, pieces: Pieces, space: Workspace, outcome: Outcome, path: Ints
) -> None:
    """Score each piece's best path and, unless `path` is empty, write its states there.

    `arrivals[j, i]` is the log-probability of moving from i to j.
    """
    delta, spare, ids = space.alpha, space.spare, space.ids
    current = ids[CURRENT]
    for group in range(0, len(pieces.order), LANES):
        fewest, most, last_step = _forward(arcs, pieces, group, space, outcome)
        if len(path) == 0:
            continue
        current[:] = 0
        for t in range(most - 1, -1, -1):
            best, best_tile = tile_of(-math.inf), tile_of(0.0)
            for state in range(0, arrivals.shape[1], TILE):
                onward = gather(arrivals, current, state) * TIE_BREAK
                if t >= fewest - 1:
                    onward = if_less(float(t), last_step, onward, load_tile(spare, EXITS, state))
                tile = load_tile(delta, t, state) + onward
                best_tile = if_less(best, tile, float(state), best_tile)
                best = maximum(best, tile)
            states = best_tile + spread(_PLACES_IN_TILE, 0)
            lowest = max_of_rows(if_less(best, max_of_rows(best), -math.inf, 0.0 - states))
            store_integers(current, lowest * -float(arrivals.shape[1]))
            store_integers(ids[lanes.STATE], 0.0 - lowest)
            for lane in range(LANES):
                if t < fewest - 1 or t < ids[LENGTH, lane]:
                    path[lanes.position(ids, lane, t)] = ids[lanes.STATE, lane]
