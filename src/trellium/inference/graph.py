"""The states that the algorithms go through, and the weights of the arcs between them.

Each state reads one column of the likelihoods, or is silent. A graph with a `Topology` lists its
arcs, and takes time and memory by their number. A graph without one is the dense special case,
which the lanes can run: its weights are a matrix, and state k reads column k.
"""

import functools
import graphlib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, log, offsets_of, read_only
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.inference.chunks import Positions
from trellium.inference.counts import Statistics
from trellium.inference.networks import bands_of, departures_of, network_of
from trellium.kernels.hmm.layout import Arcs, Bands, Departures, Network, TileArcs

SILENT = -1
LEAST_THAT_MIXES = 1e-90  # of the transitions
MAX_ARCS = 2**31 - 1  # and as many states, so that 32 bits can number them

_FEW_STATES = 8  # for so few, skipping the zeros saves less than finding them costs
_SPAN_MARGIN = 8  # states; a span is read in whole tiles, so it overhangs at both ends
_NAMED_IN_A_CYCLE = 10


class Topology:
    """Which arcs join K states, and what each state reads. Graphs of any weights can share it.

    The arcs are in the order of their targets, as in a matrix of compressed sparse columns: those
    into state j come from `sources[bounds[j] : bounds[j + 1]]`. State j reads column `emits[j]` of
    so many `columns`, or is SILENT. By default, each has a column of its own. The states' `names`
    are for the error that refuses a cycle of silent ones.
    """

    def __init__(
        self,
        bounds: Ints,
        sources: Ints,
        emits: Ints | None = None,
        columns: int | None = None,
        names: Sequence[object] | None = None,
    ) -> None:
        self.states = len(bounds) - 1
        self.columns = self.states if columns is None else columns
        check_limit(self.states, MAX_ARCS, "states")
        check_limit(len(sources), MAX_ARCS, "arcs")
        states: Array = np.arange(self.states, dtype=np.uint32)  # unsigned indices are quicker
        self.emits: Ints = np.array(states if emits is None else emits, np.int64)
        self.degrees: Ints = np.diff(bounds)  # how many arcs lead into each state
        # The kernels do not check their indices.
        if bounds[0] != 0 or bounds[-1] != len(sources) or (self.degrees < 0).any():
            raise TrelliumError("the bounds of a graph's arcs must rise from 0 to their number")
        if not 0 <= sources.min(initial=0) <= sources.max(initial=0) < self.states:
            raise TrelliumError(f"an arc must come from one of the {self.states} states")
        within = (self.emits >= SILENT) & (self.emits < self.columns)
        if self.emits.shape != states.shape or not within.all():
            raise TrelliumError(f"each state must read one of {self.columns} columns, or be silent")
        self.most_arcs = int(self.degrees.max(initial=0))
        self.sources: Ints = sources.astype(np.uint32)
        self.silent: Bools = self.emits == SILENT
        self.has_silent = bool(self.silent.any())
        emitting = states[~self.silent]
        order: Array = np.concatenate([emitting, self._silent_order(names)]).astype(np.uint32)
        bounds = bounds.astype(np.int64)
        self.arcs = Arcs(bounds, self.sources, self.emits, states, order, len(emitting))

    @staticmethod
    def of_matrix(used: Bools, emits: Ints | None = None, columns: int | None = None) -> "Topology":
        """With an arc from i to j wherever `used[i, j]`."""
        sources = np.broadcast_to(np.arange(len(used), dtype=np.int32), used.shape)[used.T]
        return Topology(offsets_of(np.count_nonzero(used, axis=0)), sources, emits, columns)

    @functools.cached_property
    def unshared(self) -> "Topology":
        """The same arcs, where state k reads column k unless it is silent."""
        return Topology(
            self.arcs.bounds,
            self.sources,
            np.where(self.silent, SILENT, self.arcs.states.astype(np.int64)),
        )

    @property
    def targets(self) -> Ints:
        return np.arange(self.states, dtype=np.int32).repeat(self.degrees)

    def silent_arcs(self) -> tuple[Ints, Ints, Ints]:
        """The numbers, sources and targets of the arcs that join two silent states."""
        targets = self.targets
        arcs = np.flatnonzero(self.silent[self.sources] & self.silent[targets])
        return arcs, self.sources[arcs], targets[arcs]

    def _silent_order(self, names: Sequence[object] | None) -> Ints:
        """The silent states, each after all those that lead to it."""
        silent = np.flatnonzero(self.silent)
        if not len(silent):
            return silent
        _, sources, targets = self.silent_arcs()
        if (sources < targets).all():
            return silent
        sorter = graphlib.TopologicalSorter[int](dict.fromkeys(silent.tolist(), ()))
        for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
            sorter.add(target, source)
        try:
            return np.array(list(sorter.static_order()))
        except graphlib.CycleError as error:
            cycle = [str(state if names is None else names[state]) for state in error.args[1]]
            if len(cycle) > _NAMED_IN_A_CYCLE:
                cycle[_NAMED_IN_A_CYCLE - 1 : -1] = ["..."]
            raise TrelliumError(f"silent states form a cycle: {' -> '.join(cycle)}") from None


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
            is_slice = isinstance(positions, slice)
            count = positions.stop - positions.start if is_slice else len(positions)  # type: ignore[union-attr, arg-type]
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
        """Of one that has a topology: the same, where each state has a column of its own."""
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
            self._tile_arcs[height] = _tile_arcs(self._used, height)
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
        """Of one model whose weights do not vary, as are the next two."""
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
    return _tile_arcs(np.ones((states, states), np.bool_), height)


def _tile_arcs(used: Bools, height: int) -> TileArcs:
    states = len(used)
    tiles = -(-states // height)
    padded = np.zeros((2, tiles * height, states), np.bool_)
    padded[:, :states] = used.T, used
    by_tile = np.asarray(padded.reshape(2 * tiles, height, -1).any(axis=1))
    bounds = offsets_of(np.count_nonzero(by_tile, axis=1))
    sources = np.ascontiguousarray(by_tile.nonzero()[1])
    spans = np.array([used.argmax(axis=0), states - used[::-1].argmax(axis=0)], np.float64)
    if (spans[1] - spans[0]).mean() + _SPAN_MARGIN > states / 4:  # too little would be skipped
        spans = np.empty((2, 0))
    return TileArcs(np.array([bounds[: tiles + 1], bounds[tiles:]]), sources, spans)
