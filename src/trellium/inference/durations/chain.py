"""A semi-Markov chain by itself, with no observations: random walks, and where it goes next."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints, offsets_of
from trellium.inference import markov
from trellium.inference.durations.passes import StayGraph, UnderWay
from trellium.kernels.durations.layout import ENDS, LASTS

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def walk(graph: StayGraph, starts: Floats, offsets: Ints, rng: np.random.Generator) -> Ints:
    """Random states for sequences of given lengths, end to end.

    starts: one distribution, or one for each sequence that is not empty.
    """
    lengths = np.diff(offsets)
    lengths = lengths[lengths > 0]
    if not len(lengths):
        return np.empty(0, np.int32)
    # As many stays are drawn as could be needed, and those that begin too late are dropped.
    counts = -(-lengths // min(stay.shortest for stay in graph.stays))
    bounds = offsets_of(counts)
    jumps = graph.transitions[0]
    if len(starts) == 1:
        states = markov.walk(starts[0], jumps, bounds, rng)
    else:

        def matrices(span: slice) -> Floats:
            return np.broadcast_to(jumps, (span.stop - span.start, *jumps.shape))

        states = markov.walk_varying(starts, bounds[:-1], matrices, bounds[-1], rng)
    stays = np.empty(len(states), np.int64)
    for state, stay in enumerate(graph.stays):
        own = states == state
        stays[own] = stay.draw(int(own.sum()), int(lengths.max()), rng)
    ends = offsets_of(stays)
    begins = ends[:-1] - ends[bounds[:-1]].repeat(counts)
    return states.repeat((lengths.repeat(counts) - begins).clip(0, stays))


class Phases(NamedTuple):
    """The same chain as a Markov one, with a phase for each state and each age of its stay.

    A state has its ages from 1 to D in turn, and then one phase for its tail.
    """

    steps: "csr_array[np.float64]"  # from each phase to each
    owners: Ints  # the state of each
    present: Floats | None  # the probability of each now, if there have been any rows

    @staticmethod
    def of(graph: StayGraph, under_way: UnderWay | None) -> "Phases":
        from scipy.sparse import csr_array

        chain = graph.chain
        size = graph.width + 1
        lasts = np.column_stack([chain.logs[LASTS, :, ::-1], chain.log_beyond])
        reached = np.maximum(lasts[:, :-1], -1e300)
        ending = np.column_stack([chain.logs[ENDS, :, ::-1] - reached, chain.log_leaving[ENDS]])
        staying = np.column_stack([lasts[:, 1:] - reached, chain.log_onward])
        phases = np.arange(lasts.size).reshape(lasts.shape)
        sources, targets = chain.jumps.nonzero()
        jumping = np.exp(ending[sources]) * chain.jumps[sources, targets, None]
        weights = np.append(np.exp(staying), jumping)
        rows = np.append(phases, phases[sources])
        columns = np.append(np.minimum(phases + 1, phases[:, -1:]), (targets * size).repeat(size))
        steps = csr_array((weights, (rows, columns)), (lasts.size, lasts.size))
        present = None
        if under_way is not None:
            ages = under_way.entries.shape[1]
            logs = np.full(lasts.shape, -np.inf)
            logs[:, :ages] = under_way.entries[:, ::-1] + lasts[:, :ages]
            logs[:, -1] = under_way.tails
            present = np.exp(logs).ravel()
        return Phases(steps, np.arange(graph.states).repeat(size), present)

    def opening(self, starts: Floats) -> Floats:
        """Rows of probabilities of the first state, as those of the phases."""
        rows = np.zeros((len(starts), len(self.owners)))
        rows[:, :: len(self.owners) // starts.shape[1]] = starts
        return rows
