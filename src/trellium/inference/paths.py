"""More than one path per sequence: the n best, or n drawn from the posterior."""

from collections.abc import Callable, Iterator
from functools import singledispatch
from itertools import pairwise

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.data.batch import Batch
from trellium.errors import MAX_TABLE_CELLS, check_limit
from trellium.inference.arguments import check_paths_to_draw, check_paths_to_rank
from trellium.inference.forward import refuse_impossible, scaled_log_alpha
from trellium.inference.lattice import Lattice
from trellium.inference.routes import best_routes, drawn_routes
from trellium.inference.silent import without_silent_states
from trellium.inference.viterbi import scaled_log_delta
from trellium.kernels.hmm import paths as kernels
from trellium.threads import thread_map

_Found = tuple[Ints, Floats]  # n x T states, and n log-probabilities
_Finder = Callable[[Floats, Floats, Floats, int], _Found]
_Tabulator = Callable[[Lattice], tuple[Floats, Floats]]

_CELLS_AT_A_TIME = 1 << 17


def _each_sequence(
    lattice: Lattice, count: int, tabulate: _Tabulator, find: _Finder
) -> list[_Found]:
    """Call `find(table, arrivals, log_end, first position)`, and put back the table's shift."""
    graph = lattice.graph
    sequences = lattice.sequences
    log_end = graph.log_end[0]
    cells = sequences.longest * max(count, graph.states)
    check_limit(cells, MAX_TABLE_CELLS, "cells for one sequence")

    def run(bounds: tuple[int, int]) -> list[_Found]:
        part = lattice.part(*bounds)
        before = int(lattice.offsets[bounds[0]])
        table, shifts = tabulate(part)
        arrivals = part.graph.log_arrivals
        found = []
        for begin, end in pairwise(part.offsets.tolist()):
            if begin == end:
                score = -np.inf if graph.has_end else 0.0
                found.append((np.empty((count, 0), np.int32), np.full(1, score)))
                continue
            if (table[end - 1] + log_end).max() == -np.inf:
                refuse_impossible(lattice, np.where(sequences.firsts == before + begin, -np.inf, 0))
            own = arrivals[begin:end] if graph.time_varying else arrivals
            states, scores = find(table[begin:end], own, log_end, before + begin)
            found.append((states, scores + shifts[end - 1]))
        return found

    step = max(1, _CELLS_AT_A_TIME // graph.states)
    marks = lattice.offsets.searchsorted(np.arange(0, sequences.total, step))
    bounds = sorted({0, *marks.tolist(), len(lattice.offsets) - 1})
    return [each for found in thread_map(run, list(pairwise(bounds))) for each in found]


def _as_rows(lattice: Lattice, routes: Batch) -> Ints:
    paths = without_silent_states(lattice.graph, routes)
    return paths.values.reshape(len(paths), paths.offsets[1])


@singledispatch
def best_paths(lattice: Lattice, count: int) -> Iterator[_Found]:
    """The `count` likeliest paths of each sequence, best first; fewer if fewer are possible."""
    if lattice.graph.topology is not None:
        return ((_as_rows(lattice, own), scores) for own, scores in best_routes(lattice, count))
    check_paths_to_rank(count)

    def find(delta: Floats, arrivals: Floats, log_end: Floats, _: int) -> _Found:
        states = np.empty((count, len(delta)), np.int32)
        scores = np.full(count, -np.inf)
        kernels.rank_paths.sized(5 * count * delta.size)(delta, arrivals, log_end, states, scores)
        return states, scores[scores > -np.inf]

    found = _each_sequence(lattice, count, scaled_log_delta, find)
    return ((states[: len(scores)], scores) for states, scores in found)


@singledispatch
def drawn_paths(lattice: Lattice, count: int, rng: np.random.Generator) -> Iterator[Ints]:
    """`count` paths (count x T) for each sequence, each drawn with its posterior probability."""
    if lattice.graph.topology is not None:
        return (_as_rows(lattice, own) for own in drawn_routes(lattice, count, rng))
    check_paths_to_draw(count, lattice.sequences.total)
    uniforms = rng.random((lattice.sequences.total, count))  # at once, so threads share no `rng`

    def find(alpha: Floats, arrivals: Floats, log_end: Floats, first: int) -> _Found:
        own = uniforms[first : first + len(alpha)].reshape(count, -1)
        states = np.empty(own.shape, np.int32)
        kernels.walk_back.sized(3 * count * alpha.size)(alpha, arrivals, log_end, own, states)
        return states, np.zeros(0)  # drawn paths are not scored

    return (states for states, _ in _each_sequence(lattice, count, scaled_log_alpha, find))
