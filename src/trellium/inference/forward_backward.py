"""The forward-backward algorithm: each state's posterior, and the expected counts for training."""

import math
from collections.abc import Callable, Iterable
from functools import singledispatch
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints, offsets_of
from trellium.inference import banded, costs
from trellium.inference.arguments import Emits, Matrix, as_given
from trellium.inference.backends import PLAIN
from trellium.inference.buffers import buffer
from trellium.inference.calls import NO_FLOATS, NO_TABLE, Call, Kernels, Result
from trellium.inference.chunks import NO_INTEGERS, Chunks, Positions
from trellium.inference.counts import Counts, Statistics, added
from trellium.inference.forward import Forward, refuse_impossible
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice, Likelihoods, lattice_of_arrays
from trellium.inference.underflow import check_whole_sequences, solve_exactly, total
from trellium.kernels.hmm.paths import running_sums
from trellium.threads import thread_map

_WORTH_TRANSPOSING = 1 << 20  # cells times columns, of the sums by symbol


class ForwardBackwardResult(NamedTuple):
    """What `forward_backward` finds."""

    posteriors: Floats
    """T x C: P(the state at t reads that column | the whole sequence)."""
    transitions: Matrix
    """The expected count of each transition, in the form that their weights were given in."""
    scores: Floats
    """For each sequence, the log of the summed weight of all its paths."""


def forward_backward(
    start: ArrayLike,
    transitions: Matrix,
    log_emissions: ArrayLike,
    lengths: Iterable[int] | None = None,
    end: ArrayLike | None = None,
    emits: Emits = None,
) -> ForwardBackwardResult:
    """Weigh every path of K states through T steps. The weights need not sum to 1.

    start: K weights for the first state.
    transitions: K x K weights, from row to column, as an array or a sparse matrix of SciPy's; or
        T x K x K, whose entry t leads into step t, and is not used at a sequence's first step.
    log_emissions: T x C natural logarithms, which may be -inf. C is K, unless `emits` is given.
    lengths: how the T steps divide into sequences. By default they are one.
    end: K weights for the last state. Without them, a path stops at its last observation.
    emits: for each state, the column of `log_emissions` that it reads, or None if it is silent.

    The results are also the gradients of the summed scores, by `log_emissions` and by the
    logarithms of `transitions`. A sequence without any path raises a `SequenceError`.

    >>> forward_backward([1, 0], [[1, 1], [0, 1]], np.zeros((3, 2))).posteriors.round(2).tolist()
    [[1.0, 0.0], [0.67, 0.33], [0.33, 0.67]]
    """
    lattice, log_factor = lattice_of_arrays(start, transitions, log_emissions, lengths, end, emits)
    algorithm = _Posteriors(lattice, count_transitions=True)
    scores, _, _, counts = algorithm.solve()
    expected = algorithm.transitions(counts)
    empty = len(lattice.offsets) - 1 - len(scores)
    if empty and lattice.graph.can_end_silently:
        expected = added(expected, empty * algorithm.transitions(algorithm.run_empty().counts))
    expected = as_given(expected, lattice.graph, transitions)
    every_score = algorithm.every_score(scores) + log_factor
    return ForwardBackwardResult(algorithm.table, expected, every_score)


class _ForwardBackward(Forward):
    kernel = "forward_backward"
    effort = 3.0
    sends_back = True

    def __init__(self, lattice: Lattice, count_transitions: bool = False) -> None:
        super().__init__(lattice)
        graph = lattice.graph
        self._count_transitions = count_transitions
        self._by_step: Floats | None = None  # counts are not summed where the weights vary
        if count_transitions and graph.time_varying:
            shape = lattice.offsets[-1], graph.models, *graph.transitions.shape[1:]
            self._by_step = np.zeros(shape)
        elif count_transitions:
            self.count_cells = max(graph.transitions.size, 1)

    def solve(self) -> Result:
        result = solve_exactly(self)
        if self.lattice.graph.models == 1:
            refuse_impossible(self.lattice, result.scores)
        return result

    def transitions(self, counts: Counts | None) -> Statistics:
        """The expected transitions, from the `counts` that solving gave."""
        return self._by_step if self._by_step is not None or counts is None else counts.transitions

    def send_back(self, kernels: Kernels, chunks: Chunks) -> Result:
        call = Call(self.lattice, kernels, chunks)
        kernels.forward_backward(call, NO_FLOATS, NO_INTEGERS, NO_TABLE, False)
        return call.result()

    def _run_kernel(
        self,
        kernels: Kernels,
        call: Call,
        weights: Floats = NO_FLOATS,
        targets: Ints = NO_INTEGERS,
        edges: Floats = NO_TABLE,
    ) -> Statistics:
        """Returns the expected transitions, if those are wanted as a sum."""
        counts = banded.forward_backward(
            kernels, call, weights, targets, edges, self._count_transitions
        )
        check_whole_sequences(kernels, call)
        if counts is None:
            return None
        if (varying := self.lattice.graph.varying) is not None:
            return varying.statistics(call.positions, counts, call.graph.transitions)
        if self._by_step is None:
            return np.ascontiguousarray(counts)
        self._by_step[call.positions] = counts.reshape(call.chunks.total, *self._by_step.shape[1:])
        return None


