"""The kernels of `kernels.hmm.bands`, in place of the plain ones where a graph suits them."""

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.inference import costs
from trellium.inference.buffers import buffer
from trellium.inference.calls import Call, Kernels
from trellium.inference.graph import Graph
from trellium.kernels.compiler import CAN_COMPILE, Kernel, is_quicker_interpreted
from trellium.kernels.hmm.layout import Bands, Sums

_FEWEST_STATES = 48
_FEWEST_CELLS = 1 << 15  # states times rows, to pay for laying the bands out
_FEWEST_ROWS = 16  # likewise
_SLOWEST_SHARE = 1 / 8  # of the arcs that may lie in no band, as each then costs two functions


def is_worthwhile(kernel: str, graph: Graph, rows: int, passes: int) -> bool:
    """Whether the `kernel` of that name suits a job, and is compiled or would earn that back."""
    is_fixed = graph.topology is not None and graph.models == 1 and not graph.time_varying
    if not is_fixed or graph.states < _FEWEST_STATES or not CAN_COMPILE or not rows:
        return False
    if is_quicker_interpreted(rows * costs.turns(graph)) and not Kernel.eager:
        return False
    from trellium.kernels.hmm import bands

    seconds = 3e-9 * rows * costs.plain(graph)
    return bool(getattr(bands, kernel).is_worthwhile(seconds, costs.repeats(passes)))


def _suits_sums(kernel: str, call: Call) -> bool:
    graph = call.graph
    rows = call.chunks.total
    if graph.topology is None:
        return False
    is_brief = rows < max(_FEWEST_ROWS, _FEWEST_CELLS / graph.states)
    if is_brief and not len(call.chunks.opens) and not Kernel.eager:
        return False
    spare = _SLOWEST_SHARE * graph.arc_count - graph.topology.degrees[graph.topology.silent].sum()
    if spare < 0 or not is_worthwhile(kernel, graph, rows, call.passes):
        return False
    return bool(len(graph.bands.logs) <= spare)


def rows_of_delta(graph: Graph, count: int) -> Floats:
    """So many rows of delta, with room on both sides for the bands to overhang."""
    return buffer("delta", (count + 2, len(graph.bands.columns)))[1:-1]


def _room_for_sums(call: Call, rows: int) -> tuple[Bands, Floats, Floats, Floats]:
    """The bands, with room for delta, so many `rows` of alpha, and the terms of any one sum."""
    graph = call.graph
    alpha = buffer("trellis", (rows, graph.states))
    return graph.bands, rows_of_delta(graph, 2), alpha, call.room_for_terms()


def forward(kernels: Kernels, call: Call, leak: float) -> None:
    """`kernels.forward`, without its tables, and in bands where those are quicker."""
    if not _suits_sums("forward", call):
        return kernels.forward(call, leak)
    from trellium.kernels.hmm import bands

    bands.forward(*call.with_listed_arcs(), *_room_for_sums(call, 1))


def forward_backward(
    kernels: Kernels, call: Call, weights: Floats, targets: Ints, edges: Floats, count: bool
) -> Floats | None:
    """`kernels.forward_backward`, in bands where those are quicker."""
    if not _suits_sums("forward_backward", call):
        return kernels.forward_backward(call, weights, targets, edges, count)
    from trellium.kernels.hmm import bands

    graph = call.graph
    counts = np.zeros(graph.transitions.shape if count else (0, 0))
    if not len(targets):
        call.output.states.fill(0.0)
    room = _room_for_sums(call, call.chunks.longest + 1)
    sums = Sums(weights, targets, edges, counts)
    bands.forward_backward(*call.with_listed_arcs(), *room, np.empty((2, graph.states)), sums)
    return counts if count else None
