"""The E-step of a short job, with all that stays the same between iterations worked out once.

On a short series, choosing the kernels and laying out their arguments take longer than they do.
"""

import math

import numpy as np

from trellium.arrays import Floats, read_only
from trellium.inference.backends import lane_kernels
from trellium.inference.calls import NO_FLOATS, NO_TABLE, own_rows
from trellium.inference.chunking import is_one_call
from trellium.inference.chunks import NO_INTEGERS, NO_MESSAGES
from trellium.inference.counts import Counts
from trellium.inference.forward_backward import (
    Expectations,
    Learnable,
    emitted_counts,
    room_for_posteriors,
    weighted_total,
)
from trellium.inference.graph import LEAST_THAT_MIXES
from trellium.inference.lattice import Lattice
from trellium.inference.underflow import LEAK, bounds_agree, suits_lanes


class PreparedEStep:
    """An E-step for any lattice that differs from this one in its numbers alone, on this thread."""

    def __init__(self, lattice: Lattice, emissions: Learnable) -> None:
        self._lanes = lane_kernels()
        self._graph = lattice.graph
        self._sequences = lattice.sequences
        self._positions, chunk_arrays = lattice.sequences.layout()
        self._chunks = tuple(chunk_arrays)
        self._firsts = chunk_arrays.firsts
        self._rows = own_rows(lattice.sequences.total)
        symbols = emissions.symbols(self._positions)
        weights = lattice.sequences.weights
        targets = NO_INTEGERS if symbols is None else symbols
        self._sums = NO_FLOATS if weights is None else weights, targets
        prepared = self._lanes.prepared(self._graph, self._sequences)
        self.kernel, self._forward, self._arcs, self._space = prepared

    def counts(self, start: Floats, transitions: Floats, emissions: Learnable) -> Counts | None:
        """What `expected_counts` gives, or None where that would redo or refuse a sequence.

        start, transitions: the models' rows in turn.
        """
        graph = self._graph
        start = read_only(start.reshape(graph.start.shape))
        matrices = read_only(transitions.reshape(graph.transitions.shape))
        tops = None
        table = emissions.lookup(self._positions, False)
        if table is None:
            densities = emissions.log_densities(self._positions)
            values, tops = self._lanes.tabulate(densities, graph.models, False)
        else:
            values = table.values
        posteriors = room_for_posteriors(graph, self._sequences, emissions)
        scores = np.empty((len(self._firsts), graph.models))
        edges = np.zeros((2, *start.shape))
        arrivals = np.zeros(matrices.shape)
        # The named tuples of `kernels.hmm.layout`, as plain ones
        given = (
            self._arcs,
            (start, graph.end, matrices, matrices, graph.models, False),
            (values, self._rows if table is None else table.rows),
            self._chunks,
            self._space,
        )
        output = scores, NO_MESSAGES, NO_MESSAGES, posteriors, NO_FLOATS
        self.kernel((*given, output), (*self._sums, edges, arrivals))
        if not np.minimum.reduce(matrices, None) > LEAST_THAT_MIXES:
            upper = np.empty(scores.shape)
            self._forward((*given, (upper, NO_MESSAGES, NO_MESSAGES, NO_TABLE, NO_FLOATS)), LEAK)
            if upper.tobytes() != scores.tobytes():  # as a rule they are the very same
                scores[~bounds_agree(scores, upper)] = np.nan
        if tops is not None:
            scores += np.add.reduceat(tops, self._firsts, 1).T
        totals = weighted_total(self._sequences, scores)
        if graph.models == 1 and not math.isfinite(totals[0]):
            return None
        steps = np.ascontiguousarray(arrivals.mT).reshape(transitions.shape)
        emitted = emitted_counts(graph, self._positions, emissions, posteriors)
        return Counts(edges[0], steps, None, emitted, totals)


def prepared_for(lattice: Lattice, emissions: Learnable) -> PreparedEStep | None:
    """None unless the graph is a bare matrix, and the job is one call of the lanes."""
    graph = lattice.graph
    if type(lattice) is not Lattice or graph.has_end or graph.varying:
        return None
    if graph.arc_count < graph.states**2:  # the zeros that are skipped may be others next time
        return None
    algorithm = Expectations(lattice, emissions, True)
    if suits_lanes(algorithm) and is_one_call(algorithm, lane_kernels(), lattice.sequences):
        return PreparedEStep(lattice, emissions)
    return None
