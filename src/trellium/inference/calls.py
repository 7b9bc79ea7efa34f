"""The arrays of one call to a kernel, and the protocol that both sets of kernels follow."""

from typing import NamedTuple, Protocol

import numpy as np

from trellium.arrays import Floats, Ints, log, read_only
from trellium.inference.chunks import NO_MESSAGES, Chunks
from trellium.inference.counts import Counts
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice
from trellium.kernels.hmm.layout import Arcs, ChunkArrays, GraphArrays, Output, Table

# A kernel skips whatever it is given no room for.
NO_FLOATS: Floats = np.empty(0)
NO_TABLE: Floats = np.empty((0, 0, 0))
NO_PATH = np.empty(0, np.int32)

_NUMBERS = np.arange(1 << 16)


class Result(NamedTuple):
    """Of some chunks: their scores (chunks x S), and the logarithms of the messages they send."""

    scores: Floats
    forward: Floats = NO_MESSAGES
    backward: Floats = NO_MESSAGES
    counts: Counts | None = None


class Kernels(Protocol):
    """Each algorithm fills the call's output. `kernels.hmm.plain` says what with."""

    logs: bool  # whether messages and forward tables are logarithms, as Viterbi's always are

    def tabulate(self, log_densities: Floats, models: int, logs: bool) -> tuple[Floats, Floats]:
        """T x S x C likelihoods over each position's largest, and the logs of those, S x T."""

    def forward(self, call: "Call", leak: float) -> None: ...

    def viterbi(self, call: "Call", path: Ints) -> None: ...

    def forward_backward(
        self, call: "Call", weights: Floats, targets: Ints, edges: Floats, count: bool
    ) -> Floats | None:
        """The arrays are those of `Sums`. Returns the expected transitions, if it is to `count`."""

    def cost(self, graph: Graph, chunks: Chunks) -> float:
        """Nanoseconds for one forward pass."""


class Call:
    """What a kernel is given for some chunks, and its output.

    states, scales: room for those parts of the `Output`.
    best: whether the kernel is Viterbi's, which takes logarithms.
    """

    def __init__(
        self,
        lattice: Lattice,
        kernels: Kernels,
        chunks: Chunks,
        states: Floats = NO_TABLE,
        scales: Floats = NO_FLOATS,
        best: bool = False,
    ) -> None:
        self.positions, self.chunk_arrays = chunks.layout()
        graph = lattice.graph.at(self.positions)
        self.graph = graph
        self.chunks = chunks
        self.passes = lattice.passes
        self.logs = best or kernels.logs
        self.tops: Floats | None = None  # S x T; what was taken out of the log-densities
        table = lattice.likelihoods.lookup(self.positions, best)
        if table is None:
            densities = lattice.likelihoods.log_densities(self.positions)
            values, self.tops = kernels.tabulate(densities, graph.models, best)
            table = Table(values, own_rows(len(densities)))
        self.table = table
        forward = NO_MESSAGES
        backward = NO_MESSAGES
        if len(chunks.opens):
            forward = np.zeros(chunks.entries.shape)
            backward = np.zeros(chunks.entries.shape)
        scores = np.empty((len(chunks.firsts), graph.models))
        self.output = Output(scores, forward, backward, states, scales)

    def graph_arrays(self, transitions: Floats, log_arrivals: Floats) -> GraphArrays:
        """The chunks' entries and exits, with these transitions and their logarithms."""
        graph = self.graph
        if len(self.chunks.opens):
            messages = self.chunks.entries, self.chunks.exits
            entries, exits = (read_only(each if self.logs else np.exp(each)) for each in messages)
        else:
            entries = graph.log_start if self.logs else graph.start
            exits = graph.log_end if self.logs else graph.end
        return GraphArrays(
            entries, exits, transitions, log_arrivals, graph.models, graph.time_varying
        )

    def with_listed_arcs(self) -> tuple[Arcs, GraphArrays, Table, ChunkArrays, Output]:
        """The first arguments of each kernel that goes through a list of arcs."""
        weights = self.graph_arrays(*self.graph.arc_weights)
        return self.graph.arcs, weights, self.table, self.chunk_arrays, self.output

    def room_for_terms(self) -> Floats:
        """For the arcs into any one state, or for ending in each."""
        topology = self.graph.topology
        return np.empty(max(self.graph.states, topology.most_arcs if topology else 0))

    def result(self, counts: Counts | None = None) -> Result:
        """The kernel's output, with the `tops` put back and the messages as logarithms."""
        scores, forward, backward, _, _ = self.output
        if self.tops is not None and self.chunks.total:
            scores += np.add.reduceat(self.tops, self.chunk_arrays.firsts, 1).T
        if len(forward) and not self.logs:  # a message that underflowed says nothing at all
            forward, backward = log(np.fmax([forward, backward], 0.0))
        return Result(scores, forward, backward, counts)


def own_rows(count: int) -> Ints:
    """0, 1, 2 and so on, for a table with a row for each position."""
    return _NUMBERS[:count] if count <= len(_NUMBERS) else np.arange(count)
