"""Posteriors and a best path for the row that is a fixed lag behind the latest.

The forward pass keeps each arc's share of the probability of the state that it leads into. Those
shares are the steps of a Markov chain that runs backwards from the latest row, and are all that
smoothing needs. A row also has the shares of the arcs into the silent states just before it.
"""

import math
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.hmm.layout import Arcs

ZERO = -math.inf
_SMALLEST = 1e-250  # sum that has all its digits


class Rows(NamedTuple):
    """What is kept of each of R rows, for K states and A arcs."""

    shares: Floats  # R x A: P(the arc's source a row earlier | its target, the rows before this)
    filtered: Floats  # R x K
    pointers: Ints  # R x K: the emitting state before, on the best path into each
    leaders: Ints  # R: the state in which the best path so far ends

    def since(self, first: int) -> "Rows":
        return Rows._make(own[first:] for own in self)


@kernel
def advance(
    arcs: Arcs,
    weights: Floats,
    log_weights: Floats,
    densities: Floats,
    logs: Floats,
    rows: Rows,
    log_scales: Floats,
) -> None:
    """Fill the last T `rows`, and their `log_scales`, until one of those is -inf.

    weights: one row of A, or one for the step into each of the T.
    densities: T x K logarithms.
    logs: 2 x K, of the filtered probabilities and of the best paths, which are brought up to date.
        If there are no earlier `rows`, both are the start.
    """
    states = len(arcs.states)
    earlier = len(rows.leaders) - len(densities)
    new = np.full((2, states), ZERO)
    before = np.empty(states)
    for t in range(len(densities)):
        row = earlier + t
        step = min(t, len(weights) - 1)
        if row:
            for state in range(states):
                before[state] = rows.filtered[row - 1, state]
            into = rows.shares[row], rows.pointers[row]
            _arrive(arcs, weights[step], log_weights[step], before, logs, new, into, states)
        else:
            _begin(arcs, log_weights[0], logs, new)
        leader = _emit(new[1], densities[t], logs[1])
        rows.leaders[row] = leader
        if leader < 0:
            log_scales[t:] = ZERO
            return
        leader = _emit(new[0], densities[t], logs[0])
        total = 0.0
        for state in range(states):
            rows.filtered[row, state] = math.exp(logs[0, state])
            total += rows.filtered[row, state]
        log_total = math.log(total)
        log_scales[t] = new[0, leader] + densities[t, leader] + log_total
        for state in range(states):
            rows.filtered[row, state] /= total
            logs[0, state] -= log_total
    if arcs.emitting < states:  # a forward pass that goes on from here expects the silent states
        spare = np.empty(len(arcs.sources)), np.empty(states, np.int32)
        last = rows.filtered[-1].copy()
        _arrive(arcs, weights[0], log_weights[0], last, logs, new, spare, states - arcs.emitting)


@no_refcount
def _begin(arcs: Arcs, log_weights: Floats, logs: Floats, new: Floats) -> None:
    """From the `logs` of the start, the `new` ones of reaching each emitting state first."""
    for rank in range(arcs.emitting - len(arcs.states), arcs.emitting):
        state = arcs.order[rank]
        for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
            source = arcs.sources[arc]
            if arcs.columns[source] < 0:
                logs[0, state] = np.logaddexp(logs[0, state], logs[0, source] + log_weights[arc])
                logs[1, state] = max(logs[1, state], logs[1, source] + log_weights[arc])
        if rank >= 0:
            new[0, state] = logs[0, state]
            new[1, state] = logs[1, state]


@no_refcount
def _arrive(
    arcs: Arcs,
    weights: Floats,
    log_weights: Floats,
    before: Floats,
    logs: Floats,
    new: Floats,
    into: tuple[Floats, Ints],
    count: int,
) -> None:
    """Sum and compare the ways into so many states, the silent ones first.

    Those join the row `before` and its `logs`, and the others get `new` logarithms. The shares and
    the pointers go `into` a row.
    """
    shares, pointers = into
    first = arcs.emitting - len(arcs.states)
    for rank in range(first, first + count):
        state = arcs.order[rank]
        begin = arcs.bounds[state]
        end = arcs.bounds[state + 1]
        total = 0.0
        best = ZERO
        pointers[state] = 0
        for arc in range(begin, end):
            source = arcs.sources[arc]
            shares[arc] = before[source] * weights[arc]
            total += shares[arc]
            score = logs[1, source] + log_weights[arc]
            if score > best:
                best = score
                pointers[state] = source if arcs.columns[source] >= 0 else pointers[source]
        level = 0.0
        if total < _SMALLEST and best > ZERO:
            level = ZERO
            total = 0.0
            for arc in range(begin, end):
                shares[arc] = logs[0, arcs.sources[arc]] + log_weights[arc]
                level = max(level, shares[arc])
            for arc in range(begin, end):
                shares[arc] = math.exp(shares[arc] - level)
                total += shares[arc]
        log_total = ZERO
        if total > 0:
            log_total = level + math.log(total)
            for arc in range(begin, end):
                shares[arc] /= total
        if rank < 0:
            before[state] = math.exp(log_total)
            logs[0, state] = log_total
            logs[1, state] = best
        else:
            new[0, state] = log_total
            new[1, state] = best


