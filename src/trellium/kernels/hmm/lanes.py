"""The algorithms of `plain` again, in the vector lanes, where the speed is.

A *group* of chunks of similar length advances together, one in each lane, a tile of states at a
time. A chunk that has finished keeps its last values until the longest is done. With one lane, the
same code runs a lone sequence, with the vector across its states.

Forward and backward work on probabilities, rescaled by powers of two. That keeps the likeliest
state in range, but any other can underflow. A chunk in which a whole step comes near to that scores
NaN; `inference.underflow` has the other guard. Viterbi works on logarithms.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.hmm.layout import (
    BACKWARD,
    DRIFT,
    FORWARD,
    TIE_BREAK,
    Arcs,
    ChainArrays,
    ChunkArrays,
    Output,
    Sums,
    Table,
)
from trellium.kernels.hmm.simd import (
    STEPS_FOUND,
    Indices,
    Vector,
    add_all_lanes,
    add_to_rows,
    any_less,
    as_indices,
    as_row,
    at_most,
    exponent,
    find_rows,
    gather,
    height_of,
    highest,
    if_less,
    lane_numbers,
    lanes_of,
    load_row,
    load_tile,
    log,
    look_up,
    lowest,
    max_of_rows,
    maximum,
    multiply_add,
    put_row,
    rescaler,
    row_of,
    scatter,
    scatter_add,
    spread,
    store,
    sum_of_rows,
    take,
    take_row,
    tile_of,
)

_IN_RANGE = 2.0**128  # a step is rescaled once its total is this factor from 1
_SAFE_STEP = 1e-150
_SAFE_OVERLAP = 1e-250
_PLACES_IN_TILE = np.arange(4.0).reshape(1, 4)

# Expected transitions are summed over so many steps at a time, which stay in the cache. Beta is
# kept for no longer, in a ring; two more steps after that are spare.
_STEPS_AT_A_TIME, _RING = 48, 63
_EXITS, _JOINT, BETA_STEPS = range(_RING + 1, _RING + 4)


class Workspace(NamedTuple):
    """Memory that a kernel may overwrite. It is the caller's, so that kernels allocate nothing."""

    alpha: Array  # a trellis of the longest chunk and its entry; 2 steps to keep only the latest
    beta: Array  # a trellis of BETA_STEPS
    shared: Floats  # arcs x height; their weights, if all lanes have one matrix
    own: Array  # a tile for each arc if they do not, and otherwise empty
    emitted: Ints  # lanes x STEPS_FOUND; where each one's row of the table begins
    targets: Ints  # likewise, for the sums of posteriors


# The named tuples that `_named` lists, as plain ones, which Numba takes in a third of the time.
Arguments = tuple[tuple[Any, ...], ...]


class _Group(NamedTuple):
    chunks: Indices
    models: Indices
    firsts: Indices
    lengths: Indices
    last: Vector  # the lengths as a row
    fewest: int
    most: int
    opens: Vector  # 1 or 0
    closes: Vector
    counted: Vector  # 0 in a spare lane, which repeats another


@kernel
@no_refcount
def forward(arguments: Arguments, leak: float) -> None:
    """Score each chunk. The table is P(state | the observations so far).

    `leak` is added to every state at every step, for an upper bound.
    """
    arcs, chain, table, chunks, space, output = _named(arguments)
    _share_weights(arcs, chain, space, FORWARD, False)
    for seat in range(0, output.scores.size, lanes_of(space.alpha)):
        group = _seat(chain, chunks, space, output, seat, 0.0)
        _fill_alpha(arcs, chain, table, group, space, output, leak)


