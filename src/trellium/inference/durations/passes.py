"""A semi-Markov chain laid over sequences, and its forward pass, a stretch at a time.

Between two stretches only the stays that are under way are carried over. Those are also the
checkpoints from which a stretch is worked out again on the way back, so memory stays bounded.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints, for_kernel, log, offsets_of, slices
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.inference import costs
from trellium.inference.buffers import buffer
from trellium.inference.chunks import Chunks, Positions
from trellium.inference.durations.stays import Stay
from trellium.inference.forward import refuse_dead_end
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice
from trellium.kernels.durations import recursions
from trellium.kernels.durations.layout import ENDS, LASTS, RANGE, Chain, Tallies, Trellis

STRETCH_CELLS = 1 << 17  # states times rows
_TABLES_IN_A_STRETCH = 4  # so that carrying the stays over is a small part of its work


class StayGraph(Graph):
    """A chain that `jumps` between states and `stays` in each. Its `transitions` are the jumps."""

    def __init__(self, start: Floats, jumps: Floats, stays: Sequence[Stay]) -> None:
        super().__init__(start[None], jumps[None], None)
        self.stays = stays
        self.width = max(stay.width for stay in stays)
        check_limit(10 * self.states * self.width, MAX_TABLE_CELLS, "cells for the stays' lengths")
        self.stretch_length = max(STRETCH_CELLS // self.states, _TABLES_IN_A_STRETCH * self.width)

    def at(self, positions: Positions) -> Graph:
        """Every algorithm for a Markov chain asks for this, and would get the stays wrong."""
        raise TrelliumError(
            "this needs a Markov chain, and with durations what follows a state "
            "depends on how long its stay has lasted"
        )

    @cached_property
    def chain(self) -> Chain:
        """The jumps and the stays, as the kernels take them."""
        lengths = np.arange(self.width + 1, 0, -1)
        logs = np.empty((2, self.states, self.width + 1))
        for state, stay in enumerate(self.stays):
            logs[ENDS, state] = stay.log_probabilities(lengths)
            logs[LASTS, state] = stay.log_survivals(lengths)
        log_beyond = logs[LASTS, :, 0].copy()
        logs = for_kernel(logs[:, :, 1:])
        levels = np.where(logs > -np.inf, RANGE * np.trunc(logs / RANGE), 0.0)
        firsts = np.zeros(logs.shape, np.int64)
        firsts[:, :, 1:] = (levels[:, :, 1:] != levels[:, :, :-1]) * np.arange(1, self.width)
        log_leaving = np.zeros((2, self.states))
        log_leaving[ENDS] = [stay.log_leaving[0] for stay in self.stays]
        return Chain(
            self.transitions[0].copy(),
            log(self.transitions[0]),
            log_beyond,
            np.concatenate([stay.log_onward for stay in self.stays]),
            log_leaving,
            logs,
            np.exp(logs - levels),
            levels,
            np.maximum.accumulate(firsts, axis=2),
            np.maximum.accumulate(logs, axis=2),
        )


class UnderWay(NamedTuple):
    """The log-weights of the stays that last until some row, without their lengths' factor."""

    entries: Floats  # K x up to D, by the row at which they began
    tails: Floats  # K, with that factor


