"""The chain by itself, with no observations: random walks, and where it spends its time."""

from collections.abc import Callable

import numpy as np

from trellium.arrays import Bools, Floats, Ints, for_kernel, slices
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_limit
from trellium.kernels.hmm import paths as kernels

_STEPS_PER_CALL = 1 << 20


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
    arcs = transitions > 0
    if (_reachable(arcs, start > 0) & ~_reachable(arcs.T, end > 0)).any():
        raise TrelliumError("this model can go on for ever, so give a length")
    # The end is one more state, which leads back to the start: one walk makes every sequence.
    stop = len(start)
    cumulative = np.block([[transitions, end[:, None]], [start, np.zeros(1)]]).cumsum(axis=1)
    parts = [np.array([stop], np.int32)]
    ended = 0
    size = 256
    while ended < count:
        check_limit(size, MAX_TABLE_CELLS, "states to draw")
        parts.append(_walk(cumulative, int(parts[-1][-1]), np.zeros(size, np.int8), rng))
        ended += int(np.count_nonzero(parts[-1] == stop))
        size *= 2
    path = np.concatenate(parts)
    stops = np.flatnonzero(path == stop)[: count + 1]
    path = path[: stops[-1]]
    return path[path != stop], stops - np.arange(count + 1)


def _reachable(arcs: Bools, origins: Bools) -> Bools:
    from scipy.sparse.csgraph import dijkstra

    return np.isfinite(dijkstra(arcs, indices=origins.nonzero()[0], min_only=True))  # type: ignore[no-any-return]


def stationary_distributions(matrices: Floats) -> tuple[Floats, Floats]:
    """Of S chains (S x K x K), with fundamental matrices, from which their gradients follow.

    The shares s of a matrix P solve s (I - P + c) = c, for any number c added to every cell.
    """
    identity = np.eye(matrices.shape[-1])
    moves = matrices * (1 - identity)
    # Summing the ways out keeps the digits that 1 - P(stay) would lose for a very sticky state.
    leaving = moves.sum(axis=2, keepdims=True)
    scale = np.maximum(leaving.max(axis=1, keepdims=True), 1e-300)
    system = identity * leaving - moves + scale
    try:
        fundamental = np.linalg.inv(system)
    except np.linalg.LinAlgError:  # parts of the chain never meet, so that any mixture of them does
        fundamental = np.linalg.pinv(np.nan_to_num(system))
    shares = np.maximum(fundamental.sum(axis=1), 0)
    return shares / shares.sum(axis=1, keepdims=True), np.asarray(fundamental, np.float64)


def long_run_shares(start: Floats, transitions: Floats) -> Floats:
    """The share of its time that the chain spends in each state in the long run, from `start`."""
    arcs = transitions > 0
    if arcs.all():
        return np.asarray(stationary_distributions(transitions[None])[0][0])
    from scipy.sparse.csgraph import connected_components

    _, classes = connected_components(arcs, connection="strong")
    sources, targets = arcs.nonzero()
    passing = np.isin(classes, classes[sources[classes[sources] != classes[targets]]])
    escape = np.eye(passing.sum()) - transitions[np.ix_(passing, passing)]
    arrivals = start + np.linalg.solve(escape.T, start[passing]) @ transitions[passing]
    shares = np.zeros(len(start))
    for closed in np.unique(classes[~passing]):
        members = classes == closed
        within = stationary_distributions(transitions[np.ix_(members, members)][None])[0][0]
        shares[members] = arrivals[members].sum() * within
    return np.asarray(shares / shares.sum())
