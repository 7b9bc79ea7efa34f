"""The states that the algorithms go through, and the weights of the arcs between them.

Each state reads one column of the likelihoods, or is silent. A graph with a `Topology` lists its
arcs, and takes time and memory by their number. A graph without one is the dense special case,
which the lanes can run: its weights are a matrix, and state k reads column k.
"""

import functools
from typing import NamedTuple, Protocol

import numpy as np

from trellium.arrays import Bools, Floats, log, offsets_of, read_only
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.inference.arc_layouts import bands_of, departures_of, network_of, tile_arcs_of
from trellium.inference.chunks import Positions
from trellium.inference.counts import Statistics
from trellium.inference.topology import Topology
from trellium.kernels.hmm.layout import Arcs, Bands, Departures, Network, TileArcs

LEAST_THAT_MIXES = 1e-90  # if every transition is above this, the lanes lose nothing to underflow

_FEW_STATES = 8  # for so few, skipping the zeros saves less than finding them costs


class Logs(NamedTuple):
    """The logarithms of a graph's weights, in the same shapes."""

    start: Floats
    transitions: Floats
    end: Floats


class VaryingSteps(Protocol):
    """Transitions that differ from step to step, worked out for some positions at a time."""

    def weights(self, positions: Positions) -> Floats:
        """TS x K x K: the matrix of each model in turn, for the step into each position."""

    def statistics(self, positions: Positions, counts: Floats, weights: Floats) -> Statistics:
        """What to keep of the expected `counts` of those steps, shaped like their `weights`."""


