"""The forward, backward and Viterbi algorithms, to be read beside Rabiner (1989).

They take one sequence at a time, with his scaling (section V.A), but keep logarithms, so that
nothing can underflow. They redo whatever the lanes cannot vouch for, and run small jobs as plain
Python. `alpha[0]` is a chunk's entry, and `alpha[t]` belongs to its observation t, from 1.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import helper, kernel, no_refcount
from trellium.kernels.hmm.layout import (
    BACKWARD,
    DRIFT,
    FORWARD,
    TIE_BREAK,
    Arcs,
    ChainArrays,
    ChunkArrays,
    Output,
    Sums,
    Table,
)

_UNDERFLOWS = -745.2
_NEGLIGIBLE = -50.0  # the logarithm of a term that cannot change a sum
_ALL_DIGITS = 1e-280  # a sum above this has lost nothing that matters to underflow


@kernel
def forward(
    arcs: Arcs, chain: ChainArrays, table: Table, chunks: ChunkArrays, output: Output
) -> None:
    """Score each chunk. The table is log P(state | the observations so far)."""
    alpha, spare = _workspace(chain, chunks)
    for chunk in chunks.order:
        _fill_alpha(arcs, chain, table, chunks, chunk, False, alpha, spare, output)
        _keep_table(alpha, chunks, chunk, output)


@kernel
def viterbi(
    arcs: Arcs, chain: ChainArrays, table: Table, chunks: ChunkArrays, output: Output, path: Ints
) -> None:
    """Score each chunk's best path, which goes to `path` unless that is empty."""
    delta, spare = _workspace(chain, chunks)
    for chunk in chunks.order:
        _fill_alpha(arcs, chain, table, chunks, chunk, True, delta, spare, output)
        _keep_table(delta, chunks, chunk, output)
        if len(path) == 0:
            continue
        first, length = chunks.firsts[chunk], chunks.lengths[chunk]
        state = back_pointer(delta[length], chain.exits[_boundary_row(chunks, chunk)])
        for t in range(length, 0, -1):
            path[first + t - 1] = state
            arrivals = chain.log_arrivals[_matrix_at(chain, first + t - 1), state]
            state = back_pointer(delta[t - 1], arrivals)
        if len(output.backward):  # the chunk before must end in this state
            output.backward[chunk, :] = -math.inf
            output.backward[chunk, state] = 0.0


@kernel
def backward(
    arcs: Arcs, chain: ChainArrays, table: Table, chunks: ChunkArrays, output: Output
) -> None:
    """Score each whole sequence from its end. The table is log beta itself, not scaled."""
    beta, ahead, shares = np.empty((3, table.values.shape[2]))
    for chunk in chunks.order:
        first, scale = chunks.firsts[chunk], 0.0
        _copy(chain.exits[0], beta)
        for position in range(first + chunks.lengths[chunk] - 1, first - 1, -1):
            for state in range(len(beta)):
                output.states[position, 0, state] = beta[state] + scale
            scale += _beta_step(arcs, chain, table, position, beta, ahead, shares)
        _add(ahead, chain.entries[0], beta)
        output.scores[chunk, 0] = scale + _normalise(beta, shares)


@kernel
def forward_backward(
    arcs: Arcs, chain: ChainArrays, table: Table, chunks: ChunkArrays, output: Output, sums: Sums
) -> None:
    """Score each chunk, and find gamma, the posteriors, and xi, the expected transitions."""
    alpha, spare = _workspace(chain, chunks)
    beta, ahead, joint, gamma = np.empty((4, alpha.shape[1]))
    for chunk in chunks.order:
        _fill_alpha(arcs, chain, table, chunks, chunk, False, alpha, spare, output)
        first, length = chunks.firsts[chunk], chunks.lengths[chunk]
        weight = sums.weights[chunk] if len(sums.weights) else 1.0
        _copy(chain.exits[_boundary_row(chunks, chunk)], beta)
        for t in range(length, 0, -1):
            position = first + t - 1
            _add(alpha[t], beta, joint)
            _normalise(joint, gamma)
            _keep_gamma(gamma, weight, position, output, sums)
            if t == length and _flag(chunks.closes, chunk) and len(sums.edges):
                _accumulate(gamma, weight, sums.edges[1, 0])
            if t == 1 and _flag(chunks.opens, chunk):
                if len(sums.edges):
                    _accumulate(gamma, weight, sums.edges[0, 0])
                break
            _beta_step(arcs, chain, table, position, beta, ahead, spare)
            if len(sums.arrivals):
                _add(alpha[t - 1], beta, joint)
                total = _normalise(joint, gamma)
                _add_xi(arcs, chain, position, alpha[t - 1], ahead, total, weight, sums)
        if len(output.backward):
            _normalise(beta, spare)
            _copy(beta, output.backward[chunk])


