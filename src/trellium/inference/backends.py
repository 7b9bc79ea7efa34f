"""The two sets of kernels behind one protocol, and the arrays of one call to either."""

import functools
import math
import threading
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from trellium.arrays import Floats, Ints, dense_for_kernel, for_kernel, log, read_only
from trellium.errors import NotALogDensity
from trellium.inference import costs
from trellium.inference.chunks import NO_MESSAGES, Chunks
from trellium.inference.counts import Counts
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice
from trellium.kernels.compiler import Kernel
from trellium.kernels.hmm import plain, tiny
from trellium.kernels.hmm.layout import (
    Arcs,
    ChunkArrays,
    GraphArrays,
    Output,
    Sums,
    Table,
    TileArcs,
)

if TYPE_CHECKING:
    from trellium.kernels.hmm.groups import Arguments, Workspace

NO_FLOATS: Floats = np.empty(0)
NO_TABLE: Floats = np.empty((0, 0, 0))
NO_PATH = np.empty(0, np.int32)
_ONE_LANE = (4, 1)  # the shape of a lone sequence's tiles
_LARGEST_KEPT = 1 << 26  # bytes of one buffer
_WORKSPACES_KEPT = 32
_NUMBERS = np.arange(1 << 16)
_NOT_A_LOGARITHM = "a log-density of the emissions is NaN or +inf"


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
    """What a kernel is given for some chunks, and its output. `best` is for Viterbi."""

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
        """From all the graph's weights, in the form that the kernels take."""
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

    def result(self, counts: Counts | None = None) -> Result:
        scores, forward, backward, _, _ = self.output
        if self.tops is not None and self.chunks.total:
            scores += np.add.reduceat(self.tops, self.chunk_arrays.firsts, 1).T
        if len(forward) and not self.logs:  # a message that underflowed says nothing at all
            forward, backward = log(np.fmax([forward, backward], 0.0))
        return Result(scores, forward, backward, counts)