@kernel
@no_refcount
def forward_backward(arguments: Arguments, unnamed_sums: tuple[Any, ...]) -> None:
    """Score each chunk, and find its posteriors and expected transitions.

    Here `beta[t]` includes the emission at t, which makes the two passes mirror images.
    """
    arcs, chain, table, chunks, space, output = _named(arguments)
    sums = Sums(*unnamed_sums)
    alpha, beta = space.alpha, space.beta
    states, height = table.values.shape[2], height_of(alpha)
    earliest = 0 if len(chunks.opens) else 1  # a part of a sequence goes back to its entry
    steps_at_a_time = 1 if chain.time_varying else _STEPS_AT_A_TIME
    _share_weights(arcs, chain, space, FORWARD, False)
    _share_weights(arcs, chain, space, BACKWARD, False)
    for seat in range(0, output.scores.size, lanes_of(alpha)):
        group = _seat(chain, chunks, space, output, seat, 0.0)
        score = _fill_alpha(arcs, chain, table, group, space, output, 0.0)
        weight = take_row(sums.weights, group.chunks) if len(sums.weights) else row_of(alpha, 1.0)
        total, least_overlap, summed = row_of(alpha, 1.0), row_of(alpha, _SAFE_OVERLAP), group.most
        for t in range(group.most, earliest - 1, -1):
            if t == group.most - 1 or chain.time_varying:
                _fetch_weights(arcs, chain, group, t + 1, space, BACKWARD, False)
            if t and (t % STEPS_FOUND == 0 or t == group.most):
                _find_rows(space.emitted, table.values, table.rows, group, t)
                if len(sums.targets):
                    _find_rows(space.targets, output.states, sums.targets, group, t)
            totals, overlaps = tile_of(alpha, 0.0), tile_of(alpha, 0.0)
            for state in range(0, states, height):
                future = tile_of(alpha, 0.0)
                if t < group.most:
                    future = _propagate(arcs, space, BACKWARD, beta, (t + 1) & _RING, state)
                if t >= group.fewest:
                    future = if_less(float(t), group.last, future, load_tile(beta, _EXITS, state))
                joint = load_tile(alpha, t, state) * future
                store(beta, _JOINT, state, joint)
                overlaps += joint
                emitted = (
                    look_up(alpha, table.values, space.emitted, t - 1, state)
                    if t
                    else tile_of(alpha, 1.0)
                )
                tile = future * emitted
                store(beta, t & _RING, state, tile)
                totals += tile
            total, overlap = sum_of_rows(totals), sum_of_rows(overlaps)
            if t == 0:  # nothing leads to the start of a sequence
                overlap = if_less(0.0, group.opens, math.inf, overlap)
            score = if_less(overlap, least_overlap, math.nan, score)
            least_overlap = row_of(alpha, _SAFE_OVERLAP)
            if _out_of_range(total):  # which brings back no digits that were lost
                factor = _rescale(beta, t & _RING, states, total)
                total *= factor
                least_overlap *= if_less(group.last, float(t), 1.0, maximum(factor, 1.0))

            share = weight / overlap
            if t:
                _keep_posteriors(group, t, share, states, space, output, sums)
            if len(sums.arrivals):
                onward = if_less(float(t), group.last, share * group.counted, 0.0)
                for state in range(0, states, height):
                    store(alpha, t, state, load_tile(alpha, t, state) * onward)
                if summed - t == steps_at_a_time or (t == earliest and t < summed):
                    _add_xi(arcs, chain, group, t, summed, space, sums.arrivals)
                    summed = t
        _keep_message(beta, 0, 1.0 / total, group, output.backward)
        put_row(output.scores, _seats(group, output), score)


@kernel
@no_refcount
def viterbi(arguments: Arguments, path: Ints) -> None:
    """Score each chunk's best path, which goes to `path` unless that is empty."""
    arcs, chain, table, chunks, space, output = _named(arguments)
    _share_weights(arcs, chain, space, FORWARD, True)
    if _has_one_tile(chain, space):
        _share_weights(arcs, chain, space, BACKWARD, True)
    for seat in range(0, output.scores.size, lanes_of(space.alpha)):
        group = _seat(chain, chunks, space, output, seat, -math.inf)
        _fill_delta(arcs, chain, table, group, space, output)
        if len(path):
            _trace_back(chain, group, space, output, path)


# The recurrences


