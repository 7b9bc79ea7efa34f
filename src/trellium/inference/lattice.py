"""What every algorithm is given: a graph, its likelihoods at each position, and the sequences."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints, for_kernel
from trellium.data.batch import Batch
from trellium.errors import MAX_TABLE_CELLS, NotALogDensity, check_limit
from trellium.inference.arguments import Emits, Matrix, checked_graph, checked_scores
from trellium.inference.chunks import Chunks, Positions
from trellium.inference.graph import Graph
from trellium.kernels.hmm.layout import Table

NOT_A_LOGARITHM = "a log-density of the emissions is NaN or +inf"


class Likelihoods(Protocol):
    """P(the observation | the state), worked out for a stretch of positions at a time.

    Each of the S models has C columns of them. In a dense graph, that is one for each state.
    """

    def log_densities(self, positions: Positions) -> Floats:
        """T x SC logarithms."""

    def lookup(self, positions: Positions, logs: bool) -> Table | None:
        """The likelihoods as rows of a table that is ready made, as it is for symbols; or None.

        Unless `logs`, it holds probabilities, of which none may have underflowed.
        """

    @property
    def table_rows(self) -> int:
        """The size of that table, or 0."""

    def between(self, begin: int, end: int) -> "Likelihoods":
        """The likelihoods of just these positions, counted from 0 again."""

    @property
    def requirement(self) -> str:
        """What a state must do to have a likelihood above 0, for the error where none does."""


class Lattice(NamedTuple):
    """A graph laid over sequences. Sequence i is from `offsets[i]` up to `offsets[i + 1]`."""

    graph: Graph
    likelihoods: Likelihoods
    offsets: Ints
    sequences: Chunks  # those that are not empty
    passes: int = 1  # how often it may be gone over, by which a job is small or not

    def check_room_for_table(self) -> None:
        """Refuse a table by states that would be far larger than the graph and the data."""
        if self.graph.topology is not None:
            cells = self.sequences.total * self.graph.states
            check_limit(cells, MAX_TABLE_CELLS, "cells in a table of positions by states")

    def checked_densities(self, span: slice) -> Floats:
        """The log-densities of some positions, as a kernel takes them."""
        densities = self.likelihoods.log_densities(span)
        if not densities.max() < np.inf:
            raise NotALogDensity(NOT_A_LOGARITHM)
        return for_kernel(densities)

    def part(self, first: int, stop: int) -> "Lattice":
        """The sequences from number `first` up to `stop`."""
        begin, end = self.offsets[[first, stop]].tolist()
        offsets = self.offsets[first : stop + 1] - begin
        likelihoods = self.likelihoods.between(begin, end)
        graph = self.graph.at(slice(begin, end))
        return Lattice(graph, likelihoods, offsets, Chunks.whole(offsets))


@dataclass(frozen=True)
class _GivenScores:
    scores: Floats
    log_factors: Floats | None  # for each position, what the graph's weights were divided by
    table_rows = 0
    requirement = "has a score above -inf"

    def log_densities(self, positions: Positions) -> Floats:
        if self.log_factors is None:
            return self.scores[positions]
        return self.scores[positions] + self.log_factors[positions, None]

    def lookup(self, positions: Positions, logs: bool) -> None:
        return None

    def between(self, begin: int, end: int) -> "_GivenScores":
        return _GivenScores(self.log_densities(slice(begin, end)), None)


def lattice_of_arrays(
    start: ArrayLike,
    transitions: Matrix,
    log_emissions: ArrayLike,
    lengths: Iterable[int] | None,
    end: ArrayLike | None,
    emits: Emits = None,
) -> tuple[Lattice, float]:
    """The lattice of `forward`'s arguments, and a logarithm that is to be added to each score."""
    scores = checked_scores(log_emissions)
    offsets = np.array([0, len(scores)])
    if lengths is not None:
        offsets = Batch.from_lengths(scores, lengths).offsets
    sequences = Chunks.whole(offsets)
    graph, log_start, log_steps, log_end = checked_graph(start, transitions, end, emits, scores)
    factors = None
    if log_start or log_steps.any():
        factors = log_steps + np.zeros(len(scores))
        factors[sequences.firsts] = log_start
    return Lattice(graph, _GivenScores(scores, factors), offsets, sequences), log_end
