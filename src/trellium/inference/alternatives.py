"""More than one path per sequence: the n best, or n drawn from the posterior."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.inference import tables
from trellium.inference.evidence import Job
from trellium.kernels.hmm import paths as kernels
from trellium.limits import MAX_PATHS, MAX_TABLE_CELLS, check_count, check_limit
from trellium.threads import thread_map

Found = tuple[Ints, Floats]  # n x T states, and n log-probabilities
Finder = Callable[[Floats, Floats, Floats, int], Found]


def _each_sequence(job: Job, count: int, best: bool, find: Finder) -> Iterator[Found]:
    """Call `find(table, arrivals, log_end, sequence)`, and put back the table's shift."""
    chain, longest = job.chain, int(np.diff(job.data.offsets).max(initial=0))
    check_limit(longest * max(count, chain.states), MAX_TABLE_CELLS, "cells for one sequence")
    arrivals = np.ascontiguousarray(chain.arrivals[: chain.states, : chain.states])
    log_end = chain.log_end[: chain.states]

    def run(part: tuple[int, Job]) -> list[Found]:
        table, shifts = tables.shifted_forward(part[1], best=best)
        bounds, found = part[1].data.offsets.tolist(), []
        for number, (begin, end) in enumerate(pairwise(bounds), part[0]):
            if begin == end:
                empty = 1 if best else count
                score = -np.inf if chain.has_end else 0.0
                found.append((np.empty((empty, 0), np.int32), np.full(empty, score)))
                continue
            if (table[end - 1] + log_end).max() == -np.inf:
                raise tables.impossible(job, number)
            states, scores = find(table[begin:end], arrivals, log_end, number)
            found.append((states, scores + shifts[end - 1]))
        return found

    for found in thread_map(run, tables.in_parts(job)):
        yield from found


def best_paths(job: Job, count: int) -> Iterator[Found]:
    """The `count` likeliest paths of each sequence, best first; fewer if fewer are possible."""
    check_count(count, "the number of paths")
    check_limit(count, MAX_PATHS, "paths")

    def find(delta: Floats, arrivals: Floats, log_end: Floats, _: int) -> Found:
        states, scores = np.empty((count, len(delta)), np.int32), np.full(count, -np.inf)
        kernels.rank_paths.sized(5 * count * delta.size)(delta, arrivals, log_end, states, scores)
        possible = np.count_nonzero(scores > -np.inf)
        return states[:possible], scores[:possible]

    return _each_sequence(job, count, True, find)


def drawn_paths(job: Job, count: int, rng: np.random.Generator) -> Iterator[Ints]:
    """`count` paths (count x T) for each sequence, each drawn with its posterior probability."""
    check_count(count, "the number of paths")
    offsets = job.data.offsets
    check_limit(count * int(offsets[-1]), MAX_TABLE_CELLS, "states to draw")
    uniforms = rng.random(count * int(offsets[-1]))  # at once, so threads need not share `rng`

    def find(alpha: Floats, arrivals: Floats, log_end: Floats, number: int) -> Found:
        own = uniforms[count * offsets[number] : count * offsets[number + 1]].reshape(count, -1)
        states = np.empty(own.shape, np.int32)
        kernels.walk_back.sized(3 * count * alpha.size)(alpha, arrivals, log_end, own, states)
        return states, np.zeros(0)  # drawn paths are not scored

    return (states for states, _ in _each_sequence(job, count, False, find))
