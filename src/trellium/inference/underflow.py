"""Results that are fast where that is provably exact, and from the plain kernels elsewhere.

The lanes can lose a state to underflow, so their likelihood is a lower bound. Leaking a little more
than could be lost into every state gives an upper bound. Where the two agree, all the lost paths
together had no posterior weight. Any other sequence is redone by the plain kernels.
"""

import math
from abc import abstractmethod

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.inference import costs
from trellium.inference.backends import PLAIN, lane_kernels
from trellium.inference.calls import NO_FLOATS, NO_TABLE, Call, Kernels, Result
from trellium.inference.chunking import Algorithm, longest_whole, solve
from trellium.inference.chunks import NO_MESSAGES
from trellium.inference.counts import added
from trellium.kernels.compiler import CAN_COMPILE, is_quicker_interpreted
from trellium.kernels.hmm.layout import Output

LEAK = 1e-290


class Rescaled(Algorithm):
    """An algorithm whose lanes work on probabilities."""

    @abstractmethod
    def within_bounds(self, scores: Floats) -> Bools:
        """For each sequence and model, whether a run with the LEAK agrees with the last run."""


def bounds_agree(lower: Floats, upper: Floats) -> Bools:
    return np.asarray(upper <= lower + (1e-12 + 1e-14 * abs(lower)))


def check_whole_sequences(kernels: Kernels, call: Call) -> None:
    """After a pass, and with its table at hand, make NaN each score whose bounds differ.

    The parts of a long sequence can only be checked together, by `within_bounds`.
    """
    if call.graph.mixes_freely or kernels is PLAIN or len(call.chunks.opens):
        return
    output = call.output
    upper = np.empty(output.scores.shape)
    call.output = Output(upper, NO_MESSAGES, NO_MESSAGES, NO_TABLE, NO_FLOATS)
    kernels.forward(call, LEAK)
    call.output = output
    output.scores[~bounds_agree(output.scores, upper)] = np.nan


def suits_lanes(algorithm: Algorithm) -> bool:
    """Whether the graph is dense, and the job large enough to pay for loading the lanes."""
    graph, _, _, sequences, passes = algorithm.lattice
    if graph.topology is not None or not CAN_COMPILE:
        return False
    if graph.models > 1:
        return True
    positions = sequences.total * passes
    if positions * costs.size(graph) * algorithm.effort <= costs.SMALL_JOB:
        return False
    # On logarithms both round alike, so the choice may depend on whether Numba is loaded.
    return not (algorithm.on_logs and is_quicker_interpreted(positions * costs.turns(graph)))


def best_kernels(algorithm: Algorithm) -> Kernels:
    """The lanes where they suit, unless compiling them would not pay."""
    if not suits_lanes(algorithm):
        return PLAIN
    sequences = algorithm.lattice.sequences
    lanes = lane_kernels()
    in_parts = sequences.longest > longest_whole(algorithm, lanes, sequences)
    pays = lanes.is_worthwhile(algorithm.kernel, algorithm.lattice, in_parts, algorithm.effort)
    return lanes if pays else PLAIN


def solve_exactly(algorithm: Rescaled) -> Result:
    """Run on the quickest kernels, and redo on the plain ones whatever may have lost paths.

    Of several models side by side, one that is impossible or in doubt scores NaN instead.
    """
    graph, _, _, sequences, _ = algorithm.lattice
    if not sequences.total:
        return Result(np.zeros((0, graph.models)))
    kernels = best_kernels(algorithm)
    result = solve(algorithm, kernels, sequences)
    scores = result.scores
    if graph.models > 1:  # whose sequences are never cut, so the lanes have checked them all
        if kernels is PLAIN:
            scores[scores == -np.inf] = np.nan
        return result
    if kernels is PLAIN or (graph.mixes_freely and math.isfinite(total(scores))):
        return result
    sound = (np.isfinite(scores) if graph.mixes_freely else algorithm.within_bounds(scores))[:, 0]
    if sound.all():
        return result
    redone = solve(algorithm, PLAIN, sequences[~sound])
    scores[~sound] = redone.scores
    counts = redone.counts
    if algorithm.count_cells and sound.any():  # the first sums had the others mixed in
        counts = added(solve(algorithm, kernels, sequences[sound]).counts, counts)
    return Result(scores, counts=counts)


def total(scores: Floats) -> float:
    """The sum of some scores, which is quick for the one score of a short job."""
    return scores.item() if scores.size == 1 else float(scores.sum())
