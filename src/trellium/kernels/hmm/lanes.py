"""The algorithms of `plain` again, in the vector lanes, where the speed is.

A *group* of chunks of similar length advances together, one in each lane, a tile of states at a
time. A chunk that has finished keeps its last values until the longest is done. With one lane, the
same code runs a lone sequence, with the vector across its states.

Forward and backward work on probabilities, rescaled by powers of two. That keeps the likeliest
state in range, but any other can underflow. A chunk in which a whole step comes near to that scores
NaN; `inference.underflow` has the other guard. Viterbi works on logarithms.
"""

import math
from typing import Any

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.hmm.groups import (
    EXITS,
    JOINT,
    RING,
    STATES_IN_TILE,
    STEPS_AT_A_TIME,
    Arguments,
    Group,
    Workspace,
    arcs_into,
    fetch_weights,
    find_block,
    keep_message,
    matrices_at,
    named,
    positions_at,
    seat_group,
    seats_of,
    share_weights,
)
from trellium.kernels.hmm.layout import (
    BACKWARD,
    DRIFT,
    FORWARD,
    TIE_BREAK,
    GraphArrays,
    Output,
    Sums,
    Table,
    TileArcs,
)
from trellium.kernels.hmm.simd import (
    STEPS_FOUND,
    Vector,
    add_all_lanes,
    add_to_rows,
    any_less,
    as_indices,
    exponent,
    gather,
    height_of,
    if_less,
    lanes_of,
    load_row,
    load_tile,
    log,
    look_up,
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
    take_row,
    tile_of,
)

_IN_RANGE = 2.0**128  # a step is rescaled once its total is this factor from 1
# Below these, a step's total or its sum of alpha times beta may have lost terms to underflow.
_SAFE_STEP = 1e-150
_SAFE_OVERLAP = 1e-250

Span = tuple[Vector, Vector]  # in each lane, a first state and the one after the last


@kernel
@no_refcount
def forward(arguments: Arguments, leak: float) -> None:
    """Score each chunk. The table is P(state | the observations so far).

    `leak` is added to every state at every step, for an upper bound.
    """
    arcs, graph, table, chunks, space, output = named(arguments)
    share_weights(arcs, graph, space, FORWARD, False)
    for seat in range(0, output.scores.size, lanes_of(space.alpha)):
        group = seat_group(graph, chunks, space, output, seat, 0.0)
        _fill_alpha(arcs, graph, table, group, space, output, leak)


@kernel
@no_refcount
def forward_backward(arguments: Arguments, unnamed_sums: tuple[Any, ...]) -> None:
    """Score each chunk, and find its posteriors and expected transitions."""
    arcs, graph, table, chunks, space, output = named(arguments)
    sums = Sums(*unnamed_sums)
    earliest = 0 if len(chunks.opens) else 1  # a part of a sequence goes back to its entry
    share_weights(arcs, graph, space, FORWARD, False)
    share_weights(arcs, graph, space, BACKWARD, False)
    for seat in range(0, output.scores.size, lanes_of(space.alpha)):
        group = seat_group(graph, chunks, space, output, seat, 0.0)
        score = _fill_alpha(arcs, graph, table, group, space, output, 0.0)
        _fill_beta(arcs, graph, table, group, space, output, sums, score, earliest)


@kernel
@no_refcount
def viterbi(arguments: Arguments, path: Ints) -> None:
    """Score each chunk's best path, which goes to `path` unless that is empty."""
    arcs, graph, table, chunks, space, output = named(arguments)
    share_weights(arcs, graph, space, FORWARD, True)
    if _has_one_tile(graph, space):
        share_weights(arcs, graph, space, BACKWARD, True)
    for seat in range(0, output.scores.size, lanes_of(space.alpha)):
        group = seat_group(graph, chunks, space, output, seat, -math.inf)
        _fill_delta(arcs, graph, table, group, space, output)
        if len(path):
            _trace_back(arcs, graph, group, space, output, path)


