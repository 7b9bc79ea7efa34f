"""The forward, backward and Viterbi algorithms, to be read beside Rabiner (1989).

They take one chunk and one model at a time, on any graph. They use his scaling (section V.A) with
the arithmetic of `tiny`, so that nothing can underflow. They are quick to compile, small jobs run
them as plain Python, and they redo whatever the lanes cannot vouch for.

Row t of a trellis has the states that emit the chunk's observation t, counted from 1, and the
silent states that follow it. Row 0 is the chunk's entry. A trellis of two rows keeps the latest.
"""

import math
from typing import NamedTuple

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, lean
from trellium.kernels.hmm.layout import (
    DRIFT,
    TIE_BREAK,
    Arcs,
    ChunkArrays,
    GraphArrays,
    Output,
    Sums,
    Table,
)
from trellium.kernels.hmm.tiny import ZERO, from_log, over, plus, times, to_log


class Precision(NamedTuple):
    """Which terms of a sum may be taken for zero."""

    least_sum: float  # beside one above this, those that are kept as logarithms
    log_share: float  # and those whose share of the largest is below this


# Where only the sum is wanted; and where each term is, as a posterior that may be very small.
_FOR_THE_SUM = Precision(1e-220, -50.0)
_FOR_EACH_TERM = Precision(1e-50, -745.2)


class Run(NamedTuple):
    """One chunk under one model."""

    chunk: int
    model: int
    first: int  # the position of its first observation
    length: int
    opens: bool  # whether it begins its sequence
    closes: bool
    boundary: int  # its row of the entries and exits
    matrix: int  # the row of the transitions that leads into step t is `matrix + t * stride`
    stride: int


@kernel
@lean
def forward(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    chunks: ChunkArrays,
    output: Output,
    alpha: Floats,
    terms: Floats,
) -> None:
    """Score each chunk. The table is the logarithm of the scaled alpha."""
    for number in range(output.scores.size):
        run = run_of(graph, chunks, number)
        _fill_alpha(arcs, graph, table, run, output, alpha, terms)
        for t in range(run.length if len(output.states) else 0):
            for state in range(len(arcs.states)):
                output.states[run.first + t, run.model, state] = to_log(alpha[t + 1, state])
        for state in range(output.forward.shape[1]):
            output.forward[run.chunk, state] = to_log(alpha[run.length % len(alpha), state])


@kernel
@lean
def forward_backward(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    chunks: ChunkArrays,
    output: Output,
    alpha: Floats,
    terms: Floats,
    gamma: Floats,
    sums: Sums,
) -> None:
    """Score each chunk, and add up gamma, the posteriors, and xi, the expected transitions.

    Here a part's exit and its backward message are the logarithms of gamma, not of beta.
    """
    for number in range(output.scores.size):
        run = run_of(graph, chunks, number)
        total = _fill_alpha(arcs, graph, table, run, output, alpha, terms)
        fill_gamma(arcs, graph, run, output, alpha, terms, total, gamma, sums)


@kernel
@lean
def viterbi(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    chunks: ChunkArrays,
    output: Output,
    delta: Floats,
    path: Ints,
) -> None:
    """Score each chunk's best path, whose emitting states go to `path` unless that is empty."""
    for number in range(output.scores.size):
        run = run_of(graph, chunks, number)
        _fill_delta(arcs, graph, table, run, output, delta)
        for t in range(run.length if len(output.states) else 0):
            for state in range(len(arcs.states)):
                output.states[run.first + t, run.model, state] = delta[t + 1, state]
        for state in range(output.forward.shape[1]):
            output.forward[run.chunk, state] = delta[run.length % len(delta), state]
        if len(path):
            leaving = graph.exits[run.boundary]
            last = back_pointer(arcs.states, leaving, 0, len(leaving), delta[run.length])
            origin = trace_back(arcs, graph, run, delta, last, path)
            for state in range(output.backward.shape[1]):  # the chunk before must end there
                output.backward[run.chunk, state] = 0.0 if state == origin else -math.inf


