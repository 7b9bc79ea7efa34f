"""Seating chunks in the vector lanes, and fetching the rows and weights that each lane needs."""

import math
from typing import Any, NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.compiler import no_refcount
from trellium.kernels.hmm.layout import (
    BACKWARD,
    ChunkArrays,
    GraphArrays,
    Output,
    Table,
    TileArcs,
)
from trellium.kernels.hmm.simd import (
    STEPS_FOUND,
    Indices,
    Vector,
    as_row,
    at_most,
    find_rows,
    gather,
    height_of,
    highest,
    if_less,
    lane_numbers,
    load_tile,
    lowest,
    row_of,
    scatter,
    spread,
    store,
    take,
    take_row,
    tile_of,
)

STATES_IN_TILE = np.arange(4.0).reshape(1, 4)

# Expected transitions are summed over so many steps at a time, which stay in the cache. Beta is
# kept for no longer, in a ring; two more steps after that are spare.
STEPS_AT_A_TIME = 48
RING = 63
EXITS = RING + 1  # the spare step that holds the chunks' exits
JOINT = RING + 2  # the one for alpha times beta, or for the arcs that Viterbi traces back
BETA_STEPS = RING + 3


class Workspace(NamedTuple):
    """Memory that a kernel may overwrite. It is the caller's, so that kernels allocate nothing."""

    alpha: Array  # a trellis of the longest chunk and its entry; 2 steps to keep only the latest
    beta: Array  # a trellis of BETA_STEPS
    shared: Floats  # arcs x height; their weights, if all lanes have one matrix
    own: Array  # a tile for each arc if they do not, and otherwise empty
    emitted: Ints  # lanes x STEPS_FOUND; where each one's row of the table begins
    targets: Ints  # likewise, for the sums of posteriors


# The named tuples that `named` lists, as plain ones, which Numba takes in a third of the time.
Arguments = tuple[tuple[Any, ...], ...]


class Group(NamedTuple):
    """The chunk and the model in each lane."""

    chunks: Indices
    models: Indices
    firsts: Indices
    lengths: Indices
    last: Vector  # the lengths as a row
    fewest: int  # steps, in any lane
    most: int
    opens: Vector  # 1 or 0
    closes: Vector
    counted: Vector  # 0 in a spare lane, which repeats another


@no_refcount
def named(given: Arguments) -> tuple[TileArcs, GraphArrays, Table, ChunkArrays, Workspace, Output]:
    arcs, graph, table, chunks, space, output = given
    return (
        TileArcs(*arcs),
        GraphArrays(*graph),
        Table(*table),
        ChunkArrays(*chunks),
        Workspace(*space),
        Output(*output),
    )


@no_refcount
def seat_group(
    graph: GraphArrays,
    chunks: ChunkArrays,
    space: Workspace,
    output: Output,
    seat: int,
    impossible: float,
) -> Group:
    """The group from this seat on, with its entries in `alpha[0]` and its exits at hand.

    Each chunk has a seat for each model. The states that pad a tile become `impossible`.
    """
    alpha = space.alpha
    model_count = output.scores.shape[1]
    states = graph.entries.shape[1]
    wanted = lane_numbers(alpha) + seat
    seats = at_most(wanted, output.scores.size - 1)
    ranks = seats
    if model_count > 1:
        ranks = seats // model_count
    own = take(chunks.order, ranks)
    models = seats - ranks * model_count
    rows = models
    opens = row_of(alpha, 1.0)
    closes = row_of(alpha, 1.0)
    if len(chunks.opens):
        rows = own
        opens = as_row(take(chunks.opens, own))
        closes = as_row(take(chunks.closes, own))
    for state in range(0, states, height_of(alpha)):
        numbers = spread(alpha, STATES_IN_TILE, 0) + float(state)
        entries = gather(graph.entries, rows * states, state)
        exits = gather(graph.exits, rows * states, state)
        store(alpha, 0, state, if_less(numbers, float(states), entries, impossible))
        store(space.beta, EXITS, state, if_less(numbers, float(states), exits, impossible))
    firsts = take(chunks.firsts, own)
    lengths = take(chunks.lengths, own)
    counted = if_less(0.0, as_row(wanted - seats), 0.0, 1.0)
    fewest = lowest(lengths)
    most = highest(lengths)
    last = as_row(lengths)
    return Group(own, models, firsts, lengths, last, fewest, most, opens, closes, counted)