@no_refcount
def _fill_alpha(
    arcs: TileArcs,
    graph: GraphArrays,
    table: Table,
    group: Group,
    space: Workspace,
    output: Output,
    leak: float,
) -> Vector:
    """The forward recurrence. Returns each lane's score."""
    alpha = space.alpha
    states = table.values.shape[2]
    height = height_of(space.alpha)
    keep = 1 if len(alpha) == 2 else -1  # a mask for the step's number
    total = row_of(alpha, 1.0)
    step_total = row_of(alpha, 1.0)
    doublings = row_of(alpha, 0.0)
    for t in range(1, group.most + 1):
        if t == 1 or graph.time_varying:
            fetch_weights(arcs, graph, group, t, space, FORWARD, False)
        if t % STEPS_FOUND == 1:
            find_block(space.emitted, table.values, table.rows, group, t)
        totals = tile_of(alpha, 0.0)
        before = (t - 1) & keep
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
        previous = total
        total = sum_of_rows(totals)
        if len(output.scales):
            step_total = if_less(group.last, float(t), step_total, total / previous)
            positions = positions_at(group, t)
            put_row(output.scales, positions, step_total)
            for state in range(0, states, height):
                filtered = load_tile(alpha, t & keep, state) / total
                scatter(output.states, positions * states, state, filtered)
        if _out_of_range(total):
            doublings = if_less(total, _SAFE_STEP, math.nan, doublings + exponent(total))
            total *= _rescale(alpha, t & keep, states, total)

    endings = tile_of(alpha, 0.0)
    for state in range(0, states, height):
        exits = load_tile(space.beta, EXITS, state)
        endings = multiply_add(load_tile(alpha, group.most & keep, state), exits, endings)
    final = if_less(0.0, group.closes, sum_of_rows(endings), total)
    score = if_less(_SAFE_STEP, final, multiply_add(doublings, math.log(2), log(final)), math.nan)
    put_row(output.scores, seats_of(group, output), score)
    keep_message(alpha, group.most & keep, 1.0 / total, group, output.forward)
    return score


@no_refcount
def _fill_beta(
    arcs: TileArcs,
    graph: GraphArrays,
    table: Table,
    group: Group,
    space: Workspace,
    output: Output,
    sums: Sums,
    score: Vector,
    earliest: int,
) -> None:
    """The backward recurrence. `beta[t]` includes the emission at t, so that it mirrors alpha."""
    alpha = space.alpha
    beta = space.beta
    states = table.values.shape[2]
    height = height_of(alpha)
    steps_at_a_time = 1 if graph.time_varying else STEPS_AT_A_TIME
    weight = take_row(sums.weights, group.chunks) if len(sums.weights) else row_of(alpha, 1.0)
    total = row_of(alpha, 1.0)
    least_overlap = row_of(alpha, _SAFE_OVERLAP)
    summed = group.most
    for t in range(group.most, earliest - 1, -1):
        if t == group.most - 1 or graph.time_varying:
            fetch_weights(arcs, graph, group, t + 1, space, BACKWARD, False)
        if t and (t % STEPS_FOUND == 0 or t == group.most):
            find_block(space.emitted, table.values, table.rows, group, t)
            if len(sums.targets):
                find_block(space.targets, output.states, sums.targets, group, t)
        totals = tile_of(alpha, 0.0)
        overlaps = tile_of(alpha, 0.0)
        for state in range(0, states, height):
            future = tile_of(alpha, 0.0)
            if t < group.most:
                future = _propagate(arcs, space, BACKWARD, beta, (t + 1) & RING, state)
            if t >= group.fewest:
                future = if_less(float(t), group.last, future, load_tile(beta, EXITS, state))
            joint = load_tile(alpha, t, state) * future
            store(beta, JOINT, state, joint)
            overlaps += joint
            emitted = (
                look_up(alpha, table.values, space.emitted, t - 1, state)
                if t
                else tile_of(alpha, 1.0)
            )
            tile = future * emitted
            store(beta, t & RING, state, tile)
            totals += tile
        total = sum_of_rows(totals)
        overlap = sum_of_rows(overlaps)
        if t == 0:  # nothing leads to the start of a sequence
            overlap = if_less(0.0, group.opens, math.inf, overlap)
        score = if_less(overlap, least_overlap, math.nan, score)
        least_overlap = row_of(alpha, _SAFE_OVERLAP)
        if _out_of_range(total):  # which brings back no digits that were lost
            factor = _rescale(beta, t & RING, states, total)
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
                _add_xi(arcs, graph, group, t, summed, space, sums.arrivals)
                summed = t
    keep_message(beta, 0, 1.0 / total, group, output.backward)
    put_row(output.scores, seats_of(group, output), score)


