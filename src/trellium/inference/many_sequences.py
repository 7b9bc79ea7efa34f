"""Scoring many sequences on a graph that lists its arcs, as in a search of a proteome."""

import numpy as np

from trellium.arrays import Bools, Floats, Ints, log
from trellium.inference import costs
from trellium.inference.backends import PLAIN
from trellium.inference.buffers import buffer
from trellium.inference.calls import Call
from trellium.inference.lattice import Lattice
from trellium.kernels.compiler import CAN_COMPILE, Kernel
from trellium.threads import thread_map

_MOST_STATES = 1 << 16  # whose trellis takes 50 MB
_LEAST_IN_A_GROUP = 2  # times the longest; with less, one sequence at a time is as quick
_LEAST_TIME = 1e6  # nanoseconds on the plain kernels, below which Numba is not even loaded
_TASK_TIME = 1e8  # likewise, for one task


def fill_scores(lattice: Lattice, scores: Floats) -> Bools:
    """Score those of the sequences that suit the lanes, and say which they are."""
    graph, likelihoods, _, sequences, passes = lattice
    done = np.zeros(len(sequences), np.bool_)
    time = PLAIN.cost(graph, sequences)
    is_small = time < _LEAST_TIME and not Kernel.eager
    if is_small or graph.time_varying or graph.states > _MOST_STATES or not CAN_COMPILE:
        return done
    most_rows = _TASK_TIME / costs.plain(graph)
    longest = np.inf
    if not likelihoods.table_rows:  # so that a table is made for each task
        most_rows = min(most_rows, costs.TASK_CELLS / graph.columns)
        longest = costs.CHUNK_CELLS / graph.columns
    order = np.argsort(-sequences.lengths, kind="stable")
    order = order[sequences.lengths[order] <= longest]
    lengths = sequences.lengths[order]
    while len(order) and lengths[: costs.GROUP].sum() < _LEAST_IN_A_GROUP * lengths[0]:
        order = order[1:]
        lengths = lengths[1:]
    if not len(order):
        return done
    from trellium.kernels.hmm import arc_lanes, simd

    if not arc_lanes.forward.is_worthwhile(1e-9 * time, costs.repeats(passes)):
        return done
    network = graph.network
    doublings = np.floor(np.maximum(network.logs / np.log(2), -1e18))
    mantissas = np.exp(network.logs - doublings * np.log(2))
    weights = np.array([mantissas, doublings, np.exp(network.logs)])
    is_moderate = _are_within(arc_lanes.LEAST_FACTOR, weights[2][network.logs > -np.inf] + 1e-300)
    tiles = -(-max(2 * len(network.columns), graph.columns) // arc_lanes.TILE)

    def run(members: Ints) -> None:
        call = Call(lattice, PLAIN, sequences[members])
        alpha = buffer("trellis", (3, tiles * arc_lanes.TILE * simd.LANES))
        alpha = alpha.view(simd.tile_type(arc_lanes.TILE, simd.LANES))
        ends = np.empty((2, len(members)))
        may_rescale = is_moderate and _are_within(arc_lanes.LEAST_FACTOR, call.table.values)
        arc_lanes.forward(network, weights, call.table, call.chunk_arrays, may_rescale, alpha, ends)
        call.output.scores[:, 0] = log(ends[0]) + ends[1] * np.log(2)
        scores[members] = call.result().scores

    shares = (lengths.cumsum() - lengths)[:: costs.GROUP] // max(most_rows, 1)
    cuts = (np.flatnonzero(np.diff(shares)) + 1) * costs.GROUP
    list(thread_map(run, [np.sort(members) for members in np.split(order, cuts)]))
    done[order] = True
    return done


def _are_within(least: float, values: Floats) -> bool:
    """Whether all that are not 0 are from `least` to 1."""
    return bool(((values == 0) | ((values >= least) & (values <= 1))).all())
