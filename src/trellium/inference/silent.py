"""Putting the silent states into a path, which makes it a route, and taking them out."""

from collections.abc import Callable

import numpy as np

from trellium.arrays import Ints, offsets_of
from trellium.data.batch import Batch
from trellium.errors import MAX_TABLE_CELLS, check_limit
from trellium.inference.graph import Graph
from trellium.kernels.hmm import routes as kernels


def with_room(size: int, fill: Callable[[Ints], int]) -> Ints:
    """What `fill` writes, given twice the room each time that it runs out."""
    while True:
        check_limit(size, 2 * MAX_TABLE_CELLS, "states in these paths")
        room = np.empty(size, np.int32)
        if (used := fill(room)) >= 0:
            return room[:used]
        size *= 2


def with_silent_states(graph: Graph, paths: Batch) -> Batch:
    """The likeliest routes that have these `paths` of emitting states."""
    if graph.topology is None or not graph.topology.has_silent or not len(paths):
        return paths
    # Each distinct step, from the start to the end, is bridged once by its best silent states.
    start = graph.states
    sources = np.insert(paths.values.astype(np.int64), paths.offsets[:-1], start)
    targets = np.insert(paths.values.astype(np.int64), paths.offsets[1:], start + 1)
    keys, which = np.unique(sources * (start + 2) + targets, return_inverse=True)
    pairs = np.column_stack(np.divmod(keys, start + 2))
    lengths = np.empty(len(pairs), np.int64)

    def fill(between: Ints) -> int:
        lengths.fill(0)
        run = kernels.bridge.sized(len(pairs) * graph.arc_count)
        return run(graph.network, pairs, lengths, between)

    between = with_room(4 * len(pairs) + start, fill)
    # The kernel wrote each bridge backwards.
    counts = lengths[which]
    owners = np.arange(len(which)).repeat(counts)
    before = offsets_of(counts)
    from_the_last = offsets_of(lengths)[which + 1][owners] - 1 - np.arange(len(owners))
    states = np.insert(targets, owners, between[from_the_last + before[owners]])
    offsets = paths.offsets + before[paths.offsets + np.arange(len(paths.offsets))]
    return Batch(states[states < start].astype(np.int32), offsets)


def without_silent_states(graph: Graph, routes: Batch) -> Batch:
    emitting = graph.arcs.columns[routes.values] >= 0
    return Batch(routes.values[emitting], offsets_of(emitting.astype(np.int64))[routes.offsets])
