"""Paths through a graph that lists its arcs. A route is a path with its silent states."""

from collections.abc import Iterator

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.data.batch import Batch
from trellium.inference.arguments import check_paths_to_draw, check_paths_to_rank
from trellium.inference.backends import PLAIN
from trellium.inference.calls import NO_PATH, Call
from trellium.inference.chunks import Chunks
from trellium.inference.forward import log_alpha, refuse_impossible
from trellium.inference.graph import Graph
from trellium.inference.lattice import Lattice
from trellium.inference.silent import with_room
from trellium.inference.viterbi import log_delta
from trellium.kernels.hmm import routes as kernels


def whole_table(lattice: Lattice, best: bool) -> Floats:
    """One sequence's log alpha, or its delta if `best`, as the kernels for a `Network` take it.

    That is with a row before the first observation, and a column each for the start and the end.
    """
    table = log_delta(lattice) if best else log_alpha(lattice)
    graph = lattice.graph
    nothing = Chunks(np.zeros(1, np.int64), np.zeros(1, np.int64))
    nothing.with_boundaries(np.array([True]), np.array([False]), graph.log_start, graph.log_start)
    call = Call(lattice, PLAIN, nothing, best=best)
    if best:
        PLAIN.viterbi(call, NO_PATH)
    else:
        PLAIN.forward(call, 0.0)
    whole = np.full((len(table) + 1, graph.states + 2), -np.inf)
    whole[0, :-1] = np.append(call.output.forward[0], 0.0)
    whole[1:, :-2] = table
    return whole


def _each_table(lattice: Lattice, best: bool) -> Iterator[tuple[Floats, float]]:
    """For each sequence, its whole table and the best way to end from the last row."""
    for sequence, first in enumerate(lattice.offsets[:-1].tolist()):
        part = lattice.part(sequence, sequence + 1)
        table = whole_table(part, best)
        ending = float((table[-1, :-2] + lattice.graph.log_end[0]).max())
        if ending == -np.inf and len(table) > 1:
            refuse_impossible(lattice, np.where(lattice.sequences.firsts == first, -np.inf, 0))
        yield table, ending


def _turned(graph: Graph, backwards: Ints) -> Batch:
    """The routes that a kernel wrote, each in the order of time."""
    bounds = np.append(np.flatnonzero(backwards > graph.states), len(backwards))
    mirrors = (bounds[:-1] + bounds[1:] - 1).repeat(np.diff(bounds))
    states = backwards[mirrors - np.arange(len(backwards))]
    return Batch(states[states < graph.states], bounds - 2 * np.arange(len(bounds)))


def best_routes(lattice: Lattice, count: int) -> Iterator[tuple[Batch, Floats]]:
    """The `count` likeliest routes through each sequence, and their scores."""
    check_paths_to_rank(count)
    graph = lattice.graph

    def ranked(delta: Floats, best: float) -> tuple[Batch, Floats]:
        if best == -np.inf:  # of an empty sequence
            scores = np.full(1, -np.inf if graph.has_end else 0.0)
            return Batch(NO_PATH, np.zeros(2, np.int64)), scores
        scores = np.empty(count)

        def fill(routes: Ints) -> int:
            scores.fill(-np.inf)
            scores[0] = best
            run = kernels.rank_routes.sized(20 * len(routes))
            return run(graph.network, delta, scores, routes)

        routes = with_room(2 * count * (len(delta) + 1), fill)
        return _turned(graph, routes), scores[scores > -np.inf]

    return iter([ranked(*each) for each in _each_table(lattice, best=True)])


def drawn_routes(lattice: Lattice, count: int, rng: np.random.Generator) -> Iterator[Batch]:
    """`count` routes through each sequence, each drawn with its posterior probability."""
    check_paths_to_draw(count, lattice.sequences.total)
    graph = lattice.graph

    def drawn(alpha: Floats, ending: float) -> Batch:
        if ending == -np.inf:  # of an empty sequence
            return Batch(NO_PATH, np.zeros(count + 1, np.int64))
        uniforms = np.empty(0)

        def fill(routes: Ints) -> int:
            nonlocal uniforms  # fresh ones on each try would favour short routes
            uniforms = np.append(uniforms, rng.random(len(routes) - len(uniforms)))
            run = kernels.draw_routes.sized(20 * len(routes))
            return run(graph.network, alpha, uniforms, routes, count)

        return _turned(graph, with_room(2 * count * (len(alpha) + 1), fill))

    return iter([drawn(*each) for each in _each_table(lattice, best=False)])
