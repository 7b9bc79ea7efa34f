"""Viterbi and the forward pass of one sequence on a large graph, with a state in each lane.

Where the states are numbered along the graph, the arcs into neighbours come from neighbours. Such
a band of arcs is taken in one step. And only a span of the states is worked out for each row: those
that can be reached from the chunk's entry and, for Viterbi, lead to where the path must go.

All is in logarithms. The rows of `delta` are of whole blocks, and a band may read a little beyond
either end of one, where its weights are -inf.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.hmm import plain, simd
from trellium.kernels.hmm.layout import (
    BLOCK,
    Arcs,
    Bands,
    ChunkArrays,
    GraphArrays,
    Output,
    Sums,
    Table,
)
from trellium.kernels.hmm.plain import Run
from trellium.kernels.hmm.simd import LANES
from trellium.kernels.hmm.tiny import LOG_SMALLEST, NEGLIGIBLE, ZERO

_FINITE = -1e300  # in place of -inf, where that is to be subtracted


@kernel
@no_refcount
def viterbi(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    chunks: ChunkArrays,
    output: Output,
    bands: Bands,
    delta: Floats,
    checkpoints: Floats,
    cone: Ints,
    left: Ints,
    spans: Ints,
    path: Ints,
) -> None:
    """As `plain.viterbi`, but without a `path` it only sends the forward messages.

    A part's score is what its own stretch of the path adds. The path is traced back a leg at a
    time, each of as many steps as `delta` has room for, from one of the `checkpoints`.
    Row n of the `cone` is the span of the states that can end a sequence within n steps, and each
    chunk has so many steps `left` after it. `spans` is room for each row's.
    """
    states = len(arcs.states)
    leg = len(delta) - 1
    for chunk in range(len(output.scores)):
        run = plain.run_of(graph, chunks, chunk)
        entry = graph.entries[run.boundary]
        leaving = graph.exits[run.boundary]
        last_leg = (run.length - 1) // leg
        steps = last_leg * leg if len(path) else run.length
        if steps:
            needed = cone[min(left[chunk], len(cone) - 1)]
            low, high = _span_of(leaving) if len(path) else (needed[0], needed[1])
            _widen(bands.reach[1], low, high, spans[: run.length + 1][::-1])
            low, high = _span_of(entry)
            _enter(run, entry, delta)
            for t in range(steps + 1):
                now = t % 2
                low, high = _onward(bands.reach[0], low, high, t > 0)
                begin = max(low, spans[t, 0])
                end = min(high, spans[t, 1])
                if t or run.opens:
                    _step(arcs, graph, table, run, bands, t, begin, end, delta, now, 1 - now, False)
                if len(path) and t and t % leg == 0:
                    _copy(delta[now], checkpoints[t // leg - 1], spans[t, 0], spans[t, 1])
        if not len(path):
            _copy(delta[steps % 2], output.forward[chunk], 0, states)
            continue

        best = ZERO
        state = -1
        low, high = _span_of(leaving)
        for number in range(last_leg, -1, -1):
            first = run.first + number * leg
            length = min(leg, run.length - number * leg)
            opens = run.opens and number == 0
            part = Run(chunk, 0, first, length, opens, False, run.boundary, 0, 0)
            _widen(bands.reach[1], low, high, spans[: length + 1][::-1])
            if number:
                _copy(checkpoints[number - 1], delta[0], spans[0, 0], spans[0, 1])
            else:
                _enter(run, entry, delta)
            for t in range(0 if opens else 1, length + 1):
                begin = spans[t, 0]
                end = spans[t, 1]
                _step(arcs, graph, table, part, bands, t, begin, end, delta, t, t - 1, False)
            if number == last_leg:
                for last in range(low, high):
                    best = max(best, delta[length, last] + leaving[last])
                state = plain.back_pointer(arcs.states, leaving, low, high, delta[length])
            state = plain.trace_back(arcs, graph, part, delta, state, path)
            if state < 0:
                break
            low = state
            high = state + 1
        output.scores[chunk, 0] = best if run.opens or state < 0 else best - entry[state]
        for origin in range(output.backward.shape[1]):
            output.backward[chunk, origin] = 0.0 if origin == state else ZERO


@kernel
@no_refcount
def forward(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    chunks: ChunkArrays,
    output: Output,
    bands: Bands,
    delta: Floats,
    alpha: Floats,
    terms: Floats,
) -> None:
    """As `plain.forward`, without the tables."""
    for chunk in range(len(output.scores)):
        run = plain.run_of(graph, chunks, chunk)
        _fill_alpha(arcs, graph, table, run, output, alpha, terms, bands, delta)
        if len(output.forward):
            _copy(delta[run.length % 2], output.forward[chunk], 0, len(arcs.states))


@kernel
@no_refcount
def forward_backward(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    chunks: ChunkArrays,
    output: Output,
    bands: Bands,
    delta: Floats,
    alpha: Floats,
    terms: Floats,
    gamma: Floats,
    sums: Sums,
) -> None:
    """As `plain.forward_backward`, whose way back skips the states that have no posterior."""
    for chunk in range(len(output.scores)):
        run = plain.run_of(graph, chunks, chunk)
        total = _fill_alpha(arcs, graph, table, run, output, alpha, terms, bands, delta)
        plain.fill_gamma(arcs, graph, run, output, alpha, terms, total, gamma, sums)


@kernel
@no_refcount
def fill_cone(bands: Bands, log_end: Floats, cone: Ints) -> None:
    """Row n gets the span of the states that can end a sequence within n steps."""
    low, high = _span_of(log_end)
    _widen(bands.reach[1], low, high, cone)


@no_refcount
def _span_of(logs: Floats) -> tuple[int, int]:
    """From the first that is above -inf to the last, which is at least one state."""
    low = 0
    high = len(logs)
    while low + 1 < high and logs[low] == ZERO:
        low += 1
    while low + 1 < high and logs[high - 1] == ZERO:
        high -= 1
    return low, high


@no_refcount
def _widen(reach: Ints, low: int, high: int, spans: Ints) -> None:
    """Fill the `spans` from this one on, each wider by a step."""
    for t in range(len(spans)):
        low, high = _onward(reach, low, high, t > 0)
        spans[t, 0] = low
        spans[t, 1] = high


@no_refcount
def _onward(reach: Ints, low: int, high: int, steps: bool) -> tuple[int, int]:
    """A span, wider by any silent states that it leads to, and first by one arc if it `steps`."""
    if steps:
        low = reach[0, 0, low]
        high = reach[0, 1, high - 1]
    while reach[1, 0, low] < low or reach[1, 1, high - 1] > high:
        low = reach[1, 0, low]
        high = reach[1, 1, high - 1]
    return low, high


@no_refcount
def _copy(source: Floats, target: Floats, low: int, high: int) -> None:
    stretch = source[low:high]
    room = target[low:high]
    for state in range(len(stretch)):
        room[state] = stretch[state]


@no_refcount
def _enter(run: Run, entry: Floats, delta: Floats) -> None:
    for state in range(delta.shape[1]):
        delta[0, state] = ZERO
        delta[1, state] = ZERO
    _copy(entry, delta[0], 0, 0 if run.opens else len(entry))


@no_refcount
def _fill_alpha(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    run: Run,
    output: Output,
    alpha: Floats,
    terms: Floats,
    bands: Bands,
    delta: Floats,
) -> float:
    """As in `plain`, but an `alpha` of one row gets only the last, which alone sums to 1."""
    entry = graph.entries[run.boundary]
    _enter(run, entry, delta)
    low, high = _span_of(entry)
    reach = bands.reach[0]
    score = 0.0
    for t in range(run.length + 1):
        now = t % 2
        low, high = _onward(reach, low, high, t > 0)
        if t or run.opens:
            _step(arcs, graph, table, run, bands, t, low, high, delta, now, 1 - now, True)
        if t:
            shift = _largest(delta, now, low, high)
            if t == run.length:
                shift = _log_total(arcs.order[: arcs.emitting], delta[now])
            for first in range(low - low % LANES, high if shift > ZERO else 0, LANES):
                simd.store_lanes(delta, now, first, simd.load_lanes(delta, now, first) - shift)
            score += shift
        if len(alpha) > 1 or t == run.length:
            for first in range(0, len(entry), LANES):
                row = simd.load_lanes(delta, now, first)
                if simd.any_less(LOG_SMALLEST, row):
                    row = simd.if_less(LOG_SMALLEST, row, simd.exp(row), row)
                simd.store_lanes(alpha, t % len(alpha), first, row)
    return plain.close(arcs, graph, run, output, alpha[run.length % len(alpha)], terms, score)


@no_refcount
def _largest(delta: Floats, row: int, low: int, high: int) -> float:
    tops = simd.load_lanes(delta, row, low - low % LANES)
    for first in range(low - low % LANES, high, LANES):
        tops = simd.maximum(tops, simd.load_lanes(delta, row, first))
    top: float = simd.max_of_lanes(tops)
    return top


@no_refcount
def _log_total(states: Ints, logs: Floats) -> float:
    top = ZERO
    for state in states:
        top = max(top, logs[state])
    total = 0.0
    for state in states:
        if logs[state] - top > NEGLIGIBLE:
            total += math.exp(logs[state] - top)
    return top + math.log(total) if total else ZERO


@no_refcount
def _step(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    run: Run,
    bands: Bands,
    t: int,
    low: int,
    high: int,
    delta: Floats,
    now: int,
    before: int,
    summing: bool,
) -> None:
    """Row `now` of `delta` for step t, from `low` up to `high`: the best ways, or their sums."""
    entry = graph.entries[run.boundary]
    starts = run.opens and t == 1
    emissions = table.values[table.rows[run.first + t - 1], 0] if t else entry
    for first in range(low - low % LANES, high if t else 0, LANES):
        block = np.uint64(first // BLOCK)  # unsigned indices are quicker
        lane = first % BLOCK
        listed = simd.load_lanes(bands.weights, len(bands.weights) - 1, 0)
        if starts or (len(bands.logs) and bands.bounds[first] < bands.bounds[first + LANES]):
            simd.store_lanes(delta, now, first, listed)
            _copy(entry, delta[now], first, first + LANES if starts else first)
            for arc in range(bands.bounds[first], bands.bounds[first + LANES]):
                way = delta[before, bands.sources[arc]] + bands.logs[arc]
                target = bands.targets[arc]
                delta[now, target] = _joined(delta[now, target], way, summing)
            listed = simd.load_lanes(delta, now, first)
        best = listed
        for band in range(bands.blocks[block], bands.blocks[block + np.uint64(1)]):
            ways = _ways(bands, band, lane, delta, before)
            best = simd.if_less(best, ways, ways, best)
        emission = simd.pick_lanes(emissions, bands.columns, first)
        if summing:  # and the table is then of probabilities, as `tiny` keeps them
            unit = simd.maximum(best, _FINITE)
            total = simd.exp(listed - unit) if simd.any_less(ZERO, listed) else unit * 0.0
            for band in range(bands.blocks[block], bands.blocks[block + np.uint64(1)]):
                ways = _ways(bands, band, lane, delta, before)
                ways = simd.if_less(ZERO, ways, ways, ZERO)  # an overhang may read NaN
                total = total + simd.exp(ways - unit)
            best = best + simd.log(total * simd.if_less(0.0, emission, emission, 1.0))
            emission = simd.if_less(0.0, emission, 0.0, simd.if_less(emission, 0.0, emission, ZERO))
        simd.store_lanes(delta, now, first, best + emission)
    logs = graph.log_arrivals[0]
    for state in arcs.order[arcs.emitting :]:
        if low <= state < high:
            value = ZERO if t else entry[state]
            for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
                value = _joined(value, delta[now, arcs.sources[arc]] + logs[arc], summing)
            delta[now, state] = value
        elif starts:  # which the lanes gave its start
            delta[now, state] = ZERO


@no_refcount
def _ways(bands: Bands, band: int, lane: int, delta: Floats, row: int) -> simd.Vector:
    sources = simd.load_lanes(delta, row, bands.origins[band] + lane)
    return sources + simd.load_lanes(bands.weights, band, lane)


@no_refcount
def _joined(left: float, right: float, summing: bool) -> float:
    """The larger of two logarithms, or the logarithm of the sum."""
    larger = right if right > left else left
    if summing and -abs(left - right) > NEGLIGIBLE:
        return larger + math.log1p(math.exp(-abs(left - right)))
    return larger