@kernel
@lean
def backward(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    chunks: ChunkArrays,
    output: Output,
    ahead: Floats,
    terms: Floats,
) -> None:
    """Score each whole sequence from its end. The table is the logarithm of beta, not scaled.

    The graph is reversed, so its arcs lead back in time, and its entries are the weights of ending.
    `ahead` is the scaled beta together with the emission, and beta itself for a silent state.
    """
    states = len(arcs.states)
    for number in range(output.scores.size):
        run = run_of(graph, chunks, number)
        score = 0.0
        for state in range(states):
            ahead[1 - run.length % 2, state] = ZERO
        for t in range(run.length, -1, -1):
            position = run.first + t - 1
            matrix = run.matrix + min(t + 1, run.length) * run.stride
            later = ahead[1 - t % 2]
            total = ZERO
            for rank in range(arcs.emitting - states, arcs.emitting if t else 0):
                state = arcs.order[rank]  # the silent ones first
                end = graph.entries[0, state] if t == run.length else ZERO
                ways, unit = _weigh(arcs, graph, matrix, state, later, end, terms, _FOR_THE_SUM)
                beta = from_log(to_log(ways) + unit) if unit else ways
                if t:
                    output.states[position, 0, state] = to_log(beta) + score
                if rank < 0:
                    later[state] = beta
                else:
                    emission = table.values[table.rows[position], 0, arcs.columns[state]]
                    ahead[t % 2, state] = times(beta, emission)
                    total = plus(total, ahead[t % 2, state])
            if t:
                log_total = to_log(total)
                for state in arcs.order[: arcs.emitting]:
                    ahead[t % 2, state] = over(ahead[t % 2, state], total, log_total)
                score += log_total
        total, unit = _weigh_logs(
            arcs.states, graph.exits[0], 0, states, ahead[1], ZERO, terms, _FOR_THE_SUM
        )
        output.scores[run.chunk, 0] = score + unit + to_log(total)


@lean
def run_of(graph: GraphArrays, chunks: ChunkArrays, number: int) -> Run:
    chunk = number // graph.models
    model = number % graph.models
    first = chunks.firsts[chunk]
    whole = len(chunks.opens) == 0
    opens = whole or chunks.opens[chunk] == 1
    closes = whole or chunks.closes[chunk] == 1
    stride = graph.models if graph.time_varying else 0
    matrix = (first - 1) * stride + (model if len(graph.transitions) > 1 else 0)
    boundary = model if whole else chunk
    return Run(chunk, model, first, chunks.lengths[chunk], opens, closes, boundary, matrix, stride)


@lean
def _fill_alpha(
    arcs: Arcs,
    graph: GraphArrays,
    table: Table,
    run: Run,
    output: Output,
    alpha: Floats,
    terms: Floats,
) -> float:
    """The forward recurrence. Returns what `close` does."""
    states = len(arcs.states)
    entry = graph.entries[run.boundary]
    now = alpha[0]
    for state in range(states):
        now[state] = ZERO if run.opens else from_log(entry[state])
    score = 0.0
    for t in range(0 if run.opens else 1, run.length + 1):
        position = run.first + t - 1
        matrix = run.matrix + t * run.stride
        before = now
        now = alpha[t % len(alpha)]
        scale = ZERO
        for rank in range(0 if t else arcs.emitting, states):
            state = arcs.order[rank]
            emits = rank < arcs.emitting
            start = entry[state] if run.opens and t == (1 if emits else 0) else ZERO
            sources = before if emits else now
            value, unit = _weigh(arcs, graph, matrix, state, sources, start, terms, _FOR_THE_SUM)
            if unit:
                value = from_log(to_log(value) + unit)
            if emits:
                emission = table.values[table.rows[position], run.model, arcs.columns[state]]
                value = times(value, emission)
                scale = plus(scale, value)
            now[state] = value
        if t:
            log_scale = to_log(scale)
            for state in range(states):
                now[state] = over(now[state], scale, log_scale)
            score += log_scale
            if len(output.scales):
                output.scales[position] = log_scale
    return close(arcs, graph, run, output, now, terms, score)


