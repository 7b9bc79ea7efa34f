"""The forward algorithm on a list of arcs, for many sequences at once, one in each lane.

The states share one scale for as long as none comes near to underflow. Those of a long profile
differ by more than a float can span. Its sequences start again in extended arithmetic, where each
probability is a float and a power of two of its own.
"""

import math

import numpy as np

from trellium.arrays import Array, Floats
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.hmm import simd
from trellium.kernels.hmm.layout import ChunkArrays, Network, Table

TILE = 4  # columns that are fetched at a time
LEAST_FACTOR = 1e-30
_LEAST_SHARE = 1e-230  # which can be multiplied by two of those, and scaled down
_EMISSIONS = 2  # the row of the trellis that holds them; alpha takes the two before it in turn
_NEVER = -1e18  # the exponent of zero


@kernel
@no_refcount
def forward(
    network: Network,
    weights: Floats,
    table: Table,
    chunks: ChunkArrays,
    is_moderate: bool,
    alpha: Array,
    ends: Floats,
) -> None:
    """Put the likelihood of each whole sequence in `ends`, as a float and an exponent.

    weights: 3 x A; each arc's as a float and an exponent, and then as one number.
    table: of probabilities, as `tiny` keeps them.
    is_moderate: whether all the weights and probabilities are 0, or from `LEAST_FACTOR` to 1.
    alpha: a trellis of three steps, with two rows for each state.
    """
    lanes = simd.lanes_of(alpha)
    width = table.values.shape[2]
    is_extended = not is_moderate
    group = 0
    while group < len(chunks.order):
        places = simd.at_most(simd.lane_numbers(alpha) + group, len(chunks.order) - 1)
        members = simd.take(chunks.order, places)
        firsts = simd.take(chunks.firsts, members)
        lengths = simd.take(chunks.lengths, members)
        unfinished = min(group + lanes, len(chunks.order))
        scale = simd.row_of(alpha, 1.0)
        doublings = simd.row_of(alpha, 0.0)
        for t in range(simd.highest(lengths) + 1):
            if t:
                starts = simd.take(table.rows, firsts + simd.at_most(lengths, t) - 1) * width
                for column in range(0, width, TILE):
                    simd.store(alpha, _EMISSIONS, column, simd.gather(table.values, starts, column))
            if is_extended:
                _extended_step(network, weights, alpha, t)
            else:
                doublings = doublings + simd.exponent(scale)
                scale, least = _rescaled_step(network, weights, alpha, t, simd.rescaler(scale))
                if simd.any_less(least, _LEAST_SHARE):
                    break
            if chunks.lengths[chunks.order[unfinished - 1]] == t:
                end = len(network.columns) - 1
                if is_extended:
                    total, doublings = _ways(network, weights, alpha, t % 2, end)
                else:
                    total = _sum(network, weights, alpha, t % 2, end)
                while unfinished > group and chunks.lengths[chunks.order[unfinished - 1]] == t:
                    unfinished -= 1
                    chunk = chunks.order[unfinished]
                    ends[0, chunk] = _in_lane(alpha, total, unfinished - group)
                    ends[1, chunk] = _in_lane(alpha, doublings, unfinished - group)
        if unfinished == group:
            group += lanes
            is_extended = not is_moderate
        else:
            is_extended = True


@no_refcount
def _rescaled_step(
    network: Network, weights: Floats, alpha: Array, t: int, factor: simd.Vector
) -> tuple[simd.Vector, simd.Vector]:
    """Alpha times a `factor`. Returns its sum, or 1 for none, and its least value above 0."""
    now = t % 2
    start = len(network.columns) - 2
    total = simd.row_of(alpha, 0.0)
    least = simd.row_of(alpha, 1.0)
    simd.store(alpha, now, start, simd.row_of(alpha, 0.0 if t else 1.0))
    for state in network.order[: network.emitting]:
        value = simd.row_of(alpha, 0.0)
        if t:
            emission = simd.load_row(alpha, _EMISSIONS, network.columns[state]) * factor
            value = _sum(network, weights, alpha, 1 - now, state) * emission
        simd.store(alpha, now, state, value)
        total = total + value
        least = _lower(least, value)
    for state in network.order[network.emitting + 1 : start + 1]:
        value = _sum(network, weights, alpha, now, state)
        simd.store(alpha, now, state, value)
        least = _lower(least, value)
    return simd.if_less(0.0, total, total, 1.0), least