class ForwardPass:
    """The trellis of some sequences, end to end; or of a part of one, after what is `under_way`.

    It lives in this thread's buffer, and is lost when the next is made.
    `recursions.forward` explains the other arguments.
    """

    def __init__(
        self,
        graph: StayGraph,
        log_densities: Floats,
        lengths: Ints | None = None,
        under_way: UnderWay | None = None,
        *,
        every_row: bool = False,
        best: bool = False,
        passes: int = 1,
    ) -> None:
        self.graph = graph
        self.earlier = 0 if under_way is None else under_way.entries.shape[1]
        """How many rows come before the data's."""
        self.rows = self.earlier + len(log_densities)
        bounds = np.array([0, self.rows]) if lengths is None else offsets_of(lengths)
        self.spans = np.empty((len(bounds) - 1, 3), np.int64)
        self.spans[:, :2] = bounds[:-1, None]
        self.spans[:, 2] = bounds[1:] - 1
        self.spans[0, 1] = self.earlier
        memory = buffer("stays", (10, graph.states, self.rows))
        entries, emitted, firsts, sums, values, ceilings, arrivals, tails = memory[:8]
        firsts = firsts.view(np.int64)
        self.trellis = Trellis(
            entries, emitted, firsts, sums, values, ceilings, arrivals, tails, memory[8:]
        )
        if under_way is not None:
            entries[:, : self.earlier] = under_way.entries
            tails[:, self.earlier - 1] = under_way.tails
        self.shifts = np.empty(len(log_densities))
        reach = min(graph.width, self.rows // len(self.spans))
        self.steps = self.rows * graph.states * (40 + graph.states + reach)
        """Roughly how many this pass takes as plain Python, for `Kernel.sized`."""
        run = recursions.forward.sized(self.steps, passes)
        start = graph.log_start[0].copy()
        arrays = graph.chain, self.trellis, start, log_densities, self.spans
        run(*arrays, every_row, best, self.shifts)

    def scores(self) -> Floats:
        """Each sequence's score or, after what was under way, its part's given the rows before."""
        return np.add.reduceat(self.shifts, self.spans[:, 1] - self.earlier)

    def under_way(self, rows_back: int = 0) -> UnderWay:
        """After the last row, or so many before it."""
        stop = self.rows - rows_back
        span = slice(max(0, stop - self.graph.width), stop)
        emitted = self.trellis.emitted[:, span]
        since = emitted[:, ::-1].cumsum(axis=1)[:, ::-1]
        tails = self.trellis.tails[:, stop - 1] + emitted[:, -1]
        return UnderWay(self.trellis.entries[:, span] + since, tails)

    def log_predicted(self) -> Floats:
        """T x K: log P(the state at t | the observations before t), if it ran for `every_row`."""
        return self.trellis.totals[LASTS, :, self.earlier :].T

    def log_filtered(self, rows: slice = slice(None)) -> Floats:
        """`log_predicted`, given the observation at t too. The last row's is always known."""
        return self.log_predicted()[rows] + self.trellis.emitted[:, self.earlier :].T[rows]

    def tallies(self) -> Tallies:
        """Empty counts, for the backward pass to add to."""
        states = self.graph.states
        lengths = np.zeros((2, states, self.graph.width))
        return Tallies(np.zeros(states), np.zeros((states, states)), lengths, np.zeros((3, states)))


class Task:
    """Some short `sequences` of a lattice together, or a long one in several stretches."""

    def __init__(self, lattice: Lattice, sequences: Chunks) -> None:
        assert isinstance(lattice.graph, StayGraph)
        self.graph = lattice.graph
        self.lattice = lattice
        self.sequences = sequences
        self.first = sequences.firsts.item(0)
        stop = self.first + sequences.total
        self.stretches = [slice(self.first, stop)]
        if len(sequences) == 1:
            self.stretches = slices(self.first, stop, self.graph.stretch_length)
        self.scores = np.zeros(len(sequences))
        """Each sequence's score, once a pass is through."""

    def forward(
        self, span: slice, under_way: UnderWay | None, every_row: bool, best: bool
    ) -> ForwardPass:
        densities = self.lattice.checked_densities(span)
        lengths = self.sequences.lengths if len(self.sequences) > 1 else None
        passes = costs.repeats(self.lattice.passes)
        return ForwardPass(
            self.graph, densities, lengths, under_way, every_row=every_row, best=best, passes=passes
        )

    def forwards(
        self,
        every_row: bool = False,
        best: bool = False,
        under_way: UnderWay | None = None,
        may_be_impossible: bool = False,
    ) -> Iterator[tuple[slice, ForwardPass, UnderWay | None]]:
        """Each stretch with its trellis, and what was under way before it."""
        for span in self.stretches:
            forward = self.forward(span, under_way, every_row, best)
            self.scores += forward.scores()
            if self.scores.min() == -np.inf:
                if not may_be_impossible:
                    refuse_dead_end(self.lattice, span.start, forward.shifts)
                return
            yield span, forward, under_way
            if span is not self.stretches[-1]:
                under_way = forward.under_way()

    def backwards(self, best: bool = False) -> Iterator[tuple[slice, ForwardPass, bool]]:
        """From the last stretch to the first: each with its trellis, and whether it is the last."""
        checkpoints = []
        for span, forward, under_way in self.forwards(best=best):
            if span is self.stretches[-1]:
                yield span, forward, True
            else:
                checkpoints.append((span, under_way))
        for span, under_way in reversed(checkpoints):
            yield span, self.forward(span, under_way, False, best), False


def tasks_of(lattice: Lattice) -> list[Task]:
    """The sequences in tasks, which depend on the job alone and not on the number of threads."""
    assert isinstance(lattice.graph, StayGraph)
    sequences = lattice.sequences
    size = lattice.graph.stretch_length
    if sequences.total <= size // 4:
        return [Task(lattice, sequences)] if sequences.total else []
    long = np.flatnonzero(sequences.lengths > size // 2)
    marks = sequences.firsts.searchsorted(np.arange(0, sequences.total, size // 4))
    bounds = sorted({*marks.tolist(), *long.tolist(), *(long + 1).tolist(), len(sequences)})
    return [Task(lattice, sequences[begin:end]) for begin, end in pairwise(bounds)]