@no_refcount
def _emit(before: Floats, densities: Floats, after: Floats) -> int:
    """Add the `densities`, less the largest sum. Returns the state of that, or -1 if it is -inf."""
    leader = -1
    top = ZERO
    for state in range(len(before)):
        if before[state] + densities[state] > top:
            top = before[state] + densities[state]
            leader = state
    for state in range(len(before) if leader >= 0 else 0):
        after[state] = (before[state] - before[leader]) + (densities[state] - densities[leader])
    return leader


@no_refcount
def _step_back(arcs: Arcs, shares: Floats, later: Floats, earlier: Floats) -> None:
    for state in range(len(earlier)):
        earlier[state] = 0.0
    for rank in range(arcs.emitting - 1, arcs.emitting - len(later) - 1, -1):
        state = arcs.order[rank]
        posterior = later[state]
        if rank < 0:  # a silent state hands on all that it was given
            posterior = earlier[state]
            earlier[state] = 0.0
        for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
            earlier[arcs.sources[arc]] += posterior * shares[arc]


@no_refcount
def _mix(weights: Floats, table: Floats, mixture: Floats) -> None:
    for column in range(len(mixture)):
        total = 0.0
        for row in range(len(weights)):
            total += weights[row] * table[row, column]
        mixture[column] = total


@kernel
def smooth(arcs: Arcs, rows: Rows, lag: int, posteriors: Floats, path: Ints) -> None:
    """Fill each row's `posteriors` and `path`, given the `lag` rows after it, or all there are.

    Where it pays, the rows are taken in blocks of `lag`. The steps back from any row to its block's
    first are multiplied up as the rows go on, and those from there back into the block before are
    multiplied up beforehand. Each row then costs the same, whatever the lag.
    """
    count, states = posteriors.shape
    last = count - 1
    opening = min(lag, last)  # the first row to look back from
    for latest in range(opening, count):
        state = rows.leaders[latest]
        for row in range(latest, max(latest - lag, 0) - 1, -1):
            if opening < latest > row and path[row] == state:  # it has joined the path before
                break
            path[row] = state
            state = rows.pointers[row, state] if row else 0

    if min(lag, count - lag) > 3 * states and states * states <= 4 * len(arcs.sources):
        before = np.zeros((lag + 1, states, states))
        since = np.zeros((2, states, states))
        at_first = np.empty(states)
        for state in range(states):
            before[lag, state, state] = 1.0
        for first in range(lag, last, lag):
            for place in range(lag, 0, -1):
                shares = rows.shares[first - lag + place]
                for state in range(states):
                    _step_back(arcs, shares, before[place, state], before[place - 1, state])
            for place in range(min(lag, last - first)):
                now = since[place % 2]
                last_step = since[1 - place % 2]
                for rank in range(arcs.emitting - states, arcs.emitting):
                    state = arcs.order[rank]
                    own = last_step[state] if rank < 0 else now[state]
                    for column in range(states):
                        total = before[lag, state, column]
                        if place:
                            total = 0.0
                            for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
                                earlier = last_step[arcs.sources[arc], column]
                                total += rows.shares[first + place, arc] * earlier
                        own[column] = total
                _mix(rows.filtered[first + place], now, at_first)
                _mix(at_first, before[place], posteriors[first - lag + place])
        opening = last

    for latest in range(opening, count):
        for state in range(states):
            posteriors[latest, state] = rows.filtered[latest, state]
        for row in range(latest, max(latest - lag, 0), -1):
            _step_back(arcs, rows.shares[row], posteriors[row], posteriors[row - 1])
