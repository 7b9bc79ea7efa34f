"""The Viterbi algorithm (1967): the likeliest path of states through each sequence."""

import math
from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints, read_only
from trellium.data.batch import Batch
from trellium.inference import banded
from trellium.inference import beam as beam_search
from trellium.inference.arguments import Emits, Matrix
from trellium.inference.backends import PLAIN, lane_kernels
from trellium.inference.buffers import buffer
from trellium.inference.calls import NO_PATH, Call, Kernels, Result
from trellium.inference.chunking import Algorithm, solve
from trellium.inference.chunks import Chunks
from trellium.inference.forward import refuse_impossible
from trellium.inference.lattice import Lattice, lattice_of_arrays
from trellium.inference.silent import with_silent_states
from trellium.inference.underflow import best_kernels
from trellium.kernels.hmm.paths import running_sums

_LONGEST_LEG = 128  # steps between the checkpoints within a chunk
_STATES_FOR_A_STEP = 16  # of a leg, so that its second pass takes a small share of them
_MOST_COLUMNS_IN_LANES = 256  # of a table that the lanes make more quickly than NumPy


class ViterbiResult(NamedTuple):
    """What `viterbi` finds."""

    path: Ints
    """The T states that emit the observations, numbered from 0."""
    scores: Floats
    """For each sequence, the logarithm of its path's weight."""


def viterbi(
    start: ArrayLike,
    transitions: Matrix,
    log_emissions: ArrayLike,
    lengths: Iterable[int] | None = None,
    end: ArrayLike | None = None,
    emits: Emits = None,
    *,
    beam: float | None = None,
    silent: bool = False,
) -> ViterbiResult:
    """Find the best path of K states through T steps. The weights need not sum to 1.

    start: K weights for the first state.
    transitions: K x K weights, from row to column, as an array or a sparse matrix of SciPy's; or
        T x K x K, whose entry t leads into step t, and is not used at a sequence's first step.
    log_emissions: T x C natural logarithms, which may be -inf. C is K, unless `emits` is given.
    lengths: how the T steps divide into sequences. By default they are one.
    end: K weights for the last state. Without them, a path stops at its last observation.
    emits: for each state, the column of `log_emissions` that it reads, or None if it is silent.
    beam: drop each path whose logarithm falls this far behind the best at any step. That is quicker
        on a large graph, but may miss the best path.
    silent: give the silent states too, so that the path may be longer than T.

    A sequence without any path raises a `SequenceError`.

    >>> viterbi([1, 0], [[1, 1], [0, 1]], [[0, -2], [-1, -3], [-5, 0]]).path
    array([0, 0, 1], dtype=int32)
    """
    lattice, log_factor = lattice_of_arrays(start, transitions, log_emissions, lengths, end, emits)
    path, scores = best_path_within(lattice, beam)
    if silent:
        path = with_silent_states(lattice.graph, Batch(path, lattice.offsets)).values
    return ViterbiResult(path, scores + log_factor)


class _Viterbi(Algorithm):
    kernel = "viterbi"
    effort = 1.5
    sends_back = True
    on_logs = True

    def __init__(self, lattice: Lattice) -> None:
        super().__init__(lattice)
        self.path = np.empty(lattice.sequences.total, np.int32)

    def run(self, kernels: Kernels, chunks: Chunks) -> Result:
        call = self._call(kernels, chunks)
        path = self.path[call.positions]
        self._run_kernel(kernels, call, path)
        if not isinstance(call.positions, slice):  # which would have given a view
            self.path[call.positions] = path
        return call.result()

    def send_forward(self, kernels: Kernels, chunks: Chunks, path: Ints = NO_PATH) -> Result:
        call = self._call(kernels, chunks)
        self._run_kernel(kernels, call, path)
        return call.result()

    def send_back(self, kernels: Kernels, chunks: Chunks) -> Result:
        return self.send_forward(kernels, chunks, np.empty(chunks.total, np.int32))

    def _call(self, kernels: Kernels, chunks: Chunks) -> Call:
        return Call(self.lattice, kernels, chunks, best=True)

    def _run_kernel(self, kernels: Kernels, call: Call, path: Ints) -> None:
        kernels.viterbi(call, path)