class _Posteriors(_ForwardBackward):
    def __init__(self, lattice: Lattice, count_transitions: bool = False) -> None:
        super().__init__(lattice, count_transitions)
        self.table = np.empty((lattice.sequences.total, lattice.graph.columns))

    def run(self, kernels: Kernels, chunks: Chunks) -> Result:
        positions = chunks.layout()[0]
        table = self.table[positions]
        call = Call(self.lattice, kernels, chunks, table[:, None])
        transitions = self._run_kernel(kernels, call)
        if not isinstance(positions, slice):  # which would have given a view
            self.table[positions] = table
        return call.result(None if transitions is None else Counts(transitions=transitions))


@singledispatch
def posteriors(lattice: Lattice) -> Floats:
    """The probability of each column at each position. In a dense graph, those are the states."""
    algorithm = _Posteriors(lattice)
    algorithm.solve()
    return algorithm.table


class _ReducedPosteriors(_ForwardBackward):
    def __init__(self, lattice: Lattice, reduce: Callable[[Floats], Ints]) -> None:
        super().__init__(lattice)
        self._reduce = reduce
        like = reduce(np.empty((0, lattice.graph.columns)))
        self.rows = np.empty((lattice.sequences.total, *like.shape[1:]), like.dtype)

    def run(self, kernels: Kernels, chunks: Chunks) -> Result:
        table = buffer("posteriors", (chunks.total, 1, self.lattice.graph.columns))
        call = Call(self.lattice, kernels, chunks, table)
        self._run_kernel(kernels, call)
        self.rows[call.positions] = self._reduce(table[:, 0])
        return call.result()


@singledispatch
def reduced_posteriors(lattice: Lattice, reduce: Callable[[Floats], Ints]) -> Ints:
    """What `reduce` makes of each row of posteriors, without keeping the table."""
    algorithm = _ReducedPosteriors(lattice, reduce)
    algorithm.solve()
    return algorithm.rows


def likeliest_states(lattice: Lattice) -> Ints:
    """The state with the highest posterior at each position."""
    return reduced_posteriors(lattice, lambda table: table.argmax(axis=1).astype(np.int32))


class Learnable(Likelihoods, Protocol):
    """Likelihoods from parameters that are to be trained."""

    def symbols(self, positions: Positions) -> Ints | None:
        """If the observations are symbols, their ids, by which posteriors are then added up."""

    def statistics(self, positions: Positions, posteriors: Floats) -> Statistics:
        """From T x SC posteriors, or from their sums with a row for each symbol."""

    @property
    def symbol_count(self) -> int: ...


