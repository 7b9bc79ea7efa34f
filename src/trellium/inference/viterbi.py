"""The Viterbi algorithm (1967): the likeliest path of states through each sequence."""

from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints
from trellium.inference.arguments import Emits, Matrix
from trellium.inference.backends import NO_PATH, PLAIN, Call, Kernels, Result
from trellium.inference.chunking import Algorithm, solve
from trellium.inference.chunks import Chunks
from trellium.inference.forward import refuse_impossible
from trellium.inference.lattice import Lattice, lattice_of_arrays
from trellium.inference.underflow import best_kernels
from trellium.kernels.hmm.paths import running_sums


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
) -> ViterbiResult:
    """Find the best path of K states through T steps. The weights need not sum to 1.

    start: K weights for the first state.
    transitions: K x K weights, from row to column, as an array or a sparse matrix of SciPy's; or
        T x K x K, whose entry t leads into step t, and is not used at a sequence's first step.
    log_emissions: T x C natural logarithms, which may be -inf. C is K, unless `emits` is given.
    lengths: how the T steps divide into sequences. By default they are one.
    end: K weights for the last state. Without them, a path stops at its last observation.
    emits: for each state, the column of `log_emissions` that it reads, or None if it is silent.

    A sequence without any path raises a `SequenceError`.

    >>> viterbi([1, 0], [[1, 1], [0, 1]], [[0, -2], [-1, -3], [-5, 0]]).path
    array([0, 0, 1], dtype=int32)
    """
    lattice, log_factor = lattice_of_arrays(start, transitions, log_emissions, lengths, end, emits)
    path, scores = best_path(lattice)
    return ViterbiResult(path, scores + log_factor)


class _Viterbi(Algorithm):
    kernel = "viterbi"
    effort = 1.5
    sends_back = True
    on_logs = True

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.path = np.empty(lattice.sequences.total, np.int32)

    def run(self, kernels: Kernels, chunks: Chunks) -> Result:
        call = Call(self.lattice, kernels, chunks, best=True)
        path = self.path[call.positions]
        kernels.viterbi(call, path)
        if not isinstance(call.positions, slice):  # which would have given a view
            self.path[call.positions] = path
        return call.result()

    def send_forward(self, kernels: Kernels, chunks: Chunks, path: Ints = NO_PATH) -> Result:
        call = Call(self.lattice, kernels, chunks, best=True)
        kernels.viterbi(call, path)
        return call.result()

    def send_back(self, kernels: Kernels, chunks: Chunks) -> Result:
        return self.send_forward(kernels, chunks, np.empty(chunks.total, np.int32))


@singledispatch
def best_path(lattice: Lattice) -> ViterbiResult:
    """The likeliest path through each sequence, under one model."""
    algorithm = _Viterbi(lattice)
    scores = np.zeros((0, 1))
    if lattice.sequences.total:
        scores = solve(algorithm, best_kernels(algorithm), lattice.sequences).scores
        refuse_impossible(lattice, scores)
    return ViterbiResult(algorithm.path, algorithm.every_score(scores))


def scaled_log_delta(lattice: Lattice) -> tuple[Floats, Floats]:
    """The score of the best path to each cell less a number for each position, and those."""
    length = lattice.sequences.total
    table = np.empty((length, lattice.graph.states))
    shifts = np.empty(length)
    if length:
        call = Call(lattice, PLAIN, lattice.sequences, table[:, None], shifts, best=True)
        PLAIN.viterbi(call, NO_PATH)
        shifts += 0.0 if call.tops is None else call.tops[0]
        running_sums.sized(length)(shifts, lattice.offsets.astype(np.int64))
    return table, shifts
