"""Paths through the trellis of a semi-Markov chain: the best, the runners-up, and random ones.

All are read from the end, as a series of choices: a stay's state, and then its length.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.durations.layout import ENDS, LASTS, Chain, Trellis

ZERO = -math.inf
_IN_TAIL = -1  # in place of the rows that a stay has left
_ROUNDING = 1e-12  # between a logarithm in the trellis and the same one summed afresh


@no_refcount
def _weight_before(chain: Chain, trellis: Trellis, state: int, row: int, after: int) -> float:
    """The log-weight of the stays in a `state` up to a `row`, and any jump into `after`."""
    if after < 0:
        return float(trellis.totals[LASTS, state, row] + trellis.emitted[state, row])
    leaving = trellis.totals[ENDS, state, row] + trellis.emitted[state, row]
    return float(leaving + chain.log_jumps[state, after])


@no_refcount
def _choose_state(chain: Chain, trellis: Trellis, row: int, after: int, uniform: float) -> int:
    """The state that is drawn by this `uniform` number, or if that is negative, the best."""
    leader = 0
    top = ZERO
    for state in range(len(chain.jumps)):
        weight = _weight_before(chain, trellis, state, row, after)
        if weight > top:
            top = weight
            leader = state
    if uniform >= 0:
        total = 0.0
        for state in range(len(chain.jumps)):
            total += math.exp(_weight_before(chain, trellis, state, row, after) - top)
        left = uniform * total
        for state in range(len(chain.jumps)):
            left -= math.exp(_weight_before(chain, trellis, state, row, after) - top)
            if left < 0:
                return state
    return leader


@no_refcount
def _choose_length(
    chain: Chain, trellis: Trellis, way: int, state: int, origin: int, row: int, uniform: float
) -> int:
    """How many rows before this one a stay began, or _IN_TAIL; chosen as by `_choose_state`."""
    width = chain.logs.shape[2]
    total = trellis.totals[way, state, row]
    leader = _IN_TAIL
    top = ZERO
    emitted = 0.0
    left = uniform
    for back in range(_IN_TAIL, min(width, row + 1 - origin)):
        if back == _IN_TAIL:
            weight = trellis.tails[state, row] + chain.log_leaving[way, state]
        else:
            if back > 0:
                emitted += trellis.emitted[state, row - back]
            entry = trellis.entries[state, row - back]
            weight = entry + emitted + chain.logs[way, state, width - 1 - back]
        if uniform >= 0:
            left -= math.exp(min(weight - total, 0.0))
            if left < 0:
                return back
        elif weight >= total - _ROUNDING:
            return back
        if weight > top:
            top = weight
            leader = back
    return leader


@kernel
def trace(
    chain: Chain,
    trellis: Trellis,
    spans: Ints,
    closes: bool,
    uniforms: Floats,
    cursors: Ints,
    paths: Ints,
) -> None:
    """Fill each span's rows of n `paths` (n x R), which `uniforms` (n x R x 3) draw.

    With no uniforms, the one path is the best, for which the trellis must have been filled. Unless
    the data `closes` with the span, `cursors` (n x 2) say where the later rows have left each path:
    its state, and the rows that its stay has left. They are left likewise for the earlier rows.
    """
    width = chain.logs.shape[2]
    no_draws = np.full(3, -1.0)
    for path in range(len(paths)):
        for span in range(len(spans)):
            origin = spans[span, 0]
            first = spans[span, 1]
            last = spans[span, 2]
            state = cursors[path, 0]
            left = cursors[path, 1]
            after = -1
            chooses = closes
            for row in range(last, max(origin, first - 1) - 1, -1):
                draws = uniforms[path, row] if len(uniforms) else no_draws
                if chooses:
                    way = LASTS if after < 0 else ENDS
                    state = _choose_state(chain, trellis, row, after, draws[0])
                    left = _choose_length(chain, trellis, way, state, origin, row, draws[1])
                if row < first:
                    break
                paths[path, row] = state
                if left == _IN_TAIL:
                    log_share = trellis.arrivals[state, row] - trellis.tails[state, row]
                    if log_share == 0 or 0 <= draws[2] < math.exp(log_share):
                        left = width
                chooses = left == 0
                after = state
                if left > 0:
                    left -= 1
            cursors[path, 0] = state
            cursors[path, 1] = left


@no_refcount
def _offer(
    scores: Floats, forks: Ints, taken: int, score: float, fork: tuple[int, int, int, int]
) -> None:
    """Insert a candidate that beats the worst, in order, behind the `taken` paths."""
    rank = len(scores) - 1
    while rank > taken and scores[rank - 1] < score:
        scores[rank] = scores[rank - 1]
        for field in range(4):
            forks[rank, field] = forks[rank - 1, field]
        rank -= 1
    scores[rank] = score
    forks[rank, 0], forks[rank, 1], forks[rank, 2], forks[rank, 3] = fork


@kernel
def rank_paths(
    chain: Chain, trellis: Trellis, origin: int, last: int, paths: Ints, scores: Floats
) -> None:
    """Fill `paths` (n x T) and their `scores` (n, all -inf so far), less the best path's score.

    Every path follows a better one from the end, takes another stay, and from there takes the best
    way back. So at each of its stays, a path offers all the others as candidates for later ranks.
    """
    width = chain.logs.shape[2]
    count = len(scores)
    forks = np.zeros((count, 4), np.int64)  # the better path; the stay's state, first and last row
    scores[0] = 0.0
    for rank in range(count):
        if scores[rank] == ZERO:
            return
        after = -1
        row = last
        if rank:
            after = forks[rank, 1]
            row = forks[rank, 2] - 1
            for later in range(forks[rank, 3] + 1 - origin, paths.shape[1]):
                paths[rank, later] = paths[forks[rank, 0], later]
            paths[rank, row + 1 - origin : forks[rank, 3] + 1 - origin] = after
        while row >= origin:
            way = LASTS if after < 0 else ENDS
            chosen = _choose_state(chain, trellis, row, after, -1.0)
            begin = row - _choose_length(chain, trellis, way, chosen, origin, row, -1.0)
            if begin > row:
                begin = row
                while trellis.arrivals[chosen, begin] != trellis.tails[chosen, begin]:
                    begin -= 1
                begin -= width
            top = _weight_before(chain, trellis, chosen, row, after)
            for state in range(len(chain.jumps) if rank + 1 < count else 0):
                # The score of the path with the best stay in this state
                reach = scores[rank] + (_weight_before(chain, trellis, state, row, after) - top)
                if not reach > scores[-1]:
                    continue
                emitted = -trellis.totals[way, state, row]
                for first in range(row, origin - 1, -1):
                    if first < row:
                        emitted += trellis.emitted[state, first]
                    column = width - 1 - row + first
                    length = chain.log_beyond[state] + chain.log_leaving[way, state]
                    if column < -1:
                        length += (-1 - column) * chain.log_onward[state]
                    longer = length  # at most, for this stay and any that began earlier
                    if column >= 0:
                        longer = max(length, chain.ceilings[way, state, column])
                        length = chain.logs[way, state, column]
                    ceiling = trellis.ceilings[state, first] + trellis.sums[state, first]
                    if not reach + ceiling + emitted + longer > scores[-1]:
                        break
                    score = reach + min(trellis.entries[state, first] + emitted + length, 0.0)
                    if score > scores[-1] and (state != chosen or first != begin):
                        _offer(scores, forks, rank + 1, score, (rank, state, first, row))
            paths[rank, begin - origin : row + 1 - origin] = chosen
            after = chosen
            row = begin - 1
