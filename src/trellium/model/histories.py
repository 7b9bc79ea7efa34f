"""Models whose emissions depend on earlier states too, as a graph of the histories of states.

A sequence begins in the history that has been in its first state throughout, and its first rows
count as missing until the history is real. So each path of states is just one path of histories.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.emissions.switching_mean import SwitchingMean, histories, steady
from trellium.errors import TrelliumError
from trellium.inference import forward_backward as smoothing
from trellium.inference import paths
from trellium.inference.counts import Counts
from trellium.inference.forward import filtered, log_alpha, log_likelihoods
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice
from trellium.inference.topology import Topology
from trellium.inference.viterbi import ViterbiResult, best_path
from trellium.model.likelihoods import FamilyLikelihoods


@cache
def _topology(states: int, lags: int) -> Topology:
    """A history follows those that are the same a step earlier, whatever their oldest state."""
    count = len(histories(states, lags))
    sources = (np.arange(count) * states % count)[:, None] + np.arange(states)
    return Topology(np.arange(count + 1) * states, sources.ravel())


def graph_of_histories(graph: Graph, lags: int) -> Graph:
    """The graph whose states are the last `lags` + 1 states of a dense `graph`."""
    topology = _topology(graph.states, lags)
    now = histories(graph.states, lags)[:, 0]
    start = np.zeros((graph.models, len(now)))
    start[:, steady(graph.states, lags)] = graph.start
    weights = graph.transitions[:, now[topology.sources], now[topology.targets]]
    return Graph(start, weights, graph.end[:, now] if graph.has_end else None, topology=topology)


class HistoryLattice(Lattice):
    """The lattice of a `SwitchingMean`. Algorithms run on the histories, and answer by state."""

    @property
    def family(self) -> SwitchingMean:
        assert isinstance(self.likelihoods, FamilyLikelihoods)
        assert isinstance(self.likelihoods.family, SwitchingMean)
        return self.likelihoods.family

    @property
    def now(self) -> Ints:
        """Each history's present state."""
        return histories(self.graph.states, self.family.lags)[:, 0].astype(np.int32)

    def unfolded(self) -> Lattice:
        own = self.likelihoods
        assert isinstance(own, FamilyLikelihoods)
        if own.keeps_rows:
            raise TrelliumError("mean-adjusted lags take only normal and inverse Wishart priors")
        seen = own.observations
        if seen.allowed is not None:
            seen = replace(seen, allowed=seen.allowed[:, self.now])
        wide = replace(own, family=self.family.by_history, observations=seen, states=len(self.now))
        return Lattice(graph_of_histories(self.graph, self.family.lags), wide, *self[2:])

    def names(self, states: Sequence[object]) -> list[str]:
        """The names of the histories, from the names of the `states`."""
        runs = histories(self.graph.states, self.family.lags)[:, ::-1].tolist()
        return [",".join(str(states[state]) for state in run) for run in runs]

    def by_state(self, table: Floats) -> Floats:
        """A `table` with a further axis for the histories that are now in each state."""
        return table.reshape(len(table), self.graph.states, len(self.now) // self.graph.states)


@log_likelihoods.register
def _log_likelihoods(lattice: HistoryLattice) -> Floats:
    return log_likelihoods(lattice.unfolded())


@filtered.register
def _filtered(lattice: HistoryLattice) -> Floats:
    return np.asarray(lattice.by_state(filtered(lattice.unfolded())).sum(axis=2))


@log_alpha.register
def _log_alpha(lattice: HistoryLattice) -> Floats:
    return np.asarray(np.logaddexp.reduce(lattice.by_state(log_alpha(lattice.unfolded())), axis=2))


@smoothing.log_beta.register
def _log_beta(lattice: HistoryLattice, keep_table: bool = True) -> tuple[Floats, Floats]:
    if keep_table:
        raise TrelliumError("under a switching mean, what follows depends on earlier states too")
    return smoothing.log_beta(lattice.unfolded(), keep_table)


@smoothing.posteriors.register
def _posteriors(lattice: HistoryLattice) -> Floats:
    return _reduced_posteriors(lattice, lambda table: table)  # type: ignore[arg-type, return-value]


@smoothing.reduced_posteriors.register
def _reduced_posteriors(lattice: HistoryLattice, reduce: Callable[[Floats], Ints]) -> Ints:
    return smoothing.reduced_posteriors(
        lattice.unfolded(), lambda table: reduce(lattice.by_state(table).sum(axis=2))
    )


@smoothing.expected_counts.register
def _expected_counts(lattice: HistoryLattice, emissions: object, transitions: bool) -> Counts:
    unfolded = lattice.unfolded()
    assert isinstance(unfolded.likelihoods, FamilyLikelihoods)
    learnable = unfolded.likelihoods if emissions else None
    counts = smoothing.expected_counts(unfolded, learnable, transitions)
    if counts.start is None or counts.end is None:
        return counts
    steps = counts.transitions
    if steps is not None:  # by the present state, the one before, and the older ones
        states = lattice.graph.states
        steps = steps.reshape(len(steps), states, states, -1).sum(axis=3).mT
    start, end = (lattice.by_state(each).sum(axis=2) for each in (counts.start, counts.end))
    return counts._replace(start=start, transitions=steps, end=end)


@best_path.register
def _best_path(lattice: HistoryLattice) -> ViterbiResult:
    path, scores = best_path(lattice.unfolded())
    return ViterbiResult(lattice.now[path], scores)


@paths.best_paths.register
def _best_paths(lattice: HistoryLattice, count: int) -> Iterator[tuple[Ints, Floats]]:
    found = paths.best_paths(lattice.unfolded(), count)
    return ((lattice.now[own], scores) for own, scores in found)


@paths.drawn_paths.register
def _drawn_paths(lattice: HistoryLattice, count: int, rng: np.random.Generator) -> Iterator[Ints]:
    return (lattice.now[own] for own in paths.drawn_paths(lattice.unfolded(), count, rng))
