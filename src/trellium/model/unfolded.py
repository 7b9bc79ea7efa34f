"""The graph that a model runs on, where that is not simply its states and their own emissions."""

from functools import cached_property

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.emissions import Emissions
from trellium.inference.counts import sums_by_group
from trellium.inference.graph import Graph
from trellium.inference.sparse_chain import SparseChain


class Unfolded:
    """Each state of the `graph` stands for one of the `owners`, which are the model's states.

    It reads a row of the `emissions`, or is silent.
    """

    def __init__(self, graph: Graph, owners: Ints, emissions: Emissions) -> None:
        self.graph = graph
        self.owners = owners
        self.emissions = emissions
        self.rows = graph.arcs.columns

    @cached_property
    def chain(self) -> SparseChain:
        return SparseChain(self.graph)

    @cached_property
    def first(self) -> Floats:
        """The probability that each of the graph's states emits the first observation."""
        shares = self.chain.past_silence(self.graph.start[0])
        return np.asarray(shares / max(shares.sum(), 1e-300))

    def by_state(self, shares: Floats) -> Floats:
        """N rows of `shares` of the graph's emitting states, summed by the model's state."""
        groups = np.where(self.rows < 0, -1, self.owners)
        return sums_by_group(shares, groups, int(self.owners[-1]) + 1)

    def by_row(self, shares: Floats) -> Floats:
        """N rows of `shares` of the graph's states, summed by their row of the emissions."""
        return sums_by_group(shares, self.rows, self.graph.columns)