@no_refcount
def _lower(least: simd.Vector, value: simd.Vector) -> simd.Vector:
    value = simd.if_less(0.0, value, value, 1.0)
    return simd.if_less(value, least, value, least)


@no_refcount
def _sum(network: Network, weights: Floats, alpha: Array, step: int, state: int) -> simd.Vector:
    """Alpha times the weight, summed over the arcs into a `state`."""
    total = simd.row_of(alpha, 0.0)
    arc = np.uint64(network.bounds[state])
    stop = np.uint64(network.bounds[state + np.uint32(1)])
    while arc < stop:  # unsigned, so that no index is checked for counting from the end
        source = simd.load_row(alpha, step, network.sources[arc])
        total = simd.multiply_add(source, weights[2, arc], total)
        arc += np.uint64(1)
    return total


@no_refcount
def _extended_step(network: Network, weights: Floats, alpha: Array, t: int) -> None:
    """Alpha, where state k has a float in row 2k and its exponent in the next."""
    now = t % 2
    start = len(network.columns) - 2
    _keep(alpha, now, start, simd.row_of(alpha, 0.0 if t else 1.0), 0.0)
    for state in network.order[: network.emitting]:
        if t:
            total, power = _ways(network, weights, alpha, 1 - now, state)
            emission = simd.load_row(alpha, _EMISSIONS, network.columns[state])
            if simd.any_less(emission, 0.0):  # some are logarithms
                logs = simd.if_less(emission, 0.0, simd.maximum(emission, _NEVER), 0.0)
                emission, power = _from_logs(emission, logs, power)
            _keep(alpha, now, state, total * emission, power)
        else:
            _keep(alpha, now, state, simd.row_of(alpha, 0.0), 0.0)
    for state in network.order[network.emitting + 1 : start + 1]:
        total, power = _ways(network, weights, alpha, now, state)
        _keep(alpha, now, state, total, power)


@no_refcount
def _ways(
    network: Network, weights: Floats, alpha: Array, step: int, state: int
) -> tuple[simd.Vector, simd.Vector]:
    """The sum over the arcs into a `state`, in units of the largest power among them."""
    power = simd.row_of(alpha, _NEVER)
    for arc in range(network.bounds[state], network.bounds[state + 1]):
        own = simd.load_row(alpha, step, 2 * network.sources[arc] + 1) + weights[1, arc]
        power = simd.maximum(power, own)
    total = simd.row_of(alpha, 0.0)
    for arc in range(network.bounds[state], network.bounds[state + 1]):
        source = 2 * network.sources[arc]
        own = simd.load_row(alpha, step, source + 1) + weights[1, arc]
        share = simd.power_of_two(simd.maximum(own - power, -900.0)) * weights[0, arc]
        total = simd.multiply_add(simd.load_row(alpha, step, source), share, total)
    return total, power


@no_refcount
def _keep(alpha: Array, step: int, state: int, value: simd.Vector, power: simd.Vector) -> None:
    """Store `value * 2 ** power`, with the value brought to between 1 and 2."""
    simd.store(alpha, step, 2 * state, value * simd.rescaler(value))
    power = simd.if_less(0.0, value, power + simd.exponent(value), _NEVER)
    simd.store(alpha, step, 2 * state + 1, power)


@no_refcount
def _from_logs(
    emission: simd.Vector, logs: simd.Vector, power: simd.Vector
) -> tuple[simd.Vector, simd.Vector]:
    """Where an `emission` is one of the `logs`, move its whole doublings to the `power`."""
    doublings = logs * (1 / math.log(2))
    whole = (doublings - 2.0**52) + 2.0**52
    rest = simd.exp((doublings - whole - 1.0) * math.log(2)) * 2.0
    rest = simd.if_less(_NEVER, logs, rest, 0.0)
    return simd.if_less(emission, 0.0, rest, emission), power + whole


@no_refcount
def _in_lane(alpha: Array, row: simd.Vector, lane: int) -> float:
    gaps = simd.as_row(simd.lane_numbers(alpha)) - float(lane)
    number: float = simd.sum_of_lanes(simd.if_less(gaps * gaps, 0.5, row, 0.0))
    return number