@lean
def close(
    arcs: Arcs,
    graph: GraphArrays,
    run: Run,
    output: Output,
    last: Floats,
    terms: Floats,
    score: float,
) -> float:
    """Give the chunk its `score`, with that of ending after the `last` alpha if it does.

    Then `terms` are left in proportion to the chances of ending in each state. Returns their sum.
    """
    total = 0.0
    if run.closes:
        ends = graph.exits[run.boundary]
        total, unit = _weigh_logs(
            arcs.states, ends, 0, len(last), last, ZERO, terms, _FOR_EACH_TERM
        )
        score += unit + to_log(total)
    output.scores[run.chunk, run.model] = score
    return total


@lean
def fill_gamma(
    arcs: Arcs,
    graph: GraphArrays,
    run: Run,
    output: Output,
    alpha: Floats,
    terms: Floats,
    total: float,
    gamma: Floats,
    sums: Sums,
) -> None:
    """The way back through a chunk, from the `terms` and their `total` as `close` left them."""
    weight = sums.weights[run.chunk] if len(sums.weights) else 1.0
    for state in range(len(arcs.states)):
        if run.closes:
            last = terms[state] / total if total else 0.0
            if len(sums.edges):
                sums.edges[1, run.model, state] += weight * last
        else:
            last = math.exp(graph.exits[run.boundary, state])
        gamma[run.length % 2, state] = last
        gamma[1 - run.length % 2, state] = 0.0
    _smooth(arcs, graph, run, weight, alpha, terms, gamma, output.states, sums)
    for state in range(output.backward.shape[1]):
        output.backward[run.chunk, state] = to_log(gamma[0, state])


@lean
def _smooth(
    arcs: Arcs,
    graph: GraphArrays,
    run: Run,
    weight: float,
    alpha: Floats,
    terms: Floats,
    gamma: Floats,
    posteriors: Floats,
    sums: Sums,
) -> None:
    """Take gamma from the last row back to row 0.

    Given a state, the way into it does not depend on what follows. So its gamma divides among its
    arcs as its alpha did, which gives Rabiner's xi (equation 37) without beta. A state's gamma is
    the sum of the xi that leave it (equation 38). Both are probabilities, which need no scaling.
    """
    for t in range(run.length, -1 if run.opens else 0, -1):
        position = run.first + t - 1
        matrix = run.matrix + t * run.stride
        for rank in range(len(arcs.states) - 1, -1 if t else arcs.emitting - 1, -1):
            state = arcs.order[rank]
            posterior = gamma[t % 2, state]
            if posterior == 0:
                continue
            gamma[t % 2, state] = 0.0
            before = t
            if rank < arcs.emitting:
                before = t - 1
                if len(posteriors):
                    row = sums.targets[position] if len(sums.targets) else position
                    posteriors[row, run.model, arcs.columns[state]] += weight * posterior
            start = graph.entries[run.boundary, state] if run.opens and before == 0 else ZERO
            sources = alpha[before]
            total, unit = _weigh(arcs, graph, matrix, state, sources, start, terms, _FOR_EACH_TERM)
            share = posterior / total
            if start > ZERO and len(sums.edges):
                sums.edges[0, run.model, state] += weight * share * math.exp(start - unit)
            begin = arcs.bounds[state]
            for arc in range(begin, arcs.bounds[state + 1]):
                xi = share * terms[arc - begin]
                gamma[before % 2, arcs.sources[arc]] += xi
                if len(sums.arrivals):
                    sums.arrivals[matrix, arc] += weight * xi


@lean
def _weigh(
    arcs: Arcs,
    graph: GraphArrays,
    matrix: int,
    state: int,
    alpha: Floats,
    start: float,
    terms: Floats,
    precision: Precision,
) -> tuple[float, float]:
    """The ways into `state`: `alpha` times each arc's weight, and a `start`, which is a logarithm.

    The arcs' products go to `terms`. Returns the sum of all, and the logarithm of the unit that
    they are in.
    """
    begin = arcs.bounds[state]
    end = arcs.bounds[state + 1]
    total = 0.0
    for arc in range(begin, end):
        source = alpha[arcs.sources[arc]]
        term = source * graph.transitions[matrix, arc] if source > 0 else 0.0
        terms[arc - begin] = term
        total += term
    if total > precision.least_sum and start == ZERO:
        return total, 0.0
    logs = graph.log_arrivals[matrix]
    return _weigh_logs(arcs.sources, logs, begin, end, alpha, start, terms, precision)


