"""Counting along known paths, where a graph's states are not just the rows of the emissions."""

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.data.batch import Batch
from trellium.inference.graph import Graph
from trellium.inference.silent import with_silent_states
from trellium.model.observations import Observations
from trellium.transitions import TransitionArcs


def route_counts(
    family: TransitionArcs, graph: Graph, observations: Observations, path: Ints
) -> tuple[Floats, Floats]:
    """The first states and the arcs on the likeliest routes that have this emitting `path`."""
    sequences = observations.sequences
    routes = with_silent_states(graph, Batch(path, np.append(sequences.firsts, len(path))))
    weights = np.ones(len(sequences)) if sequences.weights is None else sequences.weights
    states = routes.values
    firsts = np.bincount(states[routes.offsets[:-1]], weights, graph.states)
    targets = np.roll(states, -1)
    targets[routes.offsets[1:] - 1] = graph.states
    taken = (targets < graph.states) | graph.has_end
    arcs = family.arcs.find(states[taken], targets[taken])
    steps = np.bincount(arcs, weights.repeat(routes.lengths)[taken], family.probabilities.size)
    return firsts[None].astype(np.float64), steps[None].astype(np.float64)
