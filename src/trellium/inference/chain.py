"""A model's Markov chain, laid out once for each kernel that needs it."""

from functools import cached_property

import numpy as np

from trellium.arrays import Array, Floats
from trellium.kernels.hmm.layout import TILE, Arcs


def log(probabilities: Floats) -> Floats:
    """The natural logarithm, with -inf for zero and no warning about it."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def padded_width(states: int) -> int:
    return -(-states // TILE) * TILE


def _grouped(matrix: Floats, height: int) -> Arcs:
    """Group the columns `height` at a time, and keep the rows of each group that are not all 0."""
    blocks = matrix.reshape(len(matrix), -1, height).transpose(1, 0, 2)
    used = np.ascontiguousarray((matrix != 0).view(f"u{height}").T) != 0
    groups, sources = used.nonzero()
    bounds = groups.searchsorted(np.arange(len(used) + 1))
    return Arcs(bounds, np.ascontiguousarray(sources), blocks[groups, sources])


def _with_logs(matrix: Floats) -> Arcs:
    arcs = _grouped(matrix, 1)
    return arcs._replace(weights=np.hstack([arcs.weights, np.log(arcs.weights)]))


class Chain:
    """Start, transition and end probabilities, padded to `width` states."""

    def __init__(self, start: Floats, transitions: Floats, end: Floats | None) -> None:
        self.states = states = len(start)
        self.width = width = padded_width(states)
        self.has_end = end is not None
        self.edges = np.zeros((2, width))
        self.edges[0, :states] = start
        self.edges[1, :states] = 1.0 if end is None else end
        self.log_edges = log(self.edges)
        self.log_start, self.log_end = self.log_edges
        self.matrix = np.zeros((width, width))
        self.matrix[:states, :states] = transitions
        self.arc_count = int(np.count_nonzero(transitions))
        # Any state can then restore any other in one step, so what underflows never matters.
        self.mixes_freely = bool(transitions.min() > 1e-100)

    @cached_property
    def tiles(self) -> Arcs:
        return _grouped(self.matrix, TILE)

    @cached_property
    def reverse_tiles(self) -> Arcs:
        return _grouped(np.ascontiguousarray(self.matrix.T), TILE)

    @cached_property
    def log_tiles(self) -> Arcs:
        return self.tiles._replace(weights=log(self.tiles.weights))

    @cached_property
    def arcs(self) -> Arcs:
        return _with_logs(self.matrix)

    @cached_property
    def reverse_arcs(self) -> Arcs:
        return _with_logs(np.ascontiguousarray(self.matrix.T))

    @cached_property
    def arrivals(self) -> Floats:
        """`arrivals[j, i]` is the log-probability of moving from i to j."""
        return log(np.ascontiguousarray(self.matrix.T))

    def as_matrix(self, arcs: Arcs, values: Floats) -> Array:
        """Numbers that were laid out like `arcs`, back in a K x K matrix."""
        groups = np.arange(len(arcs.bounds) - 1).repeat(arcs.bounds[1:] - arcs.bounds[:-1])
        matrix = np.zeros((self.width, len(arcs.bounds) - 1, values.shape[1]))
        matrix[arcs.sources, groups] = values
        return matrix.reshape(self.width, self.width)[: self.states, : self.states]
