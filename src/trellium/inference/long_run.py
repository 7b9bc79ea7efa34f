"""Where a Markov chain spends its time in the long run.

It passes through some states, and ends up in a closed class, which it never leaves. A state's share
of the time is the chance of ending up in its class, times its stationary share within that.
"""

import numpy as np

from trellium.arrays import Bools, Floats, Ints, ratio
from trellium.inference.arguments import Matrix, is_sparse

_WORST_CONDITION = 1e7  # of a system whose solution still has nine digits
_MOST_TO_REDUCE = 100  # states, for which that is about as quick as solving a system
_MOST_TO_FACTORISE = 2000  # states, whose sparse factors are small however the arcs lie
_ITERATIONS = 300
_TRIAL_STEPS = 100
_TINY = 1e-300


def stationary_distributions(matrices: Floats) -> tuple[Floats, Floats]:
    """Of S chains (S x K x K), with fundamental matrices, from which their gradients follow.

    The shares s of a matrix P solve s (I - P + c) = c, for any number c added to every cell.
    """
    identity = np.eye(matrices.shape[-1])
    moves = matrices * (1 - identity)
    # Summing the ways out keeps the digits that 1 - P(stay) would lose for a very sticky state.
    leaving = moves.sum(axis=2, keepdims=True)
    scale = np.maximum(leaving.max(axis=1, keepdims=True), _TINY)
    system = identity * leaving - moves + scale
    try:
        fundamental = np.linalg.inv(system)
        doubtful = (abs(fundamental) > _WORST_CONDITION / scale).any(axis=(1, 2))
    except np.linalg.LinAlgError:
        fundamental = np.linalg.pinv(np.nan_to_num(system))
        doubtful = np.isfinite(system).all(axis=(1, 2))
    shares = np.maximum(fundamental.sum(axis=1), 0)
    for chain in doubtful.nonzero()[0]:  # in which some groups of states seldom or never meet
        classes, passing = _classes(matrices[chain] > 0)
        closed = ~passing
        if np.ptp(classes[closed]) == 0:  # of several closed classes, any mixture will do
            shares[chain] = 0.0
            shares[chain, closed] = _shares_by_reduction(matrices[chain][np.ix_(closed, closed)])
    return shares / shares.sum(axis=1, keepdims=True), np.asarray(fundamental, np.float64)


def long_run_shares(start: Floats, transitions: Floats) -> Floats:
    """The share of its time that the chain spends in each state, from `start`."""
    arcs = transitions > 0
    if arcs.all():
        return np.asarray(stationary_distributions(transitions[None])[0][0])
    classes, passing = _classes(arcs)
    arrivals = _arrivals(transitions, passing, start)
    shares = np.zeros(len(start))
    for closed in np.unique(classes[~passing]):
        members = classes == closed
        within = stationary_distributions(transitions[np.ix_(members, members)][None])[0][0]
        shares[members] = arrivals[members].sum() * within
    return np.asarray(shares / shares.sum())


def sparse_long_run_shares(start: Floats, steps: Matrix, emitting: Bools) -> Floats:
    """`long_run_shares` for a sparse matrix of `steps`, where only `emitting` states take time."""
    classes, passing = _classes(steps)
    arrivals = _arrivals(steps, passing, start)

    # A closed class has its shares from the visits between two to one of its likelier states.
    trial = np.ones(len(start))
    for _ in range(_TRIAL_STEPS):
        trial = (trial + trial @ steps) / 2
    order = np.lexsort((-trial, classes))
    anchors = np.zeros(len(start), np.bool_)
    anchors[order[np.diff(classes[order], prepend=-1) > 0]] = True
    anchors &= ~passing
    visits = anchors + _visits(steps, ~passing & ~anchors, anchors.astype(float) @ steps)
    visits *= emitting
    by_class = np.bincount(classes, arrivals) / np.maximum(np.bincount(classes, visits), _TINY)
    shares = visits * by_class[classes]
    return np.asarray(shares / max(shares.sum(), _TINY))


def _classes(arcs: Matrix) -> tuple[Ints, Bools]:
    """Each state's class of those that lead to each other, and whether any arc leaves that."""
    from scipy.sparse.csgraph import connected_components

    _, classes = connected_components(arcs, connection="strong")
    sources, targets = arcs.nonzero()
    return classes, np.isin(classes, classes[sources[classes[sources] != classes[targets]]])


def _arrivals(steps: Matrix, passing: Bools, start: Floats) -> Floats:
    """For each state, the chance that it is the first in which the chain is not `passing`."""
    later = _visits(steps, passing, start) @ steps * ~passing
    return np.asarray(start * ~passing + ratio(later, later.sum()) * start[passing].sum())


def _visits(steps: Matrix, among: Bools, arrivals: Floats) -> Floats:
    """The expected visits to some states, from the `arrivals` there until the chain leaves them."""
    visits = np.zeros(len(among))
    given = arrivals[among]
    if not given.any():
        return visits
    moves = steps[among][:, among]
    exits = steps[among][:, ~among].sum(axis=1)
    if len(given) > _MOST_TO_REDUCE:
        visits[among] = np.maximum(_visits_by_solving(moves, exits, given), 0)
        return visits
    # All the other states become one, which leads straight back.
    moves = moves.toarray() if is_sparse(moves) else moves
    shares = _shares_by_reduction(np.block([[np.zeros(1), given], [exits[:, None], moves]]))
    visits[among] = shares[1:] / max(shares[0], _TINY)
    return visits


def _visits_by_solving(moves: Matrix, exits: Floats, arrivals: Floats) -> Floats:
    from scipy import sparse
    from scipy.sparse.linalg import bicgstab, spsolve

    diagonal_matrix = sparse.diags_array if is_sparse(moves) else np.diag
    moves = moves - diagonal_matrix(moves.diagonal())
    system = (diagonal_matrix(moves.sum(axis=1) + exits) - moves).T
    if not is_sparse(system):
        return np.asarray(np.linalg.solve(system, arrivals), np.float64)
    # Iteration suits a graph that mixes quickly, which is the kind whose factors would be dense.
    if len(arrivals) > _MOST_TO_FACTORISE:
        with np.errstate(all="ignore"):
            guess = np.ones(len(arrivals))
            visits: Floats = bicgstab(system, arrivals, guess, rtol=1e-12, maxiter=_ITERATIONS)[0]
        error = abs(system @ visits - arrivals).sum()
        if error <= 1e-11 * min(abs(system.diagonal() * visits).sum(), 1e5 * arrivals.sum()):
            return visits
    return np.asarray(spsolve(system, arrivals))


def _shares_by_reduction(transitions: Floats) -> Floats:
    """The stationary distribution of a chain in which every state leads to the first.

    States are taken out from the last, and then put back (Grassmann, Taksar and Heyman 1985).
    Nothing is subtracted, so even the rarest transition keeps its digits.
    """
    steps = transitions.copy()
    leaving = np.ones(len(steps))
    for state in range(len(steps) - 1, 0, -1):
        gone = slice(state + 1, None)
        steps[state, :state] += steps[state, gone] @ steps[gone, :state]
        steps[:state, state] += steps[:state, gone] @ steps[gone, state]
        leaving[state] = steps[state, :state].sum() or _TINY
        steps[state, :state] /= leaving[state]
    shares = np.ones(len(steps))
    for state in range(1, len(steps)):
        arriving = shares[:state] @ steps[:state, state]
        shares[:state] *= leaving[state] / (arriving + leaving[state])
        shares[state] = arriving / (arriving + leaving[state])
    return shares
