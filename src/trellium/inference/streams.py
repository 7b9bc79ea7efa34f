"""Following one sequence as it arrives, with or without a look back over a fixed lag.

A stream is a value. Taking in more rows gives a new one, so a refusal leaves the old as it was.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from trellium.arrays import Floats, Ints, for_kernel, log, read_only, slices
from trellium.errors import MAX_TABLE_CELLS, check_limit
from trellium.inference import costs
from trellium.inference.forward import refuse_dead_end, stretches
from trellium.inference.lattice import Lattice
from trellium.inference.underflow import total
from trellium.kernels.smoothing import fixed_lag


class Hindsight(NamedTuple):
    """What is known of some rows' states, each given up to a lag of later rows."""

    posteriors: Floats  # N x K
    path: Ints  # N: the state of each on the path that was then the best


@dataclass(frozen=True)
class Stream:
    """The forward algorithm of a Markov chain, after the rows so far."""

    log_state: Floats | None = None  # log P(the present state | those rows), if there are any
    log_likelihood: float = 0.0
    found: list[Hindsight] = field(default_factory=list)  # with a lag, by the rows just taken in

    def after(self, lattice: Lattice) -> Self:
        """The stream once the rows of this one sequence have been taken in."""
        gain = 0.0
        for stretch in stretches(lattice, lattice.sequences, self.log_state):
            refuse_dead_end(lattice, stretch.first, stretch.log_scales)
            gain += total(stretch.log_scales)
        return type(self)(stretch.log_state, self.log_likelihood + gain)

    def without_lag(self) -> "Stream":
        return Stream(self.log_state, self.log_likelihood)


@dataclass(frozen=True)
class LaggingStream(Stream):
    """A stream that also smooths and decodes each row, once `lag` more have arrived.

    Its `found` has the rows that have fallen so far behind, and last those that have not yet.
    """

    lag: int = 0
    _logs: Floats | None = None  # as `fixed_lag.advance` keeps them
    _rows: fixed_lag.Rows | None = None  # the last `lag`, and one more

    def after(self, lattice: Lattice) -> Self:
        graph = lattice.graph
        arcs = graph.arcs
        cells = graph.arc_count + 3 * graph.states
        old = self._rows
        kept = 0 if old is None else len(old.leaders)
        most = min(self.lag, kept + lattice.sequences.total) * cells
        check_limit(most, MAX_TABLE_CELLS // 4, "cells for this lag")
        logs = graph.log_start.repeat(2, axis=0) if self._logs is None else self._logs.copy()
        log_likelihood = self.log_likelihood
        found = []
        for span in slices(0, lattice.sequences.total, max(costs.TASK_CELLS // cells, self.lag, 1)):
            densities = lattice.checked_densities(span)
            if graph.topology is not None:
                densities = for_kernel(densities[:, graph.topology.emits])
            kept = 0 if old is None else len(old.leaders)
            count = kept + len(densities)
            rows = fixed_lag.Rows(
                np.empty((count, graph.arc_count)),
                np.empty((count, graph.states)),
                np.empty((count, graph.states), np.int32),
                np.empty(count, np.int32),
            )
            for new, own in zip(rows, old or (), strict=False):
                new[:kept] = own
            scales = np.empty(len(densities))
            advance = fixed_lag.advance.sized(4 * len(densities) * cells)
            advance(arcs, *_weights(lattice, span), densities, logs, rows, scales)
            refuse_dead_end(lattice, span.start, scales)
            log_likelihood += total(scales)

            # The oldest row was kept only for the step out of it, and has been given out already.
            live = rows.since(1) if kept > self.lag else rows
            seen = Hindsight(np.empty(live.filtered.shape), np.empty(len(live.leaders), np.int32))
            smooth = fixed_lag.smooth.sized(2 * count * cells * min(len(densities), graph.states))
            smooth(arcs, live, self.lag, *seen)
            settled, pending = split_at_lag(seen, self.lag)
            found.append(settled)
            old = rows.since(-self.lag - 1)
        return type(self)(logs[0], log_likelihood, [*found, pending], self.lag, logs, old)


def _weights(lattice: Lattice, span: slice) -> tuple[Floats, Floats]:
    """The weights of the graph's arcs for these positions, and their logarithms."""
    graph = lattice.graph
    if graph.varying is None:
        return graph.arc_weights
    weights = graph.at(span).transitions.mT.reshape(-1, graph.arc_count)
    return read_only(weights), read_only(log(weights))


def split_at_lag(rows: Hindsight, lag: int) -> tuple[Hindsight, Hindsight]:
    """The rows that have `lag` rows after them, and the rest."""
    count = max(len(rows.path) - lag, 0)
    settled = Hindsight(rows.posteriors[:count], rows.path[:count])
    return settled, Hindsight(rows.posteriors[count:], rows.path[count:])