class Graph:
    """Weights for starting (S x K), stepping and ending, of S models side by side.

    `transitions` is 1 x K x K for all the models, S x K x K, or if `time_varying`, S matrices for
    the step into each position. With a `topology`, a row of its A arcs' weights stands for each
    matrix, and their counts come back likewise. Weights vary only where no state is silent.

    Without an `end`, a path stops in the state that emits its last observation. `logs` are the
    exact logarithms, if some of the weights have underflowed.

    With `varying` steps, the `transitions` are only typical, and `at` gives those of any positions.
    Memory then does not grow with the length of the data.
    """

    def __init__(
        self,
        start: Floats,
        transitions: Floats,
        end: Floats | None,
        time_varying: bool = False,
        topology: Topology | None = None,
        logs: Logs | None = None,
        varying: VaryingSteps | None = None,
    ) -> None:
        self.start: Floats = read_only(start)
        self.transitions: Floats = read_only(transitions)
        self.time_varying = time_varying
        self.topology = topology
        self.varying = varying
        self.models: int = len(start)
        self.states: int = start.shape[1]
        self.has_end = end is not None
        self.end: Floats = _ones(start.shape) if end is None else read_only(end)
        self.columns: int = self.states
        self.arc_count: int = self.states * self.states
        self._logs = logs
        self._used: Bools | None = None  # where a matrix's zeros are worth skipping
        self._tile_arcs: dict[int, TileArcs] = {}
        least = np.minimum.reduce(transitions, None, initial=1.0)
        # Any state can then restore any other in one step, so what underflows never matters.
        self.mixes_freely = topology is None and least > LEAST_THAT_MIXES
        if topology is not None:
            self._take_topology(topology)
        elif self.states > _FEW_STATES and least == 0 and varying is None:
            possible = transitions != 0 if logs is None else logs.transitions > -np.inf
            self._used = np.asarray(possible.any(axis=0))
            self.arc_count = int(np.count_nonzero(self._used))

    def _take_topology(self, topology: Topology) -> None:
        self.columns = topology.columns
        self.arc_count = len(topology.sources)
        if (self.states, *self.transitions.shape[1:]) != (topology.states, self.arc_count):
            raise TrelliumError("a graph needs a weight for each state and arc of its topology")
        if self.time_varying and topology.has_silent:
            raise TrelliumError("transitions cannot change with time where a state is silent")
        if not self.has_end:
            self.end = read_only(self.end * ~topology.silent)

    @property
    def can_end_silently(self) -> bool:
        """Whether a path might lead from the start to the end without any observation."""
        return self.has_end and self.topology is not None and self.topology.has_silent

    def at(self, positions: Positions) -> "Graph":
        """With the weights of just these positions at hand, counted from 0 again."""
        if self.varying is None and not self.time_varying:
            return self
        logs = self._logs
        if self.varying is None:
            weights = self._rows_at(self.transitions, positions)
            logs = logs and logs._replace(transitions=self._rows_at(logs.transitions, positions))
        else:
            count = (
                positions.stop - positions.start if isinstance(positions, slice) else len(positions)
            )
            check_limit(count * self.arc_count, MAX_TABLE_CELLS, "transitions that vary")
            weights = self.varying.weights(positions)
        ending = self.end if self.has_end else None
        graph = Graph(self.start, weights, ending, True, self.topology, logs)
        if not graph.mixes_freely:  # which is known of varying steps only once they have been used
            self.mixes_freely = False
        return graph

    def _rows_at(self, weights: Floats, positions: Positions) -> Floats:
        shape = weights.shape[1:]
        own = weights.reshape(len(weights) // self.models, self.models, *shape)[positions]
        return own.reshape(len(own) * self.models, *shape)

    @property
    def cells(self) -> int:
        """How many numbers each model has worked out for each position."""
        return self.columns + (0 if self.varying is None else self.arc_count)

    @functools.cached_property
    def reversed(self) -> "Graph":
        """With its arcs turned round, so that it starts where this one ends."""
        assert self.varying is None
        if (topology := self.topology) is not None:
            order = topology.sources.argsort(kind="stable")
            bounds = offsets_of(np.bincount(topology.sources, minlength=self.states))
            turned = Topology(bounds, topology.targets[order], topology.emits, self.columns)
            weights, log_weights = (each[:, order] for each in self.arc_weights)
            own = Logs(self.log_end, log_weights, self.log_start)
            return Graph(self.end, weights, self.start, self.time_varying, turned, own)
        logs = self._logs and Logs(self._logs.end, self._logs.transitions.mT, self._logs.start)
        return Graph(self.end, self.transitions.mT, self.start, self.time_varying, logs=logs)

    @functools.cached_property
    def unshared(self) -> "Graph":
        """This graph, which has a topology, with a column of its own for each state."""
        assert self.topology is not None
        end = self.end if self.has_end else None
        return Graph(self.start, self.transitions, end, topology=self.topology.unshared)

    @functools.cached_property
    def log_start(self) -> Floats:
        return read_only(log(self.start) if self._logs is None else self._logs.start)

    @functools.cached_property
    def log_end(self) -> Floats:
        return read_only(log(self.end) if self._logs is None else self._logs.end)

    # A dense graph, as the lanes take it

    @functools.cached_property
    def log_arrivals(self) -> Floats:
        """The logarithms of the transitions, as [..., target, source]."""
        assert self.topology is None
        logs = self._logs
        return read_only(log(self.transitions.mT) if logs is None else logs.transitions.mT)

    def tile_arcs(self, height: int) -> TileArcs:
        """The transitions that are not zero, for tiles of so many states."""
        if self._used is None:
            return _all_tile_arcs(self.states, height)
        if height not in self._tile_arcs:
            self._tile_arcs[height] = tile_arcs_of(self._used, height)
        return self._tile_arcs[height]

    # Any graph, as the plain kernels take it

    @functools.cached_property
    def arcs(self) -> Arcs:
        if self.topology is not None:
            return self.topology.arcs
        return _all_arcs(self.states) if self._used is None else Topology.of_matrix(self._used).arcs

    @functools.cached_property
    def arc_weights(self) -> tuple[Floats, Floats]:
        """The transitions with a column for each of the `arcs`, and their logarithms."""
        weights = self._by_arc(self.transitions)
        logs = log(weights) if self._logs is None else self._by_arc(self._logs.transitions)
        return read_only(weights), read_only(logs)

    @functools.cached_property
    def network(self) -> Network:
        """This, `departures` and `bands` are for one model whose weights do not vary."""
        return network_of(self.arcs, self.log_start[0], self.arc_weights[1][0], self.log_end[0])

    @functools.cached_property
    def departures(self) -> Departures:
        return departures_of(self.network)

    @functools.cached_property
    def bands(self) -> Bands:
        return bands_of(self.arcs, self.arc_weights[1][0])

    def _by_arc(self, transitions: Floats) -> Floats:
        if self.topology is not None:
            return transitions
        if self._used is None:
            return transitions.mT.reshape(len(transitions), self.arc_count)
        return np.asarray(transitions.mT[:, self._used.T])

    def like_transitions(self, counts: Floats) -> Floats:
        """Counts with a column for each of the `arcs`, in the shape of the transitions."""
        if self.topology is not None:
            return counts
        if self._used is None:
            return counts.reshape(len(counts), self.states, self.states).mT
        matrices = np.zeros((len(counts), self.states, self.states))
        matrices.mT[:, self._used.T] = counts
        return matrices


@functools.lru_cache(32)
def _ones(shape: tuple[int, ...]) -> Floats:
    return read_only(np.ones(shape))


@functools.lru_cache(8)
def _all_arcs(states: int) -> Arcs:
    return Topology.of_matrix(np.ones((states, states), np.bool_)).arcs


@functools.lru_cache(8)
def _all_tile_arcs(states: int, height: int) -> TileArcs:
    return tile_arcs_of(np.ones((states, states), np.bool_), height)
