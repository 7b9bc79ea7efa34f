"""A model's three families, without the names of its states, and the graph that they make."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.emissions import Emissions
from trellium.emissions.switching_mean import SwitchingMean
from trellium.families.base import Family, goes_side_by_side, parameters_of, walk
from trellium.families.parameters import Estimate
from trellium.inference.durations.algorithms import StayLattice
from trellium.inference.durations.passes import StayGraph
from trellium.inference.graph import Graph, VaryingSteps
from trellium.inference.lattice import Lattice
from trellium.model.histories import HistoryLattice
from trellium.model.likelihoods import OpeningLikelihoods, StateLikelihoods, likelihoods_of
from trellium.model.observations import Observations
from trellium.model.steps import steps_of
from trellium.start import Start
from trellium.transitions import SemiMarkov, TransitionArcs, Transitions

PART_NAMES = "start", "transitions", "emissions"


class Parts(NamedTuple):
    """Of one model, or of several side by side: each parameter then has their rows in turn."""

    start: Start
    transitions: Transitions
    emissions: Emissions
    models: int = 1

    def families(self) -> dict[str, Family]:
        return {"start": self.start, "transitions": self.transitions, "emissions": self.emissions}

    def walk(self) -> Iterator[tuple[str, Family, str]]:
        """Each parameter's whole name, such as "emissions.means", its family, and its own name."""
        for part, family in self.families().items():
            yield from walk(family, f"{part}.")

    def parameters(self) -> dict[str, Floats]:
        """Each one's values, by its whole name."""
        found = parameters_of(self.start, "start.")
        found |= parameters_of(self.transitions, "transitions.")
        found |= parameters_of(self.emissions, "emissions.")
        return found

    def with_parameters(self, values: Mapping[str, object], models: int = 1) -> "Parts":
        """A copy with some parameters changed, by their whole names; all, for other `models`."""
        own: dict[str, dict[str, object]] = {"start": {}, "transitions": {}, "emissions": {}}
        for name, value in values.items():
            part, _, inner = name.partition(".")
            own[part][inner] = value
        start, transitions, emissions = own.values()
        return Parts(
            self.start.replace(**start) if start else self.start,
            self.transitions.replace(**transitions) if transitions else self.transitions,
            self.emissions.replace(**emissions) if emissions else self.emissions,
            models,
        )

    def repeated(self, models: int) -> "Parts":
        """One model, so many times side by side."""
        if models == 1:
            return self
        copies = {name: np.concatenate([own] * models) for name, own in self.parameters().items()}
        return self.with_parameters({name: Estimate(own) for name, own in copies.items()}, models)

    def where(self, chosen: Bools, others: "Parts") -> "Parts":
        """These models where they are `chosen`, and else the `others`."""
        count = np.count_nonzero(chosen)
        if count in (0, self.models):
            return self if count else others
        theirs = others.parameters()
        changes = {}
        for name, values in self.parameters().items():
            by_model = values.reshape(self.models, -1), theirs[name].reshape(self.models, -1)
            changes[name] = Estimate(np.where(chosen[:, None], *by_model).reshape(values.shape))
        return self.with_parameters(changes, self.models)

    def permuted(self, order: Ints) -> "Parts | None":
        """A copy with the states in this `order`, if all three families can say how."""
        start = self.start.permuted(order)
        transitions = self.transitions.permuted(order)
        if start is None or transitions is None:
            return None
        return Parts(start, transitions, self.emissions.permuted(order))

    def go_side_by_side(self) -> bool:
        return all(map(goes_side_by_side, self.families().values()))

    def first_states(self) -> Floats:
        """The start distribution of each model in turn."""
        return np.asarray(self.start.distribution(self.transitions.matrix()), np.float64)

    def graph(self, one_matrix: bool = False, varying: VaryingSteps | None = None) -> Graph:
        """The weights of starting, stepping and ending, with any covariates at their means.

        one_matrix: whether all the models have the same transitions.
        varying: the steps at each position, if they depend on covariates.
        """
        if isinstance(self.transitions, TransitionArcs):
            rows = self.emissions.observation_space.states
            return self.transitions.graph(self.first_states(), rows)
        matrix = np.asarray(self.transitions.matrix(), np.float64)
        states = matrix.shape[1]
        start = np.asarray(self.start.distribution(matrix), np.float64).reshape(-1, states)
        if len(self.start.typical):  # its chances are among the likelihoods of the first rows
            start = np.ones(start.shape)
        if isinstance(self.transitions, SemiMarkov):
            return StayGraph(start[0], self.transitions.jumps, self.transitions.stays)
        if (end := self.transitions.endings()) is not None:
            end = np.asarray(end, np.float64).reshape(-1, states)
        matrices = matrix.reshape(-1, states, states)
        return Graph(start, matrices[:1] if one_matrix else matrices, end, varying=varying)

    def lattice(
        self, observations: Observations, graph: Graph | None = None, by_state: bool = False
    ) -> Lattice:
        """What inference takes. A `graph` that is at hand serves unless there are covariates.

        by_state: whether each state must have a column of its own, even if it shares its emissions.
        """
        if observations.covariates is not None:
            graph = self.graph(varying=steps_of(self.transitions, observations))
        graph = graph or self.graph()
        arguments = self.emissions, observations, graph.columns, self.models
        likelihoods = likelihoods_of(*arguments)
        if observations.openings is not None:
            likelihoods = OpeningLikelihoods(*arguments, start=self.start)
        if graph.topology is not None and (by_state or observations.label_rows is not None):
            likelihoods = StateLikelihoods(*arguments, emits=graph.topology.emits)
            graph = graph.unshared
        sequences = observations.sequences
        kind: type[Lattice] = StayLattice if isinstance(graph, StayGraph) else Lattice
        if isinstance(self.emissions, SwitchingMean):
            kind = HistoryLattice
        return kind(graph, likelihoods, observations.offsets, sequences, observations.passes)