@no_refcount
def back_pointer(delta: Floats, log_weights: Floats) -> int:
    """Rabiner's psi: the best state to have come from, by arcs of these weights."""
    best, top = 0, -math.inf
    for state in range(len(delta)):
        score = delta[state] + log_weights[state] * TIE_BREAK
        if score > top:
            best, top = state, score
    return best


@no_refcount
def _fill_alpha(
    arcs: Arcs,
    chain: ChainArrays,
    table: Table,
    chunks: ChunkArrays,
    chunk: int,
    best: bool,
    alpha: Floats,
    shares: Floats,
    output: Output,
) -> None:
    """The forward recurrence. With the `best` in place of each sum, it is Viterbi's delta."""
    first, length, score = chunks.firsts[chunk], chunks.lengths[chunk], 0.0
    _copy(chain.entries[_boundary_row(chunks, chunk)], alpha[0])
    _exponentials(alpha[0], shares)
    for t in range(1, length + 1):
        position = first + t - 1
        if t == 1 and _flag(chunks.opens, chunk):
            _copy(alpha[0], alpha[1])
        else:
            _propagate(arcs, chain, FORWARD, position, best, alpha[t - 1], shares, alpha[t])
        _add(alpha[t], table.values[table.rows[position], 0], alpha[t])
        scale = _subtract_largest(alpha[t], DRIFT) if best else _normalise(alpha[t], shares)
        score += scale
        if len(output.scales):
            output.scales[position] = scale
    if _flag(chunks.closes, chunk):
        ending = alpha[length + 1]
        _add(alpha[length], chain.exits[_boundary_row(chunks, chunk)], ending)
        score += _subtract_largest(ending, 0.0) if best else _normalise(ending, shares)
    elif best:  # a message's largest is 0
        score += _subtract_largest(alpha[length], 0.0)
    output.scores[chunk, 0] = score
    if len(output.forward):
        _copy(alpha[length], output.forward[chunk])


@no_refcount
def _beta_step(
    arcs: Arcs,
    chain: ChainArrays,
    table: Table,
    position: int,
    beta: Floats,
    ahead: Floats,
    shares: Floats,
) -> float:
    """The backward recurrence: take `beta` from `position` to the one before; return its scale.

    `ahead` becomes the old beta together with the emission.
    """
    _add(beta, table.values[table.rows[position], 0], ahead)
    scale = _normalise(ahead, shares)
    _propagate(arcs, chain, BACKWARD, position, False, ahead, shares, beta)
    return scale


@no_refcount
def _propagate(
    arcs: Arcs,
    chain: ChainArrays,
    direction: int,
    position: int,
    best: bool,
    logs: Floats,
    shares: Floats,
    result: Floats,
) -> None:
    """For each state, the log of the sum, or of the `best`, of exp(logs) times its arcs' weights.

    `shares` is exp(logs). Wherever those are large enough, they save K x K calls of exp.
    """
    matrix = chain.transitions[_matrix_at(chain, position)]
    log_matrix = chain.log_arrivals[_matrix_at(chain, position)]
    for state in range(len(result)):
        sources = arcs.sources[arcs.bounds[direction, state] : arcs.bounds[direction, state + 1]]
        total = 0.0
        if not best:
            weights = matrix[:, state] if direction == FORWARD else matrix[state]
            for source in sources:
                total += shares[source] * weights[source]
        if total > _ALL_DIGITS:
            result[state] = math.log(total)
        else:
            log_weights = log_matrix[state] if direction == FORWARD else log_matrix[:, state]
            result[state] = _log_sum(sources, logs, log_weights, best)


