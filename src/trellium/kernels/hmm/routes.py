"""Paths through a `Network`, with their silent states: the best, the runners-up, and random ones.

A table here has a row before the first observation too, and is in logarithms. Paths are found from
the end backwards, and written in that order, each from the network's end to its start.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel
from trellium.kernels.hmm.layout import Departures, Network
from trellium.kernels.hmm.paths import offer, pick
from trellium.kernels.hmm.plain import back_pointer


@kernel
def rank_routes(network: Network, delta: Floats, scores: Floats, routes: Ints) -> int:
    """As `paths.rank_paths`, given the best score. Returns how much of `routes` it took, or -1."""
    start = len(network.columns) - 2
    forks = np.zeros((len(scores), 3), np.int64)  # the part of a better route, and the next state
    forks[0, 2] = start + 1
    used = 0
    for rank in range(len(scores)):
        if scores[rank] == -math.inf:
            break
        first = used
        t = len(delta) - 1
        if used + forks[rank, 1] - forks[rank, 0] >= len(routes):
            return -1
        for place in range(forks[rank, 0], forks[rank, 1]):
            routes[used] = routes[place]
            used += 1
            t -= network.columns[routes[place]] >= 0
        state = forks[rank, 2]
        while True:
            if used == len(routes):
                return -1
            routes[used] = state
            used += 1
            if state == start:
                break
            t -= network.columns[state] >= 0
            begin = network.bounds[state]
            end = network.bounds[state + 1]
            state = back_pointer(network.sources, network.logs, begin, end, delta[t])
            top = -math.inf
            for arc in range(begin, end):
                top = max(top, delta[t, network.sources[arc]] + network.logs[arc])
            for arc in range(begin, end):
                other = network.sources[arc] + 0  # as a signed number
                loss = top - (delta[t, other] + network.logs[arc])
                if other != state:
                    offer(scores, forks, rank + 1, scores[rank] - loss, (first, used, other))
    return used


@kernel
def draw_routes(network: Network, alpha: Floats, uniforms: Floats, routes: Ints, left: int) -> int:
    """Draw so many routes from the posterior. Returns how many `uniforms` that took, or -1."""
    start = len(network.columns) - 2
    cumulative = np.empty(len(network.columns))
    state = start + 1
    t = len(alpha) - 1
    for used in range(len(uniforms)):
        routes[used] = state
        if state == start:
            left -= 1
            if not left:
                return used + 1
            state = start + 1
            t = len(alpha) - 1
            continue
        t -= network.columns[state] >= 0
        begin = network.bounds[state]
        count = network.bounds[state + 1] - begin
        top = -math.inf
        for arc in range(begin, begin + count):
            top = max(top, alpha[t, network.sources[arc]] + network.logs[arc])
        total = 0.0
        for arc in range(begin, begin + count):
            total += math.exp(alpha[t, network.sources[arc]] + network.logs[arc] - top)
            cumulative[arc - begin] = total
        state = network.sources[begin + pick(cumulative[:count], uniforms[used])]
    return -1


@kernel
def bridge(network: Network, pairs: Ints, lengths: Ints, between: Ints) -> int:
    """The silent states on the best way between each of some `pairs`, which are in order.

    Returns how much of `between` it took, or -1.
    """
    delta = np.full(len(network.columns), -math.inf)
    used = 0
    for pair in range(len(pairs)):
        source = pairs[pair, 0]
        if pair == 0 or source != pairs[pair - 1, 0]:
            delta[pairs[pair - 1, 0]] = -math.inf
            delta[source] = 0.0
            for state in network.order[network.emitting + 1 : -1]:
                best = -math.inf
                for arc in range(network.bounds[state], network.bounds[state + 1]):
                    best = max(best, delta[network.sources[arc]] + network.logs[arc])
                delta[state] = best
        state = pairs[pair, 1]
        while True:
            begin = network.bounds[state]
            end = network.bounds[state + 1]
            state = back_pointer(network.sources, network.logs, begin, end, delta)
            if state == source or state < 0:
                break
            if used == len(between):
                return -1
            between[used] = state
            used += 1
            lengths[pair] += 1
    return used


@kernel
def emitting_pointers(network: Network, delta: Floats, pointers: Ints) -> None:
    """For each cell (T x K), the last emitting state before it on its best route, or -1."""
    for t in range(len(pointers)):
        for state in network.order:
            if state < pointers.shape[1]:
                row = t if network.columns[state] >= 0 else t + 1
                begin = network.bounds[state]
                end = network.bounds[state + 1]
                before = back_pointer(network.sources, network.logs, begin, end, delta[row])
                if row and before >= 0:
                    is_silent = network.columns[before] < 0
                    pointers[t, state] = pointers[row - 1, before] if is_silent else before


@kernel
def walk(
    network: Departures, cumulative: Floats, opens: Ints, uniforms: Floats, place: Ints, path: Ints
) -> None:
    """Go on at random from a `place`, which is a state and a position, while the `uniforms` last.

    The `path` gets the emitting states and the end. After the end, and where a position `opens` a
    sequence, it starts again. `cumulative` has the running totals of the arcs out of each state.
    """
    start = len(network.columns) - 2
    state = place[0]
    t = place[1]
    for uniform in uniforms:
        if t == len(path):
            break
        begin = network.bounds[state]
        choices = cumulative[begin : network.bounds[state + 1]]
        state = network.targets[begin + pick(choices, uniform)]
        if network.columns[state] >= 0 or state > start:
            path[t] = state
            t += 1
            if state > start or opens[t]:
                state = start
    place[0] = state
    place[1] = t