class _InBands(_Viterbi):
    """Viterbi on a large graph that lists its arcs. `kernels.hmm.bands` explains cones and legs."""

    def __init__(self, lattice: Lattice) -> None:
        from trellium.kernels.hmm import bands

        super().__init__(lattice)
        graph = lattice.graph
        self._kernel = bands.viterbi
        # A span that has stopped growing never grows again, so it takes at most K steps.
        self._cone = np.empty((min(lattice.sequences.longest, graph.states) + 1, 2), np.int64)
        bands.fill_cone(graph.bands, graph.log_end[0], self._cone)
        # Legs pay where few states lead to any one within a leg, as in an alignment.
        middle = np.full(graph.states, -np.inf)
        middle[graph.states // 2] = 0.0
        self._leg = min(graph.states // _STATES_FOR_A_STEP, _LONGEST_LEG)
        spans = np.empty((self._leg // 2 + 1, 2), np.int64)
        bands.fill_cone(graph.bands, read_only(middle), spans)
        self._in_legs = 3 * (spans[-1, 1] - spans[-1, 0]) < graph.states
        if self._in_legs:
            looks_up = lattice.likelihoods.table_rows
            table_allows = self._leg if looks_up else -(-graph.states // graph.columns)
            self.steps_per_row = min(self._leg, table_allows)

    def _call(self, kernels: Kernels, chunks: Chunks) -> Call:
        is_narrow = chunks.total and self.lattice.graph.columns <= _MOST_COLUMNS_IN_LANES
        return super()._call(lane_kernels() if is_narrow else kernels, chunks)

    def _run_kernel(self, kernels: Kernels, call: Call, path: Ints) -> None:
        if not call.chunks.total:
            return kernels.viterbi(call, path)
        graph = call.graph
        longest = call.chunks.longest
        leg = min(self._leg, math.isqrt(longest)) if self._in_legs else longest
        width = len(graph.bands.columns)
        delta = banded.rows_of_delta(graph, leg + 1 if len(path) else 2)
        checkpoints = buffer("trellis", ((longest - 1) // leg if len(path) else 0, width))
        offsets = self.lattice.offsets.astype(np.int64, copy=False)
        stops = call.chunks.firsts + call.chunks.lengths
        left = offsets[offsets.searchsorted(stops)] - stops
        spans = np.empty((longest + 1, 2), np.int64)
        arguments = *call.with_listed_arcs(), graph.bands
        self._kernel(*arguments, delta, checkpoints, self._cone, left, spans, path)


@singledispatch
def best_path(lattice: Lattice) -> ViterbiResult:
    """The likeliest path through each sequence, under one model."""
    algorithm = _algorithm_for(lattice)
    scores = np.zeros((0, 1))
    if lattice.sequences.total:
        scores = solve(algorithm, best_kernels(algorithm), lattice.sequences).scores
        refuse_impossible(lattice, scores)
    return ViterbiResult(algorithm.path, algorithm.every_score(scores))


def _algorithm_for(lattice: Lattice) -> _Viterbi:
    pays = banded.is_worthwhile("viterbi", lattice.graph, lattice.sequences.total, lattice.passes)
    return _InBands(lattice) if pays else _Viterbi(lattice)


def best_path_within(lattice: Lattice, beam: float | None) -> ViterbiResult:
    """`best_path`, within any `beam`. A sequence that loses all its paths is searched in full."""
    if beam is None:
        return best_path(lattice)
    algorithm = _Viterbi(lattice)
    path = algorithm.path
    scores = beam_search.search(lattice, beam, path)[:, None]
    lost = scores[:, 0] == -np.inf
    if lost.any():
        algorithm = _algorithm_for(lattice)
        algorithm.path = path
        scores[lost] = solve(algorithm, best_kernels(algorithm), lattice.sequences[lost]).scores
        refuse_impossible(lattice, scores)
    return ViterbiResult(algorithm.path, algorithm.every_score(scores))


def scaled_log_delta(lattice: Lattice) -> tuple[Floats, Floats]:
    """The score of the best path to each cell less a number for each position, and those."""
    lattice.check_room_for_table()
    length = lattice.sequences.total
    table = np.empty((length, lattice.graph.states))
    shifts = np.empty(length)
    if length:
        call = Call(lattice, PLAIN, lattice.sequences, table[:, None], shifts, best=True)
        PLAIN.viterbi(call, NO_PATH)
        shifts += 0.0 if call.tops is None else call.tops[0]
        running_sums.sized(length)(shifts, lattice.offsets.astype(np.int64))
    return table, shifts


def log_delta(lattice: Lattice) -> Floats:
    """The score of the best path to each cell."""
    table, shifts = scaled_log_delta(lattice)
    table += shifts[:, None]
    return table
