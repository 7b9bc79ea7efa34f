"""The forward and backward algorithms on rescaled probabilities (Rabiner 1989, section V.A).

Rescaling keeps the likeliest state in range, but any other can still underflow. A piece in which
a whole step comes near to that scores NaN here; `inference.engine` explains the other guard.
"""

import math

from trellium.arrays import Floats
from trellium.kernels.compiler import helper, kernel
from trellium.kernels.hmm import lanes
from trellium.kernels.hmm.lanes import CURRENT, EXITS, JOINT, NOTES, PIECE, Workspace
from trellium.kernels.hmm.layout import TILE, Arcs, Outcome, Pieces, Tallies
from trellium.kernels.hmm.simd import (
    LANES,
    Vector,
    add_across_lanes,
    exponent,
    gather,
    if_less,
    load_row,
    load_tile,
    max_of_rows,
    maximum,
    multiply_add,
    rescaler,
    row_of,
    scatter_add,
    spread,
    store,
    sum_of_rows,
    tile_of,
)

_SAFE_STEP = 1e-150
_SAFE_OVERLAP = 1e-250
_STEPS_IN_CACHE = 48


@helper
def _propagate(arcs: Arcs, trellis: Floats, step: int, state: int) -> Vector:
    """One tile of the product of `trellis[step]` and the transition matrix."""
    total = tile_of(0.0)
    for entry in range(arcs.bounds[state // TILE], arcs.bounds[state // TILE + 1]):
        source = load_row(trellis, step, arcs.sources[entry])
        total = multiply_add(source, spread(arcs.weights, entry), total)
    return total


@helper
def _forward(
    arcs: Arcs, pieces: Pieces, group: int, space: Workspace, leak: float, outcome: Outcome
) -> tuple[int, int, Vector]:
    """Fill `space.alpha`, which may hold just the latest two steps, and score the group."""
    fewest, most, last_step = lanes.seat_group(pieces, group, space)
    alpha, table, current = space.alpha, pieces.table, space.ids[CURRENT]
    keep = 1 if len(alpha) == 2 else -1  # a mask for the step's number
    scale, total, doublings, unsafe = row_of(1.0), row_of(1.0), row_of(0.0), row_of(0.0)
    for t in range(most):
        lanes.look_up(table, pieces.rows, t, fewest, space.ids)
        totals = tile_of(0.0)
        for state in range(0, table.shape[1], TILE):
            if t == 0:
                predicted = load_tile(alpha, 0, state)
            else:
                predicted = _propagate(arcs, alpha, (t - 1) & keep, state)
            tile = multiply_add(predicted, gather(table, current, state), leak) * scale
            if t >= fewest:
                tile = if_less(last_step, float(t), load_tile(alpha, (t - 1) & keep, state), tile)
            store(alpha, t & keep, state, tile)
            totals += tile
        doublings += if_less(last_step, float(t), 0.0, exponent(total))
        # The products above were smaller than the tile by `scale`, and they are what underflows.
        total = sum_of_rows(totals)
        unsafe = if_less(total, _SAFE_STEP * scale, math.nan, unsafe)
        scale = if_less(last_step, t + 1.0, 1.0, rescaler(total))

    ending, largest = tile_of(0.0), tile_of(0.0)
    for state in range(0, table.shape[1], TILE):
        tile = load_tile(alpha, (most - 1) & keep, state)
        ending = multiply_add(tile, load_tile(space.spare, EXITS, state), ending)
        largest = maximum(tile, largest)
    store(space.spare, JOINT, 0, sum_of_rows(ending))
    store(space.spare, JOINT, 1, max_of_rows(largest))
    store(space.spare, NOTES, lanes.SHIFT, doublings * math.log(2) + unsafe)
    for lane in range(lanes.seated(pieces, group)):
        piece = space.ids[PIECE, lane]
        final = space.spare[JOINT, int(pieces.linked[piece]), lane]
        shift = space.spare[NOTES, lanes.SHIFT, lane]
        outcome.scores[piece] = math.log(final) + shift if final > _SAFE_STEP else math.nan
    lanes.keep_messages(alpha, (most - 1) & keep, pieces, group, outcome.forward)
    return fewest, most, last_step


@kernel
def sweep(arcs: Arcs, pieces: Pieces, space: Workspace, leak: float, outcome: Outcome) -> None:
    """Score each piece. `leak` is added to every state at every step, for an upper bound."""
    for group in range(0, len(pieces.order), LANES):
        _forward(arcs, pieces, group, space, leak, outcome)


@helper
def _tally_edge(
    pieces: Pieces, space: Workspace, edge: int, share: Vector, tallies: Tallies
) -> None:
    """Add the posteriors in JOINT to the first (0) or the last (1) states of the sequences."""
    current = space.ids[CURRENT]
    for lane in range(LANES):
        piece = space.ids[PIECE, lane]
        at_edge = not pieces.linked[piece] if edge else pieces.opens[piece]
        current[lane] = (edge if at_edge else 2) * tallies.edges.shape[1]
    for state in range(0, pieces.table.shape[1], TILE):
        scatter_add(tallies.edges, current, state, load_tile(space.spare, JOINT, state) * share)


@helper
def _tally_arcs(arcs: Arcs, space: Workspace, most: int, totals: Floats) -> None:
    """Sum alpha[t, i] * beta[t + 1, j] for each arc; the caller multiplies by its probability."""
    for begin in range(0, most - 1, _STEPS_IN_CACHE):
        end = min(begin + _STEPS_IN_CACHE, most - 1)
        for group in range(len(arcs.bounds) - 1):
            for entry in range(arcs.bounds[group], arcs.bounds[group + 1]):
                total = tile_of(0.0)
                for t in range(begin, end):
                    source = load_row(space.alpha, t, arcs.sources[entry])
                    total = multiply_add(source, load_tile(space.beta, t + 1, group * TILE), total)
                add_across_lanes(totals, entry, total)


@kernel
def smooth(
    arcs: Arcs, reverse: Arcs, pieces: Pieces, space: Workspace, outcome: Outcome, tallies: Tallies
) -> None:
    """Score each piece, and add its posteriors and expected transitions to `tallies`.

    `space.beta[t]` includes the emission at t, which makes the two passes mirror images.
    """
    alpha, beta, spare, ids = space
    table, current = pieces.table, ids[CURRENT]
    for group in range(0, len(pieces.order), LANES):
        fewest, most, last_step = _forward(arcs, pieces, group, space, 0.0, outcome)
        for lane in range(LANES):
            own = lane < lanes.seated(pieces, group)
            spare[NOTES, lanes.WEIGHT, lane] = tallies.weights[ids[PIECE, lane]] if own else 0.0
        weight = load_row(spare, NOTES, lanes.WEIGHT)

        scale, unsafe = row_of(1.0), row_of(0.0)
        for t in range(most - 1, -1, -1):
            lanes.look_up(table, pieces.rows, t, fewest, ids)
            totals, overlaps = tile_of(0.0), tile_of(0.0)
            for state in range(0, table.shape[1], TILE):
                future = tile_of(0.0) if t == most - 1 else _propagate(reverse, beta, t + 1, state)
                if t >= fewest - 1:
                    future = if_less(float(t), last_step, future, load_tile(spare, EXITS, state))
                joint = load_tile(alpha, t, state) * future
                store(spare, JOINT, state, joint)
                overlaps += joint
                tile = future * scale * gather(table, current, state)
                store(beta, t, state, tile)
                totals += tile
            scale = if_less(last_step, float(t), 1.0, rescaler(sum_of_rows(totals)))
            overlap = sum_of_rows(overlaps)
            unsafe = if_less(overlap, _SAFE_OVERLAP, math.nan, unsafe)

            share = weight / overlap
            if t == most - 1:
                _tally_edge(pieces, space, 1, share, tallies)
            if t == 0:
                _tally_edge(pieces, space, 0, share, tallies)
            onward = if_less(float(t), last_step, share, 0.0)
            lanes.look_up(tallies.states, tallies.targets, t, fewest, ids)
            for state in range(0, table.shape[1], TILE):
                scatter_add(tallies.states, current, state, load_tile(spare, JOINT, state) * share)
                store(alpha, t, state, load_tile(alpha, t, state) * onward)

        if len(tallies.arcs):
            _tally_arcs(arcs, space, most, tallies.arcs)
        lanes.keep_messages(beta, 0, pieces, group, outcome.backward)
        store(spare, NOTES, lanes.SHIFT, unsafe)
        for lane in range(lanes.seated(pieces, group)):
            outcome.scores[ids[PIECE, lane]] += spare[NOTES, lanes.SHIFT, lane]
