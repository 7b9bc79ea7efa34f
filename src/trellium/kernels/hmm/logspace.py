"""The forward, backward and Viterbi algorithms on logarithms, one sequence at a time.

These are the textbook recurrences, and nothing in them can underflow. They redo whatever the
rescaled kernels cannot vouch for, and they run small jobs as plain Python. Arcs are grouped by
single states here, and an arc's weights are its probability and the logarithm of that.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import helper, kernel
from trellium.kernels.hmm.layout import DRIFT, TIE_BREAK, Arcs, Outcome, Pieces, Tallies

_NEGLIGIBLE = -50.0  # the logarithm of a term that cannot change a sum
_UNDERFLOWS = -745.2


@helper
def _exp(value: float) -> float:
    return math.exp(value) if value > _UNDERFLOWS else 0.0


@helper
def _largest(values: Floats) -> float:
    top = -math.inf
    for value in values:
        top = max(top, value)
    return top


@helper
def _arrival(arcs: Arcs, current: Floats, state: int, best: bool) -> float:
    """The log of the sum, or of the `best`, over i of exp(current[i]) * P(state | i)."""
    top = -math.inf
    for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
        top = max(top, current[arcs.sources[arc]] + arcs.weights[arc, 1])
    if best or top == -math.inf:
        return top
    total = 0.0
    for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
        term = current[arcs.sources[arc]] + arcs.weights[arc, 1] - top
        if term > _NEGLIGIBLE:
            total += 1.0 if term == 0 else math.exp(term)
    return top if total == 1 else top + math.log(total)


@helper
def _propagate(arcs: Arcs, current: Floats, best: bool, plain: Floats, following: Floats) -> None:
    """`_arrival` for every state. Where plain probabilities do, they save K x K calls of exp."""
    top = _largest(current)
    shortcut = not best and top > -math.inf and len(arcs.sources) > 3 * len(current)
    if shortcut:
        for state in range(len(current)):
            plain[state] = _exp(current[state] - top)
    for state in range(len(current)):
        total = 0.0
        if shortcut:
            for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
                total += plain[arcs.sources[arc]] * arcs.weights[arc, 0]
        exact = total > 1e-280
        following[state] = top + math.log(total) if exact else _arrival(arcs, current, state, best)


@helper
def _observe(predicted: Floats, evidence: Floats, current: Floats) -> float:
    """Set `current` to the sum of the other two, less the shift that is returned."""
    for state in range(len(current)):
        current[state] = predicted[state] + evidence[state]
    top = _largest(current)
    if not DRIFT < abs(top) < math.inf:
        return 0.0
    for state in range(len(current)):
        current[state] -= top
    return top


@helper
def _combine(left: Floats, right: Floats, shares: Floats) -> float:
    """The log of the sum of exp(left + right). Each state's share of it goes to `shares`."""
    for state in range(len(shares)):
        shares[state] = left[state] + right[state]
    top, total = _largest(shares), 0.0
    for state in range(len(shares)):
        shares[state] = _exp(shares[state] - top) if top > -math.inf else 0.0
        total += shares[state]
    if total == 0:
        return -math.inf
    for state in range(len(shares)):
        shares[state] /= total
    return top + math.log(total)


@helper
def _evidence(pieces: Pieces, piece: int, t: int) -> Floats:
    inside = t < pieces.lengths[piece]
    row: Floats = pieces.table[pieces.rows[pieces.firsts[piece] + t] if inside else -1]
    return row


@helper
def _forward(
    arcs: Arcs, pieces: Pieces, piece: int, best: bool, alpha: Floats, spare: Floats, out: Outcome
) -> int:
    """Fill `alpha`, score the piece, and return its last step."""
    own = min(piece, len(pieces.entries) - 1)
    last = int(pieces.lengths[piece]) - (0 if pieces.linked[piece] else 1)
    shift = _observe(pieces.entries[own], _evidence(pieces, piece, 0), alpha[0])
    for t in range(1, last + 1):
        _propagate(arcs, alpha[t - 1], best, spare[0], spare[1])
        shift += _observe(spare[1], _evidence(pieces, piece, t), alpha[t])
    if pieces.linked[piece]:
        out.scores[piece] = shift + _largest(alpha[last])
    elif best:
        shift += _observe(alpha[last], pieces.exits[own], spare[0])
        out.scores[piece] = shift + _largest(spare[0])
    else:
        out.scores[piece] = shift + _combine(alpha[last], pieces.exits[own], spare[0])
    if len(out.forward):
        for state in range(alpha.shape[1]):
            out.forward[piece, state] = alpha[last, state]
    return last