class _Plain:
    logs = True

    def tabulate(self, log_densities: Floats, models: int, logs: bool) -> tuple[Floats, Floats]:
        length, width = log_densities.shape
        # NumPy is slow along a short axis, so time goes last until the end.
        by_column = np.ascontiguousarray(log_densities.T).reshape(models, width // models, length)
        tops = np.maximum.reduce(by_column, 1)
        if np.count_nonzero(np.isfinite(tops)) < tops.size:
            if not (tops < np.inf).all():
                raise NotALogDensity(_NOT_A_LOGARITHM)
            tops[tops == -np.inf] = 0.0
        relative = by_column - tops[:, None]
        table = relative if logs else tiny.from_logs(relative)
        return for_kernel(table.transpose(2, 0, 1)), tops

    def forward(self, call: Call, leak: float) -> None:
        alpha = self._trellis(call, len(call.output.states) > 0)
        plain.forward.sized(self._turns(call))(*self._arguments(call), alpha, self._terms(call))

    def backward(self, call: Call) -> None:
        ahead = self._trellis(call, False)
        plain.backward.sized(self._turns(call))(*self._arguments(call), ahead, self._terms(call))

    def viterbi(self, call: Call, path: Ints) -> None:
        delta = self._trellis(call, len(path) > 0 or len(call.output.states) > 0)
        plain.viterbi.sized(self._turns(call))(*self._arguments(call), delta, path)

    def forward_backward(
        self, call: Call, weights: Floats, targets: Ints, edges: Floats, count: bool
    ) -> Floats | None:
        arguments = self._arguments(call)
        counts = np.zeros(arguments[1].transitions.shape if count else (0, 0))
        if not len(targets):
            call.output.states.fill(0.0)
        alpha = self._trellis(call, True)
        gamma = np.empty((2, call.graph.states))
        sums = Sums(weights, targets, edges, counts)
        run = plain.forward_backward.sized(
            3 * self._turns(call), min(call.passes, costs.USUAL_PASSES)
        )
        run(*arguments, alpha, self._terms(call), gamma, sums)
        return call.graph.like_transitions(counts) if count else None

    def cost(self, graph: Graph, chunks: Chunks) -> float:
        return chunks.total * graph.models * costs.plain(graph)

    def _arguments(self, call: Call) -> tuple[Arcs, GraphArrays, Table, ChunkArrays, Output]:
        weights = call.graph_arrays(*call.graph.arc_weights)
        return call.graph.arcs, weights, call.table, call.chunk_arrays, call.output

    def _turns(self, call: Call) -> int:
        rows = (call.chunks.total + len(call.chunks)) * call.graph.models
        return rows * costs.turns(call.graph)

    def _trellis(self, call: Call, keep: bool) -> Floats:
        return buffer("trellis", (call.chunks.longest + 1 if keep else 2, call.graph.states))

    def _terms(self, call: Call) -> Floats:
        """Room for the arcs into any one state, or for ending in each."""
        topology = call.graph.topology
        return np.empty(max(call.graph.states, topology.most_arcs if topology else 0))


class Lanes:
    logs = False

    def __init__(self) -> None:
        from trellium.kernels.hmm import densities, groups, lanes, simd

        self._densities = densities
        self._groups = groups
        self._lanes = lanes
        self._simd = simd

    def is_worthwhile(self, kernel: str, lattice: Lattice, in_parts: bool, effort: float) -> bool:
        """Whether the `kernel` of that name is compiled for this job, or would earn that back."""
        graph = lattice.graph
        tile = self._group_tile(graph) if in_parts else self._tile(graph, lattice.sequences)
        variant = getattr(self._lanes, kernel).variant(tile)
        if variant.is_compiled:
            return True
        seconds = 1e-9 * effort * PLAIN.cost(graph, lattice.sequences)
        return bool(variant.is_worthwhile(seconds, min(lattice.passes, costs.USUAL_PASSES)))

    def tabulate(self, log_densities: Floats, models: int, logs: bool) -> tuple[Floats, Floats]:
        length, width = log_densities.shape
        table = buffer("table", (length + 1, models, width // models))
        tops = np.empty((models, length))
        if not self._densities.tabulate(dense_for_kernel(log_densities), logs, table, tops):
            raise NotALogDensity(_NOT_A_LOGARITHM)
        return table, tops

    def forward(self, call: Call, leak: float) -> None:
        tile = self._tile(call.graph, call.chunks)
        self._lanes.forward.variant(tile)(self._arguments(call, tile, False), leak)

    def viterbi(self, call: Call, path: Ints) -> None:
        tile = self._tile(call.graph, call.chunks)
        self._lanes.viterbi.variant(tile)(self._arguments(call, tile, len(path) > 0), path)

    def forward_backward(
        self, call: Call, weights: Floats, targets: Ints, edges: Floats, count: bool
    ) -> Floats | None:
        graph = call.graph
        matrices = (
            call.chunks.total * graph.models if graph.time_varying else len(graph.transitions)
        )
        arrivals = np.zeros((matrices, graph.states, graph.states)) if count else NO_TABLE
        tile = self._tile(graph, call.chunks)
        run = self._lanes.forward_backward.variant(tile)
        run(self._arguments(call, tile, True), (weights, targets, edges, arrivals))
        return arrivals.mT if count else None

    def prepared(
        self, graph: Graph, chunks: Chunks
    ) -> tuple[Kernel[..., None], Kernel[..., None], tuple[Any, ...], tuple[Any, ...]]:
        """The kernels of `forward_backward` and `forward`, with their arcs and a workspace."""
        tile = self._tile(graph, chunks)
        arcs, space = self._arcs_and_workspace(graph, chunks, tile, True)
        kernels = self._lanes.forward_backward.variant(tile), self._lanes.forward.variant(tile)
        return *kernels, tuple(arcs), tuple(space)

    def cost(self, graph: Graph, chunks: Chunks) -> float:
        return min(self._costs(graph, chunks))

    def _costs(self, graph: Graph, chunks: Chunks) -> tuple[float, float]:
        """One chunk at a time, and in groups, of which the first waits for the longest chunk."""
        steps = chunks.total * graph.models
        in_groups = max(steps, chunks.longest * costs.GROUP)
        if in_groups > 1.5 * steps and chunks.longest * graph.states > costs.CACHED_CELLS:
            in_groups *= costs.UNCACHED  # and the idle lanes take their share of the memory
        return steps * costs.alone(graph), in_groups * costs.in_lanes(graph)

    def _tile(self, graph: Graph, chunks: Chunks) -> tuple[int, int]:
        """The states and the lanes of the tiles that suit these chunks."""
        if graph.models >= costs.GROUP:  # which fill the lanes by themselves
            return self._group_tile(graph)
        if len(chunks.firsts) * graph.models == 1:
            return _ONE_LANE
        alone, in_groups = self._costs(graph, chunks)
        return self._group_tile(graph) if in_groups < alone else _ONE_LANE

    def _group_tile(self, graph: Graph) -> tuple[int, int]:
        return 2 if graph.states <= 2 else 4, self._simd.LANES

    def _arguments(self, call: Call, tile: tuple[int, int], keep_trellis: bool) -> "Arguments":
        graph = call.graph
        arcs, space = self._arcs_and_workspace(graph, call.chunks, tile, keep_trellis)
        transitions = graph.transitions
        weights = call.graph_arrays(transitions, graph.log_arrivals if call.logs else transitions)
        return tuple(map(tuple, (arcs, weights, call.table, call.chunk_arrays, space, call.output)))

    def _arcs_and_workspace(
        self, graph: Graph, chunks: Chunks, tile: tuple[int, int], keep_trellis: bool
    ) -> tuple[TileArcs, "Workspace"]:
        arcs = graph.tile_arcs(tile[0])
        steps = (chunks.longest + 1 | 63) + 1 if keep_trellis else 2
        shape = *tile, graph.states, len(arcs.sources), len(graph.transitions) > 1, steps
        return arcs, _this_thread.workspaces.get(shape) or self._new_workspace(shape)

    def _new_workspace(self, shape: tuple[int, ...]) -> "Workspace":
        height, lanes, states, arcs, own_weights, steps = shape
        tiles = -(-states // height)
        tiles += tiles % 4 == 0  # or the steps would all fall in the same sets of the cache
        beta_steps = self._groups.BETA_STEPS
        size = (steps + beta_steps) * tiles
        own = arcs * own_weights
        memory = buffer("workspace", ((size + own) * height * lanes,))
        memory = memory.view(self._simd.tile_type(height, lanes))
        beta, alpha = np.split(memory[:size].reshape(-1, tiles), [beta_steps])
        shared = buffer("weights", (arcs - own, height))
        found = np.empty((2, lanes, self._simd.STEPS_FOUND), np.int64)
        space = self._groups.Workspace(alpha, beta, shared, memory[size:].reshape(-1, 1), *found)
        if memory.nbytes + shared.nbytes < _LARGEST_KEPT:
            if len(_this_thread.workspaces) == _WORKSPACES_KEPT:
                _this_thread.workspaces.clear()
            _this_thread.workspaces[shape] = space
        return space


class _Memory(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[str, Floats] = {}
        self.workspaces: dict[tuple[int, ...], Workspace] = {}  # views of those, by their shapes


PLAIN = _Plain()
_this_thread = _Memory()


@functools.cache
def lane_kernels() -> Lanes:
    """Asking for these is what loads Numba."""
    return Lanes()


def own_rows(count: int) -> Ints:
    """0, 1, 2 and so on, for a table with a row for each position."""
    return _NUMBERS[:count] if count <= len(_NUMBERS) else np.arange(count)


def buffer(name: str, shape: tuple[int, ...]) -> Floats:
    """This thread's memory of that name, whose earlier contents are lost.

    It is kept for the next call, since the page faults of fresh memory cost more than small jobs.
    """
    size = math.prod(shape)
    memory = _this_thread.buffers.get(name, NO_FLOATS)
    if len(memory) < size:
        memory = np.empty(size + 8)
        memory = memory[-memory.ctypes.data % 64 // 8 :]  # whole vectors within cache lines
        if memory.nbytes <= _LARGEST_KEPT:
            _this_thread.buffers[name] = memory
            _this_thread.workspaces.clear()
    return memory[:size].reshape(shape)
