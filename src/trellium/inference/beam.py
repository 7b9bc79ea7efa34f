"""The best path among those that never fall far behind the leader."""

import math
from numbers import Real

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.errors import TrelliumError
from trellium.inference import costs
from trellium.inference.backends import PLAIN
from trellium.inference.calls import Call
from trellium.inference.chunks import Chunks
from trellium.inference.lattice import Lattice
from trellium.kernels.hmm import beam as kernels
from trellium.threads import thread_map

_SPARE_NODES = 1 << 15


def search(lattice: Lattice, beam: float, path: Ints) -> Floats:
    """Fill in the `path`, and score each sequence that is not empty; -inf if the beam lost it."""
    graph = lattice.graph
    if isinstance(beam, bool) or not (isinstance(beam, Real) and 0 < beam <= math.inf):
        raise TrelliumError(f"the beam must be a difference of logarithms above 0, not {beam!r}")
    if graph.time_varying or graph.varying is not None or type(lattice) is not Lattice:
        raise TrelliumError("a beam needs fixed transitions, without durations or histories")

    def run(task: Chunks) -> list[float]:
        each = zip(task.firsts.tolist(), task.lengths.tolist(), strict=True)
        searcher = _Searcher(lattice, float(beam))
        return [searcher.run(first, path[first : first + length]) for first, length in each]

    sequences = lattice.sequences
    tasks = sequences.shared_out(sequences.total * graph.states // (64 * costs.TASK_CELLS))
    return np.concatenate([np.empty(0), *thread_map(run, tasks)])


class _Searcher:
    """The tokens and their tree of paths, which serve one sequence after another."""

    def __init__(self, lattice: Lattice, beam: float) -> None:
        self._lattice = lattice
        self._beam = beam
        states = lattice.graph.states + 2
        nodes, givers, offered = np.zeros((3, states), np.int64)
        scores, offers = np.full((2, states), -np.inf)
        self._tokens = kernels.Tokens(np.zeros(2, np.int64), nodes, scores, offers, givers, offered)
        self._tree = np.empty((2 * states + _SPARE_NODES, 3), np.int32)

    def run(self, first: int, path: Ints) -> float:
        """Fill in the `path` of the sequence that begins at position `first`, and score it."""
        graph = self._lattice.graph
        tokens = self._tokens
        tokens.sizes.fill(0)
        advance = kernels.advance.sized(len(path) * costs.turns(graph))
        score = 0.0
        step = max(1, costs.TASK_CELLS // graph.columns)
        for done in range(0, len(path), step):
            length = min(step, len(path) - done)
            stretch = Chunks(np.array([first + done]), np.array([length]))
            call = Call(self._lattice, PLAIN, stretch, best=True)
            score += 0.0 if call.tops is None else call.tops.sum()
            given = graph.departures, call.table, self._beam
            t = 0 if done else -1
            while (t := advance(*given, t, tokens, self._tree)) < length:
                self._tree = np.concatenate([self._tree, self._tree])
        end = tokens.sizes[kernels.LIVE] - 1
        if tokens.scores[end] > -np.inf:
            trace = kernels.trace.sized(5 * len(path))
            trace(graph.departures, self._tree, int(tokens.nodes[end]), path)
        return float(score + tokens.scores[end])