@no_refcount
def _fill_alpha(
    arcs: Arcs,
    chain: ChainArrays,
    table: Table,
    group: _Group,
    space: Workspace,
    output: Output,
    leak: float,
) -> Vector:
    alpha, states, height = space.alpha, table.values.shape[2], height_of(space.alpha)
    keep = 1 if len(alpha) == 2 else -1  # a mask for the step's number
    total, step_total, doublings = row_of(alpha, 1.0), row_of(alpha, 1.0), row_of(alpha, 0.0)
    for t in range(1, group.most + 1):
        if t == 1 or chain.time_varying:
            _fetch_weights(arcs, chain, group, t, space, FORWARD, False)
        if t % STEPS_FOUND == 1:
            _find_rows(space.emitted, table.values, table.rows, group, t)
        totals, before = tile_of(alpha, 0.0), (t - 1) & keep
        for state in range(0, states, height):
            predicted = tile_of(alpha, 0.0)
            if t > 1 or any_less(group.opens, 1.0):
                predicted = _propagate(arcs, space, FORWARD, alpha, before, state)
            if t == 1:
                predicted = if_less(0.0, group.opens, load_tile(alpha, 0, state), predicted)
            emitted = look_up(alpha, table.values, space.emitted, t - 1, state)
            tile = multiply_add(predicted, emitted, leak)
            if t > group.fewest:
                tile = if_less(group.last, float(t), load_tile(alpha, before, state), tile)
            store(alpha, t & keep, state, tile)
            totals += tile
        previous, total = total, sum_of_rows(totals)
        if len(output.scales):
            step_total = if_less(group.last, float(t), step_total, total / previous)
            positions = _positions(group, t)
            put_row(output.scales, positions, step_total)
            for state in range(0, states, height):
                filtered = load_tile(alpha, t & keep, state) / total
                scatter(output.states, positions * states, state, filtered)
        if _out_of_range(total):
            doublings = if_less(total, _SAFE_STEP, math.nan, doublings + exponent(total))
            total *= _rescale(alpha, t & keep, states, total)

    endings = tile_of(alpha, 0.0)
    for state in range(0, states, height):
        exits = load_tile(space.beta, _EXITS, state)
        endings = multiply_add(load_tile(alpha, group.most & keep, state), exits, endings)
    final = if_less(0.0, group.closes, sum_of_rows(endings), total)
    score = if_less(_SAFE_STEP, final, multiply_add(doublings, math.log(2), log(final)), math.nan)
    put_row(output.scores, _seats(group, output), score)
    _keep_message(alpha, group.most & keep, 1.0 / total, group, output.forward)
    return score


@no_refcount
def _out_of_range(total: Vector) -> bool:
    return bool(any_less(total, 1 / _IN_RANGE) | any_less(_IN_RANGE, total))


@no_refcount
def _rescale(trellis: Array, step: int, states: int, total: Vector) -> Vector:
    """By a power of two, which rounds nothing. That factor is returned."""
    factor = rescaler(total)
    for state in range(0, states, height_of(trellis)):
        store(trellis, step, state, load_tile(trellis, step, state) * factor)
    return factor


