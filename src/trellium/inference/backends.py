"""The two sets of `Kernels`: the plain ones, for any graph, and the lanes, for dense ones."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from trellium.arrays import Floats, Ints, dense_for_kernel, for_kernel
from trellium.errors import NotALogDensity
from trellium.inference import costs
from trellium.inference.buffers import LARGEST_KEPT, buffer, this_thread
from trellium.inference.calls import NO_TABLE, Call
from trellium.inference.chunks import Chunks
from trellium.inference.graph import Graph
from trellium.inference.lattice import NOT_A_LOGARITHM, Lattice
from trellium.kernels.compiler import Kernel
from trellium.kernels.hmm import plain, tiny
from trellium.kernels.hmm.layout import (
    Sums,
    TileArcs,
)

if TYPE_CHECKING:
    from trellium.kernels.hmm.groups import Arguments, Workspace

_ONE_LANE = (4, 1)  # the shape of a lone sequence's tiles
_WORKSPACES_KEPT = 32
_STEPS_IN_A_SIZE = 64  # of a workspace, so that chunks of similar lengths can share one


class _Plain:
    """The kernels of `kernels.hmm.plain`."""

    logs = True

    def tabulate(self, log_densities: Floats, models: int, logs: bool) -> tuple[Floats, Floats]:
        length, width = log_densities.shape
        # NumPy is slow along a short axis, so time goes last until the end.
        by_column = np.ascontiguousarray(log_densities.T).reshape(models, width // models, length)
        tops = np.maximum.reduce(by_column, 1)
        if np.count_nonzero(np.isfinite(tops)) < tops.size:
            if not (tops < np.inf).all():
                raise NotALogDensity(NOT_A_LOGARITHM)
            tops[tops == -np.inf] = 0.0
        relative = by_column - tops[:, None]
        table = relative if logs else tiny.from_logs(relative)
        return for_kernel(table.transpose(2, 0, 1)), tops

    def forward(self, call: Call, leak: float) -> None:
        alpha = self._trellis(call, len(call.output.states) > 0)
        run = plain.forward.sized(self._turns(call))
        run(*call.with_listed_arcs(), alpha, call.room_for_terms())

    def backward(self, call: Call) -> None:
        ahead = self._trellis(call, False)
        run = plain.backward.sized(self._turns(call))
        run(*call.with_listed_arcs(), ahead, call.room_for_terms())

    def viterbi(self, call: Call, path: Ints) -> None:
        delta = self._trellis(call, len(path) > 0 or len(call.output.states) > 0)
        plain.viterbi.sized(self._turns(call))(*call.with_listed_arcs(), delta, path)

    def forward_backward(
        self, call: Call, weights: Floats, targets: Ints, edges: Floats, count: bool
    ) -> Floats | None:
        counts = np.zeros(call.graph.arc_weights[0].shape if count else (0, 0))
        if not len(targets):
            call.output.states.fill(0.0)
        alpha = self._trellis(call, True)
        gamma = np.empty((2, call.graph.states))
        sums = Sums(weights, targets, edges, counts)
        run = plain.forward_backward.sized(3 * self._turns(call), costs.repeats(call.passes))
        run(*call.with_listed_arcs(), alpha, call.room_for_terms(), gamma, sums)
        return call.graph.like_transitions(counts) if count else None

    def cost(self, graph: Graph, chunks: Chunks) -> float:
        return chunks.total * graph.models * costs.plain(graph)

    def _turns(self, call: Call) -> int:
        rows = (call.chunks.total + len(call.chunks)) * call.graph.models
        return rows * costs.turns(call.graph)

    def _trellis(self, call: Call, keep: bool) -> Floats:
        return buffer("trellis", (call.chunks.longest + 1 if keep else 2, call.graph.states))


class Lanes:
    """The kernels of `kernels.hmm.lanes`, each in the shape of tile that suits the job."""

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
        return bool(variant.is_worthwhile(seconds, costs.repeats(lattice.passes)))

    def tabulate(self, log_densities: Floats, models: int, logs: bool) -> tuple[Floats, Floats]:
        length, width = log_densities.shape
        table = buffer("table", (length + 1, models, width // models))
        tops = np.empty((models, length))
        if not self._densities.tabulate(dense_for_kernel(log_densities), logs, table, tops):
            raise NotALogDensity(NOT_A_LOGARITHM)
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
        matrices = len(graph.transitions)
        if graph.time_varying:
            matrices = call.chunks.total * graph.models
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
        named = arcs, weights, call.table, call.chunk_arrays, space, call.output
        return tuple(map(tuple, named))  # which Numba takes more quickly without their names

    def _arcs_and_workspace(
        self, graph: Graph, chunks: Chunks, tile: tuple[int, int], keep_trellis: bool
    ) -> tuple[TileArcs, "Workspace"]:
        arcs = graph.tile_arcs(tile[0])
        steps = 2
        if keep_trellis:
            steps = ((chunks.longest + 1) // _STEPS_IN_A_SIZE + 1) * _STEPS_IN_A_SIZE
        shape = *tile, graph.states, len(arcs.sources), len(graph.transitions) > 1, steps
        return arcs, this_thread.workspaces.get(shape) or self._new_workspace(shape)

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
        if memory.nbytes + shared.nbytes < LARGEST_KEPT:
            if len(this_thread.workspaces) == _WORKSPACES_KEPT:
                this_thread.workspaces.clear()
            this_thread.workspaces[shape] = space
        return space


PLAIN = _Plain()


@functools.cache
def lane_kernels() -> Lanes:
    """Asking for these is what loads Numba."""
    return Lanes()