@no_refcount
def seats_of(group: Group, output: Output) -> Indices:
    return group.chunks * output.scores.shape[1] + group.models


@no_refcount
def positions_at(group: Group, t: int) -> Indices:
    """Each lane's position at step t, from 1. A lane that has finished stays at its last."""
    return group.firsts + at_most(group.lengths, t) - 1


@no_refcount
def find_block(found: Ints, array: Floats, rows: Ints, group: Group, t: int) -> None:
    """Look up each lane's `rows` of the `array`, for the block of steps that t is in."""
    before = (t - 1) & -STEPS_FOUND
    find_rows(found, array, rows, group.firsts + before, group.lengths - before, group.models)


@no_refcount
def matrices_at(graph: GraphArrays, group: Group, t: int) -> Indices:
    """Where each lane's matrix for the step into t begins."""
    states = graph.entries.shape[1]
    matrices = group.models
    if graph.time_varying:
        matrices = positions_at(group, t) * graph.models + group.models
    return matrices * (states * states if len(graph.transitions) > 1 else 0)


@no_refcount
def arcs_into(arcs: TileArcs, direction: int, tile: np.uint64) -> tuple[np.uint64, np.uint64]:
    # Unsigned, or Numba would test every index for being negative.
    bounds = arcs.bounds[direction]
    return np.uint64(bounds[tile]), np.uint64(bounds[tile + np.uint64(1)])


@no_refcount
def share_weights(
    arcs: TileArcs, graph: GraphArrays, space: Workspace, direction: int, logs: bool
) -> None:
    """Lay the one matrix out in the order that `_propagate` reads it in."""
    states = graph.entries.shape[1]
    height = height_of(space.alpha)
    matrix = graph.log_arrivals[0] if logs else graph.transitions[0]
    for state in range(0, 0 if len(space.own) else states, height):
        begin, end = arcs_into(arcs, direction, np.uint64(state // height))
        for arc in range(begin, end):
            source = arcs.sources[arc]
            for row in range(height):
                if state + row >= states:
                    space.shared[arc, row] = -math.inf if logs else 0.0
                elif logs != (direction == BACKWARD):  # the logarithms are transposed already
                    space.shared[arc, row] = matrix[state + row, source]
                else:
                    space.shared[arc, row] = matrix[source, state + row]


@no_refcount
def fetch_weights(
    arcs: TileArcs,
    graph: GraphArrays,
    group: Group,
    t: int,
    space: Workspace,
    direction: int,
    logs: bool,
) -> None:
    """Like `share_weights`, where each lane has a matrix of its own for the step into t."""
    if len(space.own) == 0:
        return
    states = graph.entries.shape[1]
    height = height_of(space.alpha)
    array = graph.log_arrivals if logs else graph.transitions
    matrices = matrices_at(graph, group, t)
    source_stride, stride = (1, states) if logs or direction == BACKWARD else (states, 1)
    for state in range(0, states, height):
        begin, end = arcs_into(arcs, direction, np.uint64(state // height))
        for arc in range(begin, end):
            store(space.own, arc, 0, tile_of(space.own, -math.inf if logs else 0.0))
            for row in range(min(height, states - state)):
                cell = arcs.sources[arc] * source_stride + (state + row) * stride
                store(space.own, arc, row, take_row(array, matrices + cell))


@no_refcount
def keep_message(trellis: Array, step: int, factor: Vector, group: Group, messages: Floats) -> None:
    states = messages.shape[1] if len(messages) else 0
    for state in range(0, states, height_of(trellis)):
        scatter(messages, group.chunks * states, state, load_tile(trellis, step, state) * factor)
