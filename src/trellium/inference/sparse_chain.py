"""A Markov chain that lists its arcs and may have silent states, with no observations."""

from functools import cached_property

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.errors import MAX_STATES, check_limit
from trellium.inference.arguments import Matrix
from trellium.inference.graph import Graph
from trellium.inference.long_run import sparse_long_run_shares
from trellium.inference.markov import refuse_endless, until_ended
from trellium.kernels.hmm import routes as kernels

_DRAWS_PER_CALL = 1 << 20


class SparseChain:
    """The chain of one model's `graph`. `shares @ chain` takes shares from one row to the next."""

    __array_ufunc__ = None  # so that NumPy leaves that product to this class

    def __init__(self, graph: Graph) -> None:
        from scipy import sparse

        self._graph = graph
        self._silent = graph.arcs.order[graph.arcs.emitting :]
        network = graph.network
        cells = np.exp(network.logs), network.sources, network.bounds
        steps = sparse.csc_array(cells, (graph.states + 2,) * 2).tocsr()
        if not graph.has_end:
            steps.data[steps.indices > graph.states] = 0.0
        steps.eliminate_zeros()
        self._steps = steps  # with the start and the end as the last two states

    @cached_property
    def _among_silent(self) -> tuple[Matrix, Matrix]:
        """The triangular system for the visits to the silent states, and the arcs out of them."""
        from scipy import sparse

        leaving = self._steps[self._silent][:, :-2]
        return (sparse.eye_array(len(self._silent)) - leaving[:, self._silent]).T.tocsr(), leaving

    def past_silence(self, shares: Floats) -> Floats:
        """Where these `shares` (K, or N x K) come to emit."""
        from scipy.sparse.linalg import spsolve_triangular

        if not len(self._silent):
            return shares
        system, leaving = self._among_silent
        shares = shares + spsolve_triangular(system, shares[..., self._silent].T).T @ leaving
        shares[..., self._silent] = 0.0
        return shares

    @cached_property
    def _between_states(self) -> Matrix:
        return self._steps[:-2, :-2]

    def __rmatmul__(self, shares: Floats) -> Floats:
        return self.past_silence(shares @ self._between_states)

    def matrix(self) -> Matrix:
        """K x K, from each state to the next that emits. With silent states, it has to be dense."""
        if not len(self._silent):
            return self._between_states
        check_limit(self._graph.states, MAX_STATES, "states in a dense matrix")
        return self.past_silence(self._between_states.toarray())

    def walk(self, offsets: Ints, rng: np.random.Generator) -> Ints:
        """Random emitting states for sequences of given lengths, where there is no end."""
        opens = np.zeros(offsets[-1] + 1, np.int8)
        opens[offsets] = 1
        return self._walk(self._graph.states, opens, rng)

    def walk_to_end(self, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The states of `count` sequences that end when the chain does, and their offsets."""
        start = self._graph.states
        end = start + 1
        refuse_endless(self._steps, start, end)
        return until_ended(
            lambda state, opens: self._walk(start if state == end else state, opens, rng),
            end,
            count,
        )

    @cached_property
    def _cumulative(self) -> Floats:
        """The running totals of the arcs out of each state, in the order of the `departures`."""
        network = self._graph.departures
        is_open = self._graph.has_end | (network.targets < self._graph.states)
        totals = np.append(0.0, (np.exp(network.logs) * is_open).cumsum())
        return np.asarray(totals[1:] - totals[network.bounds[:-1]].repeat(np.diff(network.bounds)))

    def _walk(self, state: int, opens: Ints, rng: np.random.Generator) -> Ints:
        path = np.empty(len(opens) - 1, np.int32)
        place = np.array([state, 0])
        while place[1] < len(path):
            uniforms = rng.random(min(2 * (len(path) - place[1]) + 64, _DRAWS_PER_CALL))
            walk = kernels.walk.sized(10 * len(uniforms))
            walk(self._graph.departures, self._cumulative, opens, uniforms, place, path)
        return path

    def long_run_shares(self) -> Floats:
        """The share of the observations that each state emits. The end leads back to the start."""
        from scipy import sparse

        start = self._graph.states
        steps = self._steps + sparse.csr_array(([1.0], ([start + 1], [start])), self._steps.shape)
        at_start = np.zeros(start + 2)
        at_start[start] = 1.0
        return sparse_long_run_shares(at_start, steps, self._graph.network.columns >= 0)[:start]