@no_refcount
def _log_sum(sources: Ints, logs: Floats, log_weights: Floats, best: bool) -> float:
    top, total = -math.inf, 0.0
    for source in sources:
        top = max(top, logs[source] + log_weights[source])
    if best or top == -math.inf:
        return top
    for source in sources:
        term = logs[source] + log_weights[source] - top
        if term > _NEGLIGIBLE:
            total += _exp(term)
    return top + _log(total)


@no_refcount
def _add_xi(
    arcs: Arcs,
    chain: ChainArrays,
    position: int,
    alpha: Floats,
    ahead: Floats,
    total: float,
    weight: float,
    sums: Sums,
) -> None:
    """Count the step into `position`. `total` is the log of the sum over all its arcs."""
    matrix = _matrix_at(chain, position)
    for state in range(len(ahead) if total > -math.inf else 0):
        for arc in range(arcs.bounds[FORWARD, state], arcs.bounds[FORWARD, state + 1]):
            source = arcs.sources[arc]
            through = alpha[source] + chain.log_arrivals[matrix, state, source] + ahead[state]
            sums.arrivals[matrix, state, source] += weight * _exp(through - total)


@no_refcount
def _normalise(logs: Floats, shares: Floats) -> float:
    """Scale exp(logs) to sum to 1, put those in `shares`, and return the log of the old sum."""
    top, total = _subtract_largest(logs, 0.0), 0.0
    _exponentials(logs, shares)
    if top == -math.inf:
        return top
    for state in range(len(logs)):
        total += shares[state]
    log_total = _log(total)
    for state in range(len(logs)):
        logs[state] -= log_total
        shares[state] /= total
    return top + log_total


@no_refcount
def _subtract_largest(logs: Floats, leeway: float) -> float:
    """Unless it is within `leeway` of 0. Returns what was subtracted."""
    top = -math.inf
    for state in range(len(logs)):
        top = max(top, logs[state])
    if abs(top) <= leeway:
        return 0.0
    for state in range(len(logs) if top > -math.inf else 0):
        logs[state] -= top
    return top


@helper
def _exp(value: float) -> float:
    if value == 0:
        return 1.0
    return math.exp(value) if value > _UNDERFLOWS else 0.0


@helper
def _log(value: float) -> float:
    return 0.0 if value == 1 else math.log(value)


@no_refcount
def _exponentials(logs: Floats, shares: Floats) -> None:
    for state in range(len(logs)):
        shares[state] = _exp(logs[state])


@no_refcount
def _add(left: Floats, right: Floats, result: Floats) -> None:
    for state in range(len(result)):
        result[state] = left[state] + right[state]


@no_refcount
def _copy(source: Floats, target: Floats) -> None:
    for state in range(len(source)):
        target[state] = source[state]


@no_refcount
def _accumulate(gamma: Floats, weight: float, totals: Floats) -> None:
    for state in range(len(gamma)):
        totals[state] += weight * gamma[state]


@no_refcount
def _keep_gamma(gamma: Floats, weight: float, position: int, output: Output, sums: Sums) -> None:
    if len(sums.targets):
        _accumulate(gamma, weight, output.states[sums.targets[position], 0])
    elif len(output.states):
        output.states[position, 0, :] = 0.0
        _accumulate(gamma, weight, output.states[position, 0])


@no_refcount
def _keep_table(alpha: Floats, chunks: ChunkArrays, chunk: int, output: Output) -> None:
    for t in range(chunks.lengths[chunk] if len(output.states) else 0):
        _copy(alpha[t + 1], output.states[chunks.firsts[chunk] + t, 0])


@helper
def _workspace(chain: ChainArrays, chunks: ChunkArrays) -> tuple[Floats, Floats]:
    states = chain.entries.shape[1]
    return np.empty((chunks.lengths[chunks.order[0]] + 2, states)), np.empty(states)


@no_refcount
def _boundary_row(chunks: ChunkArrays, chunk: int) -> int:
    return chunk if len(chunks.opens) else 0


@no_refcount
def _matrix_at(chain: ChainArrays, position: int) -> int:
    return position if chain.time_varying else 0


@no_refcount
def _flag(flags: Ints, chunk: int) -> bool:
    return len(flags) == 0 or flags[chunk] == 1
