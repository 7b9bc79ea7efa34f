"""Random walks on a Markov chain by itself, with no observations."""

from collections.abc import Callable

import numpy as np

from trellium.arrays import Floats, Ints, for_kernel, slices
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.inference.arguments import Matrix
from trellium.kernels.hmm import paths as kernels

_STEPS_PER_CALL = 1 << 20
_FIRST_STEPS = 256  # of a walk whose length is not known


def draw_from_rows(table: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """For each of `rows`, a column drawn with the probabilities in that row of `table`."""
    draws = np.empty(len(rows), np.int64)
    draw = kernels.draw_from_rows.sized(20 * len(rows))
    draw(for_kernel(table.cumsum(axis=1)), for_kernel(rows, np.int64), rng.random(len(rows)), draws)
    return draws


def _walk(cumulative: Floats, state: int, opens: Ints, rng: np.random.Generator) -> Ints:
    path = np.empty(len(opens), np.int32)
    for span in slices(0, len(path), _STEPS_PER_CALL):
        part = path[span]
        walk = kernels.walk_chain.sized(20 * len(part))
        walk(cumulative, state, opens[span], rng.random(len(part)), part)
        state = int(part[-1])
    return path


def walk(start: Floats, transitions: Floats, offsets: Ints, rng: np.random.Generator) -> Ints:
    """Random states for sequences of given lengths, end to end."""
    opens = np.zeros(offsets[-1] + 1, np.int8)
    opens[offsets] = 1
    return _walk(for_kernel(np.vstack([transitions, start]).cumsum(axis=1)), 0, opens[:-1], rng)


def walk_varying(
    starts: Floats,
    firsts: Ints,
    matrices: Callable[[slice], Floats],
    length: int,
    rng: np.random.Generator,
) -> Ints:
    """`walk` for so many positions in all, where each has its own matrix for the step into it.

    starts: a distribution for each of the positions that are `firsts` in their sequences.
    """
    path = np.zeros(length, np.int32)
    for span in slices(0, length, max(1, _STEPS_PER_CALL // starts.shape[1] ** 2)):
        cumulative = matrices(span).cumsum(axis=2)
        own = slice(*firsts.searchsorted([span.start, span.stop]))
        cumulative[firsts[own] - span.start] = starts[own].cumsum(axis=1)[:, None]
        walk = kernels.walk_varying.sized(20 * len(cumulative))
        walk(cumulative, int(path[span.start - 1]), rng.random(len(cumulative)), path[span])
    return path


def walk_to_end(
    start: Floats, transitions: Floats, end: Floats, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Random states for `count` sequences that end when the chain does, and their offsets."""
    # The end is one more state, which leads back to the start: one walk makes every sequence.
    stop = len(start)
    steps = np.block([[transitions, end[:, None]], [start, np.zeros(1)]])
    refuse_endless(steps > 0, stop, stop)
    cumulative = steps.cumsum(axis=1)
    return until_ended(lambda state, opens: _walk(cumulative, state, opens, rng), stop, count)


def refuse_endless(arcs: Matrix, start: int, end: int) -> None:
    """Raise an error unless every state that the `start` leads to leads on to the `end`."""
    from scipy.sparse.csgraph import breadth_first_order

    reached = breadth_first_order(arcs, start, return_predecessors=False)
    can_end = breadth_first_order(arcs.T, end, return_predecessors=False)
    if not np.isin(reached, can_end).all():
        raise TrelliumError("this model can go on for ever, so give a length")


def until_ended(walk_on: Callable[[int, Ints], Ints], end: int, count: int) -> tuple[Ints, Ints]:
    """The states and offsets of `count` sequences, from a walk that restarts after each `end`.

    walk_on: goes on from a state, given a 0 for each position, as none is made to open a sequence.
    """
    parts = [np.array([end], np.int32)]
    ended = 0
    size = _FIRST_STEPS
    while ended < count:
        check_limit(size, MAX_TABLE_CELLS, "states to draw")
        parts.append(walk_on(int(parts[-1][-1]), np.zeros(size, np.int8)))
        ended += int(np.count_nonzero(parts[-1] == end))
        size *= 2
    path = np.concatenate(parts)
    stops = np.flatnonzero(path == end)[: count + 1]
    path = path[: stops[-1]]
    return path[path != end], stops - np.arange(count + 1)
