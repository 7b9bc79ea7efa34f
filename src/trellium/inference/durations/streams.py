"""Following one sequence of a semi-Markov chain as it arrives, with or without a fixed lag."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trellium.arrays import Floats, slices
from trellium.errors import MAX_TABLE_CELLS, check_limit
from trellium.inference.durations.algorithms import NO_DRAWS
from trellium.inference.durations.passes import ForwardPass, StayGraph, Task, UnderWay
from trellium.inference.forward import refuse_dead_end
from trellium.inference.lattice import Lattice
from trellium.inference.streams import Hindsight, Stream, split_at_lag
from trellium.kernels.durations import paths, recursions


@dataclass(frozen=True)
class StayStream(Stream):
    """A `Stream` with durations, whose future depends on the stays that are `under_way`."""

    under_way: UnderWay | None = None

    def after(self, lattice: Lattice) -> Self:
        task = Task(lattice, lattice.sequences)
        for _, forward, _ in task.forwards(under_way=self.under_way):  # noqa: B007
            pass  # only the last stretch's trellis is wanted
        log_state = forward.log_filtered(slice(-1, None))[0]
        log_likelihood = self.log_likelihood + task.scores.item()
        return type(self)(log_state, log_likelihood, under_way=forward.under_way())

    def without_lag(self) -> "StayStream":
        return StayStream(self.log_state, self.log_likelihood, under_way=self.under_way)


@dataclass(frozen=True)
class LaggingStayStream(StayStream):
    """As `LaggingStream`. It keeps the last `lag` rows, and goes over them again with the new."""

    lag: int = 0
    _recent: Floats | None = None  # their log-densities
    # What was under way before them, in the sum over paths and on the best paths
    _summed_before: UnderWay | None = None
    _best_before: UnderWay | None = None

    def after(self, lattice: Lattice) -> Self:
        stream = self
        found = []
        assert isinstance(lattice.graph, StayGraph)
        for span in slices(0, lattice.sequences.total, max(lattice.graph.stretch_length, self.lag)):
            stream = stream._after_stretch(lattice, lattice.graph, span)
            found.append(stream.found[0])
        return replace(stream, found=[*found, stream.found[1]])

    def _after_stretch(self, lattice: Lattice, graph: StayGraph, span: slice) -> Self:
        densities = lattice.checked_densities(span)
        new = len(densities)
        if self._recent is not None:
            densities = np.concatenate([self._recent, densities])
        count = len(densities)
        check_limit(count * graph.states, MAX_TABLE_CELLS // 40, "cells for this lag")
        moves_on = count > self.lag

        forward = ForwardPass(graph, densities, None, self._summed_before, every_row=True)
        refuse_dead_end(lattice, span.stop - count, forward.shifts)
        lasts = forward.earlier + np.arange(min(self.lag, count - 1), count)
        spans = np.column_stack([0 * lasts, np.maximum(lasts - self.lag, forward.earlier), lasts])
        posteriors = np.empty((forward.rows, graph.states))
        begun = np.zeros((graph.states, forward.rows))
        arrays = begun, np.zeros(graph.states), forward.tallies(), posteriors
        backward = recursions.backward.sized(forward.steps * min(len(spans), self.lag + 1))
        backward(graph.chain, forward.trellis, spans, np.ones(len(spans)), True, *arrays)
        stream = replace(
            self,
            log_state=forward.log_filtered(slice(-1, None))[0],
            log_likelihood=self.log_likelihood + float(forward.shifts[-new:].sum()),
            under_way=forward.under_way(),
            _recent=densities[max(count - self.lag, 0) :],
        )
        summed = forward.under_way(self.lag) if moves_on else self._summed_before

        forward = ForwardPass(graph, densities, None, self._best_before, every_row=True, best=True)
        path = np.empty((1, forward.rows), np.int32)
        trace = paths.trace.sized(30 * len(spans) * min(count, self.lag + 1))
        trace(graph.chain, forward.trellis, spans, True, NO_DRAWS, np.zeros((1, 2), np.int64), path)
        best = forward.under_way(self.lag) if moves_on else self._best_before
        seen = Hindsight(posteriors[forward.earlier :], path[0, forward.earlier :])
        found = list(split_at_lag(seen, self.lag))
        return replace(stream, found=found, _summed_before=summed, _best_before=best)