@helper
def _workspace(pieces: Pieces) -> tuple[Floats, Floats]:
    steps, width = pieces.lengths[pieces.order[0]] + 1, pieces.table.shape[1]
    return np.empty((steps, width)), np.empty((3, width))


@kernel
def sweep(arcs: Arcs, pieces: Pieces, best: bool, outcome: Outcome, path: Ints) -> None:
    """Score each piece, or its `best` path, whose states go to `path` unless that is empty."""
    alpha, spare = _workspace(pieces)
    for piece in pieces.order:
        last = _forward(arcs, pieces, piece, best, alpha, spare, outcome)
        if len(path) == 0:
            continue
        state, top = 0, -math.inf
        for final in range(alpha.shape[1]):
            score = alpha[last, final] + pieces.exits[min(piece, len(pieces.exits) - 1), final]
            if score > top:
                state, top = final, score
        for t in range(last, -1, -1):
            if t < pieces.lengths[piece]:
                path[pieces.firsts[piece] + t] = state
            top = -math.inf
            for arc in range(arcs.bounds[state], arcs.bounds[state + 1] if t else 0):
                score = alpha[t - 1, arcs.sources[arc]] + arcs.weights[arc, 1] * TIE_BREAK
                if score > top:
                    state, top = arcs.sources[arc], score


@kernel
def smooth(arcs: Arcs, reverse: Arcs, pieces: Pieces, outcome: Outcome, tallies: Tallies) -> None:
    """Score each piece, and add its posteriors and expected transitions to `tallies`."""
    alpha, spare = _workspace(pieces)
    shares, future, beta = spare[0], spare[1], spare[2]
    for piece in pieces.order:
        last = _forward(arcs, pieces, piece, False, alpha, spare, outcome)
        weight = tallies.weights[piece]
        for state in range(len(future)):
            future[state] = pieces.exits[min(piece, len(pieces.exits) - 1), state]
        for t in range(last, -1, -1):
            if t < last:
                _propagate(reverse, beta, False, shares, future)
            overlap = _combine(alpha[t], future, shares)
            if t < last and len(tallies.arcs) and overlap > -math.inf:
                for state in range(len(beta)):
                    for arc in range(arcs.bounds[state], arcs.bounds[state + 1]):
                        through = alpha[t, arcs.sources[arc]] + arcs.weights[arc, 1] + beta[state]
                        tallies.arcs[arc, 0] += weight * _exp(through - overlap)
            target = tallies.targets[pieces.firsts[piece] + t] if t < pieces.lengths[piece] else -1
            for state in range(len(shares)):
                tallies.states[target, state] += weight * shares[state]
                if t == 0 and pieces.opens[piece]:
                    tallies.edges[0, state] += weight * shares[state]
                if t == last and not pieces.linked[piece]:
                    tallies.edges[1, state] += weight * shares[state]
            _observe(future, _evidence(pieces, piece, t), beta)
        if len(outcome.backward):
            for state in range(len(beta)):
                outcome.backward[piece, state] = beta[state]


@kernel
def predict(
    arcs: Arcs,
    evidence: Floats,
    opens: Ints,
    start: Floats,
    best: bool,
    predicted: Floats,
    shifts: Floats,
) -> None:
    """Walk through T positions, from `predicted[0]`, and from `start` wherever `opens` is 1.

    `predicted[t] + shifts[t]` becomes the log-probability of each state at t together with all
    that came before t. Both have T + 1 rows, and the last one carries on into the next call.
    """
    plain, current = np.empty(len(start)), np.empty(len(start))
    for t in range(len(evidence)):
        if opens[t]:
            shifts[t] = 0.0
            for state in range(len(start)):
                predicted[t, state] = start[state]
        shifts[t + 1] = shifts[t] + _observe(predicted[t], evidence[t], current)
        _propagate(arcs, current, best, plain, predicted[t + 1])