class Expectations(_ForwardBackward):
    """The algorithm of `expected_counts`."""

    effort = 3.5

    def __init__(self, lattice: Lattice, emissions: Learnable | None, transitions: bool) -> None:
        super().__init__(lattice, transitions)
        graph = lattice.graph
        self._emissions = emissions
        symbols = emissions.symbol_count if emissions else 0
        self.count_cells += graph.models * (graph.states + symbols * graph.columns)

    def run(self, kernels: Kernels, chunks: Chunks) -> Result:
        graph = self.lattice.graph
        emissions = self._emissions
        positions = chunks.layout()[0]
        table = NO_TABLE
        targets = NO_INTEGERS
        if emissions is not None:
            table = room_for_posteriors(graph, chunks, emissions)
            symbols = emissions.symbols(positions)
            targets = NO_INTEGERS if symbols is None else symbols
        call = Call(self.lattice, kernels, chunks, table)
        weights = NO_FLOATS if chunks.weights is None else chunks.weights
        edges = np.zeros((2, graph.models, graph.states))
        transitions = self._run_kernel(kernels, call, weights, targets, edges)
        statistics = None
        if emissions is not None and (graph.models > 1 or math.isfinite(total(call.output.scores))):
            statistics = emitted_counts(graph, positions, emissions, table)
        return call.result(Counts(edges[0], transitions, edges[1], statistics))


def room_for_posteriors(graph: Graph, chunks: Chunks, emissions: Learnable) -> Floats:
    """A table with a row for each position or, if the observations are symbols, for each symbol."""
    if emissions.symbol_count:  # rows of whole tiles are quicker to add to
        return np.zeros((emissions.symbol_count, graph.models, -(-graph.columns // 4) * 4))
    return buffer("posteriors", (chunks.total, graph.models, graph.columns))


def emitted_counts(
    graph: Graph, positions: Positions, emissions: Learnable, posteriors: Floats
) -> Statistics:
    """The emissions' statistics, once a kernel has filled the `room_for_posteriors`."""
    if not emissions.symbol_count:
        return emissions.statistics(positions, posteriors.reshape(len(posteriors), -1))
    sums = posteriors[:, :, : graph.columns]
    # NumPy is slow along a short axis, so the symbols go last if the copy stays in the cache.
    if sums.size * graph.models * graph.columns < _WORTH_TRANSPOSING:
        by_column = np.ascontiguousarray(sums.transpose(1, 2, 0)).reshape(-1, len(sums))
        return emissions.statistics(positions, by_column.T)
    return emissions.statistics(positions, np.ascontiguousarray(sums).reshape(len(sums), -1))


@singledispatch
def expected_counts(lattice: Lattice, emissions: Learnable | None, transitions: bool) -> Counts:
    """The E-step, for the `emissions` if given, and the `transitions` if asked for.

    The start and the end are counted by state, the transitions in the shape of their weights, and
    the emissions by column. Empty sequences take no part.
    """
    algorithm = Expectations(lattice, emissions, transitions)
    scores, _, _, counts = algorithm.solve()
    start, _, end, statistics, _ = counts or Counts()
    likelihood = weighted_total(lattice.sequences, scores)
    return Counts(start, algorithm.transitions(counts), end, statistics, likelihood)


def weighted_total(sequences: Chunks, scores: Floats) -> Floats:
    """Each model's log-likelihood, from the scores of the sequences that are not empty."""
    if sequences.weights is not None:
        scores = scores * sequences.weights[:, None]
    totals: Floats = scores[0] if len(scores) == 1 else np.ascontiguousarray(scores.T).sum(axis=1)
    return totals


@singledispatch
def log_beta(lattice: Lattice, keep_table: bool = True) -> tuple[Floats, Floats]:
    """log P(all that follows t | the state at t), and each sequence's score from that table."""
    sequences = lattice.sequences
    states = lattice.graph.states
    if keep_table:
        lattice.check_room_for_table()
    turned = lattice._replace(graph=lattice.graph.at(slice(0, sequences.total)).reversed)
    table = np.empty((sequences.total * keep_table, states))

    def fill(task: Chunks) -> Floats:
        own = table[task.layout()[0]] if keep_table else np.empty((task.total, states))
        call = Call(turned, PLAIN, task, own[:, None])
        PLAIN.backward(call)
        if call.tops is not None:  # beta lacks those of all the later positions
            from_the_end = np.append(0.0, call.tops[0, :0:-1])
            starts = task.total - offsets_of(task.lengths)[::-1]
            from_the_end[starts[:-1]] = 0.0
            running_sums.sized(task.total)(from_the_end, starts)
            own += from_the_end[::-1, None]
        return call.result().scores

    tasks = sequences.shared_out(4 * sequences.total * states // costs.TASK_CELLS)
    scores = np.concatenate([np.zeros((0, 1)), *thread_map(fill, tasks)])
    return table, Forward(lattice).every_score(scores)