@no_refcount
def _propagate(
    arcs: Arcs, space: Workspace, direction: int, trellis: Array, step: int, state: int
) -> Vector:
    """One tile of the product of `trellis[step]` and the transition matrix."""
    total, tile = tile_of(trellis, 0.0), np.uint64(state // height_of(trellis))
    begin, end = _arcs_into(arcs, direction, tile)
    if len(space.own):
        for arc in range(begin, end):
            source = load_row(trellis, step, arcs.sources[arc])
            total = multiply_add(source, load_tile(space.own, arc, 0), total)
    else:
        for arc in range(begin, end):
            source = load_row(trellis, step, arcs.sources[arc])
            total = multiply_add(source, spread(trellis, space.shared, arc), total)
    return total


@no_refcount
def _keep_posteriors(
    group: _Group,
    t: int,
    share: Vector,
    states: int,
    space: Workspace,
    output: Output,
    sums: Sums,
) -> None:
    """They are the joint probabilities, times `share`."""
    beta, counted = space.beta, share * group.counted
    for state in range(0, states, height_of(beta)):
        joint = load_tile(beta, _JOINT, state)
        if len(sums.targets):
            inside = if_less(group.last, float(t), 0.0, counted)
            add_to_rows(output.states, space.targets, t - 1, state, joint * inside)
        elif len(output.states):
            rows = _positions(group, t) * output.states.shape[1] + group.models
            scatter(output.states, rows * states, state, joint * share)
        if (t == 1 or t == group.most) and len(sums.edges):
            for edge in range(0 if t == 1 else 1, 2 if t == group.most else 1):
                tile = joint * counted * (group.closes if edge else group.opens)
                if sums.edges.shape[1] == 1:
                    add_all_lanes(sums.edges, edge * states, state, tile)
                else:
                    rows = group.models + edge * sums.edges.shape[1]
                    scatter_add(sums.edges, rows * states, state, tile)


@no_refcount
def _add_xi(
    arcs: Arcs,
    chain: ChainArrays,
    group: _Group,
    begin: int,
    end: int,
    space: Workspace,
    arrivals: Floats,
) -> None:
    """Count the steps from `begin` to `end`. Alpha has been divided by the overlap already."""
    alpha, states, height = space.alpha, arrivals.shape[2], height_of(space.alpha)
    matrices = _matrices(chain, group, end)
    for state in range(0, states, height):
        first_arc, last_arc = _arcs_into(arcs, BACKWARD, np.uint64(state // height))
        for arc in range(first_arc, last_arc):
            target, total = arcs.sources[arc], tile_of(alpha, 0.0)
            for t in range(begin, end):
                ahead = load_row(space.beta, (t + 1) & _RING, target)
                total = multiply_add(ahead, load_tile(alpha, t, state), total)
            if len(space.own):
                total *= load_tile(space.own, arc, 0)
                scatter_add(arrivals, matrices + target * states, state, total)
            else:
                total *= spread(alpha, space.shared, arc)
                add_all_lanes(arrivals, target * states, state, total)


@no_refcount
def _fill_delta(
    arcs: Arcs, chain: ChainArrays, table: Table, group: _Group, space: Workspace, output: Output
) -> None:
    delta, states, height = space.alpha, table.values.shape[2], height_of(space.alpha)
    keep = 1 if len(delta) == 2 else -1
    shifts, top = row_of(delta, 0.0), row_of(delta, 0.0)
    for t in range(1, group.most + 1):
        if t == 1 or chain.time_varying:
            _fetch_weights(arcs, chain, group, t, space, FORWARD, True)
        if t % STEPS_FOUND == 1:
            _find_rows(space.emitted, table.values, table.rows, group, t)
        tops, before = tile_of(delta, -math.inf), (t - 1) & keep
        for state in range(0, states, height):
            tile = tile_of(delta, -math.inf)
            if t > 1 or any_less(group.opens, 1.0):
                tile = _best_arrival(arcs, space, before, state)
            if t == 1:
                tile = if_less(0.0, group.opens, load_tile(delta, 0, state), tile)
            tile += look_up(delta, table.values, space.emitted, t - 1, state)
            if t > group.fewest:
                tile = if_less(group.last, float(t), load_tile(delta, before, state), tile)
            store(delta, t & keep, state, tile)
            tops = maximum(tops, tile)
        top = max_of_rows(tops)
        # A message's largest is 0.
        leeway = group.closes * DRIFT if t == group.most else row_of(delta, DRIFT)
        distance = maximum(top, 0.0 - top)
        if any_less(leeway, distance):
            shift = if_less(leeway, distance, if_less(-math.inf, top, top, 0.0), 0.0)
            shifts, top = shifts + shift, top - shift
            for state in range(0, states, height):
                store(delta, t & keep, state, load_tile(delta, t & keep, state) - shift)

    endings = tile_of(delta, -math.inf)
    for state in range(0, states, height):
        exits = load_tile(space.beta, _EXITS, state)
        endings = maximum(endings, load_tile(delta, group.most & keep, state) + exits)
    final = if_less(0.0, group.closes, max_of_rows(endings), top)
    put_row(output.scores, _seats(group, output), shifts + final)
    _keep_message(delta, group.most & keep, row_of(delta, 1.0), group, output.forward)


@no_refcount
def _best_arrival(arcs: Arcs, space: Workspace, step: int, state: int) -> Vector:
    """`_propagate`, with the best in place of the sum."""
    delta = space.alpha
    best, tile = tile_of(delta, -math.inf), np.uint64(state // height_of(delta))
    begin, end = _arcs_into(arcs, FORWARD, tile)
    # Adding by a multiplication by 1 uses other units of the processor than `maximum` does. The 1
    # is worked out, since LLVM would simplify a constant away. A lone lane waits less for an add.
    one = float(min(len(arcs.bounds), 1)) if lanes_of(delta) > 1 else 1.0
    if len(space.own):
        for arc in range(begin, end):
            source = load_row(delta, step, arcs.sources[arc])
            best = maximum(best, source + load_tile(space.own, arc, 0))
    else:
        for arc in range(begin, end):
            source = load_row(delta, step, arcs.sources[arc])
            best = maximum(best, multiply_add(source, one, spread(delta, space.shared, arc)))
    return best


@no_refcount
def _trace_back(
    chain: ChainArrays, group: _Group, space: Workspace, output: Output, path: Ints
) -> None:
    """No back-pointers were stored. Finding just the one that the path needs takes K additions a
    step, where keeping them all would double the K x K of the way forward.
    """
    delta, spare = space.alpha, space.beta
    states, height = chain.log_arrivals.shape[2], height_of(delta)
    current = row_of(delta, -1.0)
    for t in range(group.most, -1 if len(output.backward) else 0, -1):
        best, best_tile = tile_of(delta, -math.inf), tile_of(delta, 0.0)
        for state in range(0, states, height):
            onward = load_tile(spare, _JOINT, state)
            if t >= group.fewest:
                exits = load_tile(spare, _EXITS, state) * TIE_BREAK
                onward = if_less(float(t), group.last, onward, exits)
            tile = load_tile(delta, t, state) + onward
            best_tile = if_less(best, tile, float(state), best_tile)
            best = maximum(best, tile)
        candidates = 0.0 - best_tile - spread(delta, _PLACES_IN_TILE, 0)
        pointer = 0.0 - max_of_rows(if_less(best, max_of_rows(best), -math.inf, candidates))
        if t:
            put_row(path, _positions(group, t), pointer)
        # While the path stays in its state, the processor need not wait for the pointer.
        if any_less(pointer, current) or any_less(current, pointer) or chain.time_varying:
            current = pointer
            _fetch_arrivals(chain, group, max(t, 1), space, pointer)
    if len(output.backward):  # the chunk before must end in the state that this one came from
        for state in range(0, states, height):
            gap = spread(delta, _PLACES_IN_TILE, 0) + float(state) - current
            message = if_less(gap * gap, 0.5, 0.0, -math.inf)
            scatter(output.backward, group.chunks * states, state, message)


@no_refcount
def _has_one_tile(chain: ChainArrays, space: Workspace) -> bool:
    return bool(chain.entries.shape[1] <= height_of(space.alpha) and len(space.own) == 0)


@no_refcount
def _fetch_arrivals(
    chain: ChainArrays, group: _Group, t: int, space: Workspace, targets: Vector
) -> None:
    """Put the weights of the arcs into each lane's target at hand, ready to break ties."""
    spare, states = space.beta, chain.entries.shape[1]
    if _has_one_tile(chain, space):  # choosing among so few rows is quicker than a look-up
        weights = spread(spare, space.shared, states)
        for target in range(1, states):
            theirs = spread(spare, space.shared, states + target)
            weights = if_less(targets, float(target), weights, theirs)
        store(spare, _JOINT, 0, weights * TIE_BREAK)
        return
    rows = _matrices(chain, group, t) + as_indices(spare, targets) * states
    for state in range(0, states, height_of(spare)):
        store(spare, _JOINT, state, gather(chain.log_arrivals, rows, state) * TIE_BREAK)


# Seating chunks in the lanes


@no_refcount
def _named(given: Arguments) -> tuple[Arcs, ChainArrays, Table, ChunkArrays, Workspace, Output]:
    arcs, chain, table, chunks, space, output = given
    return (
        Arcs(*arcs),
        ChainArrays(*chain),
        Table(*table),
        ChunkArrays(*chunks),
        Workspace(*space),
        Output(*output),
    )


@no_refcount
def _seat(
    chain: ChainArrays,
    chunks: ChunkArrays,
    space: Workspace,
    output: Output,
    seat: int,
    impossible: float,
) -> _Group:
    """The group from this seat on, with its entries in `alpha[0]` and its exits at hand.

    Each chunk has a seat for each model. The states that pad a tile become `impossible`.
    """
    alpha, model_count, states = space.alpha, output.scores.shape[1], chain.entries.shape[1]
    wanted = lane_numbers(alpha) + seat
    seats = ranks = at_most(wanted, output.scores.size - 1)
    if model_count > 1:
        ranks = seats // model_count
    own, models = take(chunks.order, ranks), seats - ranks * model_count
    rows, opens, closes = models, row_of(alpha, 1.0), row_of(alpha, 1.0)
    if len(chunks.opens):
        rows, opens, closes = own, as_row(take(chunks.opens, own)), as_row(take(chunks.closes, own))
    for state in range(0, states, height_of(alpha)):
        numbers = spread(alpha, _PLACES_IN_TILE, 0) + float(state)
        entries = gather(chain.entries, rows * states, state)
        exits = gather(chain.exits, rows * states, state)
        store(alpha, 0, state, if_less(numbers, float(states), entries, impossible))
        store(space.beta, _EXITS, state, if_less(numbers, float(states), exits, impossible))
    firsts, lengths = take(chunks.firsts, own), take(chunks.lengths, own)
    counted = if_less(0.0, as_row(wanted - seats), 0.0, 1.0)
    fewest, most = lowest(lengths), highest(lengths)
    last = as_row(lengths)
    return _Group(own, models, firsts, lengths, last, fewest, most, opens, closes, counted)


@no_refcount
def _seats(group: _Group, output: Output) -> Indices:
    return group.chunks * output.scores.shape[1] + group.models


@no_refcount
def _positions(group: _Group, t: int) -> Indices:
    """Of step t, from 1. A lane that has finished stays at its last."""
    return group.firsts + at_most(group.lengths, t) - 1


@no_refcount
def _find_rows(found: Ints, array: Floats, rows: Ints, group: _Group, t: int) -> None:
    """For the block of steps that t is in."""
    before = (t - 1) & -STEPS_FOUND
    find_rows(found, array, rows, group.firsts + before, group.lengths - before, group.models)


@no_refcount
def _matrices(chain: ChainArrays, group: _Group, t: int) -> Indices:
    """Where each lane's matrix for the step into t begins."""
    states, matrices = chain.entries.shape[1], group.models
    if chain.time_varying:
        matrices = _positions(group, t) * chain.models + group.models
    return matrices * (states * states if len(chain.transitions) > 1 else 0)


@no_refcount
def _arcs_into(arcs: Arcs, direction: int, tile: np.uint64) -> tuple[np.uint64, np.uint64]:
    # Unsigned, or Numba would test every index for being negative.
    bounds = arcs.bounds[direction]
    return np.uint64(bounds[tile]), np.uint64(bounds[tile + np.uint64(1)])


@no_refcount
def _share_weights(
    arcs: Arcs, chain: ChainArrays, space: Workspace, direction: int, logs: bool
) -> None:
    """Lay the one matrix out in the order that `_propagate` reads it in."""
    states, height = chain.entries.shape[1], height_of(space.alpha)
    matrix = chain.log_arrivals[0] if logs else chain.transitions[0]
    for state in range(0, 0 if len(space.own) else states, height):
        begin, end = _arcs_into(arcs, direction, np.uint64(state // height))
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
def _fetch_weights(
    arcs: Arcs,
    chain: ChainArrays,
    group: _Group,
    t: int,
    space: Workspace,
    direction: int,
    logs: bool,
) -> None:
    """Like `_share_weights`, where each lane has a matrix of its own for the step into t."""
    if len(space.own) == 0:
        return
    states, height = chain.entries.shape[1], height_of(space.alpha)
    array, matrices = chain.log_arrivals if logs else chain.transitions, _matrices(chain, group, t)
    source_stride, stride = (1, states) if logs or direction == BACKWARD else (states, 1)
    for state in range(0, states, height):
        begin, end = _arcs_into(arcs, direction, np.uint64(state // height))
        for arc in range(begin, end):
            store(space.own, arc, 0, tile_of(space.own, -math.inf if logs else 0.0))
            for row in range(min(height, states - state)):
                cell = arcs.sources[arc] * source_stride + (state + row) * stride
                store(space.own, arc, row, take_row(array, matrices + cell))


@no_refcount
def _keep_message(
    trellis: Array, step: int, factor: Vector, group: _Group, messages: Floats
) -> None:
    states = messages.shape[1] if len(messages) else 0
    for state in range(0, states, height_of(trellis)):
        scatter(messages, group.chunks * states, state, load_tile(trellis, step, state) * factor)
