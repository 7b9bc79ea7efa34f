"""As `markov`, for a chain that lists its arcs and may have silent states."""

from functools import cached_property

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.errors import MAX_STATES, MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.inference.arguments import Matrix
from trellium.inference.graph import Graph
from trellium.kernels.hmm import routes as kernels

_DRAWS_PER_CALL = 1 << 20
_FEW_STATES = 2000  # whose factors are small however the arcs lie
_ITERATIONS = 300
_TRIAL_STEPS = 100


class SparseChain:
    """The chain of one model's `graph`. `shares @ chain` takes shares from one row to the next."""

    __array_ufunc__ = None  # so that NumPy leaves that product to this class

    def __init__(self, graph: Graph) -> None:
        from scipy import sparse

        self._graph = graph
        self._silent = graph.arcs.order[graph.arcs.emitting :]
        network = graph.network
        cells = np.exp(network.logs) * (network.logs > -np.inf), network.sources, network.bounds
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
        if (_reachable(self._steps, start) & ~_reachable(self._steps.T, start + 1)).any():
            raise TrelliumError("this model can go on for ever, so give a length")
        parts = [np.array([start + 1], np.int32)]
        ended = 0
        while ended < count:
            size = 128 << len(parts)
            check_limit(size, MAX_TABLE_CELLS, "states to draw")
            parts.append(self._walk(min(int(parts[-1][-1]), start), np.zeros(size, np.int8), rng))
            ended += int(np.count_nonzero(parts[-1] > start))
        path = np.concatenate(parts)
        stops = np.flatnonzero(path > start)[: count + 1]
        path = path[: stops[-1]]
        return path[path < start], stops - np.arange(count + 1)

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
        from scipy.sparse.csgraph import connected_components

        start = self._graph.states
        steps = self._steps + sparse.csr_array(([1.0], ([start + 1], [start])), self._steps.shape)
        count, classes = connected_components(steps, connection="strong")
        sources, targets = steps.nonzero()
        passing = np.isin(classes, classes[sources[classes[sources] != classes[targets]]])
        arrivals = np.zeros(start + 2)
        arrivals[start] = 1.0
        if passing[start]:
            arrivals = _visits(steps, passing, arrivals) @ steps * ~passing

        # A closed class has its shares from the visits between two to one of its likelier states.
        trial = np.ones(start + 2)
        for _ in range(_TRIAL_STEPS):
            trial = (trial + trial @ steps) / 2
        order = np.lexsort((-trial, classes))
        anchors = np.zeros(start + 2, np.bool_)
        anchors[order[classes[order].searchsorted(np.arange(count))]] = True
        anchors &= ~passing
        visits = anchors + _visits(steps, ~passing & ~anchors, (anchors * 1.0) @ steps)
        visits *= self._graph.network.columns >= 0
        totals = np.maximum(np.bincount(classes, visits), 1e-300)
        shares = (visits * (np.bincount(classes, arrivals) / totals)[classes])[:start]
        return np.asarray(shares / max(shares.sum(), 1e-300))


def _reachable(steps: Matrix, origin: int) -> Bools:
    from scipy.sparse.csgraph import breadth_first_order

    reached = np.zeros(steps.shape[0], np.bool_)
    reached[breadth_first_order(steps, origin, return_predecessors=False)] = True
    return reached


def _visits(steps: Matrix, among: Bools, arrivals: Floats) -> Floats:
    """The expected visits to some states, from the `arrivals` there until the chain leaves them."""
    from scipy import sparse
    from scipy.sparse.linalg import bicgstab, spsolve

    visits = np.zeros(len(among))
    if not arrivals[among].any():
        return visits
    moves = steps - sparse.diags_array(steps.diagonal())
    system = (sparse.diags_array(moves.sum(axis=1)) - moves).tocsr()[among][:, among].T
    # Iteration suits a graph that mixes quickly, which is the kind whose factors would be dense.
    given = arrivals[among]
    if len(given) > _FEW_STATES:
        with np.errstate(all="ignore"):
            guess = np.ones(len(given))
            visits[among] = bicgstab(system, given, guess, rtol=1e-12, maxiter=_ITERATIONS)[0]
    error = abs(system @ visits[among] - given).sum()
    if not error <= 1e-11 * min(abs(system.diagonal() * visits[among]).sum(), 1e5 * given.sum()):
        visits[among] = spsolve(system, given)
    return np.maximum(visits, 0)
