"""Viterbi on a large graph, in loops that the compiler turns into vector instructions.

Arcs that move on by the same number of states form a diagonal of the matrix, which is taken in one
sweep. And only a span of the states is worked out at each step: those that can be reached from the
chunk's entry and can still end in time or, once its last state is known, those that lead there. In
an alignment, the second pass over a chunk then costs next to nothing.
"""

import math
from typing import NamedTuple

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.hmm.layout import Arcs, ChunkArrays, GraphArrays, Output, Table
from trellium.kernels.hmm.plain import Run, best_way, run_of, trace_back

_BLOCK = 768  # states, whose sweeps stay in the first cache


class Bands(NamedTuple):
    """The arcs into a graph's emitting states: some on diagonals, and the rest in a list."""

    diagonals: Ints  # D x 4: target less source, first target, last + 1, and first of the `cells`
    cells: Floats  # the diagonals' logarithms in turn, which are -inf where there is no arc
    bounds: Ints  # of the rest, which are laid out as `Arcs` are
    sources: Ints
    targets: Ints
    logs: Floats
    columns: Ints  # as in `Arcs`, but 0 for a silent state
    reach: Ints
    """2 x 2 x 2 x K: onwards or back; by any arc, or one into a silent state; and then the lowest
    state that those from k up lead to, or the highest + 1 for those up to k."""


@kernel
@no_refcount
def viterbi(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    chunks: ChunkArrays,
    output: Output,
    bands: Bands,
    cone: Ints,
    left: Ints,
    delta: Floats,
    spans: Ints,
    path: Ints,
) -> None:
    """As `plain.viterbi`, but without a `path` it only sends the forward messages.

    A part's score is what its own stretch of the path adds. `spans` is room for each row's.
    Row n of the `cone` is the span of the states that can end a sequence within n steps, and each
    chunk has so many steps `left` after it.
    """
    for chunk in range(len(output.scores)):
        run = run_of(graph, chunks, chunk)
        entry = graph.entries[run.boundary]
        leaving = graph.exits[run.boundary]
        if len(path):
            _find_spans(bands.reach[1], leaving, spans[: run.length + 1][::-1])
        else:
            _find_spans(bands.reach[0], entry, spans[: run.length + 1])
            for t in range(run.length + 1):
                in_time = cone[min(left[chunk] + run.length - t, len(cone) - 1)]
                spans[t, 0] = max(spans[t, 0], in_time[0])
                spans[t, 1] = min(spans[t, 1], in_time[1])
        _fill_delta(arcs, graph, table, run, bands, spans, delta)
        last = delta[run.length % len(delta)]
        if not len(path):
            for state in range(len(last)):
                output.forward[chunk, state] = last[state]
            continue
        best = -math.inf
        for state in range(len(last)):
            if spans[run.length, 0] <= state < spans[run.length, 1]:
                best = max(best, last[state] + leaving[state])
        origin = trace_back(arcs, graph, run, delta, path) if best > -math.inf else -1
        output.scores[chunk, 0] = best if run.opens or origin < 0 else best - entry[origin]
        for state in range(output.backward.shape[1]):
            output.backward[chunk, state] = 0.0 if state == origin else -math.inf


@kernel
@no_refcount
def fill_cone(bands: Bands, log_end: Floats, cone: Ints) -> None:
    _find_spans(bands.reach[1], log_end, cone)


@no_refcount
def _find_spans(reach: Ints, logs: Floats, spans: Ints) -> None:
    """Around the states whose `logs` are above -inf, and then wider by a step each time."""
    low = 0
    high = len(logs)
    while low + 1 < high and logs[low] == -math.inf:
        low += 1
    while low + 1 < high and logs[high - 1] == -math.inf:
        high -= 1
    for t in range(len(spans)):
        if t:
            low, high = reach[0, 0, low], reach[0, 1, high - 1]
        while reach[1, 0, low] < low or reach[1, 1, high - 1] > high:
            low, high = reach[1, 0, low], reach[1, 1, high - 1]
        spans[t, 0] = low
        spans[t, 1] = high


@no_refcount
def _fill_delta(
    arcs: Arcs, graph: GraphArrays, table: Table, run: Run, bands: Bands, spans: Ints, delta: Floats
) -> None:
    entry = graph.entries[run.boundary]
    for state in range(len(entry)):
        delta[0, state] = -math.inf if run.opens else entry[state]
        delta[1, state] = -math.inf
    for t in range(0 if run.opens else 1, run.length + 1):
        now = delta[t % len(delta)]
        before = delta[(t - 1) % len(delta)]
        low = spans[t, 0]
        high = spans[t, 1]
        for first in range(low, high if t else low, _BLOCK):
            stop = min(first + _BLOCK, high)
            block = now[first:stop]
            for index in range(len(block)):
                block[index] = -math.inf
            if run.opens and t == 1:
                for state in range(first, stop):
                    now[state] = entry[state]
            _arrive(bands, before, now, first, stop)
            emissions = table.values[table.rows[run.first + t - 1], 0]
            columns = bands.columns[first:stop]
            for index in range(len(block)):
                block[index] += emissions[columns[index]]
        for state in arcs.order[arcs.emitting :]:
            if low <= state < high:
                start = entry[state] if t == 0 else -math.inf
                now[state] = best_way(arcs, graph.log_arrivals[0], state, now, start)


@no_refcount
def _arrive(bands: Bands, before: Floats, now: Floats, first: int, stop: int) -> None:
    """Raise each state from `first` up to `stop` to its best way in."""
    for diagonal in bands.diagonals:
        begin = max(first, diagonal[1])
        end = min(stop, diagonal[2])
        if begin < end:
            best = now[begin:end]
            sources = before[begin - diagonal[0] :]
            logs = bands.cells[diagonal[3] + begin - diagonal[1] :]
            for index in range(len(best)):
                way = sources[index] + logs[index]
                best[index] = way if way > best[index] else best[index]
    for arc in range(bands.bounds[first], bands.bounds[stop]):
        way = before[bands.sources[arc]] + bands.logs[arc]
        known = now[bands.targets[arc]]
        now[bands.targets[arc]] = way if way > known else known
