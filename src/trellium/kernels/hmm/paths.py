"""Paths other than the best one: the runners-up, and random ones.

`arrivals[t, j, i]` is the log-probability of stepping from i into j at t; one matrix serves all t.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import helper, kernel
from trellium.kernels.hmm.plain import back_pointer


@helper
def offer(scores: Floats, forks: Ints, taken: int, score: float, fork: tuple[int, ...]) -> None:
    """Insert a candidate in order, behind the `taken` paths; the worst one drops out."""
    rank = len(scores) - 1
    if rank < taken or score <= scores[rank]:
        return
    while rank > taken and scores[rank - 1] < score:
        scores[rank] = scores[rank - 1]
        for field in range(3):
            forks[rank, field] = forks[rank - 1, field]
        rank -= 1
    scores[rank] = score
    for field in range(3):
        forks[rank, field] = fork[field]


@kernel
def back_pointers(delta: Floats, arrivals: Floats, pointers: Ints) -> None:
    """For every cell of a Viterbi table (T x K) after its first row; -1 where there is none."""
    states = np.arange(delta.shape[1])
    for t in range(1, len(delta)):
        for state in range(delta.shape[1]):
            onward = arrivals[min(t, len(arrivals) - 1), state]
            pointers[t, state] = back_pointer(states, onward, 0, len(states), delta[t - 1])


@kernel
def running_sums(values: Floats, offsets: Ints) -> None:
    """Replace each sequence's values by their cumulative sums."""
    for sequence in range(len(offsets) - 1):
        for position in range(offsets[sequence] + 1, offsets[sequence + 1]):
            values[position] += values[position - 1]


@kernel
def rank_paths(
    delta: Floats, arrivals: Floats, log_end: Floats, paths: Ints, scores: Floats
) -> None:
    """Fill `paths` (n x T) and `scores` (n, all -inf so far) from a Viterbi table (T x K).

    Read from its end, every path follows a better one, forks off, and from there takes the best
    way back. So each path that is found offers its forks as candidates for the ranks after it.
    """
    forks = np.empty((len(scores), 3), np.int64)  # the better path, the position and the state
    states = np.arange(delta.shape[1])
    for state in range(delta.shape[1]):
        offer(scores, forks, 0, delta[-1, state] + log_end[state], (0, len(delta) - 1, state))
    for rank in range(len(scores)):
        if scores[rank] == -math.inf:
            return
        parent = forks[rank, 0]
        position = forks[rank, 1]
        for t in range(position + 1, len(delta)):
            paths[rank, t] = paths[parent, t]
        paths[rank, position] = forks[rank, 2]
        for t in range(position - 1, -1, -1):
            onward = arrivals[min(t + 1, len(arrivals) - 1), paths[rank, t + 1]]
            best = back_pointer(states, onward, 0, len(states), delta[t])
            paths[rank, t] = best
            for state in range(delta.shape[1]):
                loss = (delta[t, best] + onward[best]) - (delta[t, state] + onward[state])
                if state != best:
                    offer(scores, forks, rank + 1, scores[rank] - max(loss, 0), (rank, t, state))


@helper
def pick(cumulative: Floats, uniform: float) -> int:
    """The first index whose running total passes `uniform` of the whole, so none of weight 0."""
    low = 0
    high = len(cumulative) - 1
    mark = uniform * cumulative[-1]
    while low < high:
        middle = (low + high) // 2
        if cumulative[middle] > mark:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def draw_from_rows(cumulative: Floats, rows: Ints, uniforms: Floats, draws: Ints) -> None:
    """Draw a column from each of the given rows of running totals."""
    for t in range(len(rows)):
        draws[t] = pick(cumulative[rows[t]], uniforms[t])


@kernel
def walk_chain(cumulative: Floats, state: int, opens: Ints, uniforms: Floats, path: Ints) -> None:
    """Go on from `state`. The last row is the start, and the last column, the end, leads to it."""
    for t in range(len(path)):
        state = pick(cumulative[-1 if opens[t] else state], uniforms[t])
        path[t] = state


@kernel
def walk_varying(cumulative: Floats, state: int, uniforms: Floats, path: Ints) -> None:
    """Go on from `state`, by a matrix of its own for each step."""
    for t in range(len(path)):
        state = pick(cumulative[t, state], uniforms[t])
        path[t] = state


@kernel
def walk_back(
    alpha: Floats, arrivals: Floats, log_end: Floats, uniforms: Floats, paths: Ints
) -> None:
    """Draw `paths` (n x T) from the posterior, last state first, given a forward table (T x K)."""
    cumulative = np.empty(alpha.shape[1])
    for draw in range(len(paths)):
        for t in range(len(alpha) - 1, -1, -1):
            onward = log_end
            if t < len(alpha) - 1:
                onward = arrivals[min(t + 1, len(arrivals) - 1), paths[draw, t + 1]]
            top = -math.inf
            total = 0.0
            for state in range(len(cumulative)):
                top = max(top, alpha[t, state] + onward[state])
            for state in range(len(cumulative)):
                total += math.exp(alpha[t, state] + onward[state] - top)
                cumulative[state] = total
            paths[draw, t] = pick(cumulative, uniforms[draw, t])
