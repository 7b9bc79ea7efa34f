"""Posteriors and a best path for the row that is a fixed lag behind the latest.

The forward pass keeps each arc's share of the probability of the state that it leads into. Those
shares are the steps of a Markov chain that runs backwards from the latest row, and are all that
smoothing needs. The arcs into state j come from `sources[bounds[j] : bounds[j + 1]]`.
"""

import math
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount

ZERO = -math.inf
_SMALLEST = 1e-250  # sum that has all its digits


class Rows(NamedTuple):
    """What is kept of each of R rows, for K states and A arcs."""

    shares: Floats  # R x A: P(the arc's source a row earlier | its target, the rows before this)
    filtered: Floats  # R x K
    pointers: Ints  # R x K: the state before, on the best path into each
    leaders: Ints  # R: the state in which the best path so far ends

    def since(self, first: int) -> "Rows":
        return Rows._make(own[first:] for own in self)


@kernel
def advance(
    bounds: Ints,
    sources: Ints,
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
    states = len(bounds) - 1
    earlier = len(rows.leaders) - len(densities)
    new = np.empty((2, states))
    for t in range(len(densities)):
        row = earlier + t
        step = min(t, len(weights) - 1)
        for state in range(states):
            log_total = logs[0, state]
            best = logs[1, state]
            if row:
                total = 0.0
                best = ZERO
                rows.pointers[row, state] = 0
                for arc in range(bounds[state], bounds[state + 1]):
                    rows.shares[row, arc] = (
                        rows.filtered[row - 1, sources[arc]] * weights[step, arc]
                    )
                    total += rows.shares[row, arc]
                    score = logs[1, sources[arc]] + log_weights[step, arc]
                    if score > best:
                        best = score
                        rows.pointers[row, state] = sources[arc]
                level = 0.0
                if total < _SMALLEST and best > ZERO:
                    level = ZERO
                    total = 0.0
                    for arc in range(bounds[state], bounds[state + 1]):
                        rows.shares[row, arc] = logs[0, sources[arc]] + log_weights[step, arc]
                        level = max(level, rows.shares[row, arc])
                    for arc in range(bounds[state], bounds[state + 1]):
                        rows.shares[row, arc] = math.exp(rows.shares[row, arc] - level)
                        total += rows.shares[row, arc]
                log_total = ZERO
                if total > 0:
                    log_total = level + math.log(total)
                    for arc in range(bounds[state], bounds[state + 1]):
                        rows.shares[row, arc] /= total
            new[0, state] = log_total
            new[1, state] = best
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
def _step_back(bounds: Ints, sources: Ints, shares: Floats, later: Floats, earlier: Floats) -> None:
    for state in range(len(earlier)):
        earlier[state] = 0.0
    for state in range(len(later)):
        for arc in range(bounds[state], bounds[state + 1]):
            earlier[sources[arc]] += later[state] * shares[arc]


@no_refcount
def _mix(weights: Floats, table: Floats, mixture: Floats) -> None:
    for column in range(len(mixture)):
        total = 0.0
        for row in range(len(weights)):
            total += weights[row] * table[row, column]
        mixture[column] = total


@kernel
def smooth(
    bounds: Ints, sources: Ints, rows: Rows, lag: int, posteriors: Floats, path: Ints
) -> None:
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

    if min(lag, count - lag) > 3 * states and states * states <= 4 * len(sources):
        before = np.zeros((lag + 1, states, states))
        since = np.empty((2, states, states))
        at_first = np.empty(states)
        for state in range(states):
            before[lag, state, state] = 1.0
        for first in range(lag, last, lag):
            for place in range(lag, 0, -1):
                shares = rows.shares[first - lag + place]
                for state in range(states):
                    _step_back(
                        bounds, sources, shares, before[place, state], before[place - 1, state]
                    )
            for place in range(min(lag, last - first)):
                now = since[place % 2]
                for state in range(states):
                    for column in range(states):
                        total = before[lag, state, column]
                        if place:
                            total = 0.0
                            for arc in range(bounds[state], bounds[state + 1]):
                                earlier = since[1 - place % 2, sources[arc], column]
                                total += rows.shares[first + place, arc] * earlier
                        now[state, column] = total
                _mix(rows.filtered[first + place], now, at_first)
                _mix(at_first, before[place], posteriors[first - lag + place])
        opening = last

    for latest in range(opening, count):
        for state in range(states):
            posteriors[latest, state] = rows.filtered[latest, state]
        for row in range(latest, max(latest - lag, 0), -1):
            _step_back(bounds, sources, rows.shares[row], posteriors[row], posteriors[row - 1])