@no_refcount
def _out_of_range(total: Vector) -> bool:
    return bool(any_less(total, 1 / _IN_RANGE) | any_less(_IN_RANGE, total))


@no_refcount
def _rescale(trellis: Array, step: int, states: int, total: Vector) -> Vector:
    """Multiply a step by a power of two, which rounds nothing. Returns that factor."""
    factor = rescaler(total)
    for state in range(0, states, height_of(trellis)):
        store(trellis, step, state, load_tile(trellis, step, state) * factor)
    return factor


@no_refcount
def _propagate(
    arcs: TileArcs, space: Workspace, direction: int, trellis: Array, step: int, state: int
) -> Vector:
    """One tile of the product of `trellis[step]` and the transition matrix."""
    total = tile_of(trellis, 0.0)
    tile = np.uint64(state // height_of(trellis))
    begin, end = arcs_into(arcs, direction, tile)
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
    group: Group,
    t: int,
    share: Vector,
    states: int,
    space: Workspace,
    output: Output,
    sums: Sums,
) -> None:
    """Write out or add up step t's posteriors, which are the joint probabilities times `share`."""
    beta = space.beta
    counted = share * group.counted
    for state in range(0, states, height_of(beta)):
        joint = load_tile(beta, JOINT, state)
        if len(sums.targets):
            inside = if_less(group.last, float(t), 0.0, counted)
            add_to_rows(output.states, space.targets, t - 1, state, joint * inside)
        elif len(output.states):
            rows = positions_at(group, t) * output.states.shape[1] + group.models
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
    arcs: TileArcs,
    graph: GraphArrays,
    group: Group,
    begin: int,
    end: int,
    space: Workspace,
    arrivals: Floats,
) -> None:
    """Count the steps from `begin` to `end`. Alpha has been divided by the overlap already."""
    alpha = space.alpha
    states = arrivals.shape[2]
    height = height_of(space.alpha)
    matrices = matrices_at(graph, group, end)
    for state in range(0, states, height):
        first_arc, last_arc = arcs_into(arcs, BACKWARD, np.uint64(state // height))
        for arc in range(first_arc, last_arc):
            target = arcs.sources[arc]
            total = tile_of(alpha, 0.0)
            for t in range(begin, end):
                ahead = load_row(space.beta, (t + 1) & RING, target)
                total = multiply_add(ahead, load_tile(alpha, t, state), total)
            if len(space.own):
                total *= load_tile(space.own, arc, 0)
                scatter_add(arrivals, matrices + target * states, state, total)
            else:
                total *= spread(alpha, space.shared, arc)
                add_all_lanes(arrivals, target * states, state, total)


@no_refcount
def _fill_delta(
    arcs: TileArcs, graph: GraphArrays, table: Table, group: Group, space: Workspace, output: Output
) -> None:
    """Viterbi's recurrence."""
    delta = space.alpha
    states = table.values.shape[2]
    height = height_of(space.alpha)
    keep = 1 if len(delta) == 2 else -1
    shifts = row_of(delta, 0.0)
    top = row_of(delta, 0.0)
    for t in range(1, group.most + 1):
        if t == 1 or graph.time_varying:
            fetch_weights(arcs, graph, group, t, space, FORWARD, True)
        if t % STEPS_FOUND == 1:
            find_block(space.emitted, table.values, table.rows, group, t)
        top = row_of(delta, -math.inf)
        before = (t - 1) & keep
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
            top = maximum(top, max_of_rows(tile))
        # A message's largest is 0.
        leeway = group.closes * DRIFT if t == group.most else row_of(delta, DRIFT)
        distance = maximum(top, 0.0 - top)
        if any_less(leeway, distance):
            shift = if_less(leeway, distance, if_less(-math.inf, top, top, 0.0), 0.0)
            shifts = shifts + shift
            top = top - shift
            for state in range(0, states, height):
                store(delta, t & keep, state, load_tile(delta, t & keep, state) - shift)

    endings = tile_of(delta, -math.inf)
    for state in range(0, states, height):
        exits = load_tile(space.beta, EXITS, state)
        endings = maximum(endings, load_tile(delta, group.most & keep, state) + exits)
    final = if_less(0.0, group.closes, max_of_rows(endings), top)
    put_row(output.scores, seats_of(group, output), shifts + final)
    keep_message(delta, group.most & keep, row_of(delta, 1.0), group, output.forward)


@no_refcount
def _best_arrival(arcs: TileArcs, space: Workspace, step: int, state: int) -> Vector:
    """`_propagate`, with the best in place of the sum."""
    delta = space.alpha
    best = tile_of(delta, -math.inf)
    tile = np.uint64(state // height_of(delta))
    begin, end = arcs_into(arcs, FORWARD, tile)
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
    arcs: TileArcs, graph: GraphArrays, group: Group, space: Workspace, output: Output, path: Ints
) -> None:
    """Fill in the `path`, from the last step back.

    No back-pointers were stored. Finding just the one that the path needs takes K additions a
    step, where keeping them all would double the K x K of the way forward.
    """
    delta = space.alpha
    spare = space.beta
    states = graph.log_arrivals.shape[2]
    height = height_of(delta)
    current = row_of(delta, -1.0)
    span = row_of(delta, 0.0), row_of(delta, float(states))
    for t in range(group.most, -1 if len(output.backward) else 0, -1):
        best = tile_of(delta, -math.inf)
        best_tile = tile_of(delta, 0.0)
        for state in range(0, states, height):
            if _out_of_reach(arcs, span, state, height):
                continue
            onward = load_tile(spare, JOINT, state)
            if t >= group.fewest:
                exits = load_tile(spare, EXITS, state) * TIE_BREAK
                onward = if_less(float(t), group.last, onward, exits)
            tile = load_tile(delta, t, state) + onward
            best_tile = if_less(best, tile, float(state), best_tile)
            best = maximum(best, tile)
        candidates = 0.0 - best_tile - spread(delta, STATES_IN_TILE, 0)
        pointer = 0.0 - max_of_rows(if_less(best, max_of_rows(best), -math.inf, candidates))
        if t:
            put_row(path, positions_at(group, t), pointer)
        # While the path stays in its state, the processor need not wait for the pointer.
        if any_less(pointer, current) or any_less(current, pointer) or graph.time_varying:
            current = pointer
            if arcs.spans.size and t <= group.fewest:  # until then, a lane may end anywhere
                targets = as_indices(delta, pointer)
                span = take_row(arcs.spans, targets), take_row(arcs.spans, targets + states)
            _fetch_arrivals(arcs, graph, group, max(t, 1), space, pointer, span)
    if len(output.backward):  # the chunk before must end in the state that this one came from
        for state in range(0, states, height):
            gap = spread(delta, STATES_IN_TILE, 0) + float(state) - current
            message = if_less(gap * gap, 0.5, 0.0, -math.inf)
            scatter(output.backward, group.chunks * states, state, message)


@no_refcount
def _out_of_reach(arcs: TileArcs, span: Span, state: int, height: int) -> bool:
    """Whether no lane's path can have come from this tile, as most cannot in a banded chain."""
    if arcs.spans.size == 0:
        return False
    begin, end = span
    return not any_less(maximum(begin - float(state + height), float(state) - end), 0.0)


@no_refcount
def _has_one_tile(graph: GraphArrays, space: Workspace) -> bool:
    return bool(graph.entries.shape[1] <= height_of(space.alpha) and len(space.own) == 0)


@no_refcount
def _fetch_arrivals(
    arcs: TileArcs,
    graph: GraphArrays,
    group: Group,
    t: int,
    space: Workspace,
    targets: Vector,
    span: Span,
) -> None:
    """Put the weights of the arcs into each lane's target at hand, ready to break ties."""
    spare = space.beta
    states = graph.entries.shape[1]
    if _has_one_tile(graph, space):  # choosing among so few rows is quicker than a look-up
        weights = spread(spare, space.shared, states)
        for target in range(1, states):
            theirs = spread(spare, space.shared, states + target)
            weights = if_less(targets, float(target), weights, theirs)
        store(spare, JOINT, 0, weights * TIE_BREAK)
        return
    rows = matrices_at(graph, group, t) + as_indices(spare, targets) * states
    for state in range(0, states, height_of(spare)):
        if not _out_of_reach(arcs, span, state, height_of(spare)):
            store(spare, JOINT, state, gather(graph.log_arrivals, rows, state) * TIE_BREAK)
