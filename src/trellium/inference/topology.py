"""The arcs of a graph and the columns that its states read, without any weights."""

import functools
import graphlib
from collections.abc import Sequence

import numpy as np

from trellium.arrays import Array, Bools, Ints, offsets_of
from trellium.errors import TrelliumError, check_limit
from trellium.kernels.hmm.layout import Arcs

SILENT = -1
MAX_ARCS = 2**31 - 1  # and as many states, so that 32 bits can number them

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
        own_columns = np.where(self.silent, SILENT, np.arange(self.states))
        return Topology(self.arcs.bounds, self.sources, own_columns)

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