@lean
def _weigh_logs(
    sources: Ints,
    logs: Floats,
    begin: int,
    end: int,
    alpha: Floats,
    start: float,
    terms: Floats,
    precision: Precision,
) -> tuple[float, float]:
    """`_weigh` for the arcs from `begin` up to `end`, with the largest way as the unit."""
    unit = start
    for arc in range(begin, end):
        term = logs[arc] + to_log(alpha[sources[arc]]) if logs[arc] > ZERO else ZERO
        terms[arc - begin] = term
        if term > unit:
            unit = term
    if unit == ZERO:
        return 0.0, unit
    total = math.exp(start - unit) if start > ZERO else 0.0
    for way in range(end - begin):
        log_share = terms[way] - unit
        terms[way] = 0.0
        if log_share > precision.log_share:  # exp is slow where it underflows
            terms[way] = math.exp(log_share) if log_share else 1.0
            total += terms[way]
    return total, unit


@lean
def _fill_delta(
    arcs: Arcs, graph: GraphArrays, table: Table, run: Run, output: Output, delta: Floats
) -> None:
    """Viterbi's recurrence: `_fill_alpha` on logarithms, with the best in place of each sum."""
    states = len(arcs.states)
    entry = graph.entries[run.boundary]
    now = delta[0]
    for state in arcs.states:
        now[state] = -math.inf if run.opens else entry[state]
    score = 0.0
    for t in range(0 if run.opens else 1, run.length + 1):
        position = run.first + t - 1
        matrix = run.matrix + t * run.stride
        before = now
        now = delta[t % len(delta)]
        top = -math.inf
        if t:
            emissions = table.values[table.rows[position], run.model]
            for state in arcs.order[: arcs.emitting]:
                start = entry[state] if run.opens and t == 1 else -math.inf
                best = best_way(arcs, graph.log_arrivals[matrix], state, before, start)
                best += emissions[arcs.columns[state]]
                top = best if best > top else top
                now[state] = best
        for state in arcs.order[arcs.emitting :]:
            start = entry[state] if t == 0 else -math.inf
            now[state] = best_way(arcs, graph.log_arrivals[matrix], state, now, start)
        if t:
            is_message = t == run.length and not run.closes  # whose largest is 0
            shift = top if is_message or abs(top) > DRIFT else 0.0
            for state in arcs.states[: states if shift and top > -math.inf else 0]:
                now[state] -= shift
            score += shift
            if len(output.scales):
                output.scales[position] = shift
    if run.closes:
        best = -math.inf
        for state in arcs.states:
            way = now[state] + graph.exits[run.boundary, state]
            best = way if way > best else best
        score += best
    output.scores[run.chunk, run.model] = score


@lean
def best_way(arcs: Arcs, logs: Floats, state: int, delta: Floats, start: float) -> float:
    """Into `state`: by one of its arcs from `delta`, or with the weight of a `start`."""
    best = start
    for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
        way = delta[arcs.sources[arc]] + logs[arc]
        best = way if way > best else best
    return best


@lean
def trace_back(
    arcs: Arcs, graph: GraphArrays, run: Run, delta: Floats, state: int, path: Ints
) -> int:
    """Fill in the `path` back from the chunk's last `state`. Returns that of row 0, or -1."""
    t = run.length
    while t and state >= 0:
        logs = graph.log_arrivals[run.matrix + t * run.stride]
        if arcs.columns[state] >= 0:
            t -= 1
            path[run.first + t] = state
        begin = arcs.bounds[state]
        state = back_pointer(arcs.sources, logs, begin, arcs.bounds[state + 1], delta[t])
    return state


@lean
def back_pointer(sources: Ints, logs: Floats, begin: int, end: int, delta: Floats) -> int:
    """Rabiner's psi: the best state to have come from, by the arcs from `begin` up to `end`.

    It is -1 if there is none.
    """
    best = -1
    top = -math.inf
    for arc in range(begin, end):
        score = delta[sources[arc]] + logs[arc] * TIE_BREAK
        if score > top:
            best = sources[arc]
            top = score
    return best
